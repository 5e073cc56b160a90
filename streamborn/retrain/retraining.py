"""One retraining: teach a candidate what is new, judge it, and promote it in one commit."""

import logging
import threading
from contextlib import ExitStack
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn._errors import SettingsError, SourceError, StreambornError
from streamborn.answers.scores import Scores
from streamborn.answers.stats import RunStats, Watcher
from streamborn.models.loading import load_model
from streamborn.models.trained import TrainedModel
from streamborn.retrain.encoding import encoding_on_cluster, open_cluster
from streamborn.retrain.gate import Gate, Verdict
from streamborn.retrain.parallel import teach_on, why_not_parallel
from streamborn.retrain.undoing import with_refusal
from streamborn.runtime.commands import run_commands_of_stopped_job
from streamborn.runtime.diagnosis import give_warnings
from streamborn.runtime.loop import Loop
from streamborn.runtime.status import Status
from streamborn.runtime.stores.candidate import CandidateStore, Rebuilt
from streamborn.settings.job import Job
from streamborn.settings.saved import save_settings
from streamborn.state.folder import StateFolder
from streamborn.state.model_file import ModelFileError
from streamborn.state.versions import Versions

_log = logging.getLogger(__name__)


class Conclusion(NamedTuple):
    """What came of a retraining."""

    stats: RunStats
    inputs: str
    version: int | None  # if one was promoted
    verdict: Verdict | None
    is_first: bool


def retrain(job: Job, watch: Watcher) -> Conclusion:
    folder = folder_to_retrain(job)
    with folder.locked():
        run_commands_of_stopped_job(folder, job.model)
        return teach_and_judge(job, folder, None, watch)


def folder_to_retrain(job: Job) -> StateFolder:
    if job.state.replicas or not job.learning.enabled:
        cause = "state.replicas is set" if job.state.replicas else "this job only predicts"
        raise SettingsError(f"{cause}; retrain needs a job and a state folder of its own")
    return StateFolder(job.state.path.expanduser())


def current_model(job: Job, folder: StateFolder) -> TrainedModel | None:
    """Give None if there is none yet, or if it is damaged, which a rebuild must get past."""
    if not folder.last().model_number:
        return None
    try:
        return load_model(folder.path).with_unsaved(job.model)
    except (ModelFileError, FileNotFoundError):
        return None


def teach_and_judge(
    job: Job, folder: StateFolder, rebuilt: Rebuilt | None, watch: Watcher
) -> Conclusion:
    """The caller holds the folder's lock."""
    try:
        with ExitStack() as opened:
            conclusion = _Retraining(job, folder, rebuilt, opened).run(watch)
    except SourceError as error:
        if job.source.local_files():  # so one was rewritten, and the candidate may hold it
            StateFolder(folder.candidate_path).delete()
            error.add_note("`retrain --from-scratch` rebuilds from what is there now.")
        raise
    if conclusion.version:
        save_settings(folder, job.tables_to_save())
    return conclusion


