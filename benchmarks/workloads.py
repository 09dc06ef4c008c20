"""What every contender trains: Adam, float32, and a data order of its own for each seed."""

import itertools
from typing import NamedTuple

import numpy as np

import nnprobe as nnp

FIVE_WIDTHS = (8, 16, 32, 64, 128)
EIGHT_RATES = tuple(1e-4 * 2 ** (step * 2 / 3) for step in range(8))
VOCABULARY = 23
CHARACTERS, CONTEXT = 65, 64


class Workload(NamedTuple):
    """``seeds`` networks for each width and learning rate."""

    description: str
    widths: tuple[int, ...]
    seeds: int
    epochs: int
    data: str = "mnist"
    model: str = "mlp"
    depth: int = 1
    batch: int | None = 128  # None is the whole training split
    learning_rates: tuple[float, ...] = (1e-3,)
    examples: int | None = None  # None is the whole training split
    recipe: bool = False  # nanoGPT's AdamW, clipping and schedule in place of Adam

    @property
    def networks(self) -> int:
        return len(self.widths) * len(self.learning_rates) * self.seeds


class Outcome(NamedTuple):
    """Seconds of warm training, and the networks' mean test loss after it."""

    train_seconds: float
    loss: float
    tuning_seconds: float = 0.0  # spent on trying a way that proved slower


ON_A_CPU = {
    "widths": Workload("MNIST, widths 8 to 128, batch 128", FIVE_WIDTHS, 8, 2),
    "seeds": Workload("MNIST, width 16, batch 128", (16,), 16, 3),
    "cnn": Workload("MNIST, 8 and 16 filters of 5×5, batch 128", (8,), 4, 1, model="cnn"),
    "cifar": Workload(
        "20,000 CIFAR-10 images, width 64, batch 128", (64,), 8, 2, "cifar", examples=20_000
    ),
    "deep": Workload("MNIST, four layers of 64, batch 128", (64,), 8, 2, depth=4),
    "table": Workload(
        "8,192 rows of 16 features, two layers of 64, batch 32",
        (64,), 32, 8, "table", depth=2, batch=32,
    ),
    "small-table": Workload(
        "128 rows of 4 features, width 16, full batches", (16,), 8, 5000, "small-table", batch=None
    ),
    "full-batch": Workload(
        "512 pairs of tokens, an embedding and 64 units, full batches",
        (64,), 8, 1000, "pairs", "embedding", batch=None,
    ),
    "transformer": Workload(
        "8,192 sequences of 8 tokens, one block of width 32, batch 128",
        (32,), 8, 3, "sequences", "transformer",
    ),
    "rates": Workload(
        "MNIST, width 16, 8 learning rates, batch 128", (16,), 4, 3, learning_rates=EIGHT_RATES
    ),
}  # fmt: skip
# Kinds of model from today's papers, each for a few seconds. Their data is made up, without zeros.
RESEARCH = {
    "tanh-cnn": Workload(
        "12 and 24 filters of 3×3 with tanh and average pooling, batch 64",
        (12,), 8, 24, "images", "tanh-cnn", batch=64,
    ),
    "resnet": Workload(
        "three residual blocks from 16 filters, with strides and group norm, batch 32",
        (16,), 4, 8, "images", "resnet", depth=3, batch=32, examples=1024,
    ),
    "causal": Workload(
        "a causal transformer, two blocks of width 64, 64 tokens, AdamW, batch 16",
        (64,), 4, 12, "tokens", "gpt", depth=2, batch=16, examples=256, recipe=True,
    ),
    "vit": Workload(
        "a vision transformer, two blocks of width 48, 16 patches, batch 32",
        (48,), 4, 12, "images", "vit", depth=2, batch=32,
    ),
    "gru": Workload(
        "a GRU of 64 units, 64 tokens, batch 32", (64,), 4, 24, "tokens", "gru", batch=32,
        examples=512,
    ),
    "gated": Workload(
        "three residual blocks of width 96 with gates and RMS norm, batch 128",
        (96,), 8, 8, "table", "gated", depth=3,
    ),
    "wide": Workload(
        "two layers of 384 on 768 inputs, batch 128", (384,), 8, 24, "images", depth=2
    ),
}  # fmt: skip
NANOGPT = {
    "nanogpt": Workload(
        "100 steps of nanoGPT's recipe: four blocks of width 128, 64 characters, batch 12",
        (128,), 4, 1, "text", "gpt", depth=4, batch=12, examples=1200, recipe=True,
    )
}  # fmt: skip
ON_A_GPU = {
    "gpu-seeds": ON_A_CPU["seeds"]._replace(seeds=1024),
    "gpu-widths": ON_A_CPU["widths"]._replace(seeds=256, epochs=3),
}
ALL = ON_A_CPU | RESEARCH | NANOGPT | ON_A_GPU
# Seven kinds of work, whose ratios are summed up in one geometric mean.
KINDS = ("seeds", "cifar", "deep", "table", "small-table", "full-batch", "transformer")


def load(workload: Workload, sources: dict[str, str]) -> nnp.Dataset:
    """A workload's data. ``sources`` says where MNIST, CIFAR-10 and a text are, if given."""
    if (source := sources.get(workload.data)) is None:
        data = _made(workload)
    elif workload.data == "text":
        data = nnp.Dataset.from_text(source, CONTEXT)
    else:
        data = nnp.load_dataset(source)
    if workload.examples in (None, len(data.train.y)):
        return data
    rows, (x, y) = np.arange(workload.examples) % len(data.train.y), data.train
    test = tuple(part[:128] for part in data.test) if data.task == "tokens" else data.test
    return nnp.Dataset.from_arrays(
        x[rows], y[rows], test=test, task=data.task, classes=data.classes
    )


def steps(workload: Workload, data: nnp.Dataset) -> int:
    """Those of one network, without the short batches."""
    return workload.epochs * (len(data.train.y) // (workload.batch or len(data.train.y)))


def _made(workload: Workload) -> nnp.Dataset:
    rng = np.random.default_rng(0)
    if workload.data in ("tokens", "text"):  # Each token is a little above the one before.
        rows, tokens = 1200, rng.integers(4, size=(1328, CONTEXT + 1)).cumsum(axis=1) % CHARACTERS
        x, y = tokens[:, :-1], tokens[:, 1:]
        return nnp.Dataset.from_arrays(x[:rows], y[:rows], test=(x[rows:], y[rows:]), task="tokens")
    if workload.data == "images":  # Ten patterns under noise.
        rows, y = 2048, rng.integers(10, size=2048 + 256)
        x = rng.normal(size=(len(y), 16, 16, 3)) + rng.normal(size=(10, 16, 16, 3))[y] / 4
    elif workload.data == "pairs":  # Modular addition.
        rows = 512
        x = rng.permutation(list(itertools.product(range(VOCABULARY), repeat=2)))
        y = x.sum(axis=1) % VOCABULARY
    elif workload.data == "sequences":  # The first token says where the answer stands.
        rows = 8192
        x = rng.integers(VOCABULARY, size=(rows + 1024, 8))
        y = x[np.arange(len(x)), x[:, 0] % 8]
    else:  # Three classes with noisy, curved borders.
        rows, features = {"table": (8192, 16), "small-table": (128, 4)}[workload.data]
        x = rng.normal(size=(rows + 1024, features)).astype(np.float32)
        scores = np.tanh(x @ rng.normal(size=(features, 8))) @ rng.normal(size=(8, 3))
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return nnp.Dataset.from_arrays(x[:rows], y[:rows], test=(x[rows:], y[rows:]))
