"""The largest eigenvalues of the loss's Hessian, from its products with vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy
from jax.flatten_util import ravel_pytree
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError
from nnprobe.models.gradients import with_quick_gradients
from nnprobe.probes.shared.each_seed import EachSeed, SeedResult
from nnprobe.probes.shared.members import check_answers, one_blas_thread
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trees import Tree

_LANCZOS_VECTORS = 12
_FEW_PARAMETERS = 32  # The whole Hessian then takes no more products than Lanczos's method.
_TOLERANCE = 1e-3  # Of an eigenvector's residual. Its eigenvalue is far more exact.


@dataclass(frozen=True, eq=False, repr=False)
class Sharpness(SeedResult):
    """What `sharpness` returns.

    Attributes:
        eigenvalues: The largest first. For a sweep, a row for each seed.

    Example:
        >>> nnp.sharpness(seeds, *data.test).table.columns.tolist()
        ['rank', 'eigenvalue', 'std', 'ci_low', 'ci_high']
    """

    figure = "sharpness"

    eigenvalues: Float[np.ndarray, "*seed k"]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each ``rank``, from 1."""
        ranks = np.arange(self.eigenvalues.shape[-1]) + 1
        return pd.DataFrame({"rank": ranks, **self.columns("eigenvalue", self.eigenvalues)})


@one_blas_thread()
def sharpness(
    net: Network | Sweep, x: ArrayLike, y: ArrayLike, *, k: int = 1, progress: bool = True
) -> Sharpness:
    """The curvature of `Network.objective` along its steepest directions in the parameters.

    Gradient descent is stable while the largest eigenvalue is below 2 over the learning rate.

    Args:
        net: A network, or a sweep of one configuration.
        x, y: Examples and their labels, as a `Dataset` holds them.
        k: How many eigenvalues. Each takes some tens of passes over the examples.
        progress: Whether long work shows a progress bar.

    Returns:
        The ``k`` largest eigenvalues of the Hessian, repeated ones included.

    Example:
        >>> nnp.sharpness(net, *data.test, k=2).eigenvalues.shape
        (2,)
    """
    each = EachSeed(net, x, "sharpness", progress)
    size, objective = each.prototype.parameters, each.prototype.objective(x, y)
    if whole_number("k", k) > size:
        raise NnprobeError(f"k is {k:,}, but the network has only {size:,} parameters.")
    found = []
    with each.bar(len(each) * k) as bar:
        for member in each:
            weights = jax.device_put((member.params, member.state))

            def times(vector: np.ndarray, weights: Any = weights) -> np.ndarray:
                product = np.asarray(_hessian_times(objective, *weights, np.float32(vector)), float)
                check_answers(product, "sharpness")
                return product

            found.append(_largest_eigenvalues(times, size, k, bar.update))
    return Sharpness(**each.fields(eigenvalues=found))


@jax.jit
def _hessian_times(objective: Callable, params: Tree, state: Tree, vector: jax.Array) -> jax.Array:
    flat, as_tree = ravel_pytree(params)
    gradient = jax.grad(lambda flat: objective(as_tree(flat), state=state))
    times = with_quick_gradients(lambda vector: jax.jvp(gradient, (flat,), (vector,))[1])
    return times(vector.astype(flat.dtype))


def _largest_eigenvalues(
    times: Callable[[np.ndarray], np.ndarray], size: int, k: int, advance: Callable
) -> np.ndarray:
    """One at a time, each moved out of the way once found: one run of Lanczos misses repeats."""
    if size <= max(_FEW_PARAMETERS, 2 * k):
        advance(k)
        return np.linalg.eigvalsh([times(vector) for vector in np.eye(size)])[::-1][:k]
    rng, values, vectors = np.random.default_rng(0), np.zeros(k), np.zeros((k, size))
    # The tolerance is relative, so the spectrum is shifted to keep it clear of zero.
    shift = np.linalg.norm(times(rng.normal(size=size))) / np.sqrt(size)
    for n in range(k if shift else 0):

        def deflated(vector: np.ndarray, n: int = n, shift: Any = shift) -> np.ndarray:
            known = ((values[:n] + shift) * (vectors[:n] @ vector)) @ vectors[:n]
            return times(vector) + shift * vector - known

        operator = scipy.sparse.linalg.LinearOperator((size, size), deflated, dtype=float)
        (value,), vector = scipy.sparse.linalg.eigsh(
            operator, 1, which="LA", v0=rng.normal(size=size), ncv=_LANCZOS_VECTORS, tol=_TOLERANCE
        )
        values[n], vectors[n] = value - shift, vector[:, 0]
        advance()
    return np.sort(values)[::-1]
