"""Run the benchmarks that are named, or all of them, and print their tables as Markdown."""

import argparse
import os
import platform
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    accuracy,
    answers,
    corpora,
    encoding,
    endless,
    familiarity_cost,
    feedback,
    jobs,
    kept_labels,
    limits,
    mail,
    retraining,
    review,
    semantic,
    serving,
    speed,
    steps,
    teacher,
    topics,
    unknown,
)

BENCHMARKS = {
    "batch": speed.against_vowpal_wabbit,
    "single": speed.against_river,
    "job": jobs.rate,
    "answers": answers.quality,
    "targets": answers.targets,
    "mbox": mail.mbox,
    "tables": mail.tables,
    "http": serving.rate,
    "waits": serving.latency,
    "kept": kept_labels.million,
    "queue": feedback.queue_order,
    "overview": review.overview,
    "pace": review.pace,
    "audit": feedback.audit,
    "cores": jobs.second_core,
    "memory": jobs.memory,
    "hostile": limits.hostile,
    "growth": limits.growth,
    "start": jobs.start_up,
    "accuracy": accuracy.against_peers,
    "sorted": accuracy.sorted_streams,
    "semantic": semantic.accuracy,
    "names": semantic.few_examples,
    "cleaning": semantic.cleaning,
    "cascade": encoding.cascade,
    "spreading": encoding.on_dask,
    "encoders": encoding.encoders,
    "vectors": encoding.on_vectors,
    "unknown": unknown.unfamiliar,
    "known": unknown.known,
    "cost": familiarity_cost.speed_lost,
    "new": unknown.new_topics,
    "suspects": unknown.wrong_labels,
    "searches": unknown.search_memory,
    "teacher": teacher.savings,
    "patience": teacher.waiting,
    "feeds": endless.accuracy,
    "joining": endless.joining,
    "soak": endless.soak,
    "pairs": endless.recurring_pairs,
    "night": retraining.increment,
    "dask": retraining.on_dask,
    "client": retraining.client_memory,
}
ON_ALL_CORES = (
    "cores",
    "start",
    "dask",
    "client",
    "semantic",
    "names",
    "spreading",
    "encoders",
    "vectors",
    "answers",
    "http",
    "waits",
    "kept",
    "overview",
    "pace",
    "unknown",
    "new",
    "teacher",
    "patience",
)
ON_KAFKA = {"topics": topics.rate, "latency": topics.latency, "outage": topics.outage}
ON_KAFKA |= {"pause": topics.pause}


ON_TORCH = {"epoch": steps.epoch, "vocabulary": steps.vocabulary, "streams": steps.streams}


def main(names, device):
    if corpora.FOLDER is None:
        sys.exit("Set STREAMBORN_DATA to the folder of corpora; see docs/benchmarks.md.")
    known = BENCHMARKS | ON_TORCH | ON_KAFKA
    if missing := set(names) - set(known):
        sys.exit(f"There is no benchmark {missing.pop()!r}; choose from {', '.join(known)}.")
    pinned = hasattr(os, "sched_setaffinity")
    cores = os.sched_getaffinity(0) if pinned else set()
    libraries = [f"{name} {version(name)}" for name in ("numba", "river", "torch", "vowpalwabbit")]
    core = "one core" if pinned else "NOT pinned to one core"
    print(f"Python {platform.python_version()}, {', '.join(libraries)}, {core}")

    for name in names or BENCHMARKS | ON_TORCH:
        print(f"\n## {known[name].__doc__}\n")
        if pinned:  # child processes and their threads inherit this
            os.sched_setaffinity(0, cores if name in ON_ALL_CORES else {max(cores)})
        benchmark = partial(known[name], device=device) if name in ON_TORCH else known[name]
        with tempfile.TemporaryDirectory() as scratch:
            for number, row in enumerate(benchmark(Path(scratch))):
                if number == 0:
                    print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
                print("|", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--device", default="cpu", help="for the benchmarks on torch")
    main(**vars(parser.parse_args()))
