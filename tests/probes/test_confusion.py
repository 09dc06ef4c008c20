import numpy as np
import pytest
import scipy.stats
import sklearn.metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import random_layers, stack_of, sweep_of

import nnprobe as nnp

RNG = np.random.default_rng(0)
X, Y = 3 * RNG.normal(size=(1100, 4)), RNG.integers(3, size=1100)


def network(seed=0, outputs=3, **settings):
    return nnp.Network.from_weights(random_layers(4, 5, outputs, seed=seed), **settings)


@pytest.mark.slow
def test_known_answers_of_the_ml4a_network(real_data):
    saved = np.load(real_data / "ml4a-784-10-10.npz")
    weights = [(saved["w1"], saved["b1"]), (saved["w2"], saved["b2"])]
    saved.close()
    net = nnp.Network.from_weights(weights, "sigmoid", scaling=nnp.Scaling(127.5, 255))
    x, y = nnp.load_dataset(real_data / "mnist").train
    result = nnp.confusion(net, x[50_000:], y[50_000:])
    assert (np.trace(result.counts), result.counts[3, 5], result.counts[5, 3]) == (8969, 74, 36)
    assert result.exemplars[3, 5, :3].tolist() == [470, 2936, 560]
    np.testing.assert_allclose(result.confidence[3, 5, :3], [0.9644, 0.9508, 0.9336], atol=5e-5)


@settings(max_examples=12)
@given(
    st.integers(0, 99),
    st.sampled_from([7, 1100]),
    st.integers(1, 9),
    st.sampled_from([(3, "softmax"), (3, "sigmoid"), (1, "sigmoid"), (1, "linear")]),
)
def test_counts_match_scikit_learn_and_exemplars_a_plain_sort(seed, count, k, head):
    size = max(head[0], 2)
    net = network(seed, head[0], output=head[1], classes=list("abc"[:size]))
    x, y = X[:count], Y[:count] % size
    predicted, result = net.predict(x), nnp.confusion(net, x, y, k=k)
    labels = {"labels": range(size)}
    expected = sklearn.metrics.confusion_matrix(y, predicted, **labels)
    np.testing.assert_array_equal(result.counts, expected)
    precision, recall, *_ = sklearn.metrics.precision_recall_fscore_support(
        y, predicted, average=None, zero_division=np.nan, **labels
    )
    np.testing.assert_allclose([result.precision, result.recall], [precision, recall])
    sureness = net.probabilities(x)[np.arange(count), predicted]
    for actual, called in np.ndindex(size, size):
        cell = np.flatnonzero((y == actual) & (predicted == called))
        best, found = np.sort(sureness[cell])[::-1][:k], result.exemplars[actual, called]
        assert set(found[: len(best)]) <= set(cell) and (found[len(best) :] == -1).all()
        np.testing.assert_allclose(sureness[found[: len(best)]], best, atol=1e-5)
        np.testing.assert_allclose(result.confidence[actual, called, : len(best)], best, atol=1e-5)
    assert sorted(result.mistakes.position) == np.flatnonzero(predicted != y).tolist()


def test_exemplars_keep_their_order_after_confidence_rounds_to_one():
    net = nnp.Network.from_weights([([[1, -1]], [0, 0])])
    result = nnp.confusion(net, [[50.0], [900.0], [70.0]], [1, 1, 1], k=4)
    assert result.exemplars[1, 0].tolist() == [1, 2, 0, -1]


def test_a_sweep_has_mean_counts_with_intervals_and_exemplars_by_votes():
    nets = [network(seed) for seed in range(6)]
    broken = nets[0].replace(
        params={n: {k: v * np.nan for k, v in p.items()} for n, p in nets[0].params.items()}
    )
    result = nnp.confusion(sweep_of(stack_of([broken, *nets], diverged=[0])), X, Y)
    predicted = np.stack([net.predict(X) for net in nets])
    counts = np.stack([sklearn.metrics.confusion_matrix(Y, row) for row in predicted])
    low, high = scipy.stats.t.interval(0.95, 5, counts.mean(0), scipy.stats.sem(counts))
    assert (result.seeds, result.diverged) == (6, 1)
    np.testing.assert_allclose(
        [result.counts, result.ci_low, result.ci_high], [counts.mean(0), low.clip(0), high]
    )
    for actual, called in np.ndindex(3, 3):
        votes = (predicted == called).sum(0) * (actual == Y)
        assert result.votes[actual, called].tolist() == np.sort(votes)[::-1][:8].tolist()
        assert (
            votes[result.exemplars[actual, called]].tolist()
            == result.votes[actual, called].tolist()
        )


def test_labels_may_be_names_floats_or_a_column():
    net = network(classes=["cat", "dog", "eel"])
    for y in (np.array(net.classes)[Y], Y.astype(float), Y[:, None], Y.tolist()):
        np.testing.assert_array_equal(
            nnp.confusion(net, X, y).counts, nnp.confusion(net, X, Y).counts
        )


@pytest.mark.parametrize(
    ("net", "x", "y", "message"),
    [
        (network(), X, Y - 1, r"is -1\. Expected .* 0 to 2"),
        (network(), X, Y + 0.5, "Expected a class's name"),
        (network(), X[:0], Y[:0], "empty"),
        (network(), X * np.nan, Y, "finite answers"),
        (network(outputs=1, output="linear"), X, Y, "regression"),
        (sweep_of(stack_of([network()], diverged=[0])), X, Y, "every member diverged"),
        (sweep_of(*(stack_of([network()], {"l2": n}) for n in (0, 1))), X, Y, "one configuration"),
    ],
)
def test_refusals_name_the_cause(net, x, y, message):
    with pytest.raises(nnp.NnprobeError, match=message):
        nnp.confusion(net, x, y)


def test_soft_labels_count_as_their_likeliest_class():
    soft = 0.1 + 0.7 * np.eye(3)[Y]
    expected = nnp.confusion(network(), X, Y).counts
    np.testing.assert_array_equal(nnp.confusion(network(), X, soft).counts, expected)
