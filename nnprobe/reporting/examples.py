"""The examples that the page refers to, as many of them as there is room for.

A position counts through the test split, and then on through the other `shown_splits`.
"""

import base64
import io
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nnprobe.data.dataset import Dataset, Split
from nnprobe.probes.network.samples import samples
from nnprobe.reporting.regression import MOST_TARGETS
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.choosing import data_task
from nnprobe.web.blocks import Exact, pack

_CHOICES, _CHOICES_OF_IMAGES = 18, 30
_SAMPLE_VALUES = 2**20
_WORTH_A_PREVIEW = 0.8  # Its size, as a share of the exact input's.
_LEAST_EXACT_SHARE = 0.2  # Of the room.
_PREVIEW_SIDE = 64
_MOST_PREVIEW_PIXELS = 12_000_000
_MOST_TRAINING_PIXELS, _MOST_TRAINING_VOTES = 5_000_000, 20_000_000


def shown_splits(sweep: Sweep, data: Dataset, classes: Sequence[str] | None) -> dict[str, Split]:
    """The test split, and then the others where their ``classes`` are cheap to check."""
    votes = len(data.train.y) * max(len(stack.members.seeds) for stack in sweep.stacks)
    is_cheap = votes <= _MOST_TRAINING_VOTES and (
        data.features or data.train.x.size <= _MOST_TRAINING_PIXELS
    )
    others = data.splits if classes and is_cheap and not data.is_truth_table else {}
    return {"test": data.test} | others


def choices(data: Dataset) -> np.ndarray:
    """The test positions offered for trying a network on, with the classes taking turns."""
    count = _CHOICES_OF_IMAGES if len(data.input_shape) > 1 else _CHOICES
    positions = samples(data, split="test", k=count).positions.T.ravel()
    return positions[positions >= 0][:count]


def by_need(first: np.ndarray, tree: Any, last: np.ndarray, count: int) -> np.ndarray:
    """The positions in ``first``, those most often early in a tree's lists, and ``last``."""
    need = np.zeros(count + 1)  # The last is for -1, which pads the lists.
    need[last] = 1e-9
    for positions in _lists(tree):
        np.add.at(need, positions, (np.indices(positions.shape)[-1] + 1.0) ** -3)
    need[first] = 0
    needed = np.argsort(-need[:-1], kind="stable")[: np.count_nonzero(need[:-1])]
    return np.concatenate([first, needed])


def exact_bytes(x: np.ndarray, wanted: np.ndarray) -> float:
    """About how much of the page one example's exact input takes."""
    some = _sample(x, wanted)
    return 1.03 * len(pack(Exact(x[some].reshape(len(some), -1)))) / len(some)


def examples(
    data: Dataset,
    splits: Mapping[str, Split],
    wanted: np.ndarray,
    room: int,
    image: tuple[int, ...] | None,
) -> str:
    """The block for the ``wanted`` positions, most needed first, in about ``room`` bytes.

    All have their labels. Where their inputs do not all fit, the first keep theirs exactly, and
    further images get a place on a JPEG sheet, which is for looking at and not for running.
    """

    def of_wanted(by_split: Mapping[str, Any]) -> np.ndarray:
        return np.concatenate([by_split[name] for name in splits])[wanted]

    x, task = np.concatenate([split.x for split in splits.values()]), data_task(data)
    y = of_wanted({name: task.labels(y, len(y)) for name, (_, y) in splits.items()})
    low, high = _range(x, is_image=image is not None)
    labels = Exact(y.reshape(len(y), -1)[:, :MOST_TARGETS])
    block: dict[str, Any] = {"positions": wanted, "labels": labels, "low": low, "high": high}
    if data.rows is not None:
        block["rows"] = of_wanted(data.rows)
    if data.row_names is not None:
        block["names"] = of_wanted(data.row_names).tolist()
    if data.gaps is not None:
        block["filled"] = of_wanted(data.gaps)
    if data.files is not None:
        root = os.path.commonpath([name for names in data.files.values() for name in names])
        block["files"] = [Path(name).relative_to(root).as_posix() for name in of_wanted(data.files)]
    room = max(room - len(pack(block)), 0)

    each = exact_bytes(x, wanted)
    exact = min(len(wanted), max(1, int(room / each)))
    if image is not None and exact < len(wanted):
        pictures, some = x.reshape(len(x), *image), _sample(x, wanted)
        preview = len(_sheet(pictures, some, (low, high), math.inf)["jpeg"]) / len(some)
        if preview < _WORTH_A_PREVIEW * each:
            # As many as can be exact while all the others have a preview.
            leaving_room = (room - preview * len(wanted)) / (each - preview)
            exact = max(1, int(leaving_room), int(_LEAST_EXACT_SHARE * exact))
            block["sheet"] = _sheet(pictures, wanted[exact:], (low, high), room - each * exact)
    block["inputs"] = Exact(x.reshape(len(x), -1)[wanted[:exact]])
    return pack(block)


def _lists(tree: Any) -> Iterator[np.ndarray]:
    """Every ranked list of test positions in a tree."""
    for name, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if name in ("exemplars", "strongest", "worst"):
            yield value
        elif name == "suspects":  # These are all on show at once.
            yield value[:, None]
        elif isinstance(value, dict | list):
            yield from _lists(value)


def _sample(x: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A few of the positions, enough to measure sizes on."""
    count = np.clip(_SAMPLE_VALUES // x[0].size, 16, 256)
    return wanted[:: len(wanted) // count + 1]


def _range(x: np.ndarray, *, is_image: bool) -> tuple[Any, Any]:
    """The values drawn as empty and as full: one pair for images, and one for each column."""
    if not is_image:
        return Exact(x.min(0)), Exact(x.max(0))
    if x.dtype == np.uint8:
        return 0, 255
    return (0, 1) if x.min() >= 0 and x.max() <= 1 else (float(x.min()), float(x.max()))


def _sheet(x: np.ndarray, wanted: np.ndarray, ends: tuple, room: float) -> dict[str, Any]:
    height, width, channels = x.shape[1:]
    shrink = min(1, _PREVIEW_SIDE / max(height, width))
    size = tuple(max(1, round(side * shrink)) for side in (width, height))
    cell = [8 * math.ceil(side / 8) for side in size]  # JPEG's blocks never span two pictures.
    count = min(len(wanted), _MOST_PREVIEW_PIXELS // math.prod(cell), 60_000)
    columns = min(count, 64)
    while True:
        sheet = Image.new("RGB", (columns * cell[0], max(1, math.ceil(count / columns)) * cell[1]))
        for at, position in enumerate(wanted[:count]):
            pixels = (x[position].astype(np.float32) - ends[0]) * 255 / (ends[1] - ends[0] or 1)
            pixels = pixels if channels == 3 else pixels.mean(-1)
            picture = Image.fromarray(pixels.round().astype(np.uint8)).resize((size[0], size[1]))
            sheet.paste(picture, (at % columns * cell[0], at // columns * cell[1]))
        file = io.BytesIO()
        sheet.save(file, "JPEG", quality=75, subsampling=0, optimize=True)
        text = base64.b64encode(file.getvalue()).decode()
        if len(text) <= room or not count:
            return {"jpeg": text, "count": count, "columns": columns, "size": size, "cell": cell}
        count = int(0.97 * count * max(room, 0) / len(text))
