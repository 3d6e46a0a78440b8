"""Errors that a user can mend. Each is one line, and carries its BIDS-App exit code."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data cannot be used as they are."""

    exit_code = 65


class UsageError(InputError):
    """A flag or study-file key is wrong."""

    exit_code = 64


class MissingInputError(InputError):
    """A needed file does not exist."""

    exit_code = 66


class DatasetError(InputError):
    """INPUT is not a dataset that can be processed."""

    exit_code = 16


class LevelError(InputError):
    """The analysis level is unknown."""

    exit_code = 17


class NothingSelectedError(InputError):
    """The selection matches no data."""

    exit_code = 18


class OutputError(InputError):
    """The outputs cannot be created without harming what is there."""

    exit_code = 73


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_case = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_case, n=1)
    return f"Did you mean {by_case[nearest[0]]!r}?" if nearest else f"Choose from: {listed(by_case.values())}."
