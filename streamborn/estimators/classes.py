"""Numbers the classes in order of arrival, within the limits of the counts."""

from collections.abc import Hashable, Iterable

from streamborn._errors import RecordError
from streamborn.engines.born.counts import MAX_CLASS_WEIGHT
from streamborn.plugins.options import suggest


class Classes:
    """An update adds to a copy, which replaces the model's own once the counts have it too."""

    def __init__(self, labels: Iterable[Hashable], limit: int) -> None:
        self.labels, self._limit = list(labels), limit
        self.numbers = {label: k for k, label in enumerate(self.labels)}

    def first(self, n: int) -> "Classes":
        return Classes(self.labels[:n], self._limit)

    def copy(self) -> "Classes":
        return Classes(self.labels, self._limit)

    def without(self, k: int) -> "Classes":
        return Classes(self.labels[:k] + self.labels[k + 1 :], self._limit)

    def add(self, label: Hashable) -> int:
        """Return the label's number, which is the next one if the label is new."""
        if label not in self.numbers:
            if len(self.labels) >= self._limit:
                raise RecordError(self.why_no_room(label))
            self.numbers[label] = len(self.labels)
            self.labels.append(label)
        return self.numbers[label]

    def why_no_room(self, label: Hashable) -> str:
        return (
            f"the label {label!r:.40} would pass max_classes ({self._limit:,}). "
            "Is the label field an id?"
        )

    def number_of(self, label: Hashable) -> int:
        if label not in self.numbers:
            hint = suggest(str(label), map(str, self.labels), most=3)
            raise RecordError(f"the model has no class {label!r}; {hint:.200}")
        return self.numbers[label]

    def check_weight(self, k: int, total: float) -> None:
        if total > MAX_CLASS_WEIGHT:
            raise RecordError(
                f"the counts of {self.labels[k]!r} would overflow: a class holds a total weight of "
                f"at most {MAX_CLASS_WEIGHT:,}"
            )
