"""Classifiers' answers to many examples, computed once for the probes that count them."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError
from nnprobe.probes.shared.inputs import as_given
from nnprobe.probes.shared.members import as_members
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.task import Task


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """Each member's ``predicted`` class for each example, and that class's probability.

    ``margin`` still tells answers apart after their ``confidence`` has rounded to 1.
    ``probabilities`` are the members' mean, if they were asked for.
    """

    predicted: Int[np.ndarray, "member example"]
    confidence: Float[np.ndarray, "member example"]
    margin: Float[np.ndarray, "member example"]
    probabilities: Float[np.ndarray, "example class"] | None
    seeds: Int[np.ndarray, " member"]
    seed_pairs: Int[np.ndarray, "2 member"]
    is_sweep: bool
    diverged: int
    task: Task
    classes: tuple[str, ...]
    features: tuple[str, ...] | None
    inputs: np.ndarray
    x: np.ndarray

    def member(self, row: int) -> "Answers":
        """One member's answers, as if it had been asked alone."""
        return dataclasses.replace(
            self,
            predicted=self.predicted[[row]],
            confidence=self.confidence[[row]],
            margin=self.margin[[row]],
            probabilities=None,
            seeds=self.seeds[[row]],
            seed_pairs=self.seed_pairs[:, [row]],
            is_sweep=False,
            diverged=0,
        )


def answers(
    source: Network | Sweep, x: ArrayLike, probe: str, *, probabilities: bool = False
) -> Answers:
    """The answers of a network or of one configuration's ``ok`` members. Errors name ``probe``."""
    members = as_members(source, probe)
    net = members.prototype
    classes, inputs = net.task.class_names(probe), net.inputs(x)
    if not len(inputs):
        raise NnprobeError("There are no examples: x is empty.")
    shape = (len(members.seeds), len(inputs))
    predicted, confidence, margin = (np.empty(shape, kind) for kind in ("i4", "f4", "f4"))
    mean = np.zeros((len(inputs), len(classes))) if probabilities else None
    for some, examples, block in members.logits(inputs, probe):
        # With the classes outermost in memory, NumPy's sums and maxima over them are vectorised.
        logits, chosen = block.astype(float, order="F"), np.asarray(net.task.predict(block))
        scores = net.task.probabilities(logits)
        predicted[some, examples] = chosen
        confidence[some, examples] = np.take_along_axis(scores, chosen[..., None], -1)[..., 0]
        margin[some, examples] = _margin(logits, chosen, net.output)
        if mean is not None:
            mean[examples] += scores.sum(0) / shape[0]
    return Answers(
        predicted=predicted,
        confidence=confidence,
        margin=margin,
        probabilities=mean,
        seeds=members.seeds,
        seed_pairs=members.seed_pairs,
        is_sweep=isinstance(source, Sweep),
        diverged=members.diverged,
        task=net.task,
        classes=classes,
        features=net.features,
        inputs=inputs,
        x=as_given(x, inputs),
    )


def _margin(logits: np.ndarray, chosen: np.ndarray, output: str) -> np.ndarray:
    """The chosen class's log odds under softmax, and otherwise its logit. Overwrites ``logits``."""
    if logits.shape[-1] == 1:
        return np.abs(logits[..., 0])
    best = logits.max(-1)
    if output != "softmax":
        return best
    np.put_along_axis(logits, chosen[..., None], -np.inf, -1)
    second = logits.max(-1)
    return best - second - np.log(np.exp(logits - second[..., None]).sum(-1))
