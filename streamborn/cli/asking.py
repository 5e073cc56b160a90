"""Has a state folder changed: by its running job, or else by this process."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from streamborn._errors import StreambornError

if TYPE_CHECKING:
    from streamborn.storage.requests import Answer
    from streamborn.storage.state_folder import StateFolder

_PATIENCE_SECONDS = 120


def ask(folder: "StateFolder", *content: Any, model: Mapping[str, Any] | None = None) -> "Answer":
    """The `content` is that of a `Request`, and `model` is the job's table of that name."""
    from streamborn.runtime.requests import serve_requests_of_stopped_job
    from streamborn.storage.requests import Request
    from streamborn.storage.state_folder import FolderInUse

    folder.refuse_shards()
    if not folder.last().model_number:
        raise StreambornError(f"the job has not run yet: {folder.path} has no checkpoint")
    request, deadline = Request.leave(folder.path, *content), time.monotonic() + _PATIENCE_SECONDS
    while not (answer := request.take_answer()):
        if time.monotonic() > deadline:
            raise StreambornError(
                "the running job has not taken a checkpoint yet. The request stands; run this "
                "again to see it confirmed."
            )
        with suppress(FolderInUse), folder.locked():
            serve_requests_of_stopped_job(folder, model or {})
        time.sleep(0.05)
    return answer
