"""Notices what is suspicious in a stream's labels."""

import logging
import operator
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from streamborn._errors import StreambornError
from streamborn.documents.document import Document, Parsed
from streamborn.documents.fields import folded
from streamborn.documents.labels import classes_of
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Label

_MOST_LABELS = 100_000
_MOST_NAMED = 20
_FEWEST_CHANGES = 4  # that chance would give, for their absence to mean something
_FEWEST_CLASSES = 20
_NEARLY_ALL = 0.8
_MOST_UNIQUE = 2000  # labels in a row
_FEWEST_UNIQUE = 100  # if max_classes is less
_REPEATS_OF_AN_ID = 0.02
_OUTER_MARKS = " .,;:!?'\""
_INNER_MARKS = re.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W_])")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_ODD_LABELS = {
    r"""^[\[{]\s*["'{\[]""": "The label %.60r is JSON, and counts whole. Export just the class, or "
    "name its part in JSON input, as in --label answer.name.",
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
        self._unreported = set()
        self._new = []
        self._labelled = 0
        self._said: set[str] = set()

    def note(self, labels: Sequence[Label | None]) -> None:
        new = set(labels).difference(self.seen) if len(self.seen) < _MOST_LABELS else set()
        self._labelled += len(labels) - labels.count(None)
        for label in {name for each in new for name in classes_of(each)} - self.seen:
            self.seen.add(label)
            self._new.append(label)
            bare = _INVISIBLE.sub("", folded(label)).strip(_OUTER_MARKS)
            fold = _INNER_MARKS.sub(" ", bare) or label
            spellings = self._by_fold.setdefault(fold, set())
            if spellings:
                self._unreported.add(fold)
            spellings.add(label)

    def note_classes(self, classes: Sequence[str], documents: int) -> None:
        """Hear only of the classes of so many labelled documents, which others have read."""
        self.note(classes)
        self._labelled += documents - len(classes)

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
        cause = self._why_too_many()
        if cause and cause[0] not in self._said:
            self._said.add(cause[0])
            _log.warning(*cause)
        self._unreported = set()
        self._new = []
        self._labelled = 0

    def _why_too_many(self) -> tuple[str, str] | None:
        """Give a message, and the label that it shows."""
        for label in sorted(self._new):
            odd = next((_ODD_LABELS[k] for k in _ODD_LABELS if re.search(k, label)), None)
            if odd:
                return odd, label
            if not ({part.strip() for part in label.split(",")} - {label}).isdisjoint(self.seen):
                return "%.60r is one label. If it is several, set --label-separator.", label
        if len(self._new) >= max(_FEWEST_CLASSES, _NEARLY_ALL * self._labelled):
            return (
                "Nearly every record has a new class, such as %.60r. Is that an id or a text?",
                min(self._new),
            )
        return None


class UniqueLabels:
    """Stops a run whose label field has another value in nearly every record, as an id has.

    Random draws from even the 10,000 classes that a model may have would repeat far more often.
    """

    def __init__(self, model: TrainedModel) -> None:
        self._is_watching = True
        self._seen = set(model.learner.labels())
        self._most = _MOST_UNIQUE
        option = type(model.plugin).model_fields.get("max_classes")
        max_classes = getattr(model.plugin, "max_classes", None)
        if option and max_classes and max_classes != option.default:
            self._most = max(max_classes, _FEWEST_UNIQUE)
        self._new = self._repeated = 0
        # A run that was stopped may have saved its first classes, and a restart must not get past.
        if model.learner.total_weight() - len(self._seen) <= _REPEATS_OF_AN_ID * self._most:
            self._new = len(self._seen) - len(getattr(model.plugin, "classes", None) or ())

    def check(self, parsed: Sequence[Parsed], field: str) -> None:
        if not self._is_watching:
            return
        for each in parsed:
            if type(each) is not Document or each.label is None:
                continue
            names = classes_of(each.label)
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
