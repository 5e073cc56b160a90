"""A job that is stopped loses nothing of what it has taken from a pipe."""

import os
import threading
from itertools import count
from pathlib import Path

import pytest

from streamborn import load
from tests.runtime.support import file
from tests.support import describe, read

FORMATS = {
    "pipe": ("", '{{"id": "T{}", "text": "a late fee", "label": "billing"}}\n'),
    "pipe.csv": ("id,text,label\n", "T{},a late fee,billing\n"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_record_is_either_answered_or_still_in_the_pipe(daemon, name):
    (header, line), has_stopped = FORMATS[name], threading.Event()

    def write():
        with Path(name).open("w") as pipe:
            pipe.write(header)
            for n in count():
                pipe.write(line.format(n))
                if has_stopped.is_set():
                    pipe.write(line.format(n + 1))
                    return

    os.mkfifo(name)
    running = daemon(source=file(name), sink=file("out.jsonl"))
    threading.Thread(target=write, daemon=True).start()
    with Path(name).open() as pipe:
        running.has_read(1).stop()
        has_stopped.set()
        left = pipe.readlines()
    answered = [each["id"] for each in read("out.jsonl")]
    assert answered == [f"T{n}" for n in range(len(answered))]
    assert left[0] == line.format(len(answered))
    assert describe(load("state")).documents == len(answered)


def test_half_a_line_is_not_learned(daemon):
    os.mkfifo("pipe.csv")
    running = daemon(source=file("pipe.csv"), sink=file("out.jsonl"))
    with Path("pipe.csv").open("w") as pipe:
        print("text,label\nlate fee,billing\nmy parcel,shi", end="", file=pipe, flush=True)
        assert "lost" not in running.has_read(1).stop()
    assert describe(load("state")).classes == {"billing": 1}


def test_a_pipe_that_has_no_writer_yet_loses_nothing(daemon):
    os.mkfifo("pipe")
    assert "lost" not in daemon(source=file("pipe")).ready().stop()
