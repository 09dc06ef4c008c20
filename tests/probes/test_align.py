import itertools

import architectures
import flax.linen as nn
import jax
import numpy as np
import pytest
from disguises import disguised, seeds_of
from flax.traverse_util import flatten_dict
from hypothesis import given
from hypothesis import strategies as st
from planted import random_layers, random_network

import nnprobe as nnp
from nnprobe.models.nnx import NNXFactory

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
    grouped, other = (
        random_network(nn.Sequential([nn.Dense(6), between, nn.Dense(2)]), (4,))
        for between in (lambda z: z.reshape(-1, 2, 3).cumsum(1).reshape(z.shape), nn.relu)
    )
    recurrent = random_network(architectures.Recurrent(), (5, 2))
    edited = net.edit({"Dense_0": lambda z: z.at[:, 0].set(9)})
    for a, b, message in [
        (net, nnp.Network.from_weights(random_layers(4, 7, 2)), "same shapes"),
        (net, nnp.Network.from_weights(random_layers(4, 6, 2), "tanh"), "relu and tanh"),
        (net, net.replace(params=jax.tree.map(lambda a: a * np.nan, net.params)), "diverged"),
        (net, seeds_of([net]), "not a Sweep"),
        (grouped, grouped, "units of layers_0 would change"),
        (grouped, other, "same operations"),
        (recurrent, recurrent, "no hidden Dense or Conv layer"),
        (edited, edited.replace(params=disguised(net, 1)[0].params), "would change its logits"),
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


class Chain(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train)(nn.Conv(4, (2, 2), use_bias=False)(x))
        x = nn.max_pool(nn.relu(x), (2, 2), (2, 2)).reshape(len(x), -1)
        x = nn.gelu(nn.LayerNorm()(nn.Dense(6)(x)))
        return nn.Dense(3)(nn.tanh(nn.Dense(7)(nn.relu(nn.Dense(5)(x)))))


def shuffled(net, groups):
    """``net`` with each group's units rolled. A group lists layers, and readers with ``<``."""
    params, stats = jax.tree.map(np.copy, (net.params, net.state.get("batch_stats", {})))
    arrays = [*flatten_dict(params, sep="/").items(), *flatten_dict(stats, sep="/").items()]
    for shift, (size, names) in enumerate(groups, 1):
        for path, array in arrays:
            layer, _, name = path.rpartition("/")
            if layer in names.split():
                array[...] = np.roll(array, shift % (size - 1) + 1, -1)
            if f"<{layer}" in names.split() and name == "kernel":
                by_unit = array.reshape(-1, size, array.shape[-1])
                array[...] = np.roll(by_unit, shift % (size - 1) + 1, 1).reshape(array.shape)
    return net.replace(params=params, state={"batch_stats": stats} if stats else {})


BLOCKS = ("first", "Residual_0")
USERS_MODELS = {
    "chain": (
        Chain(),
        [
            (4, "Conv_0 BatchNorm_0 <Dense_0"),
            (6, "Dense_0 LayerNorm_0 <Dense_3"),
            (5, "Dense_3 <Dense_2"),
            (7, "Dense_2 <Dense_1"),
        ],
    ),
    "resnet": (
        architectures.ResNet(),
        [
            *((5, f"{b}/Conv_0 {b}/BatchNorm_0 <{b}/Conv_1") for b in BLOCKS),
            (
                4,
                "Conv_0 <Dense_0 "
                + " ".join(f"<{b}/Conv_0 {b}/Conv_1 {b}/BatchNorm_1" for b in BLOCKS),
            ),
        ],
    ),
    "nnx": (NNXFactory(architectures.NNXResidual), [(5, "up norm <down")]),
    "vit": (architectures.ViT(), [(7, f"block_{n}/up <block_{n}/down") for n in (0, 1)]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", USERS_MODELS)
def test_a_users_model_is_put_back_in_order_and_keeps_its_function(name):
    (model, groups), x = USERS_MODELS[name], np.random.default_rng(0).normal(size=(32, 4, 4, 2))
    net = random_network(model, (4, 4, 2))
    other = net.replace(params=random_network(model, (4, 4, 2), 1).params)
    planted, same = shuffled(net, groups), {"rtol": 1e-3, "atol": 1e-3}
    np.testing.assert_allclose(planted.logits(x), net.logits(x), **same)
    np.testing.assert_allclose(flat(nnp.align(planted, net)), flat(net), atol=1e-5)
    aligned = nnp.align(other, net, x)
    np.testing.assert_allclose(aligned.logits(x), other.logits(x), **same)
    assert not np.allclose(flat(aligned), flat(other))
    line = nnp.barrier(net, planted, x, net.predict(x), points=3)
    assert line.aligned.height == pytest.approx(0, abs=1e-3) and line.aligned.midpoint_accuracy == 1
    assert ("block_0/attention" in line.note) == (name == "vit")
    pruned = nnp.prune(net, 0.5)
    inner = nnp.layers(net)[-2].name
    assert np.mean(nnp.templates(pruned, layer=inner).weights != 0) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_a_users_chain_has_the_symmetries_of_the_built_in_one(activation):
    class Mine(nnp.MLP):
        pass

    model = nnp.MLP(hidden=(6, 5), activation=activation, outputs=3)
    net = random_network(model, (5,))
    mine = Mine(hidden=(6, 5), activation=activation, outputs=3)
    a, b = (each.replace(model=mine) for each in (disguised(net, 2)[0], net))
    np.testing.assert_allclose(flat(nnp.align(a, b)), flat(net), rtol=1e-4, atol=1e-5)
