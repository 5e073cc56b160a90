import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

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

    def labels(self):
        lines = map(json.loads, self.send("GET", "/v1/labels")[1].splitlines())
        return {each["id"]: each.get("label") or each["labels"] for each in lines}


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
