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
    """Some documents' points, on the device."""

    words: Tensor  # the distinct ones
    places: Tensor  # by term: where its word is in `words`
    documents: Tensor
    starts: Tensor  # by document: its first term
    classes: Tensor
    values: Tensor  # by term
    weights: Tensor  # by document

    def sum_by_document(self, by_term: Tensor) -> Tensor:
        sums = by_term.new_zeros(len(self.starts), *by_term.shape[1:])
        return sums.index_add_(0, self.documents, by_term)

    def sum_by_word(self, by_term: Tensor) -> Tensor:
        sums = by_term.new_zeros(len(self.words), *by_term.shape[1:])
        return sums.index_add_(0, self.places, by_term)

    def times(self, by_word: Tensor) -> Tensor:
        """X M, for the matrix X of the points."""
        return embedding_bag(
            self.places, by_word, self.starts, mode="sum", per_sample_weights=self.values
        )

    def transposed_times(self, by_document: Tensor) -> Tensor:
        """Xᵀ M"""
        by_term = by_document.index_select(0, self.documents).mul_(self.values[:, None])
        return self.sum_by_word(by_term)


class DenseBatch(MiniBatch):
    """Its `values` are the matrix X itself, and it has no terms."""

    def times(self, by_word: Tensor) -> Tensor:
        return self.values @ by_word[: len(self.words)]

    def transposed_times(self, by_document: Tensor) -> Tensor:
        return self.values.T @ by_document


def upload(
    rows: Rows, device: torch.device, classes: Array = _NONE, weights: Array = _NONE
) -> MiniBatch:
    indices = [*np.unique(rows.words, return_inverse=True), rows.documents(), rows.bounds[:-1]]
    return MiniBatch(*_sent([*indices, classes], [rows.values, weights], device))


def upload_dense(
    rows: Rows, device: torch.device, classes: Array = _NONE, weights: Array = _NONE
) -> MiniBatch:
    """Each document has all the words in their order, or else none."""
    lengths = rows.lengths()
    values = np.zeros((len(lengths), lengths.max()))
    values[lengths > 0] = rows.values.reshape(-1, lengths.max())
    indices = [np.arange(lengths.max()), _NONE, _NONE, _NONE, classes]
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
