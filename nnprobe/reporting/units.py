"""One network's hidden units for the page, with their partners in the other embedded seeds."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NotApplicable
from nnprobe.models.wiring import Layer
from nnprobe.probes.network.responses import strongest_examples
from nnprobe.probes.network.templates import Templates, templates
from nnprobe.probes.seeds import matching
from nnprobe.probes.seeds.consensus import THRESHOLD, Consensus, MemberUnits
from nnprobe.probes.seeds.matching import Pairs
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.images import image_shape
from nnprobe.results.network import Network

MOST_OUTPUT_UNITS = 512  # Of a linear model, whose units are its outputs.
_STRONGEST = 12
_MOST_BARS, _BARS_OF_MANY = 50, 12

# Each seed's units, and their partners by ``(seed, other seed)``.
Matched = tuple[dict[int, MemberUnits], dict[tuple[int, int], Pairs]]


def units(
    networks: Sequence[Network], data: Dataset, consensus: Consensus | None
) -> list[list[dict[str, Any]]]:
    """For each network of one configuration, its first and its last hidden layer.

    The matches that ``consensus`` already holds are reused.
    """
    found: list[list[dict[str, Any]]] = [[] for _ in networks]
    for layer in _shown_layers(networks[0]) if networks else ():
        with contextlib.suppress(NotApplicable):
            for entries, entry in zip(found, _layer(networks, data, layer, consensus), strict=True):
                entries.append(entry)
    return found


def first_templates(net: Network) -> Templates | None:
    """The first layer's templates, if they lie over the input."""
    try:
        return templates(net)
    except NotApplicable:
        return None


def input_spread(net: Network) -> Float[np.ndarray, " input"] | None:
    """Each input's standard deviation, by which the page multiplies the templates."""
    found = first_templates(net)
    return None if found is None or found.input_spread is None else found.input_spread.ravel()


def template_image(shape: tuple[int, ...], layer: Layer, data: Dataset) -> tuple[int, ...] | None:
    """A template's shape as an image, if it is one. A network may take its images flat."""
    covers_input = not layer.is_convolution and math.prod(shape) == math.prod(data.input_shape)
    return image_shape(data.input_shape if covers_input else shape, data.features)


def bars(
    values: Float[np.ndarray, "output unit"],
    spreads: Float[np.ndarray, "output unit"] | None = None,
) -> dict[str, Any]:
    """Units' effects as ``(unit, output)``. With many outputs, only each unit's largest."""
    found = {"values": values.T} | ({} if spreads is None else {"spreads": spreads.T})
    if len(values) <= _MOST_BARS:
        return found
    sizes = np.abs(values.T)
    np.put_along_axis(sizes, values.T.argmax(1)[:, None], np.inf, 1)  # The one that it votes for.
    outputs = np.argsort(-sizes, axis=1)[:, :_BARS_OF_MANY]
    return {name: np.take_along_axis(each, outputs, 1) for name, each in found.items()} | {
        "outputs": outputs
    }


def is_read_out(net: Network, layer: Layer) -> bool:
    """Whether the last layer reads these units as they are, so that `readout` gives their bars."""
    try:
        last = layers.last(net)
    except NotApplicable:
        return False
    return (
        last.sources == {layer.index}
        and last.input_shape == layer.shape
        and not last.is_convolution
    )


def _shown_layers(net: Network) -> list[Layer]:
    found = []
    for choose in (layers.first, layers.last_hidden):
        with contextlib.suppress(NotApplicable):
            found.append(choose(net))
    return list(dict.fromkeys(found))


def _layer(
    networks: Sequence[Network], data: Dataset, layer: Layer, consensus: Consensus | None
) -> list[dict[str, Any]]:
    first, x = networks[0], networks[0].inputs(data.test.x)
    kept = slice(MOST_OUTPUT_UNITS if layer.is_last else None)
    names = layers.unit_names(first, layer)
    if layer.is_last and names == first.task.output_names:
        names = first.task.for_data(data, "The sweep").output_names  # Its own may be numbers.
    common = {
        "name": layer.name,
        "names": names[kept],
        "count": layer.units,
        "isOutput": layer.is_last,
        "isConvolution": layer.is_convolution,
        "isReadOut": is_read_out(first, layer),
    }
    if (found := first_templates(first)) and found.layer == layer:
        image = template_image(found.weights.shape[1:], layer, data)
        common |= {"hasTemplates": True, "image": image}
    entries = [common | _strongest(net, x, layer, kept) for net in networks]
    if layer.is_last or len(x) < 2:
        return entries

    seeds = [net.axes["seed"] for net in networks]
    if consensus and consensus.layer == layer and set(seeds) <= set(consensus.member_units):
        by_seed, pairs = consensus.member_units, consensus.pairings(seeds, seeds)
    else:
        by_seed, pairs = _match(networks, x, layer)
    for entry, seed in zip(entries, seeds, strict=True):
        entry |= {
            "bars": bars(by_seed[seed].bars),
            "influence": by_seed[seed].influence,
            "live": by_seed[seed].live,
        }
        unpaired = Pairs(*(np.full(layer.units, value) for value in (-1, 0.0, 0.0, 1.0)))
        entry |= _partners([pairs.get((seed, other), unpaired) for other in seeds])
    return entries


def _strongest(net: Network, x: np.ndarray, layer: Layer, kept: slice) -> dict[str, Any]:
    """Each unit's strongest examples. A constant unit has none, and a silent example is -1."""
    positions, values, spread = (
        each[kept] for each in strongest_examples(net, x, layer, _STRONGEST)
    )
    is_constant = (spread <= 1e-6 * np.abs(values[:, 0])) & (len(x) > 1)
    is_silent = (values == 0) & (values[:, -1:] == 0)
    return {
        "strongest": np.where(is_constant[:, None] | is_silent, -1, positions),
        "responses": values,
    }


def _match(networks: Sequence[Network], x: np.ndarray, layer: Layer) -> Matched:
    sample = matching.sample(networks[0], x, layer)
    read = {net.axes["seed"]: matching.read_units(net, sample, layer) for net in networks}
    pairs = {}
    for a, b in itertools.combinations(read, 2):
        pairs[a, b], pairs[b, a] = matching.pair_profiles(read[a].profiles, read[b].profiles)
    return {
        seed: MemberUnits(each.bars, each.influence, each.live) for seed, each in read.items()
    }, pairs


def _partners(pairs: Sequence[Pairs]) -> dict[str, np.ndarray]:
    """Arrays of ``(unit, embedded seed)``."""
    every = Pairs(*(np.stack(part, 1) for part in zip(*pairs, strict=True)))
    return {
        "partners": every.partners,
        "flipped": every.signs < 0,
        "found": every.similarity >= THRESHOLD,
        "hundredths": np.rint(100 * np.nan_to_num(every.similarity)).astype(int),
    }
