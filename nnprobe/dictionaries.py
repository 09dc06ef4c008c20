"""Sparse dictionaries of a site: a probe that trains, so it stands above the trainer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import optax
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models.autoencoder import Autoencoder
from nnprobe.probes.deeper.dictionary import Dictionary, SiteRows, measured
from nnprobe.probes.seeds.consensus import THRESHOLD, checked_threshold
from nnprobe.probes.shared.each_seed import EachSeed
from nnprobe.probes.shared.members import one_blas_thread
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trainer import train
from nnprobe.trees import Tree

_STEPS, _BATCH_SIZE = 2000, 256
_VALUES_AT_ONCE = 2**25  # Of the members whose dictionaries train in one call.


@one_blas_thread()
def dictionary(
    net: Network | Sweep,
    x: ArrayLike,
    *,
    site: str,
    size: int,
    k: int,
    seeds: int | Sequence[int] = 4,
    steps: int | None = None,
    learning_rate: float = 0.003,
    threshold: float = THRESHOLD,
    progress: bool = True,
) -> Dictionary:
    """Train top-k sparse autoencoders of a site, and see which of their features recur.

    Each vector along the site's last axis is rebuilt from ``k`` of ``size`` directions (Gao et al.,
    2024). A quarter of the examples is held out, and gives all the measures.

    Args:
        net: A network, or a sweep of one configuration, which gets a dictionary for each member.
        x: Examples, as a `Dataset` holds them. A feature needs some tens of them.
        site: A name from `sites`.
        size: The features in each dictionary.
        k: How many of them may be active at once.
        seeds: For one network, how many dictionaries to train, or their seeds.
        steps: Of Adam, on 256 vectors each. 2,000 by default.
        learning_rate: Its first rate, which falls to zero. A higher one leaves more features dead.
        threshold: A feature recurs if its partner's values correlate with its own by this much.
        progress: Whether to show progress bars.

    Returns:
        The features, their strongest examples, and how well they stand for the site.

    Example:
        >>> found = nnp.dictionary(net, data.train.x, site="Dense_1/input", size=32, k=3, steps=500)
        >>> found.directions.shape, bool(found.explained.min() > 0.7)
        ((4, 32, 16), True)
    """
    if whole_number("k", k) > whole_number("size", size):
        raise NnprobeError(f"k is {k}, but a dictionary has only size={size} features.")
    if not 0 < learning_rate < np.inf:
        raise NnprobeError(f"learning_rate must be a positive number, not {learning_rate!r}.")
    steps = whole_number("steps", _STEPS if steps is None else steps)
    threshold, each = checked_threshold(threshold), EachSeed(net, x, "dictionary", progress)
    rows, trained, numbers = SiteRows(each.prototype, x, site), [], each.members.seeds
    together = max(2, _VALUES_AT_ONCE // (rows.fitted.places.size * rows.units))
    for first in range(0, len(each), together):
        spaces = {
            str(row): _Standardised(rows.read(each[row], rows.fitted), int(numbers[row]), site)
            for row in range(first, min(first + together, len(each)))
        }
        sweep = train(
            {name: space.data for name, space in spaces.items()},
            Autoencoder(int(size), int(k)),
            optax.adam(optax.cosine_decay_schedule(learning_rate, steps)),
            seeds=1 if each.is_sweep else seeds,
            steps=steps,
            batch_size=min(_BATCH_SIZE, rows.fitted.places.size),
            scaling="none",
            validation=0,
            progress=progress,
        )
        if (sweep.members.status != "ok").any():
            raise NnprobeError("A dictionary diverged. Lower its learning_rate.")
        trained += [spaces[member.axes["data"]].in_site_units(member.params) for member in sweep]
    numbers = numbers if each.is_sweep else sweep.members.seed.to_numpy()
    return measured(each, rows, trained, numbers, int(k), threshold)


class _Standardised:
    """A site's rows as a data set, centred and with a mean variance of 1.

    The dictionaries of a sweep's members train with one seed. Shuffling the rows and the units by
    the member's seed gives each a start and an order of its own.
    """

    def __init__(self, rows: Float[np.ndarray, "row unit"], seed: int, site: str) -> None:
        rng = np.random.default_rng(seed)
        self.mean, self.order = rows.mean(0, float), rng.permutation(rows.shape[1])
        rows = rows[rng.permutation(len(rows))] - self.mean.astype(np.float32)
        if not np.ptp(rows, axis=0).any():
            raise NotApplicable(f"{site!r} has the same value for all these examples.")
        self.scale = float(np.sqrt(np.square(rows).mean(dtype=float)))
        rows = np.take(rows, self.order, 1) / self.scale
        settings: dict[str, Any] = {"task": "regression", "split_copies": True}
        self.data = Dataset.from_arrays(rows, rows, test=(rows[:2], rows[:2]), **settings)

    def in_site_units(self, params: Tree) -> Tree:
        """The parameters of the same autoencoder for the site as it is."""
        encoder, directions, centre = (
            params[name][:, np.argsort(self.order)] for name in ("encoder", "directions", "centre")
        )
        found = {
            "encoder": encoder,
            "bias": self.scale * params["bias"] - encoder @ self.mean[:, None],
            "directions": directions / np.linalg.norm(directions, axis=1, keepdims=True),
            "centre": self.scale * centre + self.mean,
        }
        return {name: array.astype(np.float32) for name, array in found.items()}
