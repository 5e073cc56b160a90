"""A model plugin bound to its estimator. Only here does a document become a model's input."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import repeat
from typing import Any, Protocol, Self, cast, runtime_checkable

import numpy as np
from msgspec import structs

from streamborn._errors import RecordError, SettingsError
from streamborn.documents.document import Document, Outcome, Parsed, Reject, Result
from streamborn.documents.edits import ClassEdit
from streamborn.documents.fields import Fields
from streamborn.documents.inputs import model_input, model_inputs
from streamborn.documents.labels import label_set, members
from streamborn.estimators.core import Core
from streamborn.estimators.editing import edit_classes
from streamborn.estimators.labels import label_as_text
from streamborn.estimators.models import distributions, known_labels
from streamborn.features.embedding import Embedder
from streamborn.learning.abstention import Evidence, checked_evidence
from streamborn.learning.ranges import LearnedRanges
from streamborn.learning.ranking import Distributions, Wanted, rank
from streamborn.plugins import Description, Model, Prediction, State, field_key
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import name_of, resolve
from streamborn.storage.model_file import FORMAT_VERSION, ModelFile

NO_VECTORS = (
    "a model of type {!r} counts words, and takes no encoder and no vectors. The types semantic, "
    "born-layer and sphere do."
)

ONE_LABEL = "a model of type {!r} gives one label. The types hybrid and semantic give several."
_OF_THIS_MACHINE = ("device", "threads")  # among an encoder's options
_MOST_CELLS = 1 << 23  # documents times classes, in one table of probabilities
_Step = Callable[[Sequence[str], Sequence[str | None]], Sequence[Prediction] | None]
_log = logging.getLogger(__name__)


@runtime_checkable
class BuiltIn(Protocol):
    """A built-in model plugin, whose kernels run without the interpreter's lock."""

    def warm_up(self) -> None:
        """Compile or load every kernel that a job can come to need."""

    def wants_thread(self, estimator: Any) -> bool:
        """Tell whether it would gain from a thread of its own, and may have one."""

    def tokenized(self, estimator: Any, texts: Sequence[str]) -> Sequence[str]:
        """Give the same texts, with the work done that does not depend on what was learned."""

    def take_over(self, previous: Model, estimator: Any) -> Any:
        """Go on from an estimator that had other adjustable options."""

    def dump_later(self, estimator: Any) -> Callable[[], State]:
        """Copy what `dump` needs, so that another thread can do the rest."""

    def core(self, estimator: Any) -> Core[Any]:
        """Give what stands behind the estimator."""


