"""A built-in model's classes: their numbers, their old names, and how they are spelled as text.

In Python a class may be any hashable value. Jobs and files know it by its text.
"""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from streamborn._errors import RecordError
from streamborn.engines.born.counts import MAX_CLASS_WEIGHT
from streamborn.engines.tasks import NO_CLASS
from streamborn.plugins import ClassEdit, suggest

Aliases = Mapping[Hashable, Hashable]
"""The class that each old one has become, or None if it was retired."""


class Classes:
    """Numbers the classes in order of arrival, within the limits of the counts.

    An update adds to a copy, which replaces the model's own once the counts have it too.
    """

    def __init__(self, labels: Iterable[Hashable], limit: int) -> None:
        self.labels = list(labels)
        self.limit = limit
        self.numbers = {label: k for k, label in enumerate(self.labels)}

    def first(self, n: int) -> "Classes":
        return Classes(self.labels[:n], self.limit)

    def copy(self) -> "Classes":
        return Classes(self.labels, self.limit)

    def without(self, k: int) -> "Classes":
        return Classes(self.labels[:k] + self.labels[k + 1 :], self.limit)

    def add(self, label: Hashable) -> int:
        """Return the label's number, which is the next one if the label is new."""
        if label not in self.numbers:
            if len(self.labels) >= self.limit:
                raise RecordError(why_no_room(label, self.limit))
            self.numbers[label] = len(self.labels)
            self.labels.append(label)
        return self.numbers[label]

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


def why_no_room(label: Hashable, limit: float) -> str:
    return f"the label {label!r:.40} would pass max_classes ({limit:,}). Is the label field an id?"


class EditedClasses(NamedTuple):
    """What an edit makes of a model's classes."""

    classes: Classes
    aliases: dict[Hashable, Hashable]
    new_numbers: list[int]  # of each old class; NO_CLASS if it is retired


def edited(classes: Classes, aliases: Aliases, edit: ClassEdit) -> EditedClasses:
    """Work an edit out, or raise `RecordError`. One that has been made before changes nothing."""
    if not edit.old:
        raise RecordError("name the classes that are to change")
    new = edit.new
    old = [label for label in edit.old if (label, new) not in aliases.items()]
    for label in old:
        classes.number_of(label)
    if old and edit.is_rename and new in classes.numbers and old != [new]:
        raise RecordError(f"there is a class {new!r} already; to join the two, merge them")
    outcomes = [new if label in old else label for label in classes.labels]
    remaining = Classes(dict.fromkeys(k for k in outcomes if k is not None), classes.limit)
    if not remaining.labels:
        raise RecordError("a model's last class cannot be retired")
    new_aliases = {name: new if present in old else present for name, present in aliases.items()}
    new_aliases |= dict.fromkeys(old, new)
    new_aliases.pop(new, None)
    new_numbers = [remaining.numbers.get(label, NO_CLASS) for label in outcomes]
    return EditedClasses(remaining, new_aliases, new_numbers)


def named(names: Sequence[Hashable], among: Iterable[Hashable]) -> list[Hashable]:
    """Let a file's "3" name the class 3 of a model that was trained in Python."""
    classes = list(among)
    known = {label_as_text(label): label for label in classes if not isinstance(label, str)}
    if not known:
        return list(names)
    known |= {label: label for label in classes if isinstance(label, str)}
    return [known.get(name, name) for name in names]  # type: ignore[call-overload]


def label_as_json(label: Hashable) -> str:
    """Spell a label so that its type comes back."""
    _check_savable(label)
    return json.dumps(label)


def _check_savable(label: Hashable) -> None:
    if type(label) is tuple:
        for part in label:
            _check_savable(part)
    elif type(label) not in (str, int, float, bool, type(None)):
        raise TypeError(
            f"the label {label!r} cannot be saved: use a str, int, float, bool or a tuple of these"
        )


def label_as_text(label: Hashable) -> str:
    """Spell a label as a file would."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return label if isinstance(label, str) else label_as_json(label)
