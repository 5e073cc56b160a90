"""Runs a job as one of several replicas, which share out its source and share its state folder."""

import logging
import threading
import time
from contextlib import ExitStack, closing
from itertools import groupby
from typing import Any

import filelock

from streamborn._errors import SettingsError, SourceError
from streamborn.plugins import Reader
from streamborn.runtime.compiled import warm_up
from streamborn.runtime.following import Following
from streamborn.runtime.job import Job
from streamborn.runtime.outputs import Outputs
from streamborn.runtime.pipeline import READ_TIMEOUT
from streamborn.runtime.resume import resume_judge
from streamborn.runtime.sharding import Shards, model_for_replicas
from streamborn.runtime.status import Status
from streamborn.runtime.tally import Watcher
from streamborn.storage.learner import Learner
from streamborn.storage.shards import Charter, ShardFolder, has_shards
from streamborn.storage.state_folder import StateFolder

_log = logging.getLogger(__name__)


class Replica:
    def __init__(self, job: Job, status: Status, opened: ExitStack) -> None:
        self._job, self._status = job, status
        self._folder = folder = ShardFolder(job.state.path.expanduser())
        base = model_for_replicas(job)
        warm_up(base)
        _claim_sink_files(job, opened)
        self._outputs = outputs = Outputs(job, {}, status, opened)
        self._member = opened.enter_context(closing(job.source.join_group()))
        if not has_shards(folder.path):
            _settle(job, folder, base)
            base = model_for_replicas(job)  # another replica may have been first
        self._start = folder.charter().start
        folder.tidy()

        judge = resume_judge(job, StateFolder(folder.path).last())
        status.tally, status.threshold = judge.tally, judge.threshold
        self._shards = Shards(job, folder, base)
        self._following = Following(job, self._shards.total, judge, opened)
        self._pipeline = outputs.pipeline(job, self._shards.step, judge, fields_are_proven=True)
        self._reader: Reader | None = None
        opened.callback(self._close_reader)
        status.connectors = {"source": self._member, **outputs.writers}

    def until_stopped(self, watch: Watcher, stop: threading.Event) -> None:
        try:
            while not stop.is_set():
                self._step()
                watch(self._status.tally, None)
        except SourceError:
            self._last_checkpoint()
            raise
        self._last_checkpoint()

    def _step(self) -> None:
        status, settings = self._status, self._job.state
        if (parts := self._member.parts()) != self._shards.own.keys():
            self._note_positions()
            self._shards.keep(parts)
            self._open_reader()
            _log.info("This replica now reads %s.", ", ".join(sorted(parts)) or "nothing")
        is_due = status.is_checkpoint_due(settings)
        if not self._outputs.ready(to_flush=is_due):
            return
        if is_due:
            self._pipeline.spellings.warn()
            has_jumped = self._checkpoint()
            self._shards.add_up(even_if_unchanged=has_jumped)
            if has_jumped:
                self._open_reader()
        self._following.take_up()
        if not self._reader:
            status.lag = 0
            time.sleep(READ_TIMEOUT)
            return

        messages = self._reader.read(status.batch_limit(settings), READ_TIMEOUT) or []
        started, status.lag = time.monotonic(), self._reader.lag()
        for part, run in groupby(messages, lambda message: message.origin.rpartition(":")[0]):
            self._shards.current_part = part
            self._pipeline.handle(batch := list(run), self._job.source.codec)
            self._shards.own[part].records += len(batch)
        status.note_latency(time.monotonic() - started, len(messages))

    def _position(self) -> Any:
        positions = [each.position for each in self._shards.own.values() if each.position]
        return self._job.source.joined([self._start, *positions])

    def _open_reader(self) -> None:
        self._close_reader()
        if own := self._shards.own:
            self._reader = self._member.open(list(own), self._position())
            self._note_positions()
            for shard in own.values():
                shard.start = shard.start or shard.position

    def _close_reader(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None

    def _note_positions(self) -> None:
        if self._reader:
            position = self._reader.position()
            for part, shard in self._shards.own.items():
                shard.position = self._member.position_of(part, position)

    def _checkpoint(self) -> bool:
        """Flush the sinks, and then save each shard. Return whether one was found further on."""
        started, status, own = time.monotonic(), self._status, self._shards.own
        self._outputs.flush()
        self._note_positions()
        status.is_saving, has_jumped = True, False
        for shard in own.values():
            has_jumped |= shard.catch_up_with_file()
            shard.save()
        self._member.commit(self._position())
        size = sum(path.stat().st_size for path in self._folder.model_paths())
        status.note_checkpoint(started, size)
        return has_jumped

    def _last_checkpoint(self) -> None:
        if self._outputs.ready_for_last_checkpoint():
            self._checkpoint()


def _settle(job: Job, folder: ShardFolder, base: Learner) -> None:
    """Go on from where the first model had got to, and fix once what "latest" means."""
    learns = job.learning.enabled
    with closing(job.source.open(base.position_in(job.source) if learns else None)) as reader:
        start = reader.position()
    folder.settle(Charter(job.fields.meaning(), learns, start), base)


def _claim_sink_files(job: Job, opened: ExitStack) -> None:
    for role, sink in job.sinks().items():
        for file in sink.local_files():
            if file.exists() and not file.is_file():
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock = filelock.FileLock(file.with_name(f".{file.name}.lock"))
                opened.enter_context(lock.acquire(timeout=0))
            except filelock.Timeout:
                raise SettingsError(
                    f"another replica writes {file}. Give each its own path in [{role}], as with "
                    "${HOSTNAME}, or use a topic."
                ) from None
