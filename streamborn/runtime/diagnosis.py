"""Explains input that a pipeline could not use, such as that of a misnamed field."""

import logging
from collections.abc import Callable, Sequence

from streamborn._errors import StreambornError
from streamborn.documents.document import Outcome, Reject
from streamborn.documents.fields import ALL
from streamborn.plugins import BLANK_LINE
from streamborn.runtime.pipeline import Pipeline

Write = Callable[[Sequence[Outcome]], object]

_SURELY_THE_WRONG_FIELD = 1000  # records
_MOST_HELD_BYTES = 64 << 20
_TEXT_HINT = (
    "Name the text with --text or fields.text. A table with no header needs --columns, and plain "
    "lines that look like one --codec text."
)
_VECTOR_HINT = "Name the vectors' field with --vector or fields.vector."

_log = logging.getLogger(__name__)


class HeldRejects:
    """A misnamed text field deserves one message, and not a reject for each record.

    So this holds those back until some record shows that the name is right, or the source is idle.
    """

    def __init__(self, pipeline: Pipeline, write: Write, holds: bool = True) -> None:
        self._pipeline = pipeline
        self._write = write
        self._holds = holds
        self._held: list[Outcome] = []
        self._held_bytes = 0

    def write(self, outcomes: Sequence[Outcome]) -> None:
        if self._holds and outcomes and all(map(_may_be_misnamed, outcomes)):
            self._held += outcomes
            payloads = (each.message.payload for each in outcomes if isinstance(each, Reject))
            self._held_bytes += sum(len(str(each)) for each in payloads)
            if len(self._held) >= _SURELY_THE_WRONG_FIELD or self._held_bytes > _MOST_HELD_BYTES:
                check_something_was_accepted(self._pipeline)
            return
        if self._holds and (outcomes or self._held):
            outcomes = [*self._held, *outcomes]
            self._held = []
            self._holds = False
        self._write(outcomes)

    def release(self) -> None:
        self.write([])


def _may_be_misnamed(outcome: Outcome) -> bool:
    return isinstance(outcome, Reject) and (outcome.lacks_text or outcome.reason == BLANK_LINE)


def check_something_was_accepted(pipeline: Pipeline) -> None:
    stats = pipeline.stats
    parser = pipeline.parser()
    missing_field = parser.describe_lack_of_text()
    all_rejected = stats.rejected > 0 and stats.accepted == 0
    if not all_rejected or (stats.labels and not missing_field):
        return
    message = f"every record was rejected ({stats.rejected:,} read)"
    if missing_field:
        advice = parser.advice or (_VECTOR_HINT if pipeline.fields.vector else _TEXT_HINT)
        message += f": {missing_field}. {advice}"
    raise StreambornError(message)


def check_something_was_labelled(pipeline: Pipeline) -> None:
    if pipeline.stats.labelled:
        return
    message = f"no record has a label ({pipeline.stats.read:,} read)"
    missing_field = pipeline.parser().describe_unseen([pipeline.fields.label])
    if missing_field:
        message += f": {missing_field}. Name the label with --label"
    raise StreambornError(message)


def give_warnings(pipeline: Pipeline, with_label: bool) -> None:
    """At the end of the input, say what looks wrong about it."""
    pipeline.warn()
    parser = pipeline.parser()
    fields = pipeline.fields
    with_commas = [name for name in pipeline.variants.seen if "," in name]
    if with_commas and parser.multi_label and not fields.label_separator:
        _log.warning("%.60r is one label. If it is several, set --label-separator.", with_commas[0])
    missing_fields = parser.missing_fields(with_label)
    missing_text = parser.describe_unseen(fields.text)
    if missing_fields and pipeline.stats.accepted:
        _log.warning("The records had %s.", missing_fields)
    elif missing_text and fields.columns() and not (fields.vector or ALL in fields.numbers):
        _log.warning("Only the columns counted. The records had %s.", missing_text)
    stand_ins = sorted(parser.stand_ins - {"id"})
    if stand_ins and parser.needs_labels:
        names = " and ".join(map(repr, stand_ins))
        _log.warning("The model was taught from other fields, and has now read %s.", names)
