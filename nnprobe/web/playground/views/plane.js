// The open seed's big map, on which points are chosen or painted, and the stage around it.

import { axisOver, legend, marksAcross } from "../../shared/charts.js";
import { themeColour } from "../../shared/colours.js";
import { ARROWS, card, fill, h, note, svg } from "../../shared/elements.js";
import { argmax, clamp, number, range } from "../../shared/numbers.js";
import { PAINT_COLOURS, paintedCode } from "../data/generated.js";
import { placeOf } from "../data/problem.js";
import { Learner } from "../maths/learner.js";
import { randomNumbers } from "../maths/random.js";
import { MOST_PAINTED, methodOf } from "../settings.js";
import { action, keepingFocus, tell, whenChanged } from "./controls.js";
import { boundaryOf, classColour, dotsPath, fieldColours, fieldOf, gridOver, isGraph, planeMap, placeAt, pointDots, sharesOf } from "./maps.js";
import { patternCard } from "./pattern.js";
import { fitText, planeSeeds, scoreText } from "./seeds.js";
import { wiringCard } from "./wiring.js";

/** @import { App } from "../app.js" */
/** @import { Problem } from "../data/problem.js" */
/** @import { View } from "./controls.js" */

const MOST_POINTS = 1000;
const [REACH, SPACING] = [0.045, 0.05]; // Shares of the plane: how near a click must be, and how far apart a brush's points fall.
const shown = { test: false, lines: true };

/** The examples that are drawn, with their positions and places. @param {App} app */
const visible = ({ problem, settings }) =>
  problem.examples.slice(0, MOST_POINTS).map((example, at) => ({ example, at, shares: sharesOf(problem, placeOf(example, problem)) }))
    .filter(({ example }) => !example.isTest || shown.test || settings.data === "painted");

/** Does what the brush does at a place: paints, erases, or chooses the nearest example. @param {App} app @param {number[]} shares */
function touch(app, shares) {
  const { brush, settings: { painted } } = app;
  const points = visible(app);
  const distances = points.map((point) => Math.hypot(point.shares[0] - shares[0], point.shares[1] - shares[1]));
  if (brush === "erase") app.change({ painted: painted.filter((_, at) => distances[at] > REACH) });
  else if (typeof brush !== "number") app.choosePattern(Math.min(...distances) < REACH ? points[argmax(distances.map((each) => -each))].at : null);
  else if (painted.length >= MOST_PAINTED) tell(`A link holds ${MOST_PAINTED} painted points. Erase some to paint more.`);
  else if (shares.every((share) => share >= 0 && share <= 1)) app.change({ painted: [...painted, paintedCode(placeAt(app.problem, shares), brush, painted.length)] });
}

/** The pointer and the keys. Arrows go from point to point, or with a brush move the pen. @param {App} app @param {HTMLElement} pen @returns {Attributes} */
function handlers(app, pen) {
  const spray = randomNumbers(app.settings.painted.length, 6);
  let place = [0.5, 0.5];
  function pointed(/** @type {PointerEvent & {currentTarget: HTMLElement}} */ { clientX, clientY, currentTarget }) {
    const box = currentTarget.getBoundingClientRect();
    return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  }
  return {
    onclick: (event) => app.brush === "inspect" && touch(app, pointed(event)),
    onpointerdown(event) {
      if (app.brush === "inspect") return;
      event.currentTarget.setPointerCapture(event.pointerId);
      place = pointed(event);
      touch(app, place);
    },
    onpointermove(event) {
      const to = pointed(event);
      if (app.brush === "inspect" || !event.currentTarget.hasPointerCapture(event.pointerId) || Math.hypot(to[0] - place[0], to[1] - place[1]) < SPACING) return;
      place = to;
      touch(app, app.brush === "erase" ? to : to.map((share) => share + SPACING * (spray() - 0.5)));
    },
    onkeydown(event) {
      const move = ARROWS[event.key];
      if (!move && event.key !== " ") return;
      event.preventDefault();
      if (app.brush === "inspect") {
        const points = visible(app);
        const from = points.findIndex(({ at }) => at === app.pattern);
        return app.choosePattern(points.at(from < 0 ? 0 : (from + (move ? move[0] + move[1] : 1)) % points.length)?.at ?? null);
      }
      if (!move) return touch(app, place);
      place = place.map((share, axis) => clamp(share + SPACING * move[axis], 0, 1));
      Object.assign(pen.style, { left: `${100 * place[0]}%`, top: `${100 * place[1]}%` });
    },
  };
}

