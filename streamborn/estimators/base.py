"""What all the classifiers share: River's interface on top of an engine that knows only numbers."""

import threading
from collections.abc import Hashable, Iterable, Mapping
from itertools import repeat
from typing import Annotated, Any, ClassVar, Protocol

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny
from river import base

from streamborn._errors import RecordError
from streamborn._jit import Array
from streamborn._tasks import NO_CLASS, NO_PROBABILITIES, TASK
from streamborn.estimators.batches import Batch, Results
from streamborn.estimators.classes import Classes
from streamborn.estimators.labels import (
    checked_weight,
    checked_weights,
    plain_label,
    plain_labels,
    required_label,
)
from streamborn.plugins import Tokenizer
from streamborn.plugins.options import Options, explained
from streamborn.plugins.registry import by_name, resolve
from streamborn.text.featurizer import Chunk, Document, Featurizer

# TOML has no null, so 0 also means no cap.
MaxFeatures = Annotated[
    Annotated[int, Field(ge=1, le=2**31)] | None,
    BeforeValidator(lambda cap: None if cap in (0, "0") else cap),
]


class CommonOptions(Options):
    idf: bool | None = None
    tokenizer: Annotated[SerializeAsAny[Tokenizer], by_name(Tokenizer)] = Field(
        default_factory=lambda: resolve(Tokenizer, "words")
    )
    max_classes: int = Field(default=10_000, ge=1)
    max_features: MaxFeatures = 2_000_000


class AnyEngine(Protocol):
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


