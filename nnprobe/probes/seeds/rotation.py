"""A null for consensus: a layer that represents the same things, with other units."""

import numpy as np
from jaxtyping import Float


def rotated(
    sums: Float[np.ndarray, "row unit"],
    activations: Float[np.ndarray, "row unit"],
    rng: np.random.Generator,
) -> Float[np.ndarray, "row unit"]:
    """The activations of units whose weighted sums are a random rotation of ``sums``.

    Each new unit takes on the activations of one real unit, in the order of its own sums. So it
    fires as often and as strongly as that unit, whatever the activation function is.
    """
    rows, units = sums.shape
    basis, triangle = np.linalg.qr(rng.standard_normal((units, units)))
    rotation = (basis * np.sign(triangle.diagonal())).astype(np.float32)  # Uniform over rotations.
    mixed = rotation @ (sums - sums.mean(0)).T
    levels = np.sort(np.ascontiguousarray(activations.T), axis=1)
    order = mixed.argsort(1) + rows * np.arange(units)[:, None]
    ascending = mixed.take(order)
    # Rows with equal sums, such as blank patches of images, get the same activation.
    for unit in np.flatnonzero((ascending[:, 1:] == ascending[:, :-1]).any(1)):
        starts = np.flatnonzero(np.diff(ascending[unit], prepend=-np.inf))
        sizes = np.diff(starts, append=rows)
        levels[unit] = np.repeat(levels[unit, starts + sizes // 2], sizes)
    result = np.empty_like(levels)
    result.ravel()[order] = levels
    return result.T
