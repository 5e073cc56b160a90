"""What the encoders share: where a model lies, what it is fed, and its fingerprint."""

import hashlib
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from streamborn.encoders.files import EncoderFiles
from streamborn.plugins import Encoder

_CHARACTERS_A_TOKEN = 16  # far more than the mean, so that cutting a text first loses no token
# Without the last, transformers asks Hugging Face to convert a model that has only pickled weights.
_NO_REPORTS = (
    "ORT_DISABLE_TELEMETRY",
    "HF_HUB_DISABLE_TELEMETRY",
    "DISABLE_SAFETENSORS_CONVERSION",
)
_PINNED_REVISIONS = {
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}


def _absolute_if_local(name: str) -> str:
    """A model file is also used from other folders."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.is_dir() else name


ModelName = Annotated[str, Field(min_length=1), AfterValidator(_absolute_if_local)]


class PretrainedEncoder(Encoder):
    """An encoder that is named as on Hugging Face, or by its folder."""

    model: ModelName
    revision: str | None = None
    max_tokens: int = Field(default=128, ge=8, le=8192)
    prefix: str = ""

    def _files(self, model: str) -> EncoderFiles:
        return EncoderFiles(model, self.revision or _PINNED_REVISIONS.get(model))

    def _prepared(self, text: str) -> str:
        """Cut a text to what the model can read of it, and leave no half of a surrogate pair."""
        most = self.max_tokens * _CHARACTERS_A_TOKEN
        words = text[: _CHARACTERS_A_TOKEN * most].split()
        return self.prefix + " ".join(words)[:most].encode(errors="replace").decode()

    def _fingerprint(self, contents: Iterable[bytes], *settings: object) -> str:
        sha = hashlib.sha256(repr([self.max_tokens, self.prefix, *settings]).encode())
        for content in contents:
            sha.update(content)
        return sha.hexdigest()


def prepare_libraries() -> None:
    """Call this before importing any of them, which is when they read the environment."""
    for variable in _NO_REPORTS:
        os.environ.setdefault(variable, "1")
    for name in ("httpx", "httpx2", "sentence_transformers"):  # they would log each request
        logger = logging.getLogger(name)
        if not logger.level:
            logger.setLevel(logging.WARNING)
