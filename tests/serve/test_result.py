"""What goes into a review comes out of it again, row for row."""

import csv
import io
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest
from openpyxl import load_workbook

from streamborn import iter_source
from streamborn.state import ledger_pages
from tests.command_line import cli
from tests.serve.support import answer, next_id, service
from tests.support import append, eventually

pytestmark = pytest.mark.usefixtures("here")
RISKY = ["=1+1", "+49151", "'=x", "-Xy9", "@a\r\nb", "_x0041_\x0b", "#N/A", "007"]


@contextmanager
def review(monkeypatch, file="export.csv", *flags):
    """Run, in a thread, the job that the command would, until it has read the file."""
    jobs = []
    monkeypatch.setattr("streamborn.cli.review.run_until_stopped", lambda job, *_: jobs.append(job))
    cli("review", file, "--no-browser", *flags)
    tables = {key: value for key, value in jobs[0].tables_to_save().items() if key != "http"}
    with service(**tables) as client:
        eventually(lambda: not client.loops[0]._has_sources())
        yield client


def write_csv(rows):
    with Path("export.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def downloaded(client, format_):
    with urlopen(f"{client.url}/v1/review/result?format={format_}") as response:
        return response.read()


def id_of(client, text):
    pages = ledger_pages.documents(client.loops[0].store.joiner.ledger)
    entries = client.loops[0].inbox.submit(lambda: next(pages)).result()
    return next(each.id for each in entries if each.text == text)


def table_of(client):
    return list(csv.reader(io.StringIO(downloaded(client, "csv").decode("utf-8-sig"), newline="")))


def test_the_result_has_the_exports_own_rows_and_columns(monkeypatch):
    rows = [[f"T-{n}", f"word{n % 2} and\nmore of {n}", "x", "y", "Kim"] for n in range(30)]
    rows[7][0] = "T-3"
    write_csv([["Ticket ID", "body", "tag", "tag", "by"], *rows, ["broken"]])
    with review(monkeypatch) as client:
        assert client.call("review/overview")["unlabelled"] == 30
        answer(client, "T-0", ["even"])
        answer(client, id_of(client, rows[7][1]), ["odd"], by="Ben")
        answer(client, "T-1", [])
        cli("forget", "export.csv.review", "--id", "T-29")
        header, *table = table_of(client)
    assert header[:5] == ["Ticket ID", "body", "tag", "tag", "by"]
    assert header[5:] == ["label", "review_by", "guess", "probability", "reason"]
    assert [each[:5] for each in table] == [*rows[:29], ["", "broken", "", "", ""]]
    added = [each[5:] for each in table]
    assert added[:2] == [["even", "Ana", "", "", ""], ["", "Ana", "", "", "none_of_these"]]
    assert (added[3][:3], added[7][:3]) == (["", "", "odd"], ["odd", "Ben", ""])
    assert float(added[3][3]) > 0.5
    assert added[-1][-1] == "rejected"


def test_rows_with_line_breaks_and_no_id_can_be_joined_back(monkeypatch):
    texts = [f"line one\nline two of {n}" for n in range(5)]
    write_csv([["text", "label"], *([text, ""] for text in texts), ["known", "own"]])
    with review(monkeypatch) as client:
        id_ = next_id(client)
        answer(client, id_, ["a"])
        [labelled] = [each for each in client.export() if each["id"] == id_]
        rows = client.result()
    assert [each["text"] for each in rows] == [*texts, "known"]
    labels = {each["text"]: each["label"] for each in rows if each["label"]}
    assert labels == {labelled["text"]: "a", "known": "own"}
    assert {each["id"]: each["text"] for each in rows}[id_] == labelled["text"]


@pytest.mark.parametrize("format_", ["csv", "xlsx", "json"])
def test_text_stays_text_in_a_spreadsheet_and_is_read_back_unchanged(monkeypatch, format_):
    append("export.jsonl", [{"id": each, "text": each} for each in RISKY])
    with review(monkeypatch, "export.jsonl") as client:
        client.call("review/answer", {"ids": RISKY, "labels": ["-misc"], "by": "=Ana"})
        path = Path(f"result.{format_}")
        path.write_bytes(downloaded(client, format_))
    for field in ("text", "id"):
        read = iter_source({"type": "file", "path": path}, text=field)
        assert list(read) == [(each, "-misc") for each in RISKY]
    if format_ == "xlsx":
        rows = list(load_workbook(path).active.iter_rows(max_col=4))
        assert {cell.data_type for row in rows for cell in row} == {"s"}
    if format_ == "csv":
        cells = [cell for row in csv.reader(path.read_text().splitlines(True)) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_a_workbook_refuses_a_text_that_it_would_cut(serve):
    client = serve()
    client.call("predict", "long " * 10_000)
    assert "row 2" in client.call("review/result?format=xlsx", code=422)["error"]


def test_a_newer_export_under_the_same_name_goes_on_by_id(monkeypatch):
    write_csv([["id", "text"], [1, "card fee"], [2, "app crash"], [3, "late parcel"]])
    with review(monkeypatch) as client:
        answer(client, "1", ["billing"])
        answer(client, "2", ["bug"])
    rows = [[4, "a new fee", ""], [3, "late parcel", ""], [2, "app crash, again", "other"]]
    write_csv([["id", "text", "label"], *rows])
    with review(monkeypatch) as client:
        assert client.labels() == {"1": "billing", "2": "bug"}
        assert client.call("review/next", {"reviewer": "one"})["waiting"] == 2
        assert client.call("review/classes")["labelled"] == 2
        rows = [(each["id"], each["label"], each["by"]) for each in client.result()]
    assert rows == [("4", "", None), ("3", "", None), ("2", "bug", "Ana")]
    cli("retrain", "export.csv.review", "--from-scratch")
    with review(monkeypatch) as client:
        assert client.labels() == {"1": "billing", "2": "bug"}


def test_rows_that_share_an_id_never_get_each_others_label(monkeypatch):
    write_csv([["id", "text"], [7, "card fee"], [7, "app crash"], [7, "app crash"]])
    with review(monkeypatch, "export.csv", "--id", "id") as client:
        assert client.call("review/overview")["unlabelled"] == 3
        answer(client, id_of(client, "card fee"), ["billing"])
        answer(client, id_of(client, "app crash"), ["bug"])
    write_csv([["id", "text"], [7, "app crash"]])
    with review(monkeypatch) as client:
        assert [(each["id"], each["label"]) for each in client.result()] == [("7", "bug")]
