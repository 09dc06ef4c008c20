import crossed
import flax.linen as nn
import jax
import numpy as np
import pytest
import scipy.stats
from disguises import disguised, seeds_of
from planted import random_layers, random_network, stack_of, sweep_of

import nnprobe as nnp

X = np.random.default_rng(9).normal(size=(400, 30))


def network(seed, width=6, activation="relu", shared=0):
    """Random, except that the first ``shared`` units are those of seed 100."""
    (w, b), (v, c) = random_layers(30, width, 3, seed=seed)
    (w0, b0), (v0, _) = random_layers(30, 6, 3, seed=100)
    w[:, :shared], b[:shared], v[:shared] = w0[:, :shared], b0[:shared], v0[:shared]
    return nnp.Network.from_weights([(w, b), (v, c)], activation)


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "step"])
def test_disguised_copies_agree_completely(activation):
    net = network(0, activation=activation)
    copies, orders = zip(*(disguised(net, seed) for seed in range(3)), strict=True)
    result = nnp.consensus(seeds_of([net, *copies]), X)
    np.testing.assert_array_equal(result.partners, [np.argsort(order[0]) for order in orders])
    np.testing.assert_array_equal(result.seeds, [1, 2, 3])
    np.testing.assert_allclose(result.similarity, 1, atol=1e-5)
    np.testing.assert_allclose(result.templates, net.params["Dense_0"]["kernel"].T, atol=1e-5)
    readout = net.params["Dense_1"]["kernel"].T
    np.testing.assert_allclose(result.bars, readout - readout.mean(0), atol=1e-5)
    assert max(result.spread.max(), result.bars_spread.max()) < 1e-5
    assert (result.mean_recurrence, result.baseline) == (1, 0)


def test_recurrence_counts_the_other_seeds_with_an_exact_interval():
    shared = [3, 3, 2, 2, 1, 1]
    result = nnp.consensus(seeds_of([network(n, shared=s) for n, s in enumerate(shared)]), X)
    np.testing.assert_allclose(result.recurrence, [1, 0.6, 0.2, 0, 0, 0])
    exact = [scipy.stats.binomtest(k, 5).proportion_ci() for k in (5, 3, 1, 0, 0, 0)]
    np.testing.assert_allclose(result.table[["ci_low", "ci_high"]], exact, atol=1e-9)
    assert list(result.order[:3]) == [0, 1, 2]
    assert result.mean_recurrence == pytest.approx(0.3)
    np.testing.assert_allclose(result.matched.templates[:3], result.reference_templates[:3], 1e-5)
    assert np.isnan(result.matched.templates[3:]).all() and np.isfinite(result.templates[3]).all()


def test_means_and_spreads_are_over_all_partners_but_not_the_reference():
    nets = [network(n, activation="tanh") for n in range(5)]
    result = nnp.consensus(seeds_of(nets), X, reference=2)
    others = [nnp.templates(nets[seed]).weights for seed in (0, 1, 3, 4)]
    found = np.array([w[p] for w, p in zip(others, result.partners, strict=True)])
    found *= np.where(result.flipped, -1, 1)[..., None]
    assert result.flipped.any() and not result.found.any()
    np.testing.assert_allclose(result.templates, found.mean(0), atol=1e-6)
    np.testing.assert_allclose(result.spread, found.std(0, ddof=1), atol=1e-6)


def test_networks_that_never_trained_score_exactly_the_baseline():
    model, x = nnp.MLP(8, outputs=2), X[:, :3]
    nets = [nnp.Network(model, model.init(jax.random.key(n), x), (3,)) for n in range(4)]
    result = nnp.consensus(sweep_of(stack_of(nets)), x)
    np.testing.assert_allclose(result.similarity, result.untrained.similarity, atol=1e-5)
    assert 0.1 < result.baseline == result.mean_recurrence
    assert result.overall_untrained.mean == result.overall.mean


