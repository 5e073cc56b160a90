import pytest

from streamborn.documents.fields import Fields
from streamborn.documents.parser import Parser
from streamborn.plugins import Message
from streamborn_connectors.codecs import JsonCodec


def parse(payload, **fields):
    return Parser(Fields(**fields)).parse([Message(payload, "here:1")], JsonCodec())[0]


def test_fields_match_without_regard_to_case_or_spaces():
    document = parse({" ID ": 0, "Text": "a", "LABEL ": "b"})
    assert (document.id, document.text, document.label, document.has_id) == (0, "a", "b", True)
    assert parse({"TEXT": "loose", "text": "exact"}).text == "exact"


@pytest.mark.parametrize("record", [{}, {"id": None}, {"id": ""}])
def test_a_record_without_an_id_gets_its_origin(record):
    assert parse({"text": "a", **record}).id == "here:1"


@pytest.mark.parametrize(
    ("value", "label"),
    [
        (3, "3"),
        (3.0, "3"),
        (" 3 ", "3"),
        (0, "0"),
        ("e\u0301", "\u00e9"),
        (False, "false"),
        ("", None),
        (None, None),
    ],
)
def test_labels_are_text(value, label):
    assert parse({"text": "a", "label": value}).label == label


def test_a_long_integer_stays_exact():
    assert parse(b'{"text": "a", "id": 18446744073709551617}').id == 18446744073709551617


def test_text_fields_are_joined_and_need_not_all_be_there():
    assert parse({"body": "b", "subject": 404}, text=["subject", "cc", "body"]).text == "404\nb"


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"\xff\xfe", "not UTF-8"),
        (b'{"text":', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (None, "null"),
        (b"null", "not a JSON object"),
        (b'{"text": "a", "id": 1.8446744073709552e19}', "too large"),
        (b"[]", "not a JSON object"),
        (b'{"text": "a", "label": ["x", "y"]}', "'label' holds a list of labels"),
        (b'{"text": {"nested": 1}}', "as in 'text.nested'"),
        (b'{"body": "a", "queue": 1}', "no field 'text'; the fields found are 'body', 'queue'"),
    ],
    ids=range(10),
)
def test_bad_records_get_a_reason(payload, reason):
    assert reason in parse(payload).reason


@pytest.mark.parametrize(
    "value",
    [[3, -4], [3e300, -4e300], "[0.3, -0.4]", "[ 3.\n -4.]", "{3,-4}", "3 -4", "0,3; -0,4"],
    ids=repr,
)
def test_a_vector_is_a_list_or_a_cell_and_needs_no_text(value):
    document = parse({" Vec": value}, vector="vec")
    assert (document.text, list(memoryview(document.vector).cast("f"))) == (
        "",
        pytest.approx([0.6, -0.8]),
    )


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ([0, 0.0], "all zeros"),
        ([1, None], "a NaN"),
        ("[1, nan]", "a NaN"),
        (None, "is empty"),
        ([], "is empty"),
        (7, "not a list of numbers"),
        ({"a": 1}, "not a list of numbers"),
        ([[1, 2]], "holds lists"),
        ("[1. 2. ... 9.]", "middle left out"),
        ([1] * 4097, "more than 4,096"),
        ("1 " * 4097, "more than 4,096"),
    ],
    ids=range(11),
)
def test_bad_vectors_get_a_reason(value, reason):
    assert reason in parse({"text": "a", "vec": value}, vector="vec").reason


@pytest.mark.parametrize("fields", [{}, {"text": ["body"]}, {"label": "queue"}])
@pytest.mark.parametrize(
    "odd",
    [
        b'{"id": 7, "text": "b", "label": " y "}',
        b'{"label": 3, "text": "", "id": "x"}',
        b'{"id": "", "text": "b", "label": ""}',
        b'{"id": null, "text": "b", "label": null}',
        b'{"id": true, "text": "b", "label": true}',
        b'{"id": 1.0, "text": 404, "label": 1.0}',
        b'{"id": 7, "text": ["b", "c"], "label": ["y"]}',
        b'{"id": 7, "body": "b", "queue": "y"}',
        b'{"id": 7, "text": "b", "label": "y", "TEXT": "c"}',
        b'{"id": 7, "text": "b", "label": "%s"}' % (b"y" * 5000),
        b'{"id": 7, "text": "b", "label": NaN}',
        b'{"id": 7, "text": "b"',
        b"[1, 2, 3]",
    ],
    ids=lambda payload: payload[:50].decode(),
)
def test_a_batch_gives_what_its_records_give_alone(odd, fields):
    payloads = [b'{"id": %d, "text": "a", "label": %d}' % (n, n % 2) for n in range(40)]
    payloads.insert(20, odd)
    messages = [Message(payload, f"here:{n}") for n, payload in enumerate(payloads)]
    parser = Parser(Fields(**fields))
    alone = [parser.parse([message], JsonCodec())[0] for message in messages]
    assert repr(parser.parse(messages, JsonCodec())) == repr(alone)
