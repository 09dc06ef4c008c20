"""Labels, classes and pixels that could be read in two ways."""

import pickle

import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain import assert_close, blobs, cross_entropy, train

import nnprobe as nnp

BLOBS = blobs(300, test=90)
X, Y = map(np.asarray, BLOBS.test)


def relabelled(names, **options):
    (x, y), names = BLOBS.train, np.array(names)
    return nnp.Dataset.from_arrays(x, names[y], test=(X, names[Y]), **options)


@pytest.fixture(scope="module")
def sweep():
    return train(relabelled([1, 2, 3]), nnp.MLP(5), optax.adam(0.05), epochs=10)


def test_numbers_that_may_be_names_or_positions_are_refused(sweep):
    net, rows = sweep.best(), Y < 2
    right = np.mean(net.predict(X[rows]) == Y[rows])
    assert right > 0.7
    with pytest.raises(nnp.NnprobeError, match="may be the names of classes"):
        nnp.confusion(net, X[rows], Y[rows] + 1)
    assert nnp.confusion(net, X[rows], (Y[rows] + 1).astype(str)).accuracy == right
    everything = np.mean(net.predict(X) == Y)
    assert nnp.confusion(net, X, Y + 1).accuracy == everything
    assert nnp.confusion(net, X, Y).accuracy == everything


@given(st.lists(st.integers(0, 5), min_size=3, max_size=3, unique=True), st.data())
def test_labels_are_read_as_meant_or_refused(names, draws):
    data = relabelled(names, classes=names)
    task = nnp.Network.from_weights([(np.ones((6, 3)), np.zeros(3))], classes=names).task
    rows = np.isin(Y, draws.draw(st.lists(st.integers(0, 2), min_size=1)))
    assert (task.labels(data.test.y[rows], rows.sum()) == Y[rows]).all()
    for plain in (np.array(names)[Y[rows]], Y[rows]):
        try:
            found = task.labels(plain, rows.sum())
        except nnp.NnprobeError:
            continue
        assert (found == Y[rows]).all()


@pytest.mark.parametrize("names", [[1, 2, 3], [0, 1, 2], ["a", "b", "c"]])
def test_classes_in_another_order_match_by_name(names):
    data, turned = relabelled(names), relabelled(names, classes=names[::-1])
    sweep = train(data, nnp.MLP(5), optax.adam(0.05), epochs=10)
    expected = sweep.members.test_accuracy.tolist()
    assert min(expected) > 0.7
    assert sweep.score(turned).members.test_accuracy.tolist() == expected
    assert nnp.confusion(sweep.network(seed=0), *turned.test).accuracy == expected[0]
    again = train(turned, optimizer=optax.sgd(0.0), start=sweep)
    assert again.members.test_accuracy.tolist() == expected
    assert again.best().classes == data.classes


def test_classes_given_as_text_never_rename_numbers():
    digits = relabelled([0, 1, 2])
    turned = nnp.Dataset.from_arrays(*digits.train, test=digits.test, classes=["2", "1", "0"])
    assert (turned.test.y == 2 - Y).all()
    assert (relabelled([1, 2, 3], classes=["3", "2", "1"]).test.y == 2 - Y).all()
    assert (relabelled([0, 1, 2], classes=["1", "2", "3"]).test.y == Y).all()
    with pytest.raises(nnp.DataError, match="may be the names of classes"):
        relabelled([0, 1, 2], classes=["2", "1", "0"])


def test_other_classes_are_refused(sweep):
    for names in ([0, 1, 2], ["a", "b", "c"]):
        with pytest.raises(nnp.NnprobeError, match="trained for the classes"):
            sweep.score(relabelled(names))
    with pytest.raises(nnp.NnprobeError, match="is '0'"):
        nnp.confusion(sweep.best(), *relabelled([0, 1, 2]).test)


def test_a_data_sets_labels_behave_as_a_plain_array():
    y = relabelled([1, 2, 3]).test.y
    assert repr(y) == repr(Y)
    assert {type(y + 1), type(y == 1), type(y.max()), type(y[0])} == {np.ndarray, np.int32}
    assert pickle.loads(pickle.dumps(y[:5])).classes == ("1", "2", "3")
    assert int(jax.jit(lambda y: y.sum())(y)) == Y.sum()


def images(convert, shape=(8, 8, 1)):
    x = np.random.default_rng(0).integers(0, 256, (60, *shape), np.uint8)
    return nnp.Dataset.from_arrays(convert(x), np.arange(60) % 2), x


@pytest.mark.parametrize("shape", [(8, 8, 1), (4, 4, 3), (64,)])
def test_a_network_of_bytes_refuses_scaled_pixels(shape):
    data, x = images(lambda x: x, shape)
    net = train(data, nnp.MLP(2), seeds=1, steps=1).best()
    assert_close(net.logits(x.astype(float)), net.logits(x))
    assert net.predict(np.zeros(x.shape)).shape == net.predict(x * 0.5).shape
    for wrong in (x / 255, (x - x.mean()) / x.std(), (x > 128).astype(float)):
        with pytest.raises(nnp.NnprobeError, match="takes them unscaled"):
            net.predict(wrong)


def test_a_network_of_fractions_refuses_bytes():
    data, x = images(lambda x: x / 255)
    sweep = train(data, nnp.MLP(2), seeds=1, steps=1)
    for asks in (lambda: sweep.logits(x), lambda: sweep.score(images(lambda x: x)[0])):
        with pytest.raises(nnp.NnprobeError, match="whole numbers up to 255"):
            asks()


def test_targets_far_from_zero_are_learned():
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    data = nnp.Dataset.from_arrays(x, 1.7e9 + 20 * x[:, 0])
    sweep = train(data, nnp.MLP(depth=0), optax.sgd(0.3), steps=100)
    errors = [np.sqrt(np.mean((net.predict(data.test.x) - data.test.y) ** 2)) for net in sweep]
    assert max(errors) < 0.01
    assert sweep.members.test_rmse.max() < 0.01
    for blurring in (
        {"scaling": "none"},
        {"loss": lambda logits, y: (logits - y) ** 2},
        {"metrics": {"gap": lambda logits, y: logits - y}},
    ):
        with pytest.raises(nnp.NnprobeError, match="Subtract a constant"):
            train(data, **blurring)


@pytest.mark.parametrize("examples", [90, 2100])
def test_the_objective_and_its_gradient_are_flaxs(sweep, examples):
    net, rows = sweep.best(), np.arange(examples) % 90

    def expected(params):
        return cross_entropy(net.model.apply({"params": params}, net.scaled(X[rows])), Y[rows])

    found = jax.jit(jax.value_and_grad(net.objective(X[rows], Y[rows])))(net.params)
    assert_close(found, jax.value_and_grad(expected)(net.params))


def test_a_step_unit_that_is_right_has_no_gradient():
    both, data = nnp.Network.from_weights([([1, 1], -1.5)], "step"), nnp.load_dataset("and")
    gradient = jax.grad(both.objective(*data.train, loss="absolute_error"))(both.params)
    assert not any(leaf.any() for leaf in jax.tree.leaves(gradient))
