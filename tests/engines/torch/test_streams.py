"""What the two estimators share: the queue, River's interface, saving and devices."""

import pickle
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from river import checks, feature_extraction
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from streamborn import load, save
from streamborn.engines.torch import devices, queue
from streamborn.estimators.stepping import epochs
from streamborn.models.settings import choose_model
from streamborn.plugins import RecordError, SettingsError, StreambornError
from tests.support import describe, digest, stream, trained


def test_passes_every_check_of_river(estimator):
    assert not estimator()._unit_test_skips()
    checks.check_estimator(estimator(device="cpu", batch_size=8))


@settings(max_examples=10)
@given(cuts=st.lists(st.integers(0, 90)), size=st.integers(1, 20))
def test_batches_give_what_a_loop_gives(estimator, cuts, size):
    texts, labels = stream(90)
    labels[5::7], texts[:30:10] = [None] * 13, ["", "???", "zorblat"]
    single, batched = (estimator(batch_size=size, device="cpu") for _ in range(2))
    expected, found = [], []
    for text, label in zip(texts, labels, strict=True):
        expected.append(single.predict_proba_one(text))
        if label is not None:
            single.learn_one(text, label)
    for start, stop in pairwise([0, *sorted(cuts), 90]):
        found += batched.predict_learn_many(texts[start:stop], labels[start:stop], proba=True)
    assert digest(batched) == digest(single)
    assert found == [pytest.approx(each, abs=1e-6) for each in expected]


@pytest.mark.parametrize("stop", [0, 5, 32, 100])
def test_a_restart_changes_nothing(estimator, stop, tmp_path):
    texts, labels = stream(200)
    model = trained(estimator(device="cpu"), texts[:stop], labels[:stop])
    save(model, tmp_path / "model")
    for resumed in (load(tmp_path / "model", device="cpu"), pickle.loads(pickle.dumps(model))):
        resumed.learn_many(texts[stop:], labels[stop:])
        assert digest(resumed) == digest(trained(estimator(device="cpu"), texts, labels))


def test_queued_documents_give_only_a_prior_until_they_are_stepped_on(estimator):
    model = estimator()
    assert (model.predict_one("a"), model.predict_proba_one("a"), model.explain_one("a")) == (
        None,
        {},
        [],
    )
    model.learn_many(["", "a", "b", "c"], ["never", True, 7, 7], w=[1, 2, 1, 5])
    assert model.predict_proba_one("a") == {True: 0.25, 7: 0.75}
    model.flush()
    assert (
        model.predict_proba_one("a") != model.predict_proba_one("unknown") == {True: 0.25, 7: 0.75}
    )
    assert describe(model).classes == {"true": 1, "7": 2}


