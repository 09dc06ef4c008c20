"""A run's folder takes more work of the same kind, and nothing else."""

import errno
import os
import shutil

import filelock
import optax
import pytest
from plain import Regularised, assert_identical, blobs, train

import nnprobe as nnp
from nnprobe.backends import chunk_state, runner
from nnprobe.planning.plan import configurations
from nnprobe.planning.request import Request
from nnprobe.results.storage import outputs


def settings(**changes):
    return {
        "model": nnp.grid(nnp.MLP, width=[3]),
        "optimizer": optax.adam(1e-2),
        "batch_size": 45,
        "chunk_size": 1,
        **changes,
    }


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    train(blobs(), **settings(), out=folder)
    return folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


@pytest.fixture
def epochs_trained(monkeypatch):
    """The number of every epoch that a chunk trains. Each gets a call of its own."""
    seen, advance = [], chunk_state.ChunkState.advance

    def counted(self):
        every = self.loop.schedule.every
        seen.append(self.step // every)
        self.program.seconds_per_step = self.program.seconds_per_call / (every + 0.5)
        return advance(self)

    monkeypatch.setattr(chunk_state.ChunkState, "advance", counted)
    return seen


def test_with_everything_done_nothing_is_trained_or_written(run, epochs_trained):
    before = contents(run)
    spelled_out = optax.chain(optax.scale_by_adam(), optax.scale(-1e-2))
    sweep = train(blobs(), **settings(optimizer=spelled_out), out=run)
    assert sweep.members.equals(nnp.load(run).members)
    assert epochs_trained == []
    assert contents(run) == before


def test_more_seeds_widths_and_epochs_train_only_what_is_missing(run, epochs_trained):
    more = settings(model=nnp.grid(nnp.MLP, width=[2, 3]), seeds=3, epochs=3)
    train(blobs(), **more, out=run)
    assert sorted(epochs_trained) == [0] * 4 + [1] * 4 + [2] * 6
    grown, fresh = nnp.load(run), train(blobs(), **more)
    assert_identical([net.params for net in grown], [net.params for net in fresh])
    assert grown.members.equals(fresh.members)
    assert grown.history.equals(fresh.history)
    assert len(list(run.glob("weights/0*"))) == 2
    assert not (run / "checkpoints").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": blobs(seed=1)}, "the data differs"),
        ({"optimizer": optax.adam(1.0001e-2)}, "the optimizer computes something else"),
        ({"optimizer": optax.adam(optax.piecewise_constant_schedule(1e-2, {9999: 0.1}))}, "optim"),
        ({"model": nnp.MLP(4)}, "the model's width was 3, and is now 4"),
        ({"model": nnp.MLP(3, init="he")}, "initialiser was lecun, and is now he"),
        ({"model": Regularised(3)}, "the model was MLP, and is now Regularised"),
        ({"loss": "squared_error"}, "the loss was cross_entropy, and is now squared_error"),
        ({"batch_size": 44}, "batch_size was 45, and is now 44"),
        ({"validation": 0}, "validation was 0.1, and is now 0"),
        ({"scaling": "none"}, "the scaling differs"),
        ({"precision": "bfloat16"}, "precision was float32"),
        ({"epochs": 1}, "epochs was 2, and is now only 1"),
        ({"seeds": [0, 5]}, r"seeds that are now left out \(1\)"),
        ({"snapshots": [1]}, "snapshots differ"),
        ({"every": 1}, "every was 2, and is now 1"),
        ({"patience": 3}, "patience was None, and is now 3"),
        ({"augment": nnp.augmentation(noise=1)}, "augment was None, and is now augmentation"),
        ({"metrics": {"one": lambda params: 1}}, "metrics was None, and is now one"),
        ({"seeds": nnp.seeds(init=2)}, r"left out \(1\)"),
    ],
)
def test_a_different_run_is_refused_with_the_difference_named(run, changes, message):
    before = contents(run)
    with pytest.raises(nnp.RunError, match=message):
        train(**{"data": blobs(), **settings(**changes)}, out=run)
    assert contents(run) == before


def test_a_schedule_over_the_total_refuses_more_epochs_and_a_changed_loss_is_noticed(tmp_path):
    def cosine(total_steps):
        return optax.sgd(optax.cosine_decay_schedule(0.1, total_steps))

    def smoothed(amount):
        return lambda z, y: optax.softmax_cross_entropy_with_integer_labels(z * (1 - amount), y)

    train(blobs(), optimizer=cosine, loss=smoothed(0.1), out=tmp_path)
    assert train(blobs(), optimizer=cosine, loss=smoothed(0.1), out=tmp_path).timings["train"] == 0
    with pytest.raises(nnp.RunError, match="a schedule depends on total_steps"):
        train(blobs(), optimizer=cosine, loss=smoothed(0.1), epochs=3, out=tmp_path)
    with pytest.raises(nnp.RunError, match="the loss computes something else"):
        train(blobs(), optimizer=cosine, loss=smoothed(0.2), out=tmp_path)


def test_repeating_a_run_takes_on_new_names_and_restores_a_deleted_table(tmp_path):
    timings = train(blobs(), {"old": nnp.MLP(2)}, out=tmp_path).timings
    train(blobs(), {"new": nnp.MLP(2)}, out=tmp_path)
    assert nnp.load(tmp_path).members.model.tolist() == ["new"] * 2
    table = (tmp_path / "members.csv").read_text()
    (tmp_path / "members.csv").unlink()
    train(blobs(), {"new": nnp.MLP(2)}, out=tmp_path)
    assert (tmp_path / "members.csv").read_text() == table
    assert nnp.load(tmp_path).timings == timings


