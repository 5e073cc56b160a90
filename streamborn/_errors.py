"""Errors whose message is meant for the user. The command line prints them with no traceback."""


class StreambornError(Exception):
    """A failure at run time. The command line exits with 1."""


class SettingsError(StreambornError, ValueError):
    """A wrong command or setting. The command line exits with 2."""


class RecordError(StreambornError, ValueError):
    """Input that cannot be used, and that has changed nothing. A job rejects it and goes on."""


class SourceError(StreambornError):
    """A reader cannot go on, but its position holds. A job takes a checkpoint and then fails."""
