"""Phenotype tables, joined to the people of a study one column at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, listed, suggest
from fairconn.io.files import read_json
from fairconn.io.phenotypes import values
from fairconn.io.phenotypes.table import Table, read_tables
from fairconn.models.spelling import category, codes_for, fold, participant_key, session_key
from fairconn.settings.group import Phenotypes


class Visit(NamedTuple):
    """Normalised keys. `session` is empty where the data have none."""

    participant: str
    session: str = ""


class PhenotypeTables:
    """Only the columns and rows that a study uses are parsed, so a fault elsewhere does not stop it."""

    def __init__(self, input_dir: Path, settings: Phenotypes, sessions: Sequence[str] = ()) -> None:
        self.settings, self.sessions = settings, [session_key(label) for label in sessions]
        self.tables: list[Table] = []
        self.unread: list[str] = []
        found = [*input_dir.glob("participants.tsv"), *sorted(input_dir.glob("phenotype/**/[!.]*.tsv"))]
        for path in settings.phenotypes or found:
            try:
                self.tables += [_with_context(table, path) for table in read_tables(path, settings.id_column)]
            except InputError as error:
                if settings.phenotypes or path.name == "participants.tsv":
                    raise
                self.unread.append(error.message)
        self._indexes = [_index(table) for table in self.tables]
        self._quality: dict[str, dict[Visit, float]] = {}
        if settings.id_column and self.tables and not self.has(settings.id_column):
            raise UsageError(
                f"No table has the ID column {settings.id_column!r}. {suggest(settings.id_column, self.columns)}"
            )
        for column in settings.named_columns:
            self.name(column)

    def offer(self, quality: pd.DataFrame) -> None:
        """Make QC measures, indexed by visit, available as columns. A table's column of the same name wins."""
        self._quality = {}
        self._quality = {name: column.to_dict() for name, column in quality.items() if not self.has(name)}

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*(name for table in self.tables for name in table.header if name), *self._quality]))

    @property
    def spellings(self) -> dict[str, str]:
        """Each participant's ID as the first table that has them writes it."""
        pairs = zip(self.tables[::-1], self._indexes[::-1], strict=True)
        return {key: table.ids[rows[0]] for table, index in pairs for key, rows in index.items()}

    def has(self, column: str) -> bool:
        return column in self._quality or any(table.position(column) is not None for table in self.tables)

    def name(self, column: str) -> str:
        """The column's name as its table spells it."""
        for table in self.tables:
            if (position := table.position(column)) is not None:
                return table.header[position]
        if column in self._quality:
            return column
        if not self.tables:
            raise InputError(
                f"{column!r} needs a phenotype table, and INPUT has no participants.tsv. Give --phenotypes."
            )
        where = listed((table.name for table in self.tables), 3)
        raise UsageError(
            f"There is no column {column!r} in {where}. {suggest(column, self.columns)} {' '.join(self.unread[:1])}"
        )

    def numbers(self, column: str, visits: Sequence[Visit]) -> np.ndarray:
        if column in self._quality:
            return np.array([self._quality[column].get(visit, np.nan) for visit in visits], float)
        parsed = (
            (table, values.parse_numbers(texts, lines, column, table, self.settings.decimal))
            for table, texts, lines in self._cells(column, visits)
        )
        merged = _merge(
            column, visits, [(table, [None if np.isnan(x) else x for x in found]) for table, found in parsed]
        )
        return np.array(merged, float)

    def categories(self, column: str, visits: Sequence[Visit], missing: Sequence[str] = values.BLANK) -> pd.Series:
        """Each level in one of its spellings, and None for missing."""
        found = list(self._cells(column, visits))
        spelling = {
            category(text): text for text in sorted({text for _, texts, _ in found for text in texts}, reverse=True)
        }
        if all(values.is_number(level) or level in values.NO_NUMBER for level in spelling):
            spelling, missing = {level: level for level in spelling}, values.NO_NUMBER
        spelling = {level: text for level, text in spelling.items() if level not in missing}
        cleaned = [(table, [spelling.get(category(text)) for text in texts]) for table, texts, _ in found]
        return pd.Series(_merge(column, visits, cleaned), dtype=object, name=self.name(column))

    def variable(self, column: str, visits: Sequence[Visit]) -> pd.Series:
        """A confound or matching variable: a category if it is text or has described levels, else a quantity."""
        categorical, continuous = (
            fold(column) in map(fold, names) for names in (self.settings.categorical, self.settings.continuous)
        )
        if column not in self._quality and not continuous:
            levels = self.categories(column, visits)
            texts = Counter(text for text in levels.dropna() if text.casefold() not in values.NO_NUMBER)
            numeric = sum(count for text, count in texts.items() if values.is_number(text))
            described = bool(texts) and set(map(category, texts)) <= set(self.level_labels(column))
            if categorical or described or 2 * numeric < texts.total():
                return levels
        return pd.Series(self.numbers(column, visits), name=self.name(column))

    def level_labels(self, column: str) -> dict[str, str]:
        """The label of each code that a sidecar describes for a column."""
        return {code: label for table in self.tables for code, label in table.levels.get(fold(column), {}).items()}

    def _cells(self, column: str, visits: Sequence[Visit]) -> Iterator[tuple[Table, list[str], list[int]]]:
        """Each table's text for each visit, blank where it has none or holds a missing code."""
        self.name(column)
        codes = codes_for(column, self.settings.missing_codes)
        holders = [
            (table, index, at)
            for table, index in zip(self.tables, self._indexes, strict=True)
            if (at := table.position(column)) is not None
        ]
        for table, index, position in holders:
            cells, rows = table.cells(position), [self._row(table, index, visit) for visit in visits]
            texts = ["" if row is None or (codes and category(cells[row]) in codes) else cells[row] for row in rows]
            yield table, texts, [0 if row is None else table.lines[row] for row in rows]

    def _row(self, table: Table, index: dict[str, list[int]], visit: Visit) -> int | None:
        rows = index.get(visit.participant, [])
        if wanted := [visit.session] if visit.session else self.sessions:
            rows = [row for row in rows if session_key(table.sessions[row]) in (*wanted, "")]
        if len(rows) > 1:
            visits = dict.fromkeys(table.sessions[row] for row in rows)
            remedy = f"Choose one of {listed(visits)} with --session-label." if len(visits) > 1 else "Keep one row."
            raise InputError(
                f"{table.name} has duplicate rows for one participant in column {table.header[table.id_position]!r}: "
                f"{listed((f'{table.ids[row]!r} on line {table.lines[row]}' for row in rows), 3)}. {remedy}"
            )
        return rows[0] if rows else None


