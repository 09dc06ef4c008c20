"""The probes on modules that embed tokens, sow values, or are written in NNX."""

import flax.linen as nn
import numpy as np
import pytest
from flax import nnx
from planted import random_network

import nnprobe as nnp

RNG = np.random.default_rng(0)
TOKENS, LABELS = RNG.integers(7, size=(64, 2)), RNG.integers(3, size=64)


class Block(nn.Module):
    @nn.compact
    def __call__(self, x):
        return x + nn.Dense(x.shape[-1])(x)


class Adder(nn.Module):
    @nn.compact
    def __call__(self, x):
        hidden = nn.sigmoid(nn.Dense(5)(nn.Embed(7, 4)(x).reshape(len(x), -1)))
        self.sow("intermediates", "hidden", hidden)
        return nn.Dense(3)(Block()(hidden))


@pytest.fixture(scope="module")
def adder():
    return random_network(Adder(), (2,))


@pytest.mark.parametrize("layer", ["hidden", "Block_0", "Embed_0"])
def test_any_submodule_or_sown_value_is_a_layer(adder, layer):
    values = nnp.activations(adder, TOKENS, layer=layer)
    top = nnp.responses(adder, TOKENS, layer=layer, k=1)
    highest = values.reshape(-1, top.layer.units).max(0)
    np.testing.assert_allclose(top.activations[:, 0], highest, atol=1e-6)
    assert top.gradients is top.pictures is None

    other = random_network(Adder(), (2,), seed=1)
    expected = nnp.cka(values, nnp.activations(other, TOKENS, layer=layer), debiased=True)
    matrix = nnp.cka_matrix([adder, other], TOKENS, layer=layer)
    assert matrix.values[0, 1] == pytest.approx(expected, abs=1e-4)

    result = nnp.consensus(nnp.Sweep.from_networks([adder, adder]), TOKENS, layer=layer)
    assert result.mean_recurrence == 1 and result.templates is None


def test_a_sown_sigmoid_layer_can_be_turned_round(adder):
    turned = {name: -values for name, values in adder.params["Dense_0"].items()}
    copy = adder.replace(params=adder.params | {"Dense_0": turned})
    result = nnp.consensus(nnp.Sweep.from_networks([adder, copy]), TOKENS, layer="hidden")
    assert result.mean_recurrence == 1 and result.flipped[0, result.live].all()


def test_tokens_have_no_templates_and_no_plane_but_all_else(adder):
    for probe in (nnp.templates, nnp.boundary, nnp.diagram):
        with pytest.raises(nnp.NotApplicable):
            probe(adder)
    accuracy = np.mean(adder.predict(TOKENS) == LABELS)
    assert nnp.ablate(adder, TOKENS, LABELS, layer=0).accuracy == accuracy
    assert nnp.barrier(adder, adder, TOKENS, LABELS, points=2).midpoint_accuracy == accuracy
    assert nnp.readout(adder, TOKENS).examples.shape == (5, 4, 2)
    assert nnp.trace(adder, TOKENS[0]).predicted == str(adder.predict(TOKENS)[0])


def test_an_nnx_module_gives_what_the_same_weights_give_in_linen():

    class Small(nnx.Module):
        def __init__(self, outputs, rngs):
            self.first, self.last = nnx.Linear(4, 6, rngs=rngs), nnx.Linear(6, outputs, rngs=rngs)

        def __call__(self, x):
            return self.last(nnx.relu(self.first(x)))

    x = RNG.normal(size=(64, 4)) * [1, 2, 3, 4]
    data = nnp.Dataset.from_arrays(x, LABELS, test=(x + 1, LABELS))
    sweep = nnp.train(data, Small, seeds=2, epochs=1, scaling="none", progress=False)
    twins = [
        nnp.Network.from_weights(
            [(net.params[name]["kernel"], net.params[name]["bias"]) for name in ("first", "last")],
            input_spread=net.input_spread,
        )
        for net in sweep
    ]
    for measure in (
        lambda nets: nnp.templates(nets[0]).pictures,
        lambda nets: nnp.readout(nets[0], x).effects,
        lambda nets: nnp.responses(nets[0], x).pictures,
        lambda nets: nnp.prune(nets[0], 0.5).logits(x),
        lambda nets: nnp.consensus(nnp.Sweep.from_networks(nets), x).templates,
    ):
        np.testing.assert_allclose(measure(list(sweep)), measure(twins), atol=1e-4)
    assert nnp.consensus(sweep, x).untrained is not None


class Normalised(nn.Module):
    """Its first layer applies other weights than those that it stores."""

    kind: str

    @nn.compact
    def __call__(self, x):
        if self.kind == "mask":
            hidden = nn.Conv(4, (2, 2), mask=np.triu(np.ones((2, 2, 3, 4))), padding="VALID")(x)
        elif self.kind == "WeightNorm":
            both = {"kernel", "bias"}
            hidden = nn.WeightNorm(nn.Dense(4), variable_filter=both)(x.reshape(len(x), -1))
        else:
            hidden = nn.SpectralNorm(nn.Dense(4))(x.reshape(len(x), -1), update_stats=False)
        return nn.Dense(3)(nn.tanh(hidden).reshape(len(x), -1))


@pytest.mark.parametrize("kind", ["WeightNorm", "SpectralNorm", "mask"])
def test_templates_are_the_weights_that_a_layer_applies(kind):
    net, x = random_network(Normalised(kind), (2, 2, 3)), RNG.normal(size=(20, 2, 2, 3))
    found = nnp.templates(net)
    sums = nnp.activations(net, x, site=found.layer.sums_site).reshape(20, 4)
    by_hand = np.einsum("ehwc,uhwc->eu", x, found.weights) + found.bias
    np.testing.assert_allclose(by_hand, sums, atol=1e-5)
