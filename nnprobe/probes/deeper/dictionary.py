"""Trained sparse autoencoders of a site, measured on held-out examples.

`nnprobe.dictionaries` trains them, since a probe may not import the trainer.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float, Int

from nnprobe.errors import NotApplicable
from nnprobe.models import autoencoder
from nnprobe.probes.seeds import search
from nnprobe.probes.seeds.matching import Profiles
from nnprobe.probes.seeds.recurrence import OverallRecurrence
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.each_seed import EachSeed, SeedResult
from nnprobe.probes.shared.members import check_answers, fitted_and_held_out, threads
from nnprobe.results import forward
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trees import Tree, stacked, take_rows

_MOST_VALUES, _MOST_ROWS = 2**25, 2**18  # That one dictionary is fitted to.
_HELD_ROWS, _PAIRED_ROWS = 2**15, 2**13
_SUMS_AT_ONCE = 2**22
_STRONGEST, _REACH, _LARGE = 8, 4, 512


class Sample(NamedTuple):
    """Examples, by their positions in ``x``, and the places in each at which the site is read."""

    examples: Int[np.ndarray, " example"]
    places: Int[np.ndarray, "example place"]


class SiteRows:
    """A site's vectors, which lie along its last axis, for the fitted and the held-out examples."""

    def __init__(self, net: Network, x: Any, site: str) -> None:
        self.x, self.name = net.inputs(x), layers.choose(net, None, site, layers.first).site
        described = net.adapter.site(self.name)
        if described.axes[-1] == "example" or not jnp.issubdtype(described.dtype, jnp.floating):
            raise NotApplicable(f"{site!r} holds no vectors of real values on its last axis.")
        *self.shape, self.units = (size for size in described.read_shape if size is not None)
        self.axes = tuple(axis for axis in described.read_axes[:-1] if axis != "example")
        self.places, most = math.prod(self.shape), min(_MOST_VALUES // self.units, _MOST_ROWS)
        fitted, held = fitted_and_held_out(self.x, "dictionary")
        self.fitted, self.held = self._sample(fitted, most), self._sample(held, _HELD_ROWS)

    def read(self, net: Network, sample: Sample) -> Float[np.ndarray, "row unit"]:
        """A row for each place of each example."""
        x, along = self.x[sample.examples], (sample.places,)
        rows = np.concatenate(list(layers.in_blocks(net, x, _at_places, self.name, along=along)))
        check_answers(rows, "dictionary")
        return rows.reshape(-1, self.units)

    def _sample(self, examples: np.ndarray, most: int) -> Sample:
        """Neighbouring places are alike, so many examples come before many places."""
        examples, rng = examples[:most], np.random.default_rng(0)
        count = min(self.places, most // len(examples))
        firsts = rng.integers(self.places, size=(len(examples), 1))
        places = (firsts + np.arange(count) * self.places // count) % self.places
        return Sample(examples, places.astype(np.int32))


@dataclass(frozen=True, eq=False, repr=False)
class FeatureRecurrence(OverallRecurrence):
    """An `OverallRecurrence` of features. ``null`` is the same for random directions."""

    null: OverallRecurrence


@dataclass(frozen=True, eq=False, repr=False)
class Dictionary(SeedResult):
    """What `dictionary` returns. Each array begins with the dictionary, and ``seeds`` numbers them.

    Attributes:
        site: The site's name.
        k: The most features that are active at once.
        directions: What each feature adds to the site, of length 1.
        explained: The share of the site's variance that the reconstruction has.
        lost: The share of the logits' variance that is lost when it replaces the site.
        frequency: The share of the site's vectors in which each feature is active.
        strength: Each feature's mean square, as a share of that of all the dictionary's features.
        strongest: Each feature's 8 strongest examples, as positions in ``x``. -1 fills up.
        strongest_places: Where in the example that is, along each of ``axes``.
        axes: The names of the site's axes between the example's and the last, such as position.
        similarity: Each feature's mean correlation with its partners in the other dictionaries,
            where no partner counts as 0. NaN for a dead feature.
        recurrence: The share of a dictionary's live features that another one has too, with its
            interval and its ``null``.
        x: The examples. All the measures come from the quarter that was held out.
        features: The names of a table's inputs.
        tokens: The vocabulary, which is empty if it has no names. None unless ``x`` holds tokens.

    Example:
        >>> found = nnp.dictionary(net, data.train.x, site="Dense_1/input", size=32, k=3, steps=500)
        >>> found.table.measure.tolist()
        ['explained', 'lost', 'dead', 'recurrence', 'null recurrence']
    """

    figure = "dictionary"

    site: str
    k: int
    directions: Float[np.ndarray, "dictionary feature unit"]
    explained: Float[np.ndarray, " dictionary"]
    lost: Float[np.ndarray, " dictionary"]
    frequency: Float[np.ndarray, "dictionary feature"]
    strength: Float[np.ndarray, "dictionary feature"]
    strongest: Int[np.ndarray, "dictionary feature 8"]
    strongest_places: Int[np.ndarray, "dictionary feature 8 axis"]
    axes: tuple[str, ...]
    similarity: Float[np.ndarray, "dictionary feature"]
    recurrence: FeatureRecurrence
    x: np.ndarray
    features: tuple[str, ...] | None
    tokens: tuple[str, ...] | None
    _params: Tree
    _networks: Sequence[Network]

    @property
    def dead(self) -> Float[np.ndarray, " dictionary"]:
        """The share of the features that are never active."""
        return (self.frequency == 0).mean(1)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each ``measure``, with its mean and interval over the dictionaries."""
        bounds = {"explained": (-np.inf, 1), "lost": (0, np.inf), "dead": (0, 1)}
        found: dict[str, Any] = {n: self.interval(getattr(self, n), b) for n, b in bounds.items()}
        found |= {"recurrence": self.recurrence, "null recurrence": self.recurrence.null}
        rows = [(n, *map(float, (e.mean, e.ci_low, e.ci_high))) for n, e in found.items()]
        return pd.DataFrame(rows, columns=["measure", "mean", "ci_low", "ci_high"])

    def encode(self, x: Any, index: int = 0) -> Float[np.ndarray, "example *place feature"]:
        """Every feature's value for new examples, in the dictionary at ``index``."""
        values = layers.activations(self._networks[index], x, site=self.site)
        codes = _codes(take_rows(self._params, index), values.reshape(-1, values.shape[-1]), self.k)
        dense = _as_matrix(codes, self.directions.shape[1]).toarray()
        return dense.reshape(*values.shape[:-1], -1)

    def reconstructed(self) -> Sweep:
        """Each dictionary's network with the reconstruction in place of the site, for `score`."""
        return Sweep.from_networks(
            net.edit({self.site: functools.partial(_rebuilt, take_rows(self._params, n), self.k)})
            for n, net in enumerate(self._networks)
        )


def measured(
    each: EachSeed,
    rows: SiteRows,
    trained: Sequence[Tree],
    seeds: np.ndarray,
    k: int,
    threshold: float,
) -> Dictionary:
    """The result for dictionaries in the site's own units: one network's, or one for each."""
    networks = list(each) if each.is_sweep else [each[0]] * len(trained)
    pairs = each.members.seed_pairs if each.is_sweep else np.stack([seeds, seeds])
    size, per_example = len(trained[0]["directions"]), rows.held.places.shape[1]
    paired = min(len(rows.held.examples), max(2, _PAIRED_ROWS // per_example))
    half, count = paired // 2 * per_example, paired * per_example
    read = functools.lru_cache(1)(lambda net: rows.read(net, rows.held))
    indices = np.array(list(np.ndindex(*rows.shape)), int)

    def measure(n: int) -> tuple[dict[str, Any], Profiles, Profiles]:
        """A dictionary's measures, its features' profiles, and those of random directions."""
        params, held = trained[n], read(networks[n])
        values, chosen, errors = _codes(params, held, k)
        squares = np.bincount(chosen.ravel(), np.square(values).ravel(), size)
        example, place = np.divmod(_strongest(values, chosen, size, per_example), per_example)
        measures = {
            "explained": 1 - errors.mean(dtype=float) / (held.var(0, float).sum() or np.nan),
            "lost": _lost(networks[n], rows, params, k),
            "frequency": np.bincount(chosen[values > 0], minlength=size) / len(held),
            "strength": squares / (squares.sum() or 1),
            "strongest": np.where(example < 0, -1, rows.held.examples[example]),
            "strongest_places": indices[rows.held.places[example, place]],
        }
        random = _codes(_random(params, held[:count].mean(0), n), held[:count], k)
        codes = [values[:count], chosen[:count]], random
        bar.update()
        return measures, *(_SparseProfiles.of(kind, size, half) for kind in codes)  # type: ignore[return-value]

    plan = search.plan(pairs, _REACH // 2 if size > _LARGE else _REACH)
    with each.bar(3 * len(trained)) as bar, threads() as workers:
        first = measure(0)  # Alone, so that each function is compiled once.
        found, *kinds = zip(first, *workers.map(measure, range(1, len(trained))), strict=True)
        real, null = workers.map(lambda profiles: _paired(profiles, plan, bar.update), kinds)
    overall = real.overall(seeds, pairs, threshold)
    similarity = np.full((len(trained), size), np.nan)
    for row, live in real.live.items():
        partners = [pair.similarity for (ours, _), pair in real.pairs.items() if ours == row]
        similarity[row, live] = np.nan_to_num(partners).mean(0)[live]
    params = stacked(trained)
    return Dictionary(
        seeds,
        pairs,
        each.members.diverged,
        site=rows.name,
        k=k,
        directions=params["directions"],
        **stacked(found),
        axes=rows.axes,
        similarity=similarity,
        recurrence=FeatureRecurrence(**vars(overall), null=null.overall(seeds, pairs, threshold)),
        x=rows.x,
        features=each.prototype.features,
        tokens=layers.vocabulary(each.prototype),
        _params=params,
        _networks=networks,
    )


def _at_places(net: layers.Pass, x: jax.Array, places: jax.Array, name: str) -> jax.Array:
    value = layers.by_example(net, x, name)
    return jnp.take_along_axis(value.reshape(len(x), -1, value.shape[-1]), places[..., None], 1)


def _codes(params: Tree, rows: np.ndarray, k: int) -> list[np.ndarray]:
    """Each row's k values, their features' numbers, and its squared error."""
    at_once = min(len(rows), max(1, _SUMS_AT_ONCE // (len(params["bias"]) + k * rows.shape[1])))
    function = functools.partial(_encoded, jax.device_put(params), k=k)
    blocks = [jax.device_get(block) for _, block in forward.over_blocks(function, [rows], at_once)]
    return [np.concatenate(parts)[: len(rows)] for parts in zip(*blocks, strict=True)]


@functools.partial(jax.jit, static_argnames="k")
def _encoded(params: Tree, rows: jax.Array, k: int) -> tuple[jax.Array, ...]:
    code = autoencoder.encode(params, rows, k)
    return *code, jnp.square(autoencoder.decode(params, *code) - rows).sum(1)


def _rebuilt(params: Tree, k: int, value: jax.Array) -> jax.Array:
    code = autoencoder.encode(params, value.reshape(-1, value.shape[-1]), k)
    return autoencoder.decode(params, *code).reshape(value.shape).astype(value.dtype)


def _as_matrix(codes: Sequence[np.ndarray], size: int) -> Any:
    """`_codes` as a sparse ``(row, feature)`` matrix."""
    values, chosen, *_ = codes
    starts = np.arange(0, values.size + 1, values.shape[1])
    return scipy.sparse.csr_array((values.ravel(), chosen.ravel(), starts), (len(values), size))


def _random(params: Tree, mean: np.ndarray, seed: int) -> Tree:
    """A dictionary of random directions from the site's mean."""
    noise = np.random.default_rng(seed).standard_normal(params["encoder"].shape, np.float32)
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    return params | {"encoder": noise, "bias": -noise @ mean[:, None]}


def _strongest(values: np.ndarray, chosen: np.ndarray, size: int, per_example: int) -> np.ndarray:
    """Each feature's strongest rows, of which no two are from one example. -1 fills up."""
    row, slot = np.nonzero(values)
    table = pd.DataFrame({"feature": chosen[row, slot], "example": row // per_example, "row": row})
    table = table.take(np.argsort(-values[row, slot])).drop_duplicates(["feature", "example"])
    table = table.assign(rank=table.groupby("feature").cumcount()).query(f"rank < {_STRONGEST}")
    found = np.full((size, _STRONGEST), -1)
    found[table.feature, table["rank"]] = table.row
    return found


def _lost(net: Network, rows: SiteRows, params: Tree, k: int) -> float:
    """The logits' mean squared change, over their variance between examples."""
    model, x = net.adapter, rows.x[rows.held.examples[: max(2, _PAIRED_ROWS // rows.places)]]

    def both(weights: Any, params: Tree, x: jax.Array) -> jax.Array:
        edits: Any = [], [(rows.name, lambda value, _: _rebuilt(params, k, value))]
        logits = jnp.stack([model.run(weights[0], weights[1], x, edit=edit)[0] for edit in edits])
        return logits - logits.mean(-1, keepdims=True) * (net.output == "softmax")

    function = model.compiled(("reconstructed", rows.name, k, net.output), both)
    function = functools.partial(function, *jax.device_put(((net.params, net.state), params)))
    fitting = max(1, _SUMS_AT_ONCE // (rows.places * (len(params["bias"]) + k * rows.units)))
    at_once, total, squares, error = min(forward.rows_at_once(net, len(x)), fitting), 0, 0, 0
    for part, block in forward.over_blocks(lambda x: function(net.scaled(x)), [x], at_once):
        before, after = np.asarray(block, float)[:, : part.stop - part.start]
        total, squares = total + before.sum(0), squares + np.square(before).sum()
        error += np.square(after - before).sum()
    return float(error / (squares - np.square(total).sum() / len(x) or np.nan))


class _SparseProfiles(Profiles):
    """Features' values in sparse matrices, which centring would fill. So it is done afterwards."""

    @classmethod
    def of(cls, codes: Sequence[np.ndarray], size: int, half: int) -> Profiles:
        """The first ``half`` rows choose the pairs, and the others measure them."""
        values = _as_matrix(codes, size).astype(float)
        live, parts = values.sum(0) > 0, []
        for part in (values[:half][:, live], values[half:][:, live]):
            squares = (part * part).sum(0) - np.square(part.sum(0)) / part.shape[0]
            factors = np.where(squares > 0, squares, np.inf) ** -0.5
            parts.append(part @ scipy.sparse.diags_array(factors))
        return cls(tuple(parts), live, can_flip=False)

    def correlations(self, other: Profiles) -> list[np.ndarray]:
        found = []
        for a, b in zip(self.parts, other.parts, strict=True):
            found.append(np.outer(-a.sum(0) / a.shape[0], b.sum(0)))
            found[-1] += (a.T @ b).toarray()  # type: ignore[attr-defined]
        return found


def _paired(profiles: Sequence[Profiles], plan: Any, advance: Callable) -> search.Search:
    """Features paired as `consensus` pairs units."""
    found = search.Search(profiles.__getitem__, plan)
    for row in plan:
        found.visit(row)
        advance()
    return found
