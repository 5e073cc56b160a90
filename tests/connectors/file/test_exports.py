"""Files as other programs export them."""

import io
import json
import logging
import zipfile
from contextlib import closing
from email.message import EmailMessage
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from streamborn import load
from streamborn.plugins import StreambornError
from streamborn.settings.job import read_job
from tests.command_line import cli
from tests.connectors.file.saved import objects, workbook
from tests.connectors.file.support import documents, drain, source_of
from tests.support import describe, eventually

pytestmark = pytest.mark.usefixtures("here")
PAIRS = [("fee too high", "billing"), ("app crashed", "bug")]
BOTH = [(text.split(), label) for text, label in PAIRS]
ONE, TWO = map(json.dumps, objects(PAIRS))
NAMED = {"codec": {"type": "csv", "columns": ["text", "label"]}}
ROWS = json.dumps(PAIRS)
FRAME = pd.DataFrame(objects(PAIRS))
TOP = "text,label\nfee too high,billing\n"


def read(name, data, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return documents(name, **options)


def csv(**options):
    return {"codec": {"type": "csv", **options}}


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("stacked.csv", f"{TOP}label,text\nbug,app crashed\n", {}),
        ("wider.csv", f"{TOP}\ufeffID, Label ,Text\n7,bug,app crashed\n", {}),
        ("delimiter.csv", f'{TOP}"label";"text"\nbug;app crashed\n', {}),
        (
            "padded.csv",
            "text,label,,\nfee too high,billing,,x\ntext,label,,\napp crashed,bug,,",
            {},
        ),
        (
            "stacked.xlsx",
            workbook(a=[("text", "label"), PAIRS[0], ("Label", "Text"), PAIRS[1][::-1]]),
            {},
        ),
        (
            "escaped.xlsx",
            workbook(a=[("text", "label"), ("fee_x000D_\ntoo high", "billing"), PAIRS[1]]),
            {},
        ),
        ("repeated.csv", "text,Text2,text,label\nfee,x,too high,billing\napp crashed,x,,bug\n", {}),
        ("single.csv", "text;label\n'fee too high';billing\n'app crashed';'bug'\n", csv(quote="'")),
        ("lists.jsonl", f'{ONE}\n{{"text": ["app", "crashed"], "label": ["bug"]}}', {}),
        ("spelled.csv", f"{TOP}app crashed,['bug']", {}),
        ("pages.json", f"[[{ONE}], [], [{TWO}]]", {}),
        ("pages.jsonl", f"[]\n[{ONE}]\n[{TWO}]\n", {}),
        ("pages.txt", f"[{ONE}]\n[{TWO}]\n", {}),
        (
            "inner.json",
            f'{{"tickets": [[{ONE}], [{TWO}]], "users": [{ONE}]}}',
            {"within": "tickets"},
        ),
        ("stray.json", f'{{"t": [{ONE}, [], {TWO}]}}', {"within": "t"}),
        ("shallow.json", f'{{"users": [{{"r": [{TWO}]}}], "r": [{ONE}, {TWO}]}}', {"within": "r"}),
        ("nested.json", f'{{"r": [{TWO}], "data": {{"r": [{ONE}, {TWO}]}}}}', {"within": "data.r"}),
        ("deep.jsonl", f'{{"a": {{"r": [{ONE}]}}}}\n{{"a": {{"r": [{TWO}]}}}}', {"within": "r"}),
        ("quoted.json", f'{{"x": "\\"r\\": [1]", "é": [{ONE}, {TWO}]}}', {"within": "é"}),
        ("rows.json", f'{{"train": {ROWS}}}', {"within": "train", **NAMED}),
        (
            "sheet.json",
            json.dumps({"Values": [("label", "text"), *(p[::-1] for p in PAIRS)]}),
            {"within": "values"},
        ),
        (
            "database.tsv",
            "text\tlabel\nfee\\ntoo\\thigh\tbilling\napp crashed \\N\tbug",
            csv(escape="\\"),
        ),
        ("rows2.json", ROWS, NAMED),
        ("rows.jsonl", "\n".join(map(json.dumps, PAIRS)), NAMED),
        ("split.json", FRAME.to_json(orient="split"), {}),
        ("indented.json", FRAME.to_json(orient="split", index=False, indent=2), {}),
    ],
    ids=lambda each: each if isinstance(each, str) and len(each) < 16 else "",
)
def test_reads_as_the_clean_file_does_and_resumes_anywhere(name, data, options):
    assert read(name, data, **options) == BOTH
    assert documents(name, drain(name, limit=1, **options)[1], **options) == BOTH[1:]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_later_header_still_holds_after_a_resume_and_on_a_worker(name):
    rows = [("text", "label"), PAIRS[0], ("label", "text"), *[PAIRS[1][::-1]] * 3]
    read(name, workbook(a=rows) if "xlsx" in name else "\n".join(map(",".join, rows)))
    position, source = drain(name, limit=2)[1], source_of(name)
    assert documents(name, position) == BOTH[1:] * 2
    [piece] = json.loads(json.dumps(source.split(position, 2).pieces))
    with closing(source.open_piece(piece)) as reader:
        assert [each.payload["label"] for each in reader.read(9, 1)] == ["bug"] * 2


