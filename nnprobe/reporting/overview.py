"""What the page opens with: every member's scores, the curves and the axes."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from nnprobe.probes.members import distinguish
from nnprobe.results.intervals import interval
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep

METRICS = tuple(f"{s}_{m}" for m in ("accuracy", "loss") for s in ("train", "validation", "test"))
CURVES = tuple(metric for metric in METRICS if not metric.startswith("test"))

_CURVE_POINTS = 100


def overview(sweep: Sweep, embedded: Sequence[Sequence[int]]) -> dict[str, Any]:
    """``embedded`` lists, for each configuration, the rows whose weights are in the page."""
    members = sweep.members
    metrics = [name for name in METRICS if members[name].notna().any()]
    axes = [axis for name in sweep.axes if len((axis := _axis(sweep, name))["values"]) > 1]
    names = distinguish([stack.axes for stack in sweep.stacks])
    configurations, first = [], 0
    for stack, name, rows in zip(sweep.stacks, names, embedded, strict=True):
        ok = ~stack.members.diverged
        table = members.iloc[first : (first := first + len(ok))]
        values = {metric: table[metric].to_numpy(float) for metric in metrics}
        configurations.append(
            {
                "name": name or type(stack.model).__name__,
                "places": [
                    [_position(axis, place) for axis in axes] for place in stack.coordinates
                ],
                "settings": _settings(stack),
                "parameters": stack.parameters,
                "seeds": stack.members.seeds,
                "diverged": stack.members.diverged,
                "divergedIn": _diverged_in(stack),
                "embedded": stack.members.seeds[list(rows)].tolist(),
                "scores": {m: {"values": v, **_band(v[ok])} for m, v in values.items()},
                **_curves(stack, rows),
            }
        )
    return {"axes": axes, "metrics": metrics, "configurations": configurations}


def by_validation(sweep: Sweep) -> list[int]:
    """The configurations' positions, the best first. Test scores have no say in it."""

    def rank(position: int) -> tuple[float, ...]:
        members = sweep.stacks[position].members
        accuracy, loss = (
            interval(members.scores[name][~members.diverged]).mean if name in members.scores else 0
            for name in ("validation_accuracy", "validation_loss")
        )
        return (bool(members.diverged.all()), -np.nan_to_num(accuracy), np.nan_to_num(loss))

    return sorted(range(len(sweep.stacks)), key=rank)


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _axis(sweep: Sweep, name: str) -> dict[str, Any]:
    """An axis's values as text: numbers in their order, and others as they were given."""
    places = [place for stack in sweep.stacks for place in stack.coordinates]
    values = [place[name] for place in places if name in place]
    if all(isinstance(value, Real) and not math.isnan(value) for value in values):
        values.sort()
    absent = ["–"] if len(values) < len(places) else []
    return {"name": name, "values": list(dict.fromkeys([*absent, *map(_text, values)]))}


def _position(axis: Mapping[str, Any], place: Mapping[str, Any]) -> int:
    return axis["values"].index(_text(place.get(axis["name"], "–")))


def _settings(stack: Stack) -> list[tuple[str, str]]:
    found = [("parameters", f"{stack.parameters:,}"), ("output", stack.output)]
    for name in ("model", "optimizer", "loss"):
        if part := stack.settings.get(name):
            given = ", ".join(
                f"{key}={_text(value)}"
                for key, value in part["arguments"].items()
                if value is not None
                and not (key in ("width", "depth") and part["arguments"].get("hidden") is not None)
            )
            found.append((name, f"{part['name']}({given})" if given else part["name"]))
    if "batch_size" in stack.settings:
        found.append(("batch size", str(stack.settings["batch_size"])))
    return found


def _band(values: np.ndarray) -> dict[str, Any]:
    with np.errstate(invalid="ignore", over="ignore"):
        mean, std, low, high = interval(values)
    return {"mean": mean, "std": std, "low": low, "high": high}


def _diverged_in(stack: Stack) -> np.ndarray:
    """For each diverged member, its first epoch without a finite training loss, or 0."""
    members = stack.members
    lost = ~np.isfinite(members.history["train_loss"][members.diverged])
    return np.where(lost.any(1), lost.argmax(1) + 1 + stack.settings["earlier_epochs"], 0)


def _curves(stack: Stack, rows: Sequence[int]) -> dict[str, Any]:
    members = stack.members
    kept = np.unique(np.linspace(0, members.epochs - 1, _CURVE_POINTS).round().astype(int))
    thinned = {name: members.history[name][:, kept] for name in CURVES if name in members.history}
    return {
        "epochs": kept + 1 + stack.settings["earlier_epochs"],
        "curves": {
            name: {"embedded": values[list(rows)], **_band(values[~members.diverged])}
            for name, values in thinned.items()
            if np.isfinite(values[~members.diverged]).any()
        },
    }
