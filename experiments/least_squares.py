"""Gradient descent on one weight and one bias ends at the least-squares line."""

import numpy as np
import optax
from experiment import GREY, LABEL_HELP, Experiment, page, require, run

import nnprobe as nnp


def noisy_line() -> nnp.Dataset:
    """Points about y = 2x − 1."""
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, 50)
    return nnp.Dataset.from_arrays(x, 2 * x - 1 + random.normal(0, 0.2, len(x)))


def main(ex: Experiment, data: str | None, label: str | None) -> None:
    points = (
        noisy_line() if data is None else nnp.load_dataset(data, label=label, task="regression")
    )
    is_plain = points.train.x[0].size == points.train.y[0].size == 1
    require(is_plain and np.ptp(points.train.x), "one input that varies and one target", points)
    x, y = (values.ravel().astype(float) for values in points.train)
    scaling = nnp.Scaling(x.min(), np.ptp(x))  # From 0 to 1, where a step of 0.5 cannot diverge.
    steps = [*range(30), *range(30, 300, 10), ex.size(5000, 1000)]
    sweep = ex.train(
        "descent",
        points,
        nnp.MLP(depth=0, init="normal"),
        optax.sgd(0.5),
        scaling=scaling,
        batch_size=len(x),
        validation=0,
        seeds=ex.size(16, 3),
        epochs=steps[-1],
        snapshots=steps,
    )
    films = [nnp.replay(net, nnp.readout).frames.values() for net in sweep]
    paths = np.array([[(f.weights.item(), f.bias.item()) for f in film] for film in films])
    best = np.polyfit(scaling(x).astype(float), y, 1)
    slopes = paths[:, -1, 0] / np.ptp(x)
    found = {"slope": slopes, "intercept": paths[:, -1, 1] - slopes * x.min()}
    for (name, values), exact in zip(found.items(), np.polyfit(x, y, 1), strict=True):
        ex.record(f"{name} by gradient descent", values)
        ex.record(f"{name} in closed form", exact)
    ex.record("largest distance from the closed form", np.hypot(*(paths[:, -1] - best).T).max())

    figure = page(8.0, 3.6)
    surface, fit = figure.subplots(1, 2)
    low, high = paths.min((0, 1)), paths.max((0, 1))
    w, b = np.meshgrid(*np.linspace(low - 0.2 * (high - low), high + 0.2 * (high - low), 150).T)
    cost = sum((w * u + b - v) ** 2 for u, v in zip(scaling(x), y, strict=True)) / (2 * len(y))
    levels = np.geomspace(cost.min(), cost.max(), 14)
    shades = surface.contourf(w, b, cost, levels, norm="log", cmap="Blues", alpha=0.7)
    figure.colorbar(shades, label="half the mean squared residual", format="%.2g")
    surface.plot(*paths[1:].T, color="#1f2430", linewidth=0.6, marker="o", ms=2.5, markevery=[0])
    surface.plot(*paths[0].T, ".-", color="C1", markersize=4)
    surface.plot(*best, "*", color="white", markeredgecolor="black", markersize=13)
    surface.set(xlabel="weight, on x scaled from 0 to 1", ylabel="bias")
    note = "Orange: seed 0. Star: the closed form."
    nnp.plot.heading(surface, f"{len(sweep)} paths down the cost surface", note)

    net, ends = sweep.network(seed=0), np.array([[x.min()], [x.max()]])
    fit.vlines(x, y, net.predict(x[:, None]), GREY, linewidth=0.5)
    fit.scatter(x, y, 12, "C0", zorder=3)
    for step, strength in zip((0, 3, 20, steps[-1]), (0.2, 0.4, 0.6, 1), strict=True):
        fit.plot(ends, net.at(step).predict(ends), "C1", alpha=strength, label=f"step {step:,}")
    fit.set(xlabel=(points.features or "x")[0], ylabel="y")
    fit.legend()
    nnp.plot.heading(fit, "The line of seed 0", "Grey: the residuals that remain.")
    ex.save("least_squares", figure)


if __name__ == "__main__":
    run(main, data="a table of one input and one target (default: a noisy line)", label=LABEL_HELP)
