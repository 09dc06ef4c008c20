// The loss through training: the open seed's in front, the others' behind.

import { axisOver, chart, legend, marksAcross, polyline } from "../../shared/charts.js";
import { card, fill, h, svg } from "../../shared/elements.js";
import { extent } from "../../shared/numbers.js";

/** @import { Member } from "../maths/seeds.js" */
/** @typedef {(value: number) => number} Place */

/** @param {Member} member */
export const highestLoss = ({ history }) => extent(history.flatMap(([, ...losses]) => losses))[1] || 1;

/** @param {string} name @param {Member} member @param {number} column @param {Place} x @param {Place} y */
const line = (name, { history }, column, x, y) => svg(`path.line.${name}`, { d: polyline(history.map((row) => [x(row[0]), y(row[column])])) });

/** @param {Member} member @param {Place} x  Of a step. @param {Place} y  Of a loss. */
export const lossLines = (member, x, y) => [line("test", member, 2, x, y), line("train", member, 1, x, y)];

/** @param {import("../app.js").App} app @returns {import("./controls.js").View} */
export function curvesCard(app) {
  const [holder, key] = [h("div.curves", { id: "curves" }), h("div.curves-key")];
  return {
    element: card("Loss", key, holder),
    draw({ members, steps }) {
      const open = members[app.settings.seed];
      const others = app.settings.data === "digits" ? [] : members.filter((member) => member !== open); // There they are scored too seldom.
      const highest = highestLoss(open);
      const across = axisOver([0, Math.max(steps, 10)], { margin: 0, count: 4 });
      fill(holder, chart({
        label: "Training and test loss against the step", height: 170, title: "step",
        axis: axisOver([0, highest], { margin: 0, count: 4 }),
        across: (width) => marksAcross(across, width),
        draw(x, y) {
          /** @type {[Place, Place]} */
          const places = [(step) => x(across.share(step)), (loss) => (loss <= highest ? y(loss) : NaN)];
          return [others.map((member) => line("other", member, 1, ...places)), lossLines(open, ...places)];
        },
      }));
      /** @type {[string, string][]} */
      const names = [["var(--ink)", "training"], ["var(--wrong)", "test"], ["var(--quiet)", "other seeds"]];
      fill(key, legend(names.filter((_, at) => [true, open.test, others.length][at])));
    },
  };
}
