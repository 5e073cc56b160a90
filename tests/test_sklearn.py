import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.estimator_checks import check_estimator

import streamborn
from streamborn import sklearn
from tests.models import test_several_labels as several
from tests.models.test_records import COLUMNS, orders
from tests.support import clouds, digest, tickets, trained

TEXTS, LABELS = ([each[key] for each in tickets()] for key in ("text", "label"))


@pytest.fixture(params=sklearn.__all__)
def estimator(request):
    made = getattr(sklearn, request.param)()
    return made.set_params(epochs=2) if "epochs" in made.get_params() else made


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:These numbers are taken as counts")  # its tables are random
def test_passes_the_estimator_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_takes_raw_texts_and_sparse_matrices_or_vectors(estimator):
    assert cross_val_score(estimator, np.array(TEXTS), LABELS, cv=2).mean() > 0.6
    if estimator._takes_sparse:
        pipeline = make_pipeline(TfidfVectorizer(), estimator)
        assert cross_val_score(pipeline, pd.Series(TEXTS), LABELS, cv=2).mean() > 0.6
    if estimator._takes_vectors:
        assert estimator.fit(*clouds(800)).score(*clouds(100, seed=1)) > 0.85


def test_a_grid_search_and_partial_fits_give_the_river_model():
    search = GridSearchCV(sklearn.BornClassifier(), {"a": [0.5, 4]}, cv=2).fit(TEXTS, LABELS)
    pieces = sklearn.BornClassifier(a=0.5).partial_fit(TEXTS[:2], LABELS[:2], classes=["unseen"])
    pieces.partial_fit(TEXTS[2:], LABELS[2:])
    expected = digest(trained(streamborn.BornClassifier(), TEXTS, LABELS))
    assert digest(search.best_estimator_.estimator_) == digest(pieces.estimator_) == expected
    assert pieces.classes_.tolist() == [*sorted(set(LABELS)), "unseen"]


def test_frames_of_records_and_several_labels():
    frame = pd.DataFrame(orders(400))
    assert (
        cross_val_score(sklearn.HybridBornClassifier(**COLUMNS), frame, frame["label"]).mean() > 0.9
    )
    y, model = MultiLabelBinarizer().fit_transform(several.LABELS), sklearn.HybridBornClassifier
    assert (model(multi_label=True).fit(several.TEXTS, y).predict(several.TEXTS) == y).mean() > 0.95


def test_usual_mistakes_are_named_and_edits_show():
    model = sklearn.HybridBornClassifier()
    with pytest.raises(ValueError, match="not nan"):
        model.fit(pd.Series([np.nan, "a"]), ["x", "y"])
    with pytest.raises(ValueError, match="name the frame's columns"):
        model.fit(pd.DataFrame({"text": ["a"], "plan": ["b"]}), ["x"])
    model.fit(["card", "crash"], ["billing", "bug"]).estimator_.rename_class("bug", "a defect")
    assert model.predict(["crash"]).tolist() == ["a defect"]
