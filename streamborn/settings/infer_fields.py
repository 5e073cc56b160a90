"""Guesses from a few records which fields hold the text, the label and the id."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import mean
from typing import Any, NamedTuple

from streamborn._errors import SettingsError
from streamborn.documents.cleaning import needs_cleaning
from streamborn.documents.fields import flattened
from streamborn.documents.labels import choices_in
from streamborn.documents.vectors import unit_vector
from streamborn.plugins import Mail, nested
from streamborn.plugins.field_names import unpacked
from streamborn.plugins.markup import has_markup

# Each in order of preference.
_TEXT_WORDS = ("text", "subject", "title", "summary", "body", "description", "message", "content")
_LABEL_WORDS = (
    *("labels", "label", "choices", "class", "category", "intent", "queue", "topic", "tag"),
    *("group", "type", "topics", "tags", "categories", "classes"),
)
_NAME_IN_A_LABEL = re.compile(
    r"(?i)(\b(?:labels?|tags?|topics?|categor(?:y|ies)))"
    r"(?:\.nodes|\.edges\.node)?\.(?:name|title)$"
)
# Label Studio's own guesses, and a change feed's old values.
_NOT_THE_RECORD = re.compile(r"(?:predictions|drafts|(?:payload\.)?before)\.")
_ID_WORDS = ("id", "uuid", "key", "number", "no")
LIKELY_FIELDS = (*_TEXT_WORDS, *_LABEL_WORDS, "id")
_PROSE_WORDS = 3
_INSPECTED = 200  # records
_DEEPEST_LIST = 2
_COMMON = 0.1  # of those
_NEARLY_ALL = 0.9
_SHORTEST_VECTOR = 8
_WORD = re.compile(r"[^\W\d]{2,}(?:\s|$)|[\u2e80-\u9fff]")


class Guess(NamedTuple):
    """The likeliest fields, and all that were found."""

    text: list[str]
    label: str | None
    id: str | None
    found: list[str]


def infer_fields(records: Sequence[Mapping[str, Any]], to_review: bool = False) -> Guess:
    """In an export `to_review`, a column such as `type` is no label, and a few ids may repeat."""
    if records and isinstance(records[0], Mail):
        return _fields_of_mails(records, to_review)
    columns: dict[str, list[str]] = defaultdict(list)
    for record in records:
        for name, value in _with_labels_in_lists(record).items():
            is_names = isinstance(value, list) and all(isinstance(each, str) for each in value)
            is_usable = (isinstance(value, str | int | float) and str(value).strip()) or (
                is_names and value and _named([name], _LABEL_WORDS)
            )
            columns[name] += [str(value).strip()] if is_usable else []
    filled = {
        name: values
        for name, values in columns.items()
        if values and name.strip() and not _is_vector(values[0])
    }

    unique = [name for name, values in filled.items() if len(set(values)) == len(records)]
    id_ = _named(unique, _ID_WORDS)
    if to_review and not id_:
        fewest = _NEARLY_ALL * (len(records) - 1)
        id_ = _named([name for name in filled if len(set(filled[name])) >= fewest], _ID_WORDS)
    repeating = [name for name, values in filled.items() if 1 < len(set(values)) <= len(values) / 2]
    others = [name for name in filled if name != id_]
    label = _named(repeating, _LABEL_WORDS) or _named(others, _LABEL_WORDS)
    prose = [
        name
        for name in others
        if name != label
        and any(re.search(r"[^\W\d]{3}|[^\x00-\x7f]", value) for value in filled[name])
        and (_named([name], _TEXT_WORDS) or (name not in repeating and _is_prose(filled[name])))
    ]
    by_length = sorted(set(others) - {label}, key=lambda name: mean(map(len, filled[name])))
    text = prose or by_length[-1:]
    candidates = {name: set(filled[name]) for name in repeating if name not in text}
    label = label or max(candidates, key=lambda name: _likeness(candidates[name]), default=None)
    if to_review:
        label = _named(list(filled), _LABEL_WORDS[:3]) or _named(list(columns), _LABEL_WORDS[:2])
    if label and label.endswith(".choices") and label.removesuffix(".choices") in filled:
        del columns[label]
        label = label.removesuffix(".choices")
    if any(name in filled[name] for name in repeating):
        raise SettingsError("the first row looks like a record, and not a header; add --columns")
    return Guess(text, label, id_, list(columns))


def _fields_of_mails(mails: Sequence[Mapping[str, Any]], to_review: bool) -> Guess:
    names = ["label"] if to_review else ["label", "x-gmail-labels", "mailbox"]
    varying = [name for name in names if len({each.get(name) for each in mails} - {None}) > 1]
    return Guess(["text"], next(iter(varying), None), None, ["text", *varying[:1], "from.domain"])


def _with_labels_in_lists(record: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten a record, and add names such as `labels.name`, which lead through its lists."""
    values = dict(flattened(record))
    for outer, value in list(values.items()):
        for name in _names_inside(outer, unpacked(value), _DEEPEST_LIST):
            if _named([name], _LABEL_WORDS[:3] + _LABEL_WORDS[-4:]):
                values.setdefault(name, nested(record, name))
    return {name: each for name, each in values.items() if not _NOT_THE_RECORD.match(name)}


