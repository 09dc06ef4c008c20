"""Reports of other data and models, from planted weights."""

import flax.linen as nn
import numpy as np
import pytest
from flax import nnx
from PIL import Image
from planted import random_layers, random_network
from reports import PHONE, card, planted

import nnprobe as nnp
from nnprobe.reporting import contents

pytestmark = pytest.mark.slow


def test_a_hundred_classes_are_listed_by_their_top_confusions(write, visit):
    y = np.arange(1000) % 100
    x = np.eye(100, dtype=np.float32)[np.where((y < 10) & (np.arange(1000) < 100 * y), 99 - y, y)]
    data = nnp.Dataset.from_arrays(x, y, test=(x, y))
    net = nnp.Network.from_weights([(np.eye(100), np.zeros(100))] * 2)
    start = nnp.Network.from_weights(random_layers(100, 100, 100))
    sweep = planted([net.replace(snapshots={0: (start.params, {})})] * 2, data)
    report = visit(write(sweep, data), "view=confusion")
    assert report(".matrix").count() == 0
    assert report.texts(".pair-row .name") == [f"{k} called {99 - k}" for k in range(9, 0, -1)]
    assert (
        report.values(".pair-row .value:not(.share)")
        == report.python("main", sweep, data)["_"]["count"].tolist()
    )
    assert sorted(report.click(".pair-row").positions(".panel")) == list(range(9, 900, 100))
    assert report.click(".panel .tile").texts(".panel .name") == ["90", "9"]
    assert report.go("view=units&seed=0").texts("[data-key='unit-0,77'] b") == ["→ 77"]
    assert report.go("view=training").values(".pair-row .value:not(.share)") == list(
        range(9, 0, -1)
    )
    report.tour()


def test_long_names_can_be_told_apart_and_a_dead_unit_has_no_examples(write, visit):
    classes = [f"adenocarcinoma of the {organ}" for organ in ("colon", "lung", "prostate")]
    features = [f"concentration of the marker {letter} in serum" for letter in "ABC"]
    x = np.random.default_rng(0).normal(size=(90, 3))
    data = nnp.Dataset.from_arrays(x, np.arange(90) % 3, classes=classes, features=features)
    hidden, last = random_layers(3, 3, 3)
    hidden[0][:, 1], hidden[1][:2] = [1, 0, 0], [-100, -np.sort(data.test.x[:, 0])[-3] + 1e-3]
    path = write(
        planted([nnp.Network.from_weights([hidden, last], features=data.features)], data), data
    )
    clipped = """(all) => all.filter((e) =>
      e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 3).length"""
    for options in ({}, PHONE):
        report = visit(path, "view=confusion", **options)
        assert report.texts(".row-name") == report.texts(".column-name") == classes
        assert report(".row-name, .column-name span").evaluate_all(clipped) == 0
        report.go("view=units&unit=0,0")
        assert report.texts(".panel .name") == features + classes
        assert report(".name, .caption b").evaluate_all(clipped) == 0
    assert report.positions(".panel") == []
    assert "This unit is dead" in report.texts(".panel")[0]
    assert (
        report.go("view=units&unit=0,1").positions(".panel")
        == np.argsort(-data.test.x[:, 0])[:3].tolist()
    )


def test_no_number_of_a_wide_confusion_is_cut_on_a_phone(write, visit):
    classes = [
        "airplane",
        "automobile",
        *["bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"],
    ]
    x = np.random.default_rng(0).normal(size=(9000, 3))
    data = nnp.Dataset.from_arrays(
        -x[:10], range(10), test=(x, np.arange(9000) % 10), classes=classes
    )
    nets = [nnp.Network.from_weights(random_layers(3, 10, seed=seed)) for seed in range(3)]
    report = visit(write(planted(nets, data), data), "view=confusion", **PHONE)
    cut = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth).length"
    assert report(".scroll, .cell").evaluate_all(cut) == 0
    recall = nnp.confusion(planted(nets, data), *data.test).recall
    assert report.attributes(".row-name", "data-recall") == [f"{each:.1%}" for each in recall]


