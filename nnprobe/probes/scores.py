"""A sweep's scores over seeds: epoch by epoch, and against an axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from nnprobe.checks import choose
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.probes.display import ShownAsFigure
from nnprobe.probes.members import ok_seed_pairs, target_names
from nnprobe.probes.notes import over_seeds
from nnprobe.probes.sampling import interval_note
from nnprobe.results.intervals import Interval, interval
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep


class Curve(NamedTuple):
    """One configuration: each metric's interval over its ``ok`` seeds, by epoch."""

    axes: dict[str, Any]
    epochs: Int[np.ndarray, " epoch"]
    metrics: dict[str, Interval]
    seeds: int
    diverged: int
    steps: Int[np.ndarray, " row"]
    values: dict[str, Float[np.ndarray, "seed row"]]
    members: Int[np.ndarray, " seed"]


@dataclass(frozen=True, eq=False, repr=False)
class Curves(ShownAsFigure):
    """A `Curve` for each configuration, with the axes that tell them apart."""

    figure = "curves"

    lines: tuple[Curve, ...]
    note: str
    targets: tuple[str, ...] | None


class ScorePoint(NamedTuple):
    """One configuration at ``at`` on the axis, which is None where the axis does not apply."""

    at: Any
    values: Float[np.ndarray, " seed"]
    interval: Interval
    diverged: int


class ScoreLine(NamedTuple):
    """One metric along the axis, while the other ``axes`` stay fixed."""

    axes: dict[str, Any]
    metric: str
    points: tuple[ScorePoint, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Scores(ShownAsFigure):
    """``lines`` along ``axis``, which is None for a sweep of one configuration."""

    figure = "accuracy"

    axis: str | None
    lines: tuple[ScoreLine, ...]
    members: int
    diverged: int
    note: str
    targets: tuple[str, ...] | None


def curves(sweep: Sweep, metric: str | Sequence[str] | None = None) -> Curves:
    """Learning curves of the named metrics, by default the losses and accuracies recorded."""
    varying, lines = _varying(sweep), []
    for stack in sweep.stacks:
        members = stack.members
        ok, history = ~members.diverged, _recorded(members.history, members.diverged)
        names = [n for n in history if not n.endswith("error")] if metric is None else _list(metric)
        lines.append(
            Curve(
                {name: value for name, value in stack.axes.items() if name in varying},
                stack.epochs,
                {name: interval(choose("metric", name, history)[ok]) for name in names if ok.any()},
                int(ok.sum()),
                int((~ok).sum()),
                stack.steps,
                {name: history[name][ok] for name in names if ok.any()},
                members.seeds[ok],
            )
        )
    if not any(line.metrics and len(line.epochs) for line in lines):
        raise NotApplicable("There are no curves: no member finished an epoch without diverging.")
    return Curves(tuple(lines), over_seeds(ok_seed_pairs(sweep)), target_names(sweep))


def scores(
    sweep: Sweep,
    axis: str | None = None,
    metric: str | Sequence[str] | None = None,
    *,
    data: Dataset | None = None,
) -> Scores:
    """Final scores against an axis or ``"parameters"``, with a line for the other axes' values.

    The default axis is ``width``, else the first that varies, and the default metric that of
    `Sweep.summary`. ``"test_error"`` and its like are one minus the accuracy.
    """
    varying = _varying(sweep)
    along = "width" if "width" in varying else next(iter(varying), None)
    if axis is not None and axis != "parameters":
        along = choose("axis", axis, {name: name for name in [*sweep.axes, "parameters"]})
    lines = []
    for name in _list(metric or sweep.summary().attrs["metric"]):
        grouped: dict[tuple, dict[tuple[Stack, Any], ScorePoint]] = {}
        for stack in sweep.stacks:
            diverged = stack.members.diverged
            values = np.empty(0)
            if not diverged.all():
                values = choose("metric", name, _recorded(stack.members.scores, diverged))[
                    ~diverged
                ]
            # A configuration that ignores an axis, as a linear model does width, has many places.
            for place in stack.coordinates:
                others = tuple((n, place[n]) for n in varying if n != along and n in place)
                at = stack.parameters if axis == "parameters" else place.get(along or "")
                point = ScorePoint(at, values, interval(values), int(diverged.sum()))
                grouped.setdefault(others, {})[stack, at] = point
        lines += [
            ScoreLine(dict(key), name, tuple(found.values())) for key, found in grouped.items()
        ]
    diverged_count = sum(int(stack.members.diverged.sum()) for stack in sweep.stacks)
    return Scores(
        axis or along,
        tuple(lines),
        len(sweep),
        diverged_count,
        interval_note(sweep, data, metric=lines[0].metric),
        target_names(sweep),
    )


def _varying(sweep: Sweep) -> list[str]:
    if not isinstance(sweep, Sweep):
        raise NnprobeError(f"Scores over seeds come from a Sweep, not a {type(sweep).__name__}.")
    places = [place for stack in sweep.stacks for place in stack.coordinates]
    return [name for name in sweep.axes if len({place.get(name) for place in places}) > 1]


def _recorded(metrics: Mapping[str, np.ndarray], diverged: np.ndarray) -> dict[str, np.ndarray]:
    """The metrics that were measured, with an error rate beside each accuracy."""
    found = {name: v for name, v in sorted(metrics.items()) if not np.isnan(v[~diverged]).all()}
    errors = {n.replace("accuracy", "error"): 1 - v for n, v in found.items() if "accuracy" in n}
    return found | errors


def _list(metric: str | Sequence[str]) -> list[str]:
    return [metric] if isinstance(metric, str) else list(metric)
