"""People in the loop: in which order they should label, and what their choice of labels hides."""

import random
import sqlite3
from contextlib import closing
from functools import partial
from statistics import fmean, median

from benchmarks import corpora
from streamborn.answers.classifier import Classifier
from streamborn.documents.answers import Answers, is_audited
from streamborn.documents.document import Document, Kind
from streamborn.labels.joiner import Joiner
from streamborn.labels.retention import Retention
from streamborn.models.settings import choose_model
from streamborn.models.trained import TrainedModel
from streamborn.serve.review.queue import ReviewQueue
from streamborn.state.checkpoint import ScorerState
from streamborn.state.ledger import Ledger

GOAL, EVERY, SEEDS = 0.8, 50, range(3)
TARGET, AUDIT, BATCH = 0.95, 0.1, 50


def joining(database, **answers):
    model = TrainedModel.new(choose_model({}))
    classifier = Classifier(model, Answers(**answers), saved=ScorerState())
    return Joiner(classifier, Ledger(database), Retention(True, True, 10**6, 30), 0)


def shuffled(files, seed):
    pairs = list(zip(*corpora.read(*files), strict=True))
    random.Random(seed).shuffle(pairs)
    return {f"{seed}-{n}": pair for n, pair in enumerate(pairs)}


def labels_needed(goal, by_queue, seed):
    """Label banking77's training set as `review` would, until its test set is at the goal."""
    train, test = corpora.files("banking77")
    documents, (texts, labels) = shuffled([train], seed), corpora.read(test)
    with closing(sqlite3.connect(":memory:")) as database:
        joiner = joining(database, audit=AUDIT)
        joiner.process(
            [Document(id_, text, None) for id_, (text, _) in documents.items()], Kind.DOCUMENT
        )
        queue = ReviewQueue(joiner, partial(joiner.process, kind=Kind.TRIAL))
        for done, id_ in enumerate(documents, 1):
            id_ = queue.next_for("").entry.id if by_queue else id_
            joiner.process([Document(id_, "", documents[id_][1])], Kind.LATE_LABEL)
            if done % EVERY == 0:
                guesses = joiner.classifier.model.estimator.predict_many(texts)
                if fmean(map(str.__eq__, labels, guesses)) >= goal:
                    break
    return done


def queue_order(scratch):
    """The labels that bring hybrid to 80% on banking77's test set; the median of three shuffles"""
    needed = [median(labels_needed(GOAL, by, seed) for seed in SEEDS) for by in (True, False)]
    yield {"in the queue's order": f"{needed[0]:,}", "in a random order": f"{needed[1]:,}"}


def biased_run(corpus, audit, seed=0):
    """People label what was unsure, wrong or audited. Give what the job reports, and the truth."""
    documents, lines = list(shuffled(corpora.files(corpus), seed).items()), []
    with closing(sqlite3.connect(":memory:")) as database:
        joiner = joining(database, target_precision=TARGET, audit=audit)
        for at in range(0, len(documents), BATCH):
            batch, feedback = documents[at : at + BATCH], []
            results = joiner.process(
                [Document(id_, text, None) for id_, (text, _) in batch], Kind.DOCUMENT
            )
            for (id_, (_, label)), result in zip(batch, results, strict=True):
                is_right, is_answer = result.prediction.label == label, not result.prediction.reason
                lines.append((is_right, is_answer))
                if not (is_right and is_answer) or is_audited(id_, audit):
                    feedback.append(Document(id_, "", label))
            joiner.process(feedback, Kind.LATE_LABEL)
    recent, late = lines[-1000:], lines[len(lines) // 4 :]
    truth = {"accuracy": fmean(r for r, _ in recent), "coverage": fmean(a for _, a in recent)}
    truth["precision"] = fmean([is_right for is_right, is_answer in late if is_answer] or [0])
    return joiner.classifier.stats.recent() | {"drifts": joiner.classifier.stats.drifts}, truth


def in_percent(share):
    return "absent" if share is None else f"{100 * share:.1f}"


def audit(scratch):
    """Biased feedback at a target precision of 95%, in %: reported (true), at the stream's end"""
    for corpus in ("banking77", "20ng", "r52", "webkb"):
        for share in (0, AUDIT):
            reported, truth = biased_run(corpus, share)
            yield {
                "corpus": corpus,
                "audit": str(share),
                **{
                    k: f"{in_percent(reported[k])} ({in_percent(truth[k])})"
                    for k in ("accuracy", "coverage")
                },
                "true precision": f"{100 * truth['precision']:.1f}",
                "drifts": str(reported["drifts"]),
            }
