"""Characters that people cannot see or tell apart, and texts past the limit."""

import pickle
import shutil

import pytest

from streamborn import BornClassifier, Tokenizer, load, save
from streamborn.documents.highlights import highlighted
from streamborn.estimators.base import learner_of
from streamborn.features.tokenizer import LettersTokenizer, WordsTokenizer
from streamborn.features.versions import FeatureVersion
from streamborn.features.words import LONGEST_TEXT
from tests.command_line import cli
from tests.support import ROOT, append, describe, toml, trained


@pytest.mark.parametrize(
    "tokenizer", [WordsTokenizer(), LettersTokenizer()], ids=["words", "letters"]
)
def test_one_word_has_one_spelling(tokenizer):
    typed = "Kre\u00addit re\u200bfund don\u2019t it\u00b4s"
    assert tokenizer.tokenize(typed) == tokenizer.tokenize("Kredit refund don't it's")


def test_a_stored_model_keeps_its_way_and_merges_with_a_new_one(tmp_path):
    learner_of(stored := BornClassifier()).featurizer.version = FeatureVersion.PLAIN
    save(trained(stored, ["kre\u00addit", "app"], ["a", "b"]), tmp_path / "model")
    new = trained(BornClassifier(), ["kre\u00addit"], ["c"])
    for old in (load(tmp_path / "model"), pickle.loads(pickle.dumps(stored))):
        assert (old.predict_one("kre\u00addit"), new.predict_one("kredit")) == ("a", "c")
        old.merge(new)
        old.forget_one("kre\u00addit", "a")
        assert describe(old).classes == {"b": 1, "c": 1}


@pytest.mark.parametrize("filler", [" ", "é", "\ufdfa"])
def test_only_the_start_of_a_huge_text_counts(filler):
    count = LONGEST_TEXT // (10 if filler == "\ufdfa" else 1)  # which NFKC makes 18 characters
    assert {"first", "last"} & WordsTokenizer().tokenize(f"first {filler * count} last").keys() == {
        "first"
    }


@pytest.mark.parametrize(
    ("learned", "typed"),
    [
        ("devolución", "devolucion"),
        ("DEVOLUCION", "devolución"),
        ("opłatę", "oplate"),
        ("İade", "iade"),
        ("hoàn tiền", "hoan tien"),
        ("επιστροφή", "ΕΠΙΣΤΡΟΦΗ"),
        ("счёт", "счет"),
        ("حِسَاب", "حساب"),
    ],
)
def test_a_word_counts_for_the_same_word_without_its_accents(learned, typed):
    model = trained(BornClassifier(), ["one", learned, "two"], ["a", "refund", "b"])
    assert model.predict_proba_one(typed)["refund"] == 1
    assert [each.text for each in highlighted(typed, model.explain_one(typed))] == [typed]
    assert highlighted(typed, model.explain_one(typed))[0].strength


@pytest.mark.parametrize(
    ("one", "other"), [("sí", "si"), ("мой", "мои"), ("がく", "かく"), ("काम", "कम")]
)
def test_words_that_differ_by_a_mark_can_still_be_told_apart(one, other):
    model = trained(BornClassifier(), [other, one], ["other", "one"])
    assert model.predict_many([one, other]) == ["one", "other"]


def test_a_stored_model_keeps_its_features_for_accents_and_numbers(here):
    shutil.copy(ROOT / "tests/fixtures/f005019/models/columns.safetensors", "stored")
    append("new.jsonl", [{"text": "devolución", "amount": 1e6, "label": "new"}])
    cli("learn", "new.jsonl", "-m", "stored")
    stored = pickle.loads(pickle.dumps(load("stored")))
    assert dict(stored.top_features("new")).keys() == {"devolución", "amount=524288..1048576"}


def test_a_pickled_pipeline_keeps_its_features_too():
    stored = pickle.loads((ROOT / "tests/fixtures/4ccbf67/models/pipeline.pickle").read_bytes())
    assert stored[0].transform_one("café").keys() == {"café"}
    assert pickle.loads(pickle.dumps(Tokenizer())).transform_one("café").keys() == {"café", "cafe"}


def test_workers_make_the_features_of_the_model_that_they_add_to(here):
    learner_of(stored := BornClassifier(max_features=None)).featurizer.version = FeatureVersion.TIDY
    save(trained(stored, ["app"], ["a"]), "stored")
    append("in.jsonl", [{"text": "devolución", "label": "b"}])
    tables = {"source": {"type": "file", "path": "in.jsonl"}, "state": {"path": "state"}}
    tables |= {"learning": {"start_from": "stored"}, "retrain": {"workers": 1}}
    (here / "job.toml").write_text(toml(**tables))
    assert "one process" not in cli("retrain", "job.toml").stderr
    assert dict(load("state").top_features("b")).keys() == {"devolución"}
