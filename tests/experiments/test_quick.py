"""Every classic experiment in its quick mode, which needs no data but the embedded digits."""

import numpy as np
import pandas as pd
import pytest
import scipy.special

import nnprobe as nnp

pytestmark = pytest.mark.slow


def test_linear_templates_look_like_their_classes(run, capsys, tmp_path):
    pictures = "linear_templates.png mistakes.png weighted_sum.png templates.gif"
    table = run("linear_templates", "--quick", pictures=pictures)
    saved = nnp.load(tmp_path / "linear_templates/sweeps/linear").summary().iloc[0]
    columns = ["mean", "ci_low", "ci_high", "std"]
    np.testing.assert_allclose(
        table.loc["test accuracy (%)", columns], 100 * saved[columns].astype(float), rtol=1e-5
    )
    assert saved["mean"] > 0.8
    assert table["mean"]["correlation of a template with its class mean less all classes'"] > 0.5
    printed = capsys.readouterr().out
    assert all(measure in printed for measure in table.index)


def test_three_called_five_is_counted_the_right_way_round(run, tmp_path):
    table = run("looking_inside", "--quick", pictures="filters.png confusion.png exemplars.png")
    x, y = nnp.load_dataset("mnist-5k").test
    answers = np.array(
        [net.predict(x) for net in nnp.load(tmp_path / "looking_inside/sweeps/sigmoid")]
    )
    for actual, called in ((3, 5), (5, 3)):
        counts = (answers[:, y == actual] == called).sum(1)
        assert table["mean"][f"{actual} called {called}"] == pytest.approx(counts.mean())
    assert table["mean"]["test accuracy (%)"] > 75


def test_colour_templates_find_the_classes_painted_on_blue(run):
    pictures = "colour_templates.png filters.png confusion_linear.png confusion_hidden.png"
    blue = run("colour_templates", "--quick", pictures=pictures)["mean"].filter(like="blue")
    assert {name[-1] for name in blue.nlargest(2).index} == {"0", "8"}
    assert (blue.nlargest(2) > 0).all()


def test_two_hidden_layers_count_parameters_and_pair_their_gains(run):
    pictures = "accuracy.png layer_1.png layer_2.png diagram.png noise.png"
    means = run("two_hidden_layers", "--quick", pictures=pictures)["mean"]
    assert means["parameters"] == 13_002
    assert len(means.filter(like="test accuracy")) == len(means.filter(like="noise")) == 4
    gain = means["test accuracy (%), relu, cross_entropy"]
    gain -= means["test accuracy (%), sigmoid, squared_error"]
    assert means["gain over the original (points), relu, cross_entropy"] == pytest.approx(
        gain, 1e-4
    )


def test_choosing_by_the_test_split_flatters_nielsens_recipe(run, tmp_path):
    table = run("nielsen", "--quick", pictures="nielsen.png")
    last, honest, best, his = table["mean"].filter(like="test accuracy")
    assert max(last, honest) <= best < his
    assert list(table["count"][:4]) == [6, 6, 6, 2]
    saved = nnp.load(tmp_path / "nielsen/sweeps/recipe")
    assert last == pytest.approx(100 * saved.members.test_accuracy.mean(), abs=0.05)


def test_only_a_hidden_layer_solves_xor(run):
    pictures = "perceptron.png hidden_layer.gif rosenblatt.gif"
    means = run("perceptron", "--quick", pictures=pictures)["mean"]
    assert means["seeds that succeed (%), hidden units: none"] == 0
    assert 20 < means["seeds that succeed (%), hidden units: 2"] < 90
    assert list(means.filter(like="Rosenblatt")) == [0, 100]


def test_one_neuron_solves_fourteen_functions_and_no_circle(run, tmp_path):
    means = run("two_inputs", "--quick", pictures="two_inputs.png calculation.png")["mean"]
    assert means["Boolean functions solved, one neuron"] == 14
    assert means["success (%), table of xor, one neuron"] == 0
    assert means["success (%), table of xnor, one neuron"] == 0
    assert means["success (%), circle, one neuron"] == 0 < means["success (%), circle, 2-3-1"]
    steps = pd.read_csv(tmp_path / "two_inputs/calculation.csv")
    expected = scipy.special.expit(steps.weighted_sum - steps.threshold)
    assert list(steps.output) == pytest.approx(list(expected), abs=1e-4)


def test_descent_ends_at_the_closed_form(run):
    means = run("least_squares", "--quick", pictures="least_squares.png")["mean"]
    assert means["largest distance from the closed form"] < 1e-4
    assert means["slope in closed form"] == pytest.approx(2, abs=0.3)


def test_descent_finds_the_line_of_a_table_in_its_own_units(run, tmp_path):
    years = np.arange(1950, 2000)
    pd.DataFrame({"year": years, "y": 0.25 * years - 480}).to_csv(tmp_path / "t.csv", index=False)
    means = run("least_squares", tmp_path / "t.csv", "--quick")["mean"]
    assert means["slope by gradient descent"] == pytest.approx(0.25, 1e-4)
    assert means["intercept by gradient descent"] == pytest.approx(-480, 1e-4)


def test_depth_reports_both_kinds_on_both_data_sets(run):
    pictures = "depth.png filters.png feature_maps_digits.png feature_maps_photos.png"
    means = run("depth", "--quick", pictures=pictures)["mean"]
    assert means["parameters, digits, MLP 1"] == 785 * 32 + 33 * 10
    assert means["parameters, photos, CNN 1"] == 28 * 8 + (13 * 13 * 8 + 1) * 10
    assert len(means.filter(like="test accuracy")) == 4
    assert means["test accuracy (%), digits, CNN 1"] > 70
    assert list(means.filter(like="before")) == pytest.approx([100 * 2 / 9] * 2, abs=12)


def test_a_wide_network_learns_the_wrong_labels_by_heart(run):
    means = run("double_descent", "--quick", pictures="double_descent.png")["mean"]
    assert means["train error (%), width 100"] < 2
    assert means["train error (%), width 4"] > 30
    assert means["test error (%), width 100"] > 30


def test_trained_units_recur_and_untrained_ones_do_not(run):
    pictures = "recurring_features.png consensus.png recurrence.png"
    means = run("recurring_features", "--quick", pictures=pictures)["mean"]
    assert means["recurrence (%), trained"] > 25
    assert means["recurrence (%), trained"] > means["recurrence (%), rotated"]
    assert means["recurrence (%), untrained"] < 5


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("nielsen", "./nowhere", "Found no file, folder or data set"),
        ("linear_templates", "xor", "needs images"),
        ("colour_templates", "mnist-5k", "needs colour images"),
        ("perceptron", "mnist-5k", "needs two inputs and two classes"),
    ],
)
def test_unsuitable_data_is_refused_before_training(run, tmp_path, name, data, message):
    with pytest.raises(SystemExit, match=message):
        run(name, data, "--quick")
    assert not (tmp_path / name).exists()
