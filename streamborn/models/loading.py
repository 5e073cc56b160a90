"""From a path to a model."""

import os
from pathlib import Path

from streamborn.models.merging import total_of_files
from streamborn.models.trained import TrainedModel
from streamborn.state.folder import StateFolder
from streamborn.state.model_file import ModelFile, read_model
from streamborn.state.shards import ShardFolder, has_shards


def load_model(path: Path) -> TrainedModel:
    """Read a model file, a state folder's current model, or the sum of a folder of shards."""
    if has_shards(path):
        file = _sum_of_shards(ShardFolder(path))
    elif path.is_dir():
        file = StateFolder(path).current_model()
    else:
        file = read_model(path)
    return TrainedModel.from_file(file, path)


def _sum_of_shards(folder: ShardFolder) -> ModelFile:
    files = {path: read_model(path) for path in folder.model_paths()}
    total = total_of_files(list(files.values()))
    total.provenance["fields"] = total.provenance["fields"] or folder.manifest().fields
    newest = max(files, key=os.path.getmtime)
    return total._replace(settings=files[newest].settings)
