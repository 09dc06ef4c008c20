// Attention heads: where each looks in one example, and their scores at the end of training and through it.

import { barList } from "../shared/bars.js";
import { row } from "../shared/blocks.js";
import { axisOver, legend } from "../shared/charts.js";
import { categoryColours, css, mix, themeColour } from "../shared/colours.js";
import { buttonGroup, card, figures, h, note, notice } from "../shared/elements.js";
import { capital } from "../shared/names.js";
import { amount, argmax, between, clamp, foremost, percent, plural, range, ranked } from "../shared/numbers.js";
import { raster } from "../shared/pictures.js";
import { chooser, pickerFor } from "./controls.js";
import { python, seedsCode, someSeedsCode } from "./python.js";
import { linesChart, loadSequences, noRoom, seedLines, shade } from "./sequences.js";
import { divergence, go, option, otherDataRemark, whose } from "./state.js";

const KINDS = { previous_token: ["previous-token", "a"], induction: ["induction", "an"] };
const MOST_BARS = 16;
const MOST_DOTS = 200;
const MOST_LINES = 8;
const MOST_NAMED = 32;
const LONGEST_UPRIGHT_NAME = 2;

const headName = (at, [, heads]) => `layer ${Math.floor(at / heads)}, head ${at % heads}`;
const twoDigits = (score) => score.toFixed(2);
const scoresCode = (chosen, { scored, scores }) => [seedsCode(chosen), `scores = nnp.head_scores(seeds, data.test.x[:${scored}], threshold=${scores.threshold})`];

/** Each head's score: one seed's own, or the mean of the matched heads. */
const scoresOf = (kind, member) => (member === null ? kind.mean : row(kind.bySeed, member));

export async function headsView(chosen) {
  if (divergence(chosen)) return divergence(chosen);
  if (!chosen.config.hasHeads) return notice("This configuration has no attention that can be read on this data.");
  const found = await loadSequences(chosen);
  const kinds = found.together.scores?.kinds.filter(({ score }) => score !== null);
  return h("div.stack", patternsCard(chosen, found, kinds), kinds && [scoresCard(chosen, found, kinds), trainingCard(chosen, found, kinds)]);
}

/** The view opens on an induction head if there is one, and else on the head with the best score. */
function firstHead({ together, member }, kinds = []) {
  const scores = kinds.map((kind) => scoresOf(kind, member));
  const best = scores.map((each) => Math.max(...each));
  return argmax(scores[best[1] >= together.scores?.threshold ? 1 : argmax(best)] ?? [0]);
}

function patternsCard(chosen, found, kinds) {
  const { together, single, seeds, example, examplePicker } = found;
  if (!single) return card("Where the heads look", null, noRoom(together));
  const [depth, heads, queries, keys] = single.patterns.shape.slice(1);
  const patternOf = (at) => row(row(row(single.patterns, example), Math.floor(at / heads)), at % heads);
  const head = option("head", [firstHead(found, kinds), ...range(depth * heads)]);
  const tokens = together.tokens?.[example];
  const [rows, columns] = [queries, keys].map((count) => (tokens?.length === count ? tokens : range(count).map(String)));
  const lastLabelled = together.labels?.[example].findLastIndex((label) => label !== null) ?? -1;
  const query = option("query", [lastLabelled >= 0 && lastLabelled < queries ? lastLabelled : queries - 1, ...range(queries)]);
  const order = together.scores ? `scores.order[:${seeds.length}]` : "found.order";
  const place = `[${Math.floor(head / heads)}, ${head % heads}]`;
  return card(`Where the heads look, ${whose(seeds.length === 1 ? seeds[0] : null, seeds.length)}`, examplePicker,
    h("div.heads", { style: { "--across": heads > 2 && heads <= 6 ? heads : 4 } },
      h("div",
        buttonGroup("div.head-tiles", "The heads", range(depth * heads).map((at) =>
          chooser("tile", `head-${at}`, { head: at }, { "aria-pressed": at === head }, patternPicture(patternOf(at)), h("span.caption", headName(at, together.shape).replace(/ (?=\d)/g, "\u00a0"))))),
        note("A row shows how one position shares out its attention among the columns: the stronger the colour, the more. Click a head, and then a row or a position. ",
          seeds.length > 1 && "Heads come in another order in every seed, so they are matched by their attention before the mean is taken. ",
          queries < together.shape[2] && `These are the first ${queries} of ${amount(together.shape[2])} positions.`, otherDataRemark(chosen))),
      h("figure", h("h3", capital(headName(head, together.shape))), largePattern(patternOf(head), rows, columns, query)),
      attentionRow(row(patternOf(head), query), rows, columns, query)),
    python(seeds.length > 1 && together.scores && scoresCode(chosen, together), someSeedsCode(chosen, seeds, "shown"),
      `found = nnp.attention(shown, data.test.x[:${together.examples}])`,
      seeds.length > 1 ? [`matched = np.take_along_axis(found.patterns[:, ${example}], ${order}[..., None, None], 2)`, `matched.mean(0)${place}`] : `found.patterns[0, ${example}]${place}`));
}