def _index(table: Table) -> dict[str, list[int]]:
    index: dict[str, list[int]] = {}
    for row, text in enumerate(table.ids):
        index.setdefault(participant_key(text), []).append(row)
    return index


def _with_context(table: Table, path: Path) -> Table:
    """BIDS describes a table's levels in its sidecar, which a session's folder inherits."""
    table.session = path.parent.name if path.parent.name.startswith("ses-") else ""
    for folder in [path.parent.parent] * bool(table.session) + [path.parent]:
        sidecar = folder / f"{path.stem}.json"
        described = read_json(sidecar) if path.suffix == ".tsv" and sidecar.exists() else {}
        for column, entry in described.items() if isinstance(described, dict) else ():
            if isinstance(entry, dict) and isinstance(entry.get("Levels"), dict):
                table.levels[fold(column)] = {
                    category(code): str(label.get("Description", code) if isinstance(label, dict) else label)
                    for code, label in entry["Levels"].items()
                }
    return table


def _merge(column: str, visits: Sequence[Visit], found: Sequence[tuple[Table, list]]) -> list:
    merged = list(found[0][1])
    for table, more in found[1:]:
        for row, value in enumerate(more):
            if merged[row] is None:
                merged[row] = value
            elif value is not None and value != merged[row]:
                remedy = "Choose a session with --session-label." if table.session else "Keep the column in one table."
                raise InputError(
                    f"Column {column!r} differs between {found[0][0].name} and {table.name}, for participant "
                    f"{visits[row].participant}. {remedy}"
                )
    return merged
