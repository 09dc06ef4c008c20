"""A network is never tested or validated on an example that it has trained on."""

import numpy as np
import optax
import pandas as pd
import pytest
from plain import train

import nnprobe as nnp

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(200, 12)).astype(np.float32), RNG.integers(2, size=200)
DATA = nnp.Dataset.from_arrays(X, Y)
ORDER = RNG.permutation(200)
SHUFFLED = nnp.Dataset.from_arrays(X[ORDER], Y[ORDER])


@pytest.fixture(scope="module")
def memorised(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    sweep = train(DATA, nnp.MLP(64), optax.adam(0.03), epochs=60, out=folder)
    assert sweep.members.train_accuracy.min() > 0.99
    return nnp.load(folder)


def is_new(x, sweep):
    learned = np.delete(DATA.train.x, sweep.validation_indices, 0)
    return ~np.isin(x[:, 0], learned[:, 0])


@pytest.mark.parametrize("how", ["score", "start", "map", "from_networks"])
def test_the_same_rows_in_another_order_do_not_leak(memorised, how):
    def rebuilt(net):
        return nnp.Network(net.model, net.params, (12,), scaling=net.scaling)

    with pytest.warns(nnp.DataWarning, match="were trained on .* of the 40 test examples"):
        again = {
            "score": lambda: memorised.score(SHUFFLED),
            "start": lambda: train(SHUFFLED, optimizer=optax.sgd(0.0), start=memorised),
            "map": lambda: memorised.map(rebuilt).score(SHUFFLED),
            "from_networks": lambda: nnp.Sweep.from_networks(memorised).score(SHUFFLED),
        }[how]()
    x, y = SHUFFLED.test
    new = is_new(x, memorised)
    expected = [np.mean(net.predict(x[new]) == y[new]) for net in memorised]
    assert again.members.test_accuracy.tolist() == pytest.approx(expected)
    assert again.stacks[0].test_set.examples == new.sum() < 20
    assert is_new(SHUFFLED.train.x[again.validation_indices], memorised).all()
    assert again.score(SHUFFLED).members.test_accuracy.equals(again.members.test_accuracy)


def test_what_a_start_learned_is_remembered_after_more_training(memorised):
    other = nnp.Dataset.from_arrays(X + 1, Y)
    later = train(other, optimizer=optax.sgd(0.1), start=memorised)
    only_learned = np.delete(np.arange(160), memorised.validation_indices)[:30]
    x, y = (array[only_learned] for array in DATA.train)
    with pytest.raises(nnp.DataError, match="trained on every example"):
        later.score(nnp.Dataset.from_arrays(X + 2, Y, test=(x, y)))


def test_a_row_is_known_whatever_fills_its_gap(tmp_path):
    table = pd.DataFrame(X[:, :3].round(3), columns=list("abc")).assign(label=Y)
    table.loc[::2, "a"] = np.nan
    table.to_csv(tmp_path / "first.csv", index=False)
    table.iloc[ORDER].to_csv(tmp_path / "second.csv", index=False)
    first, second = (nnp.load_dataset(tmp_path / f"{name}.csv") for name in ("first", "second"))
    sweep = train(first, nnp.MLP(2))
    learned = np.delete(np.array(first.rows["train"]) - 2, sweep.validation_indices)
    tested = ORDER[np.array(second.rows["test"]) - 2]
    assert sweep.score(second).stacks[0].test_set.examples == (~np.isin(tested, learned)).sum()


def test_a_truth_table_is_scored_on_its_rows_in_any_order():
    x, y = nnp.load_dataset("xor").train
    sweep = train(nnp.load_dataset("xor"), nnp.MLP(2))
    assert sweep.score(nnp.Dataset.from_arrays(x[::-1], y[::-1])).stacks[0].test_set.examples == 4