def test_the_baseline_is_of_the_real_starting_weights_or_there_is_none():
    nets = [network(n) for n in range(4)]
    forks = nnp.consensus(crossed.crossed(nets, 1, 4, starts=[network(9)] * 4), X)
    assert (forks.baseline, forks.overall_untrained.mean, forks.overall.mean) == (1, 1, 0)
    assert forks.shared == "initialisation" and "share their initialisation" in forks.note
    unknown = nnp.consensus(nnp.Sweep.from_networks([nets[0]] * 4), X)
    assert unknown.untrained is unknown.overall_untrained is None and np.isnan(unknown.baseline)
    assert "before training" not in unknown.headline
    assert unknown.overall.mean == 1 and unknown.overall_rotated.mean < 0.5


def test_the_overall_recurrence_is_the_mean_over_references():
    sweep = seeds_of([network(n, shared=s) for n, s in enumerate([3, 3, 2, 2, 1, 1])])
    results = [nnp.consensus(sweep, X, reference=seed) for seed in range(6)]
    expected = np.array([9, 9, 8, 8, 5, 5]) / 30
    np.testing.assert_allclose([result.mean_recurrence for result in results], expected)
    for overall in (result.overall for result in results):
        np.testing.assert_allclose(overall.per_reference, expected)
        assert overall.ci_low < overall.mean == pytest.approx(expected.mean())


def test_crossed_members_that_share_a_seed_are_not_compared():
    nets = [network(init) for init in range(3) for _ in range(3)]
    result = nnp.consensus(crossed.crossed(nets, 3, 3, starts=nets), X)
    assert list(result.seeds) == [4, 5, 7, 8] and result.overall.mean == result.baseline == 0
    assert result.ci_high[0] == pytest.approx(scipy.stats.binomtest(0, 2).proportion_ci().high)


def test_units_that_share_only_a_subspace_recur_no_more_than_rotated_ones():
    rng = np.random.default_rng(0)
    subspace = scipy.stats.ortho_group.rvs(30, random_state=rng)[:, :6]
    rotations = scipy.stats.ortho_group.rvs(6, size=12, random_state=rng)
    last = random_layers(6, 3)[0]
    nets = [nnp.Network.from_weights([(subspace @ q, np.zeros(6)), last]) for q in rotations]
    result = nnp.consensus(nnp.Sweep.from_networks(nets), X, threshold=0.5)
    assert 0.2 < result.overall.mean == pytest.approx(result.overall_rotated.mean, abs=0.1)


def test_the_luck_of_choosing_a_partner_is_not_counted():
    x = np.random.default_rng(0).normal(size=(40, 4000))  # Units are all but independent.
    nets = [
        nnp.Network.from_weights(random_layers(4000, 32, 2, seed=n), "tanh") for n in range(1, 6)
    ]
    result = nnp.consensus(seeds_of(nets), x)
    assert abs(np.nanmean(result.similarity)) < 0.06  # On the examples that chose them: about 0.45.


def test_dead_units_are_neither_counted_nor_partners():
    (w, b), (v, c) = random_layers(30, 6, 3)
    b[0], v[1], w[:, 2], b[2] = -99, 0.7, w[:, 2] * 1e-20, 0  # Silent, ignored by softmax, decayed.
    sick, healthy = nnp.Network.from_weights([(w, b), (v, c)]), network(0)
    result = nnp.consensus(seeds_of([sick, sick, sick]), X)
    np.testing.assert_array_equal(result.recurrence, [np.nan] * 3 + [1] * 3)
    assert result.mean_recurrence == 1
    result = nnp.consensus(seeds_of([healthy, sick, sick]), X)
    np.testing.assert_array_equal(result.partners[0], [-1, -1, -1, 3, 4, 5])
    np.testing.assert_array_equal(result.recurrence, [0, 0, 0, 1, 1, 1])
    assert np.isnan(result.templates[:3]).all()


def test_twins_compete_for_a_partner_but_are_both_present():
    (w, b), last = random_layers(30, 6, 3)
    w[:, 1], b[1] = w[:, 0], b[0]
    result = nnp.consensus(seeds_of([nnp.Network.from_weights([(w, b), last]), network(0)]), X)
    assert sorted(result.recurrence[:2]) == [0, 1]
    np.testing.assert_array_equal(result.presence, 1)


