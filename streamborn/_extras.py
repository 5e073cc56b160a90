"""Libraries that come only with an extra."""

from importlib import import_module

from streamborn._errors import SettingsError


class MissingExtra(SettingsError, ImportError):
    pass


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
