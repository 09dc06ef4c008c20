"""Each lesson's claim, over many seeds. The first sixteen are those that a learner sees."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.slow

TRAIN = """([lesson, changes, count, watches]) => {
  const settings = consistent({ ...lessonSettings(lesson), ...changes });
  const problem = settings.data === "digits" ? digits : generatedProblem(settings);
  const [model, method] = [new Model(designOf(settings, problem)), methodOf(settings)];
  const shown = (weights) => [...weights.subarray(0, model.layers[0].bias)];
  return JSON.stringify(Array.from({ length: count }, (_, seed) => {
    const learner = new Learner(model, seed);
    if (settings.guess[0] === seed) learner.weights.set(settings.guess.slice(1));
    const row = { size: model.size, first: shown(learner.weights), lowest: Infinity };
    const score = (split, rows) => learner.score(split, method.loss, rows);
    for (let epoch = 0; epoch < settings.epochs; epoch++) {
      row.moved = 0;
      for (let step = stepsPerEpoch(problem.train, method); step > 0; step--) {
        const before = learner.weights.at(-1);
        learner.step(problem.train, method);
        row.moved += learner.weights.at(-1) !== before;
      }
      if (watches && epoch % 20 === 0) row.lowest = Math.min(row.lowest, score(problem.test).loss);
    }
    const [train, test] = [score(problem.train, problem.scoredRows), score(problem.test)];
    return {
      ...row, last: shown(learner.weights),
      solved: fitOf(settings, { train, test }) >= settings.goal,
      fit: train.fit, loss: train.loss, test_fit: test.fit, test_loss: test.loss,
    };
  }));
}"""


@pytest.fixture
def lesson(script):
    def train(number, seeds=64, watches=False, **changes):
        rows = json.loads(script(TRAIN, [number, changes, seeds, watches]))
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    return train


def test_one_neuron_always_finds_the_gap_and_then_rests(lesson):
    for draw in range(4):
        found = lesson(1, draw=draw, epochs=30 if draw else 10)
        assert found["solved"].all() and not found["moved"].any()


def test_one_neuron_never_settles_on_xor_and_learns_fourteen_functions(lesson):
    found = lesson(2, epochs=1000)
    assert not found["solved"].any() and found["moved"].all()
    solved = [lesson(2, truth=truth)["solved"].mean() for truth in range(16)]
    assert solved == [0 if truth in (0b0110, 0b1001) else 1 for truth in range(16)]


def test_a_layer_solves_xor_from_some_seeds_and_six_units_from_nearly_all(lesson):
    solved = lesson(3, 200)["solved"]
    assert 0.25 < solved.mean() < 0.75 and 4 <= solved[:16].sum() <= 12
    assert lesson(3, epochs=3000)["solved"].mean() < 0.75  # Dead ends, not slow starts.
    assert lesson(3, 200, hidden=[6])["solved"].mean() >= 0.97


def test_the_network_by_hand_needs_one_weight_and_training_needs_luck(lesson, script):
    guess = script("lessonSettings(4).guess")
    assert lesson(4, 1, epochs=0)["fit"] == 0.75
    assert lesson(4, 1, epochs=0, truth=0b0111)["solved"]
    assert lesson(4, 1, epochs=0, guess=[*guess[:11], -2, *guess[12:]])["solved"]
    solved = lesson(4, 200)["solved"]
    assert 0.5 < solved.mean() < 0.95 and 8 <= solved[1:16].sum() < 15


def test_a_fence_takes_three_lines(lesson):
    four, three, two = (lesson(5, 48, hidden=[units])["solved"] for units in (4, 3, 2))
    assert four.mean() >= 0.9 and four[:16].sum() >= 15
    assert three[:16].any() and three.mean() > 0.5 and not two.any()


def test_many_weights_overfit_and_l2_mends_it(lesson):
    free, held = lesson(6, 24, watches=True), lesson(6, 24, l2=0.03)
    assert (free["size"] == 177).all() and np.median(free["loss"]) < 0.005
    assert (free["test_loss"] > 2 * free["lowest"]).all()
    assert not held["solved"].any() and (held["test_loss"] < 0.5 * free["test_loss"]).all()
    assert held["test_fit"].mean() > free["test_fit"].mean()


def test_noise_turns_into_templates_that_differ_between_equally_good_seeds(lesson):
    found = lesson(7, 16)

    def smoothness(weights):
        images = weights.reshape(16, 28, 28, 16)
        return (images[:, 1:] * images[:, :-1]).sum((1, 2, 3)) / (images**2).sum((1, 2, 3))

    assert (smoothness(found["first"]) < 0.05).all() and (smoothness(found["last"]) > 0.7).all()
    assert found["solved"].all() and np.ptp(found["test_fit"]) < 0.04
    assert np.corrcoef(found["last"])[np.triu_indices(16, 1)].max() < 0.5


def test_every_seed_grows_edge_detectors(lesson):
    """An edge detector follows some straight edge, and is positive on one side of it only."""
    found = lesson(8, 16)
    y, x = np.mgrid[-2:3, -2:3].reshape(2, 25)
    angles = np.arange(16) * np.pi / 8
    sides = [np.cos(a) * x + np.sin(a) * y > at for a in angles for at in (-1.4, -0.4, 0.4, 1.4)]

    def is_edge(weights):
        fits = [np.corrcoef(weights, side)[0, 1] for side in sides]
        side = sides[np.argmax(fits)]
        return max(fits) > 0.75 and weights[side].mean() > 0 > weights[~side].mean()

    before, after = (
        np.array([sum(map(is_edge, seed.reshape(25, -1).T)) for seed in found[when]])
        for when in ("first", "last")
    )
    assert not before.any() and after.min() >= 2, after
