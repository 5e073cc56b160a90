"""Runs a job from its last checkpoint until its source ends or it is asked to stop."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial

from streamborn._errors import SourceError, StreambornError
from streamborn.answers.stats import Watcher
from streamborn.runtime.commands import CommandRunner
from streamborn.runtime.diagnosis import check_something_was_accepted, give_warnings
from streamborn.runtime.following import ModelWatcher
from streamborn.runtime.handover import Handover
from streamborn.runtime.loop import Loop
from streamborn.runtime.sources import READ_TIMEOUT
from streamborn.runtime.status import Status
from streamborn.runtime.stores.base import Store
from streamborn.runtime.stores.replica import ReplicaStore
from streamborn.runtime.stores.single import SingleStore
from streamborn.settings.job import Job
from streamborn.settings.saved import save_settings
from streamborn.state.commands import TakeUp, migrate_old_commands, pending_commands
from streamborn.state.folder import StateFolder
from streamborn.state.journal import Journal

Server = AbstractContextManager[Callable[[Loop], None]]
"""It listens once it is entered, and answers once it is given the loop."""

_FOLLOW_SECONDS = 0.5
_SWITCH_SECONDS = 0.0002


def run_job(
    job: Job, watch: Watcher, stop: threading.Event, status: Status, server: Server | None = None
) -> None:
    folder = StateFolder(job.state.path.expanduser())
    with ExitStack() as opened:
        if not job.state.replicas:  # before the port is taken, so that a second job says just that
            opened.enter_context(folder.running())
        start_serving = opened.enter_context(server) if server else None
        store: Store
        if job.state.replicas:
            store = ReplicaStore(job, opened)
            journal = None
        else:
            store = SingleStore(job, folder, opened)
            journal = opened.enter_context(closing(Journal(folder.path)))
        watcher = ModelWatcher(job) if job.learning.follow else None
        if watcher:
            watcher.swap_if_ready(store.swap)
        store.classifier.model.make_ready()

        loop = Loop(store, status, opened, journal)
        if not loop.replay(stop):
            return
        if watcher:
            loop.inbox.poll(_FOLLOW_SECONDS, partial(watcher.look, loop.swap))
        if isinstance(store, SingleStore):
            save_settings(folder, job.tables_to_save(), is_running=True)
            _hear_commands(folder, store, loop)
        if start_serving:
            start_serving(loop)
        _run_to_the_end(loop, watch, stop)

        if not stop.is_set():
            if isinstance(store, SingleStore) and store.has_only_rejected_labels():
                raise StreambornError("every record of [labels] was rejected; see the rejects")
            check_something_was_accepted(loop.pipeline)
        give_warnings(loop.pipeline, with_label=job.expects_inline_labels())


def take_in_journal(job: Job) -> None:
    """After a kill, do what the job would do first: repeat what it had acknowledged, and save."""
    folder = StateFolder(job.state.path.expanduser())
    with ExitStack() as opened:
        opened.enter_context(folder.locked(for_the_job=True))
        journal = opened.enter_context(closing(Journal(folder.path)))
        if journal.is_ahead_of(folder.last().positions):
            store = SingleStore(job, folder, opened, may_call=False)
            Loop(store, Status(), opened, journal).replay(threading.Event())


def _run_to_the_end(loop: Loop, watch: Watcher, stop: threading.Event) -> None:
    """A job with `[http]` goes on serving when its sources have ended."""
    job = loop.store.job
    try:
        with _yielding_often() if job.http else nullcontext():
            loop.run(watch, stop)
        if job.http and not stop.is_set():
            if loop.pipeline.parser().describe_lack_of_text():
                check_something_was_accepted(loop.pipeline)
            loop.release_rejects()
            loop.take_last_checkpoint(None)
            loop.serve(watch, stop)
    except SourceError:
        loop.take_last_checkpoint(None)
        raise
    loop.take_last_checkpoint(stop)


@contextmanager
def _yielding_often() -> Iterator[None]:
    """Or the server's thread would wait 5 ms for a loop that has a backlog, at each socket call."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _hear_commands(folder: StateFolder, store: SingleStore, loop: Loop) -> None:
    handover = Handover(folder, store, loop)

    def save_changed_model() -> None:
        loop.swap(store.classifier.model)
        loop.checkpoint()

    runner = CommandRunner(
        folder, store.classifier, store.joiner, save_changed_model, loop.save_now, handover.take_up
    )

    def look() -> Callable[[], None] | None:
        folder.drop_abandoned_rebuild()
        files = pending_commands(folder.path)
        for command in (each.peek() for each in files):
            if isinstance(command, TakeUp):
                handover.prepare(command)
        return runner.run_pending if files else None

    migrate_old_commands(folder.path)
    folder.drop_abandoned_rebuild()
    runner.run_pending()  # those that were left while the job was down come before any new record
    loop.inbox.poll(READ_TIMEOUT, look)
