"""Inputs that a module embeds arrive as they are."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from plain import assert_close, plain_loop, train

import nnprobe as nnp

PAIRS = np.random.default_rng(0).permutation(np.argwhere(np.ones((7, 7))))
DATA = nnp.Dataset.from_arrays(PAIRS, PAIRS.sum(1) % 7)


class Embedding(nn.Module):
    how: str = "integers"

    @nn.compact
    def __call__(self, x):
        if self.how == "one_hot":
            return nn.Dense(7)(jax.nn.one_hot(x[:, 0].astype(int), 7))
        embedded = nn.Embed(7, 3)(x if self.how == "integers" else x.astype(int))
        return nn.Dense(7)(embedded if self.how == "each" else embedded.reshape(len(x), -1))


@pytest.mark.parametrize("how", ["integers", "cast", "one_hot"])
def test_tokens_arrive_unscaled(how, tmp_path):
    model, optimizer, request = Embedding(how), optax.sgd(0.5), {"epochs": 3, "batch_size": 100}
    train(DATA, model, optimizer, seeds=1, validation=0, out=tmp_path, **request)
    net, x = nnp.load(tmp_path, model=model).network(), DATA.train.x.astype(int)
    expected = plain_loop(model, optimizer, x, DATA.train.y, seed=0, **request)
    assert_close(net.params, expected)
    assert_close(net.logits(x), model.apply({"params": expected}, x))
    if how != "one_hot":
        embedded = net.params["Embed_0"]["embedding"][x].reshape(len(x), -1)
        assert_close(nnp.activations(net, x, layer="Embed_0"), embedded)


def test_what_cannot_be_tokens_is_refused():
    with pytest.raises(nnp.NnprobeError, match="would merge different tokens"):
        train(DATA, Embedding("cast"), scaling="standard")
    with pytest.raises(nnp.NnprobeError, match="takes whole numbers"):
        train(nnp.Dataset.from_arrays(PAIRS / 2, PAIRS.sum(1) % 7), Embedding())
    with pytest.raises(nnp.NnprobeError, match="label at each position"):
        train(DATA, Embedding("each"))


class Step(nn.Module):
    @nn.compact
    def __call__(self, total, token):
        return total + nn.Embed(5, 2)(token.astype(int)), None


class Wrapped(nn.Module):
    """It embeds all columns but the first."""

    how: str

    @nn.compact
    def __call__(self, x):
        total, tokens = x[:, :1] * np.ones((1, 2)), x[:, 1:]
        step = nn.remat(Step) if "remat" in self.how else Step
        if self.how == "remat":
            step = step()
            return step(step(total, tokens[:, 0])[0], tokens[:, 1])[0]
        if self.how == "stacked":
            separate = {"variable_axes": {"params": 0}, "split_rngs": {"params": True}}
            stack = nn.scan(step, in_axes=nn.broadcast, length=2, **separate)()
            return stack(stack(total, tokens[:, 0])[0], tokens[:, 1])[0]
        shared = {"variable_broadcast": "params", "split_rngs": {"params": False}}
        return nn.scan(step, in_axes=1, **shared)()(total, tokens)[0]


@pytest.mark.parametrize("how", ["remat", "scan", "remat in scan", "stacked"])
def test_tokens_are_checked_inside_scan_and_remat(how):
    model, x = Wrapped(how), np.array([[-70.0, 0, 4], [70, 4, 0]])
    weights = model.init(jax.random.key(0), x)
    net = nnp.Network(model, weights, (3,))
    assert_close(net.logits(x), model.apply(weights, x))
    for row, token in ([0, 5, 0], 5), ([0, 0, 5], 5), ([0, 0, -1], -1):
        with pytest.raises(nnp.NnprobeError, match=rf"token {token} is outside .* from 0 to 4"):
            net.logits([row])
    with pytest.raises(nnp.NnprobeError, match="token 6 is outside"):
        train(nnp.Dataset.from_arrays(np.c_[PAIRS[:, 0], PAIRS], PAIRS.sum(1) % 2), model)


def test_a_last_softmax_is_noticed_inside_remat():
    model = nn.remat(nn.Sequential)([nn.Dense(7), nn.softmax])
    with pytest.raises(nnp.NnprobeError, match="ends in a softmax"):
        train(DATA, model)