/** One query's weights under the keys. Where the keys are the queries too, a click on one chooses it. */
function attentionRow(weights, rows, columns, query) {
  const isSquare = rows.length === columns.length;
  const cells = columns.map((name, at) => {
    const attributes = { style: shade(Math.sqrt(weights[at])), "data-value": weights[at], title: `Position ${at}` };
    const content = [h("b", name), h("small", weights[at] >= 0.005 ? percent(weights[at], 0) : "·")];
    return isSquare ? chooser("token", `query-${at}`, { query: at }, { ...attributes, "aria-pressed": at === query }, content) : h("span.token", attributes, content);
  });
  return h("div",
    h("div.card-head", h("h3", `The attention from position ${query}`),
      !isSquare && rows.length > 1 && pickerFor("query", "Position", rows.map((_, at) => [at, `Position ${at}`]), query)),
    isSquare ? buttonGroup("div.tokens", "The positions", cells) : h("div.tokens", cells));
}

/** The colour follows the root of a weight, so that small ones show. */
function patternPicture(pattern) {
  const [none, all] = ["page", "accent"].map(themeColour);
  return raster(pattern.shape[0], pattern.shape[1], (i) => mix(none, all, Math.sqrt(clamp(pattern[i], 0, 1))));
}

/** Short sequences have their tokens along the sides, and long ones every eighth or sixteenth position. */
function largePattern(pattern, rows, columns, query) {
  function side(name, names) {
    const every = names.length > 2 * MOST_NAMED ? 16 : 8;
    const texts = names.length > MOST_NAMED ? names.map((_, at) => (at % every ? "" : String(at))) : names;
    const isLong = names.length <= MOST_NAMED && names.some((text) => text.length > LONGEST_UPRIGHT_NAME);
    return h(`div.${name}${isLong ? ".long" : ""}${texts === names && names.length > 20 ? ".many" : ""}`, { "aria-hidden": true }, texts.map((text) => h("div", h("span", text))));
  }
  function choose(event) {
    const { top, height } = event.currentTarget.getBoundingClientRect();
    go({ query: clamp(Math.floor(((event.clientY - top) / height) * rows.length), 0, rows.length - 1) });
  }
  return h("div.pattern", { style: { "--rows": rows.length, "--columns": columns.length, "--query": query } },
    h("span.axis-name.upright", "from (query)"), side("queries", rows),
    h("div.weights", { onclick: choose }, patternPicture(pattern), h("i")),
    side("keys", columns), h("span.axis-name", "to (key)"));
}

