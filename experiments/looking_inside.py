"""ml4a's 784-10-10 sigmoid network on MNIST: its filters, and whether 3 is often called 5."""

import numpy as np
import optax
from experiment import Experiment, require, run

import nnprobe as nnp


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data)
    require(len(digits.classes) > 5, "classes numbered up to 5 at least", digits)
    sweep = ex.train(
        "sigmoid",
        digits,
        nnp.MLP(10, activation="sigmoid"),
        optax.adam(ex.size(1e-3, 1e-2)),
        seeds=ex.size(32, 3),
        epochs=ex.size(20, 10),
    )
    ex.record("test accuracy (%)", 100 * sweep.members.test_accuracy, published=90)

    confusion = nnp.confusion(sweep, *digits.test)
    wrong = confusion.per_seed * (1 - np.eye(len(digits.classes), dtype=int))
    three_as_five = wrong[:, 3, 5]
    rank = 1 + (wrong > three_as_five[:, None, None]).sum((1, 2))
    ex.record("3 called 5", three_as_five)
    ex.record("5 called 3", wrong[:, 5, 3])
    ex.record("rank of 3 called 5 among all mistakes", rank)
    ex.record_share("seeds where it is the commonest of all (%)", rank == 1)
    ex.record_share("seeds where it is a 3's commonest (%)", three_as_five == wrong[:, 3].max(1))
    for place, pair in enumerate(confusion.pairs.head(3).itertuples(), 1):
        name = f"{digits.classes[pair.actual]} called {digits.classes[pair.predicted]}"
        ex.record(f"mistake number {place}: {name}", wrong[:, pair.actual, pair.predicted])

    ex.save("filters", nnp.plot.readout(nnp.readout(sweep.network(seed=0))))
    ex.save("confusion", nnp.plot.confusion(confusion))
    ex.save("exemplars", nnp.plot.exemplars(confusion))


if __name__ == "__main__":
    run(main, data="images of digits by name or path (default: mnist)")
