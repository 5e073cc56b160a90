"""What stands behind each estimator. Its River methods and its model plugin both call this."""

import threading
from collections.abc import Hashable, Iterable, Mapping
from itertools import repeat
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from streamborn._errors import RecordError
from streamborn.engines.tasks import NO_CLASS, NO_PROBABILITIES, TASK
from streamborn.estimators.batches import Inputs, Scored
from streamborn.estimators.classes import Classes
from streamborn.estimators.labels import checked_weights, plain_label, plain_labels
from streamborn.features.featurizer import Chunk, Featurizer
from streamborn.kernels.arrays import Array

Learned = tuple[list[Hashable], Mapping[str, Array]]
"""The labels in class order, and the engine's snapshot."""


class AnyEngine(Protocol):
    """What every engine can do."""

    @property
    def n_classes(self) -> int: ...
    def class_weight(self, k: int) -> float: ...
    def added_weight(self, total: float, largest: float) -> float: ...
    def predict_one(self, chunk: Chunk, probabilities: Array = ...) -> int: ...
    def learn_one(self, chunk: Chunk, k: int, weight: float) -> None: ...
    def run_many(
        self, chunks: Iterable[Chunk], tasks: Array, predict: bool, probabilities: Array
    ) -> None: ...
    def snapshot(self) -> Mapping[str, Array]: ...
    def check(self, snapshot: Mapping[str, Array], n_classes: int) -> None: ...
    def restore(self, snapshot: Mapping[str, Array]) -> None: ...


_Engine = TypeVar("_Engine", bound=AnyEngine, covariant=True)


class Core(Generic[_Engine]):
    """A featurizer, an engine, and the labels that the engine's class numbers stand for."""

    def __init__(self, type_: str, options: Any, featurizer: Featurizer, engine: _Engine) -> None:
        self.type, self.options, self.featurizer, self.engine = type_, options, featurizer, engine
        self.classes = Classes([], options.max_classes)
        self.lock = threading.RLock()  # the kernels run without the interpreter's own
        self.provenance: dict[str, Any] = {"ranges": []}  # of a loaded file, kept for `save`

    def run_many(self, X: Any, y: Any, w: Any, *, predict: bool, proba: bool = False) -> Scored:
        inputs = Inputs(X, self.featurizer)
        labels = plain_labels([None] * inputs.size if y is None else y, inputs.size)
        if not predict and None in labels:
            raise RecordError(f"document {labels.index(None)} has no label to learn")
        weights = checked_weights(w, inputs.size)
        with self.lock:
            classes, tasks = self.plan(inputs, labels, weights)
            rows = np.zeros((inputs.size, len(classes.labels))) if proba else NO_PROBABILITIES
            try:
                self.engine.run_many(inputs.chunks, tasks, predict, rows)
            finally:
                self.adopt(classes)
        return Scored(inputs, tasks, rows, classes.labels)

    def plan(self, inputs: Inputs, labels: list[Hashable], weights: Array) -> tuple[Classes, Array]:
        """Number the labels, and check every limit before anything changes."""
        classes = self.classes.copy()
        known = classes.numbers
        new = set(labels) - {None, *known}
        for d, label in enumerate(labels):
            if not new:
                break
            if label in new and weights[d] and inputs.has_features(d):
                classes.add(label)
                new.remove(label)
        tasks = np.zeros(inputs.size, TASK)
        tasks["k"] = np.fromiter(map(known.get, labels, repeat(NO_CLASS)), np.int64, inputs.size)
        tasks["weight"] = weights
        added = np.bincount(tasks["k"] + 1, weights)[1:]  # NO_CLASS is -1
        largest = float(weights.max(initial=0))
        for k in np.flatnonzero(added).tolist():
            most = self.engine.added_weight(added[k], largest)
            classes.check_weight(k, self.engine.class_weight(k) + most)
        return classes, tasks

    def adopt(self, classes: Classes) -> None:
        """Take on the classes that the counts have reached: after a Ctrl-C, not all of them."""
        if classes is not self.classes:
            self.classes = classes.first(self.engine.n_classes)

    def class_to_explain(self, chunk: Chunk, y: Hashable) -> int:
        if y is None:
            return self.engine.predict_one(chunk)
        return self.classes.number_of(plain_label(y))

    def class_to_list(self, y: Hashable, n: int) -> int:
        if n < 0:
            raise ValueError(f"n must not be negative, but is {n}")
        return self.classes.number_of(plain_label(y))

    def learned(self) -> Learned:
        with self.lock:
            embedder = self.featurizer.embedder
            own = embedder.snapshot() if embedder else {}
            return self.classes.labels, {**self.engine.snapshot(), **own}

    def replace_learned(
        self, labels: list[Hashable], snapshot: Mapping[str, Array], check: bool = False
    ) -> None:
        with self.lock:
            if embedder := self.featurizer.embedder:
                snapshot = embedder.restore(snapshot)
            if check:
                self.engine.check(snapshot, len(labels))
            self.engine.restore(snapshot)
            self.classes = Classes(labels, self.options.max_classes)
