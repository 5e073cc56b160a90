"""Which records a model has learned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from streamborn._errors import StreambornError
from streamborn.plugins import Recognizer, Source, Span
from streamborn.plugins.registry import find, name_of

_INHERITED = "inherited"


@dataclass
class LearnedRanges:
    """Each range is a source's `type`, and the `start` and `end` positions of what was read."""

    ranges: list[dict[str, Any]] = field(default_factory=list)

    def position_in(self, source: Source) -> Any:
        """Give the position from which a source has only what the model has not learned."""
        with _reading_ranges():
            ends = [each["end"] for each in self.ranges if each["type"] == name_of(source)]
            return source.joined(ends) if ends else None

    def mark_as_inherited(self) -> None:
        """Set these apart from what the job that starts from this model goes on to read."""
        for each in self.ranges:
            each[_INHERITED] = True

    def recognizer(self, source: Source) -> Recognizer | None:
        """Give what tells whether a message lies in an inherited range."""
        own = [each for each in self.ranges if each["type"] == name_of(source)]
        ranges = [each for each in own if each.get(_INHERITED)]
        with _reading_ranges():
            spans = [Span(each["start"], each["end"]) for each in ranges if each["end"]]
            return source.recognizer(spans) if spans else None

    def note(self, source: Source, start: Any, end: Any, extends: bool) -> None:
        """Record that a source was read up to `end`. With `extends`, the last range goes on."""
        last = self.ranges[-1] if self.ranges else {}
        if extends and last.get("type") == name_of(source) and not last.get(_INHERITED):
            last["end"] = end
        elif end != start:
            self.ranges.append({"type": name_of(source), "start": start, "end": end})


def shared_records(some: Sequence[dict[str, Any]], others: Sequence[dict[str, Any]]) -> str | None:
    """Name something that lies in both lists of ranges."""
    with _reading_ranges():
        for one, other in product(some, others):
            if one["type"] != other["type"]:
                continue
            spans = (Span(each["start"], each["end"]) for each in (one, other))
            shared = find(Source, one["type"]).overlap(*spans)
            if shared:
                return shared
    return None


@contextmanager
def _reading_ranges() -> Iterator[None]:
    """Only a source can tell whether its positions in a model file make sense."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise StreambornError(f"the model's list of its inputs is damaged ({error!r})") from None