def test_a_folder_that_holds_something_else_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(nnp.RunError, match=r"holds thesis\.tex"):
        train(blobs(), out=tmp_path)
    with pytest.raises(nnp.RunError, match="Cannot use"):
        train(blobs(), out=tmp_path / "thesis.tex")
    (tmp_path / "manifest.json").write_text('{"name": "my web app"}')
    with pytest.raises(nnp.RunError, match="another program's"):
        train(blobs(), out=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["manifest.json", "thesis.tex"]


def test_a_second_writer_is_refused(run):
    with filelock.FileLock(run / ".lock"), pytest.raises(nnp.RunError, match="Another process"):
        train(blobs(), **settings(seeds=3), out=run)


@pytest.mark.slow
def test_after_a_full_disk_it_carries_on_in_the_same_chunks(tmp_path, monkeypatch, epochs_trained):
    request = {"model": Regularised(3), "seeds": 7, "epochs": 6, "batch_size": 45}
    request |= {"snapshots": [0, 4, 12]}
    whole = train(blobs(), **request, chunk_size=3)
    writes = iter(range(12))

    def fsync(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr(runner, "_SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(runner, "_TRAINING_PER_SAVING", 0)
        with pytest.raises(nnp.RunError, match="No space left"):
            train(blobs(), **request, chunk_size=3, out=tmp_path / "run")
    with pytest.raises(nnp.RunError, match="unfinished"):
        nnp.load(tmp_path / "run")

    damaged = shutil.copytree(tmp_path / "run", tmp_path / "damaged")
    checkpoint = next(damaged.glob("checkpoints/*"))
    checkpoint.write_bytes(checkpoint.read_bytes()[:-4])
    with pytest.raises(nnp.RunError, match=f"{checkpoint.name} is damaged"):
        train(blobs(), **request, out=damaged)

    epochs_trained.clear()
    resumed = train(blobs(), **request, out=tmp_path / "run")
    assert len(epochs_trained) == 3 * 6 - 10  # The manifest and the learned examples took two.
    assert_identical(resumed.stacks[0].members, whole.stacks[0].members)


def test_adding_a_batch_size_leaves_the_default_length_and_the_members_alone(tmp_path):
    request = {"model": nnp.MLP(depth=0), "epochs": None, "seeds": 1, "out": tmp_path}
    first = train(blobs(), batch_size=[10], **request)
    second = train(blobs(), batch_size=[10, 90], **request)
    assert second.history.groupby("batch_size").epoch.max().tolist() == [223, 223]
    assert_identical(second.select(batch_size=10).stacks[0].members, first.stacks[0].members)


def test_an_extended_run_keeps_no_picture_of_what_it_was_but_the_users_own(run):
    (run / "figures").mkdir()
    names = ["report.html", "figures/templates.png", "figures/mine.png"]
    for name in names[:2]:
        outputs.write(run, name, b"earlier")
    (run / names[2]).write_text("earlier")
    train(blobs(), **settings(), out=run)
    assert all((run / name).exists() for name in names)
    train(blobs(), **settings(seeds=3), out=run)
    assert [(run / name).exists() for name in names] == [False, False, True]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_a_study_that_ends_inside_a_row_is_extended_bit_for_bit(tmp_path, backend):
    request = {
        "model": Regularised(3),
        "optimizer": optax.contrib.schedule_free_adamw(0.3),
        "seeds": nnp.seeds(init=2, order=2),
        "augment": nnp.augmentation(noise=0.1),
        "metrics": {"norm": lambda params: optax.tree.norm(params)},
        "patience": 3,
        "batch_size": 45,
        "epochs": None,
        "every": 4,
        "chunk_size": 2,
        "backend": backend,
    }
    assert train(blobs(), **request, steps=18, out=tmp_path).history.step.max() == 18
    extended, whole = (
        train(blobs(), **request, steps=80, out=tmp_path),
        train(blobs(), **request, steps=80),
    )
    assert 18 < whole.members.stopped_step.max() < 80
    assert extended.history.equals(whole.history)
    assert extended.members.equals(whole.members)
    assert_identical(nnp.load(tmp_path, model=Regularised(3)).params, whole.params)


def test_more_steps_keep_the_rows_where_they_were(tmp_path):
    request = {"model": nnp.MLP(depth=0), "epochs": None, "out": tmp_path}
    train(blobs(), steps=200, **request)
    assert train(blobs(), steps=400, **request).stacks[0].steps.tolist() == list(range(2, 401, 2))


def test_on_an_axis_each_length_stays_a_configuration_of_its_own(tmp_path):
    request = {"model": nnp.MLP(depth=0), "out": tmp_path}
    train(blobs(), steps=[200], **request)
    assert [s.settings.every for s in train(blobs(), steps=[200, 400], **request).stacks] == [
        2,
        4,
    ]
    with pytest.raises(nnp.RunError, match="members with 200 steps, which are now left out"):
        train(blobs(), steps=[400], every=2, **request)


def test_a_derived_sweep_takes_no_training(run, tmp_path):
    nnp.load(run).map(lambda net: net).save(tmp_path / "mapped")
    with pytest.raises(nnp.RunError, match="not from train"):
        train(blobs(), **settings(), out=tmp_path / "mapped")


def test_what_is_added_trains_as_long_as_the_saved_members_did():
    data = blobs(200)
    first = Request(nnp.grid(data.subset, size=[20]), steps=700)
    saved = [each.settings for each in configurations(first)]
    sizes = nnp.grid(data.subset, size=[20, 100])
    for steps, expected in ((None, 700), (3000, 3000)):
        found = configurations(Request(sizes, batch_size=[128, 8], steps=steps), saved)
        assert {(each.steps, each.every) for each in found} == {(expected, 7)}
