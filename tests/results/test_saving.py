import json
import shutil
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
import safetensors.numpy
from plain import Regularised, assert_identical, blobs, train

import nnprobe as nnp
from nnprobe.results.storage import outputs, saving

# Written by the first release, with the call in its README. Never write it again.
FIXTURE = Path(__file__).parent / "format-1"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FIXTURE / "run", tmp_path / "run")


def test_a_run_in_format_1_opens_whole():
    sweep, data = nnp.load(FIXTURE / "run"), nnp.load_dataset("xor")
    for name, table in {"members": sweep.members, "history": sweep.history}.items():
        saved = pd.read_csv(FIXTURE / "run" / f"{name}.csv")
        pd.testing.assert_frame_equal(table[list(saved)], saved, check_dtype=False)
    for net, row in zip(sweep, sweep.members.itertuples(), strict=True):
        chance = net.probabilities(data.test.x)[np.arange(4), data.test.y]
        assert -np.log(chance).mean() == pytest.approx(row.test_loss, rel=1e-4)
        assert net.steps == [0, 5]
        assert not net.at(0).params["Dense_0"]["bias"].any()


def test_a_run_in_format_1_takes_more_epochs(run):
    models = nnp.grid(nnp.MLP, width=[2, 3], activation="tanh")
    optimizers = nnp.grid(nnp.adam_l2, learning_rate=0.1, l2=0.0)
    sweep = train(nnp.load_dataset("xor"), models, optimizers, epochs=12, snapshots=[0, 5], out=run)
    earlier = sweep.history[sweep.history.epoch <= 10].reset_index(drop=True)
    assert earlier.equals(nnp.load(FIXTURE / "run").history)
    assert sweep.history.epoch.max() == 12


def test_a_run_in_format_1_carries_on_from_its_checkpoint(tmp_path):
    fixture = FIXTURE.with_name("format-1-stopped")
    run, x = shutil.copytree(fixture / "run", tmp_path / "run"), np.linspace(-1, 1, 40)
    data = nnp.Dataset.from_arrays(np.c_[x, x**2], 100 * np.sin(3 * x) + 0.5)
    earlier = nnp.load(run)
    errors = [np.sqrt(np.mean((net.predict(data.test.x) - data.test.y) ** 2)) for net in earlier]
    assert earlier.members.test_rmse.tolist() == pytest.approx(errors, rel=1e-5)
    assert earlier.best().axes["seed"] == earlier.members.validation_loss.idxmin()

    request = {"model": nnp.MLP(3), "epochs": 6, "batch_size": 10, "out": run}
    with pytest.raises(nnp.RunError, match="the optimizer was adam_l2, and is now adam"):
        train(data, **request)
    sweep, expected = (
        train(data, optimizer=nnp.adam_l2(), **request),
        pd.read_csv(fixture / "finished.csv"),
    )
    pd.testing.assert_frame_equal(sweep.members[list(expected)], expected, check_dtype=False)
    assert sweep.history.query("seed == 0").train_mae.isna().tolist() == [True] * 3 + [False] * 3
    assert nnp.load(run).members.equals(sweep.members)


def test_a_run_in_format_2_opens_whole():
    fixture = FIXTURE.with_name("format-2")
    sweep, table = nnp.load(fixture / "run"), pd.read_csv(fixture / "table.csv")
    for name, found in {"members": sweep.members, "history": sweep.history}.items():
        saved = pd.read_csv(fixture / "run" / f"{name}.csv")
        pd.testing.assert_frame_equal(
            found[list(saved)].fillna(0), saved.fillna(0), check_dtype=False
        )
    rows = nnp.load_dataset(fixture / "table.csv", label="yield").test.y
    test = table[np.isin(table["yield"].astype(np.float32), rows)]
    for net, row in zip(sweep, sweep.members.itertuples(), strict=True):
        assert np.abs(net.predict(test) - test["yield"]).mean() == pytest.approx(
            row.test_mae, rel=1e-4
        )
        assert (net.steps, net.targets, net.input_spread.shape) == ([5], ("yield",), (4,))


def test_the_weights_open_without_nnprobe():
    entry = json.loads((FIXTURE / "run/manifest.json").read_text())["configurations"][1]
    arrays = safetensors.numpy.load_file(FIXTURE / "run" / entry["file"])
    expected = nnp.load(FIXTURE / "run").select(width=3).params["Dense_0"]["kernel"]
    assert_identical(arrays["params/Dense_0/kernel"], expected)


class Rewritten(Regularised):
    def __call__(self, x, train):
        return -super().__call__(x, train)


