"""What a built-in model says about itself, so that no other code tests for its class."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import flax.linen as nn
from flax.linen.kw_only_dataclasses import field

from nnprobe.checks import whole_number
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.models.activations import activation_function
from nnprobe.models.initialisers import Initializer, layer_initialisers
from nnprobe.models.marks import Path


class UnitGroup(NamedTuple):
    """Hidden units that can be put in any order, and the arrays whose axes must follow them.

    Attributes:
        writers: The layers that give them: the last axis of each one's kernel and bias.
        readers: The layers that take them: the last but one of the kernel, perhaps flattened.
        others: Further arrays that have them on the last axis, each with its collection first.
        activation: The activation's name, if it alone stands between one writer and the readers.
        can_flip: Whether a unit's sign can be turned round, where the activation is odd.
    """

    writers: tuple[Path, ...]
    readers: tuple[Path, ...]
    others: tuple[Path, ...] = ()
    activation: str = ""
    can_flip: bool = False


class BuiltIn(nn.Module):
    """A model of ours. Its class's name and its fields rebuild it; `description` lists it."""

    # ``init=`` sets ``initialiser``. A field named init would hide Flax's method, which stays in
    # place as this argument's default.
    init: dataclasses.InitVar[Any] = dataclasses.field(default=nn.Module.init, kw_only=True)
    initialiser: str | Initializer = field(default="lecun", kw_only=True)
    outputs: int | None = field(default=None, kw_only=True)

    def __post_init__(self, init: Any) -> None:  # type: ignore[override]
        if init is not nn.Module.init:
            self.initialiser = init
        if self.outputs is not None:
            self.outputs = whole_number("outputs", self.outputs)
        activation_function(self.activation)
        layer_initialisers(self.initialiser)
        super().__post_init__()

    @classmethod
    def used_arguments(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments less any that it ignores, so that equal models compare equal."""
        return dict(given)

    def for_data(self, data: Dataset) -> Self:
        """The model, with any size besides ``outputs`` that was left open taken from the data."""
        return self

    def for_params(self, params: Mapping[str, Any]) -> Self:
        """The model, with the sizes that were left open taken from its weights."""
        return self._filled(outputs=len(params.get(self.layer_names[-1], {}).get("bias", [0])))

    def _filled(self, **sizes: Any) -> Self:
        missing = {name: size for name, size in sizes.items() if getattr(self, name) is None}
        return self.clone(**missing) if missing else self

    @property
    def longest_input(self) -> int | None:
        """Its context, if it takes sequences of any length up to that."""
        return None

    def check_length(self, length: int) -> None:
        """Refuse a sequence that is empty, or longer than `longest_input`."""
        if not 0 < length <= (self.longest_input or length):
            raise NnprobeError(
                f"The input has {length:,} tokens, but this {type(self).__name__} takes from 1 up "
                f"to its context of {self.longest_input}."
            )

    @property
    def layer_names(self) -> list[str]:
        """Its Dense and Conv layers, in the order of their calls. The last gives the logits."""
        raise NotImplementedError

    @property
    def is_simple(self) -> bool:
        """Whether probes and training may skip their trials of what it does.

        That holds if a layer that reads the input gets it unchanged or flattened, ``activation``
        is its only one, and it has no dropout or BatchNorm.
        """
        return False

    @property
    def is_dense_chain(self) -> bool:
        """Whether it is only those layers, all Dense, with its activation between them."""
        return False

    @property
    def unit_groups(self) -> list[UnitGroup]:
        """The axes that permute together. By default each layer's units go to the next alone."""
        return [
            UnitGroup(((name,),), ((after,),), (), self.activation, self.is_dense_chain)
            for name, after in itertools.pairwise(self.layer_names)
        ]
