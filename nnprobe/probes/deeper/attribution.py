"""How much each input counts towards one logit, and how far the seeds agree on that."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.checks import choose, whole_number
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models.adapter import Adapter, seed_key
from nnprobe.models.gradients import with_quick_gradients
from nnprobe.probes.seeds.recurrence import mean_over_pairs
from nnprobe.probes.seeds.search import unrelated
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.each_seed import EachSeed, SeedResult
from nnprobe.probes.shared.images import image_shape
from nnprobe.probes.shared.inputs import as_given
from nnprobe.probes.shared.members import one_blas_thread
from nnprobe.results import forward
from nnprobe.results.intervals import Interval, interval
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep

METHODS = {
    "integrated_gradients": "integrated gradients",
    "gradient": "gradient",
    "occlusion": "occlusion",
}
_EXAMPLES_AT_ONCE, _VALUES_AT_ONCE = 128, 2**21
_PATCHES_ACROSS, _STEPS = 8, 50


@dataclass(frozen=True, eq=False, repr=False)
class Attribution(SeedResult):
    """What `attribution` returns. For a sweep, ``values`` and ``change`` begin with the seed.

    Attributes:
        values: Each input's attribution, in the shape of ``x``.
        change: The target's logit for each example, less that for the baseline. Integrated
            gradients sum to it. NaN for a gradient, which has no baseline unless it is of tokens.
        target: The position in ``names`` of the class or real target that each map is for.
        names: The classes, or the real targets.
        method: As given.
        agreement: For a sweep of two or more, the correlation between two networks' maps of one
            example, with its interval over seeds. The rows pair two ``trained`` seeds, two
            ``untrained`` ones, and each seed with itself ``before training``; each for the
            ``signed`` maps and for their ``absolute`` values.
        x: The examples.
        features: The names of a table's inputs.
        tokens: The vocabulary, which is empty if it has no names. None unless ``x`` holds tokens.

    Example:
        >>> found = nnp.attribution(seeds, data.test.x[:8]).agreement["mean"]
        >>> bool(found["trained", "signed"] > found["untrained", "signed"])
        True
    """

    figure = "attribution"

    values: Float[np.ndarray, "*seed example input"]
    change: Float[np.ndarray, "*seed example"]
    target: Int[np.ndarray, " example"]
    names: tuple[str, ...]
    method: str
    agreement: pd.DataFrame | None
    x: np.ndarray
    features: tuple[str, ...] | None
    tokens: tuple[str, ...] | None

    @property
    def table(self) -> pd.DataFrame:
        """A row for each input, with its ``importance``: the mean size of its attributions."""
        sizes = np.array([np.abs(maps).mean(0) for maps in self.by_seed(self.values)])
        columns = self.columns("importance", sizes[0] if self.seeds is None else sizes, 0, np.inf)
        return pd.DataFrame({"input": self.features or range(sizes[0].size), **columns})


@one_blas_thread()
def attribution(
    net: Network | Sweep,
    x: ArrayLike,
    *,
    target: Any = None,
    method: str = "integrated_gradients",
    baseline: ArrayLike | None = None,
    steps: int = _STEPS,
    window: int | None = None,
    position: int = -1,
    progress: bool = True,
) -> Attribution:
    """Share a logit out among the inputs. A real target is explained in its own units.

    Args:
        net: A network, or a sweep of one configuration.
        x: Examples, as a `Dataset` holds them.
        target: A class or a real target, by name or position, or one for each example. By default
            the answer, which for a sweep is that of the seeds' mean logits.
        method: ``"integrated_gradients"`` sums the gradient along the straight line from the
            baseline (Sundararajan, Taly and Yan, 2017). ``"occlusion"`` is what the logit loses
            when one input takes the baseline's value. ``"gradient"`` is the slope along each
            scaled input; for a token, along the line from the baseline to its embedding.
        baseline: An input as the data holds it, one for each example, or a number for all values.
            By default the training mean, and for tokens the mean embedding of those in ``x``.
        steps: The points on that line, which are Gauss and Legendre's.
        window: The side of the squares that are occluded in an image, by default an eighth of its
            side. Each of a square's values gets the whole loss.
        position: Which answer to explain, where a sequence has one at each position.
        progress: Whether long work shows a progress bar.

    Returns:
        The maps, and for a sweep how alike they are.

    Example:
        >>> result = nnp.attribution(net, data.test.x[:4])
        >>> np.allclose(result.values.sum((1, 2, 3)), result.change, atol=0.1)
        True
    """
    choose("method", method, METHODS)
    each = EachSeed(net, x, "attribution", progress)
    first = each.prototype
    model, inputs = first.adapter, first.inputs(x)
    if not len(inputs):
        raise NnprobeError("There are no examples: x is empty.")
    site = _embedding_site(model) if model.reads_tokens else None
    targets, weights = first.task.explained(target, _mean_logits(each, inputs, position))
    starts = None
    if baseline is not None if site else method != "gradient":
        starts = _baselines(first, baseline, inputs)
    points, groups = _points(first, method, inputs.shape[1:], steps, window)

    rows = min(forward.rows_at_once(first, len(inputs)), _EXAMPLES_AT_ONCE)
    most = max(1, _VALUES_AT_ONCE // (rows * (model.values_per_example + inputs[0].size)))
    calls = math.ceil(len(points) / most)
    points = np.pad(points, ((0, -len(points) % calls), (0, 0))).reshape(calls, -1, 2)
    settings = (site, method == "occlusion", position)
    measure = model.compiled(("attribution", *settings), functools.partial(_maps, model, *settings))
    networks = [*each, *_untrained(each)]
    typical = [_mean_embedding(n, inputs, site) if site and starts is None else 0 for n in networks]

    values = np.empty((len(each), *inputs.shape), np.float32)
    change = np.empty((len(each), len(inputs)), np.float32)
    alike = np.zeros((2, 2, len(networks), len(networks)))
    with each.bar(len(inputs) * len(networks)) as bar:
        for start in range(0, len(inputs), rows):
            count, maps = min(rows, len(inputs) - start), list[np.ndarray]()
            part = slice(start, start + count)
            given, chosen = forward.padded([inputs, weights], part, rows)
            ends = None if starts is None else forward.padded(starts, part, rows)
            block = jax.device_put((first.scaled(given), ends, chosen, groups))
            for network, embedding in zip(networks, typical, strict=True):
                fixed = jax.device_put((network.params, network.state, embedding))
                total = np.zeros((count, *inputs.shape[1:]), np.float32)
                for some in points:
                    found, rise = jax.device_get(measure(*fixed, *block, some))
                    total += found[:count]
                if len(maps) < len(each):
                    values[len(maps), part], change[len(maps), part] = total, rise[:count]
                maps.append(total)
                bar.update(count)
            if len(each) > 1:
                alike += _correlations(np.reshape(maps, (len(maps), count, -1)))
    given = as_given(x, inputs)
    return Attribution(
        **each.fields(values=values.reshape(len(each), *given.shape), change=change),
        target=targets,
        names=first.task.classes or first.task.output_names,
        method=method,
        agreement=_agreement(alike, each.members.seed_pairs) if len(each) > 1 else None,
        x=given,
        features=first.features,
        tokens=layers.vocabulary(first),
    )


def _maps(
    model: Adapter,
    site: str | None,
    occludes: bool,
    position: int,
    params: Any,
    state: Any,
    mean_embedding: jax.Array,
    x: jax.Array,
    baseline: jax.Array | None,
    weights: Float[jax.Array, "example output"],
    groups: Int[jax.Array, "*input"],
    points: Float[jax.Array, "point 2"],
) -> tuple[jax.Array, jax.Array]:
    """Some `_points`' share of the maps of scaled inputs, and the change of the logit.

    The line runs between two inputs, or with a ``site`` between their embeddings.
    """

    def logit(value: jax.Array) -> jax.Array:
        edit = [(site, lambda given, _: value.astype(given.dtype))] if site else []
        with jax.default_matmul_precision("highest"):
            logits = model.run(params, state, x if site else value, edit=edit)[0]
        return (weights * (logits[:, position] if logits.ndim == 3 else logits)).sum(1)

    end, start, groups = x, baseline, groups[None]
    if site:
        read = layers.Pass(model, params, state).read
        end, groups = read(x, site)[0], groups[..., None]
        start = mean_embedding + 0 * end if start is None else read(start, site)[0]
    slope, whole = with_quick_gradients(jax.grad(lambda value: logit(value).sum())), logit(end)
    if start is None:
        return slope(end), jnp.nan * whole

    def term(at: jax.Array) -> jax.Array:
        if not occludes:
            along = slope(start + at * (end - start)) * (end - start)
            return along.sum(-1) if site else along
        loss = whole - logit(jnp.where(groups == at, start, end))
        return jnp.expand_dims(loss, range(1, x.ndim)) * (groups == at).reshape(1, *x.shape[1:])

    terms = jax.vmap(lambda point: point[1] * term(point[0]))(points)
    return terms.sum(0), whole - logit(start)


def line_points(steps: int = _STEPS) -> Float[np.ndarray, "point 2"]:
    """Gauss and Legendre's places from 0 to 1, each with its weight."""
    nodes, twice = np.polynomial.legendre.leggauss(steps)
    return np.stack([(nodes + 1) / 2, twice / 2], 1)


