"""Each operation that the CPU's compiler knows, against NumPy or XLA."""

import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from compiling import left_to_xla, natively, numbers, rewritten
from hypothesis import given
from hypothesis import strategies as st
from jax import lax
from plain import assert_close, assert_identical, blobs, train
from scipy import special

import nnprobe as nnp
from nnprobe.backends.cpu import tuning
from nnprobe.backends.cpu.compiler import machine, pairs, recomputing
from nnprobe.training.precision import with_bfloat16_products

SHAPES = [
    shape
    for rank in range(1, 5)
    for shape in itertools.product([1, 2, 3, 4, 6, 12, 24], repeat=rank)
    if math.prod(shape) == 24
]


@given(st.data(), st.sampled_from(SHAPES), st.sampled_from(SHAPES))
def test_a_view_is_the_array_that_numpy_makes(draws, shape, reshaped):
    varies = draws.draw(st.tuples(*(st.sampled_from([1, length]) for length in shape)))
    first, second = (draws.draw(st.permutations(range(len(s)))) for s in (shape, reshaped))

    def viewed(x, numpy=jnp):
        return numpy.broadcast_to(x, shape).transpose(first).reshape(reshaped).transpose(second)

    np.testing.assert_array_equal(natively(viewed, numbers(varies)), viewed(numbers(varies), np))


@pytest.mark.parametrize(
    ("function", "exact", "low", "high"),
    [
        (lax.exp, np.exp, -86.9, 88.7),
        (lax.log, np.log, 0.5, 2),
        (lax.log, np.log, 1e-37, 3e38),
        (lax.tanh, np.tanh, -10, 10),
        (lax.tanh, np.tanh, 1e-30, 1),
        (lax.expm1, np.expm1, -20, 88),
        (lax.expm1, np.expm1, 1e-30, 1),
        (lax.log1p, np.log1p, -0.999, 9),
        (lax.log1p, np.log1p, 1e-30, 1e38),
        (lax.erf, special.erf, -5, 5),
        (lax.erf, special.erf, 1e-30, 1),
        (lax.erfc, special.erfc, -5, 9),
        (lax.logistic, special.expit, -80, 80),
        (lax.rsqrt, lambda x: x**-0.5, 1e-37, 3e38),
    ],
)
def test_a_function_is_right_to_the_last_bits(function, exact, low, high):
    x = (np.geomspace if low > 0 else np.linspace)(low, high, 200_001).astype(np.float32)
    assert not left_to_xla(function, x)
    np.testing.assert_allclose(natively(function, x), exact(x.astype(float)), rtol=4e-7)


@pytest.mark.parametrize("partitionable", [True, False])
def test_random_numbers_are_jaxs_to_the_last_bit(partitionable):
    def drawn(seed):
        key = jax.random.fold_in(jax.random.key(seed), 2**31 + 5)
        shapes = (), (7,), (3, 1, 37)
        return [jax.random.bits(key, s) for s in shapes], jax.random.bernoulli(key, 0.3, (9, 20))

    seeds = np.int32([0, 1, -1, 2**31 - 1])
    with jax.threefry_partitionable(partitionable):
        assert not left_to_xla(drawn, seeds[0])
        assert_identical(*(jax.jit(jax.vmap(f))(seeds) for f in (drawn, rewritten(drawn))))


@pytest.mark.slow
def test_a_members_first_weights_are_flaxs_to_the_last_bit():
    model = nnp.MLP(50, outputs=3)
    for net, seed in zip(train(blobs(), model, seeds=3, snapshots=[0]), range(3), strict=True):
        expected = model.init(jax.random.key(seed), np.zeros((1, 6), np.float32))["params"]
        assert_identical(net.at(0).params, expected)


@pytest.mark.skipif(
    not tuning.HAS_STABLE_ROUNDING, reason="Here XLA alone makes the first weights."
)
@pytest.mark.parametrize("members", [(), (2,)])
def test_initialisers_give_xlas_bits_although_their_draws_are_made_together(members):
    initialisers = jax.nn.initializers

    def drawn(seed):
        keys = jax.random.split(jax.random.key(seed), 5)
        first = initialisers.normal(0.02)(keys[0], (7, 33))
        return (
            first,
            initialisers.he_normal()(keys[1], (3, 3, 2, 5)),
            initialisers.glorot_uniform()(keys[2], (9, 4)).T,
            initialisers.truncated_normal(0.3)(keys[3], (40,)) + 1,
            initialisers.orthogonal()(keys[4], (6, 6)),
            jnp.full((4, 5), first[0, 0]),
            jnp.ones(3),
        )

    seeds = np.int32([3, 4] if members else 3)
    functions = drawn, rewritten(drawn, integers_only=True)
    assert_identical(*(jax.jit(jax.vmap(f) if members else f)(seeds) for f in functions))


