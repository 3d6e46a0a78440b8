"""A Python caller's arguments, made into a `Cohort`."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairconn.errors import InputError, UsageError, suggest
from fairconn.models.alignment import Table, align_arguments
from fairconn.models.cohort import Cohort
from fairconn.models.columns import has_column
from fairconn.models.intake import LACK_EVERY_TARGET, make_cohort
from fairconn.models.roles import how_to_decline
from fairconn.models.triangles import edges_of_matrices
from fairconn.settings.group import Phenotypes, Variables

type Names = str | Sequence[str]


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
    coding : Phenotypes
        How the caller said that the values are meant.
    """

    cohort: Cohort
    edges: np.ndarray
    ids: pd.Index
    coding: Phenotypes

    @property
    def rows(self) -> np.ndarray:
        """The row of `edges` of each person who takes part."""
        return self.ids.get_indexer(self.cohort.people.index)


def as_edges(X: ArrayLike) -> np.ndarray:
    """Check that X holds a vector of edges or a square matrix for each person, and give (n_people, n_edges) edges."""
    values = np.asarray(X)
    is_stack = values.ndim == 3 and values.shape[1] == values.shape[2] > 1
    if not (values.ndim == 2 or is_stack) or not values.size or values.dtype.kind not in "fiu":
        raise InputError(
            f"X must be a (people, edges) or (people, regions, regions) array of numbers; found {values.dtype} of "
            f"shape {values.shape}."
        )
    return edges_of_matrices(values) if is_stack else values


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
    asks_about_codes: bool = True,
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
    cohort = make_cohort(pd.DataFrame(table, ids), variables, coding, asks_about_codes=asks_about_codes)
    warn_about(cohort)
    return Sample(cohort, edges, ids, coding)


def make_coding(categorical: Names, continuous: Names, missing_codes: Names, valid_values: Names) -> Phenotypes:
    """Gather the keywords that say how the columns' values are meant."""
    values = {
        "categorical": categorical,
        "continuous": continuous,
        "missing_codes": missing_codes,
        "valid_values": valid_values,
    }
    return Phenotypes.from_values(values)


def join_codings(first: Phenotypes, second: Phenotypes) -> Phenotypes:
    """Gather what two calls said about the columns' values."""
    return make_coding(
        categorical=first.categorical + second.categorical,
        continuous=first.continuous + second.continuous,
        missing_codes=first.missing_codes + second.missing_codes,
        valid_values=first.valid_values + second.valid_values,
    )


def check_coding(coding: Phenotypes, names: Iterable[str]) -> None:
    """Refuse a declaration about a column that is not there."""
    known = list(names)
    for name in coding.named_columns:
        if not has_column(name, known):
            raise UsageError(f"There is no column {name!r}. {suggest(name, known)}")


def warn_about(cohort: Cohort) -> None:
    """Tell a Python caller what the command prints: who was left out or counts as unrelated, and what was used."""
    dropped = [f"{count} {reason}" for reason, count in cohort.steps[1:] if reason != LACK_EVERY_TARGET]
    messages = [*cohort.notes, *map(how_to_decline, cohort.unasked)]
    if dropped:
        messages.insert(0, f"Some of the {len(cohort.everybody)} people are left out: {'; '.join(dropped)}.")
    for message in messages:
        warnings.warn(message, stacklevel=4)
