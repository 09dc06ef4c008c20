"""Sites are read and replaced, and agree with values computed by hand from the weights."""

import copy
import functools

import architectures as by_hand
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from planted import random_layers, random_network
from scipy.special import expit

import nnprobe as nnp
from nnprobe.models.nnx import NNXFactory

RNG = np.random.default_rng(0)
IMAGES, ROWS, SERIES = (np.float32(RNG.normal(size=(8, *s))) for s in ((4, 4, 2), (4,), (5, 2)))
LABELS = RNG.integers(3, size=8)
close = functools.partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-3)


def plain(seed=0):
    return nnp.Network.from_weights(random_layers(4, 5, 3, seed=seed))


def hidden_of(net, x=ROWS):
    return np.maximum(by_hand.dense(net.params["Dense_0"], x), 0)


@functools.cache
def vit(library="linen", stacking="plain", seed=0):
    in_nnx = NNXFactory(by_hand.NNXViT, {"stacking": stacking})
    return random_network(in_nnx if library == "nnx" else by_hand.ViT(stacking), (4, 4, 2), seed)


def test_a_resnet():
    net = random_network(by_hand.ResNet(), (4, 4, 2))
    block, stats = net.params["first"], net.state["batch_stats"]["first"]
    stem = np.maximum(by_hand.convolution(net.params["Conv_0"], IMAGES), 0)
    y = by_hand.convolution(block["Conv_0"], stem)
    inner = by_hand.normalised(block["BatchNorm_0"], y, **stats["BatchNorm_0"])
    y = by_hand.convolution(block["Conv_1"], np.maximum(inner, 0))
    y = by_hand.normalised(block["BatchNorm_1"], y, **stats["BatchNorm_1"])
    values = net.run(IMAGES, read="first*").values
    assert list(values)[:3] == ["first/input", "first/Conv_0/input", "first/Conv_0"]
    close(values["first/input"], stem)
    close(values["first/BatchNorm_0"], inner)
    close(values["first"], np.maximum(stem + y, 0))
    silenced = net.edit({"first/BatchNorm_1": jnp.zeros_like})
    close(nnp.activations(silenced, IMAGES, site="first"), stem)
    row = nnp.sites(net).set_index("name").loc["first/Conv_0"]
    assert row.tolist() == [(None, 4, 4, 5), ("example", "height", "width", "filter")]


def test_a_residual_block_in_nnx():
    net = random_network(NNXFactory(by_hand.NNXResidual), (4, 4, 2))
    y = by_hand.convolution(net.params["up"], IMAGES)
    y = by_hand.normalised(net.params["norm"], y, **net.state["batch_stats"]["norm"])
    result = net.run(IMAGES, read="down/input", edit={"down": jnp.zeros_like})
    close(result.values["down/input"], np.maximum(y, 0))
    close(result.logits, by_hand.dense(net.params["last"], IMAGES.mean((1, 2))))


@pytest.mark.parametrize(
    ("library", "stacking"),
    [*((a, b) for a in ("linen", "nnx") for b in ("plain", "remat", "scan")), ("linen", "jit")],
)
def test_a_vision_transformer(library, stacking):
    net, edits = vit(library, stacking), {"pattern": jnp.square, "heads": abs, "hidden": jnp.sqrt}
    logits, blocks = by_hand.vit(net.params, IMAGES, lambda _, name, v: np.asarray(edits[name](v)))
    edit = {f"*/{name}": function for name, function in edits.items()}
    result = jax.jit(lambda x: net.run(x, read=list(edit), edit=edit))(IMAGES)
    close(result.logits, logits)
    table = nnp.sites(net).set_index("name")
    assert len(result.values) == (3 if stacking == "scan" else 6)
    assert not any("#" in name for name in table.index)
    for name in blocks[0]:
        if stacking == "scan":
            close(result.values[f"blocks/{name}"], np.stack([each[name] for each in blocks], 1))
        else:
            close(result.values[f"block_1/{name}"], blocks[1][name])
    block, step = ("blocks", ("step",)) if stacking == "scan" else ("block_0", ())
    axes = table["axes"]
    assert axes[f"{block}/attention/pattern"] == ("example", *step, "head", "query", "key")
    for name in ("heads", "value"):
        assert axes[f"{block}/attention/{name}"] == ("example", *step, "position", "head", "unit")


