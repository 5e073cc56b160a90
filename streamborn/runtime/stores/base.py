"""What the loop needs of the place where a job keeps its state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from streamborn.learning.classifier import Classifier
from streamborn.learning.joining import JoiningProcessor
from streamborn.learning.processor import ModelProcessor
from streamborn.learning.relabelling import Retention
from streamborn.learning.scorer import PredictionScorer
from streamborn.plugins import Message, Reader, Recognizer
from streamborn.runtime.status import Status
from streamborn.runtime.stores.resume import start_of, start_positions
from streamborn.settings.job import Job, position_key
from streamborn.storage.ledger import Ledger
from streamborn.storage.state_folder import HTTP_LABELS, PREVIOUS, Checkpoint


class Saving(NamedTuple):
    """A checkpoint's two halves: the slow one for another thread, and then the commit."""

    write: Callable[[], None]
    commit: Callable[[], dict[str, Any]]


class Store(ABC):
    """Making one restores a job's state: its processor, and where its sources and sinks stood."""

    job: Job
    processor: ModelProcessor
    positions: dict[str, Any]  # at the start of this run
    has_accepted = True  # some record in an earlier run, which shows that the fields are right
    is_new_run = True  # and so begins with a checkpoint
    predicts = True
    http_labels = 0  # in the job's whole life
    may_overlap = False
    recognizer: Recognizer | None = None  # of what the job's first model has learned
    model_has_changed = False  # other than by learning a record

    def open(self, role: str) -> Reader:
        source = self.job.sources()[role]
        return source.open(self.positions.get(position_key(role, source)))

    def note_read(self, messages: Sequence[Message]) -> None:  # noqa: B027
        """Hear of each batch, before it is handled."""

    def needs_saving(self, positions: dict[str, Any], status: Status) -> bool:
        """Tell whether a checkpoint that is due is worth taking, at these source positions."""
        return True

    @abstractmethod
    def save(self, positions: dict[str, Any]) -> dict[str, Any] | None:
        """Save the state with these positions. Return those that the sources may now rely on."""

    def save_later(self, positions: dict[str, Any]) -> Saving | None:
        """Take hold of the state as it is now, if writing it is worth another thread."""
        return None

    def model_bytes(self) -> int | None:
        return None

    def swap(self, classifier: Classifier) -> None:
        self.processor.swap(classifier)
        self.job, self.model_has_changed = self.job.with_defaults(classifier.fields), True


class FolderStore(Store):
    """A store that goes on from a state folder's checkpoint, and can make the next."""

    def __init__(
        self, job: Job, base: Checkpoint, classifier: Classifier, skips_learned: bool
    ) -> None:
        self.job, self.base, self.has_accepted = job, base, base.accepted > 0
        self.positions = start_positions(job, base, classifier, skips_learned)
        self.http_labels = base.settings.get(HTTP_LABELS, 0)
        self.source_key = position_key("source", job.source)

    def joining(
        self, classifier: Classifier, scorer: PredictionScorer, ledger: Ledger, **options: Any
    ) -> JoiningProcessor:
        learning, keeps = self.job.learning, self.job.keeps_documents()
        retention = Retention(keeps, learning.dedupe, learning.keep_documents, learning.keep_days)
        return JoiningProcessor(classifier, scorer, ledger, retention, self.base.learned, **options)

    def learned(self) -> int:
        """Count the labels that the job has learned in its whole life."""
        stats = self.processor.stats
        return self.base.learned + (
            stats.labelled + stats.corrected if self.processor.learns else 0
        )

    def has_only_rejected_labels(self) -> bool:
        """If so, that source stays at its start, for a corrected job to read again."""
        return self.processor.stats.rejected_labels > 0 and not self._has_labels()

    def checkpoint_at(self, positions: dict[str, Any]) -> Checkpoint:
        """Once a job has learned, the settings that a later run must match are fixed."""
        settings = self.base.settings if self.base.learned else self.remembered_settings()
        settings = {key: each for key, each in settings.items() if key != PREVIOUS}
        settings |= {HTTP_LABELS: self.http_labels} if self.http_labels else {}
        return self.base._replace(
            accepted=self.base.accepted + self.processor.stats.accepted,
            learned=self.learned(),
            settings=settings | {"id_field": self.job.fields.id, "has_labels": self._has_labels()},
            positions=positions,
        )

    def remembered_settings(self) -> dict[str, Any]:
        return {"fields": self.job.fields.meaning(), "start_from": start_of(self.job, self.base)}

    def _has_labels(self) -> bool:
        return bool(self.processor.stats.labels or self.base.settings.get("has_labels"))
