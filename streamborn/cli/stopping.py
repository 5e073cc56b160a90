"""How Ctrl-C and SIGTERM end a job."""

import os
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING

from streamborn.cli.terminal import counted, say, warn

if TYPE_CHECKING:
    from streamborn.runtime.status import Status

_GRACE_SECONDS = 5.0
_SHOW_CURSOR = b"\x1b[?25h\n"


def stop_on_signal() -> threading.Event:
    """The first signal asks for a last checkpoint. A second one does not wait for it."""
    stop = threading.Event()

    def ask_to_stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    signal.signal(signal.SIGINT, ask_to_stop)
    signal.signal(signal.SIGTERM, ask_to_stop)
    return stop


def exit_if_stop_is_ignored(stop: threading.Event, status: "Status") -> None:
    """A job can be blocked where it sees no request, as in a write to a full pipe."""

    def last_words() -> None:
        if sys.stderr.isatty():  # the progress bar has hidden it
            os.write(2, _SHOW_CURSOR)
        say_where_it_stopped(status)

    def watch() -> None:
        stop.wait()
        time.sleep(_GRACE_SECONDS)
        while status.is_saving:  # a large model is worth the wait
            time.sleep(0.1)
        speaker = threading.Thread(target=last_words)  # standard error may be what is blocked
        speaker.start()
        speaker.join(0.5)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def say_where_it_stopped(status: "Status") -> None:
    if status.unsaved:
        records = counted(status.unsaved, "record")
        warn(f"Stopped, and kept the last checkpoint, which lacks the last {records} read.")
    else:
        say("Stopped at a checkpoint.")
