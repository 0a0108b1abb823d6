"""Numbers as spreadsheets write them: with decimal commas, groups of digits, or another way to be negative."""

import re
from collections.abc import Sequence

from olo_stream.features.values import as_number, is_missing

_SPACES = " \u00a0\u202f'\u2019"
_OTHER = {".": ",", ",": "."}
_WRITTEN = {
    mark: re.compile(
        rf"[+\u2212-]?(?:(?:[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+|\d+)(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_OWED = re.compile(r"\((.+)\)|(.+)-")  # As accounts write negative numbers.
_PLAIN = {
    mark: str.maketrans({mark: ".", "\u2212": "-", **dict.fromkeys(other + _SPACES)}) for mark, other in _OTHER.items()
}


def _signed(cell: str) -> str:
    return f"-{found[1] or found[2]}" if (found := _OWED.fullmatch(cell)) else cell


def read_numeral(cell: str, mark: str) -> float | None:
    """
    >>> read_numeral("1.234,5", ","), read_numeral("1,234.5", "."), read_numeral("1,2,3", ",")
    (1234.5, 1234.5, None)
    >>> read_numeral("(2.5)", "."), read_numeral("2,5-", ",")
    (-2.5, -2.5)
    """
    cell = _signed(cell)
    return as_number(cell.translate(_PLAIN[mark])) if _WRITTEN[mark].fullmatch(cell) else None


def looks_numeric(cell: str) -> bool:
    return any(pattern.fullmatch(_signed(cell)) for pattern in _WRITTEN.values())


def decimal_mark(rows: Sequence[Sequence[str]]) -> str | None:
    """The mark that the numeric columns show to be in use, if they do."""
    votes = {".": 0, ",": 0}
    for column in zip(*(row for row in rows if len(row) == len(rows[0])), strict=True):
        cells = {_signed(cell) for cell in column if not is_missing(cell)}
        if sum(map(looks_numeric, cells)) >= 0.9 * len(cells):
            for cell in cells:
                fits = [mark for mark, pattern in _WRITTEN.items() if pattern.fullmatch(cell)]
                votes[fits[0] if fits else "."] += len(fits) == 1
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return None
