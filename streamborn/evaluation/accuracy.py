"""Estimates how good a model is on the documents that have no label, from those that have one.

The labelled ones are the harder ones, so their own accuracy is far too low. Instead, each is
predicted by a model that has not learned it, a `Curve` is fitted to how often that was right, and
the curve is averaged over the probabilities that the unlabelled ones get.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamborn._errors import RecordError
from streamborn.answers.classifier import Classifier
from streamborn.documents.answers import hash_fraction
from streamborn.documents.document import Document, Kind, Result
from streamborn.evaluation.class_figures import ClassFigures, Trial, class_figures
from streamborn.evaluation.curve import Curve, Share, counted_share
from streamborn.kernels.arrays import Array
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Prediction

FEWEST_TRIALS = 20
_FOLDS = 10
_STEPS = (25, 50, 100, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000, 10_000)  # labels
_TRIALS_OF_AN_EARLIER_STEP = 100  # in each fold, of those that no queue has chosen
_MOST_LESS_SURE = 0.1  # than the labelled documents, as a mean probability
_AT_ONCE = 500  # documents
_NO_GUESS = Prediction(None, 0.0, "untrained")


class Choice(Enum):
    """How a document came to have its label, which decides what that can show."""

    UNFAIR = auto()  # perhaps because the model was wrong, or from a teacher: it is only learned
    FAIR = auto()  # with no regard to the model
    RANDOM_CHECK = auto()  # by the queue
    PICKED = auto()  # by the queue, as a hard one


class Example(NamedTuple):
    """A document that a person has answered. With no label, it is of no class."""

    document: Document
    choice: Choice


class Point(NamedTuple):
    """How good the model of the first so many labels was."""

    labels: int
    accuracy: Share


class Accuracy(NamedTuple):
    """All is about the unlabelled documents or, if there are none, about the trials."""

    share: Share
    trials: int  # the labels that it rests on
    coverage: float
    of_answers: float | None
    growth: list[Point]
    classes: dict[str, ClassFigures]


class Study:
    """One estimate. It depends on nothing but what it is given."""

    def __init__(
        self,
        examples: Sequence[Example],
        unlabelled: Sequence[Document],
        population: int,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        """The `examples` are in the order of learning, and the `unlabelled` are a random sample of
        so large a `population`. `on_step` may end the work by raising."""
        self._examples = examples
        self._unlabelled = unlabelled
        self._population = max(population, len(unlabelled))
        self._on_step = on_step

    def accuracy(
        self, present: Classifier, new_model: Callable[[], TrainedModel], with_growth: bool
    ) -> Accuracy:
        """Raise `RecordError` with the reason if there is no figure."""
        _check_trials([each for each in self._examples if each.choice is not Choice.UNFAIR])
        count = len(self._examples)
        earlier = [step for step in _STEPS if step < 0.9 * count and with_growth]
        trials = self._by_folds([*earlier, count], new_model)
        guesses = self._guesses(present, self._unlabelled)
        last = self._usable(trials.pop(), guesses)
        share, chances, fitted = self._estimate(last, guesses)

        guesses = guesses or [guess for _, guess in last]
        decided = present.scorer.policy.decide(guesses, [None] * len(guesses))
        are_answers = np.array([each.reason is None for each in decided])
        of_answers = float(chances[are_answers].mean()) if are_answers.any() else None
        outcomes = [
            Trial(guess.label, example.document.label, chance)
            for (example, guess), chance in zip(last, fitted.tolist(), strict=True)
        ]
        classes = class_figures(outcomes, [each.label for each in guesses], chances)
        growth = self._growth(earlier, trials, new_model)
        growth.append(Point(_count_labels(self._examples), share))
        return Accuracy(share, len(last), float(are_answers.mean()), of_answers, growth, classes)

    def _growth(
        self,
        steps: Sequence[int],
        trials: Sequence[list[tuple[Example, Prediction]]],
        new_model: Callable[[], TrainedModel],
    ) -> list[Point]:
        points = []
        classifier = Classifier(new_model()) if steps else None
        for (start, end), own in zip(pairwise([0, *steps]), trials, strict=True):
            assert classifier
            self._teach(classifier, self._examples[start:end])
            guesses = self._guesses(classifier, self._unlabelled)
            try:
                share, _, _ = self._estimate(self._usable(own, guesses), guesses)
            except RecordError:
                continue
            points.append(Point(_count_labels(self._examples[:end]), share))
        return points

    def _by_folds(
        self, steps: Sequence[int], new_model: Callable[[], TrainedModel]
    ) -> list[list[tuple[Example, Prediction]]]:
        """For each step, predict each fold with a model of the other folds' labels up to there."""
        folds = [int(_FOLDS * hash_fraction(_content(each.document))) for each in self._examples]
        trials: list[list[tuple[Example, Prediction]]] = [[] for _ in steps]
        for fold in range(_FOLDS):
            classifier = Classifier(new_model())
            places = [n for n, own in enumerate(folds) if own == fold]
            for step, (start, end) in enumerate(pairwise([0, *steps])):
                others = [self._examples[n] for n in range(start, end) if folds[n] != fold]
                self._teach(classifier, others)
                held_out = self._held_out(places, end)
                guesses = self._guesses(classifier, [each.document for each in held_out])
                trials[step] += zip(held_out, guesses, strict=True)
        return trials

    def _held_out(self, places: Sequence[int], end: int) -> list[Example]:
        """What the queue asked later is left out, since it was chosen by a later model."""
        examples = self._examples
        fair = [examples[n] for n in places if examples[n].choice is Choice.FAIR]
        if end < len(examples):
            fair = fair[:: len(fair) // _TRIALS_OF_AN_EARLIER_STEP + 1]
        return fair + [examples[n] for n in places if n < end and _was_asked(examples[n])]

    def _teach(self, classifier: Classifier, examples: Sequence[Example]) -> None:
        documents = [each.document for each in examples if each.document.label]
        for start in range(0, len(documents), _AT_ONCE):
            self._on_step()
            classifier.learn(documents[start : start + _AT_ONCE])
        classifier.learner.flush()

    def _guesses(self, classifier: Classifier, documents: Sequence[Document]) -> list[Prediction]:
        guesses = []
        for start in range(0, len(documents), _AT_ONCE):
            self._on_step()
            some = [replace(each, label=None) for each in documents[start : start + _AT_ONCE]]
            for outcome in classifier.process(some, Kind.TRIAL):
                guess = outcome.prediction if isinstance(outcome, Result) else None
                guesses.append(guess if guess and not guess.reason else _NO_GUESS)
        return guesses

    def _usable(
        self, trials: list[tuple[Example, Prediction]], guesses: Sequence[Prediction]
    ) -> list[tuple[Example, Prediction]]:
        """Labels that came with an export may be of other classes than the rest of it."""
        fair = [guess.probability for example, guess in trials if example.choice is Choice.FAIR]
        asked = [(example, guess) for example, guess in trials if _was_asked(example)]
        if fair and guesses:
            others = [each.probability for each in guesses]
            noise = 2 * np.std(fair) * np.sqrt(1 / len(fair) + 1 / len(others))
            if np.mean(fair) - np.mean(others) > _MOST_LESS_SURE + noise:
                if len(asked) < FEWEST_TRIALS:
                    raise RecordError(
                        "the unlabelled documents are unlike the labelled ones. Answer "
                        f"{FEWEST_TRIALS - len(asked)} more of them in the queue"
                    )
                trials = asked
        _check_trials([example for example, _ in trials])
        return trials

    def _estimate(
        self, trials: list[tuple[Example, Prediction]], guesses: Sequence[Prediction]
    ) -> tuple[Share, Array, Array]:
        """Also give the chance that each guess is right, and that each trial's was."""
        were_right = np.array([_is_right(*each) for each in trials], float)
        if not guesses:
            return counted_share(were_right), were_right, were_right
        were_picked = np.array([example.choice is Choice.PICKED for example, _ in trials])
        curve = Curve(_two_best([guess for _, guess in trials]), were_picked, were_right)
        probabilities = _two_best(guesses)
        share = curve.share_right(probabilities, self._population)
        return share, curve.chances(probabilities), curve.fitted


def _check_trials(examples: Sequence[Example]) -> None:
    if len(examples) < FEWEST_TRIALS:
        raise RecordError(
            f"it takes {FEWEST_TRIALS} labels that can test the model, and there are "
            f"{len(examples)}. Every answer in the queue counts. A teacher's labels do not, and "
            "neither do corrections alone"
        )
    if len({each.document.label for each in examples}) < 2:
        raise RecordError("all the labels so far are of one class")


def _was_asked(example: Example) -> bool:
    return example.choice in (Choice.RANDOM_CHECK, Choice.PICKED)


def _is_right(example: Example, guess: Prediction) -> bool:
    return guess.label is not None and guess.label == example.document.label


def _count_labels(examples: Sequence[Example]) -> int:
    return sum(each.document.label is not None for each in examples)


def _content(document: Document) -> str:
    """Equal documents share a fold, or each would give the other's label away."""
    return f"{document.text}{document.columns}{document.vector!r}"


def _two_best(guesses: Sequence[Prediction]) -> Array:
    """With several labels, the first is that of the whole answer."""
    seconds = [[*(each.probabilities or {}).values(), 0, 0][1] for each in guesses]
    return np.column_stack([[each.probability for each in guesses], seconds])
