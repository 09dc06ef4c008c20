"""What is reported of a loss, and which weights and configurations are chosen by it."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.special
from plain import assert_identical, blobs, cross_entropy, train

import nnprobe as nnp
from nnprobe.cli.table import summary

WEIGHTS = np.array([1.0, 19.0], np.float32)


def rare_positives(examples=3000):
    rng = np.random.default_rng(0)
    y = (np.arange(examples) % 20 == 0).astype(int)
    return nnp.Dataset.from_arrays(rng.normal(size=(examples, 3)) + 0.8 * y[:, None], y)


def weighted(logits, y):
    weights = jnp.asarray(WEIGHTS)[y]
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, y)
    return (weights * losses).sum() / weights.sum()


def weighted_by_hand(net, x, y):
    losses = -scipy.special.log_softmax(net.logits(x).astype(float), 1)[np.arange(len(y)), y]
    return np.average(losses, weights=WEIGHTS[y])


@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_a_loss_is_a_function_of_the_whole_split(backend):
    data = rare_positives()
    sweep = train(data, nnp.MLP(4), loss=weighted, validation=0.3, backend=backend)
    held = sweep.validation_indices
    x, y = data.train
    for name, split in {"validation": (x[held], y[held]), "test": data.test}.items():
        expected = pytest.approx([weighted_by_hand(net, *split) for net in sweep], rel=1e-5)
        assert sweep.members[f"{name}_loss"].tolist() == expected
        assert sweep.score(data).members[f"{name}_loss"].tolist() == expected
    last = sweep.history.query("epoch == 2").validation_loss
    assert last.tolist() == pytest.approx(sweep.members.validation_loss.tolist(), rel=1e-5)
    net = sweep.network(seed=0)
    assert net.objective(*data.test)(net.params) == pytest.approx(sweep.members.test_loss[0], 1e-5)


def test_a_root_mean_square_is_no_mean_absolute_error():
    x = np.random.default_rng(0).normal(size=(1500, 2))
    data = nnp.Dataset.from_arrays(x, x[:, 0] ** 3)
    sweep = train(
        data,
        nnp.MLP(4),
        loss=lambda logits, y: jnp.sqrt(jnp.mean((logits - y) ** 2)),
        metrics={"unexplained": lambda logits, y: (logits - y) ** 2 / y.var()},
    )
    members = sweep.members
    assert members.train_loss.tolist() == pytest.approx(members.train_rmse.tolist(), rel=1e-5)
    assert members.train_unexplained.tolist() == pytest.approx(1 - members.train_r2, rel=1e-4)


def test_a_loss_that_cannot_take_a_whole_split_is_refused():
    with pytest.raises(nnp.NnprobeError, match="scored on a whole split"):
        train(rare_positives(30_000), loss=lambda logits, y: (logits @ logits.T).mean())


def test_a_users_loss_chooses(tmp_path):
    rates = nnp.grid(optax.adam, learning_rate=[0.0, 0.03])
    model = nnp.MLP(depth=0, init="zeros")  # Untrained, it never says "positive".
    sweep = train(rare_positives(), model, rates, loss=weighted, out=tmp_path)
    assert sweep.summary("validation_accuracy")["mean"].idxmax() == 0
    for each in (sweep, nnp.load(tmp_path)):
        assert each.best().axes["learning_rate"] == 0.03
        assert each.ranking() == [1, 0]
    with pytest.raises(nnp.NnprobeError, match="Give it again"):
        nnp.load(tmp_path).best().objective(*rare_positives().test)


def test_different_losses_are_not_compared():
    losses = {"right": cross_entropy, "negated": lambda logits, y: -cross_entropy(logits, y)}
    sweep = train(blobs(classes=2), nnp.MLP(4), optax.adam(0.05), loss=losses, epochs=10)
    assert sweep.summary("validation_loss")["mean"].idxmin() == 1
    assert sweep.best().axes["loss"] == "right"


def test_summaries_say_what_guessing_gives(tmp_path):
    data = blobs(400, classes=2)
    rare = np.flatnonzero((data.train.y == 0) | (np.arange(400) < 40))
    data = nnp.Dataset.from_arrays(data.train.x[rare], data.train.y[rare])
    rates = nnp.grid(optax.adam, learning_rate=[0.0, 0.1])
    train(data, nnp.MLP(depth=0, init="zeros"), rates, epochs=50, out=tmp_path)
    sweep, commonest = nnp.load(tmp_path), np.mean(data.test.y == 0)
    for metric, guessed in {"test_accuracy": commonest, "test_error": 1 - commonest}.items():
        table = sweep.summary(metric)
        assert table.guessing.tolist() == pytest.approx([guessed] * 2)
        assert table.beats_guessing.tolist() == [False, True]
    for text, share in ((repr(sweep), f"{commonest:.4g}"), (summary(sweep), f"{commonest:.2%}")):
        assert f"guessing the commonest class scores {share}" in text
        assert [line.rstrip().endswith("*") for line in text.splitlines()].count(True) == 1


@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_the_start_is_kept_if_training_only_does_harm(backend):
    data = blobs()
    start = train(data, nnp.MLP(5), optax.adam(0.05), epochs=10)
    harmed = train(data, None, optax.scale(0.3), start=start, patience=2, epochs=5, backend=backend)
    assert_identical(harmed.params, start.params)
    assert harmed.members.best_step.tolist() == [0, 0]
    assert harmed.members.stopped_step.tolist() == [2, 2]
