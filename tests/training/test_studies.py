"""What a sweep can vary and record. Each member equals the same one in a plain loop."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from plain import (
    assert_close,
    assert_identical,
    batches,
    blobs,
    cross_entropy,
    noise_images,
    plain_loop,
    train,
)

import nnprobe as nnp
from nnprobe.backends import chunk_state
from nnprobe.backends.hardware import Hardware
from nnprobe.backends.program import put_on_device
from nnprobe.planning.plan import configurations
from nnprobe.planning.request import Request

MODEL = nnp.MLP(4, activation="tanh", outputs=3)
SGD = optax.sgd(0.2, momentum=0.5)
RAW = {"validation": 0, "scaling": "none"}


def test_each_data_set_is_scaled_by_its_own_rows_and_trains_for_the_same_steps():
    data = blobs(200)
    sweep = train(nnp.grid(data.subset, size=[20, 50]), MODEL, SGD, steps=7, batch_size=25)
    assert sweep.history.groupby("size").epoch.max().tolist() == [7, 3.5]
    for size in (20, 50):
        (x, y), net = data.subset(size).train, sweep.network(size=size, seed=1)
        scaled = (x - x.mean(0)) / x.std(0)
        assert_close(net.params, plain_loop(MODEL, SGD, scaled, y, seed=1, steps=7, batch_size=25))
        assert_close(net.input_spread, np.ones(6))
    again = sweep.score(data)
    assert_close(again.members[sweep.metrics].to_numpy(), sweep.members[sweep.metrics].to_numpy())


def test_sets_that_share_their_examples_share_them_on_the_device():
    data = noise_images(200, (4, 4, 1))
    named = {
        "few": data.subset(20),
        "more": data.subset(90),
        "noisy": data.subset(90).with_label_noise(0.5),
    }
    found = configurations(Request(named))
    assert [each.coordinates[0] for each in found] == [{"data": name} for name in named]
    on_device = put_on_device([each.scaling.value.splits for each in found], Hardware()).values()
    assert len({id(split.x) for each in on_device for split in each[:2]}) == 2
    assert found[1].compile_key == found[2].compile_key


def test_crossed_seeds_with_augmentation_equal_a_plain_loop():
    data, augment = noise_images(60, (6, 6, 1)), nnp.augmentation(shift=1, flip=True, noise=0.1)
    request = {"steps": 5, "batch_size": 20}
    seeds = nnp.seeds(init=[5, 1], order=2)
    sweep = train(data, MODEL, SGD, augment=augment, seeds=seeds, validation=0, **request)
    assert sweep.members[["init_seed", "order_seed"]].values.tolist() == [
        [5, 0],
        [5, 1],
        [1, 0],
        [1, 1],
    ]
    x, y = data.train
    for init, order in ((5, 0), (1, 1)):
        net = sweep.network(init_seed=init, order_seed=order)
        expected = plain_loop(
            MODEL,
            SGD,
            x / np.float32(255),
            y,
            seed=init,
            order_seed=order,
            augment=augment,
            **request,
        )
        assert_close(net.params, expected)
    assert sweep.members.train_accuracy[3] == np.mean(net.predict(x) == y)


def test_shifts_and_flips_move_whole_images_and_reach_every_offset():
    x = np.zeros((400, 7, 7, 1), np.float32)
    x[:, 3, 1] = 1
    moved = np.asarray(nnp.augmentation(shift=1, flip=True)(jax.random.key(0), x))
    assert (moved.sum((1, 2, 3)) == 1).all()
    spots = {(row, column) for _, row, column, _ in np.argwhere(moved).tolist()}
    assert spots == {(row, column) for row in (2, 3, 4) for column in (0, 1, 2, 4, 5, 6)}


def margin(logits, y):
    return jnp.take_along_axis(logits, y[:, None], 1)[:, 0] - logits.mean(1)


@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_rows_hold_the_metrics_of_their_steps(backend):
    data = blobs(400)
    metrics = {"margin": margin, "norm": lambda params: optax.tree.norm(params)}
    request = {"steps": 11, "every": 4, "batch_size": 100, "snapshots": list(range(12))}
    sweep = train(data, MODEL, SGD, metrics=metrics, seeds=1, backend=backend, **request)
    net, history = sweep.network(), sweep.history
    assert history.step.tolist() == [4, 8, 11]
    kept = np.delete(np.arange(400), sweep.validation_indices)
    x, y = (array[kept] for array in data.train)
    each = [
        margin(net.at(n).logits(x[rows]), y[rows])
        for n, rows in enumerate(batches(0, 360, 100, steps=11))
    ]
    assert_close(
        history.train_margin.to_numpy(),
        np.array([np.concatenate(each[n : n + 4]).mean() for n in (0, 4, 8)]),
    )
    x, y = (array[sweep.validation_indices] for array in data.train)
    for row in history.itertuples():
        assert row.validation_margin == pytest.approx(
            float(margin(net.at(row.step).logits(x), y).mean()), abs=1e-5
        )
        assert row.norm == pytest.approx(float(optax.tree.norm(net.at(row.step).params)), rel=1e-5)
    expected = float(margin(net.logits(data.test.x), data.test.y).mean())
    assert sweep.summary("test_margin")["mean"][0] == pytest.approx(expected, abs=1e-5)
    assert sweep.members.norm[0] == pytest.approx(history.norm[2], rel=1e-6)
    assert sweep.summary("test_error")["mean"][0] == pytest.approx(
        1 - sweep.members.test_accuracy[0]
    )


@pytest.mark.parametrize("chunk_size", [1, 4])
def test_patience_keeps_the_best_weights_and_says_when(chunk_size):
    data, optimizer = blobs(60), optax.adam(0.05)
    request = {"seeds": 4, "steps": 200, "every": 2, "batch_size": "full", "chunk_size": chunk_size}
    free = train(
        data, MODEL, optimizer, snapshots=list(range(0, 201, 2)), validation=0.3, **request
    )
    sweep = train(data, MODEL, optimizer, patience=3, snapshots=[200], validation=0.3, **request)
    for row, net in zip(sweep.members.itertuples(), sweep, strict=True):
        losses = free.history[free.history.seed == row.seed].validation_loss.to_numpy()
        stop = next(n for n in range(100) if n - losses[: n + 1].argmin() >= 3)
        assert (row.stopped_step, row.best_step) == (2 * stop + 2, 2 * stop - 4)
        assert row.validation_loss == pytest.approx(losses[stop - 3], rel=1e-4)
        assert_close(net.params, free.network(seed=row.seed).at(row.best_step).params, 1e-4)
        assert_identical(net.at(200).params, net.params)
        assert sweep.history[sweep.history.seed == row.seed].step.max() == row.stopped_step
    assert sweep.members.stopped_step.nunique() > 1


def test_a_diverged_member_takes_no_more_steps(monkeypatch):
    finish, taken = chunk_state.ChunkState.finish, []

    def counted(self):
        taken.append(int(self.carry.network.steps[0]))
        return finish(self)

    monkeypatch.setattr(chunk_state.ChunkState, "finish", counted)
    optimizers = nnp.grid(optax.sgd, learning_rate=[1e30, 0.1])
    sweep = train(blobs(), nnp.MLP(4), optimizers, seeds=1, epochs=500, chunk_size=1)
    assert sweep.members.status.tolist() == ["diverged", "ok"]
    assert sorted(taken) == [1, 500]


class Penalised(nn.Module):
    overwrites: bool

    @nn.compact
    def __call__(self, x):
        hidden = nn.tanh(nn.Dense(4)(x))
        keep = {"reduce_fn": lambda _, new: new, "init_fn": lambda: 0.0} if self.overwrites else {}
        self.sow("losses", "activity", jnp.abs(hidden).mean(), **keep)
        self.sow("notes", "doubled", 2 * hidden)
        return nn.Dense(3)(hidden)


@pytest.mark.parametrize("overwrites", [False, True])
def test_sown_losses_and_a_loss_of_the_parameters_are_optimised(overwrites):
    def with_l1(logits, y, params):
        return cross_entropy(logits, y) + 0.1 * jnp.abs(params["Dense_1"]["kernel"]).sum()

    data, model, request = blobs(), Penalised(overwrites), {"epochs": 2, "batch_size": 50}
    net = train(data, model, SGD, loss=with_l1, seeds=1, **request, **RAW).network()
    assert_close(net.params, plain_loop(model, SGD, *data.train, seed=0, loss=with_l1, **request))
    assert_close(
        nnp.activations(net, data.test.x, layer="doubled"), 2 * nnp.activations(net, data.test.x)
    )


def test_forks_share_the_weights_and_the_optimizers_state():
    data, request = blobs(), {"batch_size": 25, **RAW}
    parents = train(data, MODEL, SGD, steps=3, **request)
    forks = train(data, start=parents, seeds=nnp.seeds(order=[1, 7]), steps=6)
    assert forks.members[["init_seed", "order_seed"]].values.tolist() == [
        [0, 1],
        [0, 7],
        [1, 1],
        [1, 7],
    ]
    unbroken = plain_loop(MODEL, SGD, *data.train, seed=1, steps=9, batch_size=25)
    assert_close(forks.network(init_seed=1, order_seed=1).params, unbroken)
    assert forks.members.test_loss.nunique() == 4
    assert_identical(forks.select(order_seed=7).stacks[0].initial_weights()[0], parents.params)
    with pytest.raises(nnp.NnprobeError, match="could not be told apart"):
        train(data, start=forks, seeds=nnp.seeds(order=2))


def test_pruned_weights_stay_zero_and_the_rest_train_as_in_a_plain_loop(tmp_path):
    data, optimizer, request = (
        blobs(),
        optax.adamw(0.05, weight_decay=0.1),
        {"epochs": 2, "batch_size": 50},
    )
    dense = train(data, MODEL, optimizer, snapshots=[0], **request, **RAW)
    pruned = {keep: dense.map(lambda net, keep=keep: nnp.prune(net, keep)) for keep in (0.25, 0.5)}
    tickets = train(data, start=dense.at(0), mask=nnp.concat(pruned, "keep"), out=tmp_path)
    assert tickets.axes == ["keep"]
    zeros = pruned[0.25].network(seed=1).params
    mask = jax.tree.map(lambda leaf: (leaf != 0) | (leaf.ndim == 1), zeros)
    expected = plain_loop(MODEL, optimizer, *data.train, seed=1, mask=mask, **request)
    assert_close(tickets.network(keep=0.25, seed=1).params, expected)
    further = train(data, optimizer=optimizer, start=nnp.load(tmp_path)).network(keep=0.25, seed=1)
    assert (further.params["Dense_0"]["kernel"] != 0).sum() == 6
    again = train(data, start=tickets.map(lambda net: net)).network(keep=0.25, seed=1)
    assert (again.params["Dense_0"]["kernel"] != 0).sum() == 6
    with pytest.raises(nnp.RunError, match="the mask differs"):
        train(data, start=dense.at(0), mask=pruned[0.5], out=tmp_path)


def test_lengths_are_axes():
    sweep = train(blobs(), nnp.MLP(depth=0), steps=[2, 5], every=1, seeds=1, snapshots=[2])
    assert_close(sweep.network(steps=2).params, sweep.network(steps=5).at(2).params, 0)


def test_under_mup_a_step_moves_the_logits_alike_at_any_width():
    data = blobs()

    def movement(init, optimizer):
        moves = []
        for width in (32, 1024):
            model = nnp.MLP(width, depth=2, init=init, outputs=3)
            before = model.init(jax.random.key(0), data.train.x)["params"]
            after = plain_loop(model, optimizer, *data.train, seed=0, epochs=1, batch_size=100)
            first, second = (model.apply({"params": p}, data.test.x) for p in (before, after))
            moves.append(np.abs(second - first).mean())
        return moves[1] / moves[0]

    assert 0.5 < movement("mup", nnp.mup_adam(1e-3)) < 2
    assert movement("lecun", optax.adam(1e-3)) > 10


def test_an_activation_of_the_users_own_is_needed_to_load(tmp_path):
    data, model = blobs(), nnp.MLP(4, activation=jnp.sin)
    net = train(data, model, seeds=1, out=tmp_path).network()
    with pytest.raises(nnp.RunError, match="holds no code"):
        nnp.load(tmp_path)
    assert_identical(
        nnp.load(tmp_path, model=model).network().logits(data.test.x), net.logits(data.test.x)
    )
