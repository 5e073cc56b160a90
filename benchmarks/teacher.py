"""Jobs that start from class names and a teacher. The teachers here are simulations."""

import random
import time
from statistics import mean

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import corpora
from benchmarks.jobs import Job
from benchmarks.timing import against
from tests.support import as_lines, read, toml
from tests.teachers import teacher_server

LAST = 3000
LIMITS = {"hybrid": (45, 30), "semantic": (25, 18)}  # % asked: in all, and in the last


def right_nine_times_in_ten(texts, labels):
    rng, names = random.Random(0), sorted(set(labels))
    return {
        text: rng.choice([each for each in names if each != label]) if rng.random() < 0.1 else label
        for text, label in zip(texts, labels, strict=True)
    }


def job_for(folder, texts, classes, type_, teacher):
    rows = [{"id": n, "text": text} for n, text in enumerate(texts)]
    tables = toml(model={"type": type_, "classes": sorted(set(classes))}, teacher=teacher)
    return Job(folder, as_lines(rows).encode(), tables)


def trial(folder, type_, texts, labels, replies, limits=(100, 100)):
    with teacher_server(replies.get) as server:
        job = job_for(folder, texts, labels, type_, server.table())
        job.run()
    asked = {body["id"] for _, body, _ in server.calls}
    lines = read(folder / "out/predictions.jsonl")
    right = 100 * mean(line["label"] == label for line, label in zip(lines, labels, strict=True))
    alone = 100 * mean(replies[text] == label for text, label in zip(texts, labels, strict=True))
    last = 100 * mean(n in asked for n in range(len(texts) - LAST, len(texts)))
    return {
        "type": type_,
        "right (the teacher alone)": against(right, alone, "{:.1f}"),
        "asked (limit)": against(100 * len(asked) / len(texts), limits[0], "{:.1f}", at_most=True),
        "in the last 3,000 (limit)": against(last, limits[1], "{:.1f}", at_most=True),
    }


def savings(scratch):
    """banking77 from no labels, with default settings, in %"""
    texts, labels = corpora.read(*corpora.files("banking77"))
    replies = right_nine_times_in_ten(texts, labels)
    for type_, limits in LIMITS.items():
        row = trial(scratch / type_, type_, texts, labels, replies, limits)
        yield {"teacher": "errs at random"} | row

    cut = len(texts) // 3
    svm = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5)), LinearSVC())
    svm.fit(texts[:cut], labels[:cut])
    replies = dict(zip(texts[cut:], svm.predict(texts[cut:]).tolist(), strict=True))
    for type_ in LIMITS:
        row = trial(scratch / f"{type_}-svm", type_, texts[cut:], labels[cut:], replies)
        yield {"teacher": "errs on the hard cases"} | row


def waiting(scratch):
    """The same with hybrid, start-up included, and a teacher that takes 200 ms and 16 at once"""
    texts, labels = corpora.read(*corpora.files("banking77"))
    replies = right_nine_times_in_ten(texts, labels)

    def slowly(text):
        time.sleep(0.2)
        return replies[text]

    with teacher_server(slowly) as server:
        job = job_for(scratch / "job", texts, labels, "hybrid", server.table(calls_at_once=16))
        started = time.perf_counter()
        job.run()
        seconds = time.perf_counter() - started
    least = len(server.calls) * 0.2 / 16
    yield {
        "calls": f"{len(server.calls):,}",
        "seconds": f"{seconds:.1f}",
        "against the least (limit)": against(seconds / least, 1.5, "{:.2f}×", at_most=True),
    }
