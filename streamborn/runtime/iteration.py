"""`streamborn.iter_source`."""

import logging
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from streamborn.plugins import Message, Source, Writer
from streamborn.plugins.options import explained
from streamborn.plugins.registry import resolve
from streamborn.runtime.pipeline import Pipeline, batches_of
from streamborn.runtime.records import Fields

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
    with explained("source"):
        plugin = resolve(Source, dict(source) if isinstance(source, Mapping) else source)
    with explained():
        fields = Fields.model_validate({"text": text, "label": label})
    return _pairs(plugin.expecting(fields.names()), fields, labelled_only)


def _pairs(source: Source, fields: Fields, labelled_only: bool) -> Generator[_Pair, None, None]:
    pairs: list[_Pair] = []
    pipeline = Pipeline(
        fields, lambda *batch: pairs.extend(zip(*batch, strict=True)), screen=_Warnings()
    )
    with closing(source.open(None)) as reader:
        for messages in batches_of(reader):
            pipeline.handle(messages, source.codec)
            yield from (pair for pair in pairs if pair[1] is not None or not labelled_only)
            pairs.clear()
    pipeline.check_something_was_accepted()
    pipeline.give_warnings(with_label=True)


class _Warnings(Writer):
    def write(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if isinstance(reject := message.payload, Mapping):
                _log.warning("Rejected %s: %s", reject["origin"], reject["reason"])

    def flush(self) -> None:
        return None
