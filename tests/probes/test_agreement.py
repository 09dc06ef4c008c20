import itertools

import numpy as np
import pytest
from disguises import seeds_of
from hypothesis import given
from hypothesis import strategies as st
from planted import random_layers, stack_of, sweep_of

import nnprobe as nnp
from nnprobe.probes.seeds.noise import sampling_noise


@given(st.integers(0, 999), st.sampled_from([1, 3]))
def test_every_number_is_that_of_the_networks_one_by_one(seed, outputs):
    nets = [nnp.Network.from_weights(random_layers(4, outputs, seed=seed + n)) for n in range(4)]
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(50, 4)), rng.integers(max(outputs, 2), size=50)
    result = nnp.agreement(seeds_of(nets, diverged=[1]), x, y)
    del nets[1]
    answers = np.array([net.predict(x) for net in nets])
    mean = np.mean([net.probabilities(x) for net in nets], 0)
    np.testing.assert_array_equal(result.predictions, answers)
    np.testing.assert_allclose(result.error_rate, (answers != y).mean(0))
    np.testing.assert_allclose(result.accuracy, (answers == y).mean(1))
    np.testing.assert_array_equal(result.votes[:, 1], (answers == 1).sum(0))
    differing = [np.mean(a != b) for a, b in itertools.combinations(answers, 2)]
    assert result.disagreement == pytest.approx(np.mean(differing))
    assert result.ensemble_accuracy == np.mean(mean.argmax(1) == y)
    assert sorted(result.suspects) == list(np.flatnonzero(mean.argmax(1) != y))
    assert (np.diff(result.table.probability - result.table.label_probability) <= 0).all()
    assert (list(result.seeds), result.diverged) == ([0, 2, 3], 1)


def test_planted_label_flips_lead_the_suspects():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1500)
    x = 3.2 * np.eye(3)[y] + rng.normal(size=(1500, 3))
    nets = [
        nnp.Network.from_weights([(np.eye(3) + w / 4, b)])
        for w, b in (random_layers(3, 3, seed=n)[0] for n in range(8))
    ]
    flipped, given_labels = rng.choice(1500, 40, replace=False), y.copy()
    given_labels[flipped] = (y[flipped] + rng.integers(1, 3, 40)) % 3
    result = nnp.agreement(seeds_of(nets), x, given_labels)
    assert len(result.suspects) > 60  # The classes overlap, so there are honest errors too.
    assert np.isin(result.suspects[:40], flipped).sum() >= 35
    assert np.mean(result.ensemble[flipped] == y[flipped]) > 0.9


def test_one_seed_has_no_spread_and_bad_input_is_refused():
    net, x, y = nnp.Network.from_weights(random_layers(4, 3)), np.ones((2, 4)), [0, 1]
    result = nnp.agreement(seeds_of([net]), x, y)
    assert np.isnan([result.disagreement, result.noise.std, result.noise.share]).all()
    assert np.isnan(nnp.agreement(seeds_of([net, net]), x, y).noise.share)
    for sweep, labels, message in [
        (sweep_of(stack_of([net], {"n": 1}), stack_of([net], {"n": 2})), y, "one configuration"),
        (seeds_of([net.replace(output="linear", classes=None)]), y, "regression"),
        (seeds_of([net]), [0, 3], r"y\[1\] is 3"),
    ]:
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.agreement(sweep, x, labels)


def test_noise_of_a_case_worked_by_hand():
    noise = sampling_noise(np.array([[1, 1, 1, 0], [1, 0, 0, 0]], bool))
    assert noise.std**2 == pytest.approx(0.125)
    assert noise.sampling_std**2 == pytest.approx(2 * (0.25 + 0.25) / 16)
    assert noise.share == pytest.approx(0.5)


@pytest.mark.parametrize("quality", [0.0, 0.03])
def test_noise_is_unbiased_with_three_seeds_and_its_interval_covers(quality):
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.2, 0.8, 200)
    sampling = (rates * (1 - rates) - quality**2).sum() / 200**2
    share = sampling / (sampling + quality**2)
    draws = rng.random((2000, 3, 200)) < rates + quality * rng.normal(size=(2000, 3, 1))
    results = [sampling_noise(wrong) for wrong in draws]
    assert np.mean([r.sampling_std**2 for r in results]) == pytest.approx(sampling, rel=0.01)
    assert np.mean([r.ci_low <= share <= r.ci_high for r in results]) == pytest.approx(
        0.95, abs=0.02
    )
    many = sampling_noise(rng.random((4000, 200)) < rates + quality * rng.normal(size=(4000, 1)))
    assert many.genuine_std**2 == pytest.approx(quality**2, abs=1e-4)
