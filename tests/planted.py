"""Networks and sweeps with chosen weights and scores, for probes and figures to be tested on."""

import itertools

import jax
import numpy as np

import nnprobe as nnp
from nnprobe.models.adapter import adapt
from nnprobe.models.description import describe
from nnprobe.results.holdout import TestSet
from nnprobe.results.members import MemberArrays
from nnprobe.results.settings import DataDescription, Description, Settings
from nnprobe.results.stack import Stack


def random_layers(*sizes, seed=0):
    rng = np.random.default_rng(seed)
    return [
        (rng.normal(size=(a, b)) / np.sqrt(a), rng.normal(size=b) / 4)
        for a, b in itertools.pairwise(sizes)
    ]


def random_network(model, input_shape, seed=0, **settings):
    """Any module with normal weights; batch statistics lie between 0.5 and 1.5."""
    rng, shapes = np.random.default_rng(seed), adapt(model, input_shape)
    params = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape) / 2, shapes.params)
    state = jax.tree.map(lambda leaf: rng.uniform(0.5, 1.5, leaf.shape), shapes.state)
    return nnp.Network(model, params, input_shape, state=state, **settings)


def stack_of(networks, *coordinates, diverged=(), scores=None, history=None):
    """One configuration whose seeds are ``networks``. ``diverged`` lists seeds."""
    first, count = networks[0], len(networks)
    params, state = jax.tree.map(lambda *a: np.stack(a), *((n.params, n.state) for n in networks))
    history = history or {"train_loss": np.ones((count, 1))}
    history, scores = (
        {k: np.array(v, float) for k, v in d.items()} for d in (history, scores or {})
    )
    seeds, lost = np.arange(count), np.isin(np.arange(count), diverged)
    members = MemberArrays(seeds, seeds, seeds, params, state, lost, history, {}, scores, None, {})
    settings = Settings(
        data=DataDescription("arrays", {}, [], "", {"train": 0}, {}),
        model=Description(**describe(first.model)), optimizer=Description("optimizer"),
        loss=Description("loss"), validation=None, batch_size=1, output=first.output,
        precision="float32", scaling="", every=1, steps=members.history_rows, snapshots=[],
        steps_per_epoch=1,
    )  # fmt: skip
    prototype = first.replace(scaling=first.scaling or nnp.Scaling())
    test_set = TestSet(None, 1000, False)
    return Stack(coordinates or ({},), prototype, members, settings, test_set=test_set)


def sweep_of(*stacks):
    return nnp.Sweep(stacks, {}, {})


# Its hidden units are OR and AND.
XOR = nnp.Network.from_weights(
    [([[1, 1], [1, 1]], [0.5, 1.5]), ([1, -1], [0.5])], "step", thresholds=True
)
