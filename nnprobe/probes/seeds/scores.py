"""A sweep's scores over seeds: through training, and against an axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from nnprobe.checks import choose
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.probes.seeds.sampling import interval_note
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.members import (
    measured_scores,
    ok_seed_pairs,
    target_names,
)
from nnprobe.probes.shared.notes import over_seeds
from nnprobe.results.display import guessing_note
from nnprobe.results.intervals import Interval
from nnprobe.results.metrics import with_errors
from nnprobe.results.stack import Stack, unknown_metric
from nnprobe.results.sweep import Sweep


class Curve(NamedTuple):
    """One configuration's learning curves.

    Attributes:
        axes: Its values on the axes that vary.
        epochs: The epochs done at each row of the history, which may be fractions.
        metrics: Each metric's mean and interval over the seeds that were still training.
        seeds: How many members are ``ok``.
        diverged: How many are not.
        steps: The training step of each row.
        values: Each ``ok`` member's own curves, which are NaN once it has stopped.
        members: Their seeds.
        guessing: For each accuracy or error rate, what always guessing the commonest class scores.
        beats_guessing: For each of those, whether the trained members' mean is better.

    Example:
        >>> curve = nnp.curves(seeds).lines[0]
        >>> curve.epochs.tolist(), curve.values["train_loss"].shape
        ([1, 2, 3], (4, 3))
    """

    axes: dict[str, Any]
    epochs: Float[np.ndarray, " row"]
    metrics: dict[str, Interval]
    seeds: int
    diverged: int
    steps: Int[np.ndarray, " row"]
    values: dict[str, Float[np.ndarray, "seed row"]]
    members: Int[np.ndarray, " seed"]
    guessing: dict[str, float]
    beats_guessing: dict[str, bool | None]


@dataclass(frozen=True, eq=False, repr=False)
class Curves(ShownAsFigure):
    """What `curves` returns.

    Attributes:
        lines: A `Curve` for each configuration.
        note: What the intervals are over, in words.
        guessing_note: What guessing scores, in words.
        targets: The names of a regression's targets, where they are known.

    Example:
        >>> [curve.axes for curve in nnp.curves(sweep).lines]
        [{'width': 8}, {'width': 16}]
    """

    figure = "curves"

    lines: tuple[Curve, ...]
    note: str
    guessing_note: str
    targets: tuple[str, ...] | None


class ScorePoint(NamedTuple):
    """One configuration's final scores.

    Attributes:
        at: Its value on the axis, or None where the axis does not apply.
        values: Each ``ok`` member's score.
        interval: Their mean, with its 95% interval.
        diverged: How many members were left out.
        guessing: What always guessing the commonest class scores, or NaN.
        beats_guessing: Whether the mean is better than that. None if that is unknown.

    Example:
        >>> [point.at for point in nnp.scores(sweep).lines[0].points]
        [8, 16]
    """

    at: Any
    values: Float[np.ndarray, " seed"]
    interval: Interval
    diverged: int
    guessing: float
    beats_guessing: bool | None


class ScoreLine(NamedTuple):
    """One metric along the axis.

    Attributes:
        axes: The values of the other axes, which stay fixed.
        metric: The metric's name.
        points: A `ScorePoint` for each configuration on the line.

    Example:
        >>> nnp.scores(sweep).lines[0].metric
        'test_accuracy'
    """

    axes: dict[str, Any]
    metric: str
    points: tuple[ScorePoint, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Scores(ShownAsFigure):
    """What `scores` returns.

    Attributes:
        axis: The axis that the lines run along. None for a sweep of one configuration.
        lines: A `ScoreLine` for each metric and each setting of the other axes.
        members: How many members the sweep has.
        diverged: How many of them were left out.
        note: What the intervals are over, and the first metric's sampling error and guessing.
        targets: The names of a regression's targets, where they are known.

    Example:
        >>> nnp.scores(sweep).axis
        'width'
    """

    figure = "accuracy"

    axis: str | None
    lines: tuple[ScoreLine, ...]
    members: int
    diverged: int
    note: str
    targets: tuple[str, ...] | None


def curves(sweep: Sweep, metric: str | Sequence[str] | None = None) -> Curves:
    """Learning curves: each seed's own, and their mean with its interval.

    Args:
        sweep: Any sweep with a history.
        metric: One or more columns of ``sweep.history``, or error rates such as
            ``"validation_error"``. By default all that were recorded.

    Returns:
        The curves of each configuration, by step and by epoch.

    Example:
        >>> list(nnp.curves(sweep, "validation_error").lines[0].metrics)
        ['validation_error']
    """
    varying = varying_axes(sweep)
    recorded = [[n for n in s.curves if _has_values(s, s.curve(n))] for s in sweep.stacks]
    if not any(recorded):
        raise NotApplicable(
            "There are no curves: these networks have no history, or diverged before its first row."
        )
    known = list(dict.fromkeys(name for names in recorded for name in names))
    wanted = known if metric is None else _checked(metric, known)
    lines = []
    for stack, names in zip(sweep.stacks, recorded, strict=True):
        ok = ~stack.members.diverged
        history = {name: stack.curve(name) for name in wanted if name in with_errors(names)}
        guessing = {n: share for n in history if not np.isnan(share := stack.guessed(n))}
        lines.append(
            Curve(
                axes={name: value for name, value in stack.axes.items() if name in varying},
                epochs=stack.epochs,
                metrics={name: stack.interval(values, name) for name, values in history.items()},
                seeds=int(ok.sum()),
                diverged=int((~ok).sum()),
                steps=stack.steps,
                values={name: values[ok] for name, values in history.items()},
                members=stack.members.seeds[ok],
                guessing=guessing,
                beats_guessing={name: stack.beats_guessing(name) for name in guessing},
            )
        )
    note = over_seeds(ok_seed_pairs(sweep))
    stopped = (np.isnan(values) for line in lines for values in line.values.values())
    if any((gaps.any(0) & ~gaps.all(0)).any() for gaps in stopped):
        note += " A mean is over the seeds that had not stopped yet."
    shown = max((name for line in lines for name in line.guessing), default="")  # Validation's.
    guessing_text = guessing_note(sweep.stacks, shown, "{:.1%}")
    return Curves(tuple(lines), note, guessing_text, target_names(sweep))


def scores(
    sweep: Sweep,
    axis: str | None = None,
    metric: str | Sequence[str] | None = None,
    *,
    data: Dataset | None = None,
) -> Scores:
    """Final scores against an axis, with a line for each setting of the other axes.

    Args:
        sweep: Any scored sweep.
        axis: An axis, or ``"parameters"``. Of the axes that vary and that every configuration has,
            the default is ``width``, or else the first.
        metric: One or more of ``sweep.metrics``, or error rates such as ``"test_error"``. By
            default that of `Sweep.summary`.
        data: The data that it was scored on, for a regression's `sampling_error`.

    Returns:
        Each configuration's scores, with their mean and its 95% interval.

    Example:
        >>> narrow, wide = nnp.scores(sweep, "width", "test_error").lines[0].points
        >>> bool(wide.interval.mean < narrow.interval.mean)
        True
    """
    varying = varying_axes(sweep)
    by_width = "width" in varying and _all_have(sweep, "width")
    along = "width" if by_width else next(iter(varying), None)
    if axis is not None and axis != "parameters":
        along = choose("axis", axis, {name: name for name in [*sweep.axes, "parameters"]})
    names, lines = _listed(metric or sweep.default_metric), []
    for name in names:
        grouped: dict[tuple, dict[tuple[Stack, Any], ScorePoint]] = {}
        for stack, values in zip(sweep.stacks, measured_scores(sweep, name), strict=True):
            lost, summary = stack.members.diverged, stack.interval(values, name)
            guess = stack.guessed(name), stack.beats_guessing(name)
            # A configuration that ignores an axis, as a linear model does width, has many points.
            for coordinates in stack.coordinates:
                others = tuple(
                    (n, coordinates[n]) for n in varying if n != along and n in coordinates
                )
                at = stack.parameters if axis == "parameters" else coordinates.get(along or "")
                point = ScorePoint(at, values[~lost], summary, int(lost.sum()), *guess)
                grouped.setdefault(others, {})[stack, at] = point
        lines += [ScoreLine(dict(key), name, tuple(on.values())) for key, on in grouped.items()]
    notes = (
        interval_note(sweep, data, metric=names[0]),
        guessing_note(sweep.stacks, names[0], "{:.1%}"),
    )
    return Scores(
        axis=axis or along,
        lines=tuple(lines),
        members=len(sweep),
        diverged=sum(int(stack.members.diverged.sum()) for stack in sweep.stacks),
        note=" ".join(filter(None, notes)),
        targets=target_names(sweep),
    )


def varying_axes(sweep: Sweep) -> list[str]:
    """The axes that tell the configurations apart, with those that all of them have first.

    One width beside a linear model only repeats the axis of models, and is left out.
    """
    if not isinstance(sweep, Sweep):
        raise NnprobeError(f"Scores over seeds come from a Sweep, not a {type(sweep).__name__}.")
    points = [coordinates for stack in sweep.stacks for coordinates in stack.coordinates]

    def settings(names: Sequence[str]) -> int:
        return len({tuple(point.get(name) for name in names) for point in points})

    names = [name for name in sweep.axes if len({p[name] for p in points if name in p}) > 1]
    if settings(names) < settings(sweep.axes):
        names = [name for name in sweep.axes if settings([name]) > 1]
    return sorted(names, key=lambda name: not _all_have(sweep, name))


def _all_have(sweep: Sweep, axis: str) -> bool:
    return all(axis in point for stack in sweep.stacks for point in stack.coordinates)


def _has_values(stack: Stack, values: np.ndarray) -> bool:
    return not np.isnan(values[~stack.members.diverged]).all()


def _checked(metric: str | Sequence[str], known: list[str]) -> list[str]:
    for name in _listed(metric):
        if name not in with_errors(known):
            raise unknown_metric(name, known)
    return _listed(metric)


def _listed(metric: str | Sequence[str]) -> list[str]:
    return [metric] if isinstance(metric, str) else list(metric)