function scoresCard(chosen, { together, seed, member }, kinds) {
  const [{ threshold }, count] = [together.scores, together.seeds.length];
  function verdict(kind) {
    const [name, article] = KINDS[kind.kind];
    if (member !== null) {
      const best = Math.max(...scoresOf(kind, member));
      return [twoDigits(best), `is the best ${name} score`, best >= threshold ? `It has ${article} ${name} head` : `It has no ${name} head`];
    }
    return [`${amount(Math.round(kind.share * count))} of ${amount(count)}`, `seeds have ${article} ${name} head`, `95% interval ${between(kind.share_ci_low, kind.share_ci_high, (share) => percent(share, 0))}`];
  }
  function bars(kind) {
    const scores = scoresOf(kind, member);
    const dots = (at) => (member === null ? range(Math.min(count, MOST_DOTS)).map((each) => row(kind.matched, each)[at]) : []);
    return barList(foremost(scores, MOST_BARS).map((at) => ({ label: headName(at, together.shape), value: scores[at], text: twoDigits(scores[at]), dots: dots(at) })));
  }
  return card(`The heads' scores, ${seed === null ? plural(count, "seed") : `seed ${seed}`}`, null,
    h("div.charts.head-scores", kinds.map((kind) => h("figure", { "data-kind": kind.kind }, figures(verdict(kind)), bars(kind)))),
    note("The previous-token score is a head's mean attention to the position before. ",
      kinds.length > 1 ? "The induction score is its mean attention from a token that has occurred before to what followed it then. " : "No token is repeated, so there is no induction score. ",
      kinds.length > 1 && "A head in layer 0 cannot look that up, and scores only by guessing the distance. ",
      `A head counts as one of its kind from ${threshold}. Scores are over the first ${plural(together.scored, "test example")}. `,
      member === null && "A bar is the mean of the matched heads, and a mark is one seed. ",
      kinds[0].mean.length > MOST_BARS && `These are the best ${MOST_BARS} heads.`),
    python(scoresCode(chosen, together), member === null ? "scores.summary, scores.table" : `scores.previous_token[${member}], scores.induction[${member}]`));
}

function trainingCard(chosen, { together, single, seed, member }, kinds) {
  const { steps, threshold } = together.scores;
  if (steps.length < 2) return notice("For the scores through training, train with snapshots, such as ", h("code", "--snapshots log"), " or ", h("code", 'snapshots="log"'), ".");
  const byHead = member !== null && single;
  const heads = ranked(range(kinds[0].mean.length).map((at) => Math.max(...kinds.map((kind) => scoresOf(kind, member)[at])))).slice(0, MOST_LINES).sort((a, b) => a - b);
  const colours = categoryColours(heads.length).map(css);
  const headLines = (kind) => heads.map((at, i) => ({
    name: headName(at, together.shape),
    colour: colours[i],
    values: Array.from(steps, (_, step) => row(row(single.history, together.scores.kinds.indexOf(kind)), step)[at]),
  }));
  function when(kind) {
    const step = member === null ? kind.step : kind.appears[member];
    if (!Number.isFinite(step)) return null;
    const interval = member === null && kind.step_ci_low < kind.step_ci_high ? ` (95% interval ${between(kind.step_ci_low, kind.step_ci_high, amount)})` : "";
    return `: such a head by step ${amount(step)}${member === null ? " on average" : ""}${interval}`;
  }
  const time = stepAxis(steps);
  return card(`Through training, ${seed === null ? plural(together.seeds.length, "seed") : `seed ${seed}`}`, null,
    h("div.charts", kinds.map((kind) => h("figure", { "data-kind": kind.kind }, h("h3", capital(`${KINDS[kind.kind][0]} score`), when(kind)), linesChart({
      label: `${KINDS[kind.kind][0]} score by step`,
      title: time.title,
      places: steps,
      across: time,
      axis: axisOver([0, 1], { margin: 0.02 }),
      lines: byHead ? headLines(kind) : seedLines(kind.best, together.seeds, member),
      level: threshold,
    })))),
    byHead && legend(heads.map((at, i) => [colours[i], headName(at, together.shape)])),
    note(byHead ? heads.length < kinds[0].mean.length && `These are the ${heads.length} heads with the best scores at the end. `
      : ["Each grey line is the best head of one seed. ", member === null && "The strong line is their mean, with its 95% interval. "],
      `The dotted line is ${threshold}. The ${amount(steps.length)} snapshots are scored on about 1,000 tokens, and a head may have come at any step since the snapshot before.`),
    python(scoresCode(chosen, together), `scores.steps, {kind: each${byHead ? `[${member}]` : ".max((2, 3))"} for kind, each in scores.history.items()}`));
}

/** Steps that multiply get a log scale, on which step 0 stands one factor before the next. */
function stepAxis(steps) {
  const [first, second] = steps.filter(Boolean);
  if (steps.at(-1) <= 50 * first) return { ...axisOver(steps, { margin: 0.01 }), title: "step" };
  const start = steps[0] || (first * first) / second;
  const axis = axisOver([start, steps.at(-1)], { isLog: true, margin: 0.01 });
  return { ...axis, marks: [...(steps[0] ? [] : [0]), ...axis.marks.filter((mark) => mark > 1.5 * start)], share: (step) => axis.share(step || start), title: "step, on a log scale" };
}
