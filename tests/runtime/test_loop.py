"""The loop's inbox, and a codec that asks it to wait."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from streamborn import BornClassifier
from streamborn.plugins import RecordError, Source, TryAgain
from streamborn.plugins.registry import resolve
from streamborn.runtime.loop import Loop
from streamborn.runtime.runner import run_job
from streamborn.runtime.status import Status
from streamborn.runtime.stores.single import SingleStore
from streamborn.settings.job import read_job
from streamborn.state.folder import StateFolder
from streamborn_connectors.codecs import JsonCodec
from streamborn_connectors.pump import PumpedReader
from tests.runtime.support import file, run
from tests.support import append, read, records

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def job():
    run(state={"path": "state", "checkpoint_documents": 500})
    append("in.jsonl", records(2000))
    return read_job(Path("job.toml"))


def test_commands_run_in_the_loops_thread_with_all_that_was_read_written(job, two_cores):
    status, futures = Status(), []

    def command():
        return threading.get_ident(), len(read("out.jsonl"))

    with ExitStack() as opened, ThreadPoolExecutor(1) as other:
        loop = Loop(SingleStore(job, StateFolder(job.state.path), opened), status, opened)

        def watch(stats, fraction):
            futures.append(other.submit(loop.inbox.submit, command).result())

        loop.run(watch, threading.Event())
    assert two_cores
    expected = [(threading.get_ident(), count) for count in (500, 1000, 1500, 2000)]
    assert [each.result() for each in futures[:-1]] == expected
    assert futures[-1].cancelled()
    assert loop.inbox.submit(command).cancelled()


def test_a_command_that_fails_tells_its_sender_and_ends_the_job_unless_it_changed_nothing(job):
    with ExitStack() as opened:
        loop = Loop(SingleStore(job, StateFolder(job.state.path), opened), Status(), opened)
        refused = loop.inbox.submit(lambda: BornClassifier().retire_class("unknown"))
        future = loop.inbox.submit(lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            loop.run(lambda *progress: None, threading.Event())
    assert isinstance(refused.exception(), RecordError)
    assert isinstance(future.exception(), ZeroDivisionError)


@pytest.mark.parametrize("kind", ["pipe", "followed file"])
def test_a_reader_that_waits_can_be_woken(kind):
    never = threading.Event()
    if kind == "pipe":
        reader = PumpedReader(iter(never.wait, True), never)
    else:
        reader = resolve(Source, file("none.jsonl", follow=True)).open(None)
    with closing(reader):
        threading.Timer(0.1, reader.wake).start()
        assert reader.read(1, timeout=86_400) == []
    never.set()


@pytest.mark.parametrize("stops", [False, True])
def test_records_that_cannot_be_decoded_yet_are_neither_rejected_nor_lost(
    job, monkeypatch, caplog, stops
):
    stop, refusals, decode = threading.Event(), [], JsonCodec.decode

    def away_for_a_while(codec, data):
        if b'"0-700"' in data and len(refusals) < 3:
            refusals.append(stop.set() if stops else None)
            raise TryAgain("the registry is away")
        return decode(codec, data)

    with monkeypatch.context() as patch:
        patch.setattr(JsonCodec, "decode", away_for_a_while)
        patch.delattr(JsonCodec, "decode_all")  # a codec with a registry decodes each alone
        run_job(job, lambda *progress: None, stop, Status())
    assert caplog.text.count("the registry is away") == 1
    assert StateFolder(Path("state")).last().accepted == (500 if stops else 2000)
    run()
    assert [line["id"] for line in read("out.jsonl")] == [row["id"] for row in records(2000)]
