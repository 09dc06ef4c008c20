"""The figures and the command's table, on sweeps that were trained, derived or brought along."""

import numpy as np
import optax
import pandas as pd
import pytest
from drawn import words

import nnprobe as nnp
from nnprobe.cli import outputs

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def circle():
    return nnp.load_dataset("circle", size=200)


@pytest.fixture(scope="module")
def study(circle):
    """A data axis, crossed seeds, steps, patience, snapshots and a metric of the user's."""
    return nnp.train(
        nnp.grid(circle.subset, size=[24, 96]),
        nnp.MLP(3, activation="tanh"),
        optimizer=optax.adam(0.3),
        seeds=nnp.seeds(init=3, order=2),
        batch_size=8,
        steps=60,
        every=5,
        patience=2,
        snapshots=[0, 5],
        metrics={"norm": lambda params: optax.tree.norm(params)},
        progress=False,
    )


def test_a_data_axis_with_crossed_seeds_says_what_its_intervals_cover(study, circle):
    figure = nnp.plot.accuracy(study, "size")
    (ax,) = figure.axes
    np.testing.assert_allclose(ax.lines[0].get_data(), [[24, 96], study.summary()["mean"]])
    note = nnp.plot.caption(figure)
    assert "over crossed seeds on one test set" in note
    assert f"Its {len(circle.test.y)} examples add a sampling error of ±" in note
    assert nnp.plot.accuracy(study, metric="norm").axes[0].get_ylabel() == "norm"


def test_curves_go_by_step_show_users_metrics_and_end_where_a_seed_stopped(study):
    figure = nnp.plot.curves(study, seeds=True)
    assert [ax.get_ylabel() for ax in figure.axes] == ["loss", "accuracy", "norm"]
    assert figure.axes[0].get_xlabel() == "step"
    last = [np.max(x[np.isfinite(y)]) for x, y in (n.get_data() for n in figure.axes[2].lines)]
    assert last == study.members.stopped_step.fillna(60).tolist() and min(last) < 60
    by_epoch = nnp.plot.curves(study, "norm", axis="epoch").axes[0]
    assert [line.get_xdata()[0] for line in by_epoch.lines] == pytest.approx([5 / 3, 5 / 12])


def test_variance_draws_the_shares_their_intervals_and_every_score(study):
    result = nnp.variance(study.select(size=96), metric="test_loss")
    shares, scores = nnp.plot.variance(result).axes
    assert [bar.get_width() for bar in shares.patches] == result.table.share.tolist()
    ends = [segment[:, 0] for segment in shares.collections[0].get_segments()]
    np.testing.assert_allclose(ends, result.table[["ci_low", "ci_high"]])
    table = study.select(size=96).members.pivot(index="init_seed", columns="order_seed")
    np.testing.assert_allclose(scores.images[0].get_array(), table.test_loss, rtol=1e-6)


def test_derived_and_foreign_sweeps_are_drawn_once_they_have_what_a_figure_needs(study, circle):
    seeds = study.select(size=96)
    foreign = nnp.Sweep.from_networks(net.replace(snapshots={}) for net in seeds)
    for sweep in (seeds.at(5), seeds.map(lambda net: nnp.prune(net, keep=0.9)), foreign):
        with pytest.raises(nnp.NotApplicable, match=r"score\(data\)"):
            nnp.plot.accuracy(sweep)
        scored = sweep.score(circle)
        dots = nnp.plot.accuracy(scored).axes[0].collections[-1].get_offsets()[:, 1]
        np.testing.assert_allclose(dots, scored.members.test_accuracy)
    with pytest.raises(nnp.NotApplicable, match="curves"):
        nnp.plot.curves(foreign)
    for sweep, nulls in ((seeds, {"rotated", "untrained"}), (foreign, {"rotated"})):
        (ax,) = nnp.plot.consensus(nnp.consensus(sweep, circle.test.x)).axes
        assert {line.get_gid() for line in ax.lines} - {None} == nulls


def test_a_truth_table_says_that_its_score_is_on_the_training_rows():
    table = nnp.load_dataset("xor")
    nets = [nnp.Network.from_weights([([1, 1], [bias])]) for bias in (-0.5, -1.5, -0.6)]
    sweep = nnp.Sweep.from_networks(nets).score(table)
    for text in (words(nnp.plot.accuracy(sweep)), " ".join(outputs.summary(sweep).split())):
        assert "on the training rows" in text and "sampling error" not in text
    # The scores are 75%, 25% and 75%, so Student's interval would run from -13% to 130%.
    assert "58.33% 0.00% to 100.00%" in " ".join(outputs.summary(sweep).split())
    with pytest.raises(nnp.NotApplicable, match="truth table"):
        nnp.plot.noise(nnp.agreement(sweep, *table.test))


def test_a_regression_leads_with_its_errors_under_the_targets_name(tmp_path):
    area = RNG.uniform(50, 150, 80)
    prices = pd.DataFrame({"area": area, "price": 3000 * area + RNG.normal(0, 2e4, 80)})
    prices.to_csv(tmp_path / "houses.csv", index=False)
    data = nnp.load_dataset(tmp_path / "houses.csv", label="price")
    sweep = nnp.train(data, nnp.MLP(depth=0), seeds=2, epochs=2, progress=False)
    errors = np.array([net.predict(data.test.x) - data.test.y for net in sweep], float)
    rmse = np.sqrt(np.square(errors).mean(1)).mean()

    heading, row, *note = outputs.summary(sweep, data).splitlines()
    assert " ".join(heading.split()).startswith("test RMSE of price 95% interval MAE R²")
    assert float(row.split()[0].replace(",", "")) == pytest.approx(rmse, abs=1)
    assert "sampling error of ±" in " ".join(note)
    assert nnp.plot.accuracy(sweep).axes[0].get_ylabel() == "test RMSE of price"
    assert [ax.get_ylabel() for ax in nnp.plot.curves(sweep).axes] == [
        "RMSE of price",
        "R² of price",
    ]
    assert nnp.plot.samples(data).axes[0].get_ylabel() == "price"
    assert "actual price" in words(nnp.plot.residuals(nnp.residuals(sweep, *data.test)))


@pytest.mark.slow
def test_the_command_draws_its_figures_and_leaves_the_users(study, circle, tmp_path, capsys):
    study.save(tmp_path)
    (tmp_path / "figures").mkdir()
    for name in ("residuals", "mine"):
        (tmp_path / "figures" / f"{name}.png").write_bytes(b"earlier")
    outputs.write(study, outputs.data_of(nnp.load(tmp_path), None), tmp_path)
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {
        *("accuracy", "curves", "samples", "templates", "readout", "boundary", "diagram"),
        *("confusion", "exemplars", "mistakes", "consensus", "mine", "residuals"),
    }
    assert (tmp_path / "report.html").exists() and "Figures and report" in capsys.readouterr().err
