"""Scoring on a CPU: each call takes a large block of examples, in slices that fit the cache."""

import functools
from collections.abc import Callable, Mapping

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from nnprobe.results import scoring
from nnprobe.tasks.measures import Examples, Measures
from nnprobe.trees import Weights

_EXAMPLES_AT_ONCE = 256
_SLICES_IN_A_CALL = 16


class Scorer:
    """`scoring.score_block` for blocks of ``block_size`` examples."""

    def __init__(
        self, measures: Measures, splits: Mapping[str, Examples], compile_kernels: Callable
    ) -> None:
        self._measures, self._compile_kernels = measures, compile_kernels
        longest = max(len(split.y) for split in splits.values())
        self._slice = self.block_size = scoring.block_size(measures, splits)
        # For a shorter split, the loop costs more to compile than it saves.
        if longest > self.block_size * _SLICES_IN_A_CALL and not measures.needs_whole_split:
            self._slice = measures.block_size(longest, _EXAMPLES_AT_ONCE)
            self.block_size = self._slice * _SLICES_IN_A_CALL

    def __call__(self, weights: Weights, block: Examples, count: Array) -> tuple[Array, Array]:
        score = functools.partial(scoring.score_block, self._measures, weights)

        def added(totals: Array, first: Array) -> Array:
            x, y = (
                lax.dynamic_slice_in_dim(array, first, self._slice, allow_negative_indices=False)
                for array in block[:2]
            )
            return totals + score(Examples(x, y, block.target_weights), count - first)[0]

        def add_slice(state: tuple[Array, Array]) -> tuple[Array, Array]:
            return self._compile_kernels(added)(*state), state[1] + self._slice

        if self.block_size == self._slice:
            return self._compile_kernels(score)(block, count)
        zeros = jnp.zeros(len(self._measures.names(detailed=True)), jnp.float32)
        totals, _ = lax.while_loop(lambda state: state[1] < count, add_slice, (zeros, jnp.int32(0)))
        return totals, self._compile_kernels(self._measures.of_params)(weights[0])
