"""An array of numbers in a text file, as pandas, R, MATLAB, AFNI and spreadsheets write it.

The file does not state its layout, so the delimiter, the decimal mark, the header and the column of row names are
each inferred. The last line is the guide, because it is the one that is surely data. A file that makes no sense
raises ValueError with the cause, and `read_array` adds the file's name.
"""

import re
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fairconn.io.connectomes.base import Array
from fairconn.io.files import read_text, restore_cell

_MISSING = ["", "n/a", "NA", "NaN", "nan", "-nan", "N/A"]
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|inf)", re.IGNORECASE)
# What stands above a column of row names: pandas writes nothing, and XCP-D and we write "Node".
_CORNER_CELLS = ("", "Node")
# A single line that is shorter than this counts as no data.
_SHORTEST_LINE = 6


class _Header(NamedTuple):
    """The columns' names if there are any, whether they fill the first row, and whether they announce row names."""

    names: list[str] | None
    is_first_row: bool = False
    announces_row_names: bool = False


class _Body(NamedTuple):
    """Lines that hold `width` values each and nothing else, with their columns' names if there are any."""

    lines: list[str]
    width: int
    names: list[str] | None


def read_text_array(path: Path) -> Array:
    """Read delimited text, with or without a header, row names and `#` comments."""
    lines = [line for line in read_text(path).split("\n") if line.strip(" \t,;")]
    comments = list(takewhile(_is_comment, lines))
    lines = [line for line in lines if not _is_comment(line)]
    if len(lines) < 2 and len("".join(lines)) < _SHORTEST_LINE:
        raise ValueError("it is empty")

    delimiter = _find_delimiter(lines[-1])
    lines = _with_decimal_points(lines, delimiter)
    lines = _without_padding(lines, delimiter)
    body = _find_body(lines, comments, delimiter)
    _check_widths(body, delimiter)
    values = _parse_cells(delimiter.join(body.lines), delimiter).reshape(-1, body.width)

    if body.names is None:
        return Array(values)
    # pandas numbers unnamed columns from 0. That shows which way the table lies, but names nothing.
    if body.names == [str(position) for position in range(body.width)]:
        return Array(values, by_column=True)
    return Array(values, tuple(body.names), by_column=True)


def _is_comment(line: str) -> bool:
    return line.startswith("#")


def _is_value(cell: str) -> bool:
    """Tell whether a cell is a number, or one of the ways to write that a number is missing."""
    return cell in _MISSING or bool(_NUMBER.fullmatch(cell))


def _unquote(cell: str) -> str:
    return cell.strip().strip('"')


def _find_delimiter(last_line: str) -> str:
    # The comma comes last, since beside a tab or a semicolon it is the decimal mark.
    for delimiter in ("\t", ";", ","):
        if delimiter in last_line.strip():
            return delimiter
    return " "


def _after_first_cell(line: str, delimiter: str) -> str:
    """Drop a line's first cell, which may be a row's name and hold any character."""
    return line.partition(delimiter)[2]


def _with_decimal_points(lines: list[str], delimiter: str) -> list[str]:
    """Turn decimal commas into points. A header keeps the commas of its names."""
    if delimiter not in ("\t", ";") or "," not in _after_first_cell(lines[-1], delimiter):
        return lines
    converted = [line.replace(",", ".") for line in lines]
    if not _is_value(converted[0].split(delimiter)[-1]):
        converted[0] = lines[0]
    return converted


def _without_padding(lines: list[str], delimiter: str) -> list[str]:
    """Remove the spaces that align the columns, and a delimiter that ends every line."""
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    elif " " in _after_first_cell(lines[-1], delimiter):
        lines = [delimiter.join(map(str.strip, line.split(delimiter))) for line in lines]
    if all(line.endswith(delimiter) for line in lines):
        lines = [line[:-1] for line in lines]
    return lines


