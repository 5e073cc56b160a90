"""An estimator together with what a model file says about it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from streamborn._errors import SettingsError, StreambornError
from streamborn.plugins import Model, Source, Span
from streamborn.plugins.options import explained
from streamborn.plugins.registry import find, name_of, resolve

DEFAULT_TYPE = "hybrid"


@dataclass
class Learner:
    model: Model
    estimator: Any
    ranges: list[dict[str, Any]] = field(default_factory=list)
    """What it has learned from: each a source's `type`, and its `start` and `end` positions."""

    @staticmethod
    def new(settings: Mapping[str, Any]) -> "Learner":
        model = choose_model(settings)
        return Learner(model, model.build())

    def adjusted(self, settings: Mapping[str, Any]) -> "Learner":
        """Go on with these settings in place of the stored ones, or refuse with what differs."""
        stored = settings_of(self.model)
        if settings.get("type", stored["type"]) != stored["type"]:
            refuse_changes("model", {"type": stored["type"]}, settings)
        model = choose_model({**stored, **settings})
        wanted = settings_of(model)
        if wanted == stored:
            return self
        fixed = {key: value for key, value in stored.items() if key not in model.adjustable}
        refuse_changes("model", fixed, wanted)
        return Learner(model, model.restore(self.model.dump(self.estimator)), self.ranges)

    def labels(self) -> Sequence[str]:
        return self.model.labels(self.estimator)

    def top_words(self, label: str, n: int) -> list[str]:
        """For people, who gain nothing from seeing a word in two spellings."""
        words: dict[str, str] = {}
        for feature, _ in self.model.top_features(self.estimator, label, 3 * n):
            words.setdefault(str(feature).casefold(), str(feature))
        return list(words.values())[:n]

    def become(self, other: "Learner") -> None:
        vars(self).update(vars(other))

    def position_in(self, source: Source) -> Any:
        """Give the position from which a source has only what this model has not learned."""
        with _reading_ranges():
            ends = [each["end"] for each in self.ranges if each["type"] == name_of(source)]
            return source.joined(ends) if ends else None

    def note_range(self, source_type: str, start: Any, end: Any, extends: bool = False) -> None:
        """Record that it has read a source up to `end`. With `extends`, the last range goes on."""
        if extends and self.ranges and self.ranges[-1]["type"] == source_type:
            self.ranges[-1]["end"] = end
        elif end != start:
            self.ranges.append({"type": source_type, "start": start, "end": end})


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


def choose_model(settings: Mapping[str, Any]) -> Model:
    with explained("model"):
        return resolve(Model, {"type": DEFAULT_TYPE, **settings})


def settings_of(model: Model) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True)


def refuse_changes(table: str, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    changes = [
        f"{table}.{key} was {value!r} and is now {wanted.get(key)!r}"
        for key, value in stored.items()
        if wanted.get(key) != value
    ]
    if changes:
        raise SettingsError(
            f"{'; '.join(changes)}. That would corrupt what has been learned: change it back, or "
            "start a new model or state folder."
        )
