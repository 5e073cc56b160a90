import os
import shutil
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

from streamborn import SemanticBornClassifier, load, save, testing
from streamborn.plugins import Encoder, LoadedEncoder, SettingsError
from streamborn.plugins.registry import resolve
from tests.command_line import cli, cli_process

TEXTS = ["my card never came", "still waiting for my card", "what is the exchange rate"]


@pytest.fixture
def folder(here):
    """A copy of the default encoder."""
    Path("copy").mkdir()
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy((default := resolve(Encoder, "onnx"))._files(default.model).find(name), "copy")
    return Path("copy")


def cosines(encoder):
    vectors = resolve(Encoder, encoder).load().encode(TEXTS)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors[1:] @ vectors[0]


def test_both_encoders_conform_and_agree():
    for name in ("onnx", "sentence-transformers"):
        testing.check_encoder(resolve(Encoder, name))
    near, far = cosines("onnx")
    assert near > far + 0.3
    assert cosines("sentence-transformers") == pytest.approx([near, far], abs=0.03)


def test_threads_change_no_bit():
    one, three = (resolve(Encoder, {"type": "onnx", "threads": n}).load() for n in (1, 3))
    assert one.fingerprint == three.fingerprint
    assert (one.encode(TEXTS) == three.encode(TEXTS)).all()


def test_an_encoder_that_depends_on_its_batch_fails_the_check():
    class Centred(Encoder):
        def load(self):
            return LoadedEncoder(
                lambda texts: np.array([[len(t), len(texts) * 99] for t in texts]), "x"
            )

    with pytest.raises(AssertionError, match="must not depend"):
        testing.check_encoder(Centred())


def test_a_model_takes_a_copy_of_its_encoder_and_refuses_other_weights(folder):
    save(SemanticBornClassifier(classes=["delivery", "rates"]), "model")
    assert load("model", encoder="./copy").predict_one(TEXTS[0]) == "delivery"

    weights = bytearray(
        (shutil.copytree(folder, Path("other")) / "model_quantized.onnx").read_bytes()
    )
    weights[len(weights) // 2] ^= 1
    Path("other/model_quantized.onnx").write_bytes(weights)
    for encoder in ("./other", {"max_tokens": 64}):
        with pytest.raises(SettingsError, match="not those that the model learned with"):
            load("model", encoder=encoder).predict_one(TEXTS[0])


def test_a_folder_that_is_no_encoder_is_named(folder):
    (folder / "model_quantized.onnx").write_text("a page of HTML")
    with pytest.raises(SettingsError, match="cannot run the encoder"):
        SemanticBornClassifier(encoder="./copy", classes=["a"])
    (folder / "tokenizer.json").unlink()
    with pytest.raises(SettingsError, match=r"has no file tokenizer\.json"):
        SemanticBornClassifier(encoder="./copy", classes=["a"])


def test_only_the_first_use_needs_the_network(here):
    Path("names.txt").write_text("delivery\nrates\n")
    command = ["learn", "--classes", "names.txt", "--type", "semantic", "-m"]
    cli(*command, "first")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        offline = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        assert "Downloading" not in cli_process(*command, "second", env=offline).stderr
        offline |= {"HF_HUB_CACHE": str(here / "empty"), "HF_HUB_OFFLINE": "1"}
        said = cli_process(*command, "third", env=offline, code=1).stderr
    assert "Check the name and the network" in said


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("onnx", "onnxruntime", "semantic"), (*["sentence-transformers"] * 3,)],
)
def test_a_missing_extra_is_named(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module.replace("-", "_"), None)
    with pytest.raises(SettingsError, match=rf"pip install '\.\[{extra}\]'"):
        resolve(Encoder, name).load()
