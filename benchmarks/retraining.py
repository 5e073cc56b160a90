"""`retrain` on a million documents: on Dask, and a night at a time."""

import json
import os
import shutil
import sys
from contextlib import ExitStack, chdir
from itertools import cycle, islice
from pathlib import Path

from benchmarks import corpora
from benchmarks.jobs import STREAMBORN, call
from benchmarks.timing import against, median_seconds
from streamborn.models.settings import choose_model
from streamborn.retrain.retraining import retrain
from streamborn.settings.job import read_job
from streamborn.state.folder import StateFolder
from streamborn.state.model_file import read_model

MILLION = 1_000_000
ROUNDS = 3
JOB = """
source = {{ type = "file", path = "input.jsonl" }}
state = {{ path = "state" }}
model = {{ type = "{type}" }}
[retrain]
{retrain}
"""
CLIENT_MEMORY = """
import runpy, sys
sys.argv[:] = sys.argv[1:]
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def write_documents(first, count, new_words=True):
    """Go round four corpora. A word of its own in each document keeps the vocabulary growing."""
    paths = [path for name in ("20ng", "r52", "banking77", "sms") for path in corpora.files(name)]
    pairs = islice(cycle(zip(*corpora.read(*paths), strict=True)), first, first + count)
    with Path("input.jsonl").open("a") as file:
        for n, (text, label) in enumerate(pairs, first):
            text += f" n{n}" * new_words
            print(json.dumps({"id": n, "text": text, "label": label}), file=file)


def write_job(type_="born", retrain=""):
    Path("job.toml").write_text(JOB.format(type=type_, retrain=retrain))


def run(afresh=True):
    if afresh:
        shutil.rmtree("state", ignore_errors=True)
    assert retrain(read_job(Path("job.toml")), lambda *progress: None).version


def on_dask(scratch):
    """retrain with born on a million documents, on running clusters and on all cores"""
    from distributed import LocalCluster

    with chdir(scratch), ExitStack() as started:
        write_documents(0, MILLION)
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "memory_limit": 0}
        options |= {"dashboard_address": "127.0.0.1:0", "silence_logs": 50}
        settings = {"serial": ""}
        for n in (1, 2):
            cluster = started.enter_context(LocalCluster(n_workers=n, **options))
            settings[n] = f'scheduler = "{cluster.scheduler_address}"'
        contenders = {n: lambda s=s: (write_job(retrain=s), run()) for n, s in settings.items()}
        median_seconds({n: contenders[n] for n in (1, 2)}, rounds=1)  # the workers load kernels
        seconds = median_seconds(contenders, ROUNDS)

        settings, state, *_ = read_model(path := StateFolder(Path("state")).model_path(1))
        model = choose_model(settings)
        adding = median_seconds({"add": lambda: model.add(state, state)}, ROUNDS)["add"]
        yield {
            "input": f"{Path('input.jsonl').stat().st_size / 1e6:,.0f} MB",
            "serial": f"{seconds['serial']:.1f} s",
            "one worker": f"{seconds[1]:.1f} s",
            "two workers": f"{seconds[2]:.1f} s",
            "ratio (target)": against(seconds[1] / seconds[2], 1.5, "{:.2f}×"),
            "words": f"{len(state.arrays['word_cells']):,}",
            "model": f"{path.stat().st_size / 1e6:.0f} MB",
            "adding two such": f"{adding:.1f} s",
        }


def client_memory(scratch):
    """Peak memory of the client of two workers, as the input grows and the vocabulary does not"""
    with chdir(scratch):
        write_job(retrain="workers = 2")
        peaks, written = {}, 0
        for count in (MILLION // 10, MILLION):
            write_documents(written, count - written, new_words=False)
            shutil.rmtree("state", ignore_errors=True)
            done = call(sys.executable, "-c", CLIENT_MEMORY, STREAMBORN, "retrain", "job.toml")
            peaks[f"{count:,} documents"], written = f"{int(done.stdout) / 1000:.0f} MB", count
        yield peaks


def increment(scratch):
    """Adding 1% to a million documents, in one process, with a gate of 3,080 documents"""
    with chdir(scratch):
        write_documents(0, MILLION)
        size = Path("input.jsonl").stat().st_size
        gate = f'validation = "{corpora.files("banking77")[1]}"\nmax_drop = 1'
        for type_ in ("born", "hybrid"):
            write_job(type_, gate)

            def rebuild():
                os.truncate("input.jsonl", size)
                run()

            contenders = {
                "rebuild": rebuild,
                "new rows": lambda: write_documents(MILLION, MILLION // 100),
                "night": lambda: run(afresh=False),
            }
            seconds = median_seconds(contenders, ROUNDS)
            share = seconds["night"] / seconds["rebuild"]
            yield {
                "type": type_,
                "rebuild": f"{seconds['rebuild']:.1f} s",
                "1% more": f"{seconds['night']:.2f} s",
                "share (limit)": against(share, 0.1, "{:.1%}", at_most=True),
            }
