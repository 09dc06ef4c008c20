"""How a module is told whether it is training, and what is noted while it runs."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jax.extend.core import get_opaque_trace_state

# The usual names for a module's mode, each with the value that means "training".
MODE_NAMES = {
    "train": True,
    "training": True,
    "is_train": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}


class Call(NamedTuple):
    """One call of a submodule, or one sown value. ``kind`` is dense, convolution or other."""

    path: tuple[str, ...]
    kind: str
    inputs: Any
    output: Any


@dataclass
class Mode:
    """One pass through a module, in training or in evaluation.

    ``switches`` collects the true-or-false arguments that nobody set and that have none of the
    usual names. ``flipped`` names one to turn over, which shows whether it is a mode after all.
    ``calls`` collects the submodules' results, unless it is None.
    """

    training: bool
    flipped: str | None = None
    calls: list[Call] | None = None
    switches: set[str] = field(default_factory=set)
    _trace: Any = field(default_factory=get_opaque_trace_state)

    @property
    def values(self) -> dict[str, bool]:
        """Each usual name with its value in this mode."""
        return {name: self.training == value for name, value in MODE_NAMES.items()}

    def arguments(self, layer: Any, call: Callable, args: tuple, kwargs: dict) -> dict[str, bool]:
        """What to add to a submodule's call, where its caller passes no mode on."""
        signature = inspect.signature(call)
        stated = signature.bind_partial(*args, **kwargs).arguments
        added, is_users = {}, not call.__module__.startswith("flax.")
        for name, parameter in signature.parameters.items():
            if name in stated:
                continue
            if name in MODE_NAMES:
                if not isinstance(getattr(layer, name, None), bool):
                    added[name] = self.values[name]
            elif is_users and isinstance(parameter.default, bool):
                self.switches.add(name)
                if name == self.flipped:
                    added[name] = not parameter.default
        return added

    def note(self, path: tuple[Any, ...], kind: str, inputs: Any, output: Any) -> None:
        """Keep a result, unless it is inside ``scan`` or its like, and cannot be taken out."""
        if self.calls is not None and get_opaque_trace_state() == self._trace:
            self.calls.append(Call(tuple(map(str, path)), kind, inputs, output))
