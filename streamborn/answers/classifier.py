"""The stage that has a model predict and learn, and then decides which predictions are answers."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

from msgspec.structs import replace

from streamborn._errors import RecordError
from streamborn.answers.details import LineDetails
from streamborn.answers.policy import AnswerPolicy
from streamborn.answers.ranking import Wanted, rank
from streamborn.answers.scorer import PredictionScorer
from streamborn.documents.answers import Answers
from streamborn.documents.document import (
    Document,
    Kind,
    Outcome,
    Result,
    around_rejects,
    batch_of,
    documents_in,
    is_among,
    rejected,
    results_in,
)
from streamborn.documents.output import LineFormat
from streamborn.documents.stage import Stage
from streamborn.models.admission import RoomForClasses
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Batch, Capability, Learner, Mail, Prediction
from streamborn.state.checkpoint import ScorerState

SUGGESTIONS = 5  # for a trial
TOO_FEW_LABELS = (
    "the model has had too few labels to judge by. It needs up to 100 more documents, which "
    "differ from each other and are not sorted by label"
)

_Step = Callable[[Sequence[Document]], Sequence[Prediction] | None]

_log = logging.getLogger(__name__)


class Classifier(Stage):
    """Every document that reaches a model goes through `classify` or `learn`."""

    def __init__(
        self,
        model: TrainedModel,
        answers: Answers | None = None,
        *,
        learns: bool = True,
        predicts: bool = True,
        gathers_all: bool = False,
        saved: ScorerState | None = None,
        forgotten: Collection[str] = (),
    ) -> None:
        """The ids in `forgotten` are never learned. `gathers_all` is that of `AnswerPolicy`."""
        self.model = model
        self.answers = answers or Answers()
        self.learns = learns
        self.model_has_changed = False  # other than by learning a label
        self._predicts = predicts
        self._forgotten = forgotten
        self._has_said_why = False
        policy = AnswerPolicy(self.answers, model.learner, model.evidence, gathers_all)
        self.scorer = PredictionScorer(policy, saved)
        self.stats = self.scorer.stats
        self.details = LineDetails(model, self.answers)

    @property
    def learner(self) -> Learner:
        return self.model.learner

    def line_format(self) -> LineFormat:
        return LineFormat(self.answers, self.learner.multi_label)

    def swap(self, model: TrainedModel) -> None:
        """Go on with another model, or with one that was changed from outside."""
        model.version = None
        evidence = model.evidence or self.scorer.policy.evidence()
        self.model = model
        self.model_has_changed = True
        self.details = LineDetails(model, self.answers)
        self.scorer.policy = AnswerPolicy(self.answers, model.learner, evidence)

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        if kind is Kind.TRIAL:
            wanted = Wanted(SUGGESTIONS, tuple(self.scorer.policy.targets))
            return self._predict_ranked(documents, wanted, learn=False)
        if self._forgotten:
            documents = self._unless_forgotten(documents)
        if not self._predicts:
            return self.learn(documents)
        return self.decide(self.classify(documents, self.learns))

    def learn(self, documents: Sequence[Document]) -> list[Outcome]:
        def step(some: Sequence[Document]) -> None:
            self.learner.learn(batch_of(some))

        return self._run(step, documents, learn=True)

    def classify(
        self, documents: Sequence[Document], learn: bool, batch: Batch | None = None
    ) -> list[Outcome]:
        """Predict each document and then, with `learn`, learn it. Their `batch` may be ready."""
        if not self.answers.explain:
            return self._predict(documents, learn, batch)
        outcomes = []
        for document in documents:
            reasons = self.details.reasons(document)  # first, because learning it changes them
            [outcome] = self._predict([document], learn)
            if isinstance(outcome, Result):
                outcome = replace(outcome, details=reasons)
            outcomes.append(outcome)
        return outcomes

    def _predict(
        self, documents: Sequence[Document], learn: bool, batch: Batch | None = None
    ) -> list[Outcome]:
        wanted = self.scorer.policy.wanted()
        if wanted or self.learner.multi_label:
            return self._predict_ranked(documents, wanted or Wanted(), learn)

        def step(some: Sequence[Document]) -> Sequence[Prediction]:
            if batch and some is documents:
                return self.learner.predict_learn(batch)
            return self.learner.predict_learn(batch_of(some, with_labels=learn))

        return self._run(step, documents, learn)

    def _predict_ranked(
        self, documents: Sequence[Document], wanted: Wanted, learn: bool
    ) -> list[Outcome]:
        """Also give each prediction the probabilities that are wanted."""

        def step(some: Sequence[Document]) -> Sequence[Prediction]:
            found = self.learner.distributions(batch_of(some, with_labels=learn))
            return rank(found, [each.label for each in some], wanted, self.learner.multi_label)

        limit = self.learner.distributions_limit()
        outcomes = []
        for start in range(0, len(documents), limit):
            outcomes += self._run(step, documents[start : start + limit], learn)
        return outcomes

    def _run(self, step: _Step, documents: Sequence[Document], learn: bool) -> list[Outcome]:
        """Give documents to the model. If it refuses, try each half, down to single documents."""
        if not documents:
            return []
        try:
            return list(map(Result, documents, step(documents) or repeat(None)))
        except RecordError as error:
            if len(documents) == 1:
                return [rejected(documents[0], error)]
        room = RoomForClasses(self.learner)
        if learn and room.is_full():  # then a stream of new labels would cost a call for each
            checked = room.admit(documents)
            others = documents_in(checked)
            if len(others) < len(documents):
                return around_rejects(checked, self._run(step, others, learn))
        half = len(documents) // 2
        return self._run(step, documents[:half], learn) + self._run(step, documents[half:], learn)

    def decide(self, outcomes: list[Outcome], late: Collection[int] = ()) -> list[Outcome]:
        """Apply the thresholds, and score the labels. The caller scores those at places `late`."""
        results = results_in(outcomes)
        if not results:
            return outcomes
        predictions: list[Any] = [each.prediction for each in results]
        labels = [each.document.label for each in results]
        if late:
            places = [n for n, each in enumerate(outcomes) if type(each) is Result]
            labels = [None if n in late else label for n, label in zip(places, labels, strict=True)]
        decided = self.scorer.decide(predictions, labels)
        if decided is not predictions:
            pairs = zip(results, decided, strict=True)
            outcomes = around_rejects(outcomes, [replace(r, prediction=p) for r, p in pairs])
        return self.details.added_to(outcomes, self.learns)

    def undo_half_written(self, halves: Sequence[Document], kind: Kind) -> None:
        for document in self._unless_forgotten(halves):
            if not (self.learns and document.label):
                continue
            self.model_has_changed = True
            with suppress(RecordError):  # it was refused then, too
                self.learner.forget(batch_of([document]), age=0)
            if not (self.learner.drops_empty_classes or isinstance(document.message.payload, Mail)):
                _log.warning(
                    "This type of model keeps the class %.60r of that first reading. If it is no "
                    "real class, use `streamborn classes retire`, or rebuild the model.",
                    document.label,
                )

    def warn(self) -> None:
        self.scorer.policy.warn(self.learner.labels())
        self._say_if_nothing_is_unknown()

    def _say_if_nothing_is_unknown(self) -> None:
        is_wanted = self.answers.unknown_share and self.model.can(Capability.UNKNOWN)
        if is_wanted and not (self._has_said_why or self.learner.knows_the_familiar()):
            self._has_said_why = True
            level = logging.WARNING if self.answers.unknown else logging.INFO
            _log.log(level, "No text is called unknown yet: %s.", TOO_FEW_LABELS)

    def _unless_forgotten(self, documents: Sequence[Document]) -> list[Document]:
        aliases = self.learner.class_rules().aliases
        return [
            replace(each, label=None) if is_among(each, self._forgotten, aliases) else each
            for each in documents
        ]
