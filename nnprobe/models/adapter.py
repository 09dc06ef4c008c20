"""A model, whether Linen or NNX: how it starts, how it computes, and what its layers are."""

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from nnprobe.errors import NnprobeError
from nnprobe.models import description, inspection, tracing
from nnprobe.models.linen import LinenModule
from nnprobe.models.modes import MODE_NAMES, Call, Mode
from nnprobe.models.nnx import NNXFactory, NNXModule, is_nnx_module
from nnprobe.models.wiring import Graph, Wiring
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
        outputs: Its number of output units.
        graph: Its forward pass for two examples.
        input_dtype: ``int32`` if it accepts only integers, and otherwise ``float32``.
    """

    def __init__(self, module: Module, input_shape: tuple[int, ...]) -> None:
        self.module, self.input_shape = module, input_shape
        self.name, self.is_declared = description.name(module), description.is_declared(module)
        self._flax = NNXModule(module) if isinstance(module, NNXFactory) else LinenModule(module)
        self._compiled: dict[Hashable, Callable] = {}
        try:
            self._trace(np.float32)
        except (TypeError, ValueError, IndexError) as error:
            try:
                self._trace(np.int32)
            except Exception:
                if isinstance(error, TypeError) and "__call__() missing" in str(error):
                    raise NnprobeError(f"{error}. {_SUPPLIED}") from error
                raise error from None
        self.outputs: int = self.graph.logits.aval.shape[1]  # type: ignore[attr-defined]
        self.size = inspection.size(self.graph)

    def __reduce__(self) -> tuple:
        return adapt, (self.module, self.input_shape)

    @property
    def values_per_example(self) -> int:
        """The numbers in all intermediate arrays of a forward pass."""
        return self.size.values

    @functools.cached_property
    def reads_tokens(self) -> bool:
        """Whether it embeds its inputs, so that they must reach it unscaled."""
        return self.input_dtype == np.int32 or inspection.reads_tokens(self.graph)

    @property
    def ends_in_affine_layer(self) -> bool:
        """Whether its last weights can absorb any shift and scale of the logits."""
        path = inspection.last_dense_path(self.graph)
        layer = functools.reduce(lambda tree, name: tree.get(name, {}), path or (), self.params)
        return path is not None and "bias" in layer

    @functools.cached_property
    def fingerprint(self) -> str | None:
        """A hash of its forward pass for two examples."""
        return tracing.fingerprint([self.graph.program])

    def init(self, key: PRNGKeyArray) -> tuple[Tree, Tree]:
        """Fresh parameters, and the other collections such as ``batch_stats``."""
        return self._flax.init(key, jnp.zeros((1, *self.input_shape), self.input_dtype))

    def apply(
        self, params: Mapping, state: Mapping, x: Float[Array, "example *input"]
    ) -> Float[Array, "example output"]:
        """The logits for scaled inputs, with dropout off and stored batch statistics."""
        if self._is_unchanged():
            return self._call(params, state, x, Mode(training=False))[0]
        return Wiring(self.graph, dict(params), dict(state), x.astype(self.input_dtype)).logits()

    def apply_in_training(
        self, params: Mapping, state: Mapping, x: Float[Array, "example *input"], key: PRNGKeyArray
    ) -> tuple[Float[Array, "example output"], Tree, Float[Array, ""] | float]:
        """The logits for a training batch, the state after it, and the sum of its sown losses."""
        logits, new_state, losses = self._call(params, state, x, Mode(training=True), key)
        return logits, new_state, sum(map(jnp.mean, losses), 0.0)

    def wiring(self, params: Tree, state: Tree, x: Array) -> Wiring:
        """Its layers' values for a batch of scaled inputs."""
        x = x.astype(self.input_dtype)
        graph = self._graph(len(x)) if self._is_unchanged() else self.graph
        same_layers = [a.path for a in graph.layers] == [a.path for a in self.graph.layers]
        return Wiring(graph if same_layers else self.graph, params, state, x)

    def bound(self, params: Tree, state: Tree) -> Any:
        """Flax's own object, with these weights."""
        return self._flax.bound(params, state)

    def rewritten(self, transformation: Callable) -> "Adapter":
        """A copy whose two forward passes have each gone through a transformation."""
        new = object.__new__(Adapter)
        vars(new).update(
            vars(self),
            apply_in_training=transformation(self.apply_in_training),
            apply=transformation(self.apply),
            _compiled={},
        )
        return new

    def compiled(self, key: Hashable, function: Callable) -> Callable:
        """``jax.jit(function)``, or what was compiled before under the same key."""
        if key not in self._compiled:
            self._compiled[key] = jax.jit(function)
        return self._compiled[key]

    def check_mode(self) -> None:
        """Refuse a module whose dropout or batch statistics hang on an argument nobody sets."""

        def activity(switches: set[str], flipped: str | None) -> tuple[int, int]:
            def call(params: Tree, state: Tree, x: Array, seed: Array) -> tuple:
                mode = Mode(training=True, flipped=flipped, switches=switches)
                return self._call(params, state, x, mode, seed_key(seed))[:2]

            program = tracing.trace(call, self.params, self.state, self._inputs(2), _SEED)
            return inspection.is_in_training(program, 1)

        switches: set[str] = set()
        usual = activity(switches, None)
        for name in sorted(switches):
            try:
                other = activity(set(), name)
            except Exception:  # The switch does something else, such as returning more results.
                continue
            if other != usual:
                raise NnprobeError(
                    f"{self.name}'s argument {name!r} switches dropout or batch statistics, but "
                    f"nnprobe cannot tell which value means training. {_SUPPLIED}"
                )

    def _trace(self, dtype: type) -> None:
        self.input_dtype = dtype
        self.params, self.state = jax.eval_shape(lambda: self.init(seed_key(0)))
        self.graph = self._graph(2)

    def _graph(self, examples: int) -> Graph:
        def watched(params: Tree, state: Tree, x: Array) -> tuple[Array, list[Call]]:
            calls: list[Call] = []
            return self._call(params, state, x, Mode(training=False, calls=calls))[0], calls

        return Graph(watched, self.params, self.state, self._inputs(examples))

    def _inputs(self, examples: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((examples, *self.input_shape), self.input_dtype)

    def _is_unchanged(self) -> bool:
        """False once a global that the module reads has changed. `graph` then stands in for it."""
        if self.is_declared:
            return True
        try:
            return tracing.fingerprint([self._graph(2).program]) == self.fingerprint
        except Exception:  # Its layers may have other sizes by now.
            return False

    def _call(
        self, params: Mapping, state: Mapping, x: Array, mode: Mode, key: PRNGKeyArray | None = None
    ) -> tuple[Array, Tree, list[Array]]:
        result, *rest = self._flax.apply(params, state, x.astype(self.input_dtype), mode, key)
        logits = result[:, None] if getattr(result, "ndim", None) == 1 else result
        if getattr(logits, "ndim", None) != 2 or len(logits) != len(x):
            raise NnprobeError(
                f"{self.name} must return logits of shape (example, output). For inputs of shape "
                f"{x.shape} it returns {jax.tree.map(np.shape, result)}. A model for images may "
                "have to flatten them: x.reshape(len(x), -1). A label for each token or pixel is "
                "not supported."
            )
        return logits, *rest  # type: ignore[return-value]


_shared_adapter = functools.lru_cache(maxsize=256)(Adapter)
_SUPPLIED = f"Beside the inputs, nnprobe passes only a mode named one of: {', '.join(MODE_NAMES)}."
