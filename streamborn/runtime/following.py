"""`learning.follow`: takes up each model that becomes current in another job's state folder."""

import logging
import threading
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from streamborn._errors import StreambornError
from streamborn.runtime.job import Job
from streamborn.runtime.judge import Judge
from streamborn.storage.atomic import stamp
from streamborn.storage.learner import Learner
from streamborn.storage.shards import ShardFolder, has_shards
from streamborn.storage.state_folder import StateFolder, read_model_or_state
from streamborn.storage.versions import Versions

_LOOK_SECONDS = 0.5
_log = logging.getLogger(__name__)


class Following:
    """A thread loads the next model while the last one goes on answering."""

    def __init__(self, job: Job, learner: Learner, judge: Judge, opened: ExitStack) -> None:
        self._learner, self._judge, self._settings = learner, judge, job.model
        self._loaded: deque[tuple[Learner, Any, str]] = deque(maxlen=1)
        self._seen: object = None
        if job.learning.follow is None:
            return
        self._name, path = job.learning.follow, job.learning.follow.expanduser().absolute()
        self._look(path)
        if not self._loaded:
            _log.warning("There is no model at %s yet; watching for one.", self._name)
        closed = threading.Event()
        opened.callback(closed.set)
        threading.Thread(target=self._watch, args=(path, closed), daemon=True).start()

    def take_up(self) -> bool:
        """Change the learner, between two batches, if another is ready. Return whether it did."""
        if not self._loaded:
            return False
        learner, judge_state, which = self._loaded.pop()
        self._learner.become(learner)
        self._judge.take_window_from(judge_state)
        _log.info("Answering with %s of %s.", which, self._name)
        return True

    def _watch(self, path: Path, closed: threading.Event) -> None:
        last_failure = None
        while not closed.wait(_LOOK_SECONDS):
            try:
                self._look(path)
                last_failure = None
            except (StreambornError, OSError) as error:
                if str(error) != last_failure:
                    _log.warning("Keeping the present model: %s", last_failure := str(error))
                closed.wait(10 * _LOOK_SECONDS)

    def _look(self, path: Path) -> None:
        folder = StateFolder(path)
        if has_shards(path):
            files = ShardFolder(path).model_paths()
        else:
            files = [folder.model_path(folder.last().model_number) if path.is_dir() else path]
        found = [(file, stamp(file)) for file in files]
        if found == self._seen or found[0][1] is None:
            return
        version, judge_state = Versions(folder).current(), folder.last().judge
        learner = read_model_or_state(path).learner.adjusted(self._settings)
        which = f"version {version.number}" if version else "the current model"
        self._loaded.append((learner, judge_state, which))
        self._seen = found
