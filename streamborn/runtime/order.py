"""Notices a file that is sorted by label."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from streamborn.runtime.steps import Outcome, Step

_FEWEST_CHANGES = 4  # that chance would give, for their absence to mean something


class LabelOrder:
    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()
        self._last: Hashable = None
        self._changes = 0

    def note(self, labels: Iterable[Hashable]) -> None:
        for label in labels:
            self._changes += self._last not in (None, label)
            self._last = label
            self._counts[label] += 1

    def watching(self, step: Step) -> Step:
        def watched(texts: Sequence[str], labels: Sequence[str | None]) -> Sequence[Outcome] | None:
            outcomes = step(texts, labels)
            self.note(filter(None, labels))
            return outcomes

        return watched

    def is_sorted(self) -> bool:
        """Tell whether neighbours differ far less often than they would in a random order."""
        total = self._counts.total()
        by_chance = total - sum(count**2 for count in self._counts.values()) / max(total, 1)
        return by_chance >= _FEWEST_CHANGES and self._changes <= by_chance / 3
