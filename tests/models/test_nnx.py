"""NNX modules train, load and are probed as Linen's are."""

import functools

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from plain import assert_close, batches, blobs, cross_entropy, noise_images, train

import nnprobe as nnp


class Net(nnx.Module):
    def __init__(self, width, outputs, rngs, rate=0.0):
        self.layers = nnx.List(
            [nnx.Linear(6, width, rngs=rngs), nnx.Linear(width, outputs, rngs=rngs)]
        )
        self.norm = nnx.BatchNorm(width, momentum=0.5, rngs=rngs)
        self.dropout = nnx.Dropout(rate, rngs=rngs)

    def __call__(self, x):
        return self.layers[1](self.dropout(nnx.tanh(self.norm(self.layers[0](x)))))


def test_a_member_equals_a_plain_nnx_loop_and_loads_again(tmp_path):
    data, models = blobs(), nnp.grid(Net, width=[4])
    train(data, models, optax.sgd(0.1), batch_size=50, validation=0, scaling="none", out=tmp_path)
    net = nnp.load(tmp_path, model=models).network(seed=1)

    module = Net(4, 3, nnx.Rngs(1))
    optimizer = nnx.Optimizer(module, optax.sgd(0.1), wrt=nnx.Param)

    @nnx.jit
    def step(module, optimizer, x, y):
        optimizer.update(module, nnx.grad(lambda module: cross_entropy(module(x), y))(module))

    for rows in batches(1, 100, 50, epochs=2):
        step(module, optimizer, data.train.x[rows], data.train.y[rows])
    module.eval()
    x = data.test.x
    assert_close(net.logits(x), module(x))
    assert type(net.module()) is Net
    assert_close(net.module()(x), module(x))
    assert_close(net.state["batch_stats"]["norm"]["mean"], module.norm.mean[...])

    assert [layer.name for layer in nnp.layers(net)] == ["layers/0", "layers/1"]
    assert_close(nnp.templates(net).weights, module.layers[0].kernel[...].T)
    assert_close(nnp.activations(net, x, layer="norm"), module.norm(module.layers[0](x)))
    assert_close(nnp.activations(net, x), nnx.tanh(module.norm(module.layers[0](x))))


def test_dropout_follows_the_order_seed_and_is_off_in_evaluation():
    data, model = blobs(), functools.partial(Net, 4, rate=0.5)
    sweep = train(
        data, model, optax.sgd(0.0), seeds=nnp.seeds(init=1, order=2), epochs=3, validation=0
    )
    assert sweep.history.train_loss.nunique() == 6  # One batch, and weights that stand still.
    assert sweep.members.test_loss.nunique() == 1


class Loss(nnx.Variable):
    pass


class Convolutional(nnx.Module):
    def __init__(self, *, rngs):
        self.conv, self.last = nnx.Conv(1, 2, (3, 3), rngs=rngs), nnx.Linear(32, 3, rngs=rngs)

    def __call__(self, x):
        hidden = nnx.relu(self.conv(x))
        self.sow(Loss, "losses", 100 * jnp.square(self.conv.kernel[...]).sum())
        self.sow(nnx.Intermediate, "pooled", hidden.mean((1, 2)))
        return self.last(hidden.reshape(len(x), -1))


def test_a_bare_class_with_a_convolution_and_sown_values():
    data = noise_images(40, (4, 4, 1))
    net = train(data, Convolutional, optax.sgd(0.005), seeds=1, epochs=5).network()
    assert nnp.layers(net)[0].is_convolution
    assert np.abs(net.params["conv"]["kernel"]).max() < 1e-3
    maps = nnp.activations(net, data.test.x).reshape(9, 16, 2)
    assert_close(nnp.activations(net, data.test.x, layer="pooled"), maps.mean(1))


def test_an_instance_is_refused_with_what_to_pass():
    with pytest.raises(nnp.NnprobeError, match=r"Pass the class itself, Net, or nnp.grid\(Net"):
        train(blobs(), Net(4, 3, nnx.Rngs(0)))


def test_modules_from_elsewhere_make_a_sweep():
    modules, (x, y) = [Net(4, 3, nnx.Rngs(seed), rate=0.5) for seed in range(2)], blobs().test
    sweep = nnp.Sweep.from_networks(nnp.Network.from_nnx(module, (6,)) for module in modules)
    for module in modules:
        module.eval()
    assert_close(sweep.logits(x), np.stack([module(x) for module in modules]))
    assert sweep.score(blobs()).members.test_accuracy[1] == np.mean(modules[1](x).argmax(1) == y)


class Normalised(nnx.Module):
    def __init__(self, norm, rngs):
        self.first = getattr(nnx, norm)(nnx.Linear(6, 4, rngs=rngs), rngs=rngs)
        self.last = nnx.Linear(4, 3, rngs=rngs)

    def __call__(self, x):
        return self.last(nnx.tanh(self.first(x)))


@pytest.mark.parametrize("norm", ["WeightNorm", "SpectralNorm"])
def test_what_a_module_writes_to_its_parameters_is_kept_as_in_flaxs_loop(norm):
    data, adamw = blobs(), optax.adamw(0.1, weight_decay=0.1)
    module = Normalised(norm, nnx.Rngs(0))
    optimizer = nnx.Optimizer(module, adamw, wrt=nnx.Param)

    @nnx.jit
    def step(module, optimizer, x, y):
        optimizer.update(module, nnx.grad(lambda module: cross_entropy(module(x), y))(module))

    for rows in batches(0, 100, 50, epochs=3):
        step(module, optimizer, data.train.x[rows], data.train.y[rows])
    kernel = np.array(module.first.layer_instance.kernel[...])
    module.eval()
    logits = module(data.test.x)
    settings = {"seeds": 1, "epochs": 3, "batch_size": 50, "validation": 0, "scaling": "none"}
    for backend in ("auto", "plain"):
        model = functools.partial(Normalised, norm)
        net = train(data, model, adamw, backend=backend, **settings).network()
        assert_close(net.params["first"]["layer_instance"]["kernel"], kernel, 1e-4)
        assert_close(net.logits(data.test.x), logits, 1e-4)
