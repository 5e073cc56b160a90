"""What the commands keep to themselves, refuse and own up to, with no option set."""

import json
from pathlib import Path

import pytest

from streamborn import SemanticBornClassifier, load, save
from streamborn.models.learner import EngineLearner
from tests.command_line import cli
from tests.runtime.support import run
from tests.serve.support import service
from tests.support import JOB, append, describe, parse, read, records

pytestmark = pytest.mark.usefixtures("here")
TICKETS = [
    {"id": "T-1", "text": "my card never came, Xyzzy", "label": "delivery"},
    {"id": "T-2", "text": "the rate is wrong", "label": "rates"},
]
ASKED = "still waiting for my card"


@pytest.mark.parametrize(
    "command",
    [
        "run job.toml",
        "retrain job.toml",
        "learn in.jsonl -m m",
        "predict in.jsonl -m m",
        "evaluate in.jsonl",
    ],
)
def test_the_log_has_only_a_rejects_origin_and_reason(command):
    append("good.jsonl", records(3))
    cli("learn", "good.jsonl", "-m", "m")
    append("in.jsonl", [*records(3, seed=1), {"text": {}, "card": "4111-1111"}, '{"card": "4111-'])
    Path("job.toml").write_text(JOB)
    said = cli(*command.split()).stderr
    assert [list(each) for each in parse(said)] == [["origin", "reason"]] * 2
    assert "4111" not in said
    assert not Path("state/kept-rejects.jsonl").exists()


def examples(*flags):
    [line] = parse(cli("predict", "-m", "model", "--explain", *flags, input=ASKED).stdout)
    return [name for name, _ in line["examples"]]


def test_explanations_give_ids_and_a_model_file_quotes_nothing():
    append("in.jsonl", TICKETS)
    cli("learn", "in.jsonl", "-m", "model", "--type", "semantic")
    assert examples() == examples("--examples") == ["T-1"]
    assert b"came, Xyzzy" not in Path("model").read_bytes()


def test_a_model_with_excerpts_quotes_only_when_asked_to_and_can_drop_them():
    append("in.jsonl", TICKETS)
    cli("learn", "in.jsonl", "-m", "model", "--type", "semantic", "--set", "keep_excerpts=true")
    assert (examples(), examples("--examples")) == (["T-1"], [TICKETS[0]["text"]])
    cli("learn", "-m", "model", "--set", "keep_excerpts=false")
    assert b"came, Xyzzy" not in Path("model").read_bytes()


@pytest.mark.parametrize("quotes", [False, True])
def test_a_service_quotes_only_with_the_setting_whatever_model_it_starts_from(quotes):
    (model := SemanticBornClassifier()).learn_one("where is my card, Plugh", "delivery")
    save(model, "model")
    answers = {"explain": 3, "examples": quotes}
    with service(learning={"start_from": "model"}, answers=answers) as client:
        client.call("labels", TICKETS)
        found = {name for name, _ in client.call("predict", {"text": ASKED})["examples"]}
    assert found == ({"where is my card, Plugh", TICKETS[0]["text"]} if quotes else {"T-1"})
    assert load("state").keep_excerpts == quotes
    assert any(b"card, Plugh" in path.read_bytes() for path in Path("state").iterdir()) == quotes


def test_a_job_that_drops_its_excerpts_keeps_no_older_model_with_them():
    run(TICKETS, model={"type": "semantic"}, answers={"explain": 3, "examples": True})
    assert any(b"came, Xyzzy" in path.read_bytes() for path in Path("state").iterdir())
    run(model={"type": "semantic"})
    assert not any(b"came, Xyzzy" in path.read_bytes() for path in Path("state").iterdir())


