"""Products that skip their inputs' zeros, against NumPy and against those that skip nothing."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from compiling import numbers, rewritten
from plain import assert_close

import nnprobe as nnp
from nnprobe.backends.cpu.compiler import sparsity, term_lists
from nnprobe.backends.cpu.compiler.prefetching import prefetch
from nnprobe.backends.cpu.compiler.sparsity import Sparsity, sparse

# Whether skipping pays depends on the registers, so a test that needs it to pay names them.
with_avx512 = pytest.mark.parametrize("any_registers", ["AVX-512"], indirect=True)


@pytest.fixture
def listed(monkeypatch, any_registers):
    """The tilings of the products that skip terms, as their code is written."""
    found, write_code = [], term_lists.TermLists.write_code

    def noting(self, *arguments):
        found.append(self.tiling)
        write_code(self, *arguments)

    monkeypatch.setattr(term_lists.TermLists, "write_code", noting)
    return found


def mostly_zeros(shape, share, seed=0):
    return numbers(shape, seed) * (np.random.default_rng(seed + 1).random(shape) < share)


def first_layer(weights, table, rows, expected=None):
    prefetch(table, rows)
    x = sparse(table[rows], expected) if expected else table[rows]
    units, backwards = jax.vjp(lambda weights: jnp.tanh(x @ weights), weights)
    return units, backwards(units)[0]


def check_layer(batch, features, width, members, share, *, shared=True):
    """The compiler is told to expect nothing but zeros, whatever their real share."""
    table, weights = mostly_zeros((batch, features), share), numbers((members, features, width), 1)
    weights /= np.sqrt(1 + features * share, dtype=np.float32)
    rows = np.random.default_rng(0).integers(batch, size=(members, batch), dtype=np.int32)
    rows = rows[0] if shared else rows

    def run(expected):
        function = rewritten(lambda *arrays: first_layer(*arrays, expected))
        return jax.jit(jax.vmap(function, (0, None, None if shared else 0)))(weights, table, rows)

    found = run(Sparsity(np.zeros((8, features), bool), members))
    jax.tree.map(np.testing.assert_array_equal, found, run(None))
    x = table[rows].astype(float)
    units = np.tanh(x @ weights)
    assert_close(found, (units, x.swapaxes(-1, -2) @ (units * (1 - units**2))), 1e-4)


@pytest.mark.parametrize(
    ("batch", "features", "width", "members", "share"),
    [(64, 200, 16, 7, 0.05), (67, 141, 70, 1, 1), (1500, 90, 32, 2, 0), (37, 2101, 32, 3, 0.01)],
)
def test_skipping_zeros_changes_no_bit(listed, batch, features, width, members, share):
    check_layer(batch, features, width, members, share)
    assert len(listed) == 2


@with_avx512
def test_members_with_their_own_batches_do_not_share_a_list(listed):
    check_layer(64, 200, 16, 3, 0.1, shared=False)
    assert listed


@with_avx512
def test_an_input_that_is_not_a_number_is_not_skipped(listed):
    table, weights = np.zeros((64, 200), np.float32), numbers((200, 64))
    table[5, 77], rows = np.nan, np.arange(64, dtype=np.int32)
    expected = Sparsity(table[:4] != 0, 1)
    units, _ = jax.jit(rewritten(lambda *a: first_layer(*a, expected)))(weights, table, rows)
    assert listed
    np.testing.assert_array_equal(np.isnan(units), np.isnan(table @ weights))


def rates_on(x, **settings):
    data = nnp.Dataset.from_arrays(x, x.argmax(1) % 3)
    rates = nnp.grid(optax.adam, learning_rate=[0.001, 0.003, 0.01])
    return nnp.train(data, nnp.MLP(32), rates, seeds=2, epochs=2, progress=False, **settings)


@with_avx512
def test_a_sweep_on_sparse_inputs_learns_the_same_weights(listed, monkeypatch):
    x = mostly_zeros((1600, 300), 0.03)
    skipping, count = rates_on(x, scaling="none"), len(listed)
    assert any(tiling.members > 1 for tiling in listed)
    monkeypatch.setattr(sparsity.Sparsity, "cheapest", lambda *_: None)
    for a, b in zip(skipping.stacks, rates_on(x, scaling="none").stacks, strict=True):
        a, b = ((own.members.params, own.members.history) for own in (a, b))
        jax.tree.map(np.testing.assert_array_equal, a, b)
    assert len(listed) == count


@with_avx512
def test_zeros_that_scaling_moves_are_not_looked_for(listed):
    sweep = rates_on(mostly_zeros((1600, 300), 0.1), scaling="standard")
    assert sweep.environment["backend"] == "cpu"
    assert not listed
