"""How much of a saliency map is the seed's luck, and how much needs no training at all?"""

import numpy as np
import optax
from experiment import GREY, Experiment, Row, page, run
from matplotlib.axes import Axes

import nnprobe as nnp

METHODS = ("gradient", "integrated_gradients", "occlusion")
PAIRS = {"trained": "two trained seeds", "before training": "one seed, before and after training"}
COLUMNS = ("input", "seed 0", "seed 1", "mean", "untrained", "untrained,\nabsolute")


def draw_maps(ax: Axes, row: int, image: np.ndarray, maps: list[np.ndarray]) -> None:
    """An image and its maps, each on its own scale."""
    for column, values in enumerate([image.mean(-1), *(each.sum(-1) for each in maps)]):
        limit = np.quantile(np.abs(values), 0.995)
        style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit} if column else {"cmap": "gray"}
        ax.imshow(values, extent=(column - 0.47, column + 0.47, row + 0.47, row - 0.47), **style)


def main(ex: Experiment, data: str | None) -> None:
    digits, count = ex.digits(data), ex.size(12, 3)
    settings = {"seeds": count, "epochs": 10, "snapshots": [0]}
    sweep = ex.train("seeds", digits, nnp.MLP(64, depth=2), optax.adam(1e-3), **settings)
    ex.record("test accuracy (%)", 100 * sweep.members.test_accuracy)
    x, names = digits.test.x[: ex.size(256, 16)], [name.replace("_", "\n") for name in METHODS]
    figure, untrained = page(9.4, 3.1), sweep.network(seed=0).at(0)
    maps, *panels = figure.subplots(1, 3, width_ratios=(2.3, 1, 1))
    for row, method in enumerate(METHODS):
        found = nnp.attribution(sweep, x, method=method)
        before = nnp.attribution(untrained, x[:1], method=method, target=found.target[0]).values[0]
        seeds = found.values[:, 0]
        draw_maps(maps, row, x[0], [*seeds[:2], seeds.mean(0), before, np.abs(before)])
        for (pair, kind), ends in found.agreement.iterrows():
            mean = ex.add(Row(f"correlation, {method}, {kind}, {pair}", *ends, count=count)).mean
            if pair in PAIRS:
                place, colour = (row - 0.19, "C0") if pair == "trained" else (row + 0.19, GREY)
                ax, errors = panels[kind == "absolute"], np.abs(ends.to_numpy()[1:, None] - mean)
                label = PAIRS[pair] if (row, kind) == (0, "signed") else None
                bars = ax.barh(place, mean, 0.36, xerr=errors, color=colour, label=label)
                ax.bar_label(bars, fmt="{:.2f}", padding=2, size=7.5)
    maps.set(xlim=(-0.5, len(COLUMNS) - 0.5), ylim=(len(METHODS) - 0.5, -0.5), frame_on=False)
    maps.set_xticks(range(len(COLUMNS)), COLUMNS)
    maps.set_yticks(range(len(METHODS)), names)
    maps.tick_params(length=0)
    maps.set_anchor("N")
    nnp.plot.heading(maps, "Maps for one answer")
    for ax, title in zip(panels, ("Signed maps", "Absolute values"), strict=True):
        ax.set(xlim=(0, 1.12), ylim=(len(METHODS) - 0.5, -0.5), yticks=[], xlabel="correlation")
        nnp.plot.heading(ax, title)
    figure.legend(loc="outside lower right", ncols=2)
    ex.save("saliency", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
