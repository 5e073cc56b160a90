"""A change to a model's classes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from streamborn.documents.answers import Ranked, ranked
from streamborn.documents.labels import label_set, members
from streamborn.plugins import Prediction


class ClassEdit(NamedTuple):
    """The `old` classes become the `new` one or, if they are retired, none."""

    verb: Literal["rename", "merge", "retire"]
    old: Sequence[str]
    new: str | None

    def of_label(self, label: str | None) -> str | None:
        return label_set(self.new or "" if name in self.old else name for name in members(label))

    def of_prediction(self, prediction: Prediction) -> Prediction:
        edited = prediction._replace(label=self.of_label(prediction.label) or prediction.label)
        if not isinstance(prediction, Ranked):
            return edited
        shares: dict[str, float] = {}
        for name, share in prediction.probabilities.items():
            name = self.of_label(name) or name
            shares[name] = min(shares.get(name, 0) + share, 1.0)
        return ranked(edited, shares, prediction.is_set)
