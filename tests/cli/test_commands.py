"""The commands, as a user types them."""

import contextlib
import io
import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from photos import photograph
from PIL import Image

import nnprobe as nnp
from nnprobe.cli import main, outputs, painter


@pytest.fixture
def nnprobe(monkeypatch, capsys):
    """Run a command here. Gives its exit status or message, and its standard output."""
    monkeypatch.setattr(painter, "running", lambda **_: contextlib.nullcontext())

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["nnprobe", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        run.errors = printed.err
        return ended.value.code, printed.out

    return run


@pytest.fixture
def undrawn(monkeypatch):
    """Leave out the figures and the report, which other tests draw."""
    monkeypatch.setattr(outputs, "write", lambda *_: None)


@pytest.mark.slow
def test_train_then_predict_on_the_embedded_digits(nnprobe, tmp_path):
    run = tmp_path / "run"
    rates = ["--learning-rate", "0,3e-3"]
    status, out = nnprobe(
        "train", "--width", 48, *rates, "--seeds", 3, "--epochs", 15, "--out", run
    )
    assert status == 0
    members = pd.read_csv(run / "members.csv")
    mean = members[members.learning_rate > 0].test_accuracy.mean()
    assert mean > 0.9
    assert f"{mean:.2%}" in out
    assert "95% interval" in out
    assert str(run / "figures") in out
    drawn = {path.stem for path in (run / "figures").glob("*.png")}
    assert drawn >= {"templates", "readout", "confusion", "exemplars", "mistakes", "consensus"}
    assert (run / "report.html").stat().st_size > 10_000
    manifest = json.loads((run / "manifest.json").read_text())
    assert manifest["configurations"][0]["settings"]["precision"] == "float32"

    assert nnp.load(run).best().steps == [0, 4, 16, 64, 256]

    x, y = nnp.load_dataset("mnist-5k").test
    sure = nnp.load(run).best().probabilities(x)
    rng, photos = np.random.default_rng(0), [tmp_path / f"{digit}.JPG" for digit in range(10)]
    for digit, path in enumerate(photos):
        photograph(x[np.argmax(sure[:, digit] * (y == digit)), ..., 0], rng).save(path)
    status, out = nnprobe("predict", run, *photos)
    assert status == 0
    for digit, line in enumerate(out.splitlines()):
        assert line.startswith(f"{photos[digit]}: {digit} (3 of 3 seeds")

    pd.DataFrame(x[:50].reshape(50, -1)).add_prefix("pixel").to_csv(tmp_path / "x.csv", index=False)
    answers = pd.read_csv(io.StringIO(nnprobe("predict", run, tmp_path / "x.csv")[1]))
    assert (answers["class"] == y[:50]).mean() > 0.8

    Image.new("RGB", (90, 90), "white").save(tmp_path / "blank.png")
    assert "Found no drawing" in nnprobe("predict", run, tmp_path / "blank.png")[0]
    assert (
        "width was 48, and is now 8"
        in nnprobe("train", "--width", 8, "--epochs", 15, "--out", run)[0]
    )


@pytest.mark.slow
def test_a_table_with_odd_names_and_its_report_after_the_data_moved(nnprobe, tmp_path):
    rng, names = np.random.default_rng(0), ["=cmd", "$5 & up$", "猫"]
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "$b$", "c"])
    table.assign(kind=names * 20).to_csv(tmp_path / "t.csv", index=False)
    run = tmp_path / "run"
    words = ["--label", "kind", "--model", "linear", "--seeds", 1, "--epochs", 3, "--validation", 0]
    assert nnprobe("train", tmp_path / "t.csv", *words, "--out", run)[0] == 0
    assert sorted(nnp.load(run).network().classes) == sorted(names)

    (run / "report.html").unlink()
    moved = (tmp_path / "t.csv").rename(tmp_path / "moved.csv")
    assert "--data" in nnprobe("report", run)[0]
    table[::-1].assign(kind=names * 20).to_csv(tmp_path / "other.csv", index=False)
    assert "not the data" in nnprobe("report", run, "--data", tmp_path / "other.csv")[0]
    assert nnprobe("report", run, "--data", moved)[0] == 0
    assert (run / "report.html").exists()


