"""The interface through which everything else handles labels, whatever their kind."""

import abc
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.tasks.losses import Logits, Loss

WEIGHT = "label weight"  # Among `Task.errors`: the `Task.weights`, which means are divided by.


class Task(abc.ABC):
    """What a network's logits stand for. Each kind is a frozen dataclass.

    Attributes:
        output: What turns logits into answers: softmax, sigmoid, linear or step.
        classes: The classes' names, or None if there are none.
        targets: The names of real targets, or None if there are none.
        title: The task in a few words, such as "10 classes".
        ranking_metrics: The kinds of metric that choose the best network, in order of preference.
        training_loss: The loss to train with when none is named.
    """

    output: str
    classes: tuple[str, ...] | None
    targets: tuple[str, ...] | None
    ranking_metrics: ClassVar[tuple[str, ...]]
    training_loss: ClassVar[str] = "cross_entropy"
    history_dtype: ClassVar[type] = np.float32

    # Names

    @property
    @abc.abstractmethod
    def title(self) -> str: ...

    @property
    @abc.abstractmethod
    def output_names(self) -> tuple[str, ...]:
        """What each output unit stands for. A single unit stands for the second of two classes."""

    @property
    def default_metrics(self) -> tuple[str, ...]:
        """The metrics to show when none is named, in order of preference."""
        return tuple(f"test_{kind}" for kind in self.ranking_metrics)

    @property
    def default_loss(self) -> str:
        """The loss that scores a network from elsewhere. Cross-entropy needs probabilities."""
        return "squared_error" if self.output == "linear" else "cross_entropy"

    def class_names(self, purpose: str) -> tuple[str, ...]:
        """The classes, for a ``purpose`` that needs one class for each example."""
        raise NotApplicable(
            f"{purpose} needs a class for each example, but the task is {self.title}."
        )

    def label_names(self, purpose: str) -> tuple[str, ...]:
        """The classes, for a ``purpose`` that also takes a class for each position."""
        return self.classes or self.class_names(purpose)

    def target_names(self, purpose: str) -> tuple[str, ...]:
        """The targets, for a ``purpose`` that needs real values."""
        raise NotApplicable(f"{purpose} needs real targets, but the task is {self.title}.")

    def token_names(self, purpose: str) -> tuple[str, ...]:
        """The vocabulary, for a ``purpose`` that needs an answer at each position."""
        raise NotApplicable(
            f"{purpose} needs an answer at each position, but the task is {self.title}."
        )

    def with_class_weights(self, weights: tuple[float, ...] | None) -> "Task":
        """The task whose loss weighs each class so. Only classes can be weighed."""
        return self

    @abc.abstractmethod
    def network_fields(self) -> dict[str, Any]:
        """The arguments that give a `Network` this task."""

    # Labels, on the host

    @abc.abstractmethod
    def labels(self, y: ArrayLike, count: int) -> np.ndarray:
        """A user's labels for ``count`` examples, checked, and in the order of the outputs."""

    @abc.abstractmethod
    def for_data(self, data: Dataset, subject: str) -> "Task":
        """This task on other data, which is refused if its labels mean something else."""

    @abc.abstractmethod
    def on_device(self, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """A split's labels as compiled code takes them, and the weights that `errors` needs."""

    def guessing(self, y: np.ndarray) -> float | None:
        """The accuracy of always giving the commonest of these labels, if there is an accuracy."""
        return None

    def representatives(self, y: np.ndarray, k: int) -> np.ndarray:
        """Rows of up to ``k`` examples' positions that show the range of these labels."""
        ranks = np.linspace(0, len(y) - 1, min(k, len(y))).round().astype(int)
        return np.argsort(y.reshape(len(y), -1)[:, 0], kind="stable")[None, ranks]

    # Losses and metrics, on the device

    @abc.abstractmethod
    def label_shape(self, examples: int) -> jax.ShapeDtypeStruct:
        """The shape of a batch's labels."""

    @abc.abstractmethod
    def check_loss(self, loss: str) -> None:
        """Refuse a named loss that has no meaning for these labels."""

    @abc.abstractmethod
    def losses(self, loss: str, logits: Logits, y: Array) -> Float[Array, " example"]:
        """A named loss for each example, as it is optimised."""

    @abc.abstractmethod
    def errors(
        self, logits: Logits, y: Array, target_weights: Array, *, detailed: bool
    ) -> dict[str, Float[Array, " example"]]:
        """The values whose means give the built-in metrics. ``detailed`` is for final scores."""

    @abc.abstractmethod
    def error_names(self, *, detailed: bool) -> list[str]:
        """The keys of `errors`."""

    def weights(self, y: Array) -> Float[Array, " example"] | None:
        """Each example's weight in the mean of `losses`, which already include it. None is 1."""
        return None

    def per_example(self, values: Array, y: Array) -> Float[Array, " example"]:
        """What a user's function gave, as terms of a sum like those of `losses`."""
        values = jnp.ravel(values)
        return values if len(values) == len(y) else jnp.full(len(y), jnp.mean(values))

    def is_per_position(self, shape: tuple[int, ...]) -> bool:
        """Whether values of this shape have one for each position of each sequence."""
        return False

    def is_right(self, logits: Logits, y: Array) -> Array:
        """Which answers are right. A real number never quite is."""
        return jnp.zeros(len(y), bool)

    def metrics(self, means: dict[str, np.ndarray], loss: Loss | None) -> dict[str, np.ndarray]:
        """The reported metrics, from the means of `errors` and of the loss."""
        return means

    def for_user(self, logits: Logits, y: Array) -> tuple[Logits, Array]:
        """A batch as a user's loss or metric gets it."""
        return logits, y

    # Answers, on the host

    @abc.abstractmethod
    def answers(self, logits: np.ndarray) -> np.ndarray:
        """The output units' values. Real targets are in their own units."""

    @abc.abstractmethod
    def predict(self, logits: np.ndarray) -> np.ndarray:
        """Answers in the form of the data's ``y``."""

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """A value for each class, on the last axis."""
        raise NotApplicable(f"There are no probabilities in {self.title}. Use predict.")

    def answer_name(self, logits: np.ndarray) -> str | None:
        """The name of the class that one example's logits choose, if they choose one."""
        return None

    @abc.abstractmethod
    def explained(self, target: Any, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each example's class or real target to explain, and the weights that read it from logits.

        ``target`` is a user's name or position, or one for each example. None is the answer.
        """

    def surface(self, logits: np.ndarray) -> tuple[np.ndarray, Any, Any]:
        """The values to draw over a plane, and any winning classes with each class's margin."""
        return self.answers(logits), None, None

    def effects_on_answers(self, effects: np.ndarray) -> np.ndarray:
        """Changes of the logits, on the last axis, in the units that users read them in."""
        return effects

    def _other_kind_error(self, data: Dataset, subject: str) -> NnprobeError:
        def named(classes: tuple[str, ...] | None, at_each_position: bool) -> str:
            where = " at each position" * at_each_position
            return "real targets" if classes is None else f"the classes {classes!r:.200}{where}"

        trained = named(self.classes, self.is_per_position(self.label_shape(1).shape))
        return NnprobeError(
            f"{subject} trained for {trained}, but the data has "
            f"{named(data.classes, data.task == 'tokens')}. If they are the same under other "
            "names, use network.replace(classes=data.classes). To train on for new ones, pass "
            "new_head=True."
        )
