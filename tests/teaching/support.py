import re

from tests.runtime.support import run
from tests.subjects import about

CLASSES = [f"subject{k}" for k in range(4)]
MODEL = {"type": "hybrid", "classes": CLASSES}


def truth(text):
    found = re.match(r"s(\d)x", text)
    return f"subject{found[1]}" if found else "billing"


def feed(n, seed=0):
    return [{"id": each["id"], "text": each["text"]} for each in about(n, seed)]


def teach(server, rows=(), labels=None, teacher=(), **tables):
    return run(rows, labels, **{"model": MODEL, "teacher": server.table(**dict(teacher))} | tables)