@pytest.mark.slow
def test_a_sweep_that_diverges_entirely_still_gets_its_table_and_report(nnprobe, tmp_path):
    words = ["--optimizer", "sgd", "--learning-rate", "1e38", "--epochs", 5, "--seeds", 2]
    status, out = nnprobe("train", "xor", *words, "--out", tmp_path)
    assert status == 0
    assert out.splitlines()[1].split() == ["32", "-", "-", "0", "2"]
    assert (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_a_study_of_size_noise_and_shift(nnprobe, tmp_path, undrawn):
    words = "--train-size 50 --label-noise 0,1 --shift 1 --steps 60 --patience 200 --seeds 2"
    more = "--batch-size full --snapshots 0,7 --chunk-size 1 --width 8 --learning-rate 0.01"
    assert nnprobe("train", *words.split(), *more.split(), "--out", tmp_path)[0] == 0
    sweep = nnp.load(tmp_path)
    assert set(sweep.axes) == {"train_size", "label_noise", "shift", "width"}
    clean, noisy = sweep.members.groupby("label_noise").validation_accuracy.mean()
    assert clean > 0.4 > 0.2 > noisy
    assert sweep.stacks[0].settings.data.examples["train"] == 50
    assert (sweep.history.step.max(), sweep.best().steps) == (60, [0, 7])


def flats(count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"ward": rng.choice(["N", "S"], count), "area": rng.uniform(1, 2, count)})
    return table.assign(**{"=price": 100 * table.area + 200 * (table.ward == "S")})


@pytest.mark.slow
@pytest.mark.parametrize("label", ["=price", "ward"])
def test_predict_answers_for_the_rows_of_a_table(nnprobe, tmp_path, undrawn, label):
    table, new, run = flats(100, 0), flats(6, 1), tmp_path / "run"
    table.loc[3, "area"] = None
    table.to_csv(tmp_path / "flats.csv", index=False)
    words = ["train", tmp_path / "flats.csv", "--seeds", 3, "--out", run, "--model", "linear"]
    offered = [line.split("  ")[1] for line in nnprobe(*words)[0].splitlines()[1:-1]]
    assert offered == ["--label ward", "--label area", "--label =price"]
    options = [
        *shlex.split(offered[0 if label == "ward" else 2]),
        "--learning-rate",
        0.05,
        "--steps",
        300,
    ]
    assert nnprobe(*words, *options)[0] == 0
    assert nnprobe.errors.count("Filled in 1 missing value") == 1

    path = tmp_path / "new.csv"
    new.drop(columns=label).iloc[:, ::-1].to_csv(path, index=False, sep=";", decimal=",")
    assert nnprobe("predict", run, path, "--out", tmp_path / "answers.csv") == (0, "")
    answers = pd.read_csv(tmp_path / "answers.csv")
    assert answers.row.tolist() == [2, 3, 4, 5, 6, 7]
    if label == "ward":
        assert (answers.ward.tolist(), set(answers.agreement)) == (new.ward.tolist(), {1})
    else:
        each = np.array([net.predict(new) for net in nnp.load(run)])
        assert answers["'=price"].tolist() == pytest.approx(new["=price"], abs=3)
        assert answers["'=price_sd"].tolist() == pytest.approx(each.std(0, ddof=1), abs=1e-3)
    assert "one of the inputs" in nnprobe("predict", run, path, "--out", path)[0]
    new[[label]].assign(rooms=2).to_csv(path, index=False)
    assert "lacks 2 of the columns" in nnprobe("predict", run, path)[0]


