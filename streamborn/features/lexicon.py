"""Documents as rows of word numbers, for estimators that keep a table with a row for each word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamborn.features.featurizer import Chunk
from streamborn.features.vocabulary import UNKNOWN, Vocabulary
from streamborn.kernels.arrays import with_room
from streamborn.kernels.jit import Array


class Rows(NamedTuple):
    """Document `d` has `values` for the `words[bounds[d]:bounds[d + 1]]`."""

    words: Array
    values: Array
    bounds: Array
    use_idf: Array  # by document

    @staticmethod
    def joined(parts: "Sequence[Rows]") -> "Rows":
        def all_of(arrays: list[Array], dtype: type) -> Array:
            return np.concatenate([np.zeros(0, dtype), *arrays])

        return Rows(
            all_of([part.words for part in parts], np.int64),
            all_of([part.values for part in parts], np.float64),
            _bounds(all_of([part.lengths() for part in parts], np.int64)),
            all_of([part.use_idf for part in parts], np.bool_),
        )

    def lengths(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    def documents(self) -> Array:
        """List the document of each term."""
        return np.repeat(np.arange(len(self.use_idf)), self.lengths())

    def chosen(self, documents: Array) -> "Rows":
        lengths = self.lengths()[documents]
        bounds = _bounds(lengths)
        terms = np.repeat(self.bounds[documents] - bounds[:-1], lengths) + np.arange(bounds[-1])
        return Rows(self.words[terms], self.values[terms], bounds, self.use_idf[documents])

    def where(self, is_kept: Array) -> "Rows":
        """Keep only some terms."""
        bounds = _bounds(is_kept)[self.bounds]
        return Rows(self.words[is_kept], self.values[is_kept], bounds, self.use_idf)


def _bounds(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)])


class Lexicon:
    """A word gets its number when it is first queued, and is known once it has been counted."""

    def __init__(self, vocabulary: Vocabulary, frequencies: Array, n_documents: int) -> None:
        self.vocabulary = vocabulary
        self.n_known = len(frequencies)
        self.n_documents = n_documents
        self._frequencies = with_room(np.array(frequencies), 1)

    @property
    def frequencies(self) -> Array:
        return self._frequencies[: self.n_known]

    def rows(self, chunk: Chunk, first: int, adds: Array) -> Rows:
        """Number the documents from `first` on. `adds` says of each whether to add its words."""
        bags = chunk.bags.part(first, first + len(adds))
        words, values = self.vocabulary.number(bags, adds)
        return Rows(words, values, bags.bounds - bags.bounds[0], np.full(len(adds), chunk.use_idf))

    def count(self, rows: Rows) -> None:
        self.n_known = max(self.n_known, int(rows.words.max()) + 1)
        self._frequencies = with_room(self._frequencies, self.n_known)
        np.add.at(self._frequencies, rows.words, 1)
        self.n_documents += len(rows.use_idf)

    def signed_points(self, rows: Rows) -> Rows:
        """Do as `points` does, for vectors that need only be given the length 1."""
        documents = rows.documents()
        lengths = np.sqrt(np.bincount(documents, rows.values**2))
        return rows._replace(values=rows.values / lengths[documents]).where(self._is_known(rows))

    def _is_known(self, rows: Rows) -> Array:
        is_known: Array = (rows.words != UNKNOWN) & (rows.words < self.n_known)
        return is_known

    def points(self, rows: Rows, idf_power: float) -> Rows:
        """Map documents to the positive unit sphere, and keep the coordinates of known words."""
        is_known = self._is_known(rows)
        documents = rows.documents()
        values = rows.values
        if rows.use_idf.any():
            frequencies = self._frequencies[rows.words * is_known] * is_known
            idf = 1 + np.log((1 + self.n_documents) / (1 + frequencies))
            values = np.where(rows.use_idf[documents], values * idf**idf_power, values)
        shares = values / np.bincount(documents, values)[documents]
        return rows._replace(values=np.sqrt(shares)).where(is_known)
