"""Names what a retraining has read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from streamborn.plugins import Message

_MOST_NAMED = 20


@dataclass
class NewInputs:
    """Reads as in "night-3.jsonl:1-41"."""

    places: dict[str, list[str]] = field(default_factory=dict)  # the first and last, by input
    has_more: bool = False

    def note(self, messages: Sequence[Message]) -> None:
        for part, run in groupby(messages, attrgetter("part")):
            own = list(run)
            if part:
                self._extend(part, [str(own[0].number), str(own[-1].number)])
            else:
                for message in own:
                    self._extend(message.origin, [])

    def add(self, later: "NewInputs") -> None:
        self.has_more |= later.has_more
        for name, places in later.places.items():
            self._extend(name, places)

    def _extend(self, name: str, places: list[str]) -> None:
        if name in self.places or len(self.places) < _MOST_NAMED:
            self.places[name] = self.places.get(name, places)[:1] + places[1:]
        else:
            self.has_more = True

    def __str__(self) -> str:
        names = [
            f"{name}:{'-'.join(dict.fromkeys(places))}" if places else name
            for name, places in self.places.items()
        ]
        return ", ".join(names) + (" and more" if self.has_more else "")
