"""Colours for classes, for configurations and for signed values."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgb

from nnprobe.checks import choose

INK, MUTED, FAINT = "#1f2430", "#667085", "#e4e7ec"
NEGATIVE, POSITIVE = "#2b6cb0", "#c53030"
# For lines and classes. The first six are Okabe and Ito's colours for colour-blind readers.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6b4c9a", "#8c6d31", "#a6b727", "#555555"),
)
SIGNED = {
    "blue-red": mpl.colormaps["RdBu_r"],
    "grey": mpl.colormaps["gray"],
    "red-green": LinearSegmentedColormap.from_list("red-green", ["#ff3b30", "black", "#34e059"]),
}


def ink() -> Any:
    """The colour of text in the current style, which shows against its background."""
    return mpl.rcParams["text.color"]


def paper() -> Any:
    """The background of the current style."""
    return mpl.rcParams["axes.facecolor"]


def signed_map(name: str = "blue-red") -> Colormap:
    """A colour map from negative to positive."""
    return choose("colour map", name.replace("gray", "grey"), SIGNED)


def distinct(count: int) -> list[Any]:
    """A colour for each of ``count`` things without an order, from the style's cycle if it can."""
    for palette in (mpl.rcParams["axes.prop_cycle"].by_key().get("color", ()), PALETTE):
        if count <= len(palette):
            return list(palette[:count])
    return list(mpl.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def is_number(value: Any) -> bool:
    """Whether an axis's value has a place on a scale."""
    return type(value) in (int, float) and bool(np.isfinite(value))


def of_configurations(places: Sequence[Mapping[str, Any]]) -> list[Any]:
    """A colour for each place in a sweep, from light to dark along a numeric axis.

    That is the axis with the most values. Where other axes vary too, they choose the hue.
    """
    numbers = {
        axis: sorted({place[axis] for place in places if is_number(place.get(axis))})
        for place in places
        for axis in place
    }
    along = max(numbers, key=lambda axis: len(numbers[axis]), default="")
    values = numbers.get(along, [])
    if len(values) < 2:
        return distinct(len(places))
    depth = dict(zip(values, np.linspace(0, 1, len(values)), strict=True))
    # A place without a number on the axis, such as a linear model's, gets a hue of its own.
    groups = [
        repr(
            [
                item
                for item in {along: None, **place}.items()
                if item[0] != along or item[1] not in depth
            ]
        )
        for place in places
    ]
    hues = dict(zip(dict.fromkeys(groups), distinct(len(set(groups))), strict=True))
    if len(hues) == 1:
        return [mpl.colormaps["viridis"](0.72 - 0.67 * depth[place[along]]) for place in places]
    return [
        _shade(hues[group], depth.get(place.get(along), 0.6))
        for place, group in zip(places, groups, strict=True)
    ]


def _shade(hue: Any, depth: float) -> tuple[float, ...]:
    """``hue`` from pale, at depth 0, to dark."""
    pure = np.array(to_rgb(hue))
    ramp = np.array([1 - 0.45 * (1 - pure), pure, 0.6 * pure])
    return tuple(float(np.interp(depth, [0, 0.6, 1], channel)) for channel in ramp.T)
