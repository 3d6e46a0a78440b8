"""Cells as numbers or as categories. What could be read in two ways is refused."""

import re
from collections.abc import Sequence

import numpy as np

from fairconn.errors import InputError
from fairconn.io.phenotypes.table import Table
from fairconn.models.spelling import plain_minus

BLANK = ("", "n/a", "#n/a")
# `NA` can name a group, so these mean missing only among numbers.
NO_NUMBER = (*BLANK, "na", "nan", "null", "none", ".", "<na>")
_POINT = re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+(\.\d*)?|\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_COMMA = re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+(,\d*)?|\d+,?\d*|,\d+)([eE][+-]?\d+)?", re.ASCII)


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
