"""Numbers as banks and spreadsheets write them."""

import json
import pickle
from pathlib import Path

import pytest

from streamborn import load
from streamborn.documents.amounts import as_number
from streamborn.plugins import RecordError
from tests.command_line import cli
from tests.serve.support import service
from tests.support import append, digest, read


@pytest.mark.parametrize(
    ("number", "cells"),
    [
        (-30, ["($30.00)", "$(30.00)", "30.00-", "-$30", "$-30", "−30 €", "30.00 DR", "-30,- €"]),
        (30, ["30 USD", "usd30", "US$ 30", "R$ 30,00", "kr. 30", "30 zł", "30,– €", "30.00 CR"]),
        (30, ["₹30", "30円", "+30", "30 %", "３０", "Fr. 30.–", "30 руб."]),
        (-1234.5, ["-1.234,50 EUR", "EUR -1,234.50", "CHF 1'234.50-", "(1 234,50)"]),
        (1234567, ["1.234.567", "12,34,567", "1.234567e6"]),
        (-30, ["30.00Dr", "30,00 S", "30.00 D"]),
        (30, ["30,00 H", "30.00 C"]),
        (1200, ["$1,200", "£1,200"]),
        (0, ["$ -"]),
        (0.125, ["0.125", "0,125", ".125", "$.125"]),
    ],
)
def test_an_amount_is_read(number, cells):
    assert [as_number(each, "amount") for each in cells] == [number] * len(cells)


@pytest.mark.parametrize(
    "cell",
    ["INV-1234", "5k", "2 MIO", "free", "(30", "--3", "3-4", "2026-01-05", "1.23.4", "A4", "5 H"],
)
def test_what_is_no_amount_is_not_taken_for_one(cell):
    with pytest.raises(ValueError, match="not a number"):
        as_number(cell, "amount")


@pytest.mark.parametrize(
    ("cell", "by_point", "by_comma"), [("1,250", 1250, 1.25), ("1.250 €", 1.25, 1250)]
)
def test_the_decimal_mark_settles_a_cell_that_could_be_either(cell, by_point, by_comma):
    with pytest.raises(ValueError, match="--decimal"):
        as_number(cell, "amount")
    assert [as_number(cell, "amount", mark) for mark in ".,"] == [by_point, by_comma]


@pytest.mark.parametrize("cells", [["19,99", "25.000"], ["25.000", "19,99"]])
def test_thousands_beside_decimal_commas_never_pass_in_silence(here, cells):
    Path("bank.csv").write_text("text;amount;label\n" + "".join(f"a;{c};k{c}\n" for c in cells))
    numbers = {"19,99": 19.99, "25.000": 25000}
    append("clean.jsonl", [{"text": "a", "amount": numbers[c], "label": f"k{c}"} for c in cells])
    assert "--decimal" in cli("learn", "bank.csv", "--number", "amount", "-m", "a").stderr
    cli("learn", "bank.csv", "--number", "amount", "--decimal", ",", "-m", "settled")
    cli("learn", "clean.jsonl", "--number", "amount", "-m", "clean")
    assert digest(load("settled")) == digest(load("clean"))
    assert load("settled").predict_one({"amount": "24.000"}) == "k25.000"
    assert 'decimal = ","' in cli("init", "bank.csv", "--number", "amount").stderr


def test_a_model_remembers_the_decimal_commas_that_it_has_learned(here):
    Path("bank.csv").write_text("amount;label\n2,50;coffee\n2.500,00;rent\n")
    cli("learn", "bank.csv", "--number", "amount", "-m", "model")
    assert '"rent"' in cli("predict", "-m", "model", input='{"amount": "2.500"}').stdout
    Path("other.csv").write_text("amount;label\n2.750;coffee\n")
    cli("learn", "other.csv", "--decimal", ".", "-m", "model")
    assert load("model").decimal == "."


@pytest.mark.parametrize("label", ["coffee", None])
def test_a_job_remembers_decimal_commas_through_a_kill_and_by_every_way_in(daemon, label):
    doubtful = {"amount": "25.000", "label": "rent"}
    append("in.jsonl", [{"amount": 900, "label": "rent"}])
    tables = {
        "source": {"type": "file", "path": "in.jsonl", "follow": True},
        "fields": {"numbers": ["amount"]},
        "rejects": {"type": "file", "path": "rejects.jsonl"},
    }
    daemon(**tables).has_read(1).stop()
    append("in.jsonl", [{"amount": "2,50", "label": label}])
    daemon(**tables).has_read(1).stop()
    append("in.jsonl", [doubtful, {"amount": 950, "label": "rent"}])
    daemon(**tables).has_read(2).kill()
    tables["source"]["follow"] = False
    daemon(**tables).ended(0)
    with service(**tables) as client:
        assert "--decimal" in str(client.call("predict", doubtful, code=422))
    [reject] = read("rejects.jsonl")
    assert "--decimal" in reject["reason"]
    assert "--decimal" in cli("predict", "-m", "state", input=json.dumps(doubtful), code=1).stderr
    with pytest.raises(RecordError, match="--decimal"):
        pickle.loads(pickle.dumps(load("state"))).predict_one(doubtful)


@pytest.mark.parametrize("numbers", ["amount", "*"])
def test_a_table_of_bad_numbers_is_not_blamed_for_its_lack_of_text(here, numbers):
    Path("bank.csv").write_text("amount;label\n25,000;rent\n")
    said = cli("learn", "bank.csv", "--number", numbers, "-m", "model", code=1).stderr
    assert "--decimal" in said
    assert "--text" not in said


def test_a_stray_comma_does_not_put_measurements_in_doubt(here):
    cells = ["1.25", "1,5", "1.250"]
    append("in.jsonl", [{"size": each, "text": "a", "label": "b"} for each in cells])
    assert "--decimal" not in cli("learn", "in.jsonl", "--number", "size", "-m", "a").stderr
