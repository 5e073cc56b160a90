"""Builds a job's model anew, from its sources and its kept labels. A running job goes on answering.

1. Count what the sources still have, and stop if anything would be lost.
2. Replay all that the job has learned, and do the same with the old settings, to compare the two.
3. If the job is stopped, go on as a retraining does. If it runs, follow it, and then hand over.
"""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamborn._errors import SettingsError, StreambornError
from streamborn.answers.stats import RunStats, Watcher
from streamborn.models.settings import settings_of
from streamborn.models.trained import TrainedModel
from streamborn.plugins.registry import name_of
from streamborn.retrain import losses
from streamborn.retrain.encoding import encoding_on_cluster
from streamborn.retrain.fresh_model import fresh_model
from streamborn.retrain.gate import Gate, Verdict
from streamborn.retrain.retraining import (
    Conclusion,
    current_model,
    folder_to_retrain,
    teach_and_judge,
)
from streamborn.runtime.commands import run_commands_of_stopped_job, send_command
from streamborn.runtime.handover import promote
from streamborn.runtime.history import can_go_on, recognizers, repeatable_sources
from streamborn.runtime.replay import Replay, open_scratch
from streamborn.runtime.sinks import JobSinks
from streamborn.runtime.stores.base import retention_of
from streamborn.runtime.stores.candidate import Rebuilt
from streamborn.settings.job import Job
from streamborn.settings.saved import save_settings, saved_tables
from streamborn.state.checkpoint import Checkpoint, Tally
from streamborn.state.commands import Reach, TakeCheckpoint, TakeUp
from streamborn.state.folder import StateFolder
from streamborn.state.ledger import Ledger

_MOST_TRIES = 3
_MOST_ROUNDS = 5  # of following a running job, which then learns the rest itself
_FEW_RECORDS = 200

_log = logging.getLogger(__name__)


class Trial(NamedTuple):
    """How some settings did on the labels, each of which was predicted before it was learned."""

    type: str
    labels: int
    right: int

    @staticmethod
    def of(model: TrainedModel, stats: RunStats) -> "Trial":
        return Trial(name_of(model.plugin), stats.scored, stats.right)


class RebuildReport(NamedTuple):
    """What came of a rebuild."""

    conclusion: Conclusion
    old: Trial | None  # unless that cannot be had
    new: Trial
    has_new_settings: bool
    was_taken_up: bool  # by a running job


class _Overtaken(StreambornError):
    """A `forget` or another command has changed the job's model since the rebuild began."""


def rebuild(
    job: Job, watch: Watcher, force: bool = False, only_mends: bool = False
) -> RebuildReport:
    """One that `only_mends` the model reads nothing new, and needs no gate's consent."""
    folder = folder_to_retrain(job)
    for _ in range(_MOST_TRIES):
        with folder.rebuilding(), ExitStack() as opened:
            try:
                return _Rebuild(job, folder, watch, force, only_mends, opened).run()
            except _Overtaken:
                _log.info("A command has changed the job's model, so the rebuild starts over.")
    raise StreambornError("commands keep changing the job's model, so the rebuild has given up")


