"""Yang and Hu: under muP, does a narrow network's best learning rate suit a wide one?"""

from collections.abc import Callable

import matplotlib as mpl
import numpy as np
import optax
from experiment import Experiment, Row, page, run, ticks

import nnprobe as nnp


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data or "mnist-5k")
    widths = ex.size([32, 128, 512, 2048], [32, 128])
    rates = [2.0**power for power in ex.size(range(-11, -2), [-9, -7, -5])]
    seeds = ex.size(3, 2)

    def trained(name: str, init: str, optimizer: Callable) -> nnp.Sweep:
        models = nnp.grid(nnp.MLP, width=widths, depth=2, init=init)
        optimizers = nnp.grid(optimizer, learning_rate=rates)
        return ex.train(name, digits, models, optimizers, seeds=seeds, epochs=3)

    sweeps = {
        "standard": trained("standard", "lecun", optax.adam),
        "muP": trained("muP", "mup", nnp.mup_adam),
    }
    figure = page(8.0, 3.5)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for ax, (name, sweep) in zip(panels, sweeps.items(), strict=True):
        table = sweep.members.pivot(
            index=["width", "seed"], columns="learning_rate", values="train_loss"
        )
        # Losses span decades, so means are geometric. A diverged seed rules its rate out.
        means = np.exp(np.log(table.fillna(np.inf)).groupby("width").mean())
        best = means.idxmin(axis=1)
        for width, shade in zip(widths, np.linspace(0.85, 0, len(widths)), strict=True):
            ex.add(Row(f"best rate, {name}, width {width}", best[width], count=seeds))
            ex.record(f"loss at that rate, {name}, width {width}", table.loc[width][best[width]])
            colour, own = mpl.colormaps["viridis"](shade), table.loc[width]
            ax.plot(rates, means.loc[width], color=colour, label=f"{width:,}")
            ax.fill_between(rates, own.min(), own.max(), color=colour, alpha=0.18, linewidth=0)
            ax.plot(best[width], means.loc[width].min(), "o", color=colour, markersize=5)
        widest = table.loc[widths[-1]]
        cost = widest[best[widths[0]]] / widest[best[widths[-1]]]
        ex.record(f"widest's loss at the narrowest's rate over its best, {name}", cost)
        ax.set(xscale="log", yscale="log", xlabel="learning rate")
        ticks(ax.xaxis, [0.001, 0.003, 0.01, 0.03, 0.1])
        note = f"Mean and range of {seeds} seeds. Dots mark the best rates."
        nnp.plot.heading(ax, f"With {name} scaling", note)
    panels[0].set_ylabel("training loss after 3 epochs")
    ticks(panels[0].yaxis, [0.03, 0.1, 0.3, 1, 3, 10])
    panels[1].legend(title="width")
    ex.save("mup", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist-5k)")
