"""The table of Guidotti and Ferrara, "Text Classification with Born's Rule", NeurIPS 2022."""

import math

import numpy as np

from benchmarks import corpora
from benchmarks.steps import BATCHES_AN_EPOCH
from streamborn import BornClassifier, BornLayerClassifier
from streamborn.estimators.stepping import epochs

CORPORA = ("20ng", "r8", "r52")
PAPER = {
    ("Classifier", 0): (87.3, 95.4, 88.0),
    ("Layer", 1): (84.6, 96.5, 87.9),
    ("Layer", 10): (86.2, 96.8, 92.6),
    ("Layer", 100): (87.1, 97.1, 92.7),
    ("Warm-started layer", 1): (86.9, 97.5, 91.8),
    ("Warm-started layer", 10): (87.4, 97.7, 95.2),
    ("Warm-started layer", 100): (87.4, 97.2, 94.4),
}


def accuracies(name, most_epochs=100):
    """Yield the test accuracy in % for each row of the table."""
    X, y, test, truth = corpora.paper_features(name)

    def accuracy(model):
        return 100 * np.mean(np.array(model.predict_many(test)) == truth)

    classifier = BornClassifier()
    classifier.learn_many(X, y)
    yield ("Classifier", 0), accuracy(classifier)
    options = {"batch_size": math.ceil(len(y) / BATCHES_AN_EPOCH), "init_scale": X.shape[1] ** -0.5}
    options["loss"] = "l1"
    layers = {
        "Layer": BornLayerClassifier(**options),
        "Warm-started layer": BornLayerClassifier.from_born(classifier, **options),
    }
    for kind, layer in layers.items():
        for epoch, _ in zip(range(1, most_epochs + 1), epochs(layer, X, y), strict=False):
            if (kind, epoch) in PAPER:
                yield (kind, epoch), accuracy(layer)


def table():
    ours = [dict(accuracies(name)) for name in CORPORA]
    for (kind, passes), figures in PAPER.items():
        cells = [f"{our[kind, passes]:.1f} ({its})" for our, its in zip(ours, figures, strict=True)]
        yield {"Model": kind, "Epochs": str(passes or ""), **dict(zip(CORPORA, cells, strict=True))}
