"""One retraining: teach a candidate what is new, judge it, and promote it in one commit."""

import logging
import threading
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

from streamborn._errors import SettingsError, SourceError, StreambornError, require
from streamborn.learning.loading import read_classifier
from streamborn.learning.scores import Scores
from streamborn.learning.stats import RunStats, Watcher
from streamborn.retrain.encoding import encoder_on
from streamborn.retrain.gate import Gate, Verdict
from streamborn.retrain.parallel import teach_on, why_not_parallel
from streamborn.retrain.undoing import refuse_losing_labels, with_refusal, without_refusal
from streamborn.runtime.loop import Loop
from streamborn.runtime.requests import serve_requests_of_stopped_job
from streamborn.runtime.status import Status
from streamborn.runtime.stores.candidate import CandidateStore
from streamborn.settings.job import Job
from streamborn.storage.requests import pending_requests
from streamborn.storage.state_folder import StateFolder
from streamborn.storage.versions import Versions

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
            refuse_losing_labels(folder.last(), {}, "use a new state folder")
        if pending_requests(folder.path):
            serve_requests_of_stopped_job(folder, job.model)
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
        self._folder, self._opened, self._last = folder, opened, folder.last()
        self._ledger_held = opened.enter_context(ExitStack())
        self._candidate = CandidateStore(job, folder, from_scratch, self._ledger_held)
        self._job = job = self._candidate.job
        validation, model = job.retrain.validation, self._candidate.processor.classifier
        self._gate = Gate(job, validation, model.multi_label) if validation else None
        self._loop: Loop | None = None

    def run(self, watch: Watcher) -> Conclusion:
        current = self._current_scores(self._gate) if self._gate else None
        positions = self._candidate.positions | self._teach(watch)
        conclusion, is_refused = self._decide(positions, current)
        self._ledger_held.close()
        if is_refused and self._last.model_number:  # now that the ledger's changes are undone
            reached = self._last._replace(positions=positions).source_positions()
            self._folder.commit(with_refusal(self._last, reached, conclusion.inputs))
        self._candidate.discard()
        return conclusion

    def _teach(self, watch: Watcher) -> dict[str, Any]:
        """Return the positions that the sources and the rejects have reached."""
        job, candidate = self._job, self._candidate
        if job.retrain.workers or job.retrain.scheduler:
            embedder = candidate.processor.classifier.embedder()
            if embedder and not embedder.is_given:
                embedder.load()  # so that only one process downloads it
                with _cluster_for(job) as cluster, embedder.using(encoder_on(cluster, embedder)):
                    return self._teach_here(watch)
            if not (reason := why_not_parallel(candidate)):
                job.check_source_may_travel()
                with _cluster_for(job) as cluster:
                    start = candidate.positions.get(candidate.source_key)
                    if splits := job.source.split(start, cluster.threads()):
                        return teach_on(cluster, splits, candidate, watch, self._opened)
                reason = "a pipe, a followed file or one that was read in mid-row cannot be split"
            _log.warning("Running serially, since %s.", reason)
        return self._teach_here(watch)

    def _teach_here(self, watch: Watcher) -> dict[str, Any]:
        job, candidate = self._job, self._candidate
        self._loop = loop = Loop(candidate, Status(), self._opened)
        loop.run(watch, stop=threading.Event())
        loop.pipeline.release_rejects()
        if loop.pipeline.stats.accepted:
            loop.pipeline.give_warnings(with_label=job.expects_inline_labels())
        return loop.sinks.flush() | loop.source_positions()

    def _decide(self, positions: dict[str, Any], current: Scores | None) -> tuple[Conclusion, bool]:
        """Commit the candidate if it deserves it. Also return whether its inputs were refused."""
        job, candidate, last = self._job, self._candidate, self._last
        stats, classifier = candidate.processor.stats, candidate.processor.classifier
        conclusion = Conclusion(stats, str(candidate.inputs), None, None, not last.model_number)
        checkpoint = without_refusal(candidate.checkpoint_at(positions))

        if candidate.has_only_rejected_labels():
            raise StreambornError("every record of [labels] was rejected; see the rejects")
        if stats.rejected and not (stats.accepted or stats.labels):
            return conclusion, True
        if not (
            stats.labelled or stats.corrected or (conclusion.is_first and job.learning.start_from)
        ):
            # Move past unlabelled records only if the job keeps them. Otherwise they stay unread,
            # to be corrected. The commit also erases the documents that have expired.
            are_kept = job.keeps_documents() and not candidate.from_scratch
            if are_kept and last.model_number and (stats.read or self._folder.has_changes()):
                self._folder.commit(checkpoint)
            elif not (stats.read or last.positions):  # to fix where "latest" is
                self._folder.commit(last._replace(positions=positions))
            return conclusion, False

        verdict = self._gate.judge(classifier, current) if self._gate else None
        if verdict and not verdict.passes:
            return conclusion._replace(verdict=verdict), not candidate.from_scratch
        if verdict:
            classifier.evidence = verdict.evidence
            checkpoint = checkpoint._replace(
                scorer=checkpoint.scorer | {"threshold": verdict.evidence}
            )
        end, extends = positions.get(candidate.source_key), candidate.base.learned > 0
        classifier.ranges.note(job.source, candidate.start, end, extends)
        (versions := Versions(self._folder)).keep_current_model()
        accuracy = verdict.candidate.accuracy() if verdict else None
        number = versions.promote(
            classifier.to_file(), checkpoint, accuracy, job.retrain.keep_versions
        )
        if self._loop:
            self._loop.commit_sources(positions)
        return conclusion._replace(version=number, verdict=verdict), False

    def _current_scores(self, gate: Gate) -> Scores | None:
        """Asked before the candidate learns, since a second load would cost much of a night."""
        if not self._last.model_number:
            return None
        current, settings = self._candidate.processor.classifier, self._job.model
        if self._candidate.model_has_changed:
            current = read_classifier(self._folder.path).with_unsaved(settings)
        return gate.score(current)[0]
