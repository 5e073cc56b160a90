"""The model file: safetensors arrays, and one JSON header that a checksum ties to them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
from numpy.typing import NDArray

from streamborn._errors import SettingsError, StreambornError
from streamborn.plugins import State
from streamborn.state.atomic import Stamp, write_atomically

# Older formats only lack arrays: 2 the ids of `semantic`'s examples, and 1 also those for bursts.
FORMAT_VERSION = 3
_HEADER_KEY = "streamborn"


class ModelFileError(StreambornError, ValueError):
    """The file is damaged, is not a model, or is of a newer format."""


class ModelFile(NamedTuple):
    """A model file's content, not yet made into an estimator."""

    settings: dict[str, Any]  # the type and its options
    state: State
    provenance: dict[str, Any]  # the `ranges` and `fields` it learned from, and its `evidence`
    format_version: int = FORMAT_VERSION


def write_model(
    path: Path, file: ModelFile, replace: bool = True, mode: int | None = None
) -> Stamp | None:
    arrays = {name: np.asarray(array, order="C") for name, array in file.state.arrays.items()}
    header = {"format_version": FORMAT_VERSION, "model": file.settings}
    header |= {"state": dict(file.state.json), **file.provenance}
    header = json.loads(json.dumps(header))  # checksum it as it will be read
    header["checksum"] = _checksum(header, arrays)
    return write_atomically(path, *_parts(arrays, json.dumps(header)), replace=replace, mode=mode)


def _parts(arrays: Mapping[str, NDArray[Any]], header: str) -> list[bytes | memoryview]:
    """The library would first copy all arrays, and hold the interpreter's lock meanwhile."""
    table: dict[str, Any] = {"__metadata__": {_HEADER_KEY: header}}
    parts: list[memoryview] = []
    end = 0
    for name, array in sorted(arrays.items(), key=lambda pair: (-pair[1].itemsize, pair[0])):
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        offsets = [end, end + array.nbytes]
        end += array.nbytes
        table[name] = {"dtype": kind, "shape": array.shape, "data_offsets": offsets}
        parts.append(array.astype(array.dtype.newbyteorder("<"), copy=False).ravel().data)
    text = json.dumps(table, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little"), text, *parts]


def read_model(path: Path) -> ModelFile:
    path.open("rb").close()  # for the usual errors, which safetensors would reword
    with loading(path):
        header, arrays = _read_checked(path)
        ranges = list(header["ranges"])
        for each in ranges:
            if not (isinstance(each["type"], str) and {"start", "end"} <= set(each)):
                raise ValueError("its list of what it has read is incomplete")
        provenance = {"ranges": ranges} | {key: header.get(key) for key in ("fields", "evidence")}
        provenance |= {key: header[key] for key in ("version", "comma_lead") if header.get(key)}
        state = State(arrays, header["state"])
        return ModelFile(dict(header["model"]), state, provenance, header["format_version"])


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Blame the file for what goes wrong in making sense of it."""
    try:
        yield
    except ModelFileError:
        raise
    except SettingsError as error:
        raise ModelFileError(f"cannot load {path}: {error}") from None
    except (
        safetensors.SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        RecursionError,
    ) as error:
        raise ModelFileError(f"{path} is damaged, or is not a model file ({error})") from None


def refuse_newer(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise ModelFileError(
            f"{path} has format version {version}, and this streamborn reads up to version "
            f"{newest}. Upgrade streamborn."
        )


def _read_checked(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    with safetensors.safe_open(path, framework="np") as file:
        metadata = file.metadata() or {}
        if _HEADER_KEY not in metadata:
            raise ValueError("it has no streamborn header")
        header = dict(json.loads(metadata[_HEADER_KEY]))
        refuse_newer(path, header["format_version"], FORMAT_VERSION)
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if header.pop("checksum") != _checksum(header, arrays):
        raise ValueError("its checksum does not match")
    return header, arrays


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str:
    sha = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        sha.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        sha.update(array.data)
    return sha.hexdigest()
