"""Reports of regressions: errors in the targets' units, and a table's rows and categories."""

import json

import numpy as np
import pandas as pd
import pytest
from planted import random_layers
from reports import PHONE, card, points, value

import nnprobe as nnp

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def houses(tmp_path_factory):
    """A study on subsets of a table, with early stopping and a metric of the user's."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("houses")
    table = pd.DataFrame(
        {"area": rng.integers(400, 2000, 200) / 10, "town": rng.choice(["Ayr", "<Oban>"], 200)}
    )
    table["price"] = (
        2000 * table.area + 50_000 * (table.town == "Ayr") + rng.normal(0, 9000, 200)
    ).round(-2)
    table.to_csv(folder / "houses.csv", index=False)
    data = nnp.load_dataset(folder / "houses.csv", label="price", task="regression")
    sweep = nnp.train(
        nnp.grid(data.subset, size=[32, 128]),
        nnp.MLP(4),
        nnp.adam_l2(0.03),
        seeds=3,
        steps=200,
        batch_size=32,
        patience=10,
        snapshots=[0, 4],
        metrics={"bias": lambda params: params["Dense_1"]["bias"][0]},
        progress=False,
    )
    return table, data, sweep, nnp.report(sweep, data, folder / "report.html")


def test_the_error_is_in_the_targets_units_beside_guessing_the_mean(houses, visit):
    _, data, sweep, path = houses
    x, y = data.test
    seeds = sweep.best_configuration()
    rmse = np.mean([np.sqrt(np.mean((net.predict(x) - y) ** 2)) for net in seeds])
    report = visit(path)
    assert report.views == ["sweep", "training", "units", "errors", "run"]
    assert "regression on price" in report.texts("#summary")[0]
    assert report.texts(".figures span")[0] == "test RMSE, mean of 3 seeds"
    assert report.texts(".figures > div:has-text('guessing') b") == [f"{y.std(dtype=float):,.0f}"]
    assert report.values(".figures b")[0] == pytest.approx(rmse, abs=1)
    assert {"Bias", "Best step", "Test R²"} <= set(report.texts("[data-key=metric] option"))

    report.go("view=errors")
    summary = report.python(card("Errors in price"), sweep, data)["_"].iloc[0]
    assert summary.rmse == pytest.approx(rmse)
    np.testing.assert_allclose(
        report.values(".figures b"),
        summary[["rmse", "guess_rmse", "mae", "r2"]].astype(float),
        rtol=5e-4,
    )
    dots = points(report(".dots").get_attribute("d"))
    assert np.corrcoef(dots[:, 0], y)[0, 1] > 0.9999
    assert (
        np.corrcoef(dots[:, 1], np.mean([net.predict(x) for net in seeds], axis=0))[0, 1] < -0.9999
    )
    assert "the mean of the seeds' own scores" in report.texts(".note")[0]

    report.click(".scatter svg", position={"x": dots[7, 0], "y": dots[7, 1]})
    facts = dict(zip(report.texts(".panel dt"), report.texts(".panel dd"), strict=True))
    answer = np.mean([net.predict(x)[7] for net in seeds])
    assert facts["row in the file"] == str(data.rows["test"][7])
    assert value(facts["mean prediction"]) == pytest.approx(answer, abs=1)
    assert value(facts["error"]) == pytest.approx(answer - y[7], abs=1)


def test_the_worst_examples_lead_to_their_rows_in_the_file(houses, visit):
    table, data, sweep, path = houses
    report = visit(path, "view=errors&seed=1", **PHONE)
    positions, actual, predicted = report.python(card("The worst"), sweep, data)["_"]
    assert report.positions("main") == positions.tolist()
    rows, *shown = np.reshape(report.values("tbody td"), (-1, 4)).T
    np.testing.assert_allclose(shown, [actual, predicted, predicted - actual], atol=0.51)
    in_file = table.iloc[rows.astype(int) - 2]
    np.testing.assert_array_equal(in_file.price, actual)

    report.click("tbody .link")
    facts = dict(zip(report.texts(".panel dt"), report.texts(".panel dd"), strict=True))
    price, area, town = in_file.iloc[0][["price", "area", "town"]]
    assert facts == {
        "prediction": f"{shown[1][0]:,.0f}",
        "error": report.texts("tbody td")[3],
        "price": f"{price:,.0f}",
        "row in the file": f"{rows[0]:.0f}",
        "area": f"{area:g}",
        "town": town,
    }
    report.click(".panel a.action")
    assert report.values(".answer .figures b") == [pytest.approx(predicted[0], abs=1)]
    report.tour()


def test_a_units_effect_and_the_film_are_in_the_targets_units(houses, visit):
    _, data, sweep, path = houses
    net = sweep.best_configuration().network(seed=0)
    effects = net.params["Dense_1"]["kernel"][:, 0] * net.target_scaling.scale
    report = visit(path, "view=units&seed=0&order=number")
    np.testing.assert_allclose(report.values(".effect .value"), effects, rtol=0.005)
    assert report.texts(".tile >> nth=0 >> .name") == ["area", "town: <Oban>", "town: Ayr", "price"]
    report.go("view=training&seed=0&step=4")
    early = np.sqrt(np.mean((net.at(4).predict(data.test.x) - data.test.y) ** 2))
    assert report.values(".figures b")[0] == pytest.approx(early, abs=1)
    assert report.python("main", sweep, data)["_"].rmse[0] == pytest.approx(early)


def test_a_surface_has_a_colour_scale(write, visit):
    x = np.random.default_rng(0).uniform(size=(80, 2))
    data = nnp.Dataset.from_arrays(x, np.stack([1000.5 * x[:, 0], x[:, 1]], axis=1))
    scaling = nnp.Scaling(0, [1000.5, 1])
    net = nnp.Network.from_weights(
        [(np.eye(2), np.zeros(2))], output="linear", target_scaling=scaling
    )
    report = visit(write(nnp.Sweep.from_networks([net]), data), "view=boundary&point=0.5,0.25")
    for target, along, marks, answer in (("y1", 1, (100, 1000), 500.25), ("y2", 0, (0.1, 1), 0.25)):
        report.choose("target", target)
        assert report.texts(".colour-scale .axis-name") == [target]
        assert marks[0] < max(report.values(".colour-scale .marks span")) <= marks[1]
        assert report.values("#calculation .figures b")[0] == pytest.approx(answer, rel=1e-3)
        green = np.reshape(report.pixels(".ground canvas"), (128, 128, 4))[..., 1]
        assert np.ptp(green, axis=1 - along).max() == 0 and np.ptp(green, axis=along).min() > 200


def test_one_seed_of_a_deep_network_with_two_targets(write, visit):
    rng, features = np.random.default_rng(0), ("<mass>", "größe", "$x$")
    x = rng.normal(size=(60, 3)) * [1e-3, 1, 10] + [0, 0, 1.7e9]
    data = nnp.Dataset.from_arrays(x, rng.normal(size=(60, 2)), features=features)
    settings = {
        "output": "linear",
        "features": features,
        "scaling": nnp.Scaling([0, 0, 1.7e9], [1e-3, 1, 10]),
    }
    settings["target_scaling"] = nnp.Scaling([500, -20], [30, 2])
    net = nnp.Network.from_weights(random_layers(3, 4, 5, 2), "sigmoid", **settings)
    report = visit(write(nnp.Sweep.from_networks([net]), data), "view=units&unit=0,2")
    assert report.views == ["sweep", "units", "errors", "run"]
    assert report.texts(".panel .name") == [*features, "y1", "y2"]
    assert (
        report.numbers(".panel .bar-row", "data-value")[:3]
        == nnp.templates(net).weights[2].tolist()
    )
    position = report.go("view=run").positions("main")[0]
    logits = json.loads(report("#outputs").get_attribute("data-logits"))
    np.testing.assert_allclose(logits, net.logits(data.test.x[[position]]), atol=1e-6)
    shown = report.numbers("#outputs .bar-row", "data-value")
    np.testing.assert_allclose(shown, net.predict(data.test.x[[position]])[0], rtol=1e-5)
    report.go("view=errors").choose("target", "y2")
    assert report.values(".figures b")[0] == pytest.approx(
        nnp.residuals(net, *data.test).rmse[1], rel=1e-3
    )
    report.tour()
