"""How a job is doing, for people: over time, and for each class."""

from collections import Counter, defaultdict
from typing import Any

from streamborn.answers.fairness import Sample
from streamborn.answers.scorer import PredictionScorer
from streamborn.documents.answers import weight_of
from streamborn.documents.labels import classes_of
from streamborn.runtime.stores.base import Store
from streamborn.state.ledger_rows import Entry

_RECENT_LABELS = 5000
_MOST_CLASSES = 500
_MOST_CONFUSIONS = 3


def overview(store: Store) -> dict[str, Any]:
    scorer = store.classifier.scorer
    history = scorer.history
    recent = scorer.stats.recent()
    why_absent = scorer.stats.why_no_accuracy()
    for place, name in enumerate(("accuracy", "coverage"), 1):  # until this run has its own
        if recent[name] is None and not (name == "accuracy" and why_absent):
            earlier = (point[place] for point in reversed(history) if point[place] is not None)
            recent[name] = next(earlier, None)
    return {
        **recent,
        "why_no_accuracy": why_absent,
        "history": history,
        "audit": store.classifier.answers.audited_share,
        "classes": _classes(store)[:_MOST_CLASSES],
    }


def _classes(store: Store) -> list[dict[str, Any]]:
    labels = Counter(dict.fromkeys(store.classifier.learner.labels(), 0))
    entries = store.joiner.ledger.labelled(_RECENT_LABELS) if store.joiner else []
    true, guessed, right = (defaultdict[str, float](float) for _ in range(3))
    confusions = defaultdict[str, Counter[str]](Counter)
    for entry in entries:
        own = classes_of(entry.label)
        guess = classes_of(entry.prediction.label)
        weight = _weight_of(entry, store.classifier.scorer)
        labels.update(own)
        if not guess:
            continue
        for name in own:
            true[name] += weight
            if name in guess:
                right[name] += weight
            else:
                confusions[name].update(set(guess) - set(own))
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
