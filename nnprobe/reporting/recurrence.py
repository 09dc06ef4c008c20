"""The units that recur across a configuration's seeds, for the page."""

from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NotApplicable
from nnprobe.probes.seeds.consensus import Consensus, consensus
from nnprobe.probes.seeds.recurrence import OverallRecurrence
from nnprobe.reporting.units import bars, template_image
from nnprobe.reporting.weights import for_drawing
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep

_MEMBERS_IN_ALL, _FEWEST_SEEDS, _MOST_SEEDS = 400, 8, 64
_BYTES_OF_BARS = 400


def seeds_consensus(stack: Stack, x: np.ndarray, configurations: int) -> Consensus | None:
    """The consensus of the first ``ok`` members. With more configurations, each gets fewer."""
    most = np.clip(_MEMBERS_IN_ALL // configurations, _FEWEST_SEEDS, _MOST_SEEDS)
    seeds = stack.members.seeds[~stack.members.diverged][:most].tolist()
    if len(seeds) < 2 or len(x) < 2:
        return None
    try:
        return consensus(Sweep([stack]).select(seed=seeds), x)
    except NotApplicable:
        return None


def recurring_units(found: Consensus, data: Dataset, room: int) -> dict[str, Any]:
    """The reference's units, the most recurrent first, as many as fit in ``room`` bytes.

    Each has its template and bars, and the mean of those of its real matches.
    """
    templates, matched = found.reference_templates, found.matched
    size = 0 if templates is None else templates[0].size
    order = found.order[: max(4, room // (2 * size + _BYTES_OF_BARS))]
    pictures = {
        "templates": templates,
        "meanTemplates": matched.templates,
        "templateDeviations": matched.spread,
    }
    return {
        "trained": _overall(found.overall),
        "rotated": _overall(found.overall_rotated),
        "untrained": _overall(found.overall_untrained),
        "remark": found.note,
        "seeds": np.array(sorted(found.member_units)),
        "reference": found.reference.axes["seed"],
        "searched": found.seeds,
        "layer": found.layer.name,
        "live": found.live.sum(),
        "size": len(found.live),
        "units": order,
        "foundIn": found.found.sum(0)[order],
        "low": found.ci_low[order],
        "high": found.ci_high[order],
        "bars": bars(found.reference_bars[:, order]),
        "meanBars": bars(matched.bars[:, order], matched.bars_spread[:, order]),
        "image": None
        if templates is None
        else template_image(templates.shape[1:], found.layer, data),
        **{
            name: for_drawing(np.nan_to_num(values[order]))
            for name, values in pictures.items()
            if values is not None
        },
    }


def _overall(found: OverallRecurrence | None) -> dict[str, float] | None:
    if found is None:
        return None
    return {"mean": found.mean, "low": found.ci_low, "high": found.ci_high}
