"""What format 2 saved, in the shape of today's format."""

from collections.abc import Mapping
from typing import Any

from nnprobe.data.reloading import upgrade_format_2
from nnprobe.tasks.losses import UNSAVED_LOSS


def entry(old: Mapping[str, Any]) -> dict[str, Any]:
    """A configuration's entry in the manifest."""
    loss = old["settings"].get("loss")
    loss = loss and (UNSAVED_LOSS if loss["opaque"] else loss["name"])
    network, settings = old["network"] | {"loss": loss, "class_weights": None}, old["settings"]
    if "data" in settings:
        settings = settings | {"data": upgrade_format_2(settings["data"], network["encoding"])}
    return {**old, "settings": settings, "network": network, "guessing": {}, "learned": None}
