"""A label at each position, against a plain Flax and Optax loop."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.special
from flax import nnx
from plain import assert_close, assert_identical, batches, plain_loop, train

import nnprobe as nnp

RNG = np.random.default_rng(0)
X = RNG.integers(7, size=(90, 6))
Y = np.where(np.arange(6) < RNG.integers(0, 7, (90, 1)), (X + np.roll(X, 1, 1)) % 7, -1)
DATA = nnp.Dataset.from_arrays(X[:70], Y[:70], test=(X[70:], Y[70:]), task="tokens")


class Recurrent(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.outputs)(jnp.tanh(nn.Embed(self.outputs, 4)(x).cumsum(1)))


class Bigram(nnx.Module):
    def __init__(self, outputs, rngs):
        self.embed = nnx.Embed(outputs, 4, rngs=rngs)
        self.last = nnx.Linear(4, outputs, rngs=rngs)

    def __call__(self, x):
        return self.last(self.embed(x))


def by_position(logits, y):
    return optax.softmax_cross_entropy_with_integer_labels(logits, y)


def masked_mean(logits, y):
    return jnp.where(y >= 0, by_position(logits, y), 0).sum() / jnp.maximum((y >= 0).sum(), 1)


def scores_by_hand(net, x, y):
    logits, y = net.logits(x).astype(float)[y >= 0], np.asarray(y)[y >= 0]
    losses = -scipy.special.log_softmax(logits, 1)[np.arange(len(y)), y]
    return losses.mean(), np.mean(logits.argmax(1) == y)


@pytest.mark.parametrize(
    ("backend", "loss"),
    [("auto", None), ("plain", None), ("auto", by_position), ("auto", masked_mean)],
)
def test_training_and_scores_are_means_over_the_labelled_positions(backend, loss):
    optimizer = optax.adam(0.03)
    sweep = train(DATA, Recurrent, optimizer, batch_size=4, loss=loss, backend=backend)
    kept, held = DATA.holdout()
    net, row = sweep.network(seed=1), sweep.members.iloc[1]
    expected = plain_loop(
        Recurrent(7), optimizer, X[kept], Y[kept], seed=1, batch_size=4, epochs=2, loss=masked_mean
    )
    assert_close(net.params, expected)
    for name, split in {"validation": (X[held], Y[held]), "test": DATA.test}.items():
        found = row[f"{name}_loss"], row[f"{name}_accuracy"]
        assert found == pytest.approx(scores_by_hand(net, *split), rel=1e-5)
    assert sweep.history.validation_loss.iloc[-1] == pytest.approx(row.validation_loss, rel=1e-5)
    assert net.objective(*DATA.test)(net.params) == pytest.approx(row.test_loss, rel=1e-5)
    assert net.predict(X).shape == X.shape


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_an_nnx_module_learns_as_in_flaxs_own_loop(backend):
    sweep = train(
        DATA, Bigram, optax.sgd(0.5), seeds=1, batch_size=35, validation=0, backend=backend
    )
    module = Bigram(7, nnx.Rngs(0))
    optimizer = nnx.Optimizer(module, optax.sgd(0.5), wrt=nnx.Param)
    for rows in batches(0, 70, 35, epochs=2):
        gradient = nnx.grad(lambda module, rows=rows: masked_mean(module(X[rows]), Y[rows]))
        optimizer.update(module, gradient(module))
    assert_close(sweep.network().logits(X), module(X))


def test_a_run_of_tokens_stops_early_resumes_and_loads(tmp_path):
    request = {"model": Recurrent, "optimizer": optax.adam(0.1), "patience": 2, "batch_size": 9}
    whole = train(DATA, **request, epochs=12, snapshots=[3])
    train(DATA, **request, epochs=1, snapshots=[3], out=tmp_path)
    train(DATA, **request, epochs=12, snapshots=[3], out=tmp_path)
    loaded = nnp.load(tmp_path, model=Recurrent)
    assert_identical(loaded.params, whole.params)
    best = whole.history.loc[whole.history.groupby("seed").validation_loss.idxmin()]
    assert loaded.members.best_step.tolist() == best.step.tolist()
    assert loaded.default_metric == "test_loss"
    assert loaded.at(3).score(DATA).members.test_loss.notna().all()


def test_scoring_never_holds_all_of_a_splits_logits():
    tokens = np.random.default_rng(0).integers(50_000, size=(4000, 9))
    data = nnp.Dataset.from_arrays(tokens[:, :-1], tokens[:, 1:], task="tokens")
    model = Recurrent(len(data.classes))
    net = nnp.Network(model, model.init(jax.random.key(0), tokens[:1, :8]), (8,))
    compiled = jax.jit(jax.grad(net.objective(*data.train))).lower(net.params).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 4 * data.train.y.size * 50_000 / 50
    with pytest.raises(nnp.NnprobeError, match="give a value for each position"):
        train(data, Recurrent, loss=masked_mean)


def test_models_and_labels_that_disagree_about_positions_are_refused():
    with pytest.raises(
        nnp.NnprobeError, match=r"must return logits of shape \(example, 6, output\)"
    ):
        train(DATA, nnp.MLP(4))
    with pytest.raises(nnp.NnprobeError, match="task='tokens'"):
        train(nnp.Dataset.from_arrays(X, X[:, 0]), Recurrent)
