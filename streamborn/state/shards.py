"""The state folder of replicas: a file for each part of the source, and no lock or database.

A shard depends only on a prefix of its part. So whoever writes it last, it is right as far as it
goes, and a stale writer causes a replay at worst.
"""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from streamborn._errors import StreambornError
from streamborn.state.atomic import sync_folder, write_atomically
from streamborn.state.model_file import ModelFile, write_model
from streamborn.state.permissions import mode_for_writers, restrict

FORMAT_VERSION = 1

_MANIFEST = "replicas.json"
_OWN_FILES = (_MANIFEST, "base.safetensors", "shard-*", ".*.tmp", ".*.lock")
_ABANDONED_SECONDS = 3600


class ReplicaManifest(NamedTuple):
    """What the first replica settles for all of them."""

    fields: dict[str, Any]
    learns: bool
    start: Any  # the source's position, for parts that have no shard yet


def has_shards(path: Path) -> bool:
    return (path / _MANIFEST).exists()


class ShardFolder:
    """The files in the folder that replicas share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.base_path = path / "base.safetensors"

    def settle(self, manifest: ReplicaManifest, base: ModelFile) -> None:
        """Set the folder up, unless another replica gets there first."""
        self.path.mkdir(0o770, parents=True, exist_ok=True)
        sync_folder(self.path.resolve().parent)
        mode = mode_for_writers(self.path)
        write_model(self.base_path, base, replace=False, mode=mode)
        content = {"format_version": FORMAT_VERSION, **manifest._asdict()}
        write_atomically(
            self.path / _MANIFEST, json.dumps(content).encode(), replace=False, mode=mode
        )

    def manifest(self) -> ReplicaManifest:
        content = read_json(self.path / _MANIFEST, ["format_version"])
        version = content["format_version"]
        if version != FORMAT_VERSION:
            raise StreambornError(
                f"{self.path} has format version {version}, and this streamborn reads up to "
                f"version {FORMAT_VERSION}. Upgrade streamborn."
            )
        content = read_json(self.path / _MANIFEST, ReplicaManifest._fields)
        return ReplicaManifest(*(content[name] for name in ReplicaManifest._fields))

    def shard_path(self, part: str, learns: bool) -> Path:
        name = quote(part.replace(":", "-"), safe="")
        return self.path / f"shard-{name}.{'safetensors' if learns else 'json'}"

    def model_paths(self) -> list[Path]:
        return [self.base_path, *sorted(self.path.glob("shard-*.safetensors"))]

    def tidy(self) -> None:
        """Let only those read who may write, and delete what a killed replica left half written.

        A newer such file may be in use.
        """
        restrict(self.path, _OWN_FILES, mode_for_writers(self.path))
        for path in self.path.glob(".*.tmp"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()


def read_json(path: Path, keys: Any) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        return {key: content[key] for key in keys}
    except (ValueError, KeyError, TypeError):
        raise StreambornError(f"{path} is damaged") from None