def test_reading_changes_nothing_and_a_site_without_examples_keeps_its_shape():
    net = vit()
    result = net.run(IMAGES[:3], read=["places", "block_0/hidden"])
    close(result.logits, by_hand.vit(net.params, IMAGES[:3])[0])
    close(result.values["places"], net.params["places"]["embedding"])
    with pytest.raises(nnp.NotApplicable, match="one for the example"):
        nnp.activations(net, IMAGES, site="places")


@pytest.mark.parametrize("library", ["linen", "nnx"])
def test_a_gru_is_read_and_edited_at_every_step(library):
    model = NNXFactory(by_hand.NNXRecurrent) if library == "nnx" else by_hand.Recurrent()
    net, name = random_network(model, (5, 2)), "rnn/cell" if library == "nnx" else "cell"
    h, states = np.zeros((8, 6)), []
    for x in SERIES.swapaxes(0, 1):
        if library == "nnx":
            cell = net.params["rnn"]["cell"]
            a, b = (
                np.split(by_hand.dense(cell[f"dense_{n}"], v), 3, 1)
                for n, v in (("i", x), ("h", h))
            )
        else:
            cell = net.params["cell"]
            a, b = (
                [by_hand.dense(cell[n + gate], v) for gate in "rzn"]
                for n, v in (("i", x), ("h", h))
            )
        r, z = expit(a[0] + b[0]), expit(a[1] + b[1])
        h = ((1 - z) * np.tanh(a[2] + r * b[2]) + z * h) / 2
        states.append(h)
    halved = net.edit({name: lambda h: h / 2})
    close(halved.run(SERIES, read=name).values[name], np.stack(states, 1))
    row = nnp.sites(net).set_index("name").loc[name]
    assert row.tolist() == [(None, 5, 6), ("example", "step", "unit")]

    without = net.edit({name: lambda h: h.at[..., 2].set(0)}).predict(SERIES)
    drop = nnp.ablate(net, SERIES, net.predict(SERIES), site=name).accuracy_drop
    assert drop[2] == np.mean(without != net.predict(SERIES))


def test_an_edit_inside_scan_has_the_steps_axis_too():
    net, site = vit("linen", "scan"), "blocks/hidden"
    logits = by_hand.vit(net.params, IMAGES, lambda n, at, v: v * ((n, at) != (0, "hidden")))[0]
    first_off = {site: lambda hidden: hidden.at[:, 0].set(0)}
    close(net.run(IMAGES, edit=first_off).logits, logits)
    close(net.edit(first_off).logits(IMAGES), logits)

    def gated(gains):
        return net.run(IMAGES, edit={site: lambda h: h * gains[None, :, None, None]}).logits

    close(jax.jit(gated)(jnp.arange(2.0)), logits)
    close(jax.vmap(gated)(jnp.eye(2))[1], logits)
    assert jax.grad(lambda gains: gated(gains).sum())(jnp.ones(2)).all()
    other = net.run(-IMAGES, read="blocks")
    close(net.run(IMAGES, edit={"blocks": lambda _: other.values["blocks"]}).logits, other.logits)
    for use in (net.edit, lambda edit: net.run(IMAGES, edit=edit)):
        with pytest.raises(nnp.NnprobeError, match="one step's value depend on another's"):
            use({site: lambda hidden: hidden.cumsum(1)})


def test_a_result_of_several_arrays_has_a_site_for_each():
    net = random_network(by_hand.Recurrent(nn.LSTMCell), (5, 2))
    values = net.run(SERIES, read=["cell", "cell[0][0]", "cell/input[0]", "RNN_0"]).values
    close(values["cell"], values["RNN_0"])
    close(values["cell[0][0]"][:, :-1], values["cell/input[0]"][:, 1:])


