import math
import string
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamborn import BornClassifier, Tokenizer
from streamborn.features import words
from tests import reference

tokenize = Tokenizer().transform_one

TRICKY = "aZ9_-.'@/ ?`[{éÉßİΐﬁ\u0301हि中文カーกั❤\ufe0f🙂🇫🇷\x00\ud800"


def test_the_worked_example():
    expected = ["re", "Re", "x11", "motif", "X11/motif", "re x11", "x11 motif"]
    assert tokenize("Re: X11/motif") == dict.fromkeys(expected, 1.0)


@settings(max_examples=400)
@given(st.text(st.sampled_from(TRICKY), max_size=120) | st.text(), st.sampled_from([3, 9, 256]))
def test_agrees_with_a_regular_expression(text, limit):
    tokenizer = Tokenizer({"type": "words", "max_token_bytes": limit})
    assert tokenizer.transform_one(text) == pytest.approx(reference.tokenize(text, limit))


@pytest.mark.parametrize("offset", range(10))
def test_every_ascii_character_at_every_place_in_a_wide_read(offset):
    for character in map(chr, range(128)):
        text = f"{string.ascii_lowercase[:offset]}{character}tail"
        assert tokenize(text) == reference.tokenize(text)


@pytest.mark.parametrize("word", ["Ab", "x" * 15, "X" * 16, "y" * 70, "a-B", "a-", "é", "aé.b"])
def test_a_word_at_every_place_in_a_block(word):
    texts = [f"{' ' * offset}{word}{end}" for offset in range(70) for end in ("", f" {word}")]
    bags = words.tokenize(texts, 256)  # together, so that each text's neighbours are near
    for text, terms in zip(texts, pairwise(bags.bounds), strict=True):
        found = {spelling.decode() for spelling in bags.spellings(slice(*terms))}
        assert found == set(reference.tokenize(text))


@pytest.mark.parametrize(
    "text",
    [
        "ΐΐΐΐ-" * 32,
        "ﷺ" * 3000,
        "A-" * 999,
        "A " * 32,
        "A©" * 32,
        "ΐ " * 32,
        "ΐ" * 999,
        "A中" * 999,
        "A",
    ],
)
def test_texts_that_fill_the_buffers_most(text):
    assert tokenize(text) == pytest.approx(reference.tokenize(text))


@pytest.mark.parametrize("count", [1, 2, 64, 65, 5000])
def test_counts_are_dampened(count):
    assert tokenize("fee " * count)["fee"] == pytest.approx(1 + math.log(count))


def test_only_short_texts_get_pairs():
    many = [f"w{i}" for i in range(33)]
    assert "w30 w31" in tokenize(" ".join(many[:32]))
    assert list(tokenize(" ".join(many))) == many


def test_hindi_words_stay_whole():
    assert set(tokenize("हिन्दी भाषा")) == {"हिन्दी", "भाषा", "हिन्दी भाषा"}


def test_composed_and_decomposed_accents_are_one_feature():
    assert tokenize("caf\u00e9") == tokenize("cafe\u0301") == {"cafe": 1.0, "café": 1.0}


def test_emoji_and_flags():
    assert list(tokenize("❤️👍🏽🇫🇷🇩🇪")) == ["❤", "👍", "🇫🇷", "🇩🇪"]


def test_chinese_is_learned():
    model = BornClassifier()
    model.learn_many(["信用卡被重复扣款", "应用程序闪退了"], ["billing", "bug"])
    assert model.predict_many(["为什么扣款两次", "更新以后闪退"]) == ["billing", "bug"]


def test_a_long_token_is_skipped():
    assert list(tokenize("a" * 257 + " b")) == ["b"]
    assert list(tokenize("a" * 256)) == ["a" * 256]


def test_takes_the_text_from_a_dict():
    assert Tokenizer(on="body").transform_one({"body": "hi"}) == {"hi": 1.0}
    with pytest.raises(ValueError, match="`on`"):
        tokenize({"body": "hi"})
