"""One spelling for each participant, visit, column and level, wherever they are written."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

_AFTER_ALL_NUMBERS = 10**6


def participant_key(text: str) -> str:
    """Write an ID without `sub-`, ABCD's prefix, zero padding or letter case."""
    key = re.sub(r"^(sub-)?(ndar_?inv)?", "", unicodedata.normalize("NFC", text.strip().casefold()))
    number = re.fullmatch(r"0*(\d+)(\.0+)?", key)
    return number[1] if number else key


def session_key(text: str) -> str:
    """Write a session without `ses-`, padding or case. ABCD's event names become its session labels, such as 00a."""
    key = re.sub(r"[\W_]", "", text.strip().casefold().removeprefix("ses-"))
    if key == "baselineyear1arm1":
        return "00a"
    year = re.fullmatch(r"(\d+)yearfollowupyarm1", key)
    if year:
        return f"{int(year[1]):02}a"
    return re.sub(r"^0+(?=\d+$)", "", key)


def natural_order(key: str) -> tuple[int, str]:
    """Give a sorting key that puts numbers first, by their value, and then text."""
    if key.isdigit():
        return len(key), key
    return _AFTER_ALL_NUMBERS, key


def fold(name: str) -> str:
    """Write a name without its letter case and stray spaces, and with accents in one of Unicode's forms."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def plain_minus(text: str) -> str:
    """Replace the typographic minus sign by the keyboard's."""
    return text.replace("\N{MINUS SIGN}", "-")


def category(text: str) -> str:
    """Write a level in its one spelling: 1, 1.0 and 1,0 are one level, and so are M and m."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", fold(plain_minus(text)))


def find_level(typed: str, levels: Iterable[str], labels: Mapping[str, str]) -> str:
    """Find the level that a user means, by its code or by its label.

    Parameters
    ----------
    typed : str
        What the user wrote. It is returned as it is if it names no level.
    levels : iterable of str
        The levels that a column holds.
    labels : mapping
        The label of each code, as a BIDS sidecar gives them.
    """
    by_code = {category(level): level for level in levels}
    if category(typed) in by_code:
        return by_code[category(typed)]
    for code, label in labels.items():
        if code in by_code and fold(label) == fold(typed):
            return by_code[code]
    return typed


def codes_for(column: str, entries: Iterable[str]) -> set[str]:
    """Pick the values that apply to a column from entries written as CODE or COLUMN=CODE."""
    codes = set()
    for entry in entries:
        name, _, code = entry.rpartition("=")
        if not name or fold(name) == fold(column):
            codes.add(category(code))
    return codes
