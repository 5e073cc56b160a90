"""The same few tickets, as people and their programs save them."""

import csv
import io
import json
from itertools import groupby

import openpyxl
import pyarrow
import pyarrow.parquet

TICKETS = [
    ('Charged twice; "why", I ask | again', "billing"),
    ("Café crème à 3 €\nsecond line", "NA"),
    ("text", "bug"),
    ("It crashed \\ [twice] {sadly}", "bug"),
    ("Größe passt nicht", "returns"),
]


def table(rows, delimiter=",", end="\r\n", above="", header=("text", "label"), **options):
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\r\n", **options)
    writer.writerows([header, *rows])
    return above + text.getvalue().replace("\r\n", end)


def objects(rows):
    return [{"text": text, "label": label} for text, label in rows]


def json_lines(rows):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects(rows))


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def grouped_workbook(rows):
    """Merge each run of one label, as pandas does with an index."""
    book = openpyxl.load_workbook(io.BytesIO(workbook(a=[("text", "label"), *rows])))
    top, file = 2, io.BytesIO()
    for _, run in groupby(label for _, label in rows):
        length = len(list(run))
        book["a"].merge_cells(f"B{top}:B{top + length - 1}")
        top += length
    book.save(file)
    return file.getvalue()


def parquet(rows, row_group_size=2, **options):
    file, table = io.BytesIO(), pyarrow.Table.from_pylist(objects(rows))
    pyarrow.parquet.write_table(table, file, row_group_size, **options)
    return file.getvalue()


def fast_text(rows):
    return "".join(f"__label__{label} {' '.join(text.split())}\n" for text, label in rows)


TITLES = 'Ticket export\r\n"Exported by, whom",Ana\r\n\r\n,\r\n'
FORMS = {
    "comma.csv": lambda rows: table(rows).encode(),
    "semicolon.txt": lambda rows: table(rows, ";").encode("cp1252"),
    "tab.txt": lambda rows: table(rows, "\t").encode("utf-16"),
    "pipe": lambda rows: table(rows, "|", "\n").encode("utf-8-sig"),
    "big-endian.tsv": lambda rows: table(rows, "\t").encode("utf-16-be"),
    "sep.csv": lambda rows: table(rows, ":", above="sep=:\r\n").encode("utf-8-sig"),
    "titles.csv": lambda rows: table(rows, above=TITLES).encode(),
    "titles.txt": lambda rows: table(rows, ";", above=TITLES).encode(),
    "mac.csv": lambda rows: table(rows, end="\r").encode(),
    "mac-wide.csv": lambda rows: table(rows, end="\r").encode("utf-16"),
    "doubled-cr.csv": lambda rows: table(rows, end="\r\r\n").encode(),
    "empty-rows.csv": lambda rows: table(rows, end="\n\n,\n").encode(),
    "header.csv": lambda rows: table(rows, header=(" Text\xa0", "LABEL ")).encode(),
    "quoted.csv": lambda rows: table(rows, quoting=csv.QUOTE_ALL).encode(),
    "spaced.csv": lambda rows: table(rows, quoting=csv.QUOTE_ALL).replace('","', '", "').encode(),
    "end-to-end.csv": lambda rows: b"".join(table([row]).encode("utf-8-sig") for row in rows),
    "lines.txt": lambda rows: json_lines(rows).encode("cp1252"),
    "wide.jsonl": lambda rows: json_lines(rows).encode("utf-16"),
    "array.json": lambda rows: json.dumps(objects(rows)).encode(),
    "indented.jsonl": lambda rows: json.dumps(objects(rows), indent=2).encode("utf-16"),
    "objects.json": lambda rows: "".join(json.dumps(o, indent=1) for o in objects(rows)).encode(),
    "table.parquet": parquet,
    "book.xlsx": lambda rows: workbook(
        a=[["Export"], [], [None, "Text", "Label"], *([None, *r] for r in rows)]
    ),
    "grouped.xlsx": grouped_workbook,
    "fast.txt": lambda rows: fast_text(rows).encode(),
}
