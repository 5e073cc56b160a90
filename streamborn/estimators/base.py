"""What all the classifiers share: River's interface on top of an engine that knows only numbers."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, cast

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny
from river import base

from streamborn._errors import SettingsError
from streamborn.documents.fields import Fields
from streamborn.engines.tasks import NO_CLASS
from streamborn.estimators.batches import Scored
from streamborn.estimators.core import AnyEngine, Core
from streamborn.estimators.editing import edit_classes
from streamborn.estimators.explanations import Explanation
from streamborn.estimators.labels import (
    ByLabel,
    checked_weight,
    plain_label,
    plain_label_set,
    required_label,
)
from streamborn.estimators.names import ClassNames, teach_names
from streamborn.features.featurizer import Featurizer, Input
from streamborn.features.records import Records
from streamborn.plugins import Encoder, Tokenizer
from streamborn.plugins.options import Options, as_settings_error, optional
from streamborn.plugins.registry import by_name, installed, resolve

_Names = str | Sequence[str] | None
_FIELDS = ("text", "categories", "numbers", "vector", "clean")

# TOML has no null, so 0 also means no cap.
MaxFeatures = Annotated[
    Annotated[int, Field(ge=1, le=2**31)] | None,
    BeforeValidator(lambda cap: None if cap in (0, "0") else cap),
]


def _as_encoder(setting: Any) -> Any:
    """What names no plugin is a model for the default one."""
    if isinstance(setting, str) and setting not in installed("encoder"):
        is_model = "/" in setting or Path(setting).is_dir()
        return {"type": "onnx", "model": setting} if is_model else setting
    return {"type": "onnx", **setting} if isinstance(setting, Mapping) else setting


EncoderSetting = Annotated[SerializeAsAny[Encoder], by_name(Encoder), BeforeValidator(_as_encoder)]


class CommonOptions(Options):
    """The options that every estimator has."""

    classes: ClassNames = None
    closed_classes: bool = optional(False)
    idf: bool | None = None
    tokenizer: Annotated[SerializeAsAny[Tokenizer], by_name(Tokenizer)] = Field(
        default_factory=lambda: resolve(Tokenizer, "words")
    )
    max_classes: int = Field(default=10_000, ge=1)
    max_features: MaxFeatures = 2_000_000


@dataclass(eq=False, repr=False, kw_only=True)
class StreamClassifier(base.MiniBatchClassifier):
    """River's interface to a `Core`. A subclass is a dataclass of its options."""

    _type: ClassVar[str]  # the name of the model plugin
    _Options: ClassVar[type[CommonOptions]]
    _chunk_characters: ClassVar[int]
    _core: Core[AnyEngine] = field(init=False)

    classes: Sequence[str] | Mapping[str, str] | None = None
    closed_classes: bool = False
    idf: bool | None = None
    tokenizer: str | Mapping[str, Any] = "words"
    max_classes: int = 10_000
    # As in a job's `[fields]`: how to read a document that is a record.
    text: _Names = None
    categories: _Names = None
    numbers: _Names = None
    vector: str | None = None
    clean: _Names = None

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        """River tells a multi-label classifier by its class."""
        marked = MULTI_LABEL.get(cls, cls) if options.get("multi_label") else cls
        return super().__new__(cast(type[Self], marked))

    def __post_init__(self) -> None:
        self._make_core()
        teach_names(self._core)
        if self.closed_classes and not self.classes:
            raise SettingsError("model.closed_classes: a new model needs `classes` to close")

    def _make_core(self) -> None:
        with as_settings_error():
            arguments = {name: getattr(self, name) for name in self._Options.model_fields}
            named = {name: value for name in _FIELDS if (value := getattr(self, name))}
            fields = Fields.model_validate(named)
            if fields.vector and "encoder" not in arguments:
                raise SettingsError(f"vector: the type {self._type!r} counts words, and takes none")
            if fields.vector and not isinstance(arguments["encoder"], Mapping):
                arguments["encoder"] = "given"
            options = self._Options.model_validate(arguments)
        featurizer = self._new_featurizer(options)
        self._core = Core(self._type, options, featurizer, self._new_engine(options, featurizer))
        if named:
            self._core.provenance["fields"] = fields.model_dump(mode="json")
            featurizer.records = Records(fields)

    def _new_featurizer(self, options: Any) -> Featurizer:
        return Featurizer(options.tokenizer, options.idf, self._chunk_characters)

    def _new_engine(self, options: Any, featurizer: Featurizer) -> AnyEngine:
        raise NotImplementedError

    def learn_one(self, x: Input, y: Hashable, w: float = 1.0) -> None:
        """Learn that the document `x`, a text or a dict of non-negative numbers, has class `y`."""
        if (core := self._core).multi_label:
            core.run_many([x], [y], w, predict=False)
            return
        chunk, label, weight = core.featurizer.one(x), required_label(y), checked_weight(w)
        if not (weight and chunk.bags.bounds.item(1)):
            return
        with core.lock:
            classes = core.classes
            if label not in classes.numbers:
                label, classes = core.current(label), classes.copy()
            k, engine = classes.add(label), core.engine
            classes.check_weight(k, engine.class_weight(k) + engine.added_weight(weight, weight))
            try:
                engine.learn_one(chunk, k, weight)
            finally:
                core.adopt(classes)

    def predict_one(self, x: Input, **kwargs: Any) -> Any:
        """Return the most probable label, or None before anything is learned.

        With `multi_label`, say of each label whether the document has it.
        """
        if self._core.multi_label:
            return ByLabel(self.predict_many([x])[0], False)
        with (core := self._core).lock:
            best = core.engine.predict_one(core.featurizer.one(x))
            return None if best == NO_CLASS else core.classes.labels[best]

    def predict_proba_one(self, x: Input, **kwargs: Any) -> dict[Any, Any]:
        """Return the probability of every label; with `multi_label`, of its False and its True."""
        if self._core.multi_label:
            pairs = {k: {False: 1 - p, True: p} for k, p in self._probabilities(x).items()}
            return ByLabel(pairs, {False: 1.0, True: 0.0})
        return self._probabilities(x)

    def predict_top_one(self, x: Input, k: int = 3) -> list[tuple[Any, float]]:
        """List the `k` most probable labels, each with its probability."""
        return Explanation(nlargest(k, self._probabilities(x).items(), key=itemgetter(1)))

    def _probabilities(self, x: Input) -> dict[Any, float]:
        with (core := self._core).lock:
            probabilities = np.empty((1, len(core.classes.labels)))
            core.engine.predict_one(core.featurizer.one(x), probabilities)
            return dict(zip(core.classes.labels, probabilities[0].tolist(), strict=True))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn a list or series of documents, a data frame or a sparse matrix, in order."""
        self._core.run_many(X, y, w, predict=False)

    def predict_many(self, X: Any) -> Any:
        """Predict each document. A series or data frame gives a series; anything else a list."""
        return self._answers(self._core.run_many(X, None, 1.0, predict=True))

    def predict_proba_many(self, X: Any) -> Any:
        """A series or data frame gives a column for each label; anything else a list of dicts."""
        return self._core.run_many(X, None, 1.0, predict=True, proba=True).distributions()

    def predict_learn_many(self, X: Any, y: Any, w: Any = 1.0, *, proba: bool = False) -> Any:
        """Predict each document and then learn it, unless its label is None.

        This is the fast way to do what a loop of `predict_one` and `learn_one` does. With `proba`
        it returns probabilities, as `predict_proba_many` does.
        """
        results = self._core.run_many(X, y, w, predict=True, proba=proba)
        return results.distributions() if proba else self._answers(results)

    def _answers(self, scored: Scored) -> Any:
        return scored.label_sets() if self._core.multi_label else scored.labels()

    def rename_class(self, old: Hashable, new: Hashable) -> None:
        """Give a class another name. A label with the old one goes to it too."""
        edit_classes(self._core, [plain_label(old)], required_label(new), renames=True)

    def merge_classes(self, labels: Iterable[Hashable], into: Hashable) -> None:
        """Make one class of several. `into` is a new class, or one that exists."""
        edit_classes(self._core, plain_label_set(labels), required_label(into), renames=False)

    def retire_class(self, label: Hashable) -> None:
        """Drop a class. It is never answered again, and learning it is refused."""
        edit_classes(self._core, [plain_label(label)], None, renames=False)

    def explain_one(self, x: Input, y: Hashable = None) -> list[Any]:
        raise NotImplementedError

    def top_features(self, y: Hashable, n: int = 10) -> list[Any]:
        raise NotImplementedError

    def __setattr__(self, name: str, value: object) -> None:
        if (name in self._Options.model_fields or name in _FIELDS) and name in vars(self):
            raise AttributeError(f"{name} is fixed when the model is made; clone() takes a new one")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        # The engine holds hashes under this process's key, so only what was learned travels.
        attributes = {name: value for name, value in vars(self).items() if name != "_core"}
        provenance, learned = self._core.provenance, self._core.learned()
        state = {"attributes": attributes, "learned": learned, "provenance": provenance}
        if embedder := self._core.featurizer.embedder:
            state["encoder"] = embedder.settled
        return state | {"former": self._core.former, "tidies": self._core.featurizer.tidies}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"])
        self._make_core()
        self._core.replace_learned(*state["learned"])
        if embedder := self._core.featurizer.embedder:
            # Older pickles were made when the pooling was the mean, unless it was given.
            is_open = getattr(embedder.encoder, "pooling", "") is None
            embedder.settled = dict(state.get("encoder", {"pooling": "mean"} if is_open else {}))
        self._core.former = dict(state.get("former", {}))
        self._core.featurizer.tidies = state.get("tidies", False)
        # Released pickles hold only the ranges, among the attributes.
        self._core.provenance = state.get("provenance") or {"ranges": vars(self).pop("_ranges", [])}

    @property
    def _multiclass(self) -> bool:
        return True

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT}


MULTI_LABEL: dict[type[StreamClassifier], type[StreamClassifier]] = {}
"""For each class that takes `multi_label`, its subclass that River knows as such."""


def read_records(estimator: StreamClassifier, fields: Fields) -> None:
    """Have a loaded estimator read records by the fields that it was taught from."""
    taught = fields.model_dump(mode="json", exclude_defaults=True, include=set(_FIELDS))
    vars(estimator).update(taught)
    estimator._core.featurizer.records = Records(Fields.model_validate(taught)) if taught else None


def blank(kind: type[StreamClassifier], options: Mapping[str, Any]) -> StreamClassifier:
    """Make an estimator that has learned nothing, not even the names of its classes."""
    estimator = kind.__new__(kind, **options)
    vars(estimator).update(options)
    estimator._make_core()
    return estimator


def core_of(estimator: StreamClassifier) -> Core[Any]:
    """The rest of the package reaches the core only through this, so that it stays private."""
    return estimator._core
