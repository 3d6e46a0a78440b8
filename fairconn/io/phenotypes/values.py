"""Cells as numbers or as categories. What could be read in two ways is refused."""

import re
from collections.abc import Sequence

import numpy as np

from fairconn.errors import InputError, listed
from fairconn.io.phenotypes.table import Table
from fairconn.models.spelling import category, fold, plain_minus

BLANK = ("", "n/a", "#n/a")
# `NA` can name a group, so these mean missing only among numbers.
NO_NUMBER = (*BLANK, "na", "nan", "null", "none", ".", "<na>")
_POINT = re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+(\.\d*)?|\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_COMMA = re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+(,\d*)?|\d+,?\d*|,\d+)([eE][+-]?\d+)?", re.ASCII)
_CODE = re.compile(r"-[1-9]|-?(9+[6-9]|5{3,}|6{3,}|7{2,}|8{2,})|-1{3,}|-10{3,}")
_CATEGORY_NAME = re.compile(
    r"(?<![a-z])(site|scanner|race|ethnicity|group|dx|diagnosis|cohort|cent(er|re)|batch|category|type|code|id|sex|gender)(?![a-z])"
)


def is_number(text: str) -> bool:
    return bool(_POINT.fullmatch(plain_minus(text)) or _COMMA.fullmatch(plain_minus(text)))


def parse_numbers(
    texts: Sequence[str], lines: Sequence[int], column: str, table: Table, decimal: str | None
) -> list[float]:
    """One decimal mark must fit the whole column."""
    where = f"Column {column!r} of {table.name}"
    filled = [
        (plain_minus(text), line) for text, line in zip(texts, lines, strict=True) if text.casefold() not in NO_NUMBER
    ]
    marks = {"point": _POINT, "comma": _COMMA}
    misfits = {
        mark: next((cell for cell in filled if not marks[mark].fullmatch(cell[0])), None)
        for mark in ([decimal] if decimal else marks)
    }
    fitting = [mark for mark, misfit in misfits.items() if misfit is None]
    if not fitting:
        text, line = next((cell for cell in filled if not is_number(cell[0])), None) or next(
            filter(None, misfits.values())
        )
        if is_number(text):
            raise InputError(
                f"{where} has {text!r} on line {line}, with another decimal mark than expected. Use one mark."
            )
        raise InputError(
            f"{where} has the text {text!r} on line {line}, where a number is needed. Correct it; or, if it means "
            "missing, add it to --missing-codes; or, if the column is a confound with categories, add it to "
            "--categorical."
        )
    if len(fitting) == 2 and (marked := next((cell for cell in filled if "," in cell[0] or "." in cell[0]), None)):
        if ("," in marked[0]) != table.has_decimal_commas:
            raise InputError(
                f"{where} has {marked[0]!r} on line {marked[1]}, whose mark may set off decimals or thousands. Say "
                "which with --decimal point or --decimal comma."
            )
        fitting = ["comma" if "," in marked[0] else "point"]
    translation = str.maketrans({",": None} if fitting[0] == "point" else {".": None, ",": "."})
    numbers = [
        np.nan if text.casefold() in NO_NUMBER else float(plain_minus(text).translate(translation)) for text in texts
    ]
    if np.isinf(numbers).any():
        raise InputError(
            f"{where} has a number too large to be real, on line {lines[int(np.isinf(numbers).argmax())]}. Correct it."
        )
    return numbers


def codes_for(column: str, entries: Sequence[str]) -> set[str]:
    """The values among CODE and COLUMN=CODE entries that apply to a column."""
    pairs = (entry.rpartition("=") for entry in entries)
    return {category(code) for name, _, code in pairs if not name or fold(name) == fold(column)}


def check_for_codes(values: np.ndarray, column: str, valid: set[str]) -> None:
    """Refuse a value such as -9999 or 999 that lies further from the others than these are spread."""
    distinct = np.unique(values[~np.isnan(values)])
    suspect = np.array(
        [value.is_integer() and bool(_CODE.fullmatch(f"{value:.0f}")) for value in distinct.tolist()], bool
    )
    if suspect.all():
        return
    low, high = distinct[~suspect][[0, -1]]
    # Three-digit codes are so seldom real that a smaller distance is enough.
    reach = np.where(np.abs(distinct) > 500, 0.5, 1) * max(high - low, 2)
    far = [f"{value:.0f}" for value in distinct[suspect & ((distinct < low - reach) | (distinct > high + reach))]]
    if far := [code for code in far if code not in valid]:
        entries = " ".join(f"'{column}={code}'" for code in far)
        raise InputError(
            f"Column {column!r} has {listed(far)}, far from its other values ({low:g} to {high:g}). If that means "
            f"missing, add --missing-codes {entries}. If it is real, add --valid-values {entries}."
        )


def check_not_category(values: np.ndarray, column: str) -> None:
    """Refuse whole numbers that look like codes: by the column's name, or by counting from 0 or 1."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 3 or (distinct % 1).any():
        return
    counts_up = distinct[0] in (0, 1) and distinct[-1] < min(1.5 * len(distinct) + 1, 40)
    if counts_up or _CATEGORY_NAME.search(column.casefold()):
        raise InputError(
            f"Column {column!r} holds {len(distinct)} whole numbers ({listed(map(int, distinct), 5)}) that may be "
            f"category codes. Say which they are: --categorical '{column}' or --continuous '{column}'."
        )
