"""Writing one function in LLVM's assembly language: vectors, addresses and loops."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from nnprobe.backends.cpu.compiler.views import View

CACHE_LINE = 64
FLOAT, INT, WORD, BOOL, BYTE = map(np.dtype, ("float32", "int32", "uint32", "bool", "uint8"))
BFLOAT = np.dtype(jnp.bfloat16)  # It is only moved and converted, so its bits will do.
TYPES = {FLOAT: "float", INT: "i32", WORD: "i32", BOOL: "i1", BYTE: "i8", BFLOAT: "i16"}


class Vector(NamedTuple):
    """A value in registers. LLVM spreads a wide one over several."""

    name: str
    dtype: np.dtype
    width: int

    @property
    def type(self) -> str:
        return f"<{self.width} x {TYPES[self.dtype]}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Address(NamedTuple):
    """A place in a view, and the view's strides, so that it can move along the axes."""

    pointer: str
    view: View
    offset: int = 0

    def moved(self, axis: int, steps: int) -> "Address":
        return self._replace(offset=self.offset + steps * self.view.strides[axis])


Addresses = Sequence[Address]
Vectors = Sequence[Vector]


def constant(value: Any, dtype: np.dtype, width: int) -> Vector:
    """One value in every lane."""
    value = np.array(value, BFLOAT).view(np.int16) if dtype == BFLOAT else value
    text = "0x" + struct.pack(">d", np.float32(value)).hex() if dtype == FLOAT else int(value)
    return Vector(f"splat ({TYPES[dtype]} {text})", dtype, width)


