"""What format 2 saved, in the shape of today's format."""

from collections.abc import Mapping
from typing import Any

from nnprobe.tasks.losses import UNSAVED_LOSS


def entry(old: Mapping[str, Any]) -> dict[str, Any]:
    """A configuration's entry in the manifest."""
    loss = old["settings"].get("loss")
    network = old["network"] | {"loss": loss and (UNSAVED_LOSS if loss["opaque"] else loss["name"])}
    return {**old, "network": network, "guessing": {}, "learned": None}