def _names_inside(outer: str, value: Any, depth: int) -> Iterator[str]:
    if depth and isinstance(value, list) and value and isinstance(value[0], Mapping):
        for name, inner in flattened(value[0]):
            yield f"{outer}.{name}"
            yield from _names_inside(f"{outer}.{name}", inner, depth - 1)


def infer_within(records: Sequence[Mapping[str, Any]]) -> str | None:
    """Find the array that holds the true records, if these are only its wrappers."""
    sizes: Counter[str] = Counter()
    for name, value in (pair for record in records for pair in flattened(record)):
        if isinstance(value, list) and value and isinstance(value[0], Mapping | list):
            sizes[name] += len(value)
        elif len(records) > 1 and _named([name], (*_TEXT_WORDS, *_LABEL_WORDS[:2])):
            return None
        if name in ("annotations", "completions") and "data" in records[0]:  # Label Studio's
            return None
    return max(sizes, key=sizes.__getitem__, default=None)


def suggestions(records: Sequence[Mapping[str, Any]], guess: Guess) -> dict[str, str]:
    """Settings that drop text, or change the model, are left for the user to take up."""
    sample = [dict(flattened(record)) for record in records[:_INSPECTED]]
    texts = [[str(record.get(name) or "") for name in guess.text] for record in sample]

    def is_common(has_it: Callable[[str], bool]) -> bool:
        count = 0
        for parts in texts:
            with suppress(ValueError):
                count += any(map(has_it, parts))
        return count > _COMMON * len(texts)

    kinds = (
        kind for kind, test in (("email", needs_cleaning), ("html", has_markup)) if is_common(test)
    )
    vectors = (name for record in sample for name, value in record.items() if _is_vector(value))
    found = {"clean": next(kinds, None), "vector": next(vectors, None)}
    labels = [each for record in sample if isinstance(each := record.get(guess.label or ""), str)]
    marks = (mark for mark in ";|," if _parts_labels(mark, labels))
    found["label_separator"] = None if has_label_lists(records, guess.label) else next(marks, None)
    return {key: value for key, value in found.items() if value}


def _parts_labels(mark: str, labels: Sequence[str]) -> bool:
    """Some part of a label with that mark is also a label by itself."""
    parts = {part.strip() for label in labels if mark in label for part in label.split(mark)}
    return not parts.isdisjoint(labels)


def has_label_lists(records: Sequence[Mapping[str, Any]], label: str | None) -> bool:
    """Label Studio puts even a single choice in a list."""
    values = [choices_in(nested(record, label)) for record in records] if label else []
    if _named([label or ""], ["choices"]):
        return any(isinstance(each, list) and len(set(map(str, each))) > 1 for each in values)
    return any(isinstance(each, list) or str(each).startswith(("['", '["')) for each in values)


def _is_vector(value: Any) -> bool:
    with suppress(ValueError):
        return len(unit_vector(value)) // 4 >= _SHORTEST_VECTOR
    return False


def _named(names: Sequence[str], words: Sequence[str]) -> str | None:
    """Find a name that ends in one of the words, as "Ticket ID" and ticketId end in id."""
    endings = {name: _last_word(name) for name in names}
    matching = [name for name in names if endings[name] in words]
    return min(matching, key=lambda name: (words.index(endings[name]), len(name)), default=None)


def _last_word(name: str) -> str:
    name = _NAME_IN_A_LABEL.sub(r"\1", name.strip())
    return str(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)[-1].lower())


def _likeness(values: set[str]) -> tuple[bool, int]:
    """Labels are words, unlike dates, and there are more of them than of states or priorities."""
    are_words = not any(re.search(r"\d\d|@", each) for each in values)
    return are_words, len(values) if are_words else -len(values)


def _is_prose(values: Sequence[str]) -> bool:
    return mean(len(_WORD.findall(each)) for each in values) >= _PROSE_WORDS
