"""Adding models up."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeVar

from streamborn._errors import SettingsError
from streamborn.storage.learner import Learner, settings_of, shared_records

_T = TypeVar("_T")


def tree_sum(terms: Sequence[_T], add: Callable[[_T, _T], _T]) -> _T:
    """Only neighbours are added, so classes and words keep the order in which they came."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return add(tree_sum(terms[:half], add), tree_sum(terms[half:], add))


def why_no_parts(learner: Learner) -> str | None:
    """Say why parts that are learned apart might not add up to what one process would learn."""
    has_cap = settings_of(learner.model).get("max_features")
    return learner.model.why_no_sum(learner.estimator) or (
        "it has max_features" if has_cap else None
    )


def merged(learners: Sequence[tuple[str, Learner]]) -> Learner:
    """Add named models, or say why their sum would not be a model of all their documents."""
    for name, learner in learners:
        if reason := learner.model.why_no_sum(learner.estimator):
            raise SettingsError(f"cannot merge {name}: {reason}")
    for (name, one), (other_name, other) in combinations(learners, 2):
        if reason := _difference(one, other) or _overlap(one, other):
            raise SettingsError(f"cannot merge {name} and {other_name}: {reason}")

    model = learners[0][1].model
    state = tree_sum([each.model.dump(each.estimator) for _, each in learners], model.add)
    ranges = [range_ for _, each in learners for range_ in each.ranges]
    total = Learner(model, model.restore(state), ranges)
    if reason := model.why_no_sum(total.estimator):
        raise SettingsError(f"cannot merge into one model: {reason}")
    return total


def _difference(one: Learner, other: Learner) -> str | None:
    ours, theirs = settings_of(one.model), settings_of(other.model)
    keys = [key for key in ours if not key.startswith("max_") and ours[key] != theirs.get(key)]
    details = ", ".join(f"{key} is {ours[key]!r} and {theirs.get(key)!r}" for key in keys)
    return f"their settings differ ({details})" if keys else None


def _overlap(one: Learner, other: Learner) -> str | None:
    shared = shared_records(one.ranges, other.ranges)
    return shared and f"their source ranges overlap: both have learned {shared}"
