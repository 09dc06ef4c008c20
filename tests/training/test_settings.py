"""Grids, splits, scaling and the checks on `train`'s arguments."""

import jax
import numpy as np
import optax
import pytest
from plain import assert_close, assert_identical, blobs, noise_images, plain_loop, train

import nnprobe as nnp
from nnprobe.models import executables


@pytest.fixture
def compilations():
    """A list that grows with every compilation."""
    seen = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.mark.slow
def test_a_grid_over_learning_rates_compiles_once_per_shape(compilations):
    data = blobs(120)
    train(data, nnp.MLP(2), nnp.grid(nnp.adam_l2, learning_rate=[0.1]), batch_size=54)
    compilations.clear()
    executables._kept.clear()
    optimizers = nnp.grid(nnp.adam_l2, learning_rate=np.logspace(-4, 0, 5), l2=[1e-4, 1e-3])
    sweep = train(data, nnp.grid(nnp.MLP, width=[3, 4]), optimizers, batch_size=54)
    assert len(compilations) == 2 * 3  # Each shape has a start, a step and a score.
    assert len(sweep) == 2 * 10 * 2
    assert len(sweep.select(learning_rate=1e-3, l2=1e-4)) == 4


def test_an_argument_that_cannot_be_traced_and_a_schedule_that_is_told_the_total():
    def scheduled(peak, warmup, total_steps):
        rate = optax.warmup_cosine_decay_schedule(0, peak, int(warmup * total_steps), total_steps)
        return optax.sgd(rate)

    data, model = blobs(), nnp.MLP(depth=0, outputs=3)
    settings = {"epochs": 4, "batch_size": 20}
    optimizers = nnp.grid(scheduled, peak=[0.1, 0.5], warmup=[0.1, 0.5])
    sweep = train(data, model, optimizers, validation=0, scaling="none", **settings)
    expected = plain_loop(model, scheduled(0.5, 0.5, 20), *data.train, seed=0, **settings)
    assert_close(sweep.network(peak=0.5, warmup=0.5, seed=0).params, expected)


@pytest.mark.parametrize(
    ("factory", "axis", "values"),
    [
        (optax.inject_hyperparams(optax.sgd), "learning_rate", [1, 0.1]),
        (lambda b2: optax.adam(0.01, b2=b2), "b2", [0.9, 0.99999]),
    ],
)
def test_a_swept_number_keeps_its_value(factory, axis, values):
    data, model = blobs(), nnp.MLP(depth=0, outputs=3)
    settings, last = {"epochs": 4, "batch_size": 20}, {axis: values[-1]}
    optimizers = nnp.grid(factory, **{axis: values})
    sweep = train(data, model, optimizers, validation=0, scaling="none", **settings)
    expected = plain_loop(model, factory(**last), *data.train, seed=0, **settings)
    assert_close(sweep.network(seed=0, **last).params, expected)


def test_objects_of_one_name_are_never_taken_for_each_other():
    small, large = (jax.nn.initializers.normal(size) for size in (0.01, 3.0))
    models = nnp.grid(nnp.MLP, depth=0, init=[small, large, small])
    sweep = train(blobs(), models, optax.sgd(0.0), seeds=1)
    assert sweep.members.init.tolist() == ["normal 1", "normal 2"]
    assert sweep.network(init="normal 2").params["Dense_0"]["kernel"].std() > 1
    with pytest.raises(nnp.NnprobeError, match="normal 2"):
        sweep.select(init=large)


def test_boards_of_zeros_and_ones_are_not_scaled_as_pixels():
    x = np.random.default_rng(0).integers(0, 2, (50, 3, 3))
    net = train(nnp.Dataset.from_arrays(x, x[:, 0, 0]), nnp.MLP(depth=0), seeds=1).network()
    assert net.scaled(x[..., None].astype(np.uint8)).std() == pytest.approx(1, abs=0.05)


def test_identical_configurations_train_once():
    sweep = train(blobs(), nnp.grid(nnp.MLP, width=[2, 3, 2], depth=[0, 1]))
    assert sweep.summary()[["width", "depth"]].fillna(-1).values.tolist() == [
        [-1, 0],
        [2, 1],
        [3, 1],
    ]
    wide, narrow = (sweep.network(width=width, depth=0, seed=1) for width in (3, 2))
    assert_identical(wide.params, narrow.params)


