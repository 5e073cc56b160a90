"""Where the parameters live."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from streamborn._errors import SettingsError, StreambornError

_ROUNDS_ON_A_GPU = 8
_TOO_MANY_PAIRS = "this model keeps numbers for every pair of a word and a class"
_log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "auto":
        reasons = list(map(_why_unusable, range(count)))
        if None in reasons:
            return (
                torch.device("cuda", reasons.index(None)) if any(reasons) else torch.device("cuda")
            )
        if reasons:
            _log.warning("Using the CPU, since %s.", reasons[0])
        return torch.device("cpu")
    if name != "cpu" and (index := int(name.partition(":")[2] or 0)) >= count:
        found = f"only {count} CUDA device{'s' * (count > 1)}" if count else "no CUDA device"
        raise SettingsError(f'the device {name!r} is missing: torch finds {found}. Use "auto".')
    if name != "cpu" and (reason := _why_unusable(index)):
        raise SettingsError(f'{reason}. Install another build, or use "auto".')
    return torch.device(name)


def _why_unusable(index: int) -> str | None:
    """Machine code runs on later cards of its own major version, and PTX on all later cards."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    card = torch.cuda.get_device_capability(index)
    if not built or any(  # a build for AMD's cards names none of these
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    ):
        return None
    return f"this build of torch has no code for cuda:{index}, an sm_{card[0]}{card[1]} card"


@contextmanager
def working_on(device: torch.device, cause: str = _TOO_MANY_PAIRS) -> Iterator[None]:
    """Set aside the caller's gradient mode, and put a lack of memory into words."""
    try:
        with torch.inference_mode(False), torch.no_grad():
            yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and "allocate memory" not in str(error):
            raise
        raise StreambornError(f"out of memory on the device {device}: {cause}") from None


def rounds_between_waits(device: torch.device) -> int:
    return 1 if device.type == "cpu" else _ROUNDS_ON_A_GPU


def growth(device: torch.device) -> tuple[float, float]:
    """By how much rows and columns grow. Only on a CPU do untouched rows take no memory."""
    return (2, 1.25) if device.type == "cpu" else (1.125, 1.125)


def any_of(flags: torch.Tensor) -> bool:
    """The only way in which a step waits for the device."""
    return bool(flags.any())
