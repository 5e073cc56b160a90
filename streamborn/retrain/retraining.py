"""One retraining: teach a candidate what is new, judge it, and promote it in one commit."""

import logging
import threading
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from streamborn._errors import SettingsError, SourceError, StreambornError, require
from streamborn.answers.scores import Scores
from streamborn.answers.stats import RunStats, Watcher
from streamborn.features.embedding import GivenVectors
from streamborn.models.loading import load_model
from streamborn.retrain.encoding import encoder_on
from streamborn.retrain.gate import Gate, Verdict
from streamborn.retrain.parallel import teach_on, why_not_parallel
from streamborn.retrain.undoing import refuse_losing_labels, with_refusal
from streamborn.runtime.commands import run_commands_of_stopped_job
from streamborn.runtime.diagnosis import give_warnings
from streamborn.runtime.loop import Loop
from streamborn.runtime.status import Status
from streamborn.runtime.stores.candidate import CandidateStore
from streamborn.settings.job import Job
from streamborn.state.folder import StateFolder
from streamborn.state.versions import Versions

if TYPE_CHECKING:
    from streamborn.retrain.cluster import Cluster

_log = logging.getLogger(__name__)


class Conclusion(NamedTuple):
    """What came of a retraining."""

    stats: RunStats
    inputs: str
    version: int | None  # if one was promoted
    verdict: Verdict | None
    is_first: bool


def retrain(job: Job, from_scratch: bool, watch: Watcher) -> Conclusion:
    if job.state.replicas or not job.learning.enabled:
        cause = "state.replicas is set" if job.state.replicas else "this job only predicts"
        raise SettingsError(f"{cause}; retrain needs a job and a state folder of its own")
    folder = StateFolder(job.state.path.expanduser())
    with folder.locked():
        if from_scratch:
            refuse_losing_labels(folder.last(), 0, "use a new state folder")
        run_commands_of_stopped_job(folder, job.model)
        try:
            with ExitStack() as opened:
                return _Retraining(job, folder, from_scratch, opened).run(watch)
        except SourceError as error:
            if job.source.local_files():  # so one was rewritten, and the candidate may hold it
                StateFolder(folder.candidate_path).delete()
                error.add_note("`retrain --from-scratch` rebuilds from what is there now.")
            raise


def _cluster_for(job: Job) -> "AbstractContextManager[Cluster]":
    require("distributed", "dask", "retrain.workers or retrain.scheduler")
    from streamborn.retrain.cluster import cluster_for

    return cluster_for(job.retrain)


class _Retraining:
    """A candidate on its way through the gate."""

    def __init__(
        self, job: Job, folder: StateFolder, from_scratch: bool, opened: ExitStack
    ) -> None:
        self._folder = folder
        self._opened = opened
        self._last = folder.last()
        self._ledger_held = opened.enter_context(ExitStack())
        self._candidate = CandidateStore(job, folder, from_scratch, self._ledger_held)
        self._job = self._candidate.job
        self._model = self._candidate.classifier.model
        validation = self._job.retrain.validation
        multi_label = self._model.learner.multi_label
        self._gate = Gate(self._job, validation, multi_label) if validation else None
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
        if not (job.retrain.workers or job.retrain.scheduler):
            return self._teach_here(watch)
        encoder = self._model.learner.encoder()
        if encoder and not isinstance(encoder, GivenVectors):
            return self._teach_with_encoding_on_cluster(watch)
        reason = why_not_parallel(candidate)
        if not reason:
            job.check_source_may_travel()
            with _cluster_for(job) as cluster:
                start = candidate.positions.get(candidate.source_key)
                splits = job.source.split(start, cluster.threads())
                if splits:
                    return teach_on(cluster, splits, candidate, watch, self._opened)
            reason = "a pipe, a followed file or one that was read in mid-row cannot be split"
        _log.warning("Running serially, since %s.", reason)
        return self._teach_here(watch)

    def _teach_with_encoding_on_cluster(self, watch: Watcher) -> dict[str, Any]:
        learner = self._model.learner
        loaded = learner.load_encoder()  # here, so that only one process downloads it
        encoder = learner.encoder()  # with the options that loading has settled
        assert loaded
        assert encoder
        with _cluster_for(self._job) as cluster:
            learner.use_encoder(encoder_on(cluster, encoder, loaded.fingerprint))
            try:
                return self._teach_here(watch)
            finally:
                learner.use_encoder(None)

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
        if stats.rejected and not (stats.accepted or stats.labels):
            return conclusion, True
        starts_from_a_model = conclusion.is_first and job.learning.start_from
        if not (stats.labelled or stats.corrected or starts_from_a_model):
            # Move past unlabelled records only if the job keeps them. Otherwise they stay unread,
            # to be corrected. The commit also erases the documents that have expired.
            are_kept = job.keeps_documents() and not candidate.from_scratch
            if are_kept and last.model_number and (stats.read or self._folder.has_changes()):
                self._folder.commit(checkpoint)
            elif not (stats.read or last.positions):  # to fix where "latest" is
                self._folder.commit(replace(last, positions=positions))
            return conclusion, False

        verdict = self._gate.judge(model, current) if self._gate else None
        if verdict and not verdict.passes:
            return conclusion._replace(verdict=verdict), not candidate.from_scratch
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
        current = self._model
        if self._candidate.is_another_model:
            current = load_model(self._folder.path).with_unsaved(self._job.model)
        return gate.score(current)[0]
