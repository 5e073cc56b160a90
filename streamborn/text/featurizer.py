"""Turns documents, whether texts or mappings, into bags."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import Any, NamedTuple

from streamborn._errors import RecordError
from streamborn.plugins import Tokenizer
from streamborn.text import words
from streamborn.text.bags import Bags
from streamborn.text.features import bags_of_mappings
from streamborn.text.tokenizer import WordsTokenizer

Document = str | Mapping[Any, Any]

# Enough to make the cost of a call vanish, and little enough that the bags stay in the cache.
_CHUNK_CHARACTERS = 1 << 16


class Chunk(NamedTuple):
    """Consecutive documents of one kind."""

    bags: Bags
    is_text: bool


class Featurizer:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        # Not isinstance: a subclass may tokenize in its own way.
        self._compiled = tokenizer if type(tokenizer) is WordsTokenizer else None

    def one(self, document: Document) -> Bags:
        if self._compiled and isinstance(document, str) and len(document) < _CHUNK_CHARACTERS:
            return _tokenize_one(document, self._compiled.max_token_bytes)
        return next(self.many([document])).bags

    def many(self, documents: Sequence[Document]) -> Iterator[Chunk]:
        """Chunk the documents. Whatever can fail does so here, before the first chunk is used."""
        parts: list[Iterable[Chunk]] = []
        for kind, group in groupby(documents, type):
            run: list[Any] = list(group)
            if issubclass(kind, str) and self._compiled:
                parts.append(_tokenize_lazily(run, self._compiled.max_token_bytes))
            elif issubclass(kind, str):
                parts.append([Chunk(bags_of_mappings(map(self._tokenizer.tokenize, run)), True)])
            elif issubclass(kind, Mapping):
                parts.append([Chunk(bags_of_mappings(run), False)])
            else:
                raise RecordError(f"a document is a str or a dict of numbers, not {run[0]!r:.40}")
        return chain.from_iterable(parts)


@lru_cache(maxsize=1)  # a stream predicts a text and then learns it, in each model of an ensemble
def _tokenize_one(text: str, max_token_bytes: int) -> Bags:
    return words.tokenize([text], max_token_bytes)


def _tokenize_lazily(texts: list[str], max_token_bytes: int) -> Iterator[Chunk]:
    start = size = 0
    for stop, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _CHUNK_CHARACTERS or stop == len(texts):
            yield Chunk(words.tokenize(texts[start:stop], max_token_bytes), True)
            start, size = stop, 0
