"""Shares an estimated accuracy out among the classes, as precision and recall."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import expit, logit

from streamborn.documents.labels import classes_of
from streamborn.kernels.arrays import Array
from streamborn.plugins import Label

FEWEST_OF_A_CLASS = 10  # trials
_CLASS_DEVIATION = 0.7  # from the curve of all classes, in logits
_MOST_CONFUSIONS = 3

_Table = defaultdict[Label | None, defaultdict[Label | None, float]]  # by guess, and then by label


class Trial(NamedTuple):
    """A guess for a labelled document, and the chance that such a guess is right."""

    guess: Label | None
    label: Label | None
    chance: float


class ClassFigures(NamedTuple):
    """A class with too few trials has no precision and no recall."""

    trials: int = 0
    precision: float | None = None
    recall: float | None = None
    confused_with: Sequence[tuple[str, int]] = ()


def class_figures(
    trials: Sequence[Trial], guesses: Sequence[Label | None], chances: Array
) -> dict[str, ClassFigures]:
    """Give them for the documents that got these `guesses`, each right by such a chance."""
    true = defaultdict[str, float](float)
    guessed = defaultdict[str, float](float)
    right = defaultdict[str, float](float)
    for guess, labels in _expected(trials, guesses, chances).items():
        for label, count in labels.items():
            for name in classes_of(label):
                true[name] += count
            for name in classes_of(guess):
                guessed[name] += count
                if name in classes_of(label):
                    right[name] += count

    counts = Counter(name for each in trials for name in classes_of(each.label))
    confusions = _confusions(trials)
    figures = {}
    for name, count in counts.items():
        precision = recall = None
        if count >= FEWEST_OF_A_CLASS and guessed[name]:
            precision = right[name] / guessed[name]
        if count >= FEWEST_OF_A_CLASS and true[name]:
            recall = right[name] / true[name]
        confused_with = confusions[name].most_common(_MOST_CONFUSIONS)
        figures[name] = ClassFigures(count, precision, recall, confused_with)
    return figures


def _expected(trials: Sequence[Trial], guesses: Sequence[Label | None], chances: Array) -> _Table:
    """A guess that is wrong is taken to be so in the ways that it was in the trials."""
    by_guess = defaultdict[Label | None, list[Trial]](list)
    for trial in trials:
        by_guess[trial.guess].append(trial)
    shifts = {guess: _shift(own) for guess, own in by_guess.items()}
    chances = expit(logit(chances) + [shifts.get(each, 0) for each in guesses])
    table: _Table = defaultdict(lambda: defaultdict(float))
    wrong = defaultdict[Label | None, float](float)
    for guess, chance in zip(guesses, chances.tolist(), strict=True):
        table[guess][guess] += chance
        wrong[guess] += 1 - chance
    all_missed = _missed(trials) or Counter([None])
    for guess, count in wrong.items():
        missed = _missed(by_guess[guess]) or all_missed
        total = missed.total()
        for label, times in missed.items():
            table[guess][None if label == guess else label] += count * times / total
    return table


def _shift(trials: Sequence[Trial]) -> float:
    """Say by how many logits these did better than their chances, with little faith in a few."""
    surprise = sum((each.guess == each.label) - each.chance for each in trials)
    information = sum(each.chance * (1 - each.chance) for each in trials)
    return float(surprise / (information + _CLASS_DEVIATION**-2))


def _missed(trials: Sequence[Trial]) -> Counter[Label | None]:
    return Counter(each.label for each in trials if each.label != each.guess)


def _confusions(trials: Sequence[Trial]) -> defaultdict[str, Counter[str]]:
    confusions = defaultdict[str, Counter[str]](Counter)
    for trial in trials:
        own = classes_of(trial.label)
        guessed = classes_of(trial.guess)
        for name in own:
            if name not in guessed:
                confusions[name].update(each for each in guessed if each not in own)
    return confusions
