"""The models on torch on one device, against one CPU core. All its data is generated."""

import argparse
import math
from functools import partial

import numpy as np
import torch
from scipy import sparse

from benchmarks import steps
from benchmarks.timing import median_seconds
from streamborn import BornLayerClassifier
from streamborn.estimators.stepping import epochs
from streamborn.nn import BornLayer

CLASSES = 20
BATCH_SIZES = (32, 1024)
ROUNDS = 3


def words(documents, vocabulary):
    """Zipf's law, with a fifth of each document's 150 words moved to a part of its class's own."""
    random = np.random.default_rng(0)
    labels = random.permutation(documents) % CLASSES
    drawn = (vocabulary ** random.random((documents, 150))).astype(np.int64)
    drawn[:, :30] += labels[:, None] * (vocabulary // CLASSES)
    places = np.repeat(np.arange(documents), 150), drawn.ravel() % vocabulary
    table = sparse.coo_array((np.ones(drawn.size), places), (documents, vocabulary))
    return table.tocsr(), labels.tolist()


def vectors(documents):
    random = np.random.default_rng(0)
    labels = random.permutation(documents) % CLASSES
    means = random.normal(size=(CLASSES, 384))
    return means[labels] + 4 * random.normal(size=(documents, 384)), labels.tolist()


def stream_rows(device, documents):
    inputs = {
        "words": (words(documents, 10 * documents), {}),
        "vectors": (vectors(documents), {"encoder": "given"}),
    }
    for name, estimator in steps.ESTIMATORS.items():
        for kind, ((X, y), options) in inputs.items():
            for size in BATCH_SIZES:
                make = partial(estimator, batch_size=size, **options)

                def run(on, make=make, X=X, y=y):
                    return steps.finished(lambda: make(device=on).predict_learn_many(X, y), on)

                work = f"`{name}` on {kind}, in batches of {size:,}: documents a second"
                yield work, *_rates(documents, run, device)


def epoch_rows(device, documents):
    X, y = words(documents, 10 * documents)
    size = math.ceil(documents / steps.BATCHES_AN_EPOCH)

    def ours(on):
        model = BornLayerClassifier(batch_size=size, loss="l1", device=on)
        return steps.finished(partial(next, epochs(model, X, y)), on)

    def dense(on):
        layer = BornLayer(X.shape[1], CLASSES).to(on)
        return steps.finished(steps.dense_epoch(layer, X, y, size, on), on)

    yield "An epoch of the plain layer: documents a second", *_rates(documents, ours, device)
    yield "The same with `streamborn.nn` and dense Adam", *_rates(documents, dense, device)


def vocabulary_rows(device, most_words):
    for name, estimator in steps.ESTIMATORS.items():
        for n_words in (most_words // 10, most_words):
            run = partial(steps.stepper, estimator, n_words, most_words)
            work = f"`{name}` with {n_words:,} words: steps a second"
            yield work, *_rates(steps.steps_of_a_pass(most_words), run, device)


def _rates(count, make_work, device):
    contenders = {"device": make_work(device), "cpu": make_work("cpu")}
    median_seconds(contenders, rounds=1)
    seconds = median_seconds(contenders, ROUNDS)
    return count / seconds["device"], count / seconds["cpu"]


def main(device, documents):
    name = torch.cuda.get_device_name(device) if device.startswith("cuda") else "The CPU"
    print(f"torch {torch.__version__}, {documents:,} generated documents in {CLASSES} classes\n")
    print(f"| Work | {name} | One CPU core | Ratio |\n|---|---|---|---|")
    parts = [stream_rows(device, documents), epoch_rows(device, documents)]
    for part in [*parts, vocabulary_rows(device, 125 * documents)]:
        for work, there, on_cpu in part:
            print(f"| {work} | {there:,.0f} | {on_cpu:,.0f} | {there / on_cpu:.2f}× |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--documents", type=int, default=8000, help="a multiple of 16")
    main(**vars(parser.parse_args()))
