"""The one way from a cohort and its predictions to an audit, for the command, the workflows and Python alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairconn.errors import UsageError
from fairconn.models.cohort import Cohort
from fairconn.models.columns import as_category, group_columns, term_columns
from fairconn.models.fairness.groups import AuditData, Comparison, Confounds, make_comparisons
from fairconn.models.fairness.retraining import Retrained, list_populations, retrain, retrained_tables
from fairconn.models.fairness.tables import Audited, match_samples, matched_mask, preprocessing_table, run_audit
from fairconn.models.intervals import CROSS_VALIDATED, FIXED_MODEL, Group, accuracy_by_group, levels_of
from fairconn.models.prediction.accuracy import is_predicted
from fairconn.models.prediction.solution import Solver
from fairconn.models.roles import UNKNOWN_SITE
from fairconn.models.size import Block, StudySize
from fairconn.models.spelling import find_level
from fairconn.models.study import Study, divide_splits
from fairconn.settings.group import Audit, Phenotypes, Prediction

# Retraining is counted at a quarter of a fit for each population, since most train on a sample and none permutes.
_FITS_PER_POPULATION = 0.25
# No table's column has a name with a space at its start.
_SESSION = " session"


def compare_everybody(cohort: Cohort, settings: Audit) -> list[Comparison]:
    """Find the groups among everybody who was scanned. A group may be named by its code or by its label."""
    comparisons: dict[str, Comparison] = {}
    for grouping, focal, reference in settings.compare:
        names = group_columns([(grouping, focal, reference)], cohort.everybody.columns)
        groups = pd.DataFrame({name: as_category(cohort.everybody[name], Phenotypes()) for name in names})
        groups = groups.mask(groups.eq(UNKNOWN_SITE) & groups.columns.isin(cohort.unasked)).reset_index(drop=True)

        def spell(name: str, typed: str, groups: pd.DataFrame = groups) -> str:
            return find_level(typed, groups[name].dropna().unique(), cohort.level_labels.get(name, {}))

        for comparison in make_comparisons(groups, focal, reference, spell):
            comparisons[comparison.name] = comparison
    return list(comparisons.values())


def compare_participants(cohort: Cohort, settings: Audit) -> list[Comparison]:
    """Find the groups among those who take part."""
    included = cohort.included
    return [
        replace(comparison, focal=comparison.focal[included], reference=comparison.reference[included])
        for comparison in compare_everybody(cohort, settings)
    ]


def compare_preprocessing(cohort: Cohort, settings: Audit) -> pd.DataFrame:
    """Tabulate exclusion, time kept and motion by group. The table is empty where the cohort has no such measures."""
    persons = cohort.everybodys_ids["participant_id"].to_numpy()
    return preprocessing_table(cohort.quality, compare_everybody(cohort, settings), persons)


def matching_variables(cohort: Cohort, settings: Audit) -> pd.DataFrame:
    """Give what the groups are matched on beside the target, for those who take part."""
    return cohort.people[cohort.matching_columns(settings)].reset_index(drop=True)


def check_retraining(settings: Audit, solver: Solver | None, prediction: Prediction) -> None:
    """Refuse the analyses that train again where they cannot. `solver` is None for predictions made elsewhere."""
    if not settings.retrains:
        return
    if solver is None:
        raise UsageError(
            "--training-population, --patterns and --mitigation train models, so they need the connectomes."
        )
    if settings.mitigation and (prediction.selects_edges or not solver.has_closed_form):
        raise UsageError("--mitigation needs --model krr or ridge, without edge selection.")


def divide_retraining(size: StudySize, solver: Solver, n_splits: int, settings: Audit) -> list[Block]:
    """Divide one comparison's retraining into blocks of splits that can run apart."""
    return divide_splits(size, solver, n_splits, _FITS_PER_POPULATION * len(list_populations(settings)))


def retrain_block(
    study: Study, comparison: Comparison, matched: np.ndarray, settings: Audit, block: Block
) -> Retrained:
    """Train again on a block of the splits. `matched` is the comparison's part of `Auditor.matched`."""
    splits = [study.splits[number] for number in block.pick(len(study.splits))]
    return retrain(study, splits, comparison, matched, settings)


