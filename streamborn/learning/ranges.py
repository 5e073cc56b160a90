"""Which records a model has learned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

from streamborn._errors import StreambornError
from streamborn.plugins import Recognizer, Source, Span
from streamborn.plugins.registry import find, name_of

_INHERITED = "inherited"


class LearnedRanges(list[dict[str, Any]]):
    """Each range is a source's `type`, and the `start` and `end` positions of what was read."""

    def position_in(self, source: Source) -> Any:
        """Give the position from which a source has only what the model has not learned."""
        with _reading_ranges():
            ends = [each["end"] for each in self if each["type"] == name_of(source)]
            return source.joined(ends) if ends else None

    def mark_as_inherited(self) -> None:
        """Set these apart from what the job that starts from this model goes on to read."""
        for each in self:
            each[_INHERITED] = True

    def recognizer(self, source: Source) -> Recognizer | None:
        """Give what tells whether a message lies in an inherited range."""
        ranges = [each for each in self if each.get(_INHERITED) and each["type"] == name_of(source)]
        with _reading_ranges():
            spans = [Span(each["start"], each["end"]) for each in ranges if each["end"]]
            return source.recognizer(spans) if spans else None

    def note(self, source: Source, start: Any, end: Any, extends: bool) -> None:
        """Record that a source was read up to `end`. With `extends`, the last range goes on."""
        last = self[-1] if self else {}
        if extends and last.get("type") == name_of(source) and not last.get(_INHERITED):
            self[-1]["end"] = end
        elif end != start:
            self.append({"type": name_of(source), "start": start, "end": end})


def shared_records(some: Sequence[dict[str, Any]], others: Sequence[dict[str, Any]]) -> str | None:
    """Name something that lies in both lists of ranges."""
    with _reading_ranges():
        for pair in product(some, others):
            if (kind := pair[0]["type"]) == pair[1]["type"]:
                spans = (Span(each["start"], each["end"]) for each in pair)
                if shared := find(Source, kind).overlap(*spans):
                    return shared
    return None


@contextmanager
def _reading_ranges() -> Iterator[None]:
    """Only a source can tell whether its positions in a model file make sense."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        raise StreambornError(f"the model's source ranges are damaged ({error!r})") from None
