"""Turns documents, whether texts or mappings, into bags."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from streamborn._errors import RecordError
from streamborn.documents.inputs import Enriched
from streamborn.features import words
from streamborn.features.bags import Bags, side_by_side
from streamborn.features.embedding import Embedder
from streamborn.features.mappings import bags_of_mappings
from streamborn.features.records import Records
from streamborn.features.tokenizer import WordsTokenizer, compiled
from streamborn.plugins import Tokenizer

Input = str | Mapping[Any, Any]

_LONGEST_KEPT = 1 << 15  # characters
_HANDED_OVER = 1 << 21  # in a chunk for another thread, where each costs waits for the interpreter


class Chunk(NamedTuple):
    """Consecutive documents of one kind."""

    bags: Bags
    use_idf: bool
    texts: Sequence[str] = ()  # only for an engine that may encode them

    def part(self, start: int, stop: int) -> "Chunk":
        return Chunk(self.bags.part(start, stop), self.use_idf, self.texts[start:stop])


class Tokenized(list[str]):
    """Texts that bring their chunks, so that one thread can make those for another."""

    chunks: list[Chunk]


class _LastText(threading.local):
    """A stream predicts a text and then learns it, in each model of an ensemble."""

    key: tuple[str, int, bool, bool] | None = None  # the text, and what else decides its chunk
    chunk: Chunk

    def __init__(self) -> None:
        self.bags = words.room_for(_LONGEST_KEPT, 1)  # new ones would cost more than a short text


_last = _LastText()


class Featurizer:
    """Unless `idf` decides for both, texts are weighed by IDF and other documents are not."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        idf: bool | None,
        chunk_characters: int,
        embedder: Embedder | None = None,
    ) -> None:
        self._tokenizer, self._chunk_characters = tokenizer, chunk_characters
        self.embedder = embedder
        self.records: Records | None = None  # only in Python; a job has parsed its records
        self._idf_for_text, self._idf_for_others = idf is not False, idf is True
        # A model that was saved without this goes on cutting words at a soft hyphen or a ’.
        self.tidies = True
        self._compiled = compiled(tokenizer)
        self._words = tokenizer if type(tokenizer) is WordsTokenizer and not embedder else None

    @property
    def is_compiled(self) -> bool:
        return self._compiled is not None

    def one(self, document: Input) -> Chunk:
        """The chunk is good until this thread's next call, whose text may take over its arrays."""
        is_plain = type(document) is str and not (self.records and self.records.cleans)
        if not (self._words and is_plain and len(document) < _LONGEST_KEPT):
            return next(self.many([document]))
        key = cast(str, document), self._words.max_token_bytes, self.tidies, self._idf_for_text
        last = _last
        if last.key != key:
            last.key = None  # in case of a Ctrl-C in between
            last.chunk = Chunk(words.tokenize_into(last.bags, *key[:3]), key[3])
            last.key = key
        return last.chunk

    def many(self, documents: Sequence[Input]) -> Iterator[Chunk]:
        """Chunk the documents. Whatever can fail does so here, before the first chunk is used."""
        if isinstance(documents, Tokenized):
            return iter(documents.chunks)
        return self._many(self.read(documents))

    def read(self, documents: Sequence[Input]) -> Sequence[Input]:
        """Bring records and vectors into the form in which a job would pass them."""
        documents = list(map(self.records.read, documents)) if self.records else documents
        return self.embedder.checked(documents) if self.embedder else documents

    def _many(self, documents: Sequence[Input]) -> Iterator[Chunk]:
        parts: list[Iterable[Chunk]] = []
        kinds = set(map(type, documents))
        runs = [(str, documents)] if kinds == {str, Enriched} else groupby(documents, type)
        for kind, group in runs:
            run: list[Any] = list(group)
            if issubclass(kind, str):
                parts.append(self._texts(run, self._chunk_characters))
            elif issubclass(kind, Mapping):
                parts.append([self.weighed(bags_of_mappings(run))])
            else:
                d = list(map(type, documents)).index(kind)
                where = f" (document {d})" if len(documents) > 1 else ""
                raise RecordError(
                    f"a document is a str or a dict of numbers, not {run[0]!r:.40}{where}"
                )
        return chain.from_iterable(parts)

    def tokenized(self, texts: Sequence[str]) -> Tokenized:
        tokenized = Tokenized(texts)
        tokenized.chunks = list(self._texts(tokenized, _HANDED_OVER))
        return tokenized

    def weighed(self, bags: Bags) -> Chunk:
        """Wrap features that the caller has weighed."""
        return Chunk(bags, self._idf_for_others)

    def _texts(self, texts: list[str], chunk_characters: int) -> Iterable[Chunk]:
        if not self._compiled:
            return [Chunk(bags_of_mappings(map(self._features, texts)), self._idf_for_text)]
        # This cannot fail, so each chunk can wait until it is needed.
        pages = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts))) // chunk_characters
        cuts = [0, *(np.flatnonzero(np.diff(pages)) + 1).tolist(), len(texts)]
        return (
            self._with_columns(self._compiled(texts[start:stop], self.tidies), texts[start:stop])
            for start, stop in pairwise(cuts)
        )

    def _features(self, text: str) -> Mapping[str, float]:
        return {**self._tokenizer.tokenize(text), **_columns_of(text)}

    def _with_columns(self, bags: Bags, texts: list[str]) -> Chunk:
        if Enriched in map(type, texts) and any(columns := list(map(_columns_of, texts))):
            bags = side_by_side(bags, bags_of_mappings(columns))
        return Chunk(bags, self._idf_for_text)


def _columns_of(text: str) -> dict[str, float]:
    return dict.fromkeys(text.columns if isinstance(text, Enriched) else (), 1.0)
