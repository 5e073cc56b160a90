"""Which documents are in the class means. The cascade leaves many out, and forgetting must know."""

from typing import ClassVar

import numpy as np

from streamborn.engines.dense.memory import Example
from streamborn.engines.dense.part import Entries, Table
from streamborn.kernels.arrays import Array

MOST_RECEIPTS = 1 << 20


class Receipts(Entries):
    """A ring of the last documents' keys. One that is unused or spent has the weight 0."""

    prefix = "receipts_"
    axis = "receipts"
    tables: ClassVar = {
        "keys": Table(np.int64, ("receipts",)),
        "classes": Table(np.int32, ("receipts",)),
        "weights": Table(np.float64, ("receipts",)),
        "halvings": Table(np.float64, ("receipts",)),  # as `faded` stood when it came
        "faded": Table(np.float64),  # how often all weights have been halved
        "issued": Table(np.int64),
    }
    keys: Array
    classes: Array
    weights: Array
    halvings: Array
    faded: Array
    issued: Array

    def add(self, example: Example) -> None:
        at = int(self.issued[0]) % MOST_RECEIPTS
        if at >= len(self.keys):
            self.grow(receipts=min(at + at // 4 + 1, MOST_RECEIPTS))
        self.keys[at] = example.key
        self.classes[at] = example.k
        self.weights[at] = example.weight
        self.halvings[at] = self.faded[0]
        self.issued += 1

    def fade(self, factor: float) -> None:
        self.faded -= np.log2(factor)

    def find(self, key: int, k: int) -> int | None:
        found = np.flatnonzero(self.keys == key)
        found = found[(self.classes[found] == k) & (self.weights[found] > 0)]
        return int(found[0]) if len(found) else None

    def redeem(self, at: int) -> float:
        """Spend a receipt, and give what its document weighs by now."""
        weight = float(self.weights[at] * 2 ** (self.halvings[at] - self.faded[0]))
        self.clear(at)
        return weight
