"""Works out from a delimited file's first lines how it was saved: separator, quoting, title rows, header, decimals."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from olo_stream.errors import UserError
from olo_stream.features.decode import MAX_RECORD_BYTES
from olo_stream.features.values import as_number, is_missing

from .numerals import decimal_mark, looks_numeric

SEPARATORS = "\t;|,"  # On a tie the earlier wins: commas also turn up in text and in numbers.
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_BARE_QUOTE = re.compile(r'(?:^|\t)(?:[^"\t][^\t]*"|"(?:[^"\t]|"")*+"[^\t\n])')
csv.field_size_limit(MAX_RECORD_BYTES)


@dataclass(frozen=True)
class Layout:
    separator: str
    quoted: bool
    names: list[str]
    has_header: bool
    first_line: int  # How many lines come before the first row of data.
    titles: int  # How many of those are neither blank nor the header.
    decimal: str | None

    def describe(self) -> str:
        separator = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}.get(
            self.separator, repr(self.separator)
        )
        notes = [f"{len(self.names)} columns separated by {separator}"]
        notes += [] if self.has_header else ["no header, so they are named 1, 2, ..."]
        notes += [f"{self.titles} title row(s) skipped"] * bool(self.titles)
        notes += ["quotes are text"] * (not self.quoted) + ["decimal commas"] * (self.decimal == ",")
        return "; ".join(notes)


def _rows(lines: Sequence[str], separator: str, quoted: bool) -> list[tuple[int, int, list[str]]]:
    """The rows that are not blank, each with the line before it and its last line."""
    reader = csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
    rows = []
    before = 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append((before, reader.line_num, [cell.strip() for cell in cells]))
            before = reader.line_num
    except csv.Error:  # An oversized cell. The reader proper refuses that row.
        pass
    return rows


def _regularity(rows: Sequence[tuple[int, int, list[str]]]) -> tuple[float, int]:
    """The share of rows that have the usual width, and that width."""
    widths = Counter(len(cells) for _, _, cells in rows if len(cells) > 1)
    width = max(widths, key=lambda each: (widths[each], each), default=1)
    return widths[width] / max(len(rows), 1), width


def _is_header(first: Sequence[str], body: Sequence[Sequence[str]], wanted: Collection[str]) -> bool:
    if {name.lower() for name in wanted if not name.isdigit()} & {cell.lower() for cell in first}:
        return True
    if len(first) > 2 and list(first) == [str(place) for place in range(len(first))]:  # As pandas numbers columns.
        return True
    for place, cell in enumerate(first):
        below = [row[place] for row in body if len(row) > place and not is_missing(row[place])]
        if (
            not is_missing(cell)
            and as_number(cell) is None
            and not looks_numeric(cell)
            and below
            and all(map(looks_numeric, below))
        ):
            return True
    return not any(map(looks_numeric, first)) and not any(name.isdigit() for name in wanted)


def sniff(path: str, lines: Sequence[str], wanted: Collection[str], decimal: str | None) -> Layout:
    """`wanted` are the names that the settings use. They help to find the header, and give it their letter case."""
    hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
    lines = ["\n", *lines[1:]] if hint else lines
    tabs_quoted = not any(map(_BARE_QUOTE.search, lines[:1] if _has_line_breaks_in_cells(lines) else lines))
    parses = {each: _rows(lines, each, each != "\t" or tabs_quoted) for each in (hint[1] if hint else SEPARATORS)}
    shares = {each: _regularity(rows)[0] for each, rows in parses.items()}
    separator = next(each for each, share in shares.items() if share >= 0.9 * max(shares.values()))
    if not (rows := parses[separator]):
        raise UserError(f"{path} is empty")
    separator, width = (separator, _regularity(rows)[1]) if shares[separator] else (",", 1)

    def is_title(cells: Sequence[str]) -> bool:
        filled = sum(map(bool, cells))
        return len(cells) < width - 1 or filled > width or (filled == 1 < width and cells[0] != "")

    named = {name.lower() for name in wanted if not name.isdigit()}
    tops = [place for place, (_, _, cells) in enumerate(rows[:50]) if not is_title(cells)]
    top = next((place for place in tops if named & {cell.lower() for cell in rows[place][2]}), None)
    top = next((place for place in tops if len(rows[place][2]) >= width), 0) if top is None else top
    (before, after, first), body = rows[top], [cells for _, _, cells in rows[top + 1 :]]
    has_header = _is_header(first, body, wanted)
    names = [cell if has_header and cell else str(place + 1) for place, cell in enumerate(first)]
    while (
        len(names) > 1
        and not any(len(row) >= len(names) and row[len(names) - 1] for row in (first, *body))
        and has_header
    ):
        names.pop()  # Every line ends in a separator.
    if has_header and body and len(names) == width - 1 and all(len(row) == width and row[-1] for row in body[:20]):
        names.insert(0, "row")  # R writes no heading over its row names.
    spelling = {name.lower(): name for name in wanted if name not in names}
    names = [spelling.get(name.lower(), name) for name in names]
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"{path}, line {after}: {count} columns are named {name!r}")
    decimal = decimal or decimal_mark(body if has_header else [first, *body])
    quoted = separator != "\t" or tabs_quoted
    return Layout(separator, quoted, names, has_header, after if has_header else before, top, decimal)


def _has_line_breaks_in_cells(lines: Sequence[str]) -> bool:
    """Whether tab-separated lines are regular only when read with their quotes."""
    return _regularity(_rows(lines, "\t", True))[0] > _regularity(_rows(lines, "\t", False))[0]
