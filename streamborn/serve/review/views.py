"""Documents and answers, as the review page shows them. These run on the loop's thread."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from streamborn._errors import RecordError
from streamborn.answers.classifier import SUGGESTIONS
from streamborn.answers.ranking import likeliest
from streamborn.documents.document import Kind, Parsed, Reject, Result, batch_of, coarse
from streamborn.documents.highlights import highlighted
from streamborn.documents.labels import tags_of
from streamborn.plugins import NO_TAG, Capability, Message
from streamborn.runtime.loop import Loop
from streamborn.runtime.stores.base import Store
from streamborn.serve.review.queue import ReviewQueue
from streamborn.state.ledger import Ledger
from streamborn.state.ledger_rows import Entry, pack_content

_EXCERPT = 300  # characters


def next_document(
    store: Store, queue: ReviewQueue, reviewer: str, skip: str | None, wanted: str | None
) -> dict[str, Any] | None:
    """Give None if the search must go on."""
    item = queue.next_for(reviewer, skip, wanted)
    if queue.is_searching:
        return None
    shown = None
    if item:
        shown = _explained(store, Result(item.entry.document(), item.prediction))
        shown |= {"id": item.entry.id, "version": version_of(item.entry), "is_audit": item.is_audit}
    return {"document": shown, "waiting": len(queue.backlog), **about(store)}


def kept_document(loop: Loop, ledger: Ledger, id_: str) -> dict[str, Any]:
    copies = ledger.entries([id_]).get(id_)
    if not copies:
        raise RecordError(f"the job keeps no document with the id {id_!r:.80}")
    shown = _tried(loop, copies[-1].document()) | answer_of(copies[-1])
    return {"document": shown, **about(loop.store)}


def trial(loop: Loop, text: str) -> dict[str, Any]:
    [parsed] = loop.requests.parse([Message({"text": text}, "")], Kind.TRIAL)
    return _tried(loop, parsed)


def about(store: Store) -> dict[str, Any]:
    learner = store.classifier.learner
    return {
        "names": sorted(set(learner.labels()) - {NO_TAG}, key=str.casefold),
        "multi_label": learner.multi_label,
        "is_closed": learner.class_rules().closed_to is not None,
        "labelled": store.joiner.ledger.count_labelled() if store.joiner else None,
    }


def counts(store: Store) -> dict[str, Any]:
    waiting = store.joiner.ledger.waiting_documents if store.joiner else None
    return about(store) | {"unlabelled": waiting, "audit": store.classifier.answers.audited_share}


def answer_of(entry: Entry) -> dict[str, Any]:
    """Any thread may call this, and `row_of`."""
    given = entry.given
    given_at = None
    if given and given.time:
        given_at = datetime.fromtimestamp(given.time, UTC).isoformat(timespec="seconds")
    return {
        "id": entry.id,
        "version": version_of(entry),
        "labels": entry.answer(),
        "by": given and given.by,
        "time": given_at,
    }


def version_of(entry: Entry) -> str:
    """It changes with the document's text and with its answer, and outlives a restart."""
    answer = entry.sequence or f"source{entry.learned_at}"
    return f"{text_version(entry)}-{answer}"


def text_version(entry: Entry) -> str:
    return f"{zlib.crc32(pack_content(entry.text, entry.vector, entry.columns, None)):08x}"


def row_of(entry: Entry) -> dict[str, Any]:
    text = entry.text or " ".join(coarse(entry.columns))
    return answer_of(entry) | {"text": text[:_EXCERPT], "is_cut": len(text) > _EXCERPT}


def _tried(loop: Loop, parsed: Parsed) -> dict[str, Any]:
    [outcome] = loop.requests.process([parsed], Kind.TRIAL)
    if isinstance(outcome, Reject):
        raise RecordError(outcome.reason)
    assert isinstance(outcome, Result)
    return _explained(loop.store, outcome)


def _explained(store: Store, result: Result) -> dict[str, Any]:
    model = store.classifier.model
    document = result.document
    prediction = result.prediction
    assert prediction
    weights: Sequence[tuple[Any, float]] = ()
    if model.can(Capability.EXPLAIN):
        with suppress(RecordError):
            weights = model.learner.explain(batch_of([document]))
    chosen = () if prediction.reason else tags_of(prediction.label)
    best = likeliest(prediction, max(SUGGESTIONS, len(chosen)))
    strong = {feature for feature, weight in weights[:8] if weight > 0}
    return {
        "passages": list(map(list, highlighted(document.text, weights))),
        "columns": [[each, each in strong] for each in coarse(document.columns)],
        "suggestions": [{"label": name, "probability": share} for name, share in best],
        "chosen": chosen,
    }