@pytest.mark.parametrize("model", [by_hand.Twice(), NNXFactory(by_hand.NNXTwice)])
def test_a_submodule_that_is_called_twice(model):
    net = random_network(model, (4,))
    names = ["shared/input", "shared", "shared/input#1", "shared#1", "last/input", "last"]
    assert nnp.sites(net).name.tolist() == names
    first = by_hand.dense(net.params["shared"], ROWS)
    second = by_hand.dense(net.params["shared"], np.tanh(first))
    result = net.run(ROWS, read="*", edit={"shared#1": jnp.negative})
    close([result.values["shared"], result.values["shared#1"]], [first, -second])
    close(result.logits, by_hand.dense(net.params["last"], np.tanh(-second)))
    close(nnp.activations(net, ROWS, layer="shared#1"), np.tanh(second))


def test_run_and_logits_work_under_jit_vmap_and_grad():
    net, site = plain().replace(scaling=nnp.Scaling(0, 2)), "Dense_1/input"
    hidden, (first, last) = hidden_of(net, ROWS / 2), net.params.values()
    outgoing = last["kernel"].sum(1)
    slopes = jax.jit(jax.grad(lambda x: net.logits(x).sum()))(ROWS)
    close(slopes, (hidden > 0) * outgoing @ first["kernel"].T / 2)
    by_params = jax.grad(lambda p: net.replace(params=p).run(ROWS, read=site).values[site].sum())
    close(by_params(net.params)["Dense_0"]["bias"], (hidden > 0).sum(0))
    for logits in (
        lambda gains: net.run(ROWS, edit={site: lambda h: h * gains[None]}).logits,
        lambda gains: net.edit({site: lambda h: h * gains[None]}).logits(ROWS),
    ):
        close(jax.grad(lambda g, f=logits: f(g).sum())(jnp.ones(5)), hidden.sum(0) * outgoing)
        close(
            jax.vmap(logits)(jnp.eye(5))[3],
            np.outer(hidden[:, 3], last["kernel"][3]) + last["bias"],
        )


def test_only_what_is_read_is_kept_and_reading_nothing_runs_the_module_as_it_is():
    net = random_network(by_hand.ViT(), (4, 4, 2))
    traced = jax.make_jaxpr(lambda x: net.run(x))(IMAGES)
    assert str(traced) == str(jax.make_jaxpr(net.logits)(IMAGES))
    assert "nnprobe" not in str(traced) and "sites" not in vars(net.adapter)
    kept = jax.eval_shape(lambda x: net.run(x, read="block_0/hidden"), IMAGES)
    assert [leaf.shape for leaf in jax.tree.leaves(kept)] == [(8, 3), (8, 4, 7)]


def test_a_sweep_runs_together_and_an_edit_gets_every_example():
    nets, site, calls = [plain(seed) for seed in range(3)], "Dense_1/input", []
    sweep, x = nnp.Sweep.from_networks(nets), RNG.normal(size=(2500, 4))
    close(sweep.run(x, read=site).values[site], [hidden_of(net, x) for net in nets])

    def centred(hidden):
        calls.append(hidden.shape)
        return hidden - hidden.mean(0, keepdims=True)

    expected = [hidden_of(net, x) - hidden_of(net, x).mean(0) for net in nets]
    close(sweep.run(x, read=site, edit={site: centred}).values[site], expected)
    assert calls == [(2500, 5)]
    patched = nets[0].run(ROWS, edit={site: lambda _: hidden_of(nets[0], -ROWS)})
    close(patched.logits, nets[0].logits(-ROWS))


def test_edits_made_in_a_loop_each_keep_their_unit():
    net, site, edited = plain(), "Dense_1/input", []

    def edit(hidden):
        return hidden.at[:, unit].set(-1)

    for unit in range(2):
        assert (net.run(ROWS, read=site, edit={site: edit}).values[site][:, unit] == -1).all()
        edited.append(net.edit({site: edit}))
    assert [nnp.activations(each, ROWS).min(0).argmin() for each in edited] == [0, 1]


