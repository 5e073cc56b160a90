"""Decay and eviction."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.endless import after_a_change_of_labels
from streamborn import BornClassifier, HybridBornClassifier, load, save
from streamborn.plugins import Batch, SettingsError
from tests.support import describe, digest, stream, trained


def test_only_born_is_uncapped_by_default():
    assert (BornClassifier().max_features, HybridBornClassifier().max_features) == (None, 2_000_000)
    assert HybridBornClassifier(max_features=0)._plugin.max_features is None


@pytest.mark.parametrize("half_life", [7, 30])
def test_a_half_life_weighs_each_document_as_the_formula_says(half_life):
    texts, _ = stream(150)
    labels, plain = [0, 1] * 75, BornClassifier()
    plain.learn_many(texts, labels, w=1000 * 2 ** ((np.arange(150) - 150) / half_life))
    decayed = trained(BornClassifier(half_life=half_life), texts, labels)
    for text in texts[-20:]:
        assert decayed.predict_proba_one(text) == pytest.approx(
            plain.predict_proba_one(text), abs=1e-5
        )


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, 300), max_size=5), half_life=st.sampled_from([None, 1, 5.5]))
def test_batches_and_restarts_change_nothing(estimator, cuts, half_life):
    texts, labels = stream(300)
    single, batched = (estimator(half_life=half_life, max_features=120) for _ in range(2))
    expected, found = [], []
    for text, label in zip(texts, labels, strict=True):
        expected.append(single.predict_proba_one(text))
        single.learn_one(text, label)
        assert len(single._learner.engine.snapshot()["word_cells"]) <= 120
    for start, stop in pairwise([0, *sorted(cuts), 300]):
        found += batched.predict_learn_many(texts[start:stop], labels[start:stop], proba=True)
        batched = pickle.loads(pickle.dumps(batched))
    assert (found, digest(batched)) == (expected, digest(single))


@pytest.mark.long
def test_nothing_overflows_in_ten_million_documents():
    model, X = BornClassifier(half_life=100), ["a", "b"] * 500_000
    for _ in range(10):
        model.learn_many(X, X)
    assert model._learner.engine.class_weight(0) < 2**8 * 100
    assert model.predict_many(["a", "b"]) == ["a", "b"]


def test_a_class_that_no_longer_occurs_fades_and_old_words_go(estimator):
    model = trained(estimator(half_life=10), ["card old", "other"] * 50, ["retired", "x"] * 50)
    model.learn_many(["card and much more", "other"] * 500, ["successor", "x"] * 500)
    assert model.predict_proba_one("card")["retired"] < 0.01
    assert len(model.top_features("retired")) == 1
    model.learn_one("back again", "retired")
    assert model.predict_one("back again") == "retired"


def test_eviction_takes_the_rarest_and_oldest_and_says_so_once(estimator, caplog):
    model = trained(
        estimator(max_features=100), [{"common": 1, n: 1} for n in range(100)], [0] * 100
    )
    assert {word for word, _ in model.top_features(0, 999)} == {"common", *range(26, 100)}
    model.learn_many([{n: 1} for n in range(100, 400)], [0] * 300)
    assert caplog.text.count("has passed max_features (100)") == 1


def test_a_fixed_vocabulary_in_many_classes_is_capped_too(estimator, caplog):
    """All 90,000 pairs of a word and a class recur, where the cap allows 20,000."""
    model, rng = estimator(max_features=2500), np.random.default_rng(0)
    for _ in range(10):
        labels = rng.integers(300, size=1500).tolist()
        X = [dict.fromkeys(rng.integers(300, size=9).tolist(), 1) | {k: 9} for k in labels]
        guesses = model.predict_learn_many(X, labels)
        assert len(model._learner.engine.snapshot()["cell_counts"]) <= 20_000
    assert guesses == labels
    assert caplog.text.count("has passed 20,000 pairs of a word and a class") == 1
    assert model._learner.engine.why_inexact()


def test_new_words_get_in_after_a_long_run(estimator):
    model = estimator(max_features=100)
    model.learn_many([{n: 1} for n in range(300) for _ in range(20)], ["old"] * 6000)
    for n in range(200):
        model.learn_one({f"new {n}": 1}, "new")
        assert model.predict_one({f"new {n}": 1}) == "new"


@pytest.mark.parametrize(
    ("options", "reason"), [({"half_life": 50}, "half-life"), ({"max_features": 99}, "evicted")]
)
def test_the_model_remembers_that_it_is_not_exact(options, reason, tmp_path):
    texts, labels = stream(200)
    save(trained(BornClassifier(**options), texts, labels), tmp_path / "model")
    model = load(tmp_path / "model", half_life=None, max_features=None)
    with pytest.raises(SettingsError, match=reason):
        BornClassifier().merge(model)
    model.learn_one("w1 secret", "class 0")
    with pytest.warns(UserWarning, match=reason):
        [model.forget_one(x, y) for x, y in [("w1 secret", "class 0"), (texts[0], labels[0])]]
    save(model, tmp_path / "model")
    assert b"secret" not in (tmp_path / "model").read_bytes()
    assert describe(load(tmp_path / "model")).documents == 199


def test_a_document_of_known_age_is_subtracted_at_its_decayed_weight():
    texts, labels = stream(100, classes=2)
    model, twin = (BornClassifier(half_life=10) for _ in range(2))
    for each, odd in ((model, "w1 w2"), (twin, "other")):
        each.learn_many([*texts[:70], odd, *texts[70:]], [*labels[:70], "class 0", *labels[70:]])
        each._learner.take_back(Batch([odd], ["class 0"]), age=31)
    assert model.predict_proba_one("w1 w2") == pytest.approx(twin.predict_proba_one("w1 w2"))


@pytest.mark.parametrize(("rename", "least"), [(False, 0.915), (True, 0.85)])
def test_a_half_life_recovers_from_a_change_of_every_label(estimator, real, rename, least):
    assert after_a_change_of_labels(estimator, 2000, rename) >= least


def test_a_cap_costs_hybrid_at_most_a_point(real):
    texts, labels = real.read(*real.files("20ng"))
    free, capped = (
        np.mean(
            np.array(HybridBornClassifier(max_features=n).predict_learn_many(texts, labels))
            == labels
        )
        for n in (None, 100_000)
    )
    assert capped >= free - 0.01
