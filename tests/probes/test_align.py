import itertools

import flax.linen as nn
import jax
import numpy as np
import pytest
from disguises import disguised, seeds_of
from hypothesis import given
from hypothesis import strategies as st
from planted import random_layers, random_network

import nnprobe as nnp

ACTIVATIONS = ["relu", "tanh", "sigmoid", "step"]
MODELS = [
    *[(nnp.MLP(hidden=(6, 5, 4), activation=name, outputs=3), (5,)) for name in ACTIVATIONS],
    *[(nnp.CNN(3, 2, name, kernel_size=3, outputs=3), (10, 10, 1)) for name in ACTIVATIONS[:3]],
]


def flat(net):
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(net.params)])


@pytest.mark.parametrize(("model", "shape"), MODELS)
def test_planted_changes_are_undone_and_any_function_is_kept(model, shape):
    net, other = (random_network(model, shape, seed) for seed in (0, 1))
    x = np.random.default_rng(0).normal(size=(32, *shape))
    permuted, changed = disguised(net, 1, symmetries=False)[0], disguised(net, 2)[0]
    np.testing.assert_allclose(changed.logits(x), net.logits(x), atol=1e-4)
    np.testing.assert_array_equal(flat(nnp.align(permuted, net)), flat(net))
    np.testing.assert_allclose(flat(nnp.align(changed, net)), flat(net), rtol=1e-4, atol=1e-5)
    aligned = nnp.align(other, net)
    assert not np.array_equal(flat(aligned), flat(other))
    np.testing.assert_allclose(aligned.logits(x), other.logits(x), atol=1e-4)


@given(st.sampled_from(ACTIVATIONS), st.sampled_from([(1, 4, 1), (2, 5, 4, 2)]), st.integers(0, 99))
def test_the_result_does_not_depend_on_the_disguise(activation, sizes, seed):
    a, b = (
        nnp.Network.from_weights(random_layers(*sizes, seed=seed + n), activation) for n in (0, 1)
    )
    plain, changed = nnp.align(a, b), nnp.align(disguised(a, seed)[0], b)
    np.testing.assert_allclose(flat(changed), flat(plain), rtol=1e-3, atol=1e-5)


def test_no_order_and_signs_come_closer_than_those_found():
    own, wanted = (random_layers(3, 4, 1, seed=seed) for seed in (3, 4))
    net, reference = (nnp.Network.from_weights(each, "tanh") for each in (own, wanted))
    rows = [np.hstack([w.T, b[:, None], v]) for (w, b), (v, _) in (own, wanted)]
    closest = min(
        np.square(rows[0][list(order)] * np.array(signs)[:, None] - rows[1]).sum()
        for order in itertools.permutations(range(4))
        for signs in itertools.product([-1, 1], repeat=4)
    )
    distance = np.square(flat(nnp.align(net, reference)) - flat(reference)).sum()
    assert distance - (own[1][1][0] - wanted[1][1][0]) ** 2 == pytest.approx(closest, rel=1e-5)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("sizes", [(5, 9, 3), (5, 9, 8, 3)])
def test_dead_units_find_their_places_and_harm_nothing(activation, sizes):
    layers = random_layers(*sizes)
    for (w, b), (v, _) in itertools.pairwise(layers):
        w[:, :3], b[:3], v[2:5] = 0, 0, 0  # Nothing in, nothing on either side, nothing out.
        w[:, 5:7], b[5:7], v[5:7] = w[:, 5:7] * 1e-15, b[5:7] * 1e-15, v[5:7] * 1e-15
    net = nnp.Network.from_weights(layers, activation)
    permuted = disguised(net, 0, symmetries=False)[0]
    np.testing.assert_array_equal(flat(nnp.align(permuted, net)), flat(net))

    healthy = nnp.Network.from_weights(random_layers(*sizes, seed=1), activation)
    x = np.random.default_rng(0).normal(size=(32, 5))
    for a, b in ((net, healthy), (healthy, net)):
        aligned = nnp.align(a, b)
        np.testing.assert_allclose(aligned.logits(x), a.logits(x), atol=1e-5)
        assert np.abs(flat(aligned)).max() < 100


def test_snapshots_move_with_the_network():
    net, early = (nnp.Network.from_weights(random_layers(4, 6, 2, seed=n)) for n in (0, 1))
    late = disguised(net, 5)[0].replace(snapshots={0: (disguised(early, 5)[0].params, {})})
    np.testing.assert_allclose(flat(nnp.align(late, net).at(0)), flat(early), rtol=1e-4)


def test_a_linear_model_is_left_as_it_is():
    a, b = (nnp.Network.from_weights(random_layers(4, 3, seed=n)) for n in (0, 1))
    np.testing.assert_array_equal(flat(nnp.align(a, b)), flat(a))


def test_what_cannot_be_aligned_is_refused():
    net = nnp.Network.from_weights(random_layers(4, 6, 2))
    own = random_network(nn.Sequential([nn.Dense(6), nn.relu, nn.Dense(2)]), (4,))
    for a, b, message in [
        (net, nnp.Network.from_weights(random_layers(4, 7, 2)), "same shapes"),
        (net, nnp.Network.from_weights(random_layers(4, 6, 2), "tanh"), "relu and tanh"),
        (net, net.replace(params=jax.tree.map(lambda a: a * np.nan, net.params)), "diverged"),
        (net, seeds_of([net]), "not a Sweep"),
        (own, own, "not of this Sequential"),
    ]:
        with pytest.raises(nnp.NotApplicable, match=message):
            nnp.align(a, b)


@pytest.mark.parametrize("activation", ["leaky_relu", jax.nn.relu, jax.nn.softplus])
def test_other_activations_are_aligned_as_far_as_they_allow(activation):
    net = random_network(nnp.MLP(5, activation=activation, outputs=3), (4,))
    order, scale = [2, 0, 1, 4, 3], 1 if activation is jax.nn.softplus else 3
    first, last = net.params["Dense_0"], net.params["Dense_1"]
    moved = {
        "Dense_0": {name: values[..., order] * scale for name, values in first.items()},
        "Dense_1": last | {"kernel": last["kernel"][order] / scale},
    }
    aligned = nnp.align(net.replace(params=moved), net)
    np.testing.assert_allclose(aligned.params["Dense_0"]["kernel"], first["kernel"], atol=1e-5)


def test_an_activation_that_tells_units_apart_is_refused():
    net = random_network(nnp.MLP(5, activation=lambda z: z.cumsum(-1), outputs=3), (4,))
    with pytest.raises(nnp.NotApplicable, match="treats all units alike"):
        nnp.align(net, net)
