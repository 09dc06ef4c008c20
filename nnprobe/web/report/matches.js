// One unit's partners in the other seeds whose weights are in the page.

import { row } from "../shared/blocks.js";
import { buttonGroup, h, note } from "../shared/elements.js";
import { plural, range } from "../shared/numbers.js";
import { chooser } from "./controls.js";
import { loadExamples } from "./examples.js";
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

  async function tile(i) {
    const other = await loadMember(at, embedded[i]);
    const similarity = (hundredths[i] / 100).toFixed(2);
    const label = `Unit ${partners[i]} of seed ${other.seed}${flipped[i] ? ", with its sign turned" : ""}, correlation ${similarity}`;
    return chooser(found[i] ? "tile" : "tile.dead", `match-${other.seed}`, { seed: other.seed, unit: `${depth},${partners[i]}` },
      { title: label, "aria-label": label },
      unitPicture(other, depth, partners[i], store, { sign: flipped[i] ? -1 : 1 }),
      h("span.caption", `seed ${other.seed}`), h("span.caption.strong", similarity));
  }
  const paired = others.filter((i) => partners[i] >= 0).sort((a, b) => hundredths[b] - hundredths[a]);
  const [real, short] = await Promise.all([1, 0].map((kind) => Promise.all(paired.filter((i) => found[i] === kind).map(tile))));
  const tiles = (label, list) => buttonGroup(layer.hasTemplates && !layer.image ? "div.gallery.bare" : "div.gallery", label, list);
  return [
    h("h3", `Found in ${real.length} of ${plural(others.length, "other seed")} in this page`),
    real.length > 0 && [tiles("Matches", real), note("Each seed's matching unit, with the correlation of their activations.")],
    short.length > 0 && [h("h3", `No match: the closest partners, below ${index.threshold}`), tiles("Partners that do not match", short)],
  ];
}
