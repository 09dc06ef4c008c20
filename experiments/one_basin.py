"""Frankle et al.: do networks that fork after a few shared steps stay linearly connected?"""

import matplotlib as mpl
import numpy as np
import optax
from experiment import GREY, Experiment, band, page, run, ticks

import nnprobe as nnp

POSITIONS = np.linspace(0, 1, 9)


def errors_between(a: nnp.Network, b: nnp.Network, test: nnp.Split) -> np.ndarray:
    return 100 * (1 - nnp.barrier(a, b, *test, points=len(POSITIONS)).accuracy)


def heights(paths: np.ndarray) -> np.ndarray:
    """Frankle et al.'s barrier: the highest error on each line, less the mean of its ends."""
    return paths.max(1) - paths[:, [0, -1]].mean(1)


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data)
    depths, forks = ex.size([1, 6], [3]), ex.size([0, 4, 16, 64, 256, 1024], [0, 256])
    seeds, steps = ex.size(8, 2), ex.size(4000, 300)
    trunks = ex.train(
        "trunks",
        digits,
        nnp.grid(nnp.MLP, width=32, depth=depths, init="he"),
        optax.sgd(0.1),  # It has no state, so a snapshot is all that a fork needs.
        seeds=seeds,
        batch_size=32,
        steps=forks[-1],
        every=forks[-1],
        snapshots=forks,
    )
    branches = ex.train(
        "branches",
        digits,
        start=nnp.concat({fork: trunks.at(fork) for fork in forks}, "fork"),
        seeds=nnp.seeds(order=[100, 101]),
        steps=steps,
        every=steps,
    )

    figure = page(8.0, 3.4)
    lines, barriers = figure.subplots(1, 2)
    test = nnp.Split(digits.test.x[:2000], digits.test.y[:2000])
    for colour, depth in enumerate(depths):
        rows = []
        for fork, shade in zip(forks, np.linspace(0, 0.85, len(forks)), strict=True):
            own = branches.select(depth=depth, fork=fork)
            pairs = [own.select(init_seed=seed) for seed in range(seeds)]
            paths = np.array([errors_between(*pair, test) for pair in pairs])
            rows.append(ex.record(f"barrier (points), depth {depth}, fork {fork}", heights(paths)))
            if depth == depths[-1]:
                style = {"color": mpl.colormaps["viridis"](shade), "label": f"{fork:,}"}
                lines.plot(POSITIONS, paths.mean(0), **style)
        name = f"{depth} hidden layer{'s' * (depth > 1)}"
        band(barriers, forks, rows, color=f"C{colour}", label=name)
        strangers = list(own.select(order_seed=100))
        pairs = zip(strangers[::2], strangers[1::2], strict=True)
        paths = np.array([errors_between(*pair, test) for pair in pairs])
        ex.record(f"barrier (points), depth {depth}, other initialisation", heights(paths))
    lines.set(xlabel="position between the two networks", ylabel="test error (%)")
    lines.legend(title="shared steps")
    nnp.plot.heading(lines, "On the line between two forks", f"{name}; mean of {seeds} pairs.")
    barriers.axhline(0, color=GREY, linewidth=0.6)
    barriers.set_xscale("symlog", linthresh=4, linscale=0.55)
    barriers.set(
        xlabel="shared steps", ylabel="barrier (points of error)", xlim=(-1, 1.5 * forks[-1])
    )
    ticks(barriers.xaxis, forks)
    barriers.legend()
    nnp.plot.heading(barriers, "The barrier's height", f"Mean and 95% interval, {seeds} pairs.")
    ex.save("one_basin", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
