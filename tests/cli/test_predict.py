"""`predict` on lines that are bad, blank, or labelled in ways that it has no use for."""

import json
import subprocess

import pytest

from tests.command_line import STREAMBORN, cli
from tests.runtime.support import run
from tests.support import as_lines, parse

ROWS = [{"text": "fee too high", "label": "billing"}, {"text": "app froze", "label": "bug"}]


@pytest.fixture(autouse=True)
def _model(here):
    cli("learn", "-", "-m", "model", input=as_lines(ROWS))


@pytest.mark.parametrize("label", [["a", "b"], {"choices": ["a"]}, "['a', 'b']", 1e30])
def test_a_label_that_could_not_be_learned_is_passed_over(label):
    row = {"text": "app froze", "label": label}
    assert parse(cli("predict", "-m", "model", input=as_lines([row])).stdout)[0]["label"] == "bug"
    assert run([row], model={}, learning={"start_from": "model", "enabled": False}).accepted == 1


@pytest.mark.parametrize(
    "content", ["fee too high\n\napp froze\n", "\r\nfee\r\nfroze", "text,id\nfee,1\n,\nfroze,2\n"]
)
def test_the_summary_counts_blank_lines(content):
    done = cli("predict", "-m", "model", input=content)
    assert [line["label"] for line in parse(done.stdout)] == ["billing", "bug"]
    assert "2 predicted, 0 rejected, 1 blank line." in done.stderr
    assert cli("predict", "-m", "model", "--every-line", input=content).stdout.count("\n") == 3


def test_a_caller_on_a_pipe_gets_a_line_for_each_of_its_own():
    command = [*STREAMBORN, "predict", "-m", "model", "--every-line"]
    exchanges = [
        ("", "the line is blank"),
        ('{"body": "fee"}', "no field 'text'"),
        ("{not json", "not valid JSON"),
        (" ", "the line is blank"),
        ('{"text": "fee"}', ""),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as process:
        for n, (line, reason) in enumerate(exchanges, 1):
            print(line, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert (answer["id"], answer["label"]) == (f"stdin:{n}", None if reason else "billing")
            assert reason in answer.get("reason", "")
        process.stdin.close()
        assert process.wait(60) == 0


def test_a_table_has_a_row_for_each_line():
    flags = ["--every-line", "--format", "csv", "--explain"]
    header, blank, answer = cli(
        "predict", "-m", "model", *flags, input="\nfee\n"
    ).stdout.splitlines()
    assert header == "id,label,probability,explanation,reason"
    assert blank == "stdin:1,,,[],the line is blank"
    assert answer.startswith("stdin:2,billing,")


def test_a_wrong_text_field_draws_one_message_also_among_blank_lines():
    done = cli("predict", "-m", "model", input='{"body": "a"}\n\n{"body": "b"}\n', code=1)
    assert len(done.stderr.splitlines()) == 1
