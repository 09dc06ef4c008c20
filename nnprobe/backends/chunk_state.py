"""A chunk's arrays on the device, and the record of its training on the host."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from nnprobe.backends.chunks import Chunk
from nnprobe.backends.program import DeviceData, Program
from nnprobe.planning.configuration import MemberGroup
from nnprobe.results import scoring
from nnprobe.results.members import MemberArrays, join
from nnprobe.training.loop import Best, Carry, Hyperparameters, Progress
from nnprobe.training.step import State
from nnprobe.trees import Tree, Weights, finite_rows, take_rows

Trained = list[tuple[MemberGroup, MemberArrays]]


class NewRows(NamedTuple):
    """Rows of some members' history. A member has none after its ``last_steps``."""

    group: MemberGroup
    steps: np.ndarray
    history: dict[str, np.ndarray]
    last_steps: np.ndarray


class ChunkState:
    """Call `advance` until `is_trained`, and then `finish`. `checkpoint` works in between."""

    def __init__(self, chunk: Chunk, program: Program, data: DeviceData) -> None:
        self.chunk, self.program, self.data, self.loop = chunk, program, data, program.loop
        self.step, self.steps = chunk.steps_done, chunk.configuration.steps
        self.seeds = _joined([take_rows(g.configuration.seeds, g.rows) for g in chunk.groups])
        self.host_hyper = _joined(list(map(self._hyperparameters, chunk.groups)))
        self.history: list[dict[str, np.ndarray]] = []
        self.snapshots: dict[int, Weights] = {}
        self.initial: Weights | None = None
        self._unwatched: list[tuple[int, dict[str, np.ndarray]]] = []
        self._before_last_row: Trained | None = None
        saved = [group.saved for group in chunk.groups if group.saved]
        hyper = self._on_device(self.host_hyper)
        carry = self._resume(join(saved)) if saved else self._start(hyper)
        self.stored, self.hyper = program.store(carry, hyper)

    @property
    def carry(self) -> Carry:
        """The current carry, in Flax's axis order."""
        return self.program.restore(self.stored)

    @property
    def is_trained(self) -> bool:
        return self.step == self.steps

    def advance(self) -> int:
        """Train for a fraction of a second, and give the number of steps taken."""
        first, began = self.step, time.perf_counter()
        kept = self.chunk.configuration.snapshots
        last = next((step for step in kept if step > first), self.steps)
        steps = max(1, int(self.program.seconds_per_call / self.program.seconds_per_step))
        self.stored, rows, self.step = self.program.advance(
            self.stored, self.hyper, self.data, first, last, steps
        )
        has_ended = np.asarray(self.stored.progress.ended_at).all()
        self.program.seconds_per_step = (time.perf_counter() - began) / (self.step - first)
        if rows is not None:
            self._add_rows(rows, first - first % self.loop.schedule.every)
        if self.step in kept:
            self.snapshots[self.step] = self._weights(self.carry, only_stopped=True)
        if has_ended:
            self._skip_to_the_end()
        return self.step - first

    def checkpoint(self) -> Trained:
        """The members as they are now, with no scores. It still works after `finish` has failed."""
        return self._before_last_row or self._by_group(self._members(self._training()))

    def finish(self) -> Trained:
        """The members with their scores.

        If training ends between two regular rows of history, a last row is recorded. The state to
        resume from is taken before that, so an extended run equals an unbroken one.
        """
        training, every = self._training(), self.loop.schedule.every
        if self.steps % every and not training["ended_at"].all():
            self._before_last_row = self._by_group(self._members(training))
            self.stored, rows = self.program.end_row(self.stored, self.hyper, self.data, self.steps)
            self._add_rows(rows, self.steps - self.steps % every)
        members = self._members(training, rows=-(-self.steps // every))
        weights = self._on_device((members.params, members.state))
        splits = self.chunk.configuration.scaling.value.splits
        score, (_, size) = self.program.compiled["score"], self.program.scorer()
        scores = scoring.scores(self.loop.measures, score, size, weights, splits)
        scores = take_rows(scores, slice(self.chunk.count))
        ended_at, _, best = self._on_host(self.carry.progress)
        if best:
            scores["best_step"] = best.step.astype(float)
            scores["stopped_step"] = np.where(ended_at > 0, ended_at, np.nan)
        # The test split has no say, even in whether a member diverged.
        losses = [scores[name] for name in ("train_loss", "validation_loss") if name in scores]
        diverged = members.diverged | ~finite_rows([members.params, members.state, losses])
        return self._by_group(members._replace(scores=scores, diverged=diverged))

    def new_rows(self) -> Iterator[NewRows]:
        """The rows of the history that have ended since the last call."""
        ended_at, every = self._on_host(self.stored.progress.ended_at), self.loop.schedule.every
        last_steps = np.where(ended_at > 0, ended_at, self.steps)
        while self._unwatched:
            since, history = self._unwatched.pop(0)
            steps = since + every * np.arange(1, history["train_loss"].shape[1] + 1)
            end = 0
            for group in self.chunk.groups:
                members = slice(end, end := end + len(group.rows))
                found = np.minimum(steps, self.steps), take_rows(history, members)
                yield NewRows(group, *found, last_steps[members])

    def _skip_to_the_end(self) -> None:
        if later := [step for step in self.chunk.configuration.snapshots if step > self.step]:
            weights = self._weights(self.carry, only_stopped=True)
            self.snapshots = self.snapshots | dict.fromkeys(later, weights)
        self.step = self.steps

    def _hyperparameters(self, group: MemberGroup) -> Hyperparameters:
        inputs, mask = group.configuration.optimizer.value.inputs, group.configuration.mask
        constants: Any = None if inputs is None else np.tile(inputs, (len(group.rows), 1))
        return Hyperparameters(constants, take_rows(mask.value, group.rows) if mask else None)

    def _start(self, hyper: Hyperparameters) -> Carry:
        configuration = self.chunk.configuration
        starts = [s.value.take(g.rows) for g in self.chunk.groups if (s := g.configuration.start)]
        weights = _joined([_training_weights(each) for each in starts]) if starts else None
        given = self._on_device((self.seeds.init_seeds, self.seeds.order_seeds, weights))
        carry = self.program.compiled["start"](hyper, *given)
        if configuration.keeps_optimizer:
            leaves = _joined([self._optimizer_state(each) for each in starts])
            carry = carry._replace(
                network=carry.network._replace(optimizer_state=self._on_device(leaves))
            )
        if starts and (best := carry.progress.best):  # Training may only do harm.
            loss = self._validation_loss(best.weights)
            carry = carry._replace(progress=carry.progress._replace(best=best._replace(loss=loss)))
        if 0 in configuration.snapshots:
            self.snapshots[0] = self._weights(carry, only_stopped=True)
        elif starts or configuration.mask or not self.loop.measures.model.is_declared:
            self.initial = self._weights(carry, only_stopped=True)
        return carry

    def _validation_loss(self, weights: Weights) -> jax.Array:
        """The monitored total, as `Best` holds it."""
        split = self.chunk.configuration.scaling.value.splits["validation"]
        score, (_, size) = self.program.compiled["score"], self.program.scorer()
        totals, _ = scoring.split_totals(self.loop.measures, score, size, weights, split)
        values = self.loop.monitor.read(totals, self.loop.measures.names(detailed=True))
        return self._on_device(np.where(np.isnan(values), np.inf, values).astype(np.float32))

    def _resume(self, saved: MemberArrays) -> Carry:
        """The inverse of `_training`."""
        schedule, training, count = self.loop.schedule, saved.training, self.chunk.count
        self.history = [saved.history]
        self.snapshots, self.initial = dict(saved.snapshots), saved.initial
        steps: Any = np.full(count, schedule.first_step + self.step, np.int32)
        network = State(
            *_training_weights(saved), self._optimizer_state(saved), self.seeds.order_seeds, steps
        )
        best = training.get("best")
        best = best and Best(best["loss"], best["step"], (best["params"], best.get("state", {})))
        progress = Progress(training["ended_at"], training["diverged"], best)
        return self._on_device(Carry(network, training["totals"], progress))

    def _optimizer_state(self, members: MemberArrays) -> list[np.ndarray]:
        saved, shapes = members.training.get("optimizer", {}), self.loop.optimizer.leaves
        return [saved[str(at)].astype(like.dtype, copy=False) for at, like in enumerate(shapes)]

    def _training(self) -> Tree:
        """The state that resuming needs, apart from the members' final weights."""
        network, totals, (ended_at, diverged, best) = self._on_host(self.carry)
        training = {
            "steps": np.full(self.chunk.count, self.step, np.int32),
            "optimizer": {str(at): leaf for at, leaf in enumerate(network.optimizer_state)},
            "totals": totals,
            "ended_at": ended_at,
            "diverged": diverged,
            "mask": self.host_hyper.mask,
        }
        if best or self.loop.optimizer.is_schedule_free:
            training |= {"params": network.params, "state": network.state}
        if best:
            weights = dict(zip(("params", "state"), best.weights, strict=True))
            training["best"] = _without_empty({"loss": best.loss, "step": best.step, **weights})
        return _without_empty(training)

    def _members(self, training: Tree, rows: int | None = None) -> MemberArrays:
        """The members without scores. A member's history is NaN after it has ended."""
        count, every = self.chunk.count, self.loop.schedule.every
        ended_at, diverged = self._on_host(self.carry.progress[:2])
        last_rows = np.where(ended_at > 0, -(-ended_at // every), np.iinfo(np.int32).max)
        history = {}
        for name, none in self._history(np.zeros((count, 0, self._width)), 0).items():
            values = np.full(
                (count, self.step // every if rows is None else rows), np.nan, none.dtype
            )
            known = [p.get(name, np.nan * p["train_loss"]) for p in self.history]
            recorded = np.concatenate([none, *known], axis=1)
            values[:, : recorded.shape[1]] = recorded
            values[np.arange(values.shape[1]) >= last_rows[:, None]] = np.nan
            history[name] = values
        params, state = self._weights(self.carry, only_stopped=False)
        seeds, init, order = self.seeds
        return MemberArrays(
            seeds, init, order, params, state, diverged, history, self.snapshots, {}, self.initial,
            training,
        )  # fmt: skip

    def _weights(self, carry: Carry, *, only_stopped: bool) -> Weights:
        """The weights to save. With patience, the best so far: for all, or ``only_stopped``."""
        network = carry.network
        evaluated = self.program.compiled.get("weights", lambda _: network[:2])(network)
        weights, (ended_at, _, best) = self._on_host((evaluated, carry.progress))
        if best:
            chosen = ended_at > 0 if only_stopped else slice(None)
            for leaf, kept in zip(*map(jax.tree.leaves, (weights, best.weights)), strict=True):
                leaf[chosen] = kept[chosen]
        return weights

    @property
    def _width(self) -> int:
        return self.loop.row_width(self.data.validation)

    def _add_rows(self, rows: np.ndarray, since: int) -> None:
        self.history.append(self._history(rows[: self.chunk.count], since))
        self._unwatched.append((since, self.history[-1]))

    def _history(self, rows: np.ndarray, since: int) -> dict[str, np.ndarray]:
        steps = np.minimum(
            since + self.loop.schedule.every * np.arange(rows.shape[1] + 1), self.steps
        )
        return self.loop.history(
            rows, steps, len(self.data.validation.y) if self.data.validation else 0
        )

    def _by_group(self, members: MemberArrays) -> Trained:
        found, end = [], 0
        for group in self.chunk.groups:
            found.append((group, members.take(slice(end, end := end + len(group.rows)))))
        return found

    def _on_device(self, tree: Any) -> Any:
        """Copy to the device, repeating the last member to fill the chunk."""
        members = np.minimum(np.arange(self.chunk.layout.size), self.chunk.count - 1)
        return jax.device_put(
            take_rows(tree, members), self.program.hardware.sharded, may_alias=False
        )

    def _on_host(self, tree: Any) -> Any:
        return jax.tree.map(lambda leaf: np.array(leaf)[: self.chunk.count], tree)


def _training_weights(members: MemberArrays) -> Weights:
    """The weights to resume from. Under patience or a schedule-free optimizer, not the final."""
    training = members.training
    if "params" in training:
        return training["params"], training.get("state", {})
    return members.params, members.state


def _joined(parts: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)


def _without_empty(tree: Tree) -> Tree:
    """Without empty entries, which a saved file would not keep either."""
    return {name: value for name, value in tree.items() if jax.tree.leaves(value)}
