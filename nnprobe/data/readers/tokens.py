"""The data sets of tokens that `load_dataset` knows, each with its options."""

from collections.abc import Sequence
from pathlib import Path

from nnprobe.checks import whole_number
from nnprobe.data import sequences
from nnprobe.data.arrays import RawData, Split
from nnprobe.data.dataset import Dataset


def read_text(
    path: Path,
    *,
    task: str = "tokens",
    context: int = 64,
    encoding: str = "utf-8",
    vocabulary: Sequence[str] | None = None,
) -> Dataset:
    """See `Dataset.from_text`. ``task`` is the option that chose this reader."""
    return _dataset(*sequences.text_windows(path, context, encoding, vocabulary))


def repeated_tokens(
    *, size: int = 20_000, context: int = 16, vocabulary: int | None = None, seed: int = 0
) -> RawData:
    """A task that only an induction head can solve. The vocabulary is twice the context."""
    vocabulary = 2 * whole_number("context", context, least=7) if vocabulary is None else vocabulary
    pairs = sequences.repeated_tokens(size, context, vocabulary, seed)
    return RawData(pairs, range(vocabulary), "tokens")


def modular_addition(*, modulus: int = 53, share: float = 0.5, seed: int = 0) -> Dataset:
    """The sum of two tokens, as in Nanda et al., "Progress measures for grokking"."""
    pairs = sequences.modular_addition(modulus, share, seed)
    return _dataset(pairs, tuple(map(str, range(modulus))))


def _dataset(pairs: sequences.Pairs, classes: tuple[str, ...]) -> Dataset:
    splits = {name: Split(*pair) for name, pair in pairs.items()}
    return Dataset(splits["train"], splits["test"], splits.get("validation"), classes)
