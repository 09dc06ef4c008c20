"""What the command prints under its table, and which figures it draws."""

import numpy as np
import pandas as pd
import pytest
from planted import XOR, stack_of, sweep_of

import nnprobe as nnp
from nnprobe.cli import figures, table

TIME = np.linspace(0, 1, 50)


def configuration(model, accuracy, loss):
    scores = {"test_accuracy": accuracy, "validation_accuracy": accuracy, "validation_loss": 1}
    scores = {name: [value] * 3 for name, value in scores.items()}
    history = {"validation_loss": [loss] * 3}
    return stack_of([XOR] * 3, {"model": model}, scores=scores, history=history)


@pytest.mark.parametrize(
    ("loss", "is_said"),
    [
        (2 - TIME, True),
        (1 + np.exp(-10 * TIME), False),
        (np.exp(-20 * TIME), False),  # Nothing is left to gain.
        (np.where(TIME < 0.9, 2 - TIME, np.nan), False),  # Patience stopped it.
        (2 - TIME[::2], False),  # It was given fewer steps on purpose.
    ],
)
def test_a_loser_that_was_still_learning_is_named(loss, is_said):
    sweep = sweep_of(configuration("linear", 0.7, loss), configuration("mlp", 0.8, 2 - TIME))
    text = " ".join(table.summary(sweep).split())
    said = "is model mlp, but the validation loss of model linear was still falling"
    assert (said in text, "--learning-rate" in text) == (is_said, is_said)


def test_a_regression_says_what_guessing_the_mean_scores():
    x = np.arange(8.0)[:, None]
    data = nnp.Dataset.from_arrays(x, x[:, 0] + 0.5, test=(x[:3] + 9, [1.5, 2.5, 8.0]))
    line = nnp.Network.from_weights([([2], [1])], output="linear")
    text = " ".join(table.summary(nnp.Sweep.from_networks([line]).score(data), data).split())
    assert "Always guessing the mean scores test RMSE" in text
    assert f"{np.std([1.5, 2.5, 8]):.3f}, MAE 2.667 and R² 0." in text


def test_a_linear_models_figures_come_once_and_name_the_rows_in_the_file(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
    frame.assign(kind=["x", "y"] * 20).to_csv(tmp_path / "t.csv", index=False)
    data = nnp.load_dataset(tmp_path / "t.csv", label="kind")
    sweep = nnp.train(data, nnp.MLP(depth=0), seeds=1, steps=2, progress=False)
    drawn = {drawing.name: drawing for drawing in figures.drawings(sweep, data)}
    assert "templates" in drawn and "readout" not in drawn
    rows, x = drawn["mistakes"].options["rows"], drawn["mistakes"].result.x
    np.testing.assert_allclose(x, frame.to_numpy()[np.asarray(rows) - 2], rtol=1e-5)


def test_the_footer_keeps_clear_of_the_axis_label(monkeypatch):
    monkeypatch.setattr(figures, "png", lambda figure: figure)
    figure = figures.Drawing("confusion", nnp.confusion(XOR, [[0, 1]], [1]), {"seed": 0}).png()
    figure.draw_without_rendering()
    label, footer = figure.axes[0].xaxis.label, figure.texts[-1]
    points = (label.get_window_extent().y0 - footer.get_window_extent().y0) * 72 / figure.dpi
    assert footer.get_text().strip() == "seed 0" and points > 2 * footer.get_fontsize()
