"""The `[answers]` table, and the audit that it asks for."""

import hashlib
from typing import Self

from pydantic import Field, model_validator

from streamborn.plugins import Options, Prediction

USUAL_AUDIT = 0.1
USUAL_UNKNOWN = 0.02
_ASKS_BELOW = 0.55  # as a probability, in a job with a teacher
WITHHELD = ("unsure", "unknown")  # the reasons for which a job holds a guess back


class ClassTargets(Options):
    """An `[answers.classes.NAME]` table."""

    target_precision: float | None = Field(default=None, gt=0, lt=1)
    target_recall: float | None = Field(default=None, gt=0, lt=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.target_precision or self.target_recall):
            raise ValueError("give target_precision or target_recall")
        return self


class Answers(Options):
    """The `[answers]` table."""

    target_precision: float | None = Field(default=None, gt=0, lt=1)
    min_probability: float = Field(default=0, ge=0, le=1)
    classes: dict[str, ClassTargets] = Field(default_factory=dict)
    unknown: float | None = Field(default=None, ge=0, le=0.5)
    top: int = Field(default=0, ge=0, le=2**31)
    explain: int = Field(default=0, ge=0)
    examples: bool = False
    model_version: bool = False
    audit: float | None = Field(default=None, ge=0, le=1)  # a job settles it, unless it is set
    fair_labels: bool = False
    _is_reviewed: bool = False
    _has_teacher: bool = False

    @property
    def audited_share(self) -> float:
        return self.audit or 0

    @property
    def may_abstain(self) -> bool:
        has_threshold = self.target_precision or self.min_probability or self.classes
        return bool(has_threshold or self._has_teacher)

    @property
    def has_teacher(self) -> bool:
        return self._has_teacher

    @property
    def own_threshold(self) -> float:
        """Give the probability that a whole answer needs, if only a teacher calls for one."""
        is_set = self.target_precision or self.min_probability
        return _ASKS_BELOW if self._has_teacher and not is_set else 0

    @property
    def unknown_share(self) -> float:
        """Unless it is set, it is on wherever there is a threshold, or a person to ask."""
        if self.unknown is not None:
            return self.unknown
        return USUAL_UNKNOWN if self.may_abstain or self._is_reviewed else 0

    def reviewed(self) -> Self:
        answers = self.model_copy()
        answers._is_reviewed = True
        return answers

    def with_teacher(self) -> Self:
        answers = self.model_copy()
        answers._has_teacher = True
        return answers


def hash_fraction(id_: object) -> float:
    """Give each id its own number from 0 to 1, which is the same in every run."""
    digest = hashlib.blake2b(str(id_).encode(errors="surrogatepass"), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def is_audited(id_: object, share: float) -> bool:
    return share > 0 and hash_fraction(id_) < share


def weight_of(id_: object, prediction: Prediction, audit: float) -> float:
    """Say for how many documents a late label stands. An answer's counts only if it was audited,
    since people are likelier to label the wrong ones."""
    if prediction.reason or not audit:
        return 1.0
    return 1 / audit if is_audited(id_, audit) else 0.0
