"""A file of people as grids of text cells, from delimited text, Excel or Parquet.

A *grid* is all the rows of a file or a sheet, with any titles and notes that stand around the table.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

lazy import openpyxl
lazy import pyarrow as pa
lazy from pyarrow import parquet

from fairconn.errors import InputError
from fairconn.io.files import open_text
from fairconn.io.phenotypes.packed import collect_rows
from fairconn.io.unreadable import require_readable
from fairconn.models.spelling import fold

Grid = list[Sequence[str]]

_MEGABYTE = 2**20
LARGEST_BYTES = 512 * _MEGABYTE
# The header is looked for in this many rows from the top.
HEADER_WITHIN = 30
_DELIMITERS = ("\t", ",", ";", "|")
_CHARACTERS_TO_SAMPLE = 2**21
_CELLS_PER_BATCH = 2**20
_ENCODING_REMEDY = (
    "Save it as CSV UTF-8, or give --encoding: Excel's plain CSV is cp1252 in Western Europe and the Americas, and its "
    "Unicode text is utf-16."
)
_UNSUPPORTED_ENDINGS = (".xls", ".ods", ".sav", ".dta", ".rds", ".pkl", ".pickle")


class IdHeading(NamedTuple):
    """The cell that heads the ID column, counted from 0. Its row is the table's header."""

    row: int
    column: int


def read_grids(path: Path, id_names: Sequence[str], encoding: str) -> dict[str, Grid]:
    """Read a file's grid, or each sheet's, under the name that messages give it.

    Parameters
    ----------
    path : Path
        An .xlsx, .xlsm or .parquet file. Any other is read as delimited text.
    id_names : sequence of str
        The names that the ID column may have. They tell a text file's delimiter.
    encoding : str
        Of a text file.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the tables in it, such as {path / '*.tsv'}.")
    require_readable(path)
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is over {LARGEST_BYTES // _MEGABYTE} MB. Save just the columns that the study uses.")

    ending = path.suffix.lower()
    if ending in _UNSUPPORTED_ENDINGS:
        raise InputError(f"{path}: {ending} files are not read. Save it as .xlsx, .csv, .tsv or .parquet.")
    if ending in (".xlsx", ".xlsm"):
        return _read_sheets(path)
    if ending == ".parquet":
        return {str(path): _read_parquet(path)}
    return {str(path): _read_delimited(path, id_names, encoding)}


def count_filled(row: Sequence[str]) -> int:
    """Count the cells of a row that are not empty."""
    return sum(1 for cell in row if cell)


def find_id_heading(grid: Grid, id_names: Sequence[str]) -> IdHeading | None:
    """Find the first of the names that stands near the top of a grid. A name alone in its row is only a title."""
    rows = []
    for row in grid[:HEADER_WITHIN]:
        rows.append([_as_heading(cell) for cell in row])
    for name in map(_as_heading, id_names):
        for number, headings in enumerate(rows):
            if name in headings and count_filled(headings) > 1:
                return IdHeading(number, headings.index(name))
    return None


def _as_heading(text: str) -> str:
    """Spell a heading so that "Participant ID" is participant_id."""
    return fold(text).replace(" ", "_")


def _read_delimited(path: Path, id_names: Sequence[str], encoding: str) -> Grid:
    with open_text(path, encoding, _ENCODING_REMEDY) as stream:
        sample = stream.read(_CHARACTERS_TO_SAMPLE)
        later_pieces = iter(partial(stream.read, _CHARACTERS_TO_SAMPLE), "")
        n_quotation_marks = sample.count('"') + sum(piece.count('"') for piece in later_pieces)
    # An open quotation would swallow the rest of the file. Where the marks pair up, stray ones are put up with.
    has_open_quotation = n_quotation_marks % 2 == 1
    try:
        delimiter = _find_delimiter(sample, id_names)
        with open_text(path, encoding, _ENCODING_REMEDY) as stream:
            return collect_rows(csv.reader(stream, delimiter=delimiter, strict=has_open_quotation))
    except csv.Error as error:
        raise InputError(
            f"{path} cannot be read as a table ({error}). Look for a quotation mark that is not closed."
        ) from None


def _find_delimiter(text: str, id_names: Sequence[str]) -> str:
    """Choose the delimiter under which the ID column is a cell of its own, and then the one that gives most cells."""
    most_cells = {}
    showing_id = []
    for delimiter in _DELIMITERS:
        try:
            top_rows: Grid = list(islice(csv.reader(io.StringIO(text), delimiter=delimiter), HEADER_WITHIN))
        except csv.Error:  # under another delimiter than its own, a wide table's line is one overlong cell
            top_rows = []
        most_cells[delimiter] = max((len(row) for row in top_rows), default=0)
        if find_id_heading(top_rows, id_names) is not None:
            showing_id.append(delimiter)
    return max(showing_id or _DELIMITERS, key=lambda delimiter: most_cells[delimiter])


def _as_texts(values: Sequence[object]) -> list[str]:
    return ["" if value is None else str(value) for value in values]


def _read_sheets(path: Path) -> dict[str, Grid]:
    try:
        book = openpyxl.load_workbook(path, data_only=True)
    except BadZipFile, KeyError, ValueError, SyntaxError:
        raise InputError(f"{path} is not an Excel workbook, or is damaged. Save it again as .xlsx.") from None
    grids = {}
    for sheet in book.worksheets:
        grids[f"{path} (sheet {sheet.title})"] = collect_rows(map(_as_texts, sheet.values))
    return grids


def _read_parquet(path: Path) -> Grid:
    try:
        with parquet.ParquetFile(path) as file:
            return collect_rows(_parquet_rows(file))
    except pa.ArrowException:
        raise InputError(f"{path} is not a Parquet file, or is damaged. Save it again.") from None


def _parquet_rows(file: parquet.ParquetFile) -> Iterator[Sequence[str]]:
    names = file.schema_arrow.names
    yield names
    for batch in file.iter_batches(max(1, _CELLS_PER_BATCH // max(1, len(names)))):
        yield from zip(*(_as_texts(column.to_pylist()) for column in batch.columns), strict=True)
