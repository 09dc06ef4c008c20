"""When in training do the features that seeds share appear: with the accuracy, or after it?"""

import optax
from experiment import GREY, Experiment, band, page, run, ticks

import nnprobe as nnp


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data)
    steps = ex.size([0, *(2**power for power in range(14))], [0, 16, 256])
    sweep = ex.train(
        "seeds",
        digits,
        nnp.MLP(32),
        optax.adam(1e-3),
        seeds=ex.size(24, 4),
        steps=steps[-1],
        every=steps[-1],
        snapshots=steps,
    )
    accuracy, recurrence = [], {"trained": [], "rotated": [], "untrained": []}
    for step in steps:
        then = sweep.at(step).score(digits)
        right = 100 * then.members.test_accuracy
        accuracy.append(ex.record(f"test accuracy (%), step {step}", right))
        found = nnp.consensus(then, digits.test.x)
        figures = (found.overall, found.overall_rotated, found.overall_untrained)
        for (name, rows), overall in zip(recurrence.items(), figures, strict=True):
            rows.append(ex.record_recurrence(f"recurrence (%), {name}, step {step}", overall))

    figure = page(8.0, 3.3)
    left, right = figure.subplots(1, 2, sharex=True)
    band(left, steps, accuracy, color="C0")
    left.set(ylabel="test accuracy (%)", ylim=(0, 100))
    nnp.plot.heading(left, "Accuracy", f"Mean and 95% interval, {len(sweep)} seeds of width 32.")
    for (name, rows), colour in zip(recurrence.items(), ("C0", "C1", GREY), strict=True):
        band(right, steps, rows, color=colour, label=name)
    right.set(ylabel="units in any one other seed (%)")
    right.legend(loc="upper left")
    nnp.plot.heading(right, "Recurrence", "A rotation keeps what a layer holds, but not its units.")
    for ax in (left, right):
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set(xlabel="training step", xlim=(-0.3, 1.3 * steps[-1]))
        ticks(ax.xaxis, [step for step in (0, 1, 10, 100, 1000, 10_000) if step < 1.3 * steps[-1]])
    ex.save("when_features_appear", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
