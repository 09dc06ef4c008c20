"""From `train`'s arguments to the distinct configurations that they describe."""

import dataclasses
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import numpy as np

from nnprobe.checks import choose, whole_number
from nnprobe.data.scaling import Scaling, default_scaling, resolve_scaling, standard_targets
from nnprobe.errors import NnprobeError
from nnprobe.models.description import is_plain
from nnprobe.models.mlp import MLP
from nnprobe.models.outputs import OUTPUTS
from nnprobe.results import forward
from nnprobe.results.axes import same
from nnprobe.results.stack import Members, Stack
from nnprobe.training import identity, parts
from nnprobe.training.grid import Point, axis_values, check_names, grid, is_axis, labelled, points
from nnprobe.training.losses import Loss
from nnprobe.training.optimizers import adam_l2
from nnprobe.training.start import Origin
from nnprobe.training.step import default_output
from nnprobe.training.task import Task

_LEAST_EPOCHS, _LEAST_STEPS = 10, 2000


@dataclass(frozen=True)
class Request:
    """`train`'s arguments that say what to compute. None leaves the choice to the defaults."""

    model: Any
    optimizer: Any
    seeds: np.ndarray | None
    epochs: int | None
    batch_size: Any
    loss: Any
    output: str | None
    scaling: str | Scaling | None
    snapshots: Any
    precision: str


@dataclass(frozen=True)
class Recipe:
    """How a configuration learns. ``optimizer`` still lacks the arguments that `train` gives."""

    optimizer: Point
    loss: Loss
    batch_size: int


@dataclass(frozen=True, eq=False)
class Configuration:
    """One row of the summary, before it is trained.

    Configurations with the same ``program`` share one compiled step, and differ only in the
    optimizer's ``traced`` arguments. ``start`` holds weights to start from: a row for each seed,
    or one for all.
    """

    places: list[Mapping[str, Any]]
    model: nn.Module
    recipe: Recipe
    optimizer: Point
    scaling: Scaling
    target_scaling: Scaling | None
    output: str
    seeds: np.ndarray
    settings: dict[str, Any]
    start: Members | None
    traced: tuple[str, ...] = ()
    program: str = ""

    def start_for(self, seeds: np.ndarray) -> Members | None:
        """The rows of ``start`` for some of the seeds."""
        if self.start is None:
            return None
        rows = np.argsort(self.seeds)[np.searchsorted(np.sort(self.seeds), seeds)]
        return self.start.take(np.minimum(rows, len(self.start.seeds) - 1))

    def stack(self, task: Task, members: Members) -> Stack:
        """The results for this configuration."""
        data = task.data
        return Stack(
            tuple(self.places),
            self.model,
            data.input_shape,
            data.classes,
            data.features,
            self.scaling,
            self.output,
            task.validation_indices,
            self.settings,
            members,
            self.recipe,
            self.target_scaling,
        )


