import enum
import json
import os

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from river import feature_extraction

from streamborn import BornClassifier, HybridBornClassifier, load, save
from streamborn.models.settings import choose_model
from streamborn.plugins import StreambornError
from streamborn.state import model_file
from tests.support import digest, stream, trained


@pytest.fixture
def path(tmp_path):
    save(trained(HybridBornClassifier(), *stream(8)), tmp_path / "m.safetensors")
    return tmp_path / "m.safetensors"


def test_labels_and_options_come_back(estimator, path):
    labels = [True, 0, 2.5, "2.5", ("a", 1), 2**70, "\ud800"]
    model = estimator(a=1, idf=False, tokenizer={"type": "words", "max_token_bytes": 9})
    model.learn_many(["text"] * len(labels), labels)
    model.learn_many(["more"], pd.Series([True]))
    model.learn_one("more", np.bool_(True))
    save(model, str(path))
    loaded = load(path)
    assert type(loaded) is estimator
    assert loaded._plugin == model._plugin
    assert repr(list(loaded.predict_proba_one("text"))) == repr(labels)


def test_an_empty_model_comes_back(estimator, path):
    save(estimator(), path)
    assert load(path).predict_learn_many(["a", "a"], ["x", None]) == [None, "x"]


@settings(max_examples=200)
@given(st.data())
def test_damage_anywhere_is_refused_by_name(path, data):
    content, copy = bytearray(path.read_bytes()), path.with_name("copy")
    at = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[at:]
    else:
        content[at] ^= 1 << data.draw(st.integers(0, 7))
    copy.write_bytes(content)
    with pytest.raises(StreambornError, match=r"copy (is damaged|has format version)"):
        load(copy)


def test_a_foreign_safetensors_file_is_refused(path):
    safetensors.numpy.save_file({"weight": np.ones(2)}, path)
    with pytest.raises(StreambornError, match="no streamborn header"):
        load(path)


def test_a_newer_format_is_refused(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        save(BornClassifier(), path)
    with pytest.raises(StreambornError, match=r"format version 99.*Upgrade"):
        load(path)


@pytest.mark.parametrize("name", ["spelling_lengths", "word_cells", "cell_classes"])
def test_arrays_that_would_send_a_kernel_astray_are_refused(path, name):
    file = model_file.read_model(path)
    file.state.arrays[name][0] += 1000
    model_file.write_model(path, file)
    with pytest.raises(StreambornError, match="is damaged"):
        load(path)


def test_a_failed_save_leaves_the_old_file_and_no_litter(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = digest(load(path))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*m\.safetensors"):
        save(BornClassifier(), path)
    assert digest(load(path)) == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(path):
    path.chmod(0o600)
    path.with_name("link").symlink_to(path)
    save(BornClassifier(), path.with_name("link"))
    assert type(load(path)) is BornClassifier
    assert path.stat().st_mode & 0o777 == 0o600


def test_what_cannot_be_saved_says_why(path):
    with pytest.raises(TypeError, match="last step"):
        save(feature_extraction.TFIDF() | BornClassifier(), path)
    with pytest.raises(TypeError, match="cannot be saved"):
        save(trained(BornClassifier(), ["a"], list(enum.Enum("Queue", "BUG"))), path)


def test_the_header_is_plain_json(path):
    with safetensors.safe_open(path, "np") as file:
        header = json.loads(file.metadata()["streamborn"])
    assert set(header) == {"format_version", "model", "state", "ranges", "checksum"}


@pytest.mark.parametrize("kind", ["hybrid", "born-layer", "sphere"])
def test_a_valid_checksum_does_not_excuse_a_nan(tmp_path, kind):
    model = choose_model({"type": kind}).build()
    model.learn_many(*stream(300))
    save(model, tmp_path / "model")
    file = model_file.read_model(tmp_path / "model")
    floats = [k for k, each in file.state.arrays.items() if each.dtype.kind == "f" and each.size]
    assert floats
    for name in floats:
        arrays = {**file.state.arrays, name: np.full_like(file.state.arrays[name], np.nan)}
        model_file.write_model(
            tmp_path / "model", file._replace(state=file.state._replace(arrays=arrays))
        )
        with pytest.raises(ValueError, match="is damaged"):
            load(tmp_path / "model")
