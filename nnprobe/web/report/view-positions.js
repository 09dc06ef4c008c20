// The loss at each position: its mean over test examples, and each token's in one example.

import { row } from "../shared/blocks.js";
import { axisOver } from "../shared/charts.js";
import { card, h, note, notice } from "../shared/elements.js";
import { amount, extent, number, plural, range } from "../shared/numbers.js";
import { python, someSeedsCode } from "./python.js";
import { linesChart, loadSequences, noRoom, seedLines, shade } from "./sequences.js";
import { divergence, otherDataRemark, whose } from "./state.js";

export async function positionsView(chosen) {
  if (divergence(chosen)) return divergence(chosen);
  if (!chosen.config.hasPositions) return notice("This configuration gives no probabilities for each position of this data.");
  const found = await loadSequences(chosen);
  return h("div.stack", meansCard(chosen, found), exampleCard(chosen, found));
}

const lossesCode = (chosen, seeds, rows) => [
  someSeedsCode(chosen, seeds),
  `x, y = data.test.x[${rows}], np.asarray(data.test.y[${rows}])`,
  "chances = [np.take_along_axis(net.probabilities(x), y[..., None], 2)[..., 0] for net in seeds]",
  "losses = np.where(y >= 0, -np.log(chances), np.nan)  # (seed, example, position)",
];

function meansCard(chosen, { together: { losses, seeds, scored }, seed, member }) {
  const places = range(losses.mean.length);
  const isAlone = member !== null && member < losses.seeds.shape[0];
  const across = axisOver(places, { margin: 0.01, count: 8 });
  const [fewest, most] = extent(losses.counts.filter(Boolean));
  return card(`The loss at each position, ${whose(isAlone ? seed : null, seeds.length)}`, null,
    linesChart({
      label: "loss by position",
      title: "position",
      places,
      across: { ...across, marks: across.marks.filter(Number.isInteger) },
      axis: axisOver([0, losses.guess, ...losses.seeds, ...losses.ci_high], { margin: 0.03 }),
      lines: seedLines(losses, seeds, member),
      level: losses.guess,
      height: 280,
    }),
    note(`The cross-entropy in nats, over the first ${plural(scored, "test example")}. `,
      fewest < most && `A position has a label in ${amount(fewest)} to ${amount(most)} of them${losses.counts.includes(0) ? ", or in none, and is then left out" : ""}. `,
      seeds.length > 1 && (isAlone ? "Grey lines are other seeds. " : "Grey lines are single seeds, and the band is the mean's 95% interval over seeds. "),
      `The examples add noise of their own, which all seeds share. The dotted line, at ${number(losses.guess)}, is the loss of giving every token the same chance.`, otherDataRemark(chosen)),
    python(lossesCode(chosen, isAlone ? [seed] : seeds, `:${scored}`), "np.ma.masked_invalid(losses).mean((0, 1))"));
}

function exampleCard(chosen, { together, single, seeds, example, examplePicker }) {
  if (!single) return card("The loss of each token", null, noRoom(together));
  const [losses, labels] = [row(single.losses, example), together.labels[example]];
  return card(`The loss of each token, ${whose(seeds.length === 1 ? seeds[0] : null, seeds.length)}`, examplePicker,
    h("div.tokens.of-losses", labels.map((label, at) =>
      h(label === null ? "span.token.unlabelled" : "span.token", { style: shade(losses[at] / together.losses.guess), title: `Position ${at}` },
        h("span", h("b", together.tokens?.[example][at] ?? at), label !== null && [h("small", "→"), h("bdi", label)]),
        h("small.loss", label === null ? "–" : losses[at].toFixed(2))))),
    note("Each cell has a token, after the arrow the label that is to be predicted there, and the loss. The stronger the colour, the higher the loss. ",
      labels.includes(null) && "A token without an arrow has no label. ",
      labels.length < together.losses.mean.length && `These are the first ${labels.length} positions.`),
    python(lossesCode(chosen, seeds, `[${example}]`), "losses.mean(0)[0]"));
}
