"""One spelling for each participant, visit, column and level, wherever they are written."""

import re


def participant_key(text: str) -> str:
    """Without `sub-`, ABCD's prefix, zero padding or letter case."""
    key = re.sub(r"^(sub-)?(ndar_?inv)?", "", text.strip().casefold())
    number = re.fullmatch(r"0*(\d+)(\.0+)?", key)
    return number[1] if number else key


def session_key(text: str) -> str:
    """ABCD's event names come out as its session labels, such as 00a."""
    key = re.sub(r"[\W_]", "", text.strip().casefold().removeprefix("ses-"))
    if key == "baselineyear1arm1":
        return "00a"
    if year := re.fullmatch(r"(\d+)yearfollowupyarm1", key):
        return f"{int(year[1]):02}a"
    return re.sub(r"^0+(?=\d+$)", "", key)


def natural_order(key: str) -> tuple[int, str]:
    return (len(key) if key.isdigit() else 10**6), key


def fold(name: str) -> str:
    """A name without its letter case and stray spaces."""
    return " ".join(name.split()).casefold()


def plain_minus(text: str) -> str:
    return text.replace("\N{MINUS SIGN}", "-")


def category(text: str) -> str:
    """One spelling for a level: 1, 1.0 and 1,0 are one, and so are M and m."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", fold(plain_minus(text)))
