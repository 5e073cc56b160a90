"""What a job asks of a model that is in memory, and the data that passes between them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from streamborn._errors import RecordError
from streamborn.plugins.features import Encoder, LoadedEncoder
from streamborn.plugins.options import suggest
from streamborn.plugins.records import Record

if TYPE_CHECKING:
    from numpy.typing import NDArray

Label = str | tuple[str, ...]
"""A class's name or, for a document with two or more classes, their names in sorted order."""


@dataclass(slots=True)
class Batch:
    """Documents as columns. One that no document has a value in may be empty."""

    texts: Sequence[str]
    labels: Sequence[Label | None] = ()
    """None for a document that is only to be predicted."""
    columns: Sequence[tuple[str, ...]] = ()
    """Each document's categories and numbers, as features such as `plan=pro`."""
    vectors: Sequence[bytes | None] = ()
    """Each document's own vector, as float32 of unit length."""
    ids: Sequence[str | int] = ()
    are_class_names: bool = False
    """Whether the texts are the names and descriptions of their labels, and nobody's documents."""
    prepared: Any = None
    """What `Learner.prepare` has worked out."""

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, rows: Sequence[int]) -> "Batch":
        """Give a batch of just these documents."""

        def cut(column: Sequence[Any]) -> Sequence[Any]:
            return [column[row] for row in rows] if column else ()

        return Batch(
            cut(self.texts),
            cut(self.labels),
            cut(self.columns),
            cut(self.vectors),
            cut(self.ids),
            self.are_class_names,
        )


NO_TAG = "(none) "
"""With several labels, the class of the documents that have none. Answers and exports show [].

Labels are trimmed, so the space keeps it apart from any class of a user's.
"""


class Prediction(Record, frozen=True, gc=False):
    """A model's best guess for one document."""

    main_fields: ClassVar[int] = 3

    label: Label | None
    """None only while the model knows no class."""
    probability: float
    reason: Literal["untrained", "no_known_words", "unsure", "unknown"] | None = None
    """Why the guess must not be given as an answer. Only a job says "unsure" or "unknown"."""
    probabilities: Mapping[str, float] | None = None
    """A job fills this in if it needs to: the classes that matter to it, the likeliest first."""
    familiarity: float | None = None
    """The share of recent labelled documents that were less familiar, if the model can tell."""


class Distributions(NamedTuple):
    """A batch's predictions. Row `d` has the probabilities of the first `n_classes[d]` names."""

    predictions: Sequence[Prediction]
    names: Sequence[str]
    rows: "NDArray[Any]"
    n_classes: "NDArray[Any]"

    @staticmethod
    def of_one(best: Prediction, probabilities: Mapping[str, float]) -> "Distributions":
        import numpy as np  # the command line imports this module before it needs NumPy

        if best.label and not probabilities:
            probabilities = {str(best.label): best.probability}
        rows = np.array([list(probabilities.values())])
        return Distributions([best], list(probabilities), rows, np.array([len(probabilities)]))


class Vectors(NamedTuple):
    """A row of unit length for each document."""

    rows: "NDArray[Any]"
    class_spread: float
    """One less the cosine between two documents of one class, on average."""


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


class ClassEdit(NamedTuple):
    """The `old` classes become the `new` one. If that is None, they are retired."""

    old: tuple[Any, ...]
    new: Any
    is_rename: bool = False
    """Whether the new class must not exist yet."""


@dataclass(frozen=True)
class ClassRules:
    """Which labels a model takes, and under which names. By default it takes any."""

    aliases: Mapping[Any, Any] = field(default_factory=dict)
    """The class that each old one has become, or None if it was retired."""
    closed_to: Collection[Any] | None = None
    """The only classes that it takes."""
    max_classes: float = math.inf

    @property
    def take_any_label(self) -> bool:
        return not self.aliases and self.closed_to is None

    def present_class(self, name: Any) -> Any:
        """Follow a class that was renamed or merged. Raise `RecordError` if it may be no class."""
        if name in self.aliases:
            if self.aliases[name] is None:
                raise RecordError(f"the class {name!r:.60} was retired")
            return self.aliases[name]
        if self.closed_to is not None and name not in self.closed_to:
            hint = suggest(str(name), map(str, self.closed_to), most=3)
            raise RecordError(f"the classes are closed, and {name!r:.60} is none; {hint:.200}")
        return name

    def present_classes(self, names: Sequence[Any]) -> tuple[Any, ...]:
        """Do so for one document's classes. A retired one is left out, unless there is no other."""
        living = [name for name in names if self.aliases.get(name, name) is not None]
        return tuple(dict.fromkeys(map(self.present_class, living or names)))

    def renamed(self, name: Any) -> Any:
        """Follow a class that was renamed or merged, and give any other name back."""
        present = self.aliases.get(name)
        return name if present is None else present


