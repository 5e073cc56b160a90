import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from streamborn import BornClassifier, HybridBornClassifier, load, save
from tests.command_line import STREAMBORN, cli, cli_process
from tests.support import JOB, ROOT, append, as_lines, digest, parse, read, records, stream, trained


@pytest.fixture(autouse=True)
def _files(here):
    append("in.jsonl", records(300))
    save(trained(HybridBornClassifier(), *stream(300)), "model")


def test_the_demo_job_runs_from_any_folder():
    shutil.copytree(ROOT / "examples", "demo", ignore=shutil.ignore_patterns("out"))
    assert "245 predicted" in cli("run", "demo/job.toml").stderr
    guesses = [line["label"] for line in read("demo/out/predictions.jsonl")[-5:]]
    assert guesses == ["billing", "shipping", "account", "bug", "returns"]


def test_learn_creates_and_continues_a_model():
    cli("learn", "in.jsonl", "-m", "new", "--type", "born", "--set", "h=2")
    cli("learn", "-", "-m", "new", input=as_lines(records(20, seed=1)))
    expected = trained(trained(BornClassifier(), *stream(300)), *stream(20, seed=1))
    facts = json.loads(cli("inspect", "new", "--json").stdout)
    assert list(facts) == ["type", "format_version", "documents", "classes", "features", "digest"]
    assert (facts["type"], facts["documents"], facts["digest"]) == ("born", 320, digest(expected))
    assert sum(facts["classes"].values()) == 320
    assert load("new").h == 2


def test_predict_prints_only_data_and_learns_nothing():
    before = Path("model").read_bytes()
    done = cli("predict", "in.jsonl", "in.jsonl", "-m", "model")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["label"] for line in lines] == load("model").predict_many(stream(300)[0]) * 2
    assert "600 predicted" in done.stderr
    assert Path("model").read_bytes() == before


def test_predict_reads_a_table_from_standard_input():
    table = "Key;Subject;Body\nk1;Topic3-1;Topic3-2\nshort\n"
    done = cli(
        "predict", "-m", "model", "--id", "key", "--text", "subject", "--text", "body", input=table
    )
    assert [(line["id"], line["label"]) for line in parse(done.stdout)] == [("k1", "class 3")]
    assert [line["origin"] for line in parse(done.stderr)] == ["stdin:3"]


def test_evaluate_agrees_with_scikit_learn():
    results = json.loads(
        cli("evaluate", "in.jsonl", "--type", "hybrid,naive-bayes", "--json").stdout
    )
    assert [result["type"] for result in results] == ["hybrid", "naive-bayes"]
    assert results[1]["accuracy"] > 0.5

    texts, labels = stream(300)
    rows = HybridBornClassifier().predict_learn_many(texts, labels, proba=True)
    guesses = [max(row, key=row.get, default="none") for row in rows]
    confidence = np.array([max(row.values(), default=0) for row in rows])
    gaps = confidence - (np.array(guesses) == labels)
    result = results[0]
    assert result["documents"] == 300
    assert result["accuracy"] == accuracy_score(labels, guesses)
    assert result["macro_f1"] == pytest.approx(
        f1_score(labels, guesses, labels=sorted(set(labels)), average="macro")
    )
    binned = np.histogram(confidence, bins=15, range=(0, 1), weights=gaps)[0]
    assert result["calibration_error"] == pytest.approx(abs(binned).sum() / 300)


def test_evaluate_holds_out_and_scores_guesses_that_are_not_answers():
    append("train.jsonl", [{"text": text, "label": text} for text in "aab"])
    append(
        "test.jsonl", [{"text": "new", "label": y} for y in "ab"] + [{"text": "b", "label": "b"}]
    )
    append("test.jsonl", [{"text": "unlabelled"}])
    done = cli("evaluate", "train.jsonl", "--test", "test.jsonl", "--type", "born", "--json")
    (result,) = json.loads(done.stdout)
    found = [result[key] for key in ("documents", "accuracy", "coverage", "answered_accuracy")]
    assert found == [3, 2 / 3, 1 / 3, 1]


