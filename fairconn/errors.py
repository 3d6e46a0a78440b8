"""Errors that a user can mend. Each is one line, and carries its BIDS-App exit code."""

import re
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

# A flag starts a word. Text in backticks is a whole command, and text in quotes is the user's own.
_FLAG_OR_QUOTED = re.compile(r"`[^`]*`|(?<!\w)'[^']*'|(?<![^\s(])--(?P<flag>[a-z][a-z0-9]*(?:-[a-z0-9]+)*)")


class InputError(ValueError):
    """The data cannot be used as they are.

    A message is written with the command's flags, such as ``--svr-c``, and `message` gives it so.
    ``str(error)``, which is what a Python caller sees, names the keywords instead, such as ``svr_c``.
    """

    exit_code = 65

    @property
    def message(self) -> str:
        """The message as the command prints it."""
        return super().__str__()

    def __str__(self) -> str:
        """Give the message for a Python caller."""
        return as_keywords(self.message)


class FaultyRunError(InputError):
    """One run's data cannot be used. Where a participant has others, the run is excluded and those go on."""


class UsageError(InputError):
    """A flag, keyword or study-file key is wrong."""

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


class ReportError(InputError):
    """The results are whole, but a part of their report could not be drawn."""

    exit_code = 70


class OutputError(InputError):
    """The outputs cannot be created without harming what is there."""

    exit_code = 73


@dataclass(frozen=True)
class Failure:
    """Why a step did not finish, as data that can pass between processes.

    Attributes
    ----------
    message : str
        One line for the user of the command.
    exit_code : int
        The status that the command ends with.
    """

    message: str
    exit_code: int

    @classmethod
    def from_error(cls, error: BaseException) -> Self:
        """Describe any exception by its type, with the remedy where one is known."""
        if isinstance(error, InputError):
            return cls(error.message, error.exit_code)
        if isinstance(error, FileNotFoundError):
            return cls(f"{error.filename or error} does not exist. Check the path, and run again.", 66)
        if isinstance(error, OSError):
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            return cls(f"{cause}. Mend that and rerun; finished work is kept.", 74)
        if isinstance(error, BrokenExecutor | MemoryError):
            advice = "Give the job more memory, or lower --nprocs, and rerun."
            return cls(f"A worker was killed, most likely for lack of memory. {advice}", 1)
        return cls(f"{type(error).__name__}: {error}", 1)


def as_keywords(message: str) -> str:
    """Write each flag in a message as the Python keyword that it stands for."""

    def rewrite(match: re.Match[str]) -> str:
        if match["flag"] is None:
            return match[0]
        keyword = match["flag"].replace("-", "_")
        return f"`{keyword}`"

    return _FLAG_OR_QUOTED.sub(rewrite, message)


def listed(items: Iterable[object], most: int = 8) -> str:
    """List the first few items, for a message."""
    names = [str(item) for item in items]
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most} more"
    return text


def suggest(name: str, known: Iterable[str]) -> str:
    """Write a sentence that offers the nearest known name, or else lists them."""
    by_case = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_case, n=1)
    if nearest:
        return f"Did you mean {by_case[nearest[0]]!r}?"
    return f"Choose from: {listed(by_case.values())}."
