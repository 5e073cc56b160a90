"""One retraining: teach a candidate what is new, judge it, and promote it in one commit."""

import logging
from contextlib import ExitStack
from typing import NamedTuple

from streamborn._errors import SettingsError, SourceError, StreambornError
from streamborn._extras import require
from streamborn.evaluation.scores import Scores
from streamborn.retrain.candidate import Candidate
from streamborn.retrain.gate import Gate, Verdict
from streamborn.retrain.lessons import Rejects
from streamborn.retrain.parallel import teach_on, why_not_parallel
from streamborn.retrain.serial import teach_here
from streamborn.retrain.undoing import with_refusal, without_refusal
from streamborn.runtime.feeds import Feeds
from streamborn.runtime.forgetting import serve_requests_of_stopped_job
from streamborn.runtime.job import Job
from streamborn.runtime.outputs import refuse_loops
from streamborn.runtime.tally import Tally, Watcher
from streamborn.storage.ledger import Ledger
from streamborn.storage.requests import pending_requests
from streamborn.storage.state_folder import StateFolder
from streamborn.storage.versions import Versions

_log = logging.getLogger(__name__)


class Result(NamedTuple):
    tally: Tally
    inputs: str
    version: int | None  # if one was promoted
    verdict: Verdict | None
    is_first: bool


def retrain(job: Job, from_scratch: bool, watch: Watcher) -> Result:
    if job.state.replicas or not job.learning.enabled:
        cause = "state.replicas is set" if job.state.replicas else "this job only predicts"
        raise SettingsError(f"{cause}; retrain needs a job and a state folder of its own")
    gate = Gate(job, job.retrain.validation) if job.retrain.validation else None
    folder = StateFolder(job.state.path.expanduser())
    with folder.locked():
        if pending_requests(folder.path):
            serve_requests_of_stopped_job(folder)
        try:
            with ExitStack() as opened:
                return _Retraining(job, folder, from_scratch, opened).run(gate, watch)
        except SourceError as error:
            if job.source.local_files():  # so one was rewritten, and the candidate may hold it
                StateFolder(folder.candidate_path).delete()
                error.add_note("`retrain --from-scratch` rebuilds from what is there now.")
            raise


class _Retraining:
    def __init__(
        self, job: Job, folder: StateFolder, from_scratch: bool, opened: ExitStack
    ) -> None:
        self._job, self._folder, self._opened = job, folder, opened
        self._versions, self._last = Versions(folder), folder.last()
        self._candidate = candidate = Candidate(job, folder, from_scratch)
        if not candidate.base.learned:  # refuse now a model that cannot be saved
            candidate.learner.model.dump(candidate.learner.estimator)
        candidate.resume()
        self._rejects = Rejects(job, candidate.positions, opened)
        refuse_loops(job)
        candidate.positions |= self._rejects.flush()
        if not candidate.is_resumed:
            candidate.save(with_model=False)  # so that a rerun cuts the rejects back to here
        self._feeds: Feeds | None = None

    def run(self, gate: Gate | None, watch: Watcher) -> Result:
        with ExitStack() as held:
            ledger = None
            has_ledger = self._last.model_number and self._folder.has_ledger()
            if has_ledger or self._job.keeps_documents():
                self._versions.keep_current_model()  # before the ledger changes
                ledger = held.enter_context(self._folder.ledger())
            current = self._current_scores(gate) if gate else None
            self._teach(ledger, watch)
            result, is_refused = self._decide(gate, current)
        if is_refused and self._last.model_number:  # now that the ledger's changes are undone
            reached = self._candidate.checkpoint().source_positions()
            self._folder.commit(with_refusal(self._last, reached, result.inputs))
        self._candidate.discard()
        return result

    def _teach(self, ledger: Ledger | None, watch: Watcher) -> None:
        job, candidate = self._job, self._candidate
        if job.retrain.workers or job.retrain.scheduler:
            reason = why_not_parallel(job, candidate) or self._teach_on_dask(ledger, watch)
            if not reason:
                return
            _log.warning("Running serially, since %s.", reason)
        self._feeds = Feeds(job, candidate.positions, self._opened, backlog=True)
        teach_here(job, candidate, self._feeds, self._rejects, ledger, watch)

    def _teach_on_dask(self, ledger: Ledger | None, watch: Watcher) -> str | None:
        """Return the reason if the source turns out to have no pieces."""
        require("distributed", "dask", "retrain.workers or retrain.scheduler")
        from streamborn.retrain.cluster import cluster_for

        job, candidate = self._job, self._candidate
        with cluster_for(job.retrain) as cluster:
            position = candidate.positions.get(candidate.source_key)
            splits = job.source.split(position, cluster.threads())
            if splits is None:
                return "a pipe or a followed file cannot be split"
            forgotten = ledger.all_forgotten() if ledger else ()
            teach_on(cluster, splits, job, candidate, self._rejects, forgotten, watch)
        return None

    def _decide(self, gate: Gate | None, current: Scores | None) -> tuple[Result, bool]:
        """Commit the candidate if it deserves it. Also return whether its inputs were refused."""
        candidate, last, tally = self._candidate, self._last, self._candidate.tally
        candidate.positions |= self._rejects.flush()
        result = Result(tally, str(candidate.inputs), None, None, is_first=not last.model_number)
        checkpoint = without_refusal(candidate.checkpoint())
        is_first_with_a_start = result.is_first and self._job.learning.start_from

        if tally.rejected_labels and not candidate.has_labels():
            raise StreambornError("every record of [labels] was rejected; see the rejects")
        if tally.rejected and not (tally.accepted or tally.labels):
            return result, True
        if not (tally.labelled or tally.corrected or is_first_with_a_start):
            # Only a ledger has a use for them. Otherwise they stay unread, to be corrected.
            are_kept = self._job.keeps_documents() and not candidate.from_scratch
            if are_kept and last.model_number and tally.read:
                self._folder.commit(checkpoint)
            elif not (tally.read or last.positions):  # to fix where "latest" is
                self._folder.commit(last._replace(positions=candidate.positions))
            return result, False

        verdict = gate.judge(candidate.learner, current) if gate else None
        if verdict and not verdict.passes:
            return result._replace(verdict=verdict), not candidate.from_scratch
        if verdict:
            checkpoint = checkpoint._replace(judge=checkpoint.judge | {"threshold": verdict.window})
        candidate.note_range()
        self._versions.keep_current_model()
        accuracy = verdict.candidate.accuracy() if verdict else None
        keep = self._job.retrain.keep_versions
        number = self._versions.promote(candidate.learner, checkpoint, accuracy, keep)
        if self._feeds:
            self._feeds.commit(checkpoint.positions)
        return result._replace(version=number, verdict=verdict), False

    def _current_scores(self, gate: Gate) -> Scores | None:
        """Asked before the candidate learns, since a second load would cost much of a night."""
        if not self._last.model_number:
            return None
        if self._candidate.starts_as_current_model():
            return gate.score(self._candidate.learner)
        learner = self._folder.current_model().learner
        here = {key: self._job.model[key] for key in learner.model.unsaved & set(self._job.model)}
        return gate.score(learner.adjusted(here))
