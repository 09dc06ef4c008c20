"""What each class loses when one hidden unit is switched off."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike

from nnprobe.models.wiring import Layer
from nnprobe.probes.network.responses import UNIT_EXAMPLES, strongest_examples
from nnprobe.probes.network.templates import Templates, dense_templates
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.inputs import as_given
from nnprobe.probes.shared.members import check_answers
from nnprobe.probes.shared.slopes import logit_slopes
from nnprobe.results.network import Network
from nnprobe.tasks.task import Task


@dataclass(frozen=True, eq=False, repr=False)
class Ablation(ShownAsFigure):
    """What `ablate` returns.

    Attributes:
        drop: The share of a class's examples that are lost without a unit. Negative is a gain.
        accuracy_drop: The same over all classes.
        recall: The share of each class that the whole network finds.
        accuracy: The whole network's accuracy.
        bars: How the logits move with each unit, centred for softmax: the readout's bars for the
            last hidden layer, and otherwise a mean over examples.
        layer: The layer.
        classes: The classes' names.
        templates: The units' templates, if the layer reads the input.
        positions: Otherwise each unit's strongest examples, as positions in ``x``.
        x: The examples that were given.
        features: A name for each input, where they are known.

    Example:
        >>> result = nnp.ablate(net, *data.test)
        >>> bool(result.accuracy_drop.max() > 0)
        True
    """

    figure = "ablation"

    drop: Float[np.ndarray, "class unit"]
    accuracy_drop: Float[np.ndarray, " unit"]
    recall: Float[np.ndarray, " class"]
    accuracy: float
    bars: Float[np.ndarray, "class unit"]
    layer: Layer
    classes: tuple[str, ...]
    templates: Templates | None
    positions: Int[np.ndarray, "unit k"] | None
    x: np.ndarray
    features: tuple[str, ...] | None

    @property
    def examples(self) -> Shaped[np.ndarray, "unit k *input"] | None:
        """A copy of the rows of ``x`` at ``positions``."""
        return None if self.positions is None else self.x[self.positions]


def ablate(
    net: Network,
    x: ArrayLike,
    y: ArrayLike,
    *,
    layer: layers.LayerName | None = None,
    site: str | None = None,
) -> Ablation:
    """Set each unit's activation to zero in turn, and see what each class loses.

    Args:
        net: A classifier.
        x: Examples, as a `Dataset` holds them.
        y: Their labels. With one for each position, each labelled position counts.
        layer: By default the last hidden layer. A filter is switched off at every position.
        site: In its place, any name from `sites`. Where that has heads, they are the units.

    Returns:
        The loss in recall for each class and unit.

    Example:
        >>> nnp.ablate(net, *data.test).drop.shape
        (10, 16)
    """
    chosen = layers.choose(net, layer, site, layers.last_hidden)
    classes = net.task.label_names("ablate")
    inputs = net.inputs(x)
    actual = net.task.labels(y, len(inputs))

    right, start = np.zeros((len(classes), chosen.units + 1)), 0
    for logits, is_right in layers.in_blocks(
        net, inputs, _without_each, chosen, net.task, along=(actual,)
    ):
        check_answers(logits, "ablate")
        labels = actual[start : start + len(logits)]
        np.add.at(right, labels[labels >= 0], is_right[labels >= 0])
        start += len(logits)
    sizes = np.bincount(actual[actual >= 0], minlength=len(classes))
    recall = right / np.where(sizes > 0, sizes, np.nan)[:, None]
    accuracy = right.sum(0) / sizes.sum()

    bars = logit_slopes(net, inputs, chosen).mean(0)
    if len(bars) == 1:  # What speaks for the second class speaks against the first.
        bars = np.concatenate([-bars, bars])
    shown = dense_templates(net, chosen)
    top = None if shown else strongest_examples(net, inputs, chosen, UNIT_EXAMPLES)
    return Ablation(
        drop=recall[:, -1:] - recall[:, :-1],
        accuracy_drop=accuracy[-1] - accuracy[:-1],
        recall=recall[:, -1],
        accuracy=float(accuracy[-1]),
        bars=bars,
        layer=chosen,
        classes=classes,
        templates=shown,
        positions=None if top is None else top.positions,
        x=as_given(x, inputs),
        features=net.features,
    )


def _without_each(
    net: layers.Pass, x: jax.Array, y: jax.Array, layer: Layer, task: Task
) -> tuple[Float[jax.Array, "example output"], jax.Array]:
    """The logits, and whether the answer is right without each unit and, last, with all."""
    changed = net.changing(x, layer.site)

    def without(unit: jax.Array) -> jax.Array:
        return task.is_right(changed(factor=jnp.arange(layer.units) != unit), y)

    return changed(), jnp.moveaxis(jax.lax.map(without, jnp.arange(layer.units + 1)), 0, -1)
