"""Rare classes, cross-validation, transfer, distillation, and watching a run."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pandas as pd
import pytest
import scipy.stats
from plain import Regularised, assert_close, assert_identical, blobs, plain_loop, train
from sklearn import metrics
from sklearn.utils import compute_sample_weight

import nnprobe as nnp

NAMES = ["auc", "balanced_accuracy", "f1", "calibration_error"]


def skewed(classes):
    data = blobs(1500, classes=classes)
    x, y = data.train
    rows = (y == 0) | (np.arange(1500) < 200)
    return nnp.Dataset.from_arrays(x[rows].round(1), np.array(list("abc"))[y[rows]])


def by_sklearn(net, x, y):
    chances, answers, is_binary = net.probabilities(x), net.predict(x), len(net.classes) == 2
    gaps = pd.Series(chances.max(1) - (answers == y))
    return [
        metrics.roc_auc_score(y, chances[:, 1] if is_binary else chances, multi_class="ovr"),
        metrics.balanced_accuracy_score(y, answers),
        metrics.f1_score(y, answers, average="binary" if is_binary else "macro"),
        gaps.groupby(np.ceil(chances.max(1) * 15)).sum().abs().sum() / len(y),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classes", "outputs", "backend"), [(2, 2, "auto"), (2, 1, "plain"), (3, 3, "auto")]
)
def test_metrics_and_the_weighted_loss_are_scikit_learns(classes, outputs, backend, tmp_path):
    data = skewed(classes)
    request = {"metrics": NAMES, "class_weight": "balanced", "validation": 0.4, "backend": backend}
    train(data, nnp.MLP(4, outputs=outputs), optax.adam(0.03), **request, out=tmp_path)
    sweep = nnp.load(tmp_path)
    net, (kept, held), (x, y) = sweep.network(seed=1), data.holdout(0.4), data.train
    for row in (sweep.members.iloc[1], sweep.history.iloc[-1], sweep.score(data).members.iloc[1]):
        found = [row[f"validation_{name}"] for name in NAMES]
        assert found == pytest.approx(by_sklearn(net, x[held], y[held]), abs=1e-4)
    weights = compute_sample_weight("balanced", y[kept])
    expected = metrics.log_loss(y[kept], net.probabilities(x[kept]), sample_weight=weights)
    assert sweep.members.train_loss[1] == pytest.approx(expected, rel=1e-4)
    assert net.objective(x[kept], y[kept])(net.params) == pytest.approx(expected, rel=1e-4)
    assert "train_auc" not in sweep.history


def test_class_weights_train_as_a_weighted_loss_does():
    data, weights = skewed(2), jax.numpy.array([1.0, 7.0])

    def loss(logits, y):
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, y)
        return (weights[y] * losses).sum() / weights[y].sum()

    request = {"batch_size": 50, "validation": 0, "scaling": "none", "epochs": 1}
    sweep = train(data, nnp.MLP(4), optax.sgd(0.3), class_weight={"b": 7}, **request)
    expected = plain_loop(
        nnp.MLP(4, outputs=2),
        optax.sgd(0.3),
        *data.train,
        seed=0,
        batch_size=50,
        epochs=1,
        loss=loss,
    )
    assert_close(sweep.network(seed=0).params, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("monitor", "mode", "best"),
    [("auc", None, "idxmax"), ("validation_error", None, "idxmax"), ("sure", "min", "idxmin")],
)
def test_any_metric_stops_and_chooses(monitor, mode, best):
    mine = {"sure": lambda logits, y: nn.softmax(logits).max(1)}
    request = {"monitor": monitor, "mode": mode, "patience": 3, "epochs": 12, "metrics": mine}
    sweep = train(skewed(2), nnp.MLP(4), optax.adam(0.2), **request, seeds=3)
    column = "validation_" + monitor.removeprefix("validation_").replace("error", "accuracy")
    rows = getattr(sweep.history.groupby("seed")[column], best)()
    assert sweep.members.best_step.tolist() == sweep.history.step[rows].tolist()
    value = sweep.members[column][getattr(sweep.members[column], best)()]
    assert sweep.members[column][sweep.best().axes["seed"]] == value
    chosen = sweep.best(metric="validation_sure", mode="max").axes["seed"]
    assert chosen == sweep.members.validation_sure.idxmax()
    with pytest.raises(nnp.NnprobeError, match="too good"):
        sweep.best_configuration(metric="test_accuracy")
    with pytest.raises(nnp.NnprobeError, match="mode='max'"):
        sweep.ranking(metric="validation_sure")


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"monitor": "test_auc"}, "too good"),
        ({"monitor": "aux"}, "Unknown metric to monitor"),
        ({"metrics": ["aux"]}, "Unknown metric"),
        ({"class_weight": {"z": 2}}, "is 'z'"),
        ({"class_weight": {"a": -1}}, "at least 0"),
        ({"new_head": True}, "Give start="),
        ({"freeze": ["Dense0"]}, "nearest are: Dense_0"),
        ({"freeze": ["Dense_0", "Dense_1"]}, "nothing to train"),
    ],
)
def test_bad_requests_are_named(request_, message):
    with pytest.raises(nnp.NnprobeError, match=message):
        train(skewed(2), **request_)


@pytest.mark.slow
def test_folds_are_pooled_with_the_corrected_interval(tmp_path):
    data = blobs(200)
    sweep = train(data.folds(4), nnp.grid(nnp.MLP, depth=[0, 1]), optax.adam(0.03), seeds=1)
    pooled = sweep.summary("test_loss", over="fold")
    assert pooled[["depth", "count", "folds"]].values.tolist() == [[0, 4, 4], [1, 4, 4]]
    losses = sweep.select(depth=1).members.test_loss
    margin = scipy.stats.t.ppf(0.975, 3) * np.sqrt(losses.var() * (1 / 4 + 1 / 3))
    assert pooled.ci_high[1] == pytest.approx(losses.mean() + margin, rel=1e-4)
    fold = data.folds(4)[2]
    scaling = sweep.network(fold=2, depth=1).scaling
    assert_close(scaling.offset, fold.train.x[fold.holdout()[0]].mean(0))
    assert sweep.score(data).members.test_accuracy.equals(sweep.members.test_accuracy)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_a_new_head_trains_on_frozen_layers(backend):
    start = train(blobs(), nnp.grid(Regularised, rate=0.0), optax.adam(0.03))
    data, frozen, optimizer = (
        blobs(classes=4, seed=1),
        ["Dense_0", "BatchNorm_0"],
        optax.adamw(0.05),
    )
    request = {"start": start, "new_head": True, "freeze": frozen, "backend": backend}
    sweep = train(data, None, optimizer, **request, batch_size="full", validation=0, epochs=5)
    before, net = start.network(seed=1), sweep.network(seed=1)
    assert_identical(
        [[n.params[name] for name in frozen] for n in (net,)],
        [[before.params[name] for name in frozen]],
    )
    assert_identical(net.state, before.state)
    hidden = before.run(data.train.x, read="Dense_1/input").values["Dense_1/input"]
    head = Regularised(4).init(jax.random.key(1), data.train.x, False)["params"]["Dense_1"]
    expected = plain_loop(
        nn.Dense(4), optimizer, hidden, data.train.y, seed=1, batch_size=100, epochs=5, params=head
    )
    assert_close(net.params["Dense_1"], expected)


def test_soft_labels_are_learned_and_scored_by_their_likeliest_class():
    x = blobs().train.x
    soft = np.random.default_rng(0).dirichlet([1, 1, 1], 100).astype(np.float32)
    data = nnp.Dataset.from_arrays(x[:80], soft[:80], test=(x[80:], soft[80:]), task="soft")
    sweep = train(data, nnp.MLP(4), optax.sgd(0.3), batch_size=20, validation=0, scaling="none")
    expected = plain_loop(
        nnp.MLP(4, outputs=3), optax.sgd(0.3), x[:80], soft[:80], seed=0, batch_size=20, epochs=2,
        loss=lambda logits, y: optax.softmax_cross_entropy(logits, y).mean(),
    )  # fmt: skip
    net = sweep.network(seed=0)
    assert_close(net.params, expected)
    accuracy = np.mean(net.predict(x[80:]) == soft[80:].argmax(1))
    assert sweep.members.test_accuracy[0] == nnp.confusion(net, *data.test).accuracy == accuracy


def test_the_callback_gets_each_row_of_the_history_once():
    tables, rates = [], nnp.grid(optax.adam, learning_rate=[0.01, 3.0])
    request = {"steps": 23, "every": 2, "patience": 2, "batch_size": 16}
    sweep = train(blobs(), nnp.MLP(4), rates, **request, on_history=tables.append)
    found = pd.concat(tables).sort_values(["learning_rate", "seed", "step"], ignore_index=True)
    assert sweep.members.stopped_step.notna().any()
    pd.testing.assert_frame_equal(found, sweep.history, check_dtype=False)


def test_an_unfinished_run_opens_with_what_it_has(tmp_path):
    def stop(rows):
        raise KeyboardInterrupt

    train(blobs(), nnp.MLP(4), seeds=1, steps=10, every=5, out=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        train(blobs(), nnp.MLP(4), steps=10**7, out=tmp_path, on_history=stop)
    sweep = nnp.load(tmp_path, partial=True)
    members = sweep.members
    assert (members.status == "unfinished").all()
    assert members.test_accuracy.isna().all()
    assert sweep.history.groupby("seed").step.max().tolist() == (members.step // 5 * 5).tolist()
    again = train(blobs(), nnp.MLP(4), steps=int(members.step[0]), every=5)
    assert_close(sweep.network(seed=0).params, again.network(seed=0).params, 0.05)
    assert sweep.score(blobs()).members.test_accuracy.notna().all()


def test_a_notebook_shows_summaries_in_which_text_stays_text():
    data = nnp.Dataset.from_arrays(blobs().train.x, np.array(["<b>", "x"] * 50))
    net = nnp.Network.from_weights([(np.ones((6, 2)), np.zeros(2))], classes=data.classes)
    assert "&lt;b&gt; (50%)" in data._repr_html_()
    assert "&lt;b&gt;, x" in net._repr_html_()
    assert "Dense_0 (6×2)" in net._repr_html_()
