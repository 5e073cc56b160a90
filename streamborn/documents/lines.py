"""The line that each outcome gets."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, cast

from streamborn.documents.document import Reject, Result
from streamborn.plugins import Message


def answer_lines(results: Sequence[Result], may_abstain: bool) -> list[Message]:
    optional = ("reason", "guess") if may_abstain else ("reason",)
    lines = []
    for result in results:
        document = result.document
        label, probability, reason = result.prediction or (None, None, None)
        record: dict[str, Any] = {"id": document.id, "label": label, "probability": probability}
        if result.explanation is not None:
            record["explanation"] = result.explanation if reason in (None, "unsure") else []
        if result.examples is not None:
            record["examples"] = result.examples if reason in (None, "unsure") else []
        if reason == "unsure":
            record |= {"label": None, "reason": reason, "guess": label}
        elif reason:
            record |= {"label": None, "probability": None, "reason": reason}
        line = record, document.message.origin, str(document.id), None, optional
        lines.append(tuple.__new__(Message, line))  # twice as fast as calling the class
    return lines


def unsure_lines(results: Sequence[Result]) -> list[Message]:
    """Each has its text, so that whoever fills in the label can send the line back as it is."""
    unsure = [each for each in results if each.prediction and each.prediction.reason == "unsure"]
    return [
        line._replace(payload={**cast(Any, line.payload), "text": result.document.text})
        for line, result in zip(answer_lines(unsure, may_abstain=True), unsure, strict=True)
    ]


def reject_line(reject: Reject) -> Message:
    payload, origin, key, _, _ = reject.message
    if isinstance(payload, Mapping):
        raw: str | None = json.dumps(dict(payload), ensure_ascii=False, default=str)
    else:
        raw = None if payload is None else payload.decode(errors="backslashreplace")
    return Message({"origin": origin, "reason": reject.reason, "raw": raw}, origin, key)


def no_answer_line(reject: Reject, reasons: Sequence[str]) -> Message:
    """Stand in for a prediction, for a caller that expects a line for each of its own."""
    record: dict[str, Any] = {"id": reject.message.origin, "label": None, "probability": None}
    record |= {name: [] for name in reasons}
    return Message(record | {"reason": reject.reason}, reject.message.origin)
