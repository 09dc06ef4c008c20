"""From one point of the grids to its `Configuration`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from nnprobe.checks import whole_number
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.models.adapter import Adapter, adapt
from nnprobe.models.built_in import BuiltIn
from nnprobe.models.description import is_plain
from nnprobe.models.mlp import MLP
from nnprobe.models.transformer import Transformer
from nnprobe.planning import length, masks, monitoring, parts, scalings, transfer
from nnprobe.planning.configuration import Configuration, Scalings, Setting, rows_in_batch
from nnprobe.planning.request import Request
from nnprobe.planning.seeds import MemberSeeds
from nnprobe.planning.training_data import TrainingData, as_dataset
from nnprobe.planning.warm_start import WarmStart
from nnprobe.results.grid import GridPoint, identity
from nnprobe.results.settings import Settings
from nnprobe.tasks.choosing import outputs_for
from nnprobe.tasks.losses import Loss
from nnprobe.tasks.task import Task
from nnprobe.training.optimizer import Optimizer
from nnprobe.training.schedule import Schedule

T = TypeVar("T")
Choice = Mapping[str, GridPoint]  # one point for each setting that can be an axis
Axes = Mapping[str, Sequence[GridPoint]]


@dataclass
class Builder:
    """``saved`` holds the settings of the run that is added to."""

    request: Request
    saved: Sequence[Settings]
    _results: dict[Hashable, Any] = field(default_factory=dict)

    def configuration(self, choice: Choice, start: WarmStart | None, axes: Axes) -> Configuration:
        """The configuration for one choice among ``axes``."""
        request, once = self.request, self._once
        data = self._data(choice["data"], start)
        batch_size = _batch_size(choice["batch_size"].ready)
        schedule, (steps, _, unit) = self._schedule(choice, axes, data.value, start)
        sizes = tuple(size for size in (schedule.batch_size, schedule.short_batch) if size)
        known = _known(data.value, schedule, steps)
        scheduled = any(point.wants("total_steps") for point in choice.values())

        model = self._model(choice["model"], known, data.value)
        for_optimizer = choice["optimizer"].supplied(known)
        optimizer = once(
            parts.optimizer_part,
            choice["optimizer"],
            for_optimizer,
            model,
            schedule.steps_per_epoch,
        )
        loss, augment = (
            once(GridPoint.build, choice[name], choice[name].supplied(known))
            for name in ("loss", "augment")
        )
        inherited = start.stack.settings if start and not request.new_head else None
        class_weight = request.class_weight
        if class_weight is None and inherited and not callable(loss):
            class_weight = inherited.class_weight
        scaling = self._scalings(data.value, model, loss, start, class_weight)
        task = scaling.value.task
        loss = loss or task.training_loss
        largest = max(len(split.y) for split in data.value.splits.values())
        given, monitor, mode = self._metrics(start)
        metrics = once(monitoring.metric_functions, given, monitor, task)

        return Configuration(
            **self._coordinates(choice, start, data.value),
            **self._members(start, None if scheduled else optimizer, model),
            scheduled=scheduled,
            length_unit=unit,
            code={
                "optimizer": choice["optimizer"],
                "loss": loss,
                "augment": augment,
                "metrics": metrics,
                "given_metrics": given,
            },
            data=data,
            validation=data.value.share,
            batch_size=batch_size,
            output=task.output,
            precision=request.precision,
            patience=_patience(choice["patience"].ready, data.value),
            monitor=monitor,
            mode=mode,
            class_weight=_class_weight(class_weight, task),
            freeze=transfer.frozen_layers(request.freeze, model),
            new_head=request.new_head,
            model=once(parts.model_part, model, sizes),
            optimizer=optimizer,
            loss=once(parts.loss_part, loss, task, model, sizes, largest),
            augment=once(parts.augment_part, augment, model, sizes),
            metrics=once(parts.metrics_part, metrics, task, model, sizes, largest),
            scaling=scaling,
            first_step=schedule.first_step,
            every=schedule.every,
            steps=steps,
            snapshots=once(
                length.snapshot_steps, request.snapshots, schedule.steps_per_epoch, steps
            ),
        )

    def check_start(
        self, start: WarmStart, configuration: Configuration, models: Sequence[GridPoint]
    ) -> None:
        """Refuse data, or ``models`` given beside ``start``, that do not fit its weights."""
        data = configuration.data.value
        known = _known(data, configuration.loop.schedule, configuration.steps)
        start.check(
            data,
            [self._model(point, known, data) for point in models],
            configuration.loop.schedule.batch_size,
            new_head=self.request.new_head,
        )

    def _data(self, point: GridPoint, start: WarmStart | None) -> Setting[TrainingData]:
        dataset, share = as_dataset(self._once(GridPoint.build, point)), self.request.validation
        share = start.validation(dataset) if start and share is None else share
        learned = start.network.learned if start else None
        return self._once(_data_part, self._once(TrainingData.of, dataset, share, learned))

    def _schedule(
        self, choice: Choice, axes: Axes, data: TrainingData, start: WarmStart | None
    ) -> tuple[Schedule, length.Length]:

        def rows(point: GridPoint) -> int:
            return rows_in_batch(_batch_size(point.ready), data.examples)

        per_epoch = -(-data.examples // rows(choice["batch_size"]))
        others = [point.ready for point in axes["steps"] if point is not choice["steps"]]
        found = length.length(
            epochs=choice["epochs"].ready,
            steps=choice["steps"].ready,
            every=self.request.every,
            per_epoch=per_epoch,
            fallback_epochs=length.default_epochs(
                data.examples, max(map(rows, axes["batch_size"]))
            ),
            data=data.dataset.fingerprint,
            saved=[each for each in self.saved if each.steps not in others],
        )
        first_step = start.first_step(per_epoch) if start else 0
        return Schedule(data.examples, rows(choice["batch_size"]), found.every, first_step), found

    def _model(self, point: GridPoint, known: Mapping[str, int], data: TrainingData) -> Adapter:
        wanted = point.supplied(known) | {"outputs": known["outputs"]}
        model = self._once(GridPoint.model, point, wanted)
        if point.ready is None and point.factory is None:
            model = self._once(_default_model, data.dataset.task, known["outputs"])
        if isinstance(model, BuiltIn):
            model = self._once(type(model).for_data, model, data.dataset)
        return self._once(adapt, model, data.dataset.input_shape)

    def _scalings(
        self,
        data: TrainingData,
        model: Adapter,
        loss: Loss | None,
        start: WarmStart | None,
        class_weight: Any,
    ) -> Setting[Scalings]:
        asked, once = self.request.scaling, self._once
        inputs: Scaling | None = None
        if asked is not None or start is None:
            inputs = once(scalings.input_scaling, asked, data, tokens=model.reads_tokens)
        if start:
            inputs = once(start.scaling, data, inputs)
        once(scalings.check_tokens, model, data, inputs)
        # A user's loss may read the logits as anything, such as a rate's logarithm.
        scaled = not callable(loss) and asked in (None, "standard") and model.ends_in_affine_layer
        network = start.network if start and not self.request.new_head else None
        task = once(scalings.task_for, data, model, self.request.output, network, scaled=scaled)
        if class_weight is not None and callable(loss):
            raise NnprobeError("class_weight weighs a named loss. Weigh your own loss in its code.")
        task = monitoring.class_weights(class_weight, task, data.splits["train"].y)
        return once(scalings.scalings_part, data, inputs, task)

    def _metrics(self, start: WarmStart | None) -> tuple[Mapping[str, Any], str | None, str | None]:
        """The metrics as given, the monitor and its mode. Each is by default that of ``start``."""
        request, metrics = self.request, self.request.metrics
        monitor, mode = monitoring.monitored_name(request.monitor), request.mode
        if start and start.stack.settings and not request.new_head:
            metrics = start.stack.code.get("given_metrics") if metrics is None else metrics
            if monitor is None and request.validation != 0:
                monitor, mode = start.stack.settings.monitor, start.stack.settings.mode
        return metrics or {}, monitor, mode

    def _coordinates(
        self, choice: Choice, start: WarmStart | None, data: TrainingData
    ) -> dict[str, Any]:
        """The fields ``coordinates`` and ``owners``."""
        owners = {axis: name for name, point in choice.items() for axis in point.coordinates}
        coordinates = {n: v for point in choice.values() for n, v in point.coordinates.items()}
        if start:
            earlier = start.coordinates(coordinates, self.request, data.dataset)
            inherited = start.stack.settings.axes if start.stack.settings else {}
            owners = {name: inherited.get(name, "start") for name in earlier} | owners
            coordinates = earlier | coordinates
        return {"coordinates": (coordinates,), "owners": owners}

    def _members(
        self, start: WarmStart | None, optimizer: Setting[Optimizer] | None, model: Adapter
    ) -> dict[str, Any]:
        """The fields that say who the members are and what they begin with.

        ``optimizer`` is None if it must begin afresh, because its schedule does.
        """
        asked, once = self.request.seeds, self._once
        if start is None:
            seeds = once(MemberSeeds.of, 8 if asked is None else asked)
            return {"seeds": seeds, "start": None, "keeps_optimizer": False, "mask": None}
        seeds, rows = once(start.members, asked)
        if self.request.new_head:
            members = once(start.weights, rows, keeps_optimizer=False)
            members = once(transfer.with_new_head, members, model, seeds.init_seeds)
            return {"seeds": seeds, "start": members, "keeps_optimizer": False, "mask": None}
        keeps = optimizer is not None and start.keeps_optimizer(optimizer, model)
        if optimizer and optimizer.value.is_schedule_free and self.request.mask is not None:
            keeps = False  # Its state holds a copy of the weights, which would not be pruned.
        return {
            "seeds": seeds,
            "start": once(start.weights, rows, keeps_optimizer=keeps),
            "keeps_optimizer": keeps,
            "mask": once(masks.inherited_part, start, rows),
        }

    def _once(self, function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Tracing takes tens of milliseconds, and a grid repeats each part many times."""
        given = [*arguments, *keywords.values()]
        plain = [
            list(a.items()) if isinstance(a, dict) and is_plain(list(a.items())) else a
            for a in given
        ]
        key = (function, *(a if isinstance(a, Task) else identity(a) for a in plain))
        if key not in self._results:
            self._results[key] = function(*arguments, **keywords), given  # which keeps their ids
        return self._results[key][0]


