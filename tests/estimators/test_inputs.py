"""Every shape of input, good and bad."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from streamborn import BornClassifier, HybridBornClassifier
from tests.support import describe, digest, trained

TEXTS, LABELS = ["card was charged twice", "the app crashed"], ["billing", "bug"]
ROWS = [{"b": 2.0, "a": 1.0, "c": 0.0}, {"b": 0.0, "a": 0.5, "c": 3.0}, {"b": 1, "a": 7, "c": 1}]


@pytest.fixture
def model(estimator):
    return trained(estimator(), TEXTS, LABELS)


def test_an_untrained_model_has_no_answer(estimator):
    model = estimator()
    assert (model.predict_one("a"), model.predict_proba_one("a")) == (None, {})
    assert (model.predict_many(["a"]), model.explain_one("a")) == ([None], [])
    assert model.predict_many(pd.Series(["a"])).tolist() == [None]


@pytest.mark.parametrize("x", ["", "???", "zorblat quux", {}, {"card": 0}])
def test_no_known_word_gives_no_confident_label(model, x):
    assert model.predict_proba_one(x) == pytest.approx({"billing": 0.5, "bug": 0.5})


def test_born_falls_back_on_the_prior_and_ties_go_to_the_earliest_class():
    model = trained(BornClassifier(), ["same"] * 4, ["z", "a", "a", "a"])
    for text in ("unknown", "same"):  # the second has an entropy weight of 0
        assert model.predict_proba_one(text) == {"z": 0.25, "a": 0.75}
    assert trained(BornClassifier(), ["same"] * 2, ["z", "a"]).predict_one("same") == "z"


def test_an_empty_or_weightless_document_teaches_nothing(estimator, model):
    other = estimator()
    other.learn_one("", "empty")
    other.learn_one("words", "weightless", w=0)
    other.learn_many(["???", "words", *TEXTS], ["bug", "weightless", *LABELS], w=[1, 0, 1, 1])
    assert describe(other) == describe(model)
    assert other.predict_one("charged") == "billing"


def test_a_new_class_that_sorts_first_changes_no_meaning(model):
    model.learn_one("reset my password", "account")
    assert model.predict_many(["charged", "crashed", "password"]) == [*LABELS, "account"]


@pytest.mark.parametrize("bad", [-1, math.nan, math.inf, "3", None, 10**400])
def test_a_bad_value_or_weight_is_named_and_changes_nothing(model, bad):
    before = digest(model)
    for call, name in [
        (lambda: model.learn_one({"ok": 1, "fee": bad}, "new"), "'fee'"),
        (lambda: model.predict_one({"fee": bad}), "'fee'"),
        (lambda: model.learn_many(["fine", {"fee": bad}], ["new", "bug"]), "'fee'"),
        (lambda: model.learn_many(pd.DataFrame({"fee": [1, bad]}, dtype=object), LABELS), "'fee'"),
        (lambda: model.learn_one("fine", "new", w=bad), "weight w"),
        (lambda: model.learn_many(TEXTS, ["new", "bug"], w=[1, bad]), "weight w"),
    ]:
        with pytest.raises(ValueError, match=name):
            call()
    assert digest(model) == before


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (["a", None], LABELS, r"a document is a str.*\(document 1\)"),
        ("one text", ["x"], "X is a list"),
        (TEXTS, "xy", "y is a list"),
        (TEXTS, ["x"], "2 documents and 1 labels"),
        (TEXTS, ["x", None], "document 1 has no label"),
        (TEXTS, ["x", ["y", "z"]], "a label is one value"),
        ([{1.5: 1}], ["x"], "feature 1.5"),
        (pd.DataFrame({"a": [1.0, math.nan]}), LABELS, "feature 'a'"),
        (sparse.csr_array([[1, 0], [0, -2]]), LABELS, "feature 1 "),
    ],
)
def test_a_bad_batch_is_refused_whole(model, X, y, message):
    before = digest(model)
    with pytest.raises(ValueError, match=message):
        model.learn_many(X, y)
    assert digest(model) == before


def test_overflow_is_refused_before_anything_changes(model):
    model.learn_one("heavy", "bug", w=2e9)
    before = digest(model)
    with pytest.raises(ValueError, match="overflow"):
        model.learn_one("heavy", "bug", w=2e8)
    with pytest.raises(ValueError, match="overflow"):
        model.learn_many(["a", "b", "c"], ["new", "bug", "bug"], w=1e8)
    assert digest(model) == before


def test_merging_refuses_overflow():
    model = BornClassifier()
    model.learn_one("heavy", "bug", w=2e9)
    with pytest.raises(ValueError, match="overflow"):
        model.merge(model)


@pytest.mark.parametrize("scale", [5e-324, 1e-200, 1e200, 1.7e308])
def test_the_scale_of_a_document_does_not_matter(estimator, scale):
    def probabilities(unit):
        model = trained(estimator(a=2), [{"a": unit, "b": unit}, {"c": unit}] * 2, LABELS * 2)
        return model.predict_proba_one({"a": unit, "c": unit})

    assert probabilities(scale) == probabilities(1.0)


def test_a_tiny_share_is_not_rounded_away(model):
    model.learn_one({"speck": 1}, "bug", w=1e-30)
    assert "speck" in dict(model.top_features("bug", 99))


def test_too_many_classes_hints_at_an_id(estimator):
    model = trained(estimator(max_classes=2), TEXTS, LABELS)
    with pytest.raises(ValueError, match="label field an id"):
        model.learn_one("third", "account")
    assert list(model.predict_proba_one("third")) == LABELS


def test_memory_follows_the_cells_with_many_classes(estimator):
    model = trained(estimator(), [f"common a{k} b{k}" for k in range(5000)], range(5000))
    assert model.predict_one("common b4321") == 4321
    counts = model._learner.engine._counts
    assert len(counts.pool.cells) + counts.rows.counts.size < 200_000  # of 100,000,000 dense ones


@pytest.mark.parametrize("table", [pd.DataFrame, lambda rows: pl.DataFrame(rows, strict=False)])
def test_a_data_frame_is_the_same_as_its_rows(estimator, table):
    rows, labels = ROWS * 3, ["x", "y", "y"] * 3
    assert digest(trained(estimator(), table(rows), labels)) == digest(
        trained(estimator(), rows, labels)
    )


@pytest.mark.parametrize("matrix", [sparse.csr_matrix, sparse.coo_array, np.array])
def test_a_matrix_has_numbered_features(estimator, matrix):
    values = np.random.default_rng(0).poisson(0.8, (9, 120))
    rows = [dict(enumerate(row)) for row in values]
    labels = np.arange(9) % 3
    assert digest(trained(estimator(), matrix(values), labels)) == digest(
        trained(estimator(), rows, labels)
    )


@pytest.mark.parametrize("wrap", [pd.Series, pd.DataFrame])
def test_pandas_keeps_order_and_index(model, wrap):
    X = wrap(["crashed", "charged"], index=[7, 3])
    assert list(model.predict_many(X).items()) == [(7, "bug"), (3, "billing")]
    assert list(model.predict_proba_many(X).index) == [7, 3]
    assert model.predict_proba_many(X).loc[3].to_dict() == model.predict_proba_one("charged")


def test_polars_takes_labels_of_mixed_types(estimator):
    model = trained(estimator(), ["a", "b"], [1, "x"])
    assert model.predict_learn_many(pl.Series(["a", "b"]), [1, "x"]).to_list() == [1, "x"]


def test_polars_gets_polars(model):
    X = pl.Series(["crashed", "charged"])
    assert model.predict_many(X).to_list() == ["bug", "billing"]
    assert model.predict_proba_many(X).row(1, named=True) == model.predict_proba_one("charged")


@pytest.mark.parametrize("dtype", ["Int64", object])
def test_a_missing_label_in_a_series_is_only_predicted(estimator, dtype):
    model, y = estimator(), pd.Series([1, None, 2], dtype=dtype)
    assert model.predict_learn_many(pd.Series(["a", "b", "c"]), y).tolist() == [None, 1, 1]
    assert describe(model).classes == {"1": 1, "2": 1}


@pytest.mark.parametrize(
    "X", [[], pd.Series([], dtype=str), pd.DataFrame(), sparse.csr_array((0, 4))]
)
def test_an_empty_batch(model, X):
    assert len(model.predict_learn_many(X, [])) == len(model.predict_proba_many(X)) == 0


def test_kinds_of_features_stay_apart(estimator):
    features = [1, "1", ("1",), (1, "1"), "[1]", ""]
    model = trained(estimator(), [{feature: 1} for feature in features], range(6))
    assert [model.top_features(k)[0][0] for k in range(6)] == features


def test_top_words_are_real_for_any_class_name(estimator):
    model = trained(estimator(), ["zero", "one", "overdue"], [0, 1, "late fee"])
    assert [model.top_features(y, 1)[0][0] for y in (0, 1, "late fee")] == [
        "zero",
        "one",
        "overdue",
    ]
    assert model.explain_one("one", 0) == []
    with pytest.raises(ValueError, match="did you mean 'late fee'"):
        model.top_features("late fees")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"a": 0}, "a: .* greater than 0"),
        ({"h": math.nan}, "h: .* finite"),
        ({"tokenizer": "word"}, "did you mean 'words'"),
        ({"tokenizer": lambda text: {}}, "name of a tokenizer plugin"),
    ],
)
def test_bad_options_are_refused_at_the_start(options, message):
    with pytest.raises(ValueError, match=message):
        HybridBornClassifier(**options)


def test_an_option_cannot_be_changed_without_effect(model):
    with pytest.raises(AttributeError, match="clone"):
        model.a = 2
