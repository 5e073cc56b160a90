"""The paper's Born Layer over a growing vocabulary, with Adam on only the rows of a batch."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from streamborn.engines.torch.batch import MiniBatch
from streamborn.engines.torch.parameters import Parameters
from streamborn.kernels.arrays import Layout, group_sums
from streamborn.kernels.jit import Array
from streamborn.nn import _born_rule

# A row's steps can be far apart in time, so long momentum would be stale.
_FIRST_DECAY = 0.5
_SECOND_DECAY = 0.999
_EPSILON = 1e-8
_LEAST_PROBABILITY = 1e-9
_LARGEST_GRADIENT = 1e12  # a row's sum of squares is then still a float32


class Layer(Parameters):
    """The Born Layer's complex weights, and their Adam step."""

    idf_power = 2
    by_word: ClassVar[tuple[str, ...]] = (
        "weights",
        "first_moments",
        "second_moments",
        "word_steps",
    )

    def __init__(
        self, device: torch.device, lr: float, loss: str, init_scale: float, seed: int
    ) -> None:
        super().__init__(device)
        self._lr = lr
        self._loss = loss
        self._init_scale = init_scale
        self._seed = seed

    def layout(self, n_words: int, n_classes: int) -> Layout:
        table = np.float32, (n_words, n_classes, 2)  # real and imaginary parts
        return {
            "weights": table,
            "first_moments": table,
            "second_moments": (np.float32, (n_words,)),
            "word_steps": (np.int64, (n_words,)),
        }

    def start_new(self, batch: MiniBatch, old_words: int, old_classes: int) -> None:
        self._randomise(range(old_words), range(old_classes, self.n_classes))
        self._randomise(range(old_words, self.n_words), range(self.n_classes))

    def _randomise(self, words: range, classes: range) -> None:
        if words and classes:
            numbers = torch.arange(words.start, words.stop, device=self.device)
            phases = 2 * math.pi * self.draw(self._seed, numbers, classes)
            block = self["weights"][words.start : words.stop, classes.start : classes.stop]
            block.copy_(self._init_scale * torch.stack([phases.cos(), phases.sin()], -1))

    def logits(self, batch: MiniBatch) -> Tensor:
        probabilities = _probabilities(amplitudes_of(batch, self.rows("weights", batch)))
        return probabilities.log()

    def step(self, batch: MiniBatch) -> None:
        rows = self.rows("weights", batch)
        with torch.enable_grad():
            amplitudes = amplitudes_of(batch, rows).requires_grad_()
            losses = self._losses(_probabilities(amplitudes), batch.classes)
            (slopes,) = torch.autograd.grad(losses, amplitudes, batch.weights)
        self._adam(batch, rows, slopes)

    def _losses(self, probabilities: Tensor, classes: Tensor) -> Tensor:
        right = probabilities.gather(1, classes[:, None])[:, 0]
        # The L1 distance to the one-hot label is twice the probability of being wrong.
        return 2 * (1 - right) if self._loss == "l1" else -(right + _LEAST_PROBABILITY).log()

    def _adam(self, batch: MiniBatch, rows: Tensor, slopes: Tensor) -> None:
        """A row has one second moment, so its step is `lr` long whatever its phases and classes.

        It also has its own clock, as if the steps without its word had not happened.
        """
        gradient = batch.transposed_times(bounded(slopes).flatten(1)).view_as(rows)
        steps = self.rows("word_steps", batch) + 1
        square = gradient.square().sum((1, 2))
        first = self.rows("first_moments", batch).lerp_(gradient, 1 - _FIRST_DECAY)
        second = self.rows("second_moments", batch).lerp_(square, 1 - _SECOND_DECAY)
        spread = (second / (1 - _SECOND_DECAY ** steps.float())).sqrt() + _EPSILON
        rates = self._lr / (spread * (1 - _FIRST_DECAY ** steps.float()))
        rows.addcmul_(first, rates[:, None, None], value=-1)
        self.put(batch, weights=rows, first_moments=first, second_moments=second, word_steps=steps)

    def regrouped(self, arrays: Mapping[str, Array], groups: Array) -> dict[str, Array]:
        """A document has little amplitude for other classes than its own, so theirs can add."""
        sums = {
            n: group_sums(arrays[n].swapaxes(0, 1), groups) for n in ("weights", "first_moments")
        }
        return {name: np.ascontiguousarray(each.swapaxes(0, 1)) for name, each in sums.items()}

    def weights(self, words: Tensor, k: int) -> Tensor:
        return torch.view_as_complex(self["weights"][words, k])


def warm_start(born_weights: Array) -> dict[str, Array]:
    """Scale a Born classifier's weights to the mean 1 / √S, with a fresh optimiser."""
    weights = np.zeros((*born_weights.shape, 2), np.float32)
    mean = born_weights.sum() / max(born_weights.size, 1)
    if mean:
        weights[..., 0] = born_weights / (mean * math.sqrt(len(born_weights)))
    return {
        "weights": weights,
        "first_moments": np.zeros_like(weights),
        "second_moments": np.zeros(len(weights), np.float32),
        "word_steps": np.zeros(len(weights), np.int64),
    }


def bounded(slopes: Tensor) -> Tensor:
    return slopes.nan_to_num().clamp(-_LARGEST_GRADIENT, _LARGEST_GRADIENT)


def amplitudes_of(batch: MiniBatch, rows: Tensor) -> Tensor:
    return batch.times(rows.flatten(1)).view(-1, *rows.shape[1:])


def _probabilities(amplitudes: Tensor) -> Tensor:
    return _born_rule(amplitudes[..., 0], amplitudes[..., 1])
