"""An mbox and a Maildir: how they are cut into mails, resumed and followed."""

import gzip
import os
import shutil
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from streamborn import load
from tests.command_line import cli
from tests.connectors.file.support import documents, drain, source_of
from tests.mails import corpus, mail, write_maildir, write_mbox
from tests.serve.support import service
from tests.support import describe, digest, eventually, parse, read, toml

pytestmark = pytest.mark.usefixtures("here")

SEPARATOR = b"From ann@work.example Mon Jan  5 10:00:00 2026\n"
FIRST = SEPARATOR + b"From: ann@work.example\nSubject: One\n\nfirst\n\n"


def texts(messages):
    return [each.payload["text"] for each in messages]


def grow(data, path="in.mbox", age=0):
    with Path(path).open("ab") as file:
        file.write(data)
    modified = Path(path).stat().st_mtime - age
    os.utime(path, (modified, modified))


@pytest.mark.parametrize(
    "separator",
    [SEPARATOR, b"From - Mon Jan 05 10:00:00 2026\r\n", b"From \r\n", b"From MAILER-DAEMON\n"],
)
def test_only_a_separator_begins_a_mail(separator):
    body = b"hi\n\nFrom 10:30 on\nNote: late\n\nFrom here\nNote: too\n>From escaped\n"
    Path("Inbox").write_bytes((separator + b"Subject: One\n\n" + body) * 3)
    assert texts(drain("Inbox")[0]) == ["One\n" + body.decode().replace(">", "").strip()] * 3


@pytest.mark.parametrize("stop", [1, 7, 12])
@pytest.mark.parametrize("form", ["mbox", "gzip", "maildir"])
def test_a_mailbox_resumes_anywhere_and_when_it_has_grown(form, stop):
    def write(mails):
        (write_maildir if form == "maildir" else write_mbox)("box", mails)
        if form == "gzip":
            Path("box.gz").write_bytes(gzip.compress(Path("box").read_bytes()))
        return "box.gz" if form == "gzip" else "box"

    first, position = drain(write(corpus(12)), limit=stop)
    rest, position = drain(path := write(corpus(3, seed=1)), position)
    assert sorted(texts(first + rest)) == sorted(texts(drain(path)[0]))
    assert len({each.origin for each in first + rest}) == 15
    assert drain(path, position)[0] == []


