"""How a job is doing, for people: over time, and for each class."""

import time
from collections import Counter, defaultdict
from typing import Any

from streamborn.documents.answers import weight_of
from streamborn.documents.labels import members
from streamborn.learning.fairness import Sample
from streamborn.learning.joining import JoiningProcessor
from streamborn.learning.processor import ModelProcessor
from streamborn.learning.scorer import PredictionScorer
from streamborn.storage.ledger_rows import Entry

_RECENT_LABELS = 5000
_MOST_CLASSES, _MOST_CONFUSIONS = 500, 3
_MOST_POINTS, _SHORTEST_STEP = 240, 2.0  # in a history, and its seconds


def note_history(scorer: PredictionScorer) -> None:
    """Add a point if the figures have moved. A full history keeps every other point."""
    points, now = scorer.history, time.time()
    step = max((now - points[0][0]) / _MOST_POINTS, _SHORTEST_STEP) if points else 0
    if points and now - points[-1][0] < step:
        return
    recent = scorer.stats.recent()
    figures = [recent["accuracy"], recent["coverage"]]
    if figures != [None, None] and (not points or points[-1][1:] != figures):
        points.append([now, *figures])
        if len(points) > _MOST_POINTS:
            del points[1::2]


def overview(processor: ModelProcessor) -> dict[str, Any]:
    classifier, history = processor.classifier, processor.scorer.history
    recent, why_absent = processor.stats.recent(), processor.stats.why_no_accuracy()
    for place, name in enumerate(("accuracy", "coverage"), 1):  # until this run has its own
        if recent[name] is None and not (name == "accuracy" and why_absent):
            earlier = (point[place] for point in reversed(history) if point[place] is not None)
            recent[name] = next(earlier, None)
    return {
        **recent,
        "why_no_accuracy": why_absent,
        "history": history,
        "audit": processor.scorer.policy.answers.audited_share,
        "classes": _classes(processor, list(classifier.labels()))[:_MOST_CLASSES],
    }


def _classes(processor: ModelProcessor, names: list[str]) -> list[dict[str, Any]]:
    is_kept = isinstance(processor, JoiningProcessor)
    labels = Counter(dict.fromkeys(names, 0))
    true, guessed, right = (defaultdict[str, float](float) for _ in range(3))
    confusions = defaultdict[str, Counter[str]](Counter)
    for entry in processor.ledger.labelled(_RECENT_LABELS) if is_kept else ():  # type: ignore[attr-defined]
        own, guess = members(entry.label), members(entry.prediction.label)
        weight = _weight_of(entry, processor.scorer)
        labels.update(own)
        for name in own if guess else ():
            true[name] += weight
            right[name] += weight * (name in guess)
            confusions[name].update(set(guess) - set(own) if name not in guess else ())
        for name in guess:
            guessed[name] += weight
    return [
        {
            "label": name,
            "labels": count,
            "precision": right[name] / guessed[name] if guessed[name] else None,
            "recall": right[name] / true[name] if true[name] else None,
            "confused_with": confusions[name].most_common(_MOST_CONFUSIONS),
        }
        for name, count in labels.most_common()
    ]


def _weight_of(entry: Entry, scorer: PredictionScorer) -> float:
    """Say for how many documents a label stands. One of an unfair sample stands for none."""
    feedback = scorer.stats.feedback
    if entry.inline_label or not feedback:
        return 1
    if not feedback.estimate:
        return 0
    if feedback.sample is Sample.ALL:
        return 1
    return weight_of(entry.id, entry.prediction, scorer.policy.answers.audited_share)
