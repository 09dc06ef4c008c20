"""What every figure does in a user's own axes, and with the options that all of them take."""

import inspect
import io
import itertools
import pickle

import matplotlib as mpl
import numpy as np
import pytest
import sequence_models
from disguises import seeds_of
from drawn import texts_shown, words
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from planted import XOR, random_layers, random_network, stack_of, sweep_of

import nnprobe as nnp

RNG = np.random.default_rng(0)
ODD = "$5\\frac$"  # Matplotlib cannot draw this as mathematics.
NAMES = {"classes": (ODD, "_b", "c"), "features": (ODD, "v")}
X, Y = RNG.normal(size=(40, 2)), np.arange(40) % 3
NETS = [nnp.Network.from_weights(random_layers(2, 4, 3, seed=n), "tanh", **NAMES) for n in range(3)]
LINE = nnp.Network.from_weights([([2, 1], [0])], output="linear", features=NAMES["features"])


def trained(value, shift=0.0):
    losses = np.outer([1, 1.1, 1.2], [3, 2, 1]) + shift
    history = {"train_loss": losses, "validation_loss": losses + 0.5}
    scores = {"test_accuracy": np.array([0.7, 0.8, 0.85]) + shift, "test_loss": losses[:, -1]}
    return stack_of(NETS, {ODD: value}, scores=scores, history=history)


def circuits():
    return nnp.Sweep.from_networks(map(sequence_models.random_network, range(2)))


TOKENS = np.array([[1, 2, 3, 1, 2, 4]])
SEEDS, SWEEP = seeds_of(NETS), sweep_of(trained(ODD), trained("b", 0.1))
ARGUMENTS = {
    "ablation": lambda: nnp.ablate(NETS[0], X, Y),
    "accuracy": lambda: SWEEP,
    "agreement": lambda: nnp.agreement(SEEDS, X, Y),
    "alignment": lambda: (NETS[1], NETS[0]),
    "attention": lambda: nnp.attention(circuits(), TOKENS),
    "attribution": lambda: nnp.attribution(NETS[0], X[:2], baseline=X[2], progress=False),
    "dictionary": lambda: nnp.dictionary(
        NETS[0], X, site="Dense_1/input", size=4, k=1, seeds=2, steps=5, progress=False
    ),
    "generate": lambda: (nnp.generate(circuits().network(seed=0), TOKENS[0, :3], 3),),
    "head_scores": lambda: nnp.head_scores(circuits(), TOKENS),
    "landscape": lambda: nnp.landscape(NETS[0], X, Y, points=3),
    "linear_probe": lambda: nnp.linear_probe(NETS[0], X, Y),
    "logit_lens": lambda: nnp.logit_lens(circuits(), TOKENS),
    "patch": lambda: nnp.patch(
        circuits(), TOKENS, TOKENS[:, ::-1], lambda logits: logits[0, -1, 0]
    ),
    "sharpness": lambda: nnp.sharpness(SEEDS, X, Y),
    "barrier": lambda: nnp.barrier(*NETS[:2], X, Y, points=3),
    "boundary": lambda: nnp.boundary(NETS[0], X, Y, resolution=8),
    "cka": lambda: nnp.cka_matrix({ODD: NETS[0], "b": NETS[1]}, X),
    "compare": lambda: nnp.compare(*SWEEP.configurations),
    "confusion": lambda: nnp.confusion(SEEDS, X, Y),
    "consensus": lambda: nnp.consensus(SEEDS, X),
    "curves": lambda: SWEEP,
    "diagram": lambda: nnp.trace(NETS[0], X[0]),
    "exemplars": lambda: nnp.confusion(NETS[0], X, Y),
    "feature_maps": lambda: nnp.feature_maps(
        random_network(nnp.CNN(2, 1, kernel_size=2, outputs=2), (4, 4, 1), classes=(ODD, "b")),
        RNG.normal(size=(4, 4, 1)),
    ),
    "mistakes": lambda: nnp.confusion(NETS[0], X[:6], Y[:6]),
    "noise": lambda: nnp.agreement(SEEDS, X, Y),
    "partners": lambda: nnp.consensus(SEEDS, X),
    "readout": lambda: nnp.readout(NETS[0], X),
    "recurrence": lambda: nnp.consensus(SEEDS, X),
    "residuals": lambda: nnp.residuals(LINE, X, X[:, 0]),
    "responses": lambda: nnp.responses(NETS[0], X, k=2),
    "samples": lambda: nnp.Dataset.from_arrays(X, Y, test=(X + 1, Y), **NAMES),
    "suspects": lambda: nnp.agreement(SEEDS, X[:6], Y[:6]),
    "templates": lambda: nnp.templates(NETS[0]),
    "trace": lambda: nnp.trace(NETS[0], X[0]),
    "weighted_sum": lambda: nnp.weighted_sum(NETS[0], X[0]),
}


