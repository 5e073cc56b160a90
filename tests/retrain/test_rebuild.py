"""`retrain --from-scratch`, `rollback` and `recover`, for a job that has kept labels."""

import json
import random
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from streamborn import load
from streamborn.retrain import rebuilding
from streamborn.settings.job import read_job
from tests.command_line import cli
from tests.labels.test_erasing import MODELS, SECRET, WORD, holders
from tests.retrain.support import STATE, digest_of, served, topical
from tests.runtime.support import document, file, label, run
from tests.serve.support import kill_and_restore, service
from tests.support import ROOT, append, as_lines, describe, digest, eventually, read, records, toml

pytestmark = pytest.mark.usefixtures("here")
BORN = {"type": "born"}
ROWS = records(60)
FOLLOWED = {"source": file("in.jsonl", follow=True), "sink": file("out.jsonl")}


def rebuild(*flags, job="state", code=0):
    return cli("retrain", job, "--from-scratch", *flags, code=code)


def feed(client, rows, path="in.jsonl"):
    before = client.status.stats.read
    append(path, rows)
    eventually(lambda: client.status.stats.read == before + len(rows))
    client.call("review/try", {"text": "wait for the batch"})


def damage():
    STATE.model_path(STATE.last().model_number).write_bytes(b"damaged")


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_after_forget_and_a_rebuild_the_model_never_saw_the_document(model):
    with service(model=model, state={"path": "never"}) as client:
        client.call("labels", ROWS[:12])
    with service(model=model, learning={"keep_documents": 3}) as client:
        client.call("labels", [*ROWS[:6], SECRET, *ROWS[6:12]])
    cli("forget", "--id", "secret", "state")
    rebuild()
    never, rebuilt = (json.loads(cli("inspect", f, "--json").stdout) for f in ("never", "state"))
    if model is MODELS["river"]:  # its digest is that of a pickle
        never["digest"] = rebuilt["digest"]
    assert (rebuilt["digest"], rebuilt["classes"]) == (never["digest"], never["classes"])
    assert holders(WORD) == []


def test_kept_labels_keep_their_places_among_the_sources_documents():
    Path("in.jsonl").touch()
    with service(**FOLLOWED, model={"half_life": 20}) as client:
        for start in range(0, 60, 20):
            feed(client, ROWS[start : start + 10])
            client.call("labels", ROWS[start + 10 : start + 20])
    calm = served()
    rebuild()
    assert served() == calm


def test_a_document_with_no_id_that_was_forgotten_by_its_text_stays_so():
    rows = [{"text": row["text"], "label": row["label"]} for row in [*ROWS, SECRET]]
    run(rows)
    append("gone.jsonl", rows[-1:])
    cli("forget", "gone.jsonl", "-m", "state")
    rebuild()
    assert served() == digest_of(ROWS)


def test_documents_with_no_id_are_known_again_after_a_rotation():
    def rows(*texts):
        return [{"text": text, "label": text[:3]} for text in texts]

    tables = {"source": file("in.jsonl*"), "sink": file("out.jsonl"), "model": BORN}
    append("in.jsonl", rows("xyzzy", "wrong", "spammed"))
    with service(**tables) as client:
        eventually(client.labels)
        client.call(
            "labels", [label("in.jsonl:2", "fix"), label("in.jsonl:3", "x") | {"by": "bot"}]
        )
    cli("forget", "--id", "in.jsonl:1", "state")
    Path("in.jsonl").rename("in.jsonl.1")
    append("in.jsonl", rows("one", "two", "three"))
    with service(**tables) as client:
        eventually(lambda: len(client.export()) == 5)
        client.call("labels", label("in.jsonl:2", "second"))
    cli("undo", "state", "--by", "bot")
    corrected = [{"text": "wrong", "label": "fix"}, {"text": "two", "label": "second"}]
    assert served() == digest_of([*corrected, *rows("spammed", "one", "three")])
    assert holders(WORD) == []


