"""Sampling the next tokens."""

import jax
import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.probes.sequences.members import Members
from nnprobe.probes.shared.members import as_members, check_answers
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trees import Weights


def generate(
    net: Network | Sweep, tokens: ArrayLike, length: int, *, temperature: float = 1.0, seed: int = 0
) -> Int[np.ndarray, "*sequence position"]:
    """Continue sequences, a token at a time. The network sees the last that fit its context.

    Args:
        net: A network that predicts the next token at each position, or a sweep of them.
        tokens: One sequence, or several as ``(example, position)``.
        length: How many tokens to add.
        temperature: The logits are divided by it. 0 always takes the likeliest token.
        seed: That of the sampling. A sweep's members all get the same random numbers.

    Returns:
        The tokens and their continuation. A sweep's have a first axis for the seed.

    Example:
        >>> nnp.generate(transformer, [1, 2, 3], 10).shape
        (13,)
    """
    first, given = as_members(net, "generate").prototype, np.asarray(tokens)
    first.task.token_names("generate")
    length, seed = whole_number("length", length, least=0), whole_number("seed", seed, least=0)
    if not isinstance(temperature, int | float | np.number) or not 0 <= temperature < np.inf:
        raise NnprobeError(f"temperature is a number from 0 up, not {temperature!r}.")
    if given.dtype.kind not in "iuf" or given.ndim not in (1, 2) or not given.size:
        raise NnprobeError(
            f"generate continues one or more tokens, not {tokens!r:.60}. For a text, pass "
            "data.encode(text)."
        )
    start, context = given.shape[-1], getattr(first.model, "longest_input", None)
    window = min(context, start + length) if context else first.input_shape[0]
    # The places that are still empty come later than the one that is read, so they are not seen.
    rows = np.pad(np.atleast_2d(given), [(0, 0), (0, max(length, window - start))])
    found = Members(net, rows[:, :window], "generate")
    model, scaling = found.prototype.adapter, first.scaling or Scaling()

    def logits_at(weights: Weights, x: jax.Array, at: jax.Array) -> jax.Array:
        return model.apply(*weights, scaling(x))[:, at]

    def continued(each: Network) -> np.ndarray:
        made, rng = rows.astype(np.result_type(rows, np.int32)), np.random.default_rng(seed)
        weights = jax.device_put((each.params, each.state))
        for end in range(start, start + length):
            x = each.inputs(made[:, max(end - window, 0) : max(end, window)])
            step = model.compiled(("generate", scaling), logits_at)
            logits = np.asarray(step(weights, x.astype(np.int32), min(end, window) - 1))
            check_answers(logits, "generate")
            made[:, end] = np.argmax(logits + temperature * rng.gumbel(size=logits.shape), 1)
        return made[:, : start + length].astype(np.int32).reshape(*given.shape[:-1], -1)

    every = np.array([continued(each) for each in found])
    return every if found.is_sweep else every[0]
