"""The command line as a whole process: its rate, its memory and its start-up."""

import os
import shutil
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks import corpora
from benchmarks.speed import in_one_call
from benchmarks.timing import ROUNDS, against, median_seconds
from streamborn import HybridBornClassifier

STREAMBORN = str(Path(sys.executable).with_name("streamborn"))
JOB = """
source = { type = "file", path = "input.jsonl" }
sink = { type = "file", path = "out/predictions.jsonl" }
state = { path = "out/state" }
"""
# Linux counts a parent's peak as its child's, so a small process must stand between them.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Job:
    def __init__(self, folder, content, tables=""):
        self.folder = folder
        folder.mkdir()
        (folder / "input.jsonl").write_bytes(content)
        (folder / "job.toml").write_text(JOB + tables)

    def run(self, *launcher, **options):
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return call(*launcher, STREAMBORN, "run", self.folder / "job.toml", **options)

    def peak_megabytes(self, **options):
        return megabytes_in(self.run(sys.executable, "-c", PEAK_MEMORY, **options).stdout)


def megabytes_in(output):
    return int(output.splitlines()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e6


def peak_megabytes_of(*command):
    return megabytes_in(call(sys.executable, "-c", PEAK_MEMORY, *command).stdout)


def call(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options)


def newsgroups():
    return corpora.content(*corpora.files("20ng"))


def ten_documents():
    return b"".join(newsgroups().splitlines(keepends=True)[:10])


def rate(scratch):
    """streamborn run from file to file, on a corpus many times over; start-up is left out"""
    start_up = Job(scratch / "empty", ten_documents()).run
    for name, times, floor in (("20ng", 5, 0.75), ("banking77", 20, 0.8)):
        texts, labels = corpora.read(*corpora.files(name))
        contenders = {
            "memory": partial(in_one_call, HybridBornClassifier, texts * times, labels * times),
            "run": Job(scratch / name, corpora.content(*corpora.files(name)) * times).run,
            "start-up": start_up,
        }
        median_seconds(contenders, rounds=1)  # compiles
        seconds = median_seconds(contenders, rounds=5)
        running = seconds["run"] - seconds["start-up"]
        yield {
            "corpus": name,
            "predict_learn_many docs/s": f"{times * len(texts) / seconds['memory']:,.0f}",
            "run docs/s": f"{times * len(texts) / running:,.0f}",
            "ratio (target)": against(seconds["memory"] / running, floor, "{:.2f}×"),
        }


def second_core(scratch):
    """20ng on two cores against one; run takes it five times over, and its start-up is left out"""
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        sys.exit("This benchmark needs two cores.")
    stream = corpora.read(*corpora.files("20ng"))
    call(STREAMBORN, "learn", *corpora.files("20ng"), "-m", scratch / "model")
    jobs = {
        "run": "",
        "run, only predicting": 'learning = { start_from = "../model", enabled = false }',
    }
    work = {"predict_learn_many": partial(in_one_call, HybridBornClassifier, *stream)}
    for n, (name, tables) in enumerate(jobs.items()):
        work[name] = Job(scratch / f"job-{n}", newsgroups() * 5, tables).run
        work[f"start-up of {name}"] = Job(scratch / f"empty-{n}", ten_documents(), tables).run

    def on_cores(function, count):
        os.sched_setaffinity(0, cores[-count:])
        function()

    contenders = {(name, n): partial(on_cores, work[name], n) for name in work for n in (1, 2)}
    median_seconds(contenders, rounds=1)  # compiles
    seconds = median_seconds(contenders, rounds=5)
    for name, target in zip(["predict_learn_many", *jobs], (1.35, 1.35, 1.6), strict=True):
        one, two = (seconds[name, n] - seconds.get((f"start-up of {name}", n), 0) for n in (1, 2))
        yield {
            "": name,
            "one core": f"{one:.2f} s",
            "two cores": f"{two:.2f} s",
            "ratio (target)": against(one / two, target, "{:.2f}×"),
        }


def memory(scratch):
    """Peak memory of streamborn run"""
    inputs = {"small": ten_documents(), "once": newsgroups(), "tenfold": newsgroups() * 10}
    jobs = [Job(scratch / name, content) for name, content in inputs.items()]
    jobs[1].run()  # compiles
    small, once, tenfold = (
        statistics.median(job.peak_megabytes() for _ in range(ROUNDS)) for job in jobs
    )
    yield {
        "ten documents": f"{small:.0f} MB",
        "20ng, above that (limit)": against(once - small, 150, "{:.0f} MB", at_most=True),
        "ten times over, above once (limit)": against(
            tenfold - once, 15, "{:.0f} MB", at_most=True
        ),
    }


def start_up(scratch):
    """Start-up, on one record"""
    job = Job(scratch / "job", newsgroups().splitlines(keepends=True)[0])

    def first_run():
        shutil.rmtree(scratch / "cache", ignore_errors=True)
        done = job.run(env=os.environ | {"NUMBA_CACHE_DIR": str(scratch / "cache")})
        assert "Compiling" in done.stderr

    def predict():
        call(STREAMBORN, "predict", job.folder / "input.jsonl", "-m", job.folder / "out/state")

    job.run()
    predict()
    contenders = {"--help": lambda: call(STREAMBORN, "--help"), "predict": predict, "run": job.run}
    seconds = median_seconds(contenders | {"first run": first_run}, slow=["first run"])
    yield {name: f"{taken:.2f} s" for name, taken in seconds.items()} | {
        "run against predict (limit)": against(
            seconds["run"] / seconds["predict"], 1.25, "{:.2f}×", at_most=True
        )
    }