/** @param {App} app */
function brushes(app) {
  const button = (/** @type {number | string} */ brush, /** @type {Child} */ content, /** @type {string} */ label) =>
    h("button.segment", {
      type: "button", key: `brush-${brush}`, "aria-pressed": brush === app.brush, "aria-label": label,
      onclick() {
        app.brush = brush;
        app.change(typeof brush === "number" ? { classes: Math.max(app.settings.classes, brush + 1) } : {});
      },
    }, content);
  return h("div.segments.brushes", { role: "group", "aria-label": "Brush" },
    PAINT_COLOURS.map((name, label) => button(label, h("i", { style: { background: classColour(label) } }), `Paint ${name}`)),
    button("erase", "Erase", "Erase"), button("inspect", "Inspect", "Inspect a point"));
}

/** Where each first-layer unit's weighted sum equals its threshold. @param {App} app @param {Float64Array} weights @param {Float32Array} corners */
function unitLines({ model }, weights, corners) {
  const [first] = model.layers;
  const [origin, across, down] = range(3).map((corner) => {
    model.forward(weights, corners, corner);
    return Array.from(first.z);
  });
  return range(first.units).map((unit) => {
    const [a, b, c] = [across[unit] - origin[unit], down[unit] - origin[unit], origin[unit]]; // The line a x + b y + c = 0.
    const ends = [0, 1].map((end) => (Math.abs(b) > Math.abs(a) ? [end, -(a * end + c) / b] : [-(b * end + c) / a, end]));
    return ends.flat().every((value) => Math.abs(value) < 3) && svg("path.unit-line", { d: `M${ends[0]}L${ends[1]}`, "data-unit": unit });
  });
}

/** The ends of the axes, in the data's units. @param {Problem} problem */
function axes({ limits, features, target, scaling, targets, classes }) {
  return limits.map((ends, axis) => {
    const [from, at] = axis < features.length ? [scaling, axis] : [targets, 0];
    const values = ends.map((end) => end * (from?.scale[at] ?? 1) + (from?.offset[at] ?? 0));
    const marks = axis < features.length || !classes ? marksAcross(axisOver(values, { margin: 0, count: 4 }), 260) : [];
    const side = axis ? "bottom" : "left";
    return [h(`div.marks.${side}`, marks.map(([share, text]) => h("span", { style: { [side]: `${100 * share}%` } }, text))),
      h(axis ? "span.axis-name.upright" : "span.axis-name", features[axis] ?? target), Math.max(1, ...marks.map(([, text]) => text.length))];
  });
}

