"""What a teacher is told of a document and of the classes."""

import hashlib

from streamborn._errors import SettingsError
from streamborn.documents.document import Document, coarse
from streamborn.models.trained import TrainedModel
from streamborn.plugins import NO_TAG, Question, Teacher


class Questions:
    """Makes the question for a document, with the classes that a model has now."""

    def __init__(self, teacher: Teacher, model: TrainedModel) -> None:
        learner = model.learner
        renamed = learner.class_rules().renamed
        named = getattr(model.plugin, "classes", None) or {}
        descriptions = {renamed(name): text for name, text in named.items()}
        names = sorted(set(learner.labels()) - {NO_TAG})
        self.classes = {name: descriptions.get(name, "") for name in names}
        self._multi_label = learner.multi_label
        self._longest = teacher.max_characters
        self._of_classes = hashlib.sha256(ascii(self.classes).encode())

    def require_classes(self) -> None:
        if len(self.classes) < 2:
            raise SettingsError(
                "a teacher needs classes to choose from: name at least two in model.classes, or "
                "start from a model that has them"
            )

    def about(self, document: Document) -> Question:
        text = document.text[: self._longest]
        return Question(
            document.id, text, self.classes, coarse(document.columns), self._multi_label
        )

    def digest(self, document: Document) -> str:
        """Give the same for two documents that make the same question, but for their ids."""
        digest = self._of_classes.copy()
        digest.update(ascii([document.text[: self._longest], document.columns]).encode())
        return digest.hexdigest()
