"""A table of people as text cells, found among the titles and notes that people save with it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fairconn.errors import InputError, listed, suggest
from fairconn.io.files import restore_cell
from fairconn.io.phenotypes.grids import HEADER_WITHIN, Grid, IdHeading, count_filled, find_id_heading, read_grids
from fairconn.models.spelling import fold

# The usual names of the ID column, in order of preference.
ID_COLUMNS = (
    "participant_id",
    "src_subject_id",
    "subjectkey",
    "subject",
    "subject_id",
    "sub_id",
    "participant",
    "id",
    "record_id",
    "eid",
)
_SESSION_COLUMNS = ("session_id", "eventname", "session", "redcap_event_name")
# A cell that starts with a space and a letter is the second half of a text that was split at its comma.
_SPLIT_TEXT = re.compile(r" +[^\W\d]")
# A comma in these numbers cannot set off thousands: 1,5 and 1,2345 and 0,123.
_SURELY_DECIMAL_COMMA = re.compile(r"-?(\d+,(\d\d?|\d{4,})|0,\d+)")
_ROWS_TO_SAMPLE = 2000
_MOST_SPACES_IN_ID = 2


class _Shift(NamedTuple):
    """The leftmost column whose text was split in two, and a line whose cells reach beyond the last heading."""

    position: int
    line: int


@dataclass
class Table:
    """The rows of one file or sheet that have an ID.

    Attributes
    ----------
    name : str
        The file and the sheet, for messages.
    header : list of str
        The columns' names.
    rows : list of sequence of str
        The cells as they were saved. Each row is as long as the header.
    lines : list of int
        Each row's number in the file, from 1.
    id_position : int
        The position of the ID column.
    session : str
        The name of the session's folder that holds the file, if one does.
    levels : dict of str to dict of str to str
        For each column that a BIDS sidecar describes, the label of each code. The keys are spelt by `fold` and by
        `category`.
    """

    name: str
    header: list[str]
    rows: list[Sequence[str]]
    lines: list[int]
    id_position: int
    session: str = ""
    levels: dict[str, dict[str, str]] = field(default_factory=dict)

    def position(self, column: str) -> int | None:
        """Find a column by its exact name, or else by its name in any letter case and spacing."""
        positions = [position for position, name in enumerate(self.header) if name == column]
        if not positions:
            folded = fold(column)
            positions = [position for position, name in enumerate(self.header) if name and fold(name) == folded]
        if len(positions) > 1:
            raise InputError(
                f"{self.name} has {len(positions)} columns named {column!r}. Rename or remove all but one."
            )
        return positions[0] if positions else None

    def cells(self, position: int) -> list[str]:
        """Give a column's text in each row, unless some rows' cells have slipped out of it."""
        shift = self._first_shift
        if shift is not None and position >= shift.position:
            raise InputError(
                f"Column {self.header[position]!r} of {self.name} cannot be trusted: on line {shift.line} and "
                "others, a comma inside unquoted text has pushed the later cells to the right. Quote or remove those "
                "commas."
            )
        return [restore_cell(row[position].strip()) for row in self.rows]

    @cached_property
    def ids(self) -> list[str]:
        """Each row's ID, as it is written."""
        return self.cells(self.id_position)

    @cached_property
    def sessions(self) -> list[str]:
        """Each row's session, from a column or else from the folder. It is empty where there is neither."""
        for name in _SESSION_COLUMNS:
            position = self.position(name)
            if position is not None:
                return self.cells(position)
        return [self.session] * len(self.rows)

    @cached_property
    def has_decimal_commas(self) -> bool:
        """Whether some cell of the first rows, in any column, can only be a number with a decimal comma."""
        for row in self.rows[:_ROWS_TO_SAMPLE]:
            if any(_SURELY_DECIMAL_COMMA.fullmatch(cell.strip()) for cell in row):
                return True
        return False

    @cached_property
    def _first_shift(self) -> _Shift | None:
        """The leftmost text that was split at a comma. The sign of any is that cells lie beyond the last heading."""
        width = _headed_width(self.header)
        if width == len(self.header):
            return None
        overflowing = (line for row, line in zip(self.rows, self.lines, strict=True) if any(row[width:]))
        line = next(overflowing, None)
        if line is None:
            return None
        positions = [
            position for row in self.rows for position, cell in enumerate(row[1:width]) if _SPLIT_TEXT.match(cell)
        ]
        return _Shift(min(positions), line) if positions else None


def read_tables(path: Path, id_column: str | None = None, encoding: str = "utf-8") -> list[Table]:
    """Read a file's table, or that of each sheet which has one. The header is the first row that has the ID column.

    Parameters
    ----------
    path : Path
        A CSV, TSV, Excel or Parquet file.
    id_column : str, optional
        A name for the ID column, which is tried before `ID_COLUMNS`.
    encoding : str, default "utf-8"
        Of a text file.
    """
    id_names = [fold(id_column), *ID_COLUMNS] if id_column else list(ID_COLUMNS)
    grids = read_grids(path, id_names, encoding)
    tables = []
    for name, grid in grids.items():
        heading = find_id_heading(grid, id_names)
        if heading is not None:
            tables.append(_table_under(heading, grid, name))
    if tables:
        return tables

    first_grid = next(iter(grids.values()))
    fullest_row = max(first_grid[:HEADER_WITHIN], key=count_filled, default=[])
    headings = [cell for cell in fullest_row if cell]
    hint = suggest(id_names[0], headings) if headings else "It is empty."
    raise InputError(f"{path} has no ID column {id_column or id_names[0]!r}. {hint} Name it with --id-column.")


def _headed_width(header: Sequence[str]) -> int:
    """Count the columns up to the last that has a name. Spreadsheets often save empty ones after it."""
    return 1 + max(position for position, name in enumerate(header) if name)


def _table_under(heading: IdHeading, grid: Grid, name: str) -> Table:
    """Keep the rows under the header that are people's."""
    header = [restore_cell(cell.strip()) for cell in grid[heading.row]]
    width = _headed_width(header)
    id_name = fold(header[heading.column])
    table = Table(name, header, rows=[], lines=[], id_position=heading.column)

    first_row = heading.row + 1
    for line, row in enumerate(grid[first_row:], start=first_row + 1):
        if len(row) != len(header):
            if count_filled([cell.strip() for cell in row]) <= 1:  # an empty row, or a note
                continue
            if len(row) < width or any(cell.strip() for cell in row[len(header) :]):
                raise InputError(
                    f"Line {line} of {name} has {len(row)} cells and its header has {len(header)} "
                    f"({listed(header, 3)}). Give each row a cell for every column, and quote text or numbers that "
                    "hold the separator."
                )
            padding = [""] * (len(header) - len(row))
            row = [*row[: len(header)], *padding]

        identifier = row[heading.column].strip()
        # In ABCD's tables, the row under the header describes each column in a sentence.
        is_description = not table.rows and identifier.count(" ") > _MOST_SPACES_IN_ID
        repeats_header = fold(identifier) == id_name
        if identifier and not is_description and not repeats_header:
            table.rows.append(row)
            table.lines.append(line)
    return table
