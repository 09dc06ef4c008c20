"""Refusing a network whose answers decide nothing."""

import numpy as np

from nnprobe.errors import NotApplicable


def check_answers(logits: np.ndarray, probe: str) -> None:
    """Refuse logits that decide nothing, which ``argmax`` would count as the first class."""
    if not np.isfinite(logits).all():
        raise NotApplicable(
            f"{probe} needs finite answers, but the network gives NaN or infinity. Either it "
            "diverged in training, or x holds such values."
        )
