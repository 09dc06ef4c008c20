"""Dictionaries against planted features, and their measures against NumPy."""

import numpy as np
import pytest
from drawn import words

import nnprobe as nnp
from nnprobe.models.autoencoder import _nearly_top_k
from nnprobe.probes.deeper.dictionary import _SparseProfiles
from nnprobe.probes.shared.members import fitted_and_held_out

SITE = "Dense_1/input"


def superposed(seed):
    """A network that writes 24 inputs into 16 units, which stay above zero."""
    directions = np.random.default_rng(seed).normal(size=(24, 16))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    layers = [(10 * directions, np.full(16, 50)), (directions.T, np.zeros(24))]
    return nnp.Network.from_weights(layers, output="linear"), directions


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    x = (rng.random((4000, 24)).argsort(1) < 2) * rng.uniform(0.5, 1.5, (4000, 24))
    nets, directions = zip(*map(superposed, range(3)), strict=True)
    options = {"site": SITE, "size": 32, "k": 2, "steps": 2000, "progress": False}
    return x, nets, directions, nnp.dictionary(nnp.Sweep.from_networks(nets), x, **options)


def test_features_in_superposition_are_recovered_and_recur_in_other_networks(planted):
    x, _, directions, result = planted
    cosines = np.einsum("dpu,dfu->dpf", directions, result.directions)
    assert (cosines.max(2) > 0.95).mean() > 0.9
    np.testing.assert_allclose(np.linalg.norm(result.directions, axis=2), 1, rtol=1e-5)
    assert result.recurrence.mean > 0.6 > 0.1 > result.recurrence.null.mean
    assert (x[result.strongest[0, cosines[0].argmax(1), 0], range(24)] > 1).mean() > 0.9
    assert "Among 3 dictionaries" in words(nnp.plot.dictionary(result))


def test_the_measures_are_those_of_the_held_out_examples(planted):
    x, nets, _, result = planted
    held = fitted_and_held_out(x, "")[1]
    rebuilt, whole = (n.run(x[held], read=SITE) for n in (list(result.reconstructed())[1], nets[1]))

    def missed(found, wanted):
        return np.square(found - wanted).mean(0).sum() / wanted.var(0).sum()

    error = missed(rebuilt.values[SITE], whole.values[SITE])
    assert 1 - result.explained[1] == pytest.approx(error, rel=0.01) and error < 0.15
    assert result.lost[1] == pytest.approx(missed(rebuilt.logits, whole.logits), rel=0.01)
    codes = result.encode(x[held], 1)
    assert (codes > 0).sum(1).max() == 2 and result.dead[1] == np.mean(~codes.any(0))
    live = codes.any(0)
    np.testing.assert_array_equal(result.strongest[1, live, 0], held[codes.argmax(0)][live])


def test_a_sequences_features_have_their_positions(tokens):
    x, _, sweep = tokens
    net = sweep.network(seed=0)
    result = nnp.dictionary(net, x, site=SITE, size=8, k=2, seeds=[3, 5], steps=20, progress=False)
    codes, feature = result.encode(x, 1), result.strength[1].argmax()
    (place,), example = result.strongest_places[1, feature, 0], result.strongest[1, feature, 0]
    assert codes[example, place, feature] == codes[fitted_and_held_out(x, "")[1], :, feature].max()
    assert result.seeds.tolist() == [3, 5] and "shaded token" in words(nnp.plot.dictionary(result))
    for options, message in [({"k": 9}, "only size=8"), ({"site": "Embed_0/input"}, "no vectors")]:
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.dictionary(net, x, **{"site": SITE, "size": 8, "k": 2} | options)


def test_sparse_correlations_are_numpys():
    rng = np.random.default_rng(0)
    codes = [(rng.random((40, 2)), rng.random((40, 5)).argsort(1)[:, :2]) for _ in range(2)]
    ours, theirs = (_SparseProfiles.of(each, 6, 20) for each in codes)
    dense = [np.einsum("rk,rkf->rf", values, np.eye(5)[chosen])[20:] for values, chosen in codes]
    expected = np.corrcoef(*dense, rowvar=False)[:5, 5:]
    np.testing.assert_allclose(ours.correlations(theirs)[1], expected)


def test_training_chooses_the_largest_sums():
    sums = np.random.default_rng(0).normal(size=(20, 37)).astype(np.float32)
    np.testing.assert_array_equal(_nearly_top_k(sums, 5), np.argsort(-sums)[:, :5])
