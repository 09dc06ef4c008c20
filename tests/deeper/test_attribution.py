"""Attribution against Captum, against its axioms, and against plain loops."""

import itertools

import jax
import numpy as np
import pytest
from drawn import words
from planted import random_layers, random_network

import nnprobe as nnp
from nnprobe.probes.seeds.recurrence import mean_over_pairs

RNG = np.random.default_rng(0)


def test_every_method_agrees_with_captum():
    torch, captum = pytest.importorskip("torch"), pytest.importorskip("captum.attr")
    (w1, b1), (w2, b2) = layers = random_layers(48, 6, 3)
    net = nnp.Network.from_weights(layers, "tanh", input_shape=(4, 6, 2), scaling=nnp.Scaling(1, 4))
    w1, b1, w2, b2 = (torch.tensor(np.float32(each)) for each in (w1, b1, w2, b2))
    x, start = RNG.normal(size=(2, 5, 4, 6, 2))
    inputs, baselines = (torch.tensor(net.scaled(each)) for each in (x, start))
    shared = {"inputs": inputs.requires_grad_(), "target": net.predict(x).tolist()}

    def module(x):
        return torch.tanh(x.flatten(1) @ w1 + b1) @ w2 + b2

    squares = {"sliding_window_shapes": (2, 2, 2), "strides": (2, 2, 2), "baselines": baselines}
    for method, expected in {
        "integrated_gradients": captum.IntegratedGradients(module).attribute(
            baselines=baselines, **shared
        ),
        "gradient": captum.Saliency(module).attribute(abs=False, **shared),
        "occlusion": captum.Occlusion(module).attribute(**squares, **shared),
    }.items():
        found = nnp.attribution(net, x, method=method, baseline=start, window=2)
        np.testing.assert_allclose(found.values, expected.detach(), atol=1e-4)


def test_integrated_gradients_sum_to_the_change_from_the_training_mean(seeds, table, tmp_path):
    seeds.save(tmp_path / "run")
    x, mean = table.test.x, table.train.x[table.holdout()[0]].mean(0)
    result = nnp.attribution(nnp.load(tmp_path / "run"), x, target=table.test.y)
    rise = (seeds.logits(x) - seeds.logits(mean[None]))[:, range(len(x)), table.test.y]
    np.testing.assert_allclose([result.values.sum(2), result.change], [rise, rise], atol=1e-3)
    expected = nnp.interval(np.abs(result.values).mean(1), bounds=(0, np.inf))
    np.testing.assert_allclose(result.table.ci_high, expected.ci_high, rtol=1e-5)
    assert "Means of 4 seeds" in words(nnp.plot.attribution(result))


def test_agreement_is_the_mean_correlation_of_two_maps(seeds, table):
    x = table.test.x
    result = nnp.attribution(seeds, x)
    after, before = result.values, nnp.attribution(seeds.at(0), x, target=result.target).values

    def alike(pairs):
        return np.mean([np.corrcoef(*two)[0, 1] for p in pairs for two in zip(*p, strict=True)])

    assert result.agreement["mean"].to_dict() == pytest.approx(
        {
            (name, kind): alike(pairs)
            for kind, f in {"signed": np.asarray, "absolute": np.abs}.items()
            for name, pairs in {
                "trained": itertools.combinations(f(after), 2),
                "untrained": itertools.combinations(f(before), 2),
                "before training": zip(f(after), f(before), strict=True),
            }.items()
        },
        abs=1e-4,
    )
    assert result.agreement.eval("ci_low < mean < ci_high").all()


def test_two_by_two_crossed_seeds_give_no_interval_for_pairs():
    pairs = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    values = np.where(np.eye(4)[::-1], [0.2, 0.6, 0.6, 0.2], np.nan)
    found = mean_over_pairs(values, pairs, (0, 1))[0]
    assert found.mean == pytest.approx(0.4) and np.isnan(found.ci_low)


def test_tokens_are_followed_from_their_embeddings(tokens):
    x, _, sweep = tokens
    x, net = x[:4], sweep.network(seed=1)
    options = {"target": 2, "position": 3}
    result = nnp.attribution(sweep, x, baseline=0, **options)
    rise = (sweep.logits(x) - sweep.logits(0 * x))[:, :, 3, 2]
    np.testing.assert_allclose(result.values.sum(2), rise, atol=1e-3)
    assert not result.values[..., 4].any()
    hidden = nnp.attribution(net, x, method="occlusion", baseline=0, **options).values
    loss = (net.logits(x) - net.logits(x * [1, 0, 1, 1, 1]))[:, 3, 2]
    np.testing.assert_allclose(hidden[:, 1], loss, atol=1e-4)
    mean = net.params["Embed_0"]["embedding"][x].mean((0, 1), keepdims=True)
    blank = net.run(x, edit={"Embed_0": lambda value: 0 * value + mean}).logits
    result = nnp.attribution(net, x, target=" ", position=3)
    np.testing.assert_allclose(result.change, (net.logits(x) - blank)[:, 3, 2], atol=1e-4)
    assert "␣" in words(nnp.plot.attribution(result))


def test_a_users_module_on_colour_images(images):
    x, _, net = images
    result = nnp.attribution(net, x[:2], baseline=128, steps=200)
    np.testing.assert_allclose(result.values.sum((1, 2, 3)), result.change, rtol=0.03)
    assert "Integrated gradients" in words(nnp.plot.attribution(result))


def test_a_linear_model_gives_weight_times_input_in_the_targets_units():
    weights, x = RNG.normal(size=(3, 2)), RNG.normal(size=(4, 3))
    settings = {"targets": ("a", "b"), "target_scaling": nnp.Scaling(5, [2, 10])}
    net = nnp.Network.from_weights([(weights, [0, 1])], output="linear", **settings)
    found = nnp.attribution(net, x, target="b", baseline=0).values
    np.testing.assert_allclose(found, 10 * weights[:, 1] * x, rtol=1e-4)
    single = nnp.Network.from_weights([(weights[:, 0], 0)])
    found = nnp.attribution(single, x, baseline=0).values
    np.testing.assert_allclose(found.sum(1), np.abs(x @ weights[:, 0]), atol=1e-5)
    for options, message in [
        ({"baseline": 0}, "target is one of"),
        ({"target": 0}, "baseline=data.train.x.mean"),
        ({"target": 0, "baseline": x[:2]}, "one for each of the 4"),
        ({"method": "shap"}, "Choose from"),
    ]:
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.attribution(net, x, **options)


def test_gradients_through_max_pooling_are_jaxs_also_where_values_tie():
    net = random_network(nnp.CNN(2, kernel_size=2, outputs=3), (9, 8, 1))
    x = RNG.integers(2, size=(4, 9, 8, 1)).astype(np.float32)
    x[:, :5] = 0
    expected = jax.jit(jax.grad(lambda x: net.logits(x)[:, 1].sum()))(x)
    found = nnp.attribution(net, x, method="gradient", target=1)
    np.testing.assert_allclose(found.values, expected, atol=1e-5)
