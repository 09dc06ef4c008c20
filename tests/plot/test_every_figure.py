"""What holds for all figures of one network: awkward networks, saving, notebooks."""

import io
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest
from drawn import words
from PIL import Image
from planted import XOR, random_layers, random_network

import nnprobe as nnp
from nnprobe.plot.drawing.words import short

RNG = np.random.default_rng(0)
ODD = ("$5 & up$ \\frac", "猫\U0001f984", "_" + "long " * 30)
FIGURES = {
    "templates": lambda net, x, y: nnp.templates(net),
    "readout": lambda net, x, y: nnp.readout(net, x),
    "responses": lambda net, x, y: nnp.responses(net, x, k=2),
    "ablation": nnp.ablate,
    "confusion": nnp.confusion,
    "exemplars": nnp.confusion,
    "mistakes": nnp.confusion,
    "boundary": lambda net, x, y: nnp.boundary(net, x, y, resolution=8),
    "trace": lambda net, x, y: nnp.trace(net, x[0]),
    "diagram": lambda net, x, y: nnp.diagram(nnp.trace(net, x[0])),
    "weighted_sum": lambda net, x, y: nnp.weighted_sum(net, x[0]),
    "feature_maps": lambda net, x, y: nnp.feature_maps(net, x[0]),
}
BY_CLASS = {"ablation", "confusion", "exemplars", "mistakes"}


def spoiled(value):
    weights = random_layers(2, 3, 3)
    weights[0][0][0, 0] = weights[1][0][0, 0] = value
    return nnp.Network.from_weights(weights)


# Each network, with the figures that must be refused. All the others must be drawn.
CASES = {
    "one output": (XOR, {"feature_maps"}),
    "regression": (
        nnp.Network.from_weights(random_layers(2, 3, 1), output="linear"),
        {"feature_maps", *BY_CLASS},
    ),
    "NaN": (spoiled(np.nan), {"feature_maps", "boundary", *BY_CLASS}),
    "infinity": (spoiled(np.inf), {"feature_maps", "boundary", *BY_CLASS}),
    "linear, all zero, two channels": (
        nnp.Network.from_weights([(np.zeros((12, 2)), np.zeros(2))], input_shape=(3, 2, 2)),
        {"feature_maps", "boundary", "ablation", "responses"},
    ),
    "colour CNN": (
        random_network(nnp.CNN(2, 1, "tanh", kernel_size=2, outputs=2), (4, 5, 3)),
        {"boundary", "diagram", "weighted_sum"},
    ),
}


def examples(net):
    return RNG.normal(size=(3, *net.input_shape)), np.arange(3) % 2


@pytest.mark.parametrize("case", CASES)
def test_awkward_networks_are_drawn_in_the_users_axes_or_refused(case):
    (net, expected), refused = CASES[case], set()
    before = dict(mpl.rcParams)
    for name, probe in FIGURES.items():
        try:
            result = probe(net, *examples(net))
        except nnp.NotApplicable:
            refused.add(name)
            continue
        figure, (mine, other) = nnp.plot.subplots(1, 2)
        assert getattr(nnp.plot, name)(result, ax=mine) is figure
        assert not other.has_data() and any(ax.has_data() for ax in figure.axes)
    assert refused == expected
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize("dpi", [None, 110])
def test_a_saved_figure_with_odd_names_is_not_cut_off_and_warns_of_nothing(dpi):
    net = nnp.Network.from_weights(random_layers(256, 32, 3), classes=ODD)
    png = io.BytesIO()
    nnp.plot.readout(nnp.readout(net)).savefig(png, format="png", dpi=dpi)
    pixels = np.array(Image.open(png).convert("L"))
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255


def test_long_names_are_cut_but_stay_distinct():
    names = [f"a long beginning {n} and a long ending" for n in range(3)] + ["cat"]
    cut = short(names)
    assert len(set(cut)) == 4 and cut[3] == "cat" and max(map(len, cut)) <= 18


def test_a_figure_given_a_network_says_which_probe_to_call():
    with pytest.raises(nnp.NnprobeError, match=r"nnprobe\.templates\(net\), not a Network"):
        nnp.plot.templates(XOR)
    with pytest.raises(nnp.NnprobeError, match="from 0 to 1"):
        nnp.plot.templates(nnp.templates(XOR), units=[2])


def test_a_notebook_gets_one_figure_or_one_table():
    result = nnp.templates(XOR)
    png, size = result._repr_png_()
    assert Image.open(io.BytesIO(png)).width > size["width"] and not hasattr(result, "_repr_html_")
    assert repr(result) == "Templates(weights: 2×2, bias: 2)"
    table = nnp.trace(XOR.replace(classes=["a", "</table>"]), [1, 0])
    assert "1×1 + 1×0" in table._repr_html_() and "&lt;/table&gt;" in table._repr_html_()
    assert "Templates of Dense_0" in words(nnp.plot.templates(result))


@pytest.mark.slow
def test_probes_do_not_load_matplotlib_nor_figures_pyplot():
    script = """
import sys, nnprobe as nnp
for name in "ablate boundary confusion diagram replay samples scores weighted_sum".split():
    getattr(nnp, name)
result = nnp.templates(nnp.Network.from_weights([([1, 2], [0])]))
assert "matplotlib" not in sys.modules and "nnprobe.training" not in sys.modules
result._repr_png_()
assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
