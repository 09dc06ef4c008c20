"""Converted modules against PyTorch's own answers."""

import numpy as np
import optax
import pytest
from plain import assert_close, assert_identical, noise_images, train

import nnprobe as nnp

torch = pytest.importorskip("torch")
nn = torch.nn
SHAPE = (9, 8, 3)


def colour():
    return nn.Sequential(
        nn.Sequential(nn.Conv2d(3, 4, (3, 2), (2, 1), 1, bias=False), nn.BatchNorm2d(4), nn.ReLU()),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.Flatten(),
        nn.BatchNorm1d(60),
        nn.Sequential(nn.Dropout(0.2), nn.Linear(60, 5), nn.Tanh(), nn.Identity()),
        nn.Linear(5, 3),
    )


def unusual():
    return nn.Sequential(
        nn.Conv2d(3, 6, 2, padding="same", padding_mode="reflect", groups=3),
        nn.LeakyReLU(0.2, inplace=True),
        nn.AvgPool2d(3, 1, 1),
        nn.Conv2d(6, 4, 2, dilation=2),
        nn.GELU(),
        nn.Dropout2d(),
        nn.AvgPool2d(2, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.Conv2d(4, 3, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )


def signal():
    pooled = nn.Conv1d(2, 3, 3, 2), nn.ELU(), nn.MaxPool1d(3, 2, 1), nn.Flatten()
    return nn.Sequential(*pooled, nn.LayerNorm(9), nn.ReLU6(), nn.Linear(9, 2))


def dense():
    return nn.Sequential(nn.Flatten(), nn.Linear(216, 4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 3))


def randomised(build, seed=0):
    """In training mode, with statistics and scales that are not the defaults."""
    torch.manual_seed(seed)
    module = build()
    for name, array in module.state_dict().items():
        if array.ndim == 1:
            array.uniform_(0.5 if "var" in name else -1, 1.5)
    return module


def answers(module, x):
    return module.eval()(torch.tensor(np.moveaxis(x, -1, 1))).detach().numpy()


@pytest.mark.parametrize(
    ("build", "shape"), [(colour, SHAPE), (unusual, SHAPE), (signal, (11, 2)), (dense, SHAPE)]
)
def test_it_answers_as_the_module_does_also_when_aligned(build, shape):
    modules = [randomised(build, seed) for seed in range(2)]
    first, second = (nnp.Network.from_torch(module, shape) for module in modules)
    assert modules[1].training and second.model.is_dense_chain == (build is dense)
    x = np.random.default_rng(1).normal(size=(4, *shape)).astype(np.float32)
    aligned = nnp.align(second, first)
    for net in (second, aligned):
        np.testing.assert_allclose(net.logits(x), answers(modules[1], x), atol=2e-5)


def test_modules_make_a_sweep_that_saves_loads_and_trains_on(tmp_path):
    data = noise_images(40, SHAPE)
    nets = [nnp.Network.from_torch(randomised(colour, n), SHAPE, scaling="unit") for n in range(2)]
    nnp.Sweep.from_networks(nets).save(tmp_path / "run")
    loaded = nnp.load(tmp_path / "run")
    assert loaded.network(seed=1).model == nets[1].model
    assert_identical(loaded.network(seed=1).state, nets[1].state)
    found = train(data, optimizer=optax.sgd(0.1), start=loaded, batch_size="full", epochs=1)
    x = nets[1].scaled(data.train.x[data.holdout()[0]])
    module = randomised(colour, 1)
    module(torch.tensor(np.moveaxis(x, -1, 1)))
    mean = found.network(seed=1).state["batch_stats"]["BatchNorm_0"]["mean"]
    assert_close(mean, module[0][1].running_mean.numpy())


def test_tokens_flat_images_and_a_last_softmax_or_sigmoid():
    module = nn.Sequential(nn.Embedding(7, 3), nn.Flatten(), nn.Linear(6, 2), nn.LogSoftmax(1))
    x = np.array([[0, 6], [3, 3]])
    expected = module(torch.tensor(x)).exp().detach()
    assert_close(nnp.Network.from_torch(module, (2,)).probabilities(x), expected.numpy())
    module, x = nn.Sequential(nn.Linear(6, 1), nn.Sigmoid()), np.ones((1, 6), np.float32)
    expected = answers(module, x)[:, 0]
    assert_close(nnp.Network.from_torch(module, (2, 3, 1)).probabilities(x)[:, 1], expected)
    assert_close(nnp.Network.from_torch(module, 6, output="linear").predict(x), expected)


class Doubling(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def hooked():
    module = nn.Sequential(nn.Linear(4, 2))
    module.register_forward_hook(lambda module, x, logits: logits + 1)
    return module


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Sequential(nn.Linear(4, 2), nn.Sequential(nn.PReLU())), r"module\[1\]\[0\], PReLU"),
        (nn.Sequential(nn.LSTM(4, 2)), r"module\[0\], LSTM"),
        (nn.Sequential(Doubling(4, 2)), "is a Doubling"),
        (nn.Sequential(nn.Linear(5, 2)), r"cannot take values of shape \(4,\)"),
        (nn.Sequential(nn.BatchNorm1d(4, track_running_stats=False)), "cannot convert"),
        (nn.Sequential(), "a Linear or Conv layer"),
        (hooked(), "differ from the module's by 1"),
        ({}, "not a dict"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(module, message):
    with pytest.raises(nnp.NnprobeError, match=message):
        nnp.Network.from_torch(module, (4,))
