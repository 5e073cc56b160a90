"""What a built-in model has learned, as it is saved, and the sum of two `born` models."""

import json
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamborn._errors import SettingsError
from streamborn.engines.born import snapshot
from streamborn.engines.born.counts import UNIT
from streamborn.engines.familiarity import larger_evidence
from streamborn.features.mappings import as_tuples
from streamborn.features.versions import FeatureVersion
from streamborn.kernels.arrays import Array
from streamborn.models.classes import Aliases, Classes, label_as_json
from streamborn.plugins import State


class Learned(NamedTuple):
    """All that a learner needs to go on."""

    labels: list[Hashable]  # in the order of the engine's class numbers
    arrays: Mapping[str, Array]
    aliases: Aliases
    feature_version: FeatureVersion

    @staticmethod
    def from_state(state: State) -> "Learned":
        labels = list(map(as_tuples, state.json["labels"]))
        if None in labels or len(set(labels)) < len(labels):
            raise ValueError("its labels are not distinct")
        aliases = {as_tuples(old): as_tuples(new) for old, new in state.json.get("former", ())}
        return Learned(labels, state.arrays, aliases, feature_version_in(state.json))

    def to_state(self) -> State:
        labels = [json.loads(label_as_json(label)) for label in self.labels]
        facts = {"labels": labels, "features": self.feature_version.value}
        if self.aliases:
            facts["former"] = [json.loads(label_as_json(pair)) for pair in self.aliases.items()]
        return State(self.arrays, facts)


def feature_version_in(saved: Mapping[str, Any]) -> FeatureVersion:
    """Formats 1 and 2 of the model file, and the pickles of their time, have at most `tidies`."""
    return FeatureVersion(saved.get("features", int(bool(saved.get("tidies")))))


def sum_of_counts(left: Learned, right: Learned, max_classes: int) -> Learned:
    """Give what one model would have learned from the documents of both, with the edits of both."""
    for label in left.labels:
        if label in right.aliases:
            raise SettingsError(
                f"cannot merge: {label!r} is a class of the first model, and was renamed, merged "
                "or retired in the other. Make the same edit in both."
            )
    classes = Classes(left.labels, max_classes)
    numbers = []
    for label in right.labels:
        present = left.aliases.get(label, label)
        if present is None:
            raise SettingsError(
                f"cannot merge: the class {label!r} was retired in the first model, and not in the "
                "other. Make the same edit in both."
            )
        numbers.append(classes.add(present))
    weights = np.zeros(len(classes.labels))
    weights[: len(left.labels)] = snapshot.class_counts(left.arrays) * UNIT
    np.add.at(weights, numbers, snapshot.class_counts(right.arrays) * UNIT)
    for k, weight in enumerate(weights):
        classes.check_weight(k, weight)
    aliases = {old: left.aliases.get(new, new) for old, new in right.aliases.items()}
    aliases |= left.aliases
    aliases = {old: new for old, new in aliases.items() if old not in classes.numbers}
    arrays = snapshot.merged(left.arrays, right.arrays, numbers)
    arrays = {**arrays, **larger_evidence(left.arrays, right.arrays)}
    return Learned(classes.labels, arrays, aliases, left.feature_version)
