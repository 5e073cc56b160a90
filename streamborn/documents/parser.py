"""From a source's message to a document, or to the reason why it is rejected."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from streamborn.documents.document import Document, Parsed, Reject
from streamborn.documents.extras import ExtrasReader
from streamborn.documents.fields import ABSENT, Fields, as_text, flattened, nested
from streamborn.documents.labels import one_label, several_labels
from streamborn.documents.lines import OWN_FIELDS
from streamborn.documents.markup import text_of_html
from streamborn.plugins import Codec, Message, field_key

_LISTED_FIELDS = 30
_LONGEST_CACHED_LABEL = 200  # characters


class _Keys(NamedTuple):
    """A record's own spelling of the fields."""

    text: list[str]
    label: str | None
    id: str | None
    extras: ExtrasReader | None = None
    is_complete: bool = True


class Parser:
    """Parses messages, and notes which fields they had. Unless `learns`, a bad label is none."""

    def __init__(self, fields: Fields, learns: bool = True, multi_label: bool = False) -> None:
        self.fields, self.learns, self.multi_label = fields, learns, multi_label
        self.advice = ""  # on the last record that had no text
        self.stand_ins: set[str] = set()  # the plain fields that were read in place of a model's
        self._unseen = set(fields.names())
        self._dotted = [name for name in fields.names() if "." in name]
        self._found: dict[str, None] = {}
        self._keys = lru_cache(maxsize=256)(self._match_keys)  # most records share their keys
        self._known_label = lru_cache(maxsize=4096)(self._label)

    def parse(self, messages: Sequence[Message], codec: Codec) -> list[Parsed]:
        """This loop is a sixth of a job's time on short texts, so usual values take no call."""
        parsed: list[Parsed] = []
        decode, keys_of, known_label = codec.decode, self._keys, self._known_label
        clean, has_dots = cleaner(self.fields.clean), bool(self._dotted)
        for message in messages:
            payload, origin, _, error, _ = message
            record = None
            try:
                if error is not None or payload is None:
                    raise ValueError(error or "the message is null")
                record = whole = decode(payload) if isinstance(payload, bytes) else payload
                if has_dots:
                    record = self._with_nested_fields(whole)
                text_keys, label_key, id_key, extras, is_complete = keys_of(tuple(record))
                if not is_complete:
                    parsed.append(self._lacking_text(message, record))
                    continue
                text = record[text_keys[0]] if text_keys else ""
                if type(text) is not str or len(text_keys) > 1 or clean:
                    texts = [_joined(record[key], key) for key in text_keys]
                    text = "\n".join(map(clean, texts) if clean else texts)
                if (label := None if label_key is None else record[label_key]) is not None:
                    is_short = type(label) is str and len(label) <= _LONGEST_CACHED_LABEL
                    label = (known_label if is_short else self._label)(label, label_key)
                id_ = "" if id_key is None else record[id_key]
                if type(id_) is not str and type(id_) is not int:
                    id_ = as_text(id_, str(id_key))
                if not (has_id := id_ != ""):
                    id_ = origin
                if extras is None:
                    parsed.append(Document(id_, text, label, has_id, message))
                else:
                    more = extras.read(record, whole, payload)
                    parsed.append(Document(id_, text, label, has_id, message, *more))
            except ValueError as failure:
                parsed.append(Reject(message, str(failure), label=self._label_of(record)))
        return parsed

    def _label_of(self, record: Mapping[str, Any] | None) -> str | None:
        """Read the label of a record that is rejected, so that an evaluation can count it."""
        if record is None or (key := self._keys(tuple(record)).label) is None:
            return None
        with suppress(ValueError):
            return None if record[key] is None else self._label(record[key], key)
        return None

    def _with_nested_fields(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        parts = {name: nested(record, name) for name in self._dotted}
        return {name: value for name, value in parts.items() if value is not ABSENT} | dict(record)

    def _label(self, value: Any, key: Any) -> str | None:
        with suppress(*[] if self.learns else [ValueError]):
            return (several_labels if self.multi_label else one_label)(value, key, self.fields)
        return None

    def _match_keys(self, keys: tuple[str, ...]) -> _Keys:
        loose, fields = {field_key(key): key for key in reversed(keys)}, self.fields
        self._note_found(keys)

        def key_of(name: str) -> str | None:
            if (key := name if name in keys else loose.get(field_key(name))) is not None:
                self._unseen.discard(name)
            return key

        def match(part: str, names: Sequence[str]) -> list[str]:
            own = [key for name in names if (key := key_of(name)) is not None]
            if len(own) < len(names) and part in loose and part in fields.left_unnamed():
                self._unseen -= set(names)
                self.stand_ins.add(part)
                return list(dict.fromkeys([*own, loose[part]]))
            return own

        label, id_ = ([*match(part, [getattr(fields, part)]), None][0] for part in ("label", "id"))
        if self.multi_label and "labels" in loose and "label" in fields.left_unnamed():
            label = loose["labels"] if label in (None, loose.get("label")) else label
            self._unseen.discard(fields.label)
        text = match("text", fields.text)
        extras = ExtrasReader(fields, key_of) if fields.extras() or fields.keep else None
        is_complete = (text and not fields.vector) or any(map(key_of, fields.required()))
        return _Keys(text, label, id_, extras, bool(is_complete))

    def _lacking_text(self, message: Message, record: Mapping[str, Any]) -> Reject:
        self._note_found(found := dict(flattened(record)))
        self.advice = _advice(record)
        hint = f". {self.advice}" if self.advice else ""
        reason = _describe_missing(self.fields.required(), found) + hint
        return Reject(message, reason, lacks_text=True, label=self._label_of(record))

    def _note_found(self, names: Iterable[str]) -> None:
        if len(self._found) <= _LISTED_FIELDS:
            self._found |= dict.fromkeys(names)

    def never_seen(self, names: Iterable[str]) -> str | None:
        """Describe those of the named fields that no record has had, if there are any."""
        missing = [name for name in names if name in self._unseen]
        return _describe_missing(missing, self._found) if missing and self._found else None

    def missing_fields(self, with_label: bool) -> str | None:
        """Describe the fields that the job relies on and that no record has had."""
        return self.never_seen(self.fields.named() + ([self.fields.label] if with_label else []))


class LabelParser(Parser):
    """Parses the records of `[labels]`, each to a document with an id, a label and no text."""

    def parse(self, messages: Sequence[Message], codec: Codec) -> list[Parsed]:
        parsed = super().parse(messages, codec)
        for n, each in enumerate(parsed):
            if type(each) is Document and not (each.has_id and each.label):
                name = self.fields.label if each.has_id else self.fields.id
                reason = self.never_seen([name]) or f"a label needs a value in the field {name!r}"
                parsed[n] = Reject(each.message, reason)
        return parsed

    def _match_keys(self, keys: tuple[str, ...]) -> _Keys:
        """An unsure line has `id` and `label`, whatever the job's fields are called."""
        _, label, id_, _, _ = super()._match_keys(keys)
        own = {field_key(key): key for key in keys if field_key(key) in (*OWN_FIELDS, "text")}
        answer = own.get("labels" if self.multi_label else "label")
        if answer and own.keys() >= {"id", "guess"}:
            label = answer if label in (None, *own.values()) else label
            id_ = own["id"] if id_ in (None, *own.values()) else id_
            self._unseen.clear()
        return _Keys([], label, id_)


def _joined(value: Any, key: str) -> str:
    """A column that the header repeats gives a list, as do some exports of comments."""
    if isinstance(value, list) and any(isinstance(each, str | None) for each in value or [None]):
        return "\n".join(as_text(each, key) for each in value)
    return as_text(value, key)


def cleaner(kinds: Sequence[str]) -> Callable[[str], str] | None:
    """A mail's cleaning includes that of its HTML."""
    if "email" in kinds:
        from streamborn.documents.mail import text_of_mail

        return text_of_mail
    return text_of_html if kinds else None


def _describe_missing(missing: Iterable[str], found: Iterable[str]) -> str:
    names = [repr(name if len(str(name)) <= 60 else f"{name:.60}...") for name in found]
    listed = ", ".join(names[:_LISTED_FIELDS]) + (", ..." if len(names) > _LISTED_FIELDS else "")
    return f"no field {' or '.join(map(repr, missing))}; the fields found are {listed or 'none'}"


def _advice(record: Mapping[str, Any]) -> str:
    for key, value in record.items():
        if isinstance(value, list) and value and isinstance(value[0], Mapping | list):
            return f"If the records are inside {key!r:.60}, name it as `within` (--within)"
    return ""
