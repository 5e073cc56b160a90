"""Class means under one shared covariance: linear discriminant analysis, from running sums."""

from typing import ClassVar

import numpy as np
from scipy.linalg.blas import dger

from streamborn.engines.dense.part import Part, Table
from streamborn.engines.dense.pool import softmax
from streamborn.kernels.arrays import Array

_RIDGE = 0.5
_SHARPNESS = 0.5  # real vectors are not Gaussian, so the plain logits are too sure
_MOST_BETWEEN_INVERSIONS = 256
_GROWTH_BETWEEN_INVERSIONS = 1 / 16
_QUICK_LENGTH = 512  # inverting for longer vectors takes more time than encoding one
_NEGLIGIBLE = 1e-9  # of a weight, as what rounding leaves of it


class ClassMeans(Part):
    """A step costs one pass over the covariance. Its inverse is renewed only now and then."""

    prefix = "means_"
    tables: ClassVar = {
        "weights": Table(np.float64, ("classes",), adds=True),
        "centres": Table(np.float64, ("classes", "length")),
        "scatter": Table(np.float64, ("length", "length")),  # within the classes
        "precision": Table(np.float32, ("length", "length")),
        "normals": Table(np.float32, ("classes", "length")),
        "offsets": Table(np.float64, ("classes",)),
        "steps": Table(np.int64),
        "next_inversion": Table(np.int64),
    }
    weights: Array
    centres: Array
    scatter: Array
    precision: Array
    normals: Array
    offsets: Array
    steps: Array
    next_inversion: Array

    def probabilities(self, x: Array) -> Array:
        self.invert_if_due()
        if not self.weights.any():
            return np.zeros(len(self.weights))
        logits = np.where(self.weights > 0, _SHARPNESS * (self.normals @ x - self.offsets), -np.inf)
        return softmax(logits)

    def nearest_cosine(self, x: Array) -> float:
        """Give the cosine to the nearest class mean, seen from the middle of them, and whitened."""
        is_live = self.weights > 0
        if is_live.sum() < 2:
            return 1.0
        centres = self.centres[is_live]
        middle = centres.mean(0)
        normals = self.normals[is_live]
        normals = normals - normals.mean(0)
        offset = (x - middle).astype(np.float32)
        squares = np.einsum("kd,kd->k", normals, centres - middle) * (
            offset @ self.precision @ offset
        )
        cosines = normals @ offset / np.sqrt(np.maximum(squares, _NEGLIGIBLE))
        return float(np.clip(cosines.max(), 0, 1))

    def add(self, x: Array, k: int, weight: float) -> None:
        self._move(x, k, weight)
        self._aim(k)
        self.steps += 1

    def subtract(self, x: Array, k: int, weight: float) -> None:
        """The inverse holds a trace of the vector too, so it is renewed before the next use."""
        if self.weights[k] - weight > _NEGLIGIBLE * weight:
            self._move(x, k, -weight)
        else:
            self.weights[k] = self.centres[k] = 0
        self.next_inversion[0] = 0

    def regroup(self, groups: Array, weights: Array) -> None:
        """What lay between the merged classes now lies within one."""
        stays = groups >= 0
        centres = self.centres
        super().regroup(groups, weights)
        offsets = centres[stays] - self.centres[groups[stays]]
        self.scatter += offsets.T @ (offsets * weights[stays, None])
        self.next_inversion[0] = 0

    def fade(self, factor: float) -> None:
        self.weights *= factor
        self.scatter *= factor

    def _move(self, x: Array, k: int, weight: float) -> None:
        """Welford's update, which a negative weight undoes."""
        offset = x - self.centres[k]
        before = self.weights[k]
        self.weights[k] += weight
        share = weight / self.weights[k]
        self.centres[k] += share * offset
        dger(share * before, offset, offset, a=self.scatter.T, overwrite_a=True)

    def invert_if_due(self) -> None:
        if self.steps[0] < self.next_inversion[0]:
            return
        length = len(self.scatter)
        inverse = np.linalg.inv(self.scatter + _RIDGE * np.eye(length))
        self.precision = (inverse * (self.weights.sum() + _RIDGE * length)).astype(np.float32)
        for k in range(len(self.weights)):
            self._aim(k)
        interval = min(self.steps[0] * _GROWTH_BETWEEN_INVERSIONS, _MOST_BETWEEN_INVERSIONS)
        self.next_inversion[0] = self.steps[0] + max(
            int(interval), (length // _QUICK_LENGTH) ** 2, 1
        )

    def _aim(self, k: int) -> None:
        self.normals[k] = self.precision @ self.centres[k].astype(np.float32)
        self.offsets[k] = self.normals[k] @ self.centres[k] / 2
