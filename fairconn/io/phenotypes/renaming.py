"""Giving the tables' columns the names that `--rename` asks for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fairconn.errors import UsageError
from fairconn.io.phenotypes.table import Table
from fairconn.models.spelling import fold


def rename_columns(tables: Sequence[Table], new_names: Mapping[str, str]) -> list[str]:
    """Rename columns, all at once, and return the old names that no table has.

    An old name stands for that column in every table, or as ``FILE/COLUMN`` in one.
    """
    renamings = [{old: _find_old_name(table, old) for old in new_names} for table in tables]
    for table, position_of in zip(tables, renamings, strict=True):
        for old, new in new_names.items():
            holder = table.position(new)
            if holder is not None and holder not in position_of.values():
                raise UsageError(
                    f"--rename {old}={new} would make a second column {new!r}, since {table.name} has one. Write the "
                    "name that the table has first, or rename that column too."
                )
    for table, position_of in zip(tables, renamings, strict=True):
        new_at = {position: new_names[old] for old, position in position_of.items() if position is not None}
        folded = {fold(table.header[position]): fold(new) for position, new in new_at.items()}
        table.levels = {folded.get(column, column): labels for column, labels in table.levels.items()}
        table.header = [new_at.get(position, name) for position, name in enumerate(table.header)]
    return [old for old in new_names if all(position_of[old] is None for position_of in renamings)]


def _find_old_name(table: Table, old: str) -> int | None:
    file_name, _, column = old.partition("/")
    if column and Path(table.name).name.partition(" (sheet")[0] == file_name:
        return table.position(column)
    return table.position(old)
