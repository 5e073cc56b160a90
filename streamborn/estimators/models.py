"""The estimators as model plugins: how jobs drive, save and describe them."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import compress, repeat
from typing import Any, ClassVar, cast

import numpy as np

from streamborn._errors import RecordError, SettingsError
from streamborn.documents.labels import members
from streamborn.engines.born import snapshot
from streamborn.engines.dense.memory import as_learned
from streamborn.estimators.base import CommonOptions, StreamClassifier, blank, core_of
from streamborn.estimators.batches import Scored
from streamborn.estimators.born import BornClassifier, BornOptions, add_counts, check_edits_agree
from streamborn.estimators.core import Core, Learned
from streamborn.estimators.counting import CountingClassifier, subtract
from streamborn.estimators.hybrid import HybridBornClassifier, HybridOptions
from streamborn.estimators.labels import label_as_json, label_as_text
from streamborn.estimators.layer import BornLayerClassifier, LayerOptions
from streamborn.estimators.names import as_document, teach_names
from streamborn.estimators.semantic import SemanticBornClassifier, SemanticOptions
from streamborn.estimators.sphere import SphereLogisticRegression, SphereOptions
from streamborn.estimators.stepping import SteppingClassifier, epochs
from streamborn.features.mappings import as_tuples
from streamborn.features.tokenizer import compiled
from streamborn.features.vocabulary import Vocabulary
from streamborn.features.words import tokenize
from streamborn.kernels.arrays import Array, digest_in_order
from streamborn.kernels.threads import has_spare_core
from streamborn.plugins import Description, Model, Prediction, State
from streamborn.plugins.registry import name_of

_REASONS = np.array(["untrained", "no_known_words", None], object)


class _BuiltInModel(Model):
    """Drives a `StreamClassifier` through its core."""

    adjustable = frozenset({"classes", "closed_classes", "max_classes", "max_features"})
    takes_columns = True
    _estimator: ClassVar[type[StreamClassifier]]

    def build(self) -> StreamClassifier:
        return self._estimator(**self._arguments())

    def _arguments(self) -> dict[str, Any]:
        return {name: value for name, value in self.model_dump().items() if name != "type"}

    def take_over(self, previous: Any, estimator: StreamClassifier) -> StreamClassifier:
        if (getattr(self, "encoder", None) is None) != (getattr(previous, "encoder", None) is None):
            raise SettingsError("model.encoder: a model cannot change between words and vectors")
        estimator = self.restore(previous.dump(estimator))
        teach_names(core := core_of(estimator), previous.classes)
        for named in (previous.classes or {}).items() - (core.options.classes or {}).items():
            with suppress(RecordError):  # its class may be gone
                self.correct(estimator, as_document(named), named[0], age=0)  # an old description
        return estimator

    def core(self, estimator: StreamClassifier) -> Core[Any]:
        return core_of(estimator)

    def predict_learn(
        self, estimator: StreamClassifier, texts: Sequence[str], labels: Sequence[str | None]
    ) -> list[Prediction]:
        known = _as_known(estimator, labels)
        return _predictions(core_of(estimator).run_many(texts, known, 1.0, predict=True))

    def learn(
        self, estimator: StreamClassifier, texts: Sequence[str], labels: Sequence[str | None]
    ) -> None:
        is_labelled = [label is not None for label in labels]
        known = _as_known(estimator, list(compress(labels, is_labelled)))
        estimator.learn_many(list(compress(texts, is_labelled)), known)

    def wants_thread(self, estimator: Any) -> bool:
        return False

    def drop_unused_words(self, estimator: Any) -> None:
        """Counts drop a word with its last document."""

    def tokenized(self, estimator: StreamClassifier, texts: Sequence[str]) -> Sequence[str]:
        return core_of(estimator).featurizer.tokenized(texts)

    def warm_up(self) -> None:
        vocabulary = Vocabulary(np.zeros(0, np.uint8), np.zeros(0, np.uint32))
        vocabulary.number(tokenize(["é"], max_token_bytes=2), adds=np.ones(1, np.bool_))
        vocabulary.export(np.ones(1, np.bool_))
        if tokenize_many := compiled(cast(CommonOptions, self).tokenizer):
            tokenize_many(["a"], True)

    def explain(
        self, estimator: StreamClassifier, text: str, label: str | None = None
    ) -> Sequence[tuple[Any, float]]:
        return estimator.explain_one(text, label and known_labels(core_of(estimator), [label])[0])

    def labels(self, estimator: StreamClassifier) -> Sequence[str]:
        return list(map(label_as_text, core_of(estimator).classes.labels))

    def top_features(
        self, estimator: StreamClassifier, label: str, n: int
    ) -> Sequence[tuple[Any, float]]:
        return estimator.top_features(known_labels(core_of(estimator), [label])[0], n)

    def dump(self, estimator: StreamClassifier) -> State:
        return _state((core := core_of(estimator)).learned(), core.former, core.featurizer.tidies)

    def dump_later(self, estimator: StreamClassifier) -> Callable[[], State]:
        learned, former = core_of(estimator).learned_later(), dict(core_of(estimator).former)
        tidies = core_of(estimator).featurizer.tidies
        return lambda: _state(learned(), former, tidies)

    def restore(self, state: State) -> StreamClassifier:
        estimator = blank(self._estimator, self._arguments())
        labels = list(map(as_tuples, state.json["labels"]))
        if None in labels or len(set(labels)) < len(labels):
            raise ValueError("its labels are not distinct")
        core_of(estimator).replace_learned(labels, state.arrays, check=True)
        core_of(estimator).former = former_in(state)
        core_of(estimator).featurizer.tidies = bool(state.json.get("tidies"))
        return estimator

    def describe(self, estimator: StreamClassifier) -> Description:
        labels, arrays = core_of(estimator).learned()
        classes: Counter[str] = Counter()
        for label, documents in zip(labels, arrays["class_documents"].tolist(), strict=True):
            classes[label_as_text(label)] += documents
        digest = self._digest(arrays, list(map(label_as_json, labels)))
        return Description(classes.total(), dict(classes), len(arrays["spelling_lengths"]), digest)

    def _digest(self, arrays: Mapping[str, Array], class_names: Sequence[str]) -> str:
        return digest_in_order(arrays, class_names)


class _CountingModel(_BuiltInModel):
    """What the plugins of `born` and `hybrid` share."""

    adjustable = _BuiltInModel.adjustable | {"half_life", "threads"}
    unsaved = frozenset({"threads"})

    def wants_thread(self, estimator: CountingClassifier) -> bool:
        return core_of(estimator).featurizer.is_compiled and has_spare_core(estimator.threads)

    def warm_up(self) -> None:
        super().warm_up()
        estimator = BornClassifier()
        estimator.learn_many(["a", "a"], ["one", "two"])
        estimator.explain_one("a")
        estimator.forget_one("a", "one")

    def correct(self, estimator: CountingClassifier, text: str, label: str, age: int) -> None:
        subtract(core_of(estimator), text, _as_known(estimator, [label])[0], 1.0, age)

    def forgets(self, estimator: CountingClassifier) -> str:
        if reason := core_of(estimator).engine.why_inexact():
            return f"The counts were reduced only approximately, since {reason}."
        return "The counts are exactly as if it had never been learned."

    def _digest(self, arrays: Mapping[str, Array], class_names: Sequence[str]) -> str:
        return snapshot.digest(arrays, class_names)


class BornModel(_CountingModel, BornOptions):
    """The Born classifier: exact counts that add, merge and forget."""

    _estimator = BornClassifier
    adjustable = _CountingModel.adjustable | {"a", "b", "h", "idf"}  # none changes the counts

    def why_no_sum(self, estimator: BornClassifier) -> str | None:
        if len(core_of(estimator).classes.labels) > self.max_classes:
            return f"it has more classes than max_classes ({self.max_classes:,})"
        return cast(str | None, core_of(estimator).engine.why_inexact())

    def add(self, left: State, right: State) -> State:
        ours, theirs = (list(map(as_tuples, each.json["labels"])) for each in (left, right))
        check_edits_agree(ours, former_in(right))
        former = former_in(right) | former_in(left)
        theirs = [label if label in ours else former.get(label) or label for label in theirs]
        terms = (ours, left.arrays), (_among(ours, theirs), right.arrays)
        return _state(
            add_counts(*terms, max_classes=sys.maxsize), former, bool(left.json.get("tidies"))
        )


class HybridModel(_CountingModel, HybridOptions):
    """The Born classifier with a logistic correction that learns from its mistakes."""

    _estimator: ClassVar[type[StreamClassifier]] = HybridBornClassifier

    def forgets(self, estimator: CountingClassifier) -> str:
        return (
            f"{super().forgets(estimator)} Words that no other document had are gone, but the "
            "step that hybrid took on the others cannot be removed."
        )


class SemanticModel(HybridModel, SemanticOptions):
    """The hybrid on words, pooled with experts on an encoder's vectors."""

    _estimator = SemanticBornClassifier
    adjustable = HybridModel.adjustable | {"encode_below", "encoder", "keep_excerpts"}

    keep_excerpts: bool = False  # unlike an estimator in memory, a command's model is on a disk

    def wants_thread(self, estimator: Any) -> bool:
        return False  # its encoder has the other cores

    def nearest(self, estimator: Any, text: str, n: int) -> Sequence[tuple[str, float]]:
        return cast(SemanticBornClassifier, estimator).nearest_one(text, n=n)

    def nearest_ids(self, estimator: Any, text: str, n: int) -> Sequence[tuple[str, float]]:
        core = core_of(estimator)
        with core.lock:
            chunk = core.featurizer.one(text)
            return list(
                core.engine.nearest(chunk, core.class_to_explain(chunk, None), n, as_ids=True)
            )

    def forgets(self, estimator: CountingClassifier) -> str:
        return (
            f"{super().forgets(estimator)} Its vector has left the memory and the class means. "
            "The weights that combine those keep a small trace of it."
        )

    def _digest(self, arrays: Mapping[str, Array], class_names: Sequence[str]) -> str:
        return digest_in_order(as_learned(arrays), class_names)


