import pytest

from streamborn.documents.fields import Fields
from streamborn.documents.labels import classes_of
from streamborn.documents.parser import Parser
from streamborn.plugins import NO_TAG, Message
from streamborn_connectors.codecs import JsonCodec
from tests.documents.test_parser import parse


@pytest.mark.parametrize(
    ("value", "feature"),
    [
        *(
            (each, "1024..2048")
            for each in (1234.5, 1024, "1,234.5", "1.234,5", "1 234,5", "$1234")
        ),
        *((each, "8..16") for each in ("12,5", " 12.500 ", "1.25e1", "12,50 €")),
        ("1,234,567", "1048576..2097152"),
        ("-0,3", "-0.5..-0.25"),
        (0, "0"),
        *((each, None) for each in (None, "", " N/A", "NaN", float("nan"))),
    ],
)
def test_a_number_counts_by_its_sign_and_power_of_two(value, feature):
    found = parse({"text": "a", "Amount": value}, numbers="amount").columns
    assert found[:1] == ((f"amount={feature}",) if feature else ())


@pytest.mark.parametrize(
    ("value", "finer"),
    [
        (17, ("amount~16..22.63", "amount~16..19.03")),
        (30, ("amount~22.63..32", "amount~26.91..32")),
        (-20, ("amount~-22.63..-16", "amount~-22.63..-19.03")),
        (0, ("amount~0", "amount~~0")),
    ],
)
def test_a_number_also_counts_by_the_half_and_the_quarter_of_its_power(value, finer):
    assert parse({"amount": value}, numbers="amount").columns[1:] == finer


@pytest.mark.parametrize("value", ["many", True, [1], "inf", "1e999", 10**400, "1,234", "1.2.3"])
def test_a_number_that_is_none_rejects_its_record_by_name(value):
    assert (
        "the field 'amount' holds" in parse({"text": "a", "amount": value}, numbers="amount").reason
    )


def test_categories_are_folded_may_be_lists_or_missing_and_need_no_text():
    record = {"Plan": " PRO ", "user": {"tier": 3.0}, "tags": ["a", "A", None, "b"], "empty": ""}
    found = parse(record, categories=["plan", "user.tier", "tags", "empty", "absent"])
    assert found.columns == ("plan=pro", "user.tier=3", "tags=a", "tags=b")


def labels_of(record, **fields):
    parser = Parser(Fields(**fields), multi_label=True)
    [parsed] = parser.parse([Message({"text": "a", **record}, "")], JsonCodec())
    return parsed.reason if hasattr(parsed, "reason") else classes_of(parsed.label)


@pytest.mark.parametrize(
    "value", [["b", "a", "a", None], '["a", "b"]', "['b', 'a']", "['a' 'b']", " a; b;", "B;a"]
)
def test_several_labels_come_from_a_list_or_a_cell(value):
    assert labels_of({"label": value}, label_separator=";", fold_labels=True) == ("a", "b")


def test_the_field_labels_is_the_default_and_bad_lists_are_named():
    assert labels_of({"label": "", "labels": [3, "b"]}) == ("3", "b")
    assert labels_of({"label": "x", "labels": ["b"]}, label="label") == ("x",)
    assert labels_of({"label": []}) == labels_of({"label": "[]"}) == (NO_TAG,)
    assert labels_of({"label": None}) == labels_of({"label": ""}) == labels_of({}) == ()
    assert "list of lists" in labels_of({"label": [["a"]]})
    assert "is none" in labels_of({"label": "['a', b, 'c']"})
