"""The default encoder: a sentence model in ONNX, on the CPU and with no torch."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from mmap import ACCESS_READ, mmap
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import numpy as np
from pydantic import Field

from streamborn._errors import SettingsError, require
from streamborn.encoders.files import EncoderFiles
from streamborn.encoders.pretrained import ModelName, PretrainedEncoder, prepare_libraries
from streamborn.kernels.arrays import Array
from streamborn.kernels.threads import usable_cores
from streamborn.plugins import LoadedEncoder

_USUAL_FILES = (
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
)
_DEFAULT = "Xenova/all-MiniLM-L6-v2"
_POOLING_FILE = "1_Pooling/config.json"
_POOLINGS = {  # by the names that sentence-transformers has for them, now and formerly
    **dict.fromkeys(["mean", "mean_tokens", "mean_sqrt_len_tokens"], "mean"),
    **dict.fromkeys(["cls", "cls_token"], "cls"),
    **dict.fromkeys(["max", "max_tokens"], "max"),
    "lasttoken": "last",
}
_POOL: dict[str, Callable[[Array], Array]] = {
    "mean": lambda tokens: tokens.mean(0),
    "cls": lambda tokens: tokens[0].copy(),
    "max": lambda tokens: tokens.max(0),
    "last": lambda tokens: tokens[-1].copy(),
}
# How ONNX, which is Protobuf, spells the key "location" and the length of its value.
_EXTERNAL_WEIGHTS = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")
_DOCUMENTS_A_THREAD = 64  # in a job's batch, which then takes a second or so
_MOST_THREADS = 8  # by default
_log = logging.getLogger(__name__)


class OnnxEncoder(PretrainedEncoder):
    """Runs one text a call, because quantisation would make a vector depend on its batch."""

    model: ModelName = _DEFAULT
    file: str | None = None
    pooling: Literal["mean", "cls", "max", "last"] | None = None
    threads: int | None = Field(default=None, ge=1, le=1024)

    def load(self) -> LoadedEncoder:
        prepare_libraries()
        for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
            require(module, "semantic", "the encoder 'onnx'")
        files = self._files(self.model)
        _, tokenizer_path = files.first_of(["tokenizer.json"])
        pooling = self.pooling or _own_pooling(files)
        # A folder may hold the network without the subfolder that it has on the server.
        names = (
            list(dict.fromkeys([self.file, Path(self.file).name])) if self.file else _USUAL_FILES
        )
        name, network_path = files.first_of(names)
        for weights in _external_weights(network_path):
            files.first_of([PurePosixPath(name).with_name(weights).as_posix()])
        paths = tokenizer_path, network_path
        try:
            tokenizer = self._tokenizer(paths[0])
            session = _session(paths[1])
            vector_of = partial(self._vector_of, tokenizer, session, _POOL[pooling])
            vector_of("word " * self.max_tokens)
        except Exception as error:  # both libraries raise nothing narrower
            raise SettingsError(f"cannot run the encoder {paths[1]}: {error}") from None
        threads = self.threads or min(usable_cores(), _MOST_THREADS)

        def encode(texts: Sequence[str]) -> Array:
            if min(threads, len(texts)) == 1:
                return np.array(list(map(vector_of, texts)))
            with ThreadPoolExecutor(threads, "streamborn-encoder") as pool:
                return np.array(list(pool.map(vector_of, texts)))

        fingerprint = self._fingerprint(_contents(paths), pooling)
        settled: dict[str, Any] = {"pooling": pooling}
        if not files.is_local:
            settled |= {"revision": files.revision, "file": name}
        return LoadedEncoder(encode, fingerprint, _DOCUMENTS_A_THREAD * threads, settled)

    def _vector_of(
        self, tokenizer: Any, session: Any, pool: Callable[[Array], Array], text: str
    ) -> Array:
        ids = np.array([tokenizer.encode(self._prepared(text)).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        wanted = {each.name: inputs[each.name] for each in session.get_inputs()}
        tokens: Array = np.atleast_2d(session.run(None, wanted)[0][0])  # some have pooled already
        return pool(tokens)

    def _tokenizer(self, path: Path) -> Any:
        from tokenizers import Tokenizer

        # The file's own settings are the one way to truncate that all versions have.
        cut = {"max_length": self.max_tokens, "strategy": "LongestFirst", "stride": 0}
        settings = json.loads(path.read_bytes())
        settings |= {"padding": None, "truncation": cut | {"direction": "Right"}}
        tokenizer: Any = Tokenizer.from_str(json.dumps(settings))
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from 1.0 on


def _own_pooling(files: EncoderFiles) -> str:
    """Read how the model was trained to make one vector of its tokens'."""
    if files.model == _DEFAULT:
        return "mean"
    path = files.find(_POOLING_FILE)
    if not path:
        if files.failure:
            _log.warning("With no server to ask, the pooling of %s is taken as mean.", files.model)
        else:
            _log.info("%s names no pooling, so it is the mean, unless you set one.", files.model)
        return "mean"
    try:
        config = json.loads(path.read_bytes())
        older = [
            key.removeprefix("pooling_mode_") for key, is_on in config.items() if is_on is True
        ]
        modes = config.get("pooling_mode") or [each for each in older if each != "include_prompt"]
        [mode] = [modes] if isinstance(modes, str) else modes
        return _POOLINGS[mode]
    except (ValueError, KeyError, AttributeError):
        raise SettingsError(
            f"the encoder {files.model!r} has a pooling in {_POOLING_FILE} that 'onnx' cannot do. "
            "Use the type sentence-transformers, or set the encoder's `pooling`."
        ) from None


def _external_weights(network: Path) -> set[str]:
    """Name the files beside it in which a large network keeps its weights."""
    if not network.stat().st_size:
        return set()
    with network.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        spans = [(each.end(), ord(each[1])) for each in _EXTERNAL_WEIGHTS.finditer(content)]
        names = {
            content[start : start + length].decode(errors="replace") for start, length in spans
        }
    return {name for name in names if re.fullmatch(r"\w[\w.-]*", name)}


def _session(path: Path) -> Any:
    import onnxruntime

    if os.environ["ORT_DISABLE_TELEMETRY"] == "1":  # the caller may have imported it before
        onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # threads share out the texts
    options.log_severity_level = 4  # a failure is also raised
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _contents(paths: Sequence[Path]) -> Iterator[bytes]:
    """A large model keeps its weights in a second file."""
    for path in paths:
        for each in filter(Path.is_file, (Path(f"{path}{end}") for end in ("", "_data", ".data"))):
            with each.open("rb") as file:
                yield from iter(partial(file.read, 1 << 20), b"")