def test_a_huge_attachment_is_passed_over_and_never_held():
    head = b'Subject: Big\nContent-Type: multipart/mixed; boundary="B"\n\n--B\n\nsee it\n--B\n'
    grow(SEPARATOR + head + b"Content-Type: image/png\n\n" + (b"A" * 7599 + b"\n") * 8000 + FIRST)
    tracemalloc.start()
    found = texts(drain("in.mbox")[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ["Big\nsee it", "One\nfirst"]
    assert peak < Path("in.mbox").stat().st_size / 2


def test_a_followed_mbox_gives_its_last_mail_once_it_rests_and_mends_one_that_went_on():
    grow(FIRST + SEPARATOR + b"Subject: Two\n\nsec", age=2)
    with closing(source_of("in.mbox", follow=True).open(None)) as reader:
        assert texts(eventually(lambda: reader.read(10, 0.1))) == ["One\nfirst"]
        grow(b"ond\n\n")
        assert texts(eventually(lambda: reader.read(10, 0.1))) == ["Two\nsecond"]
        assert not reader.half_written()
        grow(b"more\n\n" + FIRST, age=2)
        found = eventually(lambda: reader.read(10, 0.1))
        assert texts(found) == ["Two\nsecond\n\nmore", "One\nfirst"]
        assert texts(reader.half_written()) == ["Two\nsecond"]


def test_mailboxes_in_a_folder_give_their_names():
    Path("mail").mkdir()
    for name, seed in (("Inbox", 0), ("Junk", 1)):
        write_mbox(f"mail/{name}", corpus(3, seed))
    grow(SEPARATOR + b"X-Mozilla-Status: 0009\nSubject: Moved\n\naway\n\n", "mail/Inbox")
    Path("mail/filterlog.html").write_text("<html></html>")
    cli("learn", "mail", "--label", "mailbox", "-m", "model")
    assert describe(load("model")).classes == {"Inbox": 3, "Junk": 3}


def test_the_folders_of_a_maildir_are_its_classes_however_they_lie():
    write_maildir("Maildir", [*corpus(6), (mail(), "Trash")])
    for name in ("dovecot.index", "tmp/half", "cur/1.deleted:2,ST", ".Junk/maildirfolder"):
        Path("Maildir", name).write_bytes(mail("Not", "read"))
    labels = sorted(label for _, label in documents("Maildir"))
    assert labels == ["INBOX"] * 4 + ["Junk"] * 2 + ["Trash"]
    assert len(documents("Maildir", folders=["INBOX", "Junk"])) == 6
    assert "did you mean 'Junk'" in cli("evaluate", "Maildir", "--folder", "junk", code=2).stderr
    assert [label for _, label in documents("Maildir/.Junk")] == [None, None]
    for name in ("Junk", "Trash"):
        shutil.copytree(f"Maildir/.{name}", f"synced/{name}")
    assert {label for _, label in documents("synced")} == {"Junk", "Trash"}


def test_folders_that_only_have_such_names_are_no_maildir():
    for name in ("texts/new/1.txt", "texts/closed/1.txt", "drop/new/a.jsonl", "drop/tmp/b.part"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text('{"text": "hi"}' if "drop" in name else "hi")
    assert {label for _, label in documents("texts")} == {"new", "closed"}
    assert documents("drop") == [(["hi"], None)]


def test_a_mail_that_is_moved_counts_once_in_its_new_class():
    write_maildir("Maildir", corpus(12))
    learn = ("learn", "Maildir", "--type", "born", "--category", "from.domain", "-m")
    cli(*learn, "model")
    name = min(Path("Maildir/new").iterdir()).name
    here = Path("Maildir/new", name)
    for n, place in enumerate([f"cur/{name}:2,S", ".Junk/cur/renamed:2,", f"cur/{name}:2,RS"]):
        here = here.rename(Path("Maildir", place))
        cli(*learn, "model")
        cli(*learn, f"fresh-{n}")
        assert digest(load("model")) == digest(load(f"fresh-{n}"))


def test_a_move_by_copy_and_a_junk_folder_that_comes_late_end_in_the_same_model():
    write_maildir("Maildir", [each for each in corpus(12) if each[1] == "INBOX"])
    job = {"source": {"type": "file", "path": "Maildir"}, "model": {"type": "born"}}
    Path("job.toml").write_text(toml(**job, state={"path": "state"}))
    cli("run", "job.toml")
    write_maildir("Maildir", corpus(1))
    original = min(Path("Maildir/new").iterdir())
    Path("Maildir/.Junk/cur/copy:2,S").write_bytes(b"X-TUID: abc\n" + original.read_bytes())
    cli("run", "job.toml")
    original.unlink()
    cli("run", "job.toml")
    cli("learn", "Maildir", "--type", "born", "-m", "fresh")
    assert describe(load("state")).classes == {"INBOX": 7, "Junk": 2}
    assert digest(load("state")) == digest(load("fresh"))
    cli("retrain", "job.toml", "--from-scratch")
    assert digest(load("state")) == digest(load("fresh"))


@pytest.mark.parametrize("posted", ["Junk", "Other"])
def test_labels_and_forget_find_a_mail_wherever_it_has_moved(posted):
    write_maildir("Maildir", [*corpus(6), (mail("Quince", "Ann's secret"), "INBOX")])
    [found] = [each.payload for each in drain("Maildir")[0] if "secret" in each.payload["text"]]
    tables = {"source": {"type": "file", "path": "Maildir"}, "model": {"type": "born"}}
    with service(**tables) as client:
        eventually(lambda: len(client.labels()) == 7)
        client.call("labels", {"id": found["id"], "label": posted})
    Path(found["file"]).rename("Maildir/.Junk/cur/moved:2,S")
    with service(**tables) as client:
        eventually(lambda: client.status.stats.accepted)
    assert describe(load("state")).classes == {"INBOX": 4, "Junk": 3}
    cli("forget", "--id", found["id"], "state")
    assert describe(load("state")).classes == {"INBOX": 4, "Junk": 2}
    assert not [each for each in Path("state").iterdir() if b"secret" in each.read_bytes()]


def test_names_that_mail_programs_give():
    write_maildir("Maildir", [(mail(), "Ind&AOk-sirables"), (mail("Two"), "R&-D")])
    assert {label for _, label in documents("Maildir")} == {"Indésirables", "R&D"}
    Path("sorted/spam").mkdir(parents=True)
    Path("sorted/spam/1700000001.M1P2.myhost").write_bytes(mail())
    assert [label for _, label in documents("sorted")] == ["spam"]


def test_gmails_labels_are_taken_apart():
    labels = ['Inbox,"Clients, big"', "Spam,Unread", "Inbox"]
    write_mbox("all.mbox", [(mail(X_Gmail_Labels=each), "") for each in labels])
    cli("init", "all.mbox")
    cli("run", "job.toml")
    assert describe(load("out/state")).classes.keys() == {"Inbox", "Clients, big", "Spam", "Unread"}


def test_a_sender_cannot_teach_a_label():
    write_mbox("in.mbox", [(mail(Queue="vip", Newsgroups="sci.space"), "")])
    assert (
        "no record has a label"
        in cli("learn", "in.mbox", "--label", "queue", "-m", "m", code=1).stderr
    )
    cli("learn", "in.mbox", "--label", "newsgroups", "-m", "m")


def test_a_job_follows_a_maildir_through_a_kill_and_a_move(daemon):
    write_maildir("Maildir", corpus(12))
    tables = {
        "source": {"type": "file", "path": "Maildir", "follow": True},
        "sink": {"type": "file", "path": "out.jsonl"},
        "model": {"type": "born"},
        "http": {"port": 0},
    }
    running = daemon(**tables)
    running.until(lambda: Path("out.jsonl").exists() and len(read("out.jsonl")) == 12)
    running.kill()
    write_maildir("Maildir", corpus(3, seed=1))
    running = daemon(**tables)
    running.until(lambda: len(read("out.jsonl")) == 15)
    min(Path("Maildir/cur").iterdir()).rename("Maildir/.Junk/cur/moved:2,S")
    running.until(lambda: len(read("out.jsonl")) == 16)
    assert sorted(running.client().labels().values()) == ["INBOX"] * 9 + ["Junk"] * 6
    running.stop()
    cli("learn", "Maildir", "--type", "born", "-m", "fresh")
    assert parse(cli("predict", "Maildir", "-m", "state").stdout) == [
        pytest.approx(each) for each in parse(cli("predict", "Maildir", "-m", "fresh").stdout)
    ]


def test_init_finds_the_label_of_mails_and_suggests_the_senders_domain():
    write_mbox("all.mbox", [(mail(sender=f"a@{n % 4}.example"), "") for n in range(9)] + corpus(30))
    said = cli("init", "all.mbox").stderr
    assert 'text = "text"; label = "x-gmail-labels"' in said
    assert "from.domain" in said
