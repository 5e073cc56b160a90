"""What a model plugin must do, and the adapter that makes a `Learner` of a River classifier."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any, ClassVar, cast

from streamborn._errors import SettingsError
from streamborn.plugins.learner import Batch, Description, Distributions, Learner, Prediction, State
from streamborn.plugins.registry import Plugin, name_of


class Capability(StrEnum):
    """What a type of model may be able to do. A value may be the name of a `Model`'s method."""

    SAVE = "dump"
    DESCRIBE = "describe"
    EXPLAIN = "explain"
    NAME_EXAMPLES = "nearest_ids"
    QUOTE_EXAMPLES = "nearest"
    FORGET = "forget"
    MERGE = "add"
    UNKNOWN = "familiarity"
    EPOCHS = "epochs"
    EDIT_CLASSES = "edit_classes"
    SEVERAL_LABELS = "several_labels"
    COLUMNS = "columns"
    VECTORS = "vectors"
    WORDS_BESIDE_VECTORS = "words_beside_vectors"

    def refusal(self, model_type: str) -> SettingsError:
        return SettingsError(f"a model of type {model_type!r} {_REFUSALS[self]}")


_REFUSALS = {
    Capability.SAVE: "cannot be saved or loaded",
    Capability.DESCRIBE: "cannot be inspected",
    Capability.EXPLAIN: "cannot explain its predictions",
    Capability.NAME_EXAMPLES: "keeps no examples",
    Capability.QUOTE_EXAMPLES: "keeps no examples",
    Capability.FORGET: "cannot forget",
    Capability.MERGE: "cannot merge. The type born can.",
    Capability.UNKNOWN: "cannot tell unknown texts. The types hybrid, semantic and born can.",
    Capability.EPOCHS: "learns in one pass, with no epochs",
    Capability.EDIT_CLASSES: "cannot change its classes",
    Capability.SEVERAL_LABELS: "gives one label. The types hybrid and semantic give several.",
    Capability.COLUMNS: "reads only the text, and takes no categories or numbers.",
    Capability.VECTORS: (
        "counts words, and takes no encoder and no vectors. The types semantic, born-layer and "
        "sphere do."
    ),
    Capability.WORDS_BESIDE_VECTORS: (
        "learns from vectors in place of words, so it then takes no columns, and names of classes "
        "need an encoder. The type semantic takes both."
    ),
}


class Model(Plugin):
    """The options of a type of model. It builds an estimator, or restores one from a state.

    With `build` alone a model can be evaluated. With `dump`, `restore` and `describe` it works in
    every command. The default `learner` calls these, and the optional methods that follow. With a
    `Learner` of its own, a plugin needs only `build`, `restore` and `capabilities` here.
    """

    _kind = "model"

    adjustable: ClassVar[frozenset[str]] = frozenset()
    """The options that may change once the model has learned something."""

    set_for_good: ClassVar[frozenset[str]] = frozenset()
    """Adjustable options that must stay set if they were, and unset if they were not."""

    unsaved: ClassVar[frozenset[str]] = frozenset()
    """Adjustable options that belong to a machine, and that a model file leaves out."""

    @abstractmethod
    def build(self) -> Any:
        """Make an estimator that has learned nothing."""

    def learner(self, estimator: Any) -> Learner:
        """Give what drives an estimator. The default takes any River classifier of texts.

        Return a `Learner` of your own to get whole batches with their columns and vectors, and
        declare what it can do in `capabilities`.
        """
        return EstimatorAdapter(self, estimator)

    @classmethod
    def capabilities(cls) -> frozenset[Capability]:
        """Declare what this type can do. By default, that is what it has its own method for."""

        def has_own(method: str) -> bool:
            return hasattr(Model, method) and getattr(cls, method) is not getattr(Model, method)

        found = {each for each in Capability if has_own(each)}
        if has_own("correct"):
            found.add(Capability.FORGET)
        return frozenset(found)

    def require_support(self, method: str) -> None:
        """Raise now, before any work, if it lacks a `Capability` such as "dump" or "explain"."""
        if method not in self.capabilities():
            raise Capability(method).refusal(name_of(self))

    def predict_learn(
        self, estimator: Any, texts: Sequence[str], labels: Sequence[str | None]
    ) -> Sequence[Prediction]:
        """Predict each text in turn, and then learn it unless its label is None.

        The result must not depend on where batches begin and end. Raise `RecordError`, before
        learning any of the batch, to have its documents tried singly and the bad ones rejected.
        """
        predictions = []
        for text, label in zip(texts, labels, strict=True):
            probabilities = _probabilities(estimator, text)
            if probabilities:
                best = max(probabilities, key=probabilities.__getitem__)
                predictions.append(Prediction(str(best), float(probabilities[best])))
            else:
                predictions.append(Prediction(None, 0.0, "untrained"))
            if label is not None:
                estimator.learn_one(text, label)
        return predictions

    def learn(self, estimator: Any, texts: Sequence[str], labels: Sequence[str | None]) -> None:
        """Do what `predict_learn` does when nobody wants the predictions."""
        self.predict_learn(estimator, texts, labels)

    def probabilities(self, estimator: Any, text: str) -> Mapping[str, float]:
        """Give each class's probability, for suggestions and thresholds by class, if it can."""
        if not hasattr(estimator, "predict_proba_one"):
            return {}
        found = _probabilities(estimator, text)
        return {str(label): float(share) for label, share in found.items()}

    def explain(
        self, estimator: Any, text: str, label: str | None = None
    ) -> Sequence[tuple[Any, float]]:
        """List a text's features by their weight for a class, by default the predicted one."""
        raise Capability.EXPLAIN.refusal(name_of(self))

    def nearest(self, estimator: Any, text: str, n: int) -> Sequence[tuple[str, float]]:
        """List the examples of the predicted class that are most like a text, and how much so.

        This quotes documents, so a job calls it only with `answers.examples`.
        """
        raise Capability.QUOTE_EXAMPLES.refusal(name_of(self))

    def nearest_ids(self, estimator: Any, text: str, n: int) -> Sequence[tuple[str, float]]:
        """Do as `nearest` does, but give the examples' ids, and so quote none of them."""
        raise Capability.NAME_EXAMPLES.refusal(name_of(self))

    def labels(self, estimator: Any) -> Sequence[str]:
        """List the classes, if that is quick. New labels are compared with them."""
        return []

    def top_features(self, estimator: Any, label: str, n: int) -> Sequence[tuple[Any, float]]:
        """List up to `n` features that speak for a class, strongest first, if it can tell."""
        return []

    def correct(self, estimator: Any, text: str, label: str, age: int) -> None:
        """Take back what it can of a wrong label, which it learned `age` labels ago.

        The right one is learned next. Raise `RecordError` if it does not hold the document.
        """

    def forget(self, estimator: Any, text: str, label: str, age: int) -> None:
        """Remove all that it can of a document, at its owner's request. Otherwise as `correct`."""
        self.correct(estimator, text, label, age)

    def forgets(self, estimator: Any) -> str:
        """Say in a sentence what `forget` removes, and what it cannot."""
        return f"A model of type {name_of(self)!r} cannot forget: it keeps all that it learned."

    def tick(self, estimator: Any) -> bool:
        """Hear from a job, also an idle one, that time passes. Return whether that changed it."""
        return False

    def flush(self, estimator: Any) -> None:
        """Learn from what is queued, because no more documents will come."""

    def epochs(self, estimator: Any, texts: Sequence[str], labels: Sequence[str]) -> Iterator[None]:
        """Go over the documents again and again, and yield after each pass."""
        raise Capability.EPOCHS.refusal(name_of(self))

    def dump(self, estimator: Any) -> State:
        """Return all that `restore` needs to go on exactly as `estimator` would."""
        raise Capability.SAVE.refusal(name_of(self))

    def restore(self, state: State) -> Any:
        """Make an estimator from a state, or raise `ValueError` if the state makes no sense."""
        raise Capability.SAVE.refusal(name_of(self))

    def why_no_sum(self, estimator: Any) -> str | None:
        """Say why this estimator cannot be added to others, or None if `add` is exact for it."""
        return f"what a model of type {name_of(self)!r} learns depends on the order of documents"

    def add(self, left: State, right: State) -> State:
        """Give the state of one estimator that has learned the documents of both."""
        raise NotImplementedError

    def describe(self, estimator: Any) -> Description:
        """Summarise what the estimator has learned."""
        raise Capability.DESCRIBE.refusal(name_of(self))


