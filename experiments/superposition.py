"""Elhage et al.: as features get sparser, do two hidden units hold more than two of them?"""

import flax.linen as nn
import jax
import matplotlib as mpl
import numpy as np
from experiment import GREY, Experiment, cosine_adam, page, run

import nnprobe as nnp

FEATURES = 5
IMPORTANCE = 0.9 ** np.arange(FEATURES)
HELD = 0.5  # A feature is held if its direction is at least this long.


class Bottleneck(nn.Module):
    """Features into two units, and back out through the same weights and a ReLU."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        weights = self.param("directions", nn.initializers.glorot_normal(), (FEATURES, 2))
        bias = self.param("bias", nn.initializers.zeros, (1, FEATURES))
        return nn.relu(x @ weights @ weights.T + bias)


def sparse_features(sparsity: float) -> nnp.Dataset:
    """Each feature is 0 with this probability, and else uniform on [0, 1]. It is its own target."""
    random, shape = np.random.default_rng(0), (20_000, FEATURES)
    x = (random.uniform(size=shape) * (random.uniform(size=shape) >= sparsity)).astype(np.float32)
    return nnp.Dataset.from_arrays(x, x)


def weighted_error(logits: jax.Array, y: jax.Array) -> jax.Array:
    return (logits - y) ** 2 @ IMPORTANCE


def features_held(net: nnp.Network) -> int:
    return (np.linalg.norm(net.params["directions"], axis=1) >= HELD).sum()


def main(ex: Experiment) -> None:
    sparsities, steps = ex.size([0.0, 0.5, 0.7, 0.8, 0.9, 0.97], [0.0, 0.97]), ex.size(6000, 1500)
    sweep = ex.train(
        "sparsities",
        nnp.grid(sparse_features, sparsity=sparsities),
        Bottleneck(),
        nnp.grid(cosine_adam, learning_rate=1e-2),
        loss=weighted_error,
        scaling="none",
        seeds=ex.size(32, 4),
        batch_size=256,
        steps=steps,
        every=steps,
    ).measure(held=features_held)

    figure = page(0.6 + 1.45 * len(sparsities), 3.3)
    grid = figure.subplots(2, len(sparsities), sharey="row", height_ratios=(3, 2))
    colours = mpl.colormaps["viridis"](np.linspace(0, 0.9, FEATURES))
    for sparsity, (plane, counts) in zip(sparsities, grid.T, strict=True):
        own = sweep.select(sparsity=sparsity)
        best = own.members.loc[own.members.validation_loss.idxmin()]
        ex.record(f"features held by the best seed, sparsity {sparsity:g}", best.held)
        as_many = own.members.held == best.held
        ex.record_share(f"seeds that hold as many (%), sparsity {sparsity:g}", as_many)
        directions = own.network(seed=best.seed).params["directions"]
        plane.add_patch(mpl.patches.Circle((0, 0), 1, fill=False, color=GREY, linewidth=0.4))
        for number, ((x, y), colour) in enumerate(zip(directions, colours, strict=True), 1):
            style = {"color": colour, "markersize": 4, "label": str(number)}
            plane.plot([0, x], [0, y], "o-", markevery=[1], **style)
        plane.set(xlim=(-1.4, 1.4), ylim=(-1.4, 1.4), xticks=[], yticks=[], frame_on=False)
        plane.set_aspect("equal")
        plane.set_title(f"{sparsity:.0%} zeros", loc="center", weight="bold")
        numbers = np.arange(1, FEATURES + 1)
        counts.bar(numbers, [100 * np.mean(own.members.held == n) for n in numbers], color=GREY)
        counts.set(xticks=numbers, xlabel="features held", ylim=(0, 100))
    grid[0, 0].set_ylabel("the best seed's\ndirections")
    grid[1, 0].set_ylabel(f"of {len(own)} seeds (%)")
    title = "feature, from the most important"
    figure.legend(
        *plane.get_legend_handles_labels(), title=title, loc="outside lower center", ncols=FEATURES
    )
    ex.save("superposition", figure)


if __name__ == "__main__":
    run(main)
