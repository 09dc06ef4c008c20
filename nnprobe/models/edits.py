"""Functions that replace a site's value: for one call, or for as long as a network lives."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.models import sites, tracing
from nnprobe.models.graph import Change
from nnprobe.models.sites import Site

Function = Callable[[jax.Array], jax.Array]
MEMBER = "edited_member"  # In a network's state: the branch that it takes in each `Switch`.


def by_site(known: Mapping[str, Site], edit: Any) -> list[tuple[Site, Function]]:
    """A user's dict of edits, with its names looked up."""
    if not isinstance(edit, Mapping) or not all(map(callable, edit.values())):
        raise NnprobeError(
            "Edits are a dict from sites to functions, such as {'Dense_0': jnp.zeros_like}. To put "
            "an array in a site's place, give lambda _: array."
        )
    for name in edit.keys() & known.keys():
        if not known[name].reaches_logits:
            raise NnprobeError(
                f"An edit of {name!r} would change nothing: the logits do not depend on it. A "
                "module must use what it marks, as in x = nnp.site(name, x)."
            )
    return [(site, edit[name]) for name in edit for site in sites.matching(known, [name])]


def for_one_call(site: Site, function: Function) -> Change:
    """A user's edit as a graph takes it."""
    function = functools.partial(_checked, site, function)

    def change(value: jax.Array, at: tuple) -> jax.Array:
        if site.steps:
            _check_steps(site, function, _with_steps(site, value).shape)
        return _at_step(site, function, value, at)

    return change


class Permanent:
    """An edit that stays with a network, as it computes now.

    Scores and probes send the examples through in blocks of any size. So the function is traced
    for one example, and one that looks at other examples is refused.
    """

    def __init__(self, site: Site, function: Function) -> None:
        self.site, self._function = site, functools.partial(_checked, site, function)
        self._program = functools.cache(self._trace)
        self._one = tuple(1 if size is None else size for size in site.read_shape)
        try:
            self._program(self._one)
        except (NnprobeError, TypeError, ValueError) as error:
            raise NnprobeError(
                f"Network.edit tried the edit of {site.name!r} on one example. {error} For an edit "
                "that suits only certain examples, use run(x, edit=...)."
            ) from error
        _check_steps(site, self._function, self._one)
        trial = _trial(site, [3 if size is None else size for size in site.read_shape])
        if _differ(self._by_example(trial), self._function(trial)):
            raise NnprobeError(
                f"The edit of {site.name!r} gives an example a value that depends on the others in "
                "its batch, so a score would depend on the batches. For a mean over examples, read "
                "the site with run first, and let the edit use that mean."
            )

    @functools.cached_property
    def key(self) -> Hashable:
        """Equal for edits that compute the same at the same site."""
        return self.site.name, tracing.fingerprint([self._program(self._one)]) or id(self)

    def __call__(self, value: jax.Array, at: tuple, member: Any) -> jax.Array:
        return _at_step(self.site, self._by_example, value, at)

    def _by_example(self, value: jax.Array) -> jax.Array:
        def apply(value: jax.Array) -> jax.Array:
            return tracing.run(self._program(value.shape), [value])[0]

        if None not in self.site.shape:
            return apply(value)
        axis = self.site.read_shape.index(None)
        return jax.vmap(apply, axis, axis)(jnp.expand_dims(value, axis + 1)).squeeze(axis + 1)

    def _trace(self, shape: tuple[int, ...]) -> Any:
        return tracing.trace(self._function, jax.ShapeDtypeStruct(shape, self.site.dtype))


class Switch:
    """One site's edits in a sweep whose members each have different ones.

    ``members`` holds each one's edits, and its `MEMBER` number if those hold a switch already.
    """

    def __init__(self, site: Site, members: Sequence[tuple[Sequence["Edit"], Any]]) -> None:
        self.site, self.key = site, id(self)
        self._branches = [functools.partial(self._apply, *member) for member in members]

    def __call__(self, value: jax.Array, at: tuple, member: Any) -> jax.Array:
        if isinstance(member, jax.core.Tracer):
            return jax.lax.switch(member, self._branches, value, at)
        return self._branches[int(member)](value, at)

    def _apply(
        self, edits: Sequence["Edit"], member: Any, value: jax.Array, at: tuple
    ) -> jax.Array:
        for edit in edits:
            value = edit(value, at, member) if edit.site.name == self.site.name else value
        return value


Edit = Permanent | Switch


def _checked(site: Site, function: Function, value: jax.Array) -> jax.Array:
    """The edited value, which must have the shape of the one that it replaces."""
    result = function(value)
    if getattr(result, "shape", None) != value.shape:
        raise NnprobeError(
            f"The edit of {site.name!r} must keep the shape {value.shape}, whose axes are "
            f"{site.read_axes}, but it gave {getattr(result, 'shape', type(result).__name__)}."
        )
    return jnp.asarray(result, value.dtype)


def _at_step(site: Site, function: Function, value: jax.Array, at: tuple) -> jax.Array:
    """An edit of all steps, applied to one. The others are not known, so copies stand in."""
    if not at:
        return function(value)
    return function(_with_steps(site, value))[(*[slice(None)] * site.step_axes.start, *at)]


def _with_steps(site: Site, value: jax.Array) -> jax.Array:
    start = site.step_axes.start
    shape = (*value.shape[:start], *site.steps, *value.shape[start:])
    return jnp.broadcast_to(jnp.expand_dims(value, site.step_axes), shape)


def _check_steps(site: Site, function: Function, shape: Sequence[int]) -> None:
    """Refuse an edit that would read the copies that stand in for other steps."""
    if not site.steps:
        return
    with jax.ensure_compile_time_eval():
        trial = _trial(site, shape)
        for at in ((0,) * len(site.steps), (-1,) * len(site.steps)):
            step = (*[slice(None)] * site.step_axes.start, *at)
            if _differ(function(trial)[step], _at_step(site, function, trial[step], at)):
                raise NnprobeError(
                    f"The edit of {site.name!r} makes one step's value depend on another's, but a "
                    "scan takes its steps one at a time. Read the site first, and let the edit use "
                    "those values."
                )


def _trial(site: Site, shape: Sequence[int]) -> jax.Array:
    return jnp.asarray(2 * np.random.default_rng(0).random(shape, np.float32), site.dtype)


def _differ(a: Any, b: Any) -> bool:
    """Whether two arrays are known to differ. Traced ones are not."""
    if isinstance(a, jax.core.Tracer):
        return False
    return not np.allclose(np.float32(a), np.float32(b), 1e-2, 1e-3, equal_nan=True)
