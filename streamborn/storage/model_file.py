"""The model file: safetensors arrays, and one JSON header that a checksum ties to them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from streamborn._errors import SettingsError, StreambornError
from streamborn.plugins import State
from streamborn.storage.atomic import write_atomically
from streamborn.storage.learner import Learner, choose_model, settings_of

FORMAT_VERSION = 1
_HEADER_KEY = "streamborn"


class ModelFileError(StreambornError, ValueError):
    """The file is damaged, is not a model, or is of a newer format."""


class ModelFile(NamedTuple):
    learner: Learner
    format_version: int


def write_model(path: Path, learner: Learner) -> None:
    state = learner.model.dump(learner.estimator)
    arrays = {name: np.asarray(array, order="C") for name, array in state.arrays.items()}
    settings = settings_of(learner.model).items()
    header = {
        "format_version": FORMAT_VERSION,
        "model": {key: value for key, value in settings if key not in learner.model.unsaved},
        "state": dict(state.json),
        "ranges": learner.ranges,
    }
    header = json.loads(json.dumps(header))  # checksum it as it will be read
    header["checksum"] = _checksum(header, arrays)
    write_atomically(path, safetensors.numpy.save(arrays, {_HEADER_KEY: json.dumps(header)}))


def read_model(path: Path) -> ModelFile:
    path.open("rb").close()  # for the usual errors, which safetensors would reword
    try:
        header, arrays = _read_checked(path)
        model = choose_model(header["model"])
        estimator = model.restore(State(arrays, header["state"]))
        return ModelFile(
            Learner(model, estimator, list(header["ranges"])), header["format_version"]
        )
    except ModelFileError:
        raise
    except SettingsError as error:
        raise ModelFileError(f"cannot load {path}: {error}") from None
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError) as error:
        raise ModelFileError(f"{path} is damaged, or is not a model file ({error})") from None


def _read_checked(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    with safetensors.safe_open(path, framework="np") as file:
        if _HEADER_KEY not in (metadata := file.metadata() or {}):
            raise ValueError("it has no streamborn header")
        header = dict(json.loads(metadata[_HEADER_KEY]))
        if header["format_version"] > FORMAT_VERSION:
            raise ModelFileError(
                f"{path} has format version {header['format_version']}, and this streamborn reads "
                f"up to version {FORMAT_VERSION}. Upgrade streamborn."
            )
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