def _known(data: TrainingData, schedule: Schedule, steps: int) -> dict[str, int]:
    """The arguments that a factory can ask for."""
    return {
        "outputs": outputs_for(data.dataset),
        "total_steps": steps,
        "steps_per_epoch": schedule.steps_per_epoch,
    }


def _default_model(task: str, outputs: int) -> BuiltIn:
    return (Transformer if task == "tokens" else MLP)(outputs=outputs)


def _data_part(data: TrainingData) -> Setting[TrainingData]:
    shapes = tuple((name, x.shape, x.dtype) for name, (x, _) in data.splits.items())
    return Setting(data, data.describe(), shapes)


def _class_weight(given: Any, task: Task) -> Setting[None] | None:
    """A dict is described by the classes' names. The task holds the weights themselves."""
    if isinstance(given, Mapping):
        given = dict(zip(task.classes or (), task.network_fields()["class_weights"], strict=True))
    return given and Setting(None, given, None)


def _batch_size(given: Any) -> int | str:
    if not isinstance(given, str):
        return whole_number("batch_size", given)
    if given != "full":
        raise NnprobeError(f"batch_size must be a whole number or 'full', not {given!r}.")
    return given


def _patience(given: Any, data: TrainingData) -> int | None:
    if given is not None and "validation" not in data.splits:
        raise NnprobeError(
            "patience watches the validation loss, and no validation data is held out. Train with "
            "validation=0.1."
        )
    return None if given is None else whole_number("patience", given)
