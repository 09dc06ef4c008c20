"""What the probes of sequences share: the networks sized for some inputs, and shares of seeds."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Bool
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.each_seed import EachSeed, SeedResult
from nnprobe.results.intervals import independent_count, share_interval
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep


class Members(EachSeed):
    """A probe's networks, sized for its checked inputs ``x``.

    Attributes:
        tokens: The inputs, if they are sequences of tokens.
    """

    def __init__(self, source: Network | Sweep, x: ArrayLike, probe: str) -> None:
        super().__init__(source, x, probe, progress=False)
        self.x = self.prototype.inputs(x)
        if not len(self.x):
            raise NnprobeError("There are no examples: x is empty.")
        is_tokens = self.x.ndim == 2 and self.prototype.adapter.reads_tokens
        self.tokens = self.x.astype(np.int32) if is_tokens else None

    def __iter__(self) -> Iterator[Network]:
        return iter(self._networks)

    @functools.cached_property
    def _networks(self) -> list[Network]:
        """Made once, since matching the heads goes over them again. Their weights are views."""
        return list(super().__iter__())

    def text_fields(self) -> dict[str, Any]:
        """What a figure needs to write the inputs."""
        return {"tokens": self.tokens, "vocabulary": layers.vocabulary(self.prototype) or ()}


def share(
    result: SeedResult, hits: Bool[np.ndarray, "*seed"], name: str = "share"
) -> dict[str, float]:
    """For a table: the share of seeds that hit, and for a sweep its exact 95% interval."""
    mean = float(np.mean(hits))
    low, high = map(float, share_interval(mean, independent_count(result.seed_pairs)))
    ends = {} if result.seeds is None else {f"{name}_ci_low": low, f"{name}_ci_high": high}
    return {name: mean, **ends}
