"""What every contender trains: Adam, float32, and a data order of its own for each seed."""

import itertools
from typing import NamedTuple

import numpy as np

import nnprobe as nnp

FIVE_WIDTHS = (8, 16, 32, 64, 128)
EIGHT_RATES = tuple(1e-4 * 2 ** (step * 2 / 3) for step in range(8))
VOCABULARY = 23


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
ON_A_GPU = {
    "gpu-seeds": ON_A_CPU["seeds"]._replace(seeds=1024),
    "gpu-widths": ON_A_CPU["widths"]._replace(seeds=256, epochs=3),
}
# Seven kinds of work, whose ratios are summed up in one geometric mean.
KINDS = ("seeds", "cifar", "deep", "table", "small-table", "full-batch", "transformer")


def load(workload: Workload, sources: dict[str, str]) -> nnp.Dataset:
    """A workload's data. ``sources`` says where MNIST and CIFAR-10 are; the rest is made up."""
    data = nnp.load_dataset(sources[workload.data]) if workload.data in sources else _made(workload)
    if workload.examples in (None, len(data.train.y)):
        return data
    rows = np.arange(workload.examples) % len(data.train.y)
    return nnp.Dataset.from_arrays(data.train.x[rows], data.train.y[rows], test=data.test)


def operations(workload: Workload, examples: int, inputs: int, classes: int) -> tuple[int, int]:
    """Floating-point operations in the MLPs' products: to train on the examples, and to score them.

    Training takes three products for each layer, but the input needs no gradient.
    """
    first = sum(inputs * width for width in workload.widths)
    rest = sum(width * ((workload.depth - 1) * width + classes) for width in workload.widths)
    passes = 2 * examples * workload.epochs * workload.networks // len(workload.widths)
    return passes * (2 * first + 3 * rest), passes * (first + rest)


def _made(workload: Workload) -> nnp.Dataset:
    rng = np.random.default_rng(0)
    if workload.data == "pairs":  # Modular addition.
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
