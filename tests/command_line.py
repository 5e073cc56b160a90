"""Runs the `streamborn` program, in this process unless a test is about processes."""

import gc
import logging
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from unittest import mock

from streamborn.cli.main import main

STREAMBORN = [sys.executable, "-m", "streamborn"]


def cli(*arguments, code=0, input=""):
    """Call its `main` with files for the standard streams, and undo what that does to a process."""
    arguments, exit_code = ["streamborn", *map(str, arguments)], 0
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in range(3)]
        files[0].write(input.encode())
        files[0].seek(0)
        with ExitStack() as undo:
            _redirect(files, undo)
            _protect_process(undo)
            undo.enter_context(mock.patch.object(sys, "argv", arguments))
            try:
                main()
            except SystemExit as stop:
                exit_code = stop.code or 0
        stdout, stderr = map(_text, files[1:])
    return _checked(subprocess.CompletedProcess(arguments, exit_code, stdout, stderr), code)


def cli_process(*arguments, code=0, **options):
    """Do the same in a new process, which takes the options of `subprocess.run`."""
    command = [*STREAMBORN, *map(str, arguments)]
    options.setdefault("input", "")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    return _checked(done, code)


def _redirect(files, undo):
    """Swap the descriptors too, since the connectors use them directly."""
    for descriptor, (name, mode) in enumerate([("stdin", "r"), ("stdout", "w"), ("stderr", "w")]):
        undo.callback(os.close, original := os.dup(descriptor))
        undo.callback(os.dup2, original, descriptor)
        os.dup2(files[descriptor].fileno(), descriptor)
        errors = "backslashreplace" if name == "stderr" else "strict"
        stream = open(descriptor, mode, encoding="utf-8", errors=errors, closefd=False)  # noqa: SIM115
        undo.enter_context(mock.patch.object(sys, name, undo.enter_context(stream)))


def _protect_process(undo):
    for number in (signal.SIGINT, signal.SIGTERM):
        undo.callback(signal.signal, number, signal.getsignal(number))
    undo.enter_context(mock.patch.object(logging.root, "handlers", []))
    undo.callback(logging.root.setLevel, logging.root.level)
    undo.callback(logging.captureWarnings, False)
    undo.callback(gc.set_threshold, *gc.get_threshold())
    undo.callback(gc.unfreeze)


def _text(file):
    file.seek(0)
    return file.read().decode().replace("\r\n", "\n")


def _checked(done, code):
    assert "Traceback" not in done.stderr
    assert done.returncode == code, done.stderr
    return done
