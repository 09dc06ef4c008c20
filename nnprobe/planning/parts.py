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

from nnprobe.errors import NnprobeError
from nnprobe.models import description, tracing
from nnprobe.models.adapter import Adapter, seed_key
from nnprobe.models.losses import Loss
from nnprobe.models.measures import call_on_batch, reads_only_params
from nnprobe.models.task import Head, TargetHead
from nnprobe.planning.configuration import Setting
from nnprobe.results import metrics as metric_names
from nnprobe.results.coordinates import label
from nnprobe.results.grid import GridPoint
from nnprobe.training import optimizers
from nnprobe.training.augmentation import Augmentation
from nnprobe.training.optimizer import Optimizer
from nnprobe.trees import Tree

_SEED = jax.ShapeDtypeStruct((), np.int32)
_LIBRARIES = (optimizers, optax, optax.contrib)


def model_part(model: Adapter, sizes: Sequence[int]) -> Setting[Adapter]:
    """``sizes`` are those of the batches that it will see."""
    if not jax.tree.leaves(model.params):
        raise NnprobeError(f"{model.name} has no parameters to train.")
    described = description.describe(model.module)
    if model.is_declared:
        return Setting(model, described, id(model))
    model.check_mode()

    starts = tracing.fingerprint([tracing.trace(lambda seed: model.init(seed_key(seed)), _SEED)])
    passes = passes_fingerprint(model, sizes)
    return Setting(
        model, described | {"computes": starts and passes and starts + passes}, id(model)
    )


def passes_fingerprint(model: Adapter, sizes: Sequence[int]) -> str | None:
    """A hash of what a model computes in evaluation, and in training on batches of these sizes."""

    def gradient(params: Tree, state: Tree, x: jax.Array, seed: jax.Array) -> Any:
        def total(params: Tree) -> tuple[jax.Array, Tree]:
            logits, new_state, penalty = model.apply_in_training(params, state, x, seed_key(seed))
            return logits.sum() + penalty, new_state

        return jax.value_and_grad(total, has_aux=True)(params)

    batches = [_inputs(model, size) for size in sizes]
    programs = [tracing.trace(gradient, model.params, model.state, x, _SEED) for x in batches]
    return tracing.fingerprint([model.graph.program, *programs])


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
    described = {
        "name": name,
        "arguments": plain,
        "opaque": not is_known or len(plain) < len(arguments),
        "computes": optimizer.fingerprint,
    }
    return Setting(optimizer, described, optimizer.structure)


def rebuilt_optimizer(described: Mapping[str, Any]) -> GridPoint | None:
    """The optimizer that a description stands for, if it is one of Optax's or of ours."""
    factory = None if described["opaque"] else _library_factory(described["name"])
    return factory and GridPoint({}, factory=factory, arguments=described["arguments"])


def same_optimizer(saved: Mapping[str, Any], asked: Setting[Optimizer], model: Adapter) -> bool:
    """Whether a saved optimizer can be shown to be the one asked for, also after an upgrade."""
    own = asked.description
    if own["computes"] is not None and saved.get("computes") == own["computes"]:
        return True
    arguments = {name: label(value) for name, value in saved["arguments"].items()}
    declared = not saved["opaque"] and not own["opaque"]
    if declared and (saved["name"], arguments) == (own["name"], own["arguments"]):
        return True
    point = rebuilt_optimizer(saved)
    return (
        point is not None and Optimizer(point.build(), model.params).fingerprint == own["computes"]
    )


def loss_part(loss: Loss, head: Head, model: Adapter, sizes: Sequence[int]) -> Setting[Loss]:
    """A named loss, or a user's function."""
    if not callable(loss):
        head.check_loss(loss)
        return Setting(loss, {"name": loss, "arguments": {}, "opaque": False}, loss)

    def mean(logits: jax.Array, params: Tree, y: jax.Array) -> jax.Array:
        return jnp.mean(call_on_batch(loss, logits, y, params))

    function = jax.value_and_grad(mean, (0, 1))
    programs = _on_batches("The loss", "loss", function, head, model, [*sizes, 1])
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
    described = {"name": "augmentation", "arguments": dataclasses.asdict(augment), "opaque": False}
    return Setting(augment, described, augment)


def metrics_part(
    metrics: Mapping[str, Callable], head: Head, model: Adapter, sizes: Sequence[int]
) -> Setting[Mapping[str, Callable]] | None:
    """The user's metrics, in the order of their names."""
    programs = []
    for name, metric in sorted(metrics.items(), key=str):
        if not isinstance(name, str) or not callable(metric):
            raise NnprobeError(f"metrics is a dict from names to functions, but has {name!r}.")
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
            if result.shape not in ((len(y),), (len(y), 1)):
                raise TypeError(f"it must give a value for each example, not shape {result.shape}")
            return result

        programs += _on_batches(f"The metric {name!r}", "metric", values, head, model, sizes)
    if not metrics:
        return None
    ordered = dict(sorted(metrics.items()))
    key = tuple((name, id(metric)) for name, metric in ordered.items())
    return Setting(ordered, _opaque(", ".join(ordered), programs), key)


def _on_batches(
    subject: str, kind: str, function: Callable, head: Head, model: Adapter, sizes: Sequence[int]
) -> list[Any]:
    """``function(logits, params, y)``, traced for each size of batch."""
    outputs, regression = model.outputs, isinstance(head, TargetHead)

    def traced(rows: int) -> Any:
        logits = jax.ShapeDtypeStruct((rows, outputs), np.float32)
        y = logits if regression else jax.ShapeDtypeStruct((rows,), np.int32)
        return tracing.trace(function, logits, model.params, y)

    try:
        # (example,) against (example, 1) would silently compare every example with every other.
        with jax.numpy_rank_promotion("raise" if regression and outputs == 1 else "allow"):
            if sizes[0] == outputs:  # In a square, labels would pass for one-hot rows.
                traced(outputs + 1)
            return list(map(traced, sizes))
    except (TypeError, ValueError, AssertionError) as error:
        raise NnprobeError(
            f"{subject} is called as {kind}(logits, y), with logits of shape (example, {outputs}) "
            f"and y {'of the same shape' if regression else 'as integers of shape (example,)'}, "
            f"and is given params if it declares them. That failed: {error}"
        ) from error


def _opaque(name: str, programs: Sequence[Any]) -> dict[str, Any]:
    return {
        "name": name,
        "arguments": {},
        "opaque": True,
        "computes": tracing.fingerprint(programs),
    }


def _inputs(model: Adapter, size: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((size, *model.input_shape), np.float32)


@functools.cache
def _library_factory(name: str) -> Any:
    """A function of that name that makes an optimizer from a learning rate."""
    found = (getattr(library, name, None) for library in _LIBRARIES)
    functions = (each for each in found if inspect.isfunction(each))
    return next((f for f in functions if "learning_rate" in inspect.signature(f).parameters), None)
