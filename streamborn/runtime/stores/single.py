"""The state of a job that has its state folder to itself."""

import logging
from contextlib import ExitStack, nullcontext
from typing import Any

from streamborn._errors import StreambornError
from streamborn.learning.classifier import Classifier
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.processor import ModelProcessor
from streamborn.learning.ranges import shared_records
from streamborn.learning.scorer import PredictionScorer
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import FolderStore, Saving
from streamborn.runtime.stores.resume import resume
from streamborn.settings.job import Job, position_key
from streamborn.storage.model_file import ModelFile, ModelFileError
from streamborn.storage.state_folder import PREVIOUS, Checkpoint, StateFolder

_LARGE_MODEL_BYTES = 8 << 20
_log = logging.getLogger(__name__)


class SingleStore(FolderStore):
    """Writes the next model file, and commits its number with the positions and the ledger."""

    def __init__(self, job: Job, folder: StateFolder, opened: ExitStack) -> None:
        self._folder, self._last = folder, (last := folder.last())
        try:
            job, classifier, self.model_has_changed = resume(job, folder, last)
        except (ModelFileError, FileNotFoundError) as error:
            if last.settings.get(PREVIOUS):
                error.add_note("`streamborn recover JOB.toml` goes on from the model before it.")
            raise
        # The stored model may hold excerpts that the job no longer wants.
        self._can_go_back = not self.model_has_changed
        super().__init__(job, last, classifier, job.learning.skip_learned)
        policy = AnswerPolicy(job.answers, classifier.evidence, renamed=classifier.present_name)
        scorer, learns = PredictionScorer(policy, last.scorer), job.learning.enabled
        if learns and not job.learning.skip_learned:
            self.recognizer = classifier.ranges.recognizer(job.source)
        self.ledger = None
        if job.keeps_documents() or folder.has_ledger():
            self.ledger = opened.enter_context(folder.ledger())
            self.processor = self.joining(classifier, scorer, self.ledger, learns=learns)
        else:
            self.processor = ModelProcessor(classifier, scorer, learns=learns)
            # Explanations are mostly Python, and a followed model may be of any type.
            self.may_overlap = not (job.answers.explain or job.learning.follow)

    def needs_saving(self, positions: dict[str, Any], status: Status) -> bool:
        stats, has_moved = (
            self.processor.stats,
            not positions.items() <= self._last.positions.items(),
        )
        # Until one record has been accepted, the settings may well be wrong. Staying at the start
        # lets a corrected job read those records again.
        if stats.rejected and not (self.has_accepted or stats.accepted):
            return False
        return bool(
            status.unsaved or has_moved or self.model_has_changed or self._folder.has_changes()
        )

    def save(self, positions: dict[str, Any]) -> dict[str, Any]:
        if (checkpoint := self._next_checkpoint(positions)).model_number > self._last.model_number:
            self._write(checkpoint, self.processor.classifier.to_file(), self._version())
        return self._commit(checkpoint)

    def save_later(self, positions: dict[str, Any]) -> Saving | None:
        is_large = self._last.model_number and self.model_bytes() >= _LARGE_MODEL_BYTES
        if not (is_large and self._has_new_model() and self.processor.classifier.core):
            return None
        checkpoint, version = self._next_checkpoint(positions), self._version()
        file = self.processor.classifier.to_file_later()
        if self.ledger:
            self.ledger.mark()

        def commit() -> dict[str, Any]:
            with self.ledger.as_marked() if self.ledger else nullcontext():
                return self._commit(checkpoint)

        return Saving(lambda: self._write(checkpoint, file(), version), commit)

    def swap(self, classifier: Classifier) -> None:
        super().swap(classifier)
        self._can_go_back = False  # reading the sources again would not repeat this change

    def _has_new_model(self) -> bool:
        return self.model_has_changed or self.learned() > self._last.learned

    def _version(self) -> dict[str, Any]:
        return {"version": self.processor.details.version}

    def _next_checkpoint(self, positions: dict[str, Any]) -> Checkpoint:
        last, number = self._last, self._last.model_number
        if self.job.labels and self.has_only_rejected_labels():
            del positions[position_key("labels", self.job.labels)]
        # Sources of other types keep their place, in case the job goes back to one.
        positions, settings = last.source_positions() | positions, dict(last.settings)
        previous = settings.pop(PREVIOUS, None)
        if self._has_new_model():
            self._note_in_model(positions[self.source_key])
            number += 1
            previous = last._replace(settings=settings) if self._can_go_back else None
        self.model_has_changed, self._can_go_back = False, True
        checkpoint = self.checkpoint_at(positions)
        settings = checkpoint.settings | ({PREVIOUS: previous} if previous else {})
        scorer = self.processor.scorer.state()
        return checkpoint._replace(model_number=number, settings=settings, scorer=scorer)

    def _commit(self, checkpoint: Checkpoint) -> dict[str, Any]:
        self._folder.commit(checkpoint)
        self._last = checkpoint
        # The model before is only for `recover`. It may hold what has been forgotten since.
        self._folder.prune(checkpoint.model_number, 2 if PREVIOUS in checkpoint.settings else 1)
        return checkpoint.positions

    def model_bytes(self) -> int:
        return self._folder.model_path(self._last.model_number).stat().st_size

    def _note_in_model(self, end: Any) -> None:
        classifier, last = self.processor.classifier, self._last
        classifier.evidence, ranges = self.processor.scorer.policy.evidence(), classifier.ranges
        if self.processor.stats.read and self.processor.learns:
            ranges.note(self.job.source, last.positions.get(self.source_key), end, last.learned > 0)
            if not last.learned:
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

    def _write(self, checkpoint: Checkpoint, file: ModelFile, more: dict[str, Any]) -> None:
        path = self._folder.model_path(checkpoint.model_number)
        try:
            whole = file._replace(provenance=file.provenance | more)
            self._folder.write_model(checkpoint.model_number, whole)
        except OSError as error:
            raise StreambornError(f"cannot write {path}: {error.strerror}") from None
