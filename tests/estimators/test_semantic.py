"""The semantic model in Python, with the real encoder."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks

from streamborn import HybridBornClassifier, SemanticBornClassifier, load, save
from streamborn.features.embedding import Embedder
from streamborn.plugins import RecordError, SettingsError
from streamborn.state.model_file import ModelFileError, read_model, write_model
from tests.support import clouds, describe, digest, tickets, trained

TEXTS, LABELS = ([each[key] for each in tickets()] for key in ("text", "label"))


def right(predictions):
    return sum(map(str.__eq__, map(str, predictions), LABELS))


def test_passes_every_check_of_river():
    checks.check_estimator(model := SemanticBornClassifier())
    assert not model._unit_test_skips()


def test_it_beats_the_words_and_encodes_only_some_documents(monkeypatch):
    encoded, encode = [], Embedder._unit_vectors
    monkeypatch.setattr(Embedder, "_unit_vectors", lambda *a: (encoded.extend(a[1]), encode(*a))[1])
    by_words = HybridBornClassifier().predict_learn_many(TEXTS, LABELS)
    assert right(SemanticBornClassifier().predict_learn_many(TEXTS, LABELS)) > right(by_words) + 10
    assert 40 < len(encoded) < 0.9 * len(TEXTS)


@pytest.mark.parametrize(
    "options", [{}, {"half_life": 20, "max_examples": 16, "encode_below": 0.6}]
)
def test_batches_saving_and_labels_to_come_change_no_bit(here, options):
    texts, labels = ["", "???", {"word": 1}, *TEXTS[:90]], ["a", "b", "c", *LABELS[:90]]
    labels[5::7] = [None] * 13
    whole, single = (SemanticBornClassifier(**options) for _ in range(2))
    expected, found = whole.predict_learn_many(texts, labels, proba=True), []
    for d, (text, label) in enumerate(zip(texts, labels, strict=True)):
        if d % 30 == 1:
            save(single, "model")
            single = pickle.loads(pickle.dumps(load("model")))
        found.append(single.predict_proba_one(text))
        if label:
            single.learn_one(text, label)
    assert found == expected
    assert digest(single) == digest(whole)


def test_names_and_descriptions_answer_and_never_leave_the_memory(here):
    classes = {"Q1": "a parcel is late or lost", "password_reset": ""}
    model = SemanticBornClassifier(classes=classes, max_examples=4)
    assert model.predict_many(["shipment never arrived", "cannot log in"]) == list(classes)
    model.learn_many(TEXTS[:40], ["Q1", "password_reset"] * 20)
    assert model.nearest_one("password reset", "password_reset")[0][0] == "password reset"
    save(model, "model")
    assert digest(load("model")) == digest(model)
    more = load("model", classes=classes | {"refund": ""})
    assert describe(more).classes == describe(model).classes | {"refund": 1}


def test_forgetting_leaves_no_text_and_can_end_a_class(here):
    model = trained(SemanticBornClassifier(), ["zorblat quux", *TEXTS[:30]], ["odd", *LABELS[:30]])
    model.forget_one("zorblat quux", "odd")
    save(model, "model")
    assert b"zorblat" not in (here / "model").read_bytes()
    assert load("model").predict_many(TEXTS[:30]) == LABELS[:30]
    assert "odd" not in model.predict_proba_one("zorblat")
    with pytest.raises(RecordError, match="was not learned"):
        model.forget_one("never seen", LABELS[0])


def test_a_snapshot_changes_nothing_under_a_half_life():
    calm, watched = (SemanticBornClassifier(half_life=20, encode_below=0.5) for _ in range(2))
    calm.learn_many(TEXTS, LABELS)
    for text, label in zip(TEXTS, LABELS, strict=True):
        watched.learn_one(text, label)
        watched._learner.learned()
    assert digest(watched) == digest(calm)


def test_a_name_outlasts_a_document_like_it_and_a_new_description_replaces_the_old(here):
    model = trained(SemanticBornClassifier(classes={"fee": "", "Q1": "late"}), ["fee"], ["fee"])
    model.forget_one("fee", "fee")
    assert (model._learner.engine._experts.memory.times > 2**62).sum() == 2
    save(model, "model")
    changed = load("model", classes={"Q1": "lost"})
    assert [text for text, _ in changed.nearest_one("late", "Q1")] == ["Q1: lost"]
    assert list(changed.classes) == ["fee", "Q1"]


def test_given_vectors_find_a_rare_class_and_a_prediction_fixes_no_length():
    X, y = clouds(600, classes=25)
    y = ["rare" if label == "class 0" else "common" for label in y]
    (model := SemanticBornClassifier(encoder="given")).predict_one([1, 2, 3])
    found = trained(model, X[:500], y[:500]).predict_many(X[500:])
    assert sum(map(str.__ne__, found, y[500:])) <= y[500:].count("rare") / 2
    assert "rare" in found


def test_excerpts_can_be_left_out():
    model = trained(SemanticBornClassifier(keep_excerpts=False), TEXTS[:1], LABELS[:1])
    assert model.nearest_one(TEXTS[0]) == [("", pytest.approx(1))]


@pytest.mark.parametrize(
    "shape",
    [
        np.array,
        pd.DataFrame,
        pl.DataFrame,
        np.ndarray.tolist,
        lambda X: [dict(enumerate(x)) for x in X],
    ],
)
def test_given_vectors_come_in_any_shape(shape):
    X, y = clouds(60)
    model = trained(SemanticBornClassifier(encoder="given"), shape(X), y)
    assert np.mean(np.array(list(model.predict_many(shape(X)))) == y) > 0.9
    assert digest(model) == digest(trained(model.clone(), [("", x) for x in X], y))


@pytest.mark.parametrize(
    ("bad", "reason"),
    [([1, 2], "has 2 numbers, and must have 12"), ([0] * 12, "zeros"), ("a text", "own vectors")],
)
def test_a_bad_vector_refuses_its_batch_and_changes_nothing(bad, reason):
    X, y = clouds(9)
    before = digest(model := trained(SemanticBornClassifier(encoder="given"), X, y))
    with pytest.raises(RecordError, match=reason):
        model.learn_many([X[0], bad], ["new", "new"])
    assert digest(model) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": "onx"}, "did you mean 'onnx'"),
        ({"encoder": "org/name", "vector": "v"}, "either an encoder or the vectors"),
        ({"classes": ["???"]}, "has no word"),
        ({"classes": "names.txt"}, "a list of names"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(SettingsError, match=message):
        SemanticBornClassifier(**options)


@pytest.mark.parametrize("name", ["memory_classes", "receipts_issued", "vector_length"])
def test_arrays_that_do_not_fit_are_refused(here, name):
    save(trained(SemanticBornClassifier(encoder="given"), *clouds(9)), "model")
    file = read_model(here / "model")
    file.state.arrays[name] = file.state.arrays[name] + 99
    write_model(here / "model", file)
    with pytest.raises(ModelFileError, match="damaged"):
        load("model")
