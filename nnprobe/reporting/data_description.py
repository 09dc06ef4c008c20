"""What the page needs to know of the data: its names, its shape, and points to draw."""

import math
from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset, Split
from nnprobe.data.inputs import input_style
from nnprobe.probes.shared.images import image_shape
from nnprobe.reporting.regression import MOST_TARGETS, scatter_points
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.choosing import data_task
from nnprobe.web.blocks import Exact

_MOST_POINTS = 1000


def describe_data(data: Dataset, sweep: Sweep) -> dict[str, Any]:
    """The data's part of the block ``index``."""
    is_tokens = any(stack.prototype.adapter.reads_tokens for stack in sweep.stacks)
    y = data.test.y.reshape(len(data.test.y), -1)
    return {
        "classes": data.classes,
        "targets": data_task(data).targets,
        "label": data.label,
        "features": data.features,
        "columns": _columns(data),
        "dataNotes": data.notes,
        "isTokens": is_tokens,
        "isTruthTable": data.is_truth_table,
        "image": None if is_tokens else image_shape(data.input_shape, data.features),
        "style": _style(data, sweep),
        "testCount": len(y),
        "plane": _plane(data) if data.input_shape == (2,) and not is_tokens else None,
        "scatter": None if data.classes else scatter_points(y),
    }


def _style(data: Dataset, sweep: Sweep) -> dict[str, Any]:
    """What a drawing is made to look like. Training has usually measured that already."""
    for stack in sweep.stacks:
        if stack.settings and stack.data_from(data).fingerprint == stack.data_fingerprint:
            return dict(stack.settings.data.style)
    return input_style(data.train.x)


def _columns(data: Dataset) -> list[dict[str, Any]] | None:
    """A table's columns, each with the position of its ``first`` input."""
    if data.encoding is None:
        return None
    spans = data.encoding.spans
    return [
        {"name": column.name, "first": spans[column.name].start, "categories": column.categories}
        for column in data.encoding.columns
    ]


def own_training_points(stack: Stack, data: Dataset) -> dict[str, Any] | None:
    """For two inputs, the points of a configuration that trained on a subset or noisy labels."""
    if data.input_shape != (2,) or (own := stack.data_from(data)) is data:
        return None
    return _points(own.train)


def _points(split: Split) -> dict[str, Any]:
    every = math.ceil(len(split.y) / _MOST_POINTS)
    return {"x": Exact(split.x[::every]), "y": split.y[::every]}


def _plane(data: Dataset) -> dict[str, Any]:
    """The ``limits`` of two inputs as ``(input, end)``, and the points to draw."""
    splits = {"train": data.train} | ({} if data.is_truth_table else {"test": data.test})
    points = {name: _points(split) for name, split in splits.items()}
    x = np.concatenate([each["x"].values for each in points.values()], dtype=float)
    span = np.ptp(x, axis=0)
    margin = np.where(span > 0, span * (0.08 if len(x) > 16 else 0.4), 1)
    y = data.train.y.reshape(len(data.train.y), -1)[:, :MOST_TARGETS]
    return {
        "limits": np.stack([x.min(0) - margin, x.max(0) + margin], axis=1).tolist(),
        "points": points,
        "targetRanges": np.stack([y.min(0), y.max(0)], axis=1).tolist(),
    }
