"""The loss over a plane in the space of the parameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.flatten_util import ravel_pytree
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError
from nnprobe.probes.seeds.barrier import check_mixable
from nnprobe.probes.shared.each_seed import EachSeed, SeedResult
from nnprobe.probes.shared.members import distinguish
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trees import Tree, stacked

_MARGIN = 0.25  # Around three networks, as a share of the range that they cover.


@dataclass(frozen=True, eq=False, repr=False)
class Landscape(SeedResult):
    """What `landscape` returns.

    Attributes:
        loss: The loss at each ``(v, u)``. For a sweep, each seed's is over a plane of its own.
        u, v: The places along the two directions: in multiples of each filter's length, or through
            three networks in the parameters' own units.
        corners: The ``(u, v)`` of each of three networks. Otherwise just the origin.
        names: Those three networks' names.

    Example:
        >>> nnp.landscape(seeds, *data.test, points=3).loss.shape
        (4, 3, 3)
    """

    figure = "landscape"

    loss: Float[np.ndarray, "*seed v u"]
    u: Float[np.ndarray, " u"]
    v: Float[np.ndarray, " v"]
    corners: Float[np.ndarray, "network 2"]
    names: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each point of the plane."""
        u, v = (each.ravel() for each in np.meshgrid(self.u, self.v))
        return pd.DataFrame({"u": u, "v": v, **self.columns("loss", self.loss)})


def landscape(
    net: Network | Sweep | Sequence[Network],
    x: ArrayLike,
    y: ArrayLike,
    *,
    points: int = 21,
    span: float = 1.0,
    seed: int = 0,
    progress: bool = True,
) -> Landscape:
    """`Network.objective` on a grid, along two random directions or through three networks.

    In a random direction, each unit's incoming weights move by as much as their own length, and
    biases and other vectors stay (Li et al., 2018). So rescaling a unit does not change the plot.

    Args:
        net: A network, a sweep of one configuration, or a list of three networks of one shape.
        x, y: Examples and their labels, as a `Dataset` holds them.
        points: Along each side of the grid.
        span: How far the random directions are followed, each way.
        seed: Chooses those directions.
        progress: Whether long work shows a progress bar.

    Returns:
        The loss at each point. Batch statistics are the stored ones, mixed between three networks.

    Example:
        >>> three = [seeds.network(seed=seed) for seed in range(3)]
        >>> nnp.landscape(three, *data.test, points=3).names
        ('seed 0', 'seed 1', 'seed 2')
    """
    points, seed = whole_number("points", points, least=2), whole_number("seed", seed, least=0)
    if not isinstance(span, Real) or not 0 < span < math.inf:
        raise NnprobeError(f"span must be a positive number, not {span!r}.")
    three = list(net) if isinstance(net, list | tuple) else []
    if three and len(three) != 3:
        raise NnprobeError(f"A plane goes through three networks, not {len(three)}.")
    for other in three[1:]:
        check_mixable(three[0], other, "landscape")
    each = EachSeed(three[0] if three else net, x, "landscape", progress)  # type: ignore[arg-type]
    objective, corners = each.prototype.objective(x, y), np.zeros((1, 2))
    u = v = np.linspace(-span, span, points)
    if three:
        directions, corners = _plane_through(three)
        margins = _MARGIN * np.ptp(corners, axis=0)
        u, v = np.linspace(corners.min(0) - margins, corners.max(0) + margins, points).T
    places = np.stack(np.meshgrid(u, v), -1).reshape(-1, 2)
    mixtures = _mixtures(places, corners) if three else np.ones((len(places), 1))
    losses = np.empty((len(each), len(places)))
    with each.bar(losses.size) as bar:
        for row, member in enumerate(each):
            if not three:
                rng = np.random.default_rng([seed, int(each.members.seeds[row])])
                directions = np.stack([random_direction(member.params, rng) for _ in range(2)])
            states = stacked([other.state for other in three or [member]])
            plane = jax.device_put((member.params, states, directions))
            for n, point in enumerate(zip(places, mixtures, strict=True)):
                losses[row, n] = _loss_at(objective, *plane, *point)
                bar.update()
    names = distinguish([other.axes for other in three])
    return Landscape(
        **each.fields(loss=losses.reshape(-1, points, points)),
        u=u,
        v=v,
        corners=corners,
        names=tuple(names if len(set(names)) == 3 else "abc"[: len(three)]),
    )


def random_direction(params: Tree, rng: np.random.Generator) -> Float[np.ndarray, " parameter"]:
    """Gaussian, with each slice of an array's last axis as long as the parameters' own slice."""
    parts = []
    for leaf in jax.tree.leaves(params):
        filters = leaf.reshape(-1, leaf.shape[-1] if leaf.ndim else 1).astype(np.float32)
        noise = rng.standard_normal(filters.shape, np.float32) * (leaf.ndim > 1)
        lengths = np.linalg.norm(noise, axis=0)
        parts.append(noise * np.linalg.norm(filters, axis=0) / np.where(lengths > 0, lengths, 1))
    return np.concatenate(parts, axis=None)


def _plane_through(networks: Sequence[Network]) -> tuple[np.ndarray, np.ndarray]:
    """Two orthonormal directions from the first network, and each network's place along them."""
    first, *others = (np.asarray(ravel_pytree(net.params)[0], float) for net in networks)
    basis, places = np.linalg.qr((others - first).T)
    signs = np.sign(places.diagonal())
    if len(signs) < 2 or np.abs(places.diagonal()).min() <= 1e-5 * np.abs(places).max():
        raise NnprobeError("The three networks lie on one line. For that, use barrier.")
    return (basis * signs).T.astype(np.float32), np.vstack([[0, 0], places.T * signs])


def _mixtures(places: np.ndarray, corners: np.ndarray) -> Float[np.ndarray, "point 3"]:
    """Each network's share in a point. None is negative, so that variances stay positive."""
    others = np.linalg.solve(corners[1:].T, places.T).T
    shares = np.maximum(np.column_stack([1 - others.sum(1), others]), 0)
    return shares / shares.sum(1, keepdims=True)


@jax.jit
def _loss_at(
    objective: Callable, params: Tree, states: Tree, directions: Any, place: Any, mixture: Any
) -> jax.Array:
    def mixed(leaf: jax.Array) -> jax.Array:
        if not jnp.issubdtype(leaf.dtype, jnp.floating):
            return leaf[0]
        return jnp.tensordot(mixture, leaf, 1, precision="highest").astype(leaf.dtype)

    flat, as_tree = ravel_pytree(params)
    moved = flat + place[0] * directions[0] + place[1] * directions[1]
    return objective(as_tree(moved.astype(flat.dtype)), state=jax.tree.map(mixed, states))
