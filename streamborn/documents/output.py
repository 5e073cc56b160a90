"""The line that each outcome gets."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from streamborn.documents.answers import WITHHELD, Answers, is_audited
from streamborn.documents.document import Reject, Result
from streamborn.documents.labels import tags_of
from streamborn.plugins import Label, Message, Prediction

Line = dict[str, Any]

OWN_FIELDS = (
    *("id", "label", "labels", "probability", "reason", "guess"),
    *("explanation", "examples", "top", "model"),
)
_NO_PREDICTION = Prediction(None, 0.0)
_HAVE_A_GUESS = (*WITHHELD, "audit")


@dataclass(frozen=True)
class LineFormat:
    """Makes the lines of results, for a sink or for a caller."""

    answers: Answers = field(default_factory=Answers)
    multi_label: bool = False

    def answer_lines(self, results: Sequence[Result]) -> list[Message]:
        optional: tuple[str, ...] = ("reason",)
        if self.answers.may_abstain or self.answers.unknown_share:
            optional += ("guess",)
        if self.answers.has_teacher:
            optional += ("by",)
        multi_label = self.multi_label
        lines = []
        for result in results:
            document = result.document
            guess = result.prediction or _NO_PREDICTION
            if guess.reason or multi_label or result.details or document.kept is not None:
                line = self.line(result)
            else:
                line = {"id": document.id, "label": guess.label, "probability": guess.probability}
            read = document.message
            key = str(document.id)
            lines.append(Message(line, read.origin, key, None, optional, "", None, read.metadata))
        return lines

    def unsure_lines(self, results: Sequence[Result]) -> list[Message]:
        """Each has its text, so that whoever fills in the label can send the line back as it is."""
        lines = []
        for result in results:
            document = result.document
            if not result.prediction:
                continue
            reason = result.prediction.reason
            if reason in WITHHELD:
                line = self.line(result)
            elif reason is None and is_audited(document.id, self.answers.audited_share):
                line = self.line(result, reason="audit")
            else:
                continue
            if self.answers.has_teacher:  # or the person's label would pass for the teacher's
                line.pop("by", None)
            line.setdefault("text", document.text)
            lines.append(_reply(document.message, line, str(document.id), ("reason", "guess")))
        return lines

    def line(self, result: Result, reason: str | None = None) -> Line:
        """Give a result's fields. A `reason` withholds the answer, as the prediction's own does."""
        document = result.document
        prediction = result.prediction or _NO_PREDICTION
        reason = reason or prediction.reason
        key = "labels" if self.multi_label else "label"
        guess: Any = prediction.label
        if self.multi_label:
            chosen = tags_of(prediction.label)
            guess = [name for name in prediction.probabilities or () if name in chosen]
        line = {"id": document.id, key: guess, "probability": prediction.probability}
        if reason:
            line |= self.label_field(None)
        line |= result.details or {}
        if reason and reason not in _HAVE_A_GUESS:
            line |= {name: [] for name, value in line.items() if isinstance(value, list)}
            line["probability"] = None
        for name, value in (document.kept or {}).items():  # only with "*" can their names clash
            if name not in line and name not in self.reserved_fields():
                line[name] = value
            elif name != "id" or value != document.id:
                line[f"input.{name}"] = value
        if reason:
            line["reason"] = reason
        if reason in _HAVE_A_GUESS:
            line["guess"] = guess
        return line

    def reserved_fields(self) -> tuple[str, ...]:
        """List those that only some lines have."""
        return ("reason", "guess", "by") if self.answers.has_teacher else ("reason", "guess")

    def label_field(self, label: Label | None) -> Line:
        if self.multi_label:
            return {"labels": list(tags_of(label))}
        return {"label": label}


def reject_fields(reject: Reject) -> Line:
    payload = reject.message.payload
    raw = None
    if isinstance(payload, Mapping):
        with suppress(RecursionError):
            raw = json.dumps(dict(payload), ensure_ascii=False, default=str)
    elif payload is not None:
        raw = payload.decode(errors="backslashreplace")
    return {"origin": reject.message.origin, "reason": reject.reason, "raw": raw}


def reject_line(reject: Reject) -> Message:
    return _reply(reject.message, reject_fields(reject), reject.message.key)


def logged_reject_line(reject: Reject) -> Message:
    """Leave out the record itself, since many people may read a log."""
    return _reply(reject.message, {"origin": reject.message.origin, "reason": reject.reason})


def no_answer_line(reject: Reject, blanks: Mapping[str, Any]) -> Message:
    """Stand in for a prediction, for a caller that expects a line for each of its own."""
    return _reply(reject.message, {"id": reject.message.origin, **blanks, "reason": reject.reason})


def _reply(
    to: Message, line: Line, key: str | None = None, optional_fields: tuple[str, ...] = ()
) -> Message:
    return Message(line, to.origin, key, optional_fields=optional_fields, metadata=to.metadata)
