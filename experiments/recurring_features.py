"""Which features does every seed learn, and which are the luck of one seed?"""

import numpy as np
import optax
from experiment import GREY, Experiment, Row, page, run
from matplotlib.axes import Axes

import nnprobe as nnp

OTHERS, COLUMNS = 3, 12  # The other seeds, and the units, that the figure has room for.
MEANINGS = ("over all seeds", "after mixing each layer's units at random", "at the start")


def draw_templates(ax: Axes, found: nnp.Consensus, units: np.ndarray) -> None:
    """Seed 0's templates over their partners, faded where these are no match, and their mean."""
    raw = [found.reference_templates, *found.partner_templates(OTHERS), found.matched.templates]
    rows = [found.pictures(templates) for templates in raw]
    matches = [found.live, *found.found[:OTHERS], found.live]
    heights = [0, *(np.arange(OTHERS) + 1.15), OTHERS + 1.3]
    for images, match, y in zip(rows, matches, heights, strict=True):
        for x, unit in enumerate(units):
            limit = np.quantile(np.abs(rows[0][unit]), 0.997)
            shades = np.clip(0.5 + images[unit] / (2 * limit), 0, 1)
            place = {"extent": (x - 0.47, x + 0.47, y + 0.47, y - 0.47), "aspect": "auto"}
            ax.imshow(shades, "RdBu_r", vmin=0, vmax=1, alpha=1 if match[unit] else 0.15, **place)
    names = [f"seed {seed}" for seed in (0, *found.seeds[:OTHERS])]
    ax.set_yticks(heights, [*names, "mean of\nall matches"], size=9)
    ax.set(xlim=(-0.5, len(units) - 0.5), ylim=(heights[-1] + 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0)
    note = "Weights times each pixel's standard deviation. Partners that are no match are faded."
    nnp.plot.heading(ax, "Units of seed 0, and their partners in other seeds", note)


def draw_shares(ax: Axes, found: nnp.Consensus, units: np.ndarray) -> None:
    """A bar for the share of the other seeds that have each unit."""
    bars = ax.bar(range(len(units)), 100 * found.recurrence[units], 0.7, color="C0")
    ax.bar_label(bars, fmt="{:.0f}%", padding=2, size=9, weight="bold")
    ax.set_yticks([50], ["seeds that\nlearn it too"], size=9)
    ax.set(xticks=[], ylim=(0, 120))
    ax.spines.left.set_visible(False)
    ax.tick_params(length=0)


def draw_overall(ax: Axes, rows: dict[str, Row]) -> None:
    """The recurrence over all units and references, beside both nulls."""
    mean, low, high = np.array([(row.mean, row.ci_low, row.ci_high) for row in rows.values()]).T
    errors = {"xerr": [mean - low, high - mean], "error_kw": {"linewidth": 0.9}}
    bars = ax.barh(list(rows), mean, 0.7, color=["C0", GREY, GREY], **errors)
    labels = [f"{m:.0f}%, {meaning}" for m, meaning in zip(mean, MEANINGS, strict=True)]
    ax.bar_label(bars, labels, padding=4, size=9)
    ax.set(xlim=(0, 100), ylim=(2.6, -0.6))
    ax.xaxis.set_major_formatter("{x:.0f}%")
    ax.tick_params("y", length=0, labelsize=9)
    nnp.plot.heading(ax, "The share of units in any one other seed, with 95% intervals")


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data)
    sweep = ex.train(
        "seeds", digits, nnp.MLP(32), optax.adam(1e-3), seeds=ex.size(64, 6), epochs=10
    )
    found = nnp.consensus(sweep, digits.test.x)
    ex.record("test accuracy (%)", 100 * sweep.members.test_accuracy)
    overall = {
        "trained": ex.record_recurrence("recurrence (%), trained", found.overall),
        "rotated": ex.record_recurrence("recurrence (%), rotated", found.overall_rotated),
        "untrained": ex.record_recurrence("recurrence (%), untrained", found.overall_untrained),
    }
    for unit in found.order:
        ex.record_share(f"other seeds that have unit {unit} (%)", found.found[:, unit])

    ranks = np.linspace(0, len(found.order) - 1, min(COLUMNS, len(found.order)))
    units = found.order[ranks.round().astype(int)]
    figure = page(8.6, 6.5)
    above, below = figure.subfigures(2, height_ratios=(4.2, 1), hspace=0.05)
    tiles, bars = above.subplots(2, sharex=True, height_ratios=(OTHERS + 2.3, 1.3))
    draw_templates(tiles, found, units)
    draw_shares(bars, found, units)
    draw_overall(below.subplots(), overall)
    ex.save("recurring_features", figure)
    ex.save("consensus", nnp.plot.consensus(found))
    ex.save("recurrence", nnp.plot.recurrence(found))


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
