"""The tables of numbers that pass between the participant level's nodes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fairconn.errors import InputError
from fairconn.io.files import restore_cell, write_arrays, write_table
from fairconn.io.unreadable import naming_unreadable

MOST_REGIONS = 5000
# The heading of a matrix's column of row names, as XCP-D writes it.
_ROW_NAMES = "Node"
# Arrow infers each column's type from the first block, so that block should be the whole table.
_BLOCK_BYTES = 2**26
_LONGEST_CAUSE = 160  # characters of Arrow's message that ours repeats


class RegionValues(NamedTuple):
    """Time series or a matrix, with the regions' names.

    Attributes
    ----------
    names : list of str
        One name for each region.
    values : array of shape (n_rows, n_regions)
        The rows are frames, or the regions again. NaN is missing.
    """

    names: list[str]
    values: np.ndarray


def read_numeric_columns(path: Path) -> dict[str, np.ndarray]:
    """Read a TSV's columns that hold only numbers and `n/a`, as float64 with NaN for `n/a`."""
    try:
        with naming_unreadable(path):
            table = csv.read_csv(
                path,
                csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES),
                csv.ParseOptions(delimiter="\t"),
            )
    except pa.ArrowInvalid as error:
        cause = str(error).splitlines()[0][:_LONGEST_CAUSE]
        raise InputError(f"{path} is not a tab-separated table ({cause}). Restore the file.") from None

    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if _is_numeric(column.type):
            columns[restore_cell(name)] = column.cast(pa.float64(), safe=False).to_numpy()
    return columns


def _is_numeric(column_type: pa.DataType) -> bool:
    # A column that is all n/a has the type null.
    return pa.types.is_floating(column_type) or pa.types.is_integer(column_type) or pa.types.is_null(column_type)


def read_series(path: Path) -> RegionValues:
    """Read time series or a matrix, from a TSV with a header or from an .npz of `names` and `values`."""
    if path.suffix == ".npz":
        with naming_unreadable(path), np.load(path) as stored:
            return RegionValues(stored["names"].tolist(), stored["values"])
    columns = read_numeric_columns(path)
    columns.pop(_ROW_NAMES, None)  # a matrix's row names may be numbers
    if not columns:
        raise InputError(f"{path} has no numeric column. Give a tab-separated table with one column per region.")
    return RegionValues(list(columns), np.column_stack(list(columns.values())))


def write_series(path: Path, names: Sequence[str], values: np.ndarray) -> Path:
    """Save (n_frames, n_regions) values as an .npz or a TSV, as the path's ending says, and return the path."""
    if path.suffix == ".npz":
        return write_arrays(path, {"names": names, "values": values})
    columns = np.ascontiguousarray(values.T)
    return write_table(path, dict(zip(names, columns, strict=True)))


def write_matrix(path: Path, names: Sequence[str], matrix: np.ndarray) -> Path:
    """Save a symmetric (n_regions, n_regions) matrix as an .npz, or as a TSV with row names, and return the path."""
    if path.suffix == ".npz":
        return write_series(path, names, matrix)
    # The matrix is symmetric, so its rows serve as columns. Single precision is ample for r, and halves the file.
    columns = dict(zip(names, matrix.astype(np.float32), strict=True))
    return write_table(path, {_ROW_NAMES: list(names), **columns})
