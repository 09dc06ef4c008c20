"""The CPU backend changes how a step is computed, and never what it computes."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain import assert_close, assert_identical, blobs, noise_images, train

import nnprobe as nnp
from nnprobe.backends import patches
from nnprobe.backends.plain import PlainProgram, Stretch, stretches

ON_IMAGES = {
    "convolution": lambda x: nn.tanh(nn.Conv(3, (3, 2), strides=(1, 2))(x)),
    "max pooling": lambda x: nn.max_pool(x, (2, 1), strides=(2, 1)),
    "transpose": lambda x: x.swapaxes(1, 2),
}
ON_ROWS = {
    "narrow": lambda x: nn.tanh(nn.Dense(5)(x)),
    "wide": lambda x: nn.gelu(nn.Dense(20, use_bias=False)(x)),
    "layer norm": lambda x: nn.LayerNorm()(x),
    "batch norm": lambda x: nn.BatchNorm()(nn.Dense(6, use_bias=False)(x)),
    "dropout": lambda x: nn.Dropout(0.3)(x),
    "residual": lambda x: x + nn.Dense(x.shape[1])(x),
    "gate": lambda x: nn.sigmoid(nn.Dense(14)(x)) * nn.Dense(14)(x),
}
OPTIMIZERS = {
    "adam": lambda rate: optax.adam(rate, eps=1e-3),
    "clipped": lambda rate: optax.chain(optax.clip_by_global_norm(0.5), optax.sgd(rate, 0.9)),
    "lamb": lambda rate: optax.lamb(rate, eps=1e-3),
    "adafactor": lambda rate: optax.adafactor(rate, min_dim_size_to_factor=4, eps=1e-6),
    "scheduled": lambda rate: optax.sgd(optax.cosine_decay_schedule(rate, 9)),
}


class Generated(nn.Module):
    on_images: tuple[str, ...]
    on_rows: tuple[str, ...]

    @nn.compact
    def __call__(self, x):
        for name in self.on_images:
            x = ON_IMAGES[name](x)
        x = x.reshape(len(x), -1)
        for name in self.on_rows:
            x = ON_ROWS[name](x)
        return nn.Dense(3)(x)


@pytest.mark.parametrize("seed", range(5))
def test_generated_modules_and_optimizers_train_alike_on_both_backends(seed):
    rng = np.random.default_rng(seed)
    model = Generated(
        *(
            tuple(map(str, rng.choice(list(kinds), n)))
            for kinds, n in ((ON_IMAGES, seed % 3), (ON_ROWS, 3))
        )
    )
    optimizers = nnp.grid(list(OPTIMIZERS.values())[seed], rate=[0.01, 0.02])
    request = {"batch_size": 30, "chunk_size": 1}
    tuned, plain = (
        train(noise_images(100, (10, 12, 1)), model, optimizers, backend=backend, **request)
        for backend in ("auto", "plain")
    )
    assert [each.environment["backend"] for each in (tuned, plain)] == ["cpu", "plain"]
    assert_close(*([(net.params, net.state) for net in sweep] for sweep in (tuned, plain)), 5e-5)
    assert_close(*(sweep.history.to_numpy(float) for sweep in (tuned, plain)), 1e-4)


class Recurrent(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(nn.RNN(nn.GRUCell(5))(x.reshape(len(x), 3, 2))[:, -1])


def test_a_recurrent_module_trains_alike_and_resumes_exactly(tmp_path):
    arguments, request = (blobs(), Recurrent(), optax.sgd(0.3)), {"batch_size": 45, "chunk_size": 2}
    tuned, plain = (train(*arguments, **request, backend=each) for each in ("auto", "plain"))
    assert tuned.environment["backend"] == "cpu"
    assert_close(tuned.params, plain.params)
    for epochs in (1, 2):
        resumed = train(*arguments, **request, epochs=epochs, out=tmp_path)
    assert_identical(resumed.params, tuned.params)


def test_rates_that_share_their_batches_and_a_filled_short_batch_train_alike():
    data, optimizers = (
        noise_images(400, (20, 20, 1)),
        nnp.grid(optax.sgd, learning_rate=[0.01, 0.02, 0.03]),
    )
    tuned, plain = (
        train(data, nnp.MLP(16, activation="tanh"), optimizers, batch_size=42, backend=backend)
        for backend in ("auto", "plain")
    )
    assert_close(*([net.params for net in sweep] for sweep in (tuned, plain)))
    assert_close(*(sweep.history.to_numpy(float) for sweep in (tuned, plain)), 1e-4)


@pytest.mark.parametrize("chunk_size", [1, 2])
def test_a_large_split_is_scored_on_each_example_once(chunk_size):
    data = blobs(16_500, test=4_099)
    metrics = {
        "first": lambda logits, y: logits[:, 0],
        "bias": lambda params: params["Dense_0"]["bias"].sum(),
    }
    settings = {"validation": 0, "steps": 3, "metrics": metrics, "chunk_size": chunk_size}
    sweep = nnp.train(data, nnp.MLP(4), seeds=2, progress=False, **settings)
    for net, (_, scores) in zip(sweep, sweep.members.iterrows(), strict=True):
        assert_close(scores.bias, net.params["Dense_0"]["bias"].sum())
        for split, (x, y) in data.splits.items():
            logits = net.logits(x).astype(float)
            losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(len(y)), y]
            expected = losses.mean(), (logits.argmax(1) == y).mean(), logits[:, 0].mean()
            found = [scores[f"{split}_{name}"] for name in ("loss", "accuracy", "first")]
            np.testing.assert_allclose(found, expected, atol=2e-6)


@settings(max_examples=200)
@given(st.integers(1, 20) | st.integers(1, 1500), st.integers(0, 700), st.integers(1, 3000))
def test_a_few_calls_of_a_few_kinds_cover_each_step_once(every, first, steps):
    last, calls = first + steps, list(stretches(every, first, first + steps))
    step, rows = first, []
    for done, call in enumerate(calls):
        assert next(stretches(every, step, last)) == calls[done]
        rows += [step + call.length * (n + 1) for n in range(call.repeats) if call.ends_row]
        step += call.steps
    assert step == last
    assert rows == [end for end in range(first + 1, last + 1) if end % every == 0]
    assert len(calls) <= steps / 128 + 64 and len(set(calls)) <= 7


@pytest.mark.parametrize("model", [nnp.MLP(4, outputs=3), Generated((), ("batch norm",))])
def test_rows_that_cut_across_epochs_take_few_calls_and_resume_exactly(
    model, monkeypatch, tmp_path
):
    calls, compile_ = [], PlainProgram.compile

    def counting(self, name, *arguments):
        compile_(self, name, *arguments)
        self.compiled[name] = lambda *a, real=self.compiled[name]: calls.append(name) or real(*a)

    monkeypatch.setattr(PlainProgram, "compile", counting)
    arguments, request = (blobs(), model, optax.sgd(1e-3)), {"batch_size": 16, "every": 5}
    request["chunk_size"] = 2
    plain = train(*arguments, **request, steps=2040, backend="plain")
    assert sum(isinstance(name, Stretch) for name in calls) == 2040 // 255
    tuned = train(*arguments, **request, steps=2040)
    assert_close(*([(net.params, net.state) for net in sweep] for sweep in (tuned, plain)), 1e-3)
    assert_close(*(s.history.filter(like="loss").to_numpy() for s in (tuned, plain)), 1e-3)
    for steps in (256, 2040):
        resumed = train(*arguments, **request, steps=steps, backend="plain", out=tmp_path)
    assert_identical(resumed.params, plain.params)


@settings(max_examples=8)
@given(st.sampled_from([(3,), (2, 3)]), st.integers(1, 2), st.integers(1, 2), st.integers(1, 2))
def test_patches_compute_any_convolution(window, stride, kernel_gap, input_gap):
    layer = nn.Conv(2, window, stride, 1, input_dilation=input_gap, kernel_dilation=kernel_gap)
    x = np.random.default_rng(0).normal(size=(2, *[6] * len(window), 3)).astype(np.float32)
    params = {
        "params": {
            "kernel": np.sin(np.arange(np.prod(window) * 6.0)).reshape(*window, 3, 2),
            "bias": np.ones(2),
        }
    }
    by_patches = jax.jit(patches.without_convolutions(layer.apply))
    assert "stablehlo.convolution" not in by_patches.lower(params, x).as_text()
    assert_close(by_patches(params, x), jax.jit(layer.apply)(params, x))
