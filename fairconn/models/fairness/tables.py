"""An audit: every comparison and target, matched and tested, as tidy tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.errors import listed
from fairconn.models.fairness import diagnostics
from fairconn.models.fairness.gap import LEAST_PAIRS, Gap, NotEstimable, constant_gap, measure_gap, swap_test
from fairconn.models.fairness.groups import AuditData, Comparison, Matcher, Pairs, sample_balance
from fairconn.models.fairness.losses import GAP_METRICS, group_accuracy
from fairconn.models.fairness.rows import Key, Rows, with_fdr, with_findings
from fairconn.models.fairness.sample import Sample
from fairconn.models.fairness.unmatched_gaps import (
    UNMATCHED_METRICS,
    BothGroups,
    MeanDifference,
    measure_mean_difference,
    measure_unmatched_gaps,
)
from fairconn.models.inference import ALPHA, detectable_effect, draws_to_decide
from fairconn.models.matching.balance import BALANCED, Balance
from fairconn.models.moments import Moments
from fairconn.settings.group import Audit

# What every table of gaps has, including those of retrained models.
GAP_COLUMNS = ("n_pairs", "focal", "reference", "gap", "adjusted_gap", "ci_low", "ci_high", "p")
_FAIRNESS_COLUMNS = (
    "metric",
    *GAP_COLUMNS,
    "q",
    "p_swap",
    "null_low",
    "null_high",
    "detectable_gap",
    "constant_gap",
    "n_focal",
    "n_reference",
    "largest_smd",
    "imbalanced",
    "reason",
    "achieved",
    "target_predicted",
    "is_at_floor",
    "standard_error",
    "freedom",
)
_CALIBRATION_COLUMNS = {
    "adjusted_gap": "calibration_gap",
    "ci_low": "calibration_ci_low",
    "ci_high": "calibration_ci_high",
    "p": "calibration_p",
    "q": "calibration_q",
}
_DEFAULT_DRAWS = 2000
_PREPROCESSING_COLUMNS = ("comparison", "measure", "n_focal", "n_reference", "focal", "reference", "smd")


@dataclass(frozen=True)
class Audited:
    """An audit's results.

    Attributes
    ----------
    tables : dict of DataFrame
        By the name of their file, such as "fairness".
    samples : list of list of Sample
        For each comparison, its matched people, target by target.
    """

    tables: dict[str, pd.DataFrame]
    samples: list[list[Sample]]


def run_audit(
    data: AuditData, comparisons: Sequence[Comparison], ids: np.ndarray, settings: Audit, seed: int
) -> Audited:
    """Match the groups and test their gaps, for every comparison and target.

    Parameters
    ----------
    data : AuditData
    comparisons : sequence of Comparison
    ids : array of shape (n_people,)
        What the tables call each person.
    settings : Audit
    seed : int
        For the label swaps and the permutations. Matching draws no random numbers.
    """
    tables = _AuditTables(data, ids, settings, seed)
    samples = []
    for comparison in comparisons:
        matcher = Matcher(data.variables, data.site, comparison, settings, data.confounds)
        by_target = _match_targets(data, matcher)
        for target, sample in enumerate(by_target):
            tables.add(matcher, target, sample)
        samples.append(by_target)
    return Audited(tables.frames(comparisons), samples)


def match_samples(data: AuditData, comparisons: Sequence[Comparison], settings: Audit) -> list[list[Sample]]:
    """Give the same samples as `run_audit`, without testing anything."""
    samples = []
    for comparison in comparisons:
        matcher = Matcher(data.variables, data.site, comparison, settings, data.confounds)
        samples.append(_match_targets(data, matcher))
    return samples


def _match_targets(data: AuditData, matcher: Matcher) -> list[Sample]:
    return [
        matcher.sample(data.matching_values(target), data.families, partial(data.folds, target))
        for target in range(len(data.targets))
    ]


def matched_mask(samples: Sequence[Sample], n_people: int) -> np.ndarray:
    """Say who was matched, as (n_people, n_targets) booleans, from one comparison's samples."""
    matched = np.zeros((n_people, len(samples)), bool)
    for target, sample in enumerate(samples):
        matched[sample.rows[sample.kept], target] = True
    return matched


class _LastGroups(NamedTuple):
    comparison: Comparison
    rows: np.ndarray
    groups: BothGroups


