"""Activation patching: which part of a network carries the difference between two inputs."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models.sites import Site, matching
from nnprobe.probes.sequences.attention import matched_heads, pattern_sites
from nnprobe.probes.sequences.members import Members, share
from nnprobe.probes.sequences.stages import Stages, stages
from nnprobe.probes.shared.each_seed import SeedResult
from nnprobe.probes.shared.members import check_answers
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trees import take_rows

Metric = Callable[[np.ndarray], Any]

_VALUES_AT_ONCE = 2**24  # In the largest array of a batch of patches.
# Up to here, filling the two plain runs up to a batch of patches costs less than compiling twice.
_VALUES_TO_PAD = 2**18
_IN_ANY_ORDER = ("head", "unit", "channel", "filter")


@dataclass(frozen=True, eq=False, repr=False)
class Patching(SeedResult):
    """What `patch` returns. A sweep's arrays begin with the seed's axis.

    Attributes:
        restored: The metric as ``(site, part)``: 0 is the corrupted run's, and 1 the clean run's.
            NaN for a seed in which those two are equal.
        clean, corrupted: The metric of those two runs.
        order: For each site, the parts in the order in which they match the other seeds'.
        is_ranked: Whether that is only the order of ``restored``, as for units, which patching
            does not match. Heads are matched by their attention on the clean inputs.
        sites: The sites' names.
        over: The axis along which the parts lie.

    Example:
        >>> result = nnp.patch(transformers, tokens[:1], tokens[1:2], lambda z: z[0, -1, 0])
        >>> float(result.summary.share.sum())
        1.0
    """

    figure = "patch"

    restored: Float[np.ndarray, "*seed site part"]
    clean: Float[np.ndarray, "*seed"]
    corrupted: Float[np.ndarray, "*seed"]
    order: Int[np.ndarray, "*seed site part"]
    is_ranked: bool
    sites: tuple[str, ...]
    over: str

    @property
    def matched(self) -> Float[np.ndarray, "*seed site part"]:
        """``restored``, with every seed's parts in the matched order."""
        return np.take_along_axis(self.restored, self.order, -1)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each part. A sweep's has the matched parts' means, with their intervals."""
        site, part = np.indices(self.order.shape[-2:]).reshape(2, -1)
        names = {"site": np.array(self.sites)[site], "rank" if self.is_ranked else self.over: part}
        return pd.DataFrame(names | self.columns("restored", self.matched))

    @property
    def summary(self) -> pd.DataFrame:
        """Each part that restores most in some seed: in what ``share`` of the seeds, the largest
        first, and in what ``site_share`` any part of its site does.
        """
        flat = self.matched.reshape(self.seed_pairs.shape[1], -1)
        best = np.where(np.isnan(flat).all(1), -1, np.nan_to_num(flat, nan=-np.inf).argmax(1))
        names = self.table.iloc[:, :2].to_dict("records")
        count = self.order.shape[-1]
        rows = [
            names[n]
            | share(self, best == n)
            | share(self, best // count == n // count, "site_share")
            for n in np.unique(best[best >= 0])
        ]
        return pd.DataFrame(sorted(rows, key=lambda row: -row["share"]))


def patch(
    net: Network | Sweep,
    clean: ArrayLike,
    corrupted: ArrayLike,
    metric: Metric,
    *,
    site: str | Sequence[str] = "*/heads",
    over: str = "head",
) -> Patching:
    """Run ``corrupted`` with one part at a time taken from ``clean`` (as in Wang et al., 2022).

    Args:
        net: A network, or a sweep of one configuration.
        clean, corrupted: Examples in pairs, as a `Dataset` holds them.
        metric: A function from the logits of all the examples to one number.
        site: A name from `sites`, or several. ``*`` finds those that have the axis ``over``.
        over: The name of the axis along which the parts lie, such as ``"position"``.

    Returns:
        How much of the metric each part restores.

    Example:
        >>> margin = lambda logits: (logits[:, -1, 3] - logits[:, -1, 5]).mean()
        >>> nnp.patch(transformer, tokens[:1], tokens[1:2], margin, over="position").restored.shape
        (2, 8)
    """
    found = Members(net, clean, "patch")
    first = found.prototype
    other = first.inputs(corrupted)
    if other.shape != found.x.shape:
        raise NnprobeError(
            f"clean and corrupted must have one shape, not {found.x.shape} and {other.shape}."
        )
    if not callable(metric):
        raise NnprobeError(f"metric is a function from the logits to a number, not {metric!r:.60}.")
    sites = _sites(first, [site] if isinstance(site, str) else site, over)
    names = tuple(each.name for each in sites)
    cut = stages(first.adapter, found.x.shape, names)
    inputs = np.stack([(first.scaling or Scaling())(x) for x in (found.x, other)])
    axes = [each.axes.index(over) for each in sites]
    measured = [_measure(cut, each, inputs, axes, metric) for each in found]
    ends, patched = map(np.array, zip(*measured, strict=True))
    gaps = ends[:, 0] - ends[:, 1]
    if not np.nan_to_num(gaps, posinf=0, neginf=0).any():
        raise NotApplicable(
            f"The metric is {ends[0, 0]:.4g} for the clean inputs and {ends[0, 1]:.4g} for the "
            "corrupted ones, so there is nothing to restore."
        )
    restored = (patched - ends[:, 1, None, None]) / np.where(gaps, gaps, np.nan)[:, None, None]
    order, is_ranked = _order(found, names, over, restored)
    arrays = found.fields(restored=restored, clean=ends[:, 0], corrupted=ends[:, 1], order=order)
    return Patching(**arrays, is_ranked=is_ranked, sites=names, over=over)


def _sites(net: Network, patterns: Sequence[str], over: str) -> list[Site]:
    def problem(site: Site) -> str:
        if over not in site.axes:
            return f"has no axis {over!r}. Choose over= from {site.axes}"
        if site.steps:
            return "is inside a scan, which patch cannot take up at one step"
        return "" if site.reaches_logits else "can only be read: the logits do not depend on it"

    for pattern in patterns:
        found = matching(net.adapter.sites, [pattern])
        if all(map(problem, found)):
            raise NotApplicable(f"The site {found[0].name!r} {problem(found[0])}.")
    found = [site for site in matching(net.adapter.sites, patterns) if not problem(site)]
    sizes = {site.shape[site.axes.index(over)]: site.name for site in found}
    if len(sizes) != 1:
        raise NotApplicable(f"patch needs sites with as many parts along {over!r}, not {sizes}.")
    return found


def _measure(
    cut: Stages, net: Network, inputs: np.ndarray, axes: list[int], metric: Metric
) -> tuple[list[float], list[list[float]]]:
    """The metric of the clean and the corrupted run, and of each patch."""

    def numbers(runs: jax.Array) -> list[float]:
        found = [np.asarray(metric(logits)) for logits in np.asarray(runs, np.float32)]
        if found[0].size != 1 or found[0].dtype.kind not in "biuf":
            raise NnprobeError(
                f"metric must give one number, such as a mean over the examples, but it gave "
                f"{found[0].dtype} of shape {found[0].shape}."
            )
        return [float(each.item()) for each in found]

    functions, patched = cut.bound((net.params, net.state)), []
    both = functions[0]([inputs])
    count = both[0].shape[1 + axes[0]]
    size = -(-count // -(-count // max(1, _VALUES_AT_ONCE // cut.largest)))
    if size > 2 and size * cut.largest <= _VALUES_TO_PAD:
        both = take_rows(jax.device_get(both), np.minimum(np.arange(size), 1))
    for index, axis in enumerate(axes):
        row = []
        for start in range(0, count, size):
            runs = _patches(both, start, axis, size)
            for function in functions[index + 1 :]:
                runs = function(runs)
            row += numbers(runs[0])
        patched.append(row[:count])
        both = functions[index + 1](both)
    logits = np.asarray(both[0])[:2]
    check_answers(logits, "patch")
    return numbers(logits), patched  # type: ignore[arg-type]


@functools.partial(jax.jit, static_argnums=(2, 3))
def _patches(both: list[jax.Array], start: int, axis: int, size: int) -> list[jax.Array]:
    """Copies of the corrupted run's values, each with one clean part in the first value."""
    first, *rest = (jnp.broadcast_to(pair[1], (size, *pair.shape[1:])) for pair in both)
    run, part = (jax.lax.broadcasted_iota(np.int32, first.shape, n) for n in (0, 1 + axis))
    return [jnp.where(part == start + run, both[0][:1], first), *rest]


def _order(
    found: Members, names: tuple[str, ...], over: str, restored: np.ndarray
) -> tuple[np.ndarray, bool]:
    if len(restored) == 1 or over not in _IN_ANY_ORDER:
        return np.broadcast_to(np.arange(restored.shape[2]), restored.shape), False
    try:
        layers = [site.name for site in pattern_sites(found.prototype) if over == "head"]
        rows = [layers.index("pattern".join(name.rsplit("heads", 1))) for name in names]
    except ValueError:  # They are no heads with patterns.
        return np.argsort(-restored, 2, kind="stable"), True
    return matched_heads(found)[:, rows], False
