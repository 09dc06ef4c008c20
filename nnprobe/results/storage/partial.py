"""One configuration of an unfinished run, from members that have come differently far."""

from collections.abc import Sequence

import numpy as np

from nnprobe.results.members import MemberArrays, join
from nnprobe.results.stack import Stack


def merged(parts: Sequence[Stack]) -> Stack:
    """Each member at its latest, with the score ``step``. Only the finished have other scores."""
    first = max(parts, key=lambda part: part.settings.steps if part.settings else 0)
    assert first.settings is not None
    rows = max(part.members.history_rows for part in parts)
    shared = set.intersection(*(set(part.members.snapshots) for part in parts))

    def padded(members: MemberArrays) -> MemberArrays:
        gap = ((0, 0), (0, rows - members.history_rows))
        history = {n: np.pad(v, gap, constant_values=np.nan) for n, v in members.history.items()}
        return members._replace(
            history=history,
            snapshots={step: members.snapshots[step] for step in shared},
            scores=members.scores | {"step": members.training["steps"].astype(float)},
            training={},
        )

    members = join([padded(part.members) for part in parts])
    is_scored = np.concatenate([[bool(p.members.scores)] * len(p.members.seeds) for p in parts])
    latest_first = np.lexsort((~is_scored, -members.scores["step"]))
    pairs = np.c_[members.init_seeds, members.order_seeds][latest_first]
    members = members.take(latest_first[np.unique(pairs, axis=0, return_index=True)[1]])
    return first.replace(members=members, settings=first.settings.replace(derived=["partial"]))
