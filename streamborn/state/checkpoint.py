"""All that a job needs to go on, beside its model file and its ledger."""

from operator import add, sub
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import astuple, replace

Positions = dict[str, Any]
"""Where each source and sink stands, by role and plugin, such as "source.file"."""

_SOURCE_KEYS = ("source.", "labels.")


class ScorerState(Struct, frozen=True, omit_defaults=True):
    """What the thresholds and the figures have seen."""

    threshold: dict[str, Any] | None = None  # the evidence
    drift: str = ""  # the errors that the drift detector was fed, as 0 and 1
    labels: list[int] = []  # checksums of the newest labels
    counted_up_to: int | None = None  # the last document whose late label has been scored


class Refusal(Struct, frozen=True):
    """Inputs that the gate has refused, or a rollback undone, for `retrain --skip` to pass."""

    start: Positions = field(name="from")
    end: Positions = field(name="to")
    inputs: str


class Tally(Struct, frozen=True, omit_defaults=True):
    """What the sources have given, and a rebuild expects of them again."""

    source_records: int = 0
    inline_labels: int = 0  # of those
    label_records: int = 0
    documents: int = 0  # the source's records that were admitted; kept labels lie among these

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(*map(sub, astuple(self), astuple(other)))

    @property
    def labels(self) -> int:
        return self.inline_labels + self.label_records


class CandidateProgress(Struct, frozen=True):
    """How far an unfinished retraining has got."""

    fixed_settings: list[Any]  # a rerun goes on from here only if it has the same
    files: list[str]
    start: Any  # where the retraining began in the source
    counts: dict[str, int]
    inputs: dict[str, Any]


class Checkpoint(Struct, frozen=True, omit_defaults=True):
    """Its row in the database has the first five fields as columns, and the rest as `settings`."""

    model_number: int = 0  # 0 before the first model file
    accepted: int = 0  # documents that were not rejected, over the job's whole life
    learned: int = 0  # labels, corrections included
    positions: Positions = {}
    scorer: ScorerState = ScorerState()

    fields: dict[str, Any] | None = None  # those that a later run must match, once it has learned
    id_field: str = "id"
    start_from: str | None = None
    has_labels: bool = False  # whether a label has ever come apart from its document
    has_left_start: bool = False  # whether a rebuild has gone on without that model
    read: Tally | None = None  # format 3 has none
    http_labels: int = 0  # those that expired under format 3, and that only the model knows
    expired_labels: int = 0  # kept labels that have passed keep_days since the last rebuild
    taken_back: int = 0  # the ledger's last turn
    generation: int = 0  # counts the changes that a rebuild beside the job cannot follow
    read_before: list[Positions] = []  # how far the sources had been read before each rollback
    previous: "Checkpoint | None" = None  # the last one with the model before, for `recover`
    refused: Refusal | None = None
    candidate: CandidateProgress | None = None  # only in a retraining's own folder

    def tally(self) -> Tally:
        """Format 3 knew only that the sources had given at least the labels that were learned."""
        if self.read is not None:
            return self.read
        return Tally(inline_labels=max(self.learned - self.http_labels, 0), documents=self.accepted)

    def in_next_generation(self) -> "Checkpoint":
        return replace(self, generation=self.generation + 1, previous=None)

    def source_positions(self) -> Positions:
        return {key: at for key, at in self.positions.items() if key.startswith(_SOURCE_KEYS)}

    def with_source_positions(self, positions: Positions) -> "Checkpoint":
        sinks = {key: at for key, at in self.positions.items() if not key.startswith(_SOURCE_KEYS)}
        return replace(self, positions=sinks | positions)

    def with_evidence(self, evidence: dict[str, Any]) -> "Checkpoint":
        return replace(self, scorer=replace(self.scorer, threshold=evidence))

    def to_row(self) -> list[Any]:
        rest = replace(self, model_number=0, accepted=0, learned=0, positions={}, previous=None)
        settings = msgspec.to_builtins(rest)
        scorer = settings.pop("scorer", {})
        if self.previous:
            settings["previous"] = self.previous.to_row()
        return [self.model_number, self.accepted, self.learned, settings, self.positions, scorer]

    @staticmethod
    def from_row(row: list[Any]) -> "Checkpoint":
        model_number, accepted, learned, settings, positions, scorer = row
        previous = settings.get("previous")
        rest = msgspec.convert(settings | {"scorer": scorer, "previous": None}, Checkpoint)
        return replace(
            rest,
            model_number=model_number,
            accepted=accepted,
            learned=learned,
            positions=positions,
            previous=Checkpoint.from_row(previous) if previous else None,
        )
