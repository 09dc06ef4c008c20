"""How well a linear read-out finds some labels at each site."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.data.class_indices import NO_LABEL
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models.sites import Site, matching
from nnprobe.models.tracing import array_fingerprint
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.each_seed import EachSeed, SeedResult
from nnprobe.probes.shared.members import check_answers, fitted_and_held_out, one_blas_thread
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep

_MOST_FEATURES = 2048
_VALUES_AT_ONCE = 2**26
_FITTING = {"maxiter": 300, "gtol": 1e-4, "ftol": 1e-6}
_CURVATURE = 0.02  # About that of the loss along a logit, near the optimum.
_LEAST_LOGIT = -40  # Smaller ones would give subnormal numbers, which are slow.


@dataclass(frozen=True, eq=False, repr=False)
class LinearProbe(SeedResult):
    """What `linear_probe` returns. For a sweep, the two accuracies have a row for each seed.

    Attributes:
        sites: Their names, in the order of the calls.
        features: How many of each site's values the read-out takes.
        accuracy: Each read-out's accuracy on the held-out examples.
        shuffled: The same with all the labels shuffled.
        guessing: The share of the held-out labels that are the commonest one.
        held_out: The positions in ``x`` of those examples.
        fitted: The positions of the examples that the read-outs were fitted to.

    Example:
        >>> nnp.linear_probe(net, *data.test, site="Dense_1/input").table.columns.tolist()
        ['site', 'features', 'accuracy', 'shuffled']
    """

    figure = "linear_probe"

    sites: tuple[str, ...]
    features: Int[np.ndarray, " site"]
    accuracy: Float[np.ndarray, "*seed site"]
    shuffled: Float[np.ndarray, "*seed site"]
    guessing: float
    held_out: Int[np.ndarray, " example"]
    fitted: Int[np.ndarray, " example"]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each site."""
        columns = self.columns("accuracy", self.accuracy, 0, 1)
        columns["shuffled"] = self.interval(self.shuffled).mean
        return pd.DataFrame({"site": self.sites, "features": self.features, **columns})


