"""The schema of every line that a job writes, for the formats that need one."""

import json
from collections.abc import Mapping
from typing import Any

from streamborn.plugins import read_json

NAME = "Line"
NAMESPACE = "streamborn"
SCORE = {"name": "string", "value": "double"}
# A list holds the type of its items. Fields are numbered in this order, so only add at the end.
FIELDS: dict[str, Any] = {
    **dict.fromkeys(["id", "label", "reason", "guess", "model", "text", "origin", "raw"], "string"),
    "probability": "double",
    "cut": "boolean",
    **{name: ["string"] for name in ("labels", "guesses")},
    **{name: [SCORE] for name in ("top", "explanation", "examples")},
}
JSON_SCHEMA = json.dumps(
    {
        "title": NAME,
        "type": "object",
        "properties": {
            "id": {"type": ["string", "integer"]},
            "probability": {"type": ["number", "null"]},
            "reason": {"type": "string"},
        },
    }
)


def avro_schema() -> str:
    score = {
        "type": "record",
        "name": "Score",
        "fields": [{"name": k, "type": v} for k, v in SCORE.items()],
    }
    # A name is defined only once.
    scores = iter([score])
    fields: list[Any] = []
    for name, kind in FIELDS.items():
        if isinstance(kind, list):
            items = next(scores, "Score") if kind == [SCORE] else kind[0]
            fields.append({"name": name, "type": {"type": "array", "items": items}, "default": []})
        else:
            fields.append({"name": name, "type": ["null", kind], "default": None})
    fields.append({"name": "kept", "type": {"type": "map", "values": "string"}, "default": {}})
    return json.dumps({"type": "record", "name": NAME, "namespace": NAMESPACE, "fields": fields})


def plain(record: Mapping[str, Any]) -> dict[str, Any]:
    """Only JSON's escapes can carry half of a surrogate pair."""
    text = json.dumps(dict(record), ensure_ascii=False, default=str)
    return dict(read_json(text))


def _with_text_id(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"id": str(record["id"])} if "id" in record else record


def typed(record: dict[str, Any]) -> dict[str, Any]:
    """Give a line the shape of `FIELDS`. Any other field goes into `kept`, as text or else JSON."""
    own = {}
    kept = {}
    for name, value in _with_text_id(record).items():
        name = "guesses" if name == "guess" and isinstance(value, list) else name
        kind = FIELDS.get(name)
        if kind == [SCORE] and (scores := _scores(value)) is not None:
            own[name] = scores
        elif (
            kind == ["string"] and isinstance(value, list) and set(map(type, value)) <= {str}
        ) or kind == {str: "string", float: "double", bool: "boolean"}.get(type(value), ""):
            own[name] = value
        elif value is not None:
            kept[name] = value if isinstance(value, str) else json.dumps(value)
    return own | {"kept": kept}


def _scores(value: Any) -> list[dict[str, Any]] | None:
    """A kept field may have the name of one that this job's lines lack."""
    try:
        pairs = [each.values() if isinstance(each, dict) else each for each in value]
        return [{"name": str(name), "value": float(number)} for name, number in pairs]
    except (TypeError, ValueError):
        return None
