"""Turn labels as people give them (words, numbers, one-hot rows) into class indices or targets."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from nnprobe.data.options import spell
from nnprobe.data.scaling import needs_float64
from nnprobe.errors import DataError

TaskName = Literal["classification", "regression", "tokens", "soft"]

MAX_CLASSES = 10_000
FEW_VALUES = 20  # So few distinct numbers are taken for classes even with gaps between them.
_ONE_LABEL = "For a label at each position, pass task='tokens'; for probabilities, task='soft'."


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names so that "2" comes before "10"."""

    def key(name: str) -> tuple[list[str | int], str]:
        parts = re.split(r"([0-9]{1,100})", name)
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], name

    return sorted(names, key=key)


def encode_labels(
    labels: Mapping[str, Any], classes: Sequence[Any] | None, task: TaskName | None
) -> tuple[dict[str, np.ndarray], tuple[str, ...] | None]:
    """Encode every split's labels alike. Returns them with the class names, None for regression."""
    if task == "soft":
        return _soft_labels(labels, classes)
    if task not in (None, "classification", "regression"):
        raise DataError(
            f"task must be 'classification' or 'regression', or for arrays 'tokens' or 'soft', "
            f"not {task!r}."
        )
    if classes is not None and task == "regression":
        raise DataError("Regression has no classes. Leave out either classes or task.")
    arrays = {split: _as_array(y, split) for split, y in labels.items()}
    if len({(y.dtype.kind == "U", y.shape[1:] or (1,)) for y in arrays.values()}) > 1:
        found = ", ".join(f"{split}: {y.dtype} {y.shape}" for split, y in arrays.items())
        raise DataError(f"The splits' labels must be of one kind, but found {found}.")
    joined = np.concatenate([y.reshape(len(y), -1) for y in arrays.values()])
    if task != "regression" and is_one_hot(joined):
        classes = [str(i) for i in range(joined.shape[1])] if classes is None else classes
        joined = joined.argmax(axis=1)[:, None]
        classes = [label_name(name) for name in classes]
    if task is None:
        task = "classification" if classes is not None else guess_task(joined)

    names = None
    if task == "regression":
        if joined.dtype.kind == "U":
            raise DataError(f"Regression needs numbers, but found the label {joined.item(0)!r}.")
        floats = np.float64 if needs_float64(joined) else np.float32
        with np.errstate(over="ignore"):
            encoded = joined.astype(floats).reshape(-1, *arrays["train"].shape[1:])
    elif joined.shape[1] != 1:
        raise DataError(
            f"Expected one label for each example, but found {joined.shape[1]}. "
            f"To predict several numbers, pass {spell(task='regression')}. {_ONE_LABEL}"
        )
    else:
        encoded, names = _index(joined[:, 0], classes)
    ends = np.cumsum([len(y) for y in arrays.values()])[:-1]
    by_split = dict(zip(arrays, np.split(encoded, ends), strict=True))
    if names is not None:
        if classes is None and np.ptp(by_split["train"]) == 0:
            raise single_class_error([names[by_split["train"][0]]])
        _check_shared_classes(by_split, names)
    return by_split, names


def by_name(labels: Mapping[str, Any], classes: Sequence[Any] | None) -> Mapping[str, Any]:
    """A user's numeric labels as text, where they are the names in ``classes`` and no positions."""
    if classes is None or not all(isinstance(name, str) for name in classes):
        return labels
    if all(set(getattr(y, "classes", None) or ()) == set(classes) for y in labels.values()):
        return {split: np.array(y.classes)[y] for split, y in labels.items()}
    arrays = {split: np.asarray(y) for split, y in labels.items()}
    if any(y.dtype.kind not in "iuf" or y.ndim != 1 for y in arrays.values()):
        return labels
    found = [label_name(value) for value in np.unique(np.concatenate(list(arrays.values())))]
    positions = {str(position): name for position, name in enumerate(classes)}
    if not set(found) <= set(classes) or all(positions.get(name) == name for name in found):
        return labels
    if set(found) <= positions.keys():
        raise DataError(
            f"The labels {', '.join(found[:12])} may be the names of classes, or positions in "
            "classes. For names, give the classes as numbers. For positions, pass "
            "np.array(classes)[y]."
        )
    return {split: np.array(list(map(label_name, y))) for split, y in arrays.items()}


