"""The default encoder: a sentence model in ONNX, on the CPU and with no torch."""

import json
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from streamborn._errors import SettingsError, require
from streamborn.encoders.pretrained import ModelName, PretrainedEncoder, silence_requests
from streamborn.kernels.arrays import Array
from streamborn.kernels.threads import usable_cores
from streamborn.plugins import LoadedEncoder

_USUAL_FILES = (
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
)
_DOCUMENTS_A_THREAD = 64  # in a job's batch, which then takes a second or so
_MOST_THREADS = 8  # by default
_log = logging.getLogger(__name__)


class OnnxEncoder(PretrainedEncoder):
    """Runs one text a call, because quantisation would make a vector depend on its batch."""

    model: ModelName = "Xenova/all-MiniLM-L6-v2"
    file: str | None = None
    pooling: Literal["mean", "cls"] = "mean"
    threads: int | None = Field(default=None, ge=1, le=1024)

    def load(self) -> LoadedEncoder:
        for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
            require(module, "semantic", "the encoder 'onnx'")
        silence_requests()
        paths = (
            self._find(["tokenizer.json"]),
            self._find([self.file] if self.file else _USUAL_FILES),
        )
        try:
            tokenizer, session = self._tokenizer(paths[0]), _session(paths[1])
            vector_of = partial(self._vector_of, tokenizer, session)
            vector_of("word " * self.max_tokens)
        except Exception as error:  # both libraries raise nothing narrower
            raise SettingsError(f"cannot run the encoder {paths[1]}: {error}") from None
        threads = self.threads or min(usable_cores(), _MOST_THREADS)

        def encode(texts: Sequence[str]) -> Array:
            if min(threads, len(texts)) == 1:
                return np.array(list(map(vector_of, texts)))
            with ThreadPoolExecutor(threads, "streamborn-encoder") as pool:
                return np.array(list(pool.map(vector_of, texts)))

        fingerprint = self._fingerprint(_contents(paths), self.pooling)
        return LoadedEncoder(encode, fingerprint, _DOCUMENTS_A_THREAD * threads)

    def _vector_of(self, tokenizer: Any, session: Any, text: str) -> Array:
        ids = np.array([tokenizer.encode(self._prepared(text)).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        wanted = {each.name: inputs[each.name] for each in session.get_inputs()}
        tokens: Array = np.atleast_2d(session.run(None, wanted)[0][0])  # some have pooled already
        vector: Array = tokens.mean(0) if self.pooling == "mean" else tokens[0].copy()
        return vector

    def _tokenizer(self, path: Path) -> Any:
        from tokenizers import Tokenizer

        # The file's own settings are the one way to truncate that all versions have.
        cut = {"max_length": self.max_tokens, "strategy": "LongestFirst", "stride": 0}
        settings = json.loads(path.read_bytes())
        settings |= {"padding": None, "truncation": cut | {"direction": "Right"}}
        tokenizer: Any = Tokenizer.from_str(json.dumps(settings))
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from 1.0 on

    def _find(self, names: Sequence[str]) -> Path:
        """Give the first of these files that the model has. Once it is here, ask no server."""
        for name in names:
            folder = Path(self.model)
            if (path := folder / name if folder.is_dir() else self._fetch(name)) and path.is_file():
                return path
        raise SettingsError(f"the encoder {self.model!r} has no file {' or '.join(names)}")

    def _fetch(self, name: str) -> Path | None:
        import huggingface_hub as hub

        try:
            if known := hub.try_to_load_from_cache(self.model, name, revision=self.revision):
                return Path(known) if isinstance(known, str) else None  # or known to be missing
            _log.info("Downloading %s of the encoder %s, once.", name, self.model)
            return Path(hub.hf_hub_download(self.model, name, revision=self.revision))
        except hub.errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # those of its HTTP client come through too
            raise self._unavailable(error) from None


def _session(path: Path) -> Any:
    import onnxruntime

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
