// One unit's partners in the other seeds whose weights are in the page.

import { track } from "../shared/bars.js";
import { row } from "../shared/blocks.js";
import { buttonGroup, h, note, table } from "../shared/elements.js";
import { foremost, largest, number, plural, range } from "../shared/numbers.js";
import { chooser } from "./controls.js";
import { loadExamples } from "./examples.js";
import { featureName } from "./names.js";
import { index } from "./state.js";
import { loadMember, unitPicture } from "./units.js";

/** The real matches among `seeds`, and apart from them the closest units that fall short. */
export async function matches(at, member, depth, unit, seeds) {
  const layer = member.layers[depth];
  if (!layer.partners) return null;
  if (!layer.live[unit]) return note("This unit has next to no effect on the outputs, so it is not looked for in other seeds.");
  const [store, { embedded }] = [await loadExamples(), index.configurations[at]];
  const [partners, hundredths, flipped, found] = ["partners", "hundredths", "flipped", "found"].map((name) => row(layer[name], unit));
  const others = range(embedded.length).filter((i) => embedded[i] !== member.seed && seeds.includes(embedded[i]));
  if (!others.length) return null;

  const paired = others.filter((i) => partners[i] >= 0).sort((a, b) => hundredths[b] - hundredths[a]);
  const members = new Map(await Promise.all(paired.map(async (i) => /** @type {[number, any]} */ ([i, await loadMember(at, embedded[i])]))));
  const sign = (i) => (flipped[i] ? -1 : 1);

  function button(name, i, picture) {
    const similarity = (hundredths[i] / 100).toFixed(2);
    const label = `Unit ${partners[i]} of seed ${embedded[i]}${flipped[i] ? ", with its sign turned" : ""}, correlation ${similarity}`;
    return chooser(name, `match-${embedded[i]}`, { seed: embedded[i], unit: `${depth},${partners[i]}` }, { title: label, "aria-label": label },
      picture, h("span.caption", `seed ${embedded[i]}`), " ", h("span.caption.strong", similarity));
  }

  /** A column for each seed, and a row for each of the inputs that the unit itself weighs most. */
  function weightTable(list) {
    const weights = [row(member.templates, unit), ...list.map((i) => row(members.get(i).templates, partners[i]).map((value) => sign(i) * value))];
    const limits = weights.map(largest);
    return table(["input", "this unit", ...list.map((i) => h("th", button("link", i)))], foremost(weights[0], 16).map((input) =>
      h("tr", h("td", h("span.row-label", featureName(input))), weights.map((each, k) =>
        h("td.signed", { title: number(each[input]) }, track(each[input], { limit: limits[k], signed: true }))))));
  }
  const shown = (label, list) => (layer.hasTemplates && !layer.image ? buttonGroup("div.rows", label, weightTable(list))
    : buttonGroup("div.gallery", label, list.map((i) => button(found[i] ? "tile" : "tile.dead", i, unitPicture(members.get(i), depth, partners[i], store, { sign: sign(i) })))));
  const [real, short] = [1, 0].map((kind) => paired.filter((i) => found[i] === kind));
  return [
    h("h3", `Found in ${real.length} of ${plural(others.length, "other seed")} in this page`),
    real.length > 0 && [shown("Matches", real), note("Each seed's matching unit on its own scale, with the correlation of their activations.")],
    short.length > 0 && [h("h3", `No match: the closest partners, below ${index.threshold}`), shown("Partners that do not match", short)],
  ];
}
