"""`streamborn run` as an operator sees it: through signals, its log and its HTTP server."""

import re
import signal
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.command_line import STREAMBORN
from tests.serve.support import Client
from tests.support import eventually, toml


class Daemon:
    def __init__(self, *flags, folder=".", stdout=subprocess.DEVNULL, command=None, **tables):
        """A `command`, such as `serve`, stands in for the tables."""
        self._serves = command or "http" in tables
        job, self._log = Path(folder, "job.toml"), Path(folder, "log")
        job.write_text(toml(**{"state": {"path": "state"}, "metrics": {"port": 0}} | tables))
        with self._log.open("w") as log:
            command = [*STREAMBORN, *([command] if command else ["run", job]), *map(str, flags)]
            self.process = subprocess.Popen(command, stdout=stdout, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        if self.process.stdout:
            self.process.stdout.close()

    def log(self):
        return self._log.read_text()

    def until(self, condition):
        def holds_while_running():
            assert self.process.poll() is None, self.log()
            return condition()

        try:
            return eventually(holds_while_running)
        except (AssertionError, OSError) as error:
            error.add_note(self.log())
            raise

    def get(self, path):
        return self.client().send("GET", path)

    def client(self):
        """With [http] and [metrics], that is of the first."""
        pattern = "Serving at " if self._serves else "Metrics are at "
        return Client(self.until(lambda: re.search(rf"{pattern}(http://[\d.:]+)", self.log()))[1])

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return {
            " ".join([each.name.removeprefix("streamborn_"), *each.labels.values()]): each.value
            for family in families
            for each in family.samples
        }

    def ready(self):
        self.until(lambda: self.get("/readyz")[0] == 200)
        return self

    def has_read(self, count):
        self.until(lambda: self.metrics()["read_total"] >= count)
        return self

    def ended(self, code):
        """Wait for the exit, and return the log."""
        assert self.process.wait(90) == code, self.log()
        assert "Traceback" not in self.log()
        return self.log()

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.ended(0)
