"""Wrote tests/fixtures/4ccbf67, with that commit's packages first on the path. Never run it again.

Usage: python -m tests.promises.make_fixtures FOLDER, with tests/promises/outside on the path too.
"""

import json
import pickle
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import streamborn
from tests.promises.program import FIELDS, JOB, command
from tests.promises.tickets import texts_and_labels, tickets

MODELS = {
    "born": "",
    "hybrid": "",
    "born-layer": "--set batch_size=4",
    "sphere": "--set batch_size=4",
    "river": "--set factory=outside_plugins:pipeline --set allow_pickle=true",
    "overlap": "--set tokenizer=stems",
}
STOPPED = """
source = { type = "file", path = "in.jsonl" }
labels = { type = "file", path = "labels.jsonl" }
sink = { type = "file", path = "out.jsonl" }
model = { type = "born" }
learning = { keep_days = 100000 }
state = { path = "state", checkpoint_documents = 20 }
"""
RETRAINING = """
source = { type = "file", path = "night-*.jsonl" }
rejects = { type = "file", path = "rejects.jsonl" }
model = { type = "born" }
retrain = { validation = "validation.jsonl", max_drop = 1 }
state = { path = "state", checkpoint_documents = 10 }
"""
KILLED = """
import os, sys
from streamborn.cli.main import main
name, calls = sys.argv.pop(1), int(sys.argv.pop(1))
def count(frame, event, _):
    global calls
    calls -= event == "call" and frame.f_code.co_qualname == name
    if not calls:
        os.kill(os.getpid(), 9)
sys.setprofile(count)
main()
"""


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def kill(function, call, line):
    done = subprocess.run([sys.executable, "-c", KILLED, function, str(call), *line.split()])
    assert done.returncode == -9
    for litter in ("lock", "state.db-shm"):
        Path("state", litter).unlink(missing_ok=True)


def models():
    write("in.jsonl", tickets(0, 24))
    write("more.jsonl", tickets(24, 48))
    expected = {}
    for name, options in MODELS.items():
        command(f"learn in.jsonl {FIELDS} -m {name}.safetensors --type {name} {options}")
        allowed = "--set allow_pickle=true" if name == "river" else ""
        lines = command(f"predict more.jsonl {FIELDS} -m {name}.safetensors {allowed}")
        expected[name] = [json.loads(line)["probability"] for line in lines.splitlines()[:4]]
    pipeline = streamborn.Tokenizer() | streamborn.BornClassifier(idf=True)
    for text, label in zip(*texts_and_labels(0, 24), strict=True):
        pipeline.learn_one(text, label)
    Path("pipeline.pickle").write_bytes(pickle.dumps(pipeline))
    Path("probabilities.json").write_text(json.dumps(expected))


def stopped():
    rows = tickets(0, 90)
    write("in.jsonl", [{key: row[key] for key in ("ticket", "subject", "body")} for row in rows])
    labels = [{"ticket": row["ticket"], "queue": row["queue"]} for row in rows]
    write("labels.jsonl", [{"ticket": "T0", "queue": "typo"}, *labels[1::2], *labels[::2]])
    Path("job.toml").write_text(JOB + STOPPED)
    kill("Checkpointer.take", 4, "run job.toml")


def retraining():
    Path("job.toml").write_text(JOB + RETRAINING)
    write("validation.jsonl", tickets(200, 230))
    for night in (1, 2):
        write(f"night-{night}.jsonl", tickets(10 * night - 10, 10 * night))
        command("retrain job.toml")
    write("night-3.jsonl", [*tickets(20, 25), [], *tickets(25, 60)])
    kill("Versions.promote", 1, "retrain job.toml")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    for make in (models, stopped, retraining):
        (folder / make.__name__).mkdir(parents=True)
        with chdir(folder / make.__name__):
            make()
    with tempfile.TemporaryDirectory() as empty, (folder / "program.json").open("w") as seen:
        program = [sys.executable, "-m", "tests.promises.program"]
        subprocess.run(program, cwd=empty, stdout=seen, check=True)
