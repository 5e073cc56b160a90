"""Both models on dense, signed vectors."""

import numpy as np
import pytest
import torch

from streamborn import load, save
from streamborn.engines.torch.batch import upload, upload_dense
from streamborn.features.lexicon import Rows
from streamborn.plugins import RecordError
from tests.support import clouds, digest, tickets, trained


def test_a_dense_batch_multiplies_as_a_sparse_one():
    values = np.random.default_rng(0).normal(size=8)
    rows = Rows(np.tile(range(4), 2), values, np.array([0, 4, 4, 8]), np.zeros(3, bool))
    sparse, dense = (send(rows, torch.device("cpu")) for send in (upload, upload_dense))
    by_word, by_document = torch.arange(8.0).view(4, 2), torch.arange(6.0).view(3, 2)
    assert torch.allclose(dense.times(by_word), sparse.times(by_word))
    assert torch.allclose(dense.transposed_times(by_document), sparse.transposed_times(by_document))


def test_a_vector_and_its_opposite_are_told_apart(estimator):
    X = np.tile([[1.0, -2, 3], [-1, 2, -3]], (300, 1))
    model = trained(estimator(encoder="given", batch_size=4), X, ["a", "b"] * 300)
    assert model.predict_many(X[:2]) == ["a", "b"]


def test_saving_with_a_queue_changes_nothing(estimator, here):
    X, y = clouds(100)
    save(trained(estimator(encoder="given", device="cpu"), X[:45], y[:45]), "model")
    resumed = trained(load("model", device="cpu"), X[45:], y[45:])
    assert digest(resumed) == digest(trained(estimator(encoder="given", device="cpu"), X, y))


def test_texts_go_through_the_encoder(estimator):
    texts, labels = ([each[key] for each in tickets()] for key in ("text", "label"))
    model = trained(
        estimator(encoder="onnx", batch_size=8), ["", *texts[:200]], ["no", *labels[:200]]
    )
    assert np.mean(np.array(model.predict_many(texts[200:])) == labels[200:]) > 0.7
    assert "no" not in model.predict_proba_one(" ")
    with pytest.raises(RecordError, match="a document is a str"):
        model.learn_one({"word": 1}, "a")
