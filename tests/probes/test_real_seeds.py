"""The probes across seeds, on networks that really trained."""

import numpy as np
import pytest
from disguises import seeds_of

import nnprobe as nnp

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained():
    """Digits with a twentieth of the training labels flipped, the flips, and a sweep."""
    data, rng = nnp.load_dataset("mnist-5k"), np.random.default_rng(0)
    x, y = data.train.x, data.train.y.copy()
    flipped = rng.choice(len(y), len(y) // 20, replace=False)
    y[flipped] = (y[flipped] + rng.integers(1, 10, len(flipped))) % 10
    data = nnp.Dataset.from_arrays(x, y, test=data.test)
    optimizer = nnp.adam_l2(3e-3)
    return data, flipped, nnp.train(data, nnp.MLP(32), optimizer, seeds=4, epochs=5, snapshots=[0])


def test_flipped_training_labels_lead_the_suspects(trained):
    data, flipped, sweep = trained
    assert np.isin(nnp.agreement(sweep, *data.train).suspects[:100], flipped).mean() > 0.85


def test_alignment_lowers_the_barrier_and_the_ends_are_the_members_scores(trained):
    data, _, sweep = trained
    result = nnp.barrier(sweep.network(seed=0), sweep.network(seed=1), *data.test, points=3)
    np.testing.assert_allclose(result.aligned.loss[::2], sweep.members.test_loss[:2], rtol=1e-4)
    np.testing.assert_allclose(result.accuracy[::2], sweep.members.test_accuracy[:2], rtol=1e-6)
    assert result.aligned.height < result.height / 2


def test_the_baseline_is_the_consensus_of_the_members_before_training(trained):
    data, _, sweep = trained
    result = nnp.consensus(sweep, data.test.x)
    before = nnp.consensus(seeds_of([net.at(0) for net in sweep]), data.test.x)
    np.testing.assert_allclose(result.untrained.similarity, before.similarity, atol=1e-4)
    assert result.mean_recurrence > 0.2 > 0.02 > result.baseline
    assert result.overall.mean > 2 * result.overall_rotated.mean


def test_forks_and_derived_sweeps_go_through_every_probe(trained):
    data, _, sweep = trained
    x, y = (array[::4] for array in data.test)
    seeds = nnp.seeds(order=[10, 11])
    forks = nnp.train(data, start=sweep.select(seed=[0, 1]), seeds=seeds, epochs=1)
    assert nnp.variance(forks, metric="test_loss").values.shape == (2, 2)
    siblings = forks.select(init_seed=0)
    pruned = siblings.map(lambda net: nnp.prune(net, keep=0.02)).score(data)
    assert nnp.compare(pruned, siblings).difference < 0
    for each, baseline in [
        (siblings, 1),
        (forks.select(order_seed=10), None),
        (pruned, np.nan),
        (sweep.at(0), 0),
    ]:
        result = nnp.consensus(each, x)
        if baseline is None:  # They began as two of the trained members.
            baseline = nnp.consensus(sweep.select(seed=[0, 1]), x).mean_recurrence
        np.testing.assert_allclose(result.baseline, baseline, atol=0.02)
        accuracy = np.mean([net.predict(x) == y for net in each])
        assert nnp.confusion(each, x, y).accuracy == pytest.approx(accuracy)
        assert nnp.agreement(each, x, y).accuracy.mean() == pytest.approx(accuracy)
        assert nnp.cka_matrix(each, x, layer=0).pairs.item() == len(each) * (len(each) - 1)
