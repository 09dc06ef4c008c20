"""One class for each example."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from nnprobe.checks import choose
from nnprobe.data.class_indices import ClassIndices
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.tasks import outputs
from nnprobe.tasks.losses import LOSSES, Logits, Loss
from nnprobe.tasks.task import WEIGHT, Task


@dataclass(frozen=True)
class Classification(Task):
    """``units`` is the number of classes, or 1 for two classes.

    ``is_named`` is False for a network from elsewhere whose classes are merely numbered.
    With ``is_soft``, the labels are probabilities. ``class_weights`` weigh the loss.
    """

    classes: tuple[str, ...]
    output: str
    units: int
    is_named: bool = True
    is_soft: bool = False
    class_weights: tuple[float, ...] | None = None
    targets = None
    ranking_metrics = ("accuracy",)

    def __post_init__(self) -> None:
        choose("output", self.output, outputs.OUTPUTS)
        if self.output == "softmax" and self.units == 1:
            raise NnprobeError("Softmax over one output unit is always 1. Use output='sigmoid'.")
        if len(self.classes) != max(self.units, 2):
            raise NnprobeError(
                f"The model's outputs stand for {max(self.units, 2)} classes, but "
                f"{len(self.classes)} are named."
            )

    @property
    def title(self) -> str:
        return f"{len(self.classes):,} classes"

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.classes[-self.units :]

    def class_names(self, purpose: str) -> tuple[str, ...]:
        return self.classes

    def target_names(self, purpose: str) -> tuple[str, ...]:
        raise NotApplicable(f"{purpose} needs real targets, but these are classes. Use confusion.")

    def network_fields(self) -> dict[str, Any]:
        return {"classes": self.classes, "output": self.output, "class_weights": self.class_weights}

    def with_class_weights(self, weights: tuple[float, ...] | None) -> Task:
        return dataclasses.replace(self, class_weights=weights)

    def labels(self, y: ArrayLike, count: int) -> np.ndarray:
        """Positions in ``classes``. ``y`` may be a data set's, or hold the classes' names.

        Soft labels give their likeliest class.
        """
        if not count:
            raise NnprobeError("There are no examples: x is empty.")
        if self._are_soft(y) and np.shape(y)[0] == count:
            return np.asarray(y).argmax(1)
        if np.shape(y) not in ((count,), (count, 1)):
            raise NnprobeError(
                f"Expected one label for each of the {count:,} examples, but y has shape "
                f"{np.shape(y)}. For one-hot rows, pass y.argmax(1)."
            )
        given = np.asarray(y).ravel()
        if (
            isinstance(y, ClassIndices)
            and y.classes
            and np.isin(given, range(len(y.classes))).all()
        ):
            found, given = self._positions_of(y.classes)[given], np.array(y.classes)[given]
        elif given.dtype.kind in "biuf":
            found = self._positions_of_numbers(given)
        else:
            found = pd.Index(self.classes).get_indexer(given.astype(str))
        if (found < 0).any():
            row = int(np.argmax(found < 0))
            raise NnprobeError(
                f"y[{row}] is {given.tolist()[row]!r}. Expected a class's name, or its position in "
                f"the classes: 0 to {len(self.classes) - 1}. They are {_listed(self.classes)}."
            )
        return found

    def for_data(self, data: Dataset, subject: str) -> Task:
        is_soft = data.task == "soft"
        if data.task not in ("classification", "soft") or (
            is_soft and self.is_named and data.classes != self.classes
        ):
            raise self._other_kind_error(data, subject)
        task = self.for_classes(data.classes or (), data, subject)
        return dataclasses.replace(task, is_soft=is_soft)

    def for_classes(self, names: tuple[str, ...], data: Dataset, subject: str) -> "Classification":
        """This task, if it has these classes. Classes that are merely numbered take their names."""
        if set(names) <= set(self.classes):
            return dataclasses.replace(self, is_named=True)
        if self.is_named or len(names) != len(self.classes):
            raise self._other_kind_error(data, subject)
        return dataclasses.replace(self, classes=names, is_named=True)

    def on_device(self, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        none = np.zeros(0, np.float32)
        if self._are_soft(y):
            return np.asarray(y, np.float32), none
        return self.labels(y, np.shape(y)[0]).astype(np.int32), none

    def guessing(self, y: np.ndarray) -> float:
        return float(np.bincount(y.argmax(1) if y.ndim > 1 else y).max() / len(y))

    def representatives(self, y: np.ndarray, k: int) -> np.ndarray:
        """Each class's first examples, and -1 where it has too few."""
        positions, y = np.full((len(self.classes), k), -1), self.labels(y, len(y))
        for label, row in enumerate(positions):
            found = np.flatnonzero(y == label)[:k]
            row[: len(found)] = found
        return positions

    def label_shape(self, examples: int) -> jax.ShapeDtypeStruct:
        if self.is_soft:
            return jax.ShapeDtypeStruct((examples, len(self.classes)), np.float32)
        return jax.ShapeDtypeStruct((examples,), np.int32)

    def check_loss(self, loss: str) -> None:
        choose("loss", loss, LOSSES)
        if loss == "cross_entropy" and self.output == "linear":
            raise NnprobeError(
                "Cross-entropy needs probabilities, and output='linear' gives none. "
                "Use loss='squared_error', or a softmax or sigmoid output."
            )

    def losses(self, loss: str, logits: Logits, y: Array) -> Float[Array, " example"]:
        losses = LOSSES[loss](logits, y[:, -self.units :] if y.ndim > 1 else y, self.output)
        return losses if self.class_weights is None else losses * self.weights(y)

    def weights(self, y: Array) -> Any:
        if self.class_weights is None:
            return None
        shares = y if y.ndim > 1 else jax.nn.one_hot(y, len(self.classes))
        return (shares * np.array([self.class_weights], np.float32)).sum(1)

    def errors(
        self, logits: Logits, y: Array, target_weights: Array, *, detailed: bool
    ) -> dict[str, Array]:
        weights = {WEIGHT: self.weights(y)} if self.class_weights else {}
        return {"accuracy": self.is_right(logits, y), **weights}

    def error_names(self, *, detailed: bool) -> list[str]:
        return ["accuracy", WEIGHT] if self.class_weights else ["accuracy"]

    def is_right(self, logits: Logits, y: Array) -> Array:
        if y.dtype.kind == "f":  # Soft labels may be given for a single unit alone.
            y = y.argmax(1) if y.ndim > 1 and y.shape[1] > 1 else jnp.ravel(y) > 0.5
        return outputs.decide(logits, self.output) == y

    def metrics(self, means: dict[str, np.ndarray], loss: Loss | None) -> dict[str, np.ndarray]:
        found = dict(means)
        with np.errstate(invalid="ignore", divide="ignore"):
            found["loss"] = found["loss"] / found.pop(WEIGHT, 1)
        return found

    def answers(self, logits: np.ndarray) -> np.ndarray:
        return outputs.answers(logits, self.output)

    def predict(self, logits: np.ndarray) -> np.ndarray:
        return ClassIndices(outputs.decide(logits, self.output), self.classes)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return outputs.class_scores(logits, self.output)

    def answer_name(self, logits: np.ndarray) -> str:
        return self.classes[outputs.decide(logits, self.output)]

    def explained(self, target: Any, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With a single unit, the first class's logit is the negative of the second's."""
        target = self.predict(logits) if target is None else target
        target = target if np.ndim(target) else np.full(len(logits), target)
        chosen = np.asarray(self.labels(target, len(logits)))[:, None]
        weights = chosen == np.arange(self.units) if self.units > 1 else 2 * chosen - 1
        return chosen[:, 0], weights.astype(np.float32)

    def surface(self, logits: np.ndarray) -> tuple[np.ndarray, Any, Any]:
        """A margin is positive where its class wins."""
        if self.units == 1:
            above = logits - (0.5 if self.output == "linear" else 0.0)
            margins = np.concatenate([-above, above], axis=-1)
        else:
            second, best = np.split(np.sort(logits, axis=-1)[..., -2:], 2, axis=-1)
            margins = logits - np.where(logits == best, second, best)
        return self.probabilities(logits), outputs.decide(logits, self.output), margins

    def _are_soft(self, y: ArrayLike) -> bool:
        y = np.asarray(y)
        return y.shape[1:] == (len(self.classes),) and y.dtype.kind == "f"

    def _positions_of(self, names: tuple[str, ...]) -> np.ndarray:
        """Where another list's classes are here, or -1. Renamed classes keep their places."""
        found = pd.Index(self.classes).get_indexer(names)
        is_renamed = (found < 0).all() if self.is_named else (found < 0).any()
        return np.arange(len(names)) if is_renamed and len(names) == len(self.classes) else found

    def _positions_of_numbers(self, y: np.ndarray) -> np.ndarray:
        """Plain numbers may be names or positions. They are refused where that matters."""
        values, inverse = np.unique(y.astype(float), return_inverse=True)
        numbers = pd.to_numeric(pd.Series(self.classes), errors="coerce").drop_duplicates(
            keep=False
        )
        places = dict(zip(numbers, numbers.index, strict=True))
        by_name = np.array([places.get(value, -1) for value in values])
        by_position = np.where(np.isin(values, range(len(self.classes))), values, -1).astype(int)
        if (by_name < 0).all():
            return by_position[inverse]
        if (by_position < 0).any() or np.array_equal(by_name, by_position):
            return by_name[inverse]
        if (by_name < 0).any() and len(values) == len(self.classes):
            return by_position[inverse]
        raise NnprobeError(
            f"The labels {_listed([f'{value:g}' for value in values])} may be the names of "
            f"classes, or positions among the classes {_listed(self.classes)}. For names, pass "
            "y.astype(str). For positions, pass np.array(net.classes)[y]."
        )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + ", …" * (len(names) > 12)
