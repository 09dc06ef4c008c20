"""A linear classifier on MNIST: are its ten templates blurred digits?"""

import numpy as np
import optax
from experiment import Experiment, page, run, strip

import nnprobe as nnp


def correlations(first: np.ndarray, second: np.ndarray) -> list[float]:
    """Of each image in ``first`` with its counterpart in ``second``."""
    return [np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(first, second, strict=True)]


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data)
    sweep = ex.train(
        "linear",
        digits,
        nnp.MLP(depth=0),
        optax.adam(1e-3),
        seeds=ex.size(16, 2),
        epochs=10,
        snapshots=ex.size([0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096], [0, 64]),
    )
    x, y = digits.train
    means = np.stack([x[y == label].mean(0) for label in range(len(digits.classes))])
    differences = means - means.mean(0)
    pictures = np.stack([nnp.templates(net).pictures for net in sweep])

    ex.record("test accuracy (%)", 100 * sweep.members.test_accuracy, published=88.0)
    for name, images in (("class mean", means), ("class mean less all classes'", differences)):
        alike = [np.mean(correlations(each, images)) for each in pictures]
        ex.record(f"correlation of a template with its {name}", alike)
    alike = [np.mean(correlations(nnp.templates(net).weights, differences)) for net in sweep]
    ex.record("the same for the raw weights", alike)
    alike = [np.mean(correlations(each, pictures[0])) for each in pictures[1:]]
    ex.record("correlation of a template with seed 0's", alike)

    figure = page(7.4, 3.7)
    top, middle, bottom = figure.subplots(3)
    strip(top, means, signed=False)
    nnp.plot.heading(top, "The mean image of each class")
    strip(middle, differences)
    nnp.plot.heading(middle, "How it differs from the mean of all classes")
    strip(bottom, pictures.mean(0), digits.classes)
    note = "Each weight times its pixel's standard deviation. Red is for, and blue against."
    nnp.plot.heading(bottom, f"Its template, over {len(sweep)} seeds", note)
    ex.save("linear_templates", figure)

    net = sweep.network(seed=0)
    ex.save("mistakes", nnp.plot.mistakes(nnp.confusion(sweep, *digits.test)))
    ex.save("weighted_sum", nnp.plot.weighted_sum(nnp.weighted_sum(net, digits.test.x[0])))
    nnp.plot.animation(nnp.replay(net, nnp.templates), fps=4).save(ex.out / "templates.gif")


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
