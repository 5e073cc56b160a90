"""Jobs that are killed, stopped or out of disk space, as real processes."""

import random
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from streamborn import load
from tests.command_line import STREAMBORN, cli, cli_process
from tests.support import JOB, append, as_lines, describe, digest, records

CHECKPOINTED = (
    JOB + 'checkpoint_documents = 100\n[rejects]\ntype = "file"\npath = "rejects.jsonl"\n'
)


def prepare(folder, job=CHECKPOINTED):
    folder.mkdir()
    rows = records(6000)
    rows[50::97] = ["not json"] * len(rows[50::97])
    append(folder / "in.jsonl", rows)
    (folder / "job.toml").write_text(job)
    return folder


def finish(folder):
    cli("run", folder / "job.toml")
    outputs = [(folder / name).read_bytes() for name in ("out.jsonl", "rejects.jsonl")]
    return digest(load(folder / "state")), outputs


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    job = CHECKPOINTED.replace("checkpoint_documents = 100", "")
    return finish(prepare(tmp_path_factory.mktemp("undisturbed") / "job", job))


def test_twenty_kills_change_nothing(tmp_path, undisturbed):
    folder, rng, litter = prepare(tmp_path / "job"), random.Random(0), set()
    moments = [("anywhere", rng.randrange(1, 30_000)) for _ in range(10)]
    moments += [("checkpoint", step) for step in range(1, 30, 3)]
    rng.shuffle(moments)
    for moment, n in moments:
        command = [sys.executable, Path(__file__).with_name("doomed.py"), moment, str(n)]
        assert (
            subprocess.run(command, cwd=folder, capture_output=True).returncode == -signal.SIGKILL
        )
        litter |= set(folder.glob("state/.*.tmp"))
    assert litter, "no kill fell inside the writing of a model file"
    assert 0 < describe(load(folder / "state")).documents < 5900
    assert finish(folder) == undisturbed
    assert not list(folder.glob("state/.*.tmp"))


@pytest.mark.parametrize(
    ("padding", "limit", "victim"),
    [(0, 150_000, "model-0"), (1_000_000, 1_050_000, "out.jsonl")],
)
def test_a_full_disk_stops_the_job_and_leaves_the_last_checkpoint(
    tmp_path, undisturbed, padding, limit, victim
):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    folder = prepare(tmp_path / "job")
    (folder / "out.jsonl").write_text("\n" * padding)
    (message,) = cli_process(
        "run", folder / "job.toml", code=1, preexec_fn=fill_disk
    ).stderr.splitlines()
    assert "error: cannot write" in message
    assert victim in message
    assert describe(load(folder / "state")).documents > 0
    found, (predictions, rejects) = finish(folder)
    assert (found, [predictions[padding:], rejects]) == undisturbed


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_live_feed_is_answered_at_once_and_a_signal_checkpoints(here, number):
    Path("job.toml").write_text('source = {type = "stdin"}\nstate = {path = "state"}')
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*STREAMBORN, "run", "job.toml"], text=True, **pipes) as job:
        for record in records(3):
            print(as_lines([record]), end="", file=job.stdin, flush=True)
            assert record["id"] in job.stdout.readline()
        job.send_signal(number)
        assert job.wait(60) == 0
        assert "Stopped at a checkpoint" in job.stderr.read()
    assert describe(load("state")).documents == 3
