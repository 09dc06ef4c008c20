import numpy as np
import pytest
from disguises import disguised
from planted import random_layers
from sklearn.metrics import log_loss

import nnprobe as nnp

X = np.random.default_rng(0).normal(size=(64, 5))


@pytest.mark.parametrize("outputs", [1, 3])
def test_each_point_is_the_network_between_and_alignment_removes_a_planted_barrier(outputs):
    a = nnp.Network.from_weights(random_layers(5, 12, outputs), "tanh")
    b, y = disguised(a, 0)[0], a.predict(X)
    result = nnp.barrier(a, b, X, y, points=4)
    np.testing.assert_allclose(result.positions, [0, 1 / 3, 0.5, 2 / 3, 1])
    for t, accuracy, loss in zip(result.positions, result.accuracy, result.loss, strict=True):
        layers = [
            [(1 - t) * a.params[name][key] + t * b.params[name][key] for key in ("kernel", "bias")]
            for name in a.params
        ]
        between = nnp.Network.from_weights(layers, "tanh")
        assert accuracy == np.mean(between.predict(X) == y)
        assert loss == pytest.approx(log_loss(y, between.probabilities(X)), rel=1e-5)
    assert result.midpoint_accuracy == result.accuracy[2] < 1
    assert (
        result.height == pytest.approx(result.loss.max() - result.loss[0]) and result.height > 0.01
    )
    np.testing.assert_array_equal(result.aligned.accuracy, 1)
    assert result.aligned.height < 1e-6


def test_regression_on_a_line_is_a_parabola_with_no_barrier():
    a, b = (nnp.Network.from_weights([([[w]], [0])], output="linear") for w in (0, 4))
    result = nnp.barrier(a, b, [[1.0], [-1.0]], [1.0, -1.0], points=5)
    np.testing.assert_allclose(result.loss, 0.5 * (np.arange(5) - 1) ** 2)
    assert (result.height, result.aligned) == (0, None)
    assert np.isnan(result.accuracy).all()
    with pytest.raises(nnp.NnprobeError, match="target"):
        nnp.barrier(a, b, [[1.0], [-1.0]], [1.0])
    with pytest.raises(nnp.NnprobeError, match="is for classes"):
        nnp.barrier(a, b, [[1.0]], [1.0], loss="cross_entropy")


def test_networks_that_scale_their_inputs_differently_are_refused():
    net = nnp.Network.from_weights(random_layers(5, 12, 3))
    with pytest.raises(nnp.NotApplicable, match="same scaling"):
        nnp.barrier(net, net.replace(scaling="unit"), X, net.predict(X))
