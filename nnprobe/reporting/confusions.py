"""Confusion matrices, and the seeds' votes on each example."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from nnprobe.data.dataset import Split
from nnprobe.probes.network.confusion import Confusion, confusion_of
from nnprobe.probes.seeds.agreement import Agreement, agreement_of
from nnprobe.probes.shared.answers import Answers, answers
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep

_MOST_CLASSES_IN_GRID = 20
_PAIRS = 48
_EXEMPLARS = 12
_SUSPECTS = 48
_MOST_VOTERS = 64
_ANSWERS_ON_A_BALLOT = 6
_VOTES_AT_ONCE = 2**22


def confusions(
    stack: Stack, rows: Sequence[int], splits: Mapping[str, Split], *, by_seed: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The answers of all the seeds, and of the members in ``rows``, from one pass over the data.

    With ``by_seed``, the counts of every other seed are kept too.
    """
    sweep = Sweep([stack])
    by_split = [answers(sweep, x, "report", probabilities=True) for x, _ in splits.values()]
    agreements = [
        agreement_of(each, y) for each, (_, y) in zip(by_split, splits.values(), strict=True)
    ]
    given, y, embedded = by_split[0], agreements[0].y, stack.members.seeds[list(rows)]
    labels = splits["test"].y
    cells = _with_examples(given, labels)
    if by_seed and len(embedded) < len(given.seeds):
        accuracy = (given.predicted == y).mean(1)
        cells["bySeed"] = {
            "seeds": given.seeds,
            "counts": seed_counts(given.predicted, y, cells),
            "accuracy": accuracy,
        }
    members = (given.member(given.seeds.tolist().index(seed)) for seed in embedded)
    return (
        {"confusion": cells, "agreement": _votes(agreements, embedded)},
        [{"confusion": _with_examples(each, labels)} for each in members],
    )


def shown_cells(found: Confusion) -> dict[str, Any]:
    """Every cell of the confusion matrix, or with many classes the commonest mistakes."""
    size = len(found.classes)
    is_grid = size <= _MOST_CLASSES_IN_GRID
    if is_grid:
        actual, predicted = np.divmod(np.arange(size**2), size)
    else:
        actual, predicted = found.pairs[["actual", "predicted"]].to_numpy(int)[:_PAIRS].T
    return {"isGrid": is_grid, "actual": actual, "predicted": predicted, "totals": found.totals}


def seed_counts(
    predicted: Int[np.ndarray, "seed example"], y: np.ndarray, cells: dict[str, Any]
) -> Int[np.ndarray, "seed cell"]:
    """Each seed's count in the `shown_cells`."""
    size, count = len(cells["totals"]), len(cells["actual"])
    shown = pd.Index(cells["actual"] * size + cells["predicted"])
    first_of_row = np.asarray(y, int) * size
    positions = (shown.get_indexer(first_of_row + each) for each in predicted)
    return np.array([np.bincount(each[each >= 0], minlength=count) for each in positions])


def _with_examples(given: Answers, labels: np.ndarray) -> dict[str, Any]:
    found = confusion_of(given, labels, k=_EXEMPLARS, with_note=False)
    cells = shown_cells(found)
    count = len(cells["actual"])
    columns = found.cells[["count", "ci_low", "ci_high"]].to_numpy(float).T
    counts, low, high = _in_cells(columns, _positions(found.cells, cells), count, 0)
    top = found.answers[found.answers["rank"] < found.k]
    positions = _positions(top, cells)
    slots = np.where(positions >= 0, positions * found.k + top["rank"].to_numpy(), -1)

    def by_rank(column: str, empty: float) -> np.ndarray:
        values = _in_cells(top[column].to_numpy(), slots, count * found.k, empty)
        return values.reshape(count, found.k)

    return cells | {
        "seeds": found.seeds,
        "accuracy": found.accuracy,
        "counts": counts,
        "low": low,
        "high": high,
        "exemplars": by_rank("position", -1),
        "confidence": by_rank("confidence", 0),
        "votes": by_rank("votes", 0),
    }


def _positions(table: pd.DataFrame, cells: dict[str, Any]) -> Int[np.ndarray, " row"]:
    """For each row of a table, its position among the shown cells, or -1."""
    size = len(cells["totals"])
    shown = pd.Index(cells["actual"] * size + cells["predicted"])
    return shown.get_indexer(table.actual.to_numpy() * size + table.predicted.to_numpy())


def _in_cells(values: np.ndarray, positions: np.ndarray, count: int, empty: float) -> np.ndarray:
    """Scatter ``values`` to ``positions`` along the last axis. A position of -1 drops its value."""
    placed = np.full((*values.shape[:-1], count), empty, values.dtype)
    placed[..., positions[positions >= 0]] = values[..., positions >= 0]
    return placed


def _votes(by_split: Sequence[Agreement], embedded: np.ndarray) -> dict[str, Any]:
    """The agreement on the test split, which comes first, and the doubted labels of all splits.

    Single answers are kept for the ``voters``: all seeds, or of many the ``embedded``.
    """
    found, starts = by_split[0], np.cumsum([0, *(len(each.y) for each in by_split)])
    predictions = np.hstack([each.predictions for each in by_split])
    count = len(found.seeds)
    voters = np.isin(found.seeds, embedded) | (count <= _MOST_VOTERS)
    right = (predictions == np.hstack([each.y for each in by_split])).sum(0)
    tables = [each.table for each in by_split]
    table = pd.concat(
        each.assign(position=each.position + start)
        for each, start in zip(tables, starts, strict=False)
    )
    suspects = table.iloc[
        np.argsort(table.label_probability - table.probability, kind="stable")[:_SUSPECTS]
    ]
    classes, votes = _commonest(predictions, len(found.classes))
    ballots = {
        "classes": classes,
        "votes": votes,
        "right": right,
        "predictions": predictions[voters].T,
    }
    small = np.min_scalar_type(max(count, len(found.classes)))
    return {
        "seeds": count,
        "accuracy": found.accuracy.mean(),
        "ensembleAccuracy": found.ensemble_accuracy,
        "disagreement": found.disagreement,
        "std": found.noise.std,
        "samplingStd": found.noise.sampling_std,
        "missedBy": np.bincount(count - right[: len(found.y)], minlength=count + 1),
        "suspectCounts": [len(each) for each in tables],
        "suspects": suspects.position.to_numpy(),
        "suggested": np.hstack([each.ensemble for each in by_split])[suspects.position],
        "suspectVotes": suspects.votes.to_numpy(),
        "voters": found.seeds[voters],
        "ballots": {name: values.astype(small) for name, values in ballots.items()},
    }


def _commonest(predictions: Int[np.ndarray, "seed example"], size: int) -> np.ndarray:
    """Each example's commonest answers and their votes, as ``(2, example, rank)``."""
    parts, kept = [], min(_ANSWERS_ON_A_BALLOT, len(predictions), size)
    step = max(1, _VOTES_AT_ONCE // max(size, len(predictions)))
    for start in range(0, predictions.shape[1], step):
        some = predictions[:, start : start + step]
        codes = np.arange(some.shape[1])[None] * size + some
        votes = np.bincount(codes.ravel(), minlength=some.shape[1] * size).reshape(-1, size)
        classes = np.argsort(-votes, axis=1, kind="stable")[:, :kept]
        parts.append([classes.copy(), np.take_along_axis(votes, classes, 1)])
    return np.concatenate(parts, axis=1)
