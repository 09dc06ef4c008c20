"""JAX's elementwise operations on vectors, with XLA's answers for infinities, NaN and −0."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nnprobe.backends.cpu.compiler import functions
from nnprobe.backends.cpu.compiler.code import (
    BFLOAT,
    BOOL,
    BYTE,
    FLOAT,
    INT,
    WORD,
    Code,
    Vector,
    constant,
)

Operation = Callable[..., Vector]  # takes the code, and then its operands

_ON_FLOATS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_TESTS = ("eq", "ne", "lt", "le", "gt", "ge")


def find(
    name: str, settings: dict[str, Any], dtypes: Sequence[np.dtype], result: np.dtype
) -> Operation | None:
    """The operation that a JAX primitive stands for, if it is one of those here."""
    dtype, name = dtypes[-1], "add" if name == "add_any" else name
    if BFLOAT in (*dtypes, result) and name != "select_n":
        ways = {(FLOAT, BFLOAT): _rounded, (BFLOAT, FLOAT): _widened}
        return ways.get((dtype, result)) if name == "convert_element_type" else None
    if name == "convert_element_type":
        is_known = dtype != FLOAT or result not in (BYTE, WORD)
        return functools.partial(convert, result) if is_known else None
    if name == "bitcast_convert_type" and dtype.itemsize == result.itemsize == 4:
        return lambda code, a: code.cast("bitcast", a, result)
    if name == "select_n":
        return _select if dtypes[0] == BOOL and len(dtypes) == 3 else None
    if name == "pow" and dtypes[0] == FLOAT:
        return lambda code, a, b: code.call("pow", a, convert(FLOAT, code, b))
    if len({*dtypes} if name in (*_TESTS, "is_finite") else {*dtypes, result}) > 1:
        return None
    if name in _TESTS:
        return functools.partial(_compare, name)
    if name in ("max", "min"):
        return functools.partial(_extreme, name)
    if name == "rem":
        return _remainder if dtype == WORD else None
    if dtype != FLOAT:
        is_known = name in ("and", "or", "xor") or (name in ("add", "sub", "mul") and dtype != BOOL)
        return (lambda code, a, b: code.binary(name, a, b)) if is_known else _OF_INTEGERS.get(name)
    if name in _ON_FLOATS:
        return lambda code, a, b: code.contractible(_ON_FLOATS[name], a, b)
    if name == "integer_pow":
        return functools.partial(functions.power, settings["y"])
    return functions.BY_NAME.get(name)


def combining(name: str, dtype: np.dtype) -> Operation | None:
    """The operation with which a reduction combines two values."""
    if name in ("max", "min") and dtype != BFLOAT:
        return functools.partial(_quick_extreme, name)
    return find(name, {}, [dtype] * 2, dtype)


def repeatable(operation: Operation, code: Code, *operands: Vector) -> Vector:
    """The operation, rounded in the same way whatever stands around it."""
    code.may_contract = False
    result = operation(code, *operands)
    code.may_contract = True
    return result


def unchanged(code: Code, a: Vector) -> Vector:
    return a


def convert(dtype: np.dtype, code: Code, a: Vector) -> Vector:
    if dtype == a.dtype:
        return a
    if dtype == BOOL:
        return _compare("ne", code, a, 0)
    if dtype == FLOAT:
        return code.cast("uitofp" if a.dtype == WORD else "sitofp", convert(INT, code, a), FLOAT)
    if a.dtype in (INT, WORD):
        return code.cast("trunc" if dtype == BYTE else "bitcast", a, dtype)
    if a.dtype != FLOAT:
        return code.cast("zext", a, dtype)
    whole = code.cast("fptosi", a, INT)
    whole = code.select(code.compare("ult", a, 2.0**31), whole, 2**31 - 1)
    whole = code.select(code.compare("ugt", a, -(2.0**31)), whole, -(2**31))
    return code.select(code.compare("ord", a, a), whole, 0)


def _rounded(code: Code, a: Vector) -> Vector:
    """Round to the nearest bfloat16, with ties to even."""
    bits = code.cast("bitcast", a, INT)
    is_odd = code.binary("and", code.binary("lshr", bits, 16), 1)
    bits = code.binary("lshr", code.binary("add", code.binary("add", bits, 0x7FFF), is_odd), 16)
    return code.cast("trunc", code.select(code.compare("ord", a, a), bits, 0x7FC0), BFLOAT)


def _widened(code: Code, a: Vector) -> Vector:
    return code.cast("bitcast", code.binary("shl", code.cast("zext", a, INT), 16), FLOAT)


def _select(code: Code, test: Vector, otherwise: Vector, chosen: Vector) -> Vector:
    return code.select(test, chosen, otherwise)


def _compare(test: str, code: Code, a: Vector, b: Any) -> Vector:
    if a.dtype == FLOAT:
        return code.compare("une" if test == "ne" else f"o{test}", a, b)
    sign = "" if test in ("eq", "ne") else "s" if a.dtype == INT else "u"
    return code.compare(sign + test, a, b)


def _extreme(name: str, code: Code, a: Vector, b: Vector) -> Vector:
    if a.dtype == FLOAT:
        return code.call(f"{name}imum", a, b)
    return _quick_extreme(name, code, a, b)


def _quick_extreme(name: str, code: Code, a: Vector, b: Vector) -> Vector:
    """It takes −0 and 0 as equal, which saves most of the instructions."""
    chosen = code.select(_compare("gt" if name == "max" else "lt", code, a, b), a, b)
    return code.select(code.compare("uno", a, a), a, chosen) if a.dtype == FLOAT else chosen


def _remainder(code: Code, a: Vector, b: Vector) -> Vector:
    """Of unsigned numbers. XLA leaves a number as it is where the divisor is 0."""
    is_zero = code.compare("eq", b, 0)
    divisor = code.select(is_zero, constant(1, WORD, b.width), b)
    return code.select(is_zero, a, code.binary("urem", a, divisor))


_OF_INTEGERS: dict[str, Operation] = {
    "not": lambda code, a: code.binary("xor", a, -1),
    "shift_right_logical": lambda code, a, b: code.select(
        code.compare("ult", b, 8 * a.dtype.itemsize), code.binary("lshr", a, b), 0
    ),
}
