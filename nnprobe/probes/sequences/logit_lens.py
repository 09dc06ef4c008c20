"""What a network would answer after each of its blocks."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.errors import NotApplicable
from nnprobe.models.sites import Site, matching
from nnprobe.probes.sequences.attention import pattern_sites
from nnprobe.probes.sequences.members import Members
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.each_seed import SeedResult
from nnprobe.probes.shared.members import check_answers
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.task import Task


@dataclass(frozen=True, eq=False, repr=False)
class LogitLens(SeedResult):
    """What `logit_lens` returns. A sweep's ``logits`` begin with the seed's axis.

    Attributes:
        logits: As ``(example, block, position, output)``, without the position for a network that
            answers once.
        sites: The blocks' names.
        tokens: The inputs, if they are tokens.
        vocabulary: The tokens' names, if they are known.
        task: What the logits stand for.

    Example:
        >>> nnp.logit_lens(transformer, tokens).table.agreement.tolist()[-1]
        1.0
    """

    figure = "logit_lens"

    logits: Float[np.ndarray, "..."]
    sites: tuple[str, ...]
    tokens: Int[np.ndarray, "example position"] | None
    vocabulary: tuple[str, ...]
    task: Task

    @property
    def answers(self) -> Int[np.ndarray, "..."]:
        """The likeliest token or class, in the shape of ``logits`` less its last axis."""
        flat = self.task.predict(self.logits.reshape(-1, self.logits.shape[-1]))
        return np.asarray(flat).reshape(self.logits.shape[:-1])

    @property
    def table(self) -> pd.DataFrame:
        """For each block, the share of its answers that are the last block's: its ``agreement``."""
        answers = self.by_seed(self.answers)
        same = (answers == answers[:, :, -1:]).mean((1, *range(3, answers.ndim)))
        same = same[0] if self.seeds is None else same
        return pd.DataFrame({"site": self.sites, **self.columns("agreement", same, 0, 1)})


def logit_lens(
    net: Network | Sweep, x: ArrayLike, *, site: str | Sequence[str] | None = None
) -> LogitLens:
    """Skip from each block to the layers after the last (nostalgebraist's logit lens).

    Args:
        net: A network, or a sweep of one configuration.
        x: A few examples, as a `Dataset` holds them.
        site: The sites along the residual stream. Each in turn stands in for the last of them. By
            default they are the submodules that hold one attention layer each.

    Returns:
        The logits after each block. The last block's are those that the network returns.

    Example:
        >>> nnp.logit_lens(transformer, tokens, site=["embed", "Block_0", "Block_1"]).sites
        ('embed', 'Block_0', 'Block_1')
    """
    found = Members(net, x, "logit_lens")
    first = found.prototype
    if len(first.adapter.output_shape) == 1:
        first.task.class_names("logit_lens")
    given = [site] if isinstance(site, str) else site
    sites = matching(first.adapter.sites, given) if given else _blocks(first)
    if any(s.shape != sites[-1].shape or s.steps or not s.reaches_logits for s in sites):
        shapes = ", ".join(f"{s.name} {s.read_shape}" for s in sites)
        raise NotApplicable(
            f"logit_lens needs sites of one shape, in no scan, that the logits use: {shapes:.300}."
        )
    names = tuple(each.name for each in sites)
    logits = [np.concatenate(list(layers.in_blocks(n, found.x, _skip, names))) for n in found]
    arrays = found.fields(logits=logits)
    check_answers(arrays["logits"], "logit_lens")
    return LogitLens(**arrays, **found.text_fields(), sites=names, task=first.task)


def _skip(net: layers.Pass, x: jax.Array, names: tuple[str, ...]) -> jax.Array:
    def logits(value: jax.Array) -> jax.Array:
        return net.model.run(net.params, net.state, x, edit=[(names[-1], lambda *_: value)])[0]

    return jax.vmap(logits, out_axes=1)(jnp.stack(net.read(x, *names)))


def _blocks(net: Network) -> list[Site]:
    """Around each attention layer, the outermost submodule that holds no other and keeps shapes."""
    known, wiring, found = net.adapter.sites, net.adapter.wiring, []
    calls = [site.name.partition("#") for site in pattern_sites(net)]
    for name, sign, number in calls:
        for path in itertools.accumulate(name.split("/")[:-2], "{}/{}".format):
            block, given = (known.get(f"{path}{end}{sign}{number}") for end in ("", "/input"))
            is_alone = all(other == name or not other.startswith(f"{path}/") for other, *_ in calls)
            if block and given and block.shape == given.shape and is_alone:
                found.append(block)
                break
    # Were the last a branch beside the stream, the inputs would reach the logits without it.
    top = wiring.graph.top
    reached, stop = {top.inputs[-1]}, {wiring.values[site.name] for site in found[-1:]}
    for operation in top.operations:
        if reached.intersection(operation.inputs):
            reached |= set(operation.outputs) - stop
    if len(found) < len(calls) or top.outputs[0] in reached:
        raise NotApplicable(
            f"logit_lens cannot tell {net.adapter.name}'s blocks. Name the sites along its "
            "residual stream with site=[...]; nnp.sites(net) lists them, and nnp.site adds one."
        )
    return found
