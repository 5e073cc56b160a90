"""A model plugin bound to its estimator. Only here does a document become a model's input."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from typing import Any, Self, cast

import numpy as np

from streamborn._errors import RecordError, SettingsError
from streamborn.documents.document import Document, Outcome, Parsed, Reject, Result, around_rejects
from streamborn.documents.edits import ClassEdit
from streamborn.documents.fields import Fields
from streamborn.documents.inputs import model_input, model_inputs, named_input
from streamborn.estimators.core import Core
from streamborn.estimators.counting import CountingClassifier
from streamborn.estimators.editing import edit_classes
from streamborn.estimators.labels import label_as_text
from streamborn.estimators.models import distributions, known_labels
from streamborn.features.embedding import Embedder
from streamborn.learning.abstention import Evidence, checked_evidence
from streamborn.learning.admission import is_full, with_present_labels, without_further_classes
from streamborn.learning.built_in import BuiltIn, is_built_in
from streamborn.learning.labels import ClassLimit
from streamborn.learning.model_settings import (
    choose_model,
    describe_changes,
    overlaid,
    refuse_changes,
    settings_of,
)
from streamborn.learning.ranges import LearnedRanges
from streamborn.learning.ranking import Distributions, Wanted, rank
from streamborn.plugins import Description, Model, Prediction, field_key
from streamborn.plugins.learning import supports
from streamborn.plugins.registry import name_of
from streamborn.storage.model_file import FORMAT_VERSION, ModelFile

NO_COLUMNS = "a model of type {!r} reads only the text, and takes no categories or numbers."
_OF_THIS_MACHINE = ("device", "threads")  # among an encoder's options
_MOST_CELLS = 1 << 23  # documents times classes, in one table of probabilities
_Step = Callable[[Sequence[str], Sequence[str | None]], Sequence[Prediction] | None]
_log = logging.getLogger(__name__)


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
        if not is_built_in(type(self.model)):
            return None
        return cast(BuiltIn, self.model).core(self.estimator)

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
        if embedder := self.embedder():
            encoder = settings["encoder"] | embedder.settled
            settings["encoder"] = {k: v for k, v in encoder.items() if k not in _OF_THIS_MACHINE}
        return {key: value for key, value in settings.items() if key not in self.model.unsaved}

    def adjusted(self, settings: Mapping[str, Any]) -> Self:
        """Go on with these settings in place of the stored ones, or refuse with what differs."""
        stored = settings_of(self.model)
        if settings.get("type", stored["type"]) != stored["type"]:
            refuse_changes("model", {"type": stored["type"]}, settings)
        model = choose_model(overlaid(stored, settings))
        wanted = settings_of(model)
        if wanted == stored:
            return self
        fixed = {key: stored.get(key) for key in stored | wanted if key not in model.adjustable}
        refuse_changes("model", fixed, wanted)
        if isinstance(model, BuiltIn):
            return replace(self, model=model, estimator=model.take_over(self.model, self.estimator))
        return replace(self, model=model, estimator=model.restore(self.model.dump(self.estimator)))

    def with_unsaved(self, settings: Mapping[str, Any]) -> Self:
        """Take from these settings only those that a model file leaves out, such as `device`."""
        return self.adjusted({key: settings[key] for key in self.model.unsaved & set(settings)})

    def teach_from(self, fields: Fields) -> None:
        def meaning(of: Fields) -> dict[str, Any]:
            columns = {key: getattr(of, key) for key in ("categories", "numbers")}
            return of.meaning() | {k: sorted(map(field_key, v)) for k, v in columns.items()}

        before = self.fields or fields
        changes = describe_changes("fields", meaning(before), meaning(fields))
        if changes:
            _log.warning("The model was taught from other fields: %s.", changes)
        if fields.columns() and not self.model.takes_columns:
            if not (self.fields and self.fields.columns()):
                raise SettingsError(NO_COLUMNS.format(name_of(self.model)))
            _log.warning("The columns are passed over: %s", NO_COLUMNS.format(name_of(self.model)))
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
            return self._run(step, documents, learn, texts)
        parts = (documents[at : at + most] for at in range(0, len(documents), most))
        return [each for part in parts for each in self._run(step, part, learn)]

    def _run(
        self,
        step: _Step,
        documents: Sequence[Document],
        learns: bool,
        texts: Sequence[str] | None = None,
    ) -> list[Outcome]:
        """Give a batch to the model. If it refuses, try each half, down to single documents."""
        if not documents:
            return []
        core = self.core
        if learns and core and is_full(core):
            checked = without_further_classes(core, self.labels(), documents)
            others = [each for each in checked if isinstance(each, Document)]
            if len(others) < len(documents):
                return around_rejects(checked, self._run(step, others, learns))
        try:
            labels = [each.label for each in documents]
            predictions = step(texts or self._inputs(documents), labels)
            return list(map(Result, documents, predictions or repeat(None)))
        except RecordError as error:
            if len(documents) == 1:
                return [Reject(documents[0].message, str(error), label=documents[0].label)]
        half = len(documents) // 2
        return self._run(step, documents[:half], learns) + self._run(step, documents[half:], learns)

    def _inputs(self, documents: Sequence[Document]) -> list[str]:
        if self.embedder():  # its memory of examples keeps their ids
            return list(map(named_input, documents))
        return model_inputs(documents)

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
        core = self.core
        if not (core and core.is_selective):
            return parsed
        return with_present_labels(core, parsed, learns)

    def present_name(self, name: str) -> str:
        now = self.core and self.core.former.get(known_labels(self.core, [name])[0])
        return name if now is None else label_as_text(now)

    def edit(self, edit: ClassEdit) -> None:
        if not (core := self.core):
            raise RecordError(f"a model of type {name_of(self.model)!r} cannot change its classes")
        *old, new = known_labels(core, [*edit.old, edit.new])
        edit_classes(core, old, new, renames=edit.verb == "rename")

    def learn(self, documents: Sequence[Document]) -> list[Outcome]:
        return self._run(partial(self.model.learn, self.estimator), documents, learns=True)

    def explain(self, document: Document, label: str | None = None) -> Sequence[tuple[Any, float]]:
        return self.model.explain(self.estimator, model_input(document), label)

    def nearest(self, document: Document, n: int) -> Sequence[tuple[str, float]]:
        return self.model.nearest(self.estimator, model_input(document), n)

    def nearest_ids(self, document: Document, n: int) -> Sequence[tuple[str, float]]:
        return self.model.nearest_ids(self.estimator, model_input(document), n)

    def correct(self, document: Document, age: int) -> None:
        self.model.correct(self.estimator, self._inputs([document])[0], str(document.label), age)

    def forget(self, document: Document, age: int) -> None:
        self.model.forget(self.estimator, self._inputs([document])[0], str(document.label), age)

    def drop_unused_words(self) -> None:
        if isinstance(self.model, BuiltIn):
            self.model.drop_unused_words(self.estimator)

    def drops_empty_classes(self) -> bool:
        return isinstance(self.estimator, CountingClassifier)

    def can_forget(self) -> bool:
        return supports(self.model, "forget") or supports(self.model, "correct")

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

    def class_limit(self) -> ClassLimit:
        option = type(self.model).model_fields.get("max_classes")
        most = getattr(self.model, "max_classes", None)
        documents, declared = math.inf, 0
        if core := self.core:
            documents = sum(map(core.engine.class_weight, range(len(core.classes.labels))))
            declared = len(core.options.classes or ())
        chosen = most if option and most != option.default else None
        return ClassLimit(self.labels(), declared, documents, chosen)

    def top_words(self, label: str, n: int) -> list[str]:
        """For people, who gain nothing from seeing a word in two spellings."""
        words: dict[str, str] = {}
        for feature, _ in self.model.top_features(self.estimator, label, 3 * n):
            words.setdefault(str(feature).casefold(), str(feature))
        return list(words.values())[:n]