def test_each_member_of_a_sweep_may_have_other_edits():
    nets, data = (
        [plain(seed) for seed in range(3)],
        nnp.Dataset.from_arrays(ROWS, LABELS, test=(-ROWS, LABELS)),
    )

    def with_mean_unit(net):
        unit, mean = net.axes["seed"], hidden_of(net).mean(0)
        return net.edit({"Dense_1/input": lambda h: h.at[:, unit].set(mean[unit])})

    def negated(net):
        return net.edit({"Dense_1": jnp.negative}) if net.axes["seed"] == 1 else net

    sweep = nnp.Sweep.from_networks(nets).map(with_mean_unit).map(negated).score(data)
    for seed, net in enumerate(nets):
        hidden = hidden_of(net, -ROWS)
        hidden[:, seed] = hidden_of(net).mean(0)[seed]
        logits = by_hand.dense(net.params["Dense_1"], hidden) * (-1 if seed == 1 else 1)
        close(sweep.logits(-ROWS)[seed], logits)
        close(sweep.network(seed=seed).logits(-ROWS), logits)
        assert sweep.members.test_accuracy[seed] == np.mean(logits.argmax(1) == LABELS)


def test_an_edited_network_is_never_taken_for_the_plain_one(tmp_path):
    net = plain().edit({"Dense_0": abs})
    data = nnp.Dataset.from_arrays(ROWS, LABELS, test=(-ROWS, LABELS))
    for action in (
        lambda: nnp.Sweep.from_networks([net]).save(tmp_path / "run"),
        lambda: nnp.train(data, start=net, validation=0),
        lambda: copy.deepcopy(net),
        net.module,
    ):
        with pytest.raises(nnp.NnprobeError, match=r"with edits \('Dense_0'\) cannot be"):
            action()
    assert not (tmp_path / "run").exists()
    pruned = nnp.prune(net, 1.0)
    close(nnp.activations(pruned, ROWS), abs(by_hand.dense(net.params["Dense_0"], ROWS)))


class Careless(nn.Module):
    @nn.compact
    def __call__(self, x):
        nnp.site("dropped", x)
        x = nn.Dense(4)(x)
        self.sow("intermediates", "sown", x := x**2)
        return nn.Dense(3)(x)


def test_a_sown_value_can_be_replaced_and_an_unused_one_only_read():
    net = random_network(Careless(), (4,))
    result = net.run(ROWS, read="dropped", edit={"sown": jnp.zeros_like})
    close(result.values["dropped"], ROWS)
    close(result.logits[0], net.params["Dense_1"]["bias"])
    with pytest.raises(nnp.NnprobeError, match="would change nothing"):
        net.run(ROWS, edit={"dropped": abs})


def test_refusals_name_the_cause():
    net, heads = vit(), "block_0/attention/heads"
    for action, message in [
        (lambda: net.run(IMAGES, read="Block_0/atention/heads"), f"nearest are '{heads}'"),
        (lambda: net.edit({"pattern": abs}), "nearest are 'block_0/attention/pattern'"),
        (lambda: net.run(IMAGES, read=0), "is a text"),
        (lambda: net.run(IMAGES, edit={"patches": lambda v: v[:, 0]}), "must keep the shape"),
        (lambda: net.run(IMAGES, edit={heads: np.zeros(3)}), "lambda _: array"),
        (lambda: net.edit({heads: lambda _: np.zeros((8, 4, 2, 3))}), r"use run\(x"),
        (lambda: net.edit({heads: lambda v: v - v.mean(0)[None]}), "depends on the others"),
        (lambda: net.run(IMAGES[:0], read=heads), "empty"),
        (lambda: nnp.ablate(net, IMAGES, LABELS, site="*/heads"), "reads one site"),
        (lambda: nnp.responses(net, IMAGES, layer=0, site=heads), "not both"),
    ]:
        with pytest.raises(nnp.NnprobeError, match=message):
            action()