@dataclass
class _Planner:
    task: Task
    request: Request
    epochs: int
    known: dict[Any, Any] = field(default_factory=dict)

    def once(self, key: Any, compute: Any, *args: Any) -> Any:
        """Tracing takes tens of milliseconds, and a grid repeats each part many times."""
        if key not in self.known:
            self.known[key] = compute(*args)
        return self.known[key]

    def configuration(
        self, place: Mapping[str, Any], point: Point, recipe: Recipe, origin: Origin | None
    ) -> Configuration:
        task, request, shape = self.task, self.request, self.task.data.input_shape
        per_epoch = -(-task.examples // recipe.batch_size)
        supplied = {"outputs": task.outputs, "total_steps": per_epoch * self.epochs}
        built = (id(point), supplied["total_steps"] if point.wants("total_steps") else None)
        model = self.once(("model", built), lambda: point.model(**supplied))
        shapes = forward.shapes(model, shape)
        output = _output(request.output or (origin and origin.output), shapes.outputs, task)
        optimizer = recipe.optimizer.supplied(**supplied)
        scaling = self.once("scaling", _scaling, request.scaling, task)
        if origin is not None:
            scaling = origin.scaling_for(task, None if request.scaling is None else scaling)
        targets = origin.network.target_scaling if origin else self._target_scaling(recipe.loss)
        scalings = filter(None, (scaling, targets))
        settings = {
            **task.settings,
            "model": self.once(("settings", built), parts.model_settings, model, shape),
            "optimizer": parts.optimizer_settings(optimizer, shapes.params),
            "loss": parts.loss_settings(
                recipe.loss, shapes.outputs, output, regression=task.regression
            ),
            "batch_size": recipe.batch_size,
            "output": output,
            "scaling": identity.of_arrays([a for s in scalings for a in (s.offset, s.scale)]),
            "precision": request.precision,
            "epochs": self.epochs,
            "steps_per_epoch": per_epoch,
            "scheduled": point.wants("total_steps") or recipe.optimizer.wants("total_steps"),
            "snapshots": _snapshots(request.snapshots, per_epoch, self.epochs),
            "start": origin and origin.fingerprint,
            "earlier_epochs": origin.epochs if origin else 0,
        }
        seeds = request.seeds
        if seeds is None:
            seeds = origin.seeds if origin else np.arange(8, dtype=np.int32)
        start = origin.members_for(seeds, settings) if origin else None
        settings = json.loads(json.dumps(settings))
        return Configuration(
            [place], model, recipe, optimizer, scaling, targets, output, seeds, settings, start
        )

    def _target_scaling(self, loss: Loss) -> Scaling | None:
        """A user's loss may read the logits as anything, such as a rate's logarithm."""
        if (
            self.task.regression
            and not callable(loss)
            and self.request.scaling in (None, "standard")
        ):
            return self.once("targets", standard_targets, self.task.y[: self.task.examples])
        return None

    def with_program(self, plan: Configuration, swept: set[str]) -> Configuration:
        """Find which of the optimizer's swept numbers can be traced."""
        point, settings = plan.optimizer, plan.settings
        numbers = [name for name in sorted(swept) if _suits_float32(point.arguments.get(name))]
        params = forward.shapes(plan.model, self.task.data.input_shape).params
        shared = ("model", "loss", "batch_size", "output", "scaling")
        carries_on = bool(plan.start and plan.start.optimizer)
        rest = json.dumps([carries_on, *(settings[name] for name in shared)])

        def key(varying: Sequence[str]) -> str:
            fixed = {n: v for n, v in point.arguments.items() if n not in varying}
            values = {n: repr(v) if is_plain(v) else id(v) for n, v in fixed.items()}
            return f"{rest} {id(point.factory or point.ready)} {values}"

        traced = self.once(("traced", key(numbers)), parts.traceable, point, numbers, params)
        return dataclasses.replace(plan, traced=traced, program=key(traced))


def _suits_float32(value: Any) -> bool:
    """A decay such as 0.99999 does not: the optimizer uses 1 minus it, which loses its digits."""
    return type(value) in (int, float) and not 0.99 < value < 1


def configurations(
    task: Task, request: Request, origins: Sequence[Origin] | None
) -> list[Configuration]:
    """Every combination of the axes, with identical ones merged."""
    combinations = list(_combinations(task, request, origins))
    largest = max(recipe.batch_size for _, _, recipe, _ in combinations)
    enough = -(-_LEAST_STEPS // -(-task.examples // largest))
    planner = _Planner(task, request, request.epochs or max(_LEAST_EPOCHS, enough))
    distinct: dict[str, Configuration] = {}
    for place, point, recipe, origin in combinations:
        plan = planner.configuration(place, point, recipe, origin)
        key = repr([point.alternative, recipe.optimizer.alternative, _essence(plan.settings)])
        first = distinct.setdefault(key, plan)
        if place not in first.places:
            first.places.append(place)
    plans = list(distinct.values())
    last = max(plan.settings["steps_per_epoch"] for plan in plans) * planner.epochs
    if not isinstance(request.snapshots, str | None) and max(request.snapshots, default=0) > last:
        raise NnprobeError(
            f"A snapshot at step {max(request.snapshots):,} cannot be kept: training ends after "
            f"{last:,} steps."
        )
    swept = {
        name
        for plan in plans
        for name, value in plan.optimizer.place.items()
        if isinstance(value, float) or name == "learning_rate"
    }
    return [planner.with_program(plan, swept) for plan in plans]


def _combinations(task: Task, request: Request, origins: Sequence[Origin] | None) -> Any:
    """``(place, model, recipe, origin)`` for every point of the sweep."""
    models = points(MLP() if request.model is None else request.model, "model")
    if origins is None:
        recipes = _recipes(task, request, None)
        check_names(
            {name for model in models for name in model.place},
            {name for place, _ in recipes for name in place},
        )
        for model, (place, recipe) in itertools.product(models, recipes):
            yield {**model.place, **place}, model, recipe, None
        return
    given = [] if request.model is None else models
    built = [m.model(outputs=task.outputs, total_steps=1) for m in given]
    for origin in origins:
        origin.check(task, built)
        model = Point({}, origin.model)
        agreeing = [
            (place, recipe)
            for place, recipe in _recipes(task, request, origin)
            if all(same(origin.place.get(name, value), value) for name, value in place.items())
        ]
        if not agreeing:
            raise NnprobeError(
                f"start has members with {dict(origin.place)}, and the new axes of the same name "
                "do not include these values. Narrow it with select(), or give a single value."
            )
        for place, recipe in agreeing:
            yield {**origin.place_beside(place, request), **place}, model, recipe, origin


def _recipes(task: Task, request: Request, origin: Origin | None) -> list[tuple[dict, Recipe]]:
    default = Recipe(
        points(grid(adam_l2, learning_rate=1e-3, l2=1e-3), "optimizer")[0],
        "squared_error" if task.regression else "cross_entropy",
        128,
    )
    if origin is not None:
        default = Recipe(*origin.recipe(default, request))
    given = request.optimizer
    optimizers = [default.optimizer] if given is None else points(given, "optimizer")
    losses = _axis("loss", default.loss if request.loss is None else request.loss)
    size = default.batch_size if request.batch_size is None else request.batch_size
    sizes = _axis("batch_size", size)
    check_names({n for point in optimizers for n in point.place}, losses[0][0], sizes[0][0])
    return [
        ({**point.place, **at_loss, **at_size}, Recipe(point, loss, whole_number("batch_size", n)))
        for point, (at_loss, loss), (at_size, n) in itertools.product(optimizers, losses, sizes)
    ]


def _axis(name: str, value: Any) -> list[tuple[dict[str, Any], Any]]:
    if not is_axis(value):
        return [({}, value)]
    return [({name: text}, item) for text, item in labelled(axis_values(name, value))]


def _output(output: Any, outputs: int, task: Task) -> str:
    one_unit = outputs == 1 and task.outputs == 2 and not task.regression
    if outputs != task.outputs and not one_unit:
        raise NnprobeError(
            f"The model has {outputs} output units, but the data has {task.outputs} "
            f"{'targets' if task.regression else 'classes'}. A field or argument named 'outputs' "
            "is filled in from the data when it is left out."
        )
    output = output or default_output(outputs, regression=task.regression)
    choose("output", output, OUTPUTS)
    if task.regression and output != "linear":
        raise NnprobeError(f"Real-valued targets need output='linear', not {output!r}.")
    if one_unit and output == "softmax":
        raise NnprobeError("Softmax over one output unit is always 1. Use output='sigmoid'.")
    return output


def _scaling(scaling: str | Scaling | None, task: Task) -> Scaling:
    if scaling is None:
        scaling = default_scaling(task.training_inputs, truth_table=task.data.is_truth_table)
    resolved = resolve_scaling(scaling, task.training_inputs)
    resolved.check_fits(task.data.input_shape)
    return resolved


def _snapshots(steps: Any, per_epoch: int, epochs: int) -> list[int]:
    if steps is None:
        return []
    if isinstance(steps, str) and steps == "epochs":
        return list(range(0, per_epoch * epochs + 1, per_epoch))
    if isinstance(steps, str) and steps == "log":
        steps = [0, *(round(2 ** (quarter / 4)) for quarter in range(4 * 32))]
    if np.ndim(steps) != 1:
        raise NnprobeError(f"snapshots is a list of steps, 'epochs' or 'log', not {steps!r}.")
    chosen = {whole_number("A snapshot's step", step, least=0) for step in steps}
    return sorted(step for step in chosen if step <= per_epoch * epochs)


def _essence(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, less the names and arguments that leave the computation as it is."""
    model, optimizer, loss = (settings[part] for part in ("model", "optimizer", "loss"))
    return {
        **settings,
        "model": (model["computes"], model["starts"]),
        "optimizer": optimizer["computes"],
        "loss": loss.get("computes", loss["name"]),
    }
