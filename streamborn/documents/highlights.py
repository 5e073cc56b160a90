"""Finds in a text the words that a model has weighed."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import regex

from streamborn.documents.accents import without_accents
from streamborn.kernels.arrays import Array

_MOST_WORDS = 8
_EXCERPT = 700  # characters
_LONGEST_TEXT = 100_000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_INSIDE_A_WORD = rf"(?<=[\w--[{_UNSPACED}]])(?=[\w--[{_UNSPACED}]])"
_PIECE = regex.compile(r"[\0-\x7f]+(?!\p{M})|\X")  # which has a normal form of its own


class Passage(NamedTuple):
    """A stretch of text with one highlight."""

    text: str
    strength: float = 0.0  # 1 for the strongest word


def highlighted(text: str, weights: Sequence[tuple[Any, float]]) -> list[Passage]:
    """Cut a whole text into passages, as it was written."""
    strengths = _strengths(text[:_LONGEST_TEXT], weights)
    passages = _passages(text, strengths)
    if len(text) > _LONGEST_TEXT:
        passages.append(Passage(text[_LONGEST_TEXT:]))
    return passages


def excerpt(text: str, weights: Sequence[tuple[Any, float]]) -> list[Passage]:
    """Of a long text, give only the part around its strongest word."""
    strengths = _strengths(text[:_LONGEST_TEXT], weights)
    peak = int(strengths.argmax()) if text else 0
    start = max(0, min(peak - _EXCERPT // 2, len(strengths) - _EXCERPT))
    end = start + _EXCERPT
    passages = _passages(text[start:end], strengths[start:end])
    if start > 0:
        passages.insert(0, Passage("… "))
    if end < len(text):
        passages.append(Passage(" …"))
    return passages


def _strengths(text: str, weights: Sequence[tuple[Any, float]]) -> Array:
    """Give one for each character. A model knows words in their normal form, as 102 for 10²."""
    normal = text
    places: Sequence[int] = range(len(text) + 1)  # of each normal character, in the text
    if not text.isascii():
        normal, places = _normalized(text)
    strong = [(str(word), weight) for word, weight in weights[:_MOST_WORDS] if weight > 0 and word]
    strengths = np.zeros(len(text))
    for word, weight in reversed(strong):
        spelled = r"\W+".join(map(regex.escape, without_accents(word).split(" ")))
        pattern = f"(?V1i)(?!{_INSIDE_A_WORD}){spelled}(?!{_INSIDE_A_WORD})"
        for found in regex.finditer(pattern, normal):
            strengths[places[found.start()] : places[found.end()]] = weight / strong[0][1]
    return strengths


def _normalized(text: str) -> tuple[str, list[int]]:
    pieces = []
    places: list[int] = []
    for found in _PIECE.finditer(text):
        piece = _normal_form(found[0])
        pieces.append(piece)
        if piece == found[0]:
            places += range(*found.span())
        else:
            places += [found.start()] * len(piece)
    return "".join(pieces), [*places, len(text)]


@lru_cache(maxsize=4096)
def _normal_form(piece: str) -> str:
    return without_accents(normalize("NFKC", piece))


def _passages(text: str, strengths: Array) -> list[Passage]:
    starts = np.flatnonzero(np.diff(strengths, prepend=-1)).tolist()
    spans = pairwise([*starts, len(strengths)])
    return [Passage(text[start:end], float(strengths[start])) for start, end in spans]
