"""The probes of sequences, on circuits set by hand and against one edit at a time."""

import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from architectures import NNXViT, ViT
from drawn import words
from flax import nnx
from plain import assert_close
from sequence_models import planted, random_network

import nnprobe as nnp
from nnprobe.probes.sequences import patch as patching

X = np.random.default_rng(0).integers(7, size=(4, 6))
REPEATS = np.array([[0, 1, 2, 3, 1, 2], [6, 5, 4, 3, 5, 4]])
BROKEN = np.array([[0, 1, 2, 4, 1, 2], [6, 5, 4, 2, 5, 4]])
IMAGES = np.random.default_rng(0).normal(size=(4, 4, 4, 2)).astype(np.float32)


def margin(logits):
    return (logits[..., 1] - logits[..., 2]).mean()


@pytest.fixture(scope="module")
def circuits():
    """Three seeds that get the circuit, at different steps and heads, and one that never does."""
    blank = planted().params | {"embed": jax.tree.map(np.zeros_like, planted().params["embed"])}
    networks = []
    for order, step in [((0, 1), 10), ((1, 0), 20), ((1, 0), 30), ((0, 1), 99)]:
        net = planted(order)
        kept = {at: (net.params if at >= step else blank, {}) for at in (0, 10, 20, 30)}
        networks.append(net.replace(params=kept[30][0], snapshots=kept))
    return nnp.Sweep.from_networks(networks)


def one_edit_at_a_time(net, clean, corrupted, sites, axis):
    values, low = net.run(clean, read=sites).values, margin(net.logits(corrupted))

    def restored(name, part):
        at = (*[slice(None)] * axis, part)
        edit = {name: lambda value: value.at[at].set(jnp.asarray(values[name])[at])}
        return margin(net.run(corrupted, edit=edit).logits)

    found = [
        jax.jit(jax.vmap(lambda part, name=name: restored(name, part)))(
            np.arange(value.shape[axis])
        )
        for name, value in values.items()
    ]
    return (np.array(found) - low) / (margin(net.logits(clean)) - low)


def test_head_scores_follow_their_definition():
    net, x = random_network(), X[:, :5] % 3
    patterns = nnp.attention(net, x).patterns
    assert_close(
        patterns[:, 1], net.run(x, read="*1/*/pattern").values["Block_1/attention/pattern"]
    )
    looked_up = [
        patterns[example, :, :, query, np.flatnonzero(x[example, :query] == token)[-1] + 1]
        for (example, query), token in np.ndenumerate(x)
        if token in x[example, :query]
    ]
    found = nnp.head_scores(net, x)
    assert_close(found.induction, np.mean(looked_up, 0))
    assert_close(found.previous_token, np.diagonal(patterns, -1, 3, 4).mean((0, 3)))
    assert np.isnan(nnp.head_scores(net, [range(5)]).summary.share[1])


def test_heads_are_matched_counted_and_dated_across_seeds(circuits):
    found = nnp.head_scores(circuits, REPEATS)
    assert found.order[:3, :, 0].tolist() == [[0, 0], [1, 1], [1, 1]]
    assert found.matched("induction")[:3, 1, 0].min() > 0.99
    assert_close(found.appears("induction"), np.array([10, 20, 30, np.nan]))
    row = found.summary.set_index("kind").loc["induction"]
    assert (row.share, row.step) == (0.75, 20)
    assert (row.share_ci_low, row.share_ci_high) == pytest.approx((0.1941, 0.9937), abs=1e-4)
    assert row.step_ci_high == pytest.approx(20 + 4.3027 * 10 / 3**0.5, abs=1e-2)
    assert nnp.head_scores(circuits.network(seed=1), REPEATS).appears("previous_token") == 20
    assert "3 of 4 seeds (95% interval 19% to 99%)" in nnp.plot.caption(nnp.plot.head_scores(found))


def test_patching_finds_the_same_head_in_every_order(circuits):
    found = nnp.patch(circuits, REPEATS, BROKEN, lambda z: z[:, -1, 3].mean())
    assert_close(found.restored[:3, 1], np.array([[1, 0], [0, 1], [0, 1]]), 1e-2)
    assert np.isnan(found.restored[3]).all()
    assert found.summary.iloc[0, :3].tolist() == ["Block_1/attention/heads", 0, 0.75]
    assert "is number 0 there in 3 of 4" in nnp.plot.caption(nnp.plot.patch(found))


