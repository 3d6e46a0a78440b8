"""Phenotype tables, joined to the people of a study one column at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, listed, suggest
from fairconn.io.phenotypes.bids import PARTICIPANTS_TABLE, list_table_files, read_described_tables, read_sessions_files
from fairconn.io.phenotypes.renaming import rename_columns
from fairconn.io.phenotypes.table import Table
from fairconn.io.phenotypes.values import BLANK, NO_NUMBER, is_number, parse_numbers
from fairconn.io.unreadable import UnreadableError
from fairconn.models.spelling import category, codes_for, fold, participant_key, session_key
from fairconn.settings.group import Phenotypes


class Visit(NamedTuple):
    """One person in one session.

    Attributes
    ----------
    participant : str
        The ID, as `participant_key` spells it.
    session : str
        The session, as `session_key` spells it. It is empty where the data have none.
    """

    participant: str
    session: str = ""


class _Cells(NamedTuple):
    """One table's text in a column for each visit, and the line that it is on. Without a row they are "" and 0."""

    table: Table
    texts: list[str]
    lines: list[int]


class PhenotypeTables:
    """A study's tables. Only the columns and rows that it uses are parsed, so a fault elsewhere does not stop it.

    A column may stand in several tables, as long as they do not contradict each other.

    Parameters
    ----------
    input_dir : Path
        The dataset whose participants.tsv, `phenotype` folder and sessions files are read, unless the settings name
        other files.
    settings : Phenotypes
        The files, and how to read their cells.
    sessions : sequence of str, optional
        The sessions whose rows serve for a visit that has no session of its own.

    Attributes
    ----------
    tables : list of Table
        The tables, in the order in which they are searched.
    unread : list of str
        Why each file of the `phenotype` folder that was passed over is no table.
    from_other_visits : set of str
        The columns that were read so far, and were empty at every visit in use, and so came from each person's others.
    """

    def __init__(self, input_dir: Path, settings: Phenotypes, sessions: Sequence[str] = ()) -> None:
        self.settings = settings
        self.sessions = [session_key(label) for label in sessions]
        self.tables: list[Table] = []
        self.unread: list[str] = []
        self.from_other_visits: set[str] = set()
        for path in settings.phenotypes or list_table_files(input_dir):
            self._add_file(path)
        self._sessions_table = None if settings.phenotypes else read_sessions_files(input_dir)
        if self._sessions_table:
            self.tables.append(self._sessions_table)
        self._unrenamed = rename_columns(self.tables, settings.new_names)
        self._rows_by_participant = [_index_rows(table) for table in self.tables]
        self._quality: dict[str, dict[Visit, float]] = {}

        if settings.id_column and self.tables and not self.has(settings.id_column):
            raise UsageError(
                f"No table has the ID column {settings.id_column!r}. {suggest(settings.id_column, self.columns)}"
            )
        for column in settings.named_columns:
            self.name(column)  # refuses a column that no table has

    def _add_file(self, path: Path) -> None:
        try:
            self.tables.extend(read_described_tables(path, self.settings.id_column, self.settings.encoding))
        except UnreadableError:
            raise  # it may hold some people's values of a column that another table has too
        except InputError as error:
            if self.settings.phenotypes or path.name == PARTICIPANTS_TABLE:
                raise
            self.unread.append(error.message)

    def offer(self, quality: pd.DataFrame) -> None:
        """Make QC measures, indexed by visit, available as columns. A table's column of the same name wins."""
        quality = quality.rename(columns={old: self.settings.new_names[old] for old in self._unrenamed})
        self._quality = {name: measure.to_dict() for name, measure in quality.items() if not self._in_tables(name)}

    def check_renamed(self) -> None:
        """Refuse to rename a column that neither a table nor the QC measures have."""
        for old in self._unrenamed:
            if self.settings.new_names[old] not in self._quality:
                raise UsageError(
                    f"--rename {old}={self.settings.new_names[old]} needs a column {old!r}, and there is none. Write "
                    f"the table's name first. {suggest(old, self.columns)}"
                )

    @property
    def measures(self) -> list[str]:
        """The QC measures that stand in as columns."""
        return list(self._quality)

    @property
    def columns(self) -> list[str]:
        """The names of the tables' columns and of the QC measures, each once."""
        names = [name for table in self.tables for name in table.header if name]
        return list(dict.fromkeys([*names, *self._quality]))

    @property
    def spellings(self) -> dict[str, str]:
        """Each participant's ID as the first table that has them writes it, by their key."""
        spellings = {}
        # The first table comes last, so that it overwrites the others.
        for table, rows_of in zip(reversed(self.tables), reversed(self._rows_by_participant), strict=True):
            for participant, rows in rows_of.items():
                spellings[participant] = table.ids[rows[0]]
        return spellings

    def has(self, column: str) -> bool:
        """Tell whether a table or a QC measure has this name."""
        return column in self._quality or self._in_tables(column)

    def _in_tables(self, column: str) -> bool:
        return any(table.position(column) is not None for table in self.tables)

    def name(self, column: str) -> str:
        """Give a column's name as its table spells it, or refuse it if there is no such column."""
        for table in self.tables:
            position = table.position(column)
            if position is not None:
                return table.header[position]
        if column in self._quality:
            return column
        if not self.tables:
            raise InputError(
                f"{column!r} needs a phenotype table, and INPUT has no participants.tsv. Give --phenotypes."
            )
        where = listed((table.name for table in self.tables), 3)
        message = f"There is no column {column!r} in {where}. {suggest(column, self.columns)}"
        if self.unread:  # the column may be in a file that was passed over
            message += f" {self.unread[0]}"
        raise UsageError(message)

    def numbers(self, column: str, visits: Sequence[Visit]) -> np.ndarray:
        """Read a column as a float array of shape (n_visits,), with NaN for missing."""
        if column in self._quality:
            return np.array([self._quality[column].get(visit, np.nan) for visit in visits], float)
        tables = []
        values = []
        for cells in self._cells(column, visits):
            numbers = parse_numbers(cells.texts, cells.lines, column, cells.table, self.settings.decimal)
            tables.append(cells.table)
            values.append([None if np.isnan(number) else number for number in numbers])
        return np.array(_merge(column, visits, tables, values), float)

    def categories(self, column: str, visits: Sequence[Visit], missing: Sequence[str] = BLANK) -> pd.Series:
        """Read a column as levels, each in one of its spellings.

        Parameters
        ----------
        column : str
            The column's name.
        visits : sequence of Visit
            Whose values to give.
        missing : sequence of str, optional
            The texts that mean missing, in lower case. Where every level is a number, those of `NO_NUMBER` do.

        Returns
        -------
        object Series of shape (n_visits,)
            Texts, with None for missing.
        """
        all_cells = list(self._cells(column, visits))
        spellings: dict[str, str] = {}
        for text in sorted({text for cells in all_cells for text in cells.texts}):
            spellings.setdefault(category(text), text)
        if all(is_number(level) or level in NO_NUMBER for level in spellings):
            spellings = {level: level for level in spellings}  # 2.0 is written as 2
            missing = NO_NUMBER
        for level in missing:
            spellings.pop(level, None)

        tables = []
        values = []
        for cells in all_cells:
            tables.append(cells.table)
            values.append([spellings.get(category(text)) for text in cells.texts])
        return pd.Series(_merge(column, visits, tables, values), dtype=object, name=self.name(column))

    def lasting_categories(self, column: str, visits: Sequence[Visit], missing: Sequence[str] = BLANK) -> pd.Series:
        """Read what holds for a person at every visit, such as their family, as `categories` does.

        Long tables often have it on the baseline row alone. A visit that lacks it takes it from the person's others.
        """
        levels = self.categories(column, visits, missing)
        lacking_rows = np.flatnonzero(levels.isna()).tolist()
        lacking = list(dict.fromkeys(visits[row].participant for row in lacking_rows))
        others = [Visit(participant, session) for participant in lacking for session in self._sessions_of(participant)]
        if not others:
            return levels

        # They are read together with the visits, so that both have one spelling of each level.
        together = self.categories(column, [*visits, *others], missing)

        levels_of: dict[str, set[str]] = {participant: set() for participant in lacking}
        for visit, level in zip(others, together[len(visits) :], strict=True):
            if level is not None:
                levels_of[visit.participant].add(level)
        levels = together[: len(visits)].copy()
        for row in lacking_rows:
            participant = visits[row].participant
            if len(levels_of[participant]) > 1:
                raise InputError(
                    f"Participant {participant} has no {column!r} at the visit in use, and several at others "
                    f"({listed(sorted(levels_of[participant]))}). Fill it in for that visit."
                )
            levels.iloc[row] = next(iter(levels_of[participant]), None)
        return levels

    def _sessions_of(self, participant: str) -> list[str]:
        """List the sessions for which any table has a row of a participant."""
        sessions: set[str] = set()
        for table, rows_of in zip(self.tables, self._rows_by_participant, strict=True):
            sessions.update(session_key(table.sessions[row]) for row in rows_of.get(participant, []))
        return sorted(sessions - {""})

    def variable(self, column: str, visits: Sequence[Visit]) -> pd.Series:
        """Read a confound or matching variable, as `categories` or as `numbers` does.

        Unless the settings say which it is, it is a category if it is mostly text or has described levels.
        """
        if column not in self._quality and not _is_among(column, self.settings.continuous):
            levels = self.categories(column, visits)
            if _is_among(column, self.settings.categorical) or self._looks_categorical(column, levels):
                return levels
        return pd.Series(self.numbers(column, visits), name=self.name(column))

    def _looks_categorical(self, column: str, levels: pd.Series) -> bool:
        counts = Counter(text for text in levels.dropna() if text.casefold() not in NO_NUMBER)
        if not counts:
            return False
        labels = self.level_labels(column)
        if all(category(text) in labels for text in counts):
            return True
        n_numbers = sum(count for text, count in counts.items() if is_number(text))
        return n_numbers < counts.total() / 2

    def level_labels(self, column: str) -> dict[str, str]:
        """Give the label of each code that a sidecar describes for a column."""
        labels: dict[str, str] = {}
        for table in self.tables:
            labels.update(table.levels.get(fold(column), {}))
        return labels

    def _cells(self, column: str, visits: Sequence[Visit]) -> Iterator[_Cells]:
        """Yield the visits' cells from each table that has the column. A missing code is made blank."""
        self.name(column)  # refuses a column that no table has
        missing_codes = codes_for(column, self.settings.missing_codes)
        by_session = self._people_in_sessions_files(column)
        for table, rows_of in zip(self.tables, self._rows_by_participant, strict=True):
            position = table.position(column)
            if position is None:
                continue
            column_texts = table.cells(position)
            if missing_codes:
                column_texts = ["" if category(text) in missing_codes else text for text in column_texts]
            rows = self._choose_rows(column, column_texts, table, rows_of, visits)
            texts = ["" if row is None else column_texts[row] for row in rows]
            if Path(table.name).name == PARTICIPANTS_TABLE and by_session:
                texts = [
                    "" if visit.participant in by_session else text for visit, text in zip(visits, texts, strict=True)
                ]
            lines = [0 if row is None else table.lines[row] for row in rows]
            yield _Cells(table, texts, lines)

    def _people_in_sessions_files(self, column: str) -> set[str]:
        """List those whose sessions file fills a column. It wins over participants.tsv, which holds for enrolment."""
        table = self._sessions_table
        position = table.position(column) if table else None
        if table is None or position is None:
            return set()
        cells = zip(table.ids, table.cells(position), strict=True)
        return {participant_key(label) for label, text in cells if _is_filled(text)}

    def _choose_rows(
        self, column: str, texts: list[str], table: Table, rows_of: dict[str, list[int]], visits: Sequence[Visit]
    ) -> list[int | None]:
        """Choose the row that holds each visit's value. `texts` has the column's text in every row of the table."""
        persons_rows = [rows_of.get(visit.participant, []) for visit in visits]
        chosen = [self._choose_row(table, texts, rows, visit) for rows, visit in zip(persons_rows, visits, strict=True)]
        if any(row is not None and _is_filled(texts[row]) for row in chosen):
            return chosen

        # A long table may hold what does not change, such as the sex, on the first visit's row alone.
        filled = [_rows_by_value(texts, rows) for rows in persons_rows]
        if not any(filled) or any(len(rows) > 1 for rows in filled) or self._count_holders(column) > 1:
            return chosen
        self.from_other_visits.add(self.name(column))
        return [rows[0] if rows else None for rows in filled]

    def _count_holders(self, column: str) -> int:
        return sum(table.position(column) is not None for table in self.tables)

    def _choose_row(self, table: Table, texts: list[str], rows: list[int], visit: Visit) -> int | None:
        """Choose a visit's row among its participant's rows.

        A row without a session serves for every session. A visit without a session may have a row for each of several,
        as long as these do not differ in this column.
        """
        sessions = [visit.session] if visit.session else self.sessions
        if sessions:
            rows = [row for row in rows if session_key(table.sessions[row]) in (*sessions, "")]
        if len(rows) <= 1:
            return rows[0] if rows else None
        filled = _rows_by_value(texts, rows)
        if len(filled) > 1 or len({session_key(table.sessions[row]) for row in rows}) < len(rows):
            raise _duplicate_rows(table, rows)
        return filled[0] if filled else rows[0]


