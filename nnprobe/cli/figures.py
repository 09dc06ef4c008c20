"""The figures that the command draws."""

import functools
import io
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import nnprobe as nnp
from nnprobe import Dataset, Network, Sweep
from nnprobe.results.holdout import without_learned

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def figures(sweep: Sweep, data: Dataset) -> dict[str, Callable[[], "Figure"]]:
    """A function for each figure that may apply, by its file's name, besides the report's."""
    chosen: dict[str, Callable[[], Figure]] = {
        "accuracy": lambda: nnp.plot.accuracy(nnp.scores(sweep, data=data)),
        "curves": lambda: nnp.plot.curves(sweep),
    }
    # The figures with examples draw an input as a picture or as bars, which tokens are not.
    draws_inputs = not any(stack.prototype.adapter.reads_tokens for stack in sweep.stacks)
    if draws_inputs:
        chosen["samples"] = lambda: nnp.plot.samples(data)
    if (sweep.members.status != "ok").all():
        return chosen
    seeds = sweep.best_configuration().select(status="ok")
    data = without_learned(seeds.stacks[0].data_from(data), seeds.stacks[0].prototype.learned)
    net, (x, y) = _best_member(seeds), data.test

    def add(name: str, probe: Callable[[], Any], **options: Any) -> None:
        chosen[name] = lambda: credit(getattr(nnp.plot, name)(probe(), **options), net.axes)

    if draws_inputs:
        add("templates", lambda: nnp.templates(net))
        add("readout", lambda: nnp.readout(net, x))
    add("attention", lambda: nnp.attention(net, x[:1]))
    if draws_inputs and data.input_shape == (2,):
        add("boundary", lambda: nnp.boundary(net, x, y))
        add("diagram", lambda: net)
    if net.task.targets:
        add("residuals", lambda: nnp.residuals(net, x, y))
    else:
        confusion = functools.cache(lambda: nnp.confusion(net, x, y))
        add("confusion", confusion)
        if draws_inputs:
            add("exemplars", confusion)
            add("mistakes", confusion, files=(data.files and data.files["test"]) or None)
    return chosen


def png(figure: "Figure") -> bytes:
    """The figure as a file. Stronger compression would take twice as long to save a tenth."""
    content = io.BytesIO()
    figure.savefig(content, format="png", pil_kwargs={"compress_level": 3})
    return content.getvalue()


def credit(figure: "Figure", axes: Mapping[str, Any]) -> "Figure":
    """Say under the figure which member or configuration it shows."""
    place = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in axes.items())
    figure.supxlabel(place, x=0.99, ha="right", fontsize=7, color="#667085", parse_math=False)
    return figure


def _best_member(seeds: Sweep) -> Network:
    return seeds.best() if "validation_loss" in seeds.metrics else next(iter(seeds))