def test_a_planted_vote_on_rows_without_a_header(nnprobe, tmp_path):
    """Three thresholds on one input: 0.5, 1.5 and 2.5."""
    nets = [nnp.Network.from_weights([([1.0], -at)], classes=("-1", "1")) for at in (0.5, 1.5, 2.5)]
    nnp.Sweep.from_networks(nets).save(tmp_path / "run")
    (tmp_path / "new.txt").write_text("0\n1\n\n2\n3\n")
    status, out = nnprobe("predict", tmp_path / "run", tmp_path / "new.txt")
    assert status == 0
    assert [line.split(",")[:3] for line in out.splitlines()] == [
        ["row", "class", "agreement"],
        *(["1", "-1", "1.0"], ["2", "-1", "0.6667"], ["4", "1", "0.6667"], ["5", "1", "1.0"]),
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--width", "8;16"], "--width takes whole numbers"),
        (["--width", "0"], "width must be a whole number"),
        (["--learning-rate", "0,001"], "numbers such as 0.001"),
        (["--learning-rate", "nan"], "learning_rate must be a finite number"),
        (["--model", "forest"], "Choose from: mlp, linear, cnn"),
        (["--model", "linear", "--width", "8"], "takes no --width"),
        (["--optimizer", "newton", "--learning-rate", "1"], "Unknown optimizer 'newton'"),
        (["--label", "y"], "The option --label does not apply"),
        (["--batch-size", "all"], "whole numbers or full"),
        (["--snapshots", "often"], "--snapshots takes log, epochs"),
        (["--steps", "5", "--epochs", "5"], "either --epochs or --steps"),
        (["--train-size", "100,9000"], "there are 3,600 training examples"),
        (["--train-size", "100", "--validation", "0.2"], "Leave --validation out"),
        (["--label-noise", "20"], "from 0 to 1"),
        (["./no/such/folder"], "Found no file"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_folder(nnprobe, tmp_path, words, message):
    status, out = nnprobe("train", *words, "--out", tmp_path / "run")
    assert message in status
    assert not out
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import nnprobe.cli", ["jax", "numpy", "pandas"]),
        ("from nnprobe import train, load_dataset", ["matplotlib", "tensorflow_datasets"]),
        ("from nnprobe import confusion, consensus", ["matplotlib", "nnprobe.training"]),
    ],
)
def test_each_layer_imports_only_what_it_needs(code, absent):
    check = f"import sys; {code}; print([name for name in {absent} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"


MODULE = """
from flax import nnx

class Small(nnx.Module):
    def __init__(self, width, outputs, rngs):
        self.hidden = nnx.Linear(2, width, rngs=rngs)
        self.last = nnx.Linear(width, outputs, rngs=rngs)

    def __call__(self, x):
        return self.last(nnx.tanh(self.hidden(x)))
"""


def test_a_users_module_is_imported_only_when_it_is_named(nnprobe, undrawn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_models.py").write_text(MODULE)
    (tmp_path / "new.csv").write_text("0,1\n1,1\n")
    named = ["--model", "my_models:Small"]
    training = ["xor", "--width", 6, "--seeds", 3, "--steps", 200, "--learning-rate", 0.1]
    assert nnprobe("train", *training, *named, "--out", "run")[0] == 0
    del sys.modules["my_models"]
    for command in (["predict", "run", "new.csv"], ["report", "run"]):
        assert "--model package.module:Class" in nnprobe(*command)[0]
    assert "my_models" not in sys.modules
    assert nnprobe("report", "run", *named)[0] == 0
    answers = pd.read_csv(io.StringIO(nnprobe("predict", "run", "new.csv", *named)[1]))
    assert answers["class"].tolist() == [1, 0]
    assert "no attribute 'Big'" in nnprobe("report", "run", "--model", "my_models:Big")[0]


@pytest.mark.slow
def test_a_text_trains_a_transformer_and_gets_the_figures_of_heads(nnprobe, tmp_path):
    text, run = tmp_path / "menu.txt", tmp_path / "run"
    text.write_text('<thé> "$1$"\n' * 30, "cp1252")
    sizes = ["--context", 14, "--width", 4, "--depth", 1, "--heads", 2, "--seeds", 2, "--steps", 4]
    words = ["train", "--text", text, *sizes, "--out", run]
    assert "--encoding cp1252" in nnprobe(*words)[0]
    status, out = nnprobe(*words, "--encoding", "cp1252")
    assert status == 0 and "test loss" in out and "induction" in out and "0 of 2" in out
    net = nnp.load(run).network(seed=0)
    assert (net.model.heads, net.model.context) == (2, 14) and "é" in net.classes
    figures = sorted(path.stem for path in (run / "figures").iterdir())
    assert figures == ["accuracy", "attention", "curves", "head_scores"]
    assert outputs.data_of(nnp.load(run), None).classes == net.classes
    assert "nnp.generate" in nnprobe("predict", run, text)[0]
    assert "Leave DATA" in nnprobe(*words, "xor")[0]
    assert "--model transformer" in nnprobe("train", "xor", "--heads", 2, "--out", run)[0]
