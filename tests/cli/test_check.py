from pathlib import Path

import pytest

from tests.command_line import cli
from tests.support import JOB, append, records

pytestmark = pytest.mark.usefixtures("here")


def check(job=JOB, code=0):
    """Run it, and see that it leaves every file as it was."""
    Path("job.toml").write_text(job)

    def files():
        return {each: each.is_file() and each.read_bytes() for each in Path().rglob("*")}

    before, done = files(), cli("check", "job.toml", code=code)
    assert files() == before
    return done


def test_shows_parsed_records_and_rejects():
    append("in.jsonl", [{"id": "a", "text": "red \x1b[31m", "label": "x"}, "[]", *records(9)])
    done = check()
    assert r"red \x1b[31m" in done.stdout
    assert "\n0-2 " in done.stdout
    assert "\n0-3 " not in done.stdout
    assert "1 of 11 records would be rejected, such as in.jsonl:2" in done.stderr


def test_goes_by_the_state_of_a_job_that_has_run():
    append("in.jsonl", records(3))
    Path("job.toml").write_text(JOB)
    cli("run", "job.toml")
    assert "all read; its first records" in check().stdout
    append("in.jsonl", records(1, seed=7))
    assert "7-0" in check().stdout
    assert "was 'hybrid' and is now 'born'" in check(JOB + '[model]\ntype = "born"', 2).stderr


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("[state]", '[fields]\ntext = "body"\n[state]', 1, "the fields found are 'id', 'text'"),
        ("[state]", '[fields]\nlabel = "queue"\n[state]', 0, "had no field 'queue'"),
        ("[state]", "[model]\nalpha = 1\n[state]", 2, "model.alpha: unknown setting"),
        ("in.jsonl", "none.jsonl", 2, "there is no file at none.jsonl"),
        ("out.jsonl", "in.jsonl", 2, "belongs to both"),
        ("out.jsonl", "in.jsonl/out.jsonl", 1, "in.jsonl is not a folder"),
        ("out.jsonl", ".", 1, "is a folder"),
        ('"state"', '"in.jsonl"', 1, "in.jsonl is not a folder"),
    ],
)
def test_names_what_is_wrong(old, new, code, message):
    append("in.jsonl", records(3))
    assert message in check(JOB.replace(old, new), code).stderr
