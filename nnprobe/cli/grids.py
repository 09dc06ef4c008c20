"""From the command line's lists to grids of models and optimizers."""

import functools
from collections.abc import Callable
from typing import Any

import optax

from nnprobe.checks import choose
from nnprobe.cli.modules import imported, is_import_path
from nnprobe.errors import NnprobeError
from nnprobe.models.cnn import CNN
from nnprobe.models.mlp import MLP
from nnprobe.models.transformer import Transformer
from nnprobe.results.grid import grid
from nnprobe.training.optimizers import adam_l2

# Each with its default learning rate.
_OPTIMIZERS: dict[str, tuple[Callable[..., optax.GradientTransformation], float]] = {
    "adam": (optax.adam, 1e-3),
    "adam_l2": (adam_l2, 1e-3),
    "sgd": (optax.sgd, 0.1),
    "momentum": (functools.partial(optax.sgd, momentum=0.9), 0.01),
    "adamw": (optax.adamw, 1e-3),
    "rmsprop": (optax.rmsprop, 1e-3),
    "adagrad": (optax.adagrad, 0.1),
    "lion": (optax.lion, 1e-4),
    "muon": (optax.contrib.muon, 0.01),
}


def axis(values: list[Any]) -> Any:
    """Several values are an axis, one is fixed, and none leaves the default."""
    return values if len(values) > 1 else next(iter(values), None)


def models(
    names: list[str], *, width: list[int], depth: list[int], heads: list[int], activation: list[str]
) -> Any:
    """Grids of the named models. The width is always an axis, so that the tables show it."""
    if set(names) == {"linear"} and (width or depth):
        raise NnprobeError("--model linear has no hidden layer, so it takes no --width or --depth.")
    if heads and not any(name.lower() == "transformer" or is_import_path(name) for name in names):
        raise NnprobeError(f"--heads is for --model transformer, not for {', '.join(names)}.")
    attention = {"heads": axis(heads)} if heads else {}
    given = {"activation": axis(activation), "depth": axis(depth)}
    shared = {name: value for name, value in given.items() if value is not None}
    known = {
        "mlp": grid(MLP, width=width or [MLP.width], **shared),
        "linear": MLP(depth=0),
        "cnn": grid(CNN, width=width or [CNN.width], **shared),
        "transformer": grid(Transformer, width=width or [Transformer.width], **shared, **attention),
    }
    sizes = {"width": width} if width else {}
    return _alternatives(
        {
            name: grid(imported(name), **sizes, **shared, **attention)
            if is_import_path(name)
            else choose("model", name, known)
            for name in (name if is_import_path(name) else name.lower() for name in names)
        }
    )


def optimizers(names: list[str], *, learning_rate: list[float], l2: list[float]) -> Any:
    """Grids of the named optimizers."""
    grids = {}
    for name in names:
        rate = axis(learning_rate or [choose("optimizer", name, _OPTIMIZERS)[1]])
        if name == "adam" and not l2:
            grids[name] = grid(optax.adam, learning_rate=rate)
        elif name in ("adam", "adam_l2"):
            grids[name] = grid(adam_l2, learning_rate=rate, l2=axis(l2 or [1e-3]))
        else:
            grids[name] = grid(_with_l2(name), learning_rate=rate, l2=axis(l2 or [0.0]))
    return _alternatives(grids)


def _with_l2(name: str) -> Callable[..., optax.GradientTransformation]:
    """The factory of a named optimizer with an L2 term in its gradient, such as ``sgd_l2``."""
    plain, _ = choose("optimizer", name, _OPTIMIZERS)

    def factory(learning_rate: float, l2: float) -> optax.GradientTransformation:
        return optax.chain(optax.add_decayed_weights(l2), plain(learning_rate))

    factory.__qualname__ = f"{name}_l2"
    return factory


def _alternatives(named: dict[str, Any]) -> Any:
    return named if len(named) > 1 else next(iter(named.values()))
