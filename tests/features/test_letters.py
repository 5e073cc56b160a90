import math
from collections import Counter

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from streamborn import BornClassifier, Tokenizer
from tests.support import digest, stream, trained


def runs_of(words):
    folded = [word for word in words if len(word.encode()) <= 64 and not set(word) & set(" AB")]
    framed = [f"<{word}>" for word in folded]
    runs = Counter(
        f"#{w[i : i + n]}" for w in framed for n in (3, 4, 5) for i in range(len(w) - n + 1)
    )
    return {run: (1 + math.log(n)) / 4 for run, n in runs.items() if len(run.encode()) <= 15}


@given(st.text("abAB é-中क🙂", max_size=60))
@example("a" * 64 + " " + "b" * 65)
def test_each_word_brings_its_runs(text):
    words = Tokenizer().transform_one(text)
    assert Tokenizer("letters").transform_one(text) == pytest.approx(words | runs_of(words))


def test_a_batch_gives_what_single_texts_do():
    texts, labels = stream(60)
    texts[3] = ""
    single = BornClassifier(tokenizer="letters")
    for text, label in zip(texts, labels, strict=True):
        single.learn_one(text, label)
    assert digest(single) == digest(trained(BornClassifier(tokenizer="letters"), texts, labels))
