"""Training as a film: a network's templates, bars and answers at each of its snapshots."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NotApplicable
from nnprobe.probes.network.confusion import confusion_of
from nnprobe.probes.network.readout import readout
from nnprobe.probes.network.residuals import residuals
from nnprobe.probes.network.templates import templates
from nnprobe.probes.seeds import matching
from nnprobe.probes.shared.answers import answers
from nnprobe.reporting.confusions import seed_counts, shown_cells
from nnprobe.reporting.regression import scatter_values
from nnprobe.reporting.units import bars, first_templates, is_read_out, template_image
from nnprobe.reporting.weights import for_drawing, frame_steps
from nnprobe.results.network import Network
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.web.blocks import Exact, pack

_MOST_FILMS = 32
_MOST_UNITS = 32
_MOST_FRAMES, _MOST_FRAMES_OF_IMAGES = 24, 10
_WORK = 5e8  # Values computed, beyond which a configuration gets no second film.


def films(
    stacks: Sequence[Stack], rows: Mapping[int, Sequence[int]], data: Dataset, room: float
) -> dict[tuple[int, int], str]:
    """Blocks by configuration and seed, in about ``room`` bytes.

    The configurations take turns in the order of ``rows``, each adding its next member.
    """
    most_frames = _MOST_FRAMES_OF_IMAGES if len(data.input_shape) > 1 else _MOST_FRAMES
    steps = {at: frame_steps(stacks[at], most_frames) for at in rows}
    found: dict[tuple[int, int], str] = {}
    size = work = 0
    for turn, at in itertools.product(range(_MOST_FILMS), rows):
        if turn >= len(rows[at]) or len(steps[at]) < 2:
            continue
        if len(found) == _MOST_FILMS or size > room or (turn and work > _WORK):
            break
        net = stacks[at].network(rows[at][turn])
        work += len(steps[at]) * len(data.test.y) * net.adapter.values_per_example
        with contextlib.suppress(NotApplicable):
            block = pack(_film(net, steps[at], data.with_encoding(net.encoding)))
            size = len(block)  # The next is taken to be as large.
            if size <= room:
                found[at, net.axes["seed"]], room = block, room - size
    return found


def _film(net: Network, steps: list[int | None], data: Dataset) -> dict[str, Any]:
    weights = [(net.params, net.state) if step is None else net.snapshots[step] for step in steps]
    net = net.replace(snapshots={}, learned=None)
    frames = [net.replace(params=params, state=state) for params, state in weights]
    film = {"steps": steps, "units": _units(frames, data)}
    for name, probe in (("confusion", _confusion), ("errors", _errors)):
        with contextlib.suppress(NotApplicable):
            return film | {name: probe(frames, data)}
    raise NotApplicable("The snapshots have no answers to show.")


def _units(frames: Sequence[Network], data: Dataset) -> dict[str, Any] | None:
    """The first layer's units that matter most in the end. ``bars`` has them frame after frame."""
    last = first_templates(frames[-1])
    if last is None:
        return None
    layer, is_readout = last.layer, is_read_out(frames[-1], last.layer)
    order, effects = np.arange(layer.units), []
    if is_readout:
        read = [readout(net) for net in frames]
        order, effects = np.argsort(-read[-1].importance), [each.bars for each in read]
    elif not layer.is_last and len(data.test.y) > 1:
        sample = matching.sample(frames[-1], data.test.x, layer)
        for net in frames:
            units = matching.read_units(net, sample, layer)
            order, effects = np.argsort(-units.influence), [*effects, units.bars]
    order = order[:_MOST_UNITS]
    weights = np.stack([templates(net).weights[order] for net in frames])
    return {
        "layer": layer.name,
        "count": layer.units,
        "names": [last.names[unit] for unit in order],
        "image": template_image(weights.shape[2:], layer, data),
        "templates": for_drawing(weights, leading=2),
        "bars": bars(np.hstack([each[:, order] for each in effects])) if effects else None,
        "isReadOut": is_readout,
    }


def _confusion(frames: Sequence[Network], data: Dataset) -> dict[str, Any]:
    """With many classes, the cells are the last frame's commonest confusions."""
    x, y = data.test
    given = answers(Sweep.from_networks(frames), x, "report")
    if given.diverged:
        raise NotApplicable("A snapshot is not finite.")
    cells = shown_cells(confusion_of(given.member(-1), y, with_note=False))
    y = frames[-1].task.labels(y, len(x))
    counts = seed_counts(given.predicted, y, cells)
    return cells | {"counts": counts, "accuracy": (given.predicted == y).mean(1)}


def _errors(frames: Sequence[Network], data: Dataset) -> dict[str, Any]:
    rmse, errors = [], []
    for net in frames:
        found = residuals(net, *data.test)
        rmse.append(found.rmse)
        errors.append(scatter_values(found.errors))
    return {
        "rmse": Exact(np.array(rmse)),
        "guessRmse": Exact(found.guess_rmse),
        "scatter": np.array(errors),
    }
