"""A table of people, checked against the roles of its columns and made into a `Cohort`.

The command and the Python API both come this way, so every check of the people is here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError
from fairconn.models import columns
from fairconn.models.cohort import Cohort, order_by_id
from fairconn.models.confounds import codes_of, is_categorical
from fairconn.models.tasks import QUANTITY
from fairconn.settings.group import NO_FAMILIES, Phenotypes, Variables

LACK_EVERY_TARGET = "lack every target"


def make_cohort(
    table: pd.DataFrame,
    variables: Variables,
    coding: Phenotypes,
    *,
    other_confounds: Sequence[str] = (),
    left_out: Mapping[str, np.ndarray] | None = None,
    fits_models: bool = True,
    asks_about_codes: bool = True,
) -> Cohort:
    """Check a table of people against the roles of its columns, and drop those who cannot take part.

    Parameters
    ----------
    table : DataFrame
        A row for everybody who was scanned, in any order, indexed by ID.
    variables : Variables
        The role of each column.
    coding : Phenotypes
        Which values mean missing, and which columns are categories.
    other_confounds : sequence of str
        Further confound terms, which everybody must have too.
    left_out : mapping, optional
        For each reason in turn, a mask of the rows that are dropped before their values are looked at.
    fits_models : bool
        False where the predictions are ready-made. The table may then lack the targets, and a site may be a confound.
    asks_about_codes : bool
        False where the targets are known to be quantities, whatever their values look like.

    Returns
    -------
    Cohort
        Without the people who lack a confound, a site or fold where one is needed, or every target.
    """
    order = order_by_id(table.index)
    table = table.iloc[order]
    if not fits_models:
        absent = [name for name in variables.targets if not columns.has_column(name, table.columns)]
        table = table.reindex(columns=[*table.columns, *absent])
    variables = _spell_roles(variables, table.columns)
    other_terms = tuple(columns.spell_term(term, table.columns) for term in other_confounds)
    confound_columns = columns.term_columns([*variables.confounds, *other_terms], table.columns)
    _check_roles(variables, confound_columns, fits_models)

    everybody = _type_columns(table, variables, confound_columns, coding)
    if fits_models:
        for name in variables.targets:
            columns.check_target_is_a_quantity(everybody[name], coding, asks_about_codes)
    dropped = {reason: mask[order] for reason, mask in (left_out or {}).items()}
    for name in filter(None, [*confound_columns, variables.sites, *variables.fold_columns]):
        dropped[f"lack {name}"] = everybody[name].isna().to_numpy()
    if fits_models and variables.targets:
        dropped[LACK_EVERY_TARGET] = everybody[list(variables.targets)].isna().all(axis=1).to_numpy()

    cohort = Cohort(everybody, variables, _first_reasons(dropped, len(everybody)), other_terms)
    if variables.targets and not len(cohort):
        steps = "; ".join(f"{count} {step}" for step, count in cohort.steps)
        raise InputError(f"Nobody is left: {steps}. Check the data.")
    if fits_models:
        _check_sites_are_no_confound(cohort)
    return replace(cohort, notes=notes_on(cohort))


def add_group_columns(cohort: Cohort, table: pd.DataFrame, names: Sequence[str], coding: Phenotypes) -> Cohort:
    """Add the columns that define an audit's groups, as categories. `table` is indexed by the cohort's IDs."""
    added = {}
    for name in names:
        if name in cohort.target_names:
            raise UsageError(
                f"{name!r} is both a target and the groups' column, so no pair could share its value. Drop it from one."
            )
        if name in table:
            added[name] = _with_everybody(cohort, columns.as_category(table[name], coding))
    return cohort.with_columns(pd.DataFrame(added, cohort.everybody.index))


def _with_everybody(cohort: Cohort, levels: pd.Series) -> pd.Series:
    """Keep the values of a column that has another role, and add those of the people who were left out."""
    levels = levels.reindex(cohort.everybody.index)
    if levels.name not in cohort.everybody:
        return levels
    held = cohort.everybody[levels.name]
    if not is_categorical(held):
        levels = pd.to_numeric(levels, errors="coerce")
    return held.where(cohort.included, levels)


def add_matching_columns(cohort: Cohort, table: pd.DataFrame, names: Sequence[str], coding: Phenotypes) -> Cohort:
    """Add the columns that an audit matches on, where they have no role yet. `table` is indexed by the cohort's IDs."""
    added = {name: columns.as_covariate(table[name], coding) for name in names if name not in cohort.everybody}
    return cohort.with_columns(pd.DataFrame(added, table.index))


