"""A mail gives the same document by every way in."""

from pathlib import Path

import pytest

from streamborn import BornClassifier, Tokenizer, iter_source, load, save
from streamborn.documents.fields import Fields
from streamborn.documents.parser import Parser
from streamborn.estimators.base import learner_of
from streamborn.features.versions import FeatureVersion
from streamborn.plugins import Message
from streamborn_connectors.codecs import JsonCodec, MailCodec, TextCodec
from tests.command_line import cli
from tests.mails import corpus, write_files, write_maildir, write_mbox
from tests.serve.support import service
from tests.support import append, describe, digest, parse, trained

pytestmark = pytest.mark.usefixtures("here")

MAILS = corpus(40)
PLAIN = (b"From: a@work.example\nTo: me@home.example\nSubject: lunch\n\nOn Tuesday?\n", "INBOX")


@pytest.mark.parametrize("flags", [(), ("--clean", "email", "--category", "from.domain")])
def test_every_form_teaches_the_same_model(flags):
    mails = [*MAILS, (b"X-Gmail-Labels: INBOX\n" + PLAIN[0], "INBOX")]
    write_files("eml", mails, ".eml")
    write_files("bare", mails, "")
    write_maildir("Maildir", mails)
    write_mbox("all.mbox", mails)
    append("in.jsonl", [{"text": data.decode(), "label": label} for data, label in mails])
    by_header = ("--label", "X-Gmail-Labels")
    inputs = [["eml"], ["bare"], ["Maildir"], ["in.jsonl"], ["all.mbox", *by_header]]
    inputs += [["-", *by_header], ["bare/*/*", *by_header]]
    piped = Path("all.mbox").read_text()
    for n, each in enumerate(inputs):
        cli("learn", *each, *flags, "--type", "born", "-m", f"model-{n}", input=piped)
    assert len({digest(load(f"model-{n}")) for n in range(len(inputs))}) == 1
    assert describe(load("model-0")).classes == {"INBOX": 27, "Junk": 14}


def test_python_reads_a_whole_mail_as_a_job_does():
    write_files("eml", MAILS, ".eml")
    cli("learn", "eml", "--type", "born", "-m", "model")
    raws, labels = [data.decode() for data, _ in MAILS], [label for _, label in MAILS]
    one_by_one = BornClassifier()
    for raw, label in zip(raws, labels, strict=True):
        one_by_one.learn_one(raw, label)
    at_once = trained(BornClassifier(), raws, labels)
    streamed = trained(
        BornClassifier(), *zip(*iter_source({"type": "file", "path": "eml"}), strict=True)
    )
    assert {digest(each) for each in (one_by_one, at_once, streamed)} == {digest(load("model"))}


def test_a_model_taught_from_files_gives_one_answer_however_it_is_asked():
    write_files("eml", MAILS[:9], ".eml")
    cli("learn", "eml", "--category", "from.domain", "-m", "model")
    data = corpus(2, seed=1)[1][0]
    Path("new.eml").write_bytes(data)
    append("new.jsonl", [{"text": data.decode()}])
    lines = [
        line
        for name in ("new.eml", "new.jsonl", "-")
        for line in parse(cli("predict", name, "-m", "model", input=data.decode()).stdout)
    ]
    with service(
        learning={"start_from": "model"}, source={"type": "file", "path": "new.eml"}
    ) as client:
        lines += [
            client.call("predict", body) for body in (data, data.decode(), {"text": data.decode()})
        ]
        lines.append(client.call("predict?id=7", data, Content_Type="message/rfc822"))
        assert client.call("labels?id=7&label=Junk&by=Ana", data)["status"] == "learned"
        assert client.export()[0]["from.domain"] == "work.example"
    expected = load("model").predict_proba_one(data.decode())["INBOX"]
    assert [each["probability"] for each in lines] == [pytest.approx(expected)] * 7


@pytest.mark.parametrize("codec", [JsonCodec(), TextCodec(), MailCodec()], ids=type)
def test_a_message_that_is_a_whole_mail_needs_no_codec_of_its_own(codec):
    data = PLAIN[0] + "Встреча во вторник в большом зале, повестка прилагается".encode("cp1251")
    [found] = Parser(Fields(categories="from.domain")).parse([Message(data, "t:0:0")], codec)
    assert found.text.startswith("lunch\nOn Tuesday?\nВстреча")
    assert found.columns == ("from.domain=work.example",)


def test_a_stored_model_goes_on_reading_a_mail_in_a_field_as_it_was_taught():
    learner_of(stored := BornClassifier()).featurizer.version = FeatureVersion.TIDY
    stored.learn_one(PLAIN[0].decode(), "a")
    save(stored, "model")
    append("in.jsonl", [{"text": PLAIN[0].decode(), "label": label} for label in "ab"])
    cli("learn", "in.jsonl", "-m", "model")
    words = Tokenizer().transform_one(PLAIN[0].decode())
    assert describe(load("model")).features == len(words)
    append("gone.jsonl", [{"text": PLAIN[0].decode(), "label": label} for label in "aba"])
    cli("forget", "gone.jsonl", "-m", "model")
    assert describe(load("model")).documents == 0
    save(BornClassifier(), "new")
    assert "in different ways" in cli("merge", "model", "new", "-o", "sum").stderr
