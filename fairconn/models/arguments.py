"""A Python caller's arrays and tables, aligned by ID and made into a `Cohort`."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairconn.errors import InputError, UsageError, listed, suggest
from fairconn.models.cohort import ID_LEVELS, LACK_EVERY_TARGET, Cohort, make_cohort
from fairconn.models.columns import has_column
from fairconn.settings.group import Phenotypes, Variables

Table: TypeAlias = pd.DataFrame | pd.Series | Mapping[str, ArrayLike] | ArrayLike
Names: TypeAlias = str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Sample:
    """What a caller gave.

    Attributes
    ----------
    cohort : Cohort
        The people, in the order of their IDs.
    edges : ndarray of shape (n_given, n_edges)
        The edges, in the caller's order.
    ids : Index of shape (n_given,)
        The ID of each row of `edges`.
    """

    cohort: Cohort
    edges: np.ndarray
    ids: pd.Index

    @property
    def rows(self) -> np.ndarray:
        """The row of `edges` of each person who takes part."""
        return self.ids.get_indexer(self.cohort.people.index)


def as_edges(X: ArrayLike) -> np.ndarray:
    """Check that X is a (n_people, n_edges) array of numbers."""
    edges = np.asarray(X)
    if edges.ndim != 2 or not edges.size or edges.dtype.kind not in "fiu":
        raise InputError(f"X must be a (people, edges) array of numbers; found {edges.dtype} of shape {edges.shape}.")
    return edges


def as_frame(values: Table | None, n_people: int, prefix: str) -> pd.DataFrame:
    """Make a table of an argument. A column without a name of text is called `prefix` and its position."""
    if values is None:
        return pd.DataFrame(index=range(n_people))
    table = pd.DataFrame(values).infer_objects()
    return table.rename(columns=lambda name: name if isinstance(name, str) else f"{prefix}{name}")


def has_ids(values: object) -> bool:
    """Whether an argument carries IDs: it is a pandas object whose index does more than count its rows."""
    if not isinstance(values, pd.DataFrame | pd.Series):
        return False
    return not values.index.equals(pd.RangeIndex(len(values)))


def check_unique(ids: pd.Index, argument: str) -> None:
    """Refuse an index that holds an ID twice."""
    if not ids.is_unique:
        raise InputError(
            f"The index of `{argument}` repeats {listed(ids[ids.duplicated()].unique(), 3)}. Give each row an ID of "
            f"its own, or index several sessions of one person by {ID_LEVELS}."
        )


def align(table: pd.DataFrame, ids: pd.Index, argument: str, *, by_position: bool = True) -> pd.DataFrame:
    """Take a table's row for each ID.

    The rows are found by the table's index, or else by its ID columns. A table that has neither, and so holds no IDs
    at all, is taken row by row if `by_position` allows.
    """
    if table.index.equals(ids):
        return table
    id_columns = ID_LEVELS[: ids.nlevels]
    candidates = [table]
    if all(name in table for name in id_columns):
        candidates.append(table.set_index(id_columns, drop=False))
    for candidate in candidates:
        keys = ids
        if ids.names == ID_LEVELS and candidate.index.nlevels == 1:
            keys = ids.get_level_values("participant_id")  # a person's row serves all their sessions
        if keys.isin(candidate.index).all():
            check_unique(candidate.index, argument)
            return candidate.loc[keys].set_axis(ids)

    if by_position and not has_ids(table):
        _check_length(len(table), len(ids), argument)
        if len(candidates) == 1 or pd.api.types.is_integer_dtype(ids):
            return table.set_axis(ids)
    absent = ids[~ids.isin(candidates[-1].index)]
    raise InputError(
        f"The index of `{argument}` lacks {listed(absent, 4)}. Tables are aligned by their index, so give them all "
        "the same IDs."
    )


def _find_ids(arguments: Mapping[str, object], n_people: int) -> pd.Index:
    """Name the rows of X after the index of the first argument that has one. Failing that, count them from 0."""
    row_numbers = pd.RangeIndex(n_people)
    is_numbered = False
    for argument, values in arguments.items():
        if not isinstance(values, pd.DataFrame | pd.Series):
            continue
        # After a table with plain row numbers, one that holds those numbers in another order is aligned to them.
        if not has_ids(values) or (is_numbered and row_numbers.isin(values.index).all()):
            is_numbered = True
            continue
        _check_length(len(values), n_people, argument)
        check_unique(values.index, argument)
        return values.index
    return row_numbers


def _check_length(n_rows: int, n_people: int, argument: str) -> None:
    if n_rows != n_people:
        raise InputError(f"`{argument}` has {n_rows} rows for {n_people} people. Give one row per person.")


def _add_columns(table: dict[str, pd.Series], more: pd.DataFrame, argument: str) -> tuple[str, ...]:
    """Put an argument's columns into the table, and return their names there. One column may have two roles."""
    names = []
    for name, column in more.items():
        name = str(name).strip()
        while name in table and not table[name].equals(column):
            name = f"{name} ({argument})"
        table[name] = column
        names.append(name)
    return tuple(names)