def test_a_draw_that_needs_another_is_made_after_it():
    def nested(x):
        return lax.erf_inv(lax.erf_inv(x) / 9), lax.erf_inv(x / 2)

    x = np.linspace(-0.9, 0.9, 11, dtype=np.float32)
    assert_identical(jax.jit(rewritten(nested, integers_only=True))(x), jax.jit(nested)(x))


@pytest.mark.parametrize("examples", [1, 7, 5000])
def test_the_shuffle_is_one_kernel_and_gives_xlas_order(examples):
    def shuffled(seed, divisors):
        return nnp.functional.order(seed, 3, examples), lax.rem(jnp.uint32(2**32 - 5), divisors)

    arguments = np.int32(-8), np.uint32([0, 1, 7, 2**31 + 1])
    assert not left_to_xla(shuffled, *arguments)
    assert_identical(*(jax.jit(f)(*arguments) for f in (shuffled, rewritten(shuffled))))


def test_tanh_is_exactly_one_where_it_saturates():
    x = np.float32([9.5, 10, 50, 1e30, np.inf])
    np.testing.assert_array_equal(
        natively(lambda x: (lax.tanh(x), lax.tanh(-x)), x), [[1] * 5, [-1] * 5]
    )
    assert natively(lax.tanh, np.linspace(7, 11, 9999, dtype=np.float32)).max() == 1


def test_an_array_that_is_computed_twice_has_the_same_bits_both_times(monkeypatch):
    """Else no value would equal its row's maximum, and a softmax of large values could overflow."""
    monkeypatch.setattr(recomputing, "_LARGE", 1)

    def largest(x, shift):
        scaled = x * 1e9
        y = scaled + shift
        return (y == y.max(1, keepdims=True)).sum(1), (scaled - scaled.max(1, keepdims=True)).max(1)

    counts, rest = jax.jit(rewritten(largest))(numbers((50, 40)), numbers((1, 40), 1) * 1e8)
    np.testing.assert_array_equal([counts, rest], [[1] * 50, [0] * 50])


def test_remat_is_compiled_and_still_saves_memory():
    def gradient(wrap):
        layer = wrap(lambda x, w: jnp.tanh(x @ w) @ w.T)
        return jax.grad(lambda w, x: functools.reduce(layer, [w] * 6, x).sum())

    arrays = numbers((8, 256)) / 30, numbers((64, 8), 1)
    assert not left_to_xla(gradient(jax.checkpoint), *arrays)
    lean, plain = (
        jax.jit(rewritten(gradient(wrap))).lower(*arrays).compile()
        for wrap in (jax.checkpoint, lambda layer: layer)
    )
    assert_close(lean(*arrays), gradient(lambda layer: layer)(*arrays), 1e-4)
    sizes = [each.memory_analysis().temp_size_in_bytes for each in (lean, plain)]
    assert sizes[0] < sizes[1] * 0.7


def test_a_large_activations_gradient_is_xlas():
    def loss(x, bias):
        return (jax.nn.gelu(x + bias) @ x.T).sum() + (jax.nn.silu(x) @ x.T).sum()

    gradient, arrays = jax.grad(loss, (0, 1)), (numbers((8, 2**14)), numbers((1, 2**14), 1))
    assert_close(jax.jit(rewritten(gradient))(*arrays), jax.jit(gradient)(*arrays), 1e-4)


PRODUCTS = [
    *("bi,io->bo", "bi,bo->oi", "bo,io->bi", "bti,ihd->bthd", "bthd,hdo->bto", "bto,bthd->ohd"),
    *(
        "bqhd,bkhd->bhqk",
        "bhqk,bkhd->bhqd",
        "bi,bi->b",
        "bi,bj->bij",
        "bi,i->b",
        "i,j->ij",
        "i,i->",
    ),
]


def in_bfloat16(function):
    def with_precision(*arrays):
        with jax.default_matmul_precision("bfloat16"):
            return function(*arrays)

    return with_bfloat16_products(with_precision, emulated=True)


@pytest.fixture
def paired_terms(monkeypatch):
    """Products go by `pairs` on any processor that can run that code. It counts them."""
    if "+avx512bf16" not in machine.host().features:
        pytest.skip("This processor has no bfloat16 instructions.")
    monkeypatch.setattr(machine.Machine, "gains_from_bfloat16", True)
    calls, paired = [], pairs.paired
    monkeypatch.setattr(pairs, "paired", lambda *a: calls.append(1) or paired(*a))
    return calls