def test_another_model_takes_over_all_that_the_job_has():
    append("in.jsonl", [*ROWS[:20], document("open in the file")])
    tables = {"source": file("in.jsonl"), "sink": file("out.jsonl"), "state": {"path": "state"}}
    with service(**tables) as client:
        eventually(client.labels)
        client.call("labels", [*ROWS[20:50], label("0-0", "class 3"), SECRET])
        client.call("review/undo", {"id": "0-1"})
        client.call("predict", document("open"))
    cli("forget", "--id", "secret", "0-2", "state")
    cli("classes", "rename", "class 0", "zero", "-m", "state")
    evidence = STATE.last().scorer.threshold
    append("in.jsonl", ROWS[50:])
    Path("job.toml").write_text(toml(**tables, http={"port": 0}, model=BORN))
    assert "--from-scratch" in cli("run", "job.toml", code=2).stderr
    assert "change [model]" in rebuild("--type", "born", job="job.toml", code=2).stderr

    table = [line.split() for line in rebuild(job="job.toml").stdout.splitlines()]
    assert [row[:3] for row in table[1:]] == [["old", "hybrid", "48"], ["new", "born", "48"]]
    assert STATE.last().scorer.threshold == evidence
    with service(**tables, model=BORN) as client:
        late = [label("open", "class 0"), label("open in the file", "zero"), SECRET]
        statuses = [each["status"] for each in client.call("labels", late)]
        assert statuses == ["learned", "learned", "forgotten"]
    rows = [ROWS[0] | {"label": "class 3"}, *ROWS[3:]]
    rows += [document(each, label="zero") for each in ("open", "open in the file")]
    renamed = [r | {"label": "zero"} if r["label"] == "class 0" else r for r in rows]
    assert served() == digest_of(renamed)


def test_the_gate_decides():
    append("validation.jsonl", topical(40, first=1000))
    with service(retrain={"validation": "validation.jsonl"}) as client:
        client.call("labels", topical(80))
        failed = rebuild("--set", "max_classes=2", "--force", code=1)
        assert "refuses 40 of the kept labels" in failed.stderr
        assert "The current model stays" in failed.stderr
        assert "would lose" in rebuild("--set", "max_classes=2", code=1).stderr
        assert "100.00%" in rebuild("--type", "born").stderr


@pytest.mark.parametrize("with_labels", [False, True], ids=["one source", "two"])
def test_a_running_job_takes_up_all_that_came_in_between(with_labels, monkeypatch):
    """Something comes before each of the rebuild's steps, the last one included."""
    tables = FOLLOWED | {"learning": {"keep_documents": 100}}
    for name in ("in.jsonl", "labels.jsonl"):
        Path(name).touch()
    if with_labels:
        tables["labels"] = file("labels.jsonl", follow=True)
    rows = records(200)
    truth = {}

    def traffic():
        new = [rows.pop() for _ in range(6)]
        older = list(truth)[-8:-5]
        feed(client, [*new[:2], new[2] | {"label": None}])
        client.call("labels", new[3:])
        if with_labels:
            feed(client, new[2:3], "labels.jsonl")
        else:
            client.call("labels", new[2])
        for id_ in older[:2]:
            truth[id_] |= {"label": "corrected"}
            client.call("labels", label(id_, "corrected"))
        for id_ in older[2:]:
            client.call("review/undo", {"id": id_})
            del truth[id_]
        truth.update({row["id"]: row for row in new})

    def after_traffic(function):
        return lambda *arguments: (traffic(), function(*arguments))[1]

    with service(**tables) as client, monkeypatch.context() as patch:
        for _ in range(3):
            traffic()
        patch.setattr(rebuilding, "send_command", after_traffic(rebuilding.send_command))
        assert "answers with it now" in rebuild("--type", "born").stderr
        assert served() == digest_of(truth.values())
        traffic()
    assert served() == digest_of(truth.values())
    rebuild()
    assert served() == digest_of(truth.values())
    assert len(read("out.jsonl")) == len(read("in.jsonl"))


def test_a_running_job_that_keeps_nothing_is_rebuilt_too(daemon):
    append("in.jsonl", ROWS[:30])
    running = daemon(**FOLLOWED).has_read(30)
    rebuild("--type", "born")
    append("in.jsonl", ROWS[30:])
    running.has_read(60).stop()
    assert served() == digest_of(ROWS)


def test_a_forget_during_a_rebuild_makes_it_start_over():
    def forget_once(stats, progress):
        if holders(WORD):
            cli("forget", "--id", "secret", "state")

    with service(model=BORN) as client:
        client.call("labels", [SECRET, *ROWS])
        assert rebuilding.rebuild(read_job(Path("state")), forget_once).was_taken_up
        assert holders(WORD) == []
    assert served() == digest_of(ROWS)


def test_a_job_that_stops_during_a_rebuild_gets_the_model_all_the_same():
    with ExitStack() as running:
        client = running.enter_context(service())
        client.call("labels", ROWS[:30])

        def stop_once(stats, progress):
            if not stopped:
                stopped.append(client.call("labels", ROWS[30:]))
                running.close()

        stopped = []
        rebuilding.rebuild(read_job(Path("state")).with_model(BORN), stop_once)
    assert served() == digest_of(ROWS)


