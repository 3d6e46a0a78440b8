"""Cells as numbers, with a decimal point or a decimal comma. What could be read in two ways is refused."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairconn.errors import InputError
from fairconn.io.phenotypes.table import Table
from fairconn.models.spelling import plain_minus

BLANK = ("", "n/a", "#n/a")
# `NA` can name a group, so these mean missing only among numbers.
NO_NUMBER = (*BLANK, "na", "nan", "null", "none", ".", "<na>")


class _Notation(NamedTuple):
    """A way to write numbers: their pattern, and the translation that leaves them as Python reads them."""

    pattern: re.Pattern[str]
    to_python: Mapping[int, str | None]


# Under the names that --decimal takes. In each, the other mark may set off thousands.
_NOTATIONS = {
    "point": _Notation(
        re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+(\.\d*)?|\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII),
        str.maketrans({",": None}),
    ),
    "comma": _Notation(
        re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+(,\d*)?|\d+,?\d*|,\d+)([eE][+-]?\d+)?", re.ASCII),
        str.maketrans({".": None, ",": "."}),
    ),
}


def is_number(text: str) -> bool:
    """Tell whether a text is a number, with either decimal mark."""
    text = plain_minus(text)
    return bool(_NOTATIONS["point"].pattern.fullmatch(text) or _NOTATIONS["comma"].pattern.fullmatch(text))


def parse_numbers(
    texts: Sequence[str], lines: Sequence[int], column: str, table: Table, decimal: str | None
) -> list[float]:
    """Read a column's cells as numbers. One decimal mark must fit them all.

    Parameters
    ----------
    texts : sequence of str
        The cells.
    lines : sequence of int
        Each cell's line in the file, for messages.
    column : str
        The column's name, for messages.
    table : Table
        The table, whose other columns may show which mark it uses.
    decimal : {"point", "comma"} or None
        The decimal mark, if the user has stated it.

    Returns
    -------
    list of float
        One number for each cell, with NaN for those in `NO_NUMBER`.
    """
    where = f"Column {column!r} of {table.name}"
    filled = {row: plain_minus(text) for row, text in enumerate(texts) if text.casefold() not in NO_NUMBER}
    marks = _fitting_marks(filled, lines, where, decimal)
    mark = marks[0] if len(marks) == 1 else _settle_mark(filled, lines, where, table)

    to_python = _NOTATIONS[mark].to_python
    numbers = [np.nan] * len(texts)
    for row, text in filled.items():
        numbers[row] = float(text.translate(to_python))

    infinite_rows = np.flatnonzero(np.isinf(numbers)).tolist()
    if infinite_rows:
        raise InputError(f"{where} has a number too large to be real, on line {lines[infinite_rows[0]]}. Correct it.")
    return numbers


def _fitting_marks(filled: Mapping[int, str], lines: Sequence[int], where: str, decimal: str | None) -> list[str]:
    """List the decimal marks under which every cell is a number, or name the cell that leaves none."""
    fitting = []
    misfit_rows = []
    for mark in [decimal] if decimal else _NOTATIONS:
        pattern = _NOTATIONS[mark].pattern
        misfit_row = next((row for row, text in filled.items() if not pattern.fullmatch(text)), None)
        if misfit_row is None:
            fitting.append(mark)
        else:
            misfit_rows.append(misfit_row)
    if fitting:
        return fitting

    for row, text in filled.items():
        if not is_number(text):
            raise InputError(
                f"{where} has the text {text!r} on line {lines[row]}, where a number is needed. Correct it; or, if it "
                "means missing, add it to --missing-codes; or, if the column is a confound with categories, add it to "
                "--categorical. A target must be a quantity, since classes are not predicted."
            )
    row = misfit_rows[0]
    raise InputError(
        f"{where} has {filled[row]!r} on line {lines[row]}, with another decimal mark than expected. Use one mark."
    )


def _settle_mark(filled: Mapping[int, str], lines: Sequence[int], where: str, table: Table) -> str:
    """Choose the mark of a column that fits both, as 1,500 does. It is decimal only if it is the table's own mark."""
    row = next((row for row, text in filled.items() if "," in text or "." in text), None)
    if row is None:
        return "point"  # whole numbers read the same under both
    mark = "comma" if "," in filled[row] else "point"
    tables_mark = "comma" if table.has_decimal_commas else "point"
    if mark != tables_mark:
        raise InputError(
            f"{where} has {filled[row]!r} on line {lines[row]}, whose mark may set off decimals or thousands. Say "
            "which with --decimal point or --decimal comma."
        )
    return mark
