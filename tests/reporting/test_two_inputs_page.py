"""The boundary and a point's calculation, from planted weights."""

from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
import planted as networks
import pytest
from planted import random_layers, random_network
from reports import PHONE, card, planted, values

import nnprobe as nnp

pytestmark = pytest.mark.slow

XOR = nnp.load_dataset("xor")


def tiny(seed):
    layers = random_layers(2, 3, 1, seed=seed)
    return nnp.Network.from_weights(
        layers, "tanh", scaling=nnp.Scaling(0.5, 2), features=("a", "b")
    )


def with_start(net, start):
    return net.replace(snapshots={0: (start.params, start.state)})


def assert_written_out(report, net, point):
    found = nnp.trace(net, point)
    np.testing.assert_allclose(
        report.numbers("tr[data-scaled]", "data-scaled"), found.scaled, atol=1e-4
    )
    shown = np.reshape(report.values("tr[data-z] td:nth-child(n+3)"), (-1, 4))
    np.testing.assert_allclose(
        shown, found.table[["weighted_sum", "threshold", "z", "output"]], rtol=0.006, atol=1e-4
    )


def test_scrubbing_moves_the_boundary_and_a_point_is_calculated(write, visit):
    # Before training, the boundary of seed 1 is the line a = 0.25.
    early = tiny(0).replace(params=jax.tree.map(np.zeros_like, tiny(0).params))
    early.params["Dense_0"]["kernel"][0, 0] = early.params["Dense_1"]["kernel"][0, 0] = 1
    early.params["Dense_0"]["bias"][0] = 0.125
    sweep = planted([with_start(tiny(0), tiny(5)), with_start(tiny(1), early)], XOR)
    report = visit(write(sweep, XOR), "view=boundary&seed=1")
    assert report.views == ["sweep", "boundary", "training", "units", "confusion", "agreement"]

    report.click(".points circle >> nth=2", force=True)
    assert report.page.url.endswith("point=1,0")
    assert report.texts("tr[data-scaled] .terms") == ["(1 − 0.5) ÷ 2", "(0 − 0.5) ÷ 2"]
    for net, key in ((tiny(1), "End"), (early, "Home")):
        report("input[type=range]").press(key)
        assert_written_out(report, net, [1, 0])
        z = report.python("#calculation", sweep, XOR)["_"].z
        np.testing.assert_allclose(report.numbers("tr[data-z]", "data-z"), z, atol=1e-6)
    assert report.page.url.endswith("step=0")
    corners = report("path.boundary").get_attribute("d").replace("L", "M").split("M")[1:]
    across = np.array([corner.split(",") for corner in corners], float)[:, 0]
    np.testing.assert_allclose(-0.4 + 1.8 * across, 0.25, atol=1e-3)
    report(".plane").press("ArrowUp")
    assert "point=1,0.045" in report.page.url

    # An example from the trained network's confusion is followed through the trained network.
    report.click("nav a[data-view=confusion]").click(".cell:not(:empty)").click(".panel .link")
    point = XOR.test.x[int(report.texts(".panel h2")[0].split()[-1])]
    assert_written_out(report.click(".panel a.action"), tiny(1), point)
    report.go("view=confusion&seed=1&example=3&step=0").click(".panel a.action")
    assert_written_out(report, tiny(1), XOR.test.x[3])

    report.click("[data-key=play]")
    report.page.wait_for_selector("[data-key=play]:text('Play')")
    assert report.texts("output") == ["after training"]
    report.go("").tour()


def test_a_truth_table_says_how_many_seeds_solve_it(write, visit):
    right = networks.XOR.replace(features=("a", "b"))
    wrong = right.replace(params=jax.tree.map(np.abs, right.params))
    widths = {2: [wrong, wrong, right], 3: [right, wrong, right]}
    sweep = nnp.concat(
        {width: nnp.Sweep.from_networks(nets) for width, nets in widths.items()}, "width"
    )
    report = visit(write(sweep, XOR))
    assert report.texts(".selected > *") == ["width 3", "best on training data"]
    assert report.texts(".figures > div >> nth=0 >> b, span") == ["2 of 3", "seeds solve it"]
    assert report.texts("[data-column=solved]") == ["1 of 3", "2 of 3"]
    assert [label.split(":")[0] for label in report.attributes(".seed.fails", "aria-label")] == [
        *("width 2, seed 0", "width 2, seed 1", "width 3, seed 1")
    ]
    assert report.texts("#pick-seed option")[1:] == ["Seed 0", "Seed 1 (fails)", "Seed 2"]
    means = report.python(card("over seeds"), sweep, XOR)["_"]["mean"]
    np.testing.assert_allclose(report.values("[data-column=mean]"), 100 * means, atol=0.01)
    assert report.go("view=boundary").attributes(".boundary", "class")[1].endswith("fails")
    for view in ("sweep", "agreement"):
        text = report.go(f"view={view}")("main").inner_text()
        assert "on the training rows" in text
        assert "sampling error" not in text and "test example" not in text


