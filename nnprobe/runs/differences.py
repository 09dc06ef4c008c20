"""How saved work differs from what is asked for now, in words."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nnprobe.models import description
from nnprobe.planning import parts
from nnprobe.planning.configuration import SETTINGS, Configuration, Role, steps_done
from nnprobe.planning.seeds import pairs
from nnprobe.results.members import MemberArrays
from nnprobe.results.settings import Description, Settings
from nnprobe.results.storage.loading import settings_of


def nearest(
    heading: Mapping[str, Any], members: MemberArrays, asked: Sequence[Configuration]
) -> tuple[Configuration, list[str]]:
    """The configuration most like a saved one, and what keeps it from carrying that on.

    ``heading`` holds the saved ``coordinates`` and ``settings``.
    """
    saved = settings_of(heading)

    def moved(configuration: Configuration) -> tuple[bool, int]:
        points = json.loads(json.dumps(configuration.coordinates))
        return heading["coordinates"][0] not in points, abs(
            configuration.steps - (saved.steps if saved else 0)
        )

    found = []
    for configuration in sorted(asked, key=moved):
        found.append((configuration, list(_differences(saved, members, configuration))))
        if not found[-1][1]:
            break
    return min(found, key=lambda pair: len(pair[1]))


def _differences(
    saved: Settings | None, members: MemberArrays, asked: Configuration
) -> Iterator[str]:
    wanted = asked.settings
    if not saved or saved.derived:
        yield "its networks come from from_networks, at, map, score or measure, not from train"
        return
    if saved.data.fingerprint != wanted.data.fingerprint:
        sources = saved.data.source, wanted.data.source
        both = "{} then, {} now" if sources[0] != sources[1] else "other examples in {}"
        yield f"the data differs ({both.format(*sources)})"
        return
    found = {
        field.name: list(
            _in_setting(field.name, field.metadata["differs"], getattr(saved, field.name), asked)
        )
        for field in SETTINGS
        if field.metadata["role"] is not Role.GROWS and field.name != "data"
    }
    if saved.keeps_optimizer is None:  # Format 1 did not record it.
        found["keeps_optimizer"] = []
    # Leave out what only follows from another difference.
    if found["validation"] or found["batch_size"]:
        found |= {
            "every": [],
            "first_step": [],
            "scaling": [] if found["validation"] else found["scaling"],
        }
    elif saved.data.examples != wanted.data.examples:
        found["validation"] = ["other rows are held out for validation"]
    else:
        found["steps"] = list(_in_length(saved, members, asked))
        if found["steps"] and saved.scheduled:
            found["optimizer"] = []
    yield from (text for texts in found.values() for text in texts)
    yield from _in_seeds(members, asked)


def _in_setting(name: str, differs: str | None, saved: Any, asked: Configuration) -> Iterator[str]:
    wanted = getattr(asked.settings, name)
    if name == "optimizer" and parts.same_optimizer(saved, asked.optimizer, asked.model.value):
        return
    if differs:
        yield from [differs] * (saved != wanted)
    elif isinstance(saved, Description) and isinstance(wanted, Description):
        yield from _in_part(name, saved, wanted)
    elif saved != wanted:
        before, after = (v.name if isinstance(v, Description) else v for v in (saved, wanted))
        yield f"{name} was {before}, and is now {after}"


def _in_part(part: str, saved: Description, asked: Description) -> Iterator[str]:
    """Our own parts are known by their names and arguments, and a user's by their hashes."""
    opaque = saved.opaque or asked.opaque
    computes_alike = asked.computes is not None and saved.computes == asked.computes
    if opaque and computes_alike and (part != "metrics" or saved.name == asked.name):
        return
    old, new = saved.arguments, asked.arguments
    if saved.name != asked.name:
        subject = "list of metrics" if part == "metrics" else part
        yield f"the {subject} was {saved.name}, and is now {asked.name}"
    elif old != new and not (part == "model" and not opaque and _same_in_use(saved, asked)):
        for name in {**old, **new}:
            if old.get(name) != new.get(name):
                before, after = (side.get(name, "left out") for side in (old, new))
                yield f"the {part}'s {name} was {before}, and is now {after}"
    elif opaque and asked.opaque and asked.computes is None:
        yield f"the {part} calls code outside JAX, which cannot be shown to be the same as before"
    elif opaque:
        yield (
            f"the {part} computes something else than before (its code or its numbers changed, "
            "or a library under it did)"
        )


def _same_in_use(a: Description, b: Description) -> bool:
    first, second = (description.used_arguments(each.name, each.arguments) for each in (a, b))
    return first == second


def _in_length(saved: Settings, members: MemberArrays, asked: Configuration) -> Iterator[str]:
    per_epoch, done = saved.steps_per_epoch, steps_done(members)
    in_epochs = saved.every == per_epoch and not saved.steps % per_epoch + asked.steps % per_epoch
    unit, size = ("epochs", per_epoch) if in_epochs else ("steps", 1)
    before, after = saved.steps // size, asked.steps // size
    if saved.scheduled and before != after:
        yield (
            f"{unit} was {before}, and cannot become {after} because a schedule depends on "
            "total_steps"
        )
    elif before != after and {"steps", "epochs"} & set(saved.axes.values()):
        yield f"it has members with {before} {unit}, which are now left out"
    elif done > asked.steps:
        yield f"{unit} was {before}, and is now only {after}"
    elif [step for step in asked.snapshots if step <= done] != sorted(members.snapshots):
        yield "the steps for snapshots differ"


def _in_seeds(members: MemberArrays, asked: Configuration) -> Iterator[str]:
    left_out = ~np.isin(pairs(members), pairs(asked.seeds))
    if left_out.any():
        both = zip(
            members.init_seeds[left_out][:6].tolist(),
            members.order_seeds[left_out][:6].tolist(),
            strict=True,
        )
        names = [
            str(init) if init == order else f"init {init} with order {order}"
            for init, order in both
        ]
        listed = ", ".join(names[:5]) + ", …" * (len(names) > 5)
        yield f"it has seeds that are now left out ({listed})"