class _SteppingModel(_BuiltInModel):
    """What the plugins of `born-layer` and `sphere` share."""

    adjustable = _BuiltInModel.adjustable | {"batch_size", "device", "encoder", "lr", "max_wait"}
    unsaved = frozenset({"device"})

    def epochs(
        self, estimator: SteppingClassifier, texts: Sequence[str], labels: Sequence[str]
    ) -> Iterator[None]:
        return epochs(estimator, texts, _as_known(estimator, labels))

    def correct(self, estimator: SteppingClassifier, text: str, label: str, age: int) -> None:
        core_of(estimator).engine.expect_again(core_of(estimator).featurizer.one(text))

    def forget(self, estimator: SteppingClassifier, text: str, label: str, age: int) -> None:
        with (core := core_of(estimator)).lock:
            core.classes.number_of(core.current(_as_known(estimator, [label])[0]))
            core.engine.uncount(core.featurizer.many([text]))

    def drop_unused_words(self, estimator: SteppingClassifier) -> None:
        with core_of(estimator).lock:
            core_of(estimator).engine.uncount([])

    def forgets(self, estimator: SteppingClassifier) -> str:
        return (
            f"Words that no other document had are gone, but the steps that {name_of(self)} "
            "took on the others cannot be removed."
        )

    def tick(self, estimator: SteppingClassifier) -> bool:
        with core_of(estimator).lock:
            return bool(core_of(estimator).engine.step_if_overdue())

    def flush(self, estimator: SteppingClassifier) -> None:
        estimator.flush()