def test_alternatives_losses_and_batch_sizes_are_axes():
    sweep = train(
        blobs(),
        {"linear": nnp.MLP(depth=0)},
        {"plain": optax.sgd(0.1)},
        loss=["cross_entropy", "squared_error"],
        batch_size=[90],
    )
    assert sweep.axes == ["model", "optimizer", "loss", "batch_size"]
    assert sweep.members.loss.tolist() == ["cross_entropy"] * 2 + ["squared_error"] * 2
    assert sweep.members.parameters.tolist() == [6 * 3 + 3] * 4


def test_neither_the_test_split_nor_the_held_out_rows_shape_training():
    data = blobs()
    first = train(data, nnp.MLP(3))
    held = first.validation_indices
    assert len(held) == 10
    assert np.ptp(np.bincount(data.train.y[held])) <= 1
    kept = np.delete(data.train.x, held, axis=0)
    assert_close(first.best().scaling.offset, kept.mean(0))
    assert_close(first.best().scaling.scale, kept.std(0))

    x = data.train.x.copy()
    x[held] += 5
    spoiled = nnp.Dataset.from_arrays(x, data.train.y, test=(data.test.x * 1e37, data.test.y))
    second = train(spoiled, nnp.MLP(3))
    assert_identical(first.params, second.params)
    assert (second.members.status == "ok").all()


def test_scores_cover_every_example_of_every_split():
    full = blobs(700, test=301)
    x, y = full.train
    data = nnp.Dataset.from_arrays(x[:600], y[:600], test=full.test, validation=(x[600:], y[600:]))
    sweep = train(data, nnp.MLP(3))
    assert len(sweep.validation_indices) == 0
    for net, row in zip(sweep, sweep.members.to_dict("records"), strict=True):
        for name, (x, y) in data.splits.items():
            assert row[f"{name}_accuracy"] == np.mean(net.predict(x) == y)
            chance = net.probabilities(x)[np.arange(len(y)), y]
            assert row[f"{name}_loss"] == pytest.approx(-np.log(chance).mean(), rel=1e-5)
    last = sweep.history[sweep.history.epoch == 2]
    assert_close(last.validation_loss.to_numpy(), sweep.members.validation_loss.to_numpy())


def test_a_truth_table_trains_on_all_rows_for_enough_steps_by_default(capsys):
    sweep = nnp.train(nnp.load_dataset("xor"), nnp.MLP(8, outputs=1), optax.adam(0.02), seeds=3)
    assert sweep.members.test_accuracy.max() == 1
    assert sweep.history.epoch.max() == 2000
    assert sweep.network(seed=0).scaling == nnp.Scaling(0, 1)
    assert "left" in capsys.readouterr().err
    with pytest.raises(nnp.NnprobeError, match="held none out"):
        sweep.best()


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.lbfgs(),
        optax.polyak_sgd(0.5),
        optax.chain(optax.adam(0.05), optax.contrib.reduce_on_plateau()),
        optax.noisy_sgd(0.5, 1e-4, key=0),
    ],
    ids=["lbfgs", "polyak", "plateau", "noisy"],
)
def test_optimizers_with_extra_arguments_or_keys(optimizer):
    sweep = train(blobs(), nnp.MLP(depth=0), optimizer, epochs=15, validation=0, seeds=1)
    assert sweep.members.train_loss[0] < 0.6 * sweep.history.train_loss[0]


def test_bfloat16_rounds_the_products_and_keeps_float32_weights():
    data = noise_images(128, (16, 16, 1))
    exact, rounded = (
        train(
            data, nnp.MLP(16, activation="tanh"), optax.sgd(0.1), precision=p, validation=0
        ).params
        for p in ("float32", "bfloat16")
    )
    kernels = exact["Dense_0"]["kernel"], rounded["Dense_0"]["kernel"]
    assert kernels[1].dtype == np.float32
    assert 1e-6 < np.abs(kernels[0] - kernels[1]).max() < 2e-3