def two_panels(layout="constrained"):
    figure = Figure((5.5, 2.8), layout=layout)
    FigureCanvasAgg(figure)
    return figure, figure.subplots(1, 2)


def collisions(figure):
    """Pairs of texts that overlap, and texts that the figure's edge cuts."""
    boxes = [(text, text.get_window_extent().padded(-1)) for text in texts_shown(figure)]
    found = [
        (a, b)
        for (a, one), (b, two) in itertools.combinations(boxes, 2)
        # The upright boxes of slanted neighbours overlap even where their letters do not.
        if one.overlaps(two) and not (a.get_rotation() % 90 and b.get_rotation() % 90)
    ]
    inside = figure.bbox.padded(1).contains
    return found + [text for text, box in boxes if not (inside(*box.p0) and inside(*box.p1))]


def test_every_figure_takes_the_same_options_and_is_tried_here():
    figures = {
        name
        for name, function in inspect.getmembers(nnp.plot, inspect.isfunction)
        if {"title", "legend", "caption", "ax"} <= inspect.signature(function).parameters.keys()
    }
    others = {name for name, _ in inspect.getmembers(nnp.plot, inspect.isfunction)} - figures
    assert figures - {"variance"} == ARGUMENTS.keys()
    assert others == {"animation", "caption", "heading", "styled", "subplots"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ARGUMENTS)
def test_two_panels_in_a_column_keep_the_users_font_and_do_not_collide(name):
    arguments = ARGUMENTS[name]()
    arguments = arguments if type(arguments) is tuple else (arguments,)
    with mpl.rc_context({"font.family": "DejaVu Serif", "font.size": 9}):
        before = dict(mpl.rcParams)
        figure, (left, right) = two_panels()
        assert getattr(nnp.plot, name)(*arguments, ax=left) is figure
        options = {"title": r"Mine: $\mu$", "legend": False, "caption": False}
        earlier = set(figure.axes)
        getattr(nnp.plot, name)(*arguments, ax=right, **options)
        assert dict(mpl.rcParams) == before
        figure.draw_without_rendering()
        assert {text.get_fontname() for text in texts_shown(figure)} == {"DejaVu Serif"}
        assert not collisions(figure)

    assert nnp.plot.caption(left) == nnp.plot.caption(right) != ""
    assert words(left).count(nnp.plot.caption(left)[:25]) == 1
    assert nnp.plot.caption(left)[:25] not in words(right)
    (title,) = (text for text in texts_shown(figure) if "Mine" in text.get_text())
    assert title.get_parse_math() and title.get_window_extent().x0 > figure.bbox.width / 2
    for ax in {right, *set(figure.axes) - earlier}:
        assert ax.get_legend() is None and not any(image.colorbar for image in ax.images)


@pytest.mark.parametrize("second", ["confusion", "compare"])
def test_panels_keep_apart_and_level_without_a_layout_engine(second):
    figure, (left, right) = two_panels(None)
    nnp.plot.accuracy(SWEEP, ax=left)
    getattr(nnp.plot, second)(ARGUMENTS[second](), ax=right)
    figure.draw_without_rendering()
    assert not collisions(figure) and left.bbox.y1 == pytest.approx(right.bbox.y1)
    figure.tight_layout()
    figure.draw_without_rendering()
    assert not collisions(figure)


