"""What the review page shows, as JSON. These run on the loop's thread."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, cast

from streamborn._errors import RecordError, SettingsError
from streamborn.documents.answers import Ranked
from streamborn.documents.document import Document, Reject, Result
from streamborn.documents.highlights import highlighted
from streamborn.documents.labels import members
from streamborn.documents.parser import Parser
from streamborn.learning.classifier import Classifier
from streamborn.learning.overview import overview
from streamborn.learning.ranking import Wanted
from streamborn.learning.review import SUGGESTIONS, ReviewQueue
from streamborn.plugins import Message
from streamborn.runtime.desk import Desk

_SHOWN_CHARACTERS = 20_000


def next_document(
    desk: Desk, reviewer: str, skip: str | None, wanted: str | None
) -> dict[str, Any]:
    queue, classifier = cast(ReviewQueue, desk.queue), desk.store.processor.classifier
    shown = None
    if item := queue.next_for(reviewer, skip, wanted):
        shown = _shown(classifier, item.entry.document(), item.prediction)
        shown |= {"id": item.entry.id, "is_audit": item.is_audit}
    return {"document": shown, "waiting": len(queue), **_about(desk)}


def trial(desk: Desk, text: str) -> dict[str, Any]:
    """It is neither kept nor counted."""
    classifier = desk.store.processor.classifier
    outcome: Any
    [outcome] = desk.parse(Parser, [Message({"text": text}, "")], learns=False)
    if not isinstance(outcome, Reject):
        [outcome] = classifier.predict([outcome], False, Wanted(SUGGESTIONS))
    if not isinstance(outcome, Result):
        raise RecordError(outcome.reason)
    return _shown(classifier, outcome.document, cast(Ranked, outcome.prediction))


def figures(desk: Desk) -> dict[str, Any]:
    waiting = desk.joining.ledger.waiting_documents if desk.joining else None
    return _about(desk) | overview(desk.store.processor) | {"unlabelled": waiting}


def _about(desk: Desk) -> dict[str, Any]:
    classifier = desk.store.processor.classifier
    return {
        "names": sorted(classifier.labels(), key=str.casefold),
        "multi_label": classifier.multi_label,
        "is_closed": bool(classifier.core and classifier.core.options.closed_classes),
        "labelled": desk.joining.ledger.count_labelled() if desk.joining else None,
    }


def _shown(classifier: Classifier, document: Document, prediction: Ranked) -> dict[str, Any]:
    weights: Sequence[tuple[Any, float]] = ()
    with suppress(SettingsError, RecordError):  # a type that cannot explain
        weights = classifier.explain(document)
    chosen = [] if prediction.reason else members(prediction.label)
    best = islice(prediction.probabilities.items(), max(SUGGESTIONS, len(chosen)))
    strong = {feature for feature, weight in weights[:8] if weight > 0}
    return {
        "passages": list(map(list, highlighted(document.text, weights, _SHOWN_CHARACTERS))),
        "columns": [[each, each in strong] for each in document.columns],
        "suggestions": [{"label": name, "probability": share} for name, share in best],
        "chosen": chosen,
    }