def _name_people(cohort: Cohort) -> np.ndarray:
    ids = cohort.ids
    if "session" in ids:
        return (ids["participant_id"].astype(str) + " ses-" + ids["session"]).to_numpy(object)
    return ids["participant_id"].to_numpy()


@dataclass(frozen=True, eq=False)
class Auditor:
    """An audit of one cohort's predictions.

    Attributes
    ----------
    cohort : Cohort
        The people, with the columns of the groups and of the matching.
    predictions : DataFrame
        With `person` and `target` as positions in the cohort, and `repeat`, `fold`, `observed` and `predicted`.
    accuracy : DataFrame
        Their accuracy table, which shows the targets that the model predicts.
    families : ndarray of shape (n_people,)
        The codes by which the tests are clustered.
    settings : Audit
        The comparisons, and how they are matched.
    seed : int
        The seed of the label swaps and the permutations.
    names : ndarray of shape (n_people,), optional
        What to call the people in the tables, if not by their IDs in the cohort.
    matches_on_confounds : bool
        Whether the confounds are matched on, where the settings name nothing else.
    is_saved_model : bool
        Whether the predictions are those of a model that was fitted on another cohort.
    """

    cohort: Cohort
    predictions: pd.DataFrame
    accuracy: pd.DataFrame
    families: np.ndarray
    settings: Audit
    seed: int
    names: np.ndarray | None = None
    matches_on_confounds: bool = True
    is_saved_model: bool = False

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The groups, among those who take part."""
        return compare_participants(self.cohort, self.settings)

    @cached_property
    def _data(self) -> AuditData:
        cohort = self.cohort
        to_match = cohort if self.matches_on_confounds else cohort.with_roles(confounds=())
        terms = cohort.adjusted_terms
        table = cohort.people[term_columns(terms, cohort.people.columns)].reset_index(drop=True)
        sites = dict.fromkeys(filter(None, [cohort.site_column, *cohort.unasked_confounds]))
        blocks = cohort.people[list(sites)].reset_index(drop=True)
        blocks[_SESSION] = cohort.visits.get_level_values("session")
        return AuditData(
            targets=cohort.target_names,
            predictions=self.predictions,
            variables=matching_variables(to_match, self.settings),
            site=cohort.variables.sites,
            confounds=Confounds(terms, table),
            families=self.families,
            persons=cohort.persons,
            blocks=blocks,
            is_predicted=is_predicted(self.accuracy),
            raw=cohort.targets,
            is_saved_model=self.is_saved_model,
        )

    @cached_property
    def _audited(self) -> Audited:
        names = _name_people(self.cohort) if self.names is None else self.names
        return run_audit(self._data, self.comparisons, names, self.settings, self.seed)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Match the groups and test their gaps."""
        tables = self._audited.tables | {"group_accuracy": self._group_accuracy()}
        preprocessing = compare_preprocessing(self.cohort, self.settings)
        if not preprocessing.empty:
            tables["preprocessing"] = preprocessing
        return tables

    def _group_accuracy(self) -> pd.DataFrame:
        """Tabulate the accuracy of each compared group and of each site, over everybody in it."""
        groups: dict[tuple[str, str], Group] = {}
        for comparison in self.comparisons:
            for group in comparison.groups:
                groups.setdefault((group.column, group.name), group)
        if self.cohort.site_column:
            for group in levels_of(self.cohort.people[self.cohort.site_column]):
                groups.setdefault((group.column, group.name), group)

        data = self._data
        inflation = FIXED_MODEL if self.is_saved_model else CROSS_VALIDATED
        return accuracy_by_group(groups.values(), data.targets, data.accuracy_moments, self.families, inflation)

    def matched(self) -> np.ndarray:
        """Say who is matched, as a boolean array of shape (n_comparisons, n_people, n_targets)."""
        return np.array([matched_mask(samples, len(self.cohort)) for samples in self._audited.samples])

    def retrained_tables(self, sums: Sequence[Retrained]) -> dict[str, pd.DataFrame]:
        """Test the gaps of the retrained models, from each comparison's sum over all the blocks."""
        samples = match_samples(self._data, self.comparisons, self.settings)
        return retrained_tables(sums, self.comparisons, samples, self._data, self.settings)
