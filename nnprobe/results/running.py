"""Reading and editing sites by the names that users give: `Network.run` and `Network.edit`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.models import edits, sites
from nnprobe.results import forward
from nnprobe.trees import Weights

if TYPE_CHECKING:
    from nnprobe.results.network import Network

Names = str | Iterable[str]
Edits = Mapping[str, Callable[[jax.Array], Any]]
NO_EDITS: Edits = MappingProxyType({})


class Run(NamedTuple):
    """What `Network.run` and `Sweep.run` return. A sweep's arrays have a first axis for the seed.

    Attributes:
        logits: The network's logits, after the edits.
        values: The value of each site that was read, by its name.

    Example:
        >>> list(net.run(data.test.x, read="*/input").values)
        ['Dense_0/input', 'Dense_1/input']
    """

    logits: Any
    values: dict[str, Any]


def run(net: "Network", x: Any, read: Names, edit: Edits, weights: Weights | None = None) -> Run:
    """One pass of ``net``, or of stacked ``weights`` in its place."""
    if weights is None:
        stacked = jax.tree.map(lambda leaf: leaf[None], (net.params, net.state))
        logits, values = run(net, x, read, edit, stacked)
        return Run(logits[0], {name: value[0] for name, value in values.items()})
    inputs, model = net.inputs(x), net.adapter
    if not len(inputs):
        raise NnprobeError("There are no examples: x is empty.")
    read = [read] if isinstance(read, str) or not isinstance(read, Iterable) else list(read)
    names = [site.name for site in sites.matching(model.sites, read)] if read else []
    given = edits.by_site(model.sites, edit) if edit else []
    changes = [(site.name, edits.for_one_call(site, function)) for site, function in given]
    return Run(*forward.run(net, *weights, inputs, names, changes))


def edited(net: "Network", edit: Edits) -> "Network":
    """``net`` with these edits after any that it has."""
    model = net.adapter
    new = [edits.Permanent(*change) for change in edits.by_site(model.sites, edit)]
    return net.replace(adapter=model.edited([*model.edits, *new]))


def with_shared_edits(networks: Sequence[Any]) -> Sequence[Any]:
    """The same networks, fit to be stacked even where each has different edits.

    They then all have every edit, and a number in their state that chooses among them.
    """
    if not all(hasattr(net, "adapter") for net in networks):
        return networks
    if len({tuple(edit.key for edit in net.adapter.edits) for net in networks}) < 2:
        return networks
    members = [(net.adapter.edits, net.state.get(edits.MEMBER)) for net in networks]
    places = {edit.site.name: edit.site for each, _ in members for edit in each}
    switches = [edits.Switch(site, members) for site in places.values()]
    shared = []
    for member, net in enumerate(networks):
        number = {edits.MEMBER: np.asarray(member, np.int32)}
        snapshots = {step: (p, state | number) for step, (p, state) in net.snapshots.items()}
        adapter = net.adapter.edited(switches)
        shared.append(net.replace(adapter=adapter, state=net.state | number, snapshots=snapshots))
    return shared
