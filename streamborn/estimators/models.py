"""The estimators as model plugins: how jobs drive, save and describe them."""

import json
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from streamborn._jit import Array
from streamborn._threads import has_spare_core
from streamborn.born import snapshot
from streamborn.born.counts import UNIT
from streamborn.estimators.base import StreamClassifier
from streamborn.estimators.born import BornClassifier, BornOptions
from streamborn.estimators.classes import Classes
from streamborn.estimators.counting import CountingClassifier, CountingOptions
from streamborn.estimators.hybrid import HybridBornClassifier
from streamborn.estimators.labels import label_as_json, label_as_text
from streamborn.estimators.layer import BornLayerClassifier, LayerOptions
from streamborn.estimators.sphere import SphereLogisticRegression, SphereOptions
from streamborn.estimators.stepping import SteppingClassifier
from streamborn.plugins import Description, Model, Prediction, State
from streamborn.text.features import as_tuples
from streamborn.text.vocabulary import Vocabulary
from streamborn.text.words import tokenize


class _BuiltInModel(Model):
    _estimator: ClassVar[type[StreamClassifier]]

    def build(self) -> StreamClassifier:
        options: dict[str, Any] = self.model_dump()
        del options["type"]
        return self._estimator(**options)

    def predict_learn(
        self, estimator: StreamClassifier, texts: Sequence[str], labels: Sequence[str | None]
    ) -> list[Prediction]:
        tasks = estimator._run_many(texts, _as_known(estimator, labels), predict=True).tasks
        names = list(map(label_as_text, estimator._classes.labels))
        return [
            Prediction(names[best], probability, None if any_known else "no_known_words")
            if best >= 0
            else Prediction(None, 0.0, "untrained")
            for best, probability, any_known in tasks[["best", "probability", "any_known"]].tolist()
        ]

    def learn(
        self, estimator: StreamClassifier, texts: Sequence[str], labels: Sequence[str | None]
    ) -> None:
        pairs = zip(texts, _as_known(estimator, labels), strict=True)
        if labelled := [pair for pair in pairs if pair[1] is not None]:
            estimator.learn_many(*zip(*labelled, strict=True))

    def wants_thread(self, estimator: Any) -> bool:
        return False

    def tokenized(self, estimator: StreamClassifier, texts: Sequence[str]) -> Sequence[str]:
        return estimator._featurizer.tokenized(texts)

    def warm_up(self) -> None:
        vocabulary = Vocabulary(np.zeros(0, np.uint8), np.zeros(0, np.uint32))
        vocabulary.number(tokenize(["é"], max_token_bytes=2), adds=np.ones(1, np.bool_))
        vocabulary.export(np.ones(1, np.bool_))

    def explain(
        self, estimator: StreamClassifier, text: str, label: str | None = None
    ) -> Sequence[tuple[Any, float]]:
        return estimator.explain_one(text, label and _as_known(estimator, [label])[0])

    def labels(self, estimator: StreamClassifier) -> Sequence[str]:
        return list(map(label_as_text, estimator._classes.labels))

    def top_features(
        self, estimator: StreamClassifier, label: str, n: int
    ) -> Sequence[tuple[Any, float]]:
        return estimator.top_features(_as_known(estimator, [label])[0], n)

    def dump(self, estimator: StreamClassifier) -> State:
        return _state(*estimator._learned())

    def restore(self, state: State) -> StreamClassifier:
        estimator, labels = self.build(), list(map(as_tuples, state.json["labels"]))
        if None in labels or len(set(labels)) < len(labels):
            raise ValueError("its labels are not distinct")
        estimator._engine.check(state.arrays, len(labels))
        estimator._replace_learned(labels, state.arrays)
        return estimator

    def describe(self, estimator: StreamClassifier) -> Description:
        labels, arrays = estimator._learned()
        classes: Counter[str] = Counter()
        for label, documents in zip(labels, arrays["class_documents"].tolist(), strict=True):
            classes[label_as_text(label)] += documents
        digest = self._digest(arrays, list(map(label_as_json, labels)))
        return Description(classes.total(), dict(classes), len(arrays["spelling_lengths"]), digest)

    def _digest(self, arrays: Mapping[str, Array], class_names: Sequence[str]) -> str:
        return snapshot.digest(arrays, class_names)


