// Training as a film: one slider moves a network's templates, its bars and its answers.

import { tileBars } from "../shared/bars.js";
import { load, row } from "../shared/blocks.js";
import { drawFitted } from "../shared/charts.js";
import { card, figures, fill, h, note, notice } from "../shared/elements.js";
import { matrix, pairList } from "../shared/matrix.js";
import { amount, extent, largest, number, percent, range } from "../shared/numbers.js";
import { templateLimit, templatePicture } from "../shared/pictures.js";
import { chooser } from "./controls.js";
import { effectsKey, effectsOf, unitCaption } from "./effects.js";
import { besideGuessing, testExamples } from "./metrics.js";
import { featureName, targetChoice } from "./names.js";
import { asDrawn, showsRawWeights, weightsKey, weightsSwitch } from "./pictures.js";
import { barsCode, netCode, python } from "./python.js";
import { chosenFrame, scrubber } from "./scrubber.js";
import { absence, index } from "./state.js";
import { predictedAgainstActual, predictions } from "./view-errors.js";

export async function trainingView(chosen) {
  const { at, config } = chosen;
  const seed = chosen.seed ?? config.filmed[0];
  const [film, { spread }] = await Promise.all([load(`film-${at}-${seed}`), load(`configuration-${at}`)]);
  if (!film) return absence(chosen) ?? h("div.stack", noFilm(config), filmSeeds(config, seed));
  const { steps, units } = film;
  const { target, targetPicker } = index.classes ? {} : targetChoice();
  const showUnits = units && filmTiles(units, spread);
  const showAnswers = index.classes ? filmConfusion(film.confusion) : filmErrors(film.errors, target);
  const [tiles, answers, code] = [h(units?.image ? "div.tiles.small" : "div.tiles.wide"), h("div", { id: "answers" }), h("div")];

  function show(frame) {
    if (units) fill(tiles, showUnits(frame));
    drawFitted(fill(answers, showAnswers(frame)));
    fill(code, python(netCode(chosen, seed, steps[frame]),
      units && `templates = nnp.templates(net).${showsRawWeights(spread) ? "weights" : "pictures"}`,
      units?.bars && barsCode(chosen, seed, units.layer, units.isReadOut, steps[frame]),
      index.classes ? `nnp.confusion(net, *data.test).${film.confusion.isGrid ? "counts" : "pairs"}` : "nnp.residuals(net, *data.test).summary"));
  }
  show(chosenFrame(steps));
  return h("div.stack",
    h("section.card.film-controls", scrubber(steps, config, show)),
    h("div.columns.film",
      units && card(`Templates of ${units.layer}, seed ${seed}`, weightsSwitch(spread), tiles,
        note(weightsKey(spread, units.templates, units.image), units.bars && effectsKey(), "Each keeps one scale through training. ",
          units.names.length < units.count && `These are the ${units.names.length} of ${amount(units.count)} that matter most in the end.`)),
      card(`${index.classes ? "Confusion" : "Errors"}, seed ${seed}`, targetPicker, answers, code)),
    filmSeeds(config, seed));
}

const filmSeeds = ({ filmed }, seed) =>
  filmed.some((each) => each !== seed) && h("div.film-seeds", card("Seeds with a film", null,
    h("div.segments", filmed.map((each) => chooser("segment", `seed-${each}`, { seed: each }, { "aria-pressed": each === seed }, each)))));

const noFilm = ({ filmed, hasSnapshots }) =>
  notice(filmed.length ? "The page has no room for this seed's film."
    : hasSnapshots ? "The page has no room for this configuration's film. Write a report of fewer configurations." : "This configuration has no snapshots.");

/** A function from a frame to its tiles. */
function filmTiles({ names, image, templates: raw, bars }, spread) {
  const templates = asDrawn(raw, spread);
  const frames = range(templates.shape[0]).map((frame) => row(templates, frame));
  const limits = names.map((_, unit) => (image ? Math.max(...frames.map((each) => templateLimit(row(each, unit)))) : largest(templates)));
  const barLimit = bars && largest(bars.values);
  return (frame) => names.map((name, unit) => {
    const effects = bars && effectsOf(bars, frame * names.length + unit);
    return h("div.tile", { "data-unit": name },
      templatePicture(row(frames[frame], unit), image, { limit: limits[unit], name: featureName }), effects && tileBars(effects, barLimit), unitCaption(image || !bars ? name : `Unit ${name}`, effects));
  });
}

function filmConfusion(cells) {
  const { counts, accuracy } = cells;
  const isRight = (i) => cells.actual[i % cells.actual.length] === cells.predicted[i % cells.actual.length];
  const scale = [true, false].map((kind) => largest(counts.filter((_, i) => isRight(i) === kind)));
  return (frame) => {
    const now = { ...cells, scale, counts: row(counts, frame) };
    return [
      figures([percent(accuracy[frame], 2), `of the ${testExamples()} are right`, besideGuessing(accuracy[frame])]),
      cells.isGrid ? matrix(now, index.classes) : [note("The trained network's commonest confusions:"), pairList(now, index.classes)],
    ];
  };
}

function filmErrors({ rmse, scatter, guessRmse }, target) {
  const frames = range(rmse.shape[0]).map((frame) => row(row(scatter, frame), target));
  return (frame) => [
    figures([number(row(rmse, frame)[target], 4), "root mean squared error"], [number(guessRmse[target], 4), "by always guessing the mean"]),
    predictedAgainstActual(frames[frame], target, { others: frames.flatMap((errors) => extent(predictions(errors, target))) }),
  ];
}
