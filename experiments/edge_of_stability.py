"""With full batches, does the sharpness rise to 2 over the learning rate and stay there?"""

import numpy as np
import optax
from experiment import Experiment, band, page, run
from flax.linen import initializers

import nnprobe as nnp

RATES = (0.15, 0.25, 0.4)
# PyTorch's default. From Flax's larger one, the sharpness starts at about 13.
SMALL = initializers.variance_scaling(1 / 3, "fan_in", "uniform")


def main(ex: Experiment, data: str | None) -> None:
    digits, rates = ex.digits(data), ex.size(RATES, RATES[-1:])
    few = digits.subset(ex.size(500, 100))
    steps = np.linspace(0, ex.size(2400, 300), ex.size(17, 3)).astype(int).tolist()
    sweep = ex.train(
        "rates",
        few,
        nnp.MLP(32, depth=2, activation="tanh", init=SMALL),
        nnp.grid(optax.sgd, learning_rate=list(rates)),
        seeds=ex.size(4, 2),
        steps=steps[-1],
        batch_size="full",
        loss="squared_error",
        output="linear",
        scaling=nnp.Scaling(digits.train.x.mean(0), 255),
        validation=0,
        every=5,
        snapshots=steps,
    )
    figure = page(8.6, 3.3)
    left, right = figure.subplots(1, 2)
    for n, rate in enumerate(rates):
        seeds, rows = sweep.select(learning_rate=rate), []
        for step in steps:
            found = nnp.sharpness(seeds.at(step), *few.train).eigenvalues[:, 0]
            rows.append(ex.record(f"sharpness, rate {rate}, step {step}", found))
        ex.record(f"last sharpness over 2 / rate, rate {rate}", found * rate / 2)
        band(left, steps, rows, color=f"C{n}", label=f"rate {rate}")
        left.axhline(2 / rate, color=f"C{n}", linestyle="--", linewidth=0.8)
        history = seeds.history.query("seed == 0")
        right.semilogy(history.step, history.train_loss, color=f"C{n}", linewidth=0.9)
    left.set(xlabel="step", ylabel="largest eigenvalue of the Hessian", ylim=(0, None))
    left.legend(ncols=3, loc="lower right")
    right.set(xlabel="step", ylabel="training loss")
    nnp.plot.heading(left, "Sharpness", "Means with 95% intervals. Dashes mark 2 over the rate.")
    nnp.plot.heading(right, "The loss of seed 0", "Each point is the mean of five steps.")
    ex.save("edge_of_stability", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
