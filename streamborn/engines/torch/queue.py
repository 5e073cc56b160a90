"""The documents that wait for the next step."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamborn.features.lexicon import Rows
from streamborn.kernels.jit import Array


class Examples(NamedTuple):
    """Labelled documents, as flat arrays."""

    rows: Rows
    classes: Array
    weights: Array

    @staticmethod
    def joined(parts: "Sequence[Examples]") -> "Examples":
        return Examples(
            Rows.joined([part.rows for part in parts]),
            np.concatenate([np.zeros(0, np.int64), *(part.classes for part in parts)]),
            np.concatenate([np.zeros(0), *(part.weights for part in parts)]),
        )

    def chosen(self, documents: Array) -> "Examples":
        return Examples(
            self.rows.chosen(documents), self.classes[documents], self.weights[documents]
        )


class Queue:
    """The documents that wait for the next step."""

    def __init__(self) -> None:
        self._parts: list[Examples] = []
        self._length = 0
        self._since = 0.0

    def __len__(self) -> int:
        return self._length

    def add(self, examples: Examples) -> None:
        if not self._length:
            self._since = time.monotonic()
        self._parts.append(examples)
        self._length += len(examples.classes)

    def contents(self) -> Examples:
        return Examples.joined(self._parts)

    def has_waited(self, seconds: float | None) -> bool:
        return (
            seconds is not None and self._length > 0 and time.monotonic() - self._since >= seconds
        )
