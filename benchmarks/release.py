"""Jobs on short texts, where Python for each record counts most, against the last release."""

import os
import random
import sys
from functools import partial
from pathlib import Path

from benchmarks import corpora
from benchmarks.jobs import Job, call
from benchmarks.timing import ROUNDS, against, median_seconds
from tests.support import ROOT, as_lines, parse

RELEASE = "4ccbf67"
BEFORE_COLUMNS = "04a5c81"  # the last commit with one text and one label
COPIES = 20
CASES = [("inline", 1), ("inline", 2), ("late", 1), ("shuffled", 1)]  # the labels, and the cores
LATE_LABELS = 'labels = { type = "file", path = "labels.jsonl" }'


def install(commit, scratch):
    """Give the environment in which `streamborn` is that commit's."""
    call("git", "archive", "--output", archive := scratch / "release.tar.gz", commit, cwd=ROOT)
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    call(sys.executable, "-m", "pip", "install", *offline, "--target", scratch / "site", archive)
    return os.environ | {"PYTHONPATH": str(scratch / "site")}


def jobs_on(rows, folder):
    """Make jobs with the labels inline, and on a second source: in order, and shuffled."""
    folder.mkdir()
    jobs = {"inline": Job(folder / "inline", as_lines(rows).encode())}
    documents = as_lines({"id": row["id"], "text": row["text"]} for row in rows).encode()
    for name, order in (("late", rows), ("shuffled", random.Random(0).sample(rows, len(rows)))):
        jobs[name] = Job(folder / name, documents, LATE_LABELS)
        labels = as_lines({"id": row["id"], "label": row["label"]} for row in order)
        Path(folder, name, "labels.jsonl").write_text(labels)
    return jobs


def short_texts(scratch):
    """run on banking77 twenty times over against commit 4ccbf67, with start-up left out"""
    return compare(scratch, RELEASE, CASES, floor=2)


def unused_features(scratch):
    """The same against commit 04a5c81: what columns, thresholds and the like cost a job without"""
    return compare(scratch, BEFORE_COLUMNS, [("inline", 1), ("late", 1)], floor=0.95)


def compare(scratch, commit, cases, floor):
    rows = parse(corpora.content(*corpora.files("banking77")).decode())
    rows = [row | {"id": f"{copy}-{row['id']}"} for copy in range(COPIES) for row in rows]
    jobs, empty = jobs_on(rows, scratch / "whole"), jobs_on(rows[:10], scratch / "start-up")
    versions = {"then": install(commit, scratch), "now": os.environ}
    cores = sorted(os.sched_getaffinity(0))
    for labels, count in cases:
        os.sched_setaffinity(0, used := cores[-count:])
        job = jobs[labels]
        contenders = {
            (version, size): partial(each.run, env=environment)
            for version, environment in versions.items()
            for size, each in (("whole", job), ("start-up", empty[labels]))
        }
        for version in versions:
            contenders[version, "start-up"]()  # compiles
        seconds = median_seconds(contenders, ROUNDS if labels == "inline" else 3)
        then, now = (seconds[each, "whole"] - seconds[each, "start-up"] for each in versions)
        peaks = [job.peak_megabytes(env=environment) for environment in versions.values()]
        yield {
            "labels": labels,
            "cores": str(len(used)),
            "then docs/s": f"{len(rows) / then:,.0f}",
            "now docs/s": f"{len(rows) / now:,.0f}",
            "ratio (floor)": against(then / now, floor, "{:.2f}×"),
            "peak MB, then and now": "{:.0f}, {:.0f}".format(*peaks),
        }
