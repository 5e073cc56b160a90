"""Notices what is suspicious in a stream's labels."""

import logging
import operator
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from streamborn._errors import StreambornError
from streamborn.documents.document import Document, Parsed
from streamborn.documents.fields import folded
from streamborn.documents.labels import members

_MOST_LABELS = 100_000
_MOST_NAMED = 20
_FEWEST_CHANGES = 4  # that chance would give, for their absence to mean something
_FEWEST_CLASSES, _NEARLY_ALL = 20, 0.8
_MOST_UNIQUE, _FEWEST_UNIQUE = 2000, 100  # labels in a row; the second if max_classes is less
_REPEATS_OF_AN_ID = 0.02
_OUTER_MARKS, _INNER_MARKS = " .,;:!?'\"", re.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W_])")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_ODD_LABELS = {
    r"""^[\[{]\s*["'{\[]""": "The label %.60r is JSON, and counts whole. Export just the class, or "
    "name its part in JSON input, as in --label answer.choices.",
    r"\w\s*[;|]\s*\w": "%.60r is one label. If it is several, set --label-separator.",
    r"^(\\N|NULL|null|NaN|nan|#N/A|<NA>)$": "%r is a class. If it means no label, leave it empty.",
    r"^'.*'$": "The label %.60r has quotes. If they are a table's own, set --quote.",
    r"^'[-+=@]": "The label %.60r keeps the ' that guards a spreadsheet. JSON Lines has none.",
}
_log = logging.getLogger(__name__)


class LabelVariants:
    """Finds labels that are seldom meant as classes of their own, and names the likely cause."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.seen: set[str] = set()
        self._by_fold: dict[str, set[str]] = {}
        self._unreported: set[str] = set()
        self._new: list[str] = []
        self._labelled = 0
        self.note(list(known))
        self._unreported, self._new, self._labelled = set(), [], 0
        self._said: set[str] = set()

    def note(self, labels: Sequence[str | None]) -> None:
        new = set(labels) - self.seen if len(self.seen) < _MOST_LABELS else set()
        self._labelled += len(labels) - labels.count(None)
        for label in {name for each in new for name in members(each)} - self.seen:
            self.seen.add(label)
            self._new.append(label)
            fold = (
                _INNER_MARKS.sub(" ", _INVISIBLE.sub("", folded(label)).strip(_OUTER_MARKS))
                or label
            )
            if spellings := self._by_fold.setdefault(fold, set()):
                self._unreported.add(fold)
            spellings.add(label)

    def warn(self) -> None:
        """Name in one warning all variants that have turned up since the last."""
        groups = [sorted(self._by_fold[fold]) for fold in sorted(self._unreported)]
        if groups:
            named = "; ".join(
                " and ".join(f"{each!r:.60}" for each in group[:_MOST_NAMED])
                for group in groups[:_MOST_NAMED]
            )
            _log.warning(
                "Some labels differ only in case or form, and are separate classes: %s%s. "
                "--fold-labels, or fields.fold_labels in a job, joins those that differ in case, "
                "and `classes merge` any others.",
                named,
                "; and more" if len(groups) > _MOST_NAMED else "",
            )
        if (cause := self._why_too_many()) and cause[0] not in self._said:
            self._said.add(cause[0])
            _log.warning(*cause)
        self._unreported, self._new, self._labelled = set(), [], 0

    def _why_too_many(self) -> tuple[str, str] | None:
        """Give a message, and the label that it shows."""
        for label in sorted(self._new):
            if odd := next((_ODD_LABELS[k] for k in _ODD_LABELS if re.search(k, label)), None):
                return odd, label
            if not ({part.strip() for part in label.split(",")} - {label}).isdisjoint(self.seen):
                return "%.60r is one label. If it is several, set --label-separator.", label
        if len(self._new) >= max(_FEWEST_CLASSES, _NEARLY_ALL * self._labelled):
            return (
                "Nearly every record has a new class, such as %.60r. Is that an id or a text?",
                min(self._new),
            )
        return None


class ClassLimit(NamedTuple):
    """The classes that a model has, and its `max_classes` if the user has set that."""

    classes: Collection[str]
    declared: int  # how many of those it had from their names
    documents: float  # that it has learned; infinite if that is not known
    most: int | None


class UniqueLabels:
    """Stops a run whose label field has another value in nearly every record, as an id has.

    Random draws from even the 10,000 classes that a model may have would repeat far more often.
    """

    def __init__(self, limit: ClassLimit | None) -> None:
        self._is_watching = limit is not None
        self._seen = set(limit.classes if limit else ())
        self._most = max(limit.most, _FEWEST_UNIQUE) if limit and limit.most else _MOST_UNIQUE
        self._new = self._repeated = 0
        # A run that was stopped may have saved its first classes, and a restart must not get past.
        if limit and limit.documents - len(limit.classes) <= _REPEATS_OF_AN_ID * self._most:
            self._new = len(limit.classes) - limit.declared

    def check(self, parsed: Sequence[Parsed], field: str) -> None:
        if not self._is_watching:
            return
        for each in parsed:
            if type(each) is not Document or each.label is None:
                continue
            names = members(each.label)
            is_new = self._seen.isdisjoint(names)
            if is_new:
                self._new += 1
            else:
                self._repeated += 1
            self._seen.update(names)
            if self._repeated > _REPEATS_OF_AN_ID * self._most:
                self._is_watching = False
                return
            if is_new and self._new > self._most:
                raise StreambornError(
                    f"the label field {field!r} has a new value in nearly every record, such as "
                    f"{each.label!r:.60}, so it looks like an id or a text. Name another with "
                    f"--label or fields.label. If these {self._new:,} and more are classes, raise "
                    "max_classes."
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
