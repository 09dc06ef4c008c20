"""Telling the compiler where the training inputs have zeros."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from jaxtyping import Array

from nnprobe.backends.cpu.compiler.sparsity import Sparsity, sparse
from nnprobe.tasks.measures import Measures

_EXAMPLES, _VALUES = 128, 2**21


@dataclass(frozen=True, eq=False, kw_only=True)
class _SparseMeasures(Measures):
    sparsity: Sparsity

    def scaled(self, x: Array) -> Array:
        return sparse(super().scaled(x), self.sparsity)


def nonzero_inputs(measures: Measures, x: np.ndarray) -> np.ndarray:
    """Which inputs are not zero once they are scaled, in a few of the examples ``x``."""
    count = min(len(x), _EXAMPLES, 1 + _VALUES // x[0].size)
    indices = np.random.default_rng(0).integers(len(x), size=count)
    scaled = measures.scaling(x[indices].reshape(count, *measures.model.input_shape))
    return scaled.reshape(count, -1) != 0


def with_sparsity(measures: Measures, nonzero: np.ndarray, members: int) -> Measures:
    """``measures`` with a hint for `compiled`. ``members`` counts those that share a batch."""
    fields = {field.name: getattr(measures, field.name) for field in dataclasses.fields(Measures)}
    return _SparseMeasures(**fields, sparsity=Sparsity(nonzero, members))
