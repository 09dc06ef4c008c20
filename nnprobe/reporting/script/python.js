// The Python that gives a view's numbers. Its last line is their value, as in a notebook's cell.

let isPythonOpen = false;

/** A fold with lines of code. Lists are flattened, and `false` and `null` left out. */
function python(...lines) {
  const own = lines.flat(Infinity).filter(Boolean).join("\n");
  const code = [/\bnp\./.test(own) && "import numpy as np", "import nnprobe as nnp\n", index.wasScoredHere && "sweep = sweep.score(data)", own].filter(Boolean).join("\n");
  return h("details.python", { open: isPythonOpen ? "" : null },
    h("summary", { onclick: (event) => (isPythonOpen = !event.target.parentElement.open) }, "The same in Python"),
    h("pre", h("code", code)),
    note(h("code", "sweep"), " and ", h("code", "data"), " are what the report was given. A run's folder opens with ", h("code", "nnp.load(folder)"), "."));
}

/** A string as Python writes it. JSON's escapes are all Python's too. */
const quoted = (text) => JSON.stringify(text);
const seedsCode = ({ config }) => `seeds = ${config.code}`;
const netCode = ({ config }, seed, step = null) => `net = ${config.code}.network(seed=${seed})${step === null ? "" : `.at(${step})`}`;

/** The line that makes `subject` one seed's network, or all the seeds. */
const subjectCode = (chosen) =>
  chosen.seed === null ? { subject: "seeds", line: seedsCode(chosen) } : { subject: "net", line: netCode(chosen, chosen.seed) };

/** The line that gives the `bars` of a layer of `net`. Those of an earlier layer than the last hidden one need a second seed. */
function barsCode({ config, okCount }, seed, layer, isReadOut, step = null) {
  if (isReadOut) return "bars = nnp.readout(net).bars";
  const seeds = `${config.code}${step === null ? "" : `.at(${step})`}`;
  return okCount > 1 && `bars = nnp.consensus(${seeds}, data.test.x, layer=${quoted(layer)}, reference=${seed}).reference_bars`;
}
