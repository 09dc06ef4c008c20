"""Hidden units for the page: one network's, and those that recur across seeds."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nnprobe.errors import NotApplicable
from nnprobe.models.wiring import Layer
from nnprobe.plot.tiles import image_shape
from nnprobe.probes import layers, matching
from nnprobe.probes.consensus import THRESHOLD, consensus
from nnprobe.probes.responses import responses
from nnprobe.probes.templates import templates
from nnprobe.reporting.blocks import Rounded
from nnprobe.reporting.weights import drawn
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep

_STRONGEST = 12
_MOST_EXAMPLES, _FEWEST_EXAMPLES, _MOST_VALUES = 2000, 128, 2**20


def units(networks: Sequence[Network], x: np.ndarray) -> list[list[dict[str, Any]]]:
    """For each network of one configuration, its first and its last hidden layer.

    ``partners`` and ``similarity`` are ``(unit, network)``. A linear model has its outputs here.
    """
    found: list[list[dict[str, Any]]] = [[] for _ in networks]
    for layer in _shown_layers(networks[0]) if networks else ():
        with contextlib.suppress(NotApplicable):
            for own, entry in zip(found, _layer(networks, x, layer), strict=True):
                own.append(entry)
    return found


def recurring(sweep: Sweep, x: np.ndarray, *, seeds: int, room: int) -> dict[str, Any] | None:
    """The consensus of a configuration's first ``seeds`` members that did not diverge.

    The units are the most recurrent first, as many as have ``room`` bytes for their templates.
    """
    members = sweep.stacks[0].members
    chosen = members.seeds[~members.diverged][:seeds].tolist()
    if len(chosen) < 2 or len(x) < 2:
        return None
    sweep = sweep.select(seed=chosen)
    try:
        stride = _stride(x, layers.first(sweep.stacks[0].network(0)))
        found = consensus(sweep, x[::stride])
    except NotApplicable:
        return None
    pictures = {"templates": found.templates, "spread": found.spread}
    size = 0 if found.templates is None else found.templates[0].size
    order = found.order[: max(4, room // (2 * size + 8 * len(found.bars)))]
    return {
        "reference": found.reference.axes["seed"],
        "seeds": len(chosen),
        "stride": stride,
        "layer": found.layer.name,
        "live": found.live.sum(),
        "size": len(found.live),
        "meanRecurrence": found.mean_recurrence,
        "baseline": found.baseline,
        "units": order,
        "recurrence": found.recurrence[order],
        "low": found.ci_low[order],
        "high": found.ci_high[order],
        "bars": found.bars.T[order],
        "barsSpread": found.bars_spread.T[order],
        "image": None if found.templates is None else _image(found.reference, found.templates),
        **{
            name: drawn(np.nan_to_num(values[order]))
            for name, values in pictures.items()
            if values is not None
        },
    }


def _shown_layers(net: Network) -> list[Layer]:
    found = []
    for choose in (layers.first, layers.last_hidden):
        with contextlib.suppress(NotApplicable):
            found.append(choose(net))
    return list(dict.fromkeys(found))


def _layer(networks: Sequence[Network], x: np.ndarray, layer: Layer) -> list[dict[str, Any]]:
    first = networks[0]
    common: dict[str, Any] = {"name": layer.name, "isOutput": layer.is_last}
    common |= {"isConvolution": layer.is_convolution, "names": layers.unit_names(first, layer)}
    with contextlib.suppress(NotApplicable):
        if (heads := templates(first)).layer == layer:
            common |= {"hasTemplates": True, "image": _image(first, heads.weights)}
    entries = []
    for net in networks:
        top = responses(net, x, layer=layer.index, k=_STRONGEST)
        entries.append(common | {"strongest": top.positions, "responses": top.activations})
    if layer.is_last or len(x) < 2:
        return entries

    sample = matching.sample(first, x[:: _stride(x, layer)], layer)
    read = [matching.read_units(net, sample, layer) for net in networks]
    for entry, ours in zip(entries, read, strict=True):
        pairs = [matching.pair(ours, theirs) for theirs in read]
        every = matching.Pairs(*(np.stack(part, 1) for part in zip(*pairs, strict=True)))
        entry |= {
            "bars": Rounded(ours.bars.T, 14),
            "influence": ours.influence,
            "live": ours.live,
            "partners": every.partners,
            "flipped": every.signs < 0,
            "found": every.similarity >= THRESHOLD,
            "hundredths": np.rint(100 * np.nan_to_num(every.similarity)).astype(int),
        }
    return entries


def _stride(x: np.ndarray, layer: Layer) -> int:
    """Units are compared on every so many of the examples."""
    most = np.clip(_MOST_VALUES // math.prod(layer.shape), _FEWEST_EXAMPLES, _MOST_EXAMPLES)
    return math.ceil(len(x) / most)


def _image(net: Network, weights: np.ndarray) -> tuple[int, int, int] | None:
    return image_shape(weights.shape[1:], net.features)
