"""A file whose last record is half written when it is read, and later finished."""

from pathlib import Path

import pytest

from streamborn import BornClassifier, load
from tests.command_line import cli
from tests.runtime.support import document, file, run
from tests.serve.support import service
from tests.support import describe, digest, eventually, read, toml, trained

pytestmark = pytest.mark.usefixtures("here")
TEXTS, LABELS = ["late fee", "it\ncrashes, often", "my parcel"], ["billing", "bug", "shipping"]
WHOLE = digest(trained(BornClassifier(), TEXTS, LABELS))
FILES = {
    "label-last.csv": 'text,label\nlate fee,billing\n"it\ncrashes, often",bug\n'
    "my parcel,shipping\n",
    "text-last.csv": 'id,label,text\r\n1,billing,late fee\r\n2,bug,"it\ncrashes, often"\r\n'
    "3,shipping,my parcel",
    "in.jsonl": '{"text": "late fee", "label": "billing"}\n'
    '{"text": "it crashes, often", "label": "bug"}\n{"text": "my parcel", "label": "shipping"}\n',
    "in.txt": "__label__billing late fee\n__label__bug it crashes, often\n"
    "__label__shipping my parcel\n",
}
TABLE = FILES["label-last.csv"]
HALF = TABLE.removesuffix("pping\n")


def write(name, content):
    Path(name).write_bytes(content.encode())


@pytest.mark.parametrize("name", FILES)
def test_wherever_the_writer_had_got_to(name):
    content = FILES[name]
    second_record = content.index("\n", content.index("late fee")) + 1
    for length in range(second_record - 2, len(content) + 1, 1 if name.endswith("csv") else 5):
        Path("model").unlink(missing_ok=True)
        if name == "in.jsonl" and length < second_record - 1:
            continue  # then every record is rejected, and nothing is saved
        for part in (content[:length], content):
            write(name, part)
            cli("learn", name, "-m", "model", "--type", "born")
        assert digest(load("model")) == WHOLE, content[:length]


@pytest.mark.parametrize(
    ("content", "length", "texts"),
    [
        ("label,text\na,late fee\nb,un café noir\n", -7, ["late fee", "un café noir"]),
        ('label,text\na,a 5" disk\nb,"it\ncrashes"\n', -9, ['a 5" disk', "it crashes"]),
    ],
    ids=["inside a character", "after a stray quote"],
)
def test_where_the_cut_is_hard_to_see(content, length, texts):
    for part in (content.encode()[:length], content.encode()):
        Path("in.csv").write_bytes(part)
        cli("learn", "in.csv", "-m", "model", "--type", "born")
    assert digest(load("model")) == digest(trained(BornClassifier(), texts, ["a", "b"]))


@pytest.mark.parametrize("learning", [{}, {"dedupe": True}, {"keep_days": 1}])
def test_in_a_job_and_in_several_steps(learning):
    for content in (HALF, HALF + "p", TABLE):
        write("in.csv", content)
        run(source=file("in.csv"), learning=learning)
    assert digest(load("state")) == WHOLE
    assert [line["id"] for line in read("out.jsonl")[2:]] == ["in.csv:5"] * 3


@pytest.mark.parametrize("retrain", [{}, {"workers": 1}], ids=["serial", "dask"])
def test_in_a_retraining(retrain):
    tables = {"source": file("in.csv"), "model": {"type": "born"}, "state": {"path": "state"}}
    for content, table in ((HALF, {}), (TABLE, retrain)):
        write("in.csv", content)
        Path("job.toml").write_text(toml(**tables, retrain=table))
        cli("retrain", "job.toml")
    assert digest(load("state")) == WHOLE


def test_in_a_job_that_has_begun_to_follow_the_file():
    write("in.csv", HALF)
    run(source=file("in.csv"))
    with service(source=file("in.csv", follow=True), model={"type": "born"}) as client:
        with Path("in.csv").open("a") as table:
            table.write("pping\n")
        eventually(lambda: client.status.stats.labelled)
    assert digest(load("state")) == WHOLE


def test_the_default_model_loses_the_half_class():
    for content in (HALF, TABLE):
        write("in.csv", content)
        cli("learn", "in.csv", "-m", "model")
    assert describe(load("model")).classes == dict.fromkeys(LABELS, 1)


def test_a_model_that_keeps_the_half_class_says_so():
    for content in (HALF, TABLE):
        write("in.csv", content)
        said = cli("learn", "in.csv", "-m", "model", "--type", "sphere").stderr
    assert "keeps the class 'shi'" in said


def test_half_a_label_leaves_the_document_that_it_seemed_to_name():
    write("labels.csv", "label,id\nbug,T-1")
    run([document("T-1"), document("T-12")], labels=None, **{"learning": {"dedupe": True}})
    for content in ("label,id\nbug,T-1", "label,id\nbug,T-12\n"):
        write("labels.csv", content)
        tables = Path("job.toml").read_text().partition("labels = ")[0]
        Path("job.toml").write_text(tables + toml(labels=file("labels.csv")))
        cli("run", "job.toml")
    assert digest(load("state")) == digest(trained(BornClassifier(), ["about T-12"], ["bug"]))


@pytest.mark.parametrize("name", ["label-last.csv", "in.jsonl"])
def test_a_record_that_is_appended_to_a_whole_one_with_no_line_break(name):
    start, _, last = FILES[name].rstrip().rpartition("\n")
    for content in (start, start + last):
        write(name, content)
        cli("learn", name, "-m", "model", "--type", "born")
    assert digest(load("model")) == WHOLE
