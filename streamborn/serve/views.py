"""What the review page shows, as JSON. These run on the loop's thread."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from streamborn._errors import RecordError
from streamborn.answers.classifier import SUGGESTIONS
from streamborn.answers.fairness import Sample
from streamborn.answers.scorer import PredictionScorer
from streamborn.documents.answers import weight_of
from streamborn.documents.document import Document, Kind, Reject, Result, batch_of
from streamborn.documents.highlights import highlighted
from streamborn.documents.labels import classes_of
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Capability, Message, Prediction
from streamborn.runtime.loop import Loop
from streamborn.runtime.stores.base import Store
from streamborn.serve.review_queue import ReviewQueue
from streamborn.state.ledger_rows import Entry

_SHOWN_CHARACTERS = 20_000
_RECENT_LABELS = 5000
_MOST_CLASSES = 500
_MOST_CONFUSIONS = 3


def next_document(
    store: Store, queue: ReviewQueue, reviewer: str, skip: str | None, wanted: str | None
) -> dict[str, Any]:
    item = queue.next_for(reviewer, skip, wanted)
    shown = None
    if item:
        shown = _shown(store.classifier.model, item.entry.document(), item.prediction)
        shown |= {"id": item.entry.id, "is_audit": item.is_audit}
    return {"document": shown, "waiting": len(queue), **_about(store)}


def trial(loop: Loop, text: str) -> dict[str, Any]:
    [outcome] = loop.requests.process([Message({"text": text}, "")], Kind.TRIAL)
    if isinstance(outcome, Reject):
        raise RecordError(outcome.reason)
    assert isinstance(outcome, Result)
    assert outcome.prediction
    return _shown(loop.store.classifier.model, outcome.document, outcome.prediction)


def figures(store: Store) -> dict[str, Any]:
    waiting = store.joiner.ledger.waiting_documents if store.joiner else None
    return _about(store) | _overview(store) | {"unlabelled": waiting}


def _about(store: Store) -> dict[str, Any]:
    learner = store.classifier.learner
    return {
        "names": sorted(learner.labels(), key=str.casefold),
        "multi_label": learner.multi_label,
        "is_closed": learner.class_rules().closed_to is not None,
        "labelled": store.joiner.ledger.count_labelled() if store.joiner else None,
    }


def _shown(model: TrainedModel, document: Document, prediction: Prediction) -> dict[str, Any]:
    weights: Sequence[tuple[Any, float]] = ()
    if model.can(Capability.EXPLAIN):
        with suppress(RecordError):
            weights = model.learner.explain(batch_of([document]))
    chosen = () if prediction.reason else classes_of(prediction.label)
    best = islice((prediction.probabilities or {}).items(), max(SUGGESTIONS, len(chosen)))
    strong = {feature for feature, weight in weights[:8] if weight > 0}
    return {
        "passages": list(map(list, highlighted(document.text, weights, _SHOWN_CHARACTERS))),
        "columns": [[each, each in strong] for each in document.columns],
        "suggestions": [{"label": name, "probability": share} for name, share in best],
        "chosen": chosen,
    }


def _overview(store: Store) -> dict[str, Any]:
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
    entries = store.joiner.ledger.newest_labelled(_RECENT_LABELS) if store.joiner else []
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
