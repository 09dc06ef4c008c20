// The selection, which lives in the URL's fragment, and what it stands for.

import { load } from "../shared/blocks.js";
import { h, notice } from "../shared/elements.js";
import { amount, runs, sum } from "../shared/numbers.js";

/** @type {any} The block "index", once it is loaded: the sweep's configurations, scores and data. */
export const index = {};

/** @type {Record<string, string>} */
export const state = {};

export function readAddress() {
  for (const name of Object.keys(state)) delete state[name];
  Object.assign(state, Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
}

/** The fragment after some changes. A value of null removes a name. */
export function address(changes) {
  const entries = Object.entries({ ...state, ...changes }).filter(([, value]) => value !== null);
  return `#${new URLSearchParams(entries).toString().replaceAll("%2C", ",")}`;
}

/** Changes the selection and shows it. `focus` is the key of the element to focus afterwards. */
export function go(changes, focus) {
  if (address(changes) !== location.hash) history.pushState(null, "", address(changes));
  dispatchEvent(new CustomEvent("hashchange", { detail: focus }));
}

/** Records a change that the view has already shown. */
export function remember(changes) {
  history.replaceState(null, "", address(changes));
  readAddress();
}

/** `state[name]` if it is one of `options`, else the first of them. */
export const option = (name, options) => options.find((each) => String(each) === state[name]) ?? options[0];

/** `state[name]` as a list of numbers, which is empty where it is anything else. */
export function numbersIn(name) {
  const numbers = state[name] ? state[name].split(",").map(Number) : [];
  return numbers.every(Number.isFinite) ? numbers : [];
}

/** The chosen configuration and seed. A seed of null means all of them. */
export function selection() {
  const at = option("config", index.ranking);
  const config = index.configurations[at];
  const [wanted] = numbersIn("seed");
  const seed = config.seeds.includes(wanted) ? wanted : null;
  return { at, config, seed, okCount: config.seeds.length - sum(config.diverged) };
}

/** The notice that the selection diverged, or null if it did not. */
export function divergence({ config, seed, okCount }) {
  if (seed !== null && config.diverged[config.seeds.indexOf(seed)]) {
    return notice(`Seed ${seed} diverged: its loss or weights stopped being finite. Choose another seed.`);
  }
  return okCount ? null : notice(`${allDiverged(config)}. Try a lower learning rate.`);
}

/** Why the page has no network for the selection, or null if it has. */
export function absence(chosen) {
  const { config, seed } = chosen;
  if (divergence(chosen)) return divergence(chosen);
  if (!config.fitsData) return notice("This configuration was trained on other inputs or classes. To look inside it, write a report of it with its own data.");
  if (seed === null ? config.embedded.length : config.embedded.includes(seed)) return null;
  const held = config.embedded.length ? `It holds seeds ${runs(config.embedded)} of this configuration. ` : "";
  return notice(
    `This page has no room for ${seed === null ? "this configuration's" : `seed ${seed}'s`} weights. ${held}`,
    "To look inside others, write a report of fewer: ",
    h("code", "nnp.report(sweep.select(...), data, path)"),
  );
}

export const otherDataRemark = ({ config }) =>
  config.isOnOtherData && " This configuration's scores in the Sweep view come from another data set than the one shown here.";

/** "seed 3", or "mean of 16 seeds". */
export const whose = (seed, count) => (seed !== null ? `seed ${seed}` : count > 1 ? `mean of ${amount(count)} seeds` : "1 seed");

export const loadNetworks = ({ at, config, seed }) =>
  Promise.all((seed === null ? config.embedded : [seed]).map((each) => load(`weights-${at}-${each}`)));

export const RUNNABLE = "the page runs only nnprobe's MLP, with a named activation and up to 2 million weights";

export const allDiverged = ({ seeds }) => (seeds.length > 1 ? `All ${amount(seeds.length)} seeds diverged` : "The only seed diverged");
