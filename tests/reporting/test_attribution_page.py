"""The map that the page computes for an opened example, against `attribution`."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from reports import PHONE

import nnprobe as nnp


def sweep_of(data, *widths, seeds=2, **settings):
    """Random networks that know the training mean, as trained ones do."""
    rng, sizes = np.random.default_rng(0), [data.train.x[0].size, *widths]
    nets = []
    for _ in range(seeds):
        layers = [
            (rng.normal(size=pair), rng.normal(size=pair[1])) for pair in itertools.pairwise(sizes)
        ]
        net = nnp.Network.from_weights(layers, input_shape=data.input_shape, **settings)
        nets.append(net.replace(input_mean=net.scaled(data.train.x).mean(0)))
    return nnp.Sweep.from_networks(nets)


def checked(report, sweep, data):
    """Python's names for the map that is shown, which must be the same."""
    given = report.python(".attribution", sweep, data)
    shown = json.loads(report.attributes(".attribution", "data-values")[0])
    assert np.abs(shown).max() > 0.01
    np.testing.assert_allclose(shown, given["values"].ravel(), rtol=1e-3, atol=1e-4)
    return given


def test_an_image_s_map_is_for_the_answer_or_the_label(write, visit):
    x = np.random.default_rng(0).integers(0, 256, (30, 4, 5, 3), np.uint8)
    data = nnp.Dataset.from_arrays(x, np.arange(30) % 3, classes=["2", "0", "<1>"])
    sweep = sweep_of(data, 5, 4, 3, scaling="unit", classes=data.classes)
    answers = sweep.logits(data.test.x).mean(0).argmax(1)
    wrong = np.argmax(answers != data.test.y)
    report = visit(write(sweep, data), f"view=confusion&example={wrong}", **PHONE)
    given = checked(report, sweep, data)
    assert given["found"].target == answers[wrong]
    red, _, blue, _ = np.reshape(report.pixels(".attribution canvas"), (-1, 4)).T
    assert np.corrcoef(red - blue, given["_"].ravel())[0, 1] > 0.8
    report.click("[data-key=explain-label]")
    assert checked(report, sweep, data)["found"].target == data.test.y[wrong]
    assert len(checked(report.go("view=confusion&example=0&seed=1"), sweep, data)["seeds"]) == 1


@pytest.mark.parametrize("widths", [(3, 1), (1,)])
def test_a_table_s_words_count_as_one_column(write, visit, tmp_path, widths):
    table = pd.DataFrame({"site": [*"abc"] * 10, "mass": np.arange(30) / 9, "kind": [*"xy"] * 15})
    table.to_csv(tmp_path / "birds.csv", index=False)
    data = nnp.load_dataset(tmp_path / "birds.csv", label="kind")
    sweep = sweep_of(data, *widths, activation="gelu", classes=data.classes)
    report = visit(write(sweep, data), "view=confusion")
    for position in (np.argmin(data.test.y), np.argmax(data.test.y)):  # One unit is both classes'.
        report.go(f"view=confusion&example={position}&explain=label")
        bars = report.numbers(".attribution .bar-row", "data-value")
        np.testing.assert_allclose(bars, checked(report, sweep, data)["_"], rtol=1e-3, atol=1e-4)
    assert report.texts(".attribution .name") == ["site", "mass"]


def test_a_real_target_is_explained_in_its_own_units(write, visit):
    x = np.random.default_rng(0).normal(5, 3, (30, 3))
    data = nnp.Dataset.from_arrays(x, x[:, :2] * [1, 100], task="regression")
    sweep = nnp.train(data, nnp.MLP(3, activation="tanh"), seeds=1, steps=1, progress=False)
    report = visit(write(sweep, data), "view=errors&example=0&target=1")
    found = checked(report, sweep, data)["found"]
    assert found.target == 1
    bars = report.numbers(".attribution .bar-row", "data-value")
    assert sum(bars) == pytest.approx(found.change.item(), rel=1e-3)
