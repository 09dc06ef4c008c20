"""What the page opens with: the axes, the metrics, and every member's scores and curves."""

import math
from collections import defaultdict
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset
from nnprobe.probes.seeds.sampling import interval_note, sampling_error
from nnprobe.probes.seeds.scores import varying_axes
from nnprobe.probes.shared.members import distinguish
from nnprobe.reporting.comparisons import comparisons
from nnprobe.reporting.regression import guessing_errors
from nnprobe.reporting.settings import model_name, selection_code, settings, value_text
from nnprobe.results import metrics
from nnprobe.results.ranking import deciding_metric, has_validation
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.results.tables import scores_or_nan
from nnprobe.tasks.choosing import data_task
from nnprobe.web.blocks import Exact

_CURVE_POINTS = 60  # Evenly spaced, and as many again on a log scale.
_BLOWN_UP = 10
_SEED_CURVES, _MOST_SEED_CURVES_EACH = 600, 64


def overview(sweep: Sweep, data: Dataset, is_elsewhere: Sequence[bool]) -> dict[str, Any]:
    """The sweep's part of the block ``index``. ``is_elsewhere`` marks scores from other data."""
    stacks, ranking = sweep.stacks, sweep.ranking()
    scored = [*sweep.metrics, *["test_error"] * ("test_accuracy" in sweep.metrics)]
    if data.is_truth_table:  # Its training and test scores are the same.
        scored = [name for name in scored if not name.startswith("train_")]
    scored = [m for m in scored if any(np.isfinite(scores_or_nan(s, m)).any() for s in stacks)]
    names = metrics.in_order([*scored, *(name for stack in stacks for name in stack.curves)])
    axes = [axis for name in varying_axes(sweep) if len((axis := _axis(sweep, name))["values"]) > 1]
    seed_curves = int(np.clip(_SEED_CURVES // len(stacks), 1, _MOST_SEED_CURVES_EACH))
    configurations = [
        {
            "name": name or model_name(stack),
            "code": code,
            "places": [_place(axes, coordinates) for coordinates in stack.coordinates],
            "settings": settings(stack),
            "parameters": stack.parameters,
            "isOnOtherData": elsewhere,
            "scores": _scores(stack, scored, None if elsewhere else data),
            "blownUp": blown_up,
            **_members(stack),
            **_curves(stack, seed_curves),
        }
        for stack, blown_up, name, code, elsewhere in zip(
            stacks,
            _blown_up(stacks),
            distinguish([s.axes for s in stacks]),
            selection_code(sweep),
            is_elsewhere,
            strict=True,
        )
    ]
    scored_data = None if any(is_elsewhere) else data
    return {
        "axes": axes,
        "configurations": configurations,
        "metrics": [_metric(sweep, scored_data, name, is_scored=name in scored) for name in names],
        "defaultMetric": sweep.default_metric,
        "ranking": ranking,
        **_ranked_by(stacks),
        "comparisons": comparisons([stacks[at] for at in ranking], scored, sweep.default_metric),
        "countsSteps": any(stack.epochs.dtype.kind == "f" for stack in stacks),
        "hasPatience": "stopped_step" in sweep.metrics,
    }


def _ranked_by(stacks: Sequence[Stack]) -> dict[str, str | None]:
    if all(stack.members.diverged.all() for stack in stacks):
        return {"rankedBy": None}
    split, word = ("validation", "validation") if has_validation(stacks) else ("train", "training")
    return {"rankedBy": word, "rankingMetric": deciding_metric(stacks, split)}


def _metric(sweep: Sweep, data: Dataset | None, name: str, *, is_scored: bool) -> dict[str, Any]:
    low, high = metrics.bounds(name)
    if any((scores_or_nan(stack, name) < low).any() for stack in sweep.stacks):
        low = -math.inf  # A user's loss may be negative.
    # A regression's sampling error takes a pass over the data, too much for every target's metrics.
    data = data if name in ("test_rmse", "test_mae", "test_r2") else None
    having = [
        stack for stack in sweep.stacks if metrics.look_up(name, stack.members.scores) is not None
    ]
    return {
        "name": name,
        "low": low,
        "high": high,
        "higherIsBetter": metrics.higher_is_better(name),
        "isScored": is_scored,
        "note": interval_note(Sweep(having), data, metric=name) if is_scored else "",
    }


def _axis(sweep: Sweep, name: str) -> dict[str, Any]:
    """An axis's values as text: numbers in their order, and others as they were given."""
    points = [coordinates for stack in sweep.stacks for coordinates in stack.coordinates]
    values = [coordinates[name] for coordinates in points if name in coordinates]
    if all(isinstance(value, Real) and not math.isnan(value) for value in values):
        values.sort()
    absent = ["–"] if len(values) < len(points) else []
    return {"name": name, "values": list(dict.fromkeys([*absent, *map(value_text, values)]))}


def _place(axes: Sequence[dict[str, Any]], coordinates: Any) -> list[int]:
    """A grid point's position along each axis."""
    return [axis["values"].index(value_text(coordinates.get(axis["name"], "–"))) for axis in axes]


def _members(stack: Stack) -> dict[str, Any]:
    members = stack.members
    diverged_at = np.full(members.diverged.sum(), np.nan)
    if "train_loss" in stack.curves and len(stack.steps):
        lost = ~np.isfinite(stack.curve("train_loss")[members.diverged])
        diverged_at = np.where(lost.any(1), stack.steps[lost.argmax(1)], np.nan)
    return {
        "seeds": members.seeds,
        "initSeeds": members.init_seeds,
        "orderSeeds": members.order_seeds,
        "areCrossed": members.are_crossed,
        "diverged": members.diverged,
        "divergedAt": diverged_at,
        "hasSnapshots": bool(members.snapshots),
    }


def _blown_up(stacks: Sequence[Stack]) -> list[np.ndarray]:
    """The members whose training loss stayed finite, but rose far above that of the calmest one.

    Only members with the same loss function are compared, and no peak counts as less than about
    the loss of guessing.
    """
    peaks, calmest = [], defaultdict[str, float](lambda: math.inf)
    losses = [stack.settings.loss.name if stack.settings else "" for stack in stacks]
    for stack, loss in zip(stacks, losses, strict=True):
        ok = ~stack.members.diverged
        curves = stack.curve("train_loss") if "train_loss" in stack.curves else np.zeros((1, 0))
        spread = np.abs(stack.task.effects_on_answers(np.ones(1))).mean()  # Of the targets, or 1.
        peak = np.fmax.reduce(curves, axis=1, initial=max(spread, spread**2))
        peaks.append(np.where(ok, peak, np.nan))
        calmest[loss] = np.fmin.reduce(peaks[-1], initial=calmest[loss])
    return [peak > _BLOWN_UP * calmest[loss] for peak, loss in zip(peaks, losses, strict=True)]


def _scores(stack: Stack, names: Sequence[str], data: Dataset | None) -> dict[str, Any]:
    """By metric, the members' scores, their interval, and what guessing scores."""
    guesses = {} if data is None else guessing_errors(data)
    if data and not stack.guessing and (share := data_task(data).guessing(data.test.y)):
        stack = stack.replace(guessing={"test": share})  # Runs of formats 1 and 2 have none.
    alone, found = Sweep([stack]), {}
    for name in names:
        values = scores_or_nan(stack, name)
        mean, std, low, high = stack.interval(values, name)
        found[name] = {"values": Exact(values), "mean": mean, "std": std, "low": low, "high": high}
        found[name]["guess"] = guesses.get(name, stack.guessed(name))
        if np.isfinite(mean) and (metrics.is_share(name) or name == alone.default_metric):
            error = sampling_error(alone, data, metric=name)
            beats = stack.beats_guessing(name)
            found[name] |= {"margin": error.margin, "note": error.note, "beatsGuessing": beats}
    return found


def _curves(stack: Stack, seeds: int) -> dict[str, Any]:
    """The means with their intervals, and the first ``seeds`` members' curves."""
    count = len(stack.steps)
    spacings = [space(1, count, _CURVE_POINTS) for space in (np.linspace, np.geomspace) if count]
    kept = np.unique(np.rint(spacings).astype(int)) - 1
    thinned = {name: stack.curve(name)[:, kept] for name in stack.curves}
    curves = {}
    for name, values in thinned.items():
        if np.isfinite(values).any():
            mean, _, low, high = stack.interval(values, name)
            curves[name] = {"seeds": values[:seeds], "mean": mean, "low": low, "high": high}
    return {
        "steps": stack.steps[kept],
        "epochs": stack.epochs[kept],
        "stepsPerEpoch": stack.settings and stack.settings.steps_per_epoch,
        "curves": curves,
        "seedsWithCurves": min(seeds, len(stack.members.seeds)),
    }
