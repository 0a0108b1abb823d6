"""The one way in which kernels are compiled and cached.

numba's own cache misses a change to a callee in another file, so ours lives in a folder named after a digest of
every kernel's source. The folder is the user's, which also serves a read-only install.
"""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import config

F = TypeVar("F", bound=Callable[..., Any])
log = logging.getLogger(__name__)


def _cache_folder() -> Path | None:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(root, "olo-stream", f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        log.warning("Kernels are compiled at every start; set XDG_CACHE_HOME to a writable folder (%s)", error)
    return folder if os.access(folder, os.W_OK) else None


CACHE = _cache_folder()


def _compile(function: F, **options: Any) -> F:
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(CACHE)  # Read once, on decoration; others' kernels keep theirs.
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


def helper(function: F) -> F:
    """A small lean function that only kernels call, and that is compiled into them."""
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def direct(function: F, *example: Any) -> F:
    """A kernel for arguments typed exactly like these. It skips numba's checks, which cost as much as a round."""
    return function.compile(tuple(map(numba.typeof, example)))  # type: ignore[attr-defined]


def template(function: F) -> F:
    """A function that takes kernels as arguments. It is expanded in its caller, which can then be cached."""
    return numba.njit(inline="always")(function)
