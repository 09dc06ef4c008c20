// The lesson, how the networks learn, and the ways out of the page.

import { card, fill, h, note, picker, pythonFold } from "../../shared/elements.js";
import { plural } from "../../shared/numbers.js";
import { EXPORT_NAME, exportText, pythonCode } from "../export.js";
import { LESSONS, lessonSettings } from "../lessons.js";
import { CHOICES, fragmentOf, lossesFor } from "../settings.js";
import { action, field, keepingFocus, settingPicker, tell, whenChanged } from "./controls.js";

/** @import { App } from "../app.js" */

/** @param {App} app */
export function lessonCard(app) {
  const { lesson } = app.settings;
  const { title, text, task } = LESSONS[lesson];
  const open = (/** @type {number} */ to) => app.change(to ? lessonSettings(to) : { lesson: 0 }, { isReset: to > 0 });
  const next = (lesson + 1) % LESSONS.length;
  /** @type {[number, string][]} */
  const options = LESSONS.map((each, at) => [at, at ? `${at}. ${each.title}` : each.title]);
  return h("section.card.lesson",
    h("div.lesson-head",
      h("label.lesson-list", h("span.brand", lesson ? `Lesson ${lesson} of ${LESSONS.length - 1}` : "Lessons"), picker("lesson", "Lesson", options, lesson, open)),
      lesson > 0 && action("restart", "↺", () => open(lesson), { "aria-label": "Start this lesson again", title: "Start this lesson again" }),
      action("next", lesson ? "Next ›" : "Begin ›", () => open(next))),
    h("h2", title), h("p", text), h("p.task", task));
}

const NAMES = {
  perceptron: "Perceptron", sgd: "SGD", adam: "Adam",
  cross_entropy: "Cross-entropy", squared_error: "Squared error", absolute_error: "Absolute error",
  slow: "Slow", normal: "Normal", full: "Full",
};

/** @param {App} app */
export function learningCard(app) {
  const { settings, problem } = app;
  const named = (/** @type {string} */ value) => NAMES[value];
  const isOneLayer = !settings.hidden.length && !settings.filters;
  const optimizers = CHOICES.optimizer.filter((name) => name !== "perceptron" || (isOneLayer && problem.classes));
  const losses = lossesFor(!problem.classes);
  return card("Learning", null, h("div.fields",
    field("Optimizer", settingPicker(app, "optimizer", "Optimizer", named, optimizers), "How the weights follow the loss downhill. The perceptron's rule needs a network without hidden layers."),
    field("Loss", settings.optimizer === "perceptron" ? h("select", { disabled: "" }, h("option", "Mistakes")) : settingPicker(app, "loss", "Loss", named, losses), "The measure of error that learning lowers"),
    field("Rate", settingPicker(app, "rate", "Rate"), "The size of a step"),
    field("Batch", settingPicker(app, "batch", "Batch", (size) => (size ? String(size) : "All")), "The examples behind one step"),
    field("L2", settingPicker(app, "l2", "L2"), "How strongly weights are pulled towards zero"),
    field("Train for", settingPicker(app, "epochs", "Train for", (epochs) => plural(epochs, "epoch")), "An epoch goes through all examples once"),
    field("Speed", settingPicker(app, "speed", "Speed", named), "It changes what you can watch, not what is learned")));
}

/** @param {App} app @returns {import("./controls.js").View} */
export function sharingCard(app) {
  function copyLink() {
    history.replaceState(history.state, "", `#${fragmentOf(app.settings)}`);
    const rest = app.settings.data === "table" ? " Your file is not in it." : "";
    Promise.resolve().then(() => navigator.clipboard.writeText(location.href))
      .then(() => tell(`The link is copied.${rest}`), () => tell(`The link is in the address bar: copy it from there.${rest}`));
  }
  function save() {
    if (!app.frame || !app.problem.train.y.length) return tell("There is nothing to export yet. Paint some points first.");
    const address = URL.createObjectURL(new Blob([exportText(app.problem, app.model, app.frame.members)], { type: "application/json" }));
    h("a", { href: address, download: EXPORT_NAME }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60_000);
  }
  const python = h("div");
  const showCode = whenChanged((/** @type {string} */ code) => keepingFocus(() => fill(python,
    pythonFold(code, note(h("code", "exported"), " holds this page's sixteen networks. ", h("code", "sweep"), " trains sixteen more in the same way, from Python's own random numbers.")))));
  return {
    element: card("Share and carry on", [action("link", "Copy link", copyLink), action("export", "Export for Python", save)],
      note("The link restores the settings, painted points, weights set by hand and the open seed. The export holds the data and all sixteen networks."), python),
    draw: (frame) => showCode(pythonCode(app.settings, app.model, (!frame.isRunning && Math.ceil(frame.epochs)) || app.settings.epochs)),
  };
}
