"""Olsson et al.: do induction heads need two layers, and do they come when the loss drops?"""

import numpy as np
from experiment import Experiment, page, run

import nnprobe as nnp


def main(ex: Experiment) -> None:
    data, steps = nnp.load_dataset("repeated-tokens", size=ex.size(20_000, 5000)), ex.size(400, 240)
    every = ex.size(10, 20)
    sweep = ex.train(
        "repeats",
        data,
        nnp.grid(nnp.Transformer, depth=[1, 2], mlp=False),
        seeds=ex.size(16, 2),
        steps=steps,
        batch_size=ex.size(128, 64),
        every=every,
        snapshots=range(0, steps + 1, every),
    )
    figure = page(7.5, 3.0)
    losses, scores = figure.subplots(1, 2, sharex=True)
    for depth, name, colour in ((1, "one layer", "C1"), (2, "two layers", "C0")):
        seeds = sweep.select(depth=depth)
        heads = nnp.head_scores(seeds, data.test.x)
        loss = seeds.history.pivot(index="step", columns="seed").validation_loss
        best = heads.history["induction"].max((2, 3))
        for ax, lines in ((losses, (loss.index, loss)), (scores, (heads.steps, best.T))):
            ax.plot(*lines, color=colour, linewidth=0.7, alpha=0.6)[0].set_label(name)
        ex.record(f"test accuracy (%), {name}", 100 * seeds.members.test_accuracy)
        ex.record(f"best induction score, {name}", heads.induction.max((1, 2)))
        for kind in ("previous_token", "induction"):
            appears, label = heads.appears(kind), f"{kind.replace('_', '-')} head"
            has_one = heads.matched(kind).max((1, 2)) >= heads.threshold
            ex.record_share(f"seeds with a head (%), {label}, {name}", has_one)
            if np.isfinite(appears).any():
                ex.record(f"step at which it appears, {label}, {name}", appears)
    # The loss falls fastest between two rows of the history: take the middle.
    drop = loss.diff().idxmin().to_numpy() - every / 2
    ex.record("step of the steepest drop in loss, two layers", drop)
    ex.record("steps from that drop to the induction head", appears - drop)
    losses.set(xlabel="step", ylabel="validation loss")
    losses.legend()
    nnp.plot.heading(losses, "Repeating a stretch", f"A line for each of {len(seeds)} seeds.")
    scores.axhline(heads.threshold, color="0.5", linewidth=0.7, linestyle=":")
    scores.set(xlabel="step", ylabel="induction score", ylim=(0, 1))
    nnp.plot.heading(scores, "Each seed's best head", "It counts from the dotted line.")
    ex.save("induction_heads", figure)


if __name__ == "__main__":
    run(main)
