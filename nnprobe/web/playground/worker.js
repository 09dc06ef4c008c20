// Trains off the page's thread, in short slices. It sends a frame whenever the page has drawn the last one.

import { stepsPerEpoch } from "./maths/learner.js";
import { Seeds } from "./maths/seeds.js";

/**
 * @typedef {object} Frame
 * @property {number} heard  How many commands it reflects.
 * @property {number} steps
 * @property {number} epochs
 * @property {number} progress  The share of this run that is done.
 * @property {boolean} isRunning
 * @property {boolean} isScored  Whether all scores are those of these weights.
 * @property {import("./maths/seeds.js").Member[]} members
 */

const SLICE = 16; // Milliseconds.

/** Steps a second. They quicken, since most happens early. @type {Record<string, (steps: number) => number>} */
const PACES = { slow: (steps) => 5 + steps / 3, normal: (steps) => 60 + steps, full: () => Infinity };

/** @type {Seeds} */
let seeds;
/** @type {import("./maths/seeds.js").Splits} */
let splits;
let [speed, heard, epochs, runFrom, runTo, nextStepAt, timer] = ["normal", 0, 0, 0, 0, 0, 0];
let [isRunning, isScheduled, hasNews, isPageReady] = [false, false, false, true];

function step() {
  seeds.step();
  epochs += 1 / stepsPerEpoch(splits.train, seeds.method);
  hasNews = true;
  if (Math.abs(epochs - Math.round(epochs)) < 1e-6) epochs = Math.round(epochs);
  if (epochs >= runTo || seeds.learners.every((learner) => learner.hasDiverged)) isRunning = false;
}

const COMMANDS = {
  data(given) { splits = given; },
  start({ design, method }) {
    seeds = new Seeds(design, splits, method);
    [epochs, runFrom, runTo, isRunning] = [0, 0, 0, false];
  },
  tune(method) { seeds.retune(splits, method); },
  watch(given) { [speed, seeds.open, nextStepAt] = [given.speed, given.seed, performance.now()]; },
  guess({ seed, weights }) { seeds.setWeights(seed, weights); },
  /** An unfinished run of the same length goes on to its end. */
  run(length) {
    if (epochs >= runTo || runTo - runFrom !== length) [runFrom, runTo] = [Math.floor(epochs), Math.floor(epochs) + length];
    [isRunning, nextStepAt] = [splits.train.y.length > 0, performance.now()];
  },
  pause() { isRunning = false; },
  step() {
    if (splits.train.y.length) step();
    isRunning = false;
  },
};

function sendFrame() {
  if (!hasNews || !isPageReady) return;
  [hasNews, isPageReady] = [false, false];
  const progress = epochs < runTo ? (epochs - runFrom) / (runTo - runFrom) : 0;
  postMessage({ heard, steps: seeds.steps, epochs, progress, isRunning, isScored: !seeds.lags.some(Boolean), members: seeds.members });
}

function work() {
  const end = performance.now() + SLICE;
  let isIdle = false;
  for (let now = performance.now(); now < end && !isIdle; now = performance.now()) {
    if (isRunning && now >= nextStepAt) {
      nextStepAt = Math.max(nextStepAt, now - 4 * SLICE) + 1000 / PACES[speed](seeds.steps);
      step();
    } else if (seeds.scoreNext()) hasNews = true;
    else isIdle = true;
  }
  sendFrame();
  isScheduled = false;
  if (!isIdle) schedule();
  else if (isRunning) timer = setTimeout(schedule, SLICE / 2);
}

// A message to oneself comes at once, where a timer would wait 4 ms.
const { port1, port2 } = new MessageChannel();
port1.onmessage = work;

function schedule() {
  clearTimeout(timer);
  if (!isScheduled) port2.postMessage(null);
  isScheduled = true;
}

// A message is an object of commands, run in their order. An empty one says that the page has drawn a frame.
addEventListener("message", ({ data }) => {
  if (!data) {
    isPageReady = true;
    return sendFrame();
  }
  for (const [name, argument] of Object.entries(data)) COMMANDS[name](argument);
  heard++;
  hasNews = true;
  schedule();
});
