"""The experts' running sums, against their formulas on all the vectors at once."""

import numpy as np
import pytest
from scipy.special import softmax

from streamborn import SemanticBornClassifier
from streamborn.engines.dense import receipts
from streamborn.engines.dense.pool import Pool
from tests.support import clouds, trained

X, Y = clouds(120)
X /= np.linalg.norm(X, axis=1, keepdims=True)
K = np.array([list(dict.fromkeys(Y)).index(label) for label in Y])


def new(**options):
    return SemanticBornClassifier(encoder="given", encode_below=1, **options)


def experts_of(model):
    return model._learner.engine._experts


def discriminant(vectors, classes, weights, x):
    means = np.array(
        [np.average(vectors[classes == k], 0, weights[classes == k]) for k in range(4)]
    )
    offsets, length = vectors - means[classes], len(x)
    scatter = offsets.T @ (weights[:, None] * offsets)
    inverse = np.linalg.inv((scatter + 0.5 * np.eye(length)) / (weights.sum() + 0.5 * length))
    return softmax([-(x - mean) @ inverse @ (x - mean) / 4 for mean in means])


@pytest.mark.parametrize("half_life", [None, 30])
def test_the_means_and_the_memory_hold_what_was_learned_and_not_forgotten(half_life):
    model, given = new(half_life=half_life), np.linspace(0.5, 2, 120)
    model.learn_many(X, Y, given)
    for d in (5, 60, 119):
        model._learner.engine.forget(model._learner.featurizer.one(X[d]), K[d], given[d], 119 - d)
    kept = np.setdiff1d(range(120), [5, 60, 119])
    weights = (given * 0.5 ** (np.arange(120)[::-1] / (half_life or np.inf)))[kept]

    x, experts = (X[0] + X[1] + X[2]).astype(np.float32) / 2, experts_of(model)
    expected = discriminant(X[kept], K[kept], weights, x)
    assert experts.means.probabilities(x) == pytest.approx(expected, rel=1e-3)
    ratios = X[kept] @ x / (X[kept] @ x).max()
    sums = np.bincount(K[kept], weights * (ratios > 0.3) * ratios**16)
    by_memory = experts.memory.probabilities(experts.memory.vectors @ x, 4)
    assert by_memory == pytest.approx(sums / sums.sum(), rel=1e-3)


def test_the_pool_steps_against_the_gradient_of_the_log_loss():
    (pool := Pool()).grow(classes=4, length=12)
    opinions, x = np.log(softmax(X[:3, :4], 1)), X[3].astype(np.float32)
    slopes = softmax(opinions.mean(0)) - [0, 1, 0, 0]
    pool.step(opinions, x, pool.slopes(pool.logits(opinions, x), np.eye(4)[1], 1.0, last=0))
    steps, by_expert = slopes / np.sqrt(1 + slopes**2), opinions @ slopes
    assert pool.trust == pytest.approx(1 / 3 - 0.2 * by_expert / np.sqrt(1 + by_expert**2))
    assert pool.biases == pytest.approx(-0.2 * steps)
    assert pool.corrections == pytest.approx(-np.outer(steps, x), abs=1e-6)


def test_a_rare_class_stays_in_a_full_memory():
    model = trained(new(max_examples=20), [("the only one", -X[0])], ["rare"])
    model.learn_many(X, Y)
    assert len(experts_of(model).memory.keys) == 20
    assert model.nearest_one(-X[0], "rare") == [("the only one", pytest.approx(1))]
    assert model.nearest_one(X[119], Y[119], 1)[0][1] == pytest.approx(1)
    assert model.nearest_one(X[0], Y[0], 1)[0][1] < 0.99


def test_receipts_are_bounded_and_an_older_document_still_leaves_the_memory(monkeypatch):
    monkeypatch.setattr(receipts, "MOST_RECEIPTS", 50)
    experts = experts_of(model := trained(new(), X, Y))
    model.forget_one(X[0], Y[0])
    model.forget_one(X[119], Y[119])
    assert len(experts.receipts.keys) == 50
    assert (experts.means.weights.sum(), experts.memory.weights.sum()) == (119, 118)


def test_a_sorted_stream_takes_no_step_and_leans_on_the_words():
    order = np.argsort(K, kind="stable")
    model = trained(new(), X[order], [Y[d] for d in order])
    assert not experts_of(model).pool.corrections.any()
    assert experts_of(model).pool.trust[0] > 0.4
    assert np.mean(np.array(model.predict_many(X)) == Y) > 0.95
