// The sixteen seeds side by side: how many have solved the task, and where they disagree.

import { mix, themeColour } from "../../shared/colours.js";
import { buttonGroup, fill, h, svg } from "../../shared/elements.js";
import { amount, clamp, extent, number, percent, range } from "../../shared/numbers.js";
import { SEEDS } from "../maths/seeds.js";
import { fitOf } from "../settings.js";
import { keepingFocus, settingPicker, whenChanged } from "./controls.js";
import { boundaryOf, fieldColours, fieldOf, gridOver, isGraph, planeMap, pointDots } from "./maps.js";

/** @import { App } from "../app.js" */
/** @import { Problem } from "../data/problem.js" */
/** @import { Field } from "./maps.js" */
/** @import { View } from "./controls.js" */

const TILE_POINTS = 100;

/** A share of right answers or an R². It is rounded down, so that 100% means all. @param {Problem} problem @param {number} fit */
export const fitText = ({ classes }, fit) => (classes ? percent(Math.floor(100 * fit + 1e-9) / 100, 0) : fit < -9 ? "< −9" : number(Math.floor(100 * fit) / 100, 3));

/**
 * The card, around each seed's picture and a picture of their disagreement.
 * @param {App} app @param {HTMLElement[]} pictures @param {HTMLElement} disagreement @returns {View}
 */
export function seedsCard(app, pictures, disagreement) {
  const captions = pictures.map(() => h("span.caption.line"));
  const tiles = pictures.map((picture, seed) =>
    h("button.member", { type: "button", key: `seed-${seed}`, "aria-pressed": seed === app.settings.seed, onclick: () => app.change({ seed }) }, picture, captions[seed]));
  const [count, trouble, goal] = [h("b", { id: "solved" }), h("span.trouble"), h("label.goal")];
  const verb = h("span");
  const showGoal = whenChanged((/** @type {number} */ _) => keepingFocus(() => {
    const { classes } = app.problem;
    const list = settingPicker(app, "goal", "What counts as solved", (value) => fitText(app.problem, value));
    fill(goal, "Solved means ", classes ? [list, app.settings.data === "digits" ? " of the test digits right" : " of the training points right"] : ["an R² of ", list, " on the training points"]);
  }));
  return {
    element: h("section.card.seeds",
      h("div.card-head", h("h2", count, ` of ${SEEDS} seeds `, verb, trouble), goal),
      h("div.seeds-body", buttonGroup("div.members", "The seeds. Choose one to open it.", tiles), disagreement)),
    draw({ members, steps }) {
      const { settings, problem } = app;
      const states = members.map((member) => (member.hasDiverged ? "diverged" : fitOf(settings, member) >= settings.goal ? "solved" : steps ? "unsolved" : "untrained"));
      tiles.forEach((tile, seed) => {
        const name = states[seed] === "diverged" ? seed : app.byHand.has(seed) ? "by hand" : [h("span.word", "seed "), seed];
        const score = states[seed] === "diverged" ? "diverged" : fitText(problem, fitOf(settings, members[seed]));
        tile.dataset.state = states[seed];
        tile.ariaPressed = String(seed === settings.seed);
        tile.ariaLabel = `Seed ${seed}: ${score}${states[seed] === "solved" ? ", solved" : ""}`;
        fill(captions[seed], h("span", name), h("b", score));
      });
      const [solved, diverged] = ["solved", "diverged"].map((state) => states.filter((each) => each === state).length);
      fill(count, solved);
      fill(verb, solved === 1 ? "solves it" : "solve it");
      fill(trouble, diverged > 0 && `${diverged} diverged: the weights grew without bound. Lower the rate, and reset.`);
      showGoal(settings.goal);
    },
  };
}

/** At each point, from 0 to 1: the seeds outside the majority, or in regression their spread. @param {Problem} problem @param {Field[]} fields @param {number} size */
function disagreements({ classes }, fields, size) {
  const votes = new Uint8Array(classes?.length ?? 0);
  return new Float32Array(size).map((_, at) => {
    if (!classes) {
      const [low, high] = extent(fields.map(({ values }) => values[at]));
      return high - low;
    }
    let most = 0;
    votes.fill(0);
    for (const { answers } of fields) most = Math.max(most, ++votes[answers[at]]);
    return 2 - (2 * most) / fields.length || 0;
  });
}

/** @param {App} app @returns {View} */
export function planeSeeds(app) {
  const maps = range(SEEDS).map(() => planeMap("small"));
  const [all, caption] = [planeMap("all", { role: "img", "aria-label": "All seeds' boundaries" }), h("span")];
  const card = seedsCard(app, maps.map(({ element }) => element), h("figure.disagreement", all.element, h("figcaption", h("b", "Where they disagree"), caption)));
  const colourOf = fieldColours(app.problem, app.model);
  const shades = range(33).map((step) => mix(themeColour("card"), themeColour("dispute"), (0.6 * step) / 32));
  const hasSteps = app.settings.activation === "step" && app.model.layers.length > 1;

  const showPoints = whenChanged((/** @type {Problem} */ problem) => {
    const training = problem.examples.filter(({ isTest }) => !isTest);
    const shown = training.filter((_, at) => Math.floor(at / 2) % Math.ceil(training.length / TILE_POINTS) === 0);
    const size = clamp(30 / Math.sqrt(shown.length), 3.2, 11);
    for (const { points } of maps) fill(points, pointDots(problem, shown, size));
    fill(all.points, pointDots(problem, shown, 0.65 * size, true));
  });
  const showFields = whenChanged((/** @type {import("../maths/seeds.js").Member[]} */ members, /** @type {number | null} */ pattern) => {
    const { problem, model } = app;
    const grid = gridOver(problem, app.isRunning ? (hasSteps ? 56 : 36) : hasSteps ? 90 : 56, problem.examples[pattern ?? -1]);
    const fields = members.map(({ weights, hasDiverged }) => (hasDiverged ? null : fieldOf(model, weights, grid)));
    const paths = fields.map((field) => (field ? boundaryOf(problem, field, grid) : ""));
    fields.forEach((field, seed) => {
      maps[seed].paint(grid.side, (at) => (field ? colourOf(field, at) : shades[0]));
      fill(maps[seed].lines, svg("path.boundary", { d: paths[seed] }));
    });
    const disputes = disagreements(problem, fields.filter((field) => field !== null), grid.side ** 2);
    all.paint(grid.side, (at) => shades[isGraph(problem) ? 0 : Math.round(32 * Math.min(1, disputes[at]) ** (problem.classes ? 0.7 : 1))]);
    fill(all.lines, paths.map((d) => svg("path.boundary.one-of-many", { d })));
    fill(caption, problem.classes ? `on ${percent(disputes.filter(Boolean).length / disputes.length, 0)} of the plane`
      : `by up to ${number(extent(disputes)[1] * (problem.targets?.scale[0] ?? 1), 2)}`);
  });
  return {
    element: card.element,
    draw(frame) {
      showPoints(app.problem);
      showFields(frame.members, app.problem.features.length > 2 ? app.pattern : null);
      card.draw(frame);
    },
  };
}

/** How the open seed does, in words. @param {Problem} problem @param {import("../maths/learner.js").Score} score */
export const scoreText = (problem, { fit, answers }) =>
  problem.classes ? `${amount(Math.round(fit * answers.length))} of ${amount(answers.length)} right` : `R² = ${fitText(problem, fit)}`;
