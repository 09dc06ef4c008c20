"""The views of heads and of positions, against the probes and a circuit that is set by hand."""

import json
from types import SimpleNamespace

import flax.linen as nn
import jax
import numpy as np
import pytest
import sequence_models
from reports import PHONE, card

import nnprobe as nnp
from nnprobe.reporting import sequences

TOKENS = ["<b>", '"', "\n", " ", "&lt;", "\u202e", "</script>"]
SHOWN = ["<b>", '"', "↵", "␣", "&lt;", "\\u202e", "</script>"]
ROWS = np.array([[0, 1, 2, 3, 1, 2, 3], [4, 5, 6, 4, 5, 6, 0], [6, 2, 0, 5, 3, 2, 0]])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two seeds with the circuit in opposite heads from step 8 on, and one without it."""
    x, y = ROWS[:, :-1], np.where(np.arange(6) == 0, -1, ROWS[:, 1:])
    data = nnp.Dataset.from_arrays(x[:, ::-1], y, test=(x, y), task="tokens", classes=TOKENS)
    first, second = (sequence_models.planted(order) for order in ((0, 1), (1, 0)))
    blind = first.replace(
        params=first.params
        | {"embed": {"tokens": np.ones((7, 32)), "positions": np.zeros((6, 32))}}
    )
    nets = [
        net.replace(classes=data.classes, snapshots={0: (blind.params, {}), 8: (net.params, {})})
        for net in (first, second, blind)
    ]
    sweep = nnp.Sweep.from_networks(nets).score(data)
    path = nnp.report(sweep, data, tmp_path_factory.mktemp("heads") / "report.html")
    return SimpleNamespace(data=data, sweep=sweep, path=path)


def strong_lines(report, within):
    lines = report.attributes(f"{within} path.strong", "data-values")
    return np.array([json.loads(line.replace('"none"', "NaN")) for line in lines])


def weights(report):
    return np.array(report.numbers(".tokens .token", "data-value"))


def test_each_head_s_pattern_is_the_probe_s_and_tokens_stay_text(run, visit):
    report = visit(run.path, "view=heads&seed=1")
    assert report.views == ["sweep", "heads", "positions"]
    assert report.texts(".heads figure h3") == [
        "Layer 1, head 1"
    ]  # It opens on the induction head.
    assert report.texts(".token small") == ["·", "·", "·", "100%", "·", "·"]
    assert (
        report.click("[data-key=head-1]").click("[data-key=query-2]").texts(".token small")[1]
        == "100%"
    )
    report.choose("sequence", "Test example 1")
    for names in (".token b", ".queries span", ".keys span"):
        assert report.texts(names) == [SHOWN[token] for token in ROWS[1, :-1]]
    for seed, head in (("1", 1), ("all", 0), ("all", 2)):
        report.go(f"view=heads&seed={seed}&head={head}&query=4&sequence=2")
        given = report.python(card("Where the heads look"), run.sweep, run.data)["_"]
        np.testing.assert_allclose(weights(report), given[4], atol=1e-3)
        red = np.reshape(report.pixels(".pattern canvas")[::4], (6, 6))
        np.testing.assert_allclose(((245 - red) / 234) ** 2, given, atol=0.01)
    report.click(".weights", position={"x": 5, "y": 5})
    assert weights(report).tolist() == [1, 0, 0, 0, 0, 0]


def test_heads_are_scored_for_all_seeds_and_through_training(run, visit):
    report = visit(run.path, "view=heads", **PHONE)
    assert report.texts(".figures b") == ["2 of 3", "2 of 3"]
    summary, table = report.python(card("scores"), run.sweep, run.data)["_"]
    np.testing.assert_allclose(report.numbers(".bar-row", "data-value"), table.score, atol=1e-6)
    assert f"{summary.share_ci_low[1]:.0%} to" in report.texts(".figures small")[1]
    assert all("by step 8" in text for text in report.texts(f"{card('Through training')} h3"))
    best = report.python(card("Through training"), run.sweep, run.data)["_"][1]["induction"]
    np.testing.assert_allclose(strong_lines(report, "[data-kind=induction]")[0], best.mean(0), 1e-6)
    report.tour()

    report.go("view=heads&seed=1")
    own = report.python(card("scores"), run.sweep, run.data)["_"]
    np.testing.assert_allclose(report.numbers(".bar-row", "data-value"), np.ravel(own), atol=1e-6)
    history = report.python(card("Through training"), run.sweep, run.data)["_"][1]["induction"]
    lines = strong_lines(report, "[data-kind=induction]")
    np.testing.assert_allclose(lines, history.reshape(2, 4).T, atol=1e-6)
    assert report.go("view=heads&seed=2").texts(".figures small")[1] == "It has no induction head"


def test_the_loss_at_each_position_leaves_out_those_without_a_label(run, visit):
    report = visit(run.path, "view=positions")
    (line,) = strong_lines(report, "main")
    assert np.isnan(line[0])
    assert line[1:].mean() == pytest.approx(run.sweep.members.test_loss.mean(), rel=1e-4)
    for seed in ("all", 1):
        report.go(f"view=positions&seed={seed}&sequence=1")
        given = report.python(card("at each position"), run.sweep, run.data)["_"]
        np.testing.assert_allclose(strong_lines(report, "main")[0], given.filled(np.nan), atol=1e-4)
        given = report.python(card("each token"), run.sweep, run.data)["_"]
        assert report.texts(".loss") == ["–", *(f"{abs(loss):.2f}" for loss in given[1:])]
    assert report.texts(".token bdi") == [SHOWN[token] for token in ROWS[1, 2:]]


def test_with_little_room_every_seed_keeps_its_scores(run, write, visit, monkeypatch):
    monkeypatch.setattr(sequences, "_ROOM", 300)
    report = visit(write(run.sweep, run.data), "view=heads")
    assert report.texts("h2")[0] == "Where the heads look, seed 0"
    assert report.texts(".figures b") == ["2 of 3", "2 of 3"]
    assert "no room" in report.go("view=heads&seed=1").texts(".note")[0]
    assert report.texts(".figures small")[1] == "It has an induction head"
    report.tour()


def test_even_attention_among_three_tokens_is_no_head_of_any_kind(write, visit):
    data = nnp.load_dataset("modular-addition", modulus=3)
    model = nnp.Transformer(4, 1, 2, mlp=False, outputs=3, vocabulary=4, each_position=False)
    net = sequence_models.random_network(0, model, 3)
    sweep = nnp.Sweep.from_networks([net.replace(params=jax.tree.map(np.zeros_like, net.params))])
    report = visit(write(sweep, data), "view=heads")
    assert report.texts(".figures b")[0] == f"{(1 / 2 + 1 / 3) / 2:.2f}"
    assert report.texts(".figures small")[0] == "It has no previous-token head"
    assert report.texts(".token b") == list(map(str, data.test.x[0]))


class Pooling(nn.Module):
    """One query reads three vectors."""

    @nn.compact
    def __call__(self, x):
        x = x.reshape(len(x), 3, 2)
        return nn.MultiHeadDotProductAttention(2)(x[:, :1], x)[:, 0]


def test_a_module_with_flax_s_attention_has_patterns_without_tokens(write, visit):
    data = nnp.Dataset.from_arrays(np.random.default_rng(0).normal(size=(20, 6)), np.arange(20) % 2)
    model = Pooling()
    net = nnp.Network(model, model.init(jax.random.key(0), data.test.x), (6,))
    report = visit(write(nnp.Sweep.from_networks([net]), data), "view=heads&head=1")
    expected = nnp.attention(net, data.test.x[:1]).patterns[0, 0, 1, 0]
    np.testing.assert_allclose(weights(report), expected, atol=1e-3)
    assert "confusion" in report.views
    report.tour()
