"""From `train`'s arguments to the distinct configurations that they describe."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import optax

from nnprobe.errors import NnprobeError
from nnprobe.models import description
from nnprobe.planning import masks, transfer
from nnprobe.planning.builder import Builder, Choice
from nnprobe.planning.configuration import Configuration
from nnprobe.planning.request import Request
from nnprobe.planning.warm_start import WarmStart, warm_starts
from nnprobe.results.coordinates import same
from nnprobe.results.grid import GridPoint, check_names, identity, points, values
from nnprobe.results.metrics import SPLITS
from nnprobe.results.settings import Settings
from nnprobe.tasks.measures import reads_only_params
from nnprobe.trees import size_in_bytes

# The settings that can be axes, each with what reads its points.
_AXES: dict[str, Callable[[Any, str], list[GridPoint]]] = {
    **dict.fromkeys(("data", "model", "optimizer"), points),
    **dict.fromkeys(("loss", "augment"), functools.partial(points, is_function=True)),
    **dict.fromkeys(("batch_size", "epochs", "steps", "patience"), values),
}
_DEFAULTS = {
    "optimizer": GridPoint({}, factory=optax.adam, arguments={"learning_rate": 1e-3}),
    "batch_size": GridPoint({}, 128),
}
_INHERITED = ("optimizer", "loss", "augment", "batch_size")
_CHEAP_SNAPSHOT_BYTES = 2**27


def configurations(request: Request, saved: Sequence[Settings] = ()) -> list[Configuration]:
    """Every combination of the axes. ``saved`` holds the settings of the run that is added to."""
    distinct: dict[Hashable, Configuration] = {}
    for key, new in _every_point(request, saved):
        known = distinct.get(key, new)
        merged = {repr(each): each for each in (*known.coordinates, *new.coordinates)}
        distinct[key] = dataclasses.replace(known, coordinates=tuple(merged.values()))
    found = list(distinct.values())

    last, asked = max(each.steps for each in found), request.snapshots
    if not isinstance(asked, str | None) and max(asked, default=0) > last:
        raise NnprobeError(
            f"A snapshot at step {max(asked):,} cannot be kept: training ends after {last:,} steps."
        )
    if isinstance(asked, str) and asked == "auto" and not _snapshots_are_cheap(found, saved):
        found = [dataclasses.replace(each, snapshots=()) for each in found]
    return found


def _every_point(
    request: Request, saved: Sequence[Settings]
) -> Iterator[tuple[Hashable, Configuration]]:
    """Each point's configuration, with a key that is equal for those declared the same."""
    given, builder = _given_axes(request), Builder(request, saved)
    pruned = None if request.mask is None else warm_starts(request.mask, "mask")
    starts: Sequence[WarmStart | None] = (
        [None] if request.start is None else warm_starts(request.start)
    )
    everywhere = {
        name: each or [_default(name, s, request) for s in starts] for name, each in given.items()
    }
    for start in starts:
        axes = {name: each or [_default(name, start, request)] for name, each in given.items()}
        if start:
            axes["model"] = _start_model(start, given["model"], new_head=request.new_head)
        choices = [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]
        for choice in _agreeing(choices, start) if start else choices:
            whole = builder.configuration(choice, start, everywhere)
            if start:
                builder.check_start(start, whole, given["model"])
            for each in [whole] if pruned is None else masks.masked(whole, pruned, start):
                yield _sameness(each, start), each


def _given_axes(request: Request) -> dict[str, list[GridPoint]]:
    """Each setting's points. A setting that was left out has none."""
    given = {name: getattr(request, name) for name in _AXES}
    axes = {name: [] if spec is None else _AXES[name](spec, name) for name, spec in given.items()}
    names = [{name for point in each for name in point.coordinates} for each in axes.values()]
    check_names(*names)
    for name, metric in (request.metrics or {}).items():
        of_params = callable(metric) and reads_only_params(metric)
        columns = {name} if of_params else {f"{split}_{name}" for split in SPLITS}
        if columns & set().union(*names):
            raise NnprobeError(f"The metric {name!r} has the name of an axis. Choose another.")
    return axes


def _start_model(start: WarmStart, given: list[GridPoint], *, new_head: bool) -> list[GridPoint]:
    if new_head:
        return given or [transfer.with_open_outputs(start.network)]
    return [GridPoint({}, start.network.model)]


def _default(name: str, start: WarmStart | None, request: Request) -> GridPoint:
    carries_over = name in _INHERITED and not (name == "loss" and request.new_head)
    inherited = start.default(name) if start and carries_over else None
    return inherited or _DEFAULTS.get(name) or GridPoint({})


def _agreeing(choices: Sequence[Choice], start: WarmStart) -> list[Choice]:
    """If ``start`` has an axis of the same name, match the values in place of crossing them."""
    start_axes = start.stack.axes

    def agrees(point: GridPoint) -> bool:
        return all(
            same(start_axes.get(name, value), value) for name, value in point.coordinates.items()
        )

    found = [choice for choice in choices if all(map(agrees, choice.values()))]
    if not found:
        raise NnprobeError(
            f"start has members with {start_axes}, and the new axes of the same name do not "
            "include these values. Narrow it with select(), or give a single value."
        )
    return found


def _sameness(configuration: Configuration, start: WarmStart | None) -> Hashable:
    """Its coordinates. For a built-in model, the arguments that it uses stand in for its axes."""
    (coordinates,), model = configuration.coordinates, configuration.model.value
    if start or not description.is_built_in(model.module):
        return id(start), repr(coordinates)
    used = description.used_arguments(model.name, description.arguments(model.module))
    owners = configuration.owners
    others = {n: v for n, v in coordinates.items() if owners[n] != "model" or n == "model"}
    return model.name, repr(others), *((name, identity(value)) for name, value in used.items())


def _snapshots_are_cheap(found: Sequence[Configuration], saved: Sequence[Settings]) -> bool:
    if saved:
        return any(each.snapshots for each in saved)
    sizes = (
        len(each.snapshots) * len(each.seeds.seeds) * size_in_bytes(each.model.value.params)
        for each in found
    )
    return sum(sizes) <= _CHEAP_SNAPSHOT_BYTES