@pytest.mark.parametrize("keeps", [{}, {"learning": {"dedupe": True}}], ids=["plain", "ledger"])
def test_it_stops_for_what_the_source_has_lost(keeps):
    Path("data").mkdir()
    append("data/a.jsonl", ROWS[:25])
    append("data/b.jsonl", ROWS[25:40])
    run(source=file("data"), **keeps)
    before = served()
    Path("data/a.jsonl").unlink()
    append("data/c.jsonl", records(100, seed=1))
    assert "no longer have 25 of the 40 labels" in rebuild(code=1).stderr
    assert served() == before
    rebuild("--force")
    assert served() == digest_of(ROWS[25:40] + records(100, seed=1))
    rebuild()


def test_a_rewritten_source_is_read_anew_but_undoes_no_kept_label():
    append("in.jsonl", ROWS[:10])
    tables = {"source": file("in.jsonl"), "sink": file("out.jsonl"), "model": BORN}
    with service(**tables) as client:
        eventually(client.labels)
        client.call("labels", label("0-0", "mine"))
        client.call("predict", document("open"))
    cli("forget", "--id", "0-9", "state")
    corrected = [row | {"label": "theirs"} for row in ROWS[:9]]
    Path("in.jsonl").write_text(as_lines(corrected))
    rebuild()
    with service(**tables) as client:
        client.call("labels", [label("open", "late"), label("0-1", "mine")])
        assert len(client.labels()) == 10
    mine = [row | {"label": "mine"} for row in ROWS[:2]]
    assert served() == digest_of([*mine, *corrected[2:], document("open", label="late")])


def test_the_model_that_a_service_began_with_is_not_dropped_unasked():
    append("seed.jsonl", ROWS[:20])
    cli("learn", "seed.jsonl", "-m", "seed")
    with service(learning={"start_from": "seed"}) as client:
        client.call("labels", ROWS[20:])
    calm = served()
    rebuild()
    assert served() == calm
    assert "would lack its 20 documents" in rebuild("--type", "born", code=1).stderr
    rebuild("--type", "born", "--force")
    rebuild()
    with service(learning={"start_from": "seed"}) as client:
        client.call("labels", ROWS[0])
    assert served() == digest_of([ROWS[0], *ROWS[20:]])


