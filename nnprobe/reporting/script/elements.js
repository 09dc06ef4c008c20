// Building elements. Text only ever enters the page as text nodes and attribute values.

/** `h("tag.class", {attribute: value}, ...children)`; the attributes may be left out. */
const h = (name, ...rest) => build((tag) => document.createElement(tag), name, rest);
const svg = (name, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, rest);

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

/** Replaces an element's children. Lists are flattened, and `false` and `null` left out. */
function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...shown);
  return element;
}

const card = (title, controls, ...content) =>
  h("section.card", h("div.card-head", h("h2", title), controls && h("div.controls", controls)), content);
const note = (...text) => h("p.note", text);
const notice = (...text) => h("p.notice", text);

const badge = (text) => text && h("span.badge", text);

/** Big numbers, each `[value, what it is, further remark]`. */
const figures = (...items) =>
  h("div.figures", items.filter(Boolean).map(([value, label, remark]) => h("div", h("b", value), h("span", label), remark && h("small", remark))));

/** Names with their values, each `[name, value]`. */
const facts = (items) =>
  h("dl.facts", items.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]));

/** Each of `heads` is a text or a `th`. A table without buttons takes the focus itself, so that keys can scroll it. */
function table(heads, rows) {
  const element = h("table", h("thead", h("tr", heads.map((head) => (head?.tagName ? head : h("th", head))))), h("tbody", rows));
  return h("div.scroll", { tabindex: element.querySelector("button") ? null : 0 }, element);
}

/** A button that changes the selection, and shows whether it is the current one. */
const chooser = (name, key, changes, attributes, ...content) =>
  h(`button.${name}`, {
    type: "button",
    key,
    "aria-pressed": Object.entries(changes).every(([at, to]) => state[at] === (to === null ? undefined : String(to))),
    onclick: () => go(changes),
    ...attributes,
  }, content);

/** One of `options` for `state[name]`. */
const segments = (name, options, current, label = words) =>
  options.length > 1 &&
  h("div.segments", { role: "group", "aria-label": name }, options.map((option) =>
    chooser("segment", `${name}-${option}`, { [name]: option }, { "aria-pressed": option === current }, capital(label(option)))));

/** A list from which to choose `state[name]`. Each of `options` is `[value, text]`. */
const picker = (name, label, options, current) =>
  h("select", { key: name, "aria-label": label, onchange: (event) => go({ [name]: event.target.value }) },
    options.map(([value, text]) => h("option", { value, selected: value === current ? "" : null }, text)));

const labelled = (text, control) => h("label.labelled", text, control);

const BUTTONS = "button, [role=button]";

/** A named group of buttons that is one stop for Tab. */
const buttonGroup = (name, label, ...content) => withArrowKeys(h(name, { role: "group", "aria-label": label }, content));

/** Makes the buttons in `group` one stop for Tab, within which the arrow keys move. */
function withArrowKeys(group) {
  const buttons = [...group.querySelectorAll(BUTTONS)];
  const makeStop = (chosen) => buttons.forEach((button) => (button.tabIndex = button === chosen ? 0 : -1));
  makeStop(buttons.find((button) => button.getAttribute("aria-pressed") === "true") ?? buttons[0]);
  group.addEventListener("focusin", (event) => buttons.includes(event.target) && makeStop(event.target));
  group.addEventListener("keydown", (event) => {
    const at = buttons.indexOf(event.target);
    const left = event.target.getBoundingClientRect().left;
    const inColumn = (button) => Math.abs(button.getBoundingClientRect().left - left) < 4;
    const next = {
      ArrowRight: () => buttons[at + 1],
      ArrowLeft: () => buttons[at - 1],
      ArrowDown: () => buttons.slice(at + 1).find(inColumn),
      ArrowUp: () => buttons.slice(0, at).findLast(inColumn),
      Home: () => buttons[0],
      End: () => buttons.at(-1),
    }[event.key];
    if (at < 0 || !next || event.altKey || event.metaKey) return;
    event.preventDefault();
    next()?.focus();
  });
  return group;
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** A view beside the details of what is selected in it, or beside a hint while nothing is. */
const withPanel = (content, details, hint) =>
  h("div.split", h("div.stack", content), details ?? h("aside.panel.hint", hint));

function panel(title, ...content) {
  const close = h("button.close", { type: "button", key: "close", "aria-label": "Close", onclick: closePanel }, "×");
  return h("aside.panel", { tabindex: -1, "aria-label": "Details" }, h("div.card-head", h("h2", title), close), content);
}
