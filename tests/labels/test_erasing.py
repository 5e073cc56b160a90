"""After `forget` a document's own word is in no file, and after its expiry its text is in none."""

import json
import random
import re
import sqlite3
from pathlib import Path

import pytest

from streamborn import load
from streamborn.state import folder as state_folder
from tests.command_line import cli
from tests.runtime.support import document, file, label, run
from tests.serve.support import service
from tests.support import append, describe, eventually, records, toml

pytestmark = pytest.mark.usefixtures("here")
WORD, TEXT = b"xyzzy", b"my Xyzzy, w1; is late"
SECRET = document("secret", TEXT.decode(), label="secret's class")
MODELS = {name: {"type": name} for name in ("born", "hybrid", "semantic", "born-layer", "sphere")}
MODELS["river"] = {"type": "river", "factory": f"{__name__}:pipeline", "allow_pickle": True}
MODELS["several labels"] = {"multi_label": True}
MODELS["decayed"] = {"half_life": 10, "max_features": 5000}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def pipeline():
    from river import feature_extraction, naive_bayes

    return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()


def holders(content):
    def holds(path):
        try:
            return path.is_file() and content.lower() in path.read_bytes().lower()
        except FileNotFoundError:  # a running job has just deleted it
            return False

    return sorted(path.name for path in Path("state").rglob("*") if holds(path))


@every_model
def test_forgetting_in_a_stopped_job(model):
    rows = records(12)
    run([*rows[:6], SECRET], [], model=model)
    run(rows[6:], [], model=model)
    assert len(holders(WORD)) == 3
    assert "checkpoint before" in cli("forget", "--id", "secret", "job.toml").stderr
    assert holders(WORD) == []
    assert "class 0" in cli("inspect", "state", "--json").stdout


@every_model
def test_forgetting_in_a_running_job(model):
    Path("job.toml").write_text(toml(state={"path": "state"}))
    with service(model=model, state={"path": "state", "checkpoint_documents": 7}) as client:
        client.call("labels", [*records(6), SECRET])
        eventually(lambda: any(name.startswith("model") for name in holders(WORD)))
        client.call("predict", SECRET)
        assert "journal" in holders(WORD)
        cli("forget", "--id", "secret", "job.toml")
        assert holders(WORD) == []
    assert holders(WORD) == []


@every_model
def test_expiry_in_a_stopped_job(model):
    run([*records(6), SECRET], [], model=model)
    assert holders(TEXT) == ["state.db"]
    run([], [], model=model, learning={"keep_days": 1e-9})
    assert holders(TEXT) == []
    assert holders(WORD)


@every_model
def test_expiry_in_a_running_job(model):
    state = {"path": "state", "checkpoint_documents": 7}
    with service(model=model, state=state, learning={"keep_documents": 7}) as client:
        client.call("labels", records(6))
        client.call("predict", SECRET)
        eventually(lambda: holders(TEXT) == ["state.db"])
        client.call("predict", records(7, seed=1))
        eventually(lambda: not client.status.unsaved)
        assert holders(TEXT) == []


@pytest.mark.parametrize("type_", ["hybrid", "sphere"])
def test_a_document_whose_label_was_undone_leaves_no_word(type_):
    Path("job.toml").write_text(toml(state={"path": "state"}))
    with service(model={"type": type_}) as client:
        client.call("labels", [*records(6), SECRET])
        client.call("review/undo", {"id": "secret"})
        cli("forget", "--id", "secret", "job.toml")
        assert holders(WORD) == []


def test_a_model_that_cannot_forget_nor_be_rebuilt_fails_the_command():
    run([*records(12), SECRET], [], model=MODELS["river"], learning={"keep_documents": 3})
    Path("in.jsonl").rename("moved")
    Path("in.jsonl").touch()
    assert "cannot forget its words" in cli("forget", "--id", "secret", "job.toml", code=1).stderr
    cli("forget", "--id", "secret", "job.toml", code=1)
    Path("moved").replace("in.jsonl")
    assert "rebuilt from the 12 other" in cli("forget", "--id", "secret", "job.toml").stderr
    assert holders(WORD) == []


