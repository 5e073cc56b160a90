import json
import os
from pathlib import Path

import pytest

from streamborn import load
from tests.command_line import cli, cli_process
from tests.support import append, describe, digest, parse, read, records, stream, trained

pytestmark = pytest.mark.usefixtures("here")


def test_a_killed_and_resumed_job_ends_as_an_undisturbed_one(estimator, daemon):
    rows, job = records(900), {"model": {"type": estimator._type, "device": "cpu"}}
    job |= {"source": {"type": "file", "path": "in.jsonl", "follow": True}}
    job |= {"sink": {"type": "file", "path": "out.jsonl"}}
    for part in range(2):
        append("in.jsonl", rows[300 * part : 300 * part + 300])
        daemon(**job, state={"path": "state", "checkpoint_documents": 70}).has_read(250).kill()
    append("in.jsonl", rows[600:])
    job["source"]["follow"] = False
    daemon(**job).ended(0)
    assert digest(load("state")) == digest(trained(estimator(device="cpu"), *stream(900)))
    assert [line["id"] for line in read("out.jsonl")] == [row["id"] for row in rows]


def test_an_idle_daemon_steps_after_max_wait_and_saves_that(daemon):
    append("in.jsonl", records(9))
    running = daemon(
        source={"type": "file", "path": "in.jsonl", "follow": True},
        model={"type": "sphere", "max_wait": 1},
        state={"path": "state", "checkpoint_seconds": 0.1},
    ).has_read(9)
    running.until(lambda: load("state").explain_one("w1"))
    assert describe(load("state")).documents == 9


def test_epochs_shuffle_by_seed_and_count_each_document_once(estimator):
    append("in.jsonl", sorted(records(200), key=lambda row: row["label"]))
    for name, seed in [("a", 0), ("b", 0), ("c", 1)]:
        options = ["--type", estimator._type, "--set", f"seed={seed}", "--set", "device=cpu"]
        cli("learn", "in.jsonl", "-m", name, "--epochs", 10, *options)
    assert digest(load("a")) == digest(load("b")) != digest(load("c"))
    assert json.loads(cli("inspect", "a", "--json").stdout)["documents"] == 200
    lines = parse(cli("predict", "in.jsonl", "-m", "a").stdout)
    assert sum(a["label"] == b["label"] for a, b in zip(lines, read("in.jsonl"), strict=True)) > 170


def test_a_few_documents_are_stepped_on_before_they_are_saved_or_tested():
    append("in.jsonl", records(9))
    cli("learn", "in.jsonl", "-m", "model", "--type", "sphere")
    assert load("model").explain_one("w1")
    done = cli(
        "evaluate", "in.jsonl", "--test", "in.jsonl", "--type", "sphere,born-layer", "--json"
    )
    assert [result["coverage"] for result in json.loads(done.stdout)] == [1, 1]


def test_a_one_pass_type_refuses_epochs():
    append("in.jsonl", records(9))
    assert "one pass" in cli("learn", "in.jsonl", "-m", "m", "--epochs", 2, code=2).stderr


def test_without_torch_only_its_types_fail_and_with_one_message():
    Path("torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    append("in.jsonl", records(9))
    env = os.environ | {"PYTHONPATH": str(Path.cwd())}
    cli_process("learn", "in.jsonl", "-m", "hybrid", env=env)
    done = cli_process("learn", "in.jsonl", "-m", "m", "--type", "sphere", env=env, code=2)
    [line] = done.stderr.splitlines()
    assert "'sphere' needs torch: install streamborn with the extra [torch]" in line


def test_forgetting_drops_a_documents_own_words_and_says_what_stays(estimator):
    append("secret.jsonl", [{"text": "w1 xyzzy", "label": "class 0"}])
    append("in.jsonl", records(50))
    cli("learn", "in.jsonl", "secret.jsonl", "-m", "model", "--type", estimator._type)
    assert b"xyzzy" in Path("model").read_bytes()
    assert "cannot be removed" in cli("forget", "secret.jsonl", "-m", "model").stderr
    assert b"xyzzy" not in Path("model").read_bytes()
    assert load("model").explain_one("w1")
