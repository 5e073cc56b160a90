"""How well a model tells what it does not know, and finds new topics and wrong labels."""

import random
from collections import Counter
from functools import cache
from statistics import mean

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import streamborn
from benchmarks import corpora
from benchmarks.jobs import STREAMBORN, peak_megabytes_of
from benchmarks.timing import against, median_seconds
from streamborn import BornClassifier, HybridBornClassifier, SemanticBornClassifier
from tests.support import append

MODELS = {
    "born": BornClassifier,
    "hybrid": HybridBornClassifier,
    "semantic": SemanticBornClassifier,
}
SHARE = 0.05


@cache
def split(name):
    """Give a corpus's train and test files, or else four fifths of it and the rest."""
    files = corpora.files(name)
    if files[1:]:
        return corpora.read(files[0]), corpora.read(files[1])
    texts, labels = corpora.read(*files)
    cut = len(texts) * 4 // 5
    return (texts[:cut], labels[:cut]), (texts[cut:], labels[cut:])


def taught(type_, name="banking77", hidden=()):
    pairs = [pair for pair in zip(*split(name)[0], strict=True) if pair[1] not in hidden]
    model = MODELS[type_]()
    model.learn_many(*zip(*pairs, strict=True))
    return model


def unfamiliar(scratch):
    """Unknown texts for a model of banking77, in %"""
    texts, labels = split("banking77")[1]
    sms = corpora.read(*corpora.files("sms"))[0]
    hidden = set(sorted(set(labels))[1::4])
    is_known = [each not in hidden for each in labels]
    for type_, floor in (("born", 0), ("hybrid", 85), ("semantic", 89.5)):
        model = taught(type_)
        own = np.array(model.familiarity_many(texts))
        foreign = np.array(model.familiarity_many(sms))
        caught = 100 * np.mean(foreign <= np.quantile(own, SHARE))
        sure = 100 * mean(max(model.predict_proba_one(each).values()) > 0.9 for each in sms)
        auroc = 100 * roc_auc_score(is_known, taught(type_, hidden=hidden).familiarity_many(texts))
        yield {
            "type": type_,
            "sms caught (floor)": against(caught, 93, "{:.1f}"),
            "sms over 0.9 (limit)": against(sure, 2, "{:.1f}", at_most=True),
            "AUROC for a quarter of the classes (floor)": against(auroc, floor, "{:.1f}"),
            "known texts called unknown": f"{100 * np.mean(own <= SHARE):.1f}",
        }


def known(scratch):
    """Known texts that hybrid calls unknown at 0.05, in %; 3 to 7 is wanted"""
    for name in corpora.NAMES:
        texts, labels = split(name)[1]
        model = taught("hybrid", name)
        held_out = np.array(model.familiarity_many(texts))
        in_stream = []
        for text, label in zip(texts, labels, strict=True):
            in_stream.append(model.familiarity_one(text) <= SHARE)
            model.learn_one(text, label)
        yield {
            "corpus": name,
            "held out": f"{100 * np.mean(held_out <= SHARE):.1f}",
            "while it goes on learning": f"{100 * mean(in_stream):.1f}",
        }


def hidden_classes_found(type_, name, seed):
    """One is found if it makes up 70% of one of the ten largest groups."""
    texts, labels = split(name)[1]
    frequent = [label for label, count in sorted(Counter(labels).items()) if count >= 20]
    hidden = random.Random(seed).sample(frequent, 5)
    found = set()
    for group in streamborn.topics(taught(type_, name, hidden), texts)[:10]:
        [(label, count)] = Counter(labels[d] for d in group["ids"]).most_common(1)
        if label in hidden and count >= 0.7 * group["size"]:
            found.add(label)
    return len(found)


def new_topics(scratch):
    """Of five hidden classes, those among the ten largest topics; five draws"""
    for name in ("banking77", "r52"):
        for type_ in ("hybrid", "semantic"):
            counts = [hidden_classes_found(type_, name, seed) for seed in range(5)]
            floor = 3 if (name, type_) == ("banking77", "semantic") else 0
            average = against(mean(counts), floor, "{:.1f}")
            yield {"corpus": name, "type": type_, "draws": str(counts), "mean (floor)": average}


def most_similar_classes(texts, labels):
    """By the cosine between the classes' mean TF-IDF vectors."""
    names = sorted(set(labels))
    rows = TfidfVectorizer().fit_transform(texts)
    means = np.vstack([np.asarray(rows[np.equal(labels, name)].mean(0)) for name in names])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    nearest = (means @ means.T - np.eye(len(names))).argmax(1)
    return {name: names[k] for name, k in zip(names, nearest, strict=True)}


def changed_labels_found(texts, labels, other_than, seed):
    changed = set(random.Random(seed).sample(range(len(labels)), len(labels) // 10))
    noisy = [other_than(each) if d in changed else each for d, each in enumerate(labels)]
    found = streamborn.suspects(texts, noisy, limit=len(changed))
    return 100 * sum(each["id"] in changed for each in found) / len(changed)


def wrong_labels_in(name, floors):
    texts, labels = split(name)[0]
    names = sorted(set(labels))
    rng = random.Random(0)

    def any_other(label):
        return rng.choice([each for each in names if each != label])

    at_random, similar = (
        mean(changed_labels_found(texts, labels, other_than, seed) for seed in range(3))
        for other_than in (any_other, most_similar_classes(texts, labels).get)
    )
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=1000))
    contenders = {
        "own": lambda: streamborn.suspects(texts, labels),
        "peer": lambda: cross_val_predict(peer, texts, labels, cv=5, method="predict_proba"),
    }
    seconds = median_seconds(contenders, rounds=3, slow={"peer"})
    return {
        "corpus": name,
        "at random (floor)": against(at_random, floors[0], "{:.1f}"),
        "to a similar class (floor)": against(similar, floors[1], "{:.1f}"),
        "seconds; scikit-learn's": f"{seconds['own']:.1f}; {seconds['peer']:.1f}",
        "speed (floor)": against(seconds["peer"] / seconds["own"], 8, "{:.1f}×"),
    }


def wrong_labels(scratch):
    """Changed labels among the most suspected tenth, in %; means of three draws"""
    yield wrong_labels_in("banking77", floors=(92, 68))
    yield wrong_labels_in("r52", floors=(0, 0))


def search_memory(scratch):
    """Peak MB of topics and suspects, on banking77 and sms many times over"""
    texts, labels = split("banking77")[0]
    sms = corpora.read(*corpora.files("sms"))[0]
    streamborn.save(taught("hybrid"), scratch / "model")
    for times in (1, 10, 100):
        own, foreign = scratch / f"own{times}.jsonl", scratch / f"foreign{times}.jsonl"
        for _ in range(times):
            append(own, [{"text": x, "label": y} for x, y in zip(texts, labels, strict=True)])
            append(foreign, [{"text": each} for each in sms])
        topics = peak_megabytes_of(STREAMBORN, "topics", foreign, "-m", scratch / "model")
        suspects = peak_megabytes_of(STREAMBORN, "suspects", own)
        yield {"times": str(times), "topics": f"{topics:.0f}", "suspects": f"{suspects:.0f}"}
