"""A sweep's answers for new images and rows, by the vote of its best configuration's seeds."""

import contextlib
import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nnprobe.data.inputs import read_inputs
from nnprobe.data.readers.images import is_image
from nnprobe.data.readers.new_rows import read_new_rows
from nnprobe.data.readers.table_files import Format
from nnprobe.errors import NnprobeError
from nnprobe.results.sweep import Sweep
from nnprobe.results.tables import to_csv
from nnprobe.tasks.outputs import class_scores, decide

_TABLES = (".csv", ".tsv", ".txt", ".gz", ".xls", ".xlsx", ".parquet")


@dataclasses.dataclass(frozen=True)
class Votes:
    """For each example and class, how many seeds chose it, and their mean probability for it."""

    counts: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(cls, voters: Sweep, x: np.ndarray) -> "Votes":
        """Ask every seed."""
        logits, output = voters.logits(x), voters.stacks[0].output
        confidence = class_scores(logits, output).mean(0)
        counts = np.zeros(confidence.shape, int)
        for choices in decide(logits, output):
            counts[np.arange(len(x)), choices] += 1
        return cls(counts, confidence)

    @property
    def ranking(self) -> np.ndarray:
        """Each example's classes from the most votes down. Confidence breaks a tie."""
        return np.lexsort((-self.confidence, -self.counts))


def predict(sweep: Sweep, paths: Sequence[Path], given: Format, out: Path | None) -> None:
    """Print a line for each image. Answers for tables, and all that go to ``out``, are CSV."""
    if len(sweep.stacks[0].prototype.adapter.output_shape) == 2:
        raise NnprobeError(
            "predict gives one answer for each image or row, but this run has one at each position "
            "of a sequence. In Python, nnp.generate(nnp.load(DIR).best(), tokens, 100) continues "
            "a sequence, and a data set's encode and decode convert a text."
        )
    voters = _voters(sweep)
    (stack,) = voters.stacks
    net = stack.prototype
    inputs = [path for path in paths if out and out.exists() and path.exists()]
    if out is not None and any(map(out.samefile, inputs)):
        raise NnprobeError(f"{out} is one of the inputs. Choose another file for --out.")

    takes_images = len(net.input_shape) == 3
    if takes_images and not all(path.suffix.lower() in _TABLES for path in paths):
        x = read_inputs(
            paths, net.input_shape, style=stack.settings.data.style if stack.settings else None
        )
        if out is None and net.task.classes:
            _print_votes(voters, paths, x)
            return
        table = _answers(voters, x, {"file": list(map(str, paths))})
    else:
        parts = []
        for path in paths:
            if is_image(path):
                raise NnprobeError(f"{path} is an image, but this run takes the rows of a table.")
            x, rows = read_new_rows(path, given, net.input_shape, net.features, net.encoding)
            place = {"file": str(path)} if len(paths) > 1 else {}
            parts.append(_answers(voters, x, place | {"row": rows}))
        table = pd.concat(parts, ignore_index=True)
    if out is None:
        print(to_csv(table), end="")
    else:
        out.write_text(to_csv(table), encoding="utf-8")
        print(f"Wrote {len(table):,} answers of {len(voters)} seeds to {out}", file=sys.stderr)


def _voters(sweep: Sweep) -> Sweep:
    """The members of the best configuration that did not diverge."""
    if len(sweep.stacks) > 1:
        sweep = sweep.best_configuration()
        place = ", ".join(f"{name} {value}" for name, value in sweep.stacks[0].axes.items())
        print(f"Voting with the seeds of the best configuration: {place}", file=sys.stderr)
    diverged = sweep.stacks[0].members.diverged
    if diverged.all():
        raise NnprobeError("Every member diverged, so none can answer. Lower the learning rate.")
    if diverged.any():
        print(f"{diverged.sum()} of {len(sweep)} seeds diverged and do not vote.", file=sys.stderr)
    return sweep.select(status="ok")


def _print_votes(voters: Sweep, paths: Sequence[Path], x: np.ndarray) -> None:
    votes, classes = Votes.of(voters, x), voters.stacks[0].classes or ()
    for index, (path, ranking) in enumerate(zip(paths, votes.ranking, strict=True)):
        counts = votes.counts[index]
        first, *rest = [c for c in ranking if counts[c]]
        others = "".join(f"; {counts[c]} for {classes[c]}" for c in rest)
        print(
            f"{path}: {classes[first]} ({counts[first]} of {len(voters)} seeds{others}; "
            f"mean confidence {votes.confidence[index, first]:.2f})"
        )


def _answers(voters: Sweep, x: np.ndarray, origin: dict[str, Any]) -> pd.DataFrame:
    """The winning class and its share of the votes, or each target's mean and deviation."""
    net, columns = voters.stacks[0].prototype, list(origin.items())
    if net.task.targets:
        values = np.stack([net.answers(logits) for logits in voters.logits(x)])
        for index, name in enumerate(net.task.targets):
            answers = pd.DataFrame(values[..., index])
            columns += [(name, answers.mean()), (f"{name}_sd", answers.std())]
    else:
        votes = Votes.of(voters, x)
        won = np.arange(len(x)), votes.ranking[:, 0]
        columns += [
            (
                (net.encoding and net.encoding.label) or "class",
                _as_typed(net.task.class_names("A vote"))[won[1]],
            ),
            ("agreement", (votes.counts[won] / len(voters)).round(4)),
            ("confidence", votes.confidence[won].round(4)),
        ]
    table: dict[str, Any] = {}
    for name, cells in columns:
        while name in table:  # A label may be called "row".
            name += "_"
        table[name] = cells
    return pd.DataFrame(table)


def _as_typed(classes: Sequence[str]) -> np.ndarray:
    """Whole numbers as numbers, so that -1 is not guarded as a formula."""
    with contextlib.suppress(ValueError):
        if all(str(int(name)) == name for name in classes):
            return np.array([int(name) for name in classes])
    return np.array(classes, object)
