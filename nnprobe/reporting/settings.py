"""How a configuration was made, in words, and the Python that selects it."""

import keyword
import math
from typing import Any

from nnprobe.models import description
from nnprobe.results.settings import Description
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep


def value_text(value: Any) -> str:
    """An axis's or an argument's value as the page writes it."""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def model_name(stack: Stack) -> str:
    """The name of a configuration that no axis sets apart."""
    return description.name(stack.model)


def settings(stack: Stack) -> list[tuple[str, str]]:
    """The configuration's settings as ``(name, text)``."""
    found = [("parameters", f"{stack.parameters:,}"), ("output", stack.output)]
    if not (known := stack.settings):
        return [*found, ("model", _call(Description(**description.describe(stack.model))))]
    parts = {
        "model": known.model,
        "optimizer": known.optimizer,
        "loss": known.loss,
        "augment": known.augment,
    }
    # A ready-made optimizer has no name.
    found += [(name, _call(part)) for name, part in parts.items() if part and part.name != name]
    epochs = round(known.steps / known.steps_per_epoch, 1)
    further = {
        "training examples": f"{known.data.examples['train']:,}",
        "steps": known.steps and f"{known.steps:,} ({epochs:,.10g} epochs)",
        "batch size": known.batch_size,
        "patience": known.patience,
        "start": known.start and "given weights",
        "mask": known.mask and "some weights are held at zero",
        "after training": ", ".join(
            how for how in known.derived if how not in ("score", "measure")
        ),
    }
    return found + [(name, str(value)) for name, value in further.items() if value]


def selection_code(sweep: Sweep) -> list[str]:
    """For each configuration, an expression in ``sweep`` that gives it alone."""
    if len(sweep.stacks) == 1:
        return ["sweep"]
    points = [coordinates for stack in sweep.stacks for coordinates in stack.coordinates]
    texts = [", ".join(f"{n}={v!r}" for n, v in each.items()) for each in points]
    can_select = (
        len({tuple(each) for each in points}) == 1
        and len({tuple(map(repr, map(_comparable, each.values()))) for each in points})
        == len(points)
        and all(
            name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
            for name in points[0]
        )
        and all(_is_literal(value) for each in points for value in each.values())
    )
    if not can_select:
        return [f"sweep.configurations[{at}]" for at in range(len(sweep.stacks))]
    return [f"sweep.select({texts[points.index(stack.coordinates[0])]})" for stack in sweep.stacks]


def _comparable(value: Any) -> Any:
    """`Sweep.select` takes 1 and 1.0, and floats that are very close, for the same."""
    return f"{value:.5g}" if isinstance(value, int | float) else value


def _is_literal(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_literal, value))
    return (
        math.isfinite(value)
        if type(value) is float
        else type(value) in (bool, int, str, type(None))
    )


def _call(part: Description) -> str:
    arguments = dict(part.arguments)
    if part.built_in and arguments.get("hidden") is not None:
        del arguments["width"], arguments["depth"]
    given = ", ".join(f"{n}={value_text(v)}" for n, v in arguments.items() if v is not None)
    return f"{part.name}({given})" if given else part.name
