"""A member of any sweep is the network that a plain loop would train alone."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from plain import assert_close, assert_identical, blobs, noise_images, plain_loop, train

import nnprobe as nnp

# 20 steps: 4 epochs of 4 full batches and a short one.
TWENTY = {"epochs": 4, "batch_size": 24}
RAW = {"validation": 0, "scaling": "none"}


def clipped(learning_rate):
    return optax.chain(optax.clip_by_global_norm(0.1), optax.sgd(learning_rate, momentum=0.9))


@pytest.mark.parametrize("chunk_size", [None, 1, 4])
def test_beside_a_member_that_diverges_however_it_is_chunked(chunk_size):
    data = blobs()
    sweep = train(
        data,
        nnp.MLP(5, depth=2),
        nnp.grid(clipped, learning_rate=[1e30, 0.1]),
        seeds=[7, 0, 3],
        snapshots=[0],
        chunk_size=chunk_size,
        **TWENTY,
        **RAW,
    )
    assert sweep.members.status.tolist() == ["diverged"] * 3 + ["ok"] * 3
    model = nnp.MLP(5, depth=2, outputs=3)
    for seed in (7, 3):
        net = sweep.network(learning_rate=0.1, seed=seed)
        assert_identical(net.at(0).params, model.init(jax.random.key(seed), data.train.x)["params"])
        assert_close(net.params, plain_loop(model, clipped(0.1), *data.train, seed=seed, **TWENTY))


@pytest.mark.parametrize(
    "optimizer",
    [
        nnp.adam_l2(),
        optax.contrib.muon(0.01),
        optax.chain(optax.adaptive_grad_clip(0.01), optax.clip_by_global_norm(0.01), optax.sgd(1)),
        optax.adafactor(0.01, min_dim_size_to_factor=4),
    ],
    ids=["adam_l2", "muon", "clipping", "adafactor"],
)
def test_the_optimizer_sees_flax_layout_while_the_first_layer_is_stored_transposed(optimizer):
    data = noise_images(100, (20, 20, 1))
    model = nnp.MLP(12, activation="tanh", outputs=3)
    sweep = train(data, model, optimizer, seeds=[5], validation=0, **TWENTY)
    expected = plain_loop(model, optimizer, data.train.x / 255, data.train.y, seed=5, **TWENTY)
    assert_close(sweep.network().params, expected)


@pytest.mark.parametrize(
    ("hidden", "classes", "batch_size", "chunk_size"),
    [((13, 4, 70), 15, 24, 1), ((150, 12), 2, 5, 1), ((24,), 10, 96, 2)],
)
def test_layers_and_batches_on_either_side_of_each_change_of_layout(
    hidden, classes, batch_size, chunk_size
):
    data = noise_images(100, (20, 20, 1), classes)
    model, optimizer = nnp.MLP(hidden=hidden, activation="tanh", outputs=classes), optax.sgd(0.05)
    settings = {"epochs": 1, "batch_size": batch_size}
    sweep = train(data, model, optimizer, validation=0, chunk_size=chunk_size, **settings)
    (x, y), net = data.train, sweep.network(seed=1)
    assert_close(net.params, plain_loop(model, optimizer, x / 255, y, seed=1, **settings))
    assert sweep.members.train_accuracy[1] == pytest.approx(np.mean(net.predict(x) == y))


def test_rows_gathered_from_a_large_array():
    data, model = noise_images(5500, (28, 28, 1)), nnp.MLP(depth=0, outputs=3)
    settings = {"epochs": 1, "batch_size": 275}
    sweep = train(data, model, optax.sgd(0.01), seeds=1, validation=0, **settings)
    x, y = data.train
    expected = plain_loop(model, optax.sgd(0.01), x / np.float32(255), y, seed=0, **settings)
    assert_close(sweep.network().params, expected)


class Strided(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.tanh(nn.Conv(4, (3, 2), strides=(2, 3), padding=((1, 0), (2, 1)))(x))
        x = nn.max_pool(x, (2, 1), strides=(2, 1))
        x = nn.Conv(4, (2, 2), feature_group_count=2, kernel_dilation=2)(x)
        return nn.Dense(3)(nn.avg_pool(x, (2, 2)).reshape(len(x), -1))


@pytest.mark.parametrize("model", [nnp.CNN(3, kernel_size=3, outputs=3), Strided()])
def test_rewritten_convolutions_match_the_stock_ones(model):
    data = noise_images(120, (13, 11, 3))
    data.train.x[:, :6] = 200  # Flat areas make ties in the pooling.
    sweep = train(data, model, optax.sgd(0.05), seeds=1, validation=0, scaling="unit", **TWENTY)
    x, y = data.train
    expected = plain_loop(model, optax.sgd(0.05), x / 255, y, seed=0, **TWENTY)
    assert_close(sweep.network().params, expected)
    loss = optax.softmax_cross_entropy_with_integer_labels(sweep.network().logits(x), y).mean()
    assert sweep.members.train_loss[0] == pytest.approx(float(loss), rel=1e-5)


def test_squared_error_is_half_the_sum_over_sigmoid_outputs():
    data, model = blobs(), nnp.MLP(4, activation="sigmoid", init="normal", outputs=3)
    sweep = train(
        data, model, optax.sgd(3.0), loss="squared_error", output="sigmoid", **TWENTY, **RAW
    )

    def nielsen(logits, y):
        return 0.5 * ((jax.nn.sigmoid(logits) - jnp.eye(3)[y]) ** 2).sum() / len(y)

    expected = plain_loop(model, optax.sgd(3.0), *data.train, seed=1, loss=nielsen, **TWENTY)
    assert_close(sweep.network(seed=1).params, expected)


def test_the_functional_step_is_the_one_that_train_takes():
    data, model, optimizer = blobs(), nnp.MLP(4, outputs=3), optax.adam(0.01)

    def run(seed):
        state = nnp.functional.init(model, optimizer, seed, data.input_shape)

        def step(state, _):
            return nnp.functional.step(model, optimizer, state, *data.train)

        return jax.lax.scan(step, state, length=5)

    state, info = jax.jit(jax.vmap(run))(jnp.arange(2))
    sweep = train(data, model, optimizer, epochs=5, **RAW)
    assert_close(sweep.params, state.params)
    assert_close(sweep.history.train_loss.to_numpy(), info.loss.ravel())
    assert_close(sweep.history.train_accuracy.to_numpy(), info.correct.ravel() / 100)


def test_the_same_call_repeats_bit_for_bit_with_or_without_snapshots():
    data = noise_images(300, (28, 28, 1))
    first = train(data, nnp.MLP(80), seeds=3)
    second = train(data, nnp.MLP(80), seeds=3, snapshots=[1, 4, 6])
    assert_identical(first.params, second.params)
    assert first.history.equals(second.history)
    assert_identical(second.network(seed=2).at(6).params, first.network(seed=2).params)


def test_the_perceptron_loss_is_rosenblatts_rule():
    data = nnp.load_dataset("xor")
    start = nnp.Network.from_weights([([0.25, -0.5], 0.125)], "step")
    sweep = train(
        data, None, optax.sgd(1.0), start=start, loss="perceptron", batch_size=1, seeds=1, epochs=5
    )
    w, b = np.array([0.25, -0.5]), 0.125
    for epoch in range(5):
        for row in np.asarray(nnp.functional.order(0, epoch, 4)):
            x, y = data.train.x[row], data.train.y[row]
            error = y - int(w @ x + b > 0)
            w, b = w + error * x, b + error
    assert_close(sweep.network().params["Dense_0"], {"kernel": w[:, None], "bias": b}, 0)


def test_prices_are_learned_by_default_and_come_back_in_their_own_units(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(30, 200, (200, 2))
    data = nnp.Dataset.from_arrays(x, x @ [3000, 500] + 1e5 + rng.normal(0, 1e4, 200))
    train(data, nnp.MLP(depth=0), optax.sgd(0.1), epochs=60, batch_size=200, out=tmp_path)
    sweep, (x, y) = nnp.load(tmp_path), data.test
    a, b = sweep
    learned = np.delete(data.train.y, sweep.validation_indices)
    assert a.target_scaling.offset == pytest.approx(learned.mean())
    loss = 0.5 * np.mean((a.predict(x) - y) ** 2)
    assert loss < 1e8
    assert sweep.members.test_loss[0] == pytest.approx(loss, rel=1e-3)
    assert nnp.barrier(a, b, x, y, points=2).loss[0] == pytest.approx(loss, rel=1e-3)
    assert sweep.history.train_loss[59] == pytest.approx(sweep.members.train_loss[0], rel=1e-2)
    assert nnp.trace(a, x[0]).stages[-1].outputs == pytest.approx(a.predict(x[:1]), rel=1e-5)
    corner = nnp.boundary(a, limits=(50, 100), resolution=2).scores[0, 0]
    assert corner == pytest.approx(a.predict([[50, 50]]), rel=1e-5)

    more = train(data, start=a, loss=lambda answer, y: abs(answer - y), seeds=1)
    assert more.members.test_loss[0] == pytest.approx(np.abs(a.predict(x) - y).mean(), rel=0.1)


def test_least_squares_reaches_the_closed_form():
    rng = np.random.default_rng(0)
    x = rng.normal(3, 2, (50, 2))
    y = x @ [1.5, -2] + 0.5 + rng.normal(size=50)
    data = nnp.Dataset.from_arrays(x, y, test=(x, y))
    sweep = train(data, nnp.MLP(depth=0), optax.sgd(0.5), epochs=100, validation=0)
    design = np.column_stack([x, np.ones(50)])
    fitted = design @ np.linalg.lstsq(design, y)[0]
    assert_close(sweep.network(seed=0).predict(x), fitted, 1e-4)
    assert sweep.summary()["mean"][0] == pytest.approx(np.mean((fitted - y) ** 2) ** 0.5, rel=1e-4)
