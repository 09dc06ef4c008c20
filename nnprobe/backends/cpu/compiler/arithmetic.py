"""JAX's elementwise operations on vectors, with XLA's answers for infinities, NaN and −0."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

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
# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
_LN2 = round(math.log(2) * 2**12) / 2**12
_LN2_REST = math.log(2) - _LN2
# tanh(x) / x as a ratio of two polynomials in x², fitted for the least relative error up to x = 9.
_TANH = (
    (1, 0.1338398, 0.0034989961, 2.0661266e-05, 1.3419826e-08),
    (1, 0.467173, 0.025890207, 0.00032910387, 7.804731e-07),
)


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
        return functools.partial(_power, settings["y"])
    return _OF_FLOATS.get(name)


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


def _power(exponent: int, code: Code, a: Vector) -> Vector:
    if exponent < 0:
        return _reciprocal(code, _power(-exponent, code, a))
    if exponent < 2:
        return a if exponent else constant(1, FLOAT, a.width)
    half = _power(exponent // 2, code, a)
    even = code.contractible("fmul", half, half)
    return code.contractible("fmul", even, a) if exponent % 2 else even


def _reciprocal(code: Code, a: Vector) -> Vector:
    return code.binary("fdiv", constant(1, FLOAT, a.width), a)


def _negative(code: Code, a: Vector) -> Vector:
    return a._replace(name=code.add(f"fneg {a}"))


def _polynomial(code: Code, x: Vector, coefficients: Sequence[float]) -> Vector:
    """Evaluate a polynomial by Horner's rule. The constant term comes first."""
    value = constant(coefficients[-1], FLOAT, x.width)
    for coefficient in reversed(coefficients[:-1]):
        value = code.call("fmuladd", value, x, coefficient)
    return value


def _clamped(code: Code, x: Vector, low: float, high: float) -> Vector:
    """NaN stays NaN."""
    x = code.select(code.compare("ule", x, high), x, high)
    return code.select(code.compare("uge", x, low), x, low)


def _exp(code: Code, x: Vector) -> Vector:
    """With x = n ln 2 + r, it is 2ⁿ⁻¹ times twice the Taylor series at r.

    2ⁿ itself can be too large for a float. A result below 1.7e-38 is 0.
    """
    x = _clamped(code, x, -87.5, 89)
    shift = 1.5 * 2**23 + 126  # Adding it rounds to n, and leaves 2ⁿ⁻¹'s exponent in the last bits.
    shifted = code.call("fmuladd", x, 1 / math.log(2), shift)
    n = code.binary("fsub", shifted, shift)
    r = code.call("fmuladd", n, -_LN2_REST, code.call("fmuladd", n, -_LN2, x))
    series = _polynomial(code, r, [2 / math.factorial(k) for k in range(8)])
    power = code.binary("shl", code.cast("bitcast", shifted, INT), 23)
    return code.binary("fmul", series, code.cast("bitcast", power, FLOAT))


def _log(code: Code, x: Vector) -> Vector:
    """With x = 2ⁿ m and m near 1, it is n ln 2 + 2 artanh((m − 1) / (m + 1))."""
    bits = code.cast("bitcast", x, INT)
    n = code.binary("ashr", code.binary("sub", bits, np.float32(0.5**0.5).view(INT)), 23)
    m = code.cast("bitcast", code.binary("sub", bits, code.binary("shl", n, 23)), FLOAT)
    s = code.binary("fdiv", code.binary("fsub", m, 1), code.binary("fadd", m, 1))
    series = _polynomial(code, code.binary("fmul", s, s), [2 / k for k in range(1, 11, 2)])
    n = code.cast("sitofp", n, FLOAT)
    value = code.call("fmuladd", s, series, code.binary("fmul", n, _LN2_REST))
    value = code.call("fmuladd", n, _LN2, value)
    value = code.select(code.compare("olt", x, np.inf), value, x)
    value = code.select(code.compare("une", x, 0), value, -np.inf)
    return code.select(code.compare("oge", x, 0), value, np.nan)


def _logistic(code: Code, x: Vector) -> Vector:
    return _reciprocal(code, code.binary("fadd", _exp(code, _negative(code, x)), 1))


def _tanh(code: Code, x: Vector) -> Vector:
    x = _clamped(code, x, -10, 10)
    square = code.binary("fmul", x, x)
    above, below = (_polynomial(code, square, terms) for terms in _TANH)
    return _clamped(code, code.binary("fdiv", code.binary("fmul", x, above), below), -1, 1)


_OF_FLOATS: dict[str, Operation] = {
    "abs": lambda code, a: code.call("fabs", a),
    "exp": _exp,
    "is_finite": lambda code, a: code.compare("olt", code.call("fabs", a), np.inf),
    "log": _log,
    "logistic": _logistic,
    "neg": _negative,
    "one_minus_square": lambda code, a: code.call("fmuladd", _negative(code, a), a, 1),
    "rsqrt": lambda code, a: _reciprocal(code, code.call("sqrt", a)),
    "sqrt": lambda code, a: code.call("sqrt", a),
    "square": functools.partial(_power, 2),
    "tanh": _tanh,
}
_OF_INTEGERS: dict[str, Operation] = {
    "not": lambda code, a: code.binary("xor", a, -1),
    "shift_right_logical": lambda code, a, b: code.select(
        code.compare("ult", b, 8 * a.dtype.itemsize), code.binary("lshr", a, b), 0
    ),
}
