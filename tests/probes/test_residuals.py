import numpy as np
import pytest
import sklearn.metrics
from disguises import seeds_of
from planted import random_layers

import nnprobe as nnp

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1100, 4))
UNITS = nnp.Scaling([2e5, 0.5], [1e5, 0.1])
Y = UNITS.undo(RNG.normal(size=(1100, 2)))


def network(seed):
    settings = {"output": "linear", "target_scaling": UNITS, "targets": ("price", "ratio")}
    return nnp.Network.from_weights(random_layers(4, 5, 2, seed=seed), **settings)


def test_the_errors_are_scikit_learns_for_each_seed_and_target():
    nets = [network(seed) for seed in range(4)]
    result = nnp.residuals(seeds_of(nets, diverged=[0]), X, Y)
    answers = np.array([net.predict(X) for net in nets[1:]], float)
    guess = np.broadcast_to(Y.mean(0), Y.shape)
    for name, score in [
        ("rmse", sklearn.metrics.root_mean_squared_error),
        ("mae", sklearn.metrics.mean_absolute_error),
        ("r2", sklearn.metrics.r2_score),
    ]:
        expected = [score(Y, each, multioutput="raw_values") for each in answers]
        np.testing.assert_allclose(result.per_seed[name], expected, rtol=1e-5)
        np.testing.assert_allclose(result.summary[name], np.mean(expected, 0), rtol=1e-5)
        if name != "r2":
            expected = score(Y, guess, multioutput="raw_values")
            np.testing.assert_allclose(result.summary[f"guess_{name}"], expected)
    np.testing.assert_allclose((result.predicted - answers.mean(0)) / UNITS.scale, 0, atol=1e-5)
    np.testing.assert_allclose(result.spread, answers.std(0, ddof=1), rtol=1e-3)
    assert (result.seeds, result.diverged, result.targets) == (3, 1, ("price", "ratio"))


def test_the_worst_example_may_be_off_in_the_smaller_target():
    net = network(0)
    y = net.predict(X).astype(float)
    y[7, 1] += 0.3
    y[9, 0] -= 1e4
    table = nnp.residuals(net, X, y).table
    assert table[["position", "target"]][:2].values.tolist() == [[7, "ratio"], [9, "price"]]
    np.testing.assert_allclose(table.error[:2], [-0.3, 1e4], rtol=1e-4)


def test_units_effects_are_in_the_targets_units():
    net = network(0)
    result, hidden = nnp.readout(net, X), nnp.activations(net, X).astype(float)
    fit = np.linalg.lstsq(np.column_stack([hidden, np.ones(1100)]), net.predict(X))[0][:-1].T
    np.testing.assert_allclose(result.bars, fit, rtol=1e-3)
    np.testing.assert_allclose(result.effects, fit * hidden.std(0), rtol=1e-3)
    np.testing.assert_allclose(result.weights, net.params["Dense_1"]["kernel"].T)
    across = nnp.consensus(seeds_of([net, net]), X)
    np.testing.assert_allclose([across.bars, across.reference_bars], [fit, fit], rtol=1e-3)
    assert result.names == across.names == ("price", "ratio")


def test_a_constant_target_has_no_r2_and_bad_input_is_refused():
    result = nnp.residuals(network(0), X, np.full((1100, 2), 0.1))
    assert np.isnan([*result.r2, *result.spread[0], *result.intervals["rmse"].ci_low]).all()
    for net, y, message in [
        (network(0), Y[:, 0], "Expected 2 finite"),
        (network(0), Y * np.nan, "Expected 2 finite"),
        (nnp.Network.from_weights(random_layers(4, 2)), Y, "Use confusion"),
        ([network(0)], Y, "not a list"),
    ]:
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.residuals(net, X, y)
