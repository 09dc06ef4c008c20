"""From `train`'s arguments to the distinct configurations that they describe."""

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import optax

from nnprobe.checks import whole_number
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.models import description
from nnprobe.models.adapter import Adapter, adapt
from nnprobe.models.cnn import CNN
from nnprobe.models.losses import Loss
from nnprobe.models.measures import reads_only_params
from nnprobe.models.mlp import MLP
from nnprobe.planning import length, masks, parts, scalings
from nnprobe.planning.configuration import Configuration, Part, Scalings, rows_in_batch
from nnprobe.planning.grid import GridPoint, check_names, identity, points, values
from nnprobe.planning.request import Request
from nnprobe.planning.seeds import MemberSeeds
from nnprobe.planning.training_data import TrainingData, as_dataset
from nnprobe.planning.warm_start import WarmStart, warm_starts
from nnprobe.results.coordinates import same
from nnprobe.results.metrics import SPLITS
from nnprobe.trees import size_in_bytes

T = TypeVar("T")
Choice = Mapping[str, GridPoint]  # one point for each setting that can be an axis

_DEFAULTS = {
    "optimizer": GridPoint({}, factory=optax.adam, arguments={"learning_rate": 1e-3}),
    "batch_size": GridPoint({}, 128),
}
_CHEAP_SNAPSHOT_BYTES = 2**27


def configurations(
    request: Request, saved: Sequence[Mapping[str, Any]] = ()
) -> list[Configuration]:
    """Every combination of the axes. ``saved`` holds the settings of the run that is added to."""
    distinct: dict[Hashable, Configuration] = {}
    for key, new in _Planner(request, saved).configurations():
        known = distinct.get(key, new)
        merged = tuple(
            {repr(each): each for each in (*known.coordinates, *new.coordinates)}.values()
        )
        distinct[key] = dataclasses.replace(known, coordinates=merged)
    found = list(distinct.values())

    last, asked = max(each.steps for each in found), request.snapshots
    if not isinstance(asked, str | None) and max(asked, default=0) > last:
        raise NnprobeError(
            f"A snapshot at step {max(asked):,} cannot be kept: training ends after {last:,} steps."
        )
    if isinstance(asked, str) and asked == "auto" and not _snapshots_are_cheap(found, saved):
        found = [dataclasses.replace(each, snapshots=()) for each in found]
    return found


def _snapshots_are_cheap(found: Sequence[Configuration], saved: Sequence[Mapping]) -> bool:
    if saved:
        return any(each["snapshots"] for each in saved)
    sizes = (
        len(each.snapshots) * len(each.seeds.seeds) * size_in_bytes(each.model.value.params)
        for each in found
    )
    return sum(sizes) <= _CHEAP_SNAPSHOT_BYTES


