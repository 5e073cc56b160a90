"""The state of a job that has its state folder to itself."""

import logging
from contextlib import ExitStack
from typing import Any

from streamborn._errors import StreambornError
from streamborn.learning.policy import AnswerPolicy
from streamborn.learning.processor import ModelProcessor
from streamborn.learning.ranges import shared_records
from streamborn.learning.scorer import PredictionScorer
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import FolderStore
from streamborn.runtime.stores.resume import resume
from streamborn.settings.job import Job, position_key
from streamborn.storage.model_file import write_model
from streamborn.storage.state_folder import StateFolder

_log = logging.getLogger(__name__)


class SingleStore(FolderStore):
    """Writes the next model file, and commits its number with the positions and the ledger."""

    def __init__(self, job: Job, folder: StateFolder, opened: ExitStack) -> None:
        self._folder, self._last = folder, (last := folder.last())
        job, classifier, self.model_has_changed = resume(job, folder, last)
        super().__init__(job, last, classifier, job.learning.skip_learned)
        policy = AnswerPolicy(job.answers, classifier.evidence, renamed=classifier.present_name)
        scorer, learns = PredictionScorer(policy, last.scorer), job.learning.enabled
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
        last, number = self._last, self._last.model_number
        if self.job.labels and self.has_only_rejected_labels():
            del positions[position_key("labels", self.job.labels)]
        # Sources of other types keep their place, in case the job goes back to one.
        positions = last.source_positions() | positions
        if self.model_has_changed or self.learned() > last.learned:
            self._write_model(number := number + 1, positions[self.source_key])
        scorer = self.processor.scorer.state()
        self._last = self.checkpoint_at(positions)._replace(model_number=number, scorer=scorer)
        self._folder.commit(self._last)
        self.model_has_changed = False
        self._folder.prune(number)
        return positions

    def model_bytes(self) -> int:
        return self._folder.model_path(self._last.model_number).stat().st_size

    def _write_model(self, number: int, end: Any) -> None:
        classifier, last, path = (
            self.processor.classifier,
            self._last,
            self._folder.model_path(number),
        )
        classifier.evidence, ranges = self.processor.scorer.policy.evidence(), classifier.ranges
        if self.processor.stats.read and self.processor.learns:
            ranges.note(self.job.source, last.positions.get(self.source_key), end, last.learned > 0)
            if not last.learned and (shared := shared_records(ranges[:-1], ranges[-1:])):
                _log.warning(
                    "The model from learning.start_from had already learned %s, so it counts them "
                    "twice. To skip them, set learning.skip_learned = true, in a new state folder.",
                    shared,
                )
        try:
            file, version = classifier.to_file(), self.processor.details.version
            write_model(path, file._replace(provenance=file.provenance | {"version": version}))
        except OSError as error:
            raise StreambornError(f"cannot write {path}: {error.strerror}") from None
