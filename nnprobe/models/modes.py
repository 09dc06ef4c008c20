"""How a module is told whether it is training."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# The documented names for a module's mode, each with the value that means "training".
MODE_NAMES = {
    "train": True,
    "training": True,
    "is_train": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}


@dataclass
class Mode:
    """One pass through a module, in training or in evaluation.

    Attributes:
        frozen: The paths of submodules whose batch statistics are the stored ones all the same.
        unset: The Boolean arguments that nobody set, of the user's modules that take no mode.
        is_overruled: Whether a submodule was told the other mode by its caller.
    """

    training: bool
    frozen: tuple[tuple[str, ...], ...] = ()
    unset: set[str] = field(default_factory=set)
    is_overruled: bool = False

    @property
    def values(self) -> dict[str, bool]:
        """Each documented name with its value in this mode."""
        return {name: self.training == value for name, value in MODE_NAMES.items()}

    def freezes(self, path: tuple) -> bool:
        """Whether the submodule at this path is frozen."""
        return any(tuple(map(str, path[: len(prefix)])) == prefix for prefix in self.frozen)

    def arguments(self, layer: Any, call: Callable, args: tuple, kwargs: dict) -> dict[str, bool]:
        """What to add to a submodule's call, where its caller passes no mode on."""
        signature = inspect.signature(call)
        stated = signature.bind_partial(*args, **kwargs).arguments
        unset = {name: each for name, each in signature.parameters.items() if name not in stated}
        told = {name: stated.get(name, getattr(layer, name, None)) for name in MODE_NAMES}
        told = {name: value for name, value in told.items() if isinstance(value, bool)}
        self.is_overruled |= any(value != self.values[name] for name, value in told.items())
        added = {n: value for n, value in self.values.items() if n in unset and n not in told}
        if not (told or added or call.__module__.startswith("flax.")):
            self.unset.update(n for n, each in unset.items() if isinstance(each.default, bool))
        return added
