"""Turns predictions into answers, by the thresholds that `[answers]` asks for."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from streamborn.documents.answers import Answers, Ranked, revised
from streamborn.documents.edits import ClassEdit
from streamborn.documents.labels import members
from streamborn.learning.abstention import ClassThreshold, Evidence, RecallThreshold, Threshold
from streamborn.learning.ranking import PLAUSIBLE, Wanted, set_of
from streamborn.plugins import Prediction, suggest

_MOST_SPARE_CLASSES = 200
_log = logging.getLogger(__name__)


class AnswerPolicy:
    """One threshold for all answers, and those of single classes, which outrank it."""

    def __init__(
        self,
        answers: Answers | None = None,
        evidence: Evidence | None = None,
        *,
        renamed: Callable[[str], str] = str,
        gathers_all: bool = False,
        delay: int = 0,
    ) -> None:
        """`gathers_all` keeps every class's evidence, for targets that are set later. `delay` holds
        each label back for so many predictions."""
        self.answers = answers = answers or Answers()
        self._gathers_all, self._delay = gathers_all, delay
        self._waiting: deque[tuple[Prediction, str | None]] = deque()
        self._warned: set[str] = set()
        self.overall = Threshold(answers.target_precision, evidence)
        self.targets = {renamed(name): each for name, each in answers.classes.items()}
        saved = {renamed(name): each for name, each in (evidence or {}).get("classes", {}).items()}
        self._precision: dict[str, Threshold] = {}
        self._recall: dict[str, RecallThreshold] = {}
        for name in [*self.targets, *(saved if gathers_all else ())]:
            self._watch(name, saved.get(name, {}))

    def _watch(self, name: str, saved: dict[str, Any]) -> None:
        own = self.targets.get(name)
        precision, recall = (own.target_precision, own.target_recall) if own else (None, None)
        self._precision[name] = ClassThreshold(precision, saved.get("precision"))
        self._recall[name] = RecallThreshold(recall, saved.get("recall"))

    def wanted(self) -> Wanted | None:
        """Say which probabilities it needs, besides that of the best class."""
        if self.answers.top or self.targets or self._gathers_all:
            return Wanted(self.answers.top, tuple(self.targets))
        return None

    def evidence(self) -> Evidence:
        classes = {
            name: {"precision": self._precision[name].evidence(), "recall": each.evidence()}
            for name, each in self._recall.items()
        }
        return self.overall.evidence() | ({"classes": classes} if classes else {})

    def decide(
        self, predictions: list[Prediction], labels: Sequence[str | None]
    ) -> list[Prediction]:
        """Decide each prediction, and only then take in its label."""
        if not self.answers.may_abstain:
            self.observe(predictions, labels)
            return predictions
        decided = []
        for prediction, label in zip(predictions, labels, strict=True):
            decided.append(prediction if prediction.reason else self._decide(prediction))
            self._waiting.append((decided[-1], label))
            if len(self._waiting) > self._delay and (due := self._waiting.popleft())[1] is not None:
                self.observe([due[0]], [due[1]])
        return decided

    def _decide(self, prediction: Prediction) -> Prediction:
        shares = prediction.probabilities if isinstance(prediction, Ranked) else {}
        if isinstance(prediction, Ranked) and prediction.is_set:
            usual = max(self.answers.min_probability or 0.5, PLAUSIBLE)
            chosen = [name for name, share in shares.items() if self._passes(name, share, usual)]
            if not chosen and self._passes(
                *next(iter(shares.items())), self.answers.min_probability
            ):
                chosen = [next(iter(shares))]
            answer = set_of(chosen, shares) if chosen else prediction
            is_sure = bool(chosen) and answer.probability >= self.overall.value
        else:
            caught = (k for k in shares if self._has_recall(k) and self._passes(k, shares[k], 0))
            answer = prediction if (k := next(caught, None)) is None else Prediction(k, shares[k])
            usual = max(self.overall.value, self.answers.min_probability)
            is_sure = self._passes(str(answer.label), answer.probability, usual)
        return revised(prediction, Prediction(*answer[:2], None if is_sure else "unsure"))

    def _has_recall(self, name: str) -> bool:
        return name in self._recall and self._recall[name].value is not None

    def _passes(self, name: str, probability: float, usual: float) -> bool:
        if self._has_recall(name):
            return probability >= (self._recall[name].value or 0)
        if name in self._precision and self._precision[name].target:
            return probability >= max(self._precision[name].value, self.answers.min_probability)
        return probability >= usual

    def observe(self, predictions: Sequence[Prediction], labels: Sequence[str | None]) -> None:
        pairs = zip(predictions, labels, strict=True)
        if self._recall or self._gathers_all:
            self._observe_classes(kept := [pair for pair in pairs if pair[1] is not None])
            pairs = ((_best_guess(each), label) for each, label in kept)  # type: ignore[assignment]
        self.overall.observe(
            [
                probability if guess == label else -probability
                for (guess, probability, reason), label in pairs
                if label is not None and reason in (None, "unsure")
            ]
        )

    def observe_audited(self, feedback: Sequence[tuple[Prediction, str, float, bool]]) -> None:
        """Each label has its weight, and says whether it is in the audit's even sample."""
        self._observe_classes([(each, label) for each, label, _, is_in in feedback if is_in])
        guesses = [
            (guess.probability if guess.label == label else -guess.probability, weight)
            for each, label, weight, _ in feedback
            if (guess := _best_guess(each)).reason in (None, "unsure")
        ]
        self.overall.observe([signed for signed, _ in guesses], [weight for _, weight in guesses])

    def _observe_classes(self, feedback: Sequence[tuple[Prediction, str | None]]) -> None:
        guesses = defaultdict(list)
        for prediction, label in feedback:
            if not isinstance(prediction, Ranked):  # it was kept before the class had a target
                continue
            true, shares = members(label), prediction.probabilities
            if prediction.reason not in (None, "unsure"):
                shares = {}
            for name in true:
                if name not in self._recall and self._has_room_for_spare():
                    self._watch(name, {})
                if name in self._recall:
                    was_caught = not prediction.reason and name in members(prediction.label)
                    self._recall[name].observe(shares.get(name, 0.0), was_caught)
            for name, share in shares.items():
                if name in self._precision:
                    guesses[name].append(share if name in true else -share)
                if not prediction.is_set:  # only the best is a guess
                    break
        for name, signed in guesses.items():
            self._precision[name].observe(signed)

    def _has_room_for_spare(self) -> bool:
        return self._gathers_all and len(self._recall) < _MOST_SPARE_CLASSES

    def warn(self, classes: Collection[str]) -> None:
        """Report, once each, the targets that conflict or cannot be reached."""
        for subject, problem in self._problems(classes):
            if problem and subject not in self._warned:
                self._warned.add(subject)
                _log.warning("%s: %s%s", subject, problem, "" if problem[-1] == "?" else ".")

    def _problems(self, classes: Collection[str]) -> Iterator[tuple[str, str | None]]:
        yield "The target precision cannot be met", self.overall.why_unmet()
        for name in self.targets:
            precision, recall = self._precision[name], self._recall[name]
            if classes and name not in classes:
                yield (
                    f"There is a target for {name!r}, which is no class",
                    suggest(name, classes, 3),
                )
            elif recall.target and recall.value is None:
                yield f"The target recall of {name!r} is not in force", "it has had no label yet"
            elif precision.target and precision.is_waiting() and not recall.target:
                yield f"{name!r} is not answered yet", "its target precision needs more labels"
            yield f"The target precision of {name!r} cannot be met", precision.why_unmet()
            yield f"The target recall of {name!r} cannot be met", recall.why_unmet()
            rivals = {"its target precision": precision, "the target precision": self.overall}
            needs = {k: each.value for k, each in rivals.items() if not each.is_waiting()}
            for rival, need in (needs | {"min_probability": self.answers.min_probability}).items():
                if recall.value is not None and recall.value < need <= 1:
                    yield (
                        f"The target recall of {name!r} conflicts with {rival}, and wins",
                        f"it answers from a probability of {recall.value:.3g}, and not {need:.3g}",
                    )


def _best_guess(prediction: Prediction) -> Prediction:
    """A target recall may have put another class in its place."""
    if isinstance(prediction, Ranked) and prediction.probabilities and not prediction.is_set:
        return Prediction(*next(iter(prediction.probabilities.items())), prediction.reason)
    return prediction


def edited_evidence(evidence: Evidence, edit: ClassEdit) -> Evidence:
    """A merged class has other probabilities than its parts had, so only a renamed one's holds."""
    classes = dict(evidence.get("classes", {}))
    moved = [classes.pop(name) for name in (*edit.old, edit.new) if name in classes]
    if edit.verb == "rename" and moved:
        classes[edit.new] = moved[0]
    return evidence | {"classes": classes}
