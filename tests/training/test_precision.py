"""bfloat16 rounds the operands of every product in the model, wherever it stands."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax
from plain import assert_close, blobs, train

import nnprobe as nnp
from nnprobe.backends.cpu.compiler import machine
from nnprobe.training.precision import with_bfloat16_products


def while_loop(product, x, w):
    return lax.while_loop(lambda s: s[0] < 1, lambda s: (s[0] + 1, product(s[1], w)), (0, x))[1]


def scan(product, x, w):
    return lax.scan(lambda x, _: (product(x, w), None), x, length=1)[0]


# Each computes `product(x, w)` once.
WRAPPERS = {
    "bare": lambda product, x, w: product(x, w),
    "jit": lambda product, x, w: jax.jit(product)(x, w),
    "scan": scan,
    "while": while_loop,
    "cond": lambda product, x, w: lax.cond(x.sum() < 1e9, product, jnp.add, x, w),
    "remat": lambda product, x, w: jax.checkpoint(product)(x, w),
    "nested": lambda product, x, w: scan(jax.checkpoint(jax.jit(product)), x, w),
}


def rounded(x):
    return x.astype(jnp.bfloat16).astype(float)


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_product_and_its_gradient_take_rounded_operands(name):
    x, w, gradient = np.random.default_rng(0).normal(size=(3, 8, 8)).astype(np.float32)

    def forward(x, w):
        with jax.default_matmul_precision("bfloat16"):
            return WRAPPERS[name](lambda x, w: x @ w, x, w)

    def backward(x, w):
        return jax.vjp(lambda w: forward(x, w), w)[1](jnp.asarray(gradient))[0]

    expected = {forward: rounded(x) @ rounded(w), backward: rounded(x).T @ rounded(gradient)}
    assert abs(expected[forward] - x @ w).max() > 1e-3
    for function in [forward] if name == "while" else expected:  # JAX has no gradient for it.
        found = jax.jit(with_bfloat16_products(function, emulated=True))(x, w)
        assert_close(found, expected[function])


class Stacked(nn.Module):
    """One layer applied three times, in a loop of JAX's or of Python's."""

    scans: bool

    @nn.compact
    def __call__(self, x):
        kernels = self.param("kernels", nn.initializers.normal(0.7), (3, 6, 6))
        if self.scans:
            return lax.scan(jax.checkpoint(lambda x, w: (jnp.tanh(x @ w), None)), x, kernels)[0][
                :, :3
            ]
        for kernel in kernels:
            x = jnp.tanh(x @ kernel)
        return x[:, :3]


@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_layers_in_a_scan_train_as_they_do_unrolled(backend):
    def kernels(scans, precision):
        settings = {"seeds": 1, "steps": 1, "precision": precision, "backend": backend}
        sweep = train(blobs(), Stacked(scans), optax.sgd(1), **settings)
        return sweep.params["kernels"]

    scanned = kernels(True, "bfloat16")
    unrolled, exact = kernels(False, "bfloat16"), kernels(True, "float32")
    assert abs(scanned - unrolled).mean() < abs(scanned - exact).mean() / 10


@pytest.mark.parametrize(("backend", "gains"), [("auto", False), ("plain", True)])
def test_a_cpu_says_where_bfloat16_gains_no_speed(backend, gains, monkeypatch):
    monkeypatch.setattr(machine.Machine, "gains_from_bfloat16", gains)
    with pytest.warns(UserWarning, match="gains no speed") as caught:
        nnp.train(
            nnp.load_dataset("xor"),
            nnp.MLP(2),
            seeds=1,
            steps=1,
            precision="bfloat16",
            backend=backend,
        )
    assert len(caught) == 1


@pytest.mark.slow
def test_a_transformer_in_bfloat16_trains_as_with_the_plain_backend():
    data = nnp.load_dataset("repeated-tokens")
    settings = {
        "seeds": 2,
        "steps": 4,
        "batch_size": 32,
        "precision": "bfloat16",
        "progress": False,
    }
    fast, plain = (
        nnp.train(data, nnp.Transformer(18, 1, 2), optax.sgd(1.0), backend=backend, **settings)
        for backend in ("auto", "plain")
    )
    assert_close(fast.network(seed=1).params, plain.network(seed=1).params, 2e-3)
