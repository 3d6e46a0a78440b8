"""Matching and auditing from Python."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from fairconn.errors import UsageError
from fairconn.models.alignment import align, as_ids, check_unique, counts_rows, is_shuffled_count
from fairconn.models.arguments import Names, check_coding, join_codings, make_coding, warn_about
from fairconn.models.cohort import ID_LEVELS, Cohort
from fairconn.models.columns import as_category, as_covariate, find_column, group_columns, term_columns
from fairconn.models.design import relate
from fairconn.models.fairness.auditing import (
    Auditor,
    check_retraining,
    compare_participants,
    divide_retraining,
    matching_variables,
    retrain_block,
)
from fairconn.models.fairness.groups import match_pairs
from fairconn.models.intake import add_group_columns, add_matching_columns, make_cohort
from fairconn.models.parallel import map_blocks
from fairconn.models.prediction.api import CrossPrediction
from fairconn.models.prediction.applied import score_table
from fairconn.models.prediction.ready_made import locate_predictions, tidy_predictions
from fairconn.models.prediction.splits import fuse
from fairconn.models.roles import suggestive_columns, with_shown_roles
from fairconn.models.study import Study
from fairconn.settings.effects import idle_for_audit, refuse_idle
from fairconn.settings.group import NO_FAMILIES, Audit, Phenotypes, Prediction, Variables

type Groups = Sequence[Any]


class AuditTables(dict[str, pd.DataFrame]):
    """The tables of an audit by name, such as ``"fairness"``. They are those that the command writes."""

    def __repr__(self) -> str:
        """List the tables with their sizes, rather than print them all."""
        sizes = [f"  {name!r}: {len(table)} rows" for name, table in self.items()]
        return "\n".join(["AuditTables", *sizes])


def match(
    people: pd.DataFrame,
    target: str,
    compare: Groups,
    sites: str | None = None,
    *,
    match_on: Names = (),
    matching: str = Audit.matching,
    max_cost: float = Audit.max_cost,
    caliper: float = Audit.caliper,
    categorical: Names = (),
    continuous: Names = (),
    missing_codes: Names = (),
    valid_values: Names = (),
) -> pd.DataFrame:
    """Pair the people of two groups who are alike in a target and in other variables.

    Parameters
    ----------
    people : DataFrame
        A row for each person, indexed by ID.
    target : str
        The column of the target.
    compare : (column, focal, reference)
        The groups' column and their two levels.
    sites : str, optional
        A column whose level both members of a pair share.
    match_on : list of str, optional
        Further columns to match on. Categories match exactly.
    matching, max_cost, caliper
        How the pairs are chosen, as in `audit`.
    categorical, continuous, missing_codes, valid_values
        How the columns' values are meant, as in `cross_predict`.

    Returns
    -------
    DataFrame
        A row for each pair: the IDs `focal` and `reference`, and `cost`, their mean difference in standard deviations.
    """
    values = {"match_on": match_on, "matching": matching, "max_cost": max_cost, "caliper": caliper}
    settings = Audit.from_values(values | {"compare": [compare]})
    refuse_idle(idle_for_audit(settings))
    coding = make_coding(categorical, continuous, missing_codes, valid_values)
    people = _as_people(people)
    check_unique(people.index, "people")
    check_coding(coding, people.columns)

    variables = Variables(targets=(find_column(target, people.columns),), sites=sites)
    cohort = _add_audit_columns(make_cohort(people, variables, coding, fits_models=False), people, settings, coding)
    warn_about(cohort)
    comparison, *others = compare_participants(cohort, settings)
    if others:
        raise UsageError("`match` pairs two groups. Name the focal one, in place of 'each'.")
    site = cohort.variables.sites
    pairs = match_pairs(matching_variables(cohort, settings), site, comparison, cohort.targets[:, 0], settings)
    ids = cohort.people.index.to_flat_index()
    return pd.DataFrame({"focal": ids[pairs.focal], "reference": ids[pairs.reference], "cost": pairs.cost})


def audit(
    predictions: CrossPrediction | pd.DataFrame,
    people: pd.DataFrame,
    compare: Groups | Sequence[Groups],
    *,
    match_on: Names | None = None,
    confounds: Names = (),
    unadjusted: Names = (),
    families: str | None = None,
    sites: str | None = None,
    matching: str = Audit.matching,
    max_cost: float = Audit.max_cost,
    caliper: float = Audit.caliper,
    swaps: int = Audit.swaps,
    gap_permutations: int | None = None,
    training_population: bool = False,
    focal_shares: Sequence[float] = Audit.focal_shares,
    training_draws: int = Audit.training_draws,
    patterns: bool = False,
    mitigation: bool = False,
    seed: int | None = None,
    categorical: Names = (),
    continuous: Names = (),
    missing_codes: Names = (),
    valid_values: Names = (),
    n_jobs: int | None = None,
) -> AuditTables:
    """Test whether predictions are as good for one group as for another.

    It asks three questions. Are the errors larger for one group? Does a prediction mean the same in both? Is there a
    gap between matched people (Li et al. 2022)?

    A result of `cross_predict` brings its confounds, families, sites and seed, so the audit equals the command's.

    Parameters
    ----------
    predictions : CrossPrediction or DataFrame
        The result of `cross_predict`; or another model's out-of-sample predictions, with the columns `participant_id`,
        `observed` and `predicted`, and optionally `session`, `target`, `repeat` and `fold`.
    people : DataFrame
        A row for each person, in any order, with their IDs as its index or in a column `participant_id`. If the
        result was made without IDs, a table that has some is taken row by row. With a table of predictions, people
        are matched on the column that has the target's name, or else on `observed`.
    compare : (column, focal, reference), or a list of such
        The groups. `focal` may be "each", and `reference` "others". An intersection is ``("race:sex", "2:F", "1:F")``.
    match_on : list of str, optional
        The columns to match on beside the target. By default, the confounds. An empty list matches on none of them.
        Every test adjusts for all the confounds, whatever is matched on.
    confounds : list of str, optional
        For another model's predictions, the columns of `people` that are its confounds.
    unadjusted : list of str, optional
        For another model's predictions, a column that is named like a site is a confound too, unless it is listed here.
    families : str, optional
        A column of `people` that relatives share. The tests are clustered by it, and by a result's own families. For
        another model's predictions, it is by default a column that is named like a family; "none" declines that.
    sites : str, optional
        A column of `people` whose level both members of a pair share. By default, a result's held-out sites.
    matching : {"optimal", "iterative", "per-fold", "propensity", "coarsened", "none"}, default="optimal"
        How the groups are matched.
    max_cost : float, default=0.35
        The largest mean difference within a pair, in standard deviations.
    caliper : float, default=0.25
        The largest difference in the target within a pair, in standard deviations.
    swaps : int, default=1000
        The label swaps behind `p_swap`; 0 skips them.
    gap_permutations : int, optional
        The draws of the tests of error and calibration; 0 skips them. By default 2000, and more where the false
        discovery rate needs them.
    training_population : bool, default=False
        Also train on equal-sized samples with more or less of the focal group. It needs a `CrossPrediction`.
    focal_shares : list of float, default=(0, 0.25, 0.5, 0.75, 1)
        The focal group's shares of those samples.
    training_draws : int, default=3
        The samples that are drawn for each share.
    patterns : bool, default=False
        Also compare the learned pattern with each group's own association. It needs a `CrossPrediction`.
    mitigation : bool, default=False
        Also train with weights that balance the groups. It needs a `CrossPrediction` of "krr" or "ridge".
    seed : int, optional
        The seed of the swaps and the permutations. By default a result's own, or else 0.
    categorical, continuous, missing_codes, valid_values
        How the values in `people` are meant, as in `cross_predict`. A result's own hold here too.
    n_jobs : int, optional
        The number of worker processes that train again; -1 uses every core. It changes no result.

    Returns
    -------
    AuditTables
        A dict of DataFrames. ``"fairness"`` has the gaps and their tests, with a row for each target and metric.
        ``"group_accuracy"`` has each group's accuracy, and ``"matches"`` and ``"balance"`` show who was matched.

    Examples
    --------
    >>> from fairconn.models import cross_predict
    >>> from fairconn.simulation.cohort import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> people = cohort.people.set_index("participant_id")
    >>> result = cross_predict(cohort.edges(), people["gap"], people[["age"]], families=people["family"], repeats=1)
    >>> list(audit(result, people, ("group", "B", "A"))["fairness"]["metric"])
    ['pcod', 'r', 'shift', 'error', 'calibration']
    """
    values = {
        "compare": [compare] if not compare or isinstance(compare[0], str) else compare,
        "match_on": () if match_on is None else match_on,
        "matching": matching,
        "max_cost": max_cost,
        "caliper": caliper,
        "swaps": swaps,
        "gap_permutations": gap_permutations,
        "training_population": training_population,
        "focal_shares": focal_shares,
        "training_draws": training_draws,
        "patterns": patterns,
        "mitigation": mitigation,
    }
    settings = Audit.from_values(values)
    refuse_idle(idle_for_audit(settings))
    coding = make_coding(categorical, continuous, missing_codes, valid_values)
    roles = Variables.from_values(
        {"confounds": confounds, "unadjusted": unadjusted, "families": families, "sites": sites}
    )
    people = _as_people(people)
    check_coding(coding, people.columns)

    if isinstance(predictions, CrossPrediction):
        auditor = _audit_result(predictions, people, roles, settings, coding)
    else:
        auditor = _audit_table(predictions, people, roles, settings, coding)
    if match_on is not None and not settings.match_on:
        auditor = replace(auditor, matches_on_confounds=False)
    if seed is not None:
        auditor = replace(auditor, seed=Prediction(seed=seed).seed)

    tables = AuditTables(auditor.tables())
    if isinstance(predictions, CrossPrediction) and settings.retrains:
        tables.update(_retrain(auditor, predictions.study, n_jobs))
    return tables


def _as_people(people: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(people, pd.DataFrame):
        raise UsageError(f"`people` must be a pandas DataFrame with a row for each person; found {type(people)}.")
    return people.rename(columns=str).set_axis(as_ids(people.index, "people")).infer_objects()


def _add_audit_columns(cohort: Cohort, people: pd.DataFrame, settings: Audit, coding: Phenotypes) -> Cohort:
    """Add the columns of the groups and of the matching. They are those of `people`, or else the cohort's own."""
    known = [*cohort.everybody.columns, *people.columns]
    matched_on = term_columns(settings.match_on, known)
    groups = group_columns(settings.compare, known)
    # A confound may have been centred or recoded for the models.
    confounds = [name for name in people.columns.intersection([*matched_on, *groups]) if name in cohort.confounds]
    cohort = cohort.with_columns(pd.DataFrame({name: as_covariate(people[name], coding) for name in confounds}))
    return add_group_columns(add_matching_columns(cohort, people, matched_on, coding), people, groups, coding)


