"""`streamborn.iter_source`."""

import logging
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from streamborn.documents.document import Document, Outcome, Reject, results_in
from streamborn.documents.fields import Fields
from streamborn.documents.labels import tags_of
from streamborn.plugins import BLANK_LINE, Source
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import resolve
from streamborn.runtime.diagnosis import HeldRejects, check_something_was_accepted, give_warnings
from streamborn.runtime.pipeline import Pipeline
from streamborn.runtime.sources import Feed

_Pair = tuple[Any, Any]
_log = logging.getLogger(__name__)


def iter_source(
    source: Mapping[str, Any],
    text: str | Sequence[str] = "text",
    label: str = "label",
    *,
    labelled_only: bool = False,
    multi_label: bool = False,
    **fields: Any,
) -> Generator[_Pair, None, None]:
    """Yield River's `(x, y)` from any connector: each document's text, and its label or None.

    It keeps no position, so each call starts afresh. On a live feed it waits for more and never
    ends; closing the generator closes the source. A bad record is logged as a warning and skipped.

    Parameters
    ----------
    source
        What a job file's `[source]` table holds.
    text, label
        The fields, as in a job file's `[fields]`.
    labelled_only
        Whether to leave out documents with no label, which River's evaluation cannot take.
    multi_label
        Whether to yield a dict that is True for each of a document's labels.
    fields
        Further settings of `[fields]`. With columns or a vector, `x` is a document that
        streamborn's classifiers take whole, and that has its text as `x.text`.

    """
    with as_settings_error("source"):
        plugin = resolve(Source, dict(source) if isinstance(source, Mapping) else source)
    with as_settings_error():
        table = Fields.model_validate({"text": text, "label": label, **fields})
    multi_label = multi_label or bool(table.label_separator)
    return _pairs(table.prepared(plugin), table, multi_label, labelled_only)


def _pairs(
    source: Source, fields: Fields, multi_label: bool, labelled_only: bool
) -> Generator[_Pair, None, None]:
    has_more = bool(fields.vector or fields.columns())
    with closing(_documents(source, fields, multi_label, expects_labels=True)) as documents:
        for each in documents:
            if labelled_only and each.label is None:
                continue
            x: Any = each.text
            if has_more:
                x = Document(each.id, each.text, vector=each.vector, columns=each.columns)
            if multi_label and each.label:
                yield x, dict.fromkeys(tags_of(each.label), True)
            else:
                yield x, each.label


def texts_of(source: Mapping[str, Any]) -> list[str]:
    """Read all of a source that has no labels."""
    with as_settings_error("source"):
        plugin = resolve(Source, dict(source))
    documents = _documents(plugin, Fields(), multi_label=False, expects_labels=False)
    return [each.text for each in documents]


def _documents(
    source: Source, fields: Fields, multi_label: bool, expects_labels: bool
) -> Generator[Document, None, None]:
    pipeline = Pipeline(fields, multi_label=multi_label)
    writer = HeldRejects(pipeline, _log_rejects)
    with closing(Feed(source.open(None), source.codec).drain(pipeline, writer.write)) as batches:
        for batch in batches:
            yield from (each.document for each in results_in(batch))
    check_something_was_accepted(pipeline)
    give_warnings(pipeline, with_label=expects_labels)


def _log_rejects(outcomes: Sequence[Outcome]) -> None:
    for each in outcomes:
        if isinstance(each, Reject) and each.reason != BLANK_LINE:
            _log.warning("Rejected %s: %s", each.message.origin, each.reason)
