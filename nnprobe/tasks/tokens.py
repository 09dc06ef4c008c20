"""A class at each position of a sequence, such as the next token."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from nnprobe.data.class_indices import NO_LABEL, ClassIndices
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.tasks.classification import Classification
from nnprobe.tasks.losses import Loss
from nnprobe.tasks.task import WEIGHT, Task


@dataclass(frozen=True)
class Tokens(Task):
    """The task ``each`` at so many ``positions``. Means are over the positions with a label."""

    each: Classification
    positions: int
    targets = None
    ranking_metrics = ("loss",)  # Many next tokens are plausible, and accuracy counts only one.

    @property
    def classes(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.each.classes

    @property
    def output(self) -> str:  # type: ignore[override]
        return self.each.output

    @property
    def title(self) -> str:
        return f"{self.each.title} at each position"

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.each.output_names

    def token_names(self, purpose: str) -> tuple[str, ...]:
        return self.classes

    def network_fields(self) -> dict[str, Any]:
        return self.each.network_fields()

    def labels(self, y: ArrayLike, count: int) -> np.ndarray:
        """Tokens are always positions in the vocabulary, unless they are a data set's."""
        given = np.asarray(y)
        if given.ndim != 2 or len(given) != count or given.dtype.kind not in "iu":
            raise NnprobeError(
                f"Expected integer labels of shape ({count}, position), with {NO_LABEL} where "
                f"there is none, but y is {given.dtype} of shape {given.shape}."
            )
        found, has_label = given.astype(np.int32), given != NO_LABEL
        if getattr(y, "classes", None) not in (None, self.classes):
            found[has_label] = self.each.labels(np.asanyarray(y)[has_label], has_label.sum())
        elif not has_label.any() or found.min() < NO_LABEL or found.max() >= len(self.classes):
            raise NnprobeError(
                f"Labels are tokens from 0 to {len(self.classes) - 1}, or {NO_LABEL} for none, but "
                f"y holds {given.min()} to {given.max()}."
            )
        return found

    def for_data(self, data: Dataset, subject: str) -> Task:
        if data.task != "tokens":
            raise self._other_kind_error(data, subject)
        names = data.classes or ()
        if names != self.classes[: len(names)] and self.each.is_named:
            raise NnprobeError(
                f"{subject} trained on another vocabulary, so the data's tokens would mean "
                "something else. For a text, pass vocabulary=network.classes to Dataset.from_text."
            )
        return Tokens(self.each.for_classes(names, data, subject), data.train.y.shape[1])

    def on_device(self, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return self.labels(y, np.shape(y)[0]), np.zeros(0, np.float32)

    def guessing(self, y: np.ndarray) -> float:
        return self.each.guessing(y[y != NO_LABEL])

    def representatives(self, y: np.ndarray, k: int) -> np.ndarray:
        raise NotApplicable(
            "Sequences have no picture. Read some with data.decode(data.train.x[:5])."
        )

    def label_shape(self, examples: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((examples, self.positions), np.int32)

    def check_loss(self, loss: str) -> None:
        self.each.check_loss(loss)

    def losses(self, loss: str, logits: Array, y: Array) -> Float[Array, " example"]:
        return self.per_example(self.losses_by_position(loss, logits, y), y)

    def losses_by_position(self, loss: str, logits: Array, y: Array) -> Array:
        """A named loss in the shape of ``y``, which means nothing where there is no label."""
        flat = logits.reshape(-1, logits.shape[-1]), jnp.maximum(y, 0).ravel()
        return self.each.losses(loss, *flat).reshape(y.shape)

    def weights(self, y: Array) -> Array:
        return self.per_example(jnp.ones(y.shape), y)

    def errors(
        self, logits: Array, y: Array, target_weights: Array, *, detailed: bool
    ) -> dict[str, Array]:
        return {"accuracy": self.per_example(self.is_right(logits, y), y), WEIGHT: self.weights(y)}

    def error_names(self, *, detailed: bool) -> list[str]:
        return ["accuracy", WEIGHT]

    def is_right(self, logits: Array, y: Array) -> Array:
        return self.each.is_right(logits, y)

    def is_per_position(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == 2 and shape[1] == self.positions

    def per_example(self, values: Array, y: Array) -> Array:
        if jnp.shape(values) == y.shape:
            return jnp.where(y != NO_LABEL, values, 0).sum(1, dtype=jnp.float32)
        return jnp.mean(values) * self.weights(y)

    def metrics(self, means: dict[str, np.ndarray], loss: Loss | None) -> dict[str, np.ndarray]:
        with np.errstate(invalid="ignore", divide="ignore"):
            return {name: mean / means[WEIGHT] for name, mean in means.items() if name != WEIGHT}

    def answers(self, logits: np.ndarray) -> np.ndarray:
        return self.each.answers(logits)

    def predict(self, logits: np.ndarray) -> np.ndarray:
        return self.each.predict(logits)

    def explained(self, target: Any, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if np.asarray(target).dtype.kind in "iu":  # A token is a position, whatever its name.
            target = ClassIndices(np.resize(target, np.shape(target) or len(logits)), self.classes)
        return self.each.explained(target, logits)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return self.each.probabilities(logits)
