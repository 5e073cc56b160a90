"""Turns documents, whether texts or mappings, into bags."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, pairwise, starmap
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec import Struct

from streamborn._errors import RecordError
from streamborn.documents.document import Document, batch_of, coarse
from streamborn.features import words
from streamborn.features.bags import Bags, side_by_side
from streamborn.features.embedding import Embedder, with_own_vector
from streamborn.features.mappings import bags_of_mappings
from streamborn.features.tokenizer import WordsTokenizer, compiled
from streamborn.features.versions import NEWEST, FeatureVersion
from streamborn.features.vocabulary import Vocabulary
from streamborn.plugins import Batch, Tokenizer

Input = str | Document | Mapping[Any, Any]
"""A document in Python. A mapping holds ready features."""

_LONGEST_KEPT = 1 << 15  # characters
_HANDED_OVER = 1 << 21  # in a chunk for another thread, where each costs waits for the interpreter


class Chunk(Struct, frozen=True, gc=False):
    """Consecutive documents of one kind."""

    bags: Bags
    use_idf: bool
    batch: Batch | None = None  # only for an engine that may encode them

    def part(self, start: int, stop: int) -> "Chunk":
        batch = self.batch and self.batch.select(range(start, stop))
        return Chunk(self.bags.part(start, stop), self.use_idf, batch)


class Features(NamedTuple):
    """Documents that have passed every check. A chunk may be made only when it is needed."""

    size: int
    chunks: Iterator[Chunk]
    has_features: Callable[[int], bool]  # asked with a document's number


class _LastText:
    """A stream predicts a text and then learns it, in each model of an ensemble."""

    key: tuple[str, int, FeatureVersion, bool] | None = (
        None  # the text, and what else decides its chunk
    )
    chunk: Chunk

    def __init__(self) -> None:
        self.bags = words.room_for(_LONGEST_KEPT, 1)  # new ones would cost more than a short text


class _OfThread(threading.local):
    """Reading an attribute of this is slow, so it has only one."""

    def __init__(self) -> None:
        self.last = _LastText()


_of_thread = _OfThread()


class Featurizer:
    """Unless `idf` decides for both, texts are weighed by IDF and other documents are not."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        idf: bool | None,
        chunk_characters: int,
        embedder: Embedder | None = None,
    ) -> None:
        self._tokenizer = tokenizer
        self._chunk_characters = chunk_characters
        self.embedder = embedder
        self.idf = idf
        self._idf_for_text = idf is not False
        self._idf_for_others = idf is True
        self.version = NEWEST  # unless a stored model has an older one
        self._compiled = compiled(tokenizer)
        self._most_token_bytes = 0  # unless single texts can take the short way
        if type(tokenizer) is WordsTokenizer and not embedder:
            self._most_token_bytes = tokenizer.max_token_bytes

    @property
    def is_compiled(self) -> bool:
        return self._compiled is not None

    def warm_up(self) -> None:
        """Compile or load every kernel that making and numbering features can come to need."""
        vocabulary = Vocabulary(np.zeros(1, np.uint8), np.ones(1, np.uint32))
        vocabulary.number(words.tokenize(["é"], max_token_bytes=2), adds=np.ones(1, np.bool_))
        vocabulary.export(np.ones(1, np.bool_))
        if self._compiled:
            self._compiled(["a"], self.version)

    def one(self, document: Input) -> Chunk:
        """The chunk is good until this thread's next call, whose text may take over its arrays."""
        most_bytes = self._most_token_bytes
        if not (most_bytes and type(document) is str and len(document) < _LONGEST_KEPT):
            return next(self.of_inputs([document]).chunks)
        key = (document, most_bytes, self.version, self._idf_for_text)
        last = _of_thread.last
        if last.key != key:
            last.key = None  # in case of a Ctrl-C in between
            bags = words.tokenize_into(last.bags, document, most_bytes, self.version)
            last.chunk = Chunk(bags, self._idf_for_text)
            last.key = key
        return last.chunk

    def only(self, batch: Batch) -> Chunk:
        """Do the same for a batch of one."""
        if self._most_token_bytes and not batch.columns:
            return self.one(batch.texts[0])
        return next(self.of_batch(batch).chunks)

    def of_batch(self, batch: Batch) -> Features:
        def has_features(d: int) -> bool:
            return bool(self.only(batch.select([d])).bags.bounds[1])

        chunks = batch.prepared or self._of_texts(batch, self._chunk_characters)
        return Features(len(batch), iter(chunks), has_features)

    def prepare(self, batch: Batch) -> list[Chunk]:
        """Make a batch's chunks now, for another thread."""
        return list(self._of_texts(batch, _HANDED_OVER))

    def of_inputs(self, inputs: Sequence[Input]) -> Features:
        """Take texts and ready features, in any mixture."""
        if self.embedder and self.embedder.is_given:
            inputs = list(map(with_own_vector, inputs))
        if set(map(type, inputs)) == {str}:
            return self.of_batch(Batch(cast(Sequence[str], inputs)))
        for d, each in enumerate(inputs):
            if not isinstance(each, str | Document | Mapping):
                where = f" (document {d})" if len(inputs) > 1 else ""
                raise RecordError(
                    f"a document is a str or a dict of numbers, not {each!r:.40}{where}"
                )
        parts: list[Iterable[Chunk]] = []
        for are_mappings, group in groupby(inputs, lambda each: isinstance(each, Mapping)):
            run: list[Any] = list(group)
            if are_mappings:
                parts.append([self._of_mappings(run)])
            else:
                batch = batch_of(list(map(as_document, run)))
                parts.append(self._of_texts(batch, self._chunk_characters))

        def has_features(d: int) -> bool:
            return bool(self.one(inputs[d]).bags.bounds[1])

        return Features(len(inputs), chain.from_iterable(parts), has_features)

    def of_table(self, bags: Bags) -> Features:
        """Take features that the caller has weighed."""
        sizes = np.diff(bags.bounds)
        chunk = Chunk(bags, self._idf_for_others)
        return Features(len(sizes), iter([chunk]), lambda d: bool(sizes[d]))

    def _columns_of(self, batch: Batch) -> Iterable[Sequence[str]]:
        if self.version < FeatureVersion.UNACCENTED:
            return map(coarse, batch.columns)
        return batch.columns

    def _of_mappings(self, mappings: Sequence[Mapping[Any, Any]]) -> Chunk:
        return Chunk(bags_of_mappings(mappings), self._idf_for_others)

    def _of_texts(self, batch: Batch, chunk_characters: int) -> Iterable[Chunk]:
        """Whatever can fail does so in this call, before the first chunk is used."""
        texts = batch.texts
        columns = [dict.fromkeys(each, 1.0) for each in self._columns_of(batch)]
        tokenize_many = self._compiled
        if not tokenize_many:
            features = [self._tokenizer.tokenize(text) for text in texts]
            for d, own in enumerate(columns):
                features[d] = {**features[d], **own}
            return [Chunk(bags_of_mappings(features), self._idf_for_text)]

        def chunk_of(start: int, stop: int) -> Chunk:
            bags = tokenize_many(list(texts[start:stop]), self.version)
            if any(columns[start:stop]):
                bags = side_by_side(bags, bags_of_mappings(columns[start:stop]))
            return Chunk(bags, self._idf_for_text)

        pages = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts))) // chunk_characters
        cuts = [0, *(np.flatnonzero(np.diff(pages)) + 1).tolist(), len(texts)]
        return starmap(chunk_of, pairwise(cuts))


def as_document(text: str | Document) -> Document:
    return text if isinstance(text, Document) else Document("", text)
