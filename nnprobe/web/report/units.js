// One seed's units, as the views of units and of their consensus draw them.

import { load, row } from "../shared/blocks.js";
import { buttonGroup, h, note } from "../shared/elements.js";
import { largest, number } from "../shared/numbers.js";
import { templatePicture, TILE_FEATURES } from "../shared/pictures.js";
import { examplePicture, gallery, labelOf } from "./examples.js";
import { featureName } from "./names.js";
import { asDrawn, showsRawWeights } from "./pictures.js";
import { index } from "./state.js";

/** One seed's layers, and its first layer's templates as they are drawn, `(unit, input)`. Null if it is not in the page. */
export async function loadMember(at, seed) {
  const [member, net, { spread }] = await Promise.all([`member-${at}-${seed}`, `weights-${at}-${seed}`, `configuration-${at}`].map(load));
  return member && { ...member, seed, spread, templates: asDrawn(net.layers ? row(net.layers[0].kernel, net.steps.length - 1) : net.templates, spread) };
}

/** A unit's template, or for a deeper unit its strongest examples. */
export function unitPicture({ layers, templates }, depth, unit, store, { sign = 1, most = TILE_FEATURES } = {}) {
  const layer = layers[depth];
  if (!layer.hasTemplates) {
    const positions = row(layer.strongest, unit).slice(0, 4);
    return positions[0] < 0 ? h("span.picture.missing", "silent") : h("span.quad", Array.from(positions, (position) => position >= 0 && examplePicture(store, position)));
  }
  const values = row(templates, unit).map((value) => sign * value);
  return templatePicture(values, layer.image, { most, name: featureName, limit: layer.image ? undefined : largest(templates) });
}

export const tileGrid = (isWide, label, tiles) => buttonGroup(isWide ? "div.tiles.wide" : "div.tiles", label, tiles);

export const unitLead = (image, spread, picture, bars) =>
  image ? h(index.classes?.some((name) => name.length > 10) ? "div.lead.stacked" : "div.lead", picture, bars)
    : [picture && [h("h3", showsRawWeights(spread) ? "Raw weights" : "Weights × input spread"), picture], bars && [h("h3", "Effect on the outputs"), bars]];

export function strongestExamples(layer, unit, store) {
  const strongest = row(layer.strongest, unit);
  if (strongest[0] < 0) return note("This unit is dead: it gives the same value for every test example, so none is its strongest.");
  const isBare = !index.image && !index.columns;
  return [
    h("h3", "Strongest test examples"),
    gallery(store, "Strongest examples", strongest, ["activation", (rank) => number(row(layer.responses, unit)[rank])], isBare && ["", (rank) => labelOf(store, strongest[rank])]),
    note(!index.columns && `Under each is the unit's activation${isBare ? `, then the example's ${index.classes ? "label" : "target"}` : ""}.`,
      strongest.includes(-1) && " The unit is zero for all other examples."),
  ];
}
