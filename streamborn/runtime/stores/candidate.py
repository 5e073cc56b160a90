"""The model that a retraining builds."""

import hashlib
import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn.answers.classifier import Classifier
from streamborn.answers.stats import RunStats
from streamborn.models.loading import load_model
from streamborn.models.settings import settings_of
from streamborn.models.trained import TrainedModel
from streamborn.plugins import Capability, Message, Reader
from streamborn.runtime.sources import Backlog
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import FolderStore
from streamborn.runtime.stores.origins import NewInputs
from streamborn.runtime.stores.resume import resume
from streamborn.settings.job import Job, position_key
from streamborn.state.checkpoint import CandidateProgress, Checkpoint, Positions, Tally
from streamborn.state.folder import StateFolder
from streamborn.state.ledger import Ledger
from streamborn.state.versions import Versions

_MOST_TIME_IN_CHECKPOINTS = 0.05  # they only shorten a rerun, and no line waits for them
_log = logging.getLogger(__name__)


class Rebuilt(NamedTuple):
    """A new model that a retraining is to go on from, in place of the job's own."""

    model: TrainedModel
    base: Checkpoint  # whose positions say what it has read
    update: Callable[[Ledger], None]  # makes the job's ledger agree with it
    has_learned: bool
    check: Callable[[Tally], None]  # raises if the retraining has read too little


class CandidateStore(FolderStore):
    """Its checkpoints go to a folder that no reader looks into, and no source hears of them."""

    predicts = False

    def __init__(
        self, job: Job, folder: StateFolder, rebuilt: Rebuilt | None, held: ExitStack
    ) -> None:
        """Leaving `held` undoes whatever changes to the ledger have not been committed."""
        self._folder = StateFolder(folder.candidate_path)
        from_scratch = rebuilt is not None
        last = folder.last()
        if rebuilt:
            base = rebuilt.base
            model = rebuilt.model
            self.is_another_model = True
        else:
            base = last
            job, model, self.is_another_model = resume(job, folder, last)
        super().__init__(job, base, model, skips_learned=True)
        model.plugin.require_support(Capability.SAVE)
        self.inputs = NewInputs()
        self.start: Any = None  # where this retraining began in the source
        self._files = list(map(str, job.source.local_files()))
        # A checkpoint is good only for a retraining that would have come to the same.
        self._fixed_settings = [
            last.model_number,
            last.source_positions(),
            from_scratch,
            {key: each for key, each in settings_of(model.plugin).items() if key != "threads"},
            job.fields.model_dump(mode="json"),
            job.learning.start_from and str(job.learning.start_from),
            job.keeps_documents(),
            # Only a hash, since the source's settings may hold secrets.
            hashlib.sha256(job.source.model_dump_json().encode()).hexdigest(),
        ]

        ledger = None
        if job.keeps_documents() or folder.has_ledger():
            Versions(folder).keep_current_model()  # before the ledger changes
            ledger = held.enter_context(folder.ledger())
        if ledger and rebuilt:
            rebuilt.update(ledger)
        self.forgotten: Collection[str] = ()
        if ledger and job.keeps_documents():  # it predicts, since the ledger keeps predictions
            self.classifier = Classifier(model)
            self.keep_documents_in(ledger)
        else:
            self.forgotten = frozenset(folder.forgotten_ids())
            self.classifier = Classifier(model, predicts=from_scratch, forgotten=self.forgotten)
        self._go_on_from_last_try()

    def _go_on_from_last_try(self) -> None:
        saved = self._folder.last()
        progress = saved.candidate
        is_the_same = progress and progress.fixed_settings == self._fixed_settings
        if not (progress and is_the_same and set(progress.files) <= set(self._files)):
            self.discard()
            return
        self.positions = saved.positions
        if not saved.model_number:
            return
        model = self.classifier.model
        stats = self.classifier.stats
        stored = load_model(self._folder.path).adjusted(settings_of(model.plugin))
        model.replace_estimator(stored.estimator)
        model.comma_lead = stored.comma_lead
        stats.add(RunStats(**progress.counts))  # type: ignore[arg-type]
        self.is_another_model = True
        self.inputs = NewInputs(**progress.inputs)
        self.start = progress.start
        self.is_new_run = False
        self.has_accepted = True
        _log.info("Going on after the %s records that the last try read.", f"{stats.read:,}")

    def open(self, role: str) -> Reader:
        source = self.job.sources()[role]
        reader = Backlog(source, self.positions.get(position_key(role, source)))
        if role == "source" and self.is_new_run:
            self.start = reader.position()
        return reader

    def note_read(self, messages: Sequence[Message]) -> None:
        self.inputs.note(messages)

    def needs_saving(self, positions: Positions, status: Status) -> bool:
        # A ledger's changes can be committed only with the promotion.
        if self.job.keeps_documents() or not self.classifier.stats.accepted:
            return False
        worked = time.monotonic() - status.checkpoint_time
        is_cheap = status.checkpoint_pause <= _MOST_TIME_IN_CHECKPOINTS * worked
        return is_cheap or not self._folder.last().model_number

    def save(self, positions: Positions) -> None:
        stats = self.classifier.stats
        progress = CandidateProgress(
            self._fixed_settings, self._files, self.start, stats.counts(), asdict(self.inputs)
        )
        positions = self.positions | positions
        checkpoint = replace(self._folder.last(), candidate=progress, positions=positions)
        self._folder.create()
        if stats.accepted:
            self._folder.replace_model(self.classifier.model.to_file(), checkpoint)
        else:
            self._folder.commit(checkpoint)

    def discard(self) -> None:
        self._folder.delete()
