// Hidden units with their templates and bars: one seed's, or the consensus of all.

import { effectList, tileBars } from "../shared/bars.js";
import { load } from "../shared/blocks.js";
import { card, note, notice } from "../shared/elements.js";
import { amount, largest, range, ranked } from "../shared/numbers.js";
import { barsKey } from "./columns.js";
import { chooser, panel, segmentsFor, withPanel } from "./controls.js";
import { effectsKey, effectsOf, unitCaption } from "./effects.js";
import { examplePanel, loadExamples } from "./examples.js";
import { matches } from "./matches.js";
import { showsRawWeights, weightsKey, weightsSwitch } from "./pictures.js";
import { barsCode, netCode, python, quoted } from "./python.js";
import { absence, numbersIn, option } from "./state.js";
import { loadMember, strongestExamples, tileGrid, unitLead, unitPicture } from "./units.js";
import { consensusView } from "./view-consensus.js";

const MOST_TILES = 512;

export async function unitsView(chosen) {
  const { consensus } = await load(`configuration-${chosen.at}`);
  if (chosen.seed === null && consensus) return consensusView(chosen, consensus);
  const seed = chosen.seed ?? chosen.config.embedded[0];
  const member = await loadMember(chosen.at, seed);
  if (!member) return absence(chosen);
  if (!member.layers.length) return notice("This model has no Dense or Conv layer whose units can be read.");
  const store = await loadExamples();
  const [depth, unit] = numbersIn("unit");
  const layer = member.layers[depth];
  const details = layer?.names[unit] === undefined ? null
    : panel(unitTitle(layer, unit),
      unitLead(layer.image, member.spread, layer.hasTemplates && unitPicture(member, depth, unit, store, { most: 40 }), layer.bars && effectList(effectsOf(layer.bars, unit))),
      strongestExamples(layer, unit, store),
      await matches(chosen.at, member, depth, unit, chosen.config.embedded));
  return withPanel(
    member.layers.map((_, at) => layerCard(chosen, member, at, store)),
    (await examplePanel(chosen)) ?? details,
    "Click a unit for its strongest examples and its matches in other seeds.");
}

const unitTitle = (layer, unit) => `${layer.isOutput ? "Output" : layer.isConvolution ? "Filter" : "Unit"} ${layer.names[unit]}`;

function layerCard(chosen, member, depth, store) {
  const layer = member.layers[depth];
  const orders = layer.influence ? ["influence", "number"] : ["number"];
  const order = option("order", orders);
  const isWide = layer.hasTemplates && !layer.image;
  const limit = layer.bars && largest(layer.bars.values);
  const tiles = (order === "influence" ? ranked(layer.influence) : range(layer.names.length)).slice(0, MOST_TILES).map((unit) => {
    const effects = layer.bars && effectsOf(layer.bars, unit);
    return chooser(layer.live?.[unit] === 0 ? "tile.dead" : "tile", `unit-${depth},${unit}`, { unit: `${depth},${unit}`, example: null },
      { "aria-label": unitTitle(layer, unit) },
      unitPicture(member, depth, unit, store), effects && tileBars(effects, limit), unitCaption(isWide ? unitTitle(layer, unit) : layer.names[unit], effects));
  });
  return card(`${layer.hasTemplates ? "Templates" : "Units"} of ${layer.name}, seed ${member.seed}`,
    [layer.hasTemplates && weightsSwitch(member.spread), depth === 0 && segmentsFor("order", orders, order, (name) => `by ${name}`)],
    note(layer.hasTemplates ? weightsKey(member.spread, member.templates, layer.image) : ["Each unit is shown by its strongest examples. ", barsKey()],
      layer.bars && effectsKey(),
      layer.live?.includes(0) && "Faded units have next to no effect. ",
      tiles.length < layer.count && `These are the first ${amount(tiles.length)} of ${amount(layer.count)}. `,
      layer.isOutput && chosen.config.embedded.length > 1 && "A model without hidden units has nothing to match across seeds."),
    tileGrid(isWide, layer.name, tiles),
    layerCode(chosen, member, layer));
}

function layerCode(chosen, { seed, spread }, layer) {
  return python(netCode(chosen, seed),
    layer.hasTemplates && `templates = nnp.templates(net).${showsRawWeights(spread) ? "weights" : "pictures"}`,
    layer.bars && barsCode(chosen, seed, layer.name, layer.isReadOut),
    `nnp.responses(net, data.test.x, layer=${quoted(layer.name)}, k=12).positions  # the strongest examples`);
}
