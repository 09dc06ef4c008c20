"""A run that 0.2.0 left unfinished carries on."""

import shutil
from pathlib import Path

import optax
from plain import assert_close, blobs, train

import nnprobe as nnp
from nnprobe.backends.chunk_state import ChunkState

FIXTURE = Path(__file__).parents[1] / "results/format-2-diverged/run"


def sweep(seeds, **options):
    optimizers = nnp.grid(optax.sgd, learning_rate=[1e30, 0.1])
    settings = {"seeds": seeds, "epochs": 5, "batch_size": 45, "chunk_size": 4, "snapshots": [1, 6]}
    return train(blobs(), nnp.MLP(4), optimizers, **settings, **options)


def test_checkpoints_of_format_2_resume_beside_a_new_seed(tmp_path, monkeypatch):
    whole, advance, first_steps = sweep(3), ChunkState.advance, set()

    def noting(self):
        first_steps.add(self.chunk.steps_done)
        return advance(self)

    monkeypatch.setattr(ChunkState, "advance", noting)
    resumed = sweep(3, out=shutil.copytree(FIXTURE, tmp_path / "run"))
    assert first_steps > {0}
    assert resumed.members.status.tolist() == ["diverged"] * 3 + ["ok"] * 3
    found, expected = (each.select(learning_rate=0.1) for each in (resumed, whole))
    assert_close(found.params, expected.params)
    assert_close(found.history.train_loss.to_numpy(), expected.history.train_loss.to_numpy())