class LayerModel(_SteppingModel, LayerOptions):
    """The Born Layer: complex weights, learned by Adam in mini-batches."""

    _estimator = BornLayerClassifier
    adjustable = _SteppingModel.adjustable | {"init_scale", "loss"}


class SphereModel(_SteppingModel, SphereOptions):
    """Logistic regression on the sphere, learned by Riemannian SGD in mini-batches."""

    _estimator = SphereLogisticRegression


def distributions(
    estimator: StreamClassifier, texts: Sequence[str], labels: Sequence[str | None]
) -> tuple[list[Prediction], list[str], Array, Array]:
    """Do as `predict_learn` does. Also give the classes, their probabilities, and their number."""
    known = _as_known(estimator, labels)
    scored = core_of(estimator).run_many(texts, known, 1.0, predict=True, proba=True)
    names = list(map(label_as_text, scored.classes))
    return _predictions(scored), names, scored.probabilities, scored.tasks["n_classes"]


def _predictions(scored: Scored) -> list[Prediction]:
    tasks, names = scored.tasks, [*map(label_as_text, scored.classes), None]  # NO_CLASS is -1
    is_trained = tasks["best"] >= 0
    columns = (
        np.array(names, object)[tasks["best"]],
        np.where(is_trained, tasks["probability"], 0.0),
        _REASONS[is_trained * (1 + tasks["any_known"])],
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return list(map(tuple.__new__, repeat(Prediction), rows))  # faster than calling the class


def _state(learned: Learned, former: Mapping[Hashable, Hashable], tidies: bool) -> State:
    facts = {"labels": [json.loads(label_as_json(label)) for label in learned[0]], "tidies": tidies}
    pairs = [
        json.loads(label_as_json(pair)) for pair in former.items() if pair[0] not in learned[0]
    ]
    return State(learned[1], facts | ({"former": pairs} if pairs else {}))


def former_in(state: State) -> dict[Hashable, Hashable]:
    return {as_tuples(old): as_tuples(new) for old, new in state.json.get("former", ())}


def _as_known(estimator: StreamClassifier, labels: Sequence[str | None]) -> Sequence[Any]:
    if not (core := core_of(estimator)).multi_label:
        return known_labels(core, labels)
    names = sorted({name for label in set(labels) for name in members(label)})
    known = dict(zip(names, known_labels(core, names), strict=True))
    return [[known[name] for name in members(label)] for label in labels]


def known_labels(core: Core[Any], names: Sequence[str | None]) -> list[Hashable]:
    return _among([*core.former, *core.classes.labels], names)


def _among(classes: Sequence[Hashable], labels: Sequence[Any]) -> list[Hashable]:
    """Let a file's "3" name the class 3 of a model that was trained in Python."""
    known = {label_as_text(label): label for label in classes if not isinstance(label, str)}
    known |= {label: label for label in classes if isinstance(label, str)}
    return list(map(known.get, labels, labels))
