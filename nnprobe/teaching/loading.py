"""Read what the playground's Export button saves. ``web/playground/export.js`` writes it."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nnprobe.data.dataset import Dataset
from nnprobe.data.scaling import Scaling
from nnprobe.data.sources import load_dataset
from nnprobe.errors import NnprobeError
from nnprobe.models.cnn import CNN
from nnprobe.models.mlp import MLP
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep

FORMAT, VERSION = "nnprobe-playground", 1


def load_playground(file: str | os.PathLike[str]) -> tuple[Sweep, Dataset]:
    """The sixteen networks and the data that the playground's Export button saved.

    Args:
        file: The exported ``playground.json``.

    Returns:
        A scored sweep with the page's seeds, and its data with the page's split. Where the page
        had no test points, as for a truth table, the training points are the test split too.

    Example:
        >>> sweep, data = nnp.load_playground("playground.json")  # doctest: +SKIP
        >>> nnp.plot.boundary(nnp.boundary(sweep.network(seed=0), *data.train))  # doctest: +SKIP
    """
    path = Path(file).expanduser()
    try:
        saved = json.loads(path.read_bytes())
    except OSError as error:
        raise NnprobeError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError:
        saved = None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise NnprobeError(f"{path} is not a whole file from the playground's Export button.")
    if saved.get("version") != VERSION:
        raise NnprobeError(f"{path} is from another release's playground. Upgrade nnprobe.")
    try:
        data = _dataset(saved["data"])
        sweep = Sweep.from_networks(_networks(saved, data))
    except (AttributeError, KeyError, TypeError, ValueError, NnprobeError) as error:
        raise NnprobeError(f"{path} is damaged: {error!r}. Export it again.") from error
    return sweep.score(data), data


def _dataset(saved: Any) -> Dataset:
    if saved == "mnist-5k":
        return load_dataset("mnist-5k")
    classes = saved["classes"]

    def arrays(split: dict[str, list]) -> tuple[np.ndarray, pd.Series]:
        y = pd.Series(split["y"], name=saved["target"], dtype=int if classes else float)
        return np.array(split["x"], float), y

    return Dataset.from_arrays(
        *arrays(saved["train"]),
        test=arrays(saved["test"] if saved["test"]["y"] else saved["train"]),
        classes=classes,
        features=saved["features"],
        task="classification" if classes else "regression",
    )


def _networks(saved: dict[str, Any], data: Dataset) -> list[Network]:
    design, targets = saved["model"], saved["target_scaling"]
    common = {name: design[name] for name in ("activation", "init", "outputs")}
    filters = design["filters"]
    model = CNN(filters, depth=1, **common) if filters else MLP(hidden=design["hidden"], **common)

    def layer(name: str, kernel: list, bias: list) -> dict[str, np.ndarray]:
        shape = (model.kernel_size, model.kernel_size, 1) if name == "Conv_0" else (-1,)
        return {
            "kernel": np.array(kernel, np.float32).reshape(*shape, len(bias)),
            "bias": np.array(bias, np.float32),
        }

    return [
        Network(
            model,
            {name: layer(name, **arrays) for name, arrays in params.items()},
            data.input_shape,
            data.classes,
            scaling=Scaling(**saved["scaling"]),
            target_scaling=Scaling(**targets) if targets else None,
            output=design["output"],
            features=data.features,
            targets=data.targets,
        )
        for params in saved["params"]
    ]
