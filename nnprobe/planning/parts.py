"""A configuration's model, optimizer, loss, augmentation and metrics: checked and described.

A part of the user's own has no name that says what it does. Its description holds a hash of its
traced operations, at the sizes at which it really runs. That only guards a saved run against being
carried on with other code. It never merges two configurations.
"""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.models import description, tracing
from nnprobe.models.adapter import Adapter, seed_key
from nnprobe.planning.configuration import Setting
from nnprobe.results import metrics as metric_names
from nnprobe.results.coordinates import label
from nnprobe.results.grid import GridPoint
from nnprobe.results.settings import Description
from nnprobe.tasks.losses import Loss
from nnprobe.tasks.measures import Measures, call_on_batch, reads_only_params
from nnprobe.tasks.split_metrics import SplitMetric
from nnprobe.tasks.task import Task
from nnprobe.training import optimizers
from nnprobe.training.augmentation import Augmentation
from nnprobe.training.optimizer import Optimizer
from nnprobe.trees import Tree

_SEED = jax.ShapeDtypeStruct((), np.int32)
_MOST_VALUES = 2**28  # in one array that a loss or a metric makes of a whole split
_LIBRARIES = (optimizers, optax, optax.contrib)


def model_part(model: Adapter, sizes: Sequence[int]) -> Setting[Adapter]:
    """``sizes`` are those of the batches that it will see."""
    if not jax.tree.leaves(model.params):
        raise NnprobeError(f"{model.name} has no parameters to train.")
    described = Description(**description.describe(model.module))
    if model.is_declared:
        return Setting(model, described, id(model))
    model.check_mode()

    starts = tracing.fingerprint([model.init_program])
    passes = passes_fingerprint(model, sizes)
    computes = starts and passes and starts + passes
    return Setting(model, dataclasses.replace(described, computes=computes), id(model))


def passes_fingerprint(model: Adapter, sizes: Sequence[int]) -> str | None:
    """A hash of what a model computes in evaluation, and in training on batches of these sizes."""

    def gradient(params: Tree, state: Tree, x: jax.Array, seed: jax.Array) -> Any:
        def total(params: Tree) -> tuple[jax.Array, Tree]:
            logits, new_state, penalty = model.apply_in_training(params, state, x, seed_key(seed))
            return logits.sum() + penalty, new_state

        return jax.value_and_grad(total, has_aux=True)(params)

    batches = [_inputs(model, size) for size in sizes]
    programs = [tracing.trace(gradient, model.params, model.state, x, _SEED) for x in batches]
    return tracing.fingerprint([model.program, *programs])


def optimizer_part(
    point: GridPoint, known: Mapping[str, int], model: Adapter, steps_per_epoch: int
) -> Setting[Optimizer]:
    """``known`` holds the arguments that a factory may ask for."""
    arguments = {**point.arguments, **point.supplied(known)}
    for name in ("learning_rate", "l2"):
        value = arguments.get(name, 0)
        if isinstance(value, str) or (isinstance(value, int | float) and not 0 <= value < math.inf):
            raise NnprobeError(f"{name} must be a finite number of at least 0, not {value!r}.")
    plain = {name: value for name, value in arguments.items() if description.is_plain(value)}
    try:
        built = point.build(known)
        if not (hasattr(built, "init") and hasattr(built, "update")):
            raise NnprobeError(f"An optimizer is one such as optax.adam(1e-3), not {built!r}.")
        optimizer = Optimizer(built, model.params)
    except NnprobeError:
        raise
    except (TypeError, ValueError) as error:
        given = f" with {plain}" if plain else ""
        raise NnprobeError(f"The optimizer cannot be set up{given}: {error}") from error
    optimizer.check_plateau(steps_per_epoch)
    name = "optimizer" if point.factory is None else label(point.factory)
    is_ours = getattr(point.factory, "__module__", "").startswith("nnprobe.")
    is_known = is_ours or (point.factory is not None and _library_factory(name) is point.factory)
    opaque = not is_known or len(plain) < len(arguments)
    described = Description(name, plain, opaque, optimizer.fingerprint)
    return Setting(optimizer, described, optimizer.structure)


def rebuilt_optimizer(described: Description) -> GridPoint | None:
    """The optimizer that a description stands for, if it is one of Optax's or of ours."""
    factory = None if described.opaque else _library_factory(described.name)
    return factory and GridPoint({}, factory=factory, arguments=described.arguments)


def same_optimizer(saved: Description, asked: Setting[Optimizer], model: Adapter) -> bool:
    """Whether a saved optimizer can be shown to be the one asked for, also after an upgrade."""
    wanted = asked.description
    if wanted.computes is not None and saved.computes == wanted.computes:
        return True
    arguments = {name: label(value) for name, value in saved.arguments.items()}
    declared = not saved.opaque and not wanted.opaque
    if declared and (saved.name, arguments) == (wanted.name, wanted.arguments):
        return True
    point = rebuilt_optimizer(saved)
    return (
        point is not None and Optimizer(point.build(), model.params).fingerprint == wanted.computes
    )


def loss_part(
    loss: Loss, task: Task, model: Adapter, sizes: Sequence[int], largest_split: int
) -> Setting[Loss]:
    """A named loss, or a user's function."""
    if not callable(loss):
        task.check_loss(loss)
        return Setting(loss, Description(loss), loss)

    def mean(logits: jax.Array, params: Tree, y: jax.Array) -> jax.Array:
        return jnp.mean(call_on_batch(loss, logits, y, params))

    function = jax.value_and_grad(mean, (0, 1))
    programs = _on_batches(
        "The loss", "loss", loss, function, task, model, [*sizes, 1], largest_split
    )
    return Setting(loss, _opaque(label(loss), programs), id(loss))