def _find_body(lines: list[str], comments: list[str], delimiter: str) -> _Body:
    """Take the header and the row names off the values."""
    width = lines[-1].count(delimiter) + 1
    first_row = [restore_cell(_unquote(cell)) for cell in lines[0].split(delimiter)]
    header = _find_header(first_row, [_unquote(cell) for cell in lines[-1].split(delimiter)], comments)
    if header.is_first_row:
        lines = lines[1:]
    body = _Body(lines, width, header.names)

    first_column = [_unquote(line.partition(delimiter)[0]) for line in lines]
    if not header.announces_row_names:
        texts = [cell for cell in first_column if not _is_value(cell)]
        if not texts:
            return body
        # A column that starts and ends with numbers is data with a stray word in it, and not row names.
        if _is_value(first_column[0]) and _is_value(first_column[-1]):
            raise ValueError(f"its first column has the text {texts[0]!r}")
    return _without_row_names(body, first_column, delimiter)


def _find_header(first_row: list[str], last_row: list[str], comments: list[str]) -> _Header:
    """Find the columns' names in the first row, or else in the last comment, where AFNI puts them."""
    width = len(last_row)
    lacks_corner = len(first_row) == width - 1  # as R writes a table with row names
    has_corner = first_row[0] in _CORNER_CELLS and all(first_row[1:])
    announces_row_names = lacks_corner or has_corner

    heads_first_column = not _is_value(first_row[0]) and _is_value(last_row[0])  # as "time" does
    n_unlabelled = 1 if announces_row_names or heads_first_column else 0
    is_numbered = len(first_row) > 2 and _are_labels(first_row[n_unlabelled:], last_row[1:])
    if is_numbered:
        first_row = [str(round(float(cell))) if _is_whole(cell) else cell for cell in first_row]
    has_text = not all(_is_value(cell) for cell in first_row[1:])
    if is_numbered or has_text:
        if len(first_row) not in (width, width - 1):
            raise ValueError(f"its first row has {len(first_row)} cells and its last has {width}")
        return _Header(first_row, is_first_row=True, announces_row_names=announces_row_names)

    words = comments[-1].replace("#", " ").split() if comments else []
    return _Header(words if len(words) == width else None)


def _is_whole(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and float(cell).is_integer()


def _are_labels(cells: list[str], data: list[str]) -> bool:
    """Recognise an atlas's labels, or giga_connectome's positions, above a row of data.

    They are different whole numbers from 0 up. Where the data are whole numbers too, they must also rise.
    """
    if not all(_is_whole(cell) for cell in cells):
        return False
    numbers = [float(cell) for cell in cells]
    if min(numbers) < 0 or len(set(numbers)) < len(numbers):
        return False
    has_fractions = any(_NUMBER.fullmatch(cell) and not _is_whole(cell) for cell in data)
    return has_fractions or all(earlier < later for earlier, later in pairwise(numbers))


def _without_row_names(body: _Body, row_names: list[str], delimiter: str) -> _Body:
    """Drop the first column. In a square matrix it can name the regions, and put the rows in the columns' order."""
    lines = [_after_first_cell(line, delimiter) for line in body.lines]
    width = body.width - 1
    is_square = len(row_names) == width
    if not body.names:
        return _Body(lines, width, row_names if is_square else None)

    names = body.names[-width:]
    if is_square and set(row_names) == set(names) and row_names != names:
        lines = [lines[row_names.index(name)] for name in names]
    return _Body(lines, width, names)


def _check_widths(body: _Body, delimiter: str) -> None:
    for number, line in enumerate(body.lines, start=1):
        n_values = line.count(delimiter) + 1
        if n_values != body.width:
            raise ValueError(f"row {number} has {n_values} values and the last has {body.width}")


def _parse_cells(cells: str, delimiter: str) -> np.ndarray:
    """Convert the cells as one long column, which Arrow does far faster than hundreds of short ones."""
    one_cell_a_line = (cells + delimiter).encode().replace(delimiter.encode(), b"\n")
    table = csv.read_csv(
        pa.py_buffer(one_cell_a_line),
        csv.ReadOptions(use_threads=False, column_names=["value"], block_size=len(one_cell_a_line) + 1),
        # This delimiter is in no text, so a cell is never split again. An empty line is a missing value.
        csv.ParseOptions(delimiter="\x1f", ignore_empty_lines=False),
        csv.ConvertOptions(column_types={"value": pa.float64()}, null_values=_MISSING),
    )
    return table.column(0).to_numpy()
