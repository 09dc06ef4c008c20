import itertools

import crossed
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import random_layers, stack_of, sweep_of

import nnprobe as nnp

X = np.random.default_rng(0).normal(size=(40, 5))


def network(width, seed):
    return nnp.Network.from_weights(random_layers(5, width, 3, seed=seed + width))


def unbiased_hsic(a, b):
    """The textbook estimator, on Gram matrices with empty diagonals."""
    n, (p, q) = len(a), (m @ m.T * (1 - np.eye(len(a))) for m in (a, b))
    return np.trace(p @ q) + p.sum() * q.sum() / ((n - 1) * (n - 2)) - 2 * (p @ q).sum() / (n - 2)


def test_the_known_answer():
    np.random.seed(1337)
    x = np.random.randn(100, 10)
    assert nnp.cka(x, np.random.randn(100, 10) + x) == pytest.approx(0.55761, abs=1e-5)


@given(st.integers(5, 20), st.integers(2, 40), st.integers(0, 999))
def test_symmetry_invariance_and_the_debiased_estimate(examples, units, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, examples, units))
    turned = 1e-20 * (a @ np.linalg.qr(rng.normal(size=(units, units)))[0] + 7)
    assert nnp.cka(a, turned) == pytest.approx(1)
    assert nnp.cka(a, b) == pytest.approx(nnp.cka(b, turned))
    expected = unbiased_hsic(a, b) / np.sqrt(unbiased_hsic(a, a) * unbiased_hsic(b, b))
    assert nnp.cka(a, b, debiased=True) == pytest.approx(expected)


@pytest.mark.parametrize("debiased", [False, True])
def test_a_matrix_holds_each_pairs_cka_and_over_a_sweep_their_mean(debiased):
    nets = {width: [network(width, seed) for seed in range(3)] for width in (4, 9)}
    values = {
        (width, layer, seed): nnp.activations(net, X, layer=layer)
        for width in nets
        for seed, net in enumerate(nets[width])
        for layer in (0, 1)
    }
    rows = list(itertools.product(nets, (0, 1)))

    def expected(pairs):
        def mean(a, b):
            keys = [((*a, s), (*b, t)) for s, t in pairs if (9, 2) not in ((a[0], s), (b[0], t))]
            return np.mean([nnp.cka(values[p], values[q], debiased=debiased) for p, q in keys])

        return [[mean(a, b) for b in rows] for a in rows]

    sweep = sweep_of(stack_of(nets[4], {"width": 4}), stack_of(nets[9], {"width": 9}, diverged=[2]))
    result = nnp.cka_matrix(sweep, X, debiased=debiased)
    pairs = list(itertools.permutations(range(3), 2))
    np.testing.assert_allclose(result.values, expected(pairs), atol=1e-5)
    assert (list(result.pairs[0]), result.diverged) == ([6, 6, 4, 4], 1)
    assert result.table.index[1] == ("width 4", "Dense_1")
    for single in (sweep.select(seed=0), list(sweep.select(seed=0))):
        result = nnp.cka_matrix(single, X, debiased=debiased)
        np.testing.assert_allclose(result.values, expected([(0, 0)]), atol=1e-5)


def test_constant_values_have_no_cka_and_bad_input_is_refused():
    assert np.isnan(nnp.cka(X, np.full((40, 2), 0.1)))
    silent = nnp.Network.from_weights([(0 * w, b) for w, b in random_layers(5, 4, 3)])
    result = nnp.cka_matrix({"live": network(4, 0), "silent": silent}, X, layer=0)
    np.testing.assert_allclose(result.values, [[1, np.nan], [np.nan, np.nan]], atol=1e-6)
    for a, message in [(X.T, "5 rows"), (X * np.nan, "finite"), (silent, "activations")]:
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.cka(a, X)
    with pytest.raises(nnp.NnprobeError, match="use cka"):
        nnp.cka_matrix(X, X)


@pytest.mark.parametrize(("inits", "orders"), [(2, 3), (1, 3)])
def test_crossed_members_that_share_a_seed_stay_out_of_the_mean(inits, orders):
    x = np.random.default_rng(0).normal(size=(40, 4))
    nets = [nnp.Network.from_weights(random_layers(4, 5, 3, seed=n)) for n in range(inits * orders)]
    result = nnp.cka_matrix(crossed.crossed(nets, inits, orders), x, layer=0)
    expected = [
        nnp.cka(nnp.activations(nets[a], x), nnp.activations(nets[b], x), debiased=True)
        for a, b in np.ndindex(len(nets), len(nets))
        if a % orders != b % orders and (inits == 1 or a // orders != b // orders)
    ]
    assert result.values.item() == pytest.approx(np.mean(expected), abs=1e-5)
    assert result.pairs.item() == len(expected)
