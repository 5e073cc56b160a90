"""The built-in tokenizers as plugins."""

from collections.abc import Callable, Sequence
from typing import cast

from pydantic import Field

from streamborn.features import letters, words
from streamborn.features.bags import Bags
from streamborn.features.versions import NEWEST, FeatureVersion
from streamborn.plugins import Tokenizer


class WordsTokenizer(Tokenizer):
    """Words without case or accents, the same as written, and word pairs in short texts.

    >>> list(WordsTokenizer().tokenize("Re: X11/motif"))
    ['re', 'Re', 'x11', 'motif', 'X11/motif', 're x11', 'x11 motif']
    """

    max_token_bytes: int = Field(default=256, ge=1, le=2**31)

    def tokenize(self, text: str) -> dict[str, float]:
        return self.tokenize_as(text, NEWEST)

    def tokenize_as(self, text: str, version: FeatureVersion) -> dict[str, float]:
        bags = self._bags([text], version)
        own = slice(bags.bounds[1])
        names = map(bytes.decode, bags.spellings(own))
        return dict(zip(names, bags.terms["value"][own].tolist(), strict=True))

    def _bags(self, texts: Sequence[str], version: FeatureVersion = NEWEST) -> Bags:
        return words.tokenize(texts, self.max_token_bytes, version)


class LettersTokenizer(WordsTokenizer):
    """Also the runs of 3 to 5 letters in each word, which link `cancelled` with `cancelling`.

    >>> LettersTokenizer().tokenize("fee")
    {'fee': 1.0, '#<fe': 0.25, '#<fee': 0.25, '#<fee>': 0.25, '#fee': 0.25, '#fee>': 0.25, \
'#ee>': 0.25}
    """

    def _bags(self, texts: Sequence[str], version: FeatureVersion = NEWEST) -> Bags:
        return letters.with_runs(super()._bags(texts, version))


def compiled(tokenizer: Tokenizer) -> Callable[[Sequence[str], FeatureVersion], Bags] | None:
    """Give a built-in tokenizer's way with many texts. A subclass may tokenize in its own way."""
    is_built_in = type(tokenizer) in (WordsTokenizer, LettersTokenizer)
    return cast(WordsTokenizer, tokenizer)._bags if is_built_in else None