def test_a_state_folder_can_stand_for_its_job_file():
    run([*records(6), SECRET], [])
    assert "start_from" not in cli("forget", "--id", "secret", "state").stderr
    assert holders(WORD) == []


def test_it_owns_up_to_copies_that_it_cannot_see():
    run([SECRET | {"id": "copy"}, *records(6), SECRET], [], learning={"keep_documents": 3})
    assert (
        "also learned what the job does not keep" in cli("forget", "--id", "secret", "state").stderr
    )


def test_only_the_versions_that_could_hold_it_go():
    def night(documents, labels=()):
        append("in.jsonl", documents)
        append("labels.jsonl", labels)
        cli("retrain", "job.toml")

    tables = {
        "source": file("in.jsonl"),
        "labels": file("labels.jsonl"),
        "state": {"path": "state"},
    }
    Path("job.toml").write_text(toml(**tables, model={"type": "born"}))
    night([document(1, label="a"), document("idle")])
    night([SECRET])
    night([], [label(1, "b")])
    assert "versions" not in cli("forget", "--id", "idle", "job.toml").stderr
    assert "versions for rollback: 2, 3." in cli("forget", "--id", "secret", "job.toml").stderr
    assert holders(WORD) == []

    cli("rollback", "job.toml")
    assert describe(load("state")).classes == {"a": 1}
    night([])
    assert describe(load("state")).classes == {"b": 1}
    assert holders(WORD) == []


def test_a_retraining_with_nothing_new_erases_what_has_expired():
    run([*records(6), SECRET], [])
    Path("job.toml").write_text(Path("job.toml").read_text() + toml(learning={"keep_days": 1e-9}))
    cli("retrain", "job.toml")
    assert holders(TEXT) == []


@pytest.mark.parametrize("is_large", [False, True], ids=["small", "large"])
def test_no_page_keeps_a_copy_of_a_row_that_was_moved(monkeypatch, is_large):
    """Late labels make rows grow, and expiry makes pages shrink. Both move rows between pages."""
    if is_large:
        monkeypatch.setattr(state_folder, "_CHEAP_TO_REWRITE", 0)
    rng, newest = random.Random(1), 0
    for _ in range(40):
        numbers = range(newest, newest := newest + rng.randrange(1, 200))
        documents = [document(n, f"kept{n}; " + "." * rng.randrange(60)) for n in numbers]
        labelled = rng.sample(range(max(newest - 300, 0), newest), min(newest, 60))
        run(
            documents,
            [label(n, "a long label") for n in labelled],
            learning={"keep_documents": 400},
        )
        on_disk = set(re.findall(rb"kept(\d+);", Path("state/state.db").read_bytes()))
        assert min(map(int, on_disk)) == max(newest - 400, 0)
    assert sqlite3.connect("state/state.db").execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_rejects_of_a_pipe_are_kept_until_they_are_forgotten_or_expire():
    job = {"source": {"type": "stdin"}, "state": {"path": "state"}, "learning": {"dedupe": True}}
    Path("job.toml").write_text(toml(**job))
    rows = [SECRET, SECRET | {"label": {}}, {"id": "other", "body": "plugh"}]
    done = cli("run", "job.toml", input="".join(json.dumps(row) + "\n" for row in rows))
    assert "plugh" not in done.stderr
    assert "state/kept-rejects.jsonl" in done.stderr
    assert "kept-rejects.jsonl" in holders(WORD)
    cli("forget", "--id", "secret", "job.toml")
    assert (holders(WORD), holders(b"plugh")) == ([], ["kept-rejects.jsonl"])
    Path("job.toml").write_text(toml(**job | {"learning": {"keep_days": 1e-9}}))
    cli("run", "job.toml")
    assert holders(b"plugh") == []
