"""What all the classifiers share: River's interface to a learner."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import field, make_dataclass
from heapq import nlargest
from operator import itemgetter
from typing import Any, ClassVar, Self, cast

import numpy as np
from river import base

from streamborn._errors import RecordError
from streamborn.documents.fields import Fields
from streamborn.engines.tasks import NO_CLASS, answer_sets
from streamborn.estimators.batches import Inputs
from streamborn.estimators.explanations import Explanation
from streamborn.estimators.plugin import BuiltInModel
from streamborn.estimators.records import Records
from streamborn.estimators.targets import (
    checked_weight,
    checked_weights,
    label_sets,
    plain_label,
    plain_label_set,
    plain_labels,
    required_label,
    taught_classes,
)
from streamborn.features.featurizer import Chunk, Input
from streamborn.kernels.arrays import Array
from streamborn.models.capabilities import check_fields, check_options
from streamborn.models.learned import Learned, feature_version_in
from streamborn.models.learner import EngineLearner
from streamborn.models.scored import Scored
from streamborn.plugins import NO_TAG, ClassEdit, is_mail, read_mail
from streamborn.plugins.options import as_settings_error

# As in a job's `[fields]`: how to read a document that is a record.
_FIELDS = ("text", "categories", "numbers", "decimal", "vector", "clean")
_TAKEN_AS_COUNTS = (
    "These numbers are taken as counts of words, but hardly any is zero. If they are measurements, "
    'make the model with numbers="*", which is far more accurate for those.'
)


class StreamClassifier(base.MiniBatchClassifier):
    """A subclass names its model plugin, and gets that plugin's options as its parameters."""

    _type: ClassVar[str]  # the plugin's name
    _plugin_class: ClassVar[type[BuiltInModel]]
    _positional: ClassVar[tuple[str, ...]] = ()  # the parameters that need no keyword
    _own_defaults: ClassVar[Mapping[str, Any]] = {}  # where they differ from the plugin's
    _defaults: ClassVar[Mapping[str, Any]] = {}  # of all parameters
    _with_several_labels: ClassVar["type[StreamClassifier] | None"] = None

    _plugin: BuiltInModel
    _learner: EngineLearner[Any]
    _records: Records | None
    _provenance: dict[str, Any]  # of a loaded file, kept for `save`

    def __init_subclass__(cls) -> None:
        """River reads an estimator's parameters from the signature of its `__init__`."""
        super().__init_subclass__()
        if "_plugin_class" in vars(cls):
            options = cls._plugin_class.model_fields
            defaults = {name: option.default for name, option in options.items()}
            cls._defaults = defaults | dict.fromkeys(_FIELDS) | dict(cls._own_defaults)
            cls.__init__ = initializer(cls, cls._defaults, cls._positional)  # type: ignore[method-assign]

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        """River tells a multi-label classifier by its class."""
        marked = vars(cls).get("_with_several_labels") if options.get("multi_label") else None
        return super().__new__(cast(type[Self], marked or cls))

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise NotImplementedError("only its subclasses can be made")

    def __post_init__(self) -> None:
        self._take_parameters()
        self._learner = self._plugin.new_learner()

    def _take_parameters(self) -> None:
        options = {name: getattr(self, name) for name in self._plugin_class.model_fields}
        named = {name: getattr(self, name) for name in _FIELDS if getattr(self, name)}
        with as_settings_error():
            fields = Fields.model_validate(named)
            if fields.vector:
                check_options(self._type, known=options, given=["encoder"])
                if options["encoder"] == self._defaults["encoder"]:
                    options["encoder"] = "given"
            self._plugin = self._plugin_class.model_validate(options)
        self._plugin._name = self._type
        check_fields(self._plugin, fields)
        self._records = Records(fields) if named else None
        self._provenance = {"ranges": []}
        if named:
            self._provenance["fields"] = fields.model_dump(mode="json")

    @classmethod
    def around(cls, plugin: BuiltInModel, learner: EngineLearner[Any]) -> Self:
        """Make the estimator for a learner that a plugin has built or restored."""
        options = plugin.model_dump()
        del options["type"]
        estimator = cls.__new__(cls, **options)
        vars(estimator).update(cls._defaults, **options)
        estimator._plugin = plugin
        estimator._learner = learner
        estimator._records = None
        estimator._provenance = {"ranges": []}
        return estimator

    def _take_provenance(self, provenance: dict[str, Any]) -> None:
        self._provenance = provenance
        if self._records:
            self._records.go_on_from(provenance.get("comma_lead", {}))

    def _read_records_by(self, fields: Fields) -> None:
        """Have a loaded estimator read records by the fields that it was taught from."""
        taught = fields.model_dump(mode="json", exclude_defaults=True, include=set(_FIELDS))
        vars(self).update(taught)
        self._records = Records(Fields.model_validate(taught)) if taught else None

    def _chunk(self, x: Input) -> Chunk:
        if self._records:
            x = self._records.read(x, self._learner.reads_mail())
        elif type(x) is str and "\n" in x and is_mail(x) and self._learner.reads_mail():
            x = read_mail(x)["text"]
        return self._learner.featurizer.one(x)

    def _inputs(self, X: Any) -> Inputs:
        return Inputs(X, self._learner, self._records)

    def _targets(self, y: Any, n: int) -> list[Any]:
        return label_sets(y, n) if self._learner.multi_label else plain_labels(y, n)

    def _classes_in(self, y: Any) -> tuple[Hashable, ...]:
        return taught_classes(y) if self._learner.multi_label else (required_label(y),)

    def _run(
        self, X: Any, y: Any = None, w: Any = 1.0, predict: bool = True, proba: bool = False
    ) -> tuple[Inputs, Scored]:
        inputs = self._inputs(X)
        size = inputs.features.size
        labels = self._targets([None] * size if y is None else y, size)
        if not predict and None in labels:
            raise RecordError(f"document {labels.index(None)} has no label to learn")
        weights = checked_weights(w, size)
        if y is not None and inputs.are_measurements:
            warnings.warn(_TAKEN_AS_COUNTS, stacklevel=3)
        return inputs, self._learner.run(inputs.features, labels, weights, predict, proba)

    def learn_one(self, x: Input, y: Hashable, w: float = 1.0) -> None:
        """Learn that the document `x`, a text or a dict of non-negative numbers, has class `y`."""
        if self._learner.multi_label:
            self.learn_many([x], [y], w)
        else:
            self._learner.learn_one(self._chunk(x), required_label(y), checked_weight(w))

    def predict_one(self, x: Input, **kwargs: Any) -> Any:
        """Return the most probable label, or None before anything is learned.

        With `multi_label`, say of each label whether the document has it.
        """
        learner = self._learner
        if learner.multi_label:
            return Presence(self.predict_many([x])[0])
        with learner.lock:
            best = learner.engine.predict_one(self._chunk(x))
            return None if best == NO_CLASS else learner.classes.labels[best]

    def predict_proba_one(self, x: Input, **kwargs: Any) -> dict[Any, Any]:
        """Return the probability of every label; with `multi_label`, of its False and its True."""
        probabilities = self._probabilities(x)
        if self._learner.multi_label:
            return Chances({k: {False: 1 - p, True: p} for k, p in probabilities.items()})
        return probabilities

    def predict_top_one(self, x: Input, k: int = 3) -> list[tuple[Any, float]]:
        """List the `k` most probable labels, each with its probability."""
        return Explanation(nlargest(k, self._probabilities(x).items(), key=itemgetter(1)))

    def _probabilities(self, x: Input) -> dict[Any, float]:
        probabilities = self._learner.probabilities(self._chunk(x))
        if self._learner.multi_label:
            probabilities.pop(NO_TAG, None)
        return probabilities

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn a list or series of documents, a data frame or a sparse matrix, in order."""
        self._run(X, y, w, predict=False)

    def predict_many(self, X: Any) -> Any:
        """Predict each document. A series or data frame gives a series; anything else a list."""
        return self.predict_learn_many(X, None)

    def predict_proba_many(self, X: Any) -> Any:
        """A series or data frame gives a column for each label; anything else a list of dicts."""
        return self.predict_learn_many(X, None, proba=True)

    def predict_learn_many(self, X: Any, y: Any, w: Any = 1.0, *, proba: bool = False) -> Any:
        """Predict each document and then learn it, unless its label is None.

        This is the fast way to do what a loop of `predict_one` and `learn_one` does. With `proba`
        it returns probabilities, as `predict_proba_many` does.
        """
        inputs, (tasks, probabilities, classes) = self._run(X, y, w, proba=proba)
        if self._learner.multi_label:
            rows = probabilities if proba else answer_sets(probabilities)
            return inputs.probabilities(*_of_the_tags(rows, tasks["n_classes"], classes))
        if proba:
            return inputs.probabilities(probabilities, tasks["n_classes"], classes)
        labels = [*classes, None]  # NO_CLASS is -1
        return inputs.labels([labels[best] for best in tasks["best"].tolist()])

    def rename_class(self, old: Hashable, new: Hashable) -> None:
        """Give a class another name. A label with the old one goes to it too."""
        self._learner.edit(ClassEdit((plain_label(old),), required_label(new), is_rename=True))

    def merge_classes(self, labels: Iterable[Hashable], into: Hashable) -> None:
        """Make one class of several. `into` is a new class, or one that exists."""
        self._learner.edit(ClassEdit(plain_label_set(labels), required_label(into)))

    def retire_class(self, label: Hashable) -> None:
        """Drop a class. It is never answered again, and learning it is refused."""
        self._learner.edit(ClassEdit((plain_label(label),), None))

    def explain_one(self, x: Input, y: Hashable = None) -> list[Any]:
        """List what each word of `x` adds to the class `y`, by default the predicted one."""
        return Explanation(self._learner.word_weights(self._chunk(x), plain_label(y)))

    def top_features(self, y: Hashable, n: int = 10) -> list[Any]:
        """List the `n` words with the largest weight for the class `y`."""
        return Explanation(self._learner.top_words(plain_label(y), checked_count(n)))

    def merge(self, other: Any) -> None:
        """Refuse: what depends on the order of its documents does not add up."""
        raise TypeError(
            f"a {type(self).__name__} cannot merge, because it depends on the order of its "
            "documents; a BornClassifier can"
        )

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._defaults and name in vars(self):
            raise AttributeError(f"{name} is fixed when the model is made; clone() takes a new one")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        # The engine holds hashes under this process's key, so only what was learned travels.
        rebuilt = ("_plugin", "_learner", "_records", "_provenance")
        learned = self._learner.learned()
        state = {
            "attributes": {name: each for name, each in vars(self).items() if name not in rebuilt},
            "learned": (learned.labels, learned.arrays),
            "former": learned.aliases,
            "features": learned.feature_version.value,
            "provenance": self._provenance,
        }
        embedder = self._learner.featurizer.embedder
        if embedder:
            state["encoder"] = embedder.settled
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older pickles lack some keys and parameters, and have the ranges as an attribute."""
        attributes = {**self._defaults, **state["attributes"]}
        ranges = attributes.pop("_ranges", [])
        vars(self).update(attributes)
        self._take_parameters()
        self._take_provenance(state.get("provenance") or {"ranges": ranges})
        labels, arrays = state["learned"]
        self._learner = self._plugin.blank_learner()
        self._learner.restore(
            Learned(labels, arrays, state.get("former", {}), feature_version_in(state))
        )
        embedder = self._learner.featurizer.embedder
        if embedder and "encoder" in state:
            embedder.settled = dict(state["encoder"])
        elif embedder and getattr(embedder.encoder, "pooling", "") is None:
            embedder.settled = {"pooling": "mean"}  # as it was when that pickle was made

    @property
    def _multiclass(self) -> bool:
        return True

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT}


