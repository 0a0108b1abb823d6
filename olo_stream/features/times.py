"""Reads times into epoch milliseconds. They are UTC unless they say otherwise."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from olo_stream.errors import BadRecord
from olo_stream.kernels.clock import DAY_MS, NO_TIME
from olo_stream.kernels.rows import Floats, Ints

from .values import as_number, is_missing, quoted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_MAX_SPELLING = 64
_MAX_EPOCH = 1e20
_EPOCH_SERIAL, _MAX_SERIAL = 25_569, 3e6  # Spreadsheets count days from the end of 1899.
DAY_AND_MONTH = re.compile(r"\s*(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}\b")
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")


def _epoch_ms(numbers: Floats) -> Ints:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size for any time from 1973 to 5138."""
    per_unit = np.array([1e3, 1.0, 1e-3, 1e-6])[np.searchsorted([1e11, 1e14, 1e17], np.abs(numbers), "right")]
    return np.rint(numbers * per_unit).astype(np.int64)


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise ValueError(f"unknown time zone {name}")
    return offset or 0


def _spelt_date(text: str, order: str | None) -> datetime:
    from dateutil import parser

    parts = DAY_AND_MONTH.match(text)
    if parts and not order and int(parts[1]) != int(parts[2]) and max(int(parts[1]), int(parts[2])) <= 12:
        raise BadRecord(f'the time {quoted(text)} is ambiguous: set events.date_order to "dmy" or "mdy"')
    try:
        day_first, year_first = bool(parts) and order == "dmy", order == "ymd"
        moment = parser.parse(text, default=datetime.min, dayfirst=day_first, yearfirst=year_first, tzinfos=_zone)
        if moment.year > 1 and len(text) <= _MAX_SPELLING:
            moment.utcoffset()  # Raises for an impossible offset.
            return moment
    except (ValueError, ArithmeticError):
        pass
    raise BadRecord(f"{quoted(text)} is not a time")


def time_ms(value: Any, order: str | None = None) -> int:
    """
    >>> time_ms("2013-01-01T10:00:00Z") == time_ms("1 Jan 2013 11:00 +0100") == time_ms(1357034400) == 1357034400000
    True
    """
    if is_missing(value):
        return NO_TIME
    if order == "ymd" and COMPACT_DATE.fullmatch(str(value)):
        value = date.fromisoformat(str(value))
    if isinstance(value, str) and len(value) <= _MAX_SPELLING and as_number(value) is None:
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            value = _spelt_date(value, order)
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
    number = None if isinstance(value, bool) else as_number(value)
    if number is None or not abs(number) < _MAX_EPOCH:
        raise BadRecord(f"{quoted(value)} is not a time")
    if order == "serial" and abs(number) < _MAX_SERIAL:
        return round((number - _EPOCH_SERIAL) * DAY_MS)
    return int(_epoch_ms(np.array([number]))[0])


def times_ms(column: Sequence[Any], order: str | None, faults: dict[int, str]) -> Ints:
    """A column of times. A missing one is NO_TIME; so is a bad one, which is added to `faults`."""
    if order not in ("ymd", "serial") and bool not in map(type, column):
        try:
            numbers = np.array(column, np.float64)
            if numbers.ndim == 1 and (np.abs(numbers) < _MAX_EPOCH).all():
                return _epoch_ms(numbers)
        except (TypeError, ValueError, OverflowError):
            pass
    times, last, time = [], None, NO_TIME
    for row, value in enumerate(column):
        if value != last or type(value) is not type(last):
            try:
                time, last = time_ms(value, order), value
            except BadRecord as fault:
                time, last = NO_TIME, None
                faults.setdefault(row, str(fault))
        times.append(time)
    return np.array(times, np.int64)