@pytest.mark.parametrize("name", ["pattern", "heads"])
def test_every_probe_of_values_takes_heads_for_units(name):
    net, site, axis = vit(), f"block_0/attention/{name}", 1 if name == "pattern" else 2
    x = np.float32(np.random.default_rng(1).normal(size=(32, 4, 4, 2)))
    logits, blocks = by_hand.vit(net.params, x)
    values = blocks[0][f"attention/{name}"]
    close(nnp.activations(net, x, site=site), values)

    def scaled(head, factor):
        gains = np.where(np.arange(2) == head, factor, 1).reshape(2, *[1] * (3 - axis))
        return by_hand.vit(
            net.params, x, lambda n, at, v: v * gains if (n, at) == (0, name) else v
        )[0]

    ablation = nnp.ablate(net, x, logits.argmax(1), site=site)
    close(
        ablation.accuracy_drop,
        [np.mean(scaled(h, 0).argmax(1) != logits.argmax(1)) for h in (0, 1)],
    )
    slopes = (scaled(1, 1 + 1e-5) - logits).mean(0) / 1e-5
    close(ablation.bars[:, 1], slopes - slopes.mean(), atol=0.01)
    peaks = (
        values.max((0, 2, 3)) if name == "pattern" else np.linalg.norm(values, axis=3).max((0, 1))
    )
    close(nnp.responses(net, x, site=site, k=1).activations[:, 0], peaks)

    params = copy.deepcopy(net.params)
    for part, weights in params["block_0"]["attention"].items():
        weights["kernel"] = np.flip(weights["kernel"], int(part != "out"))
        weights["bias"] = weights["bias"] if part == "out" else weights["bias"][::-1]
    pair = nnp.Sweep.from_networks([net, net.replace(params=params)])
    found = nnp.consensus(pair, x, site=site)
    assert found.partners.tolist() == [[1, 0]] and found.layer.unit == "head"
    matrix = nnp.cka_matrix(net, x, site=f"*/{name}")
    close(matrix.values[0, 1], nnp.cka(values, blocks[1][f"attention/{name}"], debiased=True))


def test_a_layers_activations_and_their_site_are_the_same_units():
    sweep = nnp.Sweep.from_networks(map(plain, range(3)))
    by_site, by_layer = (nnp.consensus(sweep, ROWS, **kw) for kw in ({"site": "Dense_1/input"}, {}))
    np.testing.assert_array_equal(by_site.templates, by_layer.templates)
    with pytest.raises(nnp.NotApplicable, match="gives the logits"):
        nnp.consensus(sweep, ROWS, site="Dense_1")


class Frames(nn.Module):
    """It folds each example's frames into the batch."""

    time_major: bool

    @nn.compact
    def __call__(self, x):
        frames = (x.swapaxes(0, 1) if self.time_major else x).reshape(-1, 2)
        hidden = nn.relu(nn.Dense(4, name="each")(frames))
        pooled = (
            hidden.reshape(5, -1, 4).mean(0)
            if self.time_major
            else hidden.reshape(-1, 5, 4).mean(1)
        )
        return nn.Dense(3, name="last")(pooled)


def test_rows_that_are_folded_into_the_batch_go_back_to_their_examples():
    net = random_network(Frames(False), (5, 2))
    hidden = np.maximum(by_hand.dense(net.params["each"], SERIES), 0)
    close(nnp.activations(net, SERIES), hidden.reshape(8, -1))
    close(nnp.responses(net, SERIES, k=1).activations[:, 0], hidden.max((0, 1)))
    bars = net.params["last"]["kernel"].T
    close(nnp.ablate(net, SERIES, LABELS).bars, bars - bars.mean(0))
    with pytest.raises(nnp.NotApplicable, match="one for the example"):
        nnp.activations(net.replace(model=Frames(True)), SERIES)


def test_by_default_a_probe_reads_what_the_last_layer_reads():
    recurrent = random_network(by_hand.Recurrent(), (5, 2))
    assert nnp.ablate(vit(), IMAGES, LABELS).layer.name == "last/input"
    assert nnp.responses(recurrent, SERIES).layer.name == "Dense_0/input"


class Tagger(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3, name="last")(nn.Embed(3, 4, name="embed")(x))


def test_ablation_counts_the_labelled_positions():
    x, y = np.random.default_rng(0).integers([[[0]], [[-1]]], 3, size=(2, 20, 5))
    net = random_network(Tagger(), (5,))
    embedded = net.params["embed"]["embedding"][x]
    right = [
        by_hand.dense(net.params["last"], embedded * (np.arange(4) != unit)).argmax(-1) == y
        for unit in range(5)
    ]
    accuracy = np.array([each[y >= 0].mean() for each in right])
    result = nnp.ablate(net, x, y, site="embed")
    close(result.accuracy_drop, accuracy[4] - accuracy[:4])
    close(result.recall, [right[4][y == label].mean() for label in range(3)])
