"""The path of a record, which every job and every command sends its records down."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

from msgspec.structs import replace

from streamborn._errors import StreambornError, TryAgain
from streamborn.documents.document import Document, Outcome, Parsed, Reject
from streamborn.documents.parser import Parser
from streamborn.learning.labels import UniqueLabels
from streamborn.learning.processor import Processor
from streamborn.plugins import BLANK_LINE, Codec, Message, Recognizer
from streamborn.runtime.feeds import BATCH_RECORDS, READ_TIMEOUT, Feed
from streamborn.runtime.outputs import Outputs

_SURELY_THE_WRONG_FIELD = 1000  # records
_MOST_HELD_BYTES = 64 << 20
_TEXT_HINT = (
    "Name the text with --text or fields.text. A table with no header needs --columns, and plain "
    "lines that look like one --codec text."
)
_VECTOR_HINT = "Name the vectors' field with --vector or fields.vector."
_log = logging.getLogger(__name__)


class Pipeline:
    """A parser, a processor and a writer. It also explains input that none of them can use."""

    def __init__(
        self,
        parser: Parser,
        processor: Processor,
        write: Callable[[Sequence[Outcome]], object] | None = None,
        *,
        process: Callable[[Sequence[Parsed]], list[Outcome]] | None = None,
        undo_half_written: Callable[[Sequence[Document]], None] | None = None,
        recognizer: Recognizer | None = None,
        holds_rejects: bool = True,
    ) -> None:
        """`process` and `undo_half_written` stand in for the processor's own, as for labels.

        A record that the `recognizer` knows is only predicted.
        """
        self._undo_half_written = undo_half_written or processor.undo_half_written
        self._recognizer = recognizer
        self._unique_labels = UniqueLabels(processor.class_limit())
        self.parser, self.processor, self.stats = parser, processor, processor.stats
        self._process, self._write = process or processor.process, write or Outputs({}).write
        self._held: list[Outcome] | None = [] if holds_rejects else None
        self._held_bytes = 0

    def move(
        self, feed: Feed, limit: int = BATCH_RECORDS, timeout: float = READ_TIMEOUT
    ) -> list[Outcome]:
        """Take a batch from a source to the sinks. With an `Overlap`, writing is a batch behind."""
        messages = feed.read(min(limit, self.processor.batch_limit() or limit), timeout)
        try:
            parsed = self.parser.parse(messages, feed.codec)  # a Document or a Reject for each
        except TryAgain as excuse:
            feed.hold(messages, excuse)
            return []
        self._unique_labels.check(parsed, self.parser.fields.label)
        parsed = self.processor.admitted(parsed)  # labels follow a class that was renamed
        halves = feed.reader.half_written()
        if self._recognizer:
            parsed = self._without_learned_labels(parsed, self._recognizer)
            known_halves = self._recognizer.half_written()
            halves = halves or known_halves  # if both have one, it is the same
        if halves:
            self._read_again(halves, feed.codec)
        outcomes = self._process(parsed)  # joined, predicted, learned, scored: a Result or a Reject
        if feed.is_live or outcomes:
            self.write(outcomes)  # a line for each
        return outcomes

    def _without_learned_labels(self, parsed: list[Parsed], recognizer: Recognizer) -> list[Parsed]:
        for n, each in enumerate(parsed):
            if type(each) is Document and each.label and recognizer.has_read(each.message):
                parsed[n] = replace(each, label=None, learned_as=each.label)
                self.stats.learned_before += 1
        return parsed

    def _read_again(self, halves: Sequence[Message], codec: Codec) -> None:
        _log.info("%s was half written when it was read, so it is read again.", halves[0].origin)
        parsed = self.processor.admitted(self.parser.parse(halves, codec))
        self._undo_half_written([each for each in parsed if type(each) is Document])

    def drain(self, feed: Feed) -> Generator[list[Outcome]]:
        """Move batches until the source ends, and then close it."""
        with closing(feed.reader):
            while feed.is_live:
                yield self.move(feed)

    def write(self, outcomes: list[Outcome]) -> None:
        """A misnamed text field deserves one message, and not a reject for each record.

        So those are held until some record shows that the name is right, or the source is idle.
        """
        if self._held is not None and (outcomes or self._held):
            self._held += outcomes
            lacking = [each for each in outcomes if isinstance(each, Reject) and each.lacks_text]
            blank = sum(isinstance(each, Reject) and each.reason == BLANK_LINE for each in outcomes)
            if outcomes and len(lacking) + blank == len(outcomes):
                self._held_bytes += sum(len(str(each.message.payload)) for each in lacking)
                if (
                    len(self._held) >= _SURELY_THE_WRONG_FIELD
                    or self._held_bytes > _MOST_HELD_BYTES
                ):
                    self.check_something_was_accepted()
                return
            outcomes, self._held = self._held, None
        self._write(outcomes)

    def release_rejects(self) -> None:
        self.write([])

    def check_something_was_accepted(self) -> None:
        stats, cause = self.stats, self.parser.never_seen((fields := self.parser.fields).required())
        if stats.rejected and not stats.accepted and (cause or not stats.labels):
            advice = self.parser.advice or (_VECTOR_HINT if fields.vector else _TEXT_HINT)
            hint = f": {cause}. {advice}" if cause else ""
            raise StreambornError(f"every record was rejected ({stats.rejected:,} read){hint}")

    def check_something_was_labelled(self) -> None:
        if not self.stats.labelled:
            cause = self.parser.never_seen([self.parser.fields.label])
            hint = f": {cause}. Name the label with --label" if cause else ""
            raise StreambornError(f"no record has a label ({self.stats.read:,} read){hint}")

    def give_warnings(self, with_label: bool) -> None:
        self.processor.warn()
        parser, fields = self.parser, self.parser.fields
        if parser.multi_label and not fields.label_separator:
            for name in [k for k in self.processor.variants.seen if "," in k][:1]:
                _log.warning("%.60r is one label. If it is several, set --label-separator.", name)
        if self.stats.accepted and (cause := parser.missing_fields(with_label)):
            _log.warning("The records had %s.", cause)
        elif fields.columns() and not fields.vector and (cause := parser.never_seen(fields.text)):
            _log.warning("Only the columns counted. The records had %s.", cause)
        if parser.learns and (plain := sorted(parser.stand_ins - {"id"})):
            names = " and ".join(map(repr, plain))
            _log.warning("The model was taught from other fields, and has now read %s.", names)
