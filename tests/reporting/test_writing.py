"""What `report` refuses, and how it writes. These need no browser."""

import dataclasses

import numpy as np
import pytest
from planted import random_layers
from reports import grid_of, planted

import nnprobe as nnp
from nnprobe.reporting.examples import by_need
from nnprobe.reporting.settings import selection_code

XOR = nnp.load_dataset("xor")


def sweep_on(*sets):
    net = nnp.Network.from_weights(random_layers(2, 1), features=("a", "b"))
    each = (planted([net], data, diverged=[True], history={"train_loss": [[1]]}) for data in sets)
    return nnp.concat(dict(enumerate(each)), "data")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (nnp.Dataset.from_arrays(np.eye(10), [0, 1] * 5), r"input shape.*\(2,\).*\(10,\)"),
        (dataclasses.replace(XOR, classes=("1", "0")), "differ in their classes"),
        (dataclasses.replace(XOR, features=("b", "a")), "differ in their features"),
        (nnp.load_dataset("and"), r"and holds other examples.*trained on \(xor\)"),
    ],
)
def test_other_data_is_refused_and_the_old_report_kept(tmp_path, data, message):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(nnp.DataError, match=message):
        nnp.report(sweep_on(XOR), data, path)
    assert path.read_text() == "old"


def test_a_sweep_joined_over_data_sets_takes_one_of_their_kind(tmp_path):
    sweep = sweep_on(nnp.load_dataset("and"), nnp.load_dataset("or"))
    path = nnp.report(sweep, XOR, str(tmp_path / "new" / "report.html"))
    assert list(path.parent.iterdir()) == [path]
    assert "default-src 'none'" in path.read_text("utf-8")


def test_wrong_arguments_are_named(tmp_path):
    with pytest.raises(nnp.NnprobeError, match="got a Dataset and a Sweep"):
        nnp.report(XOR, sweep_on(XOR), tmp_path / "report.html")
    for path in (tmp_path, tmp_path / "members.csv"):
        with pytest.raises(nnp.NnprobeError, match=r"such as report\.html"):
            nnp.report(sweep_on(XOR), XOR, path)
    assert not list(tmp_path.iterdir())


def test_examples_at_the_head_of_lists_get_room_first():
    lists = {
        "exemplars": np.array([[4, 2, -1], [4, 0, 2]]),
        "layers": [{"strongest": np.array([[5]])}],
    }
    assert by_need(np.array([6, 0]), lists, [1, 4], 7).tolist() == [6, 0, 4, 5, 2, 1]


@pytest.mark.parametrize(
    "points",
    [
        [{"width": 8, "name": 'it\'s "x"\n'}, {"width": 16, "name": ""}],
        [{"hidden": (4, 2)}, {"hidden": (4,)}, {"hidden": None}],
        [{"rate": 1e-3}, {"rate": float("inf")}],
        [{"class": 1}, {"class": 2}],
        [{"two words": 1}, {"two words": 2}],
        [{"model": "a"}, {"model": "a", "width": 2}],
    ],
)
def test_each_configurations_python_selects_it_alone(points):
    sweep = grid_of((axes, sweep_on(XOR)) for axes in points)
    for code, axes in zip(selection_code(sweep), points, strict=True):
        assert [stack.axes for stack in eval(code, {"sweep": sweep}).stacks] == [axes]
