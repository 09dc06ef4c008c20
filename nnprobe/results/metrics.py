"""The names of metrics, which every table, probe and figure shares."""

import math
import re
from collections.abc import Iterable, Mapping

import numpy as np

from nnprobe.checks import choose
from nnprobe.errors import NnprobeError

SPLITS = ("train", "validation", "test")
# Each with its range, and whether more is better.
_BUILT_IN = {
    "accuracy": (0.0, 1.0, True),
    "error": (0.0, 1.0, False),
    "rmse": (0.0, math.inf, False),
    "mae": (0.0, math.inf, False),
    "r2": (-math.inf, 1.0, True),
    "loss": (0.0, math.inf, False),
}
# These are recorded on request, so a user's metric may have their names.
_ON_REQUEST = {
    "auc": (0.0, 1.0, True),
    "balanced_accuracy": (0.0, 1.0, True),
    "f1": (0.0, 1.0, True),
    "calibration_error": (0.0, 1.0, False),
}
_NAME = re.compile(rf"(?:{'|'.join(SPLITS)})_(?:(accuracy|error|loss)|(rmse|mae|r2)(?:_.+)?)", re.S)
STOPPING = ("best_step", "stopped_step", "step")  # The last is how far an unfinished member is.

# The columns of a sweep's tables, which no axis and no user's metric can be called.
RESERVED = frozenset(
    {"seed", "init_seed", "order_seed", "status", "parameters", "epoch", "step", *STOPPING}
    | {"mean", "std", "ci_low", "ci_high", "count", "diverged", "guessing", "beats_guessing"}
    | {f"{split}_{metric}" for split in SPLITS for metric in _BUILT_IN}
)


def kind(metric: str) -> str | None:
    """``"accuracy"`` for ``"test_accuracy"``, and so on. None for a user's metric."""
    match = _NAME.fullmatch(metric)
    return match and (match[1] or match[2])


def bounds(metric: str) -> tuple[float, float]:
    """The values that a metric can take. A user's own loss may leave them."""
    if metric in STOPPING:
        return 0.0, math.inf
    return _facts(metric)[:2]


def higher_is_better(metric: str) -> bool | None:
    """None where that is not known."""
    return _facts(metric)[2]


def is_maximised(metric: str, mode: str | None) -> bool:
    """Whether to choose by the highest value. ``mode`` is ``"max"``, ``"min"`` or None."""
    if mode is not None:
        return choose("mode", mode, {"max": True, "min": False})
    if (known := higher_is_better(metric)) is None:
        raise NnprobeError(f"Say whether more {metric} is better: mode='max' or mode='min'.")
    return known


def check_may_choose(metric: str) -> None:
    """Refuse a test metric for choosing or stopping."""
    if not isinstance(metric, str):
        raise NnprobeError(f"A metric is given by its name, not as {metric!r}.")
    if metric.startswith("test_"):
        raise NnprobeError(
            f"Choosing by {metric} would make the test scores too good. Use "
            f"validation_{metric.removeprefix('test_')}."
        )


def _facts(metric: str) -> tuple[float, float, bool | None]:
    on_request = _ON_REQUEST.get(metric.partition("_")[2]) if is_of_split(metric) else None
    return _BUILT_IN.get(kind(metric) or "") or on_request or (-math.inf, math.inf, None)


def is_share(metric: str) -> bool:
    """Whether it is an accuracy or an error rate."""
    return kind(metric) in ("accuracy", "error")


def is_of_split(metric: str) -> bool:
    """Whether it is measured on data."""
    return metric.startswith(tuple(f"{split}_" for split in SPLITS))


def look_up(metric: str, measured: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """A metric's values, if they were measured. An error rate is one minus the accuracy."""
    if kind(metric) == "error":
        accuracy = measured.get(metric.replace("_error", "_accuracy"))
        return None if accuracy is None else 1 - accuracy
    return measured.get(metric)


def with_errors(names: Iterable[str]) -> list[str]:
    """The names, and an error rate for each accuracy among them."""
    names = list(names)
    return names + [n.replace("_accuracy", "_error") for n in names if kind(n) == "accuracy"]


def in_order(names: Iterable[str]) -> list[str]:
    """The names as the tables have them: built-in ones first, each split by split."""

    def position(name: str) -> tuple:
        split, _, rest = name.partition("_") if is_of_split(name) else (SPLITS[0], "", name)
        built_in = list(_BUILT_IN).index(rest) if rest in _BUILT_IN else len(_BUILT_IN)
        return name in STOPPING, built_in, rest, SPLITS.index(split)

    return sorted(set(names), key=position)
