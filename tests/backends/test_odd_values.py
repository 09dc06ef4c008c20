"""Every primitive that the compiler knows gives XLA's answers for NaN, ±inf, −0 and the like."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from compiling import left_to_xla, natively, numbers, with_odd_values
from jax import lax

from nnprobe.backends.cpu.compiler import translation

FINITE = [0, -0.0, 1, -1, 0.5, 2.5, -2.5, 1e-30, 200, -200, 2**31, -(2**31), 3e38]
ODD_FLOATS = np.float32([*FINITE, np.inf, -np.inf, np.nan])
ODD_VALUES = {
    "float32": ODD_FLOATS,
    "int32": np.int32([0, 1, -1, 7, 255, 256, 2**24 + 1, 2**31 - 1, -(2**31)]),
    "uint32": np.uint32([0, 1, 31, 32, 256, 2**24 + 1, 2**31, 2**32 - 1]),
    "uint8": np.uint8([0, 1, 127, 128, 255]),
    "bool": np.array([False, True]),
}


def assert_xlas_answers(function, *arrays, seed=0, signed_zeros=True):
    """``function`` gives a dict of arrays."""
    found, expected = natively(function, *arrays, seed=seed), jax.jit(function)(*arrays)
    for name in expected:
        assert found[name].dtype == expected[name].dtype
        ours, xlas = np.float64(found[name]), np.float64(expected[name])
        np.testing.assert_allclose(ours, xlas, 1e-6, err_msg=name)
        if signed_zeros:
            np.testing.assert_array_equal(*np.signbit([ours[xlas == 0], xlas[xlas == 0]]), name)


def elementwise(a, b):
    found = {f"to {other}": a.astype(other) for other in ODD_VALUES}
    found |= {"where": jnp.where(a > b, a, b), "after max": (jnp.maximum(a, b), a > b)[1]}
    found["constant"] = a == a.dtype.type(ODD_VALUES[a.dtype.name][-1])
    unary, binary = "", "eq ne lt le gt ge max min"
    if a.dtype != bool:
        binary += " add sub mul"
    if a.dtype == jnp.float32:
        unary = "abs cos erf erfc exp expm1 is_finite log log1p logistic neg rsqrt sign sin sqrt"
        unary, binary = f"{unary} square tanh", f"{binary} div pow"
        found |= {f"power {n}": a**n for n in (3, -2, 0)} | {"by 4": a / 4, "times 1": a * 1}
        found |= {"relu": jax.nn.relu(a), "bits": a.view(jnp.int32) >= 0}
        slopes = {"relu": jax.nn.relu, "square": lambda a: a * a, "tanh": lambda a: jnp.tanh(a / 4)}
        slopes["erf"] = lax.erf
        found |= {f"{n}'": jax.grad(lambda a, f=f: f(a).sum())(a) for n, f in slopes.items()}
    else:
        unary, binary = "bitwise_not", f"{binary} bitwise_and bitwise_or bitwise_xor"
        binary += " rem" * (a.dtype == jnp.uint32)
        binary += " shift_right_logical" * (a.dtype != bool)
    found |= {name: getattr(lax, name)(a) for name in unary.split()}
    return found | {name: getattr(lax, name)(a, b) for name in binary.split()}


@pytest.mark.parametrize("dtype", ODD_VALUES)
def test_elementwise_operations(dtype):
    assert_xlas_answers(elementwise, *np.meshgrid(*[ODD_VALUES[dtype]] * 2))


def test_no_elementwise_primitive_goes_untested():
    def names(jaxpr):
        inner = (name for body in jax.extend.core.subjaxprs(jaxpr) for name in names(body))
        return {eqn.primitive.name for eqn in jaxpr.eqns} | {*inner}

    programs = (jax.make_jaxpr(elementwise)(x, x).jaxpr for x in ODD_VALUES.values())
    only_in_some_versions = {"one_minus_square", "polynomial"}  # for the slopes of tanh and erf
    assert translation._ELEMENTWISE - set().union(*map(names, programs)) <= only_in_some_versions


def test_powers_of_single_numbers():
    """These call the C library, where XLA computes a power of arrays."""

    def power(a, b):
        return a**b

    a, b = (each.ravel() for each in np.meshgrid(ODD_FLOATS, ODD_FLOATS))
    assert not left_to_xla(power, a[0], b[0])
    assert_xlas_answers(lambda a, b: {"pow": lax.map(lambda pair: power(*pair), (a, b))}, a, b)


def test_bfloat16_is_rounded_as_numpy_rounds_it():
    halfway = (np.arange(2**16, dtype=np.uint32) << 16 | 0x8000).view(np.float32)
    x = np.concatenate([ODD_FLOATS, halfway, numbers(1000)])
    found = natively(lambda x: x.astype(jnp.bfloat16).astype(jnp.float32), x)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(found, x.astype(jnp.bfloat16).astype(np.float32))


@pytest.mark.parametrize("dtype", [*ODD_VALUES][1:])
def test_reductions_of_integers(dtype):
    def reduced(x):
        found = {"max": x.max(), "min": x.min(0), "any": (x < 1).any(0), "all": (x >= 1).all(1)}
        return found | ({} if dtype == "bool" else {"sum": x.sum(1, dtype=dtype)})

    assert_xlas_answers(reduced, np.random.default_rng(0).choice(ODD_VALUES[dtype], (9, 4)))


def pooled(x, start, combine, window=(1, 2, 2), padding="VALID"):
    return lax.reduce_window(x, start, combine, window, window, padding)


def choosing(x, rows):
    """Operations that only move or choose values, and so keep the sign of a zero."""
    return {f"argmax {axis}": x.argmax(axis) for axis in range(3)} | {
        "max pool's gradient": jax.grad(lambda x: pooled(x, -np.inf, lax.max).sum())(x),
        "rearranged": jnp.stack(jnp.split(x.T.reshape(-1, 6), 3))[:, 1::2],
        "joined": jnp.concatenate([x, jnp.pad(x, (0, 1), constant_values=-0.0)[1:, 1:, 1:]]),
        "gathered": jnp.take(x, rows, axis=0),
        "sliced": lax.dynamic_slice_in_dim(x, rows[0], 2),
    }


def combining(x, rows):
    """Where XLA combines several zeros, the sign depends on the shape."""
    weights, matrix = jnp.arange(-9.0, 9).reshape(6, 3), x[:, 0]

    def convolved(x, kernel):
        return lax.conv_general_dilated(x, kernel, [2], "SAME", None, None, ("NWC", "WIO", "NWC"))

    embedded = functools.partial(jnp.take, indices=rows.reshape(3, -1), axis=0, mode="clip")
    reductions = itertools.product((jnp.sum, jnp.max, jnp.min), range(3))
    return {f"{reduce.__name__} {axis}": reduce(x, axis) for reduce, axis in reductions} | {
        "max pool": pooled(x, -np.inf, lax.max),
        "padded min pool": pooled(x, np.inf, lax.min, (1, 3, 2), "SAME"),
        "sum pool": pooled(x, 0.0, lax.add),
        "product": x @ weights,
        "stacked product": x @ x.swapaxes(1, 2),
        "convolution": convolved(x, weights.reshape(3, 6, 1)),
        "convolution's gradient": jax.grad(lambda k: convolved(x, k).sum())(x[:3, :6, :2]),
        "segment_sum": jax.ops.segment_sum(matrix, rows, 20),
        "scatter-add": matrix.at[rows].add(x[:, 1]),
        "embedding's gradient": jax.vjp(embedded, matrix)[1](x[:, 2].reshape(3, -1, 6))[0],
    }


@pytest.mark.parametrize(("function", "share"), [(choosing, 0.3), (combining, 0.02)])
def test_operations_on_whole_arrays(any_registers, function, share):
    rng = np.random.default_rng(any_registers.lanes)
    x, rows = with_odd_values(rng, (33, 7, 6), share), rng.integers(-3, 36, 33, np.int32)
    assert not left_to_xla(function, x, rows) - {"rem"}
    assert_xlas_answers(function, x, rows, seed=rng.integers(99), signed_zeros=function is choosing)


def test_an_infinity_stays_in_its_segment():
    x, segments = np.float32([[1, 2], [-np.inf, 3], [4, 5]]), np.int32([0, 1, 0])
    found = natively(functools.partial(jax.ops.segment_sum, num_segments=3), x, segments)
    np.testing.assert_array_equal(found, [[5, 7], [-np.inf, 3], [0, 0]])
