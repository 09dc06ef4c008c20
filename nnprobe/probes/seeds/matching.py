"""Two networks' units paired one to one, by how their activations correlate."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from nnprobe.models.wiring import INPUT, Layer
from nnprobe.probes.network.templates import Templates, dense_templates, lengths, templates
from nnprobe.probes.seeds.rotation import rotated
from nnprobe.probes.seeds.symmetries import HOMOGENEOUS, MIDDLES, activation_name
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.members import check_answers, shuffled
from nnprobe.probes.shared.slopes import logit_slopes
from nnprobe.results.network import Network

EXAMPLES = 4096
_FEWEST_TO_HALVE = 32
_MOST_VALUES = 2**22
_FEWEST_ROWS, _MOST_ROWS = 1024, 2**16
_FEWEST_FEATURE_MAPS = 128
_DEAD = 0.01  # A unit's effect on the logits, as a share of the largest in its layer.


class MatchingExamples(NamedTuple):
    """Examples, with the ``parts`` that choose the pairs and that then measure them.

    Measuring a pair on the examples that chose it would count their luck as similarity. Each of
    a filter's positions counts as an example, and large feature maps are read only at
    ``positions``.
    """

    x: np.ndarray
    parts: tuple[slice, slice]
    positions: Int[np.ndarray, "example position"]


class Profiles(NamedTuple):
    """The ``live`` units' activations on each part of the examples, centred and of unit length."""

    parts: tuple[Float[np.ndarray, "row live"], ...]
    live: Bool[np.ndarray, " unit"]
    can_flip: bool

    def correlations(self, other: "Profiles") -> list[Float[np.ndarray, "live other_live"]]:
        """Of each unit with each of the other's, on each part."""
        return [a.T @ b for a, b in zip(self.parts, other.parts, strict=True)]


class Units(NamedTuple):
    """One network's layer, and the same after a random rotation if that was asked for.

    ``size`` is the length of a unit's template as it is drawn, or without one of its centred
    activations.
    """

    profiles: Profiles
    rotated: Profiles | None
    templates: Templates | None
    size: Float[np.ndarray, " unit"]
    bars: Float[np.ndarray, "output unit"]
    influence: Float[np.ndarray, " unit"]
    activation: str

    @property
    def live(self) -> Bool[np.ndarray, " unit"]:
        """The units that both vary and affect the logits."""
        return self.profiles.live


class Pairs(NamedTuple):
    """Each unit's partner (or -1), their correlation (or NaN), and the partner's sign.

    ``nearest`` is the correlation with the most similar unit, whoever's partner that is.
    """

    partners: Int[np.ndarray, " unit"]
    similarity: Float[np.ndarray, " unit"]
    nearest: Float[np.ndarray, " unit"]
    signs: Float[np.ndarray, " unit"]