def test_many_classes_on_longitudes_have_their_own_colours_and_enough_digits(write, visit):
    count = 14
    x = np.random.default_rng(0).uniform([-122.46, 37.74], [-122.40, 37.80], (10 * count, 2))
    features = ("longitude", "latitude")
    data = nnp.Dataset.from_arrays(x, np.arange(len(x)) % count, features=features)
    scaling = nnp.Scaling([-122.43, 37.77], 0.02)
    net = nnp.Network.from_weights(random_layers(2, count), scaling=scaling, features=features)
    report = visit(write(planted([net], data), data), "view=boundary", **PHONE)
    assert report.texts(".legend span") == list(data.classes)
    assert len(set(report.attributes(".legend i", "style"))) == count
    assert len(set(report.attributes(".points circle", "style"))) == count
    assert report.texts(".node-name")[:2] == list(features)

    shown = []
    for keys in (["ArrowUp", "ArrowRight"], ["ArrowUp", "ArrowRight"]):
        report(".plane").focus()
        report.press(*keys)
        shown.append([float(field.input_value()) for field in report(".row-form input").all()])
    np.testing.assert_allclose(np.diff(shown, axis=0), 0.06 * 1.16 / 40, rtol=0.1)
    assert_written_out(report, net, shown[-1])
    value, offset, scale = values(report.texts("tr[data-scaled] .terms")[0].replace(" − ", " "))
    assert (value - offset) / scale == pytest.approx(net.scaled([shown[-1]])[0, 0], abs=0.002)
    report.tour()


def test_ten_thousand_networks_give_a_small_page_that_counts_them_all(write, visit):
    count, rng = 10_000, np.random.default_rng(0)
    two = planted(
        [tiny(0), tiny(1)], XOR, history={"train_loss": [np.geomspace(1, 1e-4, 200)] * 2}
    ).stacks[0]
    many, accuracy, seeds = (
        two.members.take(np.arange(count) % 2),
        rng.uniform(size=count),
        np.arange(count),
    )
    many = many._replace(
        seeds=seeds,
        init_seeds=seeds,
        order_seeds=seeds,
        scores=many.scores | {"test_accuracy": accuracy},
    )
    path = write(nnp.Sweep([two.replace(members=many)]), XOR)
    assert path.stat().st_size < 500_000
    report = visit(path)
    assert "the weights of 32 of the 10,000 networks" in report.texts("#selection")[0]
    assert report("path.swarm").get_attribute("d").count("M") == count
    assert report.texts("[data-column=mean]") == [f"{accuracy.mean():.2%}"]
    report.go("view=confusion&example=0")
    assert sum(report.numbers(".panel .bar-row", "data-value")) == count
    report.go("view=boundary")
    assert "snapshots=" in report.texts("main")[0]
    report.go("view=units&seed=9999")
    assert "It holds seeds 0–31" in report.texts("main")[0]


def test_a_configuration_on_a_noisy_subset_shows_its_own_points(write, visit):
    x = np.random.default_rng(0).normal(size=(90, 2))
    data = nnp.Dataset.from_arrays(x, x[:, 0] > 0, features=("a", "b"))
    own = data.subset(20).with_label_noise(0.5)
    net = tiny(0).replace(classes=data.classes)
    (stack,) = planted([net], data, history={"train_loss": [[1]]}).stacks
    known = replace(stack.settings.data, fingerprint=own.fingerprint, derivation=own.derivation)
    sweep = nnp.Sweep([stack.replace(settings=stack.settings.replace(data=known))])
    report = visit(write(sweep, data), "view=boundary")
    colours = report.attributes(".points .train", "style")
    assert [each == colours[0] for each in colours] == (own.train.y == own.train.y[0]).tolist()


class Own(nn.Module):
    """No layer that a probe can read."""

    @nn.compact
    def __call__(self, x):
        return (x**2) @ self.param("w", nn.initializers.ones, (2, 3))


def test_a_users_module_keeps_what_applies(write, visit):
    x = np.random.default_rng(0).normal(size=(90, 2))
    data, model = nnp.Dataset.from_arrays(x, np.arange(90) % 3), Own()
    nets = [random_network(model, (2,), seed) for seed in range(2)]
    sweep = planted(nets, data)
    report = visit(write(sweep, data), "view=boundary&seed=1&point=1,-0.5")
    assert report.views == ["sweep", "boundary", "confusion", "agreement"]
    shown = report.values(".figures span >> nth=-1")[0] / 100
    assert shown == pytest.approx(report.python("#calculation", sweep, data)["_"].max(), abs=0.01)
    assert "only nnprobe's MLP" in report.go("view=confusion&example=0").texts(".cannot-follow")[0]
    report.tour()
