"""What every backend compiles for a chunk of members: its start, its steps and its scores."""

import abc
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from nnprobe.backends.hardware import Hardware
from nnprobe.backends.memory import Cost
from nnprobe.data.rows import Rows, aligned, stored
from nnprobe.models import executables
from nnprobe.planning.configuration import Configuration
from nnprobe.results import scoring
from nnprobe.tasks.measures import Examples
from nnprobe.training.loop import Carry, Hyperparameters

_SECONDS_PER_CALL = 0.4  # A call cannot be interrupted.
_OPERATIONS_PER_SECOND = 10**10
_SECONDS_PER_STEP = 2e-5
INTEGER = jax.ShapeDtypeStruct((), np.int32)


class Layout(NamedTuple):
    """The number of members in a chunk, and whether they all take the same batches."""

    size: int
    shares_batches: bool = False


class DeviceData(NamedTuple):
    """The splits that training reads. ``train.x`` may go on beyond the training examples.

    If there are ``rows``, they are the training examples' positions in ``train``.
    """

    train: Examples
    validation: Examples | None
    rows: Any = None

    def positions(self, examples: Any) -> Any:
        """Where the training examples with these numbers are in ``train``."""
        if self.rows is None:
            return examples
        return self.rows.at[examples].get(mode="promise_in_bounds", wrap_negative_indices=False)


class Function(NamedTuple):
    """A function of a chunk and its arguments' shapes. If it ``trains``, it updates in place."""

    function: Callable
    arguments: tuple
    trains: bool = False


class Program(abc.ABC):
    """The functions for chunks of ``configurations``, which have one compile key.

    ``seconds_per_step`` is at first a guess, and then the latest measurement from any chunk.
    """

    def __init__(
        self,
        configurations: Sequence[Configuration],
        data: DeviceData,
        layout: Layout,
        hardware: Hardware,
    ) -> None:
        self.configurations, self.layout, self.hardware = configurations, layout, hardware
        first, self.data = configurations[0], self.shared(data)
        self.cost = Cost.of(first)
        # On a CPU, XLA lacks some bfloat16 products.
        self.loop = replace(first.loop, emulates_bfloat16=hardware.on_cpu)
        self.compiled: dict[Hashable, Callable] = {}
        self.seconds_per_call = _SECONDS_PER_CALL
        work = self.cost.operations * layout.size / _OPERATIONS_PER_SECOND
        self.seconds_per_step = work / (1 if hardware.on_cpu else 100) + _SECONDS_PER_STEP

        model = self.loop.measures.model
        mask = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, bool), model.params)
        hyper = Hyperparameters(self.loop.optimizer.inputs, mask if first.mask else None)
        weights = model.params, model.state
        carry = jax.eval_shape(self.loop.start, hyper, INTEGER, INTEGER, weights)
        self.hyper, self.weights, self.carry = self.per_member((hyper, weights, carry))

    @abc.abstractmethod
    def training_functions(self, spans: Sequence[tuple[int, int]]) -> dict[Hashable, Function]:
        """The functions that `advance` and `end_row` need for these spans of steps."""

    @abc.abstractmethod
    def advance(
        self,
        carry: Carry,
        hyper: Hyperparameters,
        data: DeviceData,
        first: int,
        last: int,
        steps: int,
    ) -> tuple[Carry, np.ndarray | None, int]:
        """Train from step ``first`` for roughly ``steps`` steps, and at most to step ``last``.

        Gives the next carry, the new rows of history as ``(member, row, column)``, and the step
        reached.
        """

    @abc.abstractmethod
    def end_row(
        self, carry: Carry, hyper: Hyperparameters, data: DeviceData, step: int
    ) -> tuple[Carry, np.ndarray]:
        """Record a last row of history, when training ends between two regular ones."""

    def store(self, carry: Carry, hyper: Hyperparameters) -> tuple[Carry, Hyperparameters]:
        """The two trees, in the axis order that `advance` and `end_row` take and give."""
        return carry, hyper

    def restore(self, carry: Carry) -> Carry:
        """A stored carry in Flax's axis order. It is valid until the next call."""
        return carry

    @property
    def gains_from_bfloat16(self) -> bool:
        """Whether products in bfloat16 can be faster than those in float32."""
        return not self.hardware.on_cpu

    def rewritten(self, function: Callable) -> Callable:
        """A function of one member, made faster if this backend can do so with the same bits."""
        return function

    def scorer(self) -> tuple[Callable, int]:
        """`scoring.score_block` for one member, and the examples in each of its blocks."""
        measures, splits = self.loop.measures, self.configurations[0].scaling.value.splits
        score = functools.partial(scoring.score_block, measures)
        return score, scoring.block_size(measures, splits)

    def functions(self, spans: Sequence[tuple[int, int]]) -> dict[Hashable, Function]:
        """Everything to compile, the slowest first."""
        first, seeds = self.configurations[0], self.per_member(INTEGER)
        score, block_size = self.scorer()
        x, y, split = first.scaling.value.splits["train"]
        x, y = (jax.ShapeDtypeStruct((block_size, *a.shape[1:]), a.dtype) for a in (x, y))
        block = Examples(x, y, split)
        functions: dict[Hashable, Function] = {
            "start": Function(
                self.over_members(self.rewritten(self.loop.start), 4),
                (self.hyper, seeds, seeds, first.start and self.weights),
            ),
            "score": Function(
                self.over_members(score, 1, shared=2),
                (self.weights, *self.shared((block, INTEGER))),
            ),
        }
        if self.loop.optimizer.is_schedule_free:
            functions["weights"] = Function(
                self.over_members(self.loop.weights, 1), (self.carry.network,)
            )
        return {**self.training_functions(spans), **functions}

    def lower(self, function: Function, **options: Any) -> jax.stages.Lowered:
        """Trace a function. ``options`` can name other ``lowering_platforms``."""
        donated = (0,) if function.trains else ()
        shardings = self.hardware.sharded if len(self.hardware.devices) > 1 else None
        jitted = jax.jit(
            function.function, donate_argnums=donated, out_shardings=shardings, keep_unused=True
        )
        with jax.default_prng_impl("threefry2x32"):
            return jitted.trace(*function.arguments).lower(**options)

    def compile(self, name: Hashable, lowered: jax.stages.Lowered) -> None:
        """Add an executable to ``compiled``. Any thread can do that."""
        self.compiled[name] = executables.compiled(lowered, self.hardware.mesh)

    def over_members(self, function: Callable, mapped: int, shared: int = 0) -> Callable:
        """``function`` for a chunk, whose first ``mapped`` arguments have a member axis."""
        return self.hardware.over_members(
            function, self.layout.size, [True] * mapped + [False] * shared
        )

    def per_member(self, tree: Any) -> Any:
        """The shapes of a tree with a leading member axis added."""
        return self._shapes(tree, (self.layout.size,), self.hardware.sharded)

    def shared(self, tree: Any) -> Any:
        """The shapes of a tree that all members read."""
        return self._shapes(tree, (), self.hardware.replicated)

    @staticmethod
    def _shapes(tree: Any, leading: tuple[int, ...], sharding: Any) -> Any:
        return jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(
                (*leading, *leaf.shape), leaf.dtype, sharding=sharding
            ),
            tree,
        )


