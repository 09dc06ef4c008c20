"""The data of a run that 0.2.0 saved is found again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import nnprobe as nnp
from nnprobe.cli.outputs import data_of

FIXTURE = Path(__file__).with_name("format-2-guessed")


def test_a_table_is_read_as_its_run_read_it(tmp_path):
    sweep, path = nnp.load(FIXTURE / "run"), FIXTURE / "table.csv"
    data, net = data_of(sweep, str(path)), sweep.network()
    assert (data.label, data.features, data.classes) == ("y", net.features, ("1", "2"))
    table = pd.read_csv(path)
    saved_loss = pd.read_csv(FIXTURE / "run" / "members.csv").test_loss[0]
    for x in (data.test.x, table.iloc[np.array(data.rows["test"]) - 2]):
        losses = -special.log_softmax(net.logits(x), axis=1)[range(len(x)), data.test.y]
        assert losses.mean() == pytest.approx(saved_loss, rel=1e-5)

    table[1:].to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(nnp.DataError):
        data_of(sweep, str(tmp_path / "other.csv"))


def test_a_guessed_label_becomes_an_option():
    assert nnp.load(FIXTURE / "run").stacks[0].settings.data.options == {"label": "y"}
