"""What the Born and hybrid classifiers share: River's interface on top of an `Engine`."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, SerializeAsAny
from river import base

from streamborn._errors import RecordError
from streamborn._jit import Array
from streamborn.born.counts import MAX_CLASS_WEIGHT
from streamborn.born.engine import NO_PROBABILITIES, Engine
from streamborn.born.snapshot import Snapshot
from streamborn.born.stream import NO_CLASS, TASK
from streamborn.estimators.batches import Batch
from streamborn.estimators.labels import checked_weight, checked_weights, plain_label, plain_labels
from streamborn.plugins import Tokenizer
from streamborn.plugins.options import Options, explained, suggest
from streamborn.plugins.registry import by_name, resolve
from streamborn.text.bags import Bags
from streamborn.text.features import unspell
from streamborn.text.featurizer import Document, Featurizer


class CountingOptions(Options):
    # The bounds on a and b keep every power of a count within the range of a float.
    a: float = Field(default=0.5, gt=0, le=4)
    b: float = Field(default=1.0, ge=0, le=4)
    h: float = Field(default=1.0, ge=0)
    idf: bool | None = None
    tokenizer: Annotated[SerializeAsAny[Tokenizer], by_name(Tokenizer)] = Field(
        default_factory=lambda: resolve(Tokenizer, "words")
    )
    max_classes: int = Field(default=10_000, ge=1)


class _Results(NamedTuple):
    batch: Batch
    tasks: Array
    probabilities: Array
    classes: list[Hashable]

    def labels(self) -> Any:
        classes = [*self.classes, None]  # NO_CLASS is -1
        return self.batch.labels([classes[best] for best in self.tasks["best"].tolist()])

    def distributions(self) -> Any:
        return self.batch.probabilities(self.probabilities, self.tasks["n_classes"], self.classes)


class CountingClassifier(base.MiniBatchClassifier):
    _type: ClassVar[str]  # the name of the model plugin
    _hybrid: ClassVar[bool]

    def __init__(
        self,
        a: float = 0.5,
        b: float = 1.0,
        h: float = 1.0,
        *,
        idf: bool | None = None,
        tokenizer: str | Mapping[str, Any] = "words",
        max_classes: int = 10_000,
    ) -> None:
        self.a, self.b, self.h = a, b, h
        self.idf, self.tokenizer, self.max_classes = idf, tokenizer, max_classes
        with explained():
            arguments = {name: getattr(self, name) for name in CountingOptions.model_fields}
            self._options = CountingOptions.model_validate(arguments)
        self._featurizer = Featurizer(self._options.tokenizer)
        self._engine = Engine(self._options.a, self._options.b, self._options.h, self._hybrid)
        self._classes: dict[Hashable, int] = {}  # in order of arrival
        self._ranges: list[dict[str, Any]] = []  # of a loaded file, kept for `save`
        self._lock = threading.RLock()  # the kernels run without the interpreter's own

    def learn_one(self, x: Document, y: Hashable, w: float = 1.0) -> None:
        """Learn that the document `x`, a text or a dict of non-negative numbers, has class `y`."""
        bags, label, weight = self._featurizer.one(x), _required(y), checked_weight(w)
        with self._lock:
            if weight:
                self._check_room({label: weight})
            if weight and bags.bounds[1]:
                k = self._classes.setdefault(label, len(self._classes))
                task = np.array([(k, weight, 0, 0.0, 0, False)], TASK)
                self._run(bags, isinstance(x, str), task, False, NO_PROBABILITIES)

    def predict_one(self, x: Document, **kwargs: Any) -> Any:
        """Return the most probable label, or None before anything is learned."""
        with self._lock:
            best = self._predict(x, NO_PROBABILITIES)
            return None if best == NO_CLASS else list(self._classes)[best]

    def predict_proba_one(self, x: Document, **kwargs: Any) -> dict[Any, float]:
        """Return the probability of every label that has been learned."""
        with self._lock:
            probabilities = np.empty((1, len(self._classes)))
            self._predict(x, probabilities)
            return dict(zip(self._classes, probabilities[0].tolist(), strict=True))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn a list or series of documents, a data frame or a sparse matrix, in order."""
        self._run_many(X, y, w, predict=False, need_labels=True)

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

    def explain_one(self, x: Document, y: Hashable = None) -> list[tuple[Any, float]]:
        """List what each word of `x` adds to the class `y`, by default the predicted one."""
        with self._lock:
            k = self._predict(x, NO_PROBABILITIES) if y is None else self._number_of(y)
            if k == NO_CLASS:
                return []
            words = self._engine.explain(
                self._featurizer.one(x), self._uses_idf(isinstance(x, str)), k
            )
        return [(unspell(spelling), weight) for spelling, weight in words]

    def top_features(self, y: Hashable, n: int = 10) -> list[tuple[Any, float]]:
        """List the `n` words with the largest Born weight for the class `y`."""
        if n < 0:
            raise ValueError(f"n must not be negative, but is {n}")
        with self._lock:
            words = self._engine.top_words(self._number_of(y), n)
        return [(unspell(spelling), weight) for spelling, weight in words]

    def forget_one(self, x: Document, y: Hashable, w: float = 1.0) -> None:
        """Take back the counts of `learn_one(x, y, w)`, or raise if the model cannot hold them."""
        bags, label, weight = self._featurizer.one(x), _required(y), checked_weight(w)
        if not (weight and bags.bounds[1]):
            return
        with self._lock:
            k = self._number_of(label)
            if weight > MAX_CLASS_WEIGHT or not self._engine.forget(bags, k, weight):
                raise RecordError(
                    f"cannot forget a document that was not learned as {label!r} with w={weight:g}"
                )
            if self._engine.n_classes < len(self._classes):
                self._classes = _numbered([each for each in self._classes if each != label])

    def _predict(self, x: Document, probabilities: Array) -> int:
        task = _PREDICTION.copy()
        self._run(self._featurizer.one(x), isinstance(x, str), task, True, probabilities)
        best: int = task.item()[2]
        return best

    def _run_many(
        self,
        X: Any,
        y: Any,
        w: Any = 1.0,
        *,
        predict: bool,
        proba: bool = False,
        need_labels: bool = False,
    ) -> _Results:
        batch = Batch(X, self._featurizer)
        labels = [None] * batch.size if y is None else plain_labels(y, batch.size)
        if need_labels and None in labels:
            raise RecordError(f"document {labels.index(None)} has no label to learn")
        tasks = np.zeros(batch.size, TASK)
        tasks["weight"] = checked_weights(w, batch.size)
        added: dict[Hashable, float] = defaultdict(float)
        for label, weight in zip(labels, tasks["weight"].tolist(), strict=True):
            if weight and label is not None:
                added[label] += weight

        with self._lock:
            self._check_room(added)
            classes, start = self._classes, 0
            rows = np.zeros((batch.size, len(classes | added))) if proba else NO_PROBABILITIES
            for bags, is_text in batch.chunks:
                part = slice(start, start := start + len(bags.bounds) - 1)
                teaches = (bags.bounds[1:] > bags.bounds[:-1]) & (tasks["weight"][part] > 0)
                tasks["k"][part] = [
                    classes.setdefault(label, len(classes))
                    if on and label is not None
                    else NO_CLASS
                    for label, on in zip(labels[part], teaches.tolist(), strict=True)
                ]
                self._run(bags, is_text, tasks[part], predict, rows[part])
            return _Results(batch, tasks, rows, list(classes))

    def _run(self, bags: Bags, is_text: bool, tasks: Array, predict: bool, rows: Array) -> None:
        try:
            self._engine.run(bags, tasks, self._uses_idf(is_text), predict, rows)
        except BaseException:  # such as Ctrl-C: keep no label that the counts have not reached
            self._classes = _numbered(list(self._classes)[: self._engine.n_classes])
            raise

    def _uses_idf(self, is_text: bool) -> bool:
        return is_text if self._options.idf is None else self._options.idf

    def _check_room(self, added: Mapping[Hashable, float]) -> None:
        """Raise, before anything changes, if these weights would pass a limit."""
        n_classes = len(self._classes)
        for label, weight in added.items():
            if (k := self._classes.get(label)) is not None:
                weight += self._engine.class_weight(k)
            elif (n_classes := n_classes + 1) > self._options.max_classes:
                raise RecordError(
                    f"the label {label!r:.40} would pass the limit of {self._options.max_classes} "
                    "classes (max_classes). Is the label field an id?"
                )
            if weight > MAX_CLASS_WEIGHT:
                raise RecordError(
                    f"the counts of {label!r} would overflow: a class holds a total weight of at "
                    f"most {MAX_CLASS_WEIGHT:,}"
                )

    def _number_of(self, y: Hashable) -> int:
        if (k := self._classes.get(plain_label(y))) is None:
            hint = suggest(repr(y), map(repr, self._classes))
            raise RecordError(f"the model has no class {y!r}; {hint:.200}")
        return k

    def _learned(self) -> tuple[list[Hashable], Snapshot]:
        with self._lock:
            return list(self._classes), self._engine.snapshot()

    def _replace_learned(self, labels: list[Hashable], snapshot: Snapshot) -> None:
        with self._lock:
            self._engine.restore(snapshot)
            self._classes = _numbered(labels)

    def __getstate__(self) -> dict[str, Any]:
        # The engine holds hashes under this process's key, so only what was learned travels.
        rebuilt = ("_options", "_featurizer", "_engine", "_classes", "_lock")
        attributes = {name: value for name, value in vars(self).items() if name not in rebuilt}
        return {"attributes": attributes, "learned": self._learned()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = state["attributes"]
        arguments = {name: attributes[name] for name in CountingOptions.model_fields}
        CountingClassifier.__init__(self, **arguments)
        vars(self).update(attributes)
        self._replace_learned(*state["learned"])

    @property
    def _multiclass(self) -> bool:
        return True

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT}


_PREDICTION = np.array([(NO_CLASS, 0.0, 0, 0.0, 0, False)], TASK)


def _required(y: Hashable) -> Hashable:
    if (label := plain_label(y)) is None:
        raise RecordError(f"a document needs a label to be learned or forgotten, not {y!r}")
    return label


def _numbered(labels: list[Hashable]) -> dict[Hashable, int]:
    return {label: k for k, label in enumerate(labels)}
