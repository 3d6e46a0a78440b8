"""The tables of numbers that pass between the participant level's nodes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fairconn.errors import InputError
from fairconn.io.files import restore_cell, write_arrays, write_table

MOST_REGIONS = 5000


def read_numeric_columns(path: Path) -> dict[str, np.ndarray]:
    """A TSV's columns that hold only numbers and `n/a`."""
    try:
        table = csv.read_csv(
            path,
            csv.ReadOptions(use_threads=False, block_size=2**26),
            csv.ParseOptions(delimiter="\t"),
        )
    except pa.ArrowInvalid as error:
        cause = str(error).splitlines()[0][:160]
        raise InputError(f"{path} is not a tab-separated table ({cause}). Restore the file.") from None
    return {
        restore_cell(name): column.cast(pa.float64(), safe=False).to_numpy()
        for name, column in zip(table.column_names, table.columns, strict=True)
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or pa.types.is_null(column.type)
    }


def read_series(path: Path) -> tuple[list[str], np.ndarray]:
    """Names and (rows, regions) values, from a TSV with a header or from an `.npz` of `names` and `values`."""
    if path.suffix == ".npz":
        with np.load(path) as stored:
            return stored["names"].tolist(), stored["values"]
    columns = read_numeric_columns(path)
    columns.pop("Node", None)  # a matrix's row names, which may be numbers
    if not columns:
        raise InputError(f"{path} has no numeric column. Give a tab-separated table with one column per region.")
    return list(columns), np.column_stack(list(columns.values()))


def write_series(path: Path, names: Sequence[str], values: np.ndarray) -> Path:
    if path.suffix == ".npz":
        return write_arrays(path, {"names": names, "values": values})
    return write_table(path, dict(zip(names, np.ascontiguousarray(values.T), strict=True)))


def write_matrix(path: Path, names: Sequence[str], matrix: np.ndarray) -> Path:
    """Symmetric, so rows serve as columns. Single precision is ample for r, and halves the file."""
    if path.suffix == ".npz":
        return write_series(path, names, matrix)
    return write_table(path, {"Node": list(names), **dict(zip(names, matrix.astype(np.float32), strict=True))})
