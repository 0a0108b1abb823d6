"""The one way in which kernels are compiled and cached.

numba's own cache misses a change to a callee in another file, so each file's kernels are cached in a folder named after
a digest of that file and of all that it imports. The folder is the user's, which also serves a read-only install.

Kernels do without `:=`, which numba cannot type in a condition.
"""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import config

F = TypeVar("F", bound=Callable[..., Any])
log = logging.getLogger(__name__)


def _cache_folder() -> Path | None:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "olo-stream")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        log.warning("Kernels are compiled at every start; set XDG_CACHE_HOME to a writable folder (%s)", error)
    return folder if os.access(folder, os.W_OK) else None


CACHE = _cache_folder()
_DIRECT: dict[Any, Any] = {}


@cache
def _digest(path: Path) -> str:
    """Kernels import each other only as `from .module import name`."""
    source = path.read_text("utf-8")
    imports = re.findall(r"^from (\.+)([\w.]+) import", source, re.MULTILINE)
    files = [path.parents[len(dots) - 1] / f"{module.replace('.', '/')}.py" for dots, module in imports]
    return hashlib.sha256("".join([source, *map(_digest, files)]).encode()).hexdigest()[:16]


def _folder_of(function: Callable[..., Any]) -> Path | None:
    return CACHE and CACHE / _digest(Path(function.__code__.co_filename))


def is_cached(function: Any) -> bool:
    folder = _folder_of(function.py_func)
    return bool(folder and any(folder.rglob(f"*.{function.__name__}-*.nbc")))


def _compile(function: F, **options: Any) -> F:
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(_folder_of(function))  # Read once; others' kernels keep theirs.
    try:
        # nogil: a Kafka client's heartbeats and the regret solver run beside the kernels.
        jit = numba.njit(cache=CACHE is not None, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
        return jit(function)
    finally:
        config.CACHE_DIR = theirs


def kernel(function: F) -> F:
    """A compiled function that may allocate arrays."""
    return _compile(function)


def lean(function: F) -> F:
    """A compiled function that allocates nothing, and so need not count references to its arrays."""
    return _compile(function, _nrt=False)


def summing(function: F) -> F:
    """A lean function whose sums may be reordered, so that they vectorise. It must not decide a prediction."""
    return _compile(function, _nrt=False, fastmath={"reassoc"})


def helper(function: F) -> F:
    """A small lean function that only kernels call, and that is compiled into them."""
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def direct(function: F, *example: Any) -> F:
    """A kernel for arguments typed exactly like these. It skips numba's checks, which cost as much as a round."""
    if function not in _DIRECT:
        _DIRECT[function] = function.compile(tuple(map(numba.typeof, example)))  # type: ignore[attr-defined]
    return _DIRECT[function]


def template(function: F) -> F:
    """A function that takes kernels as arguments, or returns a view. It is expanded in its caller."""
    return numba.njit(inline="always")(function)
