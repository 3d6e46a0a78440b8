"""The people of an audit, the comparisons among them, and their matching."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.errors import UsageError, suggest
from fairconn.models.confounds import ConfoundCoding, codes_of, is_categorical, parse_term
from fairconn.models.fairness.permuted import Exchange
from fairconn.models.fairness.sample import Sample
from fairconn.models.intervals import Group
from fairconn.models.matching import MATCHERS
from fairconn.models.matching.balance import Balance, measure_balance
from fairconn.models.matching.base import NOT_TESTED, Matched, Pool
from fairconn.models.moments import Moments, person_moments
from fairconn.models.prediction.applied import refit_confounds
from fairconn.settings.group import Audit

# In place of the focal group: every level in turn. In place of the reference group: everybody else.
EACH = "each"
OTHERS = "others"
# Keeps a constant variable from being divided by zero.
_TINY = 1e-300


class GroupLabels(NamedTuple):
    """What the two groups are called in tables and reports."""

    focal: str
    reference: str


@dataclass(frozen=True)
class Comparison:
    """Two groups whose predictions are compared.

    Attributes
    ----------
    name : str
        As in "sex: F vs M".
    columns : tuple of str
        The columns that define the groups, and so cannot be matched on.
    labels : GroupLabels
    focal, reference : boolean arrays of shape (n_people,)
        Who is in each group. Some people may be in neither.
    """

    name: str
    columns: tuple[str, ...]
    labels: GroupLabels
    focal: np.ndarray
    reference: np.ndarray

    @property
    def groups(self) -> tuple[Group, Group]:
        """The focal and the reference group, under names that hold outside this comparison too."""
        column = ":".join(self.columns)
        focal, reference = self.labels
        if reference == OTHERS:
            reference = f"all but {focal}"
        return Group(column, focal, self.focal), Group(column, reference, self.reference)


def _as_typed(column: str, text: str) -> str:
    return text


def make_comparisons(
    groups: pd.DataFrame, focal: str, reference: str, spell: Callable[[str, str], str] = _as_typed
) -> list[Comparison]:
    """Compare levels of one column, or combinations of the levels of several.

    Parameters
    ----------
    groups : DataFrame of shape (n_people, n_columns)
        Somebody with a missing value is in no group.
    focal, reference : str
        A level, or one level of each column joined by ":". `focal` may be "each", and `reference` may be "others".
    spell : callable, optional
        ``spell(column, text)`` turns what was typed into a level as the column spells it.

    Returns
    -------
    list of Comparison
        A single one, unless `focal` is "each".
    """
    title = ":".join(groups.columns)
    known = groups.notna().all(axis=1).to_numpy()
    as_text = groups.astype(str)
    level_of = as_text.iloc[:, 0].str.cat(as_text.iloc[:, 1:], sep=":").to_numpy(object)
    levels = sorted(set(level_of[known]))

    def find_level(text: str, wildcard: str) -> str:
        # A single column's level may itself hold a colon.
        words = text.split(":") if len(groups.columns) > 1 else [text]
        level = ":".join(spell(column, word.strip()) for column, word in zip(groups.columns, words, strict=False))
        exists = level in levels and len(words) == len(groups.columns)
        if not exists and text != wildcard:
            raise UsageError(f"Nobody here has {text!r} in {title}. {suggest(text, levels)}")
        return level

    focal_level = find_level(focal, EACH)
    reference_level = find_level(reference, OTHERS)
    if focal_level == reference_level:
        raise UsageError(f"--compare {title} names {focal_level!r} twice. Give two different groups.")
    if focal_level in levels:
        focal_labels = {focal_level: focal}
    else:  # each level in turn
        focal_labels = {level: level for level in levels if level != reference_level}

    comparisons = []
    for level, label in focal_labels.items():
        in_focal = known & (level_of == level)
        in_reference = known & ~in_focal
        if reference_level in levels:
            in_reference &= level_of == reference_level
        name = f"{title}: {label} vs {reference}"
        labels = GroupLabels(label, reference)
        comparisons.append(Comparison(name, tuple(groups.columns), labels, in_focal, in_reference))
    return comparisons


class Confounds(NamedTuple):
    """Some confound terms, and the (n_people, n_columns) table of their columns."""

    terms: list[str]
    table: pd.DataFrame

    def matrix(self, rows: np.ndarray, without: Collection[str]) -> np.ndarray:
        """Code the terms for some people, with splines, but for the terms that use one of the columns `without`."""
        is_column = self.table.columns.__contains__
        terms = [term for term in self.terms if not any(name in without for name, _ in parse_term(term, is_column))]
        if not terms or not len(rows):
            return np.empty((len(rows), 0))
        table = self.table.iloc[rows]
        return ConfoundCoding.learn(table, terms, splines=True).matrix(table)[:, 1:]


@dataclass(frozen=True)
class AuditData:
    """The predictions to audit, and what is known of the people.

    Attributes
    ----------
    targets : list of str
        The targets' names.
    predictions : DataFrame
        Has the columns person and target, as positions, with repeat, fold, observed and predicted.
    variables : DataFrame of shape (n_people, n_variables)
        What the groups are matched on, beside the target.
    site : str or None
        Which of those variables is the site, if any.
    confounds : Confounds
        What every test adjusts for.
    families, persons : arrays of shape (n_people,)
        One integer for each family and for each person, from 0.
    blocks : DataFrame of shape (n_people, n_columns)
        The sites and the session, within which the permutations stay.
    is_predicted : boolean array of shape (n_targets,)
        Whether the model predicts each target better than chance. The gaps of the others are no findings.
    raw : array of shape (n_people, n_targets)
        The targets before deconfounding. A target that only the predictions table knows is NaN throughout.
    is_saved_model : bool
        Whether the predictions are those of a model that was fitted on another cohort.
    """

    targets: list[str]
    predictions: pd.DataFrame
    variables: pd.DataFrame
    site: str | None
    confounds: Confounds
    families: np.ndarray
    persons: np.ndarray
    blocks: pd.DataFrame
    is_predicted: np.ndarray
    raw: np.ndarray
    is_saved_model: bool = False

    def exchange(self, comparison: Comparison, rows: np.ndarray) -> Exchange:
        """Say who of some people may change places. A block that would keep each group to itself does not count."""
        blocks = self.blocks.drop(columns=list(comparison.columns), errors="ignore").iloc[rows]
        is_focal = pd.Series(comparison.focal[rows], blocks.index)
        mixed = [name for name, column in blocks.items() if (is_focal.groupby(column).nunique() > 1).any()]
        _, families = np.unique(self.families[rows], return_inverse=True)
        _, persons = np.unique(self.persons[rows], return_inverse=True)
        return Exchange(families, codes_of(blocks[mixed]), persons)

    @cached_property
    def moments(self) -> Moments:
        """The predictions' moments, of shape (n_targets, n_people)."""
        n_people, n_targets = self.raw.shape
        return person_moments(self.predictions, n_people=n_people, n_targets=n_targets)

    @cached_property
    def accuracy_moments(self) -> Moments:
        """The moments of the accuracy beside the gaps. A saved model's are beyond this cohort's own confounds."""
        if not self.is_saved_model:
            return self.moments
        everybody = np.arange(len(self.raw))
        design = np.column_stack([np.ones(len(everybody)), self.confounds.matrix(everybody, without=())])
        return refit_confounds(self.moments, design)

    def folds(self, target: int) -> np.ndarray:
        """Give each person's test fold for one target, as (n_repeats, n_people), or `NOT_TESTED`."""
        rows = self.predictions[self.predictions["target"] == target]
        repeat, _ = pd.factorize(rows["repeat"], sort=True)
        fold, _ = pd.factorize(rows["fold"], sort=True)
        folds = np.full((repeat.max() + 1, len(self.raw)), NOT_TESTED)
        folds[repeat, rows["person"].to_numpy()] = fold
        return folds

    def matching_values(self, target: int) -> np.ndarray:
        """Give the raw target, or failing that the table's observed values, with NaN for those never tested."""
        observed = self.moments.observed[target]
        raw = self.raw[:, target]
        if np.isnan(raw).all():
            return observed
        return np.where(np.isnan(observed), np.nan, raw)