def test_a_followed_table_keeps_to_its_later_header():
    with (
        closing(source_of("t.csv", follow=True).open(None)) as reader,
        Path("t.csv").open("w") as out,
    ):
        for more in (TOP, "label,text\nbug,one\n", "bug,two\n"):
            print(more, end="", file=out, flush=True)
            [message] = eventually(lambda: reader.read(9, 0.1))
    assert message.payload == {"label": "bug", "text": "two"}


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ('text,label\n"it says \\"no\\" again",a\n', {}, "--escape"),
        ("label;text\na;'fee; again'\n", {}, "--quote"),
        ("text,label,,\nfee, too high,a,,\n", {}, "cells is 5, but the header has 4"),
        (
            'text,label\n"it says \\"no\\" again",a\n',
            csv(escape="\\"),
            (["it", "says", '"no"', "again"], "a"),
        ),
        ("label;text\na;'fee; again'\n", csv(quote="'"), (["fee;", "again"], "a")),
        ("type,text,email,label\ntext,hi,email,a\n", {}, (["hi"], "a")),
    ],
)
def test_a_row_is_read_or_its_reject_names_the_option(data, options, expected):
    [found] = read("t.csv", data, **options)
    assert expected in found if isinstance(expected, str) else found == expected


def test_odd_json_is_read_or_rejected():
    lines = '{"text": "love it \\ud83d \\ud83d\\ude00", "label": []}\n'
    assert read("a.jsonl", lines) == [(["love", "it", "\ufffd", "😀"], None)]
    first, stray, last = read("b.json", f'{{"t": [{ONE}, [1, 2], {TWO}]}}', within="t")
    assert [first, last] == BOTH
    assert "--columns" in stray
    late = f'{{"users": [{{"r": [{ONE}]}}], "pad": "{"x" * 99_999}", "r": [{TWO}]}}'
    with pytest.raises(StreambornError, match="two depths"):
        read("c.json", late, within="r", max_record_bytes=1000)


@pytest.mark.parametrize(
    ("name", "data", "options", "warning"),
    [
        ("t.csv", f"{TOP}label,body\n", {}, "t.csv:3 looks like a header"),
        ("t.csv", "label,text,\nbug,it broke, twice\n", {}, "t.csv:2 has a cell under no name"),
        ("t.json", f'{{"r": [{ONE}]}}\n{{"error": 1}}', {"within": "r"}, "1 of the values"),
    ],
)
def test_what_may_be_lost_draws_a_warning(name, data, options, warning, caplog):
    assert read(name, data, **options)
    assert warning in caplog.text


def mail(subject, body, **options):
    (message := EmailMessage())["Subject"] = subject
    message.set_content(body, **options)
    message.add_attachment(b"unread", maintype="text", subtype="plain", filename="a.txt")
    return message.as_bytes()


def test_a_folder_of_mails_pages_and_old_encodings(caplog):
    caplog.set_level(logging.INFO)
    polish = "Zażółć gęślą jaźń, opłata za kartę"
    files = {
        "a/1.eml": mail("Gebühr", "zu hoch", cte="base64"),
        "b/00001.9f3ac2": mail(
            "Gebühr", "<p>zu</p><p>hoch</p>", subtype="html", cte="quoted-printable"
        ),
        "c/17.M1P2.host,S=9:2,S": "Subject: Gebühr\nMIME-Version: 1.0\n\nzu hoch".encode(),
        "d/page.HTML": b"<style>p{}</style><h1>Geb&uuml;hr</h1>zu hoch",
        "e/1.txt": polish.encode("cp1250"),
        "e/logo.png": b"\x89PNG",
    }
    for name, data in files.items():
        Path("mail", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mail", name).write_bytes(data)
    words = ["Gebühr", "zu", "hoch"]
    assert sorted(documents("mail")) == [*((words, k) for k in "abcd"), (polish.split(), "e")]
    assert "as cp1250" in caplog.text
    assert documents("mail/a/1.eml") == [(words, None)]


def parquet(metadata=None, **columns):
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), file := io.BytesIO())
    return file.getvalue()