def test_an_evaluation_shows_what_was_left_out():
    spam, ham = {"text": "win cash", "label": "spam"}, {"text": "lunch?", "label": "ham"}
    append("train.jsonl", [spam, ham, "[]"])
    bad = [{"body": "a", "label": "spam"}, {"text": {}, "label": "spam"}, "{"]
    append("test.jsonl", [spam, ham, *bad, {"body": "a", "label": "scam"}])
    command = ["evaluate", "train.jsonl", "--test", "test.jsonl", "--per-class"]
    [result] = json.loads(cli(*command, "--json").stdout)
    assert (result["documents"], result["rejected"], result["macro_f1"]) == (2, 4, 1)
    by_class = {name: each["rejected"] for name, each in result["classes"].items()}
    assert by_class == {"spam": 2, "ham": 0, "scam": 1}
    table = [line.split()[:3] for line in cli(*command, "--report", "r.html").stdout.splitlines()]
    assert table[:2] == [["type", "documents", "rejected"], ["hybrid", "2", "4"]]
    assert table[-3:] == [["spam", "1", "2"], ["ham", "1", "0"], ["scam", "0", "1"]]
    assert "<th>Rejected</th>" in Path("r.html").read_text()


def test_every_model_uses_the_columns_or_says_that_it_cannot():
    append("in.jsonl", [{"text": "hi there", "plan": k, "label": k} for k in "ab" * 30])
    flags = ["in.jsonl", "--category", "plan"]
    results = json.loads(cli("evaluate", *flags, "--type", "hybrid,naive-bayes", "--json").stdout)
    assert min(each["accuracy"] for each in results) > 0.9
    river = ["--type", "river", "--set", "factory=tests.labels.test_erasing:pipeline"]
    for command in (["evaluate"], ["learn", "-m", "model", "--set", "allow_pickle=true"]):
        assert "takes no categories" in cli(*command, *flags, *river, code=2).stderr


@pytest.mark.parametrize(
    "command", ["run job.toml", "retrain job.toml", "learn in.jsonl -m m", "evaluate in.jsonl"]
)
def test_a_label_that_is_unique_for_each_row_stops_it_early(command):
    append("in.jsonl", [{"text": "a word", "label": f"T-{n}"} for n in range(12_000)])
    Path("job.toml").write_text(JOB)
    [said] = cli(*command.split(), code=1).stderr.splitlines()
    assert "the label field 'label' has a new value in nearly every record" in said
    assert not Path("m").exists()


def test_a_restart_does_not_get_past_that():
    append("in.jsonl", [{"text": "a word", "label": f"T-{n}"} for n in range(12_000)])
    Path("job.toml").write_text(JOB + "checkpoint_documents = 500")
    for _ in range(2):
        cli("run", "job.toml", code=1)
        assert 500 <= len(describe(load("state")).classes) <= 2000


def test_so_many_classes_are_learned_if_max_classes_says_so():
    append("in.jsonl", [{"text": f"w{n}", "label": f"T-{n}"} for n in range(2100)])
    flags = ["--type", "born", "--set", "max_classes=3000"]
    assert "2,100 learned" in cli("learn", "in.jsonl", "-m", "model", *flags).stderr


def test_rejects_past_max_classes_are_not_tried_on_the_model_one_by_one(monkeypatch):
    calls, run_model = [], EngineLearner.run
    monkeypatch.setattr(EngineLearner, "run", lambda *a, **k: calls.append(1) or run_model(*a, **k))
    rows = [{"text": "a word", "label": f"T-{n}" if n % 2 else "a"} for n in range(2000)]
    stats = run(rows, model={"max_classes": 3})
    assert (stats.labelled, stats.rejected) == (1002, 998)
    assert len(calls) < 40
    assert "'T-5' would pass max_classes (3)" in read("rejects.jsonl")[0]["reason"]


@pytest.mark.parametrize("examples", [1, 5])
@pytest.mark.parametrize("command", [["evaluate"], ["learn", "-m", "model"]])
def test_declared_classes_draw_no_warning(command, examples):
    names = [f"intent_{n}" for n in range(77)]
    append("names.txt", names)
    append("in.jsonl", [{"text": f"about {k}", "label": k} for k in names * examples])
    assert "warning" not in cli(*command, "in.jsonl", "--classes", "names.txt").stderr
