"""Figures of large images and of thousands of classes take little memory."""

import tracemalloc

import numpy as np
from drawn import tile, words
from planted import random_layers

import nnprobe as nnp


def with_megabytes(draw):
    tracemalloc.start()
    try:
        figure = draw()
        return figure, tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_large_images_are_averaged_down_before_they_are_laid_out():
    x = np.zeros((320, 224, 224, 3), np.uint8)
    x[:, ::2, :, 0], x[:, :, 112:, 2] = 200, 255
    samples = nnp.samples(nnp.Dataset.from_arrays(x, np.arange(320) % 20, test=(x[:2] + 1, [0, 1])))
    figure, peak = with_megabytes(lambda: nnp.plot.samples(samples))
    drawn = tile(figure.axes[0].images[0], 3, 3, (2, 2))
    np.testing.assert_allclose(drawn[0, 0], [0.4, 0, 0], atol=0.14)
    # The whole grid in float32 takes 193 MB, and Matplotlib would make several copies.
    assert peak < 193 and max(figure.axes[0].images[0].get_size()) < 2000


def test_thousands_of_classes_never_make_a_full_matrix():
    net = nnp.Network.from_weights(random_layers(3, 5000))
    x = np.random.default_rng(0).normal(size=(50, 3))
    y = np.r_[net.predict(x[:30]), np.arange(20) * 250]
    result = nnp.confusion(net, x, y)
    for draw in (nnp.plot.exemplars, nnp.plot.confusion):
        figure, peak = with_megabytes(lambda draw=draw: draw(result))
        assert peak < 50  # One full matrix takes 200.
    right, wrong = (image.get_array() for image in figure.axes[0].images)
    assert (right.sum(), wrong.sum()) == (30, 20) and "50 neighbouring classes" in words(figure)
