"""The stage that gives a teacher's answer where the model has none, and has the model learn it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from streamborn.answers.asking import check_threshold, is_sampled, is_young
from streamborn.answers.stats import TeacherStats
from streamborn.documents.document import (
    TEACHER,
    Document,
    Given,
    Kind,
    Outcome,
    Result,
)
from streamborn.documents.labels import classes_of
from streamborn.documents.stage import Stage
from streamborn.labels.join import Known
from streamborn.labels.joiner import Joiner
from streamborn.plugins import Capability, Label, Prediction, Teacher
from streamborn.state.calls import Calls
from streamborn.teaching.caller import Caller
from streamborn.teaching.questions import Questions

_ROUNDS_IN_A_BATCH = 4
_MOST_ROUNDS = 32  # that a batch can take, if every document is suddenly asked about
_LONGEST_BATCH = 8.0  # seconds, in that case


class _Case(NamedTuple):
    """A document that is to get the teacher's answer."""

    place: int  # among the outcomes
    document: Document
    guess: Prediction
    digest: str
    is_needed: bool  # or else the model's own answer will do
    is_sampled: bool


class Teaching(Stage):
    """Works in rounds: it predicts until it has a round's questions, asks them, and learns.

    So a model is never more than one round behind its teacher. The answers go to the `Joiner` as
    labels, which makes them kept labels like any other.
    """

    def __init__(
        self,
        joiner: Joiner,
        teacher: Teacher,
        calls: Calls,
        caller: Caller | None,
        stats: TeacherStats,
    ) -> None:
        """With no `caller`, it gives only the replies that it already has."""
        self.on_round: Callable[[], None] = lambda: None
        self._joiner = joiner
        self._teacher = teacher
        self._calls = calls
        self._caller = caller
        self._stats = stats
        self._of_last_run = calls.waiting_labels()
        self._learned_replies: list[str] = []  # their digests, since the last checkpoint began
        self._in_checkpoint: list[str] = []
        self._recent_share = 1.0

        model = joiner.classifier.model
        check_threshold(model.plugin, joiner.classifier.answers)
        self._questions = Questions(teacher, model)
        self._questions.require_classes()
        self._more_documents = 0  # that the model has, than the job has learned labels
        self.count_documents()

    def count_documents(self) -> None:
        """Ask the model, which may be another one, or have lost some to a command."""
        model = self._joiner.classifier.model
        if model.can(Capability.DESCRIBE):
            self._more_documents = model.learner.describe().documents - self._joiner.learned

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        if kind not in (Kind.DOCUMENT, Kind.QUESTION):
            return self._joiner.process(documents, kind)
        outcomes: list[Outcome] = []
        asked_before = self._stats.asked
        while len(outcomes) < len(documents):
            self._questions = Questions(self._teacher, self._joiner.classifier.model)
            predicted, cases = self._predict_a_round(documents[len(outcomes) :], kind)
            outcomes += self._settled(predicted, cases)
            self.on_round()
        if kind is Kind.DOCUMENT and documents:
            share = (self._stats.asked - asked_before) / len(documents)
            self._recent_share = (self._recent_share + share) / 2
        return outcomes

    def batch_limit(self) -> int:
        """A batch's last round is seldom full, so it should have several."""
        rounds = _ROUNDS_IN_A_BATCH / max(self._recent_share, _ROUNDS_IN_A_BATCH / _MOST_ROUNDS)
        if self._caller and rounds * self._caller.round_seconds > _LONGEST_BATCH:
            rounds = max(_LONGEST_BATCH / self._caller.round_seconds, 1)
        return round(rounds * self._teacher.calls_at_once)

    @contextmanager
    def without_calls(self) -> Iterator[None]:
        """For records that a killed run had finished with, whether or not they got an answer."""
        caller = self._caller
        self._caller = None
        try:
            yield
        finally:
            self._caller = caller

    def _predict_a_round(
        self, documents: Sequence[Document], kind: Kind
    ) -> tuple[list[Outcome], list[_Case]]:
        """Take only as many of the documents as it takes to find a round's cases."""
        size = self._teacher.calls_at_once
        outcomes: list[Outcome] = []
        cases: list[_Case] = []
        while len(cases) < size and len(outcomes) < len(documents):
            start = len(outcomes)
            outcomes += self._joiner.process(documents[start : start + size - len(cases)], kind)
            cases += filter(None, (self._case(n, outcomes[n]) for n in range(start, len(outcomes))))
        return outcomes, cases

    def _case(self, place: int, outcome: Outcome) -> _Case | None:
        if not (type(outcome) is Result and outcome.prediction):
            return None
        document = outcome.document
        if document.label or not (document.text.strip() or document.columns):
            return None
        self._stats.documents += 1
        questions = self._questions
        learned = self._joiner.learned + self._more_documents
        is_needed = bool(outcome.prediction.reason) or is_young(learned, len(questions.classes))
        in_sample = is_sampled(document.id, self._teacher.sample)
        digest = questions.digest(document)
        if is_needed or in_sample or digest in self._of_last_run:
            return _Case(place, document, outcome.prediction, digest, is_needed, in_sample)
        return None

    def _settled(self, predicted: list[Outcome], cases: list[_Case]) -> list[Outcome]:
        """Give each case's line the teacher's answer or, if there is none, the reason `unsure`."""
        open_cases = self._open_to_the_teacher(cases)
        labels = self._labels_for(open_cases)
        given = Given(TEACHER, time.time())
        answered = [each for each in open_cases if each.place in labels]
        lessons = [
            Document(each.document.id, "", labels[each.place], given=given) for each in answered
        ]
        self._joiner.process(lessons, Kind.POSTED_LABEL)
        self._compare(answered, labels)

        outcomes = list(predicted)
        for case in cases:
            result = outcomes[case.place]
            assert type(result) is Result
            if case.place in labels:
                outcomes[case.place] = _with_answer(result, labels[case.place])
            elif case.is_needed:
                withheld = case.guess._replace(reason=case.guess.reason or "unsure")
                outcomes[case.place] = replace(result, prediction=withheld)
                self._stats.missed += 1
        self._stats.answers += len(labels)
        return outcomes

    def _open_to_the_teacher(self, cases: list[_Case]) -> list[_Case]:
        """Leave out those that were forgotten or revised, and those that a person has labelled."""
        entries = self._joiner.ledger.entries([str(each.document.id) for each in cases])

        def is_open(document: Document) -> bool:
            copies = entries.get(str(document.id))
            if not (copies and copies[-1].is_copy_of(document)):
                return False
            return not Known(copies).has_persons_label()

        return [each for each in cases if is_open(each.document)]

    def _labels_for(self, cases: list[_Case]) -> dict[int, Label]:
        """Give them by place. Only a text that the teacher has not answered before takes a call."""
        calls = self._calls
        labels = {}
        new_cases = []
        for case in cases:
            earlier = self._joiner.ledger.kept_labels.earlier_answer(case.document)
            names = classes_of(earlier.label) if earlier else ()
            if not (earlier and self._questions.classes.keys() >= set(names)):
                new_cases.append(case)
            elif earlier.label and case.is_needed and not earlier.is_overruled:
                labels[case.place] = earlier.label
        self._more_documents -= len(labels)  # a repeat teaches a young model nothing new
        unasked = [each for each in new_cases if not calls.has_reply(each.digest)]
        if self._caller:
            self._caller.call({e.digest: self._questions.about(e.document) for e in unasked})

        replies = calls.take_labels({each.digest for each in new_cases})
        self._learned_replies += replies
        self._of_last_run -= {each.digest for each in cases}
        return labels | {e.place: replies[e.digest] for e in new_cases if e.digest in replies}

    def _compare(self, cases: list[_Case], labels: dict[int, Label]) -> None:
        """The thresholds see all that was needed, and the sample in the place of the rest."""
        weighed = []
        for case in cases:
            label = labels[case.place]
            self._stats.sampled += case.is_sampled
            self._stats.agreed += case.is_sampled and case.guess.label == label
            if case.is_needed:
                weighed.append((case.guess, label, 1.0, case.is_sampled))
            elif case.is_sampled:
                weighed.append((case.guess, label, 1 / self._teacher.sample, True))
        self._joiner.classifier.scorer.policy.observe_audited(weighed)

    def note_checkpoint_begun(self) -> None:
        self._in_checkpoint += self._learned_replies
        self._learned_replies = []

    def note_checkpoint_saved(self) -> None:
        self._calls.drop(self._in_checkpoint)
        self._in_checkpoint = []

    def undo_half_written(self, halves: Sequence[Document], kind: Kind) -> None:
        self._joiner.undo_half_written(halves, kind)

    def warn(self) -> None:
        self._joiner.warn()


def _with_answer(result: Result, label: Label) -> Result:
    """Put the teacher's answer in a line, without the probability and reasons of the model's."""
    details = dict(result.details or {})
    details |= {name: [] for name in ("explanation", "examples") if name in details}
    details |= {"probability": None, "by": TEACHER}
    answer = Prediction(label, 1.0, None, dict.fromkeys(classes_of(label), 1.0))
    return replace(result, prediction=answer, details=details)
