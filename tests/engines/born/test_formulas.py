"""The kernels against dense statements of the same formulas, and against bornrule."""

import bornrule
import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamborn import BornClassifier, HybridBornClassifier
from streamborn.kernels.arithmetic import exp, maximum, take_logs
from tests.reference import DenseBorn, DenseHybrid

WORDS = 30
EXPONENTS = [(0.5, 1, 1), (1, 1, 0), (0.5, 0, 1), (0.25, 0.5, 2), (2, 1.5, 0.5)]
DENSE = {BornClassifier: DenseBorn, HybridBornClassifier: DenseHybrid}

seeds = st.integers(0, 2**32)


def arriving(seed, n=25, classes=9):
    """Yield word counts and a class. Later documents reach later words and classes."""
    rng, seen = np.random.default_rng(seed), 0
    for i in range(n):
        counts = rng.poisson(0.6, WORDS) * (np.arange(WORDS) < 6 + i)
        counts[rng.integers(6)] += 1
        k = int(rng.integers(min(seen + 1, classes)))
        seen = max(seen, k + 1)
        yield counts.astype(float), k


def as_dict(counts):
    return dict(enumerate(counts.tolist()))


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize(("a", "b", "h"), EXPONENTS)
@settings(max_examples=12)
@given(seeds)
def test_matches_bornrule_after_every_prefix(a, b, h, seed):
    model, entropy = BornClassifier(a, b, h), DenseBorn(WORDS, a=0, b=b)
    X, y = map(np.array, zip(*arriving(seed), strict=True))
    compared = 0
    for n in range(1, len(X) + 1):
        model.learn_one(as_dict(X[n - 1]), y[n - 1])
        entropy.learn(X[n - 1], y[n - 1])
        # Where every known word has an entropy weight near 0, bornrule gives zeros or NaN.
        queries = X[((X > 0) * entropy.weights()[:, 0]).max(1) > 1e-3]
        if len(queries):
            expected = bornrule.BornClassifier(a, b, h).fit(X[:n], y[:n]).predict_proba(queries)
            found = [list(row.values()) for row in model.predict_proba_many(queries)]
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6, equal_nan=False)
            compared += len(queries)
    assert compared > 300


@settings(max_examples=30)
@given(seeds, st.sampled_from(EXPONENTS), st.booleans(), st.sampled_from([0.5, 1, 3]))
def test_matches_the_dense_formulas(estimator, seed, exponents, idf, w):
    options = dict(zip("abh", exponents, strict=True), idf=idf)
    model, dense = estimator(**options), DENSE[estimator](WORDS, **options)
    for i, (counts, k) in enumerate(arriving(seed, n=40)):
        if i:
            found = list(model.predict_proba_one(as_dict(counts)).values())
            np.testing.assert_allclose(found, dense.predict(counts), atol=1e-6)
        model.learn_one(as_dict(counts), k, w)
        dense.learn(counts, k, w)


@settings(max_examples=12)
@given(
    seeds,
    st.sampled_from([(1, 1), (0, 1), (0.5, 0.25), (4, 2)]),
    st.sampled_from([2, 8, 9, 27]),
    st.sampled_from([1, 12]),
)
def test_rows_match_the_dense_formulas(estimator, seed, exponents, classes, burst):
    options = dict(zip("bh", exponents, strict=True), idf=True)
    model, dense = estimator(**options), DENSE[estimator](WORDS, **options)
    rng = np.random.default_rng(seed)
    for i in range(240):
        if i % burst == 0:
            k = int(rng.integers(min(dense.P.shape[1] + 1, classes)))
        counts = rng.poisson(2 / np.arange(1, WORDS + 1) ** 1.3).astype(float)
        counts[k % 4] += 1
        if i:
            found = list(model.predict_proba_one(as_dict(counts)).values())
            np.testing.assert_allclose(found, dense.predict(counts), atol=2e-5)
        model.learn_one(as_dict(counts), k)
        dense.learn(counts, k)
    words = model._learner.engine._counts.words
    assert 0 < np.count_nonzero(words["row"]) < np.count_nonzero(words["n_cells"])


def test_a_common_word_that_says_nothing_has_no_weight_at_all():
    model = BornClassifier(h=0.01)
    for label, w in [("a", 1), ("b", 3), ("c", 7)] * 20:
        model.learn_one({"the": 1, label: 1}, label, w)
    assert model._learner.engine._counts.words["row"][1]
    assert model.explain_one({"the": 1}) == []
    assert model.predict_proba_one({"the": 1})["c"] == pytest.approx(7 / 11)


def fitted(estimator, **options):
    model, dense = estimator(**options), DENSE[estimator](WORDS, **options)
    for counts, k in arriving(0, n=60):
        model.learn_one(as_dict(counts), k)
        dense.learn(counts, k)
    return model, dense, counts


def nonzero(weights):
    return pytest.approx({j: weight for j, weight in enumerate(weights) if weight}, abs=1e-6)


@pytest.mark.parametrize(("a", "b", "h"), EXPONENTS)
def test_born_explanations_are_its_weights(a, b, h):
    model, dense, counts = fitted(BornClassifier, a=a, b=b, h=h, idf=True)
    assert dict(model.top_features(1, WORDS)) == nonzero(dense.weights()[:, 1])
    assert dict(model.explain_one(as_dict(counts), 1)) == nonzero(dense.contributions(counts)[:, 1])


def test_hybrid_explanations_add_up_to_what_the_words_add_to_the_logit():
    model, dense, counts = fitted(HybridBornClassifier)
    k, (logs, s) = dense.predict(counts).argmax(), dense.inputs(counts)
    weights = [weight for _, weight in model.explain_one(as_dict(counts))]
    assert weights == sorted(weights, reverse=True)
    assert sum(weights) == pytest.approx(
        dense.tau * np.log(np.exp(logs[k]) / 0.01) + s @ dense.D[:, k]
    )


def test_the_logarithm_is_as_good_as_the_librarys():
    rng = np.random.default_rng(0)
    values = np.concatenate([10 ** rng.uniform(-300, 300, 9999), rng.uniform(0.5, 2, 9999), [1]])
    logs = values.copy()
    numba.njit(lambda array: take_logs(array))(logs)
    np.testing.assert_allclose(logs, np.log(values), rtol=1e-15, atol=0)


def test_the_exponential_is_as_good_as_the_librarys():
    values = np.append(np.random.default_rng(0).uniform(-708, 709, 9999), [0, -1e-9])
    compiled = numba.njit(lambda x: exp(x))
    np.testing.assert_allclose(list(map(compiled, values)), np.exp(values), rtol=1e-15, atol=0)
    assert compiled(-709.0) == compiled(-np.inf) == 0


_maximum = numba.njit(lambda values, least: maximum(values, least))


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=40))
def test_the_maximum_of_floats_of_any_sign(values):
    assert _maximum(np.array(values[1:], float), values[0]) == max(values)
