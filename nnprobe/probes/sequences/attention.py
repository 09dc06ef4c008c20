"""Each head's attention, and which heads of different seeds are alike."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.errors import NotApplicable
from nnprobe.models.sites import Site
from nnprobe.probes.sequences.members import Members
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.each_seed import SeedResult
from nnprobe.probes.shared.members import check_answers
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep

_WEIGHTS_TO_MATCH = 2**14  # Of each head.
_MATCHING_ROUNDS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Attention(SeedResult):
    """What `attention` returns. A sweep's ``patterns`` and ``order`` begin with the seed's axis.

    Attributes:
        patterns: The weights, as ``(example, layer, head, query, key)``.
        order: For each layer, the heads in the order in which they match the other seeds'.
        tokens: The inputs, if they are tokens.
        vocabulary: The tokens' names, if they are known.

    Example:
        >>> nnp.attention(transformers, tokens).order.shape
        (2, 2, 2)
    """

    figure = "attention"

    patterns: Float[np.ndarray, "*seed example layer head query key"]
    order: Int[np.ndarray, "*seed layer head"]
    tokens: Int[np.ndarray, "example position"] | None
    vocabulary: tuple[str, ...]


def attention(net: Network | Sweep, x: ArrayLike) -> Attention:
    """How much each head attends from each position to each other.

    Args:
        net: A `Transformer`, a module with Flax's attention, or a sweep of one configuration.
        x: A few examples, as a `Dataset` holds them.

    Returns:
        The patterns, in which each query's weights sum to 1.

    Example:
        >>> nnp.attention(transformer, tokens[:3]).patterns.shape
        (3, 2, 2, 8, 8)
    """
    found = Members(net, x, "attention")
    patterns = [_patterns(each, found.x) for each in found]
    arrays = found.fields(patterns=patterns, order=matched_heads(found))
    return Attention(**arrays, **found.text_fields())


def pattern_sites(net: Network) -> list[Site]:
    """The attention patterns, in the order of the calls. One inside a scan is several layers."""
    found = [s for s in net.adapter.sites.values() if s.axes == ("example", "head", "query", "key")]
    if not found:
        raise NotApplicable(
            f"{net.adapter.name} has no attention. Use Transformer or Flax's multi-head attention, "
            "or mark your own weights, (example, head, query, key), with nnp.site('pattern', ...)."
        )
    if len({site.shape for site in found}) > 1:
        shapes = ", ".join(f"{site.name} {site.shape[1:]}" for site in found)
        raise NotApplicable(
            f"The attention layers differ in shape: {shapes:.300}. Network.run reads each."
        )
    return found


def read_patterns(
    net: layers.Pass, x: jax.Array, names: tuple[str, ...]
) -> Float[jax.Array, "example layer head query key"]:
    """For `layers.in_blocks`."""
    return jnp.concatenate([p.reshape(len(x), -1, *p.shape[-3:]) for p in net.read(x, *names)], 1)


def _patterns(net: Network, x: np.ndarray) -> np.ndarray:
    names = tuple(site.name for site in pattern_sites(net))
    found = np.concatenate(list(layers.in_blocks(net, x, read_patterns, names)))
    check_answers(found, "attention")
    return found


def matched_heads(found: Members) -> Int[np.ndarray, "seed layer head"]:
    """Each seed's heads, in the order that brings their attention nearest to the seeds' mean."""
    sites = pattern_sites(found.prototype)
    heads, queries, keys = np.array(sites[0].shape[1:])
    depth = sum(int(np.prod(site.steps)) for site in sites)
    order = np.tile(np.arange(heads), (len(found), depth, 1))
    if len(order) == 1:
        return order
    x = found.x[: max(1, _WEIGHTS_TO_MATCH // (queries * keys))]
    # Products of square roots measure how much two distributions overlap (Bhattacharyya).
    roots = np.sqrt(np.abs([np.moveaxis(_patterns(net, x), 0, 2) for net in found]))
    for layer, seeds in enumerate(roots.reshape(*order.shape, -1).swapaxes(0, 1)):
        mean = seeds[0]
        for _ in range(_MATCHING_ROUNDS):
            overlaps = mean @ seeds.swapaxes(1, 2)
            order[:, layer] = [scipy.optimize.linear_sum_assignment(-o)[1] for o in overlaps]
            mean = seeds[np.arange(len(seeds))[:, None], order[:, layer]].mean(0)
    return order
