"""Files as people save them read as a clean file does, or else say why not."""

import gzip
import json
import logging
from contextlib import closing
from pathlib import Path

import pytest

from streamborn.plugins import SettingsError, SourceError, StreambornError
from streamborn.testing import check_source
from tests.connectors.file.saved import FORMS, TICKETS, json_lines, objects, table
from tests.connectors.file.support import contents, documents, drain, source_of
from tests.support import eventually

pytestmark = pytest.mark.usefixtures("here")
CLEAN = [(text.split(), label) for text, label in TICKETS]


def read(name, data, **options):
    Path(name).write_bytes(data)
    return documents(name, **options)


@pytest.mark.parametrize("name", FORMS)
def test_each_form_reads_as_the_clean_one_and_resumes(name):
    assert read(name, FORMS[name](TICKETS)) == CLEAN
    check_source(source_of(name), records=len(TICKETS))


@pytest.mark.parametrize("name", FORMS)
def test_each_form_is_continued_when_saved_again_with_more_rows(name):
    Path(name).write_bytes(FORMS[name](TICKETS[:2]))
    positions = drain(name)[1], source_of(name).split(None, 2).span.end
    Path(name).write_bytes(FORMS[name](TICKETS))
    assert [documents(name, position) for position in positions] == [CLEAN[2:]] * 2


@pytest.mark.parametrize("name", FORMS)
def test_each_form_can_be_followed(name):
    with closing(source_of(name, follow=True).open(None)) as reader:
        origins = []
        for count in (2, len(TICKETS)):
            Path("next").write_bytes(FORMS[name](TICKETS[:count]))
            Path("next").replace(name)
            eventually(lambda n=count: origins.extend(reader.read(9, 0.1)) or len(origins) >= n, 20)
        assert origins == drain(name)[0]


@pytest.mark.parametrize("name", ["comma.csv", "tab.txt", "mac.csv", "array.json"])
def test_with_no_final_line_break_and_gzipped(name):
    data = FORMS[name](TICKETS).removesuffix("\r\n".encode("utf-16-le")).rstrip(b"\r\n")
    assert read(name, data) == read(f"{name}.gz", gzip.compress(data)) == CLEAN


def test_a_record_that_holds_a_fields_name_is_not_taken_for_the_header():
    found = read("t.csv", b"body,channel\nhello,mail\nbye,text\nagain,mail\n")
    assert found == ["no field 'text'; the fields found are 'body', 'channel'"] * 3


def test_plain_lines_are_documents_unless_they_look_like_a_table():
    lines = [
        "Hello, I was charged twice",
        "[urgent] it crashed",
        "text",
        "Where is it, and why, Sam?",
    ]
    assert read("notes.txt", "\n".join(lines).encode()) == [(each.split(), None) for each in lines]
    headless = b"ham\tsee you\nspam\twin now\nham\tok\n"
    assert all("no field 'text'" in reason for reason in read("sms.txt", headless))
    codec = {"type": "csv", "columns": ["label", "text"]}
    assert documents("sms.txt", codec=codec)[0] == (["see", "you"], "ham")


def test_in_a_file_of_tabs_a_quote_may_be_only_a_character():
    found = contents("t.tsv", b'text\tlabel\n"Hi" she said\ta\n"open\tb\nlast\tc\n')
    assert [row["text"] for row in found] == ['"Hi" she said', '"open', "last"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Списали дважды", "cp1251"), ("二重に請求された表", "shift_jis"), ("café", "cp1252")],
)
def test_another_encoding_is_read_and_announced_unless_it_is_given(text, encoding, caplog):
    caplog.set_level(logging.INFO)
    Path("t.csv").write_bytes(table([(text, "a")]).encode(encoding))
    assert documents("t.csv", encoding=encoding) == [(text.split(), "a")]
    assert not caplog.text
    assert documents("t.csv") == [(text.split(), "a")]
    assert "If that is wrong, set `encoding`" in caplog.text


def test_damage_in_utf_8_is_not_taken_for_another_encoding():
    found = read("t.jsonl", json_lines(TICKETS).encode() + b'{"text": "caf\xc3"}')
    assert (found[:-1], found[-1][:9]) == (CLEAN, "not UTF-8")


def test_runs_of_western_punctuation_are_still_windows_1252():
    saved = table([("“…” was all\xa0\xa0\xa0she wrote", "a")]).encode("cp1252")
    assert read("t.csv", saved) == [(["“…”", "was", "all", "she", "wrote"], "a")]


