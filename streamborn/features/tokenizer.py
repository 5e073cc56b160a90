"""The `words` tokenizer as a plugin."""

from pydantic import Field

from streamborn.features import words
from streamborn.plugins import Tokenizer


class WordsTokenizer(Tokenizer):
    """Case-folded words, compounds as written, and word pairs in short texts.

    >>> list(WordsTokenizer().tokenize("Re: X11/motif"))
    ['re', 'Re', 'x11', 'motif', 'X11/motif', 're x11', 'x11 motif']
    """

    max_token_bytes: int = Field(default=256, ge=1, le=2**31)

    def tokenize(self, text: str) -> dict[str, float]:
        bags = words.tokenize([text], self.max_token_bytes)
        own = slice(bags.bounds[1])
        names = map(bytes.decode, bags.spellings(own))
        return dict(zip(names, bags.terms["value"][own].tolist(), strict=True))
