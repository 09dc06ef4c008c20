// Choosing the data: generated, painted, the digits, or a file.

import { buttonGroup, card, h, note, picker, svg } from "../../shared/elements.js";
import { amount, plural, range } from "../../shared/numbers.js";
import { BOOLEAN_FUNCTIONS, generatedProblem, isRegression, isTruthTable } from "../data/generated.js";
import { MOST_BYTES, MOST_INPUTS, TableError, canBeClasses, canBeLabel, choiceFor, readTable } from "../data/table.js";
import { CHOICES, DEFAULTS, DIGITS_DEFAULTS } from "../settings.js";
import { action, field, settingPicker, tell } from "./controls.js";
import { digitPicture } from "./digits.js";
import { pointDots } from "./maps.js";

/** @import { App } from "../app.js" */
/** @import { Choice, Table } from "../data/table.js" */

const KINDS = { linear: "Two sides", circle: "Circle", spiral: "Spiral", random: "Random", boolean: "Logic", curve: "Curve", hills: "Hills", painted: "Paint", digits: "Digits", table: "CSV file" };
const ICONS = { painted: "M7 17l1-4 8-8 3 3-8 8zM14 7l3 3M5 20h14", table: "M5 6h14v12H5zM5 10h14M5 14h14M10 6v12" };

/** The changes that go with another kind of data. The network stays, except to and from the digits. @param {App} app @param {string} data */
function changesFor({ settings, problem }, data) {
  if (data === "digits") return { ...DIGITS_DEFAULTS, lesson: 0, speed: "normal" };
  const usual = Object.fromEntries(Object.keys(settings.data === "digits" ? DIGITS_DEFAULTS : {}).map((name) => [name, DEFAULTS[name]]));
  const loss = !problem.classes ? DEFAULTS.loss : (usual.loss ?? settings.loss);
  return { ...usual, data, loss, lesson: 0, noise: isRegression(data) ? 0.1 : 0, points: data === "random" ? 20 : DEFAULTS.points, goal: isRegression(data) || data === "table" ? 0.95 : 1 };
}

/** Runs what may fail on a learner's file. @param {string} name @param {() => void} attempt */
function withFile(name, attempt) {
  try {
    attempt();
    tell();
  } catch (error) {
    if (!(error instanceof TableError)) throw error;
    tell(`${name} cannot be used. ${error.message}`);
  }
}

/** @param {App} app @param {File | undefined} file */
export async function openFile(app, file) {
  if (!file) return;
  if (file.size > MOST_BYTES) return tell(`${file.name} is too large. The page takes up to ${MOST_BYTES / 1e6} MB, and nnprobe train takes any size.`);
  const text = await file.arrayBuffer().then((bytes) => new TextDecoder("utf-8", { fatal: true }).decode(bytes)).catch(() => null);
  if (text === null) return tell(`${file.name} cannot be read as text. Save it as “CSV UTF-8”.`);
  withFile(file.name, () => app.change(changesFor(app, "table"), { table: readTable(file.name, text) }));
}

/** @param {App} app @param {string} kind */
function thumbnail(app, kind) {
  if (kind === "digits") return digitPicture(app.digits.problem.train, app.digits.problem.train.y.indexOf(3));
  if (kind in ICONS) return svg("svg.icon", { viewBox: "0 0 24 24" }, svg("path", { d: ICONS[kind] }));
  const problem = generatedProblem({ ...DEFAULTS, data: kind, points: { random: 16, hills: 250, spiral: 150 }[kind] ?? 70 });
  return svg("svg", { viewBox: "0 0 100 100" }, pointDots(problem, problem.examples.filter(({ isTest }) => !isTest), { boolean: 24, random: 12, hills: 11 }[kind] ?? 7));
}

/** @param {App} app @param {string} name @param {string} label */
function slider(app, name, label) {
  const values = CHOICES[name];
  const shown = h("output", String(app.settings[name]));
  function release({ target }) {
    delete target.dataset.isHeld;
    app.onChange(false);
  }
  return h("label.slider", h("span", label), h("input", {
    type: "range", key: name, min: 0, max: values.length - 1, value: values.indexOf(app.settings[name]), "aria-valuetext": app.settings[name],
    oninput({ target }) {
      target.dataset.isHeld = ""; // It must not be replaced while it is moved.
      shown.textContent = target.ariaValueText = String(values[target.value]);
      app.change({ [name]: values[target.value] });
    },
    onchange: release,
    onpointerup: (event) => setTimeout(release, 0, { target: event.target }),
  }), shown);
}

