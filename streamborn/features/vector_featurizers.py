"""The featurizers of models that use vectors: beside the words, or in their place."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from streamborn._errors import RecordError, SettingsError
from streamborn.features.bags import Bags, make_bags
from streamborn.features.embedding import Embedder
from streamborn.features.featurizer import Chunk, Featurizer, Input
from streamborn.features.mappings import spell
from streamborn.kernels.arrays import Array

NO_TEXT = "(no text)"
_VECTORS_IN_A_CHUNK = 256
# Born's rule cannot tell x from -x. One more coordinate, which is always the same, mends that.
_CONSTANT = 0.25


class WordsAndTexts(Featurizer):
    """Its chunks also hold their documents, so that an engine can choose which to encode."""

    embedder: Embedder

    def _many(self, documents: Sequence[Input]) -> Iterator[Chunk]:
        worded = documents
        if self.embedder.is_given:  # a document with no word must count all the same
            sizes = [size for each in super()._many(worded) for size in np.diff(each.bags.bounds)]
            pairs = zip(documents, sizes, strict=True)
            worded = [document if size else {NO_TEXT: 1} for document, size in pairs]
        return self._with_texts(super()._many(worded), documents)

    @staticmethod
    def _with_texts(chunks: Iterator[Chunk], documents: Sequence[Any]) -> Iterator[Chunk]:
        stop = 0
        for chunk in chunks:
            start, stop = stop, stop + len(chunk.bags.bounds) - 1
            yield chunk._replace(texts=documents[start:stop] if _is_text(documents, start) else ())


def _is_text(documents: Sequence[Any], d: int) -> bool:
    return d < len(documents) and isinstance(documents[d], str)


class Coordinates(Featurizer):
    """A document's features are the coordinates of its vector, which go by their numbers."""

    embedder: Embedder

    def _many(self, documents: Sequence[Input]) -> Iterator[Chunk]:
        texts: Sequence[Any] = documents
        if others := [each for each in texts if not isinstance(each, str)]:
            raise RecordError(f"with an encoder, a document is a str, not {others[0]!r:.40}")
        if any(getattr(each, "columns", ()) for each in texts):
            raise SettingsError(
                "on vectors this model takes no columns, but the type semantic does"
            )
        has_vector = np.array([self.embedder.is_given or bool(t.strip()) for t in texts], bool)
        if not has_vector.any():
            return super()._many([{}] * len(texts))
        vectors = self.embedder.vectors(list(compress(texts, has_vector)))
        return self._chunks(vectors, np.concatenate([[0], np.cumsum(has_vector)]))

    def weighed(self, bags: Bags) -> Chunk:
        if len(bags.terms):
            raise RecordError('for a table of vectors, set the encoder to "given"')
        return Chunk(bags, use_idf=False)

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
