"""Functions of floats, such as exp and tanh, on vectors. Each is right to a few last bits."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nnprobe.backends.cpu.compiler.code import FLOAT, INT, Code, Vector, constant

# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
_LN2 = round(math.log(2) * 2**12) / 2**12
_LN2_REST = math.log(2) - _LN2
# tanh(x) / x as a ratio of two polynomials in x², fitted for the least relative error up to x = 9.
_TANH = (
    (1, 0.1338398, 0.0034989961, 2.0661266e-05, 1.3419826e-08),
    (1, 0.467173, 0.025890207, 0.00032910387, 7.804731e-07),
)
# exp(x²) erfc(x) / t as a polynomial in t − 1, with t = 1 / (1 + x / 2). It is fitted likewise.
_ERFC = (
    1, 1.2567561, 0.4863913, -0.21298902, -0.107829854, 0.060605586, -0.07433139, -0.100598775,
    -0.003761563, 0.014634885,
)  # fmt: skip


def power(exponent: int, code: Code, a: Vector) -> Vector:
    if exponent < 0:
        return _reciprocal(code, power(-exponent, code, a))
    if exponent < 2:
        return a if exponent else constant(1, FLOAT, a.width)
    half = power(exponent // 2, code, a)
    even = code.contractible("fmul", half, half)
    return code.contractible("fmul", even, a) if exponent % 2 else even


def _reciprocal(code: Code, a: Vector) -> Vector:
    return code.binary("fdiv", constant(1, FLOAT, a.width), a)


def _negative(code: Code, a: Vector) -> Vector:
    return a._replace(name=code.add(f"fneg {a}"))


def _polynomial(code: Code, x: Vector, coefficients: Sequence[Any]) -> Vector:
    """Evaluate a polynomial by Horner's rule. The constant term comes first."""
    value = coefficients[-1]
    value = value if isinstance(value, Vector) else constant(value, FLOAT, x.width)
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


def _expm1(code: Code, x: Vector) -> Vector:
    """Near 0, where eˣ − 1 would lose digits, it is the Taylor series."""
    series = _polynomial(code, x, [1 / math.factorial(k) for k in range(1, 10)])
    is_near = code.compare("olt", code.call("fabs", x), 0.6)
    return code.select(
        is_near, code.binary("fmul", x, series), code.binary("fsub", _exp(code, x), 1)
    )


def _log1p(code: Code, x: Vector) -> Vector:
    """log(1 + x), corrected for what that sum rounds away."""
    total = code.binary("fadd", x, 1)
    lost = code.binary("fdiv", code.binary("fsub", x, code.binary("fsub", total, 1)), total)
    value = code.binary(
        "fadd", _log(code, total), code.select(code.compare("ord", lost, lost), lost, 0)
    )
    return code.select(code.compare("une", x, 0), value, x)


def _erfc(code: Code, x: Vector) -> Vector:
    size = _clamped(code, code.call("fabs", x), 0, 10)
    t = _reciprocal(code, code.call("fmuladd", size, 0.5, 1))
    series = _polynomial(code, code.binary("fmul", code.binary("fmul", size, -0.5), t), _ERFC)
    square = code.binary("fmul", size, size)
    lost = code.call("fmuladd", _negative(code, size), size, square)  # by rounding the square
    bell = _exp(code, _negative(code, square))
    tail = code.binary(
        "fmul", code.call("fmuladd", bell, lost, bell), code.binary("fmul", t, series)
    )
    return code.select(code.compare("olt", x, 0), code.call("fmuladd", tail, -1, 2), tail)


def _erf(code: Code, x: Vector) -> Vector:
    """Near 0, where 1 − erfc(x) would lose digits, it is the Taylor series."""
    terms = [2 / math.sqrt(math.pi) * (-1) ** k / math.factorial(k) / (2 * k + 1) for k in range(9)]
    near, size = _polynomial(code, code.binary("fmul", x, x), terms), code.call("fabs", x)
    far = code.call("copysign", code.call("fmuladd", _erfc(code, size), -1, 1), x)
    return code.select(code.compare("olt", size, 0.8), code.binary("fmul", x, near), far)


BY_NAME: dict[str, Callable[..., Vector]] = {
    "abs": lambda code, a: code.call("fabs", a),
    "erf": _erf,
    "erfc": _erfc,
    "exp": _exp,
    "expm1": _expm1,
    "is_finite": lambda code, a: code.compare("olt", code.call("fabs", a), np.inf),
    "log": _log,
    "log1p": _log1p,
    "logistic": _logistic,
    "neg": _negative,
    "one_minus_square": lambda code, a: code.call("fmuladd", _negative(code, a), a, 1),
    "polynomial": lambda code, x, *coefficients: _polynomial(code, x, coefficients),
    "rsqrt": lambda code, a: _reciprocal(code, code.call("sqrt", a)),
    "sqrt": lambda code, a: code.call("sqrt", a),
    "square": functools.partial(power, 2),
    "tanh": _tanh,
}