@pytest.mark.parametrize(
    ("site", "over", "axis"),
    [("*/heads", "head", 2), (["embed", "Block_0/mlp", "Block_1"], "position", 1)],
)
def test_patches_in_batches_equal_one_edit_at_a_time(site, over, axis, monkeypatch):
    monkeypatch.setattr(patching, "_VALUES_AT_ONCE", 3 * 2 * 5 * 32)
    net, x = random_network().edit({"Block_0/mlp/hidden": jnp.tanh}), X[:, :5]
    found = nnp.patch(net, x[:2], x[2:], margin, site=site, over=over)
    assert_close(found.restored, one_edit_at_a_time(net, x[:2], x[2:], site, axis), 1e-3)


def vit(kind, stacking="plain"):
    if kind == "nnx":
        return nnp.Network.from_nnx(NNXViT(nnx.Rngs(0), stacking), (4, 4, 2))
    return random_network(0, ViT(stacking), (4, 4, 2))


@pytest.mark.parametrize("kind", ["linen", "nnx"])
def test_a_users_module_with_flaxs_attention(kind):
    net = vit(kind)
    found = nnp.patch(net, IMAGES[:2], IMAGES[2:], margin)
    assert_close(found.restored, one_edit_at_a_time(net, *np.split(IMAGES, 2), "*/heads", 2), 1e-3)
    assert_close(nnp.attention(net, IMAGES).patterns.sum(-1), np.ones((4, 2, 2, 4)))
    lens = nnp.logit_lens(net, IMAGES)
    assert len(lens.sites) == 2
    assert_close(lens.logits[:, 1], net.logits(IMAGES), 1e-4)


def test_the_logit_lens_is_the_network_with_its_later_blocks_cut_off():
    net = random_network()
    params = {name: value for name, value in net.params.items() if name != "Block_1"}
    shallow = nnp.Network(net.model.clone(depth=1), params, 6)
    found = nnp.logit_lens(net, X)
    assert_close(found.logits, np.stack([shallow.logits(X), net.logits(X)], 1), 1e-4)
    assert found.table.agreement[0] == np.mean(shallow.predict(X) == net.predict(X))


def test_generate_samples_from_the_logits_and_slides_its_window(circuits):
    net, tokens = random_network(), nnp.generate(random_network(), [3, 1], 6, temperature=0)
    for end in (2, 6, 7):
        assert tokens[end] == net.predict(tokens[None, max(end - 6, 0) : end])[0, -1]
    draws = nnp.generate(net, np.tile([3, 1], (4000, 1)), 1, temperature=2)[:, 2]
    expected = scipy.special.softmax(net.logits([[3, 1]])[0, -1] / 2)
    assert_close(np.bincount(draws, minlength=7) / 4000, expected, 0.03)
    assert nnp.generate(circuits, [0, 1, 2, 3, 1], 1, temperature=0)[:3, -1].tolist() == [2] * 3


def test_figures_show_tokens_as_text():
    net = random_network().replace(classes=["$", "\n", " ", "<b>", "\\frac", "\0", "_"])
    x = np.arange(6)[None]
    for figure in (
        nnp.plot.attention(nnp.attention(net, x), heads=[(1, 0)]),
        nnp.plot.logit_lens(nnp.logit_lens(net, x)),
        nnp.plot.generate(x, vocabulary=net.classes, given=2),
    ):
        figure.savefig(io.BytesIO(), dpi=50)
        assert all(name in words(figure) for name in ("↵", "␣", "<b>", "\\frac"))


def test_what_cannot_be_probed_is_named():
    net, mlp = random_network(), nnp.Network.from_weights([(np.ones((6, 2)), [0, 0])])
    for call, message in [
        (lambda: nnp.attention(mlp, X), "has no attention"),
        (lambda: nnp.generate(mlp, X, 1), "generate"),
        (lambda: nnp.generate(net, "text", 1), "data.encode"),
        (lambda: nnp.generate(net, [9, *[0] * 6], 1), "token 9 is outside"),
        (lambda: nnp.patch(net, X, X[:1], margin), "one shape"),
        (lambda: nnp.patch(net, X, X, margin, over="time"), "no axis 'time'"),
        (lambda: nnp.patch(net, X, X, margin), "nothing to restore"),
        (lambda: nnp.patch(net, X, X[::-1], lambda z: z[:, 0, 0]), "one number"),
        (lambda: nnp.patch(vit("linen", "scan"), IMAGES, -IMAGES, margin), "inside a scan"),
    ]:
        with pytest.raises(nnp.NnprobeError, match=message):
            call()


@pytest.mark.parametrize("length", [2, 3, 4, 6])
def test_even_attention_is_no_head_of_any_kind(length):
    net = random_network()
    even = net.replace(params=jax.tree.map(np.zeros_like, net.params))
    found = nnp.head_scores(even, np.ones((1, length), int))
    assert max(found.previous_token.max(), found.induction.max()) < found.threshold
