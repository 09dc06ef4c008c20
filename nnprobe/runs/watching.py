"""The rows of the history, as `train`'s ``on_history`` gets them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nnprobe.backends.chunk_state import NewRows
from nnprobe.results.metrics import in_order
from nnprobe.trees import take_rows


def history_table(new: Sequence[NewRows]) -> pd.DataFrame:
    """A row for each member and step, with the columns of `Sweep.history`."""
    return pd.concat(map(_table, new), ignore_index=True)


def _table(rows: NewRows) -> pd.DataFrame:
    configuration = rows.group.configuration
    settings, seeds = configuration.settings, take_rows(configuration.seeds, rows.group.rows)
    member, row = np.nonzero(rows.steps <= rows.last_steps[:, None])
    names = ("seed", "init_seed", "order_seed") if settings.crossed else ("seed",)
    columns = {name: [value] * len(row) for name, value in configuration.coordinates[0].items()}
    return pd.DataFrame(
        {
            **columns,
            **{name: getattr(seeds, f"{name}s")[member] for name in names},
            "epoch": (rows.steps[row] + settings.first_step) / settings.steps_per_epoch,
            "step": rows.steps[row],
            **{name: rows.history[name][member, row] for name in in_order(rows.history)},
        }
    )