@dataclass
class Classifier:
    """A model of any type, with all that its model file says about it."""

    model: Model
    estimator: Any
    ranges: LearnedRanges = field(default_factory=LearnedRanges)
    fields: Fields | None = None  # that it was last taught from
    evidence: Evidence | None = None
    format_version: int = FORMAT_VERSION
    version: tuple[str, int] | None = None  # as a job last saved it; see `LineDetails`

    @property
    def core(self) -> Core[Any] | None:
        return (
            cast(BuiltIn, self.model).core(self.estimator)
            if _is_built_in(type(self.model))
            else None
        )

    @property
    def multi_label(self) -> bool:
        return bool(self.core and self.core.multi_label)

    @classmethod
    def new(cls, settings: Mapping[str, Any]) -> Self:
        return cls(model := choose_model(settings), model.build())

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        model, known = choose_model(file.settings), file.provenance
        ranges, fields, evidence = known["ranges"], known["fields"], known["evidence"]
        return cls(
            model,
            model.restore(file.state),
            LearnedRanges(ranges),
            Fields.model_validate(fields) if fields else None,
            evidence and checked_evidence(evidence),
            file.format_version,
            (str(version[0]), int(version[1])) if (version := known.get("version")) else None,
        )

    def to_file(self) -> ModelFile:
        return ModelFile(self.saved_settings(), self.model.dump(self.estimator), self.provenance())

    def to_file_later(self) -> Callable[[], ModelFile]:
        settings, provenance = self.saved_settings(), deepcopy(self.provenance())
        state = cast(BuiltIn, self.model).dump_later(self.estimator)
        return lambda: ModelFile(settings, state(), provenance)

    def provenance(self) -> dict[str, Any]:
        fields = self.fields and self.fields.model_dump(mode="json", exclude={"keep"})
        evidence = self.evidence
        if evidence and (own := evidence.get("classes")):  # a forgotten class must leave no name
            names = set(self.labels())
            evidence = evidence | {"classes": {k: each for k, each in own.items() if k in names}}
        return {"ranges": list(self.ranges), "fields": fields, "evidence": evidence}

    def saved_settings(self) -> dict[str, Any]:
        settings = settings_of(self.model)
        for key in _OF_THIS_MACHINE if self.embedder() else ():
            settings["encoder"].pop(key, None)
        return {key: value for key, value in settings.items() if key not in self.model.unsaved}

    def adjusted(self, settings: Mapping[str, Any]) -> Self:
        """Go on with these settings in place of the stored ones, or refuse with what differs."""
        stored = settings_of(self.model)
        if settings.get("type", stored["type"]) != stored["type"]:
            refuse_changes("model", {"type": stored["type"]}, settings)
        model = choose_model(_overlaid(stored, settings))
        wanted = settings_of(model)
        if wanted == stored:
            return self
        fixed = {key: stored.get(key) for key in stored | wanted if key not in model.adjustable}
        refuse_changes("model", fixed, wanted)
        if isinstance(model, BuiltIn):
            return replace(self, model=model, estimator=model.take_over(self.model, self.estimator))
        return replace(self, model=model, estimator=model.restore(self.model.dump(self.estimator)))

    def teach_from(self, fields: Fields) -> None:
        def meaning(of: Fields) -> dict[str, Any]:
            columns = {key: getattr(of, key) for key in ("categories", "numbers")}
            return of.meaning() | {k: sorted(map(field_key, v)) for k, v in columns.items()}

        if self.fields and (changes := _changes("fields", meaning(self.fields), meaning(fields))):
            _log.warning("The model was taught from other fields: %s.", changes)
        self.fields = fields

    def predict(
        self,
        documents: Sequence[Document],
        learn: bool,
        wanted: Wanted | None = None,
        texts: Sequence[str] | None = None,
    ) -> list[Outcome]:
        """Predict each document and then, with `learn`, learn it. `texts` may be tokenized."""

        def step(texts: Sequence[str], labels: Sequence[str | None]) -> Sequence[Prediction]:
            taught = labels if learn else [None] * len(texts)
            if not (wanted or self.multi_label):
                return self.model.predict_learn(self.estimator, texts, taught)
            return rank(
                self._distributions(texts, taught), labels, wanted or Wanted(), self.multi_label
            )

        most = len(documents)
        if wanted or self.multi_label:  # another plugin gives probabilities one at a time
            most = _MOST_CELLS // (len(self.labels()) + most + 1) + 1 if self.core else 1
        if most >= len(documents):
            return bisect_rejects(step, documents, texts)
        parts = (documents[at : at + most] for at in range(0, len(documents), most))
        return [each for part in parts for each in bisect_rejects(step, part)]

    def _distributions(self, texts: Sequence[str], labels: Sequence[str | None]) -> Distributions:
        if self.core:
            return Distributions(*distributions(self.estimator, texts, labels))
        shares = self.model.probabilities(self.estimator, texts[0])
        [best] = self.model.predict_learn(self.estimator, texts, labels)
        shares = shares or ({best.label: best.probability} if best.label else {})
        return Distributions(
            [best], [*shares], np.array([[*shares.values()]]), np.array([len(shares)])
        )

    def admitted(self, parsed: list[Parsed], learns: bool) -> list[Parsed]:
        """Give each label its class's present name. One that may be no class is rejected."""
        if not ((core := self.core) and core.is_selective):
            return parsed

        def admit(document: Document) -> Parsed:
            try:
                labels = known_labels(core, members(document.label))
                now = core.labels_of(labels if core.multi_label else labels[0])
            except RecordError as error:
                return (
                    Reject(document.message, str(error)) if learns else _with_label(document, None)
                )
            return _with_label(document, label_set(map(label_as_text, now)))

        return [admit(each) if type(each) is Document and each.label else each for each in parsed]

    def present_name(self, name: str) -> str:
        now = self.core and self.core.former.get(known_labels(self.core, [name])[0])
        return name if now is None else label_as_text(now)

    def edit(self, edit: ClassEdit) -> None:
        if not (core := self.core):
            raise RecordError(f"a model of type {name_of(self.model)!r} cannot change its classes")
        *old, new = known_labels(core, [*edit.old, edit.new])
        edit_classes(core, old, new, renames=edit.verb == "rename")

    def learn(self, documents: Sequence[Document]) -> list[Outcome]:
        return bisect_rejects(lambda *batch: self.model.learn(self.estimator, *batch), documents)

    def explain(self, document: Document, label: str | None = None) -> Sequence[tuple[Any, float]]:
        return self.model.explain(self.estimator, model_input(document), label)

    def nearest(self, document: Document, n: int) -> Sequence[tuple[str, float]]:
        return self.model.nearest(self.estimator, model_input(document), n)

    def correct(self, document: Document, age: int) -> None:
        self.model.correct(self.estimator, model_input(document), str(document.label), age)

    def forget(self, document: Document, age: int) -> None:
        self.model.forget(self.estimator, model_input(document), str(document.label), age)

    def what_forgetting_removes(self) -> str:
        return self.model.forgets(self.estimator)

    def why_no_sum(self) -> str | None:
        return self.model.why_no_sum(self.estimator)

    def describe(self) -> Description:
        return self.model.describe(self.estimator)

    def tick(self) -> bool:
        return self.model.tick(self.estimator)

    def epochs(self, documents: Sequence[Document]) -> Iterator[None]:
        texts, labels = model_inputs(documents), [str(each.label) for each in documents]
        return self.model.epochs(self.estimator, texts, labels)

    def warm_up(self) -> None:
        if isinstance(self.model, BuiltIn):
            self.model.warm_up()
        self.load_encoder()

    def embedder(self) -> Embedder | None:
        return self.core.featurizer.embedder if self.core else None

    def load_encoder(self) -> int | None:
        """Also give how many records it should get at a time."""
        return embedder.load().batch_size if (embedder := self.embedder()) else None

    def wants_thread(self) -> bool:
        return isinstance(self.model, BuiltIn) and self.model.wants_thread(self.estimator)

    def tokenized(self, documents: Sequence[Document]) -> Sequence[str]:
        texts = model_inputs(documents)
        return cast(BuiltIn, self.model).tokenized(self.estimator, texts)

    def flush(self) -> None:
        self.model.flush(self.estimator)

    def labels(self) -> Sequence[str]:
        return self.model.labels(self.estimator)

    def top_words(self, label: str, n: int) -> list[str]:
        """For people, who gain nothing from seeing a word in two spellings."""
        words: dict[str, str] = {}
        for feature, _ in self.model.top_features(self.estimator, label, 3 * n):
            words.setdefault(str(feature).casefold(), str(feature))
        return list(words.values())[:n]


