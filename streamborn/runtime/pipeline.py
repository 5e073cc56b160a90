"""The path of a batch: parse, predict and learn, and write one line for each record."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from streamborn._errors import StreambornError
from streamborn.plugins import Codec, Message, Prediction, Reader, Sink, Writer
from streamborn.plugins.registry import resolve
from streamborn.runtime.compiled import SubmitStep
from streamborn.runtime.joining import Classify, Joiner
from streamborn.runtime.judge import Judge
from streamborn.runtime.lines import answer_line, prediction_of, reject_line, unsure_line
from streamborn.runtime.records import Document, Fields, Label, Parser, Reject
from streamborn.runtime.spellings import Spellings
from streamborn.runtime.steps import Outcome, Step, isolated

BATCH_RECORDS = 1024
READ_TIMEOUT = 0.2  # seconds; how long a stop request or a due checkpoint may wait

Route = Callable[[Sequence[Document], Classify], Sequence[Outcome]]
"""Stands between parsing and classifying, to decide what each document teaches."""

_SURELY_THE_WRONG_FIELD = 1000  # records
_MOST_HELD_BYTES = 64 << 20
_TEXT_HINT = (
    "Name the text with --text or fields.text. A table with no header needs --columns, and plain "
    "lines that look like one --codec text."
)
_log = logging.getLogger(__name__)


def batches_of(reader: Reader) -> Iterator[Sequence[Message]]:
    """Read to the end. A batch is empty when nothing came in time."""
    while (messages := reader.read(BATCH_RECORDS, READ_TIMEOUT)) is not None:
        yield messages


class PendingBatch(NamedTuple):
    """A batch that has been parsed, and whose documents may already be with the model."""

    parsed: list[Document | Reject]
    documents: list[Document]
    outcomes: Future[Sequence[Outcome]] | None


def _texts_and_labels(documents: Sequence[Document]) -> tuple[list[str], list[str | None]]:
    return [each.text for each in documents], [each.label for each in documents]


class Pipeline:
    """With no writer, predictions go nowhere and rejects go to `screen`: standard error."""

    def __init__(
        self,
        fields: Fields,
        step: Step,
        predictions: Writer | None = None,
        rejects: Writer | None = None,
        *,
        unsure: Writer | None = None,
        screen: Writer | None = None,
        judge: Judge | None = None,
        route: Route | None = None,
        fields_are_proven: bool = False,
        known_labels: Iterable[str] = (),
    ) -> None:
        self._step, self._judge = step, judge or Judge()
        self._route = route or (lambda documents, classify: classify(documents))
        self._parser, self._label_parser = Parser(fields), Parser(fields, needs_text=False)
        self.tally, self.spellings = self._judge.tally, Spellings(known_labels)
        self._predictions, self._unsure = predictions, unsure
        self._rejects = rejects or screen or resolve(Sink, "stderr").open(None)
        # A misnamed text field deserves one message, and not one on the screen for each record.
        # So those rejects are held until some record shows that the name is right.
        self._held: list[tuple[Writer, Message]] | None
        self._held = None if rejects or fields_are_proven else []
        self._held_bytes = 0

    def begin(
        self, messages: Sequence[Message], codec: Codec, submit: SubmitStep | None = None
    ) -> PendingBatch:
        """Parse a batch. With `submit`, which rules out a route, the model begins on it at once."""
        parsed = [self._parser.parse(message, codec) for message in messages]
        documents = [each for each in parsed if isinstance(each, Document)]
        outcomes = submit(*_texts_and_labels(documents)) if submit else None
        return PendingBatch(parsed, documents, outcomes)

    def handle(
        self, messages: Sequence[Message], codec: Codec, pending: PendingBatch | None = None
    ) -> None:
        """Handle a batch, in the order of beginning. An empty one means that the source is idle."""
        parsed, documents, started = pending or self.begin(messages, codec)
        classify = partial(self._classify, started)
        outcomes = iter(self._route(documents, classify) if documents else ())
        lines: list[tuple[Writer, Message]] = []
        for message, document in zip(messages, parsed, strict=True):
            outcome = document if isinstance(document, Reject) else next(outcomes)
            if isinstance(outcome, Reject):
                self.tally.rejected += 1
                lines.append((self._rejects, reject_line(message, outcome)))
            elif isinstance(document, Document) and outcome and self._predictions:
                line = answer_line(message, document, outcome, self._judge.threshold is not None)
                lines.append((self._predictions, line))
                if self._unsure and prediction_of(outcome).reason == "unsure":
                    lines.append((self._unsure, unsure_line(line, document)))

        if self._held is not None and (parsed or self._held):
            self._held += lines
            if parsed and all(isinstance(each, Reject) and each.lacks_text for each in parsed):
                self._held_bytes += sum(len(str(line.payload)) for _, line in lines)
                if (
                    len(self._held) >= _SURELY_THE_WRONG_FIELD
                    or self._held_bytes > _MOST_HELD_BYTES
                ):
                    self.check_something_was_accepted()
                return
            lines, self._held = self._held, None
        # In runs, so that the order holds when several kinds go to one place.
        for writer, run in groupby(lines, key=itemgetter(0)):
            writer.write([line for _, line in run])

    def handle_labels(self, messages: Sequence[Message], codec: Codec, joiner: Joiner) -> None:
        """Only a label that is rejected gets a line."""
        parsed = [self._label_parser.parse_label(message, codec) for message in messages]
        labels = [each for each in parsed if isinstance(each, Label)]
        self.spellings.note(each.label for each in labels)
        outcomes = iter(joiner.labels(labels))
        lines = [
            reject_line(message, reject)
            for message, label in zip(messages, parsed, strict=True)
            if (reject := label if isinstance(label, Reject) else next(outcomes))
        ]
        self.tally.labels += len(messages) - len(lines)
        self.tally.rejected += len(lines)
        self.tally.rejected_labels += len(lines)
        if lines:
            self._rejects.write(lines)

    def _classify(
        self, started: Future[Sequence[Outcome]] | None, documents: Sequence[Document]
    ) -> Sequence[Outcome]:
        texts, labels = _texts_and_labels(documents)
        self.spellings.note(labels)
        outcomes = started.result() if started else isolated(self._step, texts, labels)
        return list(map(self._judged, documents, outcomes))

    def _judged(self, document: Document, outcome: Outcome) -> Outcome:
        if isinstance(outcome, Reject):
            return outcome
        if outcome is None:
            self.tally.count(document, None)
            return None
        prediction, judge = prediction_of(outcome), self._judge
        if judge.threshold:
            prediction = judge.threshold.applied(prediction)
        self.tally.count(document, prediction)
        if document.label is not None:
            judge.score(prediction, document.label)
        return (
            prediction
            if isinstance(outcome, Prediction)
            else outcome._replace(prediction=prediction)
        )

    def check_something_was_accepted(self) -> None:
        if self.tally.rejected and not (self.tally.accepted or self._has_only_labels()):
            cause = self._parser.never_seen(self._parser.fields.text)
            hint = f": {cause}. {self._parser.advice or _TEXT_HINT}" if cause else ""
            raise StreambornError(f"every record was rejected ({self.tally.rejected:,} read){hint}")

    def _has_only_labels(self) -> bool:
        return self.tally.labels > 0 and not self._parser.never_seen(self._parser.fields.text)

    def check_something_was_labelled(self) -> None:
        if not self.tally.labelled:
            cause = self._parser.never_seen([self._parser.fields.label])
            hint = f": {cause}. Name the label with --label" if cause else ""
            raise StreambornError(f"no record has a label ({self.tally.read:,} read){hint}")

    def give_warnings(self, with_label: bool) -> None:
        self.spellings.warn()
        if self.tally.accepted and (cause := self._parser.unseen(with_label)):
            _log.warning("The records had %s.", cause)
