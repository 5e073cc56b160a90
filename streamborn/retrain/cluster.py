"""Starts or reaches a Dask cluster, and waits for its results."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask
from distributed import Client, KilledWorker, LocalCluster, Security, get_worker

from streamborn._errors import StreambornError, require
from streamborn.settings.job import Retraining

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 120  # with no worker at all
_LOCAL_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,  # its sampling takes the GIL from the task
    "distributed.admin.tick.limit": "1h",  # compiling the kernels is no fault
}
_log = logging.getLogger(__name__)


class Cluster:
    """A Dask client that gives up if no worker is left."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._staffed_at = time.monotonic()

    def threads(self) -> int:
        """Count the tasks that can run at once. With none, wait for the first worker."""
        if not self._count_threads():
            _log.info("Waiting for a Dask worker.")
        while not (count := self._count_threads()):
            time.sleep(0.2)
        return count

    def submit(self, function: Callable[..., Any], *arguments: Any, priority: int = 0) -> Any:
        """Each task checks its worker's code, since a worker may join at any time."""
        task = partial(_with_same_code, _code_hash(), function, *arguments)
        return self.client.submit(task, key=f"{function.__name__}-{uuid4().hex}", priority=priority)

    def result(self, future: Any) -> Any:
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=1) if not future.done() else future.result()
            self._count_threads()

    def _count_threads(self) -> int:
        count = sum(self.client.nthreads().values())
        if count:
            self._staffed_at = time.monotonic()
        elif time.monotonic() - self._staffed_at > _PATIENCE_SECONDS:
            raise StreambornError("the Dask cluster has had no worker for two minutes")
        return int(count)


@cache
def _code_hash() -> str:
    """A version number would not tell two commits apart."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256("".join(path.read_text("utf-8") for path in paths).encode()).hexdigest()


def _with_same_code(code_hash: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if code_hash != _code_hash():
        raise StreambornError(
            f"the Dask worker {get_worker().address} has other code than this machine: install "
            "the same streamborn there as here"
        )
    return function(*arguments)


@contextmanager
def cluster_for(settings: Retraining) -> Iterator[Cluster]:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters comes as an error
    with ExitStack() as opened:
        address = settings.scheduler or _start_locally(settings.workers, opened)
        try:
            client = opened.enter_context(Client(address, timeout=_CONNECT_SECONDS))
        except (OSError, TypeError) as error:
            raise StreambornError(f"cannot reach the Dask scheduler: {error}") from None
        try:
            yield Cluster(client)
        except KilledWorker:
            raise StreambornError(
                "one task was lost with several Dask workers in a row. Do they lack memory?"
            ) from None
        except ModuleNotFoundError as error:
            raise StreambornError(
                f"the Dask cluster lacks {error.name}: install the same streamborn there as here"
            ) from None
        except Exception as error:
            if type(error).__module__.startswith(("distributed", "concurrent", "asyncio")):
                raise StreambornError(f"the Dask cluster failed: {error}") from None
            raise


def _start_locally(workers: int | None, opened: ExitStack) -> Any:
    """Any local account can reach its ports, so it takes only credentials that are made now."""
    require("cryptography", "dask", "retrain.workers")
    opened.enter_context(dask.config.set(_LOCAL_CONFIG))
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        protocol="tls://",
        security=Security.temporary(),
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
    return opened.enter_context(cluster)
