"""Does the error fall as a power of the number of examples, and what are small shifts worth?"""

import numpy as np
from experiment import GREY, Experiment, band, cosine_adam, page, run, ticks

import nnprobe as nnp


def worth(sizes: np.ndarray, plain: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """How many times more examples the ``plain`` curve needs for these errors. NaN beyond it."""
    falling = np.minimum.accumulate(plain)
    needed = np.interp(-np.log(errors), -np.log(falling), np.log(sizes), np.nan, np.nan)
    return np.exp(needed) / sizes


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data)
    wanted = ex.size([100, 250, 600, 1500, 4000, 10_000, 25_000], [100, 1000])
    sizes = np.array([size for size in wanted if size <= 0.9 * len(digits.train.y)])
    shifts, steps = ex.size([0, 1, 2], [0, 1]), ex.size(4000, 200)
    sweep = ex.train(
        "sizes",
        nnp.grid(digits.subset, size=sizes),
        nnp.MLP(ex.size(64, 32)),
        nnp.grid(cosine_adam, learning_rate=5e-3),
        augment=nnp.grid(nnp.augmentation, shift=shifts),
        seeds=ex.size(4, 2),
        batch_size=50,
        steps=steps,
        every=steps,
    )
    table = sweep.members.pivot(index=["shift", "seed"], columns="size", values="test_accuracy")
    errors = {shift: 100 * (1 - table.loc[shift].to_numpy()) for shift in shifts}

    figure = page(8.0, 3.5)
    curves, gains = figure.subplots(1, 2, sharex=True)
    for shift, own in errors.items():
        names = [f"shift {shift}, {size} examples" for size in sizes]
        style = {
            "color": f"C{shift}",
            "label": f"shifts of up to {shift}" if shift else "no shifts",
        }
        rows = [ex.record(f"test error (%), {n}", e) for n, e in zip(names, own.T, strict=True)]
        band(curves, sizes, rows, **style)
        slopes, offsets = np.polyfit(np.log(sizes), np.log(own.T), 1)
        ex.record(f"exponent, shift {shift}", slopes)
        if shift == 0:
            power = np.exp(offsets.mean()) * sizes ** slopes.mean()
            label = f"a power with exponent {slopes.mean():.2f}".replace("-", "−")
            curves.plot(sizes, power, "--", color="black", linewidth=0.8, label=label)
            continue
        times = np.array([worth(sizes, *pair) for pair in zip(errors[0], own, strict=True)])
        known = np.flatnonzero(np.isfinite(times).all(0))
        if len(known):
            rows = [ex.record(f"worth in data, {names[n]}", times[:, n]) for n in known]
            band(gains, sizes[known], rows, **style)
    curves.set(xscale="log", yscale="log", xlabel="training examples", ylabel="test error (%)")
    low, high = curves.get_ylim()
    ticks(curves.yaxis, [error for error in (1, 2, 3, 5, 10, 20, 30, 50) if low <= error <= high])
    ticks(curves.xaxis, sizes)
    curves.legend()
    note = f"Mean and 95% interval, {len(errors[0])} seeds, {steps:,} steps each."
    nnp.plot.heading(curves, "Error against examples", note)
    gains.axhline(1, color=GREY, linewidth=0.8)
    gains.set(xlabel="training examples", ylabel="times as many examples")
    nnp.plot.heading(
        gains, "What shifts are worth", "The examples needed for that error without shifts."
    )
    ex.save("learning_curves", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
