"""From a source's message to a document, or to the reason why it is rejected."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from types import NoneType
from typing import Any, NamedTuple
from unicodedata import normalize

from msgspec.structs import replace

from streamborn.documents.amounts import DecimalCommas
from streamborn.documents.document import Document, Given, Kind, Parsed, Reject, rejected
from streamborn.documents.extras import ExtrasReader
from streamborn.documents.fields import ALL, Fields, as_text, flattened
from streamborn.documents.labels import one_label, several_labels
from streamborn.documents.output import OWN_FIELDS
from streamborn.documents.texts import drop_forged_fields, text_of_fields, with_mail
from streamborn.plugins import NO_TAG, Codec, Label, Message, field_key
from streamborn.plugins.field_names import ABSENT, nested
from streamborn.plugins.mail import Mail, has_mail

_FEWEST_AS_COLUMNS = 16  # records
_NO_NUMBERS = ("text", "label", "labels", "id", "by")  # even where all other fields are
_LISTED_FIELDS = 30
_LONGEST_NAME = 200  # characters
_LONGEST_CACHED_LABEL = 200  # characters


class _Keys(NamedTuple):
    """A record's own spelling of the fields."""

    text: list[str]
    label: str | None
    id: str | None
    extras: ExtrasReader | None = None
    is_complete: bool = True
    may_hold_mail: Sequence[str] = ()


