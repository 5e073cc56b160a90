import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamborn import BornClassifier, load
from streamborn.labels import intake, joiner, retention
from streamborn.models.loading import load_model
from streamborn.plugins import StreambornError
from streamborn.state.folder import StateFolder
from tests.late_labels import survive_kills
from tests.runtime.support import document, file, label, run
from tests.support import append, describe, digest, parse, read, records, trained

pytestmark = pytest.mark.usefixtures("here")


def has_learned(*pairs):
    texts, labels = [f"about {id_}" for id_, _ in pairs], [name for _, name in pairs]
    return digest(load("state")) == digest(trained(BornClassifier(), texts, labels))


def test_r8_with_shuffled_and_corrected_labels_and_kills(daemon, real):
    rows = parse(real.content(*real.files("r8")).decode())
    sources = {role: file(f"{role}.jsonl", follow=True) for role in ("source", "labels")}
    survive_kills(daemon, rows, sources, lambda role, some: append(f"{role}.jsonl", some))


ids, names = st.integers(0, 4), st.sampled_from("abc")


@settings(max_examples=40)
@given(st.lists(st.tuples(st.lists(ids), st.lists(st.tuples(ids, names))), min_size=1, max_size=3))
def test_each_document_ends_with_its_last_label(here, runs):
    for path in here.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    arrived, last = set(), {}
    for documents, labels in runs:
        stats = run(map(document, documents), [label(str(id_), name) for id_, name in labels])
        arrived, last = arrived | set(documents), last | dict(labels)
    assert has_learned(*((id_, last[id_]) for id_ in arrived & last.keys()))
    assert stats.waiting_documents == len(arrived - last.keys())
    assert stats.waiting_labels == len(last.keys() - arrived)


def test_a_correction_replaces_and_a_repeat_changes_nothing():
    stats = run([document(1)], [label(1, "sales"), label(1, "billing"), label(1, "billing")])
    assert (stats.labelled, stats.corrected, stats.repeated) == (1, 1, 1)
    assert has_learned((1, "billing"))


@pytest.mark.parametrize("model", [{"type": "hybrid"}, {"type": "born", "half_life": 3}])
def test_a_correction_moves_the_counts_of_inexact_models_too(model):
    run([document(n, label="a") for n in range(30)] + [document(99, label="typo")], [], model=model)
    run([document(100, label="a")], [label(99, "b")], model=model)
    assert describe(load("state")).classes == {"a": 31, "b": 1}


def test_a_torch_model_only_learns_the_new_label():
    run([document(1)], [label(1, "a"), label(1, "b")], model={"type": "sphere"})
    assert describe(load("state")).classes == {"a": 1, "b": 1}


def test_a_correction_never_stops_a_job(caplog):
    model = {"type": "born", "max_classes": 2}
    run([document(n, label=name) for n, name in enumerate("aaba")], [], model=model)
    stats = run([], [label(0, "too many"), label(1, "b")], model=model)
    assert (stats.rejected, stats.corrected) == (1, 1)
    assert "max_classes" in read("rejects.jsonl")[0]["reason"]
    assert has_learned((0, "a"), (1, "b"), (2, "b"), (3, "a"))

    folder = StateFolder(Path("state"))  # now the model lacks a document that the ledger keeps
    classifier = load_model(folder.path)
    classifier.estimator.forget_one("about 0", "a")
    folder.replace_model(classifier.to_file())
    assert run([], [label(0, "b")], model=model).corrected == 1
    assert "Only adding the new label of '0'" in caplog.text


def test_live_accuracy_scores_the_prediction_that_was_sent():
    run([document(1, "red", label="a"), document(2, "red")], [])
    run([document(n, "red", label="b") for n in range(3, 20)] + [document(0, "x", label="a")], [])
    assert load("state").predict_one("red") == "b"
    stats = run([], [label(2, "b")])
    assert (stats.scored, stats.right) == (1, 0)