def _follows_the_rows(people: pd.DataFrame, result: CrossPrediction) -> bool:
    """Whether `people` is in the order of the rows of X, though it has IDs and the result has only row numbers."""
    if not counts_rows(result.ids) or len(people) != len(result.ids) or counts_rows(people.index):
        return False
    if not is_shuffled_count(people.index, len(people)):
        return True

    # Shuffled row numbers are aligned as any index is, unless the table's own copy of the target shows otherwise.
    cohort = result.study.cohort
    rows = cohort.people.index
    numbers = people.select_dtypes("number").astype(float)

    def holds_target(table: pd.DataFrame) -> bool:
        return bool(np.isclose(table.to_numpy(), cohort.targets[:, :1], equal_nan=True).all(axis=0).any())

    return holds_target(numbers.iloc[rows]) and not holds_target(numbers.loc[rows])


def _audit_result(
    result: CrossPrediction, people: pd.DataFrame, roles: Variables, settings: Audit, coding: Phenotypes
) -> Auditor:
    study = result.study
    check_retraining(settings, study.solver, study.problem.settings)
    if roles.confounds or roles.unadjusted:
        raise UsageError("A result of `cross_predict` brings its own confounds. To match on others, give `match_on`.")

    names = None
    if _follows_the_rows(people, result):
        names = people.index.to_flat_index().to_numpy()[study.cohort.people.index]
        people = people.reset_index(drop=True)
    people = align(people, result.ids, "people")
    coding = join_codings(result.coding, coding)
    cohort = _add_audit_columns(study.cohort, people, settings, coding)
    cohort = _with_label(cohort, people, "families", roles.families, coding)
    cohort = _with_label(cohort, people, "sites", roles.sites, coding)
    families = fuse(study.relations.families, cohort.families)
    seed = study.problem.settings.seed
    return Auditor(cohort, result.located_predictions(), result.accuracy, families, settings, seed, names)


