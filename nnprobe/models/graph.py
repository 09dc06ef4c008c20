"""A marked forward pass as a list of operations, which can run with values read and replaced."""

import collections
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn, Literal, jaxprs_in_params

from nnprobe.models import marks, tracing
from nnprobe.models.marks import Mark

# A function of a value, and of the current step of each scan around it.
Change = Callable[[jax.Array, tuple], jax.Array]
Edits = Mapping[int, Sequence[Change]]


class Operation(NamedTuple):
    """One equation, between numbered values. A mark has no ``eqn``, a marked scan a ``body``."""

    eqn: JaxprEqn | None
    inputs: list[int]
    outputs: list[int]
    body: "Block | None" = None


class Block(NamedTuple):
    """The whole pass, or one step of a scan."""

    inputs: list[int]
    constants: dict[int, Any]
    operations: list[Operation]
    outputs: list[int]


class Place(NamedTuple):
    """A site's value, with the lengths of the scans around it, the outermost first."""

    value: int
    mark: Mark
    steps: tuple[int, ...]


class Graph:
    """``function(*args)``, traced with marks, with its marked ``jit`` and ``remat`` calls inlined.

    Attributes:
        avals: Each value's shape and type, by its number. Earlier values have lower numbers.
        top: The operations. Its inputs are the leaves of ``args``, and its output the logits.
        needed: The values outside scans on which the logits depend.
        places: Each site by its name, in the order of the calls.
    """

    def __init__(self, function: Callable, *args: Any) -> None:
        def marked(*args: Any) -> jax.Array:
            with marks.marking() as self._marks:
                return function(*args)

        self.avals: list[Any] = []
        self._found: list[Place] = []
        self.top = self._block(tracing.trace(marked, *args), ())
        self.needed = set(self.top.outputs)
        for operation in reversed(self.top.operations):
            if self.needed.intersection(operation.outputs):
                self.needed.update(operation.inputs)

        self.places: dict[str, Place] = {}
        scanned = {place.mark.name for place in self._found if place.steps}
        calls = collections.Counter[str]()
        for place in sorted(self._found, key=lambda place: place.value):
            name = place.mark.name
            # Flax tries a scan's body out, which leaves unused copies of its marks outside.
            if place.steps or place.value in self.needed or name not in scanned:
                self.places[f"{name}#{calls[name]}" if calls[name] else name] = place
                calls[name] += 1

    def run(
        self, args: Any, read: Collection[int], edits: Edits
    ) -> tuple[jax.Array, dict[int, jax.Array]]:
        """The logits, and the values in ``read`` after their edits, with any steps' axes first."""
        pairs = zip(jax.tree.leaves(args), self.top.inputs, strict=True)
        inputs = [jnp.asarray(leaf, self.avals[value].dtype) for leaf, value in pairs]
        (logits,), found = run_block(self.top, inputs, read, edits, ())
        return logits, found

    def _new(self, variables: Sequence[Any]) -> list[int]:
        self.avals += [variable.aval for variable in variables]
        return list(range(len(self.avals) - len(variables), len(self.avals)))

    def _block(self, program: Any, steps: tuple[int, ...]) -> Block:
        block = Block(self._new(getattr(program, "jaxpr", program).invars), {}, [], [])
        block.outputs.extend(self._inline(program, block.inputs, block, steps))
        return block

    def _inline(
        self, program: Any, inputs: list[int], block: Block, steps: tuple[int, ...]
    ) -> list[int]:
        """Add a program's operations to ``block``, and give its outputs."""
        jaxpr = getattr(program, "jaxpr", program)
        constants = self._new(jaxpr.constvars)
        block.constants.update(zip(constants, getattr(program, "consts", ()), strict=True))
        numbers = dict(zip([*jaxpr.constvars, *jaxpr.invars], constants + inputs, strict=True))

        def number(variable: Any) -> int:
            if not isinstance(variable, Literal):
                return numbers[variable]
            (value,) = self._new([variable])
            block.constants[value] = variable.val
            return value

        for eqn in jaxpr.eqns:
            given, name = list(map(number, eqn.invars)), eqn.primitive.name
            mark = self._marks.get(eqn.params["name"]) if name == "name" else None
            if name in ("jit", "remat2") and self._has_marks(eqn):
                outputs = self._inline(eqn.params["jaxpr"], given, block, steps)
            elif mark and mark.kind == "sown":
                outputs = given
            else:
                body = None
                if name == "scan" and self._has_marks(eqn):
                    body = self._block(eqn.params["jaxpr"], (*steps, eqn.params["length"]))
                outputs = self._new(eqn.outvars)
                block.operations.append(Operation(None if mark else eqn, given, outputs, body))
            if mark:
                self._found.append(Place(outputs[0], mark, steps))
            numbers.update(zip(eqn.outvars, outputs, strict=True))
        return list(map(number, jaxpr.outvars))

    def _has_marks(self, eqn: JaxprEqn) -> bool:
        if eqn.primitive.name == "name":
            return eqn.params["name"] in self._marks
        return any(self._has_marks(e) for inner in jaxprs_in_params(eqn.params) for e in inner.eqns)


def run_block(
    block: Block, inputs: Sequence[Any], read: Collection[int], edits: Edits, at: tuple
) -> tuple[list[Any], dict[int, jax.Array]]:
    """A block's outputs and the values read. Each other value is dropped after its last use."""
    values: dict[int, Any] = {}
    found: dict[int, jax.Array] = {}
    last_use = {value: each for each in block.operations for value in each.inputs}

    def store(numbers: Collection[int], results: Collection[Any]) -> None:
        for number, result in zip(numbers, results, strict=True):
            for edit in edits.get(number, ()):
                result = edit(result, at)
            values[number] = result
            if number in read:
                found[number] = result

    store([*block.constants, *block.inputs], [*block.constants.values(), *inputs])
    for operation in block.operations:
        results = [values[number] for number in operation.inputs]
        if operation.body:
            results, stacked = _scan(operation, results, read, edits, at)
            found |= stacked
        elif operation.eqn:
            results = tracing.bind(operation.eqn, results)
        store(operation.outputs, results)
        for number in set(operation.inputs).difference(block.outputs):
            if last_use[number] is operation:
                del values[number]
    return [values[number] for number in block.outputs], found


def _scan(
    operation: Operation, inputs: list[Any], read: Collection[int], edits: Edits, at: tuple
) -> tuple[list[Any], dict[int, jax.Array]]:
    """Its inputs are constants, carries and sequences; its outputs carries and sequences."""
    eqn, body = operation.eqn, operation.body
    assert eqn and body
    step = getattr(eqn.params["jaxpr"], "jaxpr", eqn.params["jaxpr"])

    def unscanned(outer: Sequence[Any], inner: Sequence[Any]) -> int:
        return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outer, inner, strict=True))

    end, carries = unscanned(eqn.invars, step.invars), unscanned(eqn.outvars, step.outvars)
    constants, first = inputs[: end - carries], inputs[end - carries : end]

    def take_step(carry: list[Any], given: tuple[Any, list[Any]]) -> tuple[list[Any], Any]:
        outputs, found = run_block(
            body, [*constants, *carry, *given[1]], read, edits, (*at, given[0])
        )
        return outputs[:carries], (outputs[carries:], found)

    items = jnp.arange(eqn.params["length"]), inputs[end:]
    last, (sequences, found) = jax.lax.scan(take_step, first, items, reverse=eqn.params["reverse"])
    return [*last, *sequences], found
