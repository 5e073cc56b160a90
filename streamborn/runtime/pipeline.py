"""The one path of a record, whether it comes from a file, from Kafka, over HTTP or from Python.

message -> parse -> admit -> recognise -> the stage (join, classify, decide, score) -> outcome
"""

import logging
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.answers.label_checks import LabelOrder, LabelVariants, UniqueLabels
from streamborn.answers.stats import RunStats
from streamborn.documents.document import (
    Document,
    Kind,
    Outcome,
    Parsed,
    Receipt,
    Reject,
    around_rejects,
    documents_in,
    results_in,
)
from streamborn.documents.fields import Fields
from streamborn.documents.parser import Parser, parser_for
from streamborn.documents.stage import Stage
from streamborn.models.admission import admit
from streamborn.plugins import BLANK_LINE, ClassRules, Codec, Message, Recognizer

BATCH_RECORDS = 4096

_log = logging.getLogger(__name__)


class Pipeline:
    """Turns messages into outcomes, and counts those. It reads no source and writes to no sink."""

    def __init__(
        self,
        fields: Fields,
        classifier: Classifier | None = None,
        stage: Stage | None = None,
        *,
        multi_label: bool = False,
        reads_mail: bool = True,
        needs_labels: bool | None = None,
        rules: ClassRules | None = None,
        recognizer: Recognizer | None = None,
        stats: RunStats | None = None,
    ) -> None:
        """The `stage` is by default the `classifier`, which also decides the options that follow.

        If it `needs_labels`, a bad label rejects its record, and is otherwise dropped. A document
        that the `recognizer` knows is only predicted.
        """
        self.fields = fields
        self.stage = stage or classifier or Stage()
        self.stats = stats or (classifier.stats if classifier else RunStats())
        self.variants = LabelVariants(classifier.learner.labels() if classifier else ())
        self.order: LabelOrder | None = None  # set by a command that warns of sorted input
        self._classifier = classifier
        self._multi_label = multi_label
        self._reads_mail = reads_mail
        self._rules = rules
        self._recognizer = recognizer
        if needs_labels is None:
            needs_labels = classifier.learns if classifier else True
        self._needs_labels = needs_labels
        self._unique_labels = None
        if classifier and classifier.learns:
            self._unique_labels = UniqueLabels(classifier.model)
        self._parsers: dict[Kind, Parser] = {}
        self._under_way: tuple[list[Parsed], Callable[[], list[Outcome]]] | None = None

    def process(
        self,
        messages: Sequence[Message],
        codec: Codec,
        kind: Kind = Kind.DOCUMENT,
        half_written: Sequence[Message] = (),
    ) -> list[Outcome]:
        """Give each message its outcome, in order. A codec's `TryAgain` has changed nothing.

        A stage that works in the background may hold a source's batch back. Its outcomes then come
        first in the next call, or from `finish`.
        """
        parsed = self._parse(messages, codec, kind)
        self._count_records(parsed, kind)
        if self._recognizer and kind is Kind.DOCUMENT:
            parsed = self._without_learned_labels(self._admit(parsed, kind), self._recognizer)
            known_halves = self._recognizer.half_written()
            half_written = half_written or known_halves  # if both have one, it is the same
        outcomes = []
        if half_written:
            outcomes = self.finish()
            self._undo_half_written(self._parse(half_written, codec, kind), kind)
        return outcomes + self.process_parsed(parsed, kind)

    def process_parsed(self, parsed: list[Parsed], kind: Kind = Kind.DOCUMENT) -> list[Outcome]:
        """Do the same for records that were parsed before, such as the journal's."""
        if self._unique_labels and kind is Kind.DOCUMENT:
            self._unique_labels.check(parsed, self.fields.label)
        parsed = self._admit(parsed, kind)
        if not parsed:
            return self.finish()
        outcomes = []
        limit = self.batch_limit()
        for start in range(0, len(parsed), limit):
            batch = parsed[start : start + limit]
            documents = documents_in(batch)
            if kind is Kind.DOCUMENT:
                self.stats.source_documents += len(documents)
            waiting = self.stage.start(documents) if kind is Kind.DOCUMENT else None
            outcomes += self.finish()
            if waiting:
                self._under_way = (batch, waiting)
            else:
                outcomes += self._counted(batch, self.stage.process(documents, kind), kind)
        return outcomes

    def finish(self) -> list[Outcome]:
        """Wait for the batch that is under way, if one is."""
        if not self._under_way:
            return []
        batch, waiting = self._under_way
        self._under_way = None
        return self._counted(batch, waiting(), Kind.DOCUMENT)

    @property
    def is_busy(self) -> bool:
        return self._under_way is not None

    def batch_limit(self) -> int:
        """With an encoder, a batch of the usual size would hold a job up for a minute."""
        encoder = self._classifier.learner.load_encoder() if self._classifier else None
        limits = [BATCH_RECORDS, encoder and encoder.batch_size, self.stage.batch_limit()]
        return min(filter(None, limits))

    def parser(self, kind: Kind = Kind.DOCUMENT) -> Parser:
        """A followed model may bring other fields, or several labels, so a parser may be new."""
        classifier = self._classifier
        multi_label = classifier.learner.multi_label if classifier else self._multi_label
        parser = self._parsers.get(kind)
        if not parser or parser.multi_label != multi_label:
            parser = parser_for(kind, self.fields, self._needs_labels, multi_label)
            self._parsers[kind] = parser
        parser.reads_mail = classifier.learner.reads_mail() if classifier else self._reads_mail
        if classifier:
            teaches = classifier.learns and kind is Kind.DOCUMENT
            parser.commas.go_on_from(classifier.model.comma_lead, may_change=teaches)
        return parser

    def use_fields(self, fields: Fields) -> None:
        if fields != self.fields:
            self.fields = fields
            self._parsers.clear()

    def warn(self) -> None:
        """Log what has been noticed since the last time."""
        self.variants.warn()
        self.stage.warn()

    def _parse(self, messages: Sequence[Message], codec: Codec, kind: Kind) -> list[Parsed]:
        """Even a record with no label can change what the model knows of decimal commas."""
        classifier = self._classifier
        lead_before = dict(classifier.model.comma_lead) if classifier else {}
        parsed = self.parser(kind).parse(messages, codec)
        if classifier and classifier.model.comma_lead != lead_before:
            classifier.model_has_changed = True
        return parsed

    def _count_records(self, parsed: list[Parsed], kind: Kind) -> None:
        if kind is Kind.DOCUMENT:
            labels = [each.label for each in parsed]
            self.stats.source_records += len(parsed)
            self.stats.inline_labels += len(labels) - labels.count(None)
        elif kind is Kind.LATE_LABEL:
            self.stats.label_records += len(parsed)

    def _admit(self, parsed: list[Parsed], kind: Kind) -> list[Parsed]:
        if kind in (Kind.QUESTION, Kind.TRIAL):
            return [
                replace(d, label=None) if type(d) is Document and d.label else d for d in parsed
            ]
        rules = self._rules
        if rules is None:
            rules = self._classifier.learner.class_rules() if self._classifier else ClassRules()
        return admit(parsed, rules, self._needs_labels or kind is not Kind.DOCUMENT)

    def _without_learned_labels(self, parsed: list[Parsed], recognizer: Recognizer) -> list[Parsed]:
        for n, each in enumerate(parsed):
            if type(each) is Document and each.label and recognizer.has_read(each.message):
                parsed[n] = replace(each, label=None, learned_as=each.label)
                self.stats.learned_before += 1
        return parsed

    def _undo_half_written(self, halves: list[Parsed], kind: Kind) -> None:
        origin = halves[0].message.origin
        _log.info("%s has been finished or moved since it was read, so it is read again.", origin)
        if kind is Kind.DOCUMENT:  # or a rebuild would miss their labels in the source
            self.stats.inline_labels -= sum(each.label is not None for each in halves)
        self.stage.undo_half_written(documents_in(self._admit(halves, kind)), kind)

    def _counted(self, batch: list[Parsed], outcomes: list[Outcome], kind: Kind) -> list[Outcome]:
        """Put the records that were rejected before the stage back in their places, and count."""
        outcomes = around_rejects(batch, outcomes)
        if kind is Kind.TRIAL:
            return outcomes
        stats = self.stats
        results = results_in(outcomes)
        documents = [each.document for each in results]
        labels = [each.label for each in documents]
        texts = [d.text for d in documents if d.label is not None and not (d.vector or d.columns)]
        stats.accepted += len(results)
        stats.labelled += len(labels) - labels.count(None)
        stats.blank += texts.count("") + sum(map(str.isspace, texts))
        stats.rejected += len([each for each in results if each.refused_label])
        if len(results) < len(outcomes):
            reasons = [each.reason for each in outcomes if type(each) is Reject]
            blank_lines = reasons.count(BLANK_LINE)
            stats.blank_lines += blank_lines
            stats.rejected += len(reasons) - blank_lines
            if kind is Kind.LATE_LABEL:
                stats.rejected_labels += len(reasons)
        if kind in (Kind.LATE_LABEL, Kind.POSTED_LABEL):
            labels = [each.document.label for each in outcomes if type(each) is Receipt]
            stats.labels += len(labels)
        self.variants.note(labels)
        if self.order:
            self.order.note(list(filter(None, labels)))
        return outcomes
