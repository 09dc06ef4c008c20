"""Different things are never taken for the same."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from plain import assert_close, assert_identical, blobs, plain_loop, train

import nnprobe as nnp

LINEAR = nnp.MLP(depth=0, outputs=3)
PLAIN = {"epochs": 2, "batch_size": 50}
RAW = {"validation": 0, "scaling": "none", "seeds": 1, **PLAIN}


def hardest(share):
    def loss(logits, y):
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, y)
        return jax.lax.top_k(losses, max(1, int(share * len(y))))[0].mean()

    return loss


def test_losses_that_differ_only_on_real_batches(tmp_path):
    data, optimizer = blobs(), optax.sgd(0.1)
    sweep = train(data, LINEAR, optimizer, loss=[hardest(0.02), hardest(0.2)], **RAW)
    expected = plain_loop(LINEAR, optimizer, *data.train, seed=0, loss=hardest(0.2), **PLAIN)
    assert_close(sweep.network(loss="loss 2").params, expected)
    sweep.select(loss="loss 1").save(tmp_path)
    with pytest.raises(nnp.RunError, match="the loss computes something else"):
        train(data, LINEAR, optimizer, loss=hardest(0.2), **RAW, out=tmp_path)


class Silencing(nn.Module):
    """In training it silences the first examples of a batch."""

    share: float

    @nn.compact
    def __call__(self, x, train):
        return nn.Dense(3)(x).at[: int(self.share * len(x)) * train].set(0)


def test_modules_that_differ_only_on_real_batches():
    sweep = train(blobs(), nnp.grid(Silencing, share=[0.0, 0.2]), **RAW)
    assert sweep.members.share.tolist() == [0.0, 0.2]
    assert sweep.members.test_loss.nunique() == 2


def test_code_that_cannot_be_seen_is_never_taken_for_the_saved_one(tmp_path):
    def outside(key, x):
        return jax.pure_callback(np.copy, x, x, vmap_method="sequential")

    train(blobs(), LINEAR, augment=outside, **RAW, out=tmp_path)
    with pytest.raises(nnp.RunError, match="cannot be shown to be the same"):
        train(blobs(), LINEAR, augment=outside, **RAW, out=tmp_path)


def test_a_factory_is_given_plain_values_and_its_members_still_share_a_step():
    seen = []

    def clipped(clip):
        seen.append(type(clip))
        first = optax.clip_by_global_norm(clip) if isinstance(clip, float) else optax.identity()
        return optax.chain(first, optax.sgd(0.5))

    data = blobs()
    sweep = train(data, LINEAR, nnp.grid(clipped, clip=[1e-4, 10.0]), **RAW)
    assert set(seen) == {float}
    for clip in (1e-4, 10.0):
        expected = plain_loop(LINEAR, clipped(clip), *data.train, seed=0, **PLAIN)
        assert_close(sweep.network(clip=clip).params, expected)


GAIN = {"value": 1.0}


class ReadsGlobal(nn.Module):
    @nn.compact
    def __call__(self, x):
        hidden = nn.tanh(GAIN["value"] * nn.Dense(4)(x))
        return nn.Dense(3)(hidden)


def test_a_network_refuses_to_run_with_another_global_than_it_was_trained_with(monkeypatch):
    data = blobs()
    net, x = train(data, ReadsGlobal(), optax.adam(0.1), **RAW).network(), data.test.x
    monkeypatch.setitem(GAIN, "value", -3.0)
    for use in (net.logits, lambda x: nnp.activations(net, x)):
        with pytest.raises(nnp.NnprobeError, match="a global variable"):
            use(x[:5])
    monkeypatch.undo()
    first = net.params["Dense_0"]
    assert_close(nnp.activations(net, x), np.tanh(x @ first["kernel"] + first["bias"]))


class IsTrain(nn.Module):
    @nn.compact
    def __call__(self, x, is_train=False, verbose=False):
        return nn.Dense(3)(nn.Dropout(0.5, deterministic=not is_train)(x))


class Noisy(nn.Module):
    @nn.compact
    def __call__(self, x, stochastic=False):
        return nn.Dense(3)(nn.Dropout(0.5, deterministic=not stochastic)(x))


class Phased(nn.Module):
    @nn.compact
    def __call__(self, x, phase):
        return nn.Dense(3)(x)


def test_a_mode_is_set_or_refused_by_name():
    sweep = train(blobs(), IsTrain(), optax.sgd(0.0), **RAW)
    assert sweep.history.train_loss.nunique() == 2  # The weights stand still.
    for model in (Noisy(), nn.Sequential([Noisy()])):
        with pytest.raises(
            nnp.NnprobeError, match="off in training, perhaps by the argument 'stochastic'"
        ):
            train(blobs(), model)
    with pytest.raises(nnp.NnprobeError, match="'phase'"):
        train(blobs(), Phased())


def test_a_schedule_free_optimizer_is_scored_and_kept_at_its_evaluation_weights():
    data, optimizer, kept = blobs(), optax.contrib.schedule_free_adamw(0.3), []
    sweep = train(data, LINEAR, optimizer, snapshots=[3], **RAW)

    def keep(params, state):
        kept.append(optax.contrib.schedule_free_eval_params(state, params))

    raw = plain_loop(LINEAR, optimizer, *data.train, seed=0, keep=keep, **PLAIN)
    net, (x, y) = sweep.network(), data.test
    assert_close((net.at(3).params, net.params), (kept[2], kept[3]))
    assert np.abs(net.params["Dense_0"]["bias"] - raw["Dense_0"]["bias"]).max() > 1e-3
    loss = -np.log(net.probabilities(x)[np.arange(len(y)), y]).mean()
    assert sweep.members.test_loss[0] == pytest.approx(loss, rel=1e-5)

    plain_loop(LINEAR, optimizer, *data.train, seed=0, keep=keep, epochs=4, batch_size=50)
    assert_close(train(data, start=sweep, seeds=1).network().params, kept[-1])


def test_reduce_on_plateau_must_average_an_epoch():
    def on_plateau(steps_per_epoch):
        plateau = optax.contrib.reduce_on_plateau(accumulation_size=steps_per_epoch)
        return optax.chain(optax.sgd(0.5), plateau)

    with pytest.raises(nnp.NnprobeError, match="accumulation_size=2"):
        train(blobs(), LINEAR, on_plateau(1), **RAW)
    history = train(blobs(), LINEAR, on_plateau, **RAW).history
    assert history.train_loss[1] < history.train_loss[0]


def test_a_seed_starts_alike_alone_and_in_a_sweep_under_another_generator():
    request = {"model": IsTrain(), "snapshots": [0], **RAW}
    with jax.default_prng_impl("rbg"):
        together = train(blobs(), **request | {"seeds": 3, "chunk_size": 3}).network(seed=2)
        alone = train(blobs(), **request | {"seeds": [2]}).network()
    assert_identical(together.at(0).params, alone.at(0).params)
    assert_close(together.params, alone.params)
    expected = IsTrain().init(jax.random.key(2), jnp.zeros((1, 6)))["params"]
    assert_identical(alone.at(0).params, expected)
