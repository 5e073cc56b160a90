from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamborn.documents.cleaning import text_of_mail
from streamborn.plugins.markup import text_of_html
from tests.command_line import cli
from tests.documents.test_parser import parse
from tests.documents.wrappings import WRAPPINGS, fragment, gmail
from tests.support import append, tickets
from tests.support import parse as parse_lines

TEXT = "Où est ma carte? It's 5 < 7 days & I'm <so> late."


@pytest.mark.parametrize("wrap", WRAPPINGS)
def test_a_mail_is_cut_down_to_what_its_sender_wrote(wrap):
    assert text_of_mail(wrap(TEXT)) == TEXT


@pytest.mark.parametrize(
    "text",
    [
        "Thanks",
        "Hello",
        "Hi my card is lost\nplease block it",
        "Thanks, but my card never came.\nWrite to <sam@example.com>",
        "It worked.\nThanks!\nBut now there is a second charge on my account.",
        "I tried:\n- logging out\n- a new phone",
        "It fails.\n\nSee https://example.com/log\nWhat can I do?",
        "On Monday I paid.\nFrom then on nothing.",
        "> is all that the screen shows",
        "See below\n-----\nMy card was stolen on the train",
        "I got your reply.\nThanks.\nIt still fails.\nThe app crashes whenever I pay",
        "Help.\nSent from my account to the wrong email address, 500 pounds.\nCan you reverse it?",
        "Help.\nThis message says my card is blocked and asks for confidential data",
        "Hello I was charged twice:\n5 pounds on Monday",
        "It broke.\n\nSteps To Reproduce\nOpen https://example.com/pay\nPress pay and it crashes",
        "From: Ann\nProblem: my card was stolen\n\nPlease help",
        "It prints <br> twice\non each line",
    ],
)
def test_a_plain_text_loses_nothing(text):
    assert text_of_mail(text) == text


def test_answers_between_quotations_and_a_new_subject_are_kept():
    assert (
        text_of_mail("On Monday, Sam wrote:\n> Card?\nLost.\n> Pin?\nBlocked.") == "Lost.\nBlocked."
    )
    assert text_of_mail("From: a@example.com\nSubject: Lost card\n\nCafé") == "Lost card\nCafé"


def test_blocks_part_words_and_other_tags_do_not():
    assert text_of_html("<td>a</td><td>b<i>c</i></td><p>d<br>e\nf &amp; g") == "abc\nd\ne f & g"
    assert text_of_html("<ul><li>a<li>b</ul><table><td>c<td>d</table>") == "a\nb\nc\nd"
    assert text_of_html("if amount<limit &amp; it fails") == "if amount<limit & it fails"


@given(st.lists(st.sampled_from([*"<>\n -:\ud83d", "<p", "From: a\n", "Thanks", "On a wrote:"])))
def test_any_text_can_be_cleaned(parts):
    assert isinstance(text_of_mail("".join(parts)), str)


def test_each_field_is_cleaned_and_too_many_tags_reject_the_record():
    record = {"subject": "<b>Late</b>", "body": gmail("No card")}
    assert parse(record, text=["subject", "body"], clean="email").text == "Late\nNo card"
    assert "20,000 tags" in parse({"text": "<div>" * 30_000}, clean="html").reason


@pytest.mark.parametrize(("wrap", "kind"), [(fragment, "html"), (gmail, "email"), (str, None)])
def test_init_suggests_the_cleaning(here, wrap, kind):
    append("in.jsonl", [row | {"text": wrap(row["text"])} for row in tickets()])
    said = cli("init", "in.jsonl").stderr
    assert ("--clean" in said) == bool(kind)
    assert (f'# clean = "{kind}"' in Path("job.toml").read_text()) == bool(kind)


def test_a_model_remembers_its_cleaning(here):
    append("in.jsonl", [row | {"text": gmail(row["text"])} for row in tickets()])
    cli("learn", "in.jsonl", "--clean", "email", "-m", "model")
    append("new.jsonl", [{"id": 1, "text": text} for text in ("a refund", gmail("a refund"))])
    plain, wrapped = parse_lines(cli("predict", "new.jsonl", "-m", "model").stdout)
    assert plain == wrapped
    assert "'html' or 'email'" in cli("evaluate", "in.jsonl", "--clean", "pdf", code=2).stderr