def _soft_labels(
    labels: Mapping[str, Any], classes: Sequence[Any] | None
) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """Probabilities for each class. A pandas table's columns name the classes."""
    found = {split: _as_array(y, split) for split, y in labels.items()}
    if classes is None:
        classes = getattr(labels["train"], "columns", range(found["train"].shape[-1]))
    for split, y in found.items():
        if y.dtype.kind == "U" or y.shape[1:] != (len(classes),):
            raise DataError(
                f"Soft labels are (example, class) probabilities for {len(classes):,} classes, but "
                f"the {split} split has {y.dtype} of shape {y.shape}."
            )
        if (is_bad := (y.min(1) < 0) | (np.abs(y.sum(1) - 1) > 1e-2)).any():
            raise DataError(
                f"The soft {split} label at position {is_bad.argmax()} is not probabilities that "
                f"sum to 1: {y[is_bad.argmax()][:10]}. For logits, apply a softmax first."
            )
    found = {split: (y / y.sum(1, keepdims=True)).astype(np.float32) for split, y in found.items()}
    return found, tuple(map(label_name, classes))


def single_class_error(found: Sequence[str]) -> DataError:
    """The error for data with nothing to tell apart."""
    return DataError(
        f"The training examples have a single class, {', '.join(map(repr, found))}. "
        "A classifier needs at least two."
    )


def _check_shared_classes(labels: Mapping[str, np.ndarray], classes: Sequence[str]) -> None:
    for name, y in labels.items():
        if not np.isin(y, labels["train"]).any():
            found, trained = ([classes[i] for i in np.unique(v)[:5]] for v in (y, labels["train"]))
            raise DataError(
                f"The {name} split shares no class with the train split: it has {found}, and train "
                f"has {trained}. Name the classes alike in every split."
            )


def _as_array(labels: Any, split: str) -> np.ndarray:
    y = np.asarray(labels)
    if y.ndim not in (1, 2) or y.size == 0:
        raise DataError(
            f"Expected one {split} label for each example, but found shape {y.shape}. {_ONE_LABEL}"
        )
    if y.dtype.kind in "OT":
        values = y.ravel().tolist()
        for position, value in enumerate(values):
            if not isinstance(value, str | bytes | int | float | np.generic) or value != value:
                raise DataError(f"The {split} label at position {position} is missing ({value}).")
        y = np.array(values).reshape(y.shape)
    if y.dtype.kind == "S":
        y = np.char.decode(y, "utf-8", "replace")
    if y.dtype.kind not in "biufU":
        raise DataError(f"Labels must be words or real numbers, but {split} has {y.dtype}.")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        position = np.argwhere(~np.isfinite(y))[0, 0]
        raise DataError(
            f"The {split} label at position {position} is {y[position]}. Remove that example."
        )
    return y


def is_one_hot(y: np.ndarray) -> bool:
    """Whether each row is a single 1 among 0s."""
    if y.shape[1] < 2 or y.dtype.kind == "U":
        return False
    return bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())


def guess_task(y: np.ndarray) -> TaskName:
    """Words and integers are classes, fractions are targets, and whole floats may be either."""
    if y.dtype.kind == "f" and (y.shape[1] > 1 or (y != np.round(y)).any()):
        return "regression"
    if y.dtype.kind == "U" or y.shape[1] > 1:
        return "classification"
    values = np.unique(y)
    few, recur = len(values) <= FEW_VALUES, 2 * len(values) <= len(y)
    if y.dtype.kind == "f":
        counts_up = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
        plausible = len(values) <= 2 or (recur and (few or counts_up))
    else:
        plausible = few or recur
    if not plausible:
        raise DataError(
            f"The {len(y):,} labels are {len(values):,} different whole numbers from "
            f"{values[0]:.0f} to {values[-1]:.0f}, which may be classes or quantities. "
            f"Pass {spell(task='classification')} or {spell(task='regression')}."
        )
    return "classification"


def _index(y: np.ndarray, classes: Sequence[Any] | None) -> tuple[np.ndarray, tuple[str, ...]]:
    values, inverse = np.unique(y, return_inverse=True)
    if len(values) > MAX_CLASSES:
        raise DataError(
            f"Found {len(values):,} different labels; the limit is {MAX_CLASSES:,} classes."
        )
    found = [label_name(value) for value in values]
    if classes is None:
        names = natural_order(found) if y.dtype.kind == "U" else found
    else:
        names = [label_name(name) for name in classes]
    by_position = (
        classes is not None
        and y.dtype.kind != "U"
        and all(isinstance(name, str) for name in classes)
    )
    if by_position:
        found = [label_name(value) for value in values.astype(np.float64)]
    index = {str(i) if by_position else name: i for i, name in enumerate(names)}
    for name in found:
        if name not in index:
            expected = f"from 0 to {len(names) - 1}" if by_position else f"among {names[:20]}"
            raise DataError(f"Expected labels {expected} for these classes, but found {name!r}.")
    return np.array([index[name] for name in found], np.int32)[inverse], tuple(names)


def label_name(label: Any) -> str:
    """A label as a class's name: 3.0 is "3"."""
    whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if whole else label)
