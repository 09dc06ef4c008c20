"""A model, whether Linen or NNX: how it starts, how it computes, and what its sites are."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.models import description, edits, executables, inspection, sites, tracing
from nnprobe.models.graph import Change, Graph
from nnprobe.models.linen import LinenModule
from nnprobe.models.modes import MODE_NAMES, Mode
from nnprobe.models.nnx import NNXFactory, NNXModule, is_nnx_module
from nnprobe.models.sites import Site
from nnprobe.models.wiring import ACTIVATIONS, Wiring
from nnprobe.trees import Tree

Module = nn.Module | NNXFactory
_SEED = jax.ShapeDtypeStruct((), np.int32)


def seed_key(seed: ArrayLike) -> PRNGKeyArray:
    """A seed's key. JAX's other generators give different numbers inside ``vmap`` than alone."""
    return jax.random.key(seed, impl="threefry2x32")


def adapt(module: Any, input_shape: tuple[int, ...]) -> "Adapter":
    """A module's adapter. Only built-in models share one: other code can change at any time."""
    if is_nnx_module(module):
        name = type(module).__name__
        raise NnprobeError(
            f"This {name} already has its weights, and each seed needs its own. Pass the class "
            f"itself, {name}, or nnp.grid({name}, ...) with its other arguments. nnprobe supplies "
            "rngs, and outputs if the class takes that. To probe a trained one, use "
            "Network.from_nnx."
        )
    if not isinstance(module, Module):
        raise NnprobeError(
            "A model is a Flax Linen module such as MLP(32), or an NNX class that takes rngs, "
            f"not {module!r}."
        )
    shared = description.is_declared(module)
    return (_shared_adapter if shared else Adapter)(module, input_shape)


