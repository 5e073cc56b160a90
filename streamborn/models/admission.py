"""Rejects the labels that a model would refuse, before they reach it."""

import re
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from streamborn._errors import RecordError
from streamborn.documents.document import Document, Parsed, batch_of, rejected
from streamborn.documents.labels import classes_of, label_of
from streamborn.models.classes import why_no_room
from streamborn.plugins import ClassRules, Label, Learner

_WORD = re.compile(r"\b\w{1,60}\b")


def admit(parsed: list[Parsed], rules: ClassRules, needs_labels: bool) -> list[Parsed]:
    """Give each label its class's present name.

    A label that may be no class rejects its record or, if the job has no need of it, is dropped.
    """
    if rules.take_any_label:
        return parsed

    @cache
    def present_label(label: Label) -> Label | RecordError | None:
        try:
            return label_of(rules.present_classes(classes_of(label)))
        except RecordError as error:
            return error if needs_labels else None

    def admitted(document: Document) -> Parsed:
        label = present_label(document.label)
        if isinstance(label, RecordError):
            return rejected(document, label)
        return document if label == document.label else replace(document, label=label)

    return [admitted(each) if type(each) is Document and each.label else each for each in parsed]


class RoomForClasses:
    """Applies `max_classes` to documents that a model has yet to learn, in their order."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._classes = set(learner.labels())
        self._rules = learner.class_rules()

    def is_full(self) -> bool:
        return len(self._classes) >= self._rules.max_classes

    def admit(self, documents: Sequence[Document]) -> list[Parsed]:
        return list(map(self._admit, documents))

    def _admit(self, document: Document) -> Parsed:
        names = map(self._rules.renamed, classes_of(document.label))
        new = [name for name in names if name not in self._classes]
        if not (new and self._has_features(document)):  # then it makes no class
            return document
        if len(self._classes) + len(new) > self._rules.max_classes:
            return rejected(document, why_no_room(new[-1], self._rules.max_classes))
        self._classes.update(new)
        return document

    def _has_features(self, document: Document) -> bool:
        """Only the model can tell for a text with no letter or digit, which is rare."""
        if document.vector or document.columns or _WORD.search(document.text):
            return True
        return self._learner.has_features(batch_of([document]))
