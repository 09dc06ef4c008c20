"""The figures that the command draws."""

import contextlib
import io
import pickle
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType, NoneType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import nnprobe as nnp
from nnprobe import Dataset, Network, Sweep
from nnprobe.models.adapter import Adapter, Module
from nnprobe.results.grid import GridPoint
from nnprobe.results.holdout import without_learned
from nnprobe.results.members import MemberArrays

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BYTES = 2**26  # Of an array that is copied to the painter.


class Drawing(NamedTuple):
    """A function of `nnprobe.plot`, which names the file, with its argument and its options.

    ``axes`` say which member or configuration it shows.
    """

    name: str
    result: Any
    axes: Mapping[str, Any] | None = None
    options: Mapping[str, Any] = MappingProxyType({})

    def png(self) -> bytes:
        """Draw it in this process."""
        with nnp.plot.styled():
            figure = getattr(nnp.plot, self.name)(self.result, **self.options)
            if self.axes is not None:
                place = ", ".join(f"{name.replace('_', ' ')} {v}" for name, v in self.axes.items())
                style = {"fontsize": 7, "color": "#667085", "parse_math": False}
                # The empty line keeps it clear of the x axis's label.
                figure.supxlabel(f"\n{place}", x=0.99, ha="right", **style)
            return png(figure)

    def pickled(self) -> bytes | None:
        """For the painter, without models' code or members' weights. None if that fails."""
        content = io.BytesIO()
        try:
            _Pickler(content, pickle.HIGHEST_PROTOCOL).dump(self)
        except Exception:
            return None
        return content.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.nbytes > _MOST_BYTES:
            raise pickle.PicklingError("Too large to copy.")
        if isinstance(value, Adapter | Module | GridPoint):
            return NoneType, ()
        if isinstance(value, MappingProxyType):
            return dict, (dict(value),)
        if isinstance(value, MemberArrays):
            bare = value._replace(params={}, state={}, initial=None, snapshots={}, training={})
            return MemberArrays, tuple(bare)
        return NotImplemented


def drawings(sweep: Sweep, data: Dataset) -> Iterator[Drawing]:
    """Each figure that applies, once its probe has run. The report's probes give the others."""
    yield Drawing("curves", sweep)
    yield from _probed("accuracy", lambda: nnp.scores(sweep, data=data))
    # The figures with examples draw an input as a picture or as bars, which tokens are not.
    draws_inputs = not any(stack.prototype.adapter.reads_tokens for stack in sweep.stacks)
    if draws_inputs:
        yield from _probed("samples", lambda: nnp.samples(data))
    if (sweep.members.status != "ok").all():
        return
    seeds = sweep.best_configuration().select(status="ok")
    data = without_learned(seeds.stacks[0].data_from(data), seeds.stacks[0].prototype.learned)
    net = _best_member(seeds)
    x, y = data.encoded_splits(net.encoding)["test"]

    probes: dict[str, Callable[[], Any]] = {}
    if draws_inputs:
        probes |= {"templates": lambda: nnp.templates(net), "readout": lambda: nnp.readout(net, x)}
    probes["attention"] = lambda: nnp.attention(net, x[:1])
    if draws_inputs and data.input_shape == (2,):
        probes |= {"boundary": lambda: nnp.boundary(net, x, y), "diagram": lambda: nnp.diagram(net)}
    if net.task.targets:
        probes["residuals"] = lambda: nnp.residuals(net, x, y)
    else:
        probes["confusion"] = lambda: nnp.confusion(net, x, y)
    for name, probe in probes.items():
        for drawing in _probed(name, probe, net.axes):
            if name == "readout" and drawing.result.is_linear and drawing.result.templates:
                continue  # Its figure would be that of the templates.
            yield drawing
            if name == "confusion" and draws_inputs:
                files = (data.files and data.files["test"]) or None
                origins = {"files": files, "rows": data.rows and data.rows["test"]}
                yield drawing._replace(name="exemplars")
                yield drawing._replace(name="mistakes", options=origins)


def png(figure: "Figure") -> bytes:
    """The figure as a file. Stronger compression would take twice as long to save a tenth."""
    content = io.BytesIO()
    figure.savefig(content, format="png", pil_kwargs={"compress_level": 3})
    return content.getvalue()


def _probed(
    name: str, probe: Callable[[], Any], axes: Mapping[str, Any] | None = None
) -> list[Drawing]:
    """The probe's drawing, or none if it does not apply."""
    with contextlib.suppress(nnp.NotApplicable):
        return [Drawing(name, probe(), axes)]
    return []


def _best_member(seeds: Sweep) -> Network:
    return seeds.best() if "validation_loss" in seeds.metrics else next(iter(seeds))