def _is_filled(text: str) -> bool:
    return text.casefold() not in NO_NUMBER


def _rows_by_value(texts: Sequence[str], rows: Sequence[int]) -> list[int]:
    """Keep one row for each different value that some rows hold."""
    return list({category(texts[row]): row for row in rows if _is_filled(texts[row])}.values())


def _is_among(column: str, names: Sequence[str]) -> bool:
    return fold(column) in [fold(name) for name in names]


def _index_rows(table: Table) -> dict[str, list[int]]:
    """List each participant's rows, by their key."""
    rows_of: dict[str, list[int]] = {}
    for row, identifier in enumerate(table.ids):
        rows_of.setdefault(participant_key(identifier), []).append(row)
    return rows_of


def _duplicate_rows(table: Table, rows: Sequence[int]) -> InputError:
    sessions = dict.fromkeys(table.sessions[row] for row in rows)
    remedy = f"Choose one of {listed(sessions)} with --session-label." if len(sessions) > 1 else "Keep one row."
    places = [f"{table.ids[row]!r} on line {table.lines[row]}" for row in rows]
    return InputError(
        f"{table.name} has duplicate rows for one participant in column {table.header[table.id_position]!r}: "
        f"{listed(places, 3)}. {remedy}"
    )


def _merge[Value: (float, str)](
    column: str, visits: Sequence[Visit], tables: Sequence[Table], values: Sequence[Sequence[Value | None]]
) -> list[Value | None]:
    """Fill one table's gaps from the next. `values` has a list over the visits for each table, with None in a gap."""
    merged = list(values[0])
    for table, table_values in zip(tables[1:], values[1:], strict=True):
        for row, value in enumerate(table_values):
            if merged[row] is None:
                merged[row] = value
            elif value is not None and value != merged[row]:
                remedy = f"Give one of the two another name, as in --rename '{Path(table.name).name}/{column}=other'."
                if table.session:
                    remedy = "Choose a session with --session-label."
                raise InputError(
                    f"Column {column!r} differs between {tables[0].name} and {table.name}, for participant "
                    f"{visits[row].participant}. {remedy}"
                )
    return merged