def _probabilities(estimator: Any, text: str) -> Any:
    try:
        return estimator.predict_proba_one(text)
    except NotImplementedError:  # River's way to say that it only gives labels
        label = estimator.predict_one(text)
        return {} if label is None else {label: 1.0}


class EstimatorAdapter(Learner):
    """Hands a batch's texts and labels to the methods of a `Model`, along with the estimator."""

    def __init__(self, model: Model, estimator: Any) -> None:
        self._model = model
        self._estimator = estimator

    def inputs(self, batch: Batch) -> Sequence[Any]:
        """Give what the estimator takes for each document."""
        return batch.texts

    def predict_learn(self, batch: Batch) -> Sequence[Prediction]:
        return self._model.predict_learn(self._estimator, self.inputs(batch), _names(batch))

    def learn(self, batch: Batch) -> None:
        self._model.learn(self._estimator, self.inputs(batch), _names(batch))

    def distributions(self, batch: Batch) -> Distributions:
        [text] = self.inputs(batch)
        shares = self._model.probabilities(self._estimator, text)
        [best] = self.predict_learn(batch)
        return Distributions.of_one(best, shares)

    def tick(self) -> bool:
        return self._model.tick(self._estimator)

    def flush(self) -> None:
        self._model.flush(self._estimator)

    def epochs(self, batch: Batch) -> Iterator[None]:
        return self._model.epochs(self._estimator, self.inputs(batch), _names(batch))

    def labels(self) -> Sequence[str]:
        return self._model.labels(self._estimator)

    def explain(self, document: Batch, label: str | None = None) -> Sequence[tuple[Any, float]]:
        return self._model.explain(self._estimator, self.inputs(document)[0], label)

    def nearest(self, document: Batch, n: int, quote: bool) -> Sequence[tuple[str, float]]:
        method = self._model.nearest if quote else self._model.nearest_ids
        return method(self._estimator, self.inputs(document)[0], n)

    def top_features(self, label: str, n: int) -> Sequence[tuple[Any, float]]:
        return self._model.top_features(self._estimator, label, n)

    def take_back(self, document: Batch, age: int) -> None:
        self._model.correct(self._estimator, self.inputs(document)[0], _names(document)[0], age)

    def forget(self, document: Batch, age: int) -> None:
        self._model.forget(self._estimator, self.inputs(document)[0], _names(document)[0], age)

    def what_forgetting_removes(self) -> str:
        return self._model.forgets(self._estimator)

    def dump(self) -> State:
        return self._model.dump(self._estimator)

    def describe(self) -> Description:
        return self._model.describe(self._estimator)

    def why_no_sum(self) -> str | None:
        return self._model.why_no_sum(self._estimator)


def _names(batch: Batch) -> Sequence[str]:
    """Without `Capability.SEVERAL_LABELS`, no label is a tuple."""
    return cast(Sequence[str], batch.labels)
