"""Do more layers help, do convolutions, and what becomes of a CNN's 3×3 filters?"""

from typing import Any

import numpy as np
from experiment import Experiment, cosine_adam_l2, page, run, strip
from matplotlib.axes import Axes

import nnprobe as nnp

RAMPS = np.mgrid[-1:2, -1:2] / np.sqrt(6)  # Dark to light, downwards and across. Of length 1.


def edge_share(filters: np.ndarray) -> float:
    """The share of the squared weights that lies along the ramps: 2/9 for random filters."""
    return np.square(np.einsum("rij,fijc->rfc", RAMPS, filters)).sum() / np.square(filters).sum()


def fit(
    ex: Experiment, name: str, data: nnp.Dataset, model: Any, recipe: tuple, seeds: int
) -> nnp.Sweep:
    """Train by a recipe: the learning rate, the L2 weight and the epochs."""
    learning_rate, l2, epochs = recipe
    optimizer = nnp.grid(cosine_adam_l2, learning_rate=learning_rate, l2=l2)
    settings = {"seeds": ex.size(seeds, 2), "epochs": ex.size(epochs, 1), "snapshots": [0]}
    return ex.train(name, data, model, optimizer, **settings)


def train(ex: Experiment, name: str, data: nnp.Dataset, recipes: dict) -> nnp.Sweep:
    """Both kinds of network at each depth, joined along the axis ``model``."""
    models = {
        "MLP": nnp.grid(nnp.MLP, width=32, depth=ex.size([0, 1, 2, 4, 8, 16], [1]), init="he"),
        "CNN": nnp.grid(nnp.CNN, width=8, depth=ex.size([1, 2, 3], [1]), kernel_size=3),
    }
    sweeps = {
        kind: fit(ex, f"{name}-{kind}", data, models[kind], recipe, seeds=4)
        for kind, recipe in recipes.items()
    }
    return nnp.concat(sweeps, "model")


def draw_accuracy(ex: Experiment, name: str, sweep: nnp.Sweep, row: list[Axes]) -> None:
    """Record each depth's accuracy, and draw it against depth and against parameters."""
    for kind in ("MLP", "CNN"):
        sizes = {}
        for depth, members in sweep.select(model=kind).members.groupby("depth"):
            ex.record(f"test accuracy (%), {name}, {kind} {depth}", 100 * members.test_accuracy)
            sizes[depth] = members.parameters.iloc[0]
            ex.record(f"parameters, {name}, {kind} {depth}", sizes[depth])
        scores = sweep.select(model=kind).summary()
        means, half = 100 * scores["mean"], 100 * (scores.ci_high - scores["mean"])
        for ax, along in zip(row, (list(sizes), list(sizes.values())), strict=True):
            ax.errorbar(along, means, half, fmt="o-", markersize=3.5, linewidth=1, label=kind)
        for end in (0, -1):
            depth, size = list(sizes.items())[end]
            place = (size, means.iloc[end])
            row[1].annotate(depth, place, (5, -7), textcoords="offset points", size=8)
    depths = sorted(set(sweep.members.depth))
    row[0].set_xscale("symlog", linthresh=1, linscale=0.3)
    row[0].set_xticks(depths, depths)
    row[0].minorticks_off()
    row[0].set(xlabel="hidden layers", ylabel="test accuracy (%)", xlim=(-0.4, 1.3 * depths[-1]))
    row[0].legend()
    row[1].set(xlabel="parameters", xlim=(0, 1.1 * sweep.members.parameters.max()))
    row[1].xaxis.set_major_formatter("{x:,.0f}")
    seeds = sweep.members.seed.nunique()
    nnp.plot.heading(
        row[0], f"{name.capitalize()}, by depth", f"Mean and 95% interval, {seeds} seeds."
    )
    nnp.plot.heading(
        row[1], f"{name.capitalize()}, by size", "Lines go by depth, numbered at the ends."
    )


def main(ex: Experiment, digits: str | None, photos: str | None) -> None:
    tasks = {  # For each kind of network: the learning rate, the L2 weight and the epochs.
        "digits": (ex.digits(digits), {"MLP": (3e-3, 1e-4, 12), "CNN": (1e-2, 1e-4, 4)}),
        "photos": (ex.photos(photos), {"MLP": (1e-3, 1e-2, 12), "CNN": (1e-2, 1e-3, 6)}),
    }
    accuracy, filters = page(8.0, 5.8), page(7.4, 4.8)
    rows = zip(
        tasks, accuracy.subplots(2, 2, sharey="row"), filters.subplots(4).reshape(2, 2), strict=True
    )
    for name, charts, strips in rows:
        data, recipes = tasks[name]
        sweep = train(ex, name, data, recipes)
        draw_accuracy(ex, name, sweep, charts)

        model = nnp.CNN(8, depth=ex.size(3, 1), kernel_size=3)
        chosen = fit(ex, f"{name}-filters", data, model, recipes["CNN"], seeds=16)
        moments = {"before": [net.at(0) for net in chosen], "after": list(chosen)}
        for ax, (moment, nets) in zip(strips, moments.items(), strict=True):
            weights = [nnp.templates(net).weights for net in nets]
            shares = [100 * edge_share(each) for each in weights]
            ex.record(f"edge share of the filters (%), {name}, {moment}", shares)
            strip(ax, weights[0])
            note = (
                f"Seed 0, whose edge share is {shares[0]:.0f}%. Those of {len(shares)} seeds go "
                f"from {min(shares):.0f}% to {max(shares):.0f}%."
            )
            nnp.plot.heading(ax, f"{name.capitalize()}, {moment} training", note)
        maps = nnp.feature_maps(chosen.network(seed=0), data.test.x[0])
        ex.save(f"feature_maps_{name}", nnp.plot.feature_maps(maps))
    ex.save("depth", accuracy)
    ex.save("filters", filters)


if __name__ == "__main__":
    run(
        main,
        digits="the first images, by name or path (default: mnist)",
        photos="the second images (default: cifar10)",
    )
