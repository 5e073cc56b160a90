"""Turns predictions into answers, by the thresholds that `[answers]` asks for."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from streamborn.answers.ranking import PLAUSIBLE, Wanted, set_of
from streamborn.answers.thresholds import ClassThreshold, RecallThreshold, Threshold
from streamborn.documents.answers import WITHHELD, Answers
from streamborn.documents.labels import classes_of
from streamborn.models.evidence import Evidence
from streamborn.plugins import Label, Learner, Prediction, suggest

_MOST_SPARE_CLASSES = 200
_HAVE_A_GUESS = (None, *WITHHELD)
_log = logging.getLogger(__name__)


class AnswerPolicy:
    """One threshold for all answers, and those of single classes, which outrank it."""

    def __init__(
        self,
        answers: Answers,
        learner: Learner,
        evidence: Evidence | None = None,
        gathers_all: bool = False,
    ) -> None:
        """`gathers_all` keeps every class's evidence, for targets that are set later."""
        renamed = learner.class_rules().renamed
        self.answers = answers
        self._multi_label = learner.multi_label
        self._gathers_all = gathers_all
        self._warned: set[str] = set()
        self._unknown_share = answers.unknown_share
        self._own_threshold = answers.own_threshold
        self.overall = Threshold(answers.target_precision, evidence)
        self.targets = {renamed(name): each for name, each in answers.classes.items()}
        saved = {renamed(name): each for name, each in (evidence or {}).get("classes", {}).items()}
        self._precision: dict[str, Threshold] = {}
        self._recall: dict[str, RecallThreshold] = {}
        for name in [*self.targets, *(saved if gathers_all else ())]:
            self._watch(name, saved.get(name, {}))

    def _watch(self, name: str, saved: dict[str, Any]) -> None:
        own = self.targets.get(name)
        precision = own.target_precision if own else None
        recall = own.target_recall if own else None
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
        self, predictions: list[Prediction], labels: Sequence[Label | None]
    ) -> list[Prediction]:
        """Decide each prediction, and only then take in its label."""
        if not self.answers.may_abstain:
            if self._unknown_share:
                predictions = list(map(self._unless_unknown, predictions, predictions))
            self.observe(predictions, labels)
            return predictions
        decided = []
        for prediction, label in zip(predictions, labels, strict=True):
            if prediction.reason:
                answer = prediction
            elif self._multi_label:
                answer = self._decide_several(prediction)
            else:
                answer = self._decide_one(prediction)
            answer = self._unless_unknown(prediction, answer)
            decided.append(answer)
            if label is not None:
                self.observe([answer], [label])
        return decided

    def _unless_unknown(self, prediction: Prediction, answer: Prediction) -> Prediction:
        """A class with a target recall is answered all the same, since it must not be missed."""
        rank = prediction.familiarity
        if rank is None or rank > self._unknown_share or prediction.reason:
            return answer
        if not answer.reason and any(map(self._has_recall, classes_of(answer.label))):
            return answer
        return answer._replace(reason="unknown")

    def _decide_one(self, prediction: Prediction) -> Prediction:
        """A class that reaches its target recall's threshold takes the place of the best one."""
        label = prediction.label
        probability = prediction.probability
        shares = prediction.probabilities
        for name, share in (shares or {}).items():
            if self._has_recall(name) and self._passes(name, share, 0):
                label = name
                probability = share
                break
        usual = max(self.overall.value, self.answers.min_probability, self._own_threshold)
        is_sure = self._passes(str(label), probability, usual)
        return Prediction(label, probability, None if is_sure else "unsure", shares)

    def _decide_several(self, prediction: Prediction) -> Prediction:
        shares = prediction.probabilities or {}
        usual = max(self.answers.min_probability or 0.5, PLAUSIBLE)
        chosen = [name for name, share in shares.items() if self._passes(name, share, usual)]
        best = next(iter(shares))
        if not chosen and self._passes(best, shares[best], self.answers.min_probability):
            chosen = [best]
        answer = set_of(chosen, shares) if chosen else prediction
        if chosen and answer.probability >= max(self.overall.value, self._own_threshold):
            return answer
        return answer._replace(reason="unsure")

    def _has_recall(self, name: str) -> bool:
        return name in self._recall and self._recall[name].value is not None

    def _passes(self, name: str, probability: float, usual: float) -> bool:
        if self._has_recall(name):
            return probability >= (self._recall[name].value or 0)
        if name in self._precision and self._precision[name].target:
            return probability >= max(self._precision[name].value, self.answers.min_probability)
        return probability >= usual

    def observe(self, predictions: Sequence[Prediction], labels: Sequence[Label | None]) -> None:
        if self._recall or self._gathers_all:
            pairs = zip(predictions, labels, strict=True)
            self._observe_classes([pair for pair in pairs if pair[1] is not None])
            predictions = list(map(self._best_guess, predictions))
        self.overall.observe(
            [
                guess.probability if guess.label == label else -guess.probability
                for guess, label in zip(predictions, labels, strict=True)
                if label is not None and guess.reason in _HAVE_A_GUESS
            ]
        )

    def observe_audited(self, feedback: Sequence[tuple[Prediction, Label, float, bool]]) -> None:
        """Each label has its weight, and says whether it is in the audit's even sample."""
        self._observe_classes([(each, label) for each, label, _, is_in in feedback if is_in])
        signed = []
        weights = []
        for prediction, label, weight, _ in feedback:
            guess = self._best_guess(prediction)
            if guess.reason in _HAVE_A_GUESS:
                signed.append(guess.probability if guess.label == label else -guess.probability)
                weights.append(weight)
        self.overall.observe(signed, weights)

    def _best_guess(self, prediction: Prediction) -> Prediction:
        """A target recall may have put another class in its place."""
        if self._multi_label or not prediction.probabilities:
            return prediction
        name, share = next(iter(prediction.probabilities.items()))
        return Prediction(name, share, prediction.reason)

    def _observe_classes(self, feedback: Sequence[tuple[Prediction, Label | None]]) -> None:
        guesses = defaultdict(list)
        for prediction, label in feedback:
            if prediction.probabilities is None:  # it was kept before the class had a target
                continue
            true = classes_of(label)
            shares = prediction.probabilities
            if prediction.reason not in _HAVE_A_GUESS:
                shares = {}
            for name in true:
                if name not in self._recall and self._has_room_for_spare():
                    self._watch(name, {})
                if name in self._recall:
                    was_caught = not prediction.reason and name in classes_of(prediction.label)
                    self._recall[name].observe(shares.get(name, 0.0), was_caught)
            for name, share in shares.items():
                if name in self._precision:
                    guesses[name].append(share if name in true else -share)
                if not self._multi_label:  # only the best is a guess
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
            precision = self._precision[name]
            recall = self._recall[name]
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