def _spell_roles(variables: Variables, names: pd.Index) -> Variables:
    def spell_all(given: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(columns.find_column(name, names) for name in given))

    families = None if variables.families == NO_FAMILIES else variables.families
    return Variables(
        targets=spell_all(variables.targets),
        confounds=tuple(columns.spell_term(term, names) for term in variables.confounds),
        families=families and columns.find_column(families, names),
        sites=variables.sites and columns.find_column(variables.sites, names),
        fold_columns=spell_all(variables.fold_columns),
        permutation_blocks=spell_all(variables.permutation_blocks),
    )


def _check_roles(variables: Variables, confound_columns: Sequence[str], fits_models: bool) -> None:
    for name in variables.targets:
        if name == "n/a":
            raise UsageError("A target cannot be named 'n/a', which means missing in the tables of results. Rename it.")
        if name in confound_columns or name == variables.sites:
            raise UsageError(
                f"{name!r} is both a target and a confound or site, so nothing would be left to predict. Drop it from "
                "one."
            )
    if fits_models and variables.sites in confound_columns:
        raise UsageError(
            f"{variables.sites!r} is under both --sites and --confounds. A held-out site has no training rows to fit "
            "it on. Keep one."
        )


def _check_sites_are_no_confound(cohort: Cohort) -> None:
    """Refuse a held-out site that stands among the confounds under another name."""
    if cohort.sites is None:
        return
    for name, column in cohort.confounds.items():
        if is_categorical(column) and np.array_equal(codes_of(column.to_frame()), cohort.sites):
            raise UsageError(
                f"The confound {name!r} divides the people just as --sites does. A held-out site has no training rows "
                "to fit it on. Keep one."
            )


def _type_columns(
    table: pd.DataFrame, variables: Variables, confound_columns: Sequence[str], coding: Phenotypes
) -> pd.DataFrame:
    """Read each column that has a role. One that has two is a target or a confound before it is a label."""
    typed = {}
    for name in variables.targets:
        values = columns.as_quantity(QUANTITY.code(table[name]), name, coding)
        typed[name] = pd.Series(values, table.index, name=name)
        columns.check_for_wild_values(typed[name], coding)
    for name in confound_columns:
        typed[name] = columns.as_covariate(table[name], coding)
    for label in (variables.families, variables.sites, *variables.fold_columns, *variables.permutation_blocks):
        if label and label not in typed:
            typed[label] = columns.as_category(table[label], coding)
    return pd.DataFrame(typed, table.index)


def _first_reasons(dropped: Mapping[str, np.ndarray], n_people: int) -> pd.Categorical:
    """Give each person the first reason that applies to them."""
    codes = np.full(n_people, -1)
    for code, mask in enumerate(dropped.values()):
        codes[mask & (codes < 0)] = code
    return pd.Categorical.from_codes(codes, list(dropped))


def notes_on(cohort: Cohort) -> tuple[str, ...]:
    """Say who counts as unrelated, and which confounds take nothing out."""
    notes = []
    column = cohort.variables.families
    n_unrelated = cohort.people[column].isna().sum() if column else 0
    if n_unrelated:
        notes.append(f"{n_unrelated} people have no {column} and count as unrelated.")
    for term in cohort.constant_confounds:
        notes.append(f"The confound {term} is the same for everybody here, so it explains no difference between them.")
    return tuple(notes)
