"""The two ways in which CCi-MOBILE writes a map: MATLAB assignments, which are read and never run, and JSON.

Neither what it says of the listener nor a line that cannot be read is ever quoted, since both may hold a name.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tonotope.audio import EAR_NAMES
from tonotope.errors import MapError

TABLE = "El_CF1_CF2_THR_MCL_Gain"
# By ear, and then by key as the file spells it. The table is a list of rows.
Sides = dict[str, dict[str, Any]]

_TEXT = r"""'(?:[^'\n]|'')*'|"[^"\n]*\""""
_TOKEN = re.compile(rf"(?<![\w)\]])(?:{_TEXT})|%.*|\.\.\..*\n?|[\s\S]")
_ASSIGNMENT = re.compile(r"MAP\.(\w+)\.(\w+)\s*=\s*(.*)", re.IGNORECASE | re.DOTALL)
_COLUMN_OF_TABLE = re.compile(rf"(size\()?MAP\.\w+\.{TABLE}(\(:,\d\)'?|,1\))", re.IGNORECASE)
_TIDYING = re.compile(r"(clear|clc|close)\b[\w ]*")
_JSON_COLUMNS = ("electrodes", "lowercutofffrequencies", "highercutofffrequencies", "thr", "mcl", "gains")


class Expression(NamedTuple):
    """What only MATLAB could work out."""

    line: int
    is_part_of_table: bool


def parse_matlab(text: str) -> Sides:
    sides: Sides = {}
    for line, statement in _statements(text):
        if _TIDYING.fullmatch(statement):
            continue
        found = _ASSIGNMENT.fullmatch(statement)
        if not found or (side := found[1].lower()) not in ("general", *EAR_NAMES):
            raise MapError(f"line {line} is not like MAP.Left.KEY = value, and a map is read as text and never run")
        key, value = found[2], found[3]
        if side == "general":
            continue
        if re.fullmatch(_TEXT, value):
            sides.setdefault(side, {})[key] = value[1:-1]
        elif re.fullmatch(r"\[[^][]*\]", value):
            rows = (row.replace(",", " ").split() for row in re.split(r"[;\n]", value[1:-1]))
            sides.setdefault(side, {})[key] = [row for row in rows if row]
        else:
            sides.setdefault(side, {})[key] = _number(value, line)
    return sides


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each with the line on which it starts, and without its comments."""
    parts: list[str] = []
    line, start, depth, comment_depth = 1, 1, 0, 0
    for token in _TOKEN.findall(re.sub(r"\r\n?", "\n", text) + "\n"):
        start = start if parts else line
        line += token.count("\n")
        if token.startswith("%"):
            comment_depth = max(comment_depth + {"%{": 1, "%}": -1}.get(token.rstrip(), 0), 0)
        elif comment_depth or (not parts and token.isspace()):
            continue
        elif depth or token not in ";,\n":
            depth += (token in "[({") - (token in "])}")
            parts.append(" " if token.startswith("...") else token)
        else:
            if statement := "".join(parts).strip():
                yield start, statement
            parts = []
    if parts:
        raise MapError(f"line {start}: its brackets do not pair up")


def _number(text: str, line: int) -> float | Expression:
    """Levels are often typed as fractions, such as 4/256."""
    numerator, slash, denominator = text.partition("/")
    try:
        return float(numerator) / (float(denominator) if slash else 1)
    except (ValueError, ZeroDivisionError):
        return Expression(line, bool(_COLUMN_OF_TABLE.fullmatch("".join(text.split()))))


def parse_json(text: str) -> Sides:
    """The app wraps each side in a list, and starts each key with the side's name."""
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise MapError(f"not valid JSON: {error}") from None
    sides: Sides = {}
    for name, side in document.items() if isinstance(document, dict) else ():
        if name.lower() in EAR_NAMES and side:
            keys = side[0] if isinstance(side, list) and len(side) == 1 else side
            if not isinstance(keys, dict):
                raise MapError(f"{name} must hold one object of keys")
            sides[name.lower()] = {key.rpartition(".")[2]: _with_plain_rows(value) for key, value in keys.items()}
    return sides


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen = set()
    for key, _ in pairs:
        if key.lower() in seen:
            raise MapError(f"the key {key!r:.60} stands twice")
        seen.add(key.lower())
    return dict(pairs)


def _with_plain_rows(value: Any) -> Any:
    if not isinstance(value, list) or not all(isinstance(row, dict) for row in value):
        return value
    rows = ({column.lower(): cell for column, cell in row.items()} for row in value)
    return [[row[column] for column in _JSON_COLUMNS if column in row] for row in rows]
