"""From a source's message to a document, or to the reason why it is rejected."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Any, NamedTuple
from unicodedata import normalize

from pydantic import BeforeValidator, Field

from streamborn.plugins import Codec, Message, field_key
from streamborn.plugins.options import Options

_LISTED_FIELDS = 30
_ABSENT = object()
_WHOLE_NUMBER = re.compile(r"\A(-?\d+)\.0\Z")
_SPELLED_LIST = re.compile(r"""\[\s*(["']).*\1\s*\]""")  # as a data frame saves one in a CSV


class Fields(Options):
    """Where a record keeps each part of its document. Case and spacing do not count."""

    text: Annotated[
        tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
    ] = Field(default=("text",), min_length=1)
    label: str = "label"
    id: str = "id"
    fold_labels: bool = False

    def names(self) -> list[str]:
        return [*self.text, self.label, self.id]

    def meaning(self) -> dict[str, Any]:
        """Return the settings that decide what a model learns."""
        text, label = list(map(field_key, self.text)), field_key(self.label)
        return {"text": text, "label": label, "fold_labels": self.fold_labels}


class Document(NamedTuple):
    id: str | int
    text: str
    label: str | None
    has_id: bool = True  # else `id` is its origin


class Label(NamedTuple):
    id: str
    label: str


class Reject(NamedTuple):
    reason: str
    lacks_text: bool = False


class _Keys(NamedTuple):
    """A record's own spelling of each field."""

    text: list[str]
    label: str | None
    id: str | None


class Parser:
    """Parses messages, and keeps note of which fields they had."""

    def __init__(self, fields: Fields, needs_text: bool = True) -> None:
        self.fields, self._needs_text = fields, needs_text
        self._unseen = dict.fromkeys(fields.names())
        self._dotted = [name for name in fields.names() if "." in name]
        self._found: dict[str, None] = {}
        self.advice = ""  # on the last record that had no text
        self._keys = lru_cache(maxsize=256)(self._match_keys)  # most records share their keys

    def parse(self, message: Message, codec: Codec) -> Document | Reject:
        record = message.payload
        if message.error is not None or record is None:
            return Reject(message.error or "the message is null")
        try:
            if isinstance(record, bytes):
                record = codec.decode(record)
            if self._dotted:
                parts = {name: _nested(record, name) for name in self._dotted}
                record = {name: v for name, v in parts.items() if v is not _ABSENT} | dict(record)
            keys = self._keys(tuple(record))
            if self._needs_text and not keys.text:
                found = dict(flattened(record))
                self._note_found(found)
                self.advice = _advice(record)
                hint = f". {self.advice}" if self.advice else ""
                return Reject(describe_missing(self.fields.text, found) + hint, lacks_text=True)
            text = "\n".join([_text(record, key) for key in keys.text if self._needs_text])
            label = None if keys.label is None else self._label(record, keys.label)
            id_ = None if keys.id is None else record[keys.id]
            if type(id_) is not int and keys.id is not None:
                id_ = _text(record, keys.id) or None
        except ValueError as error:
            return Reject(str(error))
        return Document(
            message.origin if id_ is None else id_, text, label or None, id_ is not None
        )

    def parse_label(self, message: Message, codec: Codec) -> Label | Reject:
        if isinstance(parsed := self.parse(message, codec), Reject):
            return parsed
        if parsed.has_id and parsed.label is not None:
            return Label(str(parsed.id), parsed.label)
        name = self.fields.label if parsed.has_id else self.fields.id
        return Reject(self.never_seen([name]) or f"a label needs a value in the field {name!r}")

    def never_seen(self, names: Iterable[str]) -> str | None:
        """Describe those of the named fields that no record has had, if there are any."""
        missing = [name for name in names if name in self._unseen]
        return describe_missing(missing, self._found) if missing and self._found else None

    def unseen(self, with_label: bool) -> str | None:
        """Describe the fields that the job relies on and that no record has had."""
        names = [*self.fields.text]
        names += [self.fields.label] if with_label else []
        names += [self.fields.id] if "id" in self.fields.model_fields_set else []
        return self.never_seen(names)

    def _label(self, record: Mapping[str, Any], key: str) -> str:
        value = record[key]
        label = "" if isinstance(value, list) else normalize("NFC", _text(record, key).strip())
        if isinstance(value, list) or (label[:1] == "[" and _SPELLED_LIST.fullmatch(label)):
            raise ValueError(
                f"the field {key!r} holds a list of labels, or is a repeated column; a document "
                "takes one label"
            )
        return folded(label) if self.fields.fold_labels else label

    def _note_found(self, names: Iterable[str]) -> None:
        if len(self._found) <= _LISTED_FIELDS:
            self._found |= dict.fromkeys(names)

    def _match_keys(self, keys: tuple[str, ...]) -> _Keys:
        loose = {field_key(key): key for key in reversed(keys)}
        self._note_found(keys)

        def match(name: str) -> str | None:
            key = name if name in keys else loose.get(field_key(name))
            if key is not None:
                self._unseen.pop(name, None)
            return key

        text = [key for key in map(match, self.fields.text) if key is not None]
        return _Keys(text, match(self.fields.label), match(self.fields.id))


def folded(label: str) -> str:
    """A data frame writes the label 3 as 3.0 once its column has a gap."""
    return _WHOLE_NUMBER.sub(r"\1", normalize("NFKC", label).lower())


def describe_missing(missing: Iterable[str], found: Iterable[str]) -> str:
    names = [repr(name if len(str(name)) <= 60 else f"{name:.60}...") for name in found]
    listed = ", ".join(names[:_LISTED_FIELDS]) + (", ..." if len(names) > _LISTED_FIELDS else "")
    return f"no field {' or '.join(map(repr, missing))}; the fields found are {listed or 'none'}"


def _advice(record: Mapping[str, Any]) -> str:
    for key, value in record.items():
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            return f"If the records are inside {key!r:.60}, name it as `within` (--within)"
    return ""


def raw_content(message: Message) -> str | None:
    if isinstance(message.payload, Mapping):
        return json.dumps(dict(message.payload), ensure_ascii=False, default=str)
    return None if message.payload is None else message.payload.decode(errors="backslashreplace")


def _nested(record: Mapping[str, Any], name: str) -> Any:
    """Follow a name such as payload.body or comments.0.text. Give _ABSENT if it leads nowhere."""
    value: Any = record
    for part in name.split("."):
        if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, Mapping):
            alike = (key for key in value if field_key(key) == field_key(part))
            value = value.get(part if part in value else next(alike, part), _ABSENT)
        else:
            return _ABSENT
    return value


def flattened(record: Mapping[str, Any], depth: int = 3) -> Iterator[tuple[str, Any]]:
    """Yield each value with the name that would select it."""
    for key, value in record.items():
        if isinstance(value, Mapping) and value and depth:
            yield from ((f"{key}.{name}", each) for name, each in flattened(value, depth - 1))
        else:
            yield key, value


def _text(record: Mapping[str, Any], key: str) -> str:
    """Spell one value as text, so that 3, 3.0 and "3" are the same. Null is the empty text."""
    value = record[key]
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and abs(value) >= 2**63:  # the JSON parser has rounded it
        raise ValueError(f"the field {key!r} holds a number too large to keep; put it in quotes")
    if isinstance(value, int | float):
        return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
    if isinstance(value, Mapping) and "0" in value:
        raise ValueError(f"the field {key!r} holds a whole column; in pandas, use orient='records'")
    if isinstance(value, Mapping):
        example = f"{key}.{next(iter(value), 'body')}"
        raise ValueError(f"the field {key!r} holds an object; name a part, as in {example!r:.80}")
    raise ValueError(
        f"the field {key!r} holds a list, or is a repeated column; it must hold one value"
    )