class _Retraining:
    """A candidate on its way through the gate."""

    def __init__(
        self, job: Job, folder: StateFolder, rebuilt: Rebuilt | None, opened: ExitStack
    ) -> None:
        self._rebuilt = rebuilt
        self._folder = folder
        self._opened = opened
        self._last = folder.last()
        self._ledger_held = opened.enter_context(ExitStack())
        self._candidate = CandidateStore(job, folder, rebuilt, self._ledger_held)
        self._job = self._candidate.job
        self._model = self._candidate.classifier.model
        validation = self._job.retrain.validation
        self._gate = Gate(self._job, validation, self._model.learner) if validation else None
        self._loop: Loop | None = None

    def run(self, watch: Watcher) -> Conclusion:
        current = self._current_scores(self._gate) if self._gate else None
        positions = self._candidate.positions | self._teach(watch)
        conclusion, is_refused = self._decide(positions, current)
        self._ledger_held.close()
        if is_refused and self._last.model_number:  # now that the ledger's changes are undone
            reached = replace(self._last, positions=positions).source_positions()
            self._folder.commit(with_refusal(self._last, reached, conclusion.inputs))
        self._candidate.discard()
        return conclusion

    def _teach(self, watch: Watcher) -> dict[str, Any]:
        """Return the positions that the sources and the rejects have reached."""
        job = self._job
        candidate = self._candidate
        if not job.retrain.has_cluster():
            return self._teach_here(watch)
        with encoding_on_cluster(job, self._model.learner) as is_encoding:
            if is_encoding:
                return self._teach_here(watch)
        reason = why_not_parallel(candidate)
        if not reason:
            job.check_source_may_travel()
            with open_cluster(job) as cluster:
                start = candidate.positions.get(candidate.source_key)
                splits = job.source.split(start, cluster.threads())
                if splits:
                    return teach_on(cluster, splits, candidate, watch, self._opened)
            reason = "a pipe, a followed file or one that was read in mid-row cannot be split"
        _log.warning("Running serially, since %s.", reason)
        return self._teach_here(watch)

    def _teach_here(self, watch: Watcher) -> dict[str, Any]:
        loop = Loop(self._candidate, Status(), self._opened)
        self._loop = loop
        loop.run(watch, stop=threading.Event())
        loop.release_rejects()
        if loop.pipeline.stats.accepted:
            give_warnings(loop.pipeline, with_label=self._job.expects_inline_labels())
        return loop.sinks.flush() | loop.source_positions()

    def _decide(self, positions: dict[str, Any], current: Scores | None) -> tuple[Conclusion, bool]:
        """Commit the candidate if it deserves it. Also return whether its inputs were refused."""
        job = self._job
        candidate = self._candidate
        last = self._last
        stats = candidate.classifier.stats
        model = self._model
        conclusion = Conclusion(stats, str(candidate.inputs), None, None, not last.model_number)
        checkpoint = replace(candidate.checkpoint_at(positions), refused=None)

        if candidate.has_only_rejected_labels():
            raise StreambornError("every record of [labels] was rejected; see the rejects")
        rebuilt = self._rebuilt
        has_learned = bool(rebuilt and rebuilt.has_learned)
        if stats.rejected and not (stats.accepted or stats.labels or has_learned):
            return conclusion, True
        if rebuilt:
            rebuilt.check(stats.tally())
        starts_from_a_model = conclusion.is_first and job.learning.start_from
        if not (stats.labelled or stats.corrected or starts_from_a_model or has_learned):
            # Move past unlabelled records only if the job keeps them. Otherwise they stay unread,
            # to be corrected. The commit also erases the documents that have expired.
            are_kept = job.keeps_documents() and not rebuilt
            if are_kept and last.model_number and (stats.read or self._folder.has_changes()):
                self._folder.commit(checkpoint)
            elif not (stats.read or last.positions):  # to fix where "latest" is
                self._folder.commit(replace(last, positions=positions))
            return conclusion, False

        verdict = self._gate.judge(model, current) if self._gate else None
        if verdict and not verdict.passes:
            return conclusion._replace(verdict=verdict), not rebuilt
        if verdict:
            model.evidence = verdict.evidence
            checkpoint = checkpoint.with_evidence(verdict.evidence)
        end = positions.get(candidate.source_key)
        extends = candidate.base.learned > 0
        model.ranges.note(job.source, candidate.start, end, extends)
        versions = Versions(self._folder)
        versions.keep_current_model()
        accuracy = verdict.candidate.accuracy() if verdict else None
        number = versions.promote(model.to_file(), checkpoint, accuracy, job.retrain.keep_versions)
        if self._loop:
            self._loop.commit_sources(positions)
        return conclusion._replace(version=number, verdict=verdict), False

    def _current_scores(self, gate: Gate) -> Scores | None:
        """Asked before the candidate learns, since a second load would cost much of a night."""
        if not self._last.model_number:
            return None
        current: TrainedModel | None = self._model
        if self._candidate.is_another_model:
            current = current_model(self._job, self._folder)
        if current is None:
            return None
        return gate.score(current)[0]
