"""How well a linear read-out finds some labels at each site."""

import functools
import itertools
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
from nnprobe.probes.shared.members import (
    check_answers,
    fitted_and_held_out,
    one_blas_thread,
    threads,
)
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
    names, known, keys = tuple(s.name for s in sites), dict[str, list[float]](), list[str]()
    fit = functools.partial(_accuracies, count=count, labellings=(wanted, mixed))
    groups = np.cumsum(sizes) * len(wanted) // _VALUES_AT_ONCE
    with each.bar(len(each) * len(names)) as bar, threads() as workers:
        for member, group in ((member, group) for member in each for group in np.unique(groups)):
            some = tuple(itertools.compress(names, groups == group))
            features = _features(member, inputs[used], has_label, some)
            keys += workers.map(array_fingerprint, features)
            # Sites often hold the same values, and the input does so in every seed.
            pairs = zip(keys[-len(some) :], features, strict=True)
            new = {key: values for key, values in pairs if key not in known}
            bar.update(len(some) - len(new))
            for key, found in zip(new, workers.map(fit, new.values()), strict=True):
                known[key] = found
                bar.update()
    both = np.reshape([known[key] for key in keys], (len(each), -1, 2))
    return LinearProbe(
        **each.fields(accuracy=both[..., 0], shuffled=both[..., 1]),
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
    flat = (value.reshape(*value.shape[:axes], -1) for value in net.read(x, *names))
    return [v[..., _some_of(v.shape[-1])] if v.shape[-1] > _MOST_FEATURES else v for v in flat]


def _some_of(features: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(features)[:_MOST_FEATURES])


def _accuracies(values: np.ndarray, count: int, labellings: Sequence[np.ndarray]) -> list[float]:
    """For each labelling, fit to the first ``count`` rows and score on the rest."""
    check_answers(values, "linear_probe")
    values = values.compress(np.ptp(values[:count], axis=0) > 0, axis=1)
    x = np.subtract(values, values[:count].mean(0, float), out=values)
    x /= np.sqrt(np.einsum("lf,lf->f", x[:count], x[:count], dtype=float) / count)
    if x.shape[1] > count:  # The weights lie in the span of the fitted rows, which is smaller.
        products = np.matmul(x, x[:count].T, dtype=float)
        x = (products @ _inverse_root(products[:count], 1e-6)).astype(np.float32)
    x = np.column_stack([x, np.ones(len(x), np.float32)])  # for the bias
    # Weights in the basis that evens out the curvature reach the optimum in far fewer steps.
    curvature = x[:count].T @ x[:count] * np.float32(_CURVATURE / count)
    basis = _inverse_root(curvature, 1 / count)
    return [_accuracy(x, basis, y, count) for y in labellings]


def _inverse_root(matrix: np.ndarray, ridge: float) -> np.ndarray:
    """The inverse of the upper Cholesky factor, after adding ``ridge`` to the diagonal.

    At least as much is added as rounding can take off an eigenvalue.
    """
    matrix = matrix.T.copy("F")
    rounding = 10 * np.finfo(matrix.dtype).eps * matrix.trace()
    matrix[np.diag_indices(len(matrix))] += max(ridge, rounding)
    root = scipy.linalg.cholesky(matrix, overwrite_a=True, check_finite=False)
    return scipy.linalg.get_lapack_funcs("trtri", [root])(root, overwrite_c=True)[0]


def _accuracy(x: np.ndarray, basis: np.ndarray, y: np.ndarray, count: int) -> float:
    """Of a logistic regression, whose weights are sought as multiples of ``basis``'s columns."""
    classes, wanted = np.unique(y[:count], return_inverse=True)
    # Two classes have one set of weights between them, and the bias has no penalty.
    penalty = np.full(len(basis), (2 if len(classes) == 2 else 1) / count, np.float32)
    penalty[-1], truth = 0, (wanted, np.arange(count))

    def weights_of(flat: np.ndarray) -> Float[np.ndarray, "class feature"]:
        return flat.astype(np.float32).reshape(len(classes), -1) @ basis.T

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = weights_of(flat)
        logits = weights @ x[:count].T
        logits -= logits.max(0)
        errors = np.exp(np.maximum(logits, _LEAST_LOGIT))
        totals = errors.sum(0)
        errors /= totals
        errors[truth] -= 1
        loss = (np.log(totals) - logits[truth]).mean(dtype=float)
        loss += (penalty * np.square(weights)).sum(dtype=float) / 2
        gradient = (errors @ x[:count] / np.float32(count) + penalty * weights) @ basis
        return loss, gradient.astype(float).ravel()

    start = np.zeros(len(classes) * len(basis))
    best = scipy.optimize.minimize(loss_and_gradient, start, (), "L-BFGS-B", True, options=_FITTING)
    answers = classes[(weights_of(best.x) @ x[count:].T).argmax(0)]
    return float(np.mean(answers == y[count:]))
