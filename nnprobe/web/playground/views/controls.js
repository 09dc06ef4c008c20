// Small controls that several cards use.

import { fill, h, picker } from "../../shared/elements.js";
import { CHOICES } from "../settings.js";

/** @import { App } from "../app.js" */
/** @typedef {{element: HTMLElement, draw: (frame: import("../worker.js").Frame) => void}} View */

/** @param {string} key @param {Child} content @param {() => void} onclick @param {Attributes} [attributes] */
export const action = (key, content, onclick, attributes) => h("button.action", { type: "button", key, onclick, ...attributes }, content);

/** A list for one of the settings. @param {App} app @param {string} name @param {string} label @param {(value: any) => string} [write] */
export const settingPicker = (app, name, label, write = String, options = CHOICES[name]) =>
  picker(name, label, options.map((value) => [value, write(value)]), app.settings[name], (value) => app.change({ [name]: value }));

/** A control under its name. @param {string} label @param {HTMLElement} control @param {string} [hint] */
export const field = (label, control, hint) => h("label.field", { title: hint }, h("span", label), control);

/** Runs what replaces elements, and gives the focus to the new element with the same key. @param {() => void} replace */
export function keepingFocus(replace) {
  const key = document.activeElement?.getAttribute("data-key");
  replace();
  const next = key && document.activeElement === document.body && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
}

/** Shows a message until it is closed or replaced. Without a text it only closes. @param {string} [text] */
export function tell(text) {
  const close = h("button.close", { type: "button", "aria-label": "Close", onclick: () => tell() }, "×");
  fill(/** @type {HTMLElement} */ (document.getElementById("message")), text && [h("p", text), close]);
}

/** A function that runs `draw` only when its arguments differ from the last call's. @template {unknown[]} A @param {(...parts: A) => void} draw */
export function whenChanged(draw) {
  /** @type {unknown[] | null} */
  let drawn = null;
  return (/** @type {A} */ ...parts) => {
    if (parts.some((each, at) => !drawn || !Object.is(each, drawn[at]))) draw(...parts);
    drawn = parts;
  };
}