def augment_part(augment: Any, model: Adapter, sizes: Sequence[int]) -> Setting[Callable] | None:
    """None where nothing is changed."""
    if augment is None or augment == Augmentation():
        return None

    def changed(seed: jax.Array, x: jax.Array) -> jax.Array:
        result = augment(seed_key(seed), x)
        if getattr(result, "shape", None) != x.shape:
            raise TypeError(f"it gave {jax.tree.map(np.shape, result)} for x of shape {x.shape}")
        return result

    try:
        programs = [tracing.trace(changed, _SEED, _inputs(model, size)) for size in sizes]
    except TypeError as error:
        raise NnprobeError(
            "augment is a function (key, x) -> x of a batch, written with jax.numpy, such as "
            f"nnp.augmentation(shift=2). That failed: {error}"
        ) from error
    if not isinstance(augment, Augmentation):
        return Setting(augment, _opaque(label(augment), programs), id(augment))
    if augment.noise and model.reads_tokens:
        raise NnprobeError(f"{model.name} embeds its inputs, so no noise can be added to them.")
    described = Description("augmentation", dataclasses.asdict(augment))
    return Setting(augment, described, augment)


def metrics_part(
    metrics: Mapping[str, Callable],
    task: Task,
    model: Adapter,
    sizes: Sequence[int],
    largest_split: int,
) -> Setting[Mapping[str, Callable]] | None:
    """The user's metrics, in the order of their names."""
    programs = []
    for name, metric in sorted(metrics.items(), key=str):
        if not isinstance(name, str) or not callable(metric):
            raise NnprobeError(f"metrics is a dict from names to functions, but has {name!r}.")
        if isinstance(metric, SplitMetric) and name == metric.name:
            continue
        if name in metric_names.RESERVED or metric_names.kind(f"test_{name}"):
            raise NnprobeError(f"The name {name!r} is taken. Choose another for the metric.")
        if reads_only_params(metric):
            if metric_names.is_of_split(name):
                raise NnprobeError(f"The metric {name!r} reads no data, so it cannot name a split.")
            programs.append(tracing.trace(lambda p, metric=metric: metric(params=p), model.params))
            if [math.prod(aval.shape) for aval in programs[-1].out_avals] != [1]:
                raise NnprobeError(f"The metric {name!r} must give one number.")
            continue

        def values(logits: jax.Array, params: Tree, y: jax.Array, metric: Any = metric) -> Any:
            result = jnp.asarray(call_on_batch(metric, logits, y, params))
            if result.shape not in ((len(y),), (len(y), 1)) and not (
                isinstance(metric, SplitMetric) or task.is_per_position(result.shape)
            ):
                raise TypeError(f"it must give a value for each example, not shape {result.shape}")
            return result

        programs += _on_batches(
            f"The metric {name!r}", "metric", metric, values, task, model, sizes, largest_split
        )
    if not metrics:
        return None
    ordered = dict(sorted(metrics.items()))
    built_in = {n: metric.name for n, metric in ordered.items() if isinstance(metric, SplitMetric)}
    key = tuple((name, built_in.get(name) or id(metric)) for name, metric in ordered.items())
    described = Description(", ".join(ordered), built_in)
    if programs:
        described = dataclasses.replace(_opaque(described.name, programs), arguments=built_in)
    return Setting(ordered, described, key)


def _on_batches(
    subject: str,
    kind: str,
    user: Callable,
    function: Callable,
    task: Task,
    model: Adapter,
    sizes: Sequence[int],
    largest_split: int,
) -> list[Any]:
    """``function(logits, params, y)``, traced for each size of batch, and tried on a split."""

    def logits(examples: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((examples, *model.output_shape), np.float32)

    def traced(examples: int) -> Any:
        return tracing.trace(function, logits(examples), model.params, task.label_shape(examples))

    labels = task.label_shape(1)
    jax.eval_shape(task.for_user, logits(1), labels)
    try:
        # (example,) against (example, 1) would silently compare every example with every other.
        with jax.numpy_rank_promotion("raise" if labels.shape == (1, 1) else "allow"):
            if sizes[0] == model.outputs:  # In a square, labels would pass for one-hot rows.
                traced(model.outputs + 1)
            *programs, on_split = map(traced, [*sizes, largest_split])
    except (TypeError, ValueError, AssertionError) as error:
        shapes = [
            f"example, {', '.join(map(str, a.shape[1:]))}".strip() for a in (logits(1), labels)
        ]
        raise NnprobeError(
            f"{subject} is called as {kind}(logits, y), with logits of shape ({shapes[0]}) and y "
            f"as {labels.dtype} of shape ({shapes[1]}), and is given params if it declares them. "
            f"That failed: {error}"
        ) from error
    values = max((v.aval.size for eqn in on_split.eqns for v in eqn.outvars), default=0)
    is_by_block = not Measures(model, task, Scaling(), user).needs_whole_split
    if values > _MOST_VALUES and not is_by_block:
        raise NnprobeError(
            f"{subject} is scored on a whole split in one call, and for {largest_split:,} examples "
            f"it makes an array of {values:,} values. Use fewer examples, or a named loss with a "
            "penalty that the module sows. For tokens, give a value for each position."
        )
    return programs


def _opaque(name: str, programs: Sequence[Any]) -> Description:
    return Description(name, opaque=True, computes=tracing.fingerprint(programs))


def _inputs(model: Adapter, size: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((size, *model.input_shape), np.float32)


@functools.cache
def _library_factory(name: str) -> Any:
    """A function of that name that makes an optimizer from a learning rate."""
    found = (getattr(library, name, None) for library in _LIBRARIES)
    functions = (each for each in found if inspect.isfunction(each))
    return next((f for f in functions if "learning_rate" in inspect.signature(f).parameters), None)
