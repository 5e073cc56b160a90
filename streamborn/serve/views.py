"""What the review page shows, as JSON. These run on the loop's thread."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from streamborn._errors import RecordError
from streamborn.answers.classifier import SUGGESTIONS
from streamborn.documents.document import Document, Kind, Reject, Result, batch_of
from streamborn.documents.highlights import highlighted
from streamborn.documents.labels import classes_of
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Capability, Message, Prediction
from streamborn.runtime.loop import Loop
from streamborn.runtime.stores.base import Store
from streamborn.serve.overview import overview
from streamborn.serve.review_queue import ReviewQueue

_SHOWN_CHARACTERS = 20_000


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
    return _about(store) | overview(store) | {"unlabelled": waiting}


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
