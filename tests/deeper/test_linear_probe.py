"""Linear read-outs against scikit-learn's."""

import numpy as np
import pytest
from drawn import words

import nnprobe as nnp


def by_sklearn(values, y, result):
    pytest.importorskip("sklearn")
    from sklearn import linear_model, pipeline, preprocessing

    model = pipeline.make_pipeline(
        preprocessing.StandardScaler(), linear_model.LogisticRegression()
    )
    fitted, held = (
        (values[rows][y[rows] != -1], y[rows][y[rows] != -1])
        for rows in (result.fitted, result.held_out)
    )
    return model.fit(*fitted).score(*held)


@pytest.mark.parametrize("classes", [2, 4])
def test_accuracy_is_scikit_learns_for_labels_that_the_network_never_learned(seeds, classes):
    x = np.random.default_rng(0).normal(size=(800, 6))
    y = np.array(list("abcd"))[(x[:, :classes] + x[:, 5:] ** 2 * np.arange(classes) / 3).argmax(1)]
    result = nnp.linear_probe(seeds, x, y)
    values = seeds.network(seed=3).run(x, read="*").values
    assert result.table.site.tolist() == list(values)
    expected = [by_sklearn(each, y, result) for each in values.values()]
    np.testing.assert_allclose(result.accuracy[3], expected, atol=0.006)
    assert result.table.shuffled.max() < result.guessing + 0.1 < result.table.accuracy[0]
    assert "Small dots are the 4 seeds" in words(nnp.plot.linear_probe(result))


def test_each_labelled_position_is_read_on_its_own(tokens):
    x, y, sweep = tokens
    net = sweep.network(seed=0)
    result = nnp.linear_probe(net, x, y, site="Dense_1/*")
    values = nnp.activations(net, x, site="Dense_1/input")
    assert result.accuracy[0] == pytest.approx(by_sklearn(values, y, result), abs=0.02)
    assert nnp.linear_probe(net, x, x, site="Embed_0").accuracy[0] > 0.8


def test_copies_stay_on_one_side_so_memory_earns_nothing(images):
    x, y, net = images
    result = nnp.linear_probe(net, x.repeat(5, 0), y.repeat(5), site="first")
    assert not set(result.fitted // 5) & set(result.held_out // 5)
    assert (result.features[0], len(result.held_out)) == (80, 30)
    for labels, message in [(y / 2, "fractions"), (y[:3], "shape"), (0 * y, "two or more")]:
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.linear_probe(net, x, labels)


@pytest.mark.parametrize("rank", [1, 5, 300])
def test_more_values_than_examples_give_scikit_learns_accuracy(rank):
    rng = np.random.default_rng(rank)
    causes = rng.normal(size=(240, rank))
    x, y = causes @ rng.normal(size=(rank, 400)), causes[:, 0] + rng.normal(size=240) > 0
    net = nnp.Network.from_weights([(np.ones(400), [0.0])])
    result = nnp.linear_probe(net, x, y, site="Dense_0/input")
    assert result.accuracy[0] == pytest.approx(by_sklearn(x, y, result), abs=0.02)
