"""Notices what is suspicious in a stream's labels."""

import logging
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from streamborn.documents.fields import folded
from streamborn.documents.labels import members

_MOST_LABELS = 100_000
_MOST_NAMED = 20
_FEWEST_CHANGES = 4  # that chance would give, for their absence to mean something
_log = logging.getLogger(__name__)


class LabelVariants:
    """Finds labels that differ only in case or form, which are seldom meant as two classes."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.seen: set[str] = set()
        self._by_fold: dict[str, set[str]] = {}
        self._unreported: set[str] = set()
        self.note(known)
        self._unreported.clear()

    def note(self, labels: Iterable[str | None]) -> None:
        new = set(labels) - self.seen if len(self.seen) < _MOST_LABELS else set()
        for label in {name for each in new for name in members(each)} - self.seen:
            self.seen.add(label)
            spellings = self._by_fold.setdefault(fold := folded(label), set())
            if spellings:
                self._unreported.add(fold)
            spellings.add(label)

    def warn(self) -> None:
        """Name in one warning all that have turned up since the last."""
        groups = [sorted(self._by_fold[fold]) for fold in sorted(self._unreported)]
        self._unreported.clear()
        if groups:
            named = "; ".join(
                " and ".join(f"{each!r:.60}" for each in group) for group in groups[:_MOST_NAMED]
            )
            _log.warning(
                "Some labels differ only in case or form, and are separate classes: %s%s. "
                "--fold-labels, or fields.fold_labels in a job, joins them.",
                named,
                "; and more" if len(groups) > _MOST_NAMED else "",
            )


class LabelOrder:
    """Finds out whether a stream is sorted by label."""

    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()
        self._last: list[Hashable] = []
        self._changes = 0

    def note(self, labels: Sequence[Hashable]) -> None:
        self._counts.update(labels)
        labels = [*self._last, *labels]
        self._changes += sum(map(operator.ne, labels, labels[1:]))
        self._last = labels[-1:]

    def is_sorted(self) -> bool:
        """Tell whether neighbours differ far less often than they would in a random order."""
        total = self._counts.total()
        by_chance = total - sum(count**2 for count in self._counts.values()) / max(total, 1)
        return by_chance >= _FEWEST_CHANGES and self._changes <= by_chance / 3