@dataclass
class _Planner:
    request: Request
    saved: Sequence[Mapping[str, Any]]
    known: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Tracing takes tens of milliseconds, and a grid repeats each part many times."""
        given = [*arguments, *keywords.values()]
        key = (
            function,
            *(
                repr(a)
                if isinstance(a, dict) and all(map(description.is_plain, a.values()))
                else identity(a)
                for a in given
            ),
        )
        if key not in self.known:
            self.known[key] = function(*arguments, **keywords), given  # which keeps their ids
        return self.known[key][0]

    def configurations(self) -> Iterator[tuple[Hashable, Configuration]]:
        """Each point's configuration, with a key that is equal for those declared the same."""
        request, axes = self.request, self._axes()
        pruned = None if request.mask is None else warm_starts(request.mask, "mask")
        for start in [None] if request.start is None else warm_starts(request.start):
            own = {name: given or [self._default(name, start)] for name, given in axes.items()}
            given_models, own["model"] = axes["model"], own["model"][: 1 if start else None]
            choices = [
                dict(zip(own, each, strict=True)) for each in itertools.product(*own.values())
            ]
            if start:
                choices = [
                    choice | {"model": GridPoint({}, start.network.model)} for choice in choices
                ]
                choices = _agreeing(choices, start)
            for choice in choices:
                plain = self._configuration(choice, start, own["batch_size"])
                if start:
                    self._check_start(start, plain, given_models)
                for each in self._masked(plain, pruned):
                    yield _sameness(each, start), each

    def _axes(self) -> dict[str, list[GridPoint]]:
        """Each setting's points. A setting that was left out has none."""
        request = self.request
        readers: dict[str, Callable[[Any, str], list[GridPoint]]] = {
            **dict.fromkeys(("data", "model", "optimizer"), points),
            **dict.fromkeys(("loss", "augment"), lambda *given: points(*given, is_function=True)),
            **dict.fromkeys(("batch_size", "epochs", "steps", "patience"), values),
        }
        given = {name: getattr(request, name) for name in readers}
        axes = {n: [] if v is None and n != "data" else readers[n](v, n) for n, v in given.items()}
        names = [{n for point in each for n in point.coordinates} for each in axes.values()]
        check_names(*names)
        for name, metric in (request.metrics or {}).items():
            of_params = callable(metric) and reads_only_params(metric)
            columns = {name} if of_params else {f"{split}_{name}" for split in SPLITS}
            if columns & set().union(*names):
                raise NnprobeError(f"The metric {name!r} has the name of an axis. Choose another.")
        return axes

    def _default(self, name: str, start: WarmStart | None) -> GridPoint:
        inherits = start and name in ("optimizer", "loss", "augment", "batch_size")
        own = start.default(name) if start and inherits else None
        return own or _DEFAULTS.get(name) or GridPoint({}, MLP() if name == "model" else None)

    def _configuration(
        self, choice: Choice, start: WarmStart | None, batch_sizes: Sequence[GridPoint]
    ) -> Configuration:
        request, once = self.request, self.once
        dataset = as_dataset(once(GridPoint.build, choice["data"]))
        share = (
            start.validation(dataset)
            if start and request.validation is None
            else request.validation
        )
        data = once(TrainingData.of, dataset, share)
        data_part = once(_data_part, data)

        batch_size = _batch_size(choice["batch_size"].ready)
        rows = rows_in_batch(batch_size, data.examples)
        sizes = (rows, data.examples % rows) if data.examples % rows else (rows,)
        per_epoch = -(-data.examples // rows)
        largest = max(rows_in_batch(_batch_size(p.ready), data.examples) for p in batch_sizes)
        steps, every = length.length(
            epochs=choice["epochs"].ready,
            steps=choice["steps"].ready,
            every=request.every,
            per_epoch=per_epoch,
            fallback_epochs=length.default_epochs(data.examples, largest),
            saved=[s for s in self.saved if s["data"]["fingerprint"] == dataset.fingerprint],
        )
        known = {"outputs": data.outputs, "total_steps": steps, "steps_per_epoch": per_epoch}
        scheduled = any(point.wants("total_steps") for point in choice.values())

        def built(name: str) -> Any:
            return once(GridPoint.build, choice[name], choice[name].supplied(known))

        model = self._model(choice["model"], known, dataset.input_shape)
        asked = request.output or (start.network.output if start else None)
        output = once(scalings.output_for, asked, model, data)
        loss = built("loss") or ("squared_error" if dataset.classes is None else "cross_entropy")
        scaling = self._scalings(data, model, loss, output, start)
        head = scaling.value.head
        for_optimizer = choice["optimizer"].supplied(known) | {"steps_per_epoch": per_epoch}
        optimizer = once(parts.optimizer_part, choice["optimizer"], for_optimizer, model)
        metrics = request.metrics
        if metrics is None:
            metrics = start.stack.code.get("metrics", {}) if start else {}

        seeds, weights, mask, keeps_optimizer = None, None, None, False
        if start:
            seeds, start_rows = once(start.members, request.seeds)
            keeps_optimizer = not scheduled and start.keeps_optimizer(optimizer, model)
            weights = once(start.part, start_rows, keeps_optimizer=keeps_optimizer)
            mask = once(masks.inherited_part, start, start_rows)
        owners = {axis: name for name, point in choice.items() for axis in point.coordinates}
        coordinates = {n: v for point in choice.values() for n, v in point.coordinates.items()}
        if start:
            earlier = start.coordinates(coordinates, request, dataset)
            inherited = start.stack.settings.get("axes", {})
            owners = {name: inherited.get(name, "start") for name in earlier} | owners
            coordinates = earlier | coordinates
        return Configuration(
            coordinates=(coordinates,),
            owners=owners,
            scheduled=scheduled,
            code={
                "optimizer": choice["optimizer"],
                "loss": loss,
                "augment": built("augment"),
                "metrics": metrics,
            },
            seeds=seeds or once(MemberSeeds.of, 8 if request.seeds is None else request.seeds),
            data=data_part,
            validation=data.share,
            batch_size=batch_size,
            output=output,
            precision=request.precision,
            patience=_patience(choice["patience"].ready, data),
            model=once(parts.model_part, model, sizes),
            optimizer=optimizer,
            loss=once(parts.loss_part, loss, head, model, sizes),
            augment=once(parts.augment_part, built("augment"), model, sizes),
            metrics=once(parts.metrics_part, metrics, head, model, sizes),
            scaling=scaling,
            start=weights,
            keeps_optimizer=keeps_optimizer,
            mask=mask,
            first_step=start.first_step(per_epoch) if start else 0,
            every=every,
            steps=steps,
            snapshots=once(length.snapshot_steps, request.snapshots, per_epoch, steps),
        )

    def _model(self, point: GridPoint, known: dict[str, int], shape: tuple[int, ...]) -> Adapter:
        if point.factory is None and getattr(point.ready, "outputs", 0) is not None:
            return self.once(adapt, point.ready, shape)
        wanted = point.supplied(known) | {"outputs": known["outputs"]}
        return self.once(adapt, self.once(GridPoint.model, point, wanted), shape)

    def _scalings(
        self, data: TrainingData, model: Adapter, loss: Loss, output: str, start: WarmStart | None
    ) -> Part[Scalings]:
        asked, once = self.request.scaling, self.once
        once(scalings.check_tokens, model, data)
        inputs: Scaling | None = None
        if asked is not None or start is None:
            inputs = once(scalings.input_scaling, asked, data, tokens=model.reads_tokens)
        if start:
            inputs, targets = once(start.scaling, data, inputs), start.network.target_scaling
        else:
            # A user's loss may read the logits as anything, such as a rate's logarithm.
            wanted = not callable(loss) and (asked in (None, "standard") or model.reads_tokens)
            scaled = wanted and model.ends_in_affine_layer
            targets = once(scalings.target_scaling, data) if scaled else None
        return once(scalings.scalings_part, data, inputs, targets, output)

    def _check_start(
        self, start: WarmStart, configuration: Configuration, models: Sequence[GridPoint]
    ) -> None:
        data, per_epoch = configuration.data.value, configuration.loop.schedule.steps_per_epoch
        known = {
            "outputs": data.outputs,
            "total_steps": configuration.steps,
            "steps_per_epoch": per_epoch,
        }
        start.check(data, [self._model(p, known, data.dataset.input_shape) for p in models])

    def _masked(
        self, configuration: Configuration, pruned: Sequence[WarmStart] | None
    ) -> Iterator[Configuration]:
        if pruned is None:
            yield configuration
            return
        (coordinates,) = configuration.coordinates
        for mask in masks.fitting(pruned, configuration.model.value, coordinates):
            added = {name: v for name, v in mask.stack.axes.items() if name not in coordinates}
            yield dataclasses.replace(
                configuration,
                coordinates=({**coordinates, **added},),
                owners={**configuration.owners, **dict.fromkeys(added, "mask")},
                mask=self.once(masks.mask_part, mask, configuration.seeds),
            )


def _sameness(configuration: Configuration, start: WarmStart | None) -> Hashable:
    """Its coordinates. For a built-in model, the arguments that it uses stand in for its axes."""
    (coordinates,), module = configuration.coordinates, configuration.model.value.module
    if start or type(module) not in (MLP, CNN):
        return id(start), repr(coordinates)
    used = description.used_arguments(type(module).__name__, description.arguments(module))
    owners = configuration.owners
    others = {n: v for n, v in coordinates.items() if owners[n] != "model" or n == "model"}
    return (
        configuration.model.value.name,
        repr(others),
        *((name, identity(value)) for name, value in used.items()),
    )


def _agreeing(choices: Sequence[Choice], start: WarmStart) -> list[Any]:
    """An axis that ``start`` has too goes on, and is not crossed with itself."""
    own = start.stack.axes
    found = [
        choice
        for choice in choices
        if all(
            same(own.get(n, v), v)
            for point in choice.values()
            for n, v in point.coordinates.items()
        )
    ]
    if not found:
        raise NnprobeError(
            f"start has members with {own}, and the new axes of the same name do not include "
            "these values. Narrow it with select(), or give a single value."
        )
    return found


def _data_part(data: TrainingData) -> Part[TrainingData]:
    shapes = tuple((name, x.shape, x.dtype) for name, (x, _) in data.splits.items())
    return Part(data, data.describe(), shapes)


def _batch_size(given: Any) -> int | str:
    if isinstance(given, str) and given == "full":
        return given
    if isinstance(given, str):
        raise NnprobeError(f"batch_size must be a whole number or 'full', not {given!r}.")
    return whole_number("batch_size", given)


def _patience(given: Any, data: TrainingData) -> int | None:
    if given is not None and "validation" not in data.splits:
        raise NnprobeError(
            "patience watches the validation loss, and no validation data is held out. Train with "
            "validation=0.1."
        )
    return None if given is None else whole_number("patience", given)
