"""What the encoders share: where a model lies, what it is fed, and its fingerprint."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from streamborn._errors import StreambornError
from streamborn.plugins import Encoder

_CHARACTERS_A_TOKEN = 16  # far more than the mean, so that cutting a text first loses no token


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

    def _unavailable(self, error: Exception) -> StreambornError:
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        return StreambornError(
            f"cannot get the encoder {self.model!r}, which is no local folder: {cause}\n"
            "Its first use downloads it from Hugging Face. Check the name and the network, or copy "
            'its files from another machine and name their folder, as in encoder = "./folder".'
        )


def silence_requests() -> None:
    """Hugging Face's client would log each one."""
    for name in ("httpx", "httpx2", "sentence_transformers"):
        if not (logger := logging.getLogger(name)).level:
            logger.setLevel(logging.WARNING)
