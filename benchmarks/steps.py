"""The estimators that learn in mini-batches on torch. torch is imported only when they run."""

import math
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks import corpora
from benchmarks.accuracy import evaluate
from benchmarks.timing import against, median_seconds
from streamborn import BornLayerClassifier, SphereLogisticRegression
from streamborn.estimators.stepping import epochs

BATCHES_AN_EPOCH = 128  # as in the Born paper
ESTIMATORS = {"born-layer": BornLayerClassifier, "sphere": SphereLogisticRegression}


def finished(function, device):
    """A GPU works on after a call has returned."""
    import torch

    torch.set_num_threads(1)

    def run():
        function()
        if device.startswith("cuda"):
            torch.cuda.synchronize(device)

    return run


def dense_epoch(layer, X, y, batch_size, device):
    """A torch module with torch's Adam. Its batches are ready-made, and on the device."""
    import torch

    names, numbers = np.unique(y, return_inverse=True)
    batches = []
    for start in range(0, len(y), batch_size):
        rows = X[start : start + batch_size].sqrt().astype(np.float32).tocoo()
        x = torch.sparse_coo_tensor(
            np.stack(rows.coords), rows.data, rows.shape, check_invariants=True
        )
        target = torch.eye(len(names))[numbers[start : start + batch_size]]
        batches.append((x.coalesce().to(device), target.to(device)))
    optimiser = torch.optim.Adam(layer.parameters())

    def run():
        for x, target in batches:
            optimiser.zero_grad()
            torch.nn.functional.l1_loss(layer(x), target).backward()
            optimiser.step()

    return run


def epoch(scratch, device):
    """An epoch of the plain Born Layer on the paper's 20ng features, against bornrule with Adam"""
    from bornrule.torch import Born

    X, y, _, _ = corpora.paper_features("20ng")
    batch_size = math.ceil(len(y) / BATCHES_AN_EPOCH)
    make = partial(BornLayerClassifier, batch_size=batch_size, loss="l1", device=device)
    contenders = {
        "bornrule": dense_epoch(
            Born(X.shape[1], len(set(y)), device=device), X, y, batch_size, device
        ),
        "learn_many on a new model": lambda: make().learn_many(X, y),
        "a further epoch": partial(next, epochs(make(), X, y)),
    }
    contenders = {name: finished(each, device) for name, each in contenders.items()}
    median_seconds(contenders, rounds=1)
    seconds = median_seconds(contenders, slow=["bornrule"])
    for name, taken in seconds.items():
        ratio = "" if name == "bornrule" else against(seconds["bornrule"] / taken, 4, "{:.1f}×")
        yield {f"on {device}": name, "seconds": f"{taken:.2f}", "ratio (target)": ratio}


def stepper(estimator, n_words, n_terms, device):
    """Give a pass over documents of 200 words. Those are evenly spread, so no row is cached."""
    random = np.random.default_rng(0)
    words = np.concatenate([random.permutation(n_words) for _ in range(n_terms // n_words)])
    bounds = np.arange(0, len(words) + 1, 200)
    X = sparse.csr_array((np.ones(len(words)), words, bounds), (len(bounds) - 1, n_words))
    passes = epochs(estimator(device=device), X, [d % 20 for d in range(X.shape[0])])
    next(passes)
    return finished(partial(next, passes), device)


def steps_of_a_pass(n_terms):
    return math.ceil(n_terms / 200 / 32)


def vocabulary(scratch, device):
    """A step with 100,000 words and with 1,000,000: 32 documents of 200 words, and 20 classes"""
    steps = steps_of_a_pass(10**6)
    for name, estimator in ESTIMATORS.items():
        passes = {n: stepper(estimator, n, 10**6, device) for n in (10**5, 10**6)}
        small, large = median_seconds(passes).values()
        yield {
            f"on {device}": name,
            "ms a step": f"{1000 * small / steps:.1f} and {1000 * large / steps:.1f}",
            "ratio (limit)": against(large / small, 1.5, "{:.2f}×", at_most=True),
        }


def streams(scratch, device):
    """Stream accuracy in %, with default settings"""
    for name in corpora.NAMES:
        results = evaluate(",".join(ESTIMATORS), *corpora.files(name), "--set", f"device={device}")
        row = {"corpus": name}
        for result in results:
            row[result["type"]] = f"{100 * result['accuracy']:.1f}"
            row[f"{result['type']} calibration error"] = f"{result['calibration_error']:.3f}"
            row[f"{result['type']} docs/s"] = f"{result['documents_per_second']:,.0f}"
        yield row
