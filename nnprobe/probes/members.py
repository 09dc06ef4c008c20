"""The members and the examples that a probe across seeds works on."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from nnprobe.data.dataset import sort_keys
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep


def configuration(sweep: Sweep, probe: str) -> Stack:
    """A sweep's only configuration."""
    if not isinstance(sweep, Sweep):
        raise NotApplicable(
            f"{probe} works across seeds, so it takes a Sweep, not a {type(sweep).__name__}."
        )
    return sweep.single(probe)


def ok_members(sweep: Sweep, probe: str) -> tuple[Stack, int]:
    """A sweep's only configuration less its diverged members, and how many those are."""
    stack = configuration(sweep, probe)
    diverged = stack.members.diverged
    if diverged.all():
        raise NotApplicable(f"{probe} has nothing to work on: every member diverged.")
    weights_only = stack.members._replace(optimizer=[], snapshots={})
    members = weights_only.take(~diverged) if diverged.any() else weights_only
    return stack.replace(members=members), int(diverged.sum())


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """For NumPy products in turn with JAX's, whose cores the idle BLAS threads would spin on."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def distinguish(places: Sequence[Mapping[str, Any]]) -> list[str]:
    """A name for each place in a sweep, made of the axes on which they differ. It may be empty."""
    return [
        ", ".join(
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in place.items()
            if any(other.get(name) != value for other in places)
        )
        for place in places
    ]


def shuffled(x: np.ndarray, most: int) -> np.ndarray:
    """At most ``most`` examples in a random order, which is the same on every call."""
    if len(x) < 2:
        raise NnprobeError(f"Units are compared over two or more examples, but x has {len(x)}.")
    return x[np.argsort(sort_keys(len(x)))[:most]]