def test_a_bad_element_of_an_array_costs_only_itself():
    elements = b'[{"text": "a"}, 7, {"text": oops}, {"text": "%s"}, {"text": "b"}, {"text": "c'
    found = read("t.json", elements % (b"\\\\" * 20_000), max_record_bytes=100)
    assert [found[0], found[4]] == [(["a"], None), (["b"], None)]
    reasons = ["not a JSON object", "not valid JSON", "max_record_bytes", "ends inside"]
    assert all(a in b for a, b in zip(reasons, found[1:4] + found[5:], strict=True))


def test_lists_of_labels_are_rejected_in_every_form():
    found = read("t.txt", b"__label__a __label__b both\n")
    found += read("t.jsonl", json.dumps({"text": "x", "label": ["a", "b"]}).encode())
    found += read("t.csv", table([("x", "['a', 'b']")]).encode())
    assert ["list of labels" in reason for reason in found] == [True] * 3


def write_classes(rows, first=0):
    for n, (text, label) in enumerate(rows, first):
        Path("mail", label).mkdir(parents=True, exist_ok=True)
        Path("mail", label, f"{n}.txt").write_text(text, ["utf-8", "cp1252", "utf-16"][n % 3])


def test_a_folder_with_a_subfolder_for_each_class():
    write_classes(TICKETS)
    Path("mail/README.txt").write_text("not a document")
    assert sorted(documents("mail")) == sorted(CLEAN)
    check_source(source_of("mail"), records=len(TICKETS))

    position = drain("mail")[1]
    write_classes(TICKETS[:1], first=9)  # the same text again is another document
    Path("mail").rename("renamed")
    assert documents("renamed", position) == CLEAN[:1]
    Path("renamed").rename("mail")
    Path("mail/bug/2.txt").write_text("edited")
    with pytest.raises(SourceError, match=r"2\.txt was rewritten"):
        drain("mail", position)
    with pytest.raises(SettingsError, match="its class is unclear"):
        drain(".")


def test_a_folder_of_tables_that_are_named_txt_is_not_one_of_documents():
    Path("exports/2026").mkdir(parents=True)
    Path("exports/2026/a.txt").write_bytes(FORMS["tab.txt"](TICKETS))
    assert documents("exports") == CLEAN


@pytest.mark.parametrize("indent", [None, 1])
def test_records_inside_the_pages_of_an_api(indent):
    pages = [
        {"also": [{"text": "no"}], "tickets": objects(part), "next": {"say": '"tickets": [1]'}}
        for part in (TICKETS[:2], [], TICKETS[2:])
    ]
    data = "\n".join(json.dumps(page, indent=indent) for page in pages).encode()
    assert "--within" in read("pages.json", data)[0]
    assert documents("pages.json", within="tickets") == CLEAN
    check_source(source_of("pages.json", within="tickets"), records=len(TICKETS))


def test_two_stray_quotes_never_join_rows_unnoticed(caplog):
    assert len(contents("t.tsv", b'text\tlabel\n"Great\ta\nlate\tb\n15"\tc\n')) == 3
    contents("t.csv", b'id,text,label\n1,"Great,a\n2,15",c\n')
    assert "Is a quote astray?" in caplog.text


def test_a_class_folder_is_not_misread_after_a_change():
    write_classes(TICKETS)
    position = drain("mail")[1]
    Path("mail/bug/3.txt").rename("mail/billing/3.txt")
    with pytest.raises(SourceError, match="two classes"):
        drain("mail", position)
    Path("mail/bug/attachment.csv").write_text("text\nx")
    with pytest.raises(SettingsError, match=r"also the data file mail/bug/attachment\.csv"):
        drain("mail")


def test_what_pandas_writes_is_read_or_explained():
    assert read("t.jsonl", b'{"text": "a", "label": NaN, "score": NaN}') == [(["a"], None)]
    assert "orient='records'" in read("t.json", b'{"text": {"0": "a"}}')[0]
    with pytest.raises(StreambornError, match="HTML"):
        read("t.xls", b"<table>")


def test_one_odd_file_does_not_change_what_a_folder_is():
    write_classes(TICKETS)
    Path("mail/NA/0.txt").write_text('{"error": 500}')
    assert (['{"error":', "500}"], "NA") in documents("mail")


def test_neither_a_sentence_nor_a_title_is_taken_for_the_header():
    lines = b"Hello\nYou can call, text, or email me\nThanks\nRed, green, blue\n"
    assert [label for _, label in read("notes.txt", lines)] == [None] * 4
    data = table(TICKETS, above="Columns:,text,label\r\n").encode()
    assert read("t.csv", data) == CLEAN
