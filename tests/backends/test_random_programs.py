"""Programs generated at random give exactly XLA's results.

Their values are small whole numbers, NaN and infinities, so no order of operations rounds. Each
operation reads any earlier results, so the programs branch and join. To search for longer, set
NNPROBE_TEST_PROGRAMS to the number of programs for each width of register.
"""

import math
import os

import jax
import jax.numpy as jnp
import numpy as np
from compiling import rewritten, with_odd_values
from jax import lax

from nnprobe.backends.cpu.compiler import recomputing

LENGTHS = [1, 2, 3, 4, 4, 8, 17, 33]


def small(x):
    """Keeps sums and products exact."""
    return jnp.where(jnp.isfinite(x), jnp.minimum(jnp.maximum(x, -4), 4), x)


class Program:
    """Each public method is an operation on an array and one of its axes."""

    def __init__(self, seed, arrays):
        self._rng, self._arrays = np.random.default_rng(seed), list(arrays)

    def __call__(self, length):
        operations = [name for name in vars(Program) if not name.startswith("_")]
        for _ in range(length):
            x = self._pick(self._arrays[-4:])
            result = getattr(self, self._pick(operations))(x, self._pick(range(x.ndim)))
            if 0 < result.ndim <= 4 and result.size <= 20_000:
                self._arrays.append(result)
        return [x for x in self._arrays[:-1] if self._rng.random() < 0.4] + self._arrays[-1:]

    def _pick(self, options):
        return options[self._rng.integers(len(options))]

    def _array(self, shape):
        """An earlier array if one fits the shape, and otherwise a part of the first input."""
        alike = [x for x in self._arrays if x.size == math.prod(shape)]
        if alike and self._rng.random() < 0.7:
            return self._pick(alike).reshape(shape)
        return jnp.resize(self._arrays[0], tuple(shape))

    def _operand(self, x):
        shape = [length if self._rng.random() < 0.8 else 1 for length in x.shape]
        return self._array(shape) if self._rng.random() < 0.8 else self._pick([0.0, 1.0, -2.0])

    def _indices(self, shape, length):
        return jnp.nan_to_num(self._array(shape), posinf=length, neginf=-99).astype(int) + 1

    def arithmetic(self, x, axis):
        return small(self._pick([jnp.add, jnp.subtract, jnp.multiply])(x, self._operand(x)))

    def extreme(self, x, axis):
        return self._pick([jnp.maximum, jnp.minimum])(x, self._operand(x))

    def unary(self, x, axis):
        return self._pick([jnp.abs, jnp.negative, jax.nn.relu, jnp.sign, jnp.flip])(x)

    def where(self, x, axis):
        test = self._pick([jnp.less, jnp.greater, jnp.equal, jnp.not_equal, jnp.greater_equal])
        return jnp.where(test(x, self._operand(x)), self._operand(x), x)

    def reduce(self, x, axis):
        reduce = self._pick([jnp.sum, jnp.max, jnp.min, jnp.argmax])
        return small(reduce(x, axis, keepdims=self._pick([True, False])).astype(jnp.float32))

    def product(self, x, axis):
        weights = self._array((x.shape[axis], self._pick(LENGTHS)))
        return small(jnp.tensordot(x, weights, (axis, 0)))

    def stacked_product(self, x, axis):
        x = x.reshape(len(x), x.shape[min(1, x.ndim - 1)] if x.ndim > 1 else 1, -1)
        return small(
            jnp.einsum(self._pick(["bij,bkj->bik", "bij,bik->jk"]), x, self._array(x.shape))
        )

    def convolve(self, x, axis):
        x = jnp.moveaxis(x, axis, -1).reshape(-1, x.shape[axis], 1)
        kernel, stride = (
            self._array((self._pick([1, 3]), 1, self._pick([1, 5]))),
            self._pick([1, 2]),
        )
        names = ("NWC", "WIO", "NWC")
        return small(lax.conv_general_dilated(x, kernel, [stride], "SAME", None, None, names))

    def pool(self, x, axis):
        window = [min(2, n) if at == axis else 1 for at, n in enumerate(x.shape)]
        pooled, back = jax.vjp(
            lambda x: lax.reduce_window(x, -np.inf, lax.max, window, window, "VALID"), x
        )
        return self._pick([pooled, back(self._array(pooled.shape))[0]])

    def transpose(self, x, axis):
        return x.transpose(self._rng.permutation(x.ndim))

    def reshape(self, x, axis):
        return x.reshape(
            self._pick([(-1,), (len(x), -1), (-1, math.gcd(x.size, 4)), x.shape[::-1]])
        )

    def broadcast(self, x, axis):
        return jnp.repeat(jnp.expand_dims(x, axis), self._pick(LENGTHS), axis)

    def slice(self, x, axis):
        return lax.slice_in_dim(x, self._pick(range(x.shape[axis])), None, self._pick([1, 2]), axis)

    def dynamic_slice(self, x, axis):
        start = self._indices((), x.shape[axis])
        return lax.dynamic_slice_in_dim(x, start, (x.shape[axis] + 1) // 2, axis)

    def join(self, x, axis):
        return self._pick([jnp.concatenate, jnp.stack])([x, self._array(x.shape)], axis)

    def pad(self, x, axis):
        widths = self._pick([(1, 2, 0), (0, 0, 1), (-1, 2, 0)])
        return lax.pad(
            x, self._array(()), [widths if at == axis else (0, 0, 0) for at in range(x.ndim)]
        )

    def gather(self, x, axis):
        indices = self._indices(self._pick([(5,), (2, 3)]), len(x))
        return jnp.take(x, indices, 0, mode=self._pick(["clip", "fill"]))

    def scatter(self, x, axis):
        table = self._array((self._pick(LENGTHS), x.shape[-1]))
        indices = self._indices(x.shape[:-1], len(table))
        return small(table.at[indices].add(x, mode=self._pick(["clip", "drop"])))

    def loop(self, x, axis):
        def step(total, row):
            return small(total + row), total * row

        return small(lax.scan(step, self._array(x.shape[1:]), x)[1])

    def branch(self, x, axis):
        return lax.cond(
            self._array(()) > 0, jnp.maximum, lambda a, b: small(a - b), x, self._array(x.shape)
        )


def check_program(seed):
    """It runs for one member, or for three that may share an input."""
    rng = np.random.default_rng(seed)
    shapes = [rng.choice(LENGTHS, rng.integers(1, 4)) for _ in range(3)]
    axes = [0, *(rng.choice([0, None]) for _ in shapes[1:])] if seed % 2 else [None] * 3
    share = rng.choice([0, 0.003, 0.05])
    arrays = [
        with_odd_values(rng, shape if axis is None else (3, *shape), share)
        for shape, axis in zip(shapes, axes, strict=True)
    ]

    def program(*arrays):
        return Program(seed, arrays)(10)

    functions = rewritten(program, in_place=seed % 3 == 0), program
    found, expected = (jax.jit(jax.vmap(f, axes) if seed % 2 else f)(*arrays) for f in functions)
    for ours, xlas in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, xlas, f"program {seed}", strict=True)


def test_random_programs(any_registers, monkeypatch):
    count = int(os.environ.get("NNPROBE_TEST_PROGRAMS", 10))
    for number in range(count):
        monkeypatch.setattr(recomputing, "_LARGE", 2**15 if number % 4 < 2 else 1)
        check_program(any_registers.lanes * 100_000 + number)
