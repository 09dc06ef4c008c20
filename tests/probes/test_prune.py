import flax.linen as nn
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import random_layers, random_network

import nnprobe as nnp

NET = nnp.Network.from_weights(random_layers(7, 5, 4, 3))


@given(st.floats(0, 1), st.floats(0, 1))
def test_each_hidden_layer_keeps_its_largest_weights_and_all_else_stays(keep, further):
    pruned = nnp.prune(NET, keep)
    for name in ("Dense_0", "Dense_1"):
        before, after = (net.params[name]["kernel"] for net in (NET, pruned))
        largest = sorted(np.abs(before).ravel(), reverse=True)[: round(keep * before.size)]
        np.testing.assert_array_equal(after, np.where(np.isin(abs(before), largest), before, 0))
        np.testing.assert_array_equal(pruned.params[name]["bias"], NET.params[name]["bias"])
        assert before.all()
    np.testing.assert_equal(pruned.params["Dense_2"], NET.params["Dense_2"])
    twice, once = (nnp.prune(net, keep * further) for net in (pruned, NET))
    np.testing.assert_equal(twice.params, once.params)


def test_equal_weights_are_still_pruned_to_the_share():
    net = nnp.Network.from_weights([(np.ones((5, 4)), np.zeros(4)), (np.ones(4), [0])])
    assert np.count_nonzero(nnp.prune(net, 0.3).params["Dense_0"]["kernel"]) == 6


def test_filters_are_pruned_and_normalisation_is_not():
    steps = [nn.Conv(4, (2, 2)), nn.LayerNorm(), lambda x: x.reshape(len(x), -1), nn.Dense(2)]
    net = random_network(nn.Sequential(steps), (3, 3, 1))
    kept = jax.tree.map(lambda leaf: np.mean(leaf != 0), nnp.prune(net, keep=0.25).params)
    assert kept["layers_0"].pop("kernel") == 0.25
    assert set(jax.tree.leaves(kept)) == {1}


def test_refusals_name_the_cause():
    for keep in (20, -0.1, np.nan, True, "half"):
        with pytest.raises(nnp.NnprobeError, match="from 0 to 1"):
            nnp.prune(NET, keep)
    with pytest.raises(nnp.NotApplicable, match="hidden layers"):
        nnp.prune(nnp.Network.from_weights(random_layers(3, 2)), 0.5)
