"""The optimizers that nnprobe adds to Optax's."""

import re

import optax

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError
from nnprobe.trees import Tree


def adam_l2(
    learning_rate: optax.ScalarOrSchedule = 1e-3, l2: float = 1e-3
) -> optax.GradientTransformation:
    """Adam, with an L2 term in the gradient.

    The term holds the weights of rarely lit pixels at zero, which AdamW's decay does not. It also
    changes what is learned: deep sigmoid networks can fail under it. Reported losses leave it out.

    Args:
        learning_rate: A number or a schedule.
        l2: This times each parameter is added to its gradient.

    Returns:
        An Optax optimizer.

    Example:
        >>> optimizers = nnp.grid(nnp.adam_l2, l2=[0.0, 1e-3])
    """
    return optax.chain(optax.add_decayed_weights(l2), optax.adam(learning_rate))


def mup_adam(
    learning_rate: optax.ScalarOrSchedule, base_width: int = 32
) -> optax.GradientTransformation:
    """Adam in the maximal-update parametrisation, for an `MLP` or `CNN` with ``init="mup"``.

    The rate of every kernel but the first falls as one over the width (Yang, Hu and others,
    "Tensor Programs V", table 3). The parameters stay the true weights.

    Args:
        learning_rate: A number or a schedule.
        base_width: The width at which this is plain Adam.

    Returns:
        An Optax optimizer.

    Example:
        >>> models = nnp.grid(nnp.MLP, width=[32, 512], init="mup")
        >>> optimizers = nnp.grid(nnp.mup_adam, learning_rate=[1e-3, 1e-2])
    """
    base_width = whole_number("base_width", base_width)

    def by_width(updates: Tree, _params: Tree | None) -> Tree:
        if not all(re.fullmatch(r"(Conv|Dense)_\d+", name) for name in updates):
            raise NnprobeError(
                f"mup_adam knows the layers of MLP and CNN, but this model has {list(updates)}."
            )
        first = "Conv_0" if "Conv_0" in updates else "Dense_0"

        def factor(name: str) -> float:
            is_cnn = first == "Conv_0"
            width = updates[first]["kernel"].shape[-1] if is_cnn else len(updates[name]["kernel"])
            return 1.0 if name == first else base_width / width

        return {
            name: {**layer, "kernel": layer["kernel"] * factor(name)}
            for name, layer in updates.items()
        }

    return optax.chain(optax.adam(learning_rate), optax.stateless(by_width))
