"""Words and gaps in tables, and new rows read in the same way."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special

import nnprobe as nnp


def birds(seed=0, count=100):
    rng = np.random.default_rng(seed)
    columns = {
        "site": rng.choice(["east", "west", "north"], count, p=[0.2, 0.6, 0.2]),
        "mass": rng.normal(20, 5, count).round(6),
        "species": rng.choice(["jay", "tit"], count),
    }
    return pd.DataFrame(columns, index=range(2, count + 2)).astype(object)  # By row in the file.


def fitted_rows(data):
    return np.array(data.rows["train"])[data.holdout()[0]]


@pytest.mark.parametrize("seed", range(4))
def test_every_example_is_its_row_with_gaps_filled_from_the_training_rows(load, seed):
    table = birds(seed)
    table.loc[5:14, "mass"], table.loc[10:16, "site"], table.loc[[30, 31], "species"] = [None] * 3
    with pytest.warns(nnp.DataWarning) as caught:
        data = load(table.to_csv(index=False, na_rep=["", "NA", "?", "nan"][seed]))
    assert tuple(str(warning.message) for warning in caught) == data.notes
    assert data.notes[0].startswith("Left out 2 rows with no label (rows 30, 31).")
    assert "17 missing values" in data.notes[1]
    assert "7 in 'site', 10 in 'mass'" in data.notes[1]
    assert data.features == ("site: east", "site: north", "site: west", "mass")

    median = table.mass[fitted_rows(data)].dropna().median()
    filled = table.fillna({"mass": median, "site": "west"})
    expected = pd.get_dummies(filled.site).assign(mass=filled.mass).astype(np.float32)
    for each in (data, data.subset(20)):
        for name, (x, y) in each.splits.items():
            rows = list(each.rows[name])
            np.testing.assert_array_equal(x, expected.loc[rows])
            assert [data.classes[k] for k in y] == table.species[rows].tolist()


def test_held_out_rows_shape_nothing(load):
    table = birds()
    table.loc[5, "mass"] = None
    data = load(table.to_csv(index=False))
    held = table.index.difference(fitted_rows(data))
    table.loc[held, "mass"], table.loc[held, "site"] = 1000.5 + held, "moon"
    changed = load(table.to_csv(index=False))
    assert changed.encoding == data.encoding
    assert not changed.test.x[:, :3].any()
    assert "28 words that no training row has" in changed.notes[-1]


@pytest.mark.parametrize(("size", "validation"), [(None, 0.5), (None, 0), (None, None), (12, None)])
def test_a_network_is_filled_in_from_the_rows_that_it_trains_on(load, size, validation):
    table = birds()
    table.loc[5:24, "mass"], table.loc[20:39, "site"] = None, None
    table.loc[40:69, "site"] = [f"isle {i // 2}" for i in range(30)]
    whole = load(table.to_csv(index=False))
    data = whole.subset(size) if size else whole
    sweep = nnp.train(data, nnp.MLP(2), seeds=1, steps=3, validation=validation, progress=False)
    net = sweep.network(seed=0)

    trained = table.loc[np.array(data.rows["train"])[data.holdout(validation)[0]]]
    site, mass = net.encoding.columns
    assert mass.fill == pytest.approx(trained.mass.dropna().median())
    assert (trained.site == site.fill).sum() == trained.site.value_counts().max()
    inputs = net.encoding.encode(table)[:, :-1].any(axis=0)
    assert set(np.array(site.categories)[inputs]) == set(trained.site) & set(site.categories)
    assert net.scaling.offset[-1] == pytest.approx(trained.mass.fillna(mass.fill).mean())
    logits = net.logits(table.loc[list(data.rows["test"])])
    loss = -special.log_softmax(logits, axis=1)[np.arange(len(logits)), data.test.y].mean()
    for each in (sweep, sweep.score(whole)):
        assert each.members.test_loss[0] == pytest.approx(loss, rel=1e-5)


def test_na_is_a_name_among_codes_and_other_markers_can_be_given(load):
    table = birds().assign(species=["NA", "EU", "AS", "EU"] * 25)
    assert load(table.to_csv(index=False)).classes == ("AS", "EU", "NA")
    text = table.replace({"EU": "Europe", "AS": "Asia"}).to_csv(index=False)
    assert "If 'NA' is a class, pass missing=[]" in load(text).notes[0]
    assert load(text, missing=[]).classes == ("Asia", "Europe", "NA")

    table = birds()
    table.loc[5:9, "mass"], table.loc[20, "mass"], table.loc[21, "mass"] = "unknown", "?", -99.0
    with pytest.raises(nnp.DataError, match=r"row 5, .*missing=\['\?', 'unknown'\]"):
        load(table.to_csv(index=False))
    assert "7 in 'mass'" in load(table.to_csv(index=False), missing=["?", "unknown", -99]).notes[0]


def test_numbers_among_words_and_other_spellings_are_categories(load):
    table = birds().assign(doors=["2", "4", "5more", "2"] * 25)
    table.loc[7, "site"] = "WEST"
    data = load(table.to_csv(index=False), spellings="merge")
    assert data.features[2:] == ("site: west", "mass", "doors: 2", "doors: 4", "doors: 5more")
    new = pd.DataFrame({"doors": [4], "mass": [1], "site": [" West"]})
    assert data.encoding.encode(new).tolist() == [[0, 0, 1, 1, 0, 1, 0]]


def test_a_saved_encoding_reads_new_rows(load):
    data = load(birds().to_csv(index=False))
    encoding = nnp.TableEncoding.from_json(json.loads(json.dumps(data.encoding.to_json())))
    assert encoding == data.encoding
    new = pd.DataFrame({"mass": [3, None], "remark": "", "site": ["moon", "east"]})
    with pytest.warns(nnp.DataWarning, match="Filled in 1 missing|no training row has: 1 in"):
        x = encoding.encode(new)
    assert x.tolist() == [[0, 0, 0, 3], [1, 0, 0, encoding.columns[1].fill]]
    assert encoding.encode(pd.DataFrame([["north", 2]])).tolist() == [[0, 1, 0, 2]]
    with pytest.raises(nnp.DataError, match=r"lacks 1 of the columns.*'site'"):
        encoding.encode(new[["mass"]])
    with pytest.raises(nnp.DataError, match="'heavy' is not a number"):
        encoding.encode(new.assign(mass="heavy"))


@pytest.mark.parametrize("header", [True, False])
def test_a_separate_test_file(load, tmp_path, header):
    table, other, path = birds(), birds(1, 30), tmp_path / "test.csv"
    other.loc[2, "mass"], other.loc[3, "site"], other.loc[4] = None, "moon", table.loc[9]
    spelled = other.assign(species=other.species + ".")  # As in the adult set's test file.
    (spelled.iloc[:, ::-1] if header else spelled).to_csv(path, index=False, header=header)
    data = load(table.to_csv(index=False, header=header), test=path, label=3)
    assert (len(data.train.y), data.rows["test"][0]) == (99, 1 + header)
    assert [data.classes[k] for k in data.test.y] == other.species.tolist()
    fill = data.encoding.columns[1].fill
    np.testing.assert_array_equal(data.test.x[:, 3], np.float32([fill, *other.mass[1:]]))
    assert not data.test.x[1, :3].any()
    assert data.notes[0].startswith("Left out 1 of the 100 train examples")
    options = json.loads(json.dumps(data.options))
    assert nnp.load_dataset(data.source, **options).fingerprint == data.fingerprint

    other.drop(columns="species").to_csv(path, index=False, header=header)
    with pytest.raises(nnp.DataError, match=r"test file.*(no column 'species'|2 columns)"):
        nnp.load_dataset(data.source, **options)


def test_a_warning_about_new_rows_names_the_callers_line(load):
    data = load(birds().to_csv(index=False))
    net = nnp.Network.from_weights([(np.ones((4, 2)), np.zeros(2))]).replace(encoding=data.encoding)
    with pytest.warns(nnp.DataWarning, match="1 word that no training row has") as caught:
        net.predict(pd.DataFrame({"site": ["moon"], "mass": [20.0]}))
    assert caught[0].filename == __file__
