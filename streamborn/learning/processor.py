"""The stage between parsing and writing: documents in, results out."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from streamborn._errors import RecordError
from streamborn.documents.document import (
    Document,
    Outcome,
    Parsed,
    Reject,
    Result,
    accepted,
    around_rejects,
)
from streamborn.learning.classifier import Classifier
from streamborn.learning.details import LineDetails
from streamborn.learning.labels import ClassLimit, LabelOrder, LabelVariants
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.scorer import PredictionScorer
from streamborn.plugins import BLANK_LINE, Message

_log = logging.getLogger(__name__)


class Processor:
    """Gives each record an outcome, and counts them. By itself it accepts every document."""

    def __init__(self, scorer: PredictionScorer | None = None, labels: Sequence[str] = ()) -> None:
        self.scorer = scorer or PredictionScorer(AnswerPolicy())
        self.stats, self.variants = self.scorer.stats, LabelVariants(labels)
        self.order: LabelOrder | None = None  # set by a command that warns of sorted input

    def process(
        self, parsed: Sequence[Parsed], classified: list[Outcome] | None = None
    ) -> list[Outcome]:
        """Return the outcomes in order. Another thread may have `classified` the documents."""
        if classified is None:
            outcomes = self._process([each for each in parsed if type(each) is Document])
        else:
            outcomes = self._score(classified)
        outcomes = around_rejects(parsed, outcomes)
        reasons = [each.reason for each in outcomes if type(each) is Reject]
        self.stats.accepted += len(outcomes) - len(reasons)
        self.stats.blank_lines += (blank_lines := reasons.count(BLANK_LINE))
        self.stats.rejected += len(reasons) - blank_lines
        return outcomes

    def admitted(self, parsed: list[Parsed]) -> list[Parsed]:
        """Give labels their classes' present names, and reject those that may be no class."""
        return parsed

    def undo_half_written(self, documents: Sequence[Document]) -> None:
        """Undo what an earlier run learned from these."""

    def class_limit(self) -> ClassLimit | None:
        """If it learns, give the classes that it has, and how many it may have."""
        return None

    def warn(self) -> None:
        """Log what it has noticed since the last time."""
        self.variants.warn()

    def batch_limit(self) -> int | None:
        """With an encoder, a batch of the usual size would hold a job up for a minute."""
        return None

    def classify(self, documents: Sequence[Document]) -> list[Outcome]:
        """Do the model's part of the work, which subclasses differ in."""
        return [Result(each) for each in documents]

    def _process(self, documents: Sequence[Document]) -> list[Outcome]:
        return self._score(self.classify(documents))

    def _score(self, outcomes: list[Outcome], late: Collection[int] = ()) -> list[Outcome]:
        """The outcomes at the places in `late` have labels that the caller will score."""
        results = accepted(outcomes)
        labels = [each.document.label for each in results]
        texts = [
            d.text
            for r in results
            if (d := r.document).label is not None and not (d.vector or d.columns)
        ]
        self.stats.labelled += len(labels) - labels.count(None)
        self.stats.blank += texts.count("") + sum(map(str.isspace, texts))
        self.variants.note(labels)
        if self.order:
            self.order.note(list(filter(None, labels)))
        predictions: list[Any] = [each.prediction for each in results]
        if not any(predictions):
            return outcomes
        if late:
            places = [n for n, each in enumerate(outcomes) if type(each) is Result]
            labels = [None if n in late else label for n, label in zip(places, labels, strict=True)]
        if (decided := self.scorer.decide(predictions, labels)) is predictions:
            return outcomes
        pairs = zip(results, decided, strict=True)
        return around_rejects(outcomes, [replace(r, prediction=p) for r, p in pairs])


class ModelProcessor(Processor):
    """Has a classifier predict each document, learn it, or both."""

    def __init__(
        self,
        classifier: Classifier,
        scorer: PredictionScorer | None = None,
        *,
        learns: bool = True,
        predicts: bool = True,
        forgotten: Collection[str] = (),
    ) -> None:
        """The ids in `forgotten` are never learned."""
        super().__init__(scorer, classifier.labels())
        self.classifier, self.learns = classifier, learns
        self._predicts, self._forgotten = predicts, forgotten
        self.details = LineDetails(classifier, self.scorer.policy.answers)

    def swap(self, classifier: Classifier) -> None:
        """Go on with another model, or with one that was changed from outside."""
        answers, classifier.version = (policy := self.scorer.policy).answers, None
        self.classifier, self.details = classifier, LineDetails(classifier, answers)
        evidence = classifier.evidence or policy.evidence()
        self.scorer.policy = AnswerPolicy(answers, evidence, renamed=classifier.present_name)

    def batch_limit(self) -> int | None:
        return self.classifier.load_encoder()

    def admitted(self, parsed: list[Parsed]) -> list[Parsed]:
        return self.classifier.admitted(parsed, self.learns)

    def undo_half_written(self, documents: Sequence[Document]) -> None:
        for document in documents:
            if self.learns and document.label and str(document.id) not in self._forgotten:
                with suppress(RecordError):  # it was refused then, too
                    self.classifier.forget(document, age=0)
                if not self.classifier.drops_empty_classes():
                    _log.warning(
                        "This type of model keeps the class %.60r from that half. If it is no real "
                        "class, use `streamborn classes retire`, or rebuild the model.",
                        document.label,
                    )

    def class_limit(self) -> ClassLimit | None:
        return self.classifier.class_limit() if self.learns else None

    def warn(self) -> None:
        super().warn()
        self.scorer.policy.warn(self.classifier.labels())

    def classify(self, documents: Sequence[Document]) -> list[Outcome]:
        if forgotten := self._forgotten:
            documents = [replace(d, label=None) if str(d.id) in forgotten else d for d in documents]
        if not self._predicts:
            return self.classifier.learn(documents)
        if self.details.explains:
            return [self._predict_one(each, self.learns) for each in documents]
        return self.predict(documents)

    def predict(
        self, documents: Sequence[Document], texts: Sequence[str] | None = None
    ) -> list[Outcome]:
        return self.classifier.predict(documents, self.learns, self.scorer.policy.wanted(), texts)

    def _predict_one(self, document: Document, learn: bool) -> Outcome:
        reasons = self.details.reasons(document)  # first, because learning it changes them
        [outcome] = self.classifier.predict([document], learn, self.scorer.policy.wanted())
        return replace(outcome, details=reasons) if isinstance(outcome, Result) else outcome

    def _score(self, outcomes: list[Outcome], late: Collection[int] = ()) -> list[Outcome]:
        return self.details.added_to(super()._score(outcomes, late), self.learns)


class DocumentCollector(Processor):
    """Holds the labelled documents in memory, for a validation or for several passes."""

    def __init__(self, learner: Classifier | None = None) -> None:
        """The `learner` is the model that will learn them, if one will."""
        super().__init__(labels=learner.labels() if learner else ())
        self.documents: list[Document] = []
        self._learner = learner

    def undo_half_written(self, documents: Sequence[Document]) -> None:
        if self._learner:
            ModelProcessor(self._learner).undo_half_written(documents)

    def class_limit(self) -> ClassLimit | None:
        return self._learner.class_limit() if self._learner else None

    def classify(self, documents: Sequence[Document]) -> list[Outcome]:
        labelled = [each for each in documents if each.label is not None]
        self.documents += [replace(each, message=Message(None, "")) for each in labelled]  # smaller
        return super().classify(documents)