def _with_label(cohort: Cohort, people: pd.DataFrame, role: str, name: str | None, coding: Phenotypes) -> Cohort:
    """Give a role, such as the families, to a column of `people`."""
    if name is None or (role, name) == ("families", NO_FAMILIES):
        return cohort
    column = people[find_column(name, people.columns)].reindex(cohort.everybody.index)
    return cohort.with_columns(as_category(column, coding).to_frame()).with_roles(**{role: column.name})


def _audit_table(
    table: pd.DataFrame, people: pd.DataFrame, roles: Variables, settings: Audit, coding: Phenotypes
) -> Auditor:
    check_retraining(settings, None, Prediction())
    rows = tidy_predictions(table, (), coding, "`predictions`")
    targets = list(rows["target"].unique())
    if "session" in table:
        ids = pd.MultiIndex.from_frame(rows[ID_LEVELS].drop_duplicates())
    else:
        ids = pd.Index(np.asarray(rows["participant_id"].unique()))

    people = align(people, ids, "people", by_position=False)
    roles = replace(roles, targets=tuple(targets))
    cohort = make_cohort(people, roles, coding, fits_models=False)
    shown = suggestive_columns(people.columns, roles)
    cohort = _add_audit_columns(with_shown_roles(cohort, people[shown], coding), people, settings, coding)
    warn_about(cohort)
    located = locate_predictions(rows, cohort, targets)
    families = relate(cohort).families
    return Auditor(cohort, located, score_table(cohort, located, families), families, settings, Prediction.seed)


def _retrain(auditor: Auditor, study: Study, n_jobs: int | None) -> dict[str, pd.DataFrame]:
    blocks = divide_retraining(study.size, study.solver, len(study.splits), auditor.settings)
    sums = []
    for comparison, matched in zip(auditor.comparisons, auditor.matched(), strict=True):
        train = partial(retrain_block, study, comparison, matched, auditor.settings)
        sums.append(reduce(add, map_blocks(train, blocks, n_jobs)))
    return auditor.retrained_tables(sums)
