"""Planted sweeps whose members share initialisations and data orders."""

import numpy as np
from planted import random_layers, stack_of, sweep_of

import nnprobe as nnp
from nnprobe.results import holdout

NET = nnp.Network.from_weights(random_layers(2, 2))


def crossed(networks, inits, orders, *coordinates, test_set=None, starts=None, **settings):
    """A sweep of ``inits`` × ``orders`` members, whose order varies fastest."""
    stack = stack_of(networks, *coordinates, **settings)
    init, order = np.divmod(np.arange(inits * orders), orders)
    initial = starts and stack_of(starts).members
    members = stack.members._replace(
        init_seeds=init, order_seeds=order, initial=initial and (initial.params, initial.state)
    )
    test_set = holdout.TestSet(*(test_set or ("planted", 1000, False)))
    return sweep_of(stack.replace(members=members, test_set=test_set))


def scored(table, *coordinates, metric="test_accuracy", **settings):
    """A sweep whose scores are a table with a row for each initialisation."""
    table = np.array(table, ndmin=2)
    scores = {metric: table.ravel()}
    return crossed([NET] * table.size, *table.shape, *coordinates, scores=scores, **settings)
