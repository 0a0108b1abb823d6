"""Decides which of an input's times to believe, so that one absurd timestamp cannot end every wait."""

from .jit import helper, lean
from .rows import Ints

NO_TIME = -(1 << 62)
LOOKAHEAD = 8
WITNESSES = 3
DAY_MS = 86_400_000
YEAR_MS = 366 * DAY_MS
DOUBT, TRUST, UNDECIDED = range(3)


@helper
def _judge(times: Ints, at: int, previous: int, tolerance: int, now: int, complete: bool) -> int:
    """Judges a leap forward by the records that follow it, or by the wall clock if none does."""
    time, witnesses, against = times[at], 0, 0
    if now != NO_TIME and time > now + YEAR_MS:
        return DOUBT
    for later in range(at + 1, min(at + 1 + LOOKAHEAD, len(times))):
        if times[later] != NO_TIME and witnesses < WITNESSES:
            witnesses += 1
            against += times[later] < time - tolerance
    if witnesses < WITNESSES and at + LOOKAHEAD >= len(times) and not complete:
        return UNDECIDED
    if witnesses:
        return DOUBT if 2 * against > witnesses else TRUST
    if previous != NO_TIME and time > previous + max(YEAR_MS, 2 * tolerance):
        return DOUBT
    return DOUBT if now != NO_TIME and time > max(now, previous) + max(tolerance, DAY_MS) else TRUST


@lean
def believe(times: Ints, last: int, previous: int, tolerance: int, now: int, complete: bool, out: Ints) -> int:
    """Fills `out` with times that never go back, starting from `last`; a doubted time repeats the one before.

    `previous` is the last time as written, believed or not. Returns how many could be decided.
    """
    for at in range(len(out)):
        verdict = _judge(times, at, previous, tolerance, now, complete) if times[at] > last + tolerance else TRUST
        if verdict == UNDECIDED:
            return at
        if verdict == TRUST:
            last = max(last, times[at])
        if times[at] != NO_TIME:
            previous = times[at]
        out[at] = last
    return len(out)