def test_a_users_module_loads_only_with_that_module(tmp_path):
    models = nnp.grid(Regularised, rate=[0.1, 0.5])
    sweep = train(blobs(), models, optax.adam(0.1, mu_dtype=jnp.bfloat16), snapshots="epochs")
    sweep.save(tmp_path)
    loaded = nnp.load(tmp_path, model=models)
    assert [stack.model.rate for stack in loaded.stacks] == [0.1, 0.5]
    assert_identical([s.members for s in loaded.stacks], [s.members for s in sweep.stacks])
    for model, message in (
        (None, "holds no code"),
        (nnp.MLP(5), "is another"),
        (Regularised(3, rate=0.1), "whose rate was 0.5"),
        (nnp.grid(Rewritten, rate=[0.1, 0.5]), "computes other answers"),
    ):
        with pytest.raises(nnp.RunError, match=message):
            nnp.load(tmp_path, model=model)


@pytest.mark.parametrize("pattern", ["weights/001-*", "manifest.json"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[:-20], lambda b: b"", lambda b: b.replace(b"2", b"3", 1)]
)
def test_a_damaged_file_is_named(run, pattern, damage):
    (path,) = run.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(nnp.RunError, match=f"{path.name} is damaged"):
        nnp.load(run)


def test_a_damaged_table_is_named_and_changes_no_result(run):
    (run / "members.csv").write_text("oops")
    with pytest.warns(UserWarning, match=r"members\.csv is damaged"):
        assert nnp.load(run).members.equals(nnp.load(FIXTURE / "run").members)


def test_a_newer_format_is_refused(run):
    manifest = json.loads((run / "manifest.json").read_text())
    (run / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(nnp.RunError, match=r"format version 99.*Upgrade"):
        nnp.load(run)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    nnp.load(FIXTURE / "run").save("~/copy")
    assert len(nnp.load(tmp_path / "copy")) == len(nnp.load("~/copy")) == 4


def test_saving_overwrites_nothing(run):
    with pytest.raises(nnp.RunError, match="already holds a run"):
        nnp.load(run).select(seed=0).save(run)
    assert len(nnp.load(run)) == 4


def test_a_long_history_is_thinned_in_the_csv_alone(run, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "_MOST_HISTORY_ROWS", 15)
    nnp.load(run).save(tmp_path / "copy")
    assert pd.read_csv(tmp_path / "copy/history.csv").epoch.unique().tolist() == [1, 4, 7, 10]
    assert len(nnp.load(tmp_path / "copy").history) == 40


def test_adding_to_a_run_replaces_only_what_it_wrote(tmp_path):
    train(blobs(), nnp.MLP(2), out=tmp_path)
    for name in ("figures/curves.png", "figures/samples.png", "report.html"):
        outputs.write(tmp_path, name, b"ours")
    theirs = ("figures/accuracy.png", "figures/samples.png", "members.csv")
    for name in theirs:
        (tmp_path / name).write_text("the user's")
    for seeds in (3, 4):
        with pytest.warns(UserWarning, match=r"members\.csv is not as nnprobe wrote it"):
            train(blobs(), nnp.MLP(2), seeds=seeds, out=tmp_path)
    assert {(tmp_path / name).read_text() for name in theirs} == {"the user's"}
    assert not any((tmp_path / name).exists() for name in ("figures/curves.png", "report.html"))
    assert len(pd.read_csv(tmp_path / "members-new.csv")) == len(nnp.load(tmp_path)) == 4
    assert pd.read_csv(tmp_path / "history.csv").seed.max() == 3


def test_a_run_in_format_2_carries_on_from_its_checkpoints(tmp_path):
    fixture = FIXTURE.with_name("format-2-stopped")
    run = shutil.copytree(fixture / "run", tmp_path / "run")
    data, earlier = nnp.load_dataset(fixture / "table.csv", label="effect"), nnp.load(run)
    saved = pd.read_csv(run / "members.csv")
    pd.testing.assert_frame_equal(earlier.members.fillna(0), saved.fillna(0), check_dtype=False)
    assert earlier.score(data).members.test_loss.tolist() == pytest.approx(saved.test_loss)

    optimizer = nnp.grid(optax.adam, learning_rate=0.1)
    sweep = train(data, nnp.MLP(3), optimizer, batch_size=10, patience=4, epochs=6, out=run)
    expected = pd.read_csv(fixture / "finished.csv").fillna(0)
    pd.testing.assert_frame_equal(sweep.members.fillna(0), expected, check_dtype=False, rtol=1e-3)
    assert nnp.load(run).members.equals(sweep.members)
    assert len(pd.read_csv(run / "members.csv")) == 2
