"""Nanda et al.: a transformer adds with a few frequencies. Are they the same in every seed?"""

import itertools

import numpy as np
import optax
from experiment import GREY, Experiment, page, run

import nnprobe as nnp

POWER = 0.9  # A seed's key frequencies are the fewest that hold this share of its embedding's.


def main(ex: Experiment) -> None:
    modulus = ex.size(53, 23)
    sweep = ex.train(
        "sums",
        nnp.load_dataset("modular-addition", modulus=modulus, share=ex.size(0.7, 0.9)),
        nnp.Transformer(32, depth=1),
        nnp.grid(adamw),
        seeds=ex.size(16, 2),
        steps=ex.size(4000, 1500),
    )
    embeddings = sweep.params["embed"]["tokens"][:, :modulus]
    power = np.square(np.abs(np.fft.rfft(embeddings, axis=1)[:, 1:])).sum(2)
    power /= power.sum(1, keepdims=True)
    ranked = -np.sort(-power)
    counts = (ranked.cumsum(1) < POWER).sum(1) + 1
    is_key = power >= ranked[np.arange(len(power)), counts - 1, None]

    ex.record("test accuracy (%)", 100 * sweep.members.test_accuracy)
    ex.record(f"key frequencies, of {power.shape[1]}", counts)
    # Pairs that share no seed are independent, so that the interval holds.
    a, b = is_key[::2], is_key[1::2]
    shared, chance = (a & b).sum(1), a.sum(1) * b.sum(1) / power.shape[1]
    ex.record("key frequencies that two seeds share", shared)
    ex.record("those less what chance gives", shared - chance)
    same = sum(np.array_equal(*pair) for pair in itertools.combinations(is_key, 2))
    ex.record("pairs of seeds with the same key frequencies", same)

    figure, frequencies = page(8.0, 3.2), np.arange(1, power.shape[1] + 1)
    spectra, totals = figure.subplots(1, 2, width_ratios=[3, 2])
    edges = (0.5, frequencies[-1] + 0.5, len(power) - 0.5, -0.5)
    image = spectra.imshow(power, "Blues", vmin=0, aspect="auto", extent=edges)
    figure.colorbar(image, label="share of the embedding's power")
    spectra.set(xlabel="frequency", ylabel="seed", yticks=range(0, len(power), 3))
    nnp.plot.heading(spectra, "Each seed's frequencies", f"The embedding of 0 to {modulus - 1}.")
    totals.bar(frequencies, is_key.sum(0))
    totals.axhline(is_key.sum(0).mean(), color=GREY, linewidth=0.7, linestyle=":")
    totals.set(
        xlabel="frequency",
        ylabel="seeds in which it is key",
        yticks=range(0, is_key.sum(0).max() + 1, 2),
    )
    nnp.plot.heading(totals, "How often each is chosen", "Dotted: if none were preferred.")
    ex.save("modular_addition", figure)


def adamw(total_steps: int) -> optax.GradientTransformation:
    """Weight decay, and a rate that falls so that the end is steady."""
    return optax.adamw(optax.cosine_decay_schedule(3e-3, total_steps), b2=0.98, weight_decay=0.3)


if __name__ == "__main__":
    run(main)
