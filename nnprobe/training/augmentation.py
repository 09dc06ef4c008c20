"""The usual random changes to a training batch."""

import math
from dataclasses import dataclass
from numbers import Real

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError


@dataclass(frozen=True)
class Augmentation:
    """What `augmentation` returns. It is called as ``augment(key, x)``."""

    shift: int = 0
    flip: bool = False
    noise: float = 0.0

    def __call__(
        self, key: PRNGKeyArray, x: Float[Array, "example *input"]
    ) -> Float[Array, "example *input"]:
        if (self.shift or self.flip) and x.ndim != 4:
            raise NnprobeError(
                f"shift and flip are for images, but the inputs have shape {x.shape[1:]}."
            )
        if self.shift and self.shift >= min(x.shape[1:3]):
            raise NnprobeError(f"A shift of {self.shift} leaves nothing of {x.shape[1:3]} pixels.")
        for_shift, for_flip, for_noise = jax.random.split(key, 3)
        if self.shift:
            corners = jax.random.randint(for_shift, (len(x), 2), 0, 2 * self.shift + 1)
            around = (self.shift, self.shift)
            padded = jnp.pad(x, ((0, 0), around, around, (0, 0)), mode="edge")
            x = jax.vmap(
                lambda image, corner: jax.lax.dynamic_slice(
                    image, (*corner, jnp.zeros_like(corner[0])), x.shape[1:]
                )
            )(padded, corners)
        if self.flip:
            x = jnp.where(jax.random.bernoulli(for_flip, 0.5, (len(x), 1, 1, 1)), x[:, :, ::-1], x)
        if self.noise:
            x = x + self.noise * jax.random.normal(for_noise, x.shape, x.dtype)
        return x


def augmentation(shift: int = 0, flip: bool = False, noise: float = 0.0) -> Augmentation:
    """The usual augmentation, drawn anew for each example in each step.

    Args:
        shift: Move an image by up to this many pixels each way. Its edge fills the gap.
        flip: Mirror half of the images from left to right.
        noise: The standard deviation of Gaussian noise, in the units of the scaled inputs.

    Returns:
        A function ``(key, x) -> x`` for `train`'s ``augment``.

    Example:
        >>> nnp.augmentation(shift=2)
        Augmentation(shift=2, flip=False, noise=0.0)
    """
    if not isinstance(noise, Real) or not 0 <= float(noise) < math.inf:
        raise NnprobeError(f"noise must be a finite number of at least 0, not {noise!r}.")
    if flip not in (True, False):
        raise NnprobeError(f"flip is True or False, not {flip!r}.")
    return Augmentation(whole_number("shift", shift, least=0), bool(flip), float(noise))
