"""What only workbooks and Parquet files can hold."""

import zipfile
from pathlib import Path

import pyarrow.parquet
import pytest

from streamborn.plugins import StreambornError
from streamborn.testing import check_source
from streamborn_connectors.file.formats.content import opened
from tests.connectors.file.saved import parquet, workbook
from tests.connectors.file.support import documents, drain, source_of

pytestmark = pytest.mark.usefixtures("here")
NO_VALUE = "holds a formula that failed or has no saved value"


def text(value):
    return f'<c t="inlineStr"><is><t>{value}</t></is></c>'


def save_sheet(*rows, merged=(), calculated=True):
    """Write the cells' own XML, since openpyxl cannot give a formula a value."""
    Path("empty.xlsx").write_bytes(workbook())
    cells = "".join(f"<row>{row}</row>" for row in (text("text") + text("label"), *rows))
    merges = "".join(f'<mergeCell ref="{each}"/>' for each in merged)
    with zipfile.ZipFile("empty.xlsx") as empty, zipfile.ZipFile("t.xlsx", "w") as book:
        for name in empty.namelist():
            part = empty.read(name).decode().replace("<sheetData/>", "<sheetData></sheetData>")
            ending = f"{cells}</sheetData><mergeCells>{merges}</mergeCells>"
            part = part.replace("</sheetData>", ending)
            book.writestr(name, part.replace('fullCalcOnLoad="1"', "") if calculated else part)


def test_a_workbook_with_several_sheets_needs_one_named():
    data = workbook(One=[["text", "label"], ["a", 3.0]], Two=[["text"], [], ["b"]])
    Path("t.xlsx").write_bytes(data)
    with pytest.raises(StreambornError, match="'One', 'Two'; choose one with `sheet`"):
        documents("t.xlsx")
    assert documents("t.xlsx", sheet="One") == [(["a"], "3")]
    assert drain("t.xlsx", sheet="Two")[0][0].origin == "t.xlsx:3"


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ('<c t="str"><f>C2</f><v>bug</v></c>', "bug"),
        ('<c t="str"><f>C2</f><v></v></c>', None),
        ("<c><f>C2</f><v>0</v></c>", "0"),
        ('<c t="e"><v>#N/A</v></c>', "#N/A"),  # as openpyxl saves that text
        (text("bug") + "<c><f>C2</f></c>", "bug"),
    ],
)
def test_a_formula_counts_as_its_saved_value(cell, label):
    save_sheet(text("hello") + cell)
    assert documents("t.xlsx") == [(["hello"], label)]


@pytest.mark.parametrize(
    "cell",
    ['<c t="e"><f>NA()</f><v>#N/A</v></c>', "<c><f>C2</f><v/></c>", "<c><f>C2</f><v>0</v></c>"],
    ids=["failed", "openpyxl", "xlsxwriter"],
)
def test_a_formula_with_no_value_costs_only_its_row(cell):
    save_sheet(text("a") + cell, cell, text("c") + text("bug"), calculated=False)
    as_label, as_text, last = documents("t.xlsx")
    assert f"'label' {NO_VALUE}" in as_label
    assert f"'text' {NO_VALUE}" in as_text
    assert last == (["c"], "bug")
    assert drain("t.xlsx")[0][0].payload["text"] == "a"
    check_source(source_of("t.xlsx"), records=3, bad=2)


def test_a_formula_with_no_value_does_not_matter_in_another_column():
    Path("t.xlsx").write_bytes(workbook(a=[["age", "text", "label"], ["=TODAY()", "a", "bug"]]))
    assert documents("t.xlsx") == [(["a"], "bug")]


def test_a_merged_cell_counts_in_its_own_rows_and_makes_no_record():
    tall, grouped = [text("a") + text("x"), ""], [text("b") + text("y"), text("c")]
    failed = [text("e") + "<c><f>C2</f></c>", text("f")]
    save_sheet(*tall, *grouped, text("d"), *failed, merged=["A2:A3", "B2:B3", "B4:B5", "B7:B8"])
    found = documents("t.xlsx")
    assert found[:4] == [(["a"], "x"), (["b"], "y"), (["c"], "y"), (["d"], None)]
    assert [NO_VALUE in reason for reason in found[4:]] == [True, True]


def test_a_header_is_never_a_record_when_merged_or_repeated():
    save_sheet(text("a"), text("text") + text("label"), text("b") + text("x"), merged=["B1:B2"])
    assert documents("t.xlsx") == [(["a"], None), (["b"], "x")]


def test_the_bytes_that_saved_positions_hash_never_change():
    def content(name):
        with opened(Path(name), source_of(name).dialect()) as lines:
            return lines.read().decode()

    save_sheet(text("é") + "<c><v>3</v></c>", "", text("b") + "<c><f>C2</f></c>")
    assert content("t.xlsx") == (
        '\ufeff\n{"text":"é","label":3}\n\n[{"text":"b","label":null},["label"]]\n'
    )
    Path("t.parquet").write_bytes(parquet([("é", 3.0), ("b", None)]))
    assert content("t.parquet") == '\ufeff{"text":"é","label":3.0}\n{"text":"b","label":null}\n'


def test_parquet_that_expands_hugely_is_unpacked_within_the_limit(monkeypatch):
    sizes, iter_batches = [], pyarrow.parquet.ParquetFile.iter_batches

    def noting_sizes(*arguments, **options):
        for batch in iter_batches(*arguments, **options):
            sizes.append(batch.nbytes)
            yield batch

    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "iter_batches", noting_sizes)
    Path("t.parquet").write_bytes(parquet([("a" * 100_000, "x")] * 50, 50, compression="zstd"))
    with pytest.raises(StreambornError, match=r"unpacks to .* raise max_record_bytes"):
        drain("t.parquet", max_record_bytes=50_000)
    assert not sizes
    assert len(drain("t.parquet", max_record_bytes=250_000)[0]) == 50
    assert max(sizes) <= 250_000
