// The Python that gives a view's numbers. Its last line is their value, as in a notebook's cell.

import { h, note, pythonFold } from "../shared/elements.js";
import { index, selection } from "./state.js";

/** A fold with lines of code. Lists are flattened, and `false` and `null` left out. */
export function python(...lines) {
  const body = withFills(lines.flat(Infinity).filter(Boolean).join("\n"));
  const code = [/\bnp\./.test(body) && "import numpy as np", "import nnprobe as nnp\n", index.wasScoredHere && "sweep = sweep.score(data)", body].filter(Boolean).join("\n");
  return pythonFold(code,
    note(h("code", "sweep"), " and ", h("code", "data"), " are what the report was given. A run's folder opens with ", h("code", "nnp.load(folder)"), "."));
}

/** The code on the splits as the chosen configuration fills them, where that differs from the data's. */
function withFills(code) {
  const { config } = selection();
  const changed = code.replace(/(?<=[ (*])data\.(train|validation|test|splits)\b/g, (_, name) => (name === "splits" ? name : `splits["${name}"]`));
  if (!config.fills || changed === code) return code;
  return `splits = data.encoded_splits(${config.code}.network(seed=${config.embedded[0] ?? config.seeds[0]}).encoding)\n${changed}`;
}

/** A string as Python writes it. JSON's escapes are all Python's too. */
export const quoted = (text) => JSON.stringify(text);
export const seedsCode = ({ config }) => `seeds = ${config.code}`;
export const someSeedsCode = ({ config }, seeds, name = "seeds") =>
  `${name} = ${config.code}${seeds.length < config.seeds.length ? `.select(seed=[${seeds.join(", ")}])` : ""}`;
export const netCode = ({ config }, seed, step = null) => `net = ${config.code}.network(seed=${seed})${step === null ? "" : `.at(${step})`}`;

/** The line that makes `subject` one seed's network, or all the seeds. */
export const subjectCode = (chosen) =>
  chosen.seed === null ? { subject: "seeds", line: seedsCode(chosen) } : { subject: "net", line: netCode(chosen, chosen.seed) };

/** The line that gives the `bars` of a layer of `net`. Those of an earlier layer than the last hidden one need a second seed. */
export function barsCode({ config, okCount }, seed, layer, isReadOut, step = null) {
  if (isReadOut) return "bars = nnp.readout(net).bars";
  const seeds = `${config.code}${step === null ? "" : `.at(${step})`}`;
  return okCount > 1 && `bars = nnp.consensus(${seeds}, data.test.x, layer=${quoted(layer)}, reference=${seed}).reference_bars`;
}