class _AuditTables:
    """The audit's tables, which grow by one matched sample at a time."""

    def __init__(self, data: AuditData, ids: np.ndarray, settings: Audit, seed: int) -> None:
        self.data = data
        self.ids = ids
        self.n_swaps = settings.swaps
        self.gap_permutations = settings.gap_permutations
        self.seed = seed
        self.last_groups: _LastGroups | None = None
        self.fairness = Rows(_FAIRNESS_COLUMNS)
        self.matches = Rows(["repeat", "focal_id", "reference_id", "cost"])
        self.unmatched = Rows(["participant_id", "group"])
        self.balance = Rows(["variable", *Balance._fields])
        self.diagnostics = Rows([*diagnostics.Spread._fields, "metrics_disagree", *MeanDifference._fields])
        self.errors = Rows(["group", *diagnostics.ErrorParts._fields])
        self.binned_predictions = Rows(["group", *diagnostics.Bins._fields])

    def add(self, matcher: Matcher, target: int, sample: Sample) -> None:
        """Test one comparison on one target, and add its rows to every table."""
        key = Key(matcher.comparison.name, self.data.targets[target])
        self._add_people(key, sample)

        largest_smd = np.nan
        balance = sample_balance(sample, self.data.matching_values(target))
        if balance is not None:
            self.balance.add(key, balance, variable=[key.target, *matcher.covariate_names])
            largest_smd = balance.largest_smd

        moments = self.data.moments.select(target, sample.rows)
        gap = measure_gap(sample, moments)
        if isinstance(gap, NotEstimable) and sample.n_pairs < LEAST_PAIRS:
            matched_on = listed([key.target, *matcher.covariate_names])
            gap = NotEstimable(f"{gap.reason}, after matching on {matched_on}")
        both_groups = self._both_groups(matcher.comparison, target)
        achieved = _achieved(self.data.accuracy_moments.select(target, self.data.moments.tested[target]))
        swaps = None
        gap_of_constant: object = np.nan
        if not isinstance(gap, NotEstimable):
            self._add_diagnostics(key, sample, moments, gap, measure_mean_difference(both_groups))
            overall_mean = np.nanmean(self.data.moments.observed[target])
            gap_of_constant = constant_gap(sample, moments, overall_mean)
            if sample.matched.swappable and self.n_swaps > 0:
                swaps = swap_test(sample, moments, gap.adjusted_gap, self.n_swaps, self.seed)
        self.fairness.add(
            key,
            gap,
            swaps,
            metric=GAP_METRICS,
            constant_gap=gap_of_constant,
            n_pairs=sample.n_pairs,
            n_focal=sample.focal.sum(),
            n_reference=sample.reference.sum(),
            largest_smd=largest_smd,
            imbalanced=largest_smd > BALANCED,
            achieved=[achieved[metric] for metric in GAP_METRICS],
            target_predicted=self.data.is_predicted[target],
            is_at_floor=False,
        )
        n_draws = _DEFAULT_DRAWS if self.gap_permutations is None else self.gap_permutations
        for metric, unmatched_gap in measure_unmatched_gaps(both_groups, n_draws, self.seed).items():
            self.fairness.add(
                key,
                unmatched_gap,
                metric=metric,
                n_focal=both_groups.focal.sum(),
                n_reference=(~both_groups.focal).sum(),
                imbalanced=False,
                achieved=achieved[metric],
                target_predicted=self.data.is_predicted[target],
                is_at_floor=False,
            )

    def _both_groups(self, comparison: Comparison, target: int) -> BothGroups:
        data = self.data
        rows = np.flatnonzero(data.moments.tested[target] & (comparison.focal | comparison.reference))
        moments = data.moments.select(target, rows)
        # Most targets have the same people as the one before, and so the same confounds and blocks.
        last = self.last_groups
        if last is not None and last.comparison is comparison and np.array_equal(last.rows, rows):
            return replace(last.groups, moments=moments)
        groups = BothGroups(
            moments=moments,
            focal=comparison.focal[rows],
            confounds=data.confounds.matrix(rows, without=comparison.columns),
            exchange=data.exchange(comparison, rows),
        )
        self.last_groups = _LastGroups(comparison, rows, groups)
        return groups

    def _add_people(self, key: Key, sample: Sample) -> None:
        pairs = Pairs.of_sample(sample)
        self.matches.add(
            key,
            repeat=sample.matched.repeat,
            focal_id=self.ids[pairs.focal],
            reference_id=self.ids[pairs.reference],
            cost=pairs.cost,
        )
        left_out = ~sample.kept
        self.unmatched.add(
            key,
            participant_id=self.ids[sample.rows[left_out]],
            group=np.where(sample.focal[left_out], "focal", "reference"),
        )

    def _add_diagnostics(
        self, key: Key, sample: Sample, moments: Moments, gap: Gap, means: MeanDifference | None
    ) -> None:
        self.diagnostics.add(
            key,
            means,
            diagnostics.compare_spread(sample, moments),
            metrics_disagree=bool(gap.adjusted_gap.pcod * gap.adjusted_gap.r < 0),
        )
        self.errors.add(key, diagnostics.decompose_error(sample.focal_mean(moments)), group="focal")
        self.errors.add(key, diagnostics.decompose_error(sample.reference_mean(moments)), group="reference")
        matched_focal = moments.select(sample.kept & sample.focal)
        matched_reference = moments.select(sample.kept & sample.reference)
        self.binned_predictions.add(key, diagnostics.bin_predictions(matched_focal), group="focal")
        self.binned_predictions.add(key, diagnostics.bin_predictions(matched_reference), group="reference")

    def _finish_gaps(self, comparisons: Sequence[Comparison]) -> pd.DataFrame:
        """Correct the gaps' p-values. One that no draw reached, and that is no finding yet, is given more draws."""
        table = with_findings(self.fairness.frame(), ["comparison"])
        undecided = table[table["is_at_floor"].astype(bool) & (table["q"] > ALPHA)]
        if self.gap_permutations is None and not undecided.empty:
            by_name = {comparison.name: comparison for comparison in comparisons}
            # Each of the two tails needs that many.
            n_draws = 2 * draws_to_decide(len(self.data.targets) * (len(GAP_METRICS) + len(UNMATCHED_METRICS)))
            for (name, target), rows in undecided.groupby(["comparison", "target"]):
                both_groups = self._both_groups(by_name[name], self.data.targets.index(target))
                gaps = measure_unmatched_gaps(both_groups, n_draws, self.seed)
                for row, metric in rows["metric"].items():
                    gap = gaps[metric]
                    assert not isinstance(gap, NotEstimable)
                    table.loc[row, ["p", "ci_low", "ci_high"]] = [gap.p, gap.ci_low, gap.ci_high]
                    table.loc[row, "is_at_floor"] = gap.is_at_floor
            table = with_findings(table, ["comparison"])

        n_tests = table.groupby("comparison")["q"].transform("count").clip(1)
        table["detectable_gap"] = detectable_effect(table["standard_error"], table["freedom"], n_tests)
        table["undecided"] = table["is_at_floor"].astype(bool) & (table["q"] > ALPHA)
        return table.drop(columns=["is_at_floor", "freedom"]).astype({"n_pairs": "Int64"})

    def frames(self, comparisons: Sequence[Comparison]) -> dict[str, pd.DataFrame]:
        """Finish the tables. The false discovery rate is controlled within each comparison."""
        fairness = self._finish_gaps(comparisons)
        calibration = fairness[fairness["metric"] == "calibration"].set_index(list(Key._fields))
        calibration = calibration[list(_CALIBRATION_COLUMNS)].rename(columns=_CALIBRATION_COLUMNS)
        diagnostics_table = with_fdr(self.diagnostics.frame(), ["comparison"], p="levene_p", q="levene_q")
        diagnostics_table = diagnostics_table.astype(dict.fromkeys(Key._fields, "str"))
        return {
            "fairness": fairness,
            "matches": self.matches.frame(),
            "unmatched": self.unmatched.frame(),
            "balance": with_fdr(self.balance.frame(), ["comparison"]),
            "diagnostics": diagnostics_table.join(calibration, on=list(Key._fields)),
            "errors": self.errors.frame(),
            "binned_predictions": self.binned_predictions.frame(),
        }


