"""The line that a record gets."""

from typing import Any

from streamborn.plugins import Message, Prediction
from streamborn.runtime.records import Document, Reject, raw_content
from streamborn.runtime.steps import Explained


def answer_line(
    message: Message, document: Document, outcome: Prediction | Explained, may_abstain: bool
) -> Message:
    label, probability, reason = prediction_of(outcome)
    record: dict[str, Any] = {"id": document.id, "label": label, "probability": probability}
    if isinstance(outcome, Explained):
        record["explanation"] = [] if reason not in (None, "unsure") else outcome.words
    if reason == "unsure":
        record |= {"label": None, "reason": reason, "guess": label}
    elif reason:
        record |= {"label": None, "probability": None, "reason": reason}
    optional = ("reason", "guess") if may_abstain else ("reason",)
    return Message(record, message.origin, str(document.id), optional_fields=optional)


def unsure_line(answer: Message, document: Document) -> Message:
    """Add the text, so that whoever fills in the label can send the line back as it is."""
    record: Any = answer.payload
    return answer._replace(payload={**record, "text": document.text})


def reject_line(message: Message, reject: Reject) -> Message:
    record = {"origin": message.origin, "reason": reject.reason, "raw": raw_content(message)}
    return Message(record, message.origin, message.key)


def prediction_of(outcome: Prediction | Explained) -> Prediction:
    return outcome.prediction if isinstance(outcome, Explained) else outcome
