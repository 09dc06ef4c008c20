// Controls that change the selection, and the panel with its details.

import { h, picker, segments } from "../shared/elements.js";
import { go, state } from "./state.js";

/** A button that changes the selection, and shows whether it is the current one. */
export const chooser = (name, key, changes, attributes, ...content) =>
  h(`button.${name}`, {
    type: "button",
    key,
    "aria-pressed": Object.entries(changes).every(([at, to]) => state[at] === (to === null ? undefined : String(to))),
    onclick: () => go(changes),
    ...attributes,
  }, content);

/** Segments for `state[name]`. */
export const segmentsFor = (name, options, current, label) => segments(name, options, current, (value) => go({ [name]: value }), label);

/** A picker for `state[name]`. */
export const pickerFor = (name, label, options, current) => picker(name, label, options, current, (value) => go({ [name]: value }));

/** A view beside the details of what is selected in it, or beside a hint while nothing is. */
export const withPanel = (content, details, hint) =>
  h("div.split", h("div.stack", content), details ?? h("aside.panel.hint", hint));

export function panel(title, ...content) {
  const close = h("button.close", { type: "button", key: "close", "aria-label": "Close", onclick: closePanel }, "×");
  return h("aside.panel", { tabindex: -1, "aria-label": "Details" }, h("div.card-head", h("h2", title), close), content);
}

/** Closes the topmost details, and returns to what opened them. */
export function closePanel() {
  const name = ["example", state.view === "units" ? "unit" : "cell"].find((each) => each in state);
  if (name && document.querySelector(".panel:not(.hint)")) go({ [name]: null }, `${name}-${state[name]}`);
}

/** Holds the place where "Follow it through the network" lands. */
export const landing = (...content) => h("div.stack", { key: "calculation", tabindex: -1 }, content);
