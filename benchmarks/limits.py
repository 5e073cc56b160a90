"""What input past a limit costs, and how the cost of ordinary input grows."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

from benchmarks import corpora
from benchmarks.jobs import STREAMBORN
from benchmarks.timing import against
from tests.connectors.file import saved

# Linux counts a parent's peak as its child's, so a small process must stand between them.
COST = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
"""
RECORD = b'{"text": "a", "label": "b"}\n'


def cost(scratch, name, data):
    """Give the exit code, the CPU seconds and the megabytes of `learn`."""
    (path := scratch / name).write_bytes(data)
    (scratch / "model").unlink(missing_ok=True)
    command = [sys.executable, "-c", COST, STREAMBORN, "learn", path, "-m", scratch / "model"]
    code, seconds, megabytes = subprocess.run(command, capture_output=True).stdout.split()
    return int(code), float(seconds), float(megabytes)


def sheet_with(xml):
    file = io.BytesIO()
    whole = zipfile.ZipFile(io.BytesIO(saved.workbook(a=[("text", "label"), ("a", "b")])))
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name in whole.namelist():
            book.writestr(name, whole.read(name).replace(b"</sheetData>", xml + b"</sheetData>"))
    return file.getvalue()


def record_of(text):
    return json.dumps({"text": text, "label": "a"}, ensure_ascii=False).encode()


def hostile(scratch):
    """learn, on input at or past a limit; start-up is included"""
    blank = gzip.compress(b"\n" * 10**8) * 10
    han = "".join(chr(0x4E00 + (n * n * 7 + n) // 3 % 20_000) for n in range(5_000_000))
    cases = {
        "a row of 6 million empty cells": (
            "t.xlsx",
            sheet_with(b"<row>" + b"<c/>" * 6_000_000 + b"</row>"),
        ),
        "1 GB of blank lines, gzipped, in JSON Lines": (
            "t.jsonl.gz",
            gzip.compress(RECORD) + blank,
        ),
        "the same in a table": ("t.csv.gz", gzip.compress(b"text,label\na,b\n") + blank),
        "the same in an array": ("t.json.gz", gzip.compress(b"[\n" + RECORD) + blank),
        "a record of 1 GB, gzipped": (
            "t.jsonl.gz",
            gzip.compress(RECORD) + gzip.compress(b"x" * 10**8) * 10,
        ),
        "15 MB of distinct words": (
            "t.jsonl",
            record_of(" ".join(f"w{n:x}" for n in range(2_000_000))),
        ),
        "15 MB of U+FDFA": ("t.jsonl", record_of("\ufdfa" * 5_000_000)),
        "15 MB of Chinese characters": ("t.jsonl", record_of(han)),
        "10 million open brackets": ("t.json", b"[\n" + RECORD + b"[" * 10**7),
    }
    cost(scratch, "t.jsonl", record_of("é"))  # compiles
    for case, (name, data) in cases.items():
        code, seconds, megabytes = cost(scratch, name, data)
        yield {
            "input": case,
            "it is": "refused" if code else "read",
            "CPU seconds (limit)": against(seconds, 5, "{:.1f}", at_most=True),
            "MB (limit)": against(megabytes, 500, "{:.0f}", at_most=True),
        }


def growth(scratch):
    """learn on banking77, ten times over against once, with start-up left out"""
    rows = list(zip(*corpora.read(*corpora.files("banking77")), strict=True))
    forms = {
        "t.csv": lambda rows: saved.table(rows).encode(),
        "cp1252.csv": lambda rows: saved.table(rows).encode("cp1252", "replace"),
        "t.jsonl": lambda rows: saved.json_lines(rows).encode(),
        "t.json": lambda rows: json.dumps(saved.objects(rows)).encode(),
        "t.parquet": lambda rows: saved.parquet(rows, 10_000),
        "t.xlsx": lambda rows: saved.workbook(a=[("text", "label"), *rows]),
    }
    for name, form in forms.items():
        sizes = (form(each) for each in (rows[:9], rows, rows * 10))
        idle, once, tenfold = (min(cost(scratch, name, data) for _ in range(3)) for data in sizes)
        yield {
            "file": name,
            "CPU seconds": f"{once[1] - idle[1]:.2f}, {tenfold[1] - idle[1]:.2f}",
            "MB in all": f"{once[2]:.0f}, {tenfold[2]:.0f}",
        }
