"""What format 1 saved, in the shape of format 2."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nnprobe.results import metrics
from nnprobe.trees import Tree


def entry(old: Mapping[str, Any]) -> dict[str, Any]:
    """A configuration's entry in the manifest."""
    data = old["settings"]["data"]
    examples = data["examples"]
    # Only a truth table was scored on as many rows as it trained on, one for each input pattern.
    is_table = examples["train"] == examples["test"] == 2 ** min(old["input_shape"][0], 62)
    network = (
        "input_shape",
        "classes",
        "features",
        "output",
        "scaling",
        "target_scaling",
        "answers",
    )
    return {
        **heading(old),
        "test_set": {
            "fingerprint": None,
            "examples": examples["test"],
            "is_training_rows": is_table and "validation" not in examples,
        },
        "network": {name: old[name] for name in network}
        | dict.fromkeys(("targets", "target_shape", "encoding"))
        | {
            "model": old["settings"]["model"],
            "held_out": {data["fingerprint"]: old["settings"]["validation"]},
        },
        "file": old["file"],
        "sha256": old["sha256"],
    }


def heading(old: Mapping[str, Any]) -> dict[str, Any]:
    """The coordinates and settings of a manifest's entry, or of a part of a checkpoint."""
    settings, coordinates = dict(old["settings"]), old["places"]
    per_epoch = settings["steps_per_epoch"]
    of_optimizer = settings["optimizer"]["arguments"].keys() - settings["model"]["arguments"].keys()
    owners = {name: "optimizer" if name in of_optimizer else name for name in coordinates[0]}
    settings |= dict.fromkeys(("augment", "metrics", "patience", "mask")) | {
        "steps": settings.pop("epochs") * per_epoch,
        "first_step": settings.pop("earlier_epochs") * per_epoch,
        "every": per_epoch,
        "axes": owners,
        "data": {"derivation": [], **settings["data"]},
        "model": {key: value for key, value in settings["model"].items() if key != "starts"},
    }
    return {"coordinates": coordinates, "settings": settings}


def tree(old: Mapping[str, Any], settings: Mapping[str, Any]) -> Tree:
    """Some members' arrays. ``settings`` are from `heading`."""
    new, count = dict(old), len(old["seeds"])
    is_regression = "train_accuracy" not in old["history"]
    new["init_seeds"] = new["order_seeds"] = old["seeds"]
    new["training"] = {
        "steps": np.full(
            count, old["history"]["train_loss"].shape[1] * settings["every"], np.int32
        ),
        "totals": np.zeros((count, 4 if is_regression else 2), np.float32),
        "ended_at": np.zeros(count, np.int32),
        "diverged": old["diverged"],
    } | ({"optimizer": old["optimizer"]} if "optimizer" in old else {})
    for weights in (new, *new.get("snapshots", {}).values()):
        # What a module sowed there was taken for a part of its state.
        weights["state"] = {n: v for n, v in weights.get("state", {}).items() if n != "losses"}
    if (
        is_regression
        and settings["loss"]["name"] == "squared_error"
        and not settings["loss"]["opaque"]
    ):
        targets = settings["model"]["arguments"].get("outputs")
        for field in {"history", "scores"} & old.keys() if targets else ():
            new[field] = old[field] | {
                name.replace("_loss", "_rmse"): np.sqrt(2 * values / targets)
                for name, values in old[field].items()
                if metrics.kind(name) == "loss"
            }
    return new
