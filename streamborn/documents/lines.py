"""The line that each outcome gets."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, cast

from msgspec.structs import replace

from streamborn.documents.answers import Ranked, is_audited, revised
from streamborn.documents.document import Reject, Result
from streamborn.documents.labels import members
from streamborn.plugins import Message, Prediction

OWN_FIELDS = (
    *("id", "label", "labels", "probability", "reason", "guess"),
    *("explanation", "examples", "top", "model"),
)
_HAVE_A_GUESS = ("unsure", "audit")


def answer_lines(results: Sequence[Result], may_abstain: bool) -> list[Message]:
    optional = ("reason", "guess") if may_abstain else ("reason",)
    lines = []
    for result in results:
        document = result.document
        label, probability, reason = result.prediction or (None, None, None)
        record: dict[str, Any] = {"id": document.id, "label": label, "probability": probability}
        if reason or result.details is not None or document.kept is not None:
            record = _whole_line(result)
        line = record, document.message.origin, str(document.id), None, optional
        lines.append(tuple.__new__(Message, line))  # twice as fast as calling the class
    return lines


def _whole_line(result: Result) -> dict[str, Any]:
    document, prediction = result.document, result.prediction
    guess: Any
    guess, probability, reason = prediction or (None, None, None)
    key, no_answer = "label", cast(Any, None)
    if isinstance(prediction, Ranked) and prediction.is_set:
        chosen = members(guess)
        key, no_answer, guess = "labels", [], [k for k in prediction.probabilities if k in chosen]
    record = {"id": document.id, key: no_answer if reason else guess, "probability": probability}
    record |= result.details or {}
    if reason and reason not in _HAVE_A_GUESS:
        record |= {name: [] for name, value in record.items() if isinstance(value, list)}
        record["probability"] = None
    for name, value in (document.kept or {}).items():  # only with "*" can their names clash
        if name not in record and name not in ("reason", "guess"):
            record[name] = value
        elif name != "id" or value != document.id:
            record[f"input.{name}"] = value
    if reason:
        record["reason"] = reason
    if reason in _HAVE_A_GUESS:
        record["guess"] = guess
    return record


def unsure_lines(results: Sequence[Result], audit: float) -> list[Message]:
    """Each has its text, so that whoever fills in the label can send the line back as it is."""
    unsure = []
    for each in results:
        if not (prediction := each.prediction):
            continue
        if prediction.reason is None and is_audited(each.document.id, audit):
            unsure.append(replace(each, prediction=revised(prediction, _as_audit(prediction))))
        elif prediction.reason == "unsure":
            unsure.append(each)
    return [
        line._replace(payload=_with_text(cast(Any, line.payload), result.document.text))
        for line, result in zip(answer_lines(unsure, may_abstain=True), unsure, strict=True)
    ]


def _as_audit(prediction: Prediction) -> Prediction:
    return prediction._replace(reason=cast(Any, "audit"))


def _with_text(record: dict[str, Any], text: str) -> dict[str, Any]:
    return record if "text" in record else record | {"text": text}


def reject_line(reject: Reject) -> Message:
    payload, origin, key, _, _ = reject.message
    if isinstance(payload, Mapping):
        raw: str | None = json.dumps(dict(payload), ensure_ascii=False, default=str)
    else:
        raw = None if payload is None else payload.decode(errors="backslashreplace")
    return Message({"origin": origin, "reason": reject.reason, "raw": raw}, origin, key)


def logged_reject_line(reject: Reject) -> Message:
    """Leave out the record itself, since many people may read a log."""
    origin = reject.message.origin
    return Message({"origin": origin, "reason": reject.reason}, origin)


def no_answer_line(reject: Reject, blanks: Mapping[str, Any]) -> Message:
    """Stand in for a prediction, for a caller that expects a line for each of its own."""
    origin = reject.message.origin
    return Message({"id": origin, **blanks, "reason": reject.reason}, origin)
