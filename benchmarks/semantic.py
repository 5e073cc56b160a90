"""How often the semantic model is right, and what letters and cleaning do for the words."""

import random
from collections import Counter
from statistics import mean

from benchmarks import corpora
from benchmarks.accuracy import evaluate
from benchmarks.jobs import Job
from benchmarks.timing import against
from streamborn import HybridBornClassifier, SemanticBornClassifier, load
from streamborn.answers.scores import Scores
from streamborn.documents.cleaning import text_of_mail
from streamborn.estimators.base import learner_of
from streamborn.plugins import Prediction
from streamborn.plugins.markup import text_of_html
from tests.documents.wrappings import PAGES, WRAPPINGS
from tests.support import read

FLOORS = {  # in %: over the stream, and held out
    "20ng": (92.2, 89.5),
    "r8": (96.8, 97.8),
    "r52": (94.3, 95.2),
    "webkb": (93.1, None),
    "banking77": (90.0, 93.9),
    "sms": (98.6, None),
}
MOST_MEGABYTES = 700


def percent_right(model, texts, labels):
    return 100 * mean(map(str.__eq__, model.predict_many(texts), labels))


def accuracy(scratch):
    """semantic as a job from file to file, and held out; accuracy in %"""
    for name, (floor, held_out_floor) in FLOORS.items():
        files, scores = corpora.files(name), Scores(multi_label=False)
        job = Job(scratch / name, corpora.content(*files), 'model = { type = "semantic" }')
        peak, lines = job.peak_megabytes(), read(job.folder / "out/predictions.jsonl")
        for label, line in zip(corpora.read(*files)[1], lines, strict=True):
            scores.add(label, Prediction(line["label"], line["probability"] or 0.0))
        encoded = learner_of(load(job.folder / "out/state")).learned().arrays["receipts_issued"][0]
        held_out = evaluate("semantic", files[0], "--test", files[1]) if files[1:] else []
        [letters] = evaluate("hybrid", *files, "--set", "tokenizer=letters")
        error = scores.summary()["calibration_error"]
        yield {
            "corpus": name,
            "stream (floor)": against(100 * scores.accuracy(), floor, "{:.1f}"),
            "calibration error (limit)": against(error, 0.05, "{:.3f}", at_most=True),
            "hold-out (floor)": "".join(
                against(100 * each["accuracy"], held_out_floor, "{:.1f}") for each in held_out
            ),
            "encoded": f"{encoded / len(lines):.0%}",
            "peak MB (limit)": against(peak, MOST_MEGABYTES, "{:.0f}", at_most=True),
            "hybrid with letters": f"{100 * letters['accuracy']:.1f}",
        }


def few_examples(scratch):
    """Accuracy in % on banking77's test set, from names and few examples; means of three draws"""
    train, test = (corpora.read(path) for path in corpora.files("banking77"))

    def trial(estimator, count, seed):
        pairs, seen = (
            random.Random(seed).sample([*zip(*train, strict=True)], len(train[0])),
            Counter(),
        )
        model = estimator(classes=sorted(set(train[1])))
        for text, label in pairs:
            seen[label] += 1
            if seen[label] <= count:
                model.learn_one(text, label)
        return percent_right(model, *test)

    for count, floor in ((0, 60), (5, 78)):
        hybrid, semantic = (
            mean(trial(estimator, count, seed) for seed in range(3 if count else 1))
            for estimator in (HybridBornClassifier, SemanticBornClassifier)
        )
        row = {"examples a class": str(count), "hybrid": f"{hybrid:.1f}"}
        yield row | {"semantic (floor)": against(semantic, floor, "{:.1f}")}


def cleaning(scratch):
    """hybrid's accuracy in % on banking77's test set, in model-written wrappings"""
    train, (texts, labels) = (corpora.read(path) for path in corpora.files("banking77"))
    (model := HybridBornClassifier()).learn_many(*train)
    floor = percent_right(model, texts, labels) - 1.5
    for wrap in WRAPPINGS:
        wrapped, clean = list(map(wrap, texts)), text_of_html if wrap in PAGES else text_of_mail
        cleaned = percent_right(model, list(map(clean, wrapped)), labels)
        yield {
            "wrapping": wrap.__name__,
            "as it is": f"{percent_right(model, wrapped, labels):.1f}",
            "cleaned (floor)": against(cleaned, floor, "{:.1f}"),
        }