/** @param {App} app @param {Table} table */
function tableControls(app, table) {
  const { columns, choice } = table;
  const { examples } = app.problem;
  function choose(/** @type {() => Choice} */ next) {
    withFile(table.name, () => app.change({}, { table: { ...table, choice: next() } }));
    app.onChange(false);
  }
  const positions = range(columns.length);
  const toggled = (/** @type {number} */ at) => positions.filter((each) => choice.inputs.includes(each) !== (each === at));
  const label = columns[choice.label];
  const leftOut = label.cells.length - examples.length;
  return [
    note(h("b", table.name), `: ${plural(examples.length, "row")}, ${amount(app.problem.test.y.length)} of them held out as a test.`, leftOut > 0 && ` Left out for a gap: ${plural(leftOut, "row")}.`),
    h("div.fields",
      field("Label", picker("label", "Label", positions.filter((at) => canBeLabel(columns[at])).map((at) => [at, columns[at].name]), choice.label, (at) => choose(() => choiceFor(columns, at, choice.inputs)))),
      label.numbers && canBeClasses(label) &&
        field("It holds", picker("holds", "The label holds", [[false, "Classes"], [true, "Amounts"]], choice.isRegression, (isRegression) => choose(() => ({ ...choice, isRegression }))))),
    h("fieldset.inputs-list", h("legend", `Inputs: up to ${MOST_INPUTS} columns of numbers`), positions.filter((at) => at !== choice.label).map((at) =>
      h("label", h("input", {
        type: "checkbox", key: `input-${at}`, checked: choice.inputs.includes(at) ? "" : null,
        disabled: columns[at].numbers && toggled(at).length && toggled(at).length <= MOST_INPUTS ? null : "",
        onchange: () => choose(() => ({ ...choice, inputs: toggled(at) })),
      }), columns[at].name, !columns[at].numbers && h("small", " (not all numbers)")))),
  ];
}

/** @param {App} app */
export function dataCard(app) {
  const { settings, table } = app;
  const { data } = settings;
  const chooser = h("input", { type: "file", accept: ".csv,.tsv,.txt,text/csv", hidden: "", onchange: ({ target }) => openFile(app, target.files[0]).then(() => { target.value = ""; }) });
  function pick(/** @type {string} */ kind) {
    if (kind === "table" && (!table || data === "table")) chooser.click();
    else if (kind !== data) app.change(changesFor(app, kind));
  }
  const drawAnother = () => app.change(isTruthTable(settings) ? { truth: (settings.truth + 1 + Math.floor(15 * Math.random())) % 16 } : { draw: settings.draw + 1 });
  const button = data === "painted" ? action("clear", "Clear", () => app.change({ painted: [], classes: 2 }, { isReset: true }))
    : data !== "digits" && action("new", data === "table" ? "New split" : "New", drawAnother, { title: "Draw another of the same kind" });
  const controls = {
    painted: () => note("Choose a colour above the big map, and paint on it with the mouse or a finger. Rings are test points, which the networks never learn from."),
    digits: () => note("4,000 handwritten digits to learn from, and 1,000 more as a test. Each has 28 × 28 pixels."),
    table: () => table && tableControls(app, table),
  }[data] ?? (() => [
    data === "boolean" && field("Function", settingPicker(app, "truth", "Boolean function", (truth) => BOOLEAN_FUNCTIONS[truth])),
    slider(app, "noise", "Noise"),
    !isTruthTable(settings) && slider(app, "points", "Points"),
  ]);
  return card("Data", button,
    buttonGroup("div.kinds", "Kind of data", Object.entries(KINDS).map(([kind, name]) =>
      h("button.kind", { type: "button", key: `data-${kind}`, "aria-pressed": kind === data, onclick: () => pick(kind) }, h("span.thumbnail", thumbnail(app, kind)), name))),
    chooser, controls());
}
