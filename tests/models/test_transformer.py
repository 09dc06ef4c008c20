"""The built-in transformer, against NumPy and a plain Flax and Optax loop."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.special
from plain import assert_close, assert_identical, plain_loop, train
from sequence_models import random_network

import nnprobe as nnp
from nnprobe.planning.plan import configurations
from nnprobe.planning.request import Request

RNG = np.random.default_rng(0)
X = RNG.integers(7, size=(50, 6))
Y = np.where(np.arange(6) < RNG.integers(0, 7, (50, 1)), (X + np.roll(X, 1, 1)) % 7, -1)
DATA = nnp.Dataset.from_arrays(X[:40], Y[:40], test=(X[40:], Y[40:]), task="tokens")


def masked_mean(logits, y):
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, y)
    return jnp.where(y >= 0, losses, 0).sum() / jnp.maximum((y >= 0).sum(), 1)


@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_it_trains_as_in_a_plain_loop_and_loads(backend, tmp_path):
    optimizer, request = optax.adam(0.01), {"batch_size": 10, "epochs": 2}
    model = nnp.Transformer(8, 1, 2, tied=backend == "plain")
    sweep = train(DATA, model, optimizer, validation=0, backend=backend, out=tmp_path, **request)
    net = nnp.load(tmp_path).network(seed=1)
    assert_identical(net.params, sweep.network(seed=1).params)
    expected = plain_loop(net.model, optimizer, X[:40], Y[:40], seed=1, loss=masked_mean, **request)
    assert_close(net.params, expected, 1e-4)
    assert nnp.Network(model, expected, (6,)).model.context == 6


def test_it_answers_one_label_at_the_last_position():
    sums = nnp.load_dataset("modular-addition", modulus=5)
    model = nnp.Transformer(outputs=5, vocabulary=6, context=3, each_position=False)
    assert nnp.Transformer(outputs=5).for_data(sums) == model
    every = random_network()
    last = every.replace(model=every.model.clone(each_position=False))
    assert_close(last.logits(X), every.logits(X)[:, -1])


def test_it_is_the_default_for_tokens():
    (planned,) = configurations(Request(DATA))
    sizes = {"vocabulary": 7, "context": 6, "outputs": 7, "each_position": True}
    assert planned.model.value.module == nnp.Transformer(**sizes)


def test_it_has_the_documented_sites():
    names = set(nnp.sites(random_network()).name)
    parts = ["", "/attention", "/attention/pattern", "/attention/heads", "/mlp", "/mlp/hidden"]
    assert {"embed", *(f"Block_{n}{part}" for n in (0, 1) for part in parts)} <= names


def test_no_position_sees_a_later_one_and_any_length_will_do():
    net = random_network().edit({"Block_0/mlp": jnp.tanh})
    whole, changed = net.logits(X), X.copy()
    changed[:, 4:] = 0
    assert np.array_equal(net.logits(changed)[:, :4], whole[:, :4])
    assert_close(net.logits(X[:, :1]), whole[:, :1])
    logits, y = whole[:, :4][Y[:, :4] >= 0], Y[:, :4][Y[:, :4] >= 0]
    loss = -scipy.special.log_softmax(logits, 1)[np.arange(len(y)), y].mean()
    assert net.objective(X[:, :4], Y[:, :4])(net.params) == pytest.approx(loss, rel=1e-5)
    short = nnp.Dataset.from_arrays(
        X[:9, :4], Y[:9, :4], test=(X[:9, :4], Y[:9, :4]), task="tokens"
    )
    scored = nnp.Sweep.from_networks([net]).score(short).members.test_loss
    assert scored[0] == pytest.approx(float(net.objective(*short.test)(net.params)), rel=1e-5)
    assert nnp.activations(net, X[:, :4], site="Block_1/mlp/hidden").shape == (50, 4, 32)


def test_bad_tokens_and_sizes_are_named():
    net = random_network()
    for x, message in [([[7]], "token 7 is outside"), ([[0, -1]], "token -1 is outside")]:
        with pytest.raises(nnp.NnprobeError, match=message):
            net.logits(x)
    with pytest.raises(nnp.NnprobeError, match=r"7 tokens, but .* its context of 6"):
        net.logits(np.zeros((1, 7), int))
    for model, message in [
        (nnp.Transformer(context=5), "context of 5"),
        (nnp.Transformer(vocabulary=6), "token 6 is outside"),
        (nnp.Transformer(vocabulary=9, tied=True), "tied=True needs"),
    ]:
        with pytest.raises(nnp.NnprobeError, match=message):
            train(DATA, model)
    with pytest.raises(nnp.NnprobeError, match="reads sequences of tokens"):
        train(nnp.Dataset.from_arrays(X / 2, X[:, 0]), nnp.Transformer())
    with pytest.raises(nnp.NnprobeError, match="does not divide"):
        nnp.Transformer(10)


class TwoTables(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Embed(3, 2)(x[:, 0].astype(int)) + nn.Embed(9, 2)(x[:, 1].astype(int)) * x[:, 2:]


def test_each_column_is_checked_against_the_embedding_that_reads_it():
    x = np.array([[2, 8, -50], [0, 3, 50]])
    net = nnp.Network(TwoTables(), TwoTables().init(jax.random.key(0), x), (3,))
    assert np.isfinite(net.logits(x)).all()
    with pytest.raises(nnp.NnprobeError, match=r"token 3 is outside .* from 0 to 2"):
        nnp.activations(net, [[3, 0, 0]], site="Embed_0")
    with pytest.raises(nnp.NnprobeError, match=r"token 9 is outside .* from 0 to 8"):
        train(
            nnp.Dataset.from_arrays(x + (x == 8), [0, 1], test=(x, [0, 1])),
            TwoTables(),
            validation=0,
        )


def test_units_are_matched_on_sequences_shorter_than_the_context():
    seeds = nnp.Sweep.from_networks([random_network(0), random_network(1)])
    short = seeds.map(lambda net: net.sized_for(X[:, :4]))
    found, expected = (
        nnp.consensus(s, X[:, :4], site="Block_0/mlp/hidden") for s in (seeds, short)
    )
    assert found.table.equals(expected.table)
