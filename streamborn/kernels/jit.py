"""How kernels are compiled and cached."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numpy.typing import NDArray

from streamborn.kernels import ahead
from streamborn.kernels.compiler import KernelCompiler

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_KERNEL_LAYERS = ("kernels", "features", "engines")  # import-linter lets no other use numba
_log = logging.getLogger(__name__)
_progress = logging.getLogger("streamborn.progress")  # which a terminal shows in one line


def _cache_folder() -> str | None:
    """Find a writable folder, named after the source of every kernel.

    Numba checks only the file that defines a kernel, so by itself it would go on serving a kernel
    whose helper in another file has changed.
    """
    version = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for layer in _KERNEL_LAYERS:
        for path in sorted((_PACKAGE / layer).rglob("*.py")):
            version.update(path.read_bytes())
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    for root in filter(None, [numba.config.CACHE_DIR, _PACKAGE / "__pycache__", user_cache]):
        folder = Path(root, "streamborn", version.hexdigest()[:16])
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return str(folder)
    return None


_CACHE_FOLDER = _cache_folder()


def _compile(function: _Function, **options: bool) -> _Function:
    common = {"pipeline_class": KernelCompiler, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(_Function, numba.njit(**common, **options)(function))


def kernel(function: _Function) -> _Function:
    """Compile a function that only other kernels call.

    It runs without reference counting, which makes a tuple of arrays free to pass. In return it
    must not allocate, nor return an array to a kernel that does.
    """
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def inline_kernel(function: _Function) -> _Function:
    """Compile a kernel that is called for each word. Inlining the others only slows compilation."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def pasted_kernel(function: _Function) -> _Function:
    """Mark a kernel that only calls others, from one place, and is compiled as part of its caller.

    Numba optimises a kernel together with all that it calls, so each level of calls adds seconds.
    """
    return cast(_Function, numba.njit(inline="always")(function))


def entry_kernel(function: _Function, allocates: bool = False) -> _Function:
    """Compile a kernel that Python calls. Its machine code is cached on disk."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _CACHE_FOLDER
    try:
        return _compile(function, _nrt=allocates, nogil=True, cache=_CACHE_FOLDER is not None)
    finally:
        numba.config.CACHE_DIR = users_folder


def allocating_kernel(function: _Function) -> _Function:
    """Compile an entry kernel that makes arrays."""
    return entry_kernel(function, allocates=True)


def uncompiled(function: _Function) -> _Function:
    """Give a kernel's own Python, for one that does nothing worth compiling."""
    return cast(_Function, cast(Any, function).py_func)


def fixed_types(function: _Function) -> _Function:
    """Make an entry kernel skip the check of its arguments' types, after the first call.

    That check takes longer than scoring a short text. The caller must never vary the types,
    which a run with bounds checks verifies.
    """
    dispatcher: Any = function

    def compile_and_call(*arguments: Any) -> Any:
        types = tuple(map(numba.typeof, arguments))
        if dispatcher.signatures and types not in dispatcher.signatures:
            raise TypeError(f"{function.__name__} was called with other types than before")
        ahead.wait_for(dispatcher, _NOTICE.tick)
        compiled = dispatcher.compile(types)
        if not numba.config.BOUNDSCHECK:
            call.__setstate__((compiled, (), None, vars(call)))  # no Python is in between now
        return compiled(*arguments)

    call: Any = partial(compile_and_call)
    call.dispatcher = dispatcher
    return cast(_Function, call)


def compile_ahead(function: Any, *arguments: Any) -> None:
    """Begin to compile a kernel with `fixed_types` on another core, for arguments like these."""
    ahead.begin(function.dispatcher, lambda: tuple(map(numba.typeof, arguments)), _CACHE_FOLDER)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause when a kernel is not in the cache, and shows that the work goes on."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].__module__.startswith("streamborn."):
            self.tick()

    def tick(self) -> None:
        if self.said:
            _progress.debug("Compiling")
            return
        self.said = True
        if _CACHE_FOLDER:
            _log.info("Compiling the models' code, which takes some seconds. Later runs reuse it.")
        else:
            _log.warning(
                "Compiling the models' code. To keep it, set NUMBA_CACHE_DIR to a writable folder."
            )

    def on_end(self, compilation: Any) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)
