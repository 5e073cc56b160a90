"""Any model of the library sentence-transformers, on a GPU if there is one."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import Field

from streamborn._errors import SettingsError, require
from streamborn.encoders.files import EncoderFiles
from streamborn.encoders.pretrained import ModelName, PretrainedEncoder, prepare_libraries
from streamborn.kernels.arrays import Array
from streamborn.plugins import LoadedEncoder
from streamborn.plugins.options import Device

_GPU_BATCH = 128
_BATCHES_A_READ = 32
_VOCABULARIES = (
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
)


class SentenceTransformersEncoder(PretrainedEncoder):
    """A batch moves the last bits of its vectors, so on a CPU it takes one text a call."""

    model: ModelName = "sentence-transformers/all-MiniLM-L6-v2"
    device: Device = "auto"
    batch_size: int | None = Field(default=None, ge=1)

    def load(self) -> LoadedEncoder:
        prepare_libraries()
        require("sentence_transformers", "sentence-transformers", "this encoder")
        from streamborn.engines.torch.devices import choose_device, working_on

        device = choose_device(self.device)
        files = self._completed_files()
        network = _network(files, str(device))
        self._limit_tokens(network)
        size = self.batch_size or (_GPU_BATCH if device.type == "cuda" else 1)

        def encode(texts: Sequence[str]) -> Array:
            with working_on(device, "lower the encoder's batch_size"):
                prepared = list(map(self._prepared, texts))
                vectors: Array = network.encode(prepared, batch_size=size, show_progress_bar=False)
            return vectors

        weights = (each.cpu().float().numpy().tobytes() for each in network.state_dict().values())
        settled = {} if files.is_local else {"revision": files.revision}
        return LoadedEncoder(encode, self._fingerprint(weights), size * _BATCHES_A_READ, settled)

    def _completed_files(self) -> EncoderFiles:
        """Fetch the files that a broken download may lack, and that the library does without.

        It would then pool in another way, or know no word, and say nothing.
        """
        files = self._files(self.model)
        if not (files.is_local or "/" in self.model):  # the library looks among its own first
            own = self._files(f"sentence-transformers/{self.model}")
            files = own if own.find("modules.json") else files
        files.find("modules.json")
        if files.failure:
            raise files.unavailable(files.failure)
        has_vocabulary = any(map(files.find, _VOCABULARIES))
        files.find("tokenizer_config.json")
        if files.failure and not (has_vocabulary or _is_static(files)):
            raise files.unavailable(files.failure)
        return files

    def _limit_tokens(self, network: Any) -> None:
        if network.max_seq_length in (None, math.inf):  # a static model reads any length
            return
        network.max_seq_length = self.max_tokens
        try:
            network.encode(["word " * self.max_tokens], show_progress_bar=False)
        except (RuntimeError, IndexError, ValueError):
            raise SettingsError(
                f"model.encoder: {self.model!r} cannot read {self.max_tokens:,} tokens; lower "
                "max_tokens"
            ) from None


def _is_static(files: EncoderFiles) -> bool:
    modules = files.find("modules.json")
    return modules is not None and b"StaticEmbedding" in modules.read_bytes()


def _network(files: EncoderFiles, device: str) -> Any:
    """For a missing file, the library raises whatever its absence leads to."""
    from sentence_transformers import SentenceTransformer

    options: dict[str, Any] = {"device": device, "revision": files.revision}
    with suppress(Exception):
        return SentenceTransformer(files.model, local_files_only=True, **options)
    try:
        return SentenceTransformer(files.model, **options)
    except Exception as error:
        if files.is_local:
            raise SettingsError(f"cannot run the encoder {files.model}: {error}") from None
        raise files.unavailable(error) from None
