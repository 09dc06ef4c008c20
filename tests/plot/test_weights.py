"""The figures of weights and of one input's way, tested by the values that they draw."""

import numpy as np
import pytest
from drawn import bar_lengths, tile, words
from matplotlib.collections import LineCollection
from PIL import Image
from planted import XOR, random_layers, random_network

import nnprobe as nnp

IMAGES = np.random.default_rng(0).integers(256, size=(40, 6, 5, 1), dtype=np.uint8)


def on_images(*sizes, channels=1):
    weights = random_layers(30 * channels, *sizes)
    return nnp.Network.from_weights(weights, input_shape=(6, 5, channels), scaling="unit")


def unit_scale(values):
    return np.ravel(values) / np.abs(values).max()


def test_templates_are_the_weights_on_a_symmetric_scale_from_blue_to_red():
    result = nnp.templates(on_images(7, 3))
    (image,) = nnp.plot.templates(result, columns=4).axes[0].images
    np.testing.assert_array_equal(tile(image, 1, 2, (6, 5)), result.weights[6, ..., 0])
    assert tile(image, 1, 3, (6, 5)) is None
    assert image.norm.vmin == -image.norm.vmax and image.colorbar is not None
    low, high = image.to_rgba(np.array([-9.0, 9.0]))
    assert low[2] > low[0] and high[0] > high[2]
    green = nnp.plot.templates(result, cmap="red-green").axes[0].images[0].to_rgba(9.0)
    assert green[1] > green[0]


def test_one_large_weight_does_not_wash_out_the_rest():
    result = nnp.templates(on_images(50, 3))
    usual = np.abs(result.weights).max()
    result.weights[0, 0, 0] = 1000
    assert 0.5 * usual < nnp.plot.templates(result).axes[0].images[0].norm.vmax <= usual


def test_colour_templates_have_zero_at_mid_grey():
    result = nnp.templates(on_images(2, channels=3))
    (image,) = nnp.plot.templates(result, limit=2).axes[0].images
    np.testing.assert_allclose(tile(image, 0, 1, (6, 5)), 0.5 + result.weights[1] / 4, atol=1e-6)


def test_784_unnamed_inputs_are_drawn_as_an_image():
    result = nnp.templates(nnp.Network.from_weights(random_layers(784, 2)))
    (image,) = nnp.plot.templates(result).axes[0].images
    np.testing.assert_array_equal(tile(image, 0, 0, (28, 28)).ravel(), result.weights[0])


def test_deeper_filters_have_a_tile_for_each_channel():
    net = random_network(nnp.CNN(3, kernel_size=2, outputs=2), (6, 5, 1))
    result = nnp.templates(net, layer="Conv_1")
    (image,) = nnp.plot.templates(result).axes[0].images
    np.testing.assert_array_equal(tile(image, 2, 4, (2, 2)), result.weights[4, ..., 2])


@pytest.mark.parametrize("count", [3, 20])
def test_a_tables_templates_are_bars_over_its_features(count):
    features = tuple(f"f{n}" for n in range(count))
    weights = random_layers(count, 5, 2)
    figure = nnp.plot.templates(nnp.templates(nnp.Network.from_weights(weights, features=features)))
    lengths = bar_lengths(figure.axes[0], upright=count == 20)
    np.testing.assert_allclose(unit_scale(lengths), unit_scale(weights[0][0].T), atol=1e-5)
    assert " ".join(features) in words(figure)


def test_a_wide_readout_shows_the_units_that_matter_under_their_templates():
    result = nnp.readout(on_images(40, 3))
    figure = nnp.plot.readout(result)
    ax, shown = figure.axes[0], np.argsort(-result.importance)[:12]
    assert [int(label.get_text()) for label in ax.get_xticklabels()] == shown.tolist()
    assert "the 12 of 40 units that matter most" in words(figure)
    centred = (result.weights - result.weights.mean(0))[:, shown]
    np.testing.assert_allclose(unit_scale(bar_lengths(ax)), unit_scale(centred), atol=1e-5)
    head = result.templates.weights[shown[3], ..., 0]
    np.testing.assert_array_equal(tile(ax.images[0], 0, 3, (6, 5)), head)


def test_deeper_units_are_headed_by_examples_and_never_by_templates():
    net = on_images(4, 4, 3)
    assert not nnp.plot.readout(nnp.readout(net)).axes[0].images
    best = nnp.activations(net, IMAGES, layer=1).argmax(0)
    unit = int(nnp.readout(net, IMAGES).importance.argmax())
    (image,) = nnp.plot.readout(nnp.readout(net, IMAGES)).axes[0].images
    first = tile(image, 0, unit, (12, 10))[:6, :5]
    np.testing.assert_allclose(first, IMAGES[best[unit], ..., 0] / 255, atol=1e-6)


def test_responses_put_the_gradient_over_the_examples():
    result = nnp.responses(on_images(4, 3, 2), IMAGES, k=3)
    examples, gradients = nnp.plot.responses(result).axes[0].images
    second = IMAGES[result.positions[2, 1], ..., 0] / 255
    np.testing.assert_allclose(tile(examples, 1, 2, (6, 5)), second, atol=1e-6)
    drawn = tile(gradients, 0, 2, (6, 5))
    np.testing.assert_allclose(drawn.ravel(), unit_scale(result.gradients[2]), atol=1e-6)


