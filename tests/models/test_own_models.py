"""Users' modules and losses, and carrying on from earlier weights."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax.errors import ScopeParamShapeError
from plain import Regularised, assert_close, assert_identical, blobs, plain_loop, train

import nnprobe as nnp
from nnprobe.models.adapter import adapt


def test_each_member_has_its_own_batch_statistics():
    data = blobs()
    sweep = train(data, nnp.grid(Regularised), optax.sgd(0.0), epochs=30, validation=0, seeds=3)
    for net in sweep:
        sums = net.scaled(data.train.x) @ net.params["Dense_0"]["kernel"]
        expected = {"mean": sums.mean(0), "var": sums.var(0)}
        assert_close(net.state["batch_stats"]["BatchNorm_0"], expected, 1e-4)
        assert_close(net.logits(data.test.x[:1]), net.logits(data.test.x)[:1])
    # The weights stand still, so only fresh dropout masks can move the loss.
    assert sweep.history.groupby("seed").train_loss.nunique().tolist() == [30] * 3


class NoFlag(nn.Module):
    """It passes no mode to its dropout, and has a list among its fields."""

    sizes: list

    def setup(self):
        self.layers = [nn.Dense(size) for size in self.sizes]
        self.dropout = nn.Dropout(0.5)

    def __call__(self, x):
        return self.layers[1](self.dropout(self.layers[0](x)))


def test_dropout_keys_belong_to_the_seed_and_are_off_in_evaluation():
    data = blobs()
    start = train(data, NoFlag([4, 3]), seeds=1).network()
    first, last = (start.params[f"layers_{i}"] for i in (0, 1))
    hidden = start.scaled(data.test.x) @ first["kernel"] + first["bias"]
    assert_close(start.logits(data.test.x), hidden @ last["kernel"] + last["bias"])

    # One batch holds all the data and the weights are given, so only dropout tells seeds apart.
    sweep = train(data, start=start, optimizer=optax.sgd(0.1), seeds=4)
    assert sweep.members.train_loss.nunique() == 4
    alone = train(data, start=start, optimizer=optax.sgd(0.1), seeds=[2])
    assert_close(alone.network().params, sweep.network(seed=2).params)


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        x = nn.MultiHeadDotProductAttention(1, dropout_rate=0.1)(x[..., None])[..., 0] + x
        return nn.BatchNorm(use_running_average=not train)(x)


@pytest.mark.parametrize("block", [Block, nn.remat(Block)])
def test_submodules_that_are_passed_no_mode_get_one(block):
    data = blobs()
    net = train(data, nn.Sequential([block(), nn.Dense(3)]), seeds=1).network()
    assert (net.state["batch_stats"]["layers_0"]["BatchNorm_0"]["var"] != 1).all()
    assert_close(net.logits(data.test.x[:1]), net.logits(data.test.x)[:1])


def test_a_users_loss():
    def hinge(logits, y):
        return jnp.maximum(0, 1 - logits * (2 * jax.nn.one_hot(y, 3) - 1)).sum(1)

    data, model, settings = blobs(), nnp.MLP(3, outputs=3), {"epochs": 2, "batch_size": 50}
    sweep = train(data, model, optax.sgd(0.1), loss=hinge, validation=0, scaling="none", **settings)
    mean = lambda logits, y: hinge(logits, y).mean()  # noqa: E731
    net = sweep.network(seed=0)
    assert_close(
        net.params, plain_loop(model, optax.sgd(0.1), *data.train, seed=0, loss=mean, **settings)
    )
    assert sweep.members.test_loss[0] == pytest.approx(mean(net.logits(data.test.x), data.test.y))


def test_a_regression_loss_that_would_broadcast_is_refused():
    x = np.linspace(0, 1, 20)
    data = nnp.Dataset.from_arrays(x, x / 3)
    with pytest.raises(nnp.NnprobeError, match=r"logits of shape \(example, 1\)"):
        train(data, loss=lambda logits, y: (logits[:, 0] - y) ** 2)


def test_a_sweep_carries_on_as_if_it_had_never_stopped(tmp_path):
    data = blobs()
    settings = {"optimizer": nnp.grid(nnp.adam_l2, learning_rate=[0.01, 0.1]), "batch_size": 40}
    settings |= {"model": nnp.MLP(3), "validation": 0.2}
    whole, half = train(data, **settings, epochs=4), train(data, **settings, epochs=2)
    half.save(tmp_path)
    for rest in (train(data, start=nnp.load(tmp_path)), train(data, start=half, **settings)):
        assert rest.axes == ["learning_rate"]
        assert rest.history.epoch.unique().tolist() == [3, 4]
        assert_identical(rest.validation_indices, whole.validation_indices)
        assert_close([net.params for net in rest], [net.params for net in whole], 1e-6)
    with pytest.raises(nnp.NnprobeError, match=r"no members with the seeds \[2\]"):
        train(data, start=half, seeds=3)
    with pytest.raises(nnp.NnprobeError, match="its own model"):
        train(data, nnp.MLP(4), start=half)
    with pytest.raises(nnp.NnprobeError, match="its own scaling"):
        train(data, start=half, scaling="none")


def test_carrying_on_never_validates_on_what_was_learned_nor_keeps_a_stale_axis():
    data, optimizers = blobs(), nnp.grid(optax.sgd, learning_rate=[0.1, 0.2])
    first = train(data, nnp.MLP(depth=0), optimizers, validation=0, seeds=1)
    net = first.network(learning_rate=0.1)
    assert len(train(data, start=net).validation_indices) == 0
    assert len(train(blobs(seed=1), start=net).validation_indices) == 10
    for start in (net, first):
        with pytest.raises(nnp.NnprobeError, match="examples that it has learned"):
            train(data, start=start, validation=0.2, seeds=1)
    second = train(data, optimizer=optax.sgd(1e-5), start=first, seeds=1)
    assert second.axes == ["start_learning_rate"]


def test_a_student_trains_a_hand_set_step_network():
    data = nnp.load_dataset("xor")
    layers = [([[1, 1], [1, 1]], [0.5, 1.5]), ([1, 0.2], 0.5)]
    net = nnp.Network.from_weights(layers, "step", thresholds=True)
    assert net.predict(data.train.x).tolist() == data.train.x.max(1).tolist()
    trained = nnp.train(data, optimizer=optax.sgd(0.1), start=net, epochs=400, progress=False)
    assert trained.network().predict(data.train.x).tolist() == data.train.y.tolist()
    assert trained.network().output == "step"


def test_applying_a_layer_traces_no_initialiser_and_still_checks_its_shapes():
    calls = []

    def counted(*arguments):
        calls.append(arguments)
        return nn.initializers.ones(*arguments)

    model = adapt(nn.Dense(2, kernel_init=counted), (3,))
    calls.clear()
    params = {"kernel": np.ones((3, 2), np.float32), "bias": np.float32([0, 1])}
    assert model.apply(params, {}, np.float32([[1, 2, 3]])).tolist() == [[6, 7]]
    assert not calls
    with pytest.raises(ScopeParamShapeError):
        model.apply(params | {"bias": np.float32([0])}, {}, np.float32([[1, 2, 3]]))
