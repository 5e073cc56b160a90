"""Renaming, merging and retiring a model's classes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from streamborn._errors import RecordError
from streamborn.engines.tasks import NO_CLASS
from streamborn.estimators.classes import Classes
from streamborn.estimators.core import Core


def edit_classes(core: Core[Any], old: Sequence[Hashable], new: Hashable, renames: bool) -> None:
    """Make the `old` classes the `new` one, or with None retire them. A repeat changes nothing."""
    with core.lock:
        if not old:
            raise RecordError("name the classes that are to change")
        if not (old := [label for label in old if (label, new) not in core.former.items()]):
            return
        for label in old:
            core.classes.number_of(label)
        if renames and new in core.classes.numbers and [new] != old:
            raise RecordError(f"there is a class {new!r} already; to join the two, merge them")
        outcomes = [new if label in old else label for label in core.classes.labels]
        classes = Classes(
            dict.fromkeys(k for k in outcomes if k is not None), core.options.max_classes
        )
        if not classes.labels:
            raise RecordError("a model's last class cannot be retired")
        if len(classes.labels) < len(outcomes):
            core.engine.regroup(np.array([classes.numbers.get(k, NO_CLASS) for k in outcomes]))
        former = {k: new if now in old else now for k, now in core.former.items()}
        former |= dict.fromkeys(old, new)
        core.classes, core.former = classes, {k: now for k, now in former.items() if k != new}


def inherit_edits(core: Core[Any], former: Mapping[Hashable, Hashable]) -> None:
    """Give a new model, which may have learned the names of its classes, another one's edits."""
    for old, new in former.items():
        if old in core.classes.numbers:
            edit_classes(core, [old], new, renames=False)
    core.former = dict(former)
