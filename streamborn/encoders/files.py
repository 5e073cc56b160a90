"""The files of a pretrained model: in a folder, in Hugging Face's cache, or on its server."""

import logging
from collections.abc import Sequence
from pathlib import Path

from streamborn._errors import SettingsError, StreambornError

_log = logging.getLogger(__name__)


class EncoderFiles:
    """Asks the server only about files that the cache knows nothing of, and until that fails."""

    def __init__(self, model: str, revision: str | None) -> None:
        self.model = model
        self.is_local = Path(model).is_dir()
        self.revision = revision  # a commit, once a file was found, so that all are of the same
        self.failure: Exception | None = None  # of the server

    def first_of(self, names: Sequence[str]) -> tuple[str, Path]:
        """Give the first of these that the model has or, with no server, that is in the cache."""
        for name in names:
            path = self.find(name)
            if path:
                return name, path
        if self.failure:
            raise self.unavailable(self.failure)
        raise SettingsError(f"the encoder {self.model!r} has no file {' or '.join(names)}")

    def find(self, name: str) -> Path | None:
        path = Path(self.model, name) if self.is_local else self._fetch(name)
        if not (path and path.is_file()):
            return None
        if not self.is_local:  # the cache has a folder for each commit
            self.revision = path.parents[name.count("/")].name
        return path

    def _fetch(self, name: str) -> Path | None:
        import huggingface_hub as hub

        try:
            known = hub.try_to_load_from_cache(self.model, name, revision=self.revision)
            if known:
                return Path(known) if isinstance(known, str) else None  # or known to be missing
            if self.failure:
                return None
            _log.info("Downloading %s of the encoder %s, once.", name, self.model)
            return Path(hub.hf_hub_download(self.model, name, revision=self.revision))
        except hub.errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # those of its HTTP client come through too
            self.failure = error
            return None

    def unavailable(self, error: Exception) -> StreambornError:
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        return StreambornError(
            f"cannot get the encoder {self.model!r}, which is no local folder: {cause}\n"
            "Its first use downloads it from Hugging Face. Check the name and the network, or copy "
            'its files from another machine and name their folder, as in encoder = "./folder".'
        )
