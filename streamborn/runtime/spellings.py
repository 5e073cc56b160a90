"""Notices labels that differ only in case, which are seldom meant as different classes."""

import logging
from collections.abc import Iterable

_MOST_LABELS = 100_000
_MOST_NAMED = 20
_log = logging.getLogger(__name__)


class Spellings:
    def __init__(self, known: Iterable[str] = ()) -> None:
        self.by_fold: dict[str, set[str]] = {}
        self._unreported: set[str] = set()
        self.note(known)
        self._unreported.clear()

    def note(self, labels: Iterable[str | None]) -> None:
        for label in filter(None, set(labels) if len(self.by_fold) < _MOST_LABELS else ()):
            spellings = self.by_fold.setdefault(label.lower(), set())
            if spellings and label not in spellings:
                self._unreported.add(label.lower())
            spellings.add(label)

    def warn(self) -> None:
        """Name in one warning all that have turned up since the last."""
        groups = [sorted(self.by_fold[fold]) for fold in sorted(self._unreported)]
        self._unreported.clear()
        if groups:
            named = "; ".join(
                " and ".join(f"{each!r:.60}" for each in group) for group in groups[:_MOST_NAMED]
            )
            _log.warning(
                "Some labels differ only in case, and are separate classes: %s%s. --fold-labels, "
                "or fields.fold_labels in a job, joins them.",
                named,
                "; and more" * (len(groups) > _MOST_NAMED),
            )
