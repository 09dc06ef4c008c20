"""What the page opens with: the axes, the metrics, and every member's scores and curves."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset
from nnprobe.probes.seeds.sampling import interval_note, sampling_error
from nnprobe.probes.shared.members import distinguish
from nnprobe.reporting.comparisons import comparisons, scores_of
from nnprobe.reporting.regression import MOST_TARGETS
from nnprobe.reporting.settings import model_name, selection_code, settings, value_text
from nnprobe.results import metrics
from nnprobe.results.intervals import Interval
from nnprobe.results.ranking import has_validation
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.choosing import data_task
from nnprobe.web.blocks import Exact

_CURVE_POINTS = 60  # Evenly spaced, and as many again on a log scale.
_SEED_CURVES, _MOST_SEED_CURVES_EACH = 600, 64


def overview(sweep: Sweep, data: Dataset, is_elsewhere: Sequence[bool]) -> dict[str, Any]:
    """The sweep's part of the block ``index``. ``is_elsewhere`` marks scores from other data."""
    stacks, ranking = sweep.stacks, sweep.ranking()
    scored = [*sweep.metrics, *["test_error"] * ("test_accuracy" in sweep.metrics)]
    if data.is_truth_table:  # Its training and test scores are the same.
        scored = [name for name in scored if not name.startswith("train_")]
    scored = [m for m in scored if any(np.isfinite(scores_of(s, m)).any() for s in stacks)]
    names = metrics.in_order([*scored, *(name for stack in stacks for name in stack.curves)])
    axes = [axis for name in sweep.axes if len((axis := _axis(sweep, name))["values"]) > 1]
    own_curves = int(np.clip(_SEED_CURVES // len(stacks), 1, _MOST_SEED_CURVES_EACH))
    configurations = [
        {
            "name": name or model_name(stack),
            "code": code,
            "places": [_place(axes, coordinates) for coordinates in stack.coordinates],
            "settings": settings(stack),
            "parameters": stack.parameters,
            "isOnOtherData": elsewhere,
            "scores": {metric: _scores(stack, metric) for metric in scored},
            "sampling": _sampling(stack, None if elsewhere else data, sweep.default_metric),
            **_members(stack),
            **_curves(stack, own_curves),
        }
        for stack, name, code, elsewhere in zip(
            stacks,
            distinguish([s.axes for s in stacks]),
            selection_code(sweep),
            is_elsewhere,
            strict=True,
        )
    ]
    own_data = None if any(is_elsewhere) else data
    return {
        "axes": axes,
        "configurations": configurations,
        "metrics": [_metric(sweep, own_data, name, is_scored=name in scored) for name in names],
        "defaultMetric": sweep.default_metric,
        "ranking": ranking,
        "rankedBy": _ranked_by(stacks),
        "comparisons": comparisons([stacks[at] for at in ranking], scored, sweep.default_metric),
        "guesses": _guesses(own_data) if own_data and not own_data.classes else [],
        "countsSteps": any(stack.epochs.dtype.kind == "f" for stack in stacks),
        "hasPatience": "stopped_step" in sweep.metrics,
    }


def _ranked_by(stacks: Sequence[Stack]) -> str | None:
    if all(stack.members.diverged.all() for stack in stacks):
        return None
    return "validation" if has_validation(stacks) else "training"


def _metric(sweep: Sweep, data: Dataset | None, name: str, *, is_scored: bool) -> dict[str, Any]:
    low, high = metrics.bounds(name)
    if any((scores_of(stack, name) < low).any() for stack in sweep.stacks):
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


def _sampling(stack: Stack, data: Dataset | None, metric: str) -> dict[str, Any]:
    found = sampling_error(Sweep([stack]), data, metric=metric)
    return {"margin": found.margin, "note": found.note}


def _guesses(data: Dataset) -> list[tuple[str, float]]:
    """The errors of always guessing the test targets' mean, by their metrics' names."""
    y = data.test.y.reshape(len(data.test.y), -1).astype(float)
    deviations = np.abs(y - y.mean(0))
    columns = {"": deviations}
    if 1 < y.shape[1] <= MOST_TARGETS:
        names = data_task(data).output_names
        columns |= {f"_{name}": each for name, each in zip(names, deviations.T, strict=True)}
    return [
        guess
        for suffix, each in columns.items()
        for guess in (
            (f"test_rmse{suffix}", np.sqrt(np.square(each).mean())),
            (f"test_mae{suffix}", each.mean()),
            (f"test_r2{suffix}", 0.0),
        )
    ]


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


def _scores(stack: Stack, metric: str) -> dict[str, Any]:
    values = scores_of(stack, metric)
    return {"values": Exact(values), **_band(stack.interval(values, metric))}


def _band(found: Interval) -> dict[str, Any]:
    return {"mean": found.mean, "std": found.std, "low": found.ci_low, "high": found.ci_high}


def _curves(stack: Stack, seeds: int) -> dict[str, Any]:
    """The means with their intervals, and the first ``seeds`` members' own curves."""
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
