"""`streamborn.iter_source`."""

import logging
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from streamborn.documents.document import Outcome, Reject, accepted
from streamborn.documents.fields import Fields
from streamborn.documents.parser import Parser
from streamborn.learning.processor import Processor
from streamborn.plugins import BLANK_LINE, Source
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import resolve
from streamborn.runtime.feeds import Feed
from streamborn.runtime.pipeline import Pipeline

_Pair = tuple[str, str | None]
_log = logging.getLogger(__name__)


def iter_source(
    source: Mapping[str, Any],
    text: str | Sequence[str] = "text",
    label: str = "label",
    *,
    labelled_only: bool = False,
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

    """
    with as_settings_error("source"):
        plugin = resolve(Source, dict(source) if isinstance(source, Mapping) else source)
    with as_settings_error():
        fields = Fields.model_validate({"text": text, "label": label})
    return _pairs(plugin.expecting(fields.names()), fields, labelled_only)


def _pairs(source: Source, fields: Fields, labelled_only: bool) -> Generator[_Pair, None, None]:
    pipeline = Pipeline(Parser(fields), Processor(), _log_rejects)
    with closing(pipeline.drain(Feed(source.open(None), source.codec))) as batches:
        for document in (each.document for batch in batches for each in accepted(batch)):
            if document.label is not None or not labelled_only:
                yield document.text, document.label
    pipeline.check_something_was_accepted()
    pipeline.give_warnings(with_label=True)


def _log_rejects(outcomes: Sequence[Outcome]) -> None:
    for each in outcomes:
        if isinstance(each, Reject) and each.reason != BLANK_LINE:
            _log.warning("Rejected %s: %s", each.message.origin, each.reason)
