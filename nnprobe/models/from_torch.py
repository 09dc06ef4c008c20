"""A ``torch.nn.Sequential`` as a `Sequential` with its weights. Only this file imports PyTorch."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.models.sequential import Sequential, Step
from nnprobe.trees import Tree

_ACTIVATIONS = {"ReLU": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh", "SiLU": "silu"}
_ENDINGS = {"Softmax": "softmax", "LogSoftmax": "softmax", "Sigmoid": "sigmoid"}
_PADDINGS = {"circular": "wrap", "reflect": "reflect", "replicate": "edge"}
_TRIAL_EXAMPLES = 4
_KNOWN = (
    "It knows Linear, Embedding, Flatten, LayerNorm, the usual activations, and in one or two "
    "dimensions Conv, BatchNorm, Dropout and pooling. Write other models in Flax, and give their "
    "weights to Network."
)


class Conversion:
    """A module's layers, read one by one while some random inputs go through them.

    Attributes:
        model, params, state: The result. It leaves out a last softmax or sigmoid.
        output: That last function's name, or else the ``output`` that was given.
        x: The random inputs, in our order.
    """

    def __init__(self, module: Any, input_shape: tuple[int, ...], output: str) -> None:
        try:
            import torch
        except ImportError:
            raise NnprobeError("from_torch needs PyTorch: pip install torch.") from None
        if not isinstance(module, torch.nn.Module):
            raise NnprobeError(f"Expected a torch.nn.Sequential, not a {type(module).__name__}.")
        self._torch, self._module = torch, copy.deepcopy(module).cpu().float().eval()
        layers = list(self._layers(self._module, "module"))
        kinds = [type(layer).__name__ for _, layer in layers]
        self._ending = kinds[-1] if kinds and kinds[-1] in _ENDINGS else ""
        self._ending *= not (self._ending == "Sigmoid" and output == "linear")
        self.output = output or _ENDINGS.get(self._ending, "")

        rng, shape = np.random.default_rng(0), (_TRIAL_EXAMPLES, *input_shape)
        self.x: np.ndarray = rng.normal(size=shape).astype(np.float32)
        if kinds[:1] == ["Embedding"]:
            self.x = rng.integers(layers[0][1].num_embeddings, size=shape)
        has_channels = any(kind.endswith(("Conv1d", "Pool1d")) for kind in kinds)
        self._has_channels = len(input_shape) > 2 or (len(input_shape) == 2 and has_channels)
        x = torch.tensor(np.moveaxis(self.x, -1, 1) if self._has_channels else self.x)
        self._steps: list[tuple[Step, Tree, Tree]] = []
        self._order: Any = slice(None)  # For each of our flattened values, its place in PyTorch's.
        if kinds[:1] == ["Linear"] and x.ndim > 2 and x.shape[1] == 1 < math.prod(x.shape[2:-1]):
            self._read(torch.nn.Flatten(), x)  # Grey images, which its caller had to flatten.
            x = x.flatten(1)
        with torch.no_grad():
            self._given = x.clone()  # A layer may work in place.
            for path, layer in layers[: len(layers) - bool(self._ending)]:
                x = self._through(path, layer, x)
            self._logits, self._answers = x.numpy(), self._module(self._given).numpy()
        self._build()

    def check(self, logits: np.ndarray) -> None:
        """Refuse a result whose ``logits`` for ``x`` do not give the module's own answers."""
        torch, expected = self._torch, self._answers
        endings = {"Softmax": torch.softmax, "LogSoftmax": torch.log_softmax}
        found = torch.tensor(np.array(logits))
        if self._ending:
            found = endings[self._ending](found, -1) if self._ending in endings else found.sigmoid()
        for ours, theirs in ((logits, self._logits), (found.numpy(), expected)):
            error = np.abs(ours - theirs).max() if ours.shape == theirs.shape else np.inf
            if not error <= 1e-3 * np.abs(theirs).max():
                raise NnprobeError(
                    f"The converted network's answers differ from the module's by {error:.2g}. "
                    "The module may have hooks or NaN weights, or mix channels with positions."
                )

    def _layers(self, module: Any, path: str) -> Iterator[tuple[str, Any]]:
        nn, kind = self._torch.nn, type(module)
        if kind.forward is nn.Sequential.forward:
            for index, layer in enumerate(module):
                yield from self._layers(layer, f"{path}[{index}]")
        elif kind.forward is not getattr(getattr(nn, kind.__name__, None), "forward", None):
            raise NnprobeError(
                f"{path} is a {kind.__name__}, whose own forward from_torch cannot read. It takes "
                f"a torch.nn.Sequential, nested or not. {_KNOWN}"
            )
        elif kind is not nn.Identity:
            yield path, module

    def _through(self, path: str, layer: Any, x: Any) -> Any:
        try:
            result = layer(x)
        except (RuntimeError, ValueError, IndexError) as error:
            raise NnprobeError(
                f"{path}, {layer}, cannot take values of shape {tuple(x.shape[1:])}: {error}. "
                "input_shape has the channels last, such as (32, 32, 3)."
            ) from error
        except TypeError:  # It takes several inputs.
            result = None
        if not (self._torch.is_tensor(result) and self._read(layer, x)):
            raise NnprobeError(f"from_torch cannot convert {path}, {layer!r:.200}. {_KNOWN}")
        return result

    def _read(self, layer: Any, x: Any) -> bool:
        """Add the steps for a layer that gets ``x``. False if there are none for it."""
        name, sides = type(layer).__name__, tuple(x.shape[2:])
        found = {key: value.numpy() for key, value in layer.state_dict().items()}
        weight, bias, order = found.get("weight"), found.get("bias"), self._order
        has_bias, step = bias is not None, tuple[Any, ...]()
        params: Tree = {}
        state: Tree = {}
        match name.removesuffix("1d").removesuffix("2d"):
            case "Linear" if weight is not None and not self._has_channels:
                step, self._order = ("Dense", len(weight), has_bias), slice(None)
                params = {"kernel": weight.T[order], "bias": bias}
            case "Conv" if weight is not None and self._has_channels:
                padding = _convolution_padding(layer)
                if layer.padding_mode != "zeros":
                    self._steps.append((("pad", padding, _PADDINGS[layer.padding_mode]), {}, {}))
                    padding = ((0, 0),) * len(sides)
                layout = (layer.kernel_size, layer.stride, padding, layer.dilation, layer.groups)
                step = ("Conv", len(weight), has_bias, *layout)
                params = {"kernel": np.moveaxis(weight, (1, 0), (-2, -1)), "bias": bias}
            case "Embedding" if layer.max_norm is None:
                step = ("Embed", layer.num_embeddings, layer.embedding_dim)
                params = {"embedding": weight}
            case "BatchNorm" | "LayerNorm" as kind:
                step = (kind, layer.eps, weight is not None, has_bias)
                params = {"scale": weight, "bias": bias}
                params = {key: array[order] for key, array in params.items() if array is not None}
                if kind == "LayerNorm":
                    step *= len(layer.normalized_shape) == 1 and not self._has_channels
                elif layer.track_running_stats and (self._has_channels or not sides):
                    step += (1 - (0.1 if layer.momentum is None else layer.momentum),)
                    state = {key: found[f"running_{key}"][order] for key in ("mean", "var")}
                else:
                    return False
            case "Flatten" if layer(x).ndim == 2 and layer.start_dim == 1:
                if self._has_channels:
                    places = np.arange(x[0].numel()).reshape(x.shape[1:])
                    self._order = np.moveaxis(places, 0, -1).ravel()
                step, self._has_channels = ("flatten",), False
            case "Dropout":
                step = ("Dropout", layer.p, tuple(range(1, x.ndim - 1)) * (name != "Dropout"))
            case "MaxPool" | "AvgPool" | "AdaptiveMaxPool" | "AdaptiveAvgPool":
                step = _pool(layer, sides, tuple(layer(x).shape[2:])) * self._has_channels
            case _:
                step = _activation(layer)
        self._steps.append((step, {k: v for k, v in params.items() if v is not None}, state))
        return bool(step)

    def _build(self) -> None:
        steps, params, state = (list[Any](each[n] for each in self._steps) for n in range(3))
        weighted = [n for n, layer in enumerate(params) if "kernel" in layer]
        if not weighted or self._has_channels:
            raise NnprobeError(
                "from_torch needs a module with a Linear or Conv layer, which returns logits of "
                f"shape (example, output). This one returns {self._logits.shape}."
            )
        kind, outputs, *rest = steps[weighted[-1]]
        steps[weighted[-1]] = (kind, None, *rest)
        self.model = Sequential(steps, outputs=outputs)
        self.params, statistics = (
            {name: arrays for name, arrays in zip(self.model.names, tree, strict=True) if arrays}
            for tree in (params, state)
        )
        self.state = {"batch_stats": statistics} if statistics else {}


