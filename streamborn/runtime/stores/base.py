"""What the loop needs of the place where a job keeps its state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.documents.document import Kind
from streamborn.documents.stage import Stage
from streamborn.labels.joiner import Joiner
from streamborn.labels.retention import Retention
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Message, Reader, Recognizer
from streamborn.runtime.history import recognizers
from streamborn.runtime.status import Status
from streamborn.runtime.stores.resume import start_of, start_positions
from streamborn.settings.job import Job, position_key
from streamborn.state.checkpoint import Checkpoint, Positions, Tally
from streamborn.state.ledger import Ledger
from streamborn.teaching.stage import Teaching


class Saving(NamedTuple):
    """A checkpoint's two halves: the slow one for another thread, and then the commit."""

    write: Callable[[], None]
    commit: Callable[[], Positions]


class Store(ABC):
    """Making one restores a job's state: its stages, and where its sources and sinks stood."""

    job: Job
    classifier: Classifier
    joiner: Joiner | None = None  # if the job keeps documents
    teaching: Teaching | None = None  # if it has a teacher
    positions: Positions  # at the start of this run
    has_accepted = True  # some record in an earlier run, which shows that the fields are right
    is_new_run = True  # and so begins with a checkpoint
    predicts = True
    may_overlap = False
    recognizer: Recognizer | None = None  # of what the job's first model has learned

    def stage(self) -> Stage:
        """Give what the pipeline is to hand its documents to."""
        return self.teaching or self.joiner or self.classifier

    @property
    def takes_labels(self) -> bool:
        return self.joiner is not None and self.classifier.learns

    def open(self, role: str) -> Reader:
        source = self.job.sources()[role]
        return source.open(self.positions.get(position_key(role, source)))

    def note_read(self, messages: Sequence[Message]) -> None:  # noqa: B027
        """Hear of each batch, before it is handled."""

    def needs_saving(self, positions: Positions, status: Status) -> bool:
        """Tell whether a checkpoint that is due is worth taking, at these source positions."""
        return True

    @abstractmethod
    def save(self, positions: Positions) -> Positions | None:
        """Save the state with these positions. Return those that the sources may now rely on."""

    def save_later(self, positions: Positions) -> Saving | None:
        """Take hold of the state as it is now, if writing it is worth another thread."""
        return None

    def model_bytes(self) -> int | None:
        return None

    def swap(self, model: TrainedModel) -> None:
        self.classifier.swap(model)
        self.job = self.job.with_defaults(model.fields)


def retention_of(job: Job) -> Retention:
    learning = job.learning
    return Retention(
        job.keeps_documents(),
        learning.dedupe,
        learning.keep_documents,
        learning.keep_days,
        job.retention_is_promised(),
        learning.prefer_answers,
    )


class FolderStore(Store):
    """A store that goes on from a state folder's checkpoint, and can make the next."""

    def __init__(
        self, job: Job, base: Checkpoint, model: TrainedModel, skips_learned: bool
    ) -> None:
        self.job = job
        self.base = base
        self.has_accepted = base.accepted > 0
        self.positions = start_positions(job, base, model, skips_learned)
        self.source_key = position_key("source", job.source)

    def keep_documents_in(self, ledger: Ledger) -> None:
        base = self.base
        retention = retention_of(self.job)
        documents = base.tally().documents
        self.joiner = Joiner(self.classifier, ledger, retention, base.learned, documents)
        self.joiner.read_before = recognizers(self.job, base.read_before)

    def expired_in_run(self) -> int:
        return self.joiner.ledger.kept_labels.expired if self.joiner else 0

    def tally_of_run(self) -> Tally:
        """Count what the sources have given, and what only they could give a rebuild."""
        tally = self.classifier.stats.tally()
        piped = self.joiner.keeper.unrepeatable if self.joiner else set()
        if Kind.DOCUMENT in piped or not self.classifier.learns:
            tally = replace(tally, source_records=0, inline_labels=0)
        if (
            Kind.LATE_LABEL in piped
            or not self.classifier.learns
            or self.has_only_rejected_labels()
        ):
            tally = replace(tally, label_records=0)
        return tally

    def learned(self) -> int:
        """Count the labels that the job has learned in its whole life."""
        if not self.classifier.learns:
            return self.base.learned
        stats = self.classifier.stats
        return self.base.learned + stats.labelled + stats.corrected

    def has_only_rejected_labels(self) -> bool:
        """If so, that source stays at its start, for a corrected job to read again."""
        return self.classifier.stats.rejected_labels > 0 and not self._has_labels()

    def checkpoint_at(self, positions: Positions) -> Checkpoint:
        base = self.base
        if not base.learned:  # after that, the settings that a later run must match are fixed
            start_from = start_of(self.job, base)
            base = replace(
                base, fields=self.job.fields.meaning(), start_from=start_from, refused=None
            )
        return replace(
            base,
            accepted=base.accepted + self.classifier.stats.accepted,
            learned=self.learned(),
            positions=positions,
            id_field=self.job.fields.id,
            has_labels=self._has_labels(),
            read=base.tally() + self.tally_of_run(),
            expired_labels=base.expired_labels + self.expired_in_run(),
            taken_back=self.joiner.ledger.last_turn if self.joiner else base.taken_back,
            previous=None,
        )

    def _has_labels(self) -> bool:
        return self.classifier.stats.labels > 0 or self.base.has_labels