@pytest.mark.parametrize("own_style", [False, True])
def test_the_axes_take_a_log_scale_and_mathematics_afterwards(own_style):
    figure, (ax, _) = nnp.plot.subplots(1, 2) if own_style else two_panels()
    losses = np.array([[1, 0.5, 0.06], [0.3, 0.2, 0.05]])  # Two seeds: the band reaches zero.
    nnp.plot.curves(sweep_of(stack_of([XOR] * 2, history={"train_loss": losses})), ax=ax)
    nnp.plot.accuracy(SWEEP, ax=figure.axes[1])
    ax.set_yscale("log")
    figure.axes[1].set_xlabel(r"$\mu$")
    figure.draw_without_rendering()
    assert 1e-3 < ax.get_ylim()[0] < 0.055
    mathematics = [text for text in texts_shown(figure) if text.get_text().startswith("$\\m")]
    assert len(mathematics) > 1 and all(text.get_parse_math() for text in mathematics)
    assert figure.axes[1].xaxis.label.get_window_extent().width < 0.15 * figure.dpi
    ax.plot([1], [500])
    assert ax.get_ylim()[1] > 500


def test_a_users_colours_grid_and_scales_are_kept():
    style = {"axes.prop_cycle": mpl.cycler(color=["#123456", "#abcdef"]), "axes.grid": True}
    with mpl.rc_context({**style, "grid.color": "pink"}):
        _, (scores, matrix) = two_panels()
        scores.set_yscale("logit")
        nnp.plot.accuracy(SWEEP, ax=scores)
        nnp.plot.confusion(nnp.confusion(NETS[0], X, Y), ax=matrix)
    assert scores.lines[0].get_color() == "#123456" and scores.get_yscale() == "logit"
    assert scores.spines["top"].get_visible() and scores.title.get_fontweight() == "normal"
    assert scores.get_ygridlines()[0].get_color() == "pink"
    assert not any(line.get_visible() for line in matrix.get_ygridlines())


def test_a_style_with_tex_never_hands_it_a_name():
    with mpl.rc_context({"text.usetex": True}):
        figure, (ax, unused) = two_panels()
        unused.remove()
        nnp.plot.accuracy(SWEEP, ax=ax)
        figure.draw_without_rendering()
        assert not any(text.get_usetex() for text in texts_shown(figure))


def test_several_panels_go_in_the_axes_given_or_begin_in_the_one_given():
    result = nnp.compare(*SWEEP.configurations)
    figure, axes = two_panels()
    nnp.plot.compare(result, ax=axes)
    assert figure.axes == list(axes) and all(ax.has_data() for ax in axes)
    figure, (ax, _) = two_panels()
    nnp.plot.compare(result, ax=ax)
    assert len(figure.axes) == 3 and ax.axison and ax.has_data()
    with pytest.raises(nnp.NnprobeError, match="has 1 panel, but ax= holds 2"):
        nnp.plot.accuracy(SWEEP, ax=axes)


def test_a_title_a_caption_and_a_legends_place_can_be_given():
    figure = nnp.plot.curves(SWEEP, title="", caption="My words.", legend="lower left")
    (ax,) = figure.axes
    assert nnp.plot.caption(figure) == "My words." and "Learning curves" not in words(figure)
    ax.set_title("Set afterwards")
    figure = pickle.loads(pickle.dumps(figure))
    figure.savefig(io.BytesIO(), format="pdf")
    figure.draw_without_rendering()
    (ax,) = figure.axes
    assert ax.bbox.contains(*ax.get_legend().get_window_extent().p1) and not collisions(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"legend": "top"}, "upper left"), ({"title": 3}, "title is a text"), ({"ax": 1}, "Axes")],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(nnp.NnprobeError, match=message):
        nnp.plot.accuracy(SWEEP, **options)
