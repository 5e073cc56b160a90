"""Characters that people cannot see or tell apart, and texts past the limit."""

import pickle

import pytest

from streamborn import BornClassifier, load, save
from streamborn.estimators.base import learner_of
from streamborn.features.tokenizer import LettersTokenizer, WordsTokenizer
from streamborn.features.words import LONGEST_TEXT
from tests.support import describe, trained


@pytest.mark.parametrize(
    "tokenizer", [WordsTokenizer(), LettersTokenizer()], ids=["words", "letters"]
)
def test_one_word_has_one_spelling(tokenizer):
    typed = "Kre\u00addit re\u200bfund don\u2019t it\u00b4s"
    assert tokenizer.tokenize(typed) == tokenizer.tokenize("Kredit refund don't it's")


def test_a_stored_model_keeps_its_way_and_merges_with_a_new_one(tmp_path):
    learner_of(stored := BornClassifier()).featurizer.normalizes = False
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
