"""What a tokenizer, an encoder and a model must do."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from streamborn._errors import SettingsError
from streamborn.plugins.registry import Plugin, name_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

_REFUSALS = {
    "explain": "cannot explain its predictions",
    "nearest": "keeps no examples",
    "epochs": "learns in one pass, with no epochs",
    "dump": "cannot be saved",
    "restore": "cannot be loaded",
    "describe": "cannot be inspected",
}


class Tokenizer(Plugin):
    """Turns a text into weighted features. It has no state: a text always gives the same ones."""

    _kind = "tokenizer"

    @abstractmethod
    def tokenize(self, text: str) -> Mapping[str, float]:
        """Return each feature of `text` with its non-negative weight."""


class LoadedEncoder(NamedTuple):
    """An encoder that is ready for use."""

    encode: "Callable[[Sequence[str]], NDArray[Any]]"
    """Gives a row of finite numbers for each text. No row may depend on the other texts."""
    fingerprint: str
    """A hash of all that decides the vectors. A model refuses any other than it learned with."""
    batch_size: int = 64
    """How many records a job should read at a time, so that a batch takes about a second."""
    settled: Mapping[str, Any] = MappingProxyType({})
    """The values that it found for options which were left open. A model saves them."""


class Encoder(Plugin):
    """Turns a text into a vector of its meaning. Only the vector's direction counts."""

    _kind = "encoder"

    @abstractmethod
    def load(self) -> LoadedEncoder:
        """Do what is slow, such as a download. If that fails, raise a `StreambornError`."""


class Prediction(NamedTuple):
    """A model's best guess for one document."""

    label: str | None
    """None only while the model knows no class."""
    probability: float
    reason: Literal["untrained", "no_known_words", "unsure"] | None = None
    """Why the guess must not be given as an answer. Only a job says "unsure"."""


class State(NamedTuple):
    """Everything that an estimator has learned."""

    arrays: "Mapping[str, NDArray[Any]]"
    json: Mapping[str, Any]


class Description(NamedTuple):
    """What `streamborn inspect` shows."""

    documents: int
    classes: Mapping[str, int]
    """The number of documents learned, by label."""
    features: int
    digest: str
    """A hash of what was learned, whatever the order in which words and classes arrived."""


class Model(Plugin):
    """Builds an estimator, drives it a batch at a time, and saves and restores it.

    The defaults drive any River classifier that takes text. With `build` alone a model can be
    evaluated; with `dump`, `restore` and `describe` it works in every command.
    """

    _kind = "model"

    adjustable: ClassVar[frozenset[str]] = frozenset()
    """The options that may change once the model has learned something."""
    unsaved: ClassVar[frozenset[str]] = frozenset()
    """Adjustable options that belong to a machine, and that a model file leaves out."""
    takes_columns: ClassVar[bool] = False
    """Whether it learns from the features in a text's attribute `columns`, if that has one."""

    @abstractmethod
    def build(self) -> Any:
        """Make an estimator that has learned nothing."""

    def predict_learn(
        self, estimator: Any, texts: Sequence[str], labels: Sequence[str | None]
    ) -> Sequence[Prediction]:
        """Predict each text in turn, and then learn it unless its label is None.

        The result must not depend on where batches begin and end. Raise `RecordError`, before
        learning any of the batch, to have its documents tried singly and the bad ones rejected.
        """
        predictions = []
        for text, label in zip(texts, labels, strict=True):
            if probabilities := _probabilities(estimator, text):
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
        has_them = hasattr(estimator, "predict_proba_one")
        found = _probabilities(estimator, text) if has_them else {}
        return {str(label): float(share) for label, share in found.items()}

    def explain(
        self, estimator: Any, text: str, label: str | None = None
    ) -> Sequence[tuple[Any, float]]:
        """List a text's features by their weight for a class, by default the predicted one."""
        raise _refusal(self, "explain")

    def nearest(self, estimator: Any, text: str, n: int) -> Sequence[tuple[str, float]]:
        """List the examples of the predicted class that are most like a text, and how much so.

        This quotes documents, so a job calls it only with `answers.examples`.
        """
        raise _refusal(self, "nearest")

    def nearest_ids(self, estimator: Any, text: str, n: int) -> Sequence[tuple[str, float]]:
        """Do as `nearest` does, but give the examples' ids, and so quote none of them."""
        raise _refusal(self, "nearest")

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
        raise _refusal(self, "epochs")

    def dump(self, estimator: Any) -> State:
        """Return all that `restore` needs to go on exactly as `estimator` would."""
        raise _refusal(self, "dump")

    def restore(self, state: State) -> Any:
        """Make an estimator from a state, or raise `ValueError` if the state makes no sense."""
        raise _refusal(self, "restore")

    def why_no_sum(self, estimator: Any) -> str | None:
        """Say why this estimator cannot be added to others, or None if `add` is exact for it."""
        return f"what a model of type {name_of(self)!r} learns depends on the order of documents"

    def add(self, left: State, right: State) -> State:
        """Give the state of one estimator that has learned the documents of both."""
        raise NotImplementedError

    def describe(self, estimator: Any) -> Description:
        """Summarise what the estimator has learned."""
        raise _refusal(self, "describe")

    def require_support(self, method: str) -> None:
        """Raise now, before any work, if `explain`, `epochs` or `dump` would refuse later."""
        if not supports(self, method):
            raise _refusal(self, method)


def supports(model: Model, method: str) -> bool:
    return getattr(type(model), method) is not getattr(Model, method)


def _refusal(model: Model, method: str) -> SettingsError:
    return SettingsError(f"a model of type {name_of(model)!r} {_REFUSALS[method]}")


def _probabilities(estimator: Any, text: str) -> Any:
    try:
        return estimator.predict_proba_one(text)
    except NotImplementedError:  # River's way to say that it only gives labels
        label = estimator.predict_one(text)
        return {} if label is None else {label: 1.0}
