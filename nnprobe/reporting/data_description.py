"""The data's names and shape, and the points to draw."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset, Split
from nnprobe.data.inputs import input_style
from nnprobe.errors import NotApplicable
from nnprobe.probes.shared.images import image_shape
from nnprobe.reporting.regression import MOST_TARGETS, scatter_positions, scatter_values
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.choosing import data_task
from nnprobe.web.blocks import Exact

_MOST_POINTS = 1000
_MOST_UNNAMED_COLUMNS = 40


def describe_data(data: Dataset, sweep: Sweep) -> dict[str, Any]:
    """The data's part of the block ``index``."""
    is_tokens = any(stack.prototype.adapter.reads_tokens for stack in sweep.stacks)
    image = None if is_tokens else image_shape(data.input_shape, data.features)
    task = data_task(data)
    classes, targets = _names(task.class_names), _names(task.target_names)
    y = data.test.y.reshape(len(data.test.y), -1)
    return {
        "task": task.title,
        "classes": classes,
        "targets": targets,
        "guessing": task.guessing(data.test.y),
        "label": data.label,
        "features": data.features,
        "columns": None if is_tokens or image else _columns(data),
        "dataNotes": data.notes,
        "isTokens": is_tokens,
        "isTruthTable": data.is_truth_table,
        "image": image,
        "style": _style(data, sweep),
        "testCount": len(y),
        "plane": _plane(data) if data.input_shape == (2,) and not is_tokens else None,
        "scatter": targets and _scatter(y),
    }


def _names(of_task: Callable[[str], tuple[str, ...]]) -> tuple[str, ...] | None:
    try:
        return of_task("report")
    except NotApplicable:
        return None


def _style(data: Dataset, sweep: Sweep) -> dict[str, Any]:
    """The `input_style` that drawings are fitted to. Training has usually recorded it."""
    for stack in sweep.stacks:
        if stack.settings and stack.data_from(data).fingerprint == stack.data_fingerprint:
            return dict(stack.settings.data.style)
    return input_style(data.train.x)


def _scatter(y: np.ndarray) -> dict[str, Any]:
    return {"positions": scatter_positions(y), "actual": Exact(scatter_values(y))}


def _columns(data: Dataset) -> list[dict[str, Any]] | None:
    """A table's columns, each with the position of its ``first`` input. None for other data."""
    if data.encoding is not None:
        spans = data.encoding.spans
        return [
            {
                "name": c.name,
                "first": spans[c.name].start,
                "categories": c.categories,
                "fill": c.fill,
                "isDate": c.is_date,
            }
            for c in data.encoding.columns
        ]
    count = math.prod(data.input_shape)
    if data.features is None and count > _MOST_UNNAMED_COLUMNS:
        return None
    names = data.features or [f"x{at + 1}" for at in range(count)]
    return [{"name": name, "first": at} for at, name in enumerate(names)]


def changed_fills(stack: Stack, data: Dataset) -> dict[str, Any] | None:
    """What the page needs to give a table's rows a configuration's fills and categories."""
    encoding = data.with_encoding(stack.prototype.encoding).encoding
    if encoding is None or (encoding == data.encoding and not encoding.untrained):
        return None
    empty_row = encoding.refill(data.test.x[:1], np.ones((1, len(encoding.columns)), bool))[0]
    return {"emptyRow": Exact(empty_row), "untrained": encoding.untrained}


def changed_points(stack: Stack, data: Dataset) -> dict[str, Any]:
    """For two inputs, the splits that a subset, noisy labels or a configuration's fills change."""
    if data.input_shape != (2,):
        return {}
    encoding = stack.prototype.encoding
    splits = {
        "train": stack.data_from(data).with_encoding(encoding).train,
        "test": data.with_encoding(encoding).test,
    }
    return {name: _points(s, data) for name, s in splits.items() if s is not data.splits[name]}


def _points(split: Split, data: Dataset) -> dict[str, Any]:
    y = data_task(data).labels(split.y, len(split.y))
    every = math.ceil(len(split.y) / _MOST_POINTS)
    return {"x": Exact(split.x[::every]), "y": y[::every]}


def _plane(data: Dataset) -> dict[str, Any]:
    """The ``limits`` of two inputs as ``(input, end)``, and the points to draw."""
    splits = {"train": data.train} | ({} if data.is_truth_table else {"test": data.test})
    points = {name: _points(split, data) for name, split in splits.items()}
    x = np.concatenate([each["x"].values for each in points.values()], dtype=float)
    span = np.ptp(x, axis=0)
    margin = np.where(span > 0, span * (0.08 if len(x) > 16 else 0.4), 1)
    y = data.train.y.reshape(len(data.train.y), -1)[:, :MOST_TARGETS]
    return {
        "limits": np.stack([x.min(0) - margin, x.max(0) + margin], axis=1).tolist(),
        "points": points,
        "targetRanges": np.stack([y.min(0), y.max(0)], axis=1).tolist(),
    }