def test_hugging_faces_classes():
    features = {"label": {"_type": "ClassLabel", "names": ["billing", "bug"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    data = parquet(metadata, text=["a", "b"], label=[1, -1])
    assert read("t.parquet", data) == [(["a"], "1"), (["b"], None)]
    assert documents("t.parquet", class_names=True) == [(["a"], "bug"), (["b"], None)]
    assert read("plain.parquet", parquet(text=["a"], label=[-1])) == [(["a"], "-1")]


def test_sparks_partitions():
    read("t/day=1/label=a%2Fb/part-0.parquet", parquet(text=["one"]))
    read("t/day=1/label=__HIVE_DEFAULT_PARTITION__/part-0.json", '{"text": "two"}')
    read("t/day=2/label=c/part-0.csv", "text\nthree\n")
    assert documents("t") == [(["two"], None), (["one"], "a/b"), (["three"], "c")]


def test_init_finds_the_records_within_a_wrapper():
    sentences = [
        {"text": f"{text} {n}", "intent": label} for n, (text, label) in enumerate(PAIRS * 3)
    ]
    Path("set.json").write_text(json.dumps({"name": "set", "desc": "ours", "sentences": sentences}))
    cli("init", "set.json")
    job = read_job(Path("job.toml"))
    assert (job.source.within, job.fields.text, job.fields.label) == (
        "sentences",
        ("text",),
        "intent",
    )


def test_a_job_file_in_an_old_encoding():
    job = '[source]\ntype = "stdin"\n[state]\npath = "s"\n[fields]\ntext = "Текст обращения"\n'
    Path("job.toml").write_bytes(job.encode("cp1251"))
    assert read_job(Path("job.toml")).fields.text == ("Текст обращения",)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["grain;wheat", "corn"], "--label-separator"),
        (["grain", "grain, wheat"], "--label-separator"),
        (['{"tags": ["a", "b"]}'], "is JSON"),
        ([f"T-{n}" for n in range(30)], "Nearly every record has a new class"),
        (["billing", "billing."], "differ only in case or form"),
        (["card arrival", "card_arrival"], "differ only in case or form"),
        (["billing", "bil\u00adling"], "differ only in case or form"),
        (["a", "\\N"], "If it means no label"),
        (["'billing'"], "--quote"),
        (["C", "C++", "C#", "-1", "1", "late, or lost"], None),
    ],
)
def test_labels_that_are_hardly_classes_draw_a_warning(labels, cause):
    pd.DataFrame({"text": "some words", "label": labels}).to_csv("t.csv")
    said = cli("learn", "t.csv", "-m", "model").stderr
    assert cause in said if cause else "warning" not in said
    assert len(describe(load("model")).classes) == len(labels)


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ("<row>" + "<c/>" * 20_000 + "</row>", "16,384 columns"),
        ('<row r="999999999"><c/></row>', "1,048,576 rows"),
        ("<x/>" * 600_000, "500,000"),
    ],
    ids=["cells", "rows", "tags"],
)
def test_a_sheet_past_excels_own_limits_is_refused(xml, cause):
    whole = zipfile.ZipFile(io.BytesIO(workbook(a=PAIRS)))
    with zipfile.ZipFile("t.xlsx", "w") as book:
        for name in whole.namelist():
            book.writestr(
                name, whole.read(name).replace(b"</sheetData>", f"{xml}</sheetData>".encode())
            )
    with pytest.raises(StreambornError, match=cause):
        documents("t.xlsx")


@pytest.mark.parametrize(
    ("name", "blank"), [("t.csv", ",\r\n"), ("t.jsonl", "\n"), ("t.json", " \n")]
)
def test_a_long_run_of_blank_lines_keeps_the_origins_true(name, blank):
    parts = {
        "t.csv": (TOP, "app crashed,bug"),
        "t.jsonl": (f"{ONE}\n", TWO),
        "t.json": (f"[{ONE},", f"{TWO}]"),
    }
    assert read(name, (blank * 400_000).join(parts[name])) == BOTH
    last = {"t.csv": 400_003, "t.jsonl": 400_002, "t.json": 2}[name]
    assert drain(name)[0][-1].origin == f"{name}:{last}"
