"""Inputs that are mostly zeros, such as strokes on black or one-hot columns, and what that saves.

A product's tile can skip each term that is zero in all its rows. The other terms are added in the
same order, so finite results keep every bit, and a wrong guess at the zeros costs only time.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jax.extend.core import Primitive
from jaxtyping import Array, Bool

from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.term_lists import HEIGHT
from nnprobe.backends.cpu.compiler.tiling import Tiling, cycles_for_a_term, parts
from nnprobe.backends.cpu.compiler.views import View

_CYCLES_FOR_A_TILE = 30  # The processor cannot foresee where its list of terms ends.
_CYCLES_TO_LIST = 0.6  # one term for one tile
_SLOWER = 1.3  # a listed term, whose values the processor does not fetch in advance
_CACHED_VALUES = 2**21  # A larger batch comes from main memory, and skipping saves nothing.


@dataclass(frozen=True, eq=False)
class Sparsity:
    """Where some examples are ``nonzero``, and how many members read each batch of them."""

    nonzero: Bool[np.ndarray, "example feature"]
    members: int

    def cheapest(self, dense: Tiling) -> Tiling | None:
        """The fastest tiling that skips zeros, or None unless the left operand is a batch."""
        left, rows, terms = dense.views[0], dense.rows, dense.summed[0]
        strides = {left.strides[rows], left.strides[terms]}
        is_batch = left.is_whole and strides == {1, self.nonzero.shape[1]}
        if not is_batch or not dense.is_plain or left.size > _CACHED_VALUES:
            return None
        host, down = machine.host(), math.ceil(left.shape[rows] / HEIGHT)
        listed = left.shape[terms] * self._share_listed(1 if left.strides[rows] == 1 else 0)
        listing = left.shape[terms] * _CYCLES_TO_LIST
        vectors = math.ceil(left.shape[dense.columns] / host.lanes)
        most = (host.registers - 1) // (HEIGHT + 1)

        def one_tile(width: int) -> float:
            for_a_term = _SLOWER * cycles_for_a_term(HEIGHT, width, fetched=width)
            return listed * for_a_term + _CYCLES_FOR_A_TILE + HEIGHT * width

        def option(width: int, together: int) -> Tiling:
            multiplying = sum(
                across * groups * one_tile(tile_width * members)
                for across, tile_width in parts(vectors, width)
                for groups, members in parts(self.members, together)
            )
            return dense._replace(
                height=HEIGHT,
                width=width * host.lanes,
                cycles=down * (multiplying + listing) / self.members,
                skips=True,
                members=together,
            )

        sizes = [(width, 1) for width in range(1, min(vectors, most) + 1)]
        sizes += [(vectors, n) for n in range(2, min(self.members, most // vectors) + 1)]
        return min(itertools.starmap(option, sizes), key=lambda tiling: round(tiling.cycles))

    def _share_listed(self, axis: int) -> float:
        """The share of terms not skipped, for tiles of examples (axis 0) or of features (1)."""
        lines = np.moveaxis(self.nonzero, axis, 0)
        tiles = np.resize(lines, (math.ceil(len(lines) / HEIGHT), HEIGHT, lines.shape[1]))
        return float(tiles.any(1).mean())


class SparseBatch(NamedTuple):
    """A batch's expected sparsity, and the mask of its values that are ``nonzero``."""

    sparsity: Sparsity
    nonzero: View


hint = Primitive("nnprobe_sparse")
hint.def_abstract_eval(lambda x, sparsity: x)


def sparse(x: Array, sparsity: Sparsity) -> Array:
    """Within a `compiled` function, hint that the batch ``x`` has about this sparsity."""
    return hint.bind(x, sparsity=sparsity)
