"""Errors whose message is meant for the user. The command line prints them with no traceback."""

from importlib import import_module


class StreambornError(Exception):
    """A failure at run time. The command line exits with 1."""


class SettingsError(StreambornError, ValueError):
    """A wrong command or setting. The command line exits with 2."""


class RecordError(StreambornError, ValueError):
    """Input that cannot be used, and that has changed nothing. A job rejects it and goes on."""


class SourceError(StreambornError):
    """A reader cannot go on, but its position holds. A job takes a checkpoint and then fails."""


class TryAgain(StreambornError):
    """A codec cannot decode just now, as when its registry is away. The job waits, and retries."""


class MissingExtra(SettingsError, ImportError):
    """A library that comes only with an extra is not installed."""


def require(module: str, extra: str, user: str) -> None:
    """Import a module, or raise a `SettingsError` that names the extra which has it."""
    try:
        import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise MissingExtra(
            f"{user} needs {module}: install streamborn with the extra [{extra}], as in "
            f"pip install '.[{extra}]'"
        ) from None