@cache
def _is_built_in(kind: type) -> bool:
    return issubclass(kind, BuiltIn)


def _with_label(document: Document, label: str | None) -> Document:
    return document if label == document.label else structs.replace(document, label=label)


def bisect_rejects(
    step: _Step, documents: Sequence[Document], texts: Sequence[str] | None = None
) -> list[Outcome]:
    """Give a batch to the model. If it refuses, try each half, down to single documents."""
    if not documents:
        return []
    try:
        labels = [each.label for each in documents]
        predictions = step(texts or model_inputs(documents), labels)
        return list(map(Result, documents, predictions or repeat(None)))
    except RecordError as error:
        if len(documents) == 1:
            return [Reject(documents[0].message, str(error))]
    half = len(documents) // 2
    return bisect_rejects(step, documents[:half]) + bisect_rejects(step, documents[half:])


def choose_model(settings: Mapping[str, Any]) -> Model:
    settings = {"type": default_type(settings), **settings}
    with as_settings_error("model"):
        if "encoder" in settings and settings["type"] in ("born", "hybrid"):
            raise SettingsError(NO_VECTORS.format(settings["type"]))
        if "multi_label" in settings and settings["type"] in ("born", "born-layer", "sphere"):
            raise SettingsError(ONE_LABEL.format(settings["type"]))
        return resolve(Model, settings)


def _overlaid(stored: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """An encoder keeps the keys that are not given, and a name that was learned stays learned."""
    merged = {**stored, **settings}
    if isinstance(table := settings.get("encoder"), dict) and "type" not in table:
        merged["encoder"] = stored.get("encoder", {}) | table
    if stored.get("classes") and isinstance(model := choose_model(merged), BuiltIn):
        merged["classes"] = stored["classes"] | settings_of(model).get("classes", {})
    return merged


def default_type(settings: Mapping[str, Any]) -> str:
    return "semantic" if "encoder" in settings else "hybrid"


def settings_of(model: Model) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True)


def refuse_changes(table: str, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    if changes := _changes(table, stored, wanted):
        raise SettingsError(
            f"{changes}. That would corrupt what has been learned: change it back, or start a new "
            "model or state folder."
        )


def _changes(table: str, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    keys = [key for key in stored if wanted.get(key) != stored[key]]
    return "; ".join(f"{table}.{k} was {stored[k]!r} and is now {wanted.get(k)!r}" for k in keys)
