"""Riemannian SGD on unit normals, at a cost that does not depend on the vocabulary.

A normal's coordinate is its stored value times one of two scales, chosen by its sign. Rescaling all
the words outside a batch is then a change to two numbers.
"""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from streamborn.engines.torch import devices
from streamborn.engines.torch.batch import MiniBatch
from streamborn.engines.torch.geometry import ambient_margin, exact_margin, project, retract
from streamborn.engines.torch.parameters import Parameters
from streamborn.kernels.arrays import Layout, group_sums
from streamborn.kernels.jit import Array

_INITIAL_THETA = 10.0
_THETA_RATE = 0.1
_TINY = 1e-30
_MOST_SHRINKAGE = 0.9  # of a part in one step; at 1 it would change sign
_SCALE_RANGE = 2.0**10  # beyond it, the running sums would lose precision


class Normals(Parameters):
    """Two classes share one normal: the second's is its opposite."""

    idf_power = 1
    by_word = ("normals",)

    def __init__(self, device: torch.device, lr: float, margin: str, seed: int) -> None:
        super().__init__(device)
        self._lr = lr
        self._seed = seed
        self._margin = exact_margin if margin == "exact" else ambient_margin

    def layout(self, n_words: int, n_classes: int) -> Layout:
        n = _normals_for(n_classes)
        return {
            "normals": (np.float32, (n_words, n)),
            "scales": (np.float64, (2, n)),  # of the positive part, and of the negative one
            "squares": (np.float64, (2, n)),  # the sums of each part's stored values, squared
            "accumulators": (np.float64, (n,)),
            "log_theta": (np.float64, (1,)),  # less that of the initial θ
            "theta_accumulator": (np.float64, (1,)),
        }

    def start_new(self, batch: MiniBatch, old_words: int, old_classes: int) -> None:
        first = _normals_for(old_classes)
        if old_classes == 2 and self.n_classes > 2:
            self["normals"][:, 1] = -self["normals"][:, 0]
            for name in ("scales", "squares"):
                self[name][:, 1] = self[name][:, 0].flip(0)
            self["accumulators"][:2] = self["accumulators"][0] / 4  # each has half the gradient
            first = 2
        classes = range(first, _normals_for(self.n_classes))
        if classes:
            direction = torch.special.ndtri(self.draw(self._seed, batch.words, classes))
            direction *= direction.square().sum(0).rsqrt()
            self["normals"][:, first:].index_copy_(0, batch.words, direction)
            self["scales"][:, first:] = 1
            self["squares"][:, first:] = _squares(direction)

    def logits(self, batch: MiniBatch) -> Tensor:
        return self._logits(self._margin(batch, self._gather(batch)[0]).distance)

    def _logits(self, distance: Tensor) -> Tensor:
        logits = (self["log_theta"] + math.log(_INITIAL_THETA)).exp().to(distance.dtype) * distance
        return torch.cat([logits, -logits], 1) if self.n_classes == 2 else logits

    def step(self, batch: MiniBatch) -> None:
        u, outside = self._gather(batch)
        margin = self._margin(batch, u)
        logits = self._logits(margin.distance)
        is_right = batch.classes[:, None] == torch.arange(self.n_classes, device=self.device)
        errors = (logits.softmax(1) - is_right.to(u.dtype)) * batch.weights[:, None]
        # By distance. The factor θ is left out, since AdaGrad sets each step's length anyway.
        slopes = errors[:, :1] - errors[:, 1:] if self.n_classes == 2 else errors

        gradient, parts = margin.gradient(u, slopes)
        tangent = project(u, gradient)
        shrinkage = parts - (u * gradient).sum(0)
        rate = self._lr * _adagrad(self["accumulators"], tangent.double().square().sum(0))
        rate = rate.minimum(_MOST_SHRINKAGE / shrinkage.amax(0).clamp(min=_TINY)).to(u.dtype)
        self._scatter(batch, u, retract(u, -rate * tangent), outside)

        slope = (errors * logits).sum().double()
        self["log_theta"].sub_(_THETA_RATE * _adagrad(self["theta_accumulator"], slope**2) * slope)

    def _gather(self, batch: MiniBatch) -> tuple[Tensor, Tensor]:
        """Return the normals in the batch's basis, and the `squares` of the other words."""
        stored = self.rows("normals", batch)
        scales = self["scales"]
        outside = (self["squares"] - _squares(stored)).clamp(min=0)
        positive, negative = (scales * outside.sqrt()).to(stored.dtype)
        return torch.cat([_scaled(stored, scales), positive[None], -negative[None]]), outside

    def _scatter(self, batch: MiniBatch, old: Tensor, new: Tensor, outside: Tensor) -> None:
        scales = self["scales"]
        scales *= torch.where(old[-2:].abs() > _TINY, new[-2:].double() / old[-2:], 1)
        stored = _scaled(new[:-2], scales.reciprocal())
        self.put(batch, normals=stored)
        self["squares"].copy_(outside + _squares(stored))
        is_extreme = (scales.log().abs() > math.log(_SCALE_RANGE)).any(0)
        if devices.any_of(is_extreme):
            self._fold_scales(is_extreme.nonzero()[:, 0])

    def _fold_scales(self, columns: Tensor) -> None:
        stored = _scaled(self["normals"][:, columns], self["scales"][:, columns])
        self["normals"][:, columns] = stored
        self["scales"][:, columns] = 1
        self["squares"][:, columns] = _squares(stored)

    def of_words(self, arrays: Mapping[str, Array], is_kept: Array) -> dict[str, Array]:
        """Also bring each normal back to unit length."""
        kept = super().of_words(arrays, is_kept)
        return kept | _as_stored(_normals_in(kept))

    def regrouped(self, arrays: Mapping[str, Array], groups: Array) -> dict[str, Array]:
        normals = _normals_in(arrays).numpy().T
        accumulators = arrays["accumulators"]
        if len(groups) == 2:
            normals = np.concatenate([normals, -normals])
            accumulators = accumulators.repeat(2)
        normals = group_sums(normals, groups)
        accumulators = group_sums(accumulators, groups)
        if len(normals) == 2:
            normals = normals[:1] - normals[1:]
            accumulators = accumulators.sum(keepdims=True)
        return _as_stored(torch.from_numpy(normals.T.copy())) | {"accumulators": accumulators}

    def weights(self, words: Tensor, k: int) -> Tensor:
        if self.n_classes == 2 and k == 1:
            return -self.weights(words, 0)
        return _scaled(self["normals"][words, k], self["scales"][:, k])


def _normals_in(arrays: Mapping[str, Array]) -> Tensor:
    return _scaled(*(torch.tensor(arrays[name], device="cpu") for name in ("normals", "scales")))


def _as_stored(normals: Tensor) -> dict[str, Array]:
    normals /= _squares(normals).sum(0).clamp(min=_TINY).sqrt()
    squares = _squares(normals).numpy()
    return {"normals": normals.numpy(), "scales": np.ones_like(squares), "squares": squares}


def _normals_for(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def _scaled(values: Tensor, scales: Tensor) -> Tensor:
    positive, negative = scales.to(values.dtype).unbind()
    return (values.clamp(min=0) * positive).addcmul_(values.clamp(max=0), negative)


def _squares(values: Tensor) -> Tensor:
    values = values.double()
    return torch.stack([values.clamp(min=0).square_().sum(0), values.clamp(max=0).square_().sum(0)])


def _adagrad(accumulator: Tensor, square: Tensor) -> Tensor:
    return accumulator.add_(square).clamp(min=_TINY).rsqrt()
