"""Runs job.toml, and sends itself SIGKILL at a chosen moment.

Usage: doomed.py MOMENT N [COMMAND]. With "anywhere", it dies at the Nth call or return after
its first batch. With "checkpoint", at the Nth step that touches the disk inside a checkpoint, and
with "promotion" inside that.
"""

import os
import signal
import sys

from streamborn.cli.main import main
from streamborn.runtime.pipeline import Pipeline

DISK_STEPS = {"fsync", "write", "replace", "execute", "unlink", "link"}
SAVERS = {"checkpoint": ("Loop.checkpoint",), "promotion": ("Versions.promote",)}


def die_at(moment, countdown):
    in_checkpoint, process = False, Pipeline.process

    def count(frame, event, called):
        nonlocal countdown, in_checkpoint
        name = frame.f_code.co_qualname
        if name in SAVERS.get(moment, ()) and event in ("call", "return"):
            in_checkpoint = event == "call"
        on_disk = event.startswith("c_") and called.__name__ in DISK_STEPS
        countdown -= moment == "anywhere" or (in_checkpoint and on_disk)
        if countdown == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def process_and_start_counting(*arguments):
        outcomes, Pipeline.process = process(*arguments), process
        sys.setprofile(count)  # only now, since it would slow the imports
        return outcomes

    Pipeline.process = process_and_start_counting


if __name__ == "__main__":
    die_at(sys.argv[1], int(sys.argv[2]))
    sys.argv[1:] = [*(sys.argv[3:] or ["run"]), "job.toml"]
    main()
