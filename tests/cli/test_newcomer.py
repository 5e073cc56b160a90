"""A first hour: one's own file, `init`, `evaluate`, and what is printed."""

import csv
import gzip
import io
import json
import os
import re
import resource
import subprocess
import tomllib
from pathlib import Path

import pytest

from streamborn import load
from streamborn.settings.job import read_job
from tests.command_line import STREAMBORN, cli, cli_process
from tests.connectors.file.saved import FORMS, TICKETS, table
from tests.retrain.support import topical
from tests.support import JOB, ROOT, append, describe, parse, read

pytestmark = pytest.mark.usefixtures("here")


def test_init_guesses_the_fields_of_an_export_and_its_job_runs():
    tickets = read(ROOT / "examples/tickets.jsonl")
    header = ("Ticket No", "Created", "Status", "Subject", "What ${happened}", "Team")
    rows = [
        (
            n,
            f"2026-01-01 10:{n % 60}",
            ["open", "closed"][n % 2],
            t["subject"],
            t["body"],
            t.get("queue"),
        )
        for n, t in enumerate(tickets)
    ]
    Path("my export.csv").write_bytes(
        table(rows, ";", above="Tickets\n", header=header).encode("utf-16")
    )
    cli("init", "my export.csv", "-o", "jobs/first.toml")
    fields = read_job(Path("jobs/first.toml")).fields
    assert (fields.text, fields.label, fields.id) == (header[3:5], "Team", "Ticket No")
    assert f"{len(rows)} predicted" in cli("run", "jobs/first.toml").stderr
    assert "already exists" in cli("init", "-o", "jobs/first.toml", code=2).stderr


def test_init_finds_nested_fields_and_works_with_no_file():
    append(
        "in.jsonl",
        [{"payload": {"body": r["text"]}, "meta": {"Category": r["label"]}} for r in topical(9)],
    )
    cli("init", "in.jsonl")
    assert tomllib.loads(Path("job.toml").read_text())["fields"] == {
        "text": "payload.body",
        "label": "meta.Category",
    }
    assert "9 learned" in cli("run", "job.toml").stderr
    assert "'payload.body'" in cli("evaluate", "in.jsonl", code=1).stderr
    cli("init", "-o", "blank.toml")
    assert read_job(Path("blank.toml")).fields.text == ("text",)


def test_labels_that_differ_in_case_draw_one_warning_and_can_be_folded():
    append(
        "in.jsonl",
        [{"text": "a", "label": each} for each in ["Bug", " bug", "BUG", "NA", "Na"] * 500],
    )
    [warning] = [
        line for line in cli("learn", "in.jsonl", "-m", "m").stderr.splitlines() if "case" in line
    ]
    assert "'BUG' and 'Bug' and 'bug'; 'NA' and 'Na'" in warning
    assert "case" not in cli("learn", "in.jsonl", "-m", "folded", "--fold-labels").stderr
    assert describe(load("folded")).classes == {"bug": 1500, "na": 1000}
    append("next.jsonl", [{"text": "b", "label": "Bug"}])
    cli("learn", "next.jsonl", "-m", "folded")
    assert describe(load("folded")).classes == {"bug": 1501, "na": 1000}
    append("last.jsonl", [{"text": "b", "label": "na"}])
    assert "'NA' and 'Na' and 'na'" in cli("learn", "last.jsonl", "-m", "m").stderr


def test_evaluate_compares_types_by_class_and_warns_of_a_sorted_file():
    append("in.jsonl", sorted(topical(200), key=lambda row: row["label"]))
    assert "--shuffle" in cli("evaluate", "in.jsonl").stderr
    done = cli("evaluate", "in.jsonl", "--shuffle", "--type", "hybrid,born", "--per-class")
    assert "sorted" not in done.stderr
    assert "born recall" in done.stdout
    append("test.jsonl", [*topical(4), {"text": "topic0", "label": "class 1"}])
    [result] = json.loads(
        cli("evaluate", "in.jsonl", "--test", "test.jsonl", "--per-class", "--json").stdout
    )
    assert result["classes"]["class 0"] == {"documents": 1, "precision": 0.5, "recall": 1}
    assert result["classes"]["class 1"] == {"documents": 2, "precision": 1, "recall": 0.5}


