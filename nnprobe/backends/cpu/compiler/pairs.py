"""Two bfloat16 numbers in each word, which some processors multiply as fast as one float.

A product's terms can be added in any order. So the first half of a summed axis is paired with the
second, which is an elementwise step in any axis order, and the product goes on as one of floats.
"""

from nnprobe.backends.cpu.compiler.arithmetic import Operation
from nnprobe.backends.cpu.compiler.code import FLOAT, WORD, Code, Vector

_LANES = 16
_HALVES = f"<{2 * _LANES} x bfloat>"


def paired(code: Code, low: Vector, high: Vector) -> Vector:
    """Two vectors of floats, rounded to bfloat16 with ties to even."""
    if low.width > _LANES:
        return _in_two_parts(paired, code, low, high)
    floats = (code.resized(each, _LANES) for each in (high, low))
    both = _call(code, _HALVES, "cvtne2ps2bf16", [(v.type, v.name) for v in floats])
    order = ", ".join(f"i32 {lane}, i32 {lane + _LANES}" for lane in range(_LANES))
    zipped = code.add(f"shufflevector {_HALVES} {both}, {_HALVES} poison, <32 x i32> <{order}>")
    words = code.add(f"bitcast {_HALVES} {zipped} to <{_LANES} x i32>")
    return code.resized(Vector(words, WORD, _LANES), low.width)


def add_products(code: Code, a: Vector, b: Vector, total: Vector) -> Vector:
    """The total plus both products of each lane."""
    if total.width > _LANES:
        return _in_two_parts(add_products, code, a, b, total)
    wide, *words = (code.resized(each, _LANES) for each in (total, a, b))
    halves = [(_HALVES, code.add(f"bitcast {each} to {_HALVES}")) for each in words]
    found = _call(code, wide.type, "dpbf16ps", [(wide.type, wide.name), *halves])
    return code.resized(Vector(found, FLOAT, _LANES), total.width)


def _in_two_parts(operation: Operation, code: Code, *vectors: Vector) -> Vector:
    width = vectors[0].width
    first, rest = (
        operation(code, *(code.shuffle(each, 0, lanes) for each in vectors))
        for lanes in (range(_LANES), range(_LANES, width))
    )
    return code.shuffle(first, code.resized(rest, _LANES), range(width))


def _call(code: Code, result: str, instruction: str, arguments: list[tuple[str, str]]) -> str:
    """``arguments`` are types and names."""
    name = f"{result} @llvm.x86.avx512bf16.{instruction}.512"
    code.declarations[f"declare {name}({', '.join(kind for kind, _ in arguments)})"] = None
    return code.add(f"call {name}({', '.join(map(' '.join, arguments))})")