class Matcher:
    """Matches one comparison's groups, target by target, on variables that are coded once.

    Parameters
    ----------
    variables : DataFrame of shape (n_people, n_variables)
        What to match on, beside the target. Text, booleans and columns with two values are categories.
        Somebody with a missing value is left out.
    site : str or None
        Which of those variables is the site, if any.
    comparison : Comparison
    settings : Audit
    confounds : Confounds, optional
        Those that are not among the variables are handed on with each sample.

    Attributes
    ----------
    covariate_names : list of str
        The names of a sample's covariates: the quantities, and then the levels, as in "sex=F".
    """

    def __init__(
        self,
        variables: pd.DataFrame,
        site: str | None,
        comparison: Comparison,
        settings: Audit,
        confounds: Confounds | None = None,
    ) -> None:
        self._other_confounds = np.empty((len(variables), 0))
        if confounds is not None:
            by_column = Confounds(list(confounds.table.columns), confounds.table)
            self._other_confounds = by_column.matrix(np.arange(len(variables)), [*variables, *comparison.columns])
        self.comparison = comparison
        self.settings = settings
        variables = variables.drop(columns=list(comparison.columns), errors="ignore")
        categorical = [name for name, column in variables.items() if name == site or _is_category(column)]
        quantities = variables.drop(columns=categorical)
        categories = variables[[name for name in categorical if name != site]]
        sites = variables[[name for name in categorical if name == site]]
        category_names, category_levels = _indicators(categories)
        site_names, site_levels = _indicators(sites)

        self.covariate_names = [*quantities.columns, *category_names, *site_names]
        self._complete = variables.notna().all(axis=1).to_numpy()
        self._quantities = quantities.to_numpy(float)
        self._category_levels = category_levels
        self._site_levels = site_levels
        self._strata = codes_of(variables[categorical])
        self._sites = codes_of(sites)

    def sample(self, values: np.ndarray, families: np.ndarray, folds: Callable[[], np.ndarray]) -> Sample:
        """Match the groups for one target.

        Parameters
        ----------
        values : array of shape (n_people,)
            The target, with NaN for those who lack it.
        families : array of shape (n_people,)
        folds : callable
            Returns each person's test fold as (n_repeats, n_people), for the methods that need it.
        """
        usable = self._complete & ~np.isnan(values)
        rows = np.flatnonzero(usable & (self.comparison.focal | self.comparison.reference))
        focal = self.comparison.focal[rows]
        covariates = np.column_stack([self._quantities[rows], self._category_levels[rows], self._site_levels[rows]])
        other_confounds = self._other_confounds[rows]
        if not _has_both_groups(focal):
            nobody = Matched.unpaired(weights=np.zeros(len(rows)))
            return Sample(rows, focal, covariates, other_confounds, families[rows], nobody, costs=np.empty(0))

        numeric = np.column_stack([self._quantities, values])
        pool = Pool(
            focal=focal,
            numeric=_z_scores(numeric[rows], population=numeric[usable]),
            categories=self._category_levels[rows],
            strata=self._strata[rows],
            sites=self._sites[rows],
            folds=lambda: folds()[:, rows],
        )
        matched = MATCHERS[self.settings.matching](pool, self.settings)
        costs = np.abs(matched.pairs.differences(pool.numeric)).mean(axis=1)
        return Sample(rows, focal, covariates, other_confounds, families[rows], matched, costs)


