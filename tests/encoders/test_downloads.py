"""Encoders from a stand-in for Hugging Face's server, which has small made-up models."""

import hashlib
import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

from streamborn import SemanticBornClassifier, load, save
from streamborn.features.embedding import load_encoder
from streamborn.plugins import Encoder, SettingsError, StreambornError
from streamborn.plugins.registry import resolve
from tests.runtime.support import run
from tests.support import ROOT

WORDS = ["?", "late", "fee", "crash"]
NAME = "shop/encoder"


def weights(seed=0):
    return np.random.default_rng(seed).normal(size=(len(WORDS), 8)).astype(np.float32)


def tokenizer():
    made = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "?"))
    made.pre_tokenizer = pre_tokenizers.Whitespace()
    return made


def write_encoder(folder, seed=0, pooling=None, is_large=False):
    """Its network looks each word up in a table."""
    (folder / "onnx").mkdir(parents=True)
    tokenizer().save(str(folder / "tokenizer.json"))
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["tokens"])],
        "encoder",
        [helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, [1, None])],
        [helper.make_tensor_value_info("tokens", onnx.TensorProto.FLOAT, [1, None, 8])],
        [numpy_helper.from_array(weights(seed), "table")],
    )
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    external = {
        "save_as_external_data": is_large,
        "location": "model.onnx_data",
        "size_threshold": 0,
    }
    onnx.save(network, folder / "onnx/model.onnx", **external)
    if pooling:
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))


class Hub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Files)
        self.folder, self.main, self.asked = folder, "", []

    def commit(self, **options):
        self.main = hashlib.sha1(repr(options).encode()).hexdigest()
        write_encoder(self.folder / self.main, **options)


class Files(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        revision, _, name = self.path.partition("/resolve/")[2].partition("/")
        commit = self.server.main if revision == "main" else revision
        path = self.server.folder / commit / name
        content = path.read_bytes() if path.is_file() else b""
        self.send_response(200 if content else 404)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        if not content:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(here, monkeypatch):
    with Hub(here / "hub") as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        template = (
            f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        )
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(here / "cache"))
        load_encoder.cache_clear()
        yield server
        server.shutdown()
    load_encoder.cache_clear()


def as_on_a_new_machine():
    shutil.rmtree("cache")
    load_encoder.cache_clear()


def vector(text="late fee", **options):
    return resolve(Encoder, {"type": "onnx", "model": NAME} | options).load().encode([text])[0]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (None, weights()[1:3].mean(0)),
        (
            {
                "pooling_mode_cls_token": True,
                "pooling_mode_mean_tokens": False,
                "include_prompt": True,
            },
            weights()[1],
        ),
        ({"pooling_mode": "lasttoken"}, weights()[2]),
        ({"pooling_mode": "max"}, weights()[1:3].max(0)),
    ],
)
def test_the_pooling_is_the_models_own(hub, config, expected):
    hub.commit(pooling=config)
    assert vector() == pytest.approx(expected)
    assert vector(model=str(hub.folder / hub.main)) == pytest.approx(expected)
    assert vector(pooling="mean") == pytest.approx(weights()[1:3].mean(0))
    hub.asked.clear()
    vector()
    assert hub.asked == []


def test_a_pooling_that_it_cannot_do_is_refused(hub):
    hub.commit(pooling={"pooling_mode": "weightedmean"})
    with pytest.raises(SettingsError, match="cannot do"):
        vector()


def test_weights_in_a_file_of_their_own_are_downloaded_too(hub):
    hub.commit(is_large=True)
    assert vector() == pytest.approx(weights()[1:3].mean(0))


def test_with_no_server_it_takes_the_network_that_the_cache_has(hub, monkeypatch):
    hub.commit()
    for name in ("tokenizer.json", "onnx/model.onnx"):
        huggingface_hub.hf_hub_download(NAME, name)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert vector() == pytest.approx(weights()[1:3].mean(0))
    with pytest.raises(StreambornError, match="Check the name and the network"):
        vector(file="other.onnx")


def test_a_model_goes_on_with_the_revision_and_the_pooling_that_it_learned_with(hub):
    hub.commit(pooling={"pooling_mode": "cls"})
    model = SemanticBornClassifier(encoder=NAME, classes=["late fee", "crash"], encode_below=1)
    save(model, "model")
    pickled, expected = pickle.dumps(model), model.predict_proba_one("fee")
    settings = {"type": "semantic", "encoder": NAME, "classes": ["late fee", "crash"]}
    run([{"text": "fee", "label": "crash"}], model=settings)
    hub.commit(seed=1)
    for opened in (lambda: load("model"), lambda: pickle.loads(pickled)):
        as_on_a_new_machine()
        assert opened().predict_proba_one("fee") == expected
    as_on_a_new_machine()
    assert run([{"text": "late", "label": "crash"}], model=settings).labelled == 1


def test_the_default_is_pinned(hub):
    hub.commit()
    with pytest.raises(SettingsError):
        resolve(Encoder, "onnx").load()
    assert "/resolve/751bff37182d3f1213fa05d7196b954e230abad9/" in hub.asked[0]


def test_no_library_is_imported_before_its_reports_are_turned_off():
    program = """
import os, sys
def note(event, arguments):
    if event == "import" and arguments[0] in ("onnxruntime", "huggingface_hub"):
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), os.environ["HF_HUB_DISABLE_TELEMETRY"])
class Watcher:
    def find_spec(self, name, *others):
        note("import", [name])
sys.meta_path.insert(0, Watcher())
import streamborn
streamborn.SemanticBornClassifier(classes=["a"])
"""
    own = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    own["HF_HUB_DISABLE_TELEMETRY"] = "true"
    seen = subprocess.check_output([sys.executable, "-c", program], env=own, text=True)
    assert seen.splitlines() == ["1 true"] * 2


def transformer(**options):
    return resolve(Encoder, {"type": "sentence-transformers"} | options).load()


@pytest.mark.parametrize(
    "lost", [["modules.json", "tokenizer.json", "vocab.txt"], ["1_Pooling/config.json"]]
)
def test_a_broken_download_is_resumed(here, monkeypatch, lost):
    whole, name = transformer(), "models--sentence-transformers--all-MiniLM-L6-v2"
    shutil.copytree(Path(huggingface_hub.constants.HF_HUB_CACHE, name), here / name, symlinks=True)
    for path in lost:
        next((here / name).glob(f"snapshots/*/{path}")).unlink()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(here))
    assert (transformer().encode(["My card"]) == whole.encode(["My card"])).all()
    assert all(any((here / name).glob(f"snapshots/*/{path}")) for path in lost[:2])


def test_more_tokens_than_a_transformer_can_read_are_refused_at_the_start():
    with pytest.raises(SettingsError, match="cannot read 1,024 tokens"):
        transformer(max_tokens=1024)


def test_a_static_model_runs(here):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    SentenceTransformer(modules=[StaticEmbedding(tokenizer(), weights())]).save("static")
    [found] = transformer(model="./static").encode(["late fee"])
    assert found == pytest.approx(weights()[1:3].mean(0))


def test_the_image_takes_extras_and_has_a_cache_that_its_user_can_write(here):
    recipe = (ROOT / "docker/Dockerfile").read_text()
    assert 'install.sh /source /opt/streamborn "$EXTRAS"' in recipe.partition("ARG EXTRAS")[2]
    cache = recipe.partition("HF_HOME=")[2].split()[0]
    assert cache in recipe.partition("--owner streamborn")[2].splitlines()[0].split()
