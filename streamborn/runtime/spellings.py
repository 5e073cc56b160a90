"""Notices labels that differ only in case or form, which are seldom meant as different classes."""

import logging
from collections.abc import Iterable

from streamborn.runtime.records import folded

_MOST_LABELS = 100_000
_MOST_NAMED = 20
_log = logging.getLogger(__name__)


class Spellings:
    def __init__(self, known: Iterable[str] = ()) -> None:
        self.seen: set[str] = set()
        self._by_fold: dict[str, set[str]] = {}
        self._unreported: set[str] = set()
        self.note(known)
        self._unreported.clear()

    def note(self, labels: Iterable[str | None]) -> None:
        for label in filter(None, set(labels) - self.seen if len(self.seen) < _MOST_LABELS else ()):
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
                "; and more" * (len(groups) > _MOST_NAMED),
            )
