"""Which of a user's layers permute together: proposed from the graph, and tried on inputs."""

import collections
import itertools
from collections.abc import Iterator

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from nnprobe.errors import NotApplicable
from nnprobe.models.built_in import UnitGroup
from nnprobe.models.marks import Path
from nnprobe.models.wiring import INPUT, Layer
from nnprobe.probes.seeds import symmetries
from nnprobe.probes.seeds.symmetries import HOMOGENEOUS, MIDDLES, Arrays
from nnprobe.probes.shared.layers import random_inputs
from nnprobe.results import forward
from nnprobe.results.network import Network

_EXAMPLES, _RANDOM_EXAMPLES = 256, 32


class Trial:
    """A network's logits for some inputs, with which those of changed weights are compared."""

    def __init__(self, net: Network, x: np.ndarray | None) -> None:
        x = random_inputs(net, _RANDOM_EXAMPLES) if x is None else x
        self.net, self.x = net, x[:: -(-len(x) // _EXAMPLES)]
        self.arrays = symmetries.to_arrays(net.params, net.state)
        self._logits = self.run(self.arrays)[0]
        is_rounded = any(aval.dtype.itemsize == 2 for aval in net.adapter.wiring.graph.avals)
        rounding = (2e-2 if is_rounded else 2e-5) * np.abs(self._logits).max()
        self._tolerance = rounding + 1e-3 * self._logits.std(1).max()

    def run(self, arrays: Arrays, *read: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The logits and some sites' values, with other weights."""
        weights = symmetries.to_weights(arrays, (self.net.params, self.net.state))
        params, state = jax.tree.map(lambda leaf: leaf[None], weights)
        return forward.run(self.net, params, state, self.x, read)

    def passes(self, arrays: Arrays) -> bool:
        """Whether these weights give the same logits, but for rounding."""
        return bool(np.abs(self.run(arrays)[0] - self._logits).max() <= self._tolerance)


def unit_groups(trial: Trial) -> list[UnitGroup]:
    """The groups that can be reordered.

    A hidden layer that others read directly must be among them. Layers that are added together,
    as along a residual stream, are one group, which is left out if it cannot be reordered.
    """
    net, groups = trial.net, []
    if net.adapter.is_declared:
        return net.model.unit_groups
    for group, first, is_inner in _proposals(net):
        order = np.roll(np.arange(first.units), 1)
        fits = all(
            trial.arrays["params", *path, "kernel"].shape[-2] % first.units == 0
            for path in group.readers
        )
        if fits and trial.passes(symmetries.moved(trial.arrays, group, order, np.ones(len(order)))):
            groups.append(_with_activation(trial, group, first) if is_inner else group)
        elif is_inner:
            raise NotApplicable(
                f"Reordering the units of {first.name} would change this {net.adapter.name}'s "
                "logits. align needs a model that treats all units alike, which group "
                "normalisation, grouped convolutions and splitting the units do not. consensus "
                "matches any module's units by their activations."
            )
    if not groups:
        raise NotApplicable(
            f"align found no hidden Dense or Conv layer in this {net.adapter.name} whose units "
            "can be reordered. consensus matches any site's units by their activations."
        )
    return groups


def _with_activation(trial: Trial, group: UnitGroup, layer: Layer) -> UnitGroup:
    """The group with its activation's name, if the scalings or flips that go with that hold."""
    values = trial.run(trial.arrays, layer.sums_site, layer.site)[1].values()
    name = symmetries.activation_name(*(each.reshape(-1, layer.units) for each in values))
    if group.others or name not in (*HOMOGENEOUS, *MIDDLES):
        return group
    factor = np.resize([-1.0, 1.0] if name in MIDDLES else [3.0, 0.5], layer.units)
    changed = symmetries.moved(trial.arrays, group, slice(None), factor, MIDDLES.get(name, 0))
    return group._replace(activation=name, can_flip=True) if trial.passes(changed) else group


def _proposals(net: Network) -> Iterator[tuple[UnitGroup, Layer, bool]]:
    """Each group, its first layer, and whether that is its only one and is read on its own."""
    wiring = net.adapter.wiring
    layers, joined = wiring.layers, [{layer.index} for layer in wiring.layers]
    for layer in layers:
        calls = {other.index for other in layers if other.path == layer.path}
        for together in (calls, {source for source in layer.sources if source >= 0}):
            merged = set().union(*(joined[index] for index in together))
            joined = [merged if index in merged else each for index, each in enumerate(joined)]
    met = _arrays_met(net)
    for indices in sorted({tuple(sorted(each)) for each in joined}):
        writers = [layers[index] for index in indices]
        readers = [layer for layer in layers if layer.sources.intersection(indices)]
        first = writers[0]
        if readers and not any(each.is_last or each.units != first.units for each in writers):
            others = {p for n in indices for p, size in met[n] if size % first.units == 0}
            paths = (tuple(dict.fromkeys(e.path for e in some)) for some in (writers, readers))
            sources = (wiring.sources[wiring.values[each.input_site]] for each in readers)
            is_inner = len(writers) == 1 and all(each == {first.index} for each in sources)
            yield UnitGroup(next(paths), next(paths), tuple(sorted(others))), first, is_inner


def _arrays_met(net: Network) -> dict[int, set[tuple[Path, int]]]:
    """For each layer, the other variables that its values meet, with their last axes' sizes."""
    model, met = net.adapter, collections.defaultdict[int, set](set)
    wiring, held = model.wiring, collections.defaultdict[int, set](set)
    variables = [sorted(flatten_dict(t).items()) for t in ({"params": model.params}, model.state)]
    weighted = {("params", *layer.path) for layer in wiring.layers}
    for value, (path, array) in zip(
        wiring.graph.top.inputs[:-1], itertools.chain(*variables), strict=False
    ):
        if path[:-1] not in weighted and array.ndim:
            held[value] = {(path, array.shape[-1])}
    for _, inputs, outputs, _ in wiring.graph.top.operations:
        arrays = set().union(*(held[value] for value in inputs))
        sources = {
            source for value in inputs for source in wiring.sources[value] if source >= INPUT
        }
        for source in sources:
            met[source] |= arrays
        held |= dict.fromkeys([] if sources else outputs, arrays)
    return met
