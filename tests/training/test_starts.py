"""What starts and masks are taken to mean. Planning shows it, with little training."""

import flax.linen as nn
import numpy as np
import optax
import pytest
from plain import Regularised, assert_identical, blobs, train

import nnprobe as nnp
from nnprobe.planning.plan import configurations
from nnprobe.planning.request import Request

DATA = blobs()


@pytest.fixture(scope="module")
def dense():
    optimizers = nnp.grid(optax.contrib.schedule_free_adamw, learning_rate=[0.01, 0.3])
    return train(DATA, nnp.MLP(4), optimizers, validation=0, snapshots=[1])


def pruned(sweep, keep):
    return sweep.map(lambda net: nnp.prune(net, keep))


def test_each_start_gets_its_own_mask_also_when_its_axis_is_renamed(dense):
    masks = {"half": pruned(dense, 0.5), "tenth": pruned(dense, 0.1)}
    found = configurations(Request(DATA, optimizer=optax.sgd(0.1), start=dense, mask=masks))
    assert [list(each.coordinates[0]) for each in found] == [["start_learning_rate", "mask"]] * 4
    for each in found:
        rate, name = each.coordinates[0].values()
        expected = masks[name].select(learning_rate=rate).params["Dense_0"]["kernel"] != 0
        assert_identical(each.mask.value["Dense_0"]["kernel"], expected)


def test_a_dict_keeps_its_names_beside_an_axis_of_the_same_name(dense):
    one = dense.select(learning_rate=0.3)
    for role in ("start", "mask"):
        inner = nnp.concat({"a": one, "b": one}, role)
        request = Request(
            DATA,
            None if role == "start" else nnp.MLP(4),
            seeds=2,
            **{role: {"x": inner, "y": inner}},
        )
        names = [
            (c.coordinates[0][role], c.coordinates[0][f"start_{role}"])
            for c in configurations(request)
        ]
        assert names == [("x", "a"), ("x", "b"), ("y", "a"), ("y", "b")]


def test_a_schedule_free_optimizer_forgets_the_weights_that_are_pruned(dense):
    sweep = train(DATA, start=dense, mask=pruned(dense, 0.25))
    assert [(net.params["Dense_0"]["kernel"] != 0).sum() for net in sweep] == [6] * 4


def test_a_subsets_validation_rows_may_have_been_learned(dense):
    with pytest.raises(nnp.NnprobeError, match="examples that it has learned"):
        configurations(Request(DATA.subset(30), start=dense))
    assert dense.score(DATA.subset(30)).members.validation_loss.isna().all()
    small = train(DATA.subset(80), nnp.MLP(depth=0))
    assert configurations(Request(DATA, start=small))[0].validation == 0.1
    with pytest.raises(nnp.NnprobeError, match="examples that it has learned"):
        configurations(Request(DATA, start=small, validation=0.3))


def test_a_snapshot_can_be_named_by_a_numpy_integer(dense):
    assert configurations(Request(DATA, start=dense.at(np.int64(1))))[0].settings.first_step == 1


def test_a_model_beside_start_must_also_train_alike():
    start = train(DATA, Regularised(3), seeds=1)
    assert len(configurations(Request(DATA, Regularised(3), start=start))) == 1
    with pytest.raises(nnp.NnprobeError, match="its own model"):
        configurations(Request(DATA, Regularised(3, rate=0.5), start=start))


class Plain(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(x)


class Dropping(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(nn.Dropout(0.5)(x))


def test_modules_that_answer_alike_load_by_their_names(tmp_path):
    models = {"plain": Plain(), "dropping": Dropping()}
    params = {"Dense_0": {"kernel": np.eye(6, 3), "bias": np.zeros(3)}}
    sweeps = {
        name: nnp.Sweep.from_networks([nnp.Network(m, params, (6,))]) for name, m in models.items()
    }
    nnp.concat(sweeps, "model").save(tmp_path)
    assert [type(net.model) for net in nnp.load(tmp_path, model=models)] == [Plain, Dropping]