def sample(net: Network, x: ArrayLike, layer: Layer, most: int = EXAMPLES) -> MatchingExamples:
    """At most ``most`` of ``x`` in random halves, and fewer where the layer has many values."""
    map_size = math.prod(layer.shape[:-1])
    rows = max(_FEWEST_ROWS, _MOST_VALUES // layer.units)
    inputs = shuffled(net.inputs(x), min(most, max(_FEWEST_FEATURE_MAPS, rows // map_size)))
    count = len(inputs)
    rows = max(count, min(rows, _MOST_ROWS))
    positions = np.tile(np.arange(map_size, dtype=np.int32), (count, 1))
    if count * map_size > rows:
        positions = np.random.default_rng(0).permuted(positions, axis=1)[:, : rows // count].copy()
    if count < _FEWEST_TO_HALVE:  # A truth table's rows cannot stand for each other.
        return MatchingExamples(inputs, (slice(None), slice(None)), positions)
    half = count // 2 * positions.shape[1]
    return MatchingExamples(inputs, (slice(half), slice(half, None)), positions)


def read_units(
    net: Network,
    examples: MatchingExamples,
    layer: Layer,
    rotation: np.random.Generator | None = None,
) -> Units:
    """A layer's activations, templates and effects on the outputs, ready to be matched."""
    if examples.positions.shape[1] == math.prod(layer.shape[:-1]):
        blocks = layers.in_blocks(net, examples.x, layers.with_sums, layer)
    else:
        along = (examples.positions,)
        blocks = layers.in_blocks(net, examples.x, _at_positions, layer, along=along)
    values, sums = (np.concatenate(p).reshape(-1, layer.units) for p in zip(*blocks, strict=True))
    check_answers(values, "consensus")
    parts, variation = _standardised(values, examples)
    slopes = logit_slopes(net, examples.x, layer)
    influence = variation * np.sqrt(np.square(slopes).sum(1).mean(0))
    influence /= influence.max() or 1
    live, is_known = influence > _DEAD, net.adapter.is_simple and layer.site != layer.sums_site
    activation = net.model.activation if is_known else activation_name(sums, values)
    can_flip = activation in (*MIDDLES, "linear") and layer.unit == "unit"
    null = None
    if rotation is not None:
        mixed = rotated(sums[:, live], values[:, live], rotation)
        null = Profiles(_standardised(mixed, examples)[0], live, can_flip)
    shown = input_templates(net, layer)
    return Units(
        profiles=Profiles(
            parts if live.all() else tuple(p[:, live] for p in parts), live, can_flip
        ),
        rotated=null,
        templates=shown,
        size=variation if shown is None else lengths(shown.pictures),
        bars=net.task.effects_on_answers(slopes.mean(0).T).T,
        influence=influence,
        activation=activation,
    )


def input_templates(net: Network, layer: Layer) -> Templates | None:
    """A layer's templates or filters, if they lie over the network's input."""
    if layer.is_convolution and layer.sources == {INPUT}:
        return templates(net, layer=layer.index)
    return dense_templates(net, layer)


def pair_profiles(ours: Profiles, theirs: Profiles) -> tuple[Pairs, Pairs]:
    """The best one-to-one pairing of live units that correlate positively, from both sides."""
    choosing, measuring = ours.correlations(theirs)
    flipped = theirs.can_flip & (choosing < 0)
    fit = np.abs(choosing, choosing) if theirs.can_flip else choosing.clip(0, None, choosing)
    # The fifth power keeps a close pair from being broken up for two middling ones.
    cost = np.square(fit, dtype=float)
    cost *= cost
    cost *= -fit
    units, partners = scipy.optimize.linear_sum_assignment(cost)
    units, partners = units[fit[units, partners] > 0], partners[fit[units, partners] > 0]
    return (
        _by_unit(ours.live, theirs.live, units, partners, fit, measuring, flipped),
        _by_unit(theirs.live, ours.live, partners, units, fit.T, measuring.T, flipped.T),
    )


def partner_weights(
    ours: Units, theirs: Units, pairs: Pairs
) -> tuple[Float[np.ndarray, "unit *input"] | None, Float[np.ndarray, "unit output"]]:
    """Each partner's template and bars in our unit's scale and sign. NaN without a partner."""
    factor = np.where(pairs.partners >= 0, pairs.signs, np.nan)
    if theirs.activation in (*HOMOGENEOUS, "step"):
        size = theirs.size[pairs.partners]
        factor *= np.divide(ours.size, size, out=np.ones_like(size), where=size * ours.size > 0)
    # A step gives 0 or 1 whatever its weights' length, so its bars stay as they are.
    bars = theirs.bars[:, pairs.partners] / (
        np.sign(factor) if theirs.activation == "step" else factor
    )
    if theirs.templates is None:
        return None, bars.T
    return (theirs.templates.weights[pairs.partners].T * factor).T, bars.T


def _by_unit(
    live: np.ndarray,
    their_live: np.ndarray,
    units: np.ndarray,
    partners: np.ndarray,
    fit: np.ndarray,
    measuring: np.ndarray,
    flipped: np.ndarray,
) -> Pairs:
    """An assignment between live units, spread over all of one side's units."""

    def measured(*at: np.ndarray) -> np.ndarray:
        return np.clip(np.where(flipped[at], -measuring[at], measuring[at]), -1, 1)

    rows, columns = np.flatnonzero(live), np.flatnonzero(their_live)
    pairs = Pairs(*(np.full(len(live), unpaired) for unpaired in (-1, np.nan, np.nan, 1.0)))
    pairs.partners[rows[units]] = columns[partners]
    pairs.similarity[rows[units]] = measured(units, partners)
    pairs.signs[rows[units]] = np.where(flipped[units, partners], -1, 1)
    if len(columns):
        pairs.nearest[rows] = measured(np.arange(len(rows)), fit.argmax(1))
    return pairs


def _at_positions(
    net: layers.Pass, x: jax.Array, positions: jax.Array, layer: Layer
) -> tuple[jax.Array, ...]:
    """The layer's activations and its weighted sums, as ``(example, position, unit)``."""
    maps = layers.with_sums(net, x, layer)
    return tuple(jnp.take_along_axis(each, positions[..., None], 1) for each in maps)


def _standardised(
    values: Float[np.ndarray, "row unit"], examples: MatchingExamples
) -> tuple[tuple[np.ndarray, ...], Float[np.ndarray, " unit"]]:
    """Each part with centred columns of length 1 or 0, and the columns' lengths before that."""
    parts, squares = [], np.zeros(values.shape[1])
    for part in examples.parts:
        deviations = values[part] - values[part].mean(0, dtype=float).astype(np.float32)
        squared = np.einsum("ru,ru->u", deviations, deviations, dtype=float)
        squares += squared
        deviations /= np.where(squared > 0, np.sqrt(squared), 1).astype(np.float32)
        parts.append(deviations)
    return tuple(parts), np.sqrt(squares)