class Adapter:
    """A module for inputs of one shape, as it computes at the time of this call.

    Attributes:
        params, state: The shapes of its variables.
        is_declared: Whether it is a built-in model with no function of the user's.
        output_shape: That of one example's logits: ``(output,)`` or ``(position, output)``.
        outputs: Its number of output units.
        program: Its forward pass for two examples.
        init_program: Its initialisation, from a seed.
        edits: The edits that it always runs with.
        frozen: The paths of the submodules that training leaves as they are.
        wiring_for: A function from the shape of a batch to its `wiring`.
        input_dtype: ``int32`` if it accepts only integers, and otherwise ``float32``.
    """

    def __init__(self, module: Module, input_shape: tuple[int, ...]) -> None:
        self.module, self.input_shape = module, input_shape
        self.name, self.is_declared = description.name(module), description.is_declared(module)
        self._flax = NNXModule(module) if isinstance(module, NNXFactory) else LinenModule(module)
        self.edits: tuple[edits.Edit, ...] = ()
        self.frozen: tuple[tuple[str, ...], ...] = ()
        self._compiled: dict[Hashable, Callable] = {}
        self.wiring_for = functools.lru_cache(maxsize=8)(self._trace_sites)
        try:
            self._trace(np.float32)
        except (TypeError, ValueError, IndexError) as error:
            try:
                self._trace(np.int32)
            except Exception:
                if isinstance(error, TypeError) and "__call__() missing" in str(error):
                    raise NnprobeError(f"{error}. {_SUPPLIED}") from error
                raise error from None
        self.output_shape: tuple[int, ...] = self.program.out_avals[0].shape[1:]  # type: ignore[attr-defined]
        self.outputs = self.output_shape[-1]
        self.size = inspection.size(self.program)

    def __reduce__(self) -> tuple:
        self.check_unedited("copied or pickled")
        return adapt, (self.module, self.input_shape)

    @property
    def is_simple(self) -> bool:
        """Whether it is declared, and `BuiltIn.is_simple`."""
        return self.is_declared and self.module.is_simple  # type: ignore[union-attr]

    @property
    def values_per_example(self) -> int:
        """The numbers in all intermediate arrays of a forward pass."""
        return self.size.values

    @functools.cached_property
    def reads_tokens(self) -> bool:
        """Whether it embeds its inputs, so that they must reach it unscaled."""
        return self.input_dtype == np.int32 or inspection.reads_tokens(self.program)

    def check_tokens(self, x: np.ndarray, scaling: Scaling | None) -> None:
        """Refuse fractions where it takes integers, and tokens that an embedding lacks."""
        if self.input_dtype == np.int32 and (fractions := x[x % 1 != 0]).size:
            raise NnprobeError(
                f"{self.name} takes whole numbers, such as tokens, but the inputs hold "
                f"{fractions[0]}."
            )
        if not self.reads_tokens or not x.size:
            return
        sizes = self._vocabularies[: x.shape[1]] if x.ndim > 1 else self._vocabularies
        for tokens in np.trunc((scaling or Scaling())(np.array([x.min(0), x.max(0)]))):
            if (outside := np.isfinite(sizes) & ~((tokens >= 0) & (tokens < sizes))).any():
                raise NnprobeError(
                    f"The token {tokens[outside][0]:.0f} is outside {self.name}'s vocabulary, "
                    f"which has the tokens from 0 to {sizes[outside][0] - 1:.0f}."
                )

    @functools.cached_property
    def _vocabularies(self) -> np.ndarray:
        sizes = inspection.vocabularies(self.program)
        longest = getattr(self.module, "longest_input", None)
        return np.resize(sizes, longest) if longest else sizes

    @property
    def ends_in_affine_layer(self) -> bool:
        """Whether its last weights can absorb any shift and scale of the logits."""
        path = self.wiring.last_dense_path()
        layer = functools.reduce(lambda tree, name: tree.get(name, {}), path or (), self.params)
        return path is not None and "bias" in layer

    @functools.cached_property
    def fingerprint(self) -> Hashable | None:
        """Equal for adapters that compute the same, edits included. None if that cannot be told."""
        program = tracing.fingerprint([self.program])
        return program and (program, *(edit.key for edit in self.edits))

    @property
    def wiring(self) -> Wiring:
        """Its graph for two examples, with its Dense and Conv layers."""
        return self.wiring_for((2, *self.input_shape))

    @functools.cached_property
    def sites(self) -> dict[str, Site]:
        """Its sites by name, in the order of the calls."""
        return sites.describe(self.wiring.graph, self.wiring_for((3, *self.input_shape)).graph)

    def site(self, name: str) -> Site:
        """The site with exactly this name. A layer's activations are shaped like its sums."""
        return self.sites[name.removesuffix(ACTIVATIONS)]

    def init(self, key: PRNGKeyArray) -> tuple[Tree, Tree]:
        """Fresh parameters, and the other collections such as ``batch_stats``."""
        return self._flax.init(key, jnp.zeros((1, *self.input_shape), self.input_dtype))

    def apply(
        self, params: Mapping, state: Mapping, x: Float[Array, "example *input"]
    ) -> Float[Array, "example *position output"]:
        """The logits for scaled inputs, with dropout off and stored batch statistics."""
        return self.run(params, state, x)[0]

    def run(
        self,
        params: Mapping,
        state: Mapping,
        x: Float[Array, "example *input"],
        read: Sequence[str] = (),
        edit: Sequence[tuple[str, Change]] = (),
    ) -> tuple[Float[Array, "example *position output"], dict[str, Array]]:
        """`apply`'s logits, and the values of some sites after their edits. Names are exact."""
        if not (read or edit or self.edits):
            self._check_unchanged()
            return self._logits(params, state, x), {}
        state, wiring = dict(state), self.wiring_for(x.shape)
        changes = self.changes(wiring, state.pop(edits.MEMBER, None), edit)
        wanted = {wiring.values[name] for name in read}
        logits, found = wiring.graph.run((params, state, x), wanted, changes)
        steps = {name: self.site(name).step_axes for name in read}
        return logits, {
            name: jnp.moveaxis(found[wiring.values[name]], range(len(axes)), axes)
            for name, axes in steps.items()
        }

    def changes(
        self, wiring: Wiring, member: Any, edit: Sequence[tuple[str, Change]] = ()
    ) -> dict[int, list[Change]]:
        """The edits that it always runs with and then ``edit``, by the value that they replace."""
        found = dict[int, list[Change]]()
        kept: list = [(e.site.name, functools.partial(e, member=member)) for e in self.edits]
        for name, function in [*kept, *edit]:
            found.setdefault(wiring.values[name], []).append(function)
        return found

    def edited(self, every: Sequence[edits.Edit]) -> "Adapter":
        """A copy that always runs with these edits, in place of any that it has."""
        new = self._copy(edits=tuple(every))
        vars(new).pop("fingerprint", None)
        if any(isinstance(edit, edits.Switch) for edit in every):
            new.state = self.state | {edits.MEMBER: _SEED}
        return new

    def freezing(self, names: Sequence[str]) -> "Adapter":
        """A copy in which the submodules at these paths are `frozen`."""
        return self._copy(frozen=tuple(tuple(name.split("/")) for name in names)) if names else self

    def check_unedited(self, action: str) -> None:
        """Refuse something that would lose the edits, such as being ``"saved"``."""
        if self.edits:
            names = ", ".join(dict.fromkeys(repr(edit.site.name) for edit in self.edits))
            raise NnprobeError(
                f"A network with edits ({names:.200}) cannot be {action}: the edits would be lost. "
                "Use the network from before edit(), and edit the result."
            )

    def apply_in_training(
        self, params: Mapping, state: Mapping, x: Float[Array, "example *input"], key: PRNGKeyArray
    ) -> tuple[Float[Array, "example output"], Tree, Float[Array, ""] | float]:
        """The logits for a training batch, the state after it, and the sum of its sown losses.

        The state has under ``"params"`` any parameters that the module wrote to.
        """
        self.check_unedited("trained")
        mode = Mode(training=True, frozen=self.frozen)
        logits, new_state, losses = self._call(params, state, x, mode, key)
        return logits, new_state, sum(map(jnp.mean, losses), 0.0)

    def bound(self, params: Tree, state: Tree) -> Any:
        """Flax's own object, with these weights."""
        self.check_unedited("turned into a Flax module")
        return self._flax.bound(params, state)

    def rewritten(self, transformation: Callable) -> "Adapter":
        """A copy whose two forward passes have each gone through a transformation."""
        return self._copy(
            apply_in_training=transformation(self.apply_in_training),
            apply=transformation(self.apply),
        )

    def compiled(self, key: Hashable, function: Callable) -> Callable:
        """`executables.jit` of the function, or what was compiled before under the same key."""
        if key not in self._compiled:
            self._compiled[key] = executables.jit(function)
        return self._compiled[key]

    def check_mode(self) -> None:
        """Refuse a module whose mode seems to hang on an argument with an undocumented name."""
        mode = Mode(training=True)
        call = functools.partial(self._call, mode=mode)
        arguments = (self.params, self.state, self._inputs((2, *self.input_shape)), _SEED)
        tracing.trace(lambda p, s, x, seed: call(p, s, x, key=seed_key(seed)), *arguments)
        if mode.is_overruled and mode.unset:
            raise NnprobeError(
                f"{self.name} switches dropout or batch statistics off in training, perhaps by "
                f"the argument {' or '.join(map(repr, sorted(mode.unset)))}. {_SUPPLIED}"
            )

    def _copy(self, **changes: Any) -> "Adapter":
        new = object.__new__(Adapter)
        vars(new).update(vars(self), _compiled={}, **changes)
        return new

    def _trace(self, dtype: type) -> None:
        self.input_dtype = dtype
        self.init_program, (self.params, self.state) = tracing.trace(
            lambda seed: self.init(seed_key(seed)), _SEED, return_shape=True
        )
        self.program = self._trace_logits()

    def _trace_logits(self) -> ClosedJaxpr:
        x = self._inputs((2, *self.input_shape))
        return tracing.trace(self._logits, self.params, self.state, x)

    def _trace_sites(self, shape: tuple[int, ...]) -> Wiring:
        self._check_unchanged()
        return Wiring(Graph(self._logits, self.params, self.state, self._inputs(shape)))

    def _inputs(self, shape: tuple[int, ...]) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, self.input_dtype)

    def _check_unchanged(self) -> None:
        """Refuse to run the module once it computes something else than it did at first."""
        if self.is_declared:
            return
        try:
            now = tracing.fingerprint([self._trace_logits()])
        except Exception as error:  # Its layers may have other sizes by now.
            raise NnprobeError(f"{self.name} {_CHANGED}") from error
        if now != tracing.fingerprint([self.program]):
            raise NnprobeError(f"{self.name} {_CHANGED}")

    def _logits(self, params: Mapping, state: Mapping, x: Array) -> Array:
        return self._call(params, state, x, Mode(training=False))[0]

    def _call(
        self, params: Mapping, state: Mapping, x: Array, mode: Mode, key: PRNGKeyArray | None = None
    ) -> tuple[Array, Tree, list[Array]]:
        result, *rest = self._flax.apply(params, state, x.astype(self.input_dtype), mode, key)
        logits = result[:, None] if getattr(result, "ndim", None) == 1 else result
        if getattr(logits, "ndim", None) not in (2, 3) or len(logits) != len(x):
            raise NnprobeError(
                f"{self.name} must return logits of shape (example, output), or (example, "
                f"position, output) for a label at each position. For inputs of shape {x.shape} it "
                f"returns {jax.tree.map(np.shape, result)}. A model for images may have to flatten "
                "them: x.reshape(len(x), -1)."
            )
        return logits, *rest  # type: ignore[return-value]


_shared_adapter = functools.lru_cache(maxsize=256)(Adapter)
_CHANGED = (
    "computes something else now than when this network was made: a global variable or a function "
    "that it uses has changed. Put that back, or make it a field of the module and train again."
)
_SUPPLIED = f"Beside the inputs, nnprobe passes only a mode named one of: {', '.join(MODE_NAMES)}."