@pytest.mark.parametrize("is_running", [False, True], ids=["stopped", "running"])
@pytest.mark.parametrize(
    "step", ["folder.StateFolder.write_model", "versions.copy_atomically", "ledger_history.prune"]
)
def test_a_full_disk_leaves_the_job_as_it_was(step, is_running, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    with ExitStack() as running:
        client = running.enter_context(service())
        client.call("labels", ROWS)
        cli("backup", "state", "-o", "before")
        if not is_running:
            running.close()
        with monkeypatch.context() as patch:
            patch.setattr(f"streamborn.state.{step}", fail)
            assert "No space left" in rebuild("--type", "born", code=1).stderr
        assert served() == digest(load("before"))
        rebuild("--type", "born")
    assert served() == digest_of(ROWS)
    assert not STATE.rebuild_path.exists()


def test_a_rollback_loses_no_label_and_revives_none():
    append("in.jsonl", ROWS[:10])
    tables = {"source": file("in.jsonl"), "sink": file("out.jsonl"), "model": BORN}
    with service(**tables) as client:
        eventually(client.labels)
        client.call("labels", ROWS[10:20])
    rebuild()
    append("in.jsonl", ROWS[20:30])
    with service(**tables) as client:
        eventually(lambda: len(client.labels()) == 30)
        client.call("labels", [*ROWS[30:40], *(label(f"0-{n}", "mine") for n in (0, 10, 20))])
        client.call("review/undo", [{"id": f"0-{n}"} for n in (1, 11, 21, 31)])
        client.call("predict", document("open"))
        expected = client.labels()
    calm = served()
    cli("classes", "merge", "class 0", "class 1", "--into", "both", "-m", "state")
    assert "kept since" in cli("rollback", "state").stderr
    assert describe(load("state")).documents == len(expected) - 8
    cli("rollback", "state")
    with service(**tables) as client:
        eventually(lambda: client.labels() == expected)
        assert client.call("labels", label("open", "x"))["status"] == "learned"
        client.call("review/undo", {"id": "open"})
    assert served() == calm


@pytest.mark.parametrize("type_", ["born", "hybrid"])
def test_recovering_gives_the_calm_runs_model(type_):
    tables = {"model": {"type": type_}, "learning": {"keep_documents": 5}}
    with service(**tables) as client:
        client.call("labels", ROWS[:30])
    with service(**tables) as client:
        client.call("review/undo", {"id": "0-0"})
        client.call("labels", [*ROWS[30:40], label("0-1", "x"), ROWS[2] | {"text": "edited"}])
        client.call("labels", label("0-31", "x"))
        client.call("review/undo", {"id": "0-31"})
    calm = served()
    damage()
    cli("recover", "state")
    assert served() == calm
    damage()
    assert "--from-scratch" in cli("recover", "state", code=2).stderr
    rebuild()
    assert describe(load("state")).documents == 38


def test_recovering_repeats_a_sources_correction():
    run(ROWS, [])
    run([], [label("0-0", "corrected")])
    calm = served()
    damage()
    cli("recover", "job.toml")
    assert served() == calm


def test_a_service_of_the_last_release_is_rebuilt_with_all_its_labels(here):
    shutil.copytree(ROOT / "tests/fixtures/f005019/service", here, dirs_exist_ok=True)
    shutil.copytree("state", "calm")
    with service(model=BORN, state={"path": "calm"}, learning={"keep_days": 1e5}) as client:
        client.call("predict", records(20))
    rebuild()
    assert served() == digest(load("calm"))
    assert json.loads(cli("inspect", "state", "--json").stdout)["kept_labels"] == 12


def test_a_job_of_the_last_release_keeps_its_corrections_and_owns_up_to_what_expired(here):
    shutil.copytree(ROOT / "tests/fixtures/f005019/labels", here, dirs_exist_ok=True)
    assert "settings yet" in rebuild(code=2).stderr
    assert "Up to 1 labels" in rebuild(job="job.toml", code=1).stderr
    rebuild("--force", job="job.toml")
    fields = {"categories": ["plan"], "numbers": ["amount"]}
    with service(model=BORN, fields=fields, learning={"keep_documents": 1}) as client:
        client.call("predict", [document("early"), document("traffic")])
        exported = client.export()
    assert {each["id"]: each["label"] for each in exported} == dict.fromkeys(
        ["2", "6", "7", "early"], "b"
    )
    append("all.jsonl", [*exported, *read("in.jsonl")[2:]])
    flags = ["--type", "born", "--category", "plan", "--number", "amount"]
    cli("learn", "all.jsonl", "-m", "again", *flags)
    assert served() == digest(load("again"))


def test_a_kill_leaves_the_job_as_it_was():
    append("in.jsonl", ROWS[:30])
    tables = {"source": file("in.jsonl"), "sink": file("out.jsonl"), "state": {"path": "state"}}
    with service(**tables) as client:
        client.call("labels", ROWS[30:])
    Path("job.toml").write_text(toml(**tables, http={}, model=BORN))
    before = served()
    for moment in (["anywhere", "9000"], ["promotion", "3"], ["promotion", "16"]):
        command = [sys.executable, ROOT / "tests/runtime/doomed.py", *moment]
        done = subprocess.run([*command, "retrain", "--from-scratch"], capture_output=True)
        assert done.returncode == -signal.SIGKILL
        assert served() == before
    with service(**tables) as client:
        assert len(client.labels()) == 60
        assert not STATE.rebuild_path.exists()
    rebuild(job="job.toml")
    assert served() == digest_of(ROWS)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(1, 30))]
)
def test_whatever_happens_the_model_is_that_of_its_labels(seed):
    rng = random.Random(seed)
    tables = FOLLOWED | {"model": BORN, "learning": {"keep_documents": 8}}
    Path("in.jsonl").touch()
    rows = records(400, seed)
    truth = {}
    posted = []

    def act(client):
        choice = rng.randrange(6)
        if choice == 0:
            new = [rows.pop() for _ in range(3)]
            feed(client, new)
            truth.update({row["id"]: row for row in new})
            if rng.random() < 0.5:
                truth[new[0]["id"]] |= {"label": "mine"}
                client.call("labels", label(new[0]["id"], "mine"))
                posted.append(new[0]["id"])
        elif choice == 1:
            client.call("predict", [rows.pop() for _ in range(5)])
        elif choice == 2 or not posted:
            row = rows.pop()
            client.call("labels", row)
            truth[row["id"]] = row
            posted.append(row["id"])
        elif choice == 3:
            id_ = rng.choice(posted)
            client.call("review/undo", {"id": id_})
            truth.pop(id_, None)
        else:
            id_ = rng.choice(posted)
            truth[id_] = rows.pop() | {"id": id_}
            client.call("labels", truth[id_])

    for _ in range(4):
        with ExitStack() as running:
            client = running.enter_context(service(**tables))
            for _ in range(15):
                act(client)
            if rng.random() < 0.5:
                rebuild()
                act(client)
            if rng.random() < 0.5:
                kill_and_restore(running)
        ending = rng.randrange(3)
        if ending == 0 and posted:
            truth.pop(id_ := posted.pop(), None)
            cli("forget", "--id", id_, "state")
        rebuild()
        assert served() == digest_of(truth.values())
        if ending == 1:
            cli("rollback", "state")
            cli("retrain", "state")
            assert served() == digest_of(truth.values())
