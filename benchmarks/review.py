"""The review page's figures and its pace, through the routes that the page itself calls."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle
from statistics import fmean, median, quantiles

from benchmarks import corpora
from benchmarks.feedback import shuffled
from benchmarks.serving import served
from benchmarks.timing import against

CORPORA = ("banking77", "r52", "20ng")
DOCUMENTS = 3000
SEEDS = range(6)
FLOORS = {300: 10, 1000: 6}  # points of error, by the number of labels
TABLES = """
source = { type = "file", path = "export.jsonl" }
sink = { type = "file", path = "predictions.jsonl" }
learning = { dedupe = true, keep_documents = 1_000_000 }
"""


class Reviewer:
    """Answers with the corpus's own labels."""

    def __init__(self, port, documents):
        self.port = port
        self._connection = HTTPConnection("127.0.0.1", port)
        self._documents = documents

    def send(self, route, body=None):
        self._connection.request(
            "POST" if body else "GET", f"/v1/{route}", body and json.dumps(body)
        )
        response = self._connection.getresponse()
        assert response.status == 200, response.read()
        return response.read()

    def call(self, route, body=None):
        return json.loads(self.send(route, body))

    def answer(self, count):
        """Give the seconds from each answer to the next document."""
        self.close()  # the server may have done so, and it opens again
        seconds = []
        shown = self.call("review/next", {"reviewer": "one"})["document"]
        for _ in range(count):
            answer = {"ids": [shown["id"]], "labels": [self._documents[shown["id"]][1]]}
            started = time.perf_counter()
            self.call("review/answer", answer | {"by": "one", "was_asked": True})
            shown = self.call("review/next", {"reviewer": "one"})["document"]
            seconds.append(time.perf_counter() - started)
        return seconds

    def true_accuracy(self):
        rows = map(json.loads, self.send("review/result?format=json").splitlines())
        return fmean(r["guess"] == self._documents[r["id"]][1] for r in rows if not r["label"])

    def close(self):
        self._connection.close()


@contextmanager
def reviewing(folder, documents):
    folder.mkdir()
    rows = ({"id": id_, "text": text} for id_, (text, _) in documents.items())
    (folder / "export.jsonl").write_text("".join(json.dumps(each) + "\n" for each in rows))
    with served(folder, TABLES) as port, closing(Reviewer(port, documents)) as reviewer:
        while reviewer.call("review/overview?wait=0")["unlabelled"] < len(documents):
            time.sleep(0.5)
        yield reviewer


def errors_of(folder, corpus, seed):
    """Give, for each count of labels, the overview's error and whether its range held the truth."""
    documents = dict(list(shuffled(corpora.files(corpus), seed).items())[:DOCUMENTS])
    found = {}
    with reviewing(folder, documents) as reviewer:
        for count in FLOORS:
            reviewer.answer(count - max(found, default=0))
            figures = reviewer.call("review/overview")
            truth = reviewer.true_accuracy()
            low, high = figures["accuracy_range"]
            found[count] = 100 * (figures["accuracy"] - truth), low <= truth <= high
    return found


def overview(scratch):
    """The overview's accuracy against the truth, in points; six shuffles of 3,000 documents"""
    for corpus in CORPORA:
        runs = [errors_of(scratch / f"{corpus}-{seed}", corpus, seed) for seed in SEEDS]
        row = {"corpus": corpus}
        for count, floor in FLOORS.items():
            errors = [each[count][0] for each in runs]
            error = against(fmean(map(abs, errors)), floor, "{:.1f}", at_most=True)
            row[f"mean error at {count:,} (limit)"] = error
            row[f"bias at {count:,}"] = f"{fmean(errors):+.1f}"
        held = fmean(each[count][1] for each in runs for count in FLOORS)
        yield row | {"the range holds (floor)": against(held, 0.8, "{:.0%}")}


def export_of(rows):
    """Each text gets a word of its own, since equal texts are asked only once."""
    pairs = cycle(shuffled(corpora.files("banking77"), 0).values())
    return {
        str(n): (f"{text} ref{n}", label)
        for n, (text, label) in zip(range(rows), pairs, strict=False)
    }


def pace(scratch):
    """From an answer to the next document, as the median of 300, on banking77's texts"""
    with (
        reviewing(scratch / "small", export_of(5000)) as small,
        reviewing(scratch / "large", export_of(500_000)) as large,
    ):
        few, many = [], []
        for _ in range(6):
            few += small.answer(50)
            many += large.answer(50)
        idle = _slow_prediction(large, lambda: time.sleep(2))
        busy = _slow_prediction(large, lambda: large.call("review/overview"))
    yield {
        "5,000 rows": f"{1000 * median(few):.1f} ms",
        "500,000 rows": f"{1000 * median(many):.1f} ms",
        "ratio (limit)": against(median(many) / median(few), 2, "{:.2f}×", at_most=True),
        "a prediction's 99th percentile": f"{1000 * idle:.1f} ms",
        "while the figures are worked out": f"{1000 * busy:.1f} ms",
    }


def _slow_prediction(reviewer, meanwhile):
    seconds = []
    with ThreadPoolExecutor(1) as thread, closing(Reviewer(reviewer.port, {})) as caller:
        work = thread.submit(meanwhile)
        while not work.done():
            started = time.perf_counter()
            caller.call("predict", {"text": "Where is my card?"})
            seconds.append(time.perf_counter() - started)
        work.result()
    return quantiles(seconds, n=100, method="inclusive")[-1]