class Presence(dict[Any, bool]):
    """River's multi-label metrics also ask about labels that the model has not met yet."""

    def __missing__(self, label: Hashable) -> bool:
        return False


class Chances(dict[Any, dict[bool, float]]):
    """The same, for probabilities."""

    def __missing__(self, label: Hashable) -> dict[bool, float]:
        return {False: 1.0, True: 0.0}


def _of_the_tags(
    rows: Array, n_classes: Array, classes: list[Hashable]
) -> tuple[Array, Array, list[Hashable]]:
    if NO_TAG not in classes:
        return rows, n_classes, classes
    k = classes.index(NO_TAG)
    return np.delete(rows, k, 1), n_classes - (n_classes > k), classes[:k] + classes[k + 1 :]


def initializer(
    cls: type, defaults: Mapping[str, Any], positional: tuple[str, ...] = ()
) -> Callable[..., None]:
    """Make an `__init__` that stores these parameters, and then calls any `__post_init__`."""
    names = [*positional, *(name for name in defaults if name not in positional)]
    parameters = [
        (name, Any, field(default=defaults[name], kw_only=name not in positional)) for name in names
    ]
    namespace = {"__post_init__": None} if hasattr(cls, "__post_init__") else {}
    made: Any = make_dataclass(cls.__name__, parameters, namespace=namespace)
    made.__init__.__qualname__ = f"{cls.__name__}.__init__"
    return cast(Callable[..., None], made.__init__)


def checked_count(n: int) -> int:
    if n < 0:
        raise ValueError(f"n must not be negative, but is {n}")
    return n


def learner_of(estimator: StreamClassifier) -> EngineLearner[Any]:
    return estimator._learner
