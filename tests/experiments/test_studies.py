"""Every study in its quick mode, which must already point the way that the full one does."""

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def means(run):
    return lambda name: run(name, "--quick", pictures=f"{name}.png")["mean"]


def test_features_appear_as_accuracy_rises(means):
    found = means("when_features_appear")
    assert found["test accuracy (%), step 0"] < 20 < 80 < found["test accuracy (%), step 256"]
    untrained = found.filter(like="untrained")
    assert set(untrained) == {found["recurrence (%), trained, step 0"]}
    assert found["recurrence (%), trained, step 256"] > 25 + untrained.max()


def test_more_examples_and_shifts_lower_the_error(means):
    found = means("learning_curves")
    assert -0.6 < found["exponent, shift 0"] < -0.2
    assert found["worth in data, shift 1, 100 examples"] > 1


def test_either_source_of_chance_changes_answers(means):
    disagreement = means("init_or_order").filter(like="disagreement")
    assert len(disagreement) == 3
    assert disagreement.between(1, 20).all()


def test_forks_share_a_basin_and_strangers_do_not(means):
    found = means("one_basin")
    assert found["barrier (points), depth 3, fork 256"] < 3
    assert found["barrier (points), depth 3, other initialisation"] > 10


def test_a_ticket_beats_a_fresh_start(means):
    found = means("lottery_tickets")
    own, fresh = (found[f"test accuracy (%), {s} start, keep 10%"] for s in ("own", "fresh"))
    assert own > fresh > 50
    assert found["lead of the own start, keep 10%"] == pytest.approx(own - fresh)


def test_mup_is_the_standard_at_the_base_width_and_keeps_its_rate(means):
    found = means("mup")
    loss = found.filter(like="loss at that rate").filter(like="width 32")
    assert loss.iloc[0] == pytest.approx(loss.iloc[1], rel=0.02)
    assert found["best rate, muP, width 128"] >= found["best rate, standard, width 128"]


def test_the_sums_are_fitted_before_they_are_understood(means):
    found = means("grokking")
    assert found["seeds that pass 95% (%), train, decay 1"] == 100
    assert found["seeds that pass 95% (%), train, decay 0"] == 100
    assert found["steps to generalise over steps to fit, decay 1"] > 10
    assert found["test accuracy (%), decay 1"] > 90
    assert found["test accuracy (%), decay 0"] < 10


def test_two_units_hold_two_dense_features_and_five_sparse_ones(means):
    assert list(means("superposition").filter(like="best seed")) == [2, 5]


def test_features_recur_more_than_random_directions(means):
    found = means("dictionary_features")
    for where in ("one network, size 16", "other networks, size 16"):
        assert found[f"recurrence (%), {where}"] > 20 + found[f"null (%), {where}"]
    assert found["accuracy (%), reconstructed, size 16"] > found["accuracy (%)"] - 10


def test_only_absolute_maps_are_alike_without_training(means):
    found = means("saliency").filter(like="integrated")
    signed, absolute = found.filter(like="signed"), found.filter(like="absolute")
    assert signed.iloc[0] > 0.6 and abs(signed.iloc[1]) < 0.1 and absolute.min() > 0.4


def test_sharpness_rises_to_two_over_the_rate(means):
    found = means("edge_of_stability")
    assert found["sharpness, rate 0.4, step 0"] < 4
    assert found["last sharpness over 2 / rate, rate 0.4"] == pytest.approx(1, abs=0.15)


def test_induction_heads_need_two_layers_and_come_with_the_drop(means):
    found = means("induction_heads")
    assert list(found.filter(like="with a head (%), induction")) == [0, 100]
    assert abs(found["steps from that drop to the induction head"]) < 60


def test_the_sums_are_learned_with_few_frequencies(means):
    found = means("modular_addition")
    assert found["test accuracy (%)"] > 80
    assert found["key frequencies, of 11"] <= 6


def test_a_text_is_learned_better_than_by_counting_its_characters(means, tmp_path):
    assert means("shakespeare")["test loss"] < 2.7
    assert len((tmp_path / "shakespeare" / "sample.txt").read_text("utf-8")) == 401
