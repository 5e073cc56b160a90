"""A mini-batch on the device."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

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


def upload(
    rows: Rows, device: torch.device, classes: Array = _NONE, weights: Array = _NONE
) -> MiniBatch:
    """Send everything in one transfer, since each has a fixed cost on a GPU."""
    indices = [*np.unique(rows.words, return_inverse=True), rows.documents(), rows.bounds[:-1]]
    parts = [each.astype(np.int64) for each in (*indices, classes)]
    parts += [each.astype(np.float32) for each in (rows.values, weights)]
    packed = torch.from_numpy(np.concatenate([part.view(np.uint8) for part in parts])).to(device)
    ends = accumulate(part.nbytes for part in parts)
    return MiniBatch._make(
        packed[end - part.nbytes : end].view(getattr(torch, part.dtype.name))
        for part, end in zip(parts, ends, strict=True)
    )
