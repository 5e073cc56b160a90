"""The same records, in whatever form, give the same model. Among broken ones, none vanishes."""

import csv
import json
import re
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamborn import BornClassifier, iter_source
from tests.connectors.file.saved import objects, table
from tests.connectors.file.support import drain
from tests.support import digest, trained

pytestmark = pytest.mark.usefixtures("here")
WORDS = [
    "fee",
    "Größe",
    "déjà vu",
    "a,b",
    "x;y",
    '"so"',
    "it's",
    "\\",
    "[1]",
    "{",
    "a\nb",
    "|",
    "text",
]
texts = st.lists(st.sampled_from(WORDS), max_size=5).map(lambda words: " ".join(["für", *words]))
pairs = st.lists(st.tuples(texts, st.sampled_from(["bug", "NA", "a b"])), min_size=1, max_size=8)


@st.composite
def pages(draw, rows):
    cuts = sorted(draw(st.lists(st.integers(1, len(rows)), max_size=3)))
    return [rows[start:stop] for start, stop in pairwise([0, *cuts, len(rows)])]


@st.composite
def tables(draw, rows):
    delimiter, end = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(["\n", "\r\n"]))
    style = {"quoting": draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))}
    codec = draw(st.sampled_from([{}, {"quote": "'"}, {"escape": "\\"}]))
    style |= {"quotechar": codec.get("quote", '"'), "escapechar": codec.get("escape")}
    style |= {"doublequote": "escape" not in codec}
    text = ""
    for page in draw(pages(rows)):
        step, padding = draw(st.sampled_from([1, -1])), ("",) * draw(st.integers(0, 2))
        header, *page = ((*row[::step], *padding) for row in [("Text", "label"), *page])
        text += table(page, delimiter, end, header=header, **style) + end * draw(st.integers(0, 1))
    return "t.csv", text, {"codec": {"type": "csv", **codec}} if codec else {}


@st.composite
def json_pages(draw, rows):
    as_rows, within = draw(st.booleans()), draw(st.sampled_from([None, "r", "data.r"]))
    found = [page if as_rows else objects(page) for page in draw(pages(rows))]
    found = [found] if draw(st.booleans()) else found
    if within:
        found = [{"users": [{"data": {"r": [1]}}], "data": {"r": each, "n": 2}} for each in found]
    style = {"indent": draw(st.sampled_from([None, 1])), "ensure_ascii": draw(st.booleans())}
    options = {"codec": {"type": "csv", "columns": ["text", "label"]}} if as_rows else {}
    text = "\n".join(json.dumps(each, **style) for each in found)
    return "t.json", text, options | ({"within": within} if within else {})


@given(pairs, st.data())
def test_every_form_gives_the_same_digest(rows, data):
    name, text, options = data.draw(tables(rows) | json_pages(rows))
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]))
    Path(name).write_bytes(text.encode(encoding))
    found = zip(*iter_source({"type": "file", "path": name, **options}), strict=True)
    expected = digest(trained(BornClassifier(), *zip(*rows, strict=True)))
    assert digest(trained(BornClassifier(), *found)) == expected


BROKEN_ROWS = ['"open,a', 'a"b"c,"d"e', "one", "x,y,z", '""",a', "\0,", ',"']
BROKEN_VALUES = ["7", "oops", '"text"', "[1, 2]", '{"text": oops}', '{"a": {"b": []}}', "}", "null"]


@given(
    st.lists(st.none() | st.integers(0, 6), min_size=1, max_size=12),
    st.sampled_from(["csv", "json", "jsonl"]),
)
def test_each_record_is_read_or_rejected(kinds, suffix):
    if suffix == "csv":
        good, broken, wrap = (
            "w{},a".format,
            BROKEN_ROWS,
            lambda rows: "\n".join(["text,label", *rows]),
        )
    else:
        good, broken = '{{"text": "w{}"}}'.format, BROKEN_VALUES
        wrap = "\n".join if suffix == "jsonl" else lambda values: f"[{', '.join(values)}]"
    kinds = [None, *kinds]
    records = [good(n) if kind is None else broken[kind] for n, kind in enumerate(kinds)]
    Path(name := f"t.{suffix}").write_text(wrap(records))
    found = [str(each.payload) for each in drain(name)[0]]
    for n in (n for n, kind in enumerate(kinds) if kind is None):
        assert sum(bool(re.search(rf"w{n}\b", each)) for each in found) == 1
    # Two stray quotes can enclose rows as one valid cell.
    assert len(found) == len(records) or (suffix == "csv" and "".join(records).count('"') > 1)
