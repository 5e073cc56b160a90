import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import softmax

from streamborn import SphereLogisticRegression
from streamborn.engines.torch import sphere as optimiser
from streamborn.engines.torch.batch import upload
from streamborn.features.lexicon import Rows
from tests.support import stream, trained

WORDS, SIZE = 30, 4


def normals(model):
    words = np.arange(model._learner.engine.lexicon.n_known)
    return np.stack(
        [model._learner.engine.weights(words, k) for k in range(model._learner.engine.n_classes)]
    )


def dense_margin(x, u, margin):
    if margin == "ambient":
        return np.arcsin(x @ u), x / np.sqrt(1 - (x @ u) ** 2)
    side = 1 if x @ u >= 0 else -1
    lam = brentq(lambda lam: np.maximum(x - lam * side * u, 0) @ u, 0, 1e9, xtol=1e-14)
    y = np.maximum(x - lam * side * u, 0)
    d = np.arccos(np.linalg.norm(y))
    return side * d, lam * y / (np.sin(d) * np.cos(d))


def dense_step(U, accumulators, theta, X, y, margin):
    """Softmax over a normal for each class, also when there are only two."""
    gradient = np.zeros_like(U)
    for x, k in zip(X, y, strict=True):
        point = np.sqrt(x / x.sum())
        d, slopes = zip(*(dense_margin(point, u, margin) for u in U), strict=True)
        errors = softmax(theta * np.array(d)) - np.eye(len(U))[k]
        gradient += errors[:, None] * np.array(slopes) / len(X)
    gradient -= (gradient * U).sum(1, keepdims=True) * U
    accumulators += (gradient**2).sum(1)
    moved = U - 0.1 * gradient / np.sqrt(accumulators)[:, None]
    return moved / np.linalg.norm(moved, axis=1, keepdims=True)


@pytest.mark.parametrize("margin", ["exact", "ambient"])
@settings(max_examples=12)
@given(seed=st.integers(0, 1000), n_classes=st.integers(2, 4))
def test_the_sparse_step_equals_a_dense_one(margin, seed, n_classes):
    random = np.random.default_rng(seed)
    model = SphereLogisticRegression(batch_size=SIZE, lr=0.1, margin=margin, seed=seed)
    names = [f"{j:02}" for j in range(WORDS)]

    def learn(X, y):
        model.learn_many([dict(zip(names, x, strict=True)) for x in X], y)

    learn(0.1 + random.random((SIZE, WORDS)), np.arange(SIZE) % n_classes)
    parameters, U = model._learner.engine._parameters, normals(model)
    accumulators = np.resize(parameters["accumulators"].cpu(), n_classes) / (
        1 + 3 * (n_classes == 2)
    )
    for _ in range(8):
        X = random.random((SIZE, WORDS)) * (random.random((SIZE, WORDS)) < 0.15)
        X[:, random.integers(WORDS)] += 0.1
        y, theta = random.integers(n_classes, size=SIZE), 10 * parameters["log_theta"].exp().item()
        U = dense_step(U, accumulators, theta, X, y, margin)
        learn(X, y)
        assert normals(model) == pytest.approx(U, abs=2e-5)


@pytest.mark.parametrize("thousands", [10, pytest.param(100, marks=pytest.mark.exhaustive)])
def test_normals_keep_unit_length_through_many_steps(thousands):
    random, cpu = np.random.default_rng(0), torch.device("cpu")

    def batch(n_words):
        words = np.concatenate([random.choice(n_words, 3, replace=False) for _ in range(2)])
        rows = Rows(words, np.full(6, 3**-0.5), np.array([0, 3, 6]), np.zeros(2, bool))
        return upload(rows, cpu, random.integers(3, size=2), np.ones(2))

    parameters = SphereLogisticRegression(device="cpu", margin="ambient")._learner.engine._placed()
    parameters.reserve(200, 3)
    parameters.grow(batch(200), 200, 3)
    batches = [batch(200) for _ in range(1000)]
    with torch.inference_mode():
        for _ in range(thousands):
            for each in batches:
                parameters.step(each)
            lengths = [parameters.weights(torch.arange(200), k).norm().item() for k in range(3)]
            assert lengths == pytest.approx([1, 1, 1], abs=1e-5)


@pytest.mark.parametrize("lr", [0.5, 1000])
def test_normals_keep_unit_length_under_the_exact_margin_while_everything_grows(lr):
    model = trained(SphereLogisticRegression(batch_size=1, lr=lr), *stream(1500))
    assert np.linalg.norm(normals(model), axis=1) == pytest.approx(1, abs=1e-5)


def test_folding_the_scales_changes_nothing(monkeypatch):
    lazy = trained(SphereLogisticRegression(), *stream(320))
    monkeypatch.setattr(optimiser, "_SCALE_RANGE", 1.0001)
    eager = trained(SphereLogisticRegression(), *stream(320))
    assert normals(eager) == pytest.approx(normals(lazy), abs=1e-4)
    assert eager._learner.engine._parameters["scales"].log().abs().max() < 1e-3


def test_two_classes_share_a_normal_and_keep_it_when_a_third_arrives():
    model = SphereLogisticRegression(batch_size=2)
    model.learn_many(["card charged twice", "app crashed again"] * 10, ["billing", "bug"] * 10)
    assert model._learner.engine._parameters["normals"].shape[1] == 1
    before, grown = normals(model), copy.deepcopy(model)
    grown.learn_many(["card", "app"], ["account", "account"], w=1e-12)
    assert normals(grown)[:2] == pytest.approx(before, abs=1e-6)


def test_theta_flattens_when_labels_are_random():
    texts, labels = stream(2000)
    shuffled = np.random.default_rng(0).permutation(labels)
    clean, noisy = (trained(SphereLogisticRegression(), texts, y) for y in (labels, shuffled))
    assert noisy._learner.engine._parameters["log_theta"] < min(
        0, clean._learner.engine._parameters["log_theta"]
    )


def test_a_first_batch_of_one_word_is_no_dead_end():
    model = SphereLogisticRegression(batch_size=1)
    model.learn_many([{"a": 1}] + [{"b": 1}, {"a": 1}] * 30, [0] + [1, 0] * 30)
    assert model.predict_many([{"a": 1}, {"b": 1}]) == [0, 1]


def test_explanations_name_the_deciding_words():
    model = trained(SphereLogisticRegression(batch_size=2), ["red it", "blue it"] * 50, [0, 1] * 50)
    assert model.explain_one("blue and red", 1)[0][0] == "blue"
    assert model.explain_one("blue and red", 1)[-1][0] == "red"
    assert model.top_features(0, 1)[0][0].startswith("red")
