"""Which row of a Python caller's tables is whose.

A pandas object is aligned by its index. An array has no index, so it is taken row by row.
"""

import warnings
from collections.abc import Mapping

import pandas as pd
from numpy.typing import ArrayLike

from fairconn.errors import InputError, listed
from fairconn.models.cohort import ID_LEVELS

type Table = pd.DataFrame | pd.Series | Mapping[str, ArrayLike] | ArrayLike

_SESSION_NAMES = ("session", "session_id", "eventname")


def is_pandas(values: object) -> bool:
    """Whether an argument has an index."""
    return isinstance(values, pd.DataFrame | pd.Series)


def counts_rows(index: pd.Index) -> bool:
    """Whether an index does no more than count its rows from 0, as pandas' default does."""
    return index.equals(pd.RangeIndex(len(index)))


def as_ids(index: pd.Index, argument: str) -> pd.Index:
    """Check an index as people's IDs. One of two levels must be of participants and their sessions."""
    if index.nlevels == 1:
        return index
    sessions = [name for name in index.names if name in _SESSION_NAMES]
    if index.nlevels != 2 or "participant_id" not in index.names or not sessions:
        raise InputError(
            f"The index of `{argument}` has the levels {list(index.names)}, which do not say who is one person. Give "
            f"it one level of IDs, or the levels {ID_LEVELS}."
        )
    return index.reorder_levels(["participant_id", *sessions]).set_names(ID_LEVELS)


def check_unique(ids: pd.Index, argument: str) -> None:
    """Refuse an index that holds an ID twice."""
    if not ids.is_unique:
        raise InputError(
            f"The index of `{argument}` repeats {listed(ids[ids.duplicated()].unique(), 3)}. Give each row an ID of "
            f"its own, or index several sessions of one person by {ID_LEVELS}."
        )


def as_frame(values: Table | None, n_people: int, argument: str) -> pd.DataFrame:
    """Make a table of an argument. A column without a name of text is named after the argument and its position."""
    if values is None:
        return pd.DataFrame(index=range(n_people))
    prefix = "c" if argument == "confounds" else argument
    table = pd.DataFrame(values).infer_objects()
    table = table.set_axis(as_ids(table.index, argument))
    return table.rename(columns=lambda name: name if isinstance(name, str) else f"{prefix}{name}")


def align(table: pd.DataFrame, ids: pd.Index, argument: str, *, by_position: bool = True) -> pd.DataFrame:
    """Take a table's row for each ID.

    The rows are found by the table's index, or else by its ID columns. A table that has neither, and so holds no IDs
    at all, is taken row by row if `by_position` allows.
    """
    if table.index.equals(ids):
        return table
    id_columns = ID_LEVELS[: ids.nlevels]
    has_id_columns = all(name in table for name in id_columns)
    candidates = [table]
    if has_id_columns:
        candidates.append(table.set_index(id_columns, drop=False))
    for candidate in candidates:
        keys = ids
        if ids.nlevels > candidate.index.nlevels:
            keys = ids.get_level_values("participant_id")  # a person's row serves all their sessions
        if keys.nlevels == candidate.index.nlevels and keys.isin(candidate.index).all():
            check_unique(candidate.index, argument)
            return candidate.loc[keys].set_axis(ids)

    if by_position and counts_rows(table.index):
        _check_length(len(table), len(ids), argument)
        # IDs that are whole numbers may be the row numbers of another table, which no ID column would hold.
        if not has_id_columns or pd.api.types.is_integer_dtype(ids):
            return table.set_axis(ids)
    absent = ids.to_flat_index().difference(candidates[-1].index.to_flat_index(), sort=False)
    raise InputError(
        f"The index of `{argument}` lacks {listed(absent, 4)}. Tables are aligned by their index, so give them all "
        "the same IDs."
    )


def align_arguments(X: ArrayLike, n_people: int, **arguments: Table | None) -> dict[str, pd.DataFrame]:
    """Make a table of each argument, with a row for each row of X in turn, indexed by their IDs."""
    tables = {argument: as_frame(values, n_people, argument) for argument, values in arguments.items()}
    indexes = {"X": as_ids(X.index, "X")} if isinstance(X, pd.DataFrame) else {}
    for argument, table in tables.items():
        if is_pandas(arguments[argument]) or not counts_rows(table.index):  # a dict of Series has an index too
            indexes[argument] = table.index
    _check_row_numbers(indexes, n_people)
    ids = _choose_ids(indexes, n_people)

    aligned = {}
    for argument, table in tables.items():
        if argument in indexes:
            aligned[argument] = align(table, ids, argument)
        else:
            _check_length(len(table), n_people, argument)
            aligned[argument] = table.set_axis(ids)
    return aligned


def is_shuffled_count(index: pd.Index, n_people: int) -> bool:
    """Whether an index holds the row numbers 0, 1, 2 and so on, but in another order."""
    if index.nlevels > 1 or len(index) != n_people or counts_rows(index):
        return False
    return bool(pd.RangeIndex(n_people).isin(index).all())


def _check_row_numbers(indexes: Mapping[str, pd.Index], n_people: int) -> None:
    """Point out a default index beside a shuffled one: it may name the same people, or have been made anew."""
    counted = [argument for argument, index in indexes.items() if counts_rows(index)]
    shuffled = [argument for argument, index in indexes.items() if is_shuffled_count(index, n_people)]
    if not (counted and shuffled):
        return
    found = f"`{counted[0]}` has pandas' default index, and `{shuffled[0]}` has the same numbers in another order."
    if counted[0] == "X":
        raise InputError(
            f"{found} So it is unclear whose edges each row holds. Give X the same index, or give it as an array to "
            "take its rows in that order."
        )
    warnings.warn(f"{found} They are aligned by those numbers. To pair them row by row, give arrays.", stacklevel=5)


def _choose_ids(indexes: Mapping[str, pd.Index], n_people: int) -> pd.Index:
    """Name the rows of X after the first index. A default index gives way to a later one that holds other IDs."""
    row_numbers = pd.RangeIndex(n_people)
    is_counted = False
    for argument, index in indexes.items():
        holds_row_numbers = index.nlevels == 1 and row_numbers.isin(index).all()
        if counts_rows(index) or (is_counted and holds_row_numbers):
            is_counted = True
            continue
        _check_length(len(index), n_people, argument)
        check_unique(index, argument)
        return index
    return row_numbers


def _check_length(n_rows: int, n_people: int, argument: str) -> None:
    if n_rows != n_people:
        raise InputError(f"`{argument}` has {n_rows} rows for {n_people} people. Give one row per person.")