def test_max_wait_steps_on_a_partial_batch(estimator, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(queue, "time", clock)
    model, patient = (trained(estimator(max_wait=wait), *stream(9)) for wait in (5, None))
    clock.monotonic = lambda: 4
    model.predict_one("w1")
    assert digest(model) == digest(patient)
    clock.monotonic = lambda: 5
    model.predict_one("w1")
    patient.predict_one("w1")
    assert (len(model._learner.engine._queue), len(patient._learner.engine._queue)) == (0, 9)


def test_predicting_and_bad_input_change_nothing(estimator):
    model = trained(estimator(max_classes=5), *stream(50))
    before = digest(model)
    model.predict_many(["zorblat quux", "w1"] * 50)
    with pytest.raises(RecordError, match="'bad' must be a finite"):
        model.learn_many([{"new": 1}] * 40 + [{"bad": -1}], ["class 0"] * 41)
    with pytest.raises(RecordError, match="max_classes"):
        model.learn_many(["new"] * 40, range(40))
    assert digest(model) == before


def test_extreme_values_and_weights_stay_finite(estimator):
    model = estimator(batch_size=2)
    X = [{"a": 1e308, "b": 1e308}, {"a": 5e-324}, {"b": 1e300, "c": 1e-300}, {"c": 1}] * 5
    model.learn_many(X, [0, 1, 2, 1] * 5, w=[1e8, 1e-300, 1, 1] * 5)
    assert all(np.isfinite(array).all() for array in model._learner.engine.snapshot().values())
    assert sum(model.predict_proba_one(X[0]).values()) == pytest.approx(1)


def test_works_on_frames_after_a_vectoriser(estimator):
    pipeline, texts = feature_extraction.TFIDF() | estimator(batch_size=4), ["red car", "blue sky"]
    pipeline.learn_many(pd.Series(texts * 40), pd.Series(["r", "b"] * 40))
    assert pipeline.predict_many(pd.Series(texts, index=[7, 3])).to_dict() == {7: "r", 3: "b"}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_torch_settings_change_nothing(estimator, mode):
    texts, labels = stream(128)
    with mode():
        model = trained(estimator(device="cpu"), texts[:64], labels[:64])
    torch.set_default_dtype(torch.float64)
    try:
        model.learn_many(texts[64:], labels[64:])
    finally:
        torch.set_default_dtype(torch.float32)
    assert digest(model) == digest(trained(estimator(device="cpu"), texts, labels))


@pytest.mark.parametrize(
    "name", ["queue_words", "queue_classes", "stepped_classes", "queue_lengths"]
)
def test_a_state_whose_parts_do_not_fit_is_refused(estimator, name):
    plugin = choose_model({"type": estimator._type})
    state = plugin.dump(trained(estimator(), *stream(40)))
    state.arrays[name][0] += 10**6
    with pytest.raises(ValueError, match="its "):
        plugin.restore(state)


class Transfers(TorchFunctionMode):
    """Lists the calls that are given a tensor on the CPU."""

    def __init__(self):
        super().__init__()
        self.calls = []
        self.functions = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        self.functions.add(function.__name__)
        if not all(tensor.is_meta for tensor in tensors):
            self.calls.append(function.__name__)
        return function(*args, **kwargs or {})


def test_a_step_makes_one_upload_and_leaves_nothing_on_the_cpu(estimator, monkeypatch):
    waits = []
    monkeypatch.setattr(devices, "any_of", waits.append)  # the meta device has no values
    monkeypatch.setattr(devices, "choose_device", lambda name: torch.device("meta"))
    texts, labels = stream(320)
    model = trained(estimator(), texts[:32], labels[:32])
    with Transfers() as transfers:
        model.learn_many(texts[32:], labels[32:])  # words and classes keep arriving
    assert transfers.calls == ["to"] * 9
    assert not {"index_add", "index_add_", "scatter_add_"} & transfers.functions  # not in order
    assert len(waits) <= 2 * 10  # a step has one for Newton's method, and one for the scales
    assert all(tensor.is_meta for tensor in model._learner.engine._parameters.tensors.values())


def test_a_missing_device_is_named(estimator):
    with pytest.raises(SettingsError, match="the device 'cuda:99' is missing"):
        estimator(device="cuda:99")
    with pytest.raises(SettingsError, match="device: must be"):
        estimator(device="gpu")


def test_a_model_from_another_device_loads(estimator, tmp_path, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(devices, "choose_device", lambda name: torch.device("cpu"))
        model = trained(estimator(device="cuda:99"), *stream(50))
    save(model, tmp_path / "model")
    for loaded in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (loaded.device, digest(loaded)) == ("auto", digest(model))


def test_running_out_of_memory_is_named_and_loses_nothing(estimator, monkeypatch):
    def refuse(*arguments):
        raise torch.OutOfMemoryError

    texts, labels = stream(64)
    model = trained(estimator(device="cpu"), texts[:63], labels[:63])
    with monkeypatch.context() as full:
        full.setattr(torch.Tensor, "new_empty", refuse)
        with pytest.raises(StreambornError, match="out of memory on the device cpu"):
            model.learn_one(texts[63], labels[63])
    model.predict_one("w1")
    model.flush()
    assert digest(model) == digest(trained(estimator(device="cpu"), texts, labels))


def test_another_default_device_changes_nothing(estimator, tmp_path):
    def saved_digest():
        model = trained(estimator(device="cpu", max_features=100), *stream(100))
        model.merge_classes(["class 0", "class 1"], "both")
        model.explain_one("w1")
        save(model, tmp_path / "model")
        return digest(load(tmp_path / "model", device="cpu"))

    expected = saved_digest()
    torch.set_default_device("meta")
    try:
        assert saved_digest() == expected
    finally:
        torch.set_default_device(None)


@pytest.mark.parametrize(("name", "least"), [("r8", 0.925), ("webkb", 0.875)])
def test_stream_accuracy(estimator, real, name, least):
    texts, labels = real.read(*real.files(name))
    assert np.mean(np.array(estimator().predict_learn_many(texts, labels)) == labels) >= least


def test_a_cap_bounds_the_words_and_survives_a_restart(estimator):
    texts, labels = stream(600)
    whole = trained(estimator(max_features=300, device="cpu"), texts, labels)
    half = trained(estimator(max_features=300, device="cpu"), texts[:333], labels[:333])
    assert digest(trained(pickle.loads(pickle.dumps(half)), texts[333:], labels[333:])) == digest(
        whole
    )
    whole.flush()
    assert describe(whole).features <= 300
    assert np.mean(np.array(whole.predict_many(texts[-100:])) == labels[-100:]) > 0.4


def test_epochs_go_on_under_a_cap(estimator):
    model = estimator(max_features=8, batch_size=1)
    passes = epochs(model, [f"own{n}" for n in range(40)], [0, 1] * 20)
    assert [next(passes), next(passes)] == [None, None]
    assert sum(model.predict_proba_one("own39").values()) == pytest.approx(1)
