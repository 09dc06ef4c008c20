"""Probes on thousands of classes and on large images keep their arrays small."""

import tracemalloc

import numpy as np
import pytest
from disguises import disguised, seeds_of
from planted import random_layers, random_network

import nnprobe as nnp


def peak_megabytes(probe):
    tracemalloc.start()
    try:
        return probe(), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_confusion_and_consensus_of_five_thousand_classes():
    net = nnp.Network.from_weights(random_layers(4, 8, 5000))
    sweep, x = seeds_of([net, net]), np.random.default_rng(0).normal(size=(256, 4))
    y = np.where(np.arange(256) < 64, net.predict(x), 4999)
    result, peak = peak_megabytes(lambda: nnp.confusion(sweep, x, y))
    assert peak < 150  # One full matrix of counts has 200.
    assert (result.accuracy, result.pairs["count"].sum(), result.totals[4999]) == (0.25, 192, 192)
    result, peak = peak_megabytes(lambda: nnp.consensus(sweep, x))
    assert peak < 150
    np.testing.assert_allclose(result.bars, nnp.readout(net).bars, atol=1e-5)


@pytest.mark.slow
def test_a_cnn_on_large_images():
    net = random_network(nnp.CNN(2, kernel_size=2, outputs=2), (224, 224, 3), scaling="unit")
    x = np.random.default_rng(0).integers(256, size=(8, 224, 224, 3), dtype=np.uint8)
    result, peak = peak_megabytes(lambda: nnp.readout(net, x))
    assert peak < 100 and result.positions.size * x[0].nbytes > 3e9
    copy, orders = disguised(net, 1)
    across = nnp.consensus(seeds_of([net, copy]), x)
    assert across.mean_recurrence == 1
    np.testing.assert_array_equal(across.partners[0], np.argsort(orders[0]))