class StreamClassifier(base.MiniBatchClassifier):
    """A subclass stores its arguments under their own names, and then calls this constructor."""

    _type: ClassVar[str]  # the name of the model plugin
    _Options: ClassVar[type[CommonOptions]]
    _chunk_characters: ClassVar[int]
    _engine: AnyEngine

    def __init__(self) -> None:
        self._ranges: list[dict[str, Any]] = []  # of a loaded file, kept for `save`
        self._set_up()

    def _set_up(self) -> None:
        with explained():
            arguments = {name: getattr(self, name) for name in self._Options.model_fields}
            self._options = options = self._Options.model_validate(arguments)
        self._featurizer = Featurizer(options.tokenizer, options.idf, self._chunk_characters)
        self._engine = self._new_engine(options)
        self._classes = Classes([], options.max_classes)
        self._lock = threading.RLock()  # the kernels run without the interpreter's own

    def _new_engine(self, options: Any) -> AnyEngine:
        raise NotImplementedError

    def learn_one(self, x: Document, y: Hashable, w: float = 1.0) -> None:
        """Learn that the document `x`, a text or a dict of non-negative numbers, has class `y`."""
        chunk, label, weight = self._featurizer.one(x), required_label(y), checked_weight(w)
        if not (weight and chunk.bags.bounds.item(1)):
            return
        with self._lock:
            classes = self._classes if label in self._classes.numbers else self._classes.copy()
            k = classes.add(label)
            classes.check_weight(
                k, self._engine.class_weight(k) + self._engine.added_weight(weight, weight)
            )
            try:
                self._engine.learn_one(chunk, k, weight)
            finally:
                self._adopt(classes)

    def predict_one(self, x: Document, **kwargs: Any) -> Any:
        """Return the most probable label, or None before anything is learned."""
        with self._lock:
            best = self._engine.predict_one(self._featurizer.one(x))
            return None if best == NO_CLASS else self._classes.labels[best]

    def predict_proba_one(self, x: Document, **kwargs: Any) -> dict[Any, float]:
        """Return the probability of every label that has been learned."""
        with self._lock:
            probabilities = np.empty((1, len(self._classes.labels)))
            self._engine.predict_one(self._featurizer.one(x), probabilities)
            return dict(zip(self._classes.labels, probabilities[0].tolist(), strict=True))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn a list or series of documents, a data frame or a sparse matrix, in order."""
        self._run_many(X, y, w, predict=False)

    def predict_many(self, X: Any) -> Any:
        """Predict each document. A series or data frame gives a series; anything else a list."""
        return self._run_many(X, None, predict=True).labels()

    def predict_proba_many(self, X: Any) -> Any:
        """A series or data frame gives a column for each label; anything else a list of dicts."""
        return self._run_many(X, None, predict=True, proba=True).distributions()

    def predict_learn_many(self, X: Any, y: Any, w: Any = 1.0, *, proba: bool = False) -> Any:
        """Predict each document and then learn it, unless its label is None.

        This is the fast way to do what a loop of `predict_one` and `learn_one` does. With `proba`
        it returns probabilities, as `predict_proba_many` does.
        """
        results = self._run_many(X, y, w, predict=True, proba=proba)
        return results.distributions() if proba else results.labels()

    def explain_one(self, x: Document, y: Hashable = None) -> list[Any]:
        raise NotImplementedError

    def top_features(self, y: Hashable, n: int = 10) -> list[Any]:
        raise NotImplementedError

    def _class_to_explain(self, chunk: Chunk, y: Hashable) -> int:
        if y is None:
            return self._engine.predict_one(chunk)
        return self._classes.number_of(plain_label(y))

    def _class_to_list(self, y: Hashable, n: int) -> int:
        if n < 0:
            raise ValueError(f"n must not be negative, but is {n}")
        return self._classes.number_of(plain_label(y))

    def _run_many(
        self, X: Any, y: Any, w: Any = 1.0, *, predict: bool, proba: bool = False
    ) -> Results:
        batch = Batch(X, self._featurizer)
        labels = plain_labels([None] * batch.size if y is None else y, batch.size)
        if not predict and None in labels:
            raise RecordError(f"document {labels.index(None)} has no label to learn")
        weights = checked_weights(w, batch.size)
        with self._lock:
            classes, tasks = self._plan(batch, labels, weights)
            rows = np.zeros((batch.size, len(classes.labels))) if proba else NO_PROBABILITIES
            try:
                self._engine.run_many(batch.chunks, tasks, predict, rows)
            finally:
                self._adopt(classes)
        return Results(batch, tasks, rows, classes.labels)

    def _plan(self, batch: Batch, labels: list[Hashable], weights: Array) -> tuple[Classes, Array]:
        """Number the labels, and check every limit before anything changes."""
        classes = self._classes.copy()
        known = classes.numbers
        new = set(labels) - {None, *known}
        for d, label in enumerate(labels):
            if not new:
                break
            if label in new and weights[d] and batch.has_features(d):
                classes.add(label)
                new.remove(label)
        tasks = np.zeros(batch.size, TASK)
        tasks["k"] = np.fromiter(map(known.get, labels, repeat(NO_CLASS)), np.int64, batch.size)
        tasks["weight"] = weights
        added = np.bincount(tasks["k"] + 1, weights)[1:]  # NO_CLASS is -1
        largest = float(weights.max(initial=0))
        for k in np.flatnonzero(added).tolist():
            most = self._engine.added_weight(added[k], largest)
            classes.check_weight(k, self._engine.class_weight(k) + most)
        return classes, tasks

    def _adopt(self, classes: Classes) -> None:
        """Take on the classes that the counts have reached: after a Ctrl-C, not all of them."""
        if classes is not self._classes:
            self._classes = classes.first(self._engine.n_classes)

    def _learned(self) -> tuple[list[Hashable], Mapping[str, Array]]:
        with self._lock:
            return self._classes.labels, self._engine.snapshot()

    def _replace_learned(self, labels: list[Hashable], snapshot: Mapping[str, Array]) -> None:
        with self._lock:
            self._engine.restore(snapshot)
            self._classes = Classes(labels, self._options.max_classes)

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._Options.model_fields and name in vars(self):
            raise AttributeError(f"{name} is fixed when the model is made; clone() takes a new one")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        # The engine holds hashes under this process's key, so only what was learned travels.
        rebuilt = ("_options", "_featurizer", "_engine", "_classes", "_lock")
        attributes = {name: value for name, value in vars(self).items() if name not in rebuilt}
        return {"attributes": attributes, "learned": self._learned()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"])
        self._set_up()
        self._replace_learned(*state["learned"])

    @property
    def _multiclass(self) -> bool:
        return True

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT}
