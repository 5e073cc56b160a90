"""Runs job.toml, and sends itself SIGKILL at a chosen moment.

Usage: doomed.py MOMENT N [COMMAND]. With "anywhere", it dies at the Nth call or return after
its first batch. With "checkpoint", at the Nth step that touches the disk inside a checkpoint, and
with "promotion" inside that.
"""

import os
import signal
import sys

from streamborn.cli.main import main

DISK_STEPS = {"fsync", "write", "replace", "execute", "unlink", "link"}
SAVERS = {"checkpoint": ("Loop.checkpoint",), "promotion": ("Versions.promote",)}


def die_at(moment, countdown):
    started = in_checkpoint = False

    def count(frame, event, called):
        nonlocal countdown, started, in_checkpoint
        name = frame.f_code.co_qualname
        started |= name == "Pipeline.move" and event == "return"
        if name in SAVERS.get(moment, ()) and event in ("call", "return"):
            in_checkpoint = event == "call"
        on_disk = event.startswith("c_") and called.__name__ in DISK_STEPS
        countdown -= started and (moment == "anywhere" or (in_checkpoint and on_disk))
        if countdown == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count)


if __name__ == "__main__":
    die_at(sys.argv[1], int(sys.argv[2]))
    sys.argv[1:] = [*(sys.argv[3:] or ["run"]), "job.toml"]
    main()