@pytest.mark.parametrize("product", PRODUCTS)
def test_a_product_in_bfloat16_is_that_of_the_rounded_operands(product, paired_terms):
    rng = np.random.default_rng(len(product))
    operands, result = product.split("->")
    choices = [9, 16, 37] if len(product) < 10 else [8, 9]
    lengths = {axis: 33 if axis == "b" else rng.choice(choices) for axis in sorted({*operands})}
    arrays = [
        numbers([lengths[a] for a in axes], at) for at, axes in enumerate(operands.split(","))
    ]
    found = natively(in_bfloat16(lambda a, b: jnp.einsum(product, a, b)), *arrays)
    rounded = [x.astype(jnp.bfloat16).astype(float) for x in arrays]
    np.testing.assert_allclose(found, np.einsum(product, *rounded), 1e-5, 1e-4)
    assert bool(paired_terms) == bool({*operands} - {*result, ","})


@pytest.mark.parametrize(("stride", "groups"), [(1, 1), (2, 1), (1, 3)])
def test_a_convolution_in_bfloat16_and_its_gradients_are_xlas(stride, groups, paired_terms):
    def both_ways(x, kernel):
        names = "NHWC", "HWIO", "NHWC"
        y, back = jax.vjp(
            lambda x, k: lax.conv_general_dilated(
                x, k, [stride] * 2, "SAME", None, None, names, groups
            ),
            x,
            kernel,
        )
        return y, back(jnp.arange(y.size, dtype=y.dtype).reshape(y.shape) % 7)

    function, arrays = (
        in_bfloat16(both_ways),
        (numbers((19, 6, 5, 9)), numbers((3, 3, 9 // groups, 12), 1)),
    )
    assert_close(natively(function, *arrays), jax.jit(function)(*arrays), 1e-3)
    assert paired_terms


def check_product(product, seed, **options):
    """Its lengths leave remainders, and an operand may be constant along an axis."""
    rng = np.random.default_rng(seed)
    axes = sorted(set(product) - set(",->"))
    choices = [1, 3, 16, 37, 100] if len(axes) < 4 else [1, 2, 3, 5, 9]
    lengths = {axis: rng.choice([2, 32, 45] if axis == "b" else choices) for axis in axes}
    shapes = [
        [lengths[axis] for axis in axes_of_one] for axes_of_one in product.split("->")[0].split(",")
    ]
    a, b = (numbers([n if rng.random() < 0.85 else 1 for n in s], seed + len(s)) for s in shapes)

    def multiplied(a, b, numpy=jnp):
        return numpy.einsum(product, *map(numpy.broadcast_to, (a, b), shapes))

    found = natively(multiplied, a, b, seed=seed, **options)
    np.testing.assert_allclose(found, multiplied(a.astype(float), b, np), 1e-5, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("product", PRODUCTS)
def test_a_product_is_numpys_however_its_operands_are_stored(product, any_registers):
    for seed in range(3):
        check_product(product, seed + any_registers.lanes)


@pytest.mark.parametrize("product", PRODUCTS[:6])
def test_a_product_that_is_left_to_xlas_threads_is_numpys(product):
    for seed in range(2):
        check_product(product, seed, largest_product=0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shapes", [((3, 50_001), (50_001, 2)), ((40, 7, 999), (7, 999, 50))])
def test_a_long_sum_that_is_taken_in_blocks_counts_each_term_once(shapes, seed):
    a, b = (np.round(numbers(shape, len(shape) + shape[0])) for shape in shapes)
    found = natively(lambda a, b: jnp.tensordot(a, b, a.ndim - 1), a, b, seed=seed)
    np.testing.assert_array_equal(found, np.tensordot(a, b, a.ndim - 1))


def check_reductions(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 7, 33, 70], rng.integers(1, 4))
    x = numbers([n if rng.random() < 0.85 else 1 for n in shape], seed)
    subsets = [c for n in range(x.ndim) for c in itertools.combinations(range(x.ndim), n + 1)]

    def reduced(x, numpy=jnp):
        x = numpy.broadcast_to(x, shape)
        return [(x.sum(axes) / 100, (x - 9).max(axes), (x > 2).any(axes)) for axes in subsets]

    assert_close(*jax.tree.map(np.float64, (natively(reduced, x, seed=seed), reduced(x, np))), 1e-4)


def test_a_reduction_is_numpys_along_any_axes(any_registers):
    for seed in range(4):
        check_reductions(seed + any_registers.lanes)


def check_windows(seed):
    """A convolution and two poolings, with their gradients."""
    rng = np.random.default_rng(seed)
    spatial, (channels, filters) = rng.integers(1, 3), rng.choice([1, 3, 18], 2)
    window, strides, gaps, spread = (rng.integers(1, n, spatial).tolist() for n in (4, 3, 3, 3))
    padding = rng.integers(-1, 3, (spatial, 2)).tolist()
    x = numbers((rng.choice([1, 3, 20]), *rng.integers(8, 12, spatial), channels), seed)
    kernel = numbers((*window, channels, filters), seed + 1) / 3
    names = ("NWC", "WIO", "NWC") if spatial == 1 else ("NHWC", "HWIO", "NHWC")
    pool, pooling = (1, *window, 1), rng.choice(["SAME", "VALID"])

    def loss(x, kernel):
        y = lax.conv_general_dilated(x, kernel, strides, padding, spread, gaps, names)
        y = y.transpose(0, -1, *range(1, spatial + 1))
        ties = lax.reduce_window(
            jnp.round(x) + x - lax.stop_gradient(x), -np.inf, lax.max, pool, pool, pooling
        )
        sums = lax.reduce_window(x, 0.0, lax.add, pool, (1, *strides, 1), pooling)
        return sum(jnp.sin(each).sum() for each in (y, ties, sums)) / 100, y

    gradient = jax.grad(loss, (0, 1), has_aux=True)
    assert_close(natively(gradient, x, kernel, seed=seed), jax.jit(gradient)(x, kernel), 1e-4)


def test_convolutions_and_pooling_are_xlas(any_registers):
    for seed in range(3):
        check_windows(seed + any_registers.lanes)


@pytest.mark.parametrize("seed", range(8))
def test_the_gradients_of_strides_and_of_average_pooling_are_xlas(seed):
    rng = np.random.default_rng(seed)
    window, strides, pool = (rng.integers(1, n, 2).tolist() for n in (5, 5, 4))
    padding, pool = rng.integers(-1, 4, (2, 2)).tolist(), (1, *pool, 1)
    x, kernel = numbers((rng.choice([2, 9]), 7, 10, 2), seed), numbers((*window, 2, 3), seed + 1)

    def loss(x):
        y = lax.conv_general_dilated(
            x, kernel, strides, padding, None, None, ("NHWC", "HWIO", "NHWC")
        )
        return (y**2).sum() + (lax.reduce_window(x, 0.0, lax.add, pool, pool, "VALID") ** 2).sum()

    assert left_to_xla(jax.grad(loss), x) <= {"rev"}
    assert_close(natively(jax.grad(loss), x, seed=seed), jax.jit(jax.grad(loss))(x), 1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_convolution_in_groups_and_its_gradients_are_xlas(seed):
    rng = np.random.default_rng(seed)
    groups, (inputs, filters) = rng.choice([2, 5, 20]), rng.choice([1, 1, 3], 2)
    x = numbers((rng.choice([2, 19]), 6, 5, groups * inputs), seed)
    kernel, strides = numbers((3, 2, inputs, groups * filters), 9), rng.integers(1, 3, 2).tolist()

    def loss(x, kernel):
        names = "NHWC", "HWIO", "NHWC"
        y = lax.conv_general_dilated(x, kernel, strides, "SAME", None, None, names, int(groups))
        return (y**2).sum() / 100, y

    gradient = jax.grad(loss, (0, 1), has_aux=True)
    assert left_to_xla(gradient, x, kernel) <= {"rev"}
    assert_close(natively(gradient, x, kernel, seed=seed), jax.jit(gradient)(x, kernel), 1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_max_poolings_gradient_goes_to_xlas_cell_in_any_windows(seed):
    rng = np.random.default_rng(seed)
    window, strides = ((1, *rng.integers(1, 4, 2).tolist(), 1) for _ in range(2))
    padding, x = rng.choice(["SAME", "VALID"]), np.round(numbers((9, 7, 8, 2), seed))

    def loss(x):
        y = lax.reduce_window(x, -np.inf, lax.max, window, strides, padding)
        return (y * np.round(numbers(y.shape) * 9)).sum()

    assert not left_to_xla(jax.grad(loss), x)
    np.testing.assert_array_equal(natively(jax.grad(loss), x, seed=seed), jax.grad(loss)(x))


def test_no_index_reads_outside_its_table():
    table = np.array([[1, 2], [-np.inf, 4], [5, 6]], np.float32)
    tokens = np.int32([[0, 2], [-1, 3], [-(2**31), 1], [2**31 - 1, 0]])

    def looked_up(table, tokens):
        return (
            jnp.take(table, tokens, axis=0),
            jnp.take(table[:, 0], tokens, mode="clip"),
            [lax.dynamic_slice_in_dim(table, start, 2) for start in tokens[:, 0]],
        )

    for seed in range(4):
        filled, clipped, slices = natively(looked_up, table, tokens, seed=seed)
        first, middle, last, nothing = *table, [np.nan] * 2
        expected = [[first, last], [last, nothing], [nothing, middle], [nothing, first]]
        np.testing.assert_array_equal(filled, expected)
        np.testing.assert_array_equal(clipped, table[tokens.clip(0, 2), 0])
        np.testing.assert_array_equal(slices, [table[:2], table[1:], table[:2], table[1:]])
