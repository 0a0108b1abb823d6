"""Tuning of the operating-system process. It changes speed only, and only on Linux."""

import ctypes
import os
import sys
import threading
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_NICER_BY = 10


def give_way() -> None:
    """Lowers the priority of this thread, and of those it starts, in favour of the one that predicts."""
    if sys.platform == "linux":
        with suppress(OSError):
            own = threading.get_native_id()
            os.setpriority(os.PRIO_PROCESS, own, os.getpriority(os.PRIO_PROCESS, own) + _NICER_BY)


def keep_freed_memory() -> None:
    """Each block frees megabytes that the next one needs. By default glibc returns them, and they fault in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
