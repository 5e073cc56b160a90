"""The experiment of Lebanon and Lafferty, "Hyperplane Margin Classifiers on the Multinomial
Manifold", ICML 2004: accuracy against training-set size, on one-against-all tasks."""

from itertools import islice

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks import corpora
from streamborn import SphereLogisticRegression
from streamborn.estimators.stepping import epochs

TASKS = {
    "webkb": ("faculty", "course", "project", "student"),
    "reuters": ("earn", "acq", "money-fx", "grain", "crude", "trade", "interest", "ship"),
}
METHODS = ("Sphere", "Euclidean, L1", "Euclidean, L2")
SIZES = (25, 50, 100, 200, 400, 800)
SEEDS = range(5)
TEST_DOCUMENTS, EPOCHS, TABLE_SIZES = 2000, 30, (100, 400)


def experiment():
    """Give each task's accuracies in %, by seed, size and method."""
    accuracies = {}
    for corpus, topics in TASKS.items():
        field = "labels" if corpus == "reuters" else "label"
        texts, labels = corpora.read(*corpora.files(corpus), label=field)
        counts = CountVectorizer().fit_transform(texts).astype(float)
        for topic in topics:
            y = np.array([topic in each if field == "labels" else topic == each for each in labels])
            trials = [[trial(counts, y, size, seed) for size in SIZES] for seed in SEEDS]
            accuracies[f"{corpus}: {topic}"] = 100 * np.array(trials)
    return accuracies


def trial(counts, y, size, seed):
    random = np.random.default_rng(seed)
    test, rest = np.split(random.permutation(len(y)), [TEST_DOCUMENTS])
    while len(set(y[train := rest[:size]])) < 2:  # a small sample can miss a rare topic
        rest = random.permutation(rest)

    sphere = SphereLogisticRegression(seed=seed)
    list(islice(epochs(sphere, counts[train], y[train]), EPOCHS))
    guesses = [sphere.predict_many(counts[test])]
    used = np.unique(counts[train].indices)  # the other columns would get no weight
    for norm in ("l1", "l2"):
        X, unseen = (normalize(counts[rows], norm)[:, used] for rows in (train, test))
        # The paper fits by maximum likelihood, so the penalty is next to nothing.
        peer = LogisticRegression(C=1e6, solver="liblinear", max_iter=1000, random_state=0)
        guesses.append(peer.fit(X, y[train]).predict(unseen))
    return [np.mean(y[test] == each) for each in guesses]


def table(accuracies):
    for task, found in accuracies.items():
        row = {"Task": task}
        for size in TABLE_SIZES:
            means = found[:, SIZES.index(size)].mean(0).round(1)
            for name, mean in zip(("Sphere", "L1", "L2"), means, strict=True):
                row[f"{name}, {size}"] = f"**{mean}**" if mean == means.max() else str(mean)
        yield row


def plot(accuracies, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 7.5), layout="constrained")
    for axes, (task, found) in zip(figure.subplots(3, 4).flat, accuracies.items(), strict=True):
        means, errors = found.mean(0).T, found.std(0, ddof=1).T / np.sqrt(len(SEEDS))
        for name, mean, error, style in zip(METHODS, means, errors, ("-", "--", ":"), strict=True):
            axes.errorbar(SIZES, mean, error, linestyle=style, label=name, capsize=2)
        axes.set(title=task, xscale="log")
        axes.set_xticks(SIZES, map(str, SIZES))
        axes.minorticks_off()
    figure.axes[0].legend()
    figure.supxlabel("Training documents")
    figure.supylabel("Accuracy, %")
    figure.savefig(path, dpi=80)