def _is_category(column: pd.Series) -> bool:
    """Say whether a column is matched exactly. Two numbers, such as 1 and 2 for sex, are codes."""
    return is_categorical(column) or column.nunique() == 2


def _indicators(categories: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """Name every level of some columns, and say who has it, as (n_people, n_levels) zeros and ones."""
    names = []
    indicators = []
    for name, column in categories.items():
        for level in sorted(set(column.dropna())):
            names.append(_level_name(name, level))
            indicators.append(column == level)
    return names, np.array(indicators, float).reshape(len(names), len(categories)).T


def _level_name(column: Hashable, level: object) -> str:
    if isinstance(level, float):
        return f"{column}={level:g}"
    return f"{column}={level}"


def _has_both_groups(focal: np.ndarray) -> bool:
    return bool(focal.any() and not focal.all())


def _z_scores(values: np.ndarray, population: np.ndarray) -> np.ndarray:
    """Standardise by the population's mean and SD, so that all comparisons share a scale. A constant gives 0."""
    scores = (values - population.mean(axis=0)) / population.std(axis=0, ddof=1).clip(_TINY)
    scores[:, np.ptp(population, axis=0) == 0] = 0
    return scores


def sample_balance(sample: Sample, values: np.ndarray) -> Balance | None:
    """Measure the balance of the (n_people,) target, and then of each covariate; None if a group is empty."""
    if not _has_both_groups(sample.focal):
        return None
    variables = np.column_stack([values[sample.rows], sample.covariates])
    return measure_balance(variables, sample.focal, sample.matched, sample.families)


class Pairs(NamedTuple):
    """Matched pairs.

    Attributes
    ----------
    focal, reference : arrays of shape (n_pairs,)
        The members' row numbers among all the people.
    cost : array of shape (n_pairs,)
        The mean absolute difference of their quantities, in SDs.
    """

    focal: np.ndarray
    reference: np.ndarray
    cost: np.ndarray

    @classmethod
    def of_sample(cls, sample: Sample) -> Pairs:
        """List a sample's pairs."""
        pairs = sample.matched.pairs
        return cls(sample.rows[pairs.focal], sample.rows[pairs.reference], sample.costs)


def match_pairs(
    variables: pd.DataFrame, site: str | None, comparison: Comparison, values: np.ndarray, settings: Audit
) -> Pairs:
    """Match two groups without any predictions, on a target's (n_people,) `values`. See `Matcher` for the rest."""
    n_people = len(values)
    unrelated = np.arange(n_people)
    one_fold = np.zeros((1, n_people), int)
    sample = Matcher(variables, site, comparison, settings).sample(values, unrelated, lambda: one_fold)
    return Pairs.of_sample(sample)
