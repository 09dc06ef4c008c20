"""Power et al.: on modular addition, does generalisation come long after the fit?"""

import itertools

import flax.linen as nn
import jax
import numpy as np
import optax
from experiment import Experiment, page, run, ticks

import nnprobe as nnp

MODULUS, TRAINING_PAIRS, TEST_PAIRS = 23, 370, 59
PASS = 0.95


class Adder(nn.Module):
    """Two tokens' embeddings, side by side, into one hidden layer."""

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        x = nn.Embed(MODULUS, 24)(tokens).reshape(len(tokens), -1)
        return nn.Dense(MODULUS)(nn.relu(nn.Dense(64)(x)))


def sums() -> nnp.Dataset:
    """Every pair of numbers with its sum, split at random."""
    x = np.random.default_rng(0).permutation(list(itertools.product(range(MODULUS), repeat=2)))
    parts = np.split(x, [TRAINING_PAIRS, len(x) - TEST_PAIRS])
    train, validation, test = ((pairs, pairs.sum(1) % MODULUS) for pairs in parts)
    return nnp.Dataset.from_arrays(*train, validation=validation, test=test)


def main(ex: Experiment) -> None:
    decays, steps = [1.0, 0.0], ex.size(10_000, 7000)
    sweep = ex.train(
        "sums",
        sums(),
        Adder(),
        nnp.grid(optax.adamw, learning_rate=3e-3, weight_decay=decays),
        seeds=ex.size(12, 2),
        batch_size="full",
        steps=steps,
        every=10,
        metrics={"norm": lambda params: optax.tree.norm(params)},
    )
    figure = page(9.0, 3.2)
    *panels, norms = figure.subplots(1, 3, sharex=True)
    for ax, decay, colour in zip(panels, decays, ("C2", "C3"), strict=True):
        own, name = sweep.select(weight_decay=decay), f"decay {decay:g}"
        curves, passed = own.history.pivot(index="step", columns="seed"), {}
        for split, shade in (("train", "C0"), ("validation", "C1")):
            accuracy = curves[f"{split}_accuracy"]
            ax.plot(100 * accuracy, color=shade, linewidth=0.7, alpha=0.6)[0].set_label(split)
            reached = accuracy >= PASS
            passed[split] = reached.idxmax().where(reached.any())
            ex.record_share(f"seeds that pass {PASS:.0%} (%), {split}, {name}", reached.any())
            if reached.any(axis=None):
                ex.record(f"step at which they pass, {split}, {name}", passed[split])
        if (delay := passed["validation"] / passed["train"]).notna().any():
            ex.record(f"steps to generalise over steps to fit, {name}", delay)
        ex.record(f"test accuracy (%), {name}", 100 * own.members.test_accuracy)
        ax.set(ylabel="accuracy (%)", ylim=(-2, 102))
        title = f"Weight decay {decay:g}" if decay else "No weight decay"
        nnp.plot.heading(ax, title, f"A line for each of {len(own)} seeds.")
        norms.plot(curves["norm"], color=colour, linewidth=0.7, alpha=0.6)[0].set_label(name)
    panels[1].legend(loc="center right")
    norms.set(ylabel="norm of all parameters")
    norms.legend()
    nnp.plot.heading(norms, "The size of the weights", "The same runs.")
    for ax in (*panels, norms):
        ax.set(xscale="log", xlabel="step")
        ticks(ax.xaxis, [step for step in (10, 100, 1000, 10_000) if step <= steps])
    ex.save("grokking", figure)


if __name__ == "__main__":
    run(main)
