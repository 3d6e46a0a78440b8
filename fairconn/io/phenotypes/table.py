"""A table of people as text cells, from CSV, TSV, Excel or Parquet."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

from fairconn.errors import InputError, listed, suggest
from fairconn.io.files import read_text, restore_cell
from fairconn.models.spelling import fold

LARGEST_BYTES = 2**29
ID_COLUMNS = (
    "participant_id",
    "src_subject_id",
    "subjectkey",
    "subject",
    "subject_id",
    "sub_id",
    "participant",
    "id",
)
_SESSION_COLUMNS = ("session_id", "eventname", "session")
_HEADER_WITHIN = 30
_SPLIT_TEXT = re.compile(r" +[^\W\d]")


@dataclass
class Table:
    """`lines` numbers the rows as in the file. `session` is that of the folder that holds it, if any."""

    name: str
    header: list[str]
    rows: list[Sequence[str]]
    lines: list[int]
    id_position: int
    session: str = ""
    levels: dict[str, dict[str, str]] = field(default_factory=dict)

    def position(self, column: str) -> int | None:
        found = [i for i, name in enumerate(self.header) if name == column]
        found = found or [i for i, name in enumerate(self.header) if name and fold(name) == fold(column)]
        if len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} columns named {column!r}. Rename or remove all but one.")
        return found[0] if found else None

    def cells(self, position: int) -> list[str]:
        if position >= self._shift[0]:
            raise InputError(
                f"Column {self.header[position]!r} of {self.name} cannot be trusted: on line {self._shift[1]} and "
                "others, a comma inside unquoted text has pushed the later cells to the right. Quote or remove those "
                "commas."
            )
        return [restore_cell(row[position].strip()) for row in self.rows]

    @cached_property
    def ids(self) -> list[str]:
        return self.cells(self.id_position)

    @cached_property
    def sessions(self) -> list[str]:
        position = next((found for name in _SESSION_COLUMNS if (found := self.position(name)) is not None), None)
        return [self.session] * len(self.rows) if position is None else self.cells(position)

    @cached_property
    def has_decimal_commas(self) -> bool:
        return any(
            re.fullmatch(r"-?(\d+,(\d\d?|\d{4,})|0,\d+)", cell.strip()) for row in self.rows[:2000] for cell in row
        )

    @cached_property
    def _shift(self) -> tuple[int, int]:
        """The first column and line that split text has displaced. The sign is cells beyond the last heading."""
        width = max(i for i, name in enumerate(self.header) if name) + 1
        overflows = width < len(self.header) and any(any(row[width:]) for row in self.rows)
        splits = [
            (position - 1, line)
            for row, line in zip(self.rows if overflows else [], self.lines, strict=False)
            for position in range(1, width)
            if _SPLIT_TEXT.match(row[position])
        ]
        return min(splits, default=(len(self.header), 0))


def read_tables(path: Path, id_column: str | None = None, also: Sequence[str] = ID_COLUMNS) -> list[Table]:
    """The file's table, or each sheet's. The header is the first row that has the ID column."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the tables in it, such as {path / '*.tsv'}.")
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is over {LARGEST_BYTES >> 20} MB. Save just the columns that the study uses.")
    wanted, ending = (
        [fold(name) for name in ([id_column] if id_column else []) + list(also)],
        path.suffix.lower(),
    )
    if ending in (".xls", ".ods", ".sav", ".dta", ".rds", ".pkl", ".pickle"):
        raise InputError(f"{path}: {ending} files are not read. Save it as .xlsx, .csv, .tsv or .parquet.")
    reader = _sheets if ending in (".xlsx", ".xlsm") else _parquet if ending == ".parquet" else None
    grids = reader(path) if reader else {str(path): _delimited(path, wanted)}
    tables = [table for name, grid in grids.items() if (table := _below_header(name, grid, wanted))]
    if not tables:
        first = max(next(iter(grids.values()))[:_HEADER_WITHIN], key=lambda row: sum(map(bool, row)), default=[])
        hint = suggest(wanted[0], filter(None, first)) if any(first) else "It is empty."
        raise InputError(f"{path} has no ID column {id_column or wanted[0]!r}. {hint} Name it with --id-column.")
    return tables


def _find_header(grid: Sequence[Sequence[str]], wanted: Sequence[str]) -> tuple[int, int] | None:
    rows = [[fold(cell).replace(" ", "_") for cell in row] for row in grid[:_HEADER_WITHIN]]
    for name in (name.replace(" ", "_") for name in wanted):
        for number, names in enumerate(rows):
            if name in names and sum(map(bool, names)) > 1:
                return number, names.index(name)
    return None


def _delimited(path: Path, wanted: Sequence[str]) -> list[list[str]]:
    """The delimiter is the one under which the ID column is a cell of its own."""
    text = read_text(path)
    try:
        starts = {
            mark: list(islice(csv.reader(io.StringIO(text[: 2**21]), delimiter=mark), _HEADER_WITHIN))
            for mark in "\t,;|"
        }
        mark = max(
            starts,
            key=lambda mark: (
                _find_header(starts[mark], wanted) is not None,
                max(map(len, starts[mark]), default=0),
            ),
        )
        return list(csv.reader(io.StringIO(text), delimiter=mark, strict=text.count('"') % 2 == 1))
    except csv.Error as error:
        raise InputError(
            f"{path} cannot be read as a table ({error}). Look for a quotation mark that is not closed."
        ) from None


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, data_only=True)
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        raise InputError(f"{path} is not an Excel workbook, or is damaged. Save it again as .xlsx.") from None
    return {
        f"{path} (sheet {sheet.title})": [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
        for sheet in book.worksheets
    }


def _parquet(path: Path) -> dict[str, list[list[str]]]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        table = parquet.read_table(path)
    except pa.ArrowException:
        raise InputError(f"{path} is not a Parquet file, or is damaged. Save it again.") from None
    columns = (["" if value is None else str(value) for value in column.to_pylist()] for column in table.columns)
    return {str(path): [table.column_names, *map(list, zip(*columns, strict=True))]}


def _below_header(name: str, grid: list[list[str]], wanted: Sequence[str]) -> Table | None:
    if (found := _find_header(grid, wanted)) is None:
        return None
    number, position = found
    header = [restore_cell(cell.strip()) for cell in grid[number]]
    table, width = Table(name, header, [], [], position), max(i for i, cell in enumerate(header) if cell) + 1
    for line, row in enumerate(grid[number + 1 :], number + 2):
        if len(row) != len(header):
            if sum(bool(cell.strip()) for cell in row) <= 1:  # an empty row, or a note
                continue
            if len(row) < width or any(cell.strip() for cell in row[len(header) :]):
                raise InputError(
                    f"Line {line} of {name} has {len(row)} cells and its header has {len(header)} "
                    f"({listed(header, 3)}). Give each row a cell for every column, and quote text or numbers that "
                    "hold the separator."
                )
            row = [*row, *[""] * len(header)][: len(header)]
        identifier = row[position].strip()
        describes = not table.rows and identifier.count(" ") > 2  # ABCD's second row
        if identifier and not describes and fold(identifier) != fold(header[position]):
            table.rows.append(row)
            table.lines.append(line)
    return table
