"""Two networks or configurations side by side: the barrier, the paired difference, and CKA."""

import itertools
import textwrap

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from nnprobe.plot import tiles
from nnprobe.plot.bands import metric_axis
from nnprobe.plot.canvas import (
    FAINT,
    INK,
    MUTED,
    PALETTE,
    bare,
    canvas,
    expect,
    heading,
    name_columns,
    panels,
    sentences,
    short,
    styled,
    write,
)
from nnprobe.plot.scores import _draw_seeds
from nnprobe.probes.barrier import Barrier
from nnprobe.probes.cka import CkaMatrix
from nnprobe.probes.compare import Comparison

_MOST_NUMBERED, _MOST_NAMED = 16, 32


@styled()
def barrier(result: Barrier, *, ax: Axes | None = None) -> Figure:
    """Accuracy and loss between two networks, before and after alignment."""
    expect(result, Barrier, "barrier(a, b, x, y)")
    lines = [(result, "as given", PALETTE[1])]
    lines += [(result.aligned, "after alignment", PALETTE[0])] if result.aligned else []
    kinds = ["loss"] if np.isnan(result.accuracy).all() else ["accuracy", "loss"]
    figure, (row,) = panels(ax, (1.7 + 2.9 * len(kinds), 2.9), 1, len(kinds))
    for panel, kind in zip(row, kinds, strict=True):
        facts = []
        for line, name, colour in lines:
            values = getattr(line, kind)
            panel.plot(line.positions, values, "o-", color=colour, markersize=2.5, label=name)
            fact = f"{line.height:.3g}" if kind == "loss" else f"{line.midpoint_accuracy:.1%}"
            facts.append(f"{fact} {name}" if result.aligned else fact)
        label = kind if kind == "accuracy" else f"{result.loss_name.replace('_', ' ')} loss"
        metric_axis(panel, label, np.concatenate([getattr(line, kind) for line, _, _ in lines]))
        first, second = (_wrapped(name) for name in result.ends)
        panel.set_xticks([0, 0.5, 1], [first, "midpoint", second])
        what = "Barrier" if kind == "loss" else "Midpoint"
        heading(
            panel,
            f"{kind.capitalize()} between two networks",
            f"{what}: {', '.join(facts)}.",
            span=1.2,
        )
    if result.aligned:
        row[-1].legend(
            loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, handlelength=1.6
        )
    return figure


@styled()
def compare(result: Comparison, *, ax: Axes | None = None) -> Figure:
    """Each seed's score in both configurations, and the differences with their mean's interval."""
    expect(result, Comparison, "compare(a, b)")
    figure, ((left, right),) = panels(ax, (5.8, 3.4), 1, 2, width_ratios=(1.5, 1))
    scores, count, label = np.array([result.a, result.b]), len(result.seeds), result.metric
    fade = float(np.clip(2.5 / np.sqrt(count), 0.12, 0.6))
    left.plot([0, 1], scores, "o-", color=MUTED, alpha=fade, linewidth=0.6, markersize=2.5, mew=0)
    left.plot([0, 1], scores.mean(1), "o-", color=PALETTE[0], markersize=4.5, gid="mean")
    left.set_xticks([0, 1], map(_wrapped, result.names))
    left.set_xlim(-0.35, 1.35)
    metric_axis(left, label.replace("_", " "), scores.ravel())

    scale, unit = (100, " points") if "accuracy" in label else (1, "")
    mean, low, high = scale * np.array([result.difference, result.ci_low, result.ci_high])
    right.axhline(0, color=INK, linewidth=0.6)
    _draw_seeds(right, 0, scale * (result.a - result.b), 0.4, MUTED)
    right.vlines(0.6, low, high, color=PALETTE[0], linewidth=1.6, gid="interval")
    right.plot(0.6, mean, "o", color=PALETTE[0], markersize=4.5)
    right.set_xticks([0, 0.6], ["seeds", "mean"])
    right.set(xlim=(-0.45, 1), ylabel=f"left − right{', in points' * bool(unit)}")
    right.grid(axis="y")
    ends = f"95% interval {_signed(low)} to {_signed(high)}, over {count:,} paired seeds."
    first, second = short(result.names, 24)
    note = sentences(count > 1 and ends, result.note)
    heading(left, f"{first} against {second}: {_signed(mean)}{unit}", note, span=1.7)
    return figure


@styled()
def cka(result: CkaMatrix, *, ax: Axes | None = None) -> Figure:
    """The matrix of `nnprobe.cka_matrix`, with a block for each network or configuration."""
    expect(result, CkaMatrix, "cka_matrix(networks, x)")
    size = len(result.values)
    parts = [part for part in (result.owners, result.layers) if len(set(part)) > 1]
    names = [" · ".join(row) for row in zip(*parts or [result.layers], strict=True)]
    names = short(names, 34)
    margin, side = 0.06 * max(map(len, names)), float(np.clip(0.4 * size, 2.8, 5.2))
    figure, ax = canvas(ax, (side + 1.0 + margin, side + 0.9 + 0.65 * margin))
    bare(ax)
    shades = mpl.colormaps["Blues"].with_extremes(bad=FAINT)
    lowest = np.clip(np.floor(10 * np.nan_to_num(result.values, nan=1).min()) / 10, 0, 0.8)
    scale = Normalize(lowest, 1)
    image = ax.imshow(result.values, shades, scale, interpolation="nearest", origin="upper")
    tiles.colour_bar(ax, image, "CKA", extend="neither")
    if size <= _MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(result.values):
            text = "–" if np.isnan(value) else f"{value:z.2f}".replace("-", "−")
            write(ax, column, row, text, color="white" if scale(value) > 0.6 else INK)
    if len(parts) == 2:
        for edge, (before, after) in enumerate(itertools.pairwise(result.owners)):
            if before != after:
                ax.axhline(edge + 0.5, color="white", linewidth=min(2, 24 / size))
                ax.axvline(edge + 0.5, color="white", linewidth=min(2, 24 / size))
    every = -(-size // _MOST_NAMED)
    name_columns(ax, names, every=every)
    ax.set_yticks(range(0, size, every), names[::every])
    note = sentences(
        f"Linear CKA{', debiased,' * result.debiased} on {result.examples:,} examples.",
        len(set(result.layers)) == 1 and f"Layer {result.layers[0]}.",
        result.across_seeds and "Means over pairs of different seeds, on the diagonal too.",
        result.diverged > 0 and f"{result.diverged:,} diverged and left out.",
    )
    heading(ax, "How alike the layers' activations are", note)
    return figure


def _wrapped(name: str) -> str:
    return textwrap.fill(name, 20, max_lines=3, placeholder="…")


def _signed(value: float) -> str:
    return f"{value:+.3g}".replace("-", "−")