def test_bad_labels_are_rejected_with_their_reason():
    run([document(1)], [{"label": "a"}, {"id": 1}, label(1, ["a", "b"]), "[]", label(1, "a")])
    reasons = [line["reason"] for line in read("rejects.jsonl")]
    assert [
        word in why
        for word, why in zip(["'id'", "'label'", "a list", "object"], reasons, strict=True)
    ] == [True] * 4
    assert has_learned((1, "a"))


def test_inline_labels_are_all_learned_unless_deduped():
    run([document(1, label="a")] * 3, [])
    assert has_learned(*[(1, "a")] * 3)
    run([], [label(1, "b")])
    assert has_learned(*[(1, "b")] * 3)


def test_dedupe_learns_an_id_once_and_takes_a_changed_label_as_a_correction():
    options = {"learning": {"dedupe": True}}
    run(
        [document(1, label="a"), document(1, label="a"), document(2), document(2, label="a")],
        **options,
    )
    run([document(1, label="a"), document(2, label="b"), document(3, label="a")], **options)
    assert has_learned((1, "a"), (2, "b"), (3, "a"))
    run([], [label(3, "c")], **options)
    run([document(3, label="a")], [], **options)  # a replay must not undo the correction
    assert has_learned((1, "a"), (2, "b"), (3, "c"))
    assert len(read("out.jsonl")) == 8


def test_dedupe_within_a_limit_does_not_depend_on_batches(here):
    rows = [row | {"id": n * n % 23} for n, row in enumerate(records(300))]
    results = []
    for every in (7, 1000):
        state, sink = {"path": f"s{every}", "checkpoint_documents": every}, file(f"o{every}.jsonl")
        learning = {"dedupe": True, "keep_documents": 5}
        run(
            rows * (every == 7), state=state, sink=sink, learning=learning, model={"type": "hybrid"}
        )
        results.append((digest(load(f"s{every}")), read(f"o{every}.jsonl")))
    assert results[0] == results[1]


def test_what_passes_the_limit_in_number_expires_and_is_counted(caplog):
    options = {"learning": {"keep_documents": 3}}
    assert (
        run([document(0, label="a"), *map(document, range(1, 8))], [], **options).expired_documents
        == 4
    )
    stats = run([], [label(n, "b") for n in range(8)], **options)
    assert (stats.labelled, stats.waiting_labels, stats.expired_labels) == (3, 3, 2)
    assert caplog.text.count("have begun to expire") == 2


def test_what_passes_the_limit_in_age_expires_after_the_backlog_is_read(monkeypatch):
    run([document(1), document(2)], [label(9, "a")])
    later = SimpleNamespace(time=lambda: time.time() + 31 * 86_400)
    monkeypatch.setattr(intake, "time", later)
    monkeypatch.setattr(joiner, "time", later)
    monkeypatch.setattr(retention, "time", later)
    stats = run([document(3)], [label(1, "a")])
    assert (stats.labelled, stats.expired_documents, stats.expired_labels) == (1, 1, 1)


@pytest.mark.parametrize(("every", "times", "orphans"), [(10, 1, 0), (1, 3, 0), (1, 1, 250)])
def test_in_a_backlog_neither_source_outruns_the_other(every, times, orphans):
    labels = [label(f"orphan {n}", "a") for n in range(orphans)]
    labels += [label(n, "a") for n in range(0, 6000, every) for _ in range(times)]
    options = {
        "learning": {"keep_documents": 400},
        "state": {"path": "state", "checkpoint_documents": 50},
    }
    assert run(map(document, range(6000)), labels, **options).labelled == 6000 / every


def test_a_job_that_only_predicts_still_scores():
    stats = run([document(1)], [label(1, "a"), label(1, "b")], learning={"enabled": False})
    assert (stats.scored, describe(load("state")).documents) == (1, 0)


def test_a_misnamed_label_field_fails_the_job_and_loses_no_label():
    with pytest.raises(StreambornError, match=r"every record of \[labels\] was rejected"):
        run([document(1)], [{"id": 1, "queue": "a"}])
    run([], [], fields={"label": "queue"})
    assert has_learned((1, "a"))
