"""Summers and Dinneen: does each source of chance alone spread the results as much as both?"""

import numpy as np
import optax
from experiment import Experiment, Row, cosine_adam, page, run
from matplotlib.axes import Axes

import nnprobe as nnp

OPTIMIZERS = {
    "decaying rate": nnp.grid(cosine_adam, learning_rate=3e-3),
    "constant rate": nnp.grid(optax.adam, learning_rate=3e-3),
}
# How far a network's twin is from it, in initialisation seeds and in order seeds.
TWINS = {"initialisation": (1, 0), "order": (0, 1), "both": (1, 1)}


def disagreements(sweep: nnp.Sweep, x: np.ndarray, offset: tuple[int, int]) -> list[float]:
    """The percentage of answers that differ, in pairs that share no seed with other pairs."""
    found = []
    for seed in range(0, sweep.members.init_seed.max(), 2):
        first = sweep.network(init_seed=seed, order_seed=seed)
        twin = sweep.network(init_seed=seed + offset[0], order_seed=seed + offset[1])
        found.append(100 * np.mean(first.predict(x) != twin.predict(x)))
    return found


def spreads(ex: Experiment, sweep: nnp.Sweep, name: str) -> list[Row]:
    """The standard deviation of test accuracy when one source varies, as a share of both's.

    With one source fixed, its own share of the variance goes, and the rest stays.
    """
    shares = nnp.variance(sweep)
    ex.add(Row(f"standard deviation (points), {name}", 100 * shares.std, count=len(sweep)))
    rows = []
    for varied, fixed in (("initialisation", "order"), ("order", "init")):
        gone = np.array([getattr(shares, fixed), shares.ci_high[fixed], shares.ci_low[fixed]])
        measure = f"spread against both's (%), {name}, {varied}"
        rows.append(ex.add(Row(measure, *100 * np.sqrt(1 - gone), count=len(sweep))))
    return rows


def bars(ax: Axes, rows: list[Row], side: int, label: str) -> None:
    mean, low, high = np.array([(row.mean, row.ci_low, row.ci_high) for row in rows]).T
    places, errors = np.arange(len(rows)) + 0.36 * (side - 0.5), np.abs([mean - low, high - mean])
    ax.bar(places, mean, 0.33, yerr=errors, error_kw={"linewidth": 0.8}, label=label)
    ax.set_xticks(range(len(rows)), list(TWINS)[: len(rows)])
    ax.set_xlabel("what varies")


def main(ex: Experiment, data: str | None) -> None:
    digits, count = ex.digits(data), ex.size(10, 4)
    sweep = ex.train(
        "crossed",
        digits,
        nnp.MLP(32),
        ex.size(OPTIMIZERS, {"constant rate": OPTIMIZERS["constant rate"]}),
        seeds=nnp.seeds(init=count, order=count),
        epochs=4,
    )
    figure = page(8.0, 3.4)
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    for side, name in enumerate(sweep.members.optimizer.unique()):
        crossed = sweep.select(optimizer=name)
        accuracy = crossed.summary().iloc[0][["mean", "ci_low", "ci_high", "std"]]
        ex.add(Row(f"test accuracy (%), {name}", *100 * accuracy, count=len(crossed)))
        bars(left, spreads(ex, crossed, name), side, name)
        differences = {kind: disagreements(crossed, digits.test.x, TWINS[kind]) for kind in TWINS}
        rows = [ex.record(f"disagreement (%), {name}, {k}", v) for k, v in differences.items()]
        bars(right, rows, side, name)
    left.set(ylabel="% of the spread when both vary", ylim=(0, 105))
    note = f"{count} × {count} crossed seeds, with 95% intervals."
    nnp.plot.heading(left, "Standard deviation of test accuracy", note)
    right.set(ylabel="test images answered differently (%)")
    right.margins(y=0.2)
    right.legend(ncols=2, loc="upper left")
    note = f"Mean and 95% interval, {count // 2} independent pairs."
    nnp.plot.heading(right, "Disagreement between two networks", note)
    ex.save("init_or_order", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
