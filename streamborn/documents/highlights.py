"""Finds in a text the words that a model has weighed."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple
from unicodedata import normalize

import regex

_MOST_WORDS = 8
_EXCERPT = 700  # characters
_LONGEST_TEXT = 100_000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_INSIDE_A_WORD = rf"(?<=[\w--[{_UNSPACED}]])(?=[\w--[{_UNSPACED}]])"


class Passage(NamedTuple):
    """A stretch of text with one highlight."""

    text: str
    strength: float = 0.0  # 1 for the strongest word


def highlighted(
    text: str, weights: Sequence[tuple[Any, float]], most: int = _EXCERPT
) -> list[Passage]:
    """Cut a text into passages. Of a long one, show the part around its strongest word."""
    text = normalize("NFKC", text[:_LONGEST_TEXT])
    strong = [(str(word), weight) for word, weight in weights[:_MOST_WORDS] if weight > 0 and word]
    strengths = [0.0] * len(text)
    for word, weight in reversed(strong):
        spelled = r"\W+".join(map(regex.escape, word.split(" ")))
        pattern = f"(?V1i)(?!{_INSIDE_A_WORD}){spelled}(?!{_INSIDE_A_WORD})"
        for found in regex.finditer(pattern, text):
            strengths[found.start() : found.end()] = [weight / strong[0][1]] * len(found[0])

    peak = strengths.index(max(strengths)) if text else 0
    start = max(0, min(peak - most // 2, len(text) - most))
    shown = zip(text[start : start + most], strengths[start:], strict=False)
    passages = [
        Passage("".join(character for character, _ in run), strength)
        for strength, run in groupby(shown, lambda pair: pair[1])
    ]
    if start > 0:
        passages.insert(0, Passage("… "))
    if start + most < len(text):
        passages.append(Passage(" …"))
    return passages
