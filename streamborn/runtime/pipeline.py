"""The path of a batch: parse, predict and learn, and write one line for each record."""

import logging
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter

from streamborn._errors import RecordError, StreambornError
from streamborn.plugins import Codec, Message, Prediction, Sink, Writer
from streamborn.plugins.registry import resolve
from streamborn.runtime.records import Document, Fields, Parser, Reject, raw_content
from streamborn.runtime.tally import Tally
from streamborn.storage.learner import Learner

BATCH_RECORDS = 1024
READ_TIMEOUT = 0.2  # seconds; how long a stop request or a due checkpoint may wait

_SURELY_THE_WRONG_FIELD = 1000  # records
_log = logging.getLogger(__name__)

Step = Callable[[Sequence[str], Sequence[str | None]], Sequence[Prediction] | None]
"""What is done with a batch's texts and labels. It may or may not predict them."""


def predicting(learner: Learner, learn: bool) -> Step:
    model, estimator = learner.model, learner.estimator
    if learn:
        return lambda texts, labels: model.predict_learn(estimator, texts, labels)
    return lambda texts, labels: model.predict_learn(estimator, texts, [None] * len(texts))


class Pipeline:
    """With no writer, predictions go nowhere and rejects go to `screen`: standard error."""

    def __init__(
        self,
        fields: Fields,
        step: Step,
        predictions: Writer | None = None,
        rejects: Writer | None = None,
        fields_are_proven: bool = False,
        screen: Writer | None = None,
    ) -> None:
        self.tally, self._parser, self._step = Tally(), Parser(fields), step
        self._predictions = predictions
        self._rejects = rejects or screen or resolve(Sink, "stderr").open(None)
        # A misnamed text field deserves one message, and not one on the screen for each record.
        # So those rejects are held until some record shows that the name is right.
        self._held: list[tuple[Writer, Message]] | None
        self._held = None if rejects or fields_are_proven else []

    def handle(self, messages: Sequence[Message], codec: Codec) -> None:
        """Handle a batch. An empty one means that the source is idle."""
        parsed = [self._parser.parse(message, codec) for message in messages]
        outcomes = iter(self._run([each for each in parsed if isinstance(each, Document)]))
        lines: list[tuple[Writer, Message]] = []
        for message, document in zip(messages, parsed, strict=True):
            outcome = document if isinstance(document, Reject) else next(outcomes)
            if isinstance(outcome, Reject):
                self.tally.rejected += 1
                lines.append((self._rejects, _reject_line(message, outcome)))
            elif isinstance(document, Document):
                self.tally.count(document, outcome)
                if outcome and self._predictions:
                    lines.append((self._predictions, _answer_line(message, document, outcome)))

        if self._held is not None and (parsed or self._held):
            self._held += lines
            if parsed and all(isinstance(each, Reject) and each.lacks_text for each in parsed):
                if len(self._held) >= _SURELY_THE_WRONG_FIELD:
                    self.check_something_was_accepted()
                return
            lines, self._held = self._held, None
        # In runs, so that the order holds when both kinds go to one place.
        for writer, run in groupby(lines, key=itemgetter(0)):
            writer.write([line for _, line in run])

    def _run(self, documents: list[Document]) -> Sequence[Prediction | Reject | None]:
        if not documents:
            return []
        _, texts, labels = zip(*documents, strict=True)
        try:
            return self._step(texts, labels) or [None] * len(documents)
        except RecordError as error:  # nothing was learned, so each half can be tried again
            if len(documents) == 1:
                return [Reject(str(error))]
        half = len(documents) // 2
        return [*self._run(documents[:half]), *self._run(documents[half:])]

    def check_something_was_accepted(self) -> None:
        if self.tally.rejected and not self.tally.accepted:
            cause = self._parser.never_seen(self._parser.fields.text)
            hint = f": {cause}. Name the text with --text or fields.text" if cause else ""
            raise StreambornError(f"every record was rejected ({self.tally.rejected:,} read){hint}")

    def check_something_was_labelled(self) -> None:
        if not self.tally.labelled:
            cause = self._parser.never_seen([self._parser.fields.label])
            hint = f": {cause}. Name the label with --label" if cause else ""
            raise StreambornError(f"no record has a label ({self.tally.read:,} read){hint}")

    def warn_of_unseen_fields(self, with_label: bool) -> None:
        if self.tally.accepted and (cause := self._parser.unseen(with_label)):
            _log.warning("The records had %s.", cause)


def _answer_line(message: Message, document: Document, prediction: Prediction) -> Message:
    record = {"id": document.id, "label": prediction.label, "probability": prediction.probability}
    if prediction.reason:
        record |= {"label": None, "probability": None, "reason": prediction.reason}
    return Message(record, message.origin, str(document.id))


def _reject_line(message: Message, reject: Reject) -> Message:
    record = {"origin": message.origin, "reason": reject.reason, "raw": raw_content(message)}
    return Message(record, message.origin, message.key)
