"""`streamborn.iter_source`."""

import logging
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from streamborn.documents.document import Outcome, Reject, accepted
from streamborn.documents.fields import Fields
from streamborn.documents.inputs import model_input
from streamborn.documents.labels import members
from streamborn.documents.parser import Parser
from streamborn.learning.processor import Processor
from streamborn.plugins import BLANK_LINE, Source
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import resolve
from streamborn.runtime.feeds import Feed
from streamborn.runtime.pipeline import Pipeline

_Pair = tuple[str, Any]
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
        Further settings of `[fields]`. A text then brings its columns and its vector along.

    """
    with as_settings_error("source"):
        plugin = resolve(Source, dict(source) if isinstance(source, Mapping) else source)
    with as_settings_error():
        table = Fields.model_validate({"text": text, "label": label, **fields})
    parser = Parser(table, multi_label=multi_label or bool(table.label_separator))
    return _pairs(table.prepared(plugin), parser, labelled_only)


def texts_of(source: Mapping[str, Any]) -> list[str]:
    """Read all of a source that has no labels."""
    with as_settings_error("source"):
        plugin = resolve(Source, dict(source))
    pairs = _pairs(plugin, Parser(Fields()), labelled_only=False, expects_labels=False)
    return [text for text, _ in pairs]


def _pairs(
    source: Source, parser: Parser, labelled_only: bool, expects_labels: bool = True
) -> Generator[_Pair, None, None]:
    pipeline = Pipeline(parser, Processor(), _log_rejects)
    with closing(pipeline.drain(Feed(source.open(None), source.codec))) as batches:
        for document in (each.document for batch in batches for each in accepted(batch)):
            if document.label is not None or not labelled_only:
                several = parser.multi_label and document.label
                label = dict.fromkeys(members(document.label), True) if several else document.label
                yield model_input(document), label
    pipeline.check_something_was_accepted()
    pipeline.give_warnings(with_label=expects_labels)


def _log_rejects(outcomes: Sequence[Outcome]) -> None:
    for each in outcomes:
        if isinstance(each, Reject) and each.reason != BLANK_LINE:
            _log.warning("Rejected %s: %s", each.message.origin, each.reason)
