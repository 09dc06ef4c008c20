"""How the logits move with each unit of a layer."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from nnprobe.models.gradients import with_quick_gradients
from nnprobe.models.wiring import Layer
from nnprobe.probes.shared import layers
from nnprobe.results.network import Network

_MOST_EXAMPLES, _FEWEST_EXAMPLES = 128, 2
_MOST_SLOPES = 2**22
_MOST_VALUES_COMPUTED = 2**25


def logit_slopes(
    net: Network, x: np.ndarray, layer: Layer
) -> Float[np.ndarray, "example output unit"]:
    """The slopes at a few examples spread evenly over ``x``, centred over classes for softmax.

    A filter's slope is the sum over its positions, and a head's is along a factor on all its
    values. Large networks get fewer examples.
    """
    model = net.adapter
    passes = min(model.outputs, layer.units)
    affordable = min(
        _MOST_SLOPES // (model.outputs * layer.units),
        _MOST_VALUES_COMPUTED // (passes * model.values_per_example),
    )
    count = int(np.clip(affordable, _FEWEST_EXAMPLES, _MOST_EXAMPLES))
    few = x[:: -(-len(x) // count)]
    at_once = int(np.clip(_MOST_VALUES_COMPUTED // (count * model.values_per_example), 1, passes))
    blocks = layers.in_blocks(net, few, _slopes, layer, at_once)
    slopes = np.concatenate(list(blocks), dtype=float)
    return centred(slopes) if net.output == "softmax" else slopes


def centred(bars: Float[np.ndarray, "*batch class unit"]) -> Float[np.ndarray, "*batch class unit"]:
    """The bars minus their mean over classes, which softmax ignores."""
    with np.errstate(invalid="ignore", over="ignore"):
        return bars - bars.mean(-2, keepdims=True)


def _slopes(
    net: layers.Pass, x: jax.Array, layer: Layer, at_once: int
) -> Float[jax.Array, "example output unit"]:
    """The Jacobian, in forward or reverse mode, whichever takes fewer passes."""
    changed, zeros = net.changing(x, layer.site), jnp.zeros((len(x), layer.units))

    def moved(amounts: jax.Array) -> jax.Array:
        logits = changed(factor=1 + amounts) if layer.unit == "head" else changed(shift=amounts)
        return logits.reshape(len(x), -1, logits.shape[-1]).mean(1)  # over any positions

    logits, push_forward = jax.linearize(moved, zeros)
    units, outputs = layer.units, logits.shape[1]

    def of_unit(unit: jax.Array) -> jax.Array:
        return push_forward(jnp.broadcast_to(jax.nn.one_hot(unit, units), zeros.shape))

    @with_quick_gradients
    def of_output(output: jax.Array) -> jax.Array:
        one_hot = jax.nn.one_hot(output, outputs, dtype=logits.dtype)
        return jax.linear_transpose(push_forward, zeros)(jnp.broadcast_to(one_hot, logits.shape))[0]

    if units < outputs:
        return jax.lax.map(of_unit, jnp.arange(units), batch_size=at_once).transpose(1, 2, 0)
    return jax.lax.map(of_output, jnp.arange(outputs), batch_size=at_once).swapaxes(0, 1)
