"""A Born Layer that learns only what the Born classifier's own weights get wrong.

    A_k = c + α Σ_j x_j B_jk + Σ_j x_j W_jk        p_k ∝ (|A_k|² / Σ|A|² + 0.001)^g

`B` comes from running counts, and is good after one document of a class. Against the constant
reference `c`, a word's weight can lower an amplitude as well as raise it. `g` and `α` are learned.
"""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from streamborn.engines.torch.batch import MiniBatch
from streamborn.engines.torch.layer import Layer, amplitudes_of, bounded
from streamborn.kernels.arrays import Array, Layout, group_sums

_FIRST_SHARPNESS = 3.0
_FIRST_TRUST = 1.5
_SHARPNESS_RATE = 0.3  # of AdaGrad, on the logarithms
_TRUST_RATE = 0.1
_FIRST_SQUARE = 1e-4  # in AdaGrad's accumulators
_WIDEST_CHANGE = 4.0  # of a logarithm
_LEAST_SHARE = 1e-3
_TINY = 1e-30


class GuidedLayer(Layer):
    """On words, `B` is the Born classifier's. On vectors, it holds the mean of each class."""

    by_word = (*Layer.by_word, "counts")
    reference = 0.2

    def __init__(
        self,
        device: torch.device,
        lr: float,
        init_scale: float,
        seed: int,
        batch_size: int,
        on_vectors: bool,
    ) -> None:
        super().__init__(device, lr, "log", init_scale, seed)
        self._batch_size = batch_size
        self._on_vectors = on_vectors

    def layout(self, n_words: int, n_classes: int) -> Layout:
        return {
            **super().layout(n_words, n_classes),
            "counts": (np.float32, (n_words, n_classes)),
            "class_counts": (np.float32, (n_classes,)),
            "log_factors": (np.float32, (2,)),  # of the first `g`, and of the first `α`
            "factor_accumulators": (np.float32, (2,)),
        }

    def logits(self, batch: MiniBatch) -> Tensor:
        if self._on_vectors:  # a dense product rounds by the batch's size, and `g` magnifies that
            batch = batch._replace(values=batch.values.double())
        rows = self.rows("weights", batch).to(batch.values.dtype)
        return self._logits(amplitudes_of(batch, rows), self._guide(batch), self["log_factors"])

    def step(self, batch: MiniBatch) -> None:
        rows = self.rows("weights", batch)
        guide = self._guide(batch)
        is_own = batch.classes[:, None] == torch.arange(self.n_classes, device=self.device)
        targets = is_own * batch.weights[:, None]
        with torch.enable_grad():
            amplitudes = amplitudes_of(batch, rows).requires_grad_()
            factors = self["log_factors"].clone().requires_grad_()
            logits = self._logits(amplitudes, guide, factors)
            loss = -(targets * logits.log_softmax(1)).sum()
            slopes, factor_slopes = torch.autograd.grad(loss, [amplitudes, factors])
        self._adam(batch, rows, slopes)
        self._step_factors(bounded(factor_slopes))
        self._count(batch, targets * self._batch_size)

    def _logits(self, amplitudes: Tensor, guide: Tensor, log_factors: Tensor) -> Tensor:
        sharpness, trust = log_factors.exp().unbind()
        real = self.reference + _FIRST_TRUST * trust * guide + amplitudes[..., 0]
        intensities = real.square() + amplitudes[..., 1].square()
        shares = intensities / intensities.sum(1, keepdim=True).clamp(min=_TINY)
        return _FIRST_SHARPNESS * sharpness * (shares + _LEAST_SHARE).log()

    def _guide(self, batch: MiniBatch) -> Tensor:
        weights = self._born_weights(self.rows("counts", batch))
        return batch.times(weights.to(batch.values.dtype))

    def _born_weights(self, counts: Tensor) -> Tensor:
        means = counts / self["class_counts"].clamp(min=_TINY)
        if self._on_vectors:
            return means
        shares = means / means.sum(1, keepdim=True).clamp(min=_TINY)
        entropy = -(shares * shares.clamp(min=_TINY).log()).sum(1, keepdim=True)
        return (1 - entropy / math.log(max(self.n_classes, 2))).clamp(min=0) * means.sqrt()

    def _step_factors(self, slopes: Tensor) -> None:
        accumulators = self["factor_accumulators"].add_(slopes.square())
        steps = slopes / (accumulators + _FIRST_SQUARE).sqrt()
        steps[0] *= _SHARPNESS_RATE
        steps[1] *= _TRUST_RATE
        self["log_factors"].sub_(steps).clamp_(-_WIDEST_CHANGE, _WIDEST_CHANGE)

    def _count(self, batch: MiniBatch, targets: Tensor) -> None:
        if not self._on_vectors:  # a point's coordinates are the roots of its words' shares
            batch = batch._replace(values=batch.values.square())
        self.put(batch, counts=self.rows("counts", batch) + batch.transposed_times(targets))
        self["class_counts"].add_(targets.sum(0))

    def regrouped(self, arrays: Mapping[str, Array], groups: Array) -> dict[str, Array]:
        """Against a reference, the weights of a merged class are a mean, and not a sum."""
        counts = arrays["class_counts"]
        totals = group_sums(counts, groups)
        shares = counts / np.maximum(totals[groups], np.float32(_TINY))
        shares[groups < 0] = 0
        weighed = {name: arrays[name] * shares[:, None] for name in ("weights", "first_moments")}
        by_word = np.ascontiguousarray(group_sums(arrays["counts"].T, groups).T)
        return super().regrouped(weighed, groups) | {"counts": by_word, "class_counts": totals}

    def weights(self, words: Tensor, k: int) -> Tensor:
        trust = _FIRST_TRUST * self["log_factors"][1].exp()
        return super().weights(words, k) + trust * self._born_weights(self["counts"][words])[:, k]
