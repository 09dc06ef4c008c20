"""The figures of confusions and examples, tested by the values that they draw."""

import numpy as np
import pytest
from drawn import tile, words
from planted import stack_of, sweep_of

import nnprobe as nnp

# The class called is the brightest of the first three pixels.
NET = nnp.Network.from_weights(
    [(np.eye(4, 3), np.zeros(3))], input_shape=(2, 2, 1), scaling="unit", classes=["a", "b", "c"]
)
X = np.uint8([[255, 0, 0, 1], [90, 0, 0, 2], [200, 0, 0, 3], [0, 99, 0, 4]]).reshape(4, 2, 2, 1)
Y = [0, 1, 1, 1]


def written(ax):
    return {text.get_position(): text.get_text() for text in ax.texts if not text.get_gid()}


def test_counts_have_rows_actual_with_recall_beside_and_precision_below():
    ax = nnp.plot.confusion(nnp.confusion(NET, X, Y)).axes[0]
    cells = written(ax)
    assert [[cells[x, y] for x in range(3)] for y in range(2)] == [list("100"), list("210")]
    assert [cells[3.05, y] for y in range(3)] == ["100%", "33.3%", "–"]
    assert [cells[x, 3] for x in range(3)] == ["33.3%", "100%", "–"]
    assert (ax.get_ylabel(), ax.get_xlabel(), ax.yaxis_inverted()) == ("actual", "predicted", True)


def test_a_sweeps_cells_have_their_intervals():
    other = NET.replace(params={"Dense_0": {"kernel": np.eye(4, 3), "bias": np.array([0, 9.0, 0])}})
    result = nnp.confusion(sweep_of(stack_of([NET, other, NET], diverged=[2])), X, Y)
    text = words(nnp.plot.confusion(result))
    assert "1.0 0–3.0" in text and "2 seeds" in text and "1 diverged" in text
    assert result.note in text and "over seeds" in text and "sampling error of ±" in text
    assert "a → b 1/2 · #0" in words(nnp.plot.mistakes(result))


def test_each_cell_has_its_most_confident_example():
    (image,) = nnp.plot.exemplars(nnp.confusion(NET, X, Y)).axes[0].images
    np.testing.assert_allclose(tile(image, 1, 0, (2, 2)), X[2, ..., 0] / 255)
    assert tile(image, 0, 1, (2, 2)) is None


def test_mistakes_come_most_confident_first_and_name_their_files():
    result = nnp.confusion(NET, X, Y)
    figure = nnp.plot.mistakes(result, files=[f"b/{n}.png" for n in range(4)])
    sure = NET.probabilities(X)[:, 0]
    assert f"b → a {sure[2]:.1%} 2.png b → a {sure[1]:.1%} 1.png" in words(figure)
    np.testing.assert_allclose(tile(figure.axes[0].images[0], 0, 1, (2, 2)), X[1, ..., 0] / 255)
    assert "no mistakes" in words(nnp.plot.mistakes(nnp.confusion(NET, X, NET.predict(X))))
    with pytest.raises(nnp.NnprobeError, match="each of the 4 examples"):
        nnp.plot.mistakes(result, files=["one.png"])


def test_mistakes_and_suspects_name_a_tables_rows():
    rows, seeds = [12, 7, 30, 4], sweep_of(stack_of([NET] * 3))
    text = words(nnp.plot.mistakes(nnp.confusion(NET, X, Y), rows=rows))
    assert text.index("row 30") < text.index("row 7") and "#" not in text
    assert "row 30" in words(nnp.plot.suspects(nnp.agreement(seeds, X, Y), rows=rows))
    with pytest.raises(nnp.NnprobeError, match="rows must name each of the 4 examples"):
        nnp.plot.mistakes(nnp.confusion(NET, X, Y), rows=[2])


def test_a_hundred_classes_get_their_commonest_confusions():
    net = nnp.Network.from_weights([(np.eye(100), np.zeros(100))])
    result = nnp.confusion(net, np.eye(100)[[7, 7, 7, 50, 9]], [3, 3, 3, 60, 9])
    listed = nnp.plot.confusion(result).axes[1]
    assert [label.get_text() for label in listed.get_yticklabels()] == ["3 → 7", "60 → 50"]
    assert [bar.get_width() for bar in listed.patches] == [3, 1]
    assert "3 → 7 3× 60 → 50 1×" in words(nnp.plot.exemplars(result))


def test_samples_have_a_row_for_each_class():
    data = nnp.Dataset.from_arrays(X, Y, test=(X, Y), classes=["a", "b", "c"])
    (image,) = nnp.plot.samples(data).axes[0].images
    np.testing.assert_allclose(tile(image, 1, 2, (2, 2)), X[3, ..., 0] / 255)
    assert tile(image, 0, 1, (2, 2)) is None and tile(image, 2, 0, (2, 2)) is None


def test_samples_of_a_line_are_points():
    x, y = np.arange(5.0)[:, None], np.arange(5) / 3
    (points,) = nnp.plot.samples(nnp.Dataset.from_arrays(x, y, test=(x, y))).axes[0].collections
    np.testing.assert_allclose(points.get_offsets(), np.column_stack([x, y]), rtol=1e-6)


def test_predictions_stand_against_the_actual_values_with_their_errors():
    double = nnp.Network.from_weights([([[2e4, 1]], [0, 0])], output="linear")
    result = nnp.residuals(double, [[1], [2], [3]], [[2e4, 1], [1e4, 2], [6e4, 3]])
    figure = nnp.plot.residuals(result, target=0)
    (ax,) = figure.axes
    assert ax.collections[0].get_offsets().tolist() == [[2e4, 2e4], [1e4, 4e4], [6e4, 6e4]]
    assert "RMSE 17,321 MAE 10,000 R² 0.357" in words(figure)
    assert "guessing the mean gives an RMSE of 21,602" in words(figure)
    assert [ax.get_xlabel() for ax in nnp.plot.residuals(result).axes] == ["actual y1", "actual y2"]
    with pytest.raises(nnp.NnprobeError, match="Choose from: y1, y2"):
        nnp.plot.residuals(result, target="price")
