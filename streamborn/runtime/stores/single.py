"""The state of a job that has its state folder to itself."""

import logging
from contextlib import ExitStack, closing
from typing import Any

from msgspec.structs import replace

from streamborn._errors import StreambornError
from streamborn.answers.classifier import Classifier
from streamborn.answers.stats import TeacherStats
from streamborn.models.ranges import shared_records
from streamborn.models.trained import TrainedModel
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import FolderStore, Saving
from streamborn.runtime.stores.resume import resume
from streamborn.settings.job import Job, position_key
from streamborn.state.calls import Calls
from streamborn.state.checkpoint import Checkpoint, Positions
from streamborn.state.folder import StateFolder
from streamborn.state.model_file import ModelFile, ModelFileError
from streamborn.teaching.caller import Caller
from streamborn.teaching.stage import Teaching

_LARGE_MODEL_BYTES = 8 << 20

_log = logging.getLogger(__name__)


class SingleStore(FolderStore):
    """Writes the next model file, and commits its number with the positions and the ledger."""

    def __init__(
        self, job: Job, folder: StateFolder, opened: ExitStack, may_call: bool = True
    ) -> None:
        """Unless it `may_call` its teacher, it has only the replies from before a kill."""
        last = folder.last()
        try:
            job, model, is_new_model = resume(job, folder, last)
        except (ModelFileError, FileNotFoundError) as error:
            if last.previous:
                error.add_note("`streamborn recover JOB.toml` goes on from the model before it.")
            raise
        super().__init__(job, last, model, job.learning.skip_learned)
        self._folder = folder
        self._last = last
        self._can_go_back = not is_new_model  # the stored one may hold unwanted excerpts

        learns = job.learning.enabled
        self.classifier = Classifier(model, job.answers, learns=learns, saved=last.scorer)
        self.classifier.model_has_changed = is_new_model
        if learns and not job.learning.skip_learned:
            self.recognizer = model.ranges.recognizer(job.source)
        if job.keeps_documents() or folder.has_ledger():
            self.keep_documents_in(opened.enter_context(folder.ledger()))
        else:  # explanations are mostly Python, and a followed model may be of any type
            self.may_overlap = not (job.answers.explain or job.learning.follow)
        if job.teacher and self.joiner:
            stats = self.classifier.stats.teacher = TeacherStats()
            calls = opened.enter_context(closing(Calls(folder.path)))
            caller = Caller(job.teacher, calls, stats, opened) if may_call else None
            self.teaching = Teaching(self.joiner, job.teacher, calls, caller, stats)

    def needs_saving(self, positions: Positions, status: Status) -> bool:
        stats = self.classifier.stats
        # Until one record has been accepted, the settings may well be wrong. Staying at the start
        # lets a corrected job read those records again.
        if stats.rejected and not (self.has_accepted or stats.accepted):
            return False
        has_moved = not positions.items() <= self._last.positions.items()
        has_changed = self.classifier.model_has_changed or self._folder.has_changes()
        return status.unsaved > 0 or has_moved or has_changed

    def save(self, positions: Positions) -> Positions:
        has_new_model = self._has_new_model()
        checkpoint = self._next_checkpoint(positions)
        if has_new_model:
            self._write(
                checkpoint, self.classifier.model.to_file(), self.classifier.details.version
            )
        return self._commit(checkpoint)

    def save_later(self, positions: Positions) -> Saving | None:
        is_large = self._last.model_number and self.model_bytes() >= _LARGE_MODEL_BYTES
        if not (is_large and self._has_new_model()):
            return None
        model = self.classifier.model
        dump = model.learner.dump_later()
        if not dump:
            return None
        checkpoint = self._next_checkpoint(positions)
        file_of = model.file_maker()
        version = self.classifier.details.version
        ledger = self.joiner.ledger if self.joiner else None
        if ledger:
            ledger.mark()

        def write() -> None:
            self._write(checkpoint, file_of(dump()), version)

        def commit() -> Positions:
            if not ledger:
                return self._commit(checkpoint)
            with ledger.as_marked():
                return self._commit(checkpoint)

        return Saving(write, commit)

    def swap(self, model: TrainedModel) -> None:
        super().swap(model)
        if self.teaching:
            self.teaching.count_documents()
        self._can_go_back = False  # reading the sources again would not repeat this change
        self.base = self.base.in_next_generation()

    def go_on_from(self, promoted: Checkpoint) -> None:
        """Hear that the model which was just swapped in has been committed, by a rebuild."""
        self._last = promoted
        self._can_go_back = True
        self.classifier.model_has_changed = False
        self.base = replace(
            promoted,
            accepted=self.base.accepted,
            learned=self.base.learned,
            expired_labels=promoted.expired_labels - self.expired_in_run(),
            read=promoted.tally() - self.tally_of_run(),
        )

    def model_bytes(self) -> int:
        return self._folder.model_path(self._last.model_number).stat().st_size

    def _has_new_model(self) -> bool:
        return self.classifier.model_has_changed or self.learned() > self._last.learned

    def _next_checkpoint(self, positions: Positions) -> Checkpoint:
        last = self._last
        if self.teaching:
            self.teaching.note_checkpoint_begun()
        if self.job.labels and self.has_only_rejected_labels():
            del positions[position_key("labels", self.job.labels)]
        # Sources of other types keep their place, in case the job goes back to one.
        positions = last.source_positions() | positions
        number = last.model_number
        previous = last.previous
        if self._has_new_model():
            self._note_in_model(positions[self.source_key])
            number += 1
            previous = replace(last, previous=None) if self._can_go_back else None
        self.classifier.model_has_changed = False
        self._can_go_back = True
        scorer = self.classifier.scorer.state()
        checkpoint = self.checkpoint_at(positions)
        return replace(checkpoint, model_number=number, previous=previous, scorer=scorer)

    def _commit(self, checkpoint: Checkpoint) -> Positions:
        self._folder.commit(checkpoint)
        self._last = checkpoint
        if self.teaching:
            self.teaching.note_checkpoint_saved()
        # The model before is only for `recover`. It may hold what has been forgotten since.
        self._folder.prune(checkpoint.model_number, keep=2 if checkpoint.previous else 1)
        return checkpoint.positions

    def _note_in_model(self, end: Any) -> None:
        classifier = self.classifier
        model = classifier.model
        last = self._last
        model.evidence = classifier.scorer.policy.evidence()
        if not (classifier.stats.read and classifier.learns):
            return
        start = last.positions.get(self.source_key)
        model.ranges.note(self.job.source, start, end, extends=last.learned > 0)
        if not last.learned:
            ranges = model.ranges.ranges
            self._warn_of_learning_twice(shared_records(ranges[:-1], ranges[-1:]))

    def _warn_of_learning_twice(self, shared: str | None) -> None:
        if shared and not self.recognizer:
            _log.warning(
                "The model from learning.start_from had already read %s, and may now count them "
                "twice. To skip them, set learning.skip_learned = true, in a new state folder.",
                shared,
            )
        elif shared and self.job.labels:
            _log.warning(
                "The model from learning.start_from had already read %s. If it also had their late "
                "labels, those now count twice; then leave out start_from.",
                shared,
            )

    def _write(
        self, checkpoint: Checkpoint, file: ModelFile, version: tuple[str, int] | None
    ) -> None:
        file = file._replace(provenance=file.provenance | {"version": version})
        try:
            self._folder.write_model(checkpoint.model_number, file)
        except OSError as error:
            path = self._folder.model_path(checkpoint.model_number)
            raise StreambornError(f"cannot write {path}: {error.strerror}") from None
