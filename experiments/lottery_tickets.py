"""Frankle and Carbin: does a pruned network train better from its own start than from another?"""

import functools

import optax
from experiment import GREY, Experiment, band, page, run, ticks

import nnprobe as nnp


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data)
    shares, steps = ex.size([0.5, 0.2, 0.1, 0.05, 0.02], [0.1]), ex.size(4000, 200)
    recipe = {"optimizer": optax.adam(1.2e-3), "batch_size": 60, "steps": steps, "every": steps}
    model, seeds = nnp.MLP(hidden=ex.size((64, 32), (32,))), ex.size(6, 3)
    dense = ex.train("dense", digits, model, seeds=seeds, snapshots=[0], **recipe)
    pruned = nnp.concat(
        {keep: dense.map(functools.partial(nnp.prune, keep=keep)) for keep in shares}, "keep"
    )
    starts = list(dense.at(0))
    others = nnp.Sweep.from_networks(starts[1:] + starts[:1])  # Each seed gets the next one's.
    sweeps = {
        "own start": ex.train("own", digits, start=dense.at(0), mask=pruned, **recipe),
        "fresh start": ex.train("fresh", digits, start=others, mask=pruned, **recipe),
    }
    accuracy = {
        name: 100 * sweep.members.pivot(index="seed", columns="keep", values="test_accuracy")
        for name, sweep in sweeps.items()
    }
    accuracy["lead of the own start"] = accuracy["own start"] - accuracy["fresh start"]

    figure, kept = page(8.0, 3.4), [100 * keep for keep in shares]
    left, right = figure.subplots(1, 2, sharex=True)
    whole = ex.record("test accuracy (%), dense", 100 * dense.members.test_accuracy)
    left.axhline(whole.mean, color=GREY, linestyle="--", linewidth=0.8, label="dense")
    for name, table in accuracy.items():
        ax, measure = (left, f"test accuracy (%), {name}") if name in sweeps else (right, name)
        rows = [ex.record(f"{measure}, keep {keep:.0%}", table[keep]) for keep in shares]
        band(ax, kept, rows, label=name)
    left.set(xscale="log", xlim=(60, 1.7), ylabel="test accuracy (%)")
    left.legend(loc="lower left")
    nnp.plot.heading(left, "Pruned, then trained again", f"Mean and 95% interval, {seeds} seeds.")
    right.axhline(0, color=GREY, linewidth=0.6)
    right.set(ylabel="points of test accuracy")
    nnp.plot.heading(right, "The lead over a fresh start", "Paired: the same mask and data order.")
    for ax in (left, right):
        ax.set_xlabel("hidden layers' weights kept (%)")
        ticks(ax.xaxis, kept)
    ex.save("lottery_tickets", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
