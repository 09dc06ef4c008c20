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
    result = np.sort(np.ascontiguousarray(activations.T), axis=1)
    for own_sums, levels in zip(mixed, result, strict=True):
        order = own_sums.argsort()
        # Rows with equal sums, such as blank patches of images, get the same activation.
        starts = np.flatnonzero(np.diff(own_sums[order], prepend=-np.inf))
        if len(starts) == rows:
            levels[order] = levels.copy()
        else:
            sizes = np.diff(starts, append=rows)
            levels[order] = np.repeat(levels[starts + sizes // 2], sizes)
    return result.T
