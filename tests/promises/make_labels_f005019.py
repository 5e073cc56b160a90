"""Wrote tests/fixtures/f005019/labels, in a checkout of that commit. Never run it again.

Usage: python -m tests.promises.make_labels_f005019 FOLDER
"""

import sys
import time
from contextlib import chdir
from pathlib import Path

from tests.daemon import Daemon
from tests.support import append

TABLES = {
    "source": {"type": "file", "path": "in.jsonl"},
    "sink": {"type": "file", "path": "out.jsonl"},
    "fields": {"categories": ["plan"], "numbers": ["amount"]},
    "http": {"port": 0},
    "model": {"type": "born"},
    "learning": {"keep_documents": 6, "keep_days": 100_000},
}


def row(n, label):
    return {"id": n, "text": f"word{n} shared", "label": label, "plan": "Pro", "amount": 7 * n - 30}


def service():
    """The first label from HTTP expires. The source's rows are then corrected and undone."""
    Path("in.jsonl").touch()
    with Daemon(**TABLES) as running:
        running.ready().client().call("labels", row(1, "expired"))
        running.stop()
    append("in.jsonl", [row(n, "a") for n in range(2, 6)])
    with Daemon(**TABLES) as running:
        client = running.has_read(4).client()
        client.call("labels", [row(6, "b"), row(7, "b"), {"id": 2, "label": "b"}])
        client.call("labels", {"id": "early", "label": "b"})
        client.call("review/undo", {"id": 3})
        time.sleep(1)  # for the expiry
        running.stop()
    for litter in ("log", "state/lock"):
        Path(litter).unlink(missing_ok=True)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    with chdir(sys.argv[1]):
        service()
