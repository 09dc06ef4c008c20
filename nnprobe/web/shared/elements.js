// Building elements. Text only ever enters the page as text nodes and attribute values.

import { capital, words } from "./names.js";

/**
 * `h("tag.class", {attribute: value}, ...children)`; the attributes may be left out.
 * @type {<N extends string>(name: N, ...rest: (Attributes | Child)[]) => ElementNamed<N>}
 */
export const h = (name, ...rest) => build((tag) => document.createElement(tag), name, rest);

/** @type {(name: string, ...rest: (Attributes | Child)[]) => SVGElement} */
export const svg = (name, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, rest);

/** @type {(create: (tag: string) => HTMLElement | SVGElement, name: string, rest: any[]) => any} */
function build(create, name, rest) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else element.setAttribute(key === "key" ? "data-key" : key, value);
  }
  return fill(element, rest);
}

/**
 * Replaces an element's children. Lists are flattened, and `false` and `null` left out.
 * @type {<E extends Element>(element: E, ...children: Child[]) => E}
 */
export function fill(element, ...children) {
  const shown = /** @type {any[]} */ (children).flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...shown);
  return element;
}

/** @type {(title: Child, controls: Child, ...content: Child[]) => HTMLElement} */
export const card = (title, controls, ...content) =>
  h("section.card", h("div.card-head", h("h2", title), controls && h("div.controls", controls)), content);

/** @type {(...text: Child[]) => HTMLElement} */
export const note = (...text) => h("p.note", text);

/** @type {(...text: Child[]) => HTMLElement} */
export const notice = (...text) => h("p.notice", text);

/** @type {(text: Child) => Child} */
export const badge = (text) => text && h("span.badge", text);

/**
 * Big numbers, each `[value, what it is, further remark]`.
 * @type {(...items: (Child[] | false | null | undefined)[]) => HTMLElement}
 */
export const figures = (...items) =>
  h("div.figures", items.filter(Array.isArray).map(([value, label, remark]) => h("div", h("b", value), h("span", label), remark && h("small", remark))));

/**
 * Names with their values, each `[name, value]`.
 * @type {(items: (Child[] | false | null | undefined)[]) => HTMLElement}
 */
export const facts = (items) =>
  h("dl.facts", items.filter(Array.isArray).map(([name, value]) => [h("dt", name), h("dd", value)]));

/**
 * Each of `heads` is a text or a `th`. A table without buttons takes the focus itself, so that keys can scroll it.
 * @type {(heads: Child[], rows: Child) => HTMLElement}
 */
export function table(heads, rows) {
  const element = h("table", h("thead", h("tr", heads.map((head) => (head instanceof Element ? head : h("th", head))))), h("tbody", rows));
  return h("div.scroll", { tabindex: element.querySelector("button") ? null : 0 }, element);
}

/**
 * Buttons side by side, of which one is pressed. There are none for a single option.
 * @type {<T>(name: string, options: T[], current: T, choose: (option: T) => void, label?: (option: T) => string) => Child}
 */
export const segments = (name, options, current, choose, label = (option) => words(String(option))) =>
  options.length > 1 &&
  h("div.segments", { role: "group", "aria-label": name }, options.map((option) =>
    h("button.segment", { type: "button", key: `${name}-${option}`, "aria-pressed": option === current, onclick: () => choose(option) }, capital(label(option)))));

/**
 * A list to choose from. Each of `options` is `[value, text]`.
 * @type {<T>(name: string, label: string, options: [T, string][], current: T, choose: (value: T) => void) => HTMLElement}
 */
export const picker = (name, label, options, current, choose) =>
  h("select", { key: name, "aria-label": label, onchange: (event) => choose(options[event.target.selectedIndex][0]) },
    options.map(([value, text]) => h("option", { value, selected: value === current ? "" : null }, text)));

let isPythonOpen = false;

/**
 * A fold with Python code. A new one is open if the last one was.
 * @type {(code: string, ...after: Child[]) => HTMLElement}
 */
export const pythonFold = (code, ...after) =>
  h("details.python", { open: isPythonOpen ? "" : null },
    h("summary", { onclick(event) { isPythonOpen = !event.target.parentElement.open; } }, "The same in Python"),
    h("pre", h("code", code)), after);

/** @type {(text: Child, control: Child) => HTMLElement} */
export const labelled = (text, control) => h("label.labelled", text, control);

export const BUTTONS = "button, [role=button]";

/**
 * A named group of buttons that is one stop for Tab.
 * @type {(name: string, label: string, ...content: Child[]) => HTMLElement}
 */
export const buttonGroup = (name, label, ...content) => withArrowKeys(h(name, { role: "group", "aria-label": label }, content));

/**
 * Makes the buttons in `group` one stop for Tab, within which the arrow keys move.
 * @type {<E extends GlobalEventHandlers & ParentNode>(group: E) => E}
 */
export function withArrowKeys(group) {
  const buttons = /** @type {HTMLElement[]} */ ([...group.querySelectorAll(BUTTONS)]);
  function makeStop(/** @type {unknown} */ chosen) {
    if (buttons.some((button) => button === chosen)) for (const button of buttons) button.tabIndex = button === chosen ? 0 : -1;
  }
  makeStop(buttons.find((button) => button.getAttribute("aria-pressed") === "true") ?? buttons[0]);
  group.addEventListener("focusin", (event) => makeStop(event.target));
  group.addEventListener("keydown", (event) => {
    const at = buttons.indexOf(/** @type {HTMLElement} */ (event.target));
    if (at < 0) return;
    const left = buttons[at].getBoundingClientRect().left;
    const inColumn = (/** @type {Element} */ button) => Math.abs(button.getBoundingClientRect().left - left) < 4;
    const next = {
      ArrowRight: () => buttons[at + 1],
      ArrowLeft: () => buttons[at - 1],
      ArrowDown: () => buttons.slice(at + 1).find(inColumn),
      ArrowUp: () => buttons.slice(0, at).findLast(inColumn),
      Home: () => buttons[0],
      End: () => buttons.at(-1),
    }[event.key];
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    next()?.focus();
  });
  return group;
}

/** @type {Record<string, number[]>} */
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
