"""What the experiments share: their arguments, their saved runs, their table and their figures."""

import argparse
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optax
import pandas as pd
import scipy.stats
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

import nnprobe as nnp

GREY = "#667085"


class Row(NamedTuple):
    """One line of an experiment's table: a mean over ``count`` seeds, with its 95% interval."""

    measure: str
    mean: float
    ci_low: float = np.nan
    ci_high: float = np.nan
    std: float = np.nan
    count: int = 1
    published: float = np.nan


LABEL_HELP = "a table's label, by name or number (default: the column with a label's name)"


@dataclass
class Experiment:
    """One run of a script. All that it writes goes into ``out``."""

    out: Path
    quick: bool
    rows: list[Row] = field(default_factory=list)

    def size(self, full: Any, quick: Any) -> Any:
        """A setting for the full experiment, and its stand-in for ``--quick``."""
        return quick if self.quick else full

    def digits(self, source: str | None) -> nnp.Dataset:
        """The data given, else MNIST, or the embedded part of it in a quick run."""
        return _images(source or self.size("mnist", "mnist-5k"))

    def photos(self, source: str | None) -> nnp.Dataset:
        """The data given, else CIFAR-10, or in a quick run digits of which 0 and 8 lie on blue."""
        if source or not self.quick:
            return _images(source or "cifar10")
        painted = []
        for x, y in nnp.load_dataset("mnist-5k").splits.values():
            ground = np.where(np.isin(y, [0, 8])[:, None], [0, 60, 160], [60, 60, 60])
            painted.append((np.maximum(x, ground[:, None, None].astype(np.uint8)), y))
        return nnp.Dataset.from_arrays(*painted[0], test=painted[-1])

    def train(self, name: str, *arguments: Any, **settings: Any) -> nnp.Sweep:
        """`nnp.train`, saved under ``name`` so that a second run only draws."""
        return nnp.train(*arguments, out=self.out / "sweeps" / name, **settings)

    def record(self, measure: str, values: ArrayLike, published: float = np.nan) -> Row:
        """A row for a value of each seed. A percentage's interval stays between 0 and 100."""
        values = np.atleast_1d(np.asarray(values, float))
        bounds = (0, 100) if "(%)" in measure else (-np.inf, np.inf)
        mean, std, low, high = map(float, nnp.interval(values, bounds=bounds))
        return self.add(Row(measure, mean, low, high, std, np.isfinite(values).sum(), published))

    def record_share(self, measure: str, hits: ArrayLike) -> Row:
        """A row for the percentage of seeds that hit, with its exact interval."""
        test = scipy.stats.binomtest(int(np.sum(hits)), np.size(hits))
        mean, low, high = (100 * share for share in (test.statistic, *test.proportion_ci()))
        return self.add(Row(measure, mean, low, high, count=test.n))

    def record_recurrence(self, measure: str, overall: Any) -> Row:
        """A row for one of a consensus's figures over all references, such as ``overall``."""
        percentages = (100 * share for share in (overall.mean, overall.ci_low, overall.ci_high))
        return self.add(Row(measure, *percentages, count=len(overall.per_reference)))

    def add(self, row: Row) -> Row:
        """Put a row in the table."""
        self.rows.append(row)
        return row

    def save(self, name: str, figure: Figure) -> None:
        """Write ``name.png``."""
        figure.savefig(self.out / f"{name}.png", bbox_inches="tight", pad_inches=0.1)


def run(main: Callable[..., None], **sources: str) -> None:
    """Read the command line, call ``main`` with it, and write the table.

    ``sources`` names and describes the script's data arguments.
    """
    script = Path(inspect.getfile(main)).stem
    parser = argparse.ArgumentParser(description=main.__globals__["__doc__"])
    for name, meaning in sources.items():
        parser.add_argument(name, nargs="?", help=meaning)
    parser.add_argument("--out", type=Path, help=f"the folder to write (default: runs/{script})")
    parser.add_argument("--quick", action="store_true", help="a small trial, with no download")
    options = vars(parser.parse_args())
    quick = options.pop("quick")
    experiment = Experiment(options.pop("out") or Path("runs", script + "-quick" * quick), quick)
    try:
        with nnp.plot.styled():
            main(experiment, **options)
    except nnp.NnprobeError as error:
        sys.exit(f"{script}: {error}")
    table = pd.DataFrame(experiment.rows)
    table.to_csv(experiment.out / "table.csv", index=False)
    print(table.to_string(index=False, na_rep="", float_format="{:.5g}".format))
    print(f"The table and the figures are in {experiment.out}.", file=sys.stderr)


def require(holds: Any, what: str, data: nnp.Dataset) -> None:
    """Refuse data that does not suit an experiment, before anything is trained."""
    if not holds:
        raise nnp.DataError(f"This experiment needs {what}, but got {data}.")


def _images(source: str) -> nnp.Dataset:
    data = nnp.load_dataset(source)
    are_pixels = data.train.x.dtype == np.uint8 and data.input_shape[2:] in ((1,), (3,))
    require(are_pixels and data.classes, "images with classes and pixels from 0 to 255", data)
    return data


def points(source: str, **options: Any) -> nnp.Dataset:
    """Data that can be drawn in the plane, and that one output unit can answer."""
    data = nnp.load_dataset(source, **options)
    suits = data.input_shape == (2,) and len(data.classes or ()) == 2
    require(suits, "two inputs and two classes", data)
    return data


def cosine_adam(learning_rate: float, total_steps: int) -> optax.GradientTransformation:
    """Plain Adam, with a learning rate that falls to zero along half a cosine."""
    return optax.adam(optax.cosine_decay_schedule(learning_rate, total_steps))


def cosine_adam_l2(
    learning_rate: float, l2: float, total_steps: int
) -> optax.GradientTransformation:
    """`nnp.adam_l2`, with the same decay."""
    return nnp.adam_l2(optax.cosine_decay_schedule(learning_rate, total_steps), l2)


def page(width: float, height: float) -> Figure:
    """An empty figure of this size in inches."""
    return Figure((width, height), dpi=150, layout="constrained")


def band(ax: Axes, x: ArrayLike, rows: Sequence[Row], **style: Any) -> None:
    """A line through the rows' means, in a band of their intervals."""
    mean, low, high = np.array([(row.mean, row.ci_low, row.ci_high) for row in rows]).T
    (line,) = ax.plot(x, mean, **{"marker": "o", "markersize": 3, **style})
    ax.fill_between(x, low, high, color=line.get_color(), alpha=0.18, linewidth=0)


def ticks(axis: Axis, values: Sequence[float], form: str = "{:,g}") -> None:
    """Mark just these values on an axis, in plain figures."""
    axis.set_ticks(values, [form.format(value) for value in values])
    axis.set_ticks([], minor=True)


def strip(ax: Axes, images: np.ndarray, names: Any = (), *, signed: bool = True) -> None:
    """Images side by side on one scale: weights about zero, or else pixels from 0 to 255."""
    limit = np.quantile(np.abs(images), 0.995)
    shades = np.clip(0.5 + images / (2 * limit) if signed else images / 255, 0, 1)
    half = 0.47 if images.shape[1] > 8 else 0.4  # Coarse images run together without a wide gap.
    for place, image in enumerate(shades):
        edges = (place - half, place + half, half, -half)
        ax.imshow(image, "RdBu_r" if signed else "gray", vmin=0, vmax=1, extent=edges)
    ax.set(xlim=(-0.5, len(images) - 0.5), ylim=(0.5, -0.5), yticks=[], frame_on=False)
    ax.set_xticks(range(len(names)), names)
    ax.tick_params(length=0)
