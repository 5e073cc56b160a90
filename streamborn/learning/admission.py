"""Which labels a model takes, and under which names."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from msgspec import structs

from streamborn._errors import RecordError
from streamborn.documents.document import Document, Parsed, Reject
from streamborn.documents.labels import label_set, members
from streamborn.estimators.core import Core
from streamborn.estimators.labels import label_as_text
from streamborn.estimators.models import known_labels

_WORD = re.compile(r"\b\w{1,60}\b")


def with_present_labels(core: Core[Any], parsed: list[Parsed], learns: bool) -> list[Parsed]:
    """A label that may be no class is rejected or, if it would not be learned, dropped."""

    @cache
    def present_label(label: str) -> str | RecordError | None:
        try:
            labels = known_labels(core, members(label))
            now = core.labels_of(labels if core.multi_label else labels[0])
        except RecordError as error:
            return error if learns else None
        return label_set(map(label_as_text, now))

    def admit(document: Document) -> Parsed:
        label = present_label(document.label)
        if isinstance(label, RecordError):
            return Reject(document.message, str(label), label=document.label)
        return _with_label(document, label)

    return [admit(each) if type(each) is Document and each.label else each for each in parsed]


def is_full(core: Core[Any]) -> bool:
    return bool(len(core.classes.labels) >= core.options.max_classes)


def without_further_classes(
    core: Core[Any], labels: Sequence[str], documents: Sequence[Document]
) -> list[Parsed]:
    """For a model that has `max_classes`, reject all the new labels at once."""
    classes = {*labels, *map(label_as_text, core.former)}
    checked: list[Parsed] = []
    for document in documents:
        new = [name for name in members(document.label) if name not in classes]
        if new and _has_features(core, document):  # or else it would make no class
            reason = core.classes.why_no_room(new[0])
            checked.append(Reject(document.message, reason, label=document.label))
        else:
            checked.append(document)
    return checked


def _with_label(document: Document, label: str | None) -> Document:
    return document if label == document.label else structs.replace(document, label=label)


def _has_features(core: Core[Any], document: Document) -> bool:
    """Only the tokenizer can tell for a text with no letter or digit, which is rare."""
    if document.vector or document.columns or _WORD.search(document.text):
        return True
    return bool(core.featurizer.one(document.text).bags.bounds[1])
