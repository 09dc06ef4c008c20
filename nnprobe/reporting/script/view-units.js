// Hidden units with their templates and bars: one seed's, or the consensus of all.

const MOST_TILES = 512;

async function unitsView(chosen) {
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

/** One seed's layers, and its first layer's templates as they are drawn, `(unit, input)`. Null if it is not in the page. */
async function loadMember(at, seed) {
  const [member, net, { spread }] = await Promise.all([`member-${at}-${seed}`, `weights-${at}-${seed}`, `configuration-${at}`].map(load));
  return member && { ...member, seed, spread, templates: asDrawn(net.layers ? row(net.layers[0].kernel, net.steps.length - 1) : net.templates, spread) };
}

const unitTitle = (layer, unit) => `${layer.isOutput ? "Output" : layer.isConvolution ? "Filter" : "Unit"} ${layer.names[unit]}`;

/** A unit's template, or for a deeper unit its strongest examples. */
function unitPicture({ layers, templates }, depth, unit, store, { sign = 1, most } = {}) {
  const layer = layers[depth];
  if (!layer.hasTemplates) {
    const positions = row(layer.strongest, unit).slice(0, 4);
    return positions[0] < 0 ? h("span.picture.missing", "silent") : h("span.quad", Array.from(positions, (position) => position >= 0 && examplePicture(store, position)));
  }
  const values = row(templates, unit).map((value) => sign * value);
  return templatePicture(values, layer.image, { most, limit: layer.image ? undefined : largest(templates) });
}

const tileGrid = (isWide, label, tiles) => buttonGroup(isWide ? "div.tiles.wide" : "div.tiles", label, tiles);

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
    [layer.hasTemplates && weightsSwitch(member.spread), depth === 0 && segments("order", orders, order, (name) => `by ${name}`)],
    note(layer.hasTemplates ? weightsKey(member.spread, member.templates, layer.image) : "Each unit is shown by its strongest examples. ",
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

const unitLead = (image, spread, picture, bars) =>
  image ? h(index.classes?.some((name) => name.length > 10) ? "div.lead.stacked" : "div.lead", picture, bars)
    : [picture && [h("h3", showsRawWeights(spread) ? "Raw weights" : "Weights × input spread"), picture], bars && [h("h3", "Effect on the outputs"), bars]];

function strongestExamples(layer, unit, store) {
  const strongest = row(layer.strongest, unit);
  if (strongest[0] < 0) return note("This unit is dead: it gives the same value for every test example, so none is its strongest.");
  return [
    h("h3", "Strongest test examples"),
    gallery(store, "Strongest examples", strongest, (rank) => [number(row(layer.responses, unit)[rank]), !index.image && labelOf(store, strongest[rank])]),
    note(`Under each is the unit's activation${index.image ? "" : `, then the example's ${index.classes ? "label" : "target"}`}.`,
      strongest.includes(-1) && " It is zero for all other examples."),
  ];
}
