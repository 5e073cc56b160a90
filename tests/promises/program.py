"""A user's program, written against commit 4ccbf67. Never edit it to make a test pass.

It runs in an empty folder, with `outside` on the path, and prints all that it saw as JSON. Only
`born` gives figures here, since a later release may improve what the other types learn.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

import streamborn
from streamborn import testing
from tests.promises.tickets import texts_and_labels, tickets

FIELDS = "--text subject --text body --label queue --id ticket"
JOB = """
fields = { text = ["subject", "body"], label = "queue", id = "ticket", fold_labels = true }
"""
FILE_JOB = """
source = { type = "file", path = "in.csv", encoding = "utf-8", copies = "read", follow = false }
labels = { type = "file", path = "labels.jsonl", codec = "json", max_record_bytes = 1000 }
sink = { type = "file", path = "out.jsonl" }
rejects = { type = "file", path = "rejects.jsonl" }
unsure = { type = "file", path = "unsure.jsonl" }
model = { type = "born", a = 0.5, b = 1, h = 1, idf = true, max_classes = 5, max_features = 0 }
learning = { enabled = true, dedupe = true, keep_documents = 500, keep_days = 2 }
answers = { target_precision = 0.9, explain = 2 }
state = { path = "state", checkpoint_seconds = 60, checkpoint_documents = 1000, replicas = false }
metrics = { host = "127.0.0.1", port = 0, stuck_seconds = 60 }
"""
PLUGIN_JOB = """
source = { type = "listed", path = "in.pairs", codec = "pairs" }
sink = { type = "journal", path = "journal", codec = "pairs" }
rejects = { type = "journal", path = "journal", codec = "pairs" }
model = { type = "overlap", tokenizer = { type = "stems", length = 8 } }
learning = { dedupe = true }
answers = { explain = 1 }
retrain = { validation = "in.csv", max_drop = 1, keep_versions = 3 }
state = { path = "plugin-state" }
"""
FOLLOWER = """
source = { type = "stdin" }
sink = { type = "stdout", codec = "text" }
learning = { follow = "state" }
state = { path = "follower-state" }
"""


def command(line, input=""):
    done = subprocess.run(
        [sys.executable, "-m", "streamborn", *line.split()],
        input=input,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def inspected(path):
    facts = json.loads(command(f"inspect {path} --json --words 2"))
    return [facts[key] for key in ("type", "documents", "classes", "features", "digest")]


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def in_python():
    texts, labels = texts_and_labels(0, 30)
    model = streamborn.BornClassifier(0.5, 1, 1, idf=True, tokenizer="words", max_classes=9)
    yield model.predict_learn_many(texts[:20], labels[:20], w=1.0)
    other = streamborn.BornClassifier(idf=True)
    other.learn_many(texts[20:], labels[20:])
    model.merge(other)
    model.learn_one(x={"note1": 2}, y=7, w=0.5)
    model.forget_one(texts[0], labels[0], w=1.0)
    streamborn.save(model=model, path="python.safetensors")
    model = streamborn.load(path="python.safetensors", h=2)
    yield model.predict_one(texts[1]), model.predict_many(texts[:3])
    yield list(model.predict_proba_one(texts[1]).items())
    yield model.explain_one(x=texts[1], y="bug")[:2], model.top_features(y="bug", n=1)
    yield streamborn.Tokenizer(tokenizer="stems", on="x").transform_one({"x": "Overcharged again"})
    source = {"type": "file", "path": "in.csv"}
    yield list(streamborn.iter_source(source, ["subject"], "queue", labelled_only=True))[:3]


def with_commands():
    [scores] = json.loads(
        command(
            f"evaluate in.csv {FIELDS} --type born --set h=2 --shuffle --delay 3 --per-class "
            "--target-precision 0.8 --fold-labels --encoding utf-8 --codec csv --delimiter , "
            "--max-record-bytes 999 --report report.html --json"
        )
    )
    yield scores | {"documents_per_second": scores["documents_per_second"] > 0}
    command(f"learn in.csv {FIELDS} -m one.safetensors --type born --set max_classes=9 --again")
    command(f"learn - {FIELDS} -m two.safetensors --type born", json.dumps(tickets(90, 95)))
    command("merge one.safetensors two.safetensors -o both.safetensors")
    command(f"forget - {FIELDS} -m both.safetensors", json.dumps(tickets(90, 92)))
    yield inspected("both.safetensors")
    yield lines(command("predict -m both.safetensors --explain", "bug1 today2\nunheard\n"))
    yield command("predict -m both.safetensors --format csv", "unheard\n")


def with_a_job():
    labels = [{"ticket": f"T{n}", "queue": "Returns"} for n in (3, 70)] + [{"ticket": "T4"}]
    Path("labels.jsonl").write_text("".join(json.dumps(each) + "\n" for each in labels))
    Path("job.toml").write_text(JOB + FILE_JOB)
    command("check job.toml")
    command("run job.toml --log-format json")
    for name in ("out", "unsure"):
        yield lines(Path(f"{name}.jsonl").read_text())[1::12]
    yield lines(Path("rejects.jsonl").read_text())
    command("forget --id T5 T6 job.toml --drop-checkpoints")
    yield inspected("job.toml")
    Path("follower.toml").write_text(JOB + FOLLOWER)
    yield command("run follower.toml", json.dumps(tickets(100, 103)))


def with_plugins():
    import outside_plugins

    codec, stems = outside_plugins.PairsCodec(), outside_plugins.Stems()

    def send(rows):
        with Path("in.pairs").open("ab") as file:
            file.writelines(codec.encode(row) + b"\n" for row in rows)

    send(tickets(0, 9))
    testing.check_codec(codec)
    testing.check_tokenizer(stems)
    testing.check_model(outside_plugins.OverlapModel(tokenizer=stems))
    testing.check_source(outside_plugins.ListSource(path="in.pairs", codec=codec), records=9, bad=0)
    testing.check_sink(
        outside_plugins.JournalSink(path="checked"),
        lambda: lines(Path("checked").read_text()),
        exactly_once=True,
    )
    Path("plugins.toml").write_text(JOB + PLUGIN_JOB)
    command("retrain plugins.toml")
    send([*tickets(9, 11), {"body": "x", "queue": "refused"}, tickets(2, 3)[0] | {"queue": "bug"}])
    command("run plugins.toml")
    yield Path("journal").read_text().splitlines(), Path("in.acknowledged").read_text()
    yield inspected("plugin-state")
    command("rollback plugins.toml --to 1 --force")
    command("retrain plugins.toml --skip")
    yield inspected("plugin-state")


if __name__ == "__main__":
    with Path("in.csv").open("w", newline="") as table:
        writer = csv.DictWriter(table, tickets(0, 1)[0])
        writer.writeheader()
        writer.writerows(tickets(0, 60))
    parts = (in_python, with_commands, with_a_job, with_plugins)
    print(json.dumps({part.__name__: list(part()) for part in parts}, indent=0))
