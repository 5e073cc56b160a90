"""`learning.follow`: takes up each model that becomes current in another job's state folder."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from streamborn._errors import StreambornError
from streamborn.models.loading import load_model
from streamborn.models.trained import TrainedModel
from streamborn.runtime.stores.resume import with_excerpts_as_wanted
from streamborn.settings.job import Job
from streamborn.state.atomic import stamp
from streamborn.state.folder import StateFolder
from streamborn.state.shards import ShardFolder, has_shards
from streamborn.state.versions import Versions

_Swap = Callable[[TrainedModel], object]
_RETRY_SECONDS = 5
_log = logging.getLogger(__name__)


class ModelWatcher:
    """Loads the next model, which another thread can do while the last one goes on answering."""

    def __init__(self, job: Job) -> None:
        self._name = job.learning.follow
        self._job = job
        self._path = Path(job.learning.follow or "").expanduser().absolute()
        self._seen: object = None
        self._last_failure = ""

    def swap_if_ready(self, swap: _Swap) -> None:
        """At the start of a job, where a model that cannot be loaded is an error."""
        task = self._load(swap)
        if task:
            task()
        else:
            _log.warning("There is no model at %s yet; watching for one.", self._name)

    def look(self, swap: _Swap) -> Callable[[], None] | None:
        """If there is a new model, load it, and give the task that swaps it in."""
        try:
            task = self._load(swap)
            self._last_failure = ""
            return task
        except (StreambornError, OSError) as error:
            if str(error) != self._last_failure:
                _log.warning("Keeping the present model: %s", error)
            self._last_failure = str(error)
            time.sleep(_RETRY_SECONDS)
            return None

    def _load(self, swap: _Swap) -> Callable[[], None] | None:
        path = self._path
        folder = StateFolder(path)
        if has_shards(path):
            files = ShardFolder(path).model_paths()
        else:
            files = [folder.model_path(folder.last().model_number) if path.is_dir() else path]
        found = [(file, stamp(file)) for file in files]
        if found == self._seen or found[0][1] is None:
            return None
        version = Versions(folder).current()
        model = load_model(path).adjusted(self._job.model)
        model = with_excerpts_as_wanted(self._job, model)
        self._seen = found
        model.make_ready()

        def task() -> None:
            swap(model)
            which = f"version {version.number}" if version else "the current model"
            _log.info("Answering with %s of %s.", which, self._name)

        return task
