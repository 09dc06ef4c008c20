// Which inputs counted for an example: integrated gradients of an MLP, as nnp.attribution gives them.

import { barList } from "../shared/bars.js";
import { load, row } from "../shared/blocks.js";
import { h, note } from "../shared/elements.js";
import { ACTIVATIONS, calculator, decide } from "../shared/network.js";
import { foremost, largest, number, range, sum } from "../shared/numbers.js";
import { signKey, templatePicture } from "../shared/pictures.js";
import { segmentsFor } from "./controls.js";
import { featureName, targetChoice } from "./names.js";
import { python, someSeedsCode } from "./python.js";
import { index, loadNetworks, option, whose } from "./state.js";

const MOST_BARS = 12;
const NUDGE = 1e-7; // For an activation's slope.

/** The part of an example's details with its map, or null where the page cannot compute one. */
export async function attributionMap(chosen, input, label, inputCode) {
  const { inputMean } = await load(`configuration-${chosen.at}`);
  const seeds = chosen.config.embedded.filter((seed) => chosen.seed === null || seed === chosen.seed);
  if (!inputMean || !seeds.length) return null;
  const nets = await loadNetworks(chosen);
  if (nets[0].activation === "step" && nets[0].layers.length > 1) return null; // It has no slope.

  const runs = nets.map((net) => calculator(net)(input));
  const logits = meanOf(runs.map((stages) => stages.at(-1)?.z));
  const answer = index.classes && decide(logits, nets[0].output);
  const choices = answer === label ? ["answer"] : ["answer", "label"];
  const explained = option("explain", choices);
  const target = !index.classes ? targetChoice().target : explained === "answer" ? answer : label;
  // With a single unit, the first class's logit is the negative of the second's.
  const reading = (net) => (index.classes && logits.length === 1 ? [2 * target - 1] : logits.map((_, at) => (at === target ? net.targets?.scale[at] ?? 1 : 0)));
  const maps = nets.map((net, i) => integratedGradients(net, runs[i], inputMean, reading(net)));
  const [mean, name] = [meanOf(maps), (index.classes ?? index.targets)[target]];
  const what = index.classes ? "its logit" : `the predicted ${name}`;
  const { drawn, key, code } = index.image ? overImage(mean) : overColumns(maps);
  const text = note(`Integrated gradients, ${whose(chosen.seed, nets.length)}. From the mean training input to this one, ${what} changes by ${number(sum(mean))}. `, key);
  return h("section.attribution", { "data-values": JSON.stringify(mean) },
    h("div.card-head", h("h3", `What counted for “${name}”`), index.classes && segmentsFor("explain", choices, explained)),
    index.image ? h("div.lead", drawn, text) : [drawn, text],
    python(someSeedsCode(chosen, seeds), `found = nnp.attribution(seeds, ${inputCode}, target=${targetCode(target)})`, "values = found.values.mean(0)[0]", code));
}

const targetCode = (target) => JSON.stringify((index.classes ?? index.targets)[target]);
const meanOf = (lists) => Array.from(lists[0], (_, at) => sum(lists.map((list) => list[at])) / lists.length);

function overImage(values) {
  const [height, width, channels] = index.image;
  const pixels = range(height * width).map((at) => sum(values.slice(at * channels, (at + 1) * channels)));
  return { drawn: templatePicture(pixels, [height, width, 1]), key: ["Each pixel's part of that: ", signKey()], code: `values.reshape(${index.image.join(", ")}).sum(2)` };
}

/** The inputs of a column of words count together. */
function overColumns(maps) {
  const columns = index.columns ?? range(maps[0].length).map((at) => ({ name: featureName(at), first: at }));
  const sums = maps.map((map) => columns.map(({ first }, at) => sum(map.slice(first, columns[at + 1]?.first))));
  const means = meanOf(sums);
  const rows = foremost(means, MOST_BARS).map((at) => ({ label: columns[at].name, value: means[at], dots: maps.length > 1 ? sums.map((each) => each[at]) : [] }));
  return {
    drawn: barList(rows, { signed: true, limit: largest(sums.flat()) }),
    key: ["A bar is a column's part of that", maps.length > 1 && ", and a mark one seed's", ". ", columns.length > MOST_BARS && `These are the ${MOST_BARS} largest of ${columns.length}.`],
    code: columns.length < maps[0].length ? `np.add.reduceat(values, [${columns.map(({ first }) => first).join(", ")}])` : "values.ravel()",
  };
}

/** Each input's part of the change in `reading` · logits, from the scaled `baseline` to the input of `stages`. */
function integratedGradients(net, stages, baseline, reading) {
  const activate = ACTIVATIONS[net.activation];
  const [first, ...later] = stages;
  const forward = ({ kernel, bias }, inputs) => Array.from(bias, (start, unit) => row(kernel, unit).reduce((total, weight, i) => total + weight * inputs[i], start));
  function backward({ kernel, inputs }, slopes) {
    const found = new Float64Array(inputs.length);
    for (let unit = 0, at = 0; unit < slopes.length; unit++) for (let i = 0; i < found.length; i++) found[i] += slopes[unit] * kernel[at++];
    return found;
  }
  // The first layer's sums move along a straight line too, so that layer is passed only once.
  const [start, total] = [forward(first, baseline), new Float64Array(first.z.length)];
  for (const [place, weight] of index.linePoints) {
    const sums = [start.map((z, unit) => z + place * (first.z[unit] - z))];
    for (const stage of later.slice(0, -1)) sums.push(forward(stage, sums[sums.length - 1].map(activate)));
    const slopes = later.reduceRight((after, stage, depth) =>
      backward(stage, after).map((slope, unit) => (slope * (activate(sums[depth][unit]) - activate(sums[depth][unit] - NUDGE))) / NUDGE), reading);
    for (let unit = 0; unit < total.length; unit++) total[unit] += weight * slopes[unit];
  }
  return Array.from(backward(first, total), (slope, i) => slope * (first.inputs[i] - baseline[i]));
}
