"""A mini-batch on the device."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from streamborn.features.lexicon import Rows
from streamborn.kernels.jit import Array

_NONE = np.zeros(0)


class MiniBatch(NamedTuple):
    """Some documents' points, on the device.

    Every sum is an `embedding_bag`, which adds in order. On a GPU, `index_add` would not.
    """

    words: Tensor  # the distinct ones
    places: Tensor  # by term: where its word is in `words`
    documents: Tensor
    starts: Tensor  # by document: its first term
    terms: Tensor  # in the order of their words
    word_starts: Tensor  # by word: where its terms begin among those
    classes: Tensor
    values: Tensor  # by term
    weights: Tensor  # by document

    def sum_by_document(self, by_term: Tensor) -> Tensor:
        terms = torch.arange(len(by_term), device=by_term.device)
        return embedding_bag(terms, by_term, self.starts, mode="sum")

    def sum_by_word(self, by_term: Tensor) -> Tensor:
        return embedding_bag(self.terms, by_term, self.word_starts, mode="sum")

    def times(self, by_word: Tensor) -> Tensor:
        """X M, for the matrix X of the points."""
        return embedding_bag(
            self.places, by_word, self.starts, mode="sum", per_sample_weights=self.values
        )

    def transposed_times(self, by_document: Tensor) -> Tensor:
        """Xᵀ M"""
        documents = self.documents.index_select(0, self.terms)
        values = self.values.index_select(0, self.terms)
        return embedding_bag(
            documents, by_document, self.word_starts, mode="sum", per_sample_weights=values
        )


class DenseBatch(MiniBatch):
    """Its `values` are the matrix X itself, and it has no terms."""

    def times(self, by_word: Tensor) -> Tensor:
        return self.values @ by_word[: len(self.words)]

    def transposed_times(self, by_document: Tensor) -> Tensor:
        return self.values.T @ by_document


def upload(
    rows: Rows, device: torch.device, classes: Array = _NONE, weights: Array = _NONE
) -> MiniBatch:
    terms = np.argsort(rows.words, kind="stable")
    in_order = rows.words[terms]
    is_first = np.diff(in_order, prepend=-1) != 0
    places = np.empty_like(terms)
    places[terms] = is_first.cumsum() - 1
    by_document = [in_order[is_first], places, rows.documents(), rows.bounds[:-1]]
    by_word = [terms, np.flatnonzero(is_first)]
    return MiniBatch(*_sent([*by_document, *by_word, classes], [rows.values, weights], device))


def upload_dense(
    rows: Rows, device: torch.device, classes: Array = _NONE, weights: Array = _NONE
) -> MiniBatch:
    """Each document has all the words in their order, or else none."""
    lengths = rows.lengths()
    values = np.zeros((len(lengths), lengths.max()))
    values[lengths > 0] = rows.values.reshape(-1, lengths.max())
    indices = [np.arange(lengths.max()), *[_NONE] * 5, classes]
    return DenseBatch(*_sent(indices, [values, weights], device))


def _sent(integers: list[Array], floats: list[Array], device: torch.device) -> list[Tensor]:
    """Send everything in one transfer, since each has a fixed cost on a GPU."""
    parts = [each.astype(np.int64) for each in integers]
    parts += [each.astype(np.float32) for each in floats]
    octets = np.concatenate([part.ravel().view(np.uint8) for part in parts])
    packed = torch.from_numpy(octets).to(device)
    ends = accumulate(part.nbytes for part in parts)
    return [
        packed[end - part.nbytes : end].view(getattr(torch, part.dtype.name)).view(part.shape)
        for part, end in zip(parts, ends, strict=True)
    ]