class Parser:
    """Parses documents, and notes which fields they had.

    A label that cannot be read rejects its record only if the parser `needs_labels`.
    """

    def __init__(
        self, fields: Fields, needs_labels: bool = True, multi_label: bool = False
    ) -> None:
        self.fields = fields
        self.needs_labels = needs_labels
        self.multi_label = multi_label
        self.reads_mail = True  # in a text field; see `Learner.reads_mail`
        self.advice = ""  # on the last record that had no text
        self.stand_ins: set[str] = set()  # the plain fields that were read in place of a model's
        self._unseen = set(fields.names())
        self._was_any_complete = False
        self._dotted = [name for name in fields.names() if "." in name]
        self.commas = DecimalCommas()
        self._found: dict[str, None] = {}
        self._keys = lru_cache(maxsize=256)(self._match_keys)  # most records share their keys
        self._cached_label = lru_cache(maxsize=4096)(self._label)

    def parse(self, messages: Sequence[Message], codec: Codec) -> list[Parsed]:
        if len(messages) >= _FEWEST_AS_COLUMNS:
            documents = self._parse_as_columns(messages, codec)
            if documents:
                return documents
        return self._parse_each(messages, codec)

    def _parse_as_columns(self, messages: Sequence[Message], codec: Codec) -> list[Parsed] | None:
        """Give None unless all have the same fields, and each a plain text, label and id."""
        fields = self.fields
        if self._dotted or fields.clean or fields.has_extras() or len(fields.text) > 1:
            return None
        if [each.error for each in messages].count(None) < len(messages):
            return None
        records = codec.decode_all([each.payload for each in messages])
        if not records or set(map(len, records)) != {len(records[0])}:
            return None
        try:
            columns = {key: list(map(itemgetter(key), records)) for key in records[0]}
        except KeyError:
            return None
        keys = self._keys(tuple(columns))
        has_twin_keys = len(set(map(field_key, columns))) < len(columns)  # then their order counts
        if len(keys.text) != 1 or has_twin_keys or not _are_all(columns[keys.text[0]], str):
            return None
        ids = columns[keys.id] if keys.id else [each.origin for each in messages]
        labels = self._labels_in(columns[keys.label], keys.label) if keys.label else repeat(None)
        if labels is None or not _are_all(ids, str, int) or "" in ids:
            return None
        texts = columns[keys.text[0]]
        if self.reads_mail and has_mail(texts):
            return None
        return list(map(Document, ids, texts, labels, repeat(keys.id is not None), messages))

    def _labels_in(self, values: list[Any], key: str) -> Iterable[Label | None] | None:
        if not _are_all(values, str, int, NoneType):
            return None
        try:
            labels = {each: self._label_from(each, key) for each in set(values)}
        except ValueError:
            return None
        return None if NO_TAG in labels.values() else map(labels.__getitem__, values)

    def _label_from(self, value: Any, key: Any) -> Label | None:
        if type(value) is str and len(value) <= _LONGEST_CACHED_LABEL:
            return self._cached_label(value, key)
        return None if value is None else self._label(value, key)

    def _parse_each(self, messages: Sequence[Message], codec: Codec) -> list[Parsed]:
        parsed: list[Parsed] = []
        for message in messages:
            payload = message.payload
            record = None
            try:
                if message.error is not None or payload is None:
                    raise ValueError(message.error or "the message is null")
                record = whole = codec.decode(payload) if isinstance(payload, bytes) else payload
                if self._dotted:
                    record = self._with_nested_fields(whole)
                keys = self._keys(tuple(record))
                if keys.may_hold_mail and self.reads_mail and not isinstance(record, Mail):
                    record = with_mail(record, keys.may_hold_mail) or record
                if isinstance(record, Mail):
                    drop_forged_fields(record, self.fields)
                    keys = self._keys(tuple(record))
                parsed.append(self._document(message, record, whole, keys))
            except ValueError as failure:
                parsed.append(Reject(message, str(failure), label=self._label_of(record)))
        return parsed

    def _document(
        self, message: Message, record: Mapping[str, Any], whole: Mapping[str, Any], keys: _Keys
    ) -> Parsed:
        """`record` is `whole`, with its nested fields and the headers of a mail that it holds."""
        text_keys, label_key, id_key, extras, is_complete, _ = keys
        if not is_complete:
            return self._lacking_text(message, record)
        text = record[text_keys[0]] if text_keys else ""
        if type(text) is not str or len(text_keys) > 1 or self.fields.clean:
            text = text_of_fields(record, text_keys, self.fields.clean)
        label = None
        if label_key is not None:
            label = self._label_from(record[label_key], label_key)
        if label == NO_TAG and _is_a_withheld_answer(record):
            label = None
        id_ = "" if id_key is None else record[id_key]
        if type(id_) is not str and type(id_) is not int:
            id_ = as_text(id_, str(id_key))
        has_id = id_ != ""
        if not has_id:
            id_ = message.origin
        if extras is None:
            return Document(id_, text, label, has_id, message)
        return Document(id_, text, label, has_id, message, *extras.read(record, whole))

    def _label_of(self, record: Mapping[str, Any] | None) -> Label | None:
        """Read the label of a record that is rejected, so that an evaluation can count it."""
        key = None if record is None else self._keys(tuple(record)).label
        if record is not None and key is not None:
            with suppress(ValueError):
                return self._label(record[key], key)
        return None

    def _with_nested_fields(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        parts = {name: nested(record, name) for name in self._dotted if name not in record}
        extended = copy(record) if isinstance(record, Mail) else dict(record)
        extended.update((name, value) for name, value in parts.items() if value is not ABSENT)
        return extended

    def _label(self, value: Any, key: Any) -> Label | None:
        read = several_labels if self.multi_label else one_label
        try:
            return read(value, key, self.fields)
        except ValueError:
            if self.needs_labels:
                raise
            return None

    def _match_keys(self, keys: tuple[str, ...]) -> _Keys:
        fields = self.fields
        loose = {field_key(key): key for key in reversed(keys)}
        self._note_found(keys)

        def key_of(name: str) -> str | None:
            key = name if name in keys else loose.get(field_key(name))
            if key is not None:
                self._unseen.discard(name)
            return key

        def match(part: str, names: Sequence[str]) -> list[str]:
            own = [key for key in map(key_of, names) if key is not None]
            if len(own) < len(names) and part in loose and part in fields.left_unnamed():
                self._unseen -= set(names)
                self.stand_ins.add(part)
                return list(dict.fromkeys([*own, loose[part]]))
            return own

        label = next(iter(match("label", [fields.label])), None)
        id_ = next(iter(match("id", [fields.id])), None)
        if self.multi_label and "labels" in loose and "label" in fields.left_unnamed():
            if label in (None, loose.get("label")):
                label = loose["labels"]
            self._unseen.discard(fields.label)
        text = match("text", fields.text)
        is_complete = (text and not fields.vector) or any(map(key_of, fields.required()))
        extras = None
        if fields.has_extras():
            named = (*fields.text, fields.label, fields.id, fields.vector, *fields.columns())
            used = {*map(field_key, named), *_NO_NUMBERS}
            others = [key for key in keys if field_key(key) not in used]
            extras = ExtrasReader(fields, key_of, others, self.commas)
            is_complete = is_complete or (ALL in fields.numbers and bool(others))
        self._was_any_complete |= bool(is_complete)
        # A job that reads a mail's `subject` and `body` finds those in a record's `text` too.
        may_hold_mail = text
        if not text and "text" in loose:
            may_hold_mail = [loose["text"]]
        return _Keys(text, label, id_, extras, bool(is_complete), may_hold_mail)

    def _lacking_text(self, message: Message, record: Mapping[str, Any]) -> Reject:
        found = dict(flattened(record))
        self._note_found(found)
        self.advice = _advice(record)
        hint = f". {self.advice}" if self.advice else ""
        reason = _describe_missing(self.fields.required(), found) + hint
        return Reject(message, reason, lacks_text=True, label=self._label_of(record))

    def _note_found(self, names: Iterable[str]) -> None:
        if len(self._found) <= _LISTED_FIELDS:
            self._found |= dict.fromkeys(names)

    def describe_unseen(self, names: Iterable[str]) -> str | None:
        """Describe those of the named fields that no record has had, if there are any."""
        missing = [name for name in names if name in self._unseen]
        return _describe_missing(missing, self._found) if missing and self._found else None

    def describe_lack_of_text(self) -> str | None:
        """Give None once any record has had a text, or what can take its place."""
        return None if self._was_any_complete else self.describe_unseen(self.fields.required())

    def missing_fields(self, with_label: bool) -> str | None:
        """Describe the fields that the job relies on and that no record has had."""
        names = self.fields.named()
        if with_label:
            names.append(self.fields.label)
        return self.describe_unseen(names)


class LabelParser(Parser):
    """Parses the records of `[labels]`, each to a document with an id, a label and no text."""

    def parse(self, messages: Sequence[Message], codec: Codec) -> list[Parsed]:
        parsed = super().parse(messages, codec)
        for n, each in enumerate(parsed):
            if type(each) is Document and not (each.has_id and each.label):
                name = self.fields.id if each.label else self.fields.label
                reason = (
                    self.describe_unseen([name]) or f"a label needs a value in the field {name!r}"
                )
                parsed[n] = Reject(each.message, reason)
        return parsed

    def _match_keys(self, keys: tuple[str, ...]) -> _Keys:
        """An unsure line has `id` and `label`, whatever the job's fields are called."""
        found = super()._match_keys(keys)
        label = found.label
        id_ = found.id
        own = {field_key(key): key for key in keys if field_key(key) in (*OWN_FIELDS, "text")}
        answer = own.get("labels" if self.multi_label else "label")
        if answer and own.keys() >= {"id", "guess"}:
            if label in (None, *own.values()):
                label = answer
            if id_ in (None, *own.values()):
                id_ = own["id"]
            self._unseen.clear()
        return _Keys([], label, id_)


class PostedLabelParser(Parser):
    """Parses labels that may bring their documents. One that brings none must have an id."""

    def __init__(self, fields: Fields, multi_label: bool) -> None:
        super().__init__(fields, multi_label=multi_label)
        self._by_id = LabelParser(fields, multi_label=multi_label)

    def parse(self, messages: Sequence[Message], codec: Codec) -> list[Parsed]:
        parsed = super().parse(messages, codec)
        for n, each in enumerate(parsed):
            if isinstance(each, Reject):
                needs_id = each.lacks_text
            else:
                needs_id = not (each.label and each.has_content())
            if needs_id:
                [parsed[n]] = self._by_id.parse([each.message], codec)
        return _signed(parsed, self.fields)


class UndoParser(Parser):
    """Parses records that have only an id."""

    def parse(self, messages: Sequence[Message], codec: Codec) -> list[Parsed]:
        parsed = super().parse(messages, codec)
        for n, each in enumerate(parsed):
            if type(each) is Document and not each.has_id:
                parsed[n] = Reject(each.message, "an undo needs a value in the field 'id'")
        return _signed(parsed, self.fields)

    def _match_keys(self, keys: tuple[str, ...]) -> _Keys:
        return _Keys([], None, super()._match_keys(keys).id)


def _signed(parsed: list[Parsed], fields: Fields) -> list[Parsed]:
    """Note who posted each record, and when. A field `by` that the job reads is not that."""
    now = time.time()
    has_own_by = "by" in map(field_key, fields.names())
    for n, each in enumerate(parsed):
        if isinstance(each, Reject):
            continue
        record = each.message.payload
        name = None
        try:
            if isinstance(record, Mapping) and not has_own_by:
                name = _name_in(record)
        except ValueError as failure:
            parsed[n] = rejected(each, failure)
        else:
            parsed[n] = replace(each, given=Given(name, now))
    return parsed


def _name_in(record: Mapping[str, Any]) -> str | None:
    return checked_name(next((record[key] for key in record if field_key(key) == "by"), None))


def checked_name(value: Any) -> str | None:
    """Read the name of whoever gives a label."""
    name = normalize("NFC", as_text(value, "by").strip())
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise ValueError(f"the field 'by' must hold at most {_LONGEST_NAME} printable characters")
    return name or None


def parser_for(kind: Kind, fields: Fields, needs_labels: bool, multi_label: bool) -> Parser:
    if kind is Kind.DOCUMENT:
        return Parser(fields, needs_labels, multi_label)
    if kind is Kind.LATE_LABEL:
        return LabelParser(fields, multi_label=multi_label)
    # Over HTTP, plain `text`, `label` and `id` always work, whatever the job's fields are called.
    fields = Fields.model_construct(_fields_set=set(), **dict(fields))
    if kind is Kind.POSTED_LABEL:
        return PostedLabelParser(fields, multi_label)
    if kind is Kind.UNDO:
        return UndoParser(fields, multi_label=multi_label)
    return Parser(fields, needs_labels=False, multi_label=multi_label)


def _is_a_withheld_answer(record: Mapping[str, Any]) -> bool:
    """A job's own line with no answer has `"labels": []` too, and may come back as it was."""
    return "probability" in record and bool(record.get("reason"))


def _are_all(values: Iterable[Any], *types: type) -> bool:
    return set(map(type, values)) <= set(types)


def _describe_missing(missing: Iterable[str], found: Iterable[str]) -> str:
    names = [repr(name if len(str(name)) <= 60 else f"{name:.60}...") for name in found]
    listed = ", ".join(names[:_LISTED_FIELDS]) + (", ..." if len(names) > _LISTED_FIELDS else "")
    return f"no field {' or '.join(map(repr, missing))}; the fields found are {listed or 'none'}"


def _advice(record: Mapping[str, Any]) -> str:
    for key, value in record.items():
        if isinstance(value, list) and value and isinstance(value[0], Mapping | list):
            return f"If the records are inside {key!r:.60}, name it as `within` (--within)"
    return ""
