"""What only a real device can show. `make test-gpu` runs these, and `DEVICE=cpu` tries them out."""

import pickle

import pytest
import torch

from streamborn import load, save
from tests.support import clouds, digest, stream, trained

INPUTS = {"words": (stream, {}), "vectors": (clouds, {"encoder": "given"})}


@pytest.fixture
def device(request):
    named = request.config.getoption("--device")
    if not (named or torch.cuda.is_available()):
        pytest.skip("needs a CUDA device")
    return named or "cuda"


@pytest.fixture(params=INPUTS)
def documents(request):
    make, options = INPUTS[request.param]
    return *make(600), options


def test_it_agrees_with_the_cpu_and_models_move_between_them(estimator, device, documents, here):
    X, y, options = documents
    models = {name: trained(estimator(device=name, **options), X, y) for name in ("cpu", device)}
    tensors = models[device]._learner.engine._parameters.tensors.values()
    assert {each.device.type for each in tensors} == {torch.device(device).type}
    expected = [pytest.approx(each, abs=2e-2) for each in models["cpu"].predict_proba_many(X[:50])]
    assert models[device].predict_proba_many(X[:50]) == expected
    for source, target in (("cpu", device), (device, "cpu")):
        save(models[source], "model")
        assert load("model", device=target).predict_proba_many(X[:50]) == expected


def test_a_resumed_model_is_the_same_to_the_bit(estimator, device, documents):
    X, y, options = documents
    half = trained(estimator(device=device, **options), X[:333], y[:333])
    resumed = trained(pickle.loads(pickle.dumps(half)), X[333:], y[333:])
    assert digest(resumed) == digest(trained(estimator(device=device, **options), X, y))


def test_eviction_class_edits_and_explanations_work_there(estimator, device, here):
    texts, labels = stream(600)
    torch.set_default_device(device)
    try:
        model = trained(estimator(device=device, max_features=300), texts, labels)
        model.merge_classes(["class 0", "class 1"], "both")
        save(model, "model")
    finally:
        torch.set_default_device(None)
    assert "both" in model.predict_proba_one(texts[-1])
    assert model.explain_one(texts[-1])
    assert model.top_features("both")
    assert digest(load("model", device=device)) == digest(model)
