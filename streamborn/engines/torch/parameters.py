"""What a model that learns in mini-batches must provide, and the pieces to build one from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from streamborn.engines.torch.batch import MiniBatch
from streamborn.engines.torch.devices import growth
from streamborn.kernels.arrays import Layout
from streamborn.kernels.jit import Array

_LOW_32 = 0xFFFFFFFF
_COPIED_AT_ONCE = 1 << 20  # numbers


class Parameters(ABC):
    """A model's weights and its optimiser's state, all on one device."""

    idf_power: ClassVar[float]
    by_word: ClassVar[tuple[str, ...]]  # the tensors that have a row for each
    reference: ClassVar[float] = 0  # the part of every amplitude that comes from no word

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.n_words = self.n_classes = 0
        self.tensors: dict[str, Tensor] = {}  # some have spare room

    @abstractmethod
    def layout(self, n_words: int, n_classes: int) -> Layout:
        """Give each tensor's type and shape. The names are part of the model file's format."""

    @abstractmethod
    def start_new(self, batch: MiniBatch, old_words: int, old_classes: int) -> None:
        """Give values to the words and classes that this batch has brought. They hold zeros."""

    @abstractmethod
    def step(self, batch: MiniBatch) -> None:
        """Learn from the batch, touching only the rows of its words."""

    @abstractmethod
    def logits(self, batch: MiniBatch) -> Tensor:
        """Score each document for each class."""

    @abstractmethod
    def weights(self, words: Tensor, k: int) -> Tensor:
        """Give some words' weights for a class, real or complex."""

    @abstractmethod
    def regrouped(self, arrays: Mapping[str, Array], groups: Array) -> dict[str, Array]:
        """Give those arrays that change if each class `k` becomes class `groups[k]`."""

    def of_words(self, arrays: Mapping[str, Array], is_kept: Array) -> dict[str, Array]:
        """Leave some words out of what `arrays` gave."""
        return {
            name: each[is_kept] if name in self.by_word else each for name, each in arrays.items()
        }

    def __getitem__(self, name: str) -> Tensor:
        """View the part of a tensor that is in use."""
        return self.tensors[name][_within(self._shapes[name])]

    def rows(self, name: str, batch: MiniBatch) -> Tensor:
        """Copy the rows of a batch's words. Selecting from a view would copy the whole table."""
        rows = self.tensors[name].index_select(0, batch.words)
        return rows[(slice(None), *_within(self._shapes[name][1:]))].contiguous()

    def put(self, batch: MiniBatch, **rows: Tensor) -> None:
        for name, values in rows.items():
            self[name].index_copy_(0, batch.words, values)

    def load(self, arrays: Mapping[str, Array], n_words: int, n_classes: int) -> None:
        self.tensors = {
            name: torch.tensor(each, device=self.device) for name, each in arrays.items()
        }
        self._set_size(n_words, n_classes)

    def arrays(self) -> dict[str, Array]:
        """Copy in blocks, because a view with gaps is first made whole on its own device."""
        copies = {
            name: torch.empty_like(self[name], device="cpu", memory_format=torch.contiguous_format)
            for name in self.tensors
        }
        for name, copy in copies.items():
            rows = max(_COPIED_AT_ONCE // max(copy[:1].numel(), 1), 1)
            for target, source in zip(copy.split(rows), self[name].split(rows), strict=True):
                target.copy_(source)
        return {name: copy.numpy() for name, copy in copies.items()}

    def reserve(self, n_words: int, n_classes: int) -> None:
        """Make room, which is the one thing in a step that can fail."""
        for name, (_, shape) in self.layout(n_words, n_classes).items():
            tensor = self.tensors[name]
            if any(needed > has for needed, has in zip(shape, tensor.shape, strict=True)):
                factors = (*growth(self.device), 1)
                room = [
                    has if needed <= has else max(needed, int(factor * has))
                    for needed, has, factor in zip(shape, tensor.shape, factors, strict=False)
                ]
                larger = tensor.new_empty(room)
                larger[_within(self._shapes[name])] = self[name]
                self.tensors[name] = larger

    def grow(self, batch: MiniBatch, n_words: int, n_classes: int) -> None:
        old_words = self.n_words
        old_classes = self.n_classes
        old_shapes = self._shapes
        if (n_words, n_classes) == (old_words, old_classes):
            return
        self._set_size(n_words, n_classes)
        for name, old_shape in old_shapes.items():
            for axis, length in enumerate(old_shape):
                self[name].narrow(axis, length, self._shapes[name][axis] - length).zero_()
        self.start_new(batch, old_words, old_classes)

    def draw(self, seed: int, words: Tensor, classes: range) -> Tensor:
        """Give each word and class its own number in (0, 1), the same on every device."""
        columns = torch.arange(classes.start, classes.stop, device=self.device)
        bits: Tensor = _mixed(_mixed(words + _mixed(seed))[:, None] + _mixed(columns))
        return ((bits >> 9).float() + 0.5) / 2**23

    def _set_size(self, n_words: int, n_classes: int) -> None:
        self.n_words = n_words
        self.n_classes = n_classes
        self._shapes = {name: shape for name, (_, shape) in self.layout(n_words, n_classes).items()}


def _within(shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(map(slice, shape))


def _mixed(bits: Any) -> Any:
    """Hash 32 bits. The multipliers have 31, so that no product overflows an int64."""
    bits = (bits + 0x9E3779B9) & _LOW_32
    for multiplier in (0x21F0AAAD, 0x735A2D97):
        bits = (bits ^ bits >> 15) * multiplier & _LOW_32
    return bits ^ bits >> 15
