"""Sweeps from snapshots, from functions of networks, and from networks trained elsewhere."""

import pickle

import numpy as np
import optax
import pytest
import scipy.stats
from plain import assert_close, assert_identical, blobs, train
from planted import random_layers

import nnprobe as nnp

DATA = blobs()


@pytest.fixture(scope="module")
def sweep():
    optimizers = nnp.grid(optax.sgd, learning_rate=[0.3, 1e30])
    return train(DATA, nnp.MLP(5), optimizers, seeds=3, epochs=6, snapshots=[0, 2, 6])


def accuracy(net):
    return np.mean(net.predict(DATA.test.x) == DATA.test.y)


def test_snapshots_have_no_scores_until_they_are_scored(sweep, tmp_path):
    early = sweep.at(2)
    assert early.members.test_accuracy.isna().all()
    assert early.history.step.max() == 2
    assert "no scores" in repr(early)
    for asks in (early.summary, early.best, early.best_configuration):
        with pytest.raises(nnp.NotApplicable, match=r"score\(data\)"):
            asks()
    scored = early.select(learning_rate=0.3).score(DATA)
    assert scored.members.test_accuracy.tolist() == [
        accuracy(net.at(2)) for net in sweep.select(status="ok")
    ]
    assert_close(
        scored.members.validation_loss.to_numpy(),
        scored.history.query("step == 2").validation_loss.to_numpy(),
    )
    assert (sweep.at(0).members.status == "ok").all()
    assert (sweep.at(6).members.status == sweep.members.status).all()
    for name, each in {"early": early, "scored": scored}.items():
        each.save(tmp_path / name)
        assert nnp.load(tmp_path / name).members.equals(each.members)
    with pytest.raises(nnp.NnprobeError, match="no snapshot at step 3"):
        sweep.at(3)


def test_a_mapped_sweep_keeps_nothing_stale(sweep):
    measured = sweep.measure(right=accuracy)
    assert measured.summary("right")["mean"][0] == pytest.approx(sweep.summary()["mean"][0])
    pruned = measured.map(lambda net: nnp.prune(net, 0.2))
    assert "right" not in pruned.members
    assert pruned.history.empty
    assert pruned.stacks[0].initial_weights() is None
    scored = pruned.score(DATA)
    assert scored.members.status.equals(sweep.members.status)
    assert scored.members.test_accuracy[:3].tolist() == [
        accuracy(nnp.prune(net, 0.2)) for net in sweep.select(status="ok")
    ]
    assert (sweep.select(learning_rate=0.3).params["Dense_0"]["kernel"] != 0).all()
    with pytest.raises(nnp.NnprobeError, match="is taken"):
        sweep.measure(seed=accuracy)
    with pytest.raises(nnp.NnprobeError, match="map needs Networks, but got dict"):
        sweep.map(lambda net: net.params)


def network(*sizes, seed=0, **settings):
    return nnp.Network.from_weights(random_layers(*sizes, seed=seed), **settings)


def test_networks_from_elsewhere_are_never_validated_on_training_rows(tmp_path):
    networks = [network(6, 4, 3, seed=seed) for seed in range(3)]
    nnp.Sweep.from_networks(networks).save(tmp_path)
    sweep = nnp.load(tmp_path).score(DATA)
    assert sweep.members.test_accuracy.tolist() == list(map(accuracy, networks))
    assert sweep.members.validation_loss.isna().all()
    assert_identical(sweep.network(seed=2).params, networks[2].params)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (network(6, 5, 3), r"their shape: .*\(6, 4\).* and .*\(6, 5\)"),
        (network(6, 4, 3, activation="tanh"), "what their models compute.*relu.*tanh"),
        (network(6, 4, 3, classes="abc"), "their classes"),
        (network(6, 4, 3, scaling=nnp.Scaling(0, 2)), "their scaling"),
    ],
)
def test_networks_that_differ_are_refused(other, message):
    with pytest.raises(nnp.NnprobeError, match=f"networks 0 and 1 differ in {message}"):
        nnp.Sweep.from_networks([network(6, 4, 3), other])


def test_failures_count_against_a_configuration(sweep):
    (stack,) = sweep.select(learning_rate=0.3).stacks

    def with_scores(accuracy, diverged):
        scores = stack.members.scores | {"validation_accuracy": np.full(3, accuracy)}
        return nnp.Sweep(
            [
                stack.replace(
                    members=stack.members._replace(scores=scores, diverged=np.array(diverged))
                )
            ]
        )

    named = {"risky": with_scores(0.99, [True, True, False]), "safe": with_scores(0.9, [False] * 3)}
    assert nnp.concat(named, "rate").best_configuration().members.rate[0] == "safe"
    assert named["risky"].best_configuration().summary().diverged[0] == 2


def test_a_network_survives_pickling(sweep):
    net = sweep.best()
    assert_identical(pickle.loads(pickle.dumps(net)).logits(DATA.test.x), net.logits(DATA.test.x))


def test_the_printed_table_gives_the_test_sets_own_error(sweep):
    low, high = scipy.stats.binomtest(round(37 * sweep.summary()["mean"][0]), 37).proportion_ci(
        method="wilson"
    )
    printed = float(repr(sweep).rpartition("±")[2].rstrip("."))
    assert printed == pytest.approx((high - low) / 2, abs=0.01)
