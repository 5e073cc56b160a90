import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from streamborn import BornClassifier, load
from tests.command_line import cli
from tests.runtime.support import document, file, label, run
from tests.support import append, describe, digest, records, stream, trained

pytestmark = pytest.mark.usefixtures("here")
SECRET = document("secret", "w1 " + "xyzzy " * 2000, label="class 0")
WITHOUT_IT = digest(trained(BornClassifier(), *stream(300)))


def holders():
    return sorted(path.name for path in Path("state").iterdir() if b"xyzzy" in path.read_bytes())


def test_forgetting_b_after_a_and_b_gives_a():
    append("a.jsonl", records(300))
    append("b.jsonl", [SECRET, document(1, "plugh", label="own class"), *records(50, seed=1)])
    cli("learn", "a.jsonl", "b.jsonl", "-m", "model", "--type", "born")
    assert "exactly as if" in cli("forget", "b.jsonl", "-m", "model").stderr
    assert digest(load("model")) == WITHOUT_IT
    assert not any(
        word in Path("model").read_bytes() for word in (b"xyzzy", b"plugh", b"own class")
    )


def test_what_was_not_learned_is_rejected_and_the_rest_is_forgotten():
    append("a.jsonl", [*records(300), SECRET])
    append("b.jsonl", [document(1, label="class 0"), document(2), SECRET])
    cli("learn", "a.jsonl", "-m", "model")
    said = cli("forget", "b.jsonl", "-m", "model", code=1).stderr
    assert "2 records could not be forgotten" in said
    assert "the step that hybrid took on the others cannot be removed" in said
    assert describe(load("model")).documents == 300


def test_an_id_is_forgotten_while_the_daemon_runs(daemon):
    rows = records(300)
    append("in.jsonl", [*rows[:150], SECRET, *rows[150:], document("waiting", "xyzzy")])
    source, learning = file("in.jsonl", follow=True), {"dedupe": True}
    state = {"path": "state", "checkpoint_documents": 200, "checkpoint_seconds": 3600}
    running = daemon(source=source, learning=learning, model={"type": "born"}, state=state)
    running.has_read(302)
    cli("forget", "--id", "secret", "waiting", "job.toml")
    assert digest(load("state")) == WITHOUT_IT
    assert holders() == []

    append("in.jsonl", [SECRET])
    running.has_read(303).stop()
    assert (holders(), digest(load("state"))) == ([], WITHOUT_IT)


def test_an_id_is_forgotten_while_the_job_is_stopped_and_stays_so_without_its_settings():
    run([*records(300), SECRET], [label("early", "class 0")])
    done = cli("forget", "--id", "secret", "--id", "early", "job.toml", code=1)
    assert "keeps no document with the id 'early'" in done.stderr
    run([document("early")], [label("secret", "class 1")])
    run([SECRET])
    assert (holders(), digest(load("state"))) == ([], WITHOUT_IT)


def test_an_id_that_is_not_kept_points_to_the_other_form_which_works():
    run([*records(300), SECRET])
    assert "forget INPUT -m state" in cli("forget", "--id", "secret", "job.toml", code=1).stderr
    append("secret.jsonl", [SECRET])
    cli("forget", "secret.jsonl", "-m", "state")
    assert "Forgot 0 documents" in cli("forget", "secret.jsonl", "-m", "state").stderr
    run([SECRET])
    assert (holders(), digest(load("state"))) == ([], WITHOUT_IT)
    assert not list(Path("state").glob("forget-*"))


def test_a_kept_document_is_forgotten_under_its_corrected_label():
    run([*records(300), SECRET], [label("secret", "class 1")])
    append("secret.jsonl", [SECRET])
    cli("forget", "secret.jsonl", "-m", "state")
    assert (holders(), digest(load("state"))) == ([], WITHOUT_IT)


def test_a_label_for_an_expired_document_does_not_pass_for_that_document():
    options = {"learning": {"keep_documents": 10}}
    run([SECRET, *records(300)], [], **options)
    run([], [label("secret", "class 0")], **options)
    assert "was rebuilt" in cli("forget", "--id", "secret", "job.toml").stderr
    assert (holders(), digest(load("state"))) == ([], WITHOUT_IT)


@pytest.mark.parametrize("id_", [{"ticket": 7}, {}], ids=["own field", "none"])
def test_a_kept_document_is_found_by_the_jobs_id_field_or_by_its_text(id_):
    secret = {"text": "xyzzy", "label": "class 0", **id_}
    run([*records(300), secret], [], fields={"id": "ticket"})
    append("secret.jsonl", [secret])
    cli("forget", "secret.jsonl", "-m", "state")
    assert (holders(), digest(load("state"))) == ([], WITHOUT_IT)


def test_a_torch_model_drops_the_words_of_a_document_that_was_corrected():
    labels = [label("secret", name) for name in ("class 1", "class 2")]
    run([*records(40), SECRET], labels, model={"type": "sphere"})
    cli("forget", "--id", "secret", "job.toml")
    assert holders() == []


def test_text_that_cannot_be_erased_fails_the_command_and_not_the_job(daemon):
    append("in.jsonl", [SECRET])
    running = daemon(source=file("in.jsonl", follow=True), learning={"dedupe": True}).has_read(1)
    with closing(sqlite3.connect("state/state.db")) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM checkpoint").fetchall()
        assert (
            "may still be on the disk" in cli("forget", "--id", "secret", "job.toml", code=1).stderr
        )
    cli("forget", "--id", "secret", "job.toml")
    assert holders() == []
    running.stop()