def _points(
    net: Network, method: str, shape: tuple[int, ...], steps: int, window: int | None
) -> tuple[Float[np.ndarray, "point 2"], Int[np.ndarray, "*input"]]:
    """Places on the line, or groups to occlude, each with its weight; and each input's group."""
    groups = np.arange(math.prod(shape), dtype=np.int32)
    if not net.adapter.reads_tokens and (image := image_shape(shape, net.features)):
        side = math.ceil(max(image[:2]) / _PATCHES_ACROSS) if window is None else window
        row, column, _ = np.indices(image) // whole_number("window", side)
        groups = (row * (column.max() + 1) + column).astype(np.int32)
    if method == "occlusion":
        places, weights = np.arange(groups.max() + 1), np.ones(groups.max() + 1)
    elif method == "gradient":
        places = weights = np.ones(1)
    else:
        places, weights = line_points(whole_number("steps", steps)).T
    return np.stack([places, weights], 1, dtype=np.float32), groups.reshape(shape)


def _mean_logits(each: EachSeed, inputs: np.ndarray, position: int) -> np.ndarray:
    total = np.zeros((len(inputs), each.prototype.adapter.outputs))
    for _, examples, logits in each.members.logits(inputs, "attribution"):
        if logits.ndim == 4 and position not in range(-logits.shape[2], logits.shape[2]):
            raise NnprobeError(f"position is from 0 to {logits.shape[2] - 1}, not {position!r}.")
        total[examples] += (logits[:, :, position] if logits.ndim == 4 else logits).sum(0)
    return total / len(each)


