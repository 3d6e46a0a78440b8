"""Saying why an input cannot be opened: it is forbidden, a folder, or a link to nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairconn.errors import MissingInputError


class UnreadableError(MissingInputError):
    """An input's name is there, but the file cannot be opened."""


def require_readable(path: Path) -> None:
    """Refuse a path that cannot be opened for reading, with an error that names it.

    Raises
    ------
    UnreadableError
        If the path is a folder, a link to nothing, or a file that this user may not read.
    FileNotFoundError
        If there is nothing at the path.
    """
    try:
        path.open("rb").close()
    except IsADirectoryError:
        raise UnreadableError(f"{path} is a folder, where a file is needed. Check the path.") from None
    except PermissionError:
        raise UnreadableError(f"{path} cannot be read: permission denied. Ask its owner for access.") from None
    except FileNotFoundError:
        if not path.is_symlink():
            raise
        raise UnreadableError(
            f"{path} is a link to {path.readlink()}, which does not exist. Restore the file; in a DataLad dataset, "
            "run `datalad get`."
        ) from None


@contextmanager
def naming_unreadable(path: Path) -> Iterator[None]:
    """Give `require_readable`'s error in place of the one that a library raises when it cannot open `path`."""
    try:
        yield
    except OSError:
        require_readable(path)
        raise


def is_listed(path: Path) -> bool:
    """Tell whether the folder lists this name, even as a link to nothing.

    An optional input that cannot be read must be refused. `Path.exists` would pass over it as if it were absent.
    """
    return path.exists() or path.is_symlink()
