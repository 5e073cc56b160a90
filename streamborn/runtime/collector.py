"""A stage that holds the labelled documents in memory, for a validation or for several passes."""

from collections.abc import Sequence

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.documents.document import (
    NO_MESSAGE,
    Document,
    Kind,
    Outcome,
    around_rejects,
    documents_in,
)
from streamborn.documents.stage import Stage
from streamborn.models.admission import RoomForClasses


class Collector(Stage):
    """If a `classifier` will learn the documents, it rejects those that would be refused then."""

    def __init__(self, classifier: Classifier | None = None) -> None:
        self.documents: list[Document] = []
        self._classifier = classifier
        self._room = RoomForClasses(classifier.learner) if classifier else None

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        checked = self._room.admit(documents) if self._room else documents
        documents = documents_in(checked)
        # Without their messages they take less memory.
        self.documents += [replace(each, message=NO_MESSAGE) for each in documents if each.label]
        return around_rejects(checked, super().process(documents, kind))

    def undo_half_written(self, halves: Sequence[Document], kind: Kind) -> None:
        if self._classifier:
            self._classifier.undo_half_written(halves, kind)
