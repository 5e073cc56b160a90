"""A stage that lets each label come some documents late."""

from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.documents.document import (
    Document,
    Kind,
    Outcome,
    Reject,
    Result,
    around_rejects,
    documents_in,
)
from streamborn.documents.stage import Stage
from streamborn.models.admission import RoomForClasses


class Delay(Stage):
    """After each document is predicted, the model and the thresholds get an earlier one's label."""

    def __init__(self, classifier: Classifier, documents: int) -> None:
        self._classifier = classifier
        self._delay = documents
        self._room = RoomForClasses(classifier.learner)
        self._unlearned: deque[Document] = deque()
        self._unscored: deque[Outcome] = deque()  # what the same documents were answered

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        checked = self._room.admit(documents)
        documents = documents_in(checked)
        steps = []
        for document in documents:
            steps.append(replace(document, label=None))
            self._unlearned.append(document)
            if len(self._unlearned) > self._delay:
                steps.append(self._unlearned.popleft())
        done = iter(self._classifier.classify(steps, learn=True))  # in one call, for speed

        policy = self._classifier.scorer.policy
        outcomes: list[Outcome] = []
        for document in documents:
            outcome = next(done)
            if isinstance(outcome, Result) and outcome.prediction:
                outcome = Result(document, policy.decide([outcome.prediction], [None])[0])
            elif isinstance(outcome, Reject):
                outcome = replace(outcome, label=document.label)
            self._unscored.append(outcome)
            if len(self._unscored) > self._delay:
                refusal = self._take_in_label(self._unscored.popleft(), next(done))
                if refusal and isinstance(outcome, Result):
                    outcome = replace(outcome, refused_label=refusal)
            outcomes.append(outcome)
        return around_rejects(checked, outcomes)

    def _take_in_label(self, answered: Outcome, learned: Outcome) -> Reject | None:
        """Return the reject of a label that was refused, though its document was accepted."""
        if not (isinstance(answered, Result) and answered.prediction):
            return None
        if isinstance(learned, Reject):
            return learned
        self._classifier.scorer.policy.observe([answered.prediction], [answered.document.label])
        return None
