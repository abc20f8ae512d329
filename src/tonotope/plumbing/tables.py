"""CSV tables: read as spreadsheets save them, written so that text stays text."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TextIO

from tonotope.errors import TonotopeError
from tonotope.plumbing.files import PathLike, atomic_path, open_text

# Holds the pulses of a two-hour pattern.
MAX_TABLE_BYTES = 4 << 30
_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    """One line of a table, with cells by lower-case column name."""

    line: int
    cells: Mapping[str, str]

    def text(self, column: str) -> str:
        value = self.cells.get(column, "")
        if not value:
            raise TonotopeError(f"line {self.line}: {column} is empty")
        return value

    def number(self, column: str) -> float:
        """The cell's value, with a decimal point or a decimal comma."""
        text = self.text(column)
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise TonotopeError(f"line {self.line}: {column} = {text!r} is not a plain number")
        return value

    def integer(self, column: str) -> int:
        text, value = self.text(column), self.number(column)
        if _MAYBE_THOUSANDS.fullmatch(text) or not value.is_integer():
            raise TonotopeError(f"line {self.line}: {column} = {text!r} must be a whole number without separators")
        return int(value)


def read_table(path: PathLike, required: Sequence[str], aliases: Mapping[str, str] | None = None) -> Iterator[Row]:
    """The rows below the first line that names all `required` columns. Empty rows are skipped."""
    try:
        with open_text(path, MAX_TABLE_BYTES) as lines:
            header_line, delimiter, header = _find_header(lines, required, aliases or {})
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for raw_cells in reader:
                line, cells = header_line + reader.line_num, [_unescape(cell.strip()) for cell in raw_cells]
                if any(cells[len(header) :]):
                    raise TonotopeError(f"line {line}: {len(cells)} cells under {len(header)} column names")
                if any(cells):
                    yield Row(line, dict(zip(header, cells, strict=False)))
    except csv.Error as error:
        raise TonotopeError(f"not a CSV table: {error}") from error


def write_table(path: PathLike, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write atomically. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_escape, columns))
        writer.writerows([_escape(row.get(column)) for column in columns] for row in rows)


def _find_header(lines: TextIO, required: Sequence[str], aliases: Mapping[str, str]) -> tuple[int, str, list[str]]:
    fewest_missing = list(required)
    for number in range(1, _HEADER_SEARCH_LINES + 1):
        line = lines.readline(1 << 16)
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
            names = [aliases.get(name, name) for name in names]
            missing = [column for column in required if column not in names]
            if not missing:
                if repeated := [name for name in names if name and names.count(name) > 1]:
                    raise TonotopeError(f"line {number}: the column {repeated[0]!r} stands twice")
                return number, delimiter, names
            fewest_missing = min(fewest_missing, missing, key=len)
    raise TonotopeError(f"the header lacks the column(s) {', '.join(fewest_missing)}")


def _escape(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip("' ").startswith(_FORMULA_STARTS) else value


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.lstrip("' ").startswith(_FORMULA_STARTS) else cell
