"""The model that a retraining builds. Its checkpoints are in a folder that no reader looks into."""

import hashlib
import logging
from dataclasses import asdict
from typing import Any

from streamborn.plugins import Span
from streamborn.plugins.registry import name_of
from streamborn.retrain.inputs import NewInputs
from streamborn.runtime.job import Job, position_key
from streamborn.runtime.resume import first_model, resume_model
from streamborn.runtime.tally import Tally
from streamborn.storage.learner import settings_of
from streamborn.storage.state_folder import Checkpoint, StateFolder

_log = logging.getLogger(__name__)


class Candidate:
    def __init__(self, job: Job, folder: StateFolder, from_scratch: bool) -> None:
        self._job, self._folder = job, StateFolder(folder.candidate_path)
        self.source_key, last = position_key("source", job.source), folder.last()
        self.from_scratch = from_scratch
        if from_scratch:
            self.base = last.with_source_positions({})._replace(accepted=0, learned=0, settings={})
            self.learner, self._is_altered = first_model(job), True
        else:
            self.base = last
            self.learner, self._is_altered = resume_model(job, folder, last)
        self.positions = dict(self.base.positions)
        if not self.base.accepted and (seen := self.learner.position_in(job.source)):
            stored = self.positions.get(self.source_key)
            self.positions[self.source_key] = job.source.joined([seen, stored]) if stored else seen
        self.tally, self.inputs, self.is_resumed = Tally(), NewInputs(), False
        self._start: Any = None  # where this retraining began in the source
        self._files = list(map(str, job.source.local_files()))

        # A checkpoint is good only for a retraining that would have come to the same.
        self._premises = [
            last.model_number,
            last.source_positions(),
            from_scratch,
            {
                key: value
                for key, value in settings_of(self.learner.model).items()
                if key != "threads"
            },
            job.remembered({}),
            job.keeps_documents(),
            # Only a hash, since the source's settings may hold secrets.
            hashlib.sha256(job.source.model_dump_json().encode()).hexdigest(),
        ]

    def resume(self) -> None:
        """Go on from the checkpoint of a retraining that was cut short, if there is one."""
        saved = self._folder.last()
        has_its_inputs = set(saved.settings.get("files", ())) <= set(self._files)
        if saved.settings.get("premises") != self._premises or not has_its_inputs:
            self.discard()
            return
        self.positions = saved.positions
        if saved.model_number:
            stored = self._folder.current_model().learner
            self.learner = stored.adjusted(settings_of(self.learner.model))
            self.tally = Tally(**saved.settings["counts"])
            self.inputs, self._start = (
                NewInputs(**saved.settings["inputs"]),
                saved.settings["start"],
            )
            self.is_resumed = True
            _log.info(
                "Going on after the %s records that the last try read.", f"{self.tally.read:,}"
            )

    def starts_as_current_model(self) -> bool:
        return not (self._is_altered or self.is_resumed)

    def note_start(self, position: Any) -> None:
        self._start = self._start if self.is_resumed else position

    def note_span(self, span: Span) -> None:
        self.note_start(span.start)
        self.positions[self.source_key] = span.end

    def save(self, with_model: bool) -> None:
        """The caller has flushed the rejects, and brought `positions` up to date."""
        settings = {"premises": self._premises, "files": self._files, "start": self._start}
        settings |= {"counts": self.tally.counts(), "inputs": asdict(self.inputs)}
        checkpoint = self._folder.last()._replace(settings=settings, positions=self.positions)
        self._folder.path.mkdir(exist_ok=True)
        if with_model:
            self._folder.replace_model(self.learner, checkpoint)
        else:
            self._folder.commit(checkpoint)

    def discard(self) -> None:
        self._folder.delete()

    def learned(self) -> int:
        return self.base.learned + self.tally.labelled + self.tally.corrected

    def has_labels(self) -> bool:
        return bool(self.tally.labels or self.base.settings.get("has_labels"))

    def note_range(self) -> None:
        end, name = self.positions.get(self.source_key), name_of(self._job.source)
        self.learner.note_range(name, self._start, end, extends=self.base.learned > 0)

    def checkpoint(self) -> Checkpoint:
        """Give what the state folder will hold if this model is promoted."""
        return self.base._replace(
            accepted=self.base.accepted + self.tally.accepted,
            learned=self.learned(),
            settings=self._job.settings_after(self.base, self.has_labels()),
            positions=self.positions,
        )