def _baselines(net: Network, baseline: Any, inputs: np.ndarray) -> np.ndarray:
    """A scaled baseline for each example."""
    if baseline is None:
        if net.input_mean is None:
            raise NnprobeError(
                "The baseline is by default the mean of the training inputs, which this network "
                "does not know. Give one, such as baseline=data.train.x.mean(0)."
            )
        return np.broadcast_to(net.input_mean, inputs.shape)
    if not hasattr(baseline, "columns"):
        baseline = np.asarray(baseline)
        if baseline.size in (1, inputs[0].size):
            baseline = np.resize(baseline, (1, *inputs.shape[1:]))
    scaled = net.scaled(baseline)
    if len(scaled) not in (1, len(inputs)) or not np.isfinite(scaled).all():
        raise NnprobeError(
            f"baseline is one input without NaN, or one for each of the {len(inputs):,} examples. "
            f"This one has the shape {np.shape(baseline)}."
        )
    return np.broadcast_to(scaled, inputs.shape)


def _embedding_site(model: Adapter) -> str:
    """The first site with a vector for each token."""
    for site in model.sites.values():
        is_float = jnp.issubdtype(site.dtype, jnp.floating)
        if is_float and site.reaches_logits and site.read_shape[:-1] == (None, *model.input_shape):
            return site.name
    raise NotApplicable(
        f"attribution follows tokens from their embeddings, but no site of {model.name} has a "
        "vector for each token. Mark them in the module: x = nnp.site('embed', x)."
    )


