"""The one learner behind a built-in model, which its River class and every job both call."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from streamborn._errors import RecordError, SettingsError
from streamborn.documents.labels import classes_of
from streamborn.engines.tasks import NO_CLASS, NO_PROBABILITIES, TASK
from streamborn.features.featurizer import Chunk, Features, Featurizer
from streamborn.features.versions import FeatureVersion
from streamborn.kernels.arrays import Array, digest_in_order
from streamborn.models.classes import Aliases, Classes, edited, label_as_json, label_as_text, named
from streamborn.models.learned import Learned
from streamborn.models.scored import Scored, distributions_of, predictions_of
from streamborn.plugins import (
    NO_TAG,
    Batch,
    ClassEdit,
    ClassRules,
    Description,
    Distributions,
    Encoder,
    Learner,
    LoadedEncoder,
    Prediction,
    State,
)

_MOST_CELLS = 1 << 23  # documents times classes, in one table of probabilities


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


class ClassOptions(NamedTuple):
    """A model's options that are about its classes."""

    names: Mapping[str, str]  # with their descriptions
    is_closed: bool
    max_classes: int
    multi_label: bool


class EngineLearner(Learner, Generic[_Engine]):
    """A featurizer, an engine, and the classes that the engine's numbers stand for.

    The methods of `Learner` take a batch, whose labels are texts. The others take features and any
    hashable labels, as the River classes have them. Both come down to `run`.
    """

    def __init__(self, featurizer: Featurizer, engine: _Engine, options: ClassOptions) -> None:
        self.featurizer = featurizer
        self.engine = engine
        self.options = options
        self.multi_label = options.multi_label
        self.classes = Classes([], options.max_classes)
        self.aliases: Aliases = {}  # an edit replaces it
        self.lock = threading.RLock()  # the kernels run without the interpreter's own

    # Predicting and learning

    def run(
        self, features: Features, labels: list[Any], weights: Array, predict: bool, proba: bool
    ) -> Scored:
        """Predict each document and then learn it. With several labels, each label is a tuple."""
        with self.lock:
            targets = []
            if self.multi_label:  # its steps need the probabilities
                classes, tasks, table = self._plan_several(features, labels, weights)
                targets = [table]
                predict = proba = True
            else:
                classes, tasks = self.plan(features.has_features, labels, weights)
            rows = np.zeros((features.size, len(classes.labels))) if proba else NO_PROBABILITIES
            try:
                self.engine.run_many(features.chunks, tasks, predict, rows, *targets)
            finally:
                self.adopt(classes)
            self._judge(tasks, rows)
        return Scored(tasks, rows, classes.labels)

    def _judge(self, tasks: Array, probabilities: Array) -> None:
        """Say how familiar each document was, if this type of model can tell."""
        tasks["rank"] = np.nan

    def probabilities(self, chunk: Chunk) -> dict[Any, float]:
        """Do as `run` does to predict one document, in a fraction of the time."""
        with self.lock:
            row = np.empty((1, len(self.classes.labels)))
            self._predict_one(chunk, row)
            return dict(zip(self.classes.labels, row[0].tolist(), strict=True))

    def _predict_one(self, chunk: Chunk, probabilities: Array) -> None:
        self.engine.predict_one(chunk, probabilities)

    def _learn_one(self, chunk: Chunk, k: int, weight: float) -> None:
        self.engine.learn_one(chunk, k, weight)

    def learn_one(self, chunk: Chunk, label: Hashable, weight: float) -> None:
        """Do as `run` does for one document with one label, in a fraction of the time."""
        if not (weight and chunk.bags.bounds.item(1)):
            return
        with self.lock:
            classes = self.classes
            engine = self.engine
            k = classes.numbers.get(label)
            if k is None:
                classes = classes.copy()
                k = classes.add(self.rules().present_class(label))
            total = engine.class_weight(k) + engine.added_weight(weight, weight)
            classes.check_weight(k, total)
            try:
                self._learn_one(chunk, k, weight)
            finally:
                if classes is not self.classes:
                    self.adopt(classes)

    def predict_learn(self, batch: Batch) -> list[Prediction]:
        return predictions_of(self._run_batch(batch, predict=True))

    def learn(self, batch: Batch) -> None:
        if None in batch.labels:
            batch = batch.select([d for d, label in enumerate(batch.labels) if label is not None])
        self._run_batch(batch, predict=False)

    def distributions(self, batch: Batch) -> Distributions:
        return distributions_of(self._run_batch(batch, predict=True, proba=True))

    def distributions_limit(self) -> int:
        # Each document might bring a class of its own.
        return min(_MOST_CELLS // (len(self.classes.labels) + 1) + 1, math.isqrt(_MOST_CELLS))

    def _run_batch(self, batch: Batch, predict: bool, proba: bool = False) -> Scored:
        features = self.featurizer.of_batch(batch)
        return self.run(features, self._labels_of(batch), np.ones(len(batch)), predict, proba)

    def _labels_of(self, batch: Batch) -> list[Any]:
        if not self.multi_label:
            return self._named(batch.labels)
        names = sorted({name for label in set(batch.labels) for name in classes_of(label)})
        known = dict(zip(names, self._named(names), strict=True))
        sets = ([known[name] for name in classes_of(label)] for label in batch.labels)
        return [tuple(sorted(each, key=repr)) for each in sets]

    def _named(self, names: Sequence[Hashable]) -> list[Hashable]:
        return named(names, [*self.aliases, *self.classes.labels])

    def plan(
        self, has_features: Callable[[int], bool], labels: list[Hashable], weights: Array
    ) -> tuple[Classes, Array]:
        """Number the labels, and check every limit before anything changes."""
        rules = self.rules()
        if not rules.take_any_label:
            labels = [None if each is None else rules.present_class(each) for each in labels]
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

    def _plan_several(
        self, features: Features, sets: list[Any], weights: Array
    ) -> tuple[Classes, Array, Array]:
        """Plan each pair of a document and a label. A task starts at its document's first class."""
        rules = self.rules()
        if not rules.take_any_label:
            sets = list(map(rules.present_classes, sets))
        documents = np.repeat(np.arange(len(sets)), np.fromiter(map(len, sets), np.int64))
        labels = [label for each in sets for label in each]
        classes, pairs = self.plan(
            lambda pair: features.has_features(documents[pair]), labels, weights[documents]
        )
        targets = np.zeros((len(sets), len(classes.labels) + 1), np.bool_)
        targets[documents, pairs["k"]] = True  # the last column takes NO_CLASS
        targets = targets[:, :-1].copy()
        tasks = np.zeros(len(sets), TASK)
        tasks["k"] = NO_CLASS
        tasks["weight"] = weights
        has_any = targets.any(1)
        if has_any.any():
            tasks["k"][has_any] = targets.argmax(1)[has_any]
        return classes, tasks, targets

    def adopt(self, classes: Classes) -> None:
        """Take on the classes that the counts have reached: after a Ctrl-C, not all of them."""
        if classes is not self.classes:
            self.classes = classes.first(self.engine.n_classes)

    # Classes

    def rules(self) -> ClassRules:
        closed_to = None
        if self.options.is_closed:
            declared = [name for name in self.options.names if name not in self.aliases]
            closed_to = dict.fromkeys([*self.classes.labels, *declared])
            if self.multi_label:
                closed_to[NO_TAG] = None
        return ClassRules(self.aliases, closed_to, self.options.max_classes)

    def class_rules(self) -> ClassRules:
        rules = self.rules()
        aliases = {
            label_as_text(old): None if new is None else label_as_text(new)
            for old, new in rules.aliases.items()
        }
        closed_to = rules.closed_to and dict.fromkeys(map(label_as_text, rules.closed_to))
        return ClassRules(aliases, closed_to, rules.max_classes)

    def labels(self) -> list[str]:
        return list(map(label_as_text, self.classes.labels))

    def total_weight(self) -> float:
        return sum(map(self.engine.class_weight, range(len(self.classes.labels))))

    def has_features(self, document: Batch) -> bool:
        return bool(self.featurizer.only(document).bags.bounds[1])

    def edit(self, edit: ClassEdit) -> None:
        with self.lock:
            classes, aliases, new_numbers = edited(self.classes, self.aliases, edit)
            if len(classes.labels) < len(new_numbers):
                self.engine.regroup(np.array(new_numbers))
            self.classes = classes
            self.aliases = aliases

    def edit_classes(self, edit: ClassEdit) -> None:
        *old, new = self._named([*edit.old, edit.new])
        self.edit(ClassEdit(tuple(old), new, edit.is_rename))

    def inherit_edits(self, aliases: Mapping[str, str | None]) -> None:
        old_classes = self._named(list(aliases))
        new_classes = self._named(list(aliases.values()))
        inherited = dict(zip(old_classes, new_classes, strict=True))
        for old, new in inherited.items():
            if old in self.classes.numbers:  # it may have learned the names of its classes
                self.edit(ClassEdit((old,), new))
        self.aliases = inherited

    def learn_names(self, known: Mapping[str, str]) -> None:
        """Learn each class's name and description as a document, unless it is `known` like that.

        That also brings back a class that was retired.
        """
        new = {name: text for name, text in self.options.names.items() if known.get(name) != text}
        if not new:
            return
        revived = [name for name in new if self.aliases.get(name, name) is None]
        self.aliases = {old: now for old, now in self.aliases.items() if old not in revived}
        try:
            self.learn(_names_as_batch(new))
        except RecordError as error:
            raise SettingsError(f"model.classes: {error}") from None
        for name in new:
            if self.rules().renamed(self._named([name])[0]) not in self.classes.numbers:
                raise SettingsError(f"model.classes: {name!r} has no word; give it a description")

    def options_changed(self, before: Mapping[str, Any]) -> None:
        old_names = before.get("classes", {})
        self.learn_names(old_names)
        for name, description in old_names.items():
            if self.options.names.get(name) != description:
                with suppress(RecordError):  # its class may be gone
                    self.take_back(_names_as_batch({name: description}), age=0)

    # Explaining

    def word_weights(self, chunk: Chunk, label: Hashable) -> list[tuple[Any, float]]:
        """List what each word adds to a class or, given None, to the predicted one."""
        raise NotImplementedError

    def top_words(self, label: Hashable, n: int) -> list[tuple[Any, float]]:
        raise NotImplementedError

    def explain(self, document: Batch, label: str | None = None) -> list[tuple[Any, float]]:
        return self.word_weights(self.featurizer.only(document), self._named([label])[0])

    def top_features(self, label: str, n: int) -> list[tuple[Any, float]]:
        return self.top_words(self._named([label])[0], n)

    def _number_of(self, label: Hashable) -> int:
        return self.classes.number_of(self.rules().renamed(label))

    def _class_to_explain(self, chunk: Chunk, label: Hashable) -> int:
        return self.engine.predict_one(chunk) if label is None else self._number_of(label)

    # Saving

    def learned(self) -> Learned:
        with self.lock:
            return self._with_arrays(self.engine.snapshot())

    def restore(self, learned: Learned, check: bool = False) -> None:
        with self.lock:
            arrays = learned.arrays
            if self.featurizer.embedder:
                arrays = self.featurizer.embedder.restore(arrays)
            if check:
                self.engine.check(arrays, len(learned.labels))
            self.engine.restore(arrays)
            self.classes = Classes(learned.labels, self.options.max_classes)
            aliases = learned.aliases.items()
            self.aliases = {old: new for old, new in aliases if old not in self.classes.numbers}
            self.featurizer.version = learned.feature_version

    def feature_version(self) -> int:
        return self.featurizer.version.value

    def reads_mail(self) -> bool:
        return self.featurizer.version >= FeatureVersion.UNACCENTED

    def use_feature_version(self, version: int) -> None:
        self.featurizer.version = FeatureVersion(version)

    def dump(self) -> State:
        return self.learned().to_state()

    def dump_later(self) -> Callable[[], State]:
        with self.lock:
            now = self._with_arrays({})
            snapshot = self.engine.snapshot_later()
        return lambda: now._replace(arrays={**snapshot(), **now.arrays}).to_state()

    def _with_arrays(self, arrays: Mapping[str, Array]) -> Learned:
        if self.featurizer.embedder:
            arrays = {**arrays, **self.featurizer.embedder.snapshot()}
        return Learned(list(self.classes.labels), arrays, self.aliases, self.featurizer.version)

    def describe(self) -> Description:
        labels, arrays, _, _ = self.learned()
        classes: Counter[str] = Counter()
        for label, documents in zip(labels, arrays["class_documents"].tolist(), strict=True):
            classes[label_as_text(label)] += documents
        digest = self._digest(arrays, list(map(label_as_json, labels)))
        return Description(classes.total(), dict(classes), len(arrays["spelling_lengths"]), digest)

    def _digest(self, arrays: Mapping[str, Array], class_names: Sequence[str]) -> str:
        return digest_in_order(arrays, class_names)

    # Speed, and vectors

    def warm_up(self) -> None:
        self.featurizer.warm_up()

    def encoder(self) -> Encoder | None:
        embedder = self.featurizer.embedder
        return embedder.settled_encoder() if embedder else None

    def load_encoder(self) -> LoadedEncoder | None:
        embedder = self.featurizer.embedder
        return embedder.load() if embedder else None

    def use_encoder(self, loaded: LoadedEncoder | None) -> None:
        if self.featurizer.embedder:
            self.featurizer.embedder.use(loaded)


def _names_as_batch(names: Mapping[str, str]) -> Batch:
    texts = [
        ": ".join(filter(None, [name.replace("_", " "), description]))
        for name, description in names.items()
    ]
    return Batch(texts, list(names), are_class_names=True)
