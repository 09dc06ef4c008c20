"""What the command says about the data before it trains."""

from pathlib import Path

from nnprobe.data.dataset import Dataset
from nnprobe.notebooks import listed
from nnprobe.tasks.choosing import data_task


def describe(data: Dataset) -> str:
    """How the data was read, so that a wrong guess at a table's columns shows."""
    sizes = ", ".join(f"{len(split.y):,} {name}" for name, split in data.splits.items())
    if data.is_truth_table:
        sizes = f"a truth table of {len(data.train.y)} rows, scored on the rows that it trains on"
    kind = data_task(data).title
    lines = [f"{Path(data.source).name}: {sizes}; {kind}"]
    names = data.features if data.encoding is None else tuple(data.encoding.spans)
    if names is not None and (data.label or data.targets):
        role = "Label" if data.targets is None else "Target" + "s" * (len(data.targets) > 1)
        lines.append(f"{role}: {data.label or listed(data.targets)}. Features: {listed(names)}.")
    return "\n".join([*lines, *data.notes])