def test_opposite_relu_units_are_no_partners():
    nets = [nnp.Network.from_weights([([[sign]], [0]), ([[1]], [0])]) for sign in (1, -1)]
    result = nnp.consensus(seeds_of(nets), X[:, :1])
    assert (result.partners.item(), result.recurrence.item()) == (-1, 0)


def test_a_narrow_networks_units_are_found_in_wider_ones():
    wide = seeds_of([network(n, width=12, shared=2) for n in range(3)])
    narrow = network(7, width=4, shared=3)
    result = nnp.consensus(wide, X, reference=narrow)
    np.testing.assert_array_equal(result.recurrence, [1, 1, 0, 0])
    assert result.untrained is None and np.isnan(result.baseline)
    twin = narrow.replace(axes={"seed": 1})
    assert list(nnp.consensus(wide, X, reference=twin).seeds) == [0, 2]
    assert list(nnp.consensus(wide.select(seed=1), X, reference=twin).seeds) == [1]
    unnamed = wide.network(seed=2).replace(axes={})
    assert list(nnp.consensus(wide, X, reference=unnamed).seeds) == [0, 1]


def test_any_seeds_matches_are_direct_and_mutual():
    nets = [network(0), network(1), disguised(network(1), 0)[0]]
    result = nnp.consensus(seeds_of(nets), X)
    table = result.matches(2, among=[1])
    assert list(table.other_unit) == list(disguised(network(1), 0)[1][0])
    assert table.similarity.min() > 0.9999
    every = result.matches([0, 1, 2])
    pairs = set(zip(every.seed, every.unit, every.other_seed, every.other_unit, strict=True))
    assert pairs == {(c, d, a, b) for a, b, c, d in pairs if a != c}
    own = every[every.seed == 0].pivot(index="other_seed", columns="unit", values="other_unit")
    np.testing.assert_array_equal(own.reindex(columns=range(6)).fillna(-1), result.partners)


def test_filters_deeper_layers_and_other_modules():
    cnn = random_network(nnp.CNN(3, kernel_size=3, outputs=3), (10, 10, 1))
    copy, orders = disguised(cnn, 0)
    images = np.random.default_rng(0).normal(size=(32, 10, 10, 1))
    first, second = (nnp.consensus(seeds_of([cnn, copy]), images, layer=n) for n in (0, 1))
    np.testing.assert_allclose(first.templates, nnp.templates(cnn).weights, atol=1e-5)
    live = second.live
    np.testing.assert_array_equal(second.partners[0, live], np.argsort(orders[1])[live])
    np.testing.assert_allclose(second.bars[:, live], second.reference_bars[:, live], atol=1e-3)
    assert second.templates is None and live.any()

    own = random_network(nn.Sequential([nn.Dense(4), nn.tanh, nn.Dense(2)]), (30,))
    turned = own.replace(params=jax.tree.map(np.negative, own.params))
    result = nnp.consensus(seeds_of([own, turned]), X)
    assert result.flipped.all() and result.mean_recurrence == 1


def test_diverged_members_are_left_out_and_the_rest_is_refused():
    nets = [network(n) for n in range(3)]
    result = nnp.consensus(seeds_of(nets, diverged=[0]), X)
    assert (result.reference.axes["seed"], list(result.seeds), result.diverged) == (1, [2], 1)
    linear = nnp.Network.from_weights(random_layers(30, 3))
    for sweep, options, message in [
        (seeds_of(nets, diverged=[0, 1]), {}, "second seed"),
        (seeds_of(nets, diverged=[0, 1, 2]), {}, "every member diverged"),
        (seeds_of(nets, diverged=[0]), {"reference": 0}, "seed of an ok member"),
        (sweep_of(stack_of(nets, {"n": 1}), stack_of(nets, {"n": 2})), {}, "one configuration"),
        (seeds_of([linear, linear]), {}, "gives the logits"),
        (seeds_of(nets), {"threshold": 80}, "threshold"),
        (seeds_of(nets), {"reference": nets[0].replace(classes="abc")}, "same classes"),
        (nets[0], {}, "not a Network"),
    ]:
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.consensus(sweep, X, **options)
