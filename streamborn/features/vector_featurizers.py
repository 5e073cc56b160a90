"""The featurizers of models that use vectors: beside the words, or in their place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from streamborn._errors import RecordError
from streamborn.features.bags import Bags, make_bags
from streamborn.features.embedding import Embedder
from streamborn.features.featurizer import Chunk, Features, Featurizer
from streamborn.features.mappings import bags_of_mappings, spell
from streamborn.kernels.arrays import Array
from streamborn.plugins import Batch

NO_TEXT = "(no text)"
_VECTORS_IN_A_CHUNK = 256
# Born's rule cannot tell x from -x. One more coordinate, which is always the same, mends that.
_CONSTANT = 0.25


class WordsAndTexts(Featurizer):
    """Its chunks also hold their documents, so that an engine can choose which to encode."""

    embedder: Embedder

    def _of_texts(self, batch: Batch, chunk_characters: int) -> Iterable[Chunk]:
        chunks = super()._of_texts(batch, chunk_characters)
        if self.embedder.is_given and batch.are_class_names:  # these have words, but no vectors
            return chunks
        self.embedder.check(batch)
        if self.embedder.is_given:
            chunks = self._with_a_word_each(batch, list(chunks))
        return _with_documents(chunks, batch)

    def _with_a_word_each(self, batch: Batch, chunks: list[Chunk]) -> list[Chunk]:
        """A document that has only its vector must count all the same."""
        sizes = [size for each in chunks for size in np.diff(each.bags.bounds)]
        if all(sizes):
            return chunks
        chunks = []
        for has_words, run in groupby(range(len(batch)), lambda d: sizes[d] > 0):
            rows = list(run)
            if has_words:
                chunks += super()._of_texts(batch.select(rows), self._chunk_characters)
            else:
                chunks.append(self._of_mappings([{NO_TEXT: 1}] * len(rows)))
        return chunks


def _with_documents(chunks: Iterable[Chunk], batch: Batch) -> Iterator[Chunk]:
    start = 0
    for chunk in chunks:
        stop = start + len(chunk.bags.bounds) - 1
        yield Chunk(chunk.bags, chunk.use_idf, batch.select(range(start, stop)))
        start = stop


class Coordinates(Featurizer):
    """A document's features are the coordinates of its vector, which go by their numbers."""

    embedder: Embedder

    def of_table(self, bags: Bags) -> Features:
        if len(bags.terms):
            raise RecordError('for a table of vectors, set the encoder to "given"')
        return super().of_table(bags)

    def _of_mappings(self, mappings: Sequence[Mapping[Any, Any]]) -> Chunk:
        raise RecordError(f"with an encoder, a document is a str, not {mappings[0]!r:.40}")

    def _of_texts(self, batch: Batch, chunk_characters: int) -> Iterable[Chunk]:
        self.embedder.check(batch)
        if batch.columns:
            raise RecordError("on vectors this model takes no columns, but the type semantic does")
        is_given = self.embedder.is_given
        has_vector = np.array([is_given or bool(text.strip()) for text in batch.texts], bool)
        if not has_vector.any():
            return [Chunk(bags_of_mappings([{}] * len(batch)), use_idf=False)]
        vectors = self.embedder.vectors(batch.select(np.flatnonzero(has_vector).tolist()))
        return self._chunks(vectors, np.concatenate([[0], np.cumsum(has_vector)]))

    @staticmethod
    def _chunks(vectors: Array, rows: Array) -> Iterator[Chunk]:
        """Document `d` has the vectors `rows[d]` up to `rows[d + 1]`, which is one or none."""
        width = vectors.shape[1] + 1
        octets, terms, _ = make_bags(list(map(spell, range(width))), np.ones(width), rows[:0])
        for start in range(0, len(rows) - 1, _VECTORS_IN_A_CHUNK):
            own = rows[start : start + _VECTORS_IN_A_CHUNK + 1]
            table = np.tile(terms, (own[-1] - own[0], 1))
            table["value"][:, :-1] = vectors[own[0] : own[-1]] * np.sqrt(1 - _CONSTANT**2)
            table["value"][:, -1] = _CONSTANT
            yield Chunk(Bags(octets, table.ravel(), (own - own[0]) * width), use_idf=False)
