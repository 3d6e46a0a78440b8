"""Families and sites that a table shows, though the user has not named them.

Either makes a target look predictable that is not. So a column that is named like one is used unless it is declined,
and one whose values contradict its name is asked about.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, listed
from fairconn.models.cohort import Cohort
from fairconn.models.columns import as_category, find_column, is_named_like_a_family, is_named_like_a_site
from fairconn.models.confounds import codes_of, is_categorical
from fairconn.models.intake import notes_on
from fairconn.settings.group import NO_FAMILIES, Phenotypes, Variables

UNKNOWN_SITE = "not recorded"
# A family is no larger than this, or than this share of the cohort. A site has this many people on average.
_LARGEST_FAMILY = 12
_LARGEST_FAMILY_SHARE = 0.1
_LEAST_PEOPLE_PER_SITE = 3


def suggestive_columns(names: Collection[str], variables: Variables, other_confounds: Sequence[str] = ()) -> list[str]:
    """List a table's columns that are named like families or sites, and that the user has neither used nor declined.

    A site among `other_confounds`, which are those of a grid, counts as used: the grid asks what it changes.
    """
    declined = _declined_columns(names, variables)
    named = [*variables.targets, *variables.confounds, *other_confounds, variables.sites or ""]
    with_roles = {name.casefold() for name in named}
    suggestive = []
    for name in names:
        if name.casefold() in with_roles or name in declined:
            continue
        is_family = variables.families is None and is_named_like_a_family(name)
        if is_family or is_named_like_a_site(name):
            suggestive.append(name)
    return suggestive


def _declined_columns(names: Collection[str], variables: Variables) -> list[str]:
    declined = [find_column(name, names) for name in variables.unadjusted]
    for name in declined:
        if name.casefold() in map(str.casefold, variables.confounds):
            raise UsageError(f"{name!r} is under both --confounds and --unadjusted. Keep one.")
        if not is_named_like_a_site(name):
            raise UsageError(f"--unadjusted has no effect on {name!r}, which is not named like a site. Leave it out.")
    return declined


def how_to_decline(name: str) -> str:
    """Say why a suggestive column is in use, and how to do without it."""
    if is_named_like_a_site(name):
        return f"{name!r} is used because it is named like a site; --unadjusted '{name}' declines that."
    return f"{name!r} is used because it is named like a family; --families {NO_FAMILIES} declines that."


def with_shown_roles(cohort: Cohort, shown: pd.DataFrame, coding: Phenotypes) -> Cohort:
    """Use the suggestive columns as families and as confounds. Nobody is dropped for lacking one.

    Parameters
    ----------
    cohort : Cohort
    shown : DataFrame
        The columns of `suggestive_columns`, indexed by the cohort's IDs.
    coding : Phenotypes
        Which values mean missing.
    """
    columns = {name: as_category(shown[name], coding).reindex(cohort.people.index) for name in sorted(shown)}
    cohort = _with_families(cohort, [column for name, column in columns.items() if not is_named_like_a_site(name)])
    sites = [column.fillna(UNKNOWN_SITE) for name, column in columns.items() if is_named_like_a_site(name)]
    # The finest comes first, since it makes a coarser one needless.
    for column in sorted(sites, key=pd.Series.nunique, reverse=True):
        cohort = _with_site(cohort, column)
    return replace(cohort, notes=notes_on(cohort))


def _with_families(cohort: Cohort, candidates: Iterable[pd.Series]) -> Cohort:
    with_relatives = [column for column in candidates if _largest_family(column, cohort) > 1]
    if not with_relatives:
        return cohort
    # Twin pairs lie within families, so the column that joins the most people serves for all.
    widest = min(with_relatives, key=lambda column: len(np.unique(_family_codes(column))))
    name = str(widest.name)
    if not all(_determines(_family_codes(column), _family_codes(widest)) for column in with_relatives):
        names = listed(column.name for column in with_relatives)
        raise InputError(
            f"The columns {names} are each named like a family, and they disagree. Say which holds the relatives with "
            f"--families, or give --families {NO_FAMILIES}."
        )
    largest = _largest_family(widest, cohort)
    if largest > max(_LARGEST_FAMILY, _LARGEST_FAMILY_SHARE * len(cohort)):
        raise InputError(
            f"Column {name!r} is named like a family, but {largest} people share the value {widest.mode().iloc[0]!r}. "
            f"If they are relatives, give --families '{name}'. If that value means missing, add it to --missing-codes. "
            f"Otherwise give --families {NO_FAMILIES}."
        )
    cohort = cohort.with_columns(widest.to_frame()).with_roles(families=name)
    return replace(cohort, unasked=(*cohort.unasked, name))


def _largest_family(column: pd.Series, cohort: Cohort) -> int:
    """Count the most people who share a value. One person's sessions count once."""
    people_by_value = pd.Series(cohort.persons).groupby(column.to_numpy()).nunique()
    return int(people_by_value.to_numpy().max(initial=0))


def _family_codes(column: pd.Series) -> np.ndarray:
    codes, _ = pd.factorize(column)
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def _determines(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether people who share a code of the first always share one of the second."""
    return bool(pd.Series(second).groupby(first).nunique().max() == 1)


def _with_site(cohort: Cohort, column: pd.Series) -> Cohort:
    name = str(column.name)
    sites = codes_of(column.to_frame())
    plain_confounds = [cohort.people[term] for term in cohort.variables.confounds if term in cohort.people]
    accounted_for = [codes_of(other.to_frame()) for other in plain_confounds if is_categorical(other)]
    accounted_for.append(np.zeros(len(cohort), int))
    if cohort.sites is not None:
        accounted_for.append(cohort.sites)
    if any(_determines(codes, sites) for codes in accounted_for):
        return cohort
    if column.nunique() > len(cohort) / _LEAST_PEOPLE_PER_SITE:
        raise InputError(
            f"Column {name!r} has {column.nunique()} different values for {len(cohort)} people, too many to remove as "
            f"a confound. Merge the small sites. {how_to_decline(name)}"
        )
    cohort = cohort.with_columns(column.to_frame()).with_roles(confounds=(*cohort.variables.confounds, name))
    return replace(cohort, unasked=(*cohort.unasked, name))