@one_blas_thread()
def linear_probe(
    net: Network | Sweep,
    x: ArrayLike,
    y: ArrayLike,
    *,
    site: str | Sequence[str] | None = None,
    labels: int = 4096,
    progress: bool = True,
) -> LinearProbe:
    """Fit a logistic regression to each site's values, and score it on a quarter of the examples.

    The values are standardised, and the penalty is half the sum of the squared weights beside the
    sum of the losses, as in scikit-learn. A site with over 2,048 values gives a random 2,048.

    Args:
        net: A network, or a sweep of one configuration.
        x: Examples, as a `Dataset` holds them.
        y: A class for each example, which need not be what the network learned. For sequences it
            may be ``(example, position)``, with -1 for none: each position is then read on its own.
        site: A name from `sites`, or several. ``*`` stands for any text. By default all that fit.
        labels: About the most labels to use. More examples are thinned at random.
        progress: Whether long work shows a progress bar.

    Returns:
        Each site's held-out accuracy, beside that for shuffled labels.

    Example:
        >>> is_odd = nnp.linear_probe(net, data.test.x, data.test.y % 2, site="Dense_1/input")
        >>> bool(is_odd.accuracy[0] > is_odd.shuffled[0] + 0.15)
        True
    """
    each = EachSeed(net, x, "linear_probe", progress)
    inputs = each.prototype.inputs(x)
    classes = _classes(y, inputs.shape)
    fitted, held = fitted_and_held_out(inputs, "linear_probe")
    share = whole_number("labels", labels, least=8) / (classes != NO_LABEL).sum()
    fitted, held = (part[: math.ceil(share * len(part))] for part in (fitted, held))
    used = np.concatenate([fitted, held])
    has_label = classes[used] != NO_LABEL
    wanted, count = classes[used][has_label], has_label[: len(fitted)].sum()
    if np.ptp(wanted[:count] if count else 0) == 0 or count == len(wanted):
        raise NnprobeError("linear_probe needs labels of two or more classes, on more examples.")
    mixed = np.random.default_rng(0).permutation(wanted)

    sites = _sites(each.prototype, site, classes.shape[1:])
    sizes = [min(math.prod(s.read_shape[classes.ndim :]), _MOST_FEATURES) for s in sites]  # type: ignore[arg-type, type-var]
    at_once = max(1, _VALUES_AT_ONCE // (len(wanted) * max(sizes)))
    names, known, found = tuple(s.name for s in sites), dict[Any, list[float]](), []
    with each.bar(len(each) * len(names)) as bar:
        for member in each:
            for first in range(0, len(names), at_once):
                some = names[first : first + at_once]
                for values in _features(member, inputs[used], has_label, some):
                    # Sites often hold the same values, and the input does so in every seed.
                    if (key := array_fingerprint([values])) not in known:
                        components = _components(values, count)
                        known[key] = [_accuracy(components, y, count) for y in (wanted, mixed)]
                    found.append(known[key])
                    bar.update()
    accuracy, shuffled = np.reshape(found, (len(each), -1, 2)).transpose(2, 0, 1)
    return LinearProbe(
        **each.fields(accuracy=accuracy, shuffled=shuffled),
        sites=names,
        features=np.array(sizes),
        guessing=float(np.bincount(wanted[count:]).max() / len(wanted[count:])),
        held_out=held,
        fitted=fitted,
    )


def _classes(y: Any, shape: tuple[int, ...]) -> Int[np.ndarray, "example *position"]:
    """Any labels as numbers from 0, and -1 where a position has none."""
    y = np.asarray(y)
    y = y[:, 0] if y.shape == (shape[0], 1) else y
    if y.shape not in (shape[:1], shape[:2]):
        raise NnprobeError(
            f"Expected a label for each of the {shape[0]:,} examples, or for each of their "
            f"positions, but y has shape {y.shape}."
        )
    if pd.isna(y).any() or (y.dtype.kind == "f" and (y % 1).any()):
        raise NotApplicable(
            "linear_probe needs classes, but y holds fractions or gaps. For real values, ask a "
            "question of them, such as y > np.median(y)."
        )
    classes = pd.factorize(y.ravel())[0].reshape(y.shape)
    return np.where(y == NO_LABEL, NO_LABEL, classes) if y.ndim > 1 else classes


def _sites(net: Network, site: Any, positions: tuple[int, ...]) -> list[Site]:
    """Those named that hold real values for each example, or for each of its ``positions``."""
    patterns = ["*"] if site is None else [site] if isinstance(site, str) else site
    found = [
        each
        for each in matching(net.adapter.sites, patterns)
        if jnp.issubdtype(each.dtype, jnp.floating)
        and (each.read_axes[:1], each.shape.count(None)) == (("example",), 1)
        and (not positions or each.read_axes[1:2] in (("position",), ("step",)))
        and each.read_shape[1 : 1 + len(positions)] == positions
    ]
    if not found:
        where = "position of each " * len(positions)
        raise NotApplicable(
            f"No site among {patterns} has real values for each {where}example. nnp.sites(net) "
            "lists them with their axes."
        )
    return found


def _features(
    net: Network, x: np.ndarray, has_label: np.ndarray, names: tuple[str, ...]
) -> list[Float[np.ndarray, "label feature"]]:
    parts, start = [], 0
    for block in layers.in_blocks(net, x, _flat_values, names, has_label.ndim):
        parts.append([values[has_label[start : start + len(values)]] for values in block])
        start += len(block[0])
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _flat_values(net: layers.Pass, x: jax.Array, names: tuple[str, ...], axes: int) -> list:
    flat = [value.reshape(*value.shape[:axes], -1) for value in net.read(x, *names)]
    orders = (np.random.default_rng(0).permutation(value.shape[-1]) for value in flat)
    return [v[..., np.sort(order[:_MOST_FEATURES])] for v, order in zip(flat, orders, strict=True)]


def _components(values: np.ndarray, count: int) -> Float[np.ndarray, "component label"]:
    """The values standardised by the first ``count`` rows, and rotated to their principal axes."""
    check_answers(values, "linear_probe")
    values = values[:, np.ptp(values[:count], axis=0) > 0]
    mean, deviation = values[:count].mean(0, float), values[:count].std(0, float)
    values = ((values - mean) / deviation).astype(np.float32)
    axes = np.linalg.eigh(values[:count].T @ values[:count])[1]
    return axes[:, -count:].T @ values.T  # There are no more components than rows.


def _accuracy(components: np.ndarray, y: np.ndarray, count: int) -> float:
    """Fit a logistic regression to the first ``count`` labels, and score it on the rest."""
    classes, wanted = np.unique(y[:count], return_inverse=True)
    x = np.vstack([components, np.ones(len(y), np.float32)])
    # Two classes have one set of weights between them, and the bias has no penalty.
    penalty = np.append(np.full(len(components), 2 if len(classes) == 2 else 1), 0) / count
    # Stretching the components gives the same optimum, in several times fewer steps.
    stretch = (_CURVATURE * np.square(x[:, :count]).mean(1) + penalty) ** -0.5
    x, penalty = x * stretch.astype(np.float32)[:, None], penalty * np.square(stretch)
    shape, truth = (len(classes), len(x)), (wanted, np.arange(count))

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape)
        logits = weights.astype(np.float32) @ x[:, :count]
        logits -= logits.max(0)
        errors = np.exp(np.maximum(logits, _LEAST_LOGIT))
        totals = errors.sum(0)
        errors /= totals
        errors[truth] -= 1
        loss = (np.log(totals) - logits[truth]).mean(dtype=float)
        gradient = errors @ x[:, :count].T / count + penalty * weights
        return loss + (penalty * np.square(weights)).sum() / 2, gradient.ravel()

    start = np.zeros(math.prod(shape))
    best = scipy.optimize.minimize(loss_and_gradient, start, (), "L-BFGS-B", True, options=_FITTING)
    answers = classes[(best.x.reshape(shape) @ x[:, count:]).argmax(0)]
    return float(np.mean(answers == y[count:]))