/** @param {App} app @returns {View} */
function planeCard(app) {
  const [pen, marker, mistakes] = [h("i.pen"), h("i.marker"), svg("path.spots.mistakes")];
  const map = planeMap("big", {
    tabindex: 0, key: "plane", role: "application", ...handlers(app, pen),
    "aria-label": "The plane of inputs. Arrow keys go from point to point. With a brush they move the pen, and Space paints.",
  });
  map.element.append(pen, marker);
  const [title, right, tools, guessNote] = [h("span"), h("div.right-answers"), h("div"), h("div")];
  const { classes, features, target } = app.problem;
  const [[across, acrossName], [up, upName, letters]] = axes(app.problem);
  const [colourOf, blank] = [fieldColours(app.problem, app.model), themeColour("sunken")];
  const toggle = (/** @type {"test" | "lines"} */ name, /** @type {string} */ text, /** @type {string} */ hint) =>
    h("label", { title: hint }, h("input", { type: "checkbox", key: `show-${name}`, checked: shown[name] ? "" : null, onchange(event) { shown[name] = event.target.checked; app.onFrame(); } }), text);

  const showPoints = whenChanged((/** @type {Problem} */ problem, /** @type {boolean} */ _) => {
    const examples = visible(app).map(({ example }) => example);
    const size = app.settings.data === "painted" ? 2.6 : clamp(16 / Math.sqrt(examples.length), 1.7, 6);
    mistakes.setAttribute("stroke-width", String(size + Math.min(1.6, 0.5 * size)));
    fill(map.points, pointDots(problem, examples, size, true, mistakes),
      !examples.length && svg("text.invitation", { x: 50, y: 50 }, "Paint here"));
  });
  const showBrushes = whenChanged((/** @type {unknown} */ brush) => keepingFocus(() => {
    fill(tools, app.settings.data === "painted" && brushes(app));
    map.element.classList.toggle("painting", brush !== "inspect");
  }));
  const showGuess = whenChanged((/** @type {number[] | null} */ guess, /** @type {Problem} */ problem, /** @type {string} */ loss) => keepingFocus(() => {
    const score = guess && new Learner(app.model, 0, Float64Array.from(guess.slice(1))).score(problem.train, loss);
    fill(guessNote, score && h("div.guess", h("span", h("i.guess-key"), `Your guess: ${scoreText(problem, score)}, loss ${number(score.loss, 2)}`),
      action("forget", "Forget it", () => app.change({ guess: [] }, { isReset: true }))));
  }));

  return {
    element: card(title, right, tools,
      h("div.plane-frame", { style: { "--letters": letters } }, upName, up, map.element, across, acrossName),
      h("div.plane-key", !isGraph(app.problem) && legend((classes ?? [`low ${target}`, `high ${target}`]).map((name, label) => [classColour(label), name])),
        classes && h("span", h("i.mistake-key"), "wrong"),
        app.model.layers.length > 1 && toggle("lines", "Lines", "Where each unit of the first layer is at its threshold"), app.problem.test.y.length > 0 && app.settings.data !== "painted" && toggle("test", "Test", "Show the test points, which the networks never learn from, as rings")),
      features.length > 2 && note(`The colours are a cut through ${features.length} inputs: the others are at their means, or at the chosen point's values. So a right answer may lie on the wrong colour.`),
      guessNote),
    draw({ members, steps, isRunning }) {
      const { problem, model, settings, weights } = app;
      const { hasDiverged, train, test } = members[settings.seed];
      const example = problem.examples[app.pattern ?? -1];
      const grid = gridOver(problem, (isRunning ? 72 : 110) * (settings.activation === "step" && model.layers.length > 1 ? 2 : 1), example);
      const field = fieldOf(model, weights, grid);
      const guess = settings.guess[0] === settings.seed ? settings.guess : null;
      map.paint(grid.side, (at) => (hasDiverged ? blank : colourOf(field, at)));
      fill(map.lines, !hasDiverged && [
        shown.lines && model.layers.length > 1 && unitLines(app, weights, gridOver(problem, 2, example).x),
        guess && steps > app.guessedAtStep && svg("path.boundary.guessed", { d: boundaryOf(problem, fieldOf(model, Float64Array.from(guess.slice(1)), grid), grid) }),
        svg("path.boundary", { d: boundaryOf(problem, field, grid) }),
      ]);
      showPoints(problem, shown.test);
      const training = problem.examples.slice(0, MOST_POINTS).filter(({ isTest }) => !isTest);
      const isScored = classes && !hasDiverged && train?.answers.length === problem.scoredRows;
      mistakes.setAttribute("d", dotsPath(problem, training.filter(({ label }, at) => isScored && train?.answers[at] !== label)));
      showBrushes(app.brush);
      showGuess(guess, problem, methodOf(settings).loss);
      const [left, top] = example ? sharesOf(problem, placeOf(example, problem)) : [];
      Object.assign(marker.style, { display: example ? "" : "none", left: `${100 * left}%`, bottom: `${100 - 100 * top}%` });
      fill(title, `Seed ${settings.seed}`);
      fill(right, hasDiverged ? h("b.trouble", "It diverged") : [train && h("b", { id: "right" }, scoreText(problem, train)), test && h("span", `test: ${fitText(problem, test.fit)}`)]);
    },
  };
}

/** Everything beside the settings, for data with few inputs. @param {App} app @param {View} curves @returns {View} */
export function planeStage(app, curves) {
  const [seeds, wiring, pattern, plane] = [planeSeeds(app), wiringCard(app), patternCard(app), planeCard(app)];
  return {
    element: h("div.stack", seeds.element, h("div.workbench", h("div.stack", wiring.element, pattern.element), h("div.stack", plane.element, curves.element))),
    draw(frame) {
      for (const view of [seeds, wiring, pattern, plane, curves]) view.draw(frame);
    },
  };
}
