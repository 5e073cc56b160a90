"""Pools the experts' log-probabilities, and corrects them from its own mistakes by AdaGrad."""

from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from streamborn.engines.dense.part import Part, Table
from streamborn.kernels.arrays import Array

N_EXPERTS = 3
# These keep any expert from having a veto.
_FLOOR = 1e-6
_MEMORY_FLOOR = 1e-3
_RATIO_FLOOR = 0.02
_WORDS_LEAD = 2.0
_TRUST_RATE = 0.2
_BIAS_RATE = 0.2
_CORRECTION_RATE = 1.0
_RUN_RATE = 1.0
_TRUST_WHEN_SORTED = np.array([2, 0.15, 0.3])
_LEANING_RATE = 0.001


class Pool(Part):
    """p = softmax(Σ w_e z_e + β + W x)"""

    prefix = "pool_"
    tables: ClassVar = {
        "trust": Table(np.float64, (N_EXPERTS,), 1 / N_EXPERTS),
        "trust_accumulators": Table(np.float64, (N_EXPERTS,), 1),
        "biases": Table(np.float64, ("classes",)),
        "corrections": Table(np.float32, ("classes", "length")),
        "accumulators": Table(np.float64, ("classes",), 1),
        "run_bonus": Table(np.float64),
        "run_accumulator": Table(np.float64, start=1),
    }
    trust: Array
    trust_accumulators: Array
    biases: Array
    corrections: Array
    accumulators: Array
    run_bonus: Array
    run_accumulator: Array

    def opinions(self, by_words: Array, by_means: Array, by_memory: Array) -> Array:
        return np.log(np.maximum([by_words, by_means, by_memory + _MEMORY_FLOOR], _FLOOR))

    def logits(self, opinions: Array, x: Array) -> Array:
        logits: Array = self.trust @ opinions + self.biases + self.corrections @ x
        return logits

    def probabilities(self, logits: Array) -> Array:
        return softmax(logits)

    def slopes(self, logits: Array, targets: Array, weight: float, last: int) -> Array:
        """The `last` label gets a learned bonus here, so that no vector is blamed for a run."""
        logits = logits.copy()
        logits[last] += self.run_bonus[0]
        slopes: Array = weight * (softmax(logits) - targets)
        self.run_bonus -= _RUN_RATE * _adagrad(self.run_accumulator, slopes[last])
        self.run_bonus.clip(min=0, out=self.run_bonus)
        return slopes

    def step(self, opinions: Array, x: Array, slopes: Array) -> None:
        self.trust -= _TRUST_RATE * _adagrad(self.trust_accumulators, opinions @ slopes)
        steps = _adagrad(self.accumulators, slopes)
        self.biases -= _BIAS_RATE * steps
        self.corrections -= np.outer((_CORRECTION_RATE * steps).astype(np.float32), x)

    def lean_on_words(self) -> None:
        """On sorted input neither the pool nor the hybrid steps. The hybrid then stays too modest,
        while it gets ever better."""
        self.trust += _LEANING_RATE * (_TRUST_WHEN_SORTED - self.trust)

    def fade(self, factor: float) -> None:
        """Steps grow longer again, so that the pool can follow a change."""
        for accumulators in (self.trust_accumulators, self.accumulators):
            accumulators += (1 - factor) * (1 - accumulators)


class SeveralLabelsPool(Pool):
    """p_k = sigmoid(Σ w_e z_ek + β_k + W_k x). Vectors speak for any class near their best."""

    def opinions(self, by_words: Array, by_means: Array, by_memory: Array) -> Array:
        ratios = [2 * each / (each.max() or 1) + _RATIO_FLOOR for each in (by_means, by_memory)]
        return np.vstack([_WORDS_LEAD * logit(by_words.clip(_FLOOR, 1 - _FLOOR)), np.log(ratios)])

    def probabilities(self, logits: Array) -> Array:
        probabilities: Array = expit(logits)
        return probabilities

    def slopes(self, logits: Array, targets: Array, weight: float, last: int) -> Array:
        slopes: Array = weight * (expit(logits) - targets)
        return slopes

    def lean_on_words(self) -> None:
        """With several labels the hybrid steps on sorted input too."""


def softmax(logits: Array) -> Array:
    shares: Array = np.exp(logits - logits.max())
    shares /= shares.sum()
    return shares


def _adagrad(accumulators: Array, slopes: Array) -> Array:
    accumulators += slopes**2
    steps: Array = slopes / np.sqrt(accumulators)
    return steps