@pytest.mark.slow
def test_both_backends_round_a_convolution_to_bfloat16():
    data, model = noise_images(64, (28, 28, 1)), nnp.CNN(4, activation="tanh")
    exact, tuned, plain = (
        train(data, model, optax.sgd(0.1), steps=1, validation=0, precision=precision, backend=way)
        for precision, way in [("float32", "auto"), ("bfloat16", "auto"), ("bfloat16", "plain")]
    )
    exact, tuned, plain = (own.params["Conv_0"]["kernel"] for own in (exact, tuned, plain))
    assert np.abs(tuned - plain).max() < np.abs(tuned - exact).max() / 10


def needs_hessian(updates, state, params=None, *, hessian):
    return updates, state


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0}, "seeds must be a whole number"),
        ({"seeds": [-1]}, "A seed must be"),
        ({"steps": 5, "epochs": 1}, "epochs or steps, not both"),
        ({"batch_size": "all"}, "whole number or 'full'"),
        ({"patience": 2, "validation": 0}, "no validation data"),
        ({"augment": nnp.augmentation(shift=1)}, "are for images"),
        ({"augment": lambda x: x}, r"a function \(key, x\)"),
        ({"metrics": {"accuracy": lambda logits, y: y}}, "is taken"),
        ({"metrics": {"m": lambda logits, y: logits.mean()}}, "a value for each example"),
        ({"metrics": {"m": lambda params: params}}, "one number"),
        (
            {"metrics": {"width": lambda params: 0}, "model": nnp.grid(nnp.MLP, width=[2])},
            "an axis",
        ),
        ({"mask": nnp.Network.from_weights([([1] * 6, 0)])}, "no network of the model's shape"),
        ({"backend": "fast"}, "Unknown backend"),
        ({"epochs": 2.5}, "epochs must be"),
        ({"batch_size": [8, 0]}, "batch_size must be"),
        ({"validation": 1}, "validation is a share"),
        ({"loss": "hinge"}, "Unknown loss 'hinge'"),
        ({"loss": lambda logits: logits}, r"called as loss\(logits, y\)"),
        ({"loss": optax.softmax_cross_entropy}, "y as int32"),
        ({"optimizer": optax.lookahead(optax.sgd(0.1), 2, 0.5)}, "plain dicts"),
        ({"optimizer": optax.multi_transform({}, lambda _: "a")}, "cannot be set up"),
        (
            {"optimizer": lambda total_steps: optax.cosine_decay_schedule(1, total_steps - 9)},
            "cannot be set up with {'total_steps': 2}",
        ),
        ({"output": "linear"}, "Cross-entropy needs probabilities"),
        ({"scaling": "minmax"}, "Unknown scaling"),
        ({"scaling": nnp.Scaling([1, 2])}, "does not match"),
        ({"precision": "half"}, "Unknown precision"),
        ({"snapshots": [3]}, "training ends after 2 steps"),
        ({"model": nnp.MLP(outputs=5)}, "5 output units, but the data has 3 classes"),
        ({"model": nnp.CNN()}, "needs images"),
        ({"model": "mlp"}, "Flax Linen module"),
        ({"model": [nnp.MLP()]}, "Name the models in a dict"),
        ({"optimizer": "adam"}, "An optimizer is one such as"),
        ({"optimizer": optax.sgd}, "missing a required argument: 'learning_rate'"),
        ({"optimizer": nnp.grid(optax.sgd, learning_rate=[-1])}, "at least 0"),
        ({"optimizer": optax.GradientTransformationExtraArgs(dict, needs_hessian)}, "hessian"),
        ({"model": nnp.MLP(10**5, depth=3), "seeds": 1000}, r"needs about [\d,.]+ GB"),
        (
            {
                "model": nnp.grid(nnp.MLP, width=[2]),
                "optimizer": nnp.grid(lambda width: optax.sgd(width), width=[1]),
            },
            "'width' clashes",
        ),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(nnp.NnprobeError, match=message):
        train(blobs(), **arguments)


@pytest.mark.parametrize(
    ("factory", "arguments", "message"),
    [
        (nnp.MLP, {"widht": [1]}, "unexpected keyword argument 'widht'.*It takes: width"),
        (nnp.MLP, {"width": []}, "is empty"),
        (nnp.MLP(), {}, "the factory itself"),
        (lambda seed: None, {"seed": [1]}, "clashes with a column"),
    ],
)
def test_bad_grids_are_named(factory, arguments, message):
    with pytest.raises(nnp.NnprobeError, match=message):
        nnp.grid(factory, **arguments)