def _mean_embedding(net: Network, inputs: np.ndarray, site: str) -> np.ndarray:
    """At each position, the mean over all the tokens in ``inputs`` of their embeddings there."""
    tokens, counts = np.unique(inputs, return_counts=True)
    filled = np.repeat(tokens, inputs[0].size).reshape(-1, *inputs.shape[1:])
    shares = (counts / inputs.size).astype(np.float32)
    blocks = layers.in_blocks(net, filled, _weighted, site, along=(shares,))
    return np.sum([block.sum(0, keepdims=True) for block in blocks], 0)


def _weighted(net: layers.Pass, x: jax.Array, shares: jax.Array, site: str) -> jax.Array:
    return jnp.einsum("e,e...->e...", shares, net.read(x, site)[0])


def _untrained(each: EachSeed) -> list[Network]:
    """Each member as its seed initialises it. Empty where there is nothing to compare."""
    model = each.prototype.adapter
    init: Callable = model.compiled("init one", lambda seed: model.init(seed_key(seed)))
    if len(each) < 2:
        return []
    pairs = zip(each, map(init, each.members.seed_pairs[0]), strict=True)
    # A module that came with its weights gives those for every seed.
    if jax.tree.all(jax.tree.map(np.array_equal, init(np.int32(0))[0], init(np.int32(1))[0])):
        return []
    return [net.replace(params=params, state=net.state | state) for net, (params, state) in pairs]


def _correlations(maps: Float[np.ndarray, "network example input"]) -> np.ndarray:
    """For signed and for absolute maps: each pair's sum of correlations, and their number."""
    found = []
    for values in (maps, np.abs(maps)):
        centred = values - values.mean(2, keepdims=True)
        lengths = np.linalg.norm(centred, axis=2)
        varies = np.ptp(values, axis=2) > 0
        flat = (centred / np.where(varies, lengths, np.inf)[..., None]).reshape(len(maps), -1)
        found.append([flat @ flat.T, varies.astype(float) @ varies.T])
    return np.array(found)


def _agreement(sums: np.ndarray, seed_pairs: Int[np.ndarray, "2 seed"]) -> pd.DataFrame:
    count, rows = seed_pairs.shape[1], {}
    are_unrelated = np.array([unrelated(seeds, seed_pairs) for seeds in seed_pairs.T])
    for kind, (total, examples) in zip(("signed", "absolute"), sums, strict=True):
        means = np.full((2 * count, 2 * count), np.nan)
        means[: len(total), : len(total)] = total / np.where(examples > 0, examples, np.nan)
        for name, pairs in {"trained": means, "untrained": means[count:, count:]}.items():
            pairs = np.where(are_unrelated, pairs[:count, :count], np.nan)
            rows[name, kind] = mean_over_pairs(pairs, seed_pairs, (-1, 1))[0]
        before = interval(means.diagonal(count), bounds=(-1, 1), seeds=seed_pairs)
        rows["before training", kind] = before
    index = pd.MultiIndex.from_tuples(rows, names=["networks", "maps"])
    table = pd.DataFrame(np.array(list(rows.values())), index, Interval._fields)
    return table.drop(columns="std")