def test_no_document_acts_on_a_spreadsheet_or_a_terminal():
    rows = [
        {"id": id_, "text": f"w{n} \x1b[2J", "label": id_}
        for n, id_ in enumerate(["=1+1", "@A1", "\t-2+3", "\x1b]0;x\x07\x9b"])
    ]
    append("in.jsonl", [*rows, "\x1b[2J"])
    printed = [cli("learn", "in.jsonl", "-m", "m"), cli("inspect", "m")]
    printed += [
        cli("evaluate", "in.jsonl", "--per-class"),
        cli("init", "in.jsonl"),
        cli("check", "job.toml"),
    ]
    printed += [
        cli("predict", "in.jsonl", "-m", "m", "--explain", "--format", f) for f in ("json", "csv")
    ]
    assert not {"\x1b", "\x07", "\x9b"} & set(
        "".join(each.stdout + each.stderr for each in printed)
    )
    assert "w0" in printed[1].stdout
    cells = list(csv.DictReader(io.StringIO(printed[-1].stdout)))
    assert [row["id"] for row in cells[:3]] == ["'=1+1", "'@A1", "'\t-2+3"]
    assert [row["label"] for row in cells[:3]] == ["'=1+1", "'@A1", "'-2+3"]


@pytest.mark.parametrize("name", ["titles.txt", "tab.txt", "mac.csv", "array.json", "fast.txt"])
def test_standard_input_takes_the_same_forms(name):
    command = [*STREAMBORN, "evaluate", "-", "--json"]
    done = subprocess.run(command, input=FORMS[name](TICKETS), capture_output=True)
    assert json.loads(done.stdout)[0]["documents"] == len(TICKETS), done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_job_file_saved_on_windows(encoding):
    job = "# Größe\n" + JOB.replace('"in.jsonl"', r"'data\new.jsonl'")
    Path("job.toml").write_text(job, encoding, newline="\r\n")
    assert read_job(Path("job.toml")).source.path == Path("data/new.jsonl")


@pytest.mark.parametrize("path", [r"data\new.jsonl", r"C:\Users\in.jsonl", r"data\in.jsonl"])
def test_a_backslash_in_double_quotes_is_explained(path):
    Path("job.toml").write_text(JOB.replace("in.jsonl", path))
    assert "forward slashes" in cli("check", "job.toml", code=2).stderr


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        ("bomb.jsonl.gz", b'{"text": "', b'"}\n{"text": "after"}\n'),
        ("bomb.csv.gz", b'text,label\n"', b'",a\nafter,b\n'),
        ("bomb.json.gz", b'[{"text": "', b'"}, {"text": "after"}]'),
        ("-", b'{"text": "', b'"}\n{"text": "after"}\n'),
    ],
    ids=["lines", "table", "array", "pipe"],
)
def test_a_line_of_two_gigabytes_is_rejected_under_a_cap_of_one(name, start, end):
    append("in.jsonl", topical(4))
    cli("learn", "in.jsonl", "-m", "m")
    data = gzip.compress(start) + gzip.compress(b"a" * 2**24) * 128 + gzip.compress(end)
    Path(name).write_bytes(data)
    done = subprocess.run(
        [*STREAMBORN, "predict", name, "-m", "m"],
        input=data,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each of its threads reserves memory
    )
    assert len(parse(done.stdout.decode())) == 1, done.stderr
    assert b"max_record_bytes" in done.stderr


def test_version_and_completion():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert cli("--version").stdout == f"streamborn {version}\n"
    asking = {
        "_STREAMBORN_COMPLETE": "complete_bash",
        "COMP_WORDS": "streamborn learn --fold-",
        "COMP_CWORD": "2",
    }
    assert cli_process(env=os.environ | asking).stdout.split() == ["--fold-labels"]


def test_init_does_not_take_a_record_for_the_header():
    Path("sms.tsv").write_text("".join(f"{row['label']}\t{row['text']}\n" for row in topical(20)))
    assert "--columns" in cli("init", "sms.tsv", code=2).stderr
    cli("init", "sms.tsv", "--columns", "label,text")
    assert "20 learned" in cli("run", "job.toml").stderr


@pytest.mark.parametrize("command", ["evaluate", "learn", "predict", "review", "init"])
def test_help_has_a_few_main_options_first_and_the_dialects_apart(command):
    groups = re.split(r"\n(?=\w.*:\n)", cli(command, "--help").stdout)
    [main] = [each for each in groups if each.startswith("Options:")]
    assert groups.index(main) == 2
    assert "--text" in main
    assert main.count("\n  -") <= 12
    assert groups[-1].startswith("File dialects")
    assert "--delimiter" in groups[-1]
