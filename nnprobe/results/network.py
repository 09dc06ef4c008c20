"""One network, trained here or anywhere."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.data.encoding import TableEncoding
from nnprobe.data.scaling import Scaling, resolve_scaling
from nnprobe.errors import NnprobeError
from nnprobe.models import description
from nnprobe.models.adapter import Adapter, adapt, seed_key
from nnprobe.models.built_in import BuiltIn
from nnprobe.models.from_torch import Conversion
from nnprobe.models.gpt2 import read_gpt2
from nnprobe.models.mlp import mlp_from_layers
from nnprobe.models.nnx import copies_of
from nnprobe.notebooks import facts_table, listed
from nnprobe.results import forward, running, scoring
from nnprobe.results.inputs import checked_inputs, example_shape
from nnprobe.results.weights import check_shapes, on_host
from nnprobe.tasks.choosing import network_task
from nnprobe.tasks.losses import UNSAVED_LOSS, Loss
from nnprobe.tasks.task import Task
from nnprobe.trees import Tree


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A Flax module with its weights, and all that it takes to read its answers.

    Attributes:
        model: The Linen module, or what builds the NNX one.
        params: The plain dict under Flax's ``"params"``.
        input_shape: The shape of one example.
        classes: Their names. Without any they are numbered, unless ``output`` is ``"linear"``,
            which then means regression.
        scaling: What is done to the inputs first. Without it floats pass, and pixels are refused.
        target_scaling: In regression, the scaling of the targets that the logits stand for.
        output: What turns logits into answers: softmax, sigmoid, linear or step.
        state: The model's other collections, such as ``"batch_stats"``.
        features, targets: The names of a table's inputs, and of what is predicted.
        target_shape: The shape of one example's real targets, where that is ``(1,)``.
        encoding: How a table's words and gaps become inputs.
        input_spread: Each scaled input's standard deviation over the training rows, if known.
        input_mean: Its mean over those rows, if known.
        axes: A member's coordinates and seed in its sweep.
        snapshots: The ``(params, state)`` after each of some training steps.
        held_out: The share that it never saw of the data that trained it, by its fingerprint.
        learned: A hash of each example that it has trained on, if that is known.
        loss: The loss that it was trained with, by default that of its kind of labels.
        class_weights: Each class's weight in that loss, if they differ.

    Example:
        >>> copy = nnp.Network(nnp.MLP(16), net.params, (28, 28, 1), scaling="unit")
        >>> copy.predict(data.test.x).shape
        (1000,)
    """

    model: Any
    params: Tree
    input_shape: tuple[int, ...]
    classes: tuple[str, ...] | None = None
    _: KW_ONLY
    scaling: Scaling | None = None
    target_scaling: Scaling | None = None
    output: str = ""
    state: Tree = field(default_factory=dict)
    features: tuple[str, ...] | None = None
    targets: tuple[str, ...] | None = None
    target_shape: tuple[int, ...] | None = None
    encoding: TableEncoding | None = None
    input_spread: np.ndarray | None = None
    input_mean: np.ndarray | None = None
    axes: Mapping[str, Any] = field(default_factory=dict)
    snapshots: Mapping[int, tuple[Tree, Tree]] = field(default_factory=dict)
    held_out: Mapping[str, float | None] = field(default_factory=dict)
    learned: np.ndarray | None = None
    loss: Loss | None = None
    class_weights: tuple[float, ...] | None = None
    adapter: Adapter = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        settle = functools.partial(object.__setattr__, self)
        settle("input_shape", tuple(int(size) for size in np.atleast_1d(self.input_shape)))
        settle("params", on_host(self.params))
        settle("state", on_host(self.state or {}))
        if isinstance(self.model, BuiltIn):
            settle("model", self.model.for_params(self.params))
        given = self.adapter
        if given is None or given.module is not self.model or given.input_shape != self.input_shape:
            settle("adapter", adapt(self.model, self.input_shape))
            settle("model", self.adapter.module)
        expected = self.adapter
        if list(expected.state) == ["batch_stats"] and "batch_stats" not in self.state:
            settle("state", {"batch_stats": self.state})
        check_shapes("params", expected.params, self.params)
        check_shapes("state", expected.state, self.state)
        if self.scaling is not None:
            scaling = resolve_scaling(self.scaling)
            scaling.check_fits(self.input_shape)
            settle("scaling", scaling)
        settle("output", self.task.output)
        settle("classes", self.task.classes)

    @classmethod
    def from_weights(
        cls,
        layers: Sequence[tuple[ArrayLike, ArrayLike]],
        activation: str = "relu",
        *,
        thresholds: bool = False,
        input_shape: tuple[int, ...] | None = None,
        **settings: Any,
    ) -> "Network":
        """An MLP from one ``(W, b)`` for each layer, where a layer computes ``x @ W + b``.

        Args:
            layers: The weights, from the input to the logits.
            activation: That of the hidden layers.
            thresholds: Whether each ``b`` is a threshold, the negated bias.
            input_shape: That of an image. By default the inputs are flat.
            **settings: Further fields of `Network`, such as ``classes`` and ``output``.

        Returns:
            The network.

        Example:
            >>> both = nnp.Network.from_weights([([1, 1], 1.5)], "step", thresholds=True)
            >>> both.predict([[0, 1], [1, 1]]).tolist()
            [0, 1]
        """
        model, params = mlp_from_layers(layers, activation, thresholds=thresholds)
        if activation == "step" and model.outputs == 1:
            settings.setdefault("output", "step")
        return cls(model, params, input_shape or params["Dense_0"]["kernel"].shape[:1], **settings)

    @classmethod
    def from_nnx(cls, module: Any, input_shape: tuple[int, ...], **settings: Any) -> "Network":
        """An NNX module that was trained elsewhere.

        Args:
            module: The module itself, with its weights.
            input_shape: The shape of one example.
            **settings: Further fields of `Network`, such as ``classes`` and ``scaling``.

        Returns:
            A network with a copy of those weights.

        Example:
            >>> from flax import nnx  # doctest: +SKIP
            >>> nnp.Network.from_nnx(nnx.Linear(2, 3, rngs=nnx.Rngs(0)), (2,))  # doctest: +SKIP
            Network(Linear, 9 parameters)
        """
        model = adapt(copies_of(module), tuple(input_shape))
        params, state = model.init(seed_key(0))
        return cls(model.module, params, input_shape, state=state, adapter=model, **settings)

    @classmethod
    def from_gpt2(cls, folder: str | os.PathLike[str]) -> "Network":
        """Any GPT-2 in Hugging Face's layout, such as ``openai-community/gpt2``.

        Args:
            folder: Where its ``config.json`` and ``model.safetensors`` are.

        Returns:
            A `Transformer` with those weights, which takes its tokenizer's numbers.

        Example:
            >>> nnp.Network.from_gpt2("gpt2").logits([[15496, 995]]).shape  # doctest: +SKIP
            (1, 2, 50257)
        """
        model, params = read_gpt2(Path(folder).expanduser())
        return cls(model, params, params["embed"]["positions"].shape[:1])

    @classmethod
    def from_torch(cls, module: Any, input_shape: tuple[int, ...], **settings: Any) -> "Network":
        """A ``torch.nn.Sequential`` of the usual layers, nested or not, in evaluation mode.

        Args:
            module: The module, which stays as it is. A last softmax or sigmoid becomes ``output``.
            input_shape: The shape of one example, with the channels last, as its inputs will be.
            **settings: Further fields of `Network`, such as ``classes`` and ``scaling``.

        Returns:
            A network that needs no PyTorch, and whose answers were checked against the module's.

        Example:
            >>> from torch import nn  # doctest: +SKIP
            >>> nnp.Network.from_torch(nn.Sequential(nn.Linear(2, 3)), (2,))  # doctest: +SKIP
            Network(Sequential, 9 parameters)
        """
        input_shape = tuple(np.atleast_1d(input_shape).tolist())
        made = Conversion(module, input_shape, settings.pop("output", ""))
        settings |= {"state": made.state, "output": made.output}
        net = cls(made.model, made.params, input_shape, **settings)
        made.check(net.replace(scaling=None).logits(made.x))
        return net

    @property
    def parameters(self) -> int:
        """How many trainable numbers the network has."""
        return sum(leaf.size for leaf in jax.tree.leaves(self.params))

    @property
    def steps(self) -> list[int]:
        """The training steps that have a snapshot."""
        return sorted(self.snapshots)

    @functools.cached_property
    def task(self) -> Task:
        """What its logits stand for."""
        return network_task(
            self.adapter.output_shape,
            self.output,
            self.classes,
            targets=self.targets,
            target_scaling=self.target_scaling,
            target_shape=self.target_shape,
            class_weights=self.class_weights,
            trained_here=bool(self.held_out),
        )

    def module(self) -> Any:
        """Flax's own object with these weights, in evaluation mode. It takes scaled inputs.

        Returns:
            A bound Linen module, or the NNX module.

        Example:
            >>> net.module().width
            16
        """
        return self.adapter.bound(self.params, self.state)

    def inputs(self, x: Any) -> np.ndarray:
        """``x`` checked and shaped as ``(example, *input_shape)``, not yet scaled."""
        return checked_inputs(self, x)

    def sized_for(self, x: Any) -> "Network":
        """Itself, or a `Transformer` whose ``input_shape`` is the length of these sequences."""
        if (shape := example_shape(self, x)) == self.input_shape:
            return self
        adapter = adapt(self.model, shape)
        adapter = adapter.edited(self.adapter.edits) if self.adapter.edits else adapter
        return self.replace(input_shape=shape, adapter=adapter, input_spread=None, input_mean=None)

    def scaled(self, x: ArrayLike) -> Float[np.ndarray, "example *input"]:
        """The inputs as the first layer sees them.

        Args:
            x: Inputs as a `Dataset` holds them, or a pandas table.

        Returns:
            Floats, with a row for each example.

        Example:
            >>> float(net.scaled(data.test.x).max())
            1.0
        """
        return (self.scaling or Scaling())(self.inputs(x))

    def logits(self, x: ArrayLike) -> Float[np.ndarray, "example output"]:
        """The last layer's weighted sums, for inputs as a `Dataset` holds them.

        Args:
            x: Inputs as a `Dataset` holds them, or a pandas table.

        Returns:
            A row for each example, and a column for each output unit.

        Example:
            >>> net.logits(data.test.x).shape
            (1000, 10)
        """
        params, state = jax.tree.map(lambda leaf: leaf[None], (self.params, self.state))
        return forward.logits(self, params, state, self.inputs(x))[0]

    def run(
        self, x: ArrayLike, *, read: running.Names = (), edit: running.Edits = running.NO_EDITS
    ) -> running.Run:
        """One pass, in which sites are read and replaced. It works inside ``jit`` and ``grad``.

        Args:
            x: Inputs as a `Dataset` holds them, or a pandas table.
            read: A name from `sites`, or several. ``*`` stands for any text.
            edit: For some names, a JAX function from the value to its replacement.

        Returns:
            The ``logits``, and the ``values`` of the sites that were read, after their edits.

        Example:
            >>> result = net.run(data.test.x, read="Dense_1/input", edit={"Dense_0": abs})
            >>> result.values["Dense_1/input"].shape
            (1000, 16)
        """
        return running.run(self, x, read, edit)

    def edit(self, edits: running.Edits) -> "Network":
        """A network that always runs with some edits. It can be scored and probed, but not saved.

        Args:
            edits: As for `run`. Each function must treat every example on its own.

        Returns:
            A new network with the same weights.

        Example:
            >>> silent = net.edit({"Dense_1/input": lambda hidden: 0 * hidden})
            >>> len(set(silent.predict(data.test.x)))
            1
        """
        return running.edited(self, edits)

    def answers(self, logits: np.ndarray) -> np.ndarray:
        """The output units' values for these logits. In regression, in the targets' units."""
        return self.task.answers(logits)

    def probabilities(self, x: ArrayLike) -> Float[np.ndarray, "example class"]:
        """``output`` applied to the logits. A single output unit gives two columns.

        Args:
            x: Inputs as a `Dataset` holds them, or a pandas table.

        Returns:
            A row for each example, and a column for each class.

        Example:
            >>> round(float(net.probabilities(data.test.x)[0].sum()), 4)
            1.0
        """
        return self.task.probabilities(self.logits(x))

    def predict(self, x: ArrayLike) -> np.ndarray:
        """Each example's class as an index into ``classes``, or its value in regression.

        Args:
            x: Inputs as a `Dataset` holds them, or a pandas table.

        Returns:
            An array in the shape of the data's ``y``.

        Example:
            >>> net.predict(data.test.x).shape == data.test.y.shape
            True
        """
        return self.task.predict(self.logits(x))

    def objective(
        self, x: ArrayLike, y: ArrayLike, *, loss: Loss | None = None
    ) -> Callable[[Tree], jax.Array]:
        """The mean loss on some examples, as a pure function of the parameters.

        It is the loss that training minimises, so real targets are scaled. Dropout is off, batch
        statistics are the stored ones, and sown penalties are left out. The examples go through
        the model in blocks, also under ``jax.grad``.

        Args:
            x, y: Inputs and labels as a `Dataset` holds them.
            loss: A loss as `train` takes it. By default the one that trained this network.

        Returns:
            A function from ``params`` to a number, for ``jax.grad`` and the like.

        Example:
            >>> import jax
            >>> jax.grad(net.objective(*data.test))(net.params)["Dense_0"]["kernel"].shape
            (784, 16)
        """
        loss = loss or self.loss or self.task.default_loss
        if loss == UNSAVED_LOSS:
            raise NnprobeError(
                "This network was trained with a loss of your own, and a saved run holds no code. "
                "Give it again: net.replace(loss=...)."
            )
        net = self.sized_for(x)
        return scoring.objective(
            net.adapter, net.task, self.scaling, loss, self.state, net.inputs(x), y
        )

    def replace(self, **changes: Any) -> "Network":
        """A copy with some fields changed, such as ``params``.

        Args:
            **changes: The new values, by the fields' names.

        Returns:
            A new network.

        Example:
            >>> net.replace(classes="abcdefghij").classes[:2]
            ('a', 'b')
        """
        return dataclasses.replace(self, **changes)

    def at(self, step: int) -> "Network":
        """The network as it was after ``step`` training steps.

        Args:
            step: One of `steps`.

        Returns:
            A network with that snapshot's weights.

        Example:
            >>> bool(net.at(0).params["Dense_0"]["bias"].any())
            False
        """
        if step not in self.snapshots:
            raise NnprobeError(
                f"There is no snapshot at step {step}; the steps kept are {self.steps}. "
                "Choose them with train(..., snapshots=[0, 10, 100])."
            )
        params, state = self.snapshots[step]
        return self.replace(params=params, state=state)

    def _repr_html_(self) -> str:
        layers: dict[str, list[str]] = {}
        for path, leaf in flatten_dict(self.params).items():
            layers.setdefault("/".join(path[:-1]), []).append("×".join(map(str, leaf.shape)))
        facts = {
            "member": ", ".join(f"{name} {value}" for name, value in self.axes.items()),
            "inputs": "×".join(map(str, self.input_shape)),
            "features": listed(self.features),
            "task": self.task.title,
            "outputs": listed(self.task.output_names),
            "layers": listed(f"{name} ({max(shapes, key=len)})" for name, shapes in layers.items()),
            "snapshots": listed(map(str, self.steps)),
        }
        return facts_table(f"{self.adapter.name} with {self.parameters:,} parameters", facts)

    def __getstate__(self) -> dict[str, Any]:
        """A lambda cannot be pickled, and is not needed for answers."""
        return vars(self) | {"loss": UNSAVED_LOSS if callable(self.loss) else self.loss}

    def __repr__(self) -> str:
        coordinates = "".join(f", {name}={value!r}" for name, value in self.axes.items())
        return (
            f"Network({description.name(self.model)}, {self.parameters:,} parameters{coordinates})"
        )
