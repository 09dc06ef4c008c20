"""Naming a module's values while it is traced. At any other time nothing is marked.

A mark is JAX's ``checkpoint_name``, an operation that returns its input. It shows in the traced
program wherever the value is, also inside ``remat``, ``jit`` and ``scan``.
"""

import contextlib
import contextvars
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import jax
from jax.ad_checkpoint import checkpoint_name
from jax.extend.core import get_opaque_trace_state

from nnprobe.errors import NnprobeError

T = TypeVar("T")
Path = tuple[str, ...]

WEIGHTED = ("dense", "convolution")
_PATTERN, _HEADS = ("head", "query", "key"), ("position", "head", "unit")
_HEAD_AXES = {"pattern": _PATTERN, "attention_weights": _PATTERN, "heads": _HEADS}
# JAX reuses a jitted function's trace only while this has the same value.
_cache_key, _serial = jax.make_user_context(None), itertools.count()


class Mark(NamedTuple):
    """What is known of a value when it is marked.

    Attributes:
        name: The site's name, without the number of its call.
        path: The submodule's path.
        kind: ``"input"``, ``"sown"``, ``"other"``, or the kind of submodule that returned it.
        call: A number that a call's input and result share.
        ndim: Its number of axes, to which ``vmap`` may add.
        axes: The names of its last axes, if they are known.
    """

    name: str
    path: Path
    kind: str
    call: int
    ndim: int
    axes: tuple[str, ...]


class _Marker:
    def __init__(self, contexts: contextlib.ExitStack) -> None:
        self.marks: dict[str, Mark] = {}
        self.path: Path = ()
        self.running: set[Path] = set()
        self.attention_ranks: dict[Path, int] = {}
        self._contexts, self._trace = contexts, get_opaque_trace_state()
        contexts.enter_context(_cache_key(next(_serial)))

    def mark(self, value: T, name: str, kind: str, call: int = -1, axes: Sequence[str] = ()) -> T:
        """Mark each distinct array in ``value``. Several are told apart as ``name[0]``."""
        found: dict[int, tuple[str, jax.Array]] = {}
        _map_arrays(lambda index, array: found.update({id(array): (index, array)}), value)
        # A recurrent cell returns its carry and then its output, which keeps the plain name.
        plain = list(found)[-1:] if len(found) == 1 or kind == "cell" else []
        name, marked = "/".join(filter(None, (*self.path, name))) or "output", {}
        for key, (index, array) in found.items():
            is_split = array.ndim > self.attention_ranks.get(self.path[:-1], array.ndim)
            names = tuple(axes) or _HEADS * is_split
            label, full = f"nnprobe {next(_serial)}", name + index * (key not in plain)
            self.marks[label] = Mark(full, self.path, kind, call, array.ndim, names)
            marked[key] = checkpoint_name(array, label)
        if get_opaque_trace_state() != self._trace:  # A jitted trace now holds this path.
            self._contexts.enter_context(_cache_key(next(_serial)))
        return _map_arrays(lambda _, array: marked[id(array)], value)


_marker: contextvars.ContextVar[_Marker | None] = contextvars.ContextVar("marker", default=None)


def site(name: str, value: T, *, axes: Sequence[str] = ()) -> T:
    """Give a name to a value inside a module, so that it can be read and replaced.

    Args:
        name: The site's name, which follows the module's path. ``"pattern"`` and ``"heads"`` have
            the axes that they have in Flax's attention.
        value: An array.
        axes: The names of its last axes, if the usual ones do not fit. Where one is ``"head"``,
            probes take the heads for its units.

    Returns:
        The value, which the module must use from here on.

    Example:
        >>> import flax.linen as nn
        >>> model = nn.Sequential([nn.Dense(4), lambda z: nnp.site("hidden", z**2), nn.Dense(2)])
        >>> squares = nnp.train(nnp.load_dataset("xor"), model, seeds=1, steps=1).network()
        >>> squares.run([[0, 1]], read="hidden").values["hidden"].shape
        (1, 4)
    """
    if not isinstance(name, str) or not name or set(name) & set("*#:"):
        raise NnprobeError(f"A site's name is a text without *, # or :, not {name!r:.60}.")
    marker = _marker.get()
    if marker is None:
        return value
    return marker.mark(value, name, "other", axes=axes or _HEAD_AXES.get(name, ()))


@contextlib.contextmanager
def marking() -> Iterator[dict[str, Mark]]:
    """Mark the modules that are traced in this context. Gives each mark by its label."""
    with contextlib.ExitStack() as contexts:
        marker = _Marker(contexts)
        contexts.callback(_marker.reset, _marker.set(marker))
        yield marker.marks


def is_marking() -> bool:
    """Whether this is inside `marking`."""
    return _marker.get() is not None


@contextlib.contextmanager
def inside(path: Path) -> Iterator[None]:
    """Let the sites marked in this context belong to the submodule at ``path``."""
    marker: Any = _marker.get() or SimpleNamespace(path=())
    outer, marker.path = marker.path, path
    try:
        yield
    finally:
        marker.path = outer


def call(path: Path, kind: str, function: Callable, args: tuple, kwargs: dict) -> Any:
    """Call a submodule, and mark its first argument and its result.

    ``kind`` is dense, convolution, attention, cell or other.
    """
    marker = _marker.get()
    # A subclass that calls its parent's method is marked once.
    if marker is None or path in marker.running or not (path or kind in WEIGHTED):
        return function(*args, **kwargs)
    number, first = next(_serial), next(iter(inspect.signature(function).parameters), "")
    given = args[0] if args else kwargs.get(first)
    marker.running.add(path)
    with inside(path):
        given = marker.mark(given, "input", "input", number)
        if kind == "attention":
            marker.attention_ranks[path] = getattr(given, "ndim", 3)
        if args:
            args = (given, *args[1:])
        elif first in kwargs:
            kwargs = kwargs | {first: given}
        result = marker.mark(function(*args, **kwargs), "", kind, number)
    marker.running.remove(path)
    return result


def sown(path: Path, value: Any) -> None:
    """Mark a value that the module sowed. The module goes on with the unmarked one."""
    if marker := _marker.get():
        with inside(path[:-1]):
            marker.mark(value, path[-1], "sown", axes=_HEAD_AXES.get(path[-1], ()))


def attention(function: Callable) -> Callable:
    """Flax's ``attention_fn``, with the sites ``pattern`` and ``heads``."""
    if hasattr(function, "marks_sites"):
        return function

    @functools.wraps(function)
    def marked(*args: Any, **kwargs: Any) -> Any:
        marker, module = _marker.get(), kwargs.get("module")

        def sow(collection: Any, name: str, weights: jax.Array) -> None:
            if marker and name == "attention_weights":
                sown((*marker.path, "pattern"), weights)
            if module is not None:
                module.sow(collection, name, weights)

        if "module" in kwargs or "module" in inspect.signature(function).parameters:
            kwargs["module"] = SimpleNamespace(sow=sow)
        return site("heads", function(*args, **kwargs))

    marked.marks_sites = True  # type: ignore[attr-defined]
    return marked


def _map_arrays(function: Callable, value: Any, index: str = "") -> Any:
    """Like ``jax.tree.map``, but dicts keep their order, and modules are not copied."""
    if isinstance(value, jax.Array):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        return value if is_key else function(index, value)
    if type(value) is dict:
        return {key: _map_arrays(function, item, f"{index}[{key}]") for key, item in value.items()}
    if type(value) in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_make")):
        items = [_map_arrays(function, item, f"{index}[{n}]") for n, item in enumerate(value)]
        return getattr(value, "_make", type(value))(items)
    return value
