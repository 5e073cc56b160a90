"""The stage between parsing and writing: documents in, results out."""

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
from streamborn.learning.abstention import Threshold
from streamborn.learning.classifier import Classifier
from streamborn.learning.labels import LabelOrder, LabelVariants
from streamborn.learning.scorer import PredictionScorer
from streamborn.plugins import BLANK_LINE, Message
from streamborn.plugins.learning import supports

_MOST_EXAMPLES = 3


class Processor:
    """Gives each record an outcome, and counts them. By itself it accepts every document."""

    def __init__(self, scorer: PredictionScorer | None = None, labels: Sequence[str] = ()) -> None:
        self.scorer = scorer or PredictionScorer(Threshold(None))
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

    def batch_limit(self) -> int | None:
        """With an encoder, a batch of the usual size would hold a job up for a minute."""
        return None

    def classify(self, documents: Sequence[Document]) -> list[Outcome]:
        """Do the model's part of the work, which subclasses differ in."""
        return [Result(each) for each in documents]

    def _process(self, documents: Sequence[Document]) -> list[Outcome]:
        return self._score(self.classify(documents))

    def _score(self, outcomes: list[Outcome]) -> list[Outcome]:
        results = accepted(outcomes)
        labels = [each.document.label for each in results]
        texts = [d.text for r in results if (d := r.document).label is not None and not d.vector]
        self.stats.labelled += len(labels) - labels.count(None)
        self.stats.blank += texts.count("") + sum(map(str.isspace, texts))
        self.variants.note(labels)
        if self.order:
            self.order.note(list(filter(None, labels)))
        predictions: list[Any] = [each.prediction for each in results]
        if not any(predictions):
            return outcomes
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
        explain: int = 0,
        forgotten: Collection[str] = (),
    ) -> None:
        """Each result gets up to `explain` words. The ids in `forgotten` are never learned."""
        super().__init__(scorer, classifier.labels())
        self.classifier, self.learns = classifier, learns
        self._predicts, self._explain, self._forgotten = predicts, explain, forgotten
        if explain:
            classifier.model.require_support("explain")

    @property
    def reasons(self) -> list[str]:
        """Name the fields in which it explains a result."""
        has_examples = supports(self.classifier.model, "nearest")
        return ["explanation", *(["examples"] if has_examples else [])] if self._explain else []

    def batch_limit(self) -> int | None:
        return self.classifier.load_encoder()

    def classify(self, documents: Sequence[Document]) -> list[Outcome]:
        if forgotten := self._forgotten:
            documents = [replace(d, label=None) if str(d.id) in forgotten else d for d in documents]
        if not self._predicts:
            return self.classifier.learn(documents)
        if self._explain:
            return [self._predict_one(each, self.learns) for each in documents]
        return self.classifier.predict(documents, self.learns)

    def _predict_one(self, document: Document, learn: bool) -> Outcome:
        reasons: dict[str, Any] = {}
        with suppress(RecordError):  # first, because learning the document changes the reasons
            if self._explain:
                strongest = self.classifier.explain(document)[: self._explain]
                reasons["explanation"] = [pair for pair in strongest if pair[1] > 0]
            if "examples" in self.reasons:
                n = min(self._explain, _MOST_EXAMPLES)
                reasons["examples"] = self.classifier.nearest(document, n)
        [outcome] = self.classifier.predict([document], learn)
        return replace(outcome, **reasons) if isinstance(outcome, Result) else outcome


class DocumentCollector(Processor):
    """Holds the labelled documents in memory, for a validation or for several passes."""

    def __init__(self, labels: Sequence[str] = ()) -> None:
        super().__init__(labels=labels)
        self.documents: list[Document] = []

    def classify(self, documents: Sequence[Document]) -> list[Outcome]:
        labelled = [each for each in documents if each.label is not None]
        self.documents += [replace(each, message=Message(None, "")) for each in labelled]  # smaller
        return super().classify(documents)