def test_the_room_goes_to_examples_that_can_be_followed_and_the_others_say_why_not(
    write, visit, monkeypatch
):
    rng = np.random.default_rng(0)
    x = (rng.integers(0, 240, (600, 1, 1, 3)) + rng.integers(0, 16, (600, 16, 16, 3))).astype(
        np.uint8
    )
    data = nnp.Dataset.from_arrays(x[:20], np.arange(20) % 10, test=(x, np.arange(600) % 10))
    nets = [
        nnp.Network.from_weights(random_layers(768, 10, seed=seed), scaling="unit")
        for seed in range(2)
    ]
    whole = write(planted(nets, data), data).stat().st_size
    monkeypatch.setattr(contents, "_LEAST_FOR_EXAMPLES", 0)
    monkeypatch.setattr(contents, "_PAGE", 200_000)
    path = write(planted(nets, data), data)
    report = visit(path, "view=confusion")
    blocks = sum(map(len, report.texts("script[type='text/plain']")))
    assert 190_000 < blocks < 205_000 and path.stat().st_size < whole
    positions = report.click(
        f".cell >> nth={np.argmax([float(text or 0) for text in report.texts('.cell')])}"
    ).positions(".panel")
    followed = [
        report.go(f"view=confusion&example={at}")(".panel a.action").count() for at in positions
    ]
    assert followed[0] == 1 and followed[-1] == 0
    assert "the page is full" in report.texts(".cannot-follow")[0]
    assert report(".panel canvas").count() == 1


