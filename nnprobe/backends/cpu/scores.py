"""Scoring on a CPU: many examples in each call, but at a time only as many as its cache holds."""

import functools
from collections.abc import Callable, Mapping

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from nnprobe.models.measures import Examples, Measures
from nnprobe.results import scoring
from nnprobe.trees import Weights

_EXAMPLES_AT_ONCE = 256
_PARTS_IN_A_CALL = 16


class Scorer:
    """`scoring.score_block` for blocks of ``rows`` examples. ``natively`` compiles a function."""

    def __init__(
        self, measures: Measures, splits: Mapping[str, Examples], natively: Callable
    ) -> None:
        self._measures, self._natively = measures, natively
        longest = max(len(split.y) for split in splits.values())
        self._part = self.rows = scoring.block_size(measures, splits)
        if longest > self.rows * _PARTS_IN_A_CALL:  # Otherwise the loop costs more to compile.
            self._part = measures.block_size(longest, _EXAMPLES_AT_ONCE)
            self.rows = self._part * _PARTS_IN_A_CALL

    def __call__(self, weights: Weights, block: Examples, count: Array) -> tuple[Array, Array]:
        score = functools.partial(scoring.score_block, self._measures, weights)

        def added(totals: Array, first: Array) -> Array:
            x, y = (
                lax.dynamic_slice_in_dim(array, first, self._part, allow_negative_indices=False)
                for array in block[:2]
            )
            return totals + score(Examples(x, y, block.target_weights), count - first)[0]

        def add_part(state: tuple[Array, Array]) -> tuple[Array, Array]:
            return self._natively(added)(*state), state[1] + self._part

        if self.rows == self._part:
            return self._natively(score)(block, count)
        zeros = jnp.zeros(len(self._measures.names(detailed=True)), jnp.float32)
        totals, _ = lax.while_loop(lambda state: state[1] < count, add_part, (zeros, jnp.int32(0)))
        return totals, self._natively(self._measures.of_params)(weights[0])