class Learner(ABC):
    """A model in memory. Jobs and commands reach an estimator only through this.

    A method that belongs to a `Capability` is called only if the model has declared that.
    Where a method is about one document, it gets a batch of one.
    """

    multi_label = False
    """Whether a document may have several classes. Its answers then come from `distributions`."""
    drops_empty_classes = False
    """Whether a class goes when its last document is forgotten."""

    # Predicting and learning

    @abstractmethod
    def predict_learn(self, batch: Batch) -> Sequence[Prediction]:
        """Predict each document in turn, and then learn it unless its label is None.

        The result must not depend on where batches begin and end. Raise `RecordError`, before
        learning any of the batch, to have its documents tried singly and the bad ones rejected.
        """

    def learn(self, batch: Batch) -> None:
        """Do what `predict_learn` does when nobody wants the predictions."""
        self.predict_learn(batch)

    def distributions(self, batch: Batch) -> Distributions:
        """Do what `predict_learn` does, and also give the probability of every class.

        The default, for a batch of one, knows only that of the best class.
        """
        [best] = self.predict_learn(batch)
        return Distributions.of_one(best, {})

    def distributions_limit(self) -> int:
        """Say how many documents `distributions` may get at a time."""
        return 1

    def tick(self) -> bool:
        """Hear from a job, also an idle one, that time passes. Return whether that changed it."""
        return False

    def flush(self) -> None:  # noqa: B027
        """Learn from what is queued, because no more documents will come."""

    def epochs(self, batch: Batch) -> Iterator[None]:
        """Go over the documents again and again, and yield after each pass."""
        raise NotImplementedError

    # Classes

    def labels(self) -> Sequence[str]:
        """List the classes, if that is quick. New labels are compared with them."""
        return []

    def class_rules(self) -> ClassRules:
        """A job rejects a label that breaks these rules before the model sees it."""
        return ClassRules()

    def total_weight(self) -> float:
        """Say about how many documents it has learned, if that is quick."""
        return math.inf

    def has_features(self, document: Batch) -> bool:
        """Tell whether there is anything to learn from. If not, its label makes no class."""
        return True

    def edit_classes(self, edit: ClassEdit) -> None:
        """Rename, merge or retire classes, or raise `RecordError` and change nothing."""
        raise NotImplementedError

    def inherit_edits(self, aliases: Mapping[str, str | None]) -> None:
        """As a new model that is to replace another, take over the edits of its classes."""
        raise NotImplementedError

    def feature_version(self) -> int:
        """Say how it turns documents into features, if that has changed between releases."""
        return 0

    def reads_mail(self) -> bool:
        """Tell whether it gets a mail in a text field as its subject and body, and not raw."""
        return True

    def use_feature_version(self, version: int) -> None:  # noqa: B027
        """As a new part of another model, make the same features as that one does."""

    # Unknown texts

    def knows_the_familiar(self) -> bool:
        """Tell whether it has learned enough to give its predictions a `familiarity`."""
        return False

    def take_familiarity(self, other: "Learner") -> None:  # noqa: B027
        """As a part of the `other` model, carry that one's evidence of what is familiar."""

    # Explaining

    def explain(self, document: Batch, label: str | None = None) -> Sequence[tuple[Any, float]]:
        """List a document's features by their weight for a class, by default the predicted one."""
        raise NotImplementedError

    def nearest(self, document: Batch, n: int, quote: bool) -> Sequence[tuple[str, float]]:
        """List the likest examples of the predicted class: by id or, to `quote` them, by text."""
        raise NotImplementedError

    def top_features(self, label: str, n: int) -> Sequence[tuple[Any, float]]:
        """List up to `n` features that speak for a class, strongest first, if it can tell."""
        return []

    # Taking back

    def take_back(self, document: Batch, age: int) -> None:  # noqa: B027
        """Take back what it can of a wrong label, which it learned `age` labels ago.

        Raise `RecordError` if it does not hold the document.
        """

    def forget(self, document: Batch, age: int) -> None:
        """Remove all it can of a document, at its owner's request. Otherwise as `take_back`."""
        self.take_back(document, age)

    def drop_unused_words(self) -> None:  # noqa: B027
        """After forgetting, drop the words that are left only from labels which were taken back."""

    def what_forgetting_removes(self) -> str:
        """Say in a sentence what `forget` removes, and what it cannot."""
        return "This model cannot forget: it keeps all that it learned."

    # Saving

    def dump(self) -> State:
        """Return all that `Model.restore` needs to go on exactly as this would."""
        raise NotImplementedError

    def dump_later(self) -> Callable[[], State] | None:
        """Copy what `dump` needs, if another thread can then do the rest while this learns on."""
        return None

    def describe(self) -> Description:
        """Summarise what it has learned."""
        raise NotImplementedError

    def why_no_sum(self) -> str | None:
        """Say why it cannot be added to others, or None if `Model.add` is exact for it."""
        return "what it learns depends on the order of documents"

    def options_changed(self, before: Mapping[str, Any]) -> None:  # noqa: B027
        """Hear that it was restored with other options than it had `before`."""

    # Speed

    def warm_up(self) -> None:  # noqa: B027
        """Do what is slow the first time, such as compiling, before a job takes any record."""

    def wants_thread(self) -> bool:
        """Tell whether it would gain from a thread of its own, beside the job's loop."""
        return False

    def prepare(self, batch: Batch) -> Any:
        """While its thread is busy, do the work on the next batch that no learning can change."""
        return None

    # Vectors

    def encoder(self) -> Encoder | None:
        """Give its encoder, with any options that were settled when it was first used."""
        return None

    def load_encoder(self) -> LoadedEncoder | None:
        return None

    def vectors(self, batch: Batch) -> "Vectors | None":
        """Give the documents' vectors, if it has any. `topics` groups them by those."""
        return None

    def use_encoder(self, loaded: LoadedEncoder | None) -> None:  # noqa: B027
        """Encode with this, as on a cluster. With None, go back to its own."""