def test_ablation_writes_the_points_lost_beside_the_bars():
    result = nnp.ablate(XOR, [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    ax = nnp.plot.ablation(result).axes[0]
    assert [text.get_text() for text in ax.texts[:6]] == ["0.0", "50", "100", "0.0", "50", "25"]
    np.testing.assert_allclose(unit_scale(bar_lengths(ax)), [-1, 1, 1, -1])


def test_a_diagrams_lines_have_the_weights_size_and_sign():
    net = nnp.Network.from_weights([([[1], [-4]], [0.5]), ([2], [0])])
    figure = nnp.plot.diagram(nnp.trace(net, [3, 0.5]))
    first, second = (c for c in figure.axes[0].collections if isinstance(c, LineCollection))
    widths = [*first.get_linewidths(), *second.get_linewidths()]
    np.testing.assert_allclose(unit_scale(widths), [0.25, 1, 0.5])
    assert [bool(red > blue) for red, _, blue, _ in first.get_colors()] == [True, False]
    assert "Σ = 1 θ = −0.5" in words(figure) and "Σ = 3 θ = 0" in words(figure)


def test_a_large_diagram_draws_a_stated_part_of_the_inputs():
    figure = nnp.plot.diagram(nnp.Network.from_weights(random_layers(784, 16, 16, 10)))
    lines = [c for c in figure.axes[0].collections if isinstance(c, LineCollection)]
    assert [len(c.get_segments()) for c in lines] == [256, 256, 160]
    assert "16 of 784" in words(figure)


def test_a_trace_has_sums_thresholds_and_outputs():
    sums, outputs, *_ = nnp.plot.trace(nnp.trace(XOR, [1, 0])).axes
    assert [bar.get_width() for bar in sums.patches] == [1, 1]
    assert [segment[0, 0] for segment in sums.collections[0].get_segments()] == [0.5, 1.5]
    assert [bar.get_width() for bar in outputs.patches] == [1, 0]


def test_the_product_and_the_feature_maps_are_drawn_as_computed():
    terms = nnp.weighted_sum(on_images(3), IMAGES[0])
    product = nnp.plot.weighted_sum(terms).axes[2].images[0]
    expected = IMAGES[0] / 255 * terms.weights
    np.testing.assert_allclose(tile(product, 0, 0, (6, 5)), expected[..., 0], atol=1e-6)
    net = random_network(nnp.CNN(3, kernel_size=2, outputs=2), (6, 5, 1), scaling="unit")
    result = nnp.feature_maps(net, IMAGES[0])
    image = nnp.plot.feature_maps(result).axes[1].images[0]
    np.testing.assert_array_equal(tile(image, 0, 2, (5, 4)), result.maps["Conv_0"][2])


def test_the_boundary_and_the_units_lines_lie_where_they_should():
    net = nnp.Network.from_weights([([1, 2], [-3])], scaling=nnp.Scaling([10, 0], [2, 1]))
    ax = nnp.plot.boundary(nnp.boundary(net, [[8, 0], [16, 4]], [0, 1])).axes[0]
    contour = ax.collections[0].get_paths()[0].vertices
    for x1, x2 in (contour.T, ax.lines[0].get_data()):
        np.testing.assert_allclose((x1 - 10) / 2 + 2 * x2 - 3, 0, atol=1e-4)
    assert np.diff(net.logits(ax.lines[1].get_xydata())[:, 0]) > 0
    assert ax.collections[2].get_offsets().tolist() == [[16, 4]]


def test_an_animation_has_a_frame_per_snapshot_on_the_last_ones_scale(tmp_path):
    net = on_images(2)
    scaled = {
        step: ({"Dense_0": {k: v * step / 20 for k, v in net.params["Dense_0"].items()}}, {})
        for step in (20, 0, 5)
    }
    replay = nnp.replay(net.replace(snapshots=scaled), nnp.templates)
    assert list(replay.frames) == [0, 5, 20]
    nnp.plot.animation(replay).save(tmp_path / "forming.gif")
    with Image.open(tmp_path / "forming.gif") as gif:
        frames = [np.array(gif.seek(n) or gif.convert("RGB"), float) for n in range(gif.n_frames)]
    colour = [np.ptp(frame, axis=-1).mean() for frame in frames]
    assert len(frames) == 3 and colour[0] < colour[1] < 0.6 * colour[2]
    with pytest.raises(nnp.NotApplicable, match="snapshots="):
        nnp.replay(net, nnp.templates)


def test_every_template_carries_its_units_number_and_blank_ones_are_explained():
    result = nnp.templates(on_images(70, 2))
    result.weights[[3, 9]] *= 1e-4
    figure = nnp.plot.templates(result)
    numbers = [text.get_text() for text in figure.axes[0].texts if not text.get_gid()]
    assert numbers == [str(unit) for unit in range(70)]
    assert "Blank pictures (2) are units whose weights have shrunk" in nnp.plot.caption(figure)
