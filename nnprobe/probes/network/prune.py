"""A network with its smallest weights set to zero."""

from numbers import Real

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.probes.shared import layers
from nnprobe.results.network import Network


def prune(net: Network, keep: float) -> Network:
    """Keep the largest of each hidden layer's incoming weights, and set the others to zero.

    The hidden layers are the Dense and Conv layers but the one that gives the logits. Biases and
    all other parameters stay as they are.

    Args:
        net: The network, which is not changed.
        keep: The share of each layer's weights to keep, from 0 to 1, rounded to a whole number of
            weights. Those that are zero already count among them, so pruning to 0.5 and then to
            0.25 leaves a quarter.

    Returns:
        The pruned network. It has no snapshots, which would show it unpruned.

    Example:
        >>> pruned = nnp.prune(net, keep=0.25)
        >>> float(np.mean(nnp.templates(pruned).weights != 0))
        0.25
    """
    every = layers.layers(net)
    if isinstance(keep, bool) or not isinstance(keep, Real) or not 0 <= float(keep) <= 1:
        raise NnprobeError(f"keep is a share of the weights, from 0 to 1, not {keep!r}.")
    outputs = net.adapter.outputs
    last = {layer.path for layer in every if layer.is_last and layer.units == outputs}
    hidden = {layer.path for layer in every} - last
    if not hidden:
        raise NotApplicable("prune works on hidden layers, and this network has none.")
    params = {path: leaf.copy() for path, leaf in flatten_dict(net.params).items()}
    for path in hidden:
        kernel = params[*path, "kernel"]
        # NaN counts as largest, so that pruning cannot hide a network's divergence.
        sizes = np.nan_to_num(np.abs(kernel.astype(np.float32)), nan=np.inf)
        ranked = np.argsort(-sizes, axis=None, kind="stable")
        kernel.flat[ranked[round(float(keep) * kernel.size) :]] = 0
    return net.replace(params=unflatten_dict(params), snapshots={})