class Sum(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        return nn.Dense(7)(nn.relu(nn.Dense(6)(nn.Embed(7, 3)(tokens).reshape(len(tokens), -1))))


def test_two_tokens_are_no_plane_and_are_shown_as_they_are(write, visit):
    x = np.stack(np.divmod(np.arange(49), 7), axis=1)
    data, model = nnp.Dataset.from_arrays(x, x.sum(1) % 7), Sum()
    sweep = nnp.train(data, model, seeds=2, steps=4, snapshots=[0], progress=False).at(0)
    report = visit(write(sweep, data), "view=units&seed=0")
    assert report.views == ["sweep", "units", "confusion", "agreement"]
    position = report.python("main", sweep, data)["_"][0, 0]
    assert report.texts("[data-key='unit-0,0'] .of-tokens")[0] == "{:.0f} {:.0f}".format(
        *data.test.x[position]
    )
    mean = report.go("").python(card("over seeds"), sweep, data)["_"]["mean"][0]
    assert report.texts("[data-column=mean]") == [f"{mean:.2%}"]
    report.tour()


def test_soft_labels_count_as_their_likeliest_class(write, visit):
    x = np.random.default_rng(0).normal(size=(40, 2))
    data = nnp.Dataset.from_arrays(x, np.where(x[:, :1] > 0, [0.2, 0.8], [0.7, 0.3]), task="soft")
    net = nnp.Network.from_weights([([[-1, 1], [0, 0]], [0, 0])])
    sweep = planted([net.replace(snapshots={0: (net.params, {})})] * 2, data)
    report = visit(write(sweep, data), "view=confusion&example=0")
    assert report.values(".cell.right") == np.bincount(data.test.x[:, 0] > 0).tolist()
    assert report.texts(".panel dd")[0] == str(int(data.test.x[0, 0] > 0))
    assert len(set(report.go("view=boundary").attributes(".points circle", "style"))) == 2


class Bigram(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        return nn.Embed(5, 5)(tokens)


def test_a_label_at_each_position_needs_no_attention(write, visit):
    x = np.random.default_rng(0).integers(0, 5, (40, 6))
    data = nnp.Dataset.from_arrays(x, x, task="tokens")
    sweep = nnp.train(data, Bigram(), seeds=2, steps=2, progress=False)
    report = visit(write(sweep, data), "metric=test_accuracy")
    assert report.views == ["sweep", "positions"]
    row = sweep.summary("test_accuracy").iloc[0]
    assert report.texts(".figures b")[:2] == [f"{row['mean']:.2%}", f"{row.guessing:.2%}"]


def test_a_configuration_on_other_inputs_keeps_its_scores(write, visit):
    sets = {
        size: nnp.Dataset.from_arrays(np.eye(20)[:, :size], np.arange(20) % 2) for size in (3, 4)
    }
    each = {
        size: planted([nnp.Network.from_weights(random_layers(size, 2))], data)
        for size, data in sets.items()
    }
    report = visit(write(nnp.concat(each, "data"), sets[4]), "view=confusion&config=0")
    assert "trained on other inputs" in report.texts("main")[0]
    assert report.go("view=confusion&config=1")(".cell").count() == 4
    assert len(report.go("config=0").texts("[data-column=mean]")) == 2
    assert "cannot be compared" in report.texts("#comparison")[0]
    report.tour()


def test_a_cnn_on_a_folder_of_colour_images_with_little_room(write, visit, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for at in range(100):
        folder = tmp_path / "private" / "pets" / ("猫", "dog")[at % 2]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 240, 3) + rng.integers(0, 8, (16, 12, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{at}.png")
    data = nnp.load_dataset(folder.parent)
    model, settings = nnp.CNN(3, 1, outputs=2), {"classes": data.classes, "scaling": "unit"}
    nets = [random_network(model, data.input_shape, seed, **settings) for seed in range(2)]
    monkeypatch.setattr(contents, "_PAGE", 0)
    monkeypatch.setattr(contents, "_LEAST_FOR_EXAMPLES", 9000)
    report = visit(write(planted(nets, data), data), "view=units&seed=0")
    assert report.views == ["sweep", "units", "confusion", "agreement"]
    filters = nnp.templates(nets[0]).weights
    shown = np.reshape(report.pixels("[data-key='unit-0,1'] canvas"), (5, 5, 4))[..., :3]
    np.testing.assert_allclose(shown / 127 - 1, filters[1] / np.abs(filters[1]).max(), atol=0.02)

    given = report.go("view=units&seed=1&unit=0,2").python("main", planted(nets, data), data)
    np.testing.assert_allclose(
        report.numbers(".panel .bar-row", "data-value"), given["bars"][:, 2], atol=1e-5
    )

    errors = []
    for position, x in enumerate(data.test.x):
        report.go(f"view=confusion&example={position}")
        assert str(folder.parent / report.texts(".panel code")[0]) == data.files["test"][position]
        errors.append(
            np.abs(np.reshape(report.pixels(".panel canvas"), (16, 12, 4))[..., :3] - x).mean()
        )
    assert min(errors) == 0 < max(errors) < 8  # Some are exact, and the others are previews.
    assert "private" not in report.page.content()
    report.go("").tour()


def test_a_pruned_nnx_model_is_scored_and_read(write, visit):

    def model(*, outputs, rngs):
        return nnx.Sequential(
            nnx.Linear(3, 4, rngs=rngs), nnx.relu, nnx.Linear(4, outputs, rngs=rngs)
        )

    data = nnp.Dataset.from_arrays(np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2)
    sweep = nnp.train(data, nnp.grid(model), seeds=2, steps=2, progress=False).map(
        lambda net: nnp.prune(net, 0.5)
    )
    report = visit(write(sweep, data), "view=units&seed=1&order=number&weights=raw")
    weights = report.python("main", sweep, data)["templates"].ravel()
    assert report.numbers(".tile .bar-row", "data-value") == weights.tolist()
    assert np.mean(weights == 0) == 0.5
    assert "starting weights are unknown" in report.go("view=units").texts(".note")[0]
    assert report.go("").texts("[data-column=mean]") == [
        f"{sweep.score(data).summary()['mean'][0]:.2%}"
    ]