def _achieved(people: Moments) -> dict[str, float]:
    """Say what the model achieves over everybody, in each metric's units, as a yardstick for the gaps.

    For the error, that is how much it lowers the mean absolute error. For the shift and the calibration, it is the SD
    of the predictions.
    """
    if not len(people.observed):
        return dict.fromkeys([*GAP_METRICS, *UNMATCHED_METRICS], np.nan)
    pooled = people.mean(np.ones(len(people.observed)))
    accuracy = group_accuracy(pooled, pooled.observed_variance)
    spread = float(np.sqrt(pooled.predicted_variance))
    return {
        "pcod": float(accuracy.pcod),
        "r": float(accuracy.r),
        "shift": spread,
        "error": float(np.abs(people.observed - pooled.observed).mean() - pooled.absolute_error),
        "calibration": spread,
    }


def preprocessing_table(quality: pd.DataFrame, comparisons: Sequence[Comparison], persons: np.ndarray) -> pd.DataFrame:
    """Describe exclusion, time kept and motion in each group, over everybody who was scanned. Nothing is tested.

    Parameters
    ----------
    quality : DataFrame of shape (n_scanned, n_measures)
    comparisons : sequence of Comparison
        Over the same people.
    persons : array of shape (n_scanned,)
        What one person's sessions share.

    Returns
    -------
    DataFrame
        For each comparison and measure, the groups' sizes and means, and their standardised mean difference.
    """
    rows = []
    fewest_people = []
    for comparison in comparisons:
        for measure, column in quality.items():
            focal = column[comparison.focal].dropna().astype(float)
            reference = column[comparison.reference].dropna().astype(float)
            pooled_sd = np.sqrt((focal.var() + reference.var()) / 2)
            smd = (focal.mean() - reference.mean()) / pooled_sd if pooled_sd > 0 else np.nan
            rows.append((comparison.name, measure, len(focal), len(reference), focal.mean(), reference.mean(), smd))
            measured = column.notna().to_numpy()
            fewest_people.append(min(len(set(persons[measured & group.members])) for group in comparison.groups))
    return pd.DataFrame(rows, columns=list(_PREPROCESSING_COLUMNS)).assign(fewest_people=fewest_people)
