"""Karpathy's nanoGPT: does its recipe for a CPU reach a loss of 1.88 in every seed?"""

import argparse

import jax
import numpy as np
import optax
from experiment import GREY, Experiment, page, run

import nnprobe as nnp

PUBLISHED, BATCH = 1.88, 12


def recipe(total_steps: int) -> optax.GradientTransformation:
    """AdamW with clipping, a warm-up and a cosine, and decay on the matrices alone."""
    rate = optax.warmup_cosine_decay_schedule(0, 1e-3, total_steps // 20, total_steps, 1e-4)
    matrices = lambda params: jax.tree.map(lambda leaf: leaf.ndim > 1, params)  # noqa: E731
    adamw = optax.adamw(rate, b2=0.99, weight_decay=0.1, mask=matrices)
    return optax.chain(optax.clip_by_global_norm(1.0), adamw)


def windows(text: nnp.Dataset, count: int) -> nnp.Dataset:
    """As in nanoGPT: windows from anywhere in the first nine tenths, and no validation split."""
    tokens = np.concatenate([x[y >= 0] for x, y in (text.train, text.validation)])
    every = np.lib.stride_tricks.sliding_window_view(tokens, text.input_shape[0] + 1)
    rows = every[np.random.default_rng(0).choice(len(every), min(count, len(every)), False)]
    return nnp.Dataset.from_arrays(
        rows[:, :-1], rows[:, 1:], test=text.test, classes=text.classes, task="tokens"
    )


def main(ex: Experiment, text: str | None) -> None:
    if text is None and not ex.quick:
        raise nnp.DataError("Give the path of a text, such as char-rnn's tiny Shakespeare.")
    # A quick run needs no download: it learns a file of Python's own.
    data = nnp.Dataset.from_text(text or argparse.__file__, ex.size(64, 16))
    model = nnp.Transformer(*ex.size((128, 4, 4), (32, 1, 2)), bias=False, tied=True)
    steps = ex.size(2000, 400)
    settings = {"seeds": ex.size(3, 2), "steps": steps, "every": steps // 20, "validation": 0}
    sweep = ex.train(
        "text", windows(data, steps * BATCH), model, recipe, batch_size=BATCH, **settings
    )
    loss = ex.record("test loss", sweep.members.test_loss, PUBLISHED)
    ex.record("test accuracy (%)", 100 * sweep.members.test_accuracy)
    # The published figure is a mean of 20 batches, so it has this sampling error.
    x, y = (part[:-1] for part in data.test)  # The last window is padded.
    losses = optax.softmax_cross_entropy_with_integer_labels(sweep.network(seed=0).logits(x), y)
    ex.record("95% margin of 20 batches", 1.96 * losses.mean(1).std() / np.sqrt(20 * BATCH))
    sample = data.decode(
        nnp.generate(sweep.network(seed=0), data.encode("\n"), 400, temperature=0.8)
    )
    (ex.out / "sample.txt").write_text(sample, "utf-8")

    figure = page(8.0, 3.4)
    curves, words = figure.subplots(1, 2)
    training = sweep.history.pivot(index="step", columns="seed").train_loss
    curves.plot(training, color="C0", linewidth=0.8)[0].set_label("training")
    margin = loss.ci_high - loss.mean
    curves.errorbar(steps, loss.mean, margin, fmt="o", color="C1", markersize=3, label="test")
    curves.axhline(PUBLISHED, color=GREY, linewidth=0.7, linestyle=":", label="nanoGPT's README")
    curves.set(xlabel="step", ylabel="loss for each character")
    curves.legend()
    note = f"{len(sweep)} seeds. Its 95% interval is {loss.ci_low:.3f} to {loss.ci_high:.3f}."
    nnp.plot.heading(curves, f"The test loss is {loss.mean:.3f}", note)
    lines = "\n".join(line[:62] for line in sample.strip().splitlines()[:20])
    words.text(0, 1, lines, family="monospace", size=7, va="top", parse_math=False)
    words.axis("off")
    nnp.plot.heading(words, "A sample", "From seed 0, at temperature 0.8.")
    ex.save("shakespeare", figure)


if __name__ == "__main__":
    run(main, text="tiny Shakespeare, or another text (needed, but in a quick run)")
