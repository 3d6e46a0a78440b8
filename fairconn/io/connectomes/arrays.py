"""One person's array of numbers, with its regions' names if the file has them."""

import re
import zipfile
import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fairconn.errors import InputError, listed
from fairconn.io.files import read_text, restore_cell
from fairconn.io.images import cifti

LARGEST_BYTES = 2**30
_MISSING = ["", "n/a", "NA", "NaN", "nan", "-nan", "N/A"]
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|inf)", re.IGNORECASE)


class Array(NamedTuple):
    """`by_column` is true where the file itself shows that its columns are the regions."""

    values: np.ndarray
    names: tuple[str, ...] | None = None
    by_column: bool = False


def read_array(path: Path, member: str | None = None) -> Array:
    """`member` names an array inside an .npz. Nothing is ever unpickled."""
    reader = next((reader for ending, reader in _READERS.items() if path.name.lower().endswith(ending)), None)
    where = f"{path}{f' ({member})' if member else ''}"
    if reader is None and member is None:
        raise InputError(f"{path} is of no known kind. Give files that end in {listed(_READERS, 10)}.")
    try:
        size = _archive(path).getinfo(f"{member}.npy").file_size if member else path.stat().st_size
        if size > LARGEST_BYTES:
            raise ValueError(f"it is over {LARGEST_BYTES >> 30} GB")
        array = reader(path) if reader else _member(path, f"{member}.npy", size)
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except (ValueError, OSError, EOFError, IndexError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        cause = re.sub(r"In CSV column.*double: ", "", " ".join(str(error).split()))[:160]
        raise InputError(f"{where} cannot be read as an array of numbers: {cause}. Save or copy it again.") from None
    values = np.squeeze(array.values)
    if values.dtype.kind not in "fiu" or values.ndim not in (1, 2) or values.size < 3:
        raise InputError(f"{where} holds {values.dtype} of shape {array.values.shape}. Give one matrix of numbers.")
    return array._replace(values=values)


@lru_cache(maxsize=1)
def _archive(path: Path) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def list_members(path: Path) -> list[str]:
    _archive.cache_clear()
    try:
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not an .npz file, or is truncated. Save or copy it again.") from None


def close_archives() -> None:
    """A forked process must not share an open file's position."""
    _archive.cache_clear()


def _member(path: Path, name: str, size: int) -> Array:
    with _archive(path).open(name) as stream:
        version = np.lib.format.read_magic(stream)
        read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = read_header(stream)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects, which are never loaded")
        if np.prod(shape, dtype=float) * dtype.itemsize > size:
            raise ValueError(f"its header claims the shape {shape}, more than it holds")
        return Array(np.frombuffer(stream.read(), dtype).reshape(shape, order="F" if by_columns else "C"))


def _npy(path: Path) -> Array:
    return Array(np.array(np.lib.format.open_memmap(path, "r")))


def _matlab(path: Path) -> Array:
    from scipy import io

    try:
        variables = [
            (name, shape) for name, shape, kind in io.whosmat(path) if min(shape) > 1 and kind in ("double", "single")
        ]
    except NotImplementedError:
        raise ValueError("MATLAB's version 7.3 is not supported; use save(..., '-v7')") from None
    except io.matlab.MatReadError as error:
        raise ValueError(error) from None
    if len(variables) != 1 or np.prod(variables[0][1], dtype=float) * 8 > LARGEST_BYTES:
        raise ValueError(f"it must hold exactly one matrix under 1 GB, and holds {listed(variables) or 'none'}")
    return Array(io.loadmat(path, variable_names=[variables[0][0]])[variables[0][0]])


def _parcellated(path: Path) -> Array:
    header, (_, columns) = cifti.read_header(path)
    names = tuple(parcel.attrib["Name"] for parcel in columns.findall("Parcel"))
    return Array(cifti.read_columns(path, header).T, names or None, by_column=True)


def _is_value(cell: str) -> bool:
    return cell in _MISSING or bool(_NUMBER.fullmatch(cell))


def _text(path: Path) -> Array:
    lines = [line for line in read_text(path).split("\n") if line.strip(" \t,;")]
    comments = [line for line in lines if line.startswith("#")]
    if len(lines := lines[len(comments) :]) < 2 and len("".join(lines)) < 6:
        raise ValueError("it is empty")
    mark = next((mark for mark in "\t;," if mark in lines[-1].strip()), " ")
    if mark in "\t;" and "," in lines[-1].partition(mark)[2]:
        lines[1:] = [line.replace(",", ".") for line in lines[1:]]
        lines[0] = lines[0].replace(",", ".") if _is_value(lines[0].split(mark)[-1].replace(",", ".")) else lines[0]
    if mark == " ":
        lines = [" ".join(line.split()) for line in lines]
    elif " " in lines[-1].partition(mark)[2]:
        lines = [mark.join(map(str.strip, line.split(mark))) for line in lines]
    if all(line.endswith(mark) for line in lines):
        lines = [line[:-1] for line in lines]
    first = [restore_cell(cell.strip().strip('"')) for cell in lines[0].split(mark)]
    width = lines[-1].count(mark) + 1
    header, indexed = _header(first, [cell for line in comments[-1:] for cell in line.replace("#", " ").split()], width)
    lines = lines[header is first :]
    labels = [line.partition(mark)[0].strip().strip('"') for line in lines]
    if indexed or not all(map(_is_value, labels)):
        if all(map(_is_value, labels[:1] + labels[-1:])) and not indexed:
            raise ValueError(f"its first column has the text {next(cell for cell in labels if not _is_value(cell))!r}")
        lines, width = [line.partition(mark)[2] for line in lines], width - 1
        header = header[-width:] if header else labels if len(labels) == width else None
        if header and len(labels) == width and set(labels) == set(header) and labels != header:
            lines = [lines[labels.index(name)] for name in header]
    for number in (number for number, line in enumerate(lines) if line.count(mark) + 1 != width):
        raise ValueError(f"row {number + 1} has {lines[number].count(mark) + 1} values and the last has {width}")
    positional = header is None or header == list(map(str, range(width)))
    return Array(
        _parse(mark.join(lines), mark).reshape(-1, width),
        None if positional or not header else tuple(header),
        header is not None,
    )


def _header(first: list[str], commented: list[str], width: int) -> tuple[list[str] | None, bool]:
    """The header, which is `first` itself if that row is one, and whether a column of row names precedes the data."""
    indexed = len(first) == width - 1 or (first[0] in ("", "Node") and all(first[1:]))
    # Whole numbers that only rise are labels, or giga_connectome's positions; no series or row of r looks so.
    rising = (
        len(first) > 2
        and all(map(str.isdigit, first[indexed:]))
        and (np.diff(list(map(int, first[indexed:]))) > 0).all()
    )
    if rising or not all(map(_is_value, first[1:])):
        if len(first) not in (width, width - 1):
            raise ValueError(f"its first row has {len(first)} cells and its last has {width}")
        return first, indexed
    return (commented if len(commented) == width else None), False


def _parse(cells: str, mark: str) -> np.ndarray:
    """As one long column, which Arrow converts far faster than hundreds of short ones."""
    data = (cells + mark).encode().replace(mark.encode(), b"\n")
    table: Any = csv.read_csv(
        pa.py_buffer(data),
        csv.ReadOptions(use_threads=False, column_names=["value"], block_size=len(data) + 1),
        csv.ParseOptions(delimiter="\x1f", ignore_empty_lines=False),
        csv.ConvertOptions(column_types={"value": pa.float64()}, null_values=_MISSING),
    )
    return table.column(0).to_numpy()


_READERS: dict[str, Callable[[Path], Array]] = {
    **dict.fromkeys((".tsv", ".csv", ".txt", ".1d"), _text),
    **dict.fromkeys((".ptseries.nii", ".pconn.nii"), _parcellated),
    ".npy": _npy,
    ".mat": _matlab,
}
