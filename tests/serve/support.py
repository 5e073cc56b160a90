import http.client
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from streamborn.runtime.runner import run_job
from streamborn.runtime.status import Status
from streamborn.serve.server import serving
from streamborn.settings.job import job_from
from tests.support import eventually


class Client:
    def __init__(self, url):
        self.url, self.address = url, url.removeprefix("http://")

    def send(self, method, path, body=None, **headers):
        with closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def call(self, route, value=None, code=200, **headers):
        """Post a value as JSON, or bytes as they are. With neither, get."""
        body = value if value is None or isinstance(value, bytes) else json.dumps(value)
        status, text = self.send("GET" if body is None else "POST", f"/v1/{route}", body, **headers)
        assert status == code, text
        return json.loads(text)

    def export(self, query=""):
        return list(map(json.loads, self.send("GET", f"/v1/labels?{query}")[1].splitlines()))

    def result(self):
        lines = self.send("GET", "/v1/review/result?format=json")[1].splitlines()
        return list(map(json.loads, lines))

    def labels(self):
        return {each["id"]: each.get("label") or each["labels"] for each in self.export()}


def next_id(client, reviewer="one"):
    document = client.call("review/next", {"reviewer": reviewer})["document"]
    return document and document["id"]


def answer(client, id_, labels, by="Ana", has_seen=False, **more):
    if has_seen:
        shown = client.call(f"review/document?{urlencode({'id': id_})}")["document"]
        more["seen"] = {id_: shown["version"]}
    return client.call("review/answer", {"ids": [id_], "labels": labels, "by": by, **more})


@contextmanager
def service(http=(), **tables):
    """Run a job in a thread of this process, and give its client once its sources have ended."""
    defaults = {"state": {"path": "state"}, "http": {"port": 0, **dict(http)}}
    job, status, stop = job_from(defaults | tables), Status(), threading.Event()
    loops = []

    @contextmanager
    def server():
        with serving(job, status) as start_serving:
            yield lambda loop: (loops.append(loop), start_serving(loop))

    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_job, job, lambda *_: None, stop, status, server())
        try:
            eventually(lambda: (status.is_serving and not status.lag) or running.done())
            client = Client(status.url or "")
            client.status, client.loops = status, loops
            if not running.done():
                yield client
        finally:
            stop.set()
            running.result()


def kill_and_restore(running, paths=("state", "out.jsonl", "unsure.jsonl")):
    """End a service that is at rest, and leave its files as a kill would have.

    A real kill takes a new process, and so some seconds. Other tests do that.
    """
    paths = [path for path in map(Path, paths) if path.exists()]
    with TemporaryDirectory() as saved:
        eventually(lambda: _copy_if_at_rest(paths, Path(saved)))
        running.close()
        for path in paths:
            if path.is_dir():
                shutil.rmtree(path)
                shutil.move(Path(saved, path.name), path)
            else:  # in place, since a sink knows its file by the inode
                path.write_bytes(Path(saved, path.name).read_bytes())


def _copy_if_at_rest(paths, target):
    def stamps():
        files = [each for path in paths for each in [path, *path.rglob("*")]]
        return {each: (each.stat().st_mtime_ns, each.stat().st_size) for each in files}

    with suppress(OSError):  # a checkpoint may be under way
        before = stamps()
        for path in paths:
            shutil.rmtree(target / path.name, ignore_errors=True)
            (shutil.copytree if path.is_dir() else shutil.copy)(path, target / path.name)
        return stamps() == before
    return False
