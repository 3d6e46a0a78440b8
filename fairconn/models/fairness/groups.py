"""The people of an audit, and the comparisons among them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.errors import UsageError, suggest
from fairconn.models.confounds import codes_of, is_categorical
from fairconn.models.fairness.gap import Sample
from fairconn.models.fairness.moments import OBSERVED, person_moments
from fairconn.models.matching import match_pool
from fairconn.models.matching.balance import measure_balance
from fairconn.models.matching.base import Matched, Pool
from fairconn.settings.group import Audit

EACH, OTHERS = "each", "others"


@dataclass(frozen=True)
class Comparison:
    """Two groups, as masks over the people. `columns` define them, and so cannot be matched on."""

    name: str
    columns: tuple[str, ...]
    labels: tuple[str, str]
    focal: np.ndarray
    reference: np.ndarray


def make_comparisons(
    groups: pd.DataFrame,
    focal: str,
    reference: str,
    spell: Callable[[str, str], str] = lambda column, text: text,
) -> list[Comparison]:
    """Compare levels of one column, or of several joined by `:`. `spell` turns what was typed into a level."""
    title = ":".join(groups.columns)
    known = groups.notna().all(axis=1).to_numpy()
    joined = groups.iloc[:, 0].astype(str).str.cat(groups.iloc[:, 1:].astype(str), sep=":").to_numpy(object)
    levels = sorted(set(joined[known]))

    def level(text: str, wildcard: str) -> str:
        parts = text.split(":") if groups.shape[1] > 1 else [text]
        spelt = ":".join(spell(column, part.strip()) for column, part in zip(groups.columns, parts, strict=False))
        if (spelt not in levels or len(parts) != groups.shape[1]) and text != wildcard:
            raise UsageError(f"Nobody here has {text!r} in {title}. {suggest(text, levels)}")
        return spelt

    first, second = level(focal, EACH), level(reference, OTHERS)
    if first == second:
        raise UsageError(f"--compare {title} names {first!r} twice. Give two different groups.")
    comparisons = []
    for own in [first] if first in levels else [other for other in levels if other != second]:
        inside = known & (joined == own)
        outside = known & (joined == second) if second in levels else known & ~inside
        labels = (focal if first in levels else own, reference)
        comparisons.append(
            Comparison(f"{title}: {labels[0]} vs {labels[1]}", tuple(groups.columns), labels, inside, outside)
        )
    return comparisons


@dataclass(frozen=True)
class AuditData:
    """`predictions` has the columns person and target, as positions, with repeat, fold, observed and predicted.

    `variables` are matched on, as is `site`, the name of one of them, if given. `raw` is (people, targets):
    the targets before deconfounding, or NaN where only the predictions table knows them.
    """

    targets: list[str]
    predictions: pd.DataFrame
    variables: pd.DataFrame
    site: str | None
    families: np.ndarray
    raw: np.ndarray

    @cached_property
    def moments(self) -> np.ndarray:
        columns = (self.predictions[name].to_numpy() for name in ("person", "target", "observed", "predicted"))
        return person_moments(*columns, shape=self.raw.shape[::-1])  # type: ignore[misc, arg-type]

    def folds(self, target: int) -> np.ndarray:
        rows = self.predictions[self.predictions["target"] == target]
        repeat = pd.factorize(rows["repeat"], sort=True)[0]
        folds = np.full((repeat.max() + 1, len(self.raw)), -1)
        folds[repeat, rows["person"].to_numpy()] = pd.factorize(rows["fold"], sort=True)[0]
        return folds


class Matcher:
    """One comparison's matching variables, coded once for all targets."""

    def __init__(self, variables: pd.DataFrame, site: str | None, comparison: Comparison, settings: Audit) -> None:
        self.comparison, self.settings = comparison, settings
        variables = variables.drop(columns=list(comparison.columns), errors="ignore")
        self.known = variables.notna().all(axis=1).to_numpy()
        categorical = [
            name
            for name, column in variables.items()
            if is_categorical(column) or name == site or column.nunique() == 2
        ]
        numeric, sites = variables.drop(columns=categorical), [name for name in categorical if name == site]
        others = [name for name in categorical if name != site]
        levels = [(name, level) for name in others + sites for level in sorted(set(variables[name].dropna()))]
        self.numeric, self.strata, self.sites = (
            numeric.to_numpy(float),
            codes_of(variables[categorical]),
            codes_of(variables[sites]),
        )
        self.levels = (
            np.array([variables[name] == level for name, level in levels], float).reshape(-1, len(variables)).T
        )
        self.n_categories = sum(name != site for name, _ in levels)
        self.names = [*numeric.columns, *(f"{name}={level:{'g' * isinstance(level, float)}}" for name, level in levels)]

    def sample(
        self, values: np.ndarray, families: np.ndarray, folds: Callable[[], np.ndarray]
    ) -> tuple[Sample, np.ndarray, dict[str, np.ndarray]]:
        """Match on one target's values, NaN for those who lack it. Also gives the pairs' costs and the balance."""
        known = self.known & ~np.isnan(values)
        rows = np.flatnonzero(known & (self.comparison.focal | self.comparison.reference))
        numeric, focal = np.column_stack([self.numeric, values]), self.comparison.focal[rows]
        covariates = np.column_stack([self.numeric[rows], self.levels[rows]])
        if focal.all() or not focal.any():
            nobody = Matched(np.empty((0, 2), int), np.empty(0, int), np.zeros(len(rows)), False)
            return Sample(rows, focal, covariates, families[rows], nobody, 0), np.empty(0), {}
        scores = (numeric[rows] - numeric[known].mean(axis=0)) / numeric[known].std(axis=0, ddof=1).clip(1e-300)
        scores[:, np.ptp(numeric[known], axis=0) == 0] = 0
        categories = self.levels[rows, : self.n_categories]
        pool = Pool(focal, scores, categories, self.strata[rows], self.sites[rows], lambda: folds()[:, rows])
        matched = match_pool(pool, self.settings)
        costs = np.abs(scores[matched.pairs[:, 0]] - scores[matched.pairs[:, 1]]).mean(axis=1)
        balance = measure_balance(np.column_stack([values[rows], covariates]), focal, matched, families[rows])
        return Sample(rows, focal, covariates, families[rows], matched, matched.count(pool)), costs, balance


class Pairs(NamedTuple):
    """Matched pairs: row numbers among all the people, and each pair's mean difference in SDs."""

    focal: np.ndarray
    reference: np.ndarray
    cost: np.ndarray


def match_pairs(
    variables: pd.DataFrame, site: str | None, comparison: Comparison, values: np.ndarray, settings: Audit
) -> Pairs:
    """Match two groups on one target's values and the variables, without any predictions."""
    n_people = len(values)
    matcher = Matcher(variables, site, comparison, settings)
    one_fold = np.zeros((1, n_people), int)
    sample, costs, _ = matcher.sample(values, np.arange(n_people), lambda: one_fold)
    focal, reference = sample.rows[sample.matched.pairs].T
    return Pairs(focal, reference, costs)


def matching_values(cohort: AuditData, target: int) -> np.ndarray:
    """The raw target of the people who were tested; failing that, the table's observed values."""
    observed, raw = cohort.moments[OBSERVED, target], cohort.raw[:, target]
    return observed if np.isnan(raw).all() else np.where(np.isnan(observed), np.nan, raw)
