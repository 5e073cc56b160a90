"""Accuracy on public corpora, with default settings."""

import json

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.accuracy import held_out_by_order
from streamborn import BornClassifier, HybridBornClassifier, load
from streamborn.documents.cleaning import text_of_mail
from streamborn.plugins.markup import text_of_html
from tests.command_line import cli
from tests.documents.wrappings import PAGES, WRAPPINGS
from tests.runtime.support import run
from tests.support import JOB, digest, parse, read, trained

# Stream accuracy in % of born and hybrid, which no change may lower by more than 0.3.
STREAM_ACCURACY = {
    "20ng": (89.9, 91.0),
    "r8": (93.6, 96.5),
    "r52": (88.3, 93.2),
    "webkb": (87.8, 92.2),
    "banking77": (81.6, 83.3),
    "sms": (98.1, 98.4),
}
# From the slides of Guidotti and Ferrara, "Text Classification with Born's Rule", NeurIPS 2022.
TOP_WORDS = {
    "rec.sport.baseball": "Phillies Braves pitching Alomar Baseball Players Mets Sox Cubs baseball",
    "rec.sport.hockey": "NHL hockey Leafs team Devils ESPN Wings Pens playoffs playoff",
    "sci.crypt": "encryption Clipper clipper crypto NSA escrow key DES Amanda wiretap",
}


@pytest.mark.parametrize("name", STREAM_ACCURACY)
def test_stream_accuracy_and_calibration(real, name):
    done = cli("evaluate", *real.files(name), "--type", "born,hybrid", "--json")
    born, hybrid = json.loads(done.stdout)
    assert 100 * born["accuracy"] >= STREAM_ACCURACY[name][0] - 0.3
    assert 100 * hybrid["accuracy"] >= STREAM_ACCURACY[name][1] - 0.3
    assert hybrid["calibration_error"] <= 0.05


@pytest.mark.parametrize("name", ["20ng", "r52", "banking77"])
def test_a_sorted_stream_is_learned_nearly_as_well_and_is_no_drift(real, here, name):
    accuracy = held_out_by_order(name, seed=0)
    assert min(accuracy["sorted"], accuracy["runs of 50"]) >= accuracy["shuffled"] - 4
    rows = parse(real.content(*real.files(name)).decode())
    assert run(sorted(rows, key=lambda row: row["label"]), model={}).drifts == 0


def test_runs_of_letters_help_on_short_texts(real):
    done = cli("evaluate", *real.files("banking77"), "--set", "tokenizer=letters", "--json")
    assert json.loads(done.stdout)[0]["accuracy"] >= 0.854


def test_a_semantic_job_classifies_and_learns_the_banking_questions(real, here):
    rows = parse(real.content(*real.files("banking77")).decode())
    stats = run(rows, model={"type": "semantic"})
    assert stats.labelled == len(read("out.jsonl")) == 13_083
    assert stats.right / stats.scored >= 0.9


@pytest.mark.parametrize("wrap", WRAPPINGS)
def test_cleaning_gives_back_the_banking_questions(real, wrap):
    texts = real.read(real.files("banking77")[1])[0][::5]
    clean = text_of_html if wrap in PAGES else text_of_mail
    assert [text.split() for text in texts] == [clean(wrap(text)).split() for text in texts]


def test_several_topics_on_the_news(real):
    train, test = real.files("reuters")
    [result] = json.loads(cli("evaluate", train, "--test", test, "--multi-label", "--json").stdout)
    assert result["micro_f1"] >= 0.83
    assert result["macro_f1"] >= 0.34


def test_hold_out_accuracy(real):
    train, test = real.files("20ng")
    (hybrid,) = json.loads(cli("evaluate", train, "--test", test, "--json").stdout)
    assert hybrid["documents"] == 7532
    assert hybrid["accuracy"] >= 0.88


@pytest.mark.parametrize(("name", "right"), [("20ng", 6573), ("r8", 2089), ("r52", 2261)])
def test_reproduces_the_born_paper(real, name, right):
    train, test = (real.read(path, field="tokens") for path in real.files(f"paper-tokens/{name}"))
    vectorizer = TfidfVectorizer(analyzer=list).fit(train[0])
    words = vectorizer.get_feature_names_out()

    def documents(tokens, labels):
        for row, label in zip(vectorizer.transform(tokens), labels, strict=True):
            yield dict(zip(words[row.indices], row.data.tolist(), strict=True)), label

    model = BornClassifier()
    for x, y in documents(*train):
        model.learn_one(x, y)
    assert abs(sum(model.predict_one(x) == y for x, y in documents(*test)) - right) <= 1
    for label, expected in TOP_WORDS.items() if name == "20ng" else ():
        assert [word for word, _ in model.top_features(label, 10)] == expected.split()


def test_a_job_classifies_and_learns_the_newsgroups(real, here):
    files = real.files("20ng")
    (here / "in.jsonl").write_bytes(b"".join(path.read_bytes() for path in files))
    (here / "job.toml").write_text(JOB)
    assert "18,846 learned, 0 rejected" in cli("run", "job.toml").stderr
    assert len(read("out.jsonl")) == 18_846
    assert load("state")._learner.engine._counts.words["row"].any()
    assert digest(load("state")) == digest(trained(HybridBornClassifier(), *real.read(*files)))
