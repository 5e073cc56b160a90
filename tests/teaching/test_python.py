"""`TaughtClassifier`."""

import pickle

import pytest
from river import base

from streamborn import HybridBornClassifier, TaughtClassifier
from tests.support import describe, read
from tests.teaching.support import CLASSES, feed, teach, truth


def taught(teacher=truth, **options):
    return TaughtClassifier(HybridBornClassifier(classes=CLASSES, **options), teacher)


def test_it_asks_about_the_same_documents_as_a_job(server):
    rows, asked = feed(500), []
    teach(server, rows, teacher={"calls_at_once": 1, "sample": 0})
    model = taught(lambda text: asked.append(text) or truth(text))
    model.sample = 0
    answers = [model.predict_one(each["text"]) for each in rows]
    assert answers == [each["label"] for each in read("out.jsonl")]
    assert asked == server.texts()
    assert model.share_asked == len(asked) / 500 < 0.3


def test_a_text_is_paid_for_once_and_a_true_label_replaces_the_teachers():
    model = taught()
    assert isinstance(model.clone(), base.Classifier)
    model.predict_one("s0x1")
    model = pickle.loads(pickle.dumps(model))
    assert (model.predict_one("s0x1"), model.asked) == ("subject0", 1)
    model.learn_one("s0x1", "subject1")
    assert describe(model.model).classes == dict.fromkeys(CLASSES, 1) | {"subject1": 2}
    assert (model.predict_one("s0x1"), model.asked) == (None, 1)


@pytest.mark.parametrize("teacher", [lambda text: "new class", lambda text: 1 / 0])
def test_a_failure_gives_no_answer_and_teaches_nothing(teacher):
    model = taught(teacher)
    assert model.predict_one("subject1") is None
    assert describe(model.model).classes == dict.fromkeys(CLASSES, 1)


def test_several_labels_and_the_agreement():
    model = taught(lambda text: {truth(text), "subject3"}, multi_label=True)
    model.sample = 1
    answers = [model.predict_one(each["text"]) for each in feed(300)]
    assert all(each["subject3"] for each in answers)
    assert 0.7 < model.agreement < 1
