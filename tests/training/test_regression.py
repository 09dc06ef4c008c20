"""Real targets: their scaling, their metrics, and choosing among losses."""

import flax.linen as nn
import numpy as np
import optax
import pytest
from plain import blobs, train
from sklearn import metrics

import nnprobe as nnp

X = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
FIT = {
    "model": nnp.MLP(depth=0),
    "optimizer": optax.sgd(0.3),
    "epochs": 40,
    "batch_size": "full",
    "seeds": 1,
}


@pytest.mark.parametrize("size", [1e5, 1e20])
def test_each_target_is_learned_in_its_own_units(size):
    noise = np.random.default_rng(1).normal(0, 0.1, X.shape)
    data = nnp.Dataset.from_arrays(X, (X + noise) * [size, 1])
    sweep, (x, y) = train(data, **FIT), data.test
    row, y, predicted = (
        sweep.members.iloc[0],
        y.astype(float),
        sweep.network().predict(x).astype(float),
    )
    assert row.status == "ok"
    assert min(row.test_r2_y1, row.test_r2_y2) > 0.98
    assert sweep.default_metric == "test_r2"
    expected = {
        "test_r2": metrics.r2_score(y, predicted),
        "test_r2_y2": metrics.r2_score(y[:, 1], predicted[:, 1]),
        "test_rmse": metrics.mean_squared_error(y, predicted) ** 0.5,
        "test_rmse_y2": metrics.root_mean_squared_error(y[:, 1], predicted[:, 1]),
        "test_mae": metrics.mean_absolute_error(y, predicted),
        "test_loss": 0.5 * np.square(y - predicted).sum(1).mean(),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-3)
    assert sweep.history.validation_loss.iloc[-1] == pytest.approx(row.validation_loss, rel=1e-4)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_predictions_have_the_shape_of_the_targets(shape, tmp_path):
    data = nnp.Dataset.from_arrays(X, X[:, 0].reshape(shape))
    train(data, **FIT, out=tmp_path)
    assert nnp.load(tmp_path).network().predict(data.test.x).shape == data.test.y.shape


def test_the_best_is_chosen_on_one_measure_across_losses():
    def too_low(logits, y):
        return 1e-3 * (logits - y + 1) ** 2

    data = nnp.Dataset.from_arrays(X, X[:, 0] + X[:, 1] ** 2 / 4)
    request = FIT | {"optimizer": optax.adam(0.1), "epochs": 100}
    sweep = train(data, **request, loss=[too_low, "absolute_error"])
    assert sweep.members.validation_loss.idxmin() == 0
    assert sweep.best().axes["loss"] == "absolute_error"
    assert sweep.best_configuration().members.loss[0] == "absolute_error"
    assert sweep.members.test_loss[1] == pytest.approx(sweep.members.test_mae[1])
    assert sweep.summary().attrs["metric"] == "test_rmse"
    with pytest.raises(nnp.NnprobeError, match="'perceptron' is for classes"):
        train(data, loss="perceptron")


def test_targets_stay_as_they_are_for_a_module_that_ends_in_a_relu():
    x = np.abs(X) + 1
    model = nn.Sequential([nn.Dense(2, bias_init=nn.initializers.constant(9)), nn.relu])
    sweep = train(nnp.Dataset.from_arrays(x, x), **FIT | {"model": model})
    assert sweep.network().target_scaling is None
    assert sweep.members.test_loss[0] < 1e-5


@pytest.mark.parametrize(("last", "units"), [(nn.softmax, 3), (nn.sigmoid, 3)])
def test_a_module_that_already_gives_probabilities_is_refused(last, units):
    with pytest.raises(nnp.NnprobeError, match=f"ends in a {last.__name__}"):
        train(blobs(), nn.Sequential([nn.Dense(units), last]))
