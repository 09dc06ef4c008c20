"""Functions that replace a site's value: for one call, or for as long as a network lives."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.models import sites, tracing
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


def checked(site: Site, function: Function, value: jax.Array) -> jax.Array:
    """The edited value, which must have the shape of the one that it replaces."""
    result = function(value)
    if getattr(result, "shape", None) != value.shape:
        given = getattr(result, "shape", type(result).__name__)
        steps = " Inside a scan, an edit gets one step's value at a time." * bool(site.steps)
        raise NnprobeError(
            f"The edit of {site.name!r} must keep the shape {value.shape}, whose axes are "
            f"{site.axes}, but it gave {given}.{steps}"
        )
    return jnp.asarray(result, value.dtype)


class Permanent:
    """An edit that stays with a network, as it computes now.

    Scores and probes send the examples through in blocks of any size. So the function is traced
    for one example, and one that looks at other examples is refused.
    """

    def __init__(self, site: Site, function: Function) -> None:
        self.site, self._function = site, functools.partial(checked, site, function)
        self._program = functools.cache(self._trace)
        self._one = tuple(1 if size is None else size for size in site.shape)
        try:
            self._program(self._one)
        except (NnprobeError, TypeError, ValueError) as error:
            raise NnprobeError(
                f"Network.edit tried the edit of {site.name!r} on one example. {error} For an edit "
                "that suits only certain examples, use run(x, edit=...)."
            ) from error
        shape = [3 if size is None else size for size in site.shape]
        trial = jnp.asarray(2 * np.random.default_rng(0).random(shape), site.dtype)
        alone, together = self(trial, None), self._function(trial)
        if not isinstance(alone, jax.core.Tracer) and not np.allclose(
            np.float32(alone), np.float32(together), 1e-2, 1e-3, equal_nan=True
        ):
            raise NnprobeError(
                f"The edit of {site.name!r} gives an example a value that depends on the others in "
                "its batch, so a score would depend on the batches. For a mean over examples, read "
                "the site with run first, and let the edit use that mean."
            )

    @functools.cached_property
    def key(self) -> Hashable:
        """Equal for edits that compute the same at the same site."""
        return self.site.name, tracing.fingerprint([self._program(self._one)]) or id(self)

    def __call__(self, value: jax.Array, member: Any) -> jax.Array:
        def apply(value: jax.Array) -> jax.Array:
            return tracing.run(self._program(value.shape), [value])[0]

        if (axis := self.site.batch_axis) is None:
            return apply(value)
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

    def __call__(self, value: jax.Array, member: Any) -> jax.Array:
        if isinstance(member, jax.core.Tracer):
            return jax.lax.switch(member, self._branches, value)
        return self._branches[int(member)](value)

    def _apply(self, edits: Sequence["Edit"], member: Any, value: jax.Array) -> jax.Array:
        for edit in edits:
            value = edit(value, member) if edit.site.name == self.site.name else value
        return value


Edit = Permanent | Switch