class _Rebuild:
    """One try. It changes nothing of the job's before the one commit at its end."""

    def __init__(
        self,
        job: Job,
        folder: StateFolder,
        watch: Watcher,
        force: bool,
        only_mends: bool,
        opened: ExitStack,
    ) -> None:
        self._folder = folder
        self._own_folder = StateFolder(folder.rebuild_path)
        self._watch = watch
        self._force = force
        self._only_mends = only_mends
        self._opened = opened
        self._job = job
        self._is_running = True
        self._hear_from_job()
        self._last, self._kept = opened.enter_context(folder.kept_labels())
        self._current = current_model(job, folder)
        self._fresh = fresh_model(job, self._current, self._last)
        self._job = self._fresh.job
        self._model = self._fresh.model
        self._has_new_settings = bool(
            self._current and self._current.saved_settings() != self._settled_settings()
        )
        self._gate = None
        if job.retrain.validation and not only_mends:
            self._gate = Gate(self._job, job.retrain.validation, self._model.learner)

    def _settled_settings(self) -> dict[str, Any]:
        self._model.learner.load_encoder()
        return self._model.saved_settings()

    def _hear_from_job(self) -> None:
        """Have a running job save all that it has. Of a stopped one, take the lock."""
        if not self._is_running:
            return
        folder = self._folder
        if folder.is_running() and folder.last().model_number:
            send_command(folder, TakeCheckpoint(), self._job.model)
        if not folder.is_running():
            self._opened.enter_context(folder.locked())
            self._is_running = False
            run_commands_of_stopped_job(folder, self._job.model)

    def run(self) -> RebuildReport:
        try:
            with _without_notices():
                return self._run()
        except (StreambornError, OSError):
            self._check_generation()  # `forget` deletes the rebuild's folder
            raise

    def _check_generation(self) -> None:
        if self._is_running and self._folder.last().generation != self._last.generation:
            raise _Overtaken

    def _run(self) -> RebuildReport:
        job = self._job
        last = self._last
        self._check_labels_fit()
        is_bounded = self._sources_are_as_read()
        found = losses.count_in_sources(job, self._model, last.source_positions(), is_bounded)
        check: Callable[[Tally], None] = partial(self._check_losses, found, is_bounded)
        reads_on = job.has_source() and not (self._is_running or self._only_mends)
        has_pipe = len(repeatable_sources(job, last.positions)) < len(job.sources())
        if not (reads_on and has_pipe):  # or else only reading it will tell
            check(Tally())
            check = _no_check
        # What a source has lost is taken to be its oldest part.
        reach = Reach(tally=Tally(documents=max(last.tally().documents - found.documents, 0)))

        has_ledger = self._kept and (self._kept.last_sequence or job.keeps_documents())
        if reads_on and not has_ledger:
            return self._retrain_from_the_start(check)
        old = self._try_old_settings(reach, is_bounded)
        replay = self._first_replay(reach, is_bounded)
        new = Trial.of(self._model, replay.classifier.stats)
        self._check_generation()
        if reads_on:
            conclusion = self._retrain_after(replay, check)
        else:
            conclusion = self._judge_and_promote(replay)
        return self._report(conclusion, old, new)

    def _report(self, conclusion: Conclusion, old: Trial | None, new: Trial) -> RebuildReport:
        if self._current and not self._has_new_settings:
            old = new
        return RebuildReport(conclusion, old, new, self._has_new_settings, self._is_running)

    # Before any learning

    def _check_labels_fit(self) -> None:
        current = self._current
        had_several = current and current.learner.multi_label
        if had_several and not self._model.learner.multi_label and self._kept:
            raise SettingsError("the job keeps documents with several labels, so set multi_label")

    def _sources_are_as_read(self) -> bool:
        """If not, all that they hold now is learned, and the job goes on from their ends."""
        job = self._job
        positions = self._last.source_positions()
        sources = repeatable_sources(job, positions)
        reason = None
        if len(recognizers(job, [positions])) < len(sources):
            reason = "a source of this type cannot tell which of its records the job has read"
        elif self._is_running and not self._has_settings_of_running_job():
            reason = "[source], [labels] or [fields] differ from those that it runs with"
        elif self._is_running or not sources:
            return True
        elif self._current and not self._current.was_taught_from(job.fields):
            reason = "its fields have changed"
        elif not can_go_on(job, positions):
            reason = "a source was rewritten"
        if reason and self._is_running:
            raise SettingsError(f"stop the job for this rebuild, since {reason}")
        if reason and self._only_mends:
            raise StreambornError(f"{reason}; run `streamborn retrain JOB --from-scratch`")
        return reason is None

    def _has_settings_of_running_job(self) -> bool:
        running = saved_tables(self._folder)
        ours = json.loads(json.dumps(self._job.tables_to_save(), default=str))
        return all(running.get(name) == ours.get(name) for name in ("source", "labels", "fields"))

    def _check_losses(self, found: Tally, is_bounded: bool, from_pipes: Tally) -> None:
        last = self._last
        excused = 0 if is_bounded else len(self._folder.forgotten_ids())
        lost = losses.missing_from_sources(self._job, last.tally(), found + from_pipes, excused)
        lost += losses.missing_from_model(self._fresh, self._current, last)
        deadline = retention_of(self._job).deadline()
        expired = last.expired_labels + (self._kept.count_older(deadline) if self._kept else 0)
        if expired:
            said = f"{expired:,} labels are older than keep_days, so only the old model has them."
            if self._only_mends:
                lost.append(said)
            else:  # the user has asked for both the limit and the rebuild, and can roll back
                _log.warning(said)
        losses.stop_for(lost, self._force)

    # Learning

    def _replay(
        self, model: TrainedModel, own: StateFolder, reach: Reach, opened: ExitStack
    ) -> Replay:
        own.create()
        scratch = open_scratch(self._job, self._last, own, opened)
        learned = self._last.learned
        return Replay(self._job, model, self._folder, scratch, reach, self._watch, learned)

    def _try_old_settings(self, reach: Reach, is_bounded: bool) -> Trial | None:
        if not (self._current and self._has_new_settings) or self._only_mends:
            return None
        old_job = self._job.with_model(settings_of(self._current.plugin))
        try:
            model = fresh_model(old_job, self._current, self._last).model
        except SettingsError:  # they do not go with the new fields
            return None
        with ExitStack() as opened:
            replay = self._replay(model, self._own_folder, reach, opened)
            if is_bounded:
                replay.follow(self._last, self._kept)
            else:
                replay.read_everything(self._last, self._kept, lambda outcomes: None)
        self._own_folder.delete()
        return Trial.of(model, replay.classifier.stats)

    def _first_replay(self, reach: Reach, is_bounded: bool) -> Replay:
        replay = self._replay(self._model, self._own_folder, reach, self._opened)
        with encoding_on_cluster(self._job, self._model.learner), ExitStack() as opened:
            if is_bounded:
                replay.follow(self._last, self._kept)
            else:
                sinks = JobSinks(self._job, None, self._last.positions, opened)
                replay.read_everything(self._last, self._kept, sinks.write)
                self._last = replace(self._last, positions=self._last.positions | sinks.flush())
        self._check_refused(replay)
        return replay

    def _check_refused(self, replay: Replay) -> None:
        if replay.refused:
            count = len(replay.refused)
            reason = replay.refused[0].reason
            lost = f"The new model refuses {count:,} of the kept labels. The first reason: {reason}"
            losses.stop_for([lost], self._may_drop_refused())
            replay.refused = []

    def _may_drop_refused(self) -> bool:
        """With the same settings, the current model has refused them too."""
        return self._force or (self._current is not None and not self._has_new_settings)

    # A stopped job

    def _retrain_from_the_start(self, check: Callable[[Tally], None]) -> RebuildReport:
        """With no ledger to agree with, that is all there is to a rebuild, and Dask can do it."""
        last = self._last
        old = None
        is_repeatable = len(repeatable_sources(self._job, last.positions)) == len(
            self._job.sources()
        )
        if is_repeatable and not self._job.retrain.has_cluster():
            old = self._try_old_settings(Reach(), is_bounded=False)
        base = Checkpoint(
            last.model_number,
            positions=last.with_source_positions({}).positions,
            scorer=last.scorer,
            has_left_start=self._fresh.why_no_start is not None,
            taken_back=last.taken_back,
        )
        rebuilt = Rebuilt(self._model, base, Ledger.note_rebuild, False, check)
        conclusion = teach_and_judge(self._job, self._folder, rebuilt, self._watch)
        return self._report(conclusion, old, Trial.of(self._model, conclusion.stats))

    def _retrain_after(self, replay: Replay, check: Callable[[Tally], None]) -> Conclusion:
        """What the job has not read yet goes through its own ledger, as in any retraining."""
        last = self._last
        base = replay.checkpoint_after(last)
        base = replace(base, has_left_start=self._fresh.why_no_start is not None)
        stats = replay.classifier.stats
        update = partial(replay.update, last=last)
        has_learned = stats.labelled > 0 or last.learned > 0  # its labels may all have been undone
        rebuilt = Rebuilt(self._model, base, update, has_learned, check)
        conclusion = teach_and_judge(self._job, self._folder, rebuilt, self._watch)
        conclusion.stats.add(stats)
        return conclusion

    # A job that runs, or that has nothing new to read

    def _judge_and_promote(self, replay: Replay) -> Conclusion:
        stats = replay.classifier.stats
        is_first = not self._last.model_number
        if not (stats.labelled or self._last.learned or self._has_new_settings):
            raise StreambornError("the job has no label to rebuild its model from")
        verdict = self._verdict()
        conclusion = Conclusion(stats, "", None, verdict, is_first)
        if verdict and not verdict.passes:
            return conclusion
        self._follow(replay)
        version = self._hand_over(replay, verdict) if self._is_running else None
        if version is None:
            self._follow(replay)
            with ExitStack() as opened:
                folder = self._folder
                ledger = opened.enter_context(folder.ledger()) if folder.has_ledger() else None
                version = promote(replay, folder, ledger, self._command(replay, verdict))
        save_settings(self._folder, self._job.tables_to_save())
        return conclusion._replace(version=version)

    def _verdict(self) -> Verdict | None:
        if not self._gate:
            return None
        current = self._gate.score(self._current)[0] if self._current else None
        return self._gate.judge(self._model, current)

    def _follow(self, replay: Replay) -> None:
        """Catch up with the job, until the rest is too little to hold it up."""
        stats = replay.classifier.stats
        for _ in range(_MOST_ROUNDS):
            before = stats.read
            self._hear_from_job()
            with self._folder.kept_labels() as (last, kept):
                if last.generation != self._last.generation:
                    raise _Overtaken
                replay.follow(last, kept)
            self._check_refused(replay)
            if stats.read - before < _FEW_RECORDS:
                return

    def _hand_over(self, replay: Replay, verdict: Verdict | None) -> int | None:
        """Return the new version's number, or None if the job has stopped meanwhile."""
        self._own_folder.replace_model(self._model.to_file())
        reply = send_command(self._folder, self._command(replay, verdict), self._job.model)
        if reply.failure and self._folder.is_running():
            raise StreambornError(f"the job keeps its model: {reply.failure}")
        return reply.version

    def _command(self, replay: Replay, verdict: Verdict | None) -> TakeUp:
        return TakeUp(
            self._last.generation,
            replay.reach,
            settings_of(self._model.plugin),
            self._fresh.why_no_start is not None,
            verdict.candidate.accuracy() if verdict else None,
            self._job.retrain.keep_versions,
            self._may_drop_refused(),
        )


@contextmanager
def _without_notices() -> Iterator[None]:
    """The sources are opened many times, and would say each time what they skip as already read."""
    connectors = logging.getLogger("streamborn_connectors")
    level = connectors.level
    connectors.setLevel(logging.WARNING)
    try:
        yield
    finally:
        connectors.setLevel(level)


def _no_check(tally: Tally) -> None:
    pass
