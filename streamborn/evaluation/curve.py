"""The chance that a guess is right, as a logistic curve of the two best probabilities."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from streamborn.kernels.arrays import Array

# The terms are a constant, the logits of the two probabilities, and whether the queue picked the
# document as a hard one. The queue leaves out the neighbours of what it has picked, so a model that
# lacks such a label does worse on it than its probabilities say. The random checks show how much.
_PRIOR_MEANS = np.array([0, 1, 0, -0.5])
_PRIOR_DEVIATIONS = np.array([1.5, 0.6, 0.6, 0.25])
_SUREST = 0.999
_DEVIATIONS = 1.645  # on each side of a 90% range
_MISFIT = 0.15  # the error of the curve's own shape, in logits


class Share(NamedTuple):
    """An estimate, and a range that holds the truth about nine times in ten."""

    value: float
    low: float
    high: float


class Curve:
    """Each row of `probabilities` has a document's best and second best."""

    def __init__(self, probabilities: Array, were_picked: Array, were_right: Array) -> None:
        terms = _terms(probabilities, were_picked)
        precisions = _PRIOR_DEVIATIONS**-2.0

        def loss_and_gradient(weights: Array) -> tuple[float, Array]:
            logits = terms @ weights
            distance = weights - _PRIOR_MEANS
            loss = np.logaddexp(0, logits).sum() - logits @ were_right
            gradient = terms.T @ (expit(logits) - were_right)
            return loss + precisions @ distance**2 / 2, gradient + precisions * distance

        self._weights = minimize(loss_and_gradient, _PRIOR_MEANS, jac=True).x
        self.fitted: Array = expit(terms @ self._weights)
        information = terms.T @ (terms * _variances(self.fitted)[:, None])
        self._covariance = np.linalg.inv(information + np.diag(precisions))

    def chances(self, probabilities: Array) -> Array:
        """Give those of documents that were not picked."""
        return np.asarray(expit(_terms(probabilities) @ self._weights))

    def share_right(self, probabilities: Array, population: int) -> Share:
        """Estimate it for so many documents, of which these are a random sample."""
        chances = self.chances(probabilities)
        variances = _variances(chances)
        gradient = variances @ _terms(probabilities) / len(chances)
        of_the_curve = gradient @ self._covariance @ gradient + (_MISFIT * variances.mean()) ** 2
        of_the_sample = chances.var() * max(1 / len(chances) - 1 / population, 0)
        of_luck = variances.mean() / population
        return share_around(float(chances.mean()), of_the_curve + of_the_sample + of_luck)


def counted_share(were_right: Array) -> Share:
    """Give the share of a fair sample, with Wilson's range."""
    n = len(were_right)
    share = float(were_right.mean())
    square = _DEVIATIONS**2
    middle = (n * share + square / 2) / (n + square)
    half = _DEVIATIONS * float(np.sqrt(n * share * (1 - share) + square / 4)) / (n + square)
    return Share(share, max(middle - half, 0), min(middle + half, 1))


def share_around(value: float, variance: float) -> Share:
    """The range is even in logits, so that it stays between 0 and 1."""
    half = _DEVIATIONS * np.sqrt(variance) / (value * (1 - value))
    return Share(value, float(expit(logit(value) - half)), float(expit(logit(value) + half)))


def _terms(probabilities: Array, were_picked: Array | None = None) -> Array:
    n = len(probabilities)
    logits = logit(probabilities.clip(1 - _SUREST, _SUREST))
    return np.column_stack(
        [np.ones(n), logits, np.zeros(n) if were_picked is None else were_picked]
    )


def _variances(chances: Array) -> Array:
    return np.asarray(chances * (1 - chances))
