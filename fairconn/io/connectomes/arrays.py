"""One person's array of numbers, with its regions' names if the file has them.

To support another format, write a function from a path to an `Array`, and add it to `_READERS`.
"""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairconn.errors import InputError, listed
from fairconn.io.connectomes.base import GIGABYTE, LARGEST_BYTES, Array
from fairconn.io.connectomes.matlab import read_matlab
from fairconn.io.connectomes.text import read_text_array
from fairconn.io.images import cifti
from fairconn.io.unreadable import naming_unreadable, require_readable

_FEWEST_VALUES = 3  # the edges between three regions
_LONGEST_CAUSE = 160  # characters of a library's message that ours repeats
_SIGNS_OF_DAMAGE = (ValueError, OSError, EOFError, IndexError, TypeError, zipfile.BadZipFile, zlib.error)


def read_array(path: Path, member: str | None = None) -> Array:
    """Read a matrix or a vector of numbers. Nothing is ever unpickled.

    Parameters
    ----------
    path : Path
        A file whose ending tells its format.
    member : str, optional
        The name of the array, where `path` is an .npz archive. In a stack it is "AXIS:POSITION".

    Returns
    -------
    Array
        Its values have one or two axes. Axes of length 1 are dropped.
    """
    where = f"{path} ({member})" if member else str(path)
    with _naming_damage(path, where):
        if not member:
            array = _read_file(path)
        elif path.suffix == ".npz":
            array = _read_member(path, member)
        else:
            axis, position = map(int, member.split(":"))
            stack = read_stack(path)
            array = stack._replace(values=np.array(np.moveaxis(stack.values, axis, 0)[position]))

    values = np.squeeze(array.values)
    is_real = values.dtype.kind in "fiu"
    if not is_real or values.ndim not in (1, 2) or values.size < _FEWEST_VALUES:
        raise InputError(f"{where} holds {values.dtype} of shape {array.values.shape}. Give one matrix of numbers.")
    return array._replace(values=values)


def read_stack(path: Path) -> Array:
    """Read or map an .npy or .mat file that holds everybody. It is kept until `close_archives`."""
    with _naming_damage(path, str(path)):
        return _open_stack(path, _state_of(path))


@contextmanager
def _naming_damage(path: Path, where: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        require_readable(path)
        cause = " ".join(str(error).split())
        # Arrow is given the cells as one long column, so the position that it reports would mislead.
        cause = re.sub(r"In CSV column.*double: ", "", cause)[:_LONGEST_CAUSE]
        raise InputError(f"{where} cannot be read as an array of numbers: {cause}. Mend or replace it.") from None


def list_members(path: Path) -> list[str]:
    """List the names of the arrays in an .npz archive."""
    try:
        with naming_unreadable(path), zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not an .npz file, or is truncated. Save or copy it again.") from None


def close_archives() -> None:
    """Let go of the archive or stack that `read_array` keeps open between its members."""
    _open_archive.cache_clear()
    _open_stack.cache_clear()


class _ArchiveState(NamedTuple):
    """What must be the same for an open archive to be used again.

    A cohort's archive is too large to hash for each member. The system sets `changed_ns` at every write, even one that
    keeps the size and the time of modification. `process` is here because a forked process must not share an open
    file's position.
    """

    inode: int
    size: int
    changed_ns: int
    process: int


def _state_of(path: Path) -> _ArchiveState:
    status = path.stat()
    return _ArchiveState(status.st_ino, status.st_size, status.st_ctime_ns, os.getpid())


@lru_cache(maxsize=1)
def _open_stack(path: Path, state: _ArchiveState) -> Array:
    if path.suffix == ".npy":
        return Array(np.lib.format.open_memmap(path, "r"))
    return _read_file(path)


@lru_cache(maxsize=1)
def _open_archive(path: Path, state: _ArchiveState) -> zipfile.ZipFile:
    """Open an archive once for all its members, since opening it reads the list of them all."""
    return zipfile.ZipFile(path)


def _check_size(n_bytes: int) -> None:
    if n_bytes > LARGEST_BYTES:
        raise ValueError(f"it is over {LARGEST_BYTES // GIGABYTE} GB")


def _read_member(path: Path, member: str) -> Array:
    """Read an array from an archive, and check its header before any memory is set aside for it."""
    archive = _open_archive(path, _state_of(path))
    try:
        entry = archive.getinfo(f"{member}.npy")
    except KeyError:
        raise ValueError("the archive has no array of that name") from None
    _check_size(entry.file_size)

    with archive.open(entry) as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(stream)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects, which are never loaded")
        if np.prod(shape, dtype=float) * dtype.itemsize > entry.file_size:
            raise ValueError(f"its header claims the shape {shape}, more than it holds")
        values = np.frombuffer(stream.read(), dtype)
    return Array(values.reshape(shape, order="F" if fortran_order else "C"))


def _read_file(path: Path) -> Array:
    for ending, read in _READERS.items():
        if path.name.lower().endswith(ending):
            _check_size(path.stat().st_size)
            return read(path)
    raise InputError(f"{path} is of no known kind. Give files that end in {listed(_READERS, len(_READERS))}.")


def _read_npy(path: Path) -> Array:
    # Mapping the file refuses pickles, and a header that claims more than the file holds.
    return Array(np.array(np.lib.format.open_memmap(path, "r")))


def _read_parcellated_cifti(path: Path) -> Array:
    header = cifti.read_header(path)
    names = tuple(parcel.attrib["Name"] for parcel in header.column_map.findall("Parcel"))
    return Array(cifti.read_columns(path, header).T, names or None, by_column=True)


_READERS: dict[str, Callable[[Path], Array]] = {
    ".tsv": read_text_array,
    ".csv": read_text_array,
    ".txt": read_text_array,
    ".1d": read_text_array,
    ".ptseries.nii": _read_parcellated_cifti,
    ".pconn.nii": _read_parcellated_cifti,
    ".npy": _read_npy,
    ".mat": read_matlab,
}
