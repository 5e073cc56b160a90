"""The estimators as River's users meet them."""

import pandas as pd
import pytest
from river import checks, ensemble, evaluate, feature_extraction, metrics

from streamborn import Tokenizer
from tests.support import digest, stream, tickets

TICKETS = [(each["text"], each["label"]) for each in tickets()]
TEXTS, LABELS = zip(*TICKETS, strict=True)


def test_passes_every_check(estimator):
    assert not estimator()._unit_test_skips()
    names = {check.__name__ for check in checks.yield_checks(estimator())}
    assert "check_learn_many_matches_learn_one" in names  # River drops it silently without pandas
    checks.check_estimator(estimator())


def test_the_tokenizer_passes_every_check():
    checks.check_estimator(Tokenizer())


@pytest.mark.parametrize(
    "build",
    [
        lambda make: make(),
        lambda make: feature_extraction.TFIDF() | make(),
        lambda make: feature_extraction.BagOfWords(ngram_range=(1, 2)) | make(),
        lambda make: ensemble.BaggingClassifier(make(), n_models=5, seed=1),
        lambda make: ensemble.ADWINBaggingClassifier(make(), n_models=5, seed=1),
        lambda make: ensemble.LeveragingBaggingClassifier(make(), n_models=3, seed=1),
        lambda make: ensemble.AdaBoostClassifier(make(), n_models=5, seed=1),
        lambda make: ensemble.VotingClassifier([make(), make(a=1), make(h=2)]),
    ],
)
def test_learns_under_progressive_validation(estimator, build):
    accuracy = evaluate.progressive_val_score(TICKETS, build(estimator), metrics.Accuracy())
    assert accuracy.get() > 0.5  # chance is 0.2


def test_takes_the_sparse_frames_of_a_batch_pipeline(estimator):
    pipeline = feature_extraction.TFIDF() | estimator()
    pipeline.learn_many(pd.Series(TEXTS[:200]), pd.Series(LABELS[:200]))
    guesses = pipeline.predict_many(pd.Series(TEXTS[200:], index=range(200, len(TEXTS))))
    assert guesses.to_dict() == {i: pipeline.predict_one(TEXTS[i]) for i in range(200, len(TEXTS))}


def test_the_tokenizer_as_a_step_equals_plain_text(estimator):
    pipeline, plain = Tokenizer() | estimator(idf=True), estimator()
    for text, label in TICKETS:
        assert pipeline.predict_proba_one(text) == pytest.approx(plain.predict_proba_one(text))
        pipeline.learn_one(text, label)
        plain.learn_one(text, label)


@pytest.mark.parametrize("library", ["pandas", "polars", None])
@pytest.mark.parametrize("on", [None, "body"])
def test_the_tokenizer_works_on_batches_in_a_pipeline(estimator, library, on):
    texts, labels = stream(60)
    texts[7] = ""
    rows = [{"body": text} for text in texts] if on else texts
    X = rows
    if library:
        module = pytest.importorskip(library)
        X = module.DataFrame(rows) if on else module.Series(texts)
    batched, single = (Tokenizer(on=on) | estimator() for _ in range(2))
    batched.learn_many(X, labels)
    for row, label in zip(rows, labels, strict=True):
        single.learn_one(row, label)
    assert digest(batched[-1]) == digest(single[-1])
    assert list(batched.predict_many(X)) == list(map(single.predict_one, rows))