class Code:
    """A function's body. A method's vectors, apart from the first, can be plain numbers."""

    def __init__(self) -> None:
        self.lines = ["entry:"]
        self.declarations: dict[str, None] = {}
        self.may_contract = True  # a product and a sum into one instruction, which rounds once
        self._block = "entry"

    def add(self, instruction: str) -> str:
        """Append an instruction, and give its result's name."""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def function(self, pointers: Sequence[str]) -> str:
        """The function's definition from its parameters onward, which are these pointers."""
        parameters = ", ".join(f"ptr {name}" for name in pointers)
        return "\n".join([f"({parameters}) nounwind {{", *self.lines, "ret void", "}"])

    def run(self, function: str, at: Addresses) -> None:
        """Call a function of pointers."""
        pointers = ", ".join(f"ptr {self.pointer(address)}" for address in at)
        self.lines.append(f"call void {function}({pointers})")

    def binary(self, instruction: str, a: Vector, b: Any) -> Vector:
        return a._replace(name=self.add(f"{instruction} {a}, {_like(a, b).name}"))

    def contractible(self, instruction: str, a: Vector, b: Any) -> Vector:
        """Arithmetic on floats that LLVM may join with its neighbour."""
        return self.binary(instruction + " contract" * self.may_contract, a, b)

    def compare(self, test: str, a: Vector, b: Any) -> Vector:
        kind = "fcmp" if a.dtype == FLOAT else "icmp"
        return self.binary(f"{kind} {test}", a, b)._replace(dtype=BOOL)

    def select(self, test: Vector, a: Vector, b: Any) -> Vector:
        return a._replace(name=self.add(f"select {test}, {a}, {_like(a, b)}"))

    def cast(self, instruction: str, a: Vector, dtype: np.dtype) -> Vector:
        result = a._replace(dtype=dtype)
        return result._replace(name=self.add(f"{instruction} {a} to {result.type}"))

    def call(self, intrinsic: str, a: Vector, *others: Any) -> Vector:
        """One of LLVM's functions whose arguments and result have one type."""
        name = (
            f"{a.type} @llvm.{intrinsic}.v{a.width}{'f32' if a.dtype == FLOAT else TYPES[a.dtype]}"
        )
        arguments = [a, *(_like(a, other) for other in others)]
        self.declarations[f"declare {name}({', '.join(v.type for v in arguments)})"] = None
        return a._replace(name=self.add(f"call {name}({', '.join(map(str, arguments))})"))

    def shuffle(self, a: Vector, b: Any, lanes: Sequence[int]) -> Vector:
        """Some lanes of ``a`` and ``b``, which are counted through both."""
        if list(lanes) == list(range(a.width)):
            return a
        mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return Vector(self.add(f"shufflevector {a}, {_like(a, b)}, {mask}"), a.dtype, len(lanes))

    def resized(self, a: Vector, width: int) -> Vector:
        """The vector, truncated or padded with zeros to ``width`` lanes."""
        return self.shuffle(a, 0, [min(lane, a.width) for lane in range(width)])

    def packed(self, a: Vector) -> Vector:
        """Truth values or bytes as 32-bit integers, the last of which is filled up with zeros."""
        each = 32 if a.dtype == BOOL else 4
        result = Vector("", INT, -(-a.width // each))
        filled = self.resized(a, result.width * each)
        return result._replace(name=self.add(f"bitcast {filled} to {result.type}"))

    def load(self, at: Address, width: int) -> Vector:
        """``width`` values that follow each other in memory."""
        buffer = at.view.buffer
        if buffer.constant is not None:
            return constant(buffer.constant, buffer.dtype, width)
        loaded = Vector("", BYTE if buffer.dtype == BOOL else buffer.dtype, width)
        name = self.add(
            f"load {loaded.type}, ptr {self.pointer(at)}, align {buffer.dtype.itemsize}"
        )
        loaded = loaded._replace(name=name)
        return self.compare("ne", loaded, 0) if buffer.dtype == BOOL else loaded

    def repeated(self, at: Address, width: int) -> Vector:
        """One value from memory in every lane."""
        return self.shuffle(self.load(at, 1), 0, [0] * width)

    def spread(self, at: Address, width: int) -> Vector:
        """``width`` values along the view's last axis, which is contiguous or broadcast."""
        return (self.load if at.view.strides[-1] else self.repeated)(at, width)

    def store(self, at: Address, a: Vector) -> None:
        a = self.cast("zext", a, BYTE) if a.dtype == BOOL else a
        self.lines.append(f"store {a}, ptr {self.pointer(at)}, align {a.dtype.itemsize}")

    def prefetch(self, at: Address, *, level: int) -> None:
        """Ask for a line in the cache of this level. The address need not be valid."""
        self.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
        arguments = f"ptr {self.pointer(at)}, i32 0, i32 {4 - level}, i32 1"
        self.lines.append(f"call void @llvm.prefetch.p0({arguments})")

    def pointer(self, at: Address) -> str:
        if not at.offset:
            return at.pointer
        offset = at.offset * at.view.dtype.itemsize
        return self.add(f"getelementptr i8, ptr {at.pointer}, i64 {offset}")

    def index(self, a: Vector) -> str:
        """The first lane of some integers, for `advanced`."""
        return self.add(f"sext i32 {self.add(f'extractelement {a}, i32 0')} to i64")

    def advanced(self, at: Address, index: str, stride: int) -> Address:
        """The address plus ``index`` × ``stride`` values. ``index`` names a 64-bit integer."""
        if not stride:
            return at
        step = f"[{stride * at.view.dtype.itemsize} x i8]"
        return at._replace(pointer=self.add(f"getelementptr {step}, ptr {at.pointer}, i64 {index}"))

    def repeat(
        self, count: int | str, body: Callable[[str, Vectors], Vectors], carried: Vectors = ()
    ) -> Vectors:
        """A loop, whose ``body`` takes the index and the ``carried`` values, and gives the next.

        It runs at least once. ``count`` can be the name of a 64-bit integer.
        """
        before, start = self._block, len(self.lines)
        self._block = label = f"loop{start}"
        self.lines += [f"br label %{label}", f"{label}:"]
        index, *names = (self.add("") for _ in range(1 + len(carried)))
        given = [first._replace(name=name) for first, name in zip(carried, names, strict=True)]
        results = body(index, given)
        following = self.add(f"add nuw nsw i64 {index}, 1")
        sources = [("i64", "0", following)]
        sources += [(a.type, a.name, b.name) for a, b in zip(carried, results, strict=True)]
        for line, (kind, first, later) in enumerate(sources, start + 2):
            self.lines[line] += f"phi {kind} [{first}, %{before}], [{later}, %{self._block}]"
        is_done = self.add(f"icmp eq i64 {following}, {count}")
        self._block = f"after{start}"
        self.lines += [f"br i1 {is_done}, label %{self._block}, label %{label}", f"{self._block}:"]
        return results

    def along(
        self,
        axis: int,
        count: int,
        step: int,
        at: Addresses,
        body: Callable[[Addresses, Vectors], Vectors],
        carried: Vectors = (),
    ) -> Vectors:
        """``body`` at ``count`` places along an axis, which lie ``step`` apart."""
        if count <= 1:
            return body(at, carried) if count else carried

        def at_index(index: str, carried: Vectors) -> Vectors:
            return body([self.advanced(a, index, step * a.view.strides[axis]) for a in at], carried)

        return self.repeat(count, at_index, carried)

    def over(
        self,
        axes: Sequence[int],
        at: Addresses,
        body: Callable[[Addresses, Vectors], Vectors],
        carried: Vectors = (),
    ) -> Vectors:
        """``body`` at every position on some axes."""
        if not axes:
            return body(at, carried)

        def inner(at: Addresses, carried: Vectors) -> Vectors:
            return self.over(axes[1:], at, body, carried)

        return self.along(axes[0], at[0].view.shape[axes[0]], 1, at, inner, carried)

    def in_tiles(
        self,
        axis: int,
        size: int,
        at: Addresses,
        body: Callable[[Addresses, int, Vectors], Vectors],
        carried: Vectors = (),
    ) -> Vectors:
        """``body`` for each tile of an axis. It is given the size; the last tile may be smaller."""
        count, rest = divmod(at[0].view.shape[axis], size)
        carried = self.along(
            axis, count, size, at, lambda at, values: body(at, size, values), carried
        )
        return body([a.moved(axis, count * size) for a in at], rest, carried) if rest else carried


def _like(vector: Vector, other: Any) -> Vector:
    return other if isinstance(other, Vector) else constant(other, vector.dtype, vector.width)
