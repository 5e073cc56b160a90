"""Where the parameters live."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from streamborn._errors import SettingsError, StreambornError


def choose_device(name: str) -> torch.device:
    count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "auto":
        return torch.device("cuda" if count else "cpu")
    if name != "cpu" and int(name.partition(":")[2] or 0) >= count:
        found = f"only {count} CUDA device{'s' * (count > 1)}" if count else "no CUDA device"
        raise SettingsError(f'the device {name!r} is missing: torch finds {found}. Use "auto".')
    return torch.device(name)


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Set aside the caller's gradient mode, and put a lack of memory into words."""
    try:
        with torch.inference_mode(False), torch.no_grad():
            yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and "allocate memory" not in str(error):
            raise
        raise StreambornError(
            f"out of memory on the device {device}: this model keeps numbers for every pair of a "
            "word and a class"
        ) from None


def any_of(flags: torch.Tensor) -> bool:
    """The only way in which a step waits for the device."""
    return bool(flags.any())
