import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from plain import assert_close

import nnprobe as nnp

FUNCTIONS = {
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": scipy.special.expit,
    "step": lambda z: z > 0,
}


def random_layers(sizes, seed=0):
    rng = np.random.default_rng(seed)
    return [(rng.normal(size=(a, b)), rng.normal(size=b)) for a, b in itertools.pairwise(sizes)]


@given(st.sampled_from(list(FUNCTIONS)), st.integers(0, 99), st.sampled_from([0, 3, 1030]))
def test_logits_agree_with_numpy(activation, seed, examples):
    layers = random_layers([4, 5, 2, 3], seed)
    x = np.random.default_rng(seed).normal(size=(examples, 4))
    net = nnp.Network.from_weights(layers, activation, scaling=nnp.Scaling([1, 2, 3, 4], 2))
    expected = (x - [1, 2, 3, 4]) / 2
    for weights, bias in layers[:-1]:
        expected = FUNCTIONS[activation](expected @ weights + bias)
    expected = expected @ layers[-1][0] + layers[-1][1]
    assert_close(net.logits(x), expected, 1e-4)
    assert_close(net.probabilities(x), scipy.special.softmax(expected, 1) if examples else expected)


def test_one_output_unit_speaks_for_two_classes():
    net = nnp.Network.from_weights([([2.0], -1.0)], classes=["no", "yes"])
    assert net.predict([0.4, 0.6]).tolist() == [0, 1]
    assert_close(net.probabilities([1.0])[0], scipy.special.expit([-1, 1]))


def test_a_saturated_sigmoid_still_picks_the_largest_logit():
    net = nnp.Network.from_weights([([[50, 60]], [0, 0])], output="sigmoid")
    assert net.predict([[1.0]]).tolist() == [1]


def test_replace_keeps_all_else():
    net = nnp.Network.from_weights(random_layers([2, 2]), classes="ab", scaling="unit")
    other = net.replace(params={"Dense_0": {"kernel": np.eye(2), "bias": np.zeros(2)}})
    assert other.classes == ("a", "b")
    assert other.logits(np.array([[255, 0]], np.uint8)).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda net: net.logits(np.zeros((1, 2, 3), np.uint8)), "uint8"),
        (lambda net: net.logits(np.zeros((1, 3, 2))), r"shape \(example, 2, 3, 1\)"),
        (lambda net: net.logits(np.zeros((2, 3, 1))), r"pass x\[None\]"),
        (lambda net: net.replace(classes=["a", "b"]), "3 classes, but 2 are named"),
        (lambda net: net.replace(model=nnp.MLP(5)), "disagree at Dense_0/"),
        (lambda net: net.replace(scaling="standard"), "a Network has none"),
        (lambda net: nnp.Network.from_weights([(np.ones((3, 2)), np.ones(3))]), "from_torch"),
        (lambda net: nnp.MLP((4, 2)), r"hidden=\(4, 2\)"),
        (lambda net: nnp.MLP(activation="swoosh"), "Choose from: relu"),
        (lambda net: nnp.MLP(0), "width must be"),
        (lambda net: nnp.Scaling(0, 0), "must not be zero"),
    ],
)
def test_misuse_is_explained(use, message):
    net = nnp.Network.from_weights(random_layers([6, 4, 3]), input_shape=(2, 3, 1))
    with pytest.raises(nnp.NnprobeError, match=message):
        use(net)


def test_a_tables_columns_are_found_by_name():
    net = nnp.Network.from_weights([([1, 10], 0)], output="linear", features=("a", "b"))
    table = pd.DataFrame({"note": ["x"], "b": [2.0], "a": [3.0]})
    assert net.predict(table) == [23]
    with pytest.raises(nnp.NnprobeError, match=r"lacks the features \['a'\]"):
        net.predict(table[["b", "note"]])