def _convolution_padding(layer: Any) -> tuple[tuple[int, int], ...]:
    if not isinstance(layer.padding, str):
        return tuple((n, n) for n in layer.padding)
    reaches = (np.subtract(layer.kernel_size, 1) * layer.dilation).tolist()
    return tuple((n // 2, n - n // 2) if layer.padding == "same" else (0, 0) for n in reaches)


def _pool(layer: Any, sides: tuple[int, ...], results: tuple[int, ...]) -> Step:
    """The step for pooling from ``sides`` down to ``results``, or none."""
    kind = "max_pool" if "Max" in type(layer).__name__ else "avg_pool"
    if hasattr(layer, "output_size"):
        window, rest = np.divmod(sides, results)
        return () if rest.any() else (kind, window.tolist(), window.tolist(), "VALID")
    given = layer.kernel_size, layer.stride, layer.padding
    window, strides, before = (np.broadcast_to(each, len(sides)) for each in given)
    # With ceil_mode, the last window may reach further than the padding.
    after = np.maximum(before, (np.array(results) - 1) * strides + window - sides - before)
    step = (kind, window.tolist(), strides.tolist(), np.stack([before, after], 1).tolist())
    if kind == "max_pool":
        return step if np.all(np.equal(layer.dilation, 1)) else ()
    counts_padding = bool(layer.count_include_pad and before.any())
    is_odd = getattr(layer, "divisor_override", None) or (counts_padding and (after > before).any())
    return () if is_odd else (*step, counts_padding or not after.any())


def _activation(layer: Any) -> Step:
    """The step for an activation function, or none."""
    match name := type(layer).__name__:
        case "LeakyReLU":
            return ("leaky_relu", *[layer.negative_slope] * (layer.negative_slope != 0.01))
        case "GELU":
            return ("gelu" if layer.approximate == "tanh" else "exact_gelu",)
        case "ELU":
            return ("elu", layer.alpha)
        case "Softplus" if layer.beta == 1:
            return ("softplus",)
        case "ReLU6" | "Hardtanh":
            return ("clip", layer.min_val, layer.max_val)
    return (_ACTIVATIONS[name],) if name in _ACTIVATIONS else ()