def put_on_device(
    all_splits: Sequence[Mapping[str, Examples]], hardware: Hardware
) -> dict[int, DeviceData]:
    """The splits by their ``id``. Inputs that start at one address, as subsets do, are put once."""

    def address(x: np.ndarray) -> Hashable:
        return x.ctypes.data, x.strides, x.shape[1:], x.dtype

    @functools.cache
    def put(key: Hashable) -> jax.Array:
        x = longest[key]
        if hardware.is_one_cpu and x.ctypes.data % 64:
            # JAX would copy it too, but NumPy asks for huge pages, which speed up gathering.
            x = np.positive(x, out=aligned(x.shape, x.dtype))
        return jax.device_put(x, hardware.replicated)

    def whole(x: np.ndarray) -> Hashable:
        return address(x), len(x)

    def on_device(split: Examples, key: Callable) -> Examples:
        return Examples(put(key(split.x)), *jax.device_put(split[1:], hardware.replicated))

    def device_data(splits: Mapping[str, Examples]) -> DeviceData:
        train, rows = splits["train"], None
        if isinstance(x := train.x, Rows):
            y = np.zeros((len(x.whole), *train.y.shape[1:]), train.y.dtype)
            y[x.positions] = train.y
            train = train._replace(x=x.whole, y=y)
            rows = jax.device_put(x.positions.astype(np.int32), hardware.replicated)
        held = on_device(splits["validation"], whole) if "validation" in splits else None
        return DeviceData(on_device(train, address), held, rows)

    training = sorted((stored(splits["train"].x) for splits in all_splits), key=len)
    validation = [splits["validation"].x for splits in all_splits if "validation" in splits]
    longest = {address(x): x for x in training} | {whole(x): x for x in validation}
    return {key: device_data(each) for key, each in {id(s): s for s in all_splits}.items()}
