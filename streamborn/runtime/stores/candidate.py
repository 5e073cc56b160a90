"""The model that a retraining builds."""

import hashlib
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from typing import Any

from streamborn._errors import StreambornError
from streamborn.estimators.editing import inherit_edits
from streamborn.estimators.models import former_in
from streamborn.learning.loading import read_classifier
from streamborn.learning.model_settings import settings_of
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.processor import ModelProcessor
from streamborn.learning.scorer import PredictionScorer
from streamborn.learning.stats import RunStats
from streamborn.plugins import Message, Reader
from streamborn.runtime.feeds import Backlog
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import FolderStore
from streamborn.runtime.stores.origins import NewInputs
from streamborn.runtime.stores.resume import resume
from streamborn.settings.job import Job, position_key
from streamborn.storage.state_folder import StateFolder
from streamborn.storage.versions import Versions

_MOST_TIME_IN_CHECKPOINTS = 0.05  # they only shorten a rerun, and no line waits for them
_log = logging.getLogger(__name__)


class CandidateStore(FolderStore):
    """Its checkpoints go to a folder that no reader looks into, and no source hears of them."""

    predicts = False

    def __init__(self, job: Job, folder: StateFolder, from_scratch: bool, held: ExitStack) -> None:
        """Leaving `held` undoes whatever changes to the ledger have not been committed."""
        self._folder, self.from_scratch = StateFolder(folder.candidate_path), from_scratch
        base = last = folder.last()
        if from_scratch:
            base = last.with_source_positions({})._replace(accepted=0, learned=0, settings={})
        job, classifier, self.model_has_changed = resume(job, folder, base)
        super().__init__(job, base, classifier, skips_learned=True)
        classifier.model.require_support("dump")
        if from_scratch and last.model_number and classifier.core:
            with suppress(StreambornError):  # a rebuild must also get past a damaged model
                inherit_edits(classifier.core, former_in(folder.current_model().state))
        self.inputs = NewInputs()
        self.start: Any = None  # where this retraining began in the source
        self._files = list(map(str, job.source.local_files()))
        # A checkpoint is good only for a retraining that would have come to the same.
        self._premises = [
            last.model_number,
            last.source_positions(),
            from_scratch,
            {key: each for key, each in settings_of(classifier.model).items() if key != "threads"},
            self.remembered_settings()
            | {"start_from": job.learning.start_from and str(job.learning.start_from)},
            job.keeps_documents(),
            # Only a hash, since the source's settings may hold secrets.
            hashlib.sha256(job.source.model_dump_json().encode()).hexdigest(),
        ]

        ledger, scorer = None, PredictionScorer(AnswerPolicy())
        if job.keeps_documents() or folder.has_ledger():
            Versions(folder).keep_current_model()  # before the ledger changes
            ledger = held.enter_context(folder.ledger())
        self.forgotten = ledger.all_forgotten() if ledger and not job.keeps_documents() else ()
        if ledger and job.keeps_documents():  # it predicts, since the ledger keeps predictions
            if from_scratch:
                ledger.clear()
            self.processor = self.joining(classifier, scorer, ledger)
        else:
            self.processor = ModelProcessor(
                classifier, scorer, predicts=False, forgotten=self.forgotten
            )
        self._go_on_from_last_try()

    def _go_on_from_last_try(self) -> None:
        saved, processor = self._folder.last(), self.processor
        has_its_inputs = set(saved.settings.get("files", ())) <= set(self._files)
        if saved.settings.get("premises") != self._premises or not has_its_inputs:
            self.discard()
            return
        self.positions = saved.positions
        if saved.model_number:
            now = processor.classifier
            stored = read_classifier(self._folder.path).adjusted(settings_of(now.model))
            now.estimator, self.model_has_changed = stored.estimator, True
            processor.stats.add(RunStats(**saved.settings["counts"]))
            self.inputs, self.start = NewInputs(**saved.settings["inputs"]), saved.settings["start"]
            self.is_new_run, self.has_accepted = False, True
            _log.info(
                "Going on after the %s records that the last try read.", f"{processor.stats.read:,}"
            )

    def open(self, role: str) -> Reader:
        source = self.job.sources()[role]
        reader = Backlog(source, self.positions.get(position_key(role, source)))
        if role == "source" and self.is_new_run:
            self.start = reader.position()
        return reader

    def note_read(self, messages: Sequence[Message]) -> None:
        self.inputs.note(messages)

    def needs_saving(self, positions: dict[str, Any], status: Status) -> bool:
        # A ledger's changes can be committed only with the promotion.
        if self.job.keeps_documents() or not self.processor.stats.accepted:
            return False
        worked = time.monotonic() - status.checkpoint_time
        is_cheap = status.checkpoint_pause <= _MOST_TIME_IN_CHECKPOINTS * worked
        return is_cheap or not self._folder.last().model_number

    def save(self, positions: dict[str, Any]) -> None:
        stats = self.processor.stats
        settings = {"premises": self._premises, "files": self._files, "start": self.start}
        settings |= {"counts": stats.counts(), "inputs": asdict(self.inputs)}
        positions = self.positions | positions
        checkpoint = self._folder.last()._replace(settings=settings, positions=positions)
        self._folder.create()
        if stats.accepted:
            self._folder.replace_model(self.processor.classifier.to_file(), checkpoint)
        else:
            self._folder.commit(checkpoint)

    def discard(self) -> None:
        self._folder.delete()
