// Train, pause, step and reset, with the open seed's loss at a glance.

import { fill, h, svg } from "../../shared/elements.js";
import { amount, number } from "../../shared/numbers.js";
import { action, tell } from "./controls.js";
import { highestLoss, lossLines } from "./curves.js";

/** @param {import("../app.js").App} app @returns {import("./controls.js").View} */
export function transport(app) {
  const learn = (/** @type {object} */ command) => (app.problem.train.y.length ? app.send(command) : tell("There is nothing to learn yet. Paint some points first."));
  const train = action("train", "Train", () => learn(app.isRunning ? { pause: null } : { run: app.settings.epochs }));
  const [sparkline, losses] = [svg("svg.curves", { viewBox: "0 0 150 34", "aria-hidden": true }), h("span", { id: "losses" })];
  const [epoch, steps, progress] = [h("b", { id: "epoch" }), h("b", { id: "steps" }), h("i.progress")];
  return {
    element: h("div.transport", train,
      action("step", "Step", () => learn({ step: null }), { title: "One update, on one batch" }),
      action("reset", "Reset", () => app.change({}, { isReset: true }), { title: "Back to the first weights" }),
      h("p.clock", h("span", "epoch ", epoch), h("span", "step ", steps)), h("div.glance", sparkline, losses), progress),
    draw(frame) {
      const label = frame.isRunning ? "Pause" : frame.steps && !frame.progress ? "Train further" : "Train";
      if (train.textContent !== label) train.textContent = label;
      train.classList.toggle("running", frame.isRunning);
      epoch.textContent = amount(frame.epochs < 10 ? frame.epochs : Math.floor(frame.epochs));
      steps.textContent = amount(frame.steps);
      const open = frame.members[app.settings.seed];
      const highest = highestLoss(open);
      fill(sparkline, svg("line.base", { x2: 150, y1: 32, y2: 32 }), lossLines(open, (step) => (150 * step) / Math.max(frame.steps, 10), (loss) => 32 - (30 * loss) / highest));
      fill(losses, open.train && h("span", `training loss ${number(open.train.loss, 2)}`), open.test && h("span.test", `test loss ${number(open.test.loss, 2)}`));
      progress.style.width = `${100 * frame.progress}%`;
    },
  };
}