def test_evaluate_warns_when_it_learns_the_test_file():
    assert "among the inputs" in cli("evaluate", "*.jsonl", "--test", "in.jsonl").stderr


def test_tables_for_people():
    assert "calibration error" in cli("evaluate", "in.jsonl").stdout
    rows = {tuple(line.split()[:2]) for line in cli("plugins").stdout.splitlines()}
    assert {("source", "file"), ("sink", "stdout"), ("codec", "csv"), ("model", "born")} < rows


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("learn missing.csv -m new", 2, "no file at missing.csv"),
        ("learn in.jsonl -m new --set aa=1", 2, "model.aa: unknown setting; did you mean 'a'"),
        ("learn in.jsonl -m new --set a", 2, "KEY=VALUE"),
        ("learn in.jsonl -m model --type born", 2, "model.type was 'hybrid'"),
        ("learn in.jsonl -m .", 2, "is a folder"),
        ("learn in.jsonl -m in.jsonl", 1, "in.jsonl is damaged, or is not a model file"),
        ("learn in.jsonl -m new --text body", 1, "the fields found are 'id', 'text', 'label'"),
        ("learn in.jsonl -m new --label queue", 1, "no field 'queue'; the fields found are 'id'"),
        ("evaluate in.jsonl --type hybird", 2, "did you mean 'hybrid'"),
        ("evaluate in.jsonl --set aa=1", 2, "unknown setting"),
        ("predict in.jsonl -m missing", 2, "no model file or state folder at missing"),
        ("inspect .", 2, "not a state folder"),
        ("run missing.toml", 2, "cannot read the job file"),
    ],
)
def test_a_mistake_gets_one_clear_line(command, code, message):
    done = cli(*command.split(), code=code)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not done.stdout
    assert not Path("new").exists()


def test_a_run_in_which_everything_is_rejected_fails():
    done = cli("predict", "-m", "model", input="{junk\nmore junk\n", code=1)
    assert len(parse(done.stderr)) == 2


def test_a_closed_pipe_ends_quietly():
    append("in.jsonl", records(5000))
    command = [*STREAMBORN, "predict", "in.jsonl", "-m", "model"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "COLUMNS": "100"}
    environment |= {name: value for name, value in os.environ.items() if "NUMBA" in name}
    command, screen = [*STREAMBORN, *arguments], b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):  # Linux reports the end as an error
            while data := os.read(ours, 65536):
                screen += data
    os.close(ours)
    return screen.decode()


def test_a_terminal_gets_a_progress_bar_and_a_file_does_not():
    Path("job.toml").write_text(JOB)
    screen = on_a_terminal("run", "job.toml")
    assert "━" in screen
    assert "300 records, accuracy" in screen
    assert "━" not in cli("learn", "in.jsonl", "-m", "new").stderr


def test_documents_cannot_act_on_the_terminal():
    label = "\x1b]0;title\x07\x9b2J[bold]x"
    append("odd.jsonl", [{"text": "a", "label": label}, label, {"text": [label], label: 1}])
    screen = on_a_terminal("learn", "odd.jsonl", "-m", "new") + on_a_terminal("inspect", "new")
    screen += on_a_terminal("predict", "odd.jsonl", "-m", "new")
    assert screen.count("2J[bold]x") >= 3
    assert not any(sequence in screen for sequence in ("\x1b]", "\x07", "\x9b"))


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numba", "river", "numpy", "pydantic"}),
        (["plugins"], {"numba", "streamborn_connectors"}),
        (["predict", "in.jsonl", "-m", "model"], {"pandas", "narwhals", "river.metrics"}),
        (["run", "job.toml"], {"pandas", "river.drift", "scipy.stats"}),
    ],
)
def test_commands_import_only_what_they_use(arguments, unwanted):
    Path("job.toml").write_text(JOB)
    command = [sys.executable, "-X", "importtime", *STREAMBORN[1:], *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not unwanted & imported


def test_a_word_that_the_terminal_cannot_show_is_spelled_out():
    cli("learn", "-", "-m", "model", input='{"text": "refund", "label": "退款"}\n')
    shown = cli_process("inspect", "model", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "\\u9000\\u6b3e" in shown.stdout
