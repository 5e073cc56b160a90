"""Runs a job from its last checkpoint until its source ends or it is asked to stop."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial

from streamborn._errors import SourceError, StreambornError
from streamborn.learning.stats import Watcher
from streamborn.runtime.desk import Desk
from streamborn.runtime.feeds import READ_TIMEOUT
from streamborn.runtime.following import ModelWatcher
from streamborn.runtime.loop import Loop
from streamborn.runtime.requests import serve_requests
from streamborn.runtime.status import Status
from streamborn.runtime.stores.replica import ReplicaStore
from streamborn.runtime.stores.single import SingleStore
from streamborn.settings.job import Job
from streamborn.storage.journal import Journal
from streamborn.storage.requests import REQUESTS
from streamborn.storage.state_folder import StateFolder

_FOLLOW_SECONDS = 0.5
_SWITCH_SECONDS = 0.0002


def run_job(
    job: Job,
    watch: Watcher,
    stop: threading.Event,
    status: Status,
    server: AbstractContextManager[object] | None = None,
) -> None:
    """A `server` starts once the state folder is locked, so that a second job says just that."""
    folder = StateFolder(job.state.path.expanduser())
    with ExitStack() as opened:
        opened.enter_context(
            nullcontext() if job.state.replicas else folder.locked(for_the_job=True)
        )
        opened.enter_context(server or nullcontext())
        store = (
            ReplicaStore(job, opened) if job.state.replicas else SingleStore(job, folder, opened)
        )
        watcher = ModelWatcher(job) if job.learning.follow else None
        if watcher:
            watcher.swap_if_ready(store.swap)
        store.processor.classifier.warm_up()
        journal = (
            None if job.state.replicas else opened.enter_context(closing(Journal(folder.path)))
        )
        loop = Loop(store, status, opened, journal)
        (desk := Desk(store, loop, status)).replay()
        if watcher:
            loop.inbox.poll(_FOLLOW_SECONDS, partial(watcher.look, loop.swap))
        if isinstance(store, SingleStore):
            _hear_requests(folder, store, loop)
        status.desk = desk if job.http else None
        try:
            with _yielding_often() if job.http else nullcontext():
                loop.run(watch, stop)
            if job.http and not stop.is_set():
                if loop.pipeline.parser.never_seen(job.fields.required()):
                    loop.pipeline.check_something_was_accepted()
                loop.pipeline.release_rejects()
                loop.take_last_checkpoint(None)
                loop.serve(watch, stop)
        except SourceError:
            loop.take_last_checkpoint(None)
            raise
        loop.take_last_checkpoint(stop)
        if not stop.is_set():
            if isinstance(store, SingleStore) and store.has_only_rejected_labels():
                raise StreambornError("every record of [labels] was rejected; see the rejects")
            loop.pipeline.check_something_was_accepted()
        loop.pipeline.give_warnings(with_label=job.expects_inline_labels())


@contextmanager
def _yielding_often() -> Iterator[None]:
    """Or the server's thread would wait 5 ms for a loop that has a backlog, at each socket call."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _hear_requests(folder: StateFolder, store: SingleStore, loop: Loop) -> None:
    def checkpoint() -> None:
        loop.swap(store.processor.classifier)
        loop.checkpoint()

    def serve() -> None:
        classifier = store.processor.classifier
        classifier.evidence = store.processor.scorer.policy.evidence()
        serve_requests(folder, classifier, store.ledger, store.learned(), checkpoint)

    def look() -> Callable[[], None] | None:
        return serve if any(folder.path.glob(REQUESTS)) else None

    serve()  # those that were left while the job was down come before any record
    loop.inbox.poll(READ_TIMEOUT, look)