def _single(names: Sequence[str], table: dict[str, pd.Series], argument: str) -> str | None:
    """Name the one column of labels that an argument gives. Several columns label by their combination."""
    if len(names) <= 1:
        return next(iter(names), None)
    columns = pd.DataFrame({name: table[name] for name in names})
    table[argument] = columns.groupby(list(names), sort=False).ngroup()
    return argument


def make_sample(
    X: ArrayLike,
    y: Table,
    confounds: Table | None = None,
    *,
    coding: Phenotypes,
    terms: Sequence[str] | None = None,
    families: Table | None = None,
    sites: Table | None = None,
    own_folds: Table | None = None,
    blocks: Table | None = None,
) -> Sample:
    """Align the arguments of `cross_predict`, and check them as the command checks its tables."""
    edges = as_edges(X)
    given = align_arguments(
        X, len(edges), y=y, confounds=confounds, families=families, sites=sites, own_folds=own_folds, blocks=blocks
    )
    ids = given["y"].index

    table: dict[str, pd.Series] = {}
    names = {}
    for argument, frame in given.items():
        names[argument] = _add_columns(table, frame, argument)
    if not names["y"]:
        raise InputError("`y` has no column. Give a column for each target.")

    if terms is None:
        terms = names["confounds"]
    variables = Variables(
        targets=names["y"],
        confounds=(terms,) if isinstance(terms, str) else tuple(terms),
        families=_single(names["families"], table, "families"),
        sites=_single(names["sites"], table, "sites"),
        fold_columns=names["own_folds"],
        permutation_blocks=names["blocks"],
    )
    check_coding(coding, table)
    cohort = make_cohort(pd.DataFrame(table, ids), variables, coding)
    warn_about(cohort)
    return Sample(cohort, edges, ids)


def align_arguments(X: ArrayLike, n_people: int, **arguments: Table | None) -> dict[str, pd.DataFrame]:
    """Make a table of each argument, with a row for each row of X in turn, indexed by their IDs."""
    ids = _find_ids({"X": X, **arguments}, n_people)
    return {argument: _align_argument(values, ids, argument) for argument, values in arguments.items()}


def _align_argument(values: Table | None, ids: pd.Index, argument: str) -> pd.DataFrame:
    """Make a table of an argument, with a row for each ID.

    An array has no index, so its rows are those of X even where the IDs happen to be row numbers.
    """
    frame = as_frame(values, len(ids), "c" if argument == "confounds" else argument)
    if isinstance(values, pd.DataFrame | pd.Series) or has_ids(frame):
        return align(frame, ids, argument)
    _check_length(len(frame), len(ids), argument)
    return frame.set_axis(ids)


def make_coding(categorical: Names, continuous: Names, missing_codes: Names, valid_values: Names) -> Phenotypes:
    """Gather the keywords that say how the columns' values are meant."""
    values = {
        "categorical": categorical,
        "continuous": continuous,
        "missing_codes": missing_codes,
        "valid_values": valid_values,
    }
    return Phenotypes.from_values(values)


def check_coding(coding: Phenotypes, names: Iterable[str]) -> None:
    """Refuse a declaration about a column that is not there."""
    known = list(names)
    for name in coding.named_columns:
        if not has_column(name, known):
            raise UsageError(f"There is no column {name!r}. {suggest(name, known)}")


def warn_about(cohort: Cohort) -> None:
    """Tell a Python caller what the command prints: who was left out, and who counts as unrelated."""
    dropped = [f"{count} {reason}" for reason, count in cohort.steps[1:] if reason != LACK_EVERY_TARGET]
    messages = list(cohort.notes)
    if dropped:
        messages.insert(0, f"Some of the {len(cohort.everybody)} people are left out: {'; '.join(dropped)}.")
    for message in messages:
        warnings.warn(message, stacklevel=4)
