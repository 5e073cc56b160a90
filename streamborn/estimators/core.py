"""What stands behind each estimator. Its River methods and its model plugin both call this."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import repeat
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from streamborn._errors import RecordError
from streamborn.engines.tasks import NO_CLASS, NO_PROBABILITIES, TASK
from streamborn.estimators.batches import Inputs, Scored
from streamborn.estimators.classes import Classes
from streamborn.estimators.labels import (
    checked_weights,
    label_sets,
    plain_label,
    plain_label_set,
    plain_labels,
    required_label,
)
from streamborn.features.featurizer import Chunk, Featurizer
from streamborn.kernels.arrays import Array
from streamborn.plugins import suggest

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
    def regroup(self, groups: Array) -> None: ...
    def snapshot(self) -> Mapping[str, Array]: ...
    def snapshot_later(self) -> Callable[[], Mapping[str, Array]]: ...
    def check(self, snapshot: Mapping[str, Array], n_classes: int) -> None: ...
    def restore(self, snapshot: Mapping[str, Array]) -> None: ...


_Engine = TypeVar("_Engine", bound=AnyEngine, covariant=True)


class Core(Generic[_Engine]):
    """A featurizer, an engine, and the labels that the engine's class numbers stand for."""

    def __init__(self, type_: str, options: Any, featurizer: Featurizer, engine: _Engine) -> None:
        self.type, self.options, self.featurizer, self.engine = type_, options, featurizer, engine
        self.classes = Classes([], options.max_classes)
        self.former: dict[Hashable, Hashable] = {}  # what old classes became; None if retired
        self.multi_label: bool = getattr(options, "multi_label", False)
        self.lock = threading.RLock()  # the kernels run without the interpreter's own
        self.provenance: dict[str, Any] = {"ranges": []}  # of a loaded file, kept for `save`

    def run_many(self, X: Any, y: Any, w: Any, *, predict: bool, proba: bool = False) -> Scored:
        inputs = Inputs(X, self.featurizer)
        labels = self.rows_of_labels([None] * inputs.size if y is None else y, inputs.size)
        if not predict and None in labels:
            raise RecordError(f"document {labels.index(None)} has no label to learn")
        weights, several = checked_weights(w, inputs.size), list[Array]()
        with self.lock:
            if self.multi_label:  # its steps need the probabilities
                classes, tasks, *several = self._plan_several(inputs, labels, weights)
                predict = proba = True
            else:
                classes, tasks = self.plan(inputs.has_features, labels, weights)
            rows = np.zeros((inputs.size, len(classes.labels))) if proba else NO_PROBABILITIES
            try:
                self.engine.run_many(inputs.chunks, tasks, predict, rows, *several)
            finally:
                self.adopt(classes)
        return Scored(inputs, tasks, rows, classes.labels)

    def rows_of_labels(self, y: Any, n: int) -> list[Any]:
        return (label_sets if self.multi_label else plain_labels)(y, n)

    def labels_of(self, y: Any) -> tuple[Hashable, ...]:
        """Give the classes that one document's `y` stands for by now. A retired one is passed over,
        unless there is no other."""
        labels = plain_label_set(y) if self.multi_label else (required_label(y),)
        living = [each for each in labels if self.former.get(each, each) is not None] or labels
        return tuple(dict.fromkeys(map(self.current, living)))

    def current(self, label: Hashable) -> Hashable:
        """Follow a class that was renamed or merged, and refuse a label that may be no class."""
        if label is None or label in self.classes.numbers:
            return label
        if self.former.get(label, label) is None:
            raise RecordError(f"the class {label!r:.60} was retired")
        is_named = label in self.former or label in (self.options.classes or ())
        if self.options.closed_classes and not is_named:
            hint = suggest(str(label), map(str, self.classes.labels), most=3)
            raise RecordError(f"the classes are closed, and {label!r:.60} is none; {hint:.200}")
        return self.former.get(label, label)

    @property
    def is_selective(self) -> bool:
        """Tell whether `current` can do anything but give a label back."""
        return bool(self.former or self.options.closed_classes)

    def _plan_several(
        self, inputs: Inputs, sets: list[Any], weights: Array
    ) -> tuple[Classes, Array, Array]:
        """Plan each pair of a document and a label. A task starts at its document's first class."""
        sets = list(map(self.labels_of, sets)) if self.is_selective else sets
        documents = np.repeat(np.arange(len(sets)), np.fromiter(map(len, sets), np.int64))
        labels = [label for each in sets for label in each]
        classes, pairs = self.plan(
            lambda pair: inputs.has_features(documents[pair]), labels, weights[documents]
        )
        targets = np.zeros((len(sets), len(classes.labels) + 1), np.bool_)
        targets[documents, pairs["k"]] = True  # the last column takes NO_CLASS
        tasks, targets = np.zeros(len(sets), TASK), targets[:, :-1].copy()
        tasks["k"], tasks["weight"] = NO_CLASS, weights
        if (has_any := targets.any(1)).any():
            tasks["k"][has_any] = targets.argmax(1)[has_any]
        return classes, tasks, targets

    def plan(
        self, has_features: Callable[[int], bool], labels: list[Hashable], weights: Array
    ) -> tuple[Classes, Array]:
        """Number the labels, and check every limit before anything changes."""
        labels = list(map(self.current, labels)) if self.is_selective else labels
        classes = self.classes.copy()
        known = classes.numbers
        new = set(labels) - {None, *known}
        for d, label in enumerate(labels):
            if not new:
                break
            if label in new and weights[d] and has_features(d):
                classes.add(label)
                new.remove(label)
        tasks = np.zeros(len(labels), TASK)
        tasks["k"] = np.fromiter(map(known.get, labels, repeat(NO_CLASS)), np.int64, len(labels))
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
        return self.classes.number_of(self.former.get(y := plain_label(y)) or y)

    def class_to_list(self, y: Hashable, n: int) -> int:
        if n < 0:
            raise ValueError(f"n must not be negative, but is {n}")
        return self.classes.number_of(self.former.get(y := plain_label(y)) or y)

    def learned(self) -> Learned:
        with self.lock:
            embedder = self.featurizer.embedder
            own = embedder.snapshot() if embedder else {}
            return self.classes.labels, {**self.engine.snapshot(), **own}

    def learned_later(self) -> Callable[[], Learned]:
        """Give a function that another thread can call while this one goes on learning."""
        with self.lock:
            labels, embedder = list(self.classes.labels), self.featurizer.embedder
            snapshot, own = self.engine.snapshot_later(), embedder.snapshot() if embedder else {}
        return lambda: (labels, {**snapshot(), **own})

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
