"""A network's sites: their shapes, the names of their axes, and finding them by name."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from nnprobe.errors import NnprobeError
from nnprobe.models.graph import Graph

_USUAL_AXES = {1: ("unit",), 2: ("position", "unit"), 3: ("height", "width", "channel")}


class Site(NamedTuple):
    """A named value inside a network.

    Attributes:
        shape: That of one step's value, with None where it grows with the examples.
        axes: Their names. Such an axis is ``"example"``, or ``"row"`` if each example has several.
        steps: The lengths of the scans around it. Users get an axis ``"step"`` for each.
        reaches_logits: Whether an edit can have any effect.
    """

    name: str
    shape: tuple[int | None, ...]
    axes: tuple[str, ...]
    dtype: Any
    steps: tuple[int, ...]
    reaches_logits: bool

    @property
    def step_axes(self) -> range:
        """Where the steps' axes stand in the value that is read: after the example's."""
        start = int(self.axes[:1] == ("example",))
        return range(start, start + len(self.steps))

    @property
    def read_shape(self) -> tuple[int | None, ...]:
        """The shape of the value that is read."""
        start = self.step_axes.start
        return (*self.shape[:start], *self.steps, *self.shape[start:])

    @property
    def read_axes(self) -> tuple[str, ...]:
        """The axes of the value that is read."""
        start = self.step_axes.start
        return (*self.axes[:start], *["step"] * len(self.steps), *self.axes[start:])


def describe(two: Graph, three: Graph) -> dict[str, Site]:
    """The sites of one module, from its graphs for two examples and for three."""
    found = {}
    for name in (name for name in two.places if name in three.places):
        value, mark, steps = two.places[name]
        aval, larger = two.avals[value], three.avals[three.places[name].value]
        shape = tuple(a if a == b else None for a, b in zip(aval.shape, larger.shape, strict=True))
        count = len(shape) - shape.count(None)
        known = mark.axes or _USUAL_AXES.get(count, ("unit",))
        if mark.kind == "convolution":
            known = (*known[:-1], "filter")
        names = [*(f"axis_{n}" for n in range(count - len(known))), *known]
        axes = [
            names.pop() if size is not None else "example" if traced == 2 else "row"
            for size, traced in zip(shape[::-1], aval.shape[::-1], strict=True)
        ]
        reaches_logits = bool(steps) or value in two.needed
        found[name] = Site(name, shape, tuple(axes[::-1]), aval.dtype, steps, reaches_logits)
    return found


def matching(sites: Mapping[str, Site], patterns: Iterable[str]) -> list[Site]:
    """The sites with these names, in the order of the calls. ``*`` stands for any text."""
    chosen: set[str] = set()
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise NnprobeError(f"A site's name is a text such as 'Dense_0', not {pattern!r:.60}.")
        expression = re.compile(".*".join(map(re.escape, pattern.split("*"))))
        names = list(filter(expression.fullmatch, sites))
        if not names:
            raise NnprobeError(f"No site is {pattern!r}. {nearest(sites, pattern)}")
        chosen.update(names)
    return [site for name, site in sites.items() if name in chosen]


def nearest(sites: Iterable[str], wrong: str) -> str:
    """A sentence with the names that are most like a wrong one."""
    text = wrong.lower().strip("*")

    def likeness(name: str) -> tuple[bool, float]:
        ratio = difflib.SequenceMatcher(None, text, name.lower()).ratio()
        return name.lower().endswith(text), ratio

    names = ", ".join(map(repr, sorted(sites, key=likeness, reverse=True)[:5]))
    return f"The nearest are {names}; nnp.sites(net) lists them all." if names else "It has none."
