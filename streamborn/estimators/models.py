"""The Born estimators as model plugins: how jobs drive, save and describe them."""

import json
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

from streamborn.born import snapshot
from streamborn.estimators.born import BornClassifier
from streamborn.estimators.counting import CountingClassifier, CountingOptions
from streamborn.estimators.hybrid import HybridBornClassifier
from streamborn.estimators.labels import label_as_json, label_as_text
from streamborn.plugins import Description, Model, Prediction, State
from streamborn.text.features import as_tuples


class _CountingModel(Model, CountingOptions):
    _estimator: ClassVar[type[CountingClassifier]]

    def build(self) -> CountingClassifier:
        options: dict[str, Any] = self.model_dump()
        del options["type"]
        return self._estimator(**options)

    def predict_learn(
        self, estimator: CountingClassifier, texts: Sequence[str], labels: Sequence[str | None]
    ) -> list[Prediction]:
        tasks = estimator._run_many(texts, _as_known(estimator, labels), predict=True).tasks
        names = list(map(label_as_text, estimator._classes.labels))
        return [
            Prediction(names[best], probability, None if any_known else "no_known_words")
            if best >= 0
            else Prediction(None, 0.0, "untrained")
            for best, probability, any_known in tasks[["best", "probability", "any_known"]].tolist()
        ]

    def dump(self, estimator: CountingClassifier) -> State:
        labels, arrays = estimator._learned()
        return State(arrays, {"labels": [json.loads(label_as_json(label)) for label in labels]})

    def restore(self, state: State) -> CountingClassifier:
        estimator, labels = self.build(), list(map(as_tuples, state.json["labels"]))
        if None in labels or len(set(labels)) < len(labels):
            raise ValueError("its labels are not distinct")
        snapshot.check(state.arrays, len(labels), estimator._hybrid)
        estimator._replace_learned(labels, state.arrays)
        return estimator

    def describe(self, estimator: CountingClassifier) -> Description:
        labels, arrays = estimator._learned()
        classes: Counter[str] = Counter()
        for label, documents in zip(labels, arrays["class_documents"].tolist(), strict=True):
            classes[label_as_text(label)] += documents
        digest = snapshot.digest(arrays, list(map(label_as_json, labels)))
        return Description(classes.total(), dict(classes), len(arrays["word_cells"]), digest)


class BornModel(_CountingModel):
    """The Born classifier: exact counts that add, merge and forget."""

    _estimator = BornClassifier
    adjustable = frozenset({"a", "b", "h", "idf", "max_classes"})  # none changes the counts


class HybridModel(_CountingModel):
    """The Born classifier with a logistic correction that learns from its mistakes."""

    _estimator = HybridBornClassifier
    adjustable = frozenset({"max_classes"})  # the correction was fitted under the others


def _as_known(estimator: CountingClassifier, labels: Sequence[str | None]) -> list[Hashable]:
    """Let a file's "3" name the class 3 of a model that was trained in Python."""
    classes = estimator._classes.numbers
    known: dict[str | None, Hashable] = {
        label_as_text(label): label for label in classes if not isinstance(label, str)
    }
    return [label if label in classes else known.get(label, label) for label in labels]
