// Presets, each with a claim and something to try. tests/teaching/test_lessons.py checks them over many seeds.

import { DEFAULTS, DIGITS_DEFAULTS } from "./settings.js";

const PERCEPTRON = { hidden: [], activation: "step", optimizer: "perceptron", rate: 0.1, batch: 1, speed: "slow" };

/** Lesson 0 is the page without a lesson. @type {{title: string, text: string, task: string, preset: Partial<import("./settings.js").Settings>}[]} */
export const LESSONS = [
  {
    title: "Explore freely",
    text: "Sixteen networks learn the same task here, and differ only in their seed: the luck of their first weights and of the order of the examples.",
    task: "Pick data, build a network and press Train. Is what you see true of every seed?",
    preset: {},
  },
  {
    title: "One neuron draws one line",
    text: "A neuron multiplies each input by a weight, adds them up, and answers red if the sum is above its threshold. That cuts the plane along a line. The perceptron's rule nudges the line after each mistake.",
    task: "Each small map is a seed: the same neuron, with other random weights. Press Train, and all sixteen find the gap. Then click a point on the big map.",
    preset: { ...PERCEPTRON, data: "linear", points: 40, epochs: 10 },
  },
  {
    title: "On XOR it never settles",
    text: "XOR is 1 where exactly one input is 1. No line has both red points on one side and both blue ones on the other. So some answer is always wrong, and the rule keeps moving the line.",
    task: "Train as long as you like: no seed solves it. Then choose another function. One neuron learns 14 of the 16.",
    preset: { ...PERCEPTRON, data: "boolean", truth: 6, epochs: 100 },
  },
  {
    title: "One more layer, and some luck",
    text: "Two hidden units draw two lines, and the output combines them. That is enough for XOR. But learning only goes downhill from where it starts, and some starts lead to a dead end.",
    task: "Train, and open a seed that failed. Then press + until the layer has six units: now nearly every seed succeeds.",
    preset: { data: "boolean", truth: 6, hidden: [2], rate: 0.1, batch: 0, epochs: 300 },
  },
  {
    title: "The 2-3-1 network by hand",
    text: "Seed 0 is wired by hand. Unit A1 fires for a, A3 for b, and A2 only for both. The output adds A1 and A3, so it computes OR: three of the four answers are right.",
    task: "Drag the 0 between A2 and the output to the left, until it is −2: now all four are right. Then compare: how many of the other seeds get there by training?",
    preset: { data: "boolean", truth: 6, hidden: [3], activation: "step", rate: 0.03, batch: 0, epochs: 300, guess: [0, 1, 1, 0, 0, 1, 1, -0.5, -1.5, -0.5, 1, 0, 1, -0.5] },
  },
  {
    title: "Lines make a circle",
    text: "Each hidden unit still draws one straight line, shown dashed. Together they fence in the red points, and the smooth activation rounds the corners.",
    task: "Train: with four units, nearly every seed closes the fence. Then take units away. Three can do it, and two never do.",
    preset: { data: "circle", hidden: [4] },
  },
  {
    title: "Too many weights overfit",
    text: "One straight line made these 40 points, and then noise moved them. The network has 177 weights, so it bends around the points, noise and all, each seed in its own way. The training loss falls to nothing, while the loss on new points rises.",
    task: "Train, and watch the two losses part. Then set L2 to 0.03, which keeps weights small, press Reset and train again. No seed gets every point right now, but the test loss is far lower.",
    preset: { data: "linear", draw: 4, noise: 0.8, points: 40, hidden: [8, 8, 8], rate: 0.01, batch: 0, epochs: 1000 },
  },
  {
    title: "Units become templates",
    text: "Now each input is one of 784 pixels, so a unit's weights make a picture: red where ink excites it, blue where ink holds it back. Its bars show which digits it votes for.",
    task: "Train, and watch noise turn into strokes. The seeds end about equally good, with different templates. Draw a digit while they learn.",
    preset: DIGITS_DEFAULTS,
  },
  {
    title: "Nobody picks the filters",
    text: "A convolution slides small filters over the image. They start as random noise, and nothing tells them what to look for. Yet every seed grows edge detectors: red on one side, blue on the other.",
    task: "Train, and compare the seeds' filters. Draw a digit to see which of its edges each filter lights up.",
    preset: { ...DIGITS_DEFAULTS, hidden: [], filters: 6, rate: 0.01, batch: 10, l2: 0.03, epochs: 1 },
  },
];

/** @param {number} lesson @returns {import("./settings.js").Settings} */
export const lessonSettings = (lesson) => ({ ...DEFAULTS, ...LESSONS[lesson].preset, lesson });