class _CountingModel(_BuiltInModel):
    adjustable = frozenset({"half_life", "max_classes", "max_features", "threads"})
    unsaved = frozenset({"threads"})

    def wants_thread(self, estimator: CountingClassifier) -> bool:
        return estimator._featurizer.is_compiled and has_spare_core(estimator.threads)

    def warm_up(self) -> None:
        super().warm_up()
        estimator = BornClassifier()
        estimator.learn_many(["a", "a"], ["one", "two"])
        estimator.explain_one("a")
        estimator.forget_one("a", "one")

    def correct(self, estimator: CountingClassifier, text: str, label: str, age: int) -> None:
        estimator._forget(text, _as_known(estimator, [label])[0], 1.0, age)

    def forgets(self, estimator: CountingClassifier) -> str:
        if reason := estimator._engine.why_inexact():
            return f"The counts were reduced only approximately, since {reason}."
        return "The counts are exactly as if it had never been learned."


class BornModel(_CountingModel, BornOptions):
    """The Born classifier: exact counts that add, merge and forget."""

    _estimator = BornClassifier
    adjustable = _CountingModel.adjustable | {"a", "b", "h", "idf"}  # none changes the counts

    def why_no_sum(self, estimator: BornClassifier) -> str | None:
        if len(estimator._classes.labels) > self.max_classes:
            return f"it has more classes than max_classes ({self.max_classes:,})"
        return estimator._engine.why_inexact()

    def add(self, left: State, right: State) -> State:
        labels = list(map(as_tuples, left.json["labels"]))
        classes = Classes(labels, limit=sys.maxsize)
        numbers = [
            classes.add(label) for label in _among(classes, map(as_tuples, right.json["labels"]))
        ]
        weights = np.zeros(len(classes.labels))
        weights[: len(labels)] = snapshot.class_counts(left.arrays) * UNIT
        np.add.at(weights, numbers, snapshot.class_counts(right.arrays) * UNIT)
        for k, weight in enumerate(weights):
            classes.check_weight(k, weight)
        return _state(classes.labels, snapshot.merged(left.arrays, right.arrays, numbers))


class HybridModel(_CountingModel, CountingOptions):
    """The Born classifier with a logistic correction that learns from its mistakes."""

    _estimator = HybridBornClassifier

    def forgets(self, estimator: CountingClassifier) -> str:
        return (
            f"{super().forgets(estimator)} Words that no other document had are gone, but the "
            "step that hybrid took on the others cannot be removed."
        )


class _SteppingModel(_BuiltInModel):
    adjustable = frozenset(
        {"batch_size", "device", "lr", "max_classes", "max_features", "max_wait"}
    )
    unsaved = frozenset({"device"})

    def epochs(
        self, estimator: SteppingClassifier, texts: Sequence[str], labels: Sequence[str]
    ) -> Iterator[None]:
        return estimator._epochs(texts, _as_known(estimator, labels))

    def correct(self, estimator: SteppingClassifier, text: str, label: str, age: int) -> None:
        estimator._engine.expect_again(estimator._featurizer.one(text))

    def forget(self, estimator: SteppingClassifier, text: str, label: str, age: int) -> None:
        estimator._classes.number_of(_as_known(estimator, [label])[0])
        estimator._drop_own_words([text])

    def forgets(self, estimator: SteppingClassifier) -> str:
        return (
            f"Words that no other document had are gone, but the steps that {estimator._type} "
            "took on the others cannot be removed."
        )

    def tick(self, estimator: SteppingClassifier) -> bool:
        with estimator._lock:
            return estimator._engine.step_if_overdue()

    def flush(self, estimator: SteppingClassifier) -> None:
        estimator.flush()

    def _digest(self, arrays: Mapping[str, Array], class_names: Sequence[str]) -> str:
        from streamborn.minibatch.snapshot import digest

        return digest(arrays, class_names)


class LayerModel(_SteppingModel, LayerOptions):
    """The Born Layer: complex weights, learned by Adam in mini-batches."""

    _estimator = BornLayerClassifier
    adjustable = _SteppingModel.adjustable | {"init_scale", "loss"}


class SphereModel(_SteppingModel, SphereOptions):
    """Logistic regression on the sphere, learned by Riemannian SGD in mini-batches."""

    _estimator = SphereLogisticRegression


def _state(labels: Sequence[Hashable], arrays: Mapping[str, Array]) -> State:
    return State(arrays, {"labels": [json.loads(label_as_json(label)) for label in labels]})


def _as_known(estimator: StreamClassifier, labels: Sequence[str | None]) -> list[Hashable]:
    return _among(estimator._classes, labels)


def _among(classes: Classes, labels: Iterable[Hashable]) -> list[Hashable]:
    """Let a file's "3" name the class 3 of a model that was trained in Python."""
    known: dict[Hashable, Hashable] = {
        label_as_text(label): label for label in classes.labels if not isinstance(label, str)
    }
    return [label if label in classes.numbers else known.get(label, label) for label in labels]
