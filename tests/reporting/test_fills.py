"""Whatever is handed a table shows each network with its own fills, as its scores have them."""

from types import SimpleNamespace

import numpy as np
import optax
import pandas as pd
import pytest
from reports import card

import nnprobe as nnp
from nnprobe.cli.figures import drawings
from nnprobe.reporting.data_description import changed_points

pytestmark = pytest.mark.filterwarnings("ignore::nnprobe.DataWarning")


def trained(folder, columns):
    """Two subsets of a table whose gaps and rare words each of them encodes in its own way."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(size=(100, 2)).round(2), columns=["mass", "wing"])
    table["site"] = rng.choice([f"isle {letter}" for letter in "abcdefg"], 100)
    table["price"] = 3.1 * table.mass + table.wing
    table.loc[rng.random(100) < 0.5, "mass"] = None
    table.loc[rng.random(100) < 0.3, "site"] = None
    table.index += 2  # By row in the file.
    table[[*columns, "price"]].to_csv(folder / "birds.csv", index=False)
    data = nnp.load_dataset(folder / "birds.csv", label="price")
    subsets = nnp.grid(data.subset, size=[7, 12])
    sweep = nnp.train(
        subsets, nnp.MLP(3), optax.sgd(0.1), seeds=1, steps=8, snapshots=[4], progress=False
    )
    tested = table.loc[list(data.rows["test"])]
    return SimpleNamespace(data=data, sweep=sweep, tested=tested, folder=folder)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("fills"), ["mass", "wing", "site"])


def rmse(seeds, within=1e-4):
    return pytest.approx(seeds.members.test_rmse[0], rel=within)


def test_a_probe_agrees_with_the_scores_on_the_encoded_splits(run):
    for seeds in run.sweep.configurations:
        net = seeds.network(seed=0)
        x, y = run.data.encoded_splits(net.encoding)["test"]
        np.testing.assert_allclose(x, net.encoding.encode(run.tested), rtol=1e-6)
        assert nnp.residuals(net, x, y).rmse[0] == rmse(seeds)
        assert nnp.residuals(net, *run.data.test).rmse[0] != rmse(seeds)


def test_the_commands_figures_agree_with_the_scores(run):
    found = {each.name: each.result for each in drawings(run.sweep, run.data)}
    assert found["residuals"].rmse[0] == rmse(run.sweep.best_configuration())


def test_the_sampling_error_is_that_of_the_scored_answers(run):
    seeds = run.sweep.configurations[0]
    errors = np.abs(seeds.network(seed=0).predict(run.tested).ravel() - run.tested.price)
    found = nnp.sampling_error(seeds, run.data, metric="test_mae")
    assert found.margin == pytest.approx(2.093 * errors.sem(), rel=1e-3)  # t(19).


@pytest.mark.slow
def test_the_page_shows_each_configuration_with_its_fills(run, visit):
    path = nnp.report(run.sweep, run.data, run.folder / "report.html")
    position = int(np.flatnonzero(run.tested.mass.isna() & run.tested.site.isna())[0])
    for at, seeds in enumerate(run.sweep.configurations):
        net = seeds.network(seed=0)
        report = visit(path, f"view=run&config={at}&seed=0&example={position}")
        answers = net.predict(run.tested).ravel()
        typed = net.predict(run.tested.iloc[[position]].assign(site="isle a")).ravel()
        shown = report.numbers("#outputs .bar-row", "data-value")
        in_python = report.python("#outputs", run.sweep, run.data)["_"]
        np.testing.assert_allclose([shown[0], in_python], answers[position], rtol=1e-5)
        report("label:has-text('site') select").select_option("isle a")
        shown = report.settled().numbers("#outputs .bar-row", "data-value")
        np.testing.assert_allclose(shown, typed, rtol=1e-5)

        for view, part in (("errors", card("Errors in price")), ("training&step=8", "main")):
            report.go(f"view={view}&config={at}&seed=0")
            assert report.values(".figures b")[0] == rmse(seeds, 1e-3)
            assert report.python(part, run.sweep, run.data)["_"].rmse[0] == rmse(seeds)


@pytest.mark.slow
def test_the_points_of_two_inputs_have_the_configurations_fills(tmp_path):
    run = trained(tmp_path, ["mass", "wing"])
    for stack in run.sweep.stacks:
        expected = run.tested[["mass", "wing"]].fillna(stack.prototype.encoding.columns[0].fill)
        shown = changed_points(stack, run.data)["test"]["x"].values
        np.testing.assert_allclose(shown, expected, rtol=1e-6)
