"""An audit: every comparison and target, matched and tested, as tidy tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairconn.models.fairness import gap
from fairconn.models.fairness.groups import AuditData, Comparison, Matcher, matching_values
from fairconn.models.fairness.moments import GAP_METRICS, OBSERVED
from fairconn.models.inference import fdr
from fairconn.models.matching.balance import BALANCED
from fairconn.settings.group import Audit

GAP_COLUMNS = ("n_pairs", "focal", "reference", "gap", "adjusted_gap", "ci_low", "ci_high", "p")
_COLUMNS = {
    "fairness": (
        *("metric", *GAP_COLUMNS, "q", "p_swap", "null_low", "null_high", "detectable_gap", "constant_gap"),
        *("n_focal", "n_reference", "largest_smd", "imbalanced", "reason"),
    ),
    "matches": ("repeat", "focal_id", "reference_id", "cost"),
    "unmatched": ("participant_id", "group"),
    "balance": (
        *("variable", "smd_before", "smd_after", "variance_ratio_before", "variance_ratio_after"),
        *("smd_unmatched_focal", "smd_unmatched_reference", "p"),
    ),
    "diagnostics": (
        *("calibration_gap", "calibration_ci_low", "calibration_ci_high", "calibration_p"),
        *("variance_ratio", "levene_p", "metrics_disagree"),
    ),
    "errors": ("group", "mse", "shift_squared", "observed_variance", "predicted_variance", "covariance"),
    "binned_predictions": ("group", "n", "observed", "predicted"),
}


class Rows:
    """A table that grows by small blocks of columns. A scalar fills its block, and an absent column is NaN."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns, self.blocks = ("comparison", "target", *columns), list[Mapping[str, Any]]()

    def add(self, *parts: Mapping[str, Any]) -> None:
        self.blocks.append({name: values for part in parts for name, values in part.items()})

    def frame(self) -> pd.DataFrame:
        pieces = defaultdict(list)
        for block in self.blocks:
            size = max(
                (len(values) for values in block.values() if isinstance(values, np.ndarray | list | tuple)),
                default=1,
            )
            for name in self.columns if size else ():
                values = block.get(name, np.nan)
                text = isinstance(values, str) or values is None or name == "reason"
                pieces[name].append(np.broadcast_to(np.asarray(values, object if text else None), size))
        return pd.DataFrame({name: np.concatenate(pieces[name] or [np.empty(0)]) for name in self.columns})


def with_fdr(table: pd.DataFrame, within: list[str], p: str = "p", q: str = "q") -> pd.DataFrame:
    """FDR over the rows that share `within`."""
    return table.assign(**{q: table.groupby(within, sort=False)[p].transform(fdr) if len(table) else []})


@dataclass(frozen=True)
class Audited:
    """`samples` holds each comparison's matched people, target by target."""

    tables: dict[str, pd.DataFrame]
    samples: list[list[gap.Sample]]


def run_audit(
    cohort: AuditData, comparisons: Sequence[Comparison], ids: np.ndarray, settings: Audit, seed: int
) -> Audited:
    rows, samples = {name: Rows(columns) for name, columns in _COLUMNS.items()}, []
    for comparison in comparisons:
        matcher = Matcher(cohort.variables, cohort.site, comparison, settings)
        samples.append(
            [_audit_target(cohort, matcher, target, ids, seed, rows) for target in range(len(cohort.targets))]
        )
    tables = {name: table.frame() for name, table in rows.items()}
    tables["fairness"] = with_fdr(tables["fairness"], ["comparison", "metric"])
    tables["balance"] = with_fdr(tables["balance"], ["comparison"])
    for test in ("calibration", "levene"):
        tables["diagnostics"] = with_fdr(tables["diagnostics"], ["comparison"], f"{test}_p", f"{test}_q")
    return Audited(tables, samples)


def match_samples(data: AuditData, comparisons: Sequence[Comparison], settings: Audit) -> list[list[gap.Sample]]:
    """Match the groups as `run_audit` does, without testing anything."""
    samples = []
    for comparison in comparisons:
        matcher = Matcher(data.variables, data.site, comparison, settings)
        by_target = []
        for target in range(len(data.targets)):
            sample, _, _ = matcher.sample(matching_values(data, target), data.families, partial(data.folds, target))
            by_target.append(sample)
        samples.append(by_target)
    return samples


def matched_mask(samples: Sequence[gap.Sample], n_people: int) -> np.ndarray:
    """Say who was matched, as (n_people, n_targets) booleans, from one comparison's samples."""
    matched = np.zeros((n_people, len(samples)), bool)
    for target, sample in enumerate(samples):
        matched[sample.rows[sample.kept], target] = True
    return matched


def _audit_target(
    cohort: AuditData, matcher: Matcher, target: int, ids: np.ndarray, seed: int, rows: Mapping[str, Rows]
) -> gap.Sample:
    name, settings = cohort.targets[target], matcher.settings
    key = {"comparison": matcher.comparison.name, "target": name}
    sample, costs, balance = matcher.sample(
        matching_values(cohort, target), cohort.families, partial(cohort.folds, target)
    )
    moments, own_ids, matched = cohort.moments[:, target, sample.rows], ids[sample.rows], sample.matched
    pairs = {"focal_id": own_ids[matched.pairs[:, 0]], "reference_id": own_ids[matched.pairs[:, 1]]}
    rows["matches"].add(key, pairs, {"repeat": matched.repeat, "cost": costs})
    groups = np.where(sample.focal, "focal", "reference")
    rows["unmatched"].add(key, {"participant_id": own_ids[~sample.kept], "group": groups[~sample.kept]})
    if balance:
        rows["balance"].add(key, balance, {"variable": [name, *matcher.names]})
    largest = np.fmax.reduce(np.abs(balance.get("smd_after", [np.nan])))
    sizes = {
        "n_pairs": sample.n_pairs,
        "n_focal": int(sample.focal.sum()),
        "n_reference": int((~sample.focal).sum()),
    }
    found = gap.measure_gap(sample, moments)
    if "gap" in found:
        found["constant_gap"] = gap.constant_gap(sample, moments, np.nanmean(cohort.moments[OBSERVED, target]))
        if matched.swappable and settings.swaps:
            found |= gap.swap_test(sample, moments, found["adjusted_gap"], settings.swaps, seed)
        disagree = bool(found["adjusted_gap"][0] * found["adjusted_gap"][1] < 0)
        rows["diagnostics"].add(key, gap.diagnose(sample, moments), {"metrics_disagree": disagree})
        rows["errors"].add(key, gap.decompose(sample, moments), {"group": ["focal", "reference"]})
        rows["binned_predictions"].add(key, gap.bin_predictions(sample, moments))
    rows["fairness"].add(
        key, found, sizes, {"metric": GAP_METRICS, "largest_smd": largest, "imbalanced": largest > BALANCED}
    )
    return sample


def preprocessing_table(quality: pd.DataFrame, comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """Exclusion, time kept and motion in each group, over everybody who was scanned. Descriptive."""
    rows = []
    for comparison in comparisons:
        for measure, column in quality.items():
            focal, reference = (
                column[side].dropna().astype(float) for side in (comparison.focal, comparison.reference)
            )
            spread = np.sqrt((focal.var() + reference.var()) / 2)
            smd = (focal.mean() - reference.mean()) / spread if spread > 0 else np.nan
            rows.append((comparison.name, measure, len(focal), len(reference), focal.mean(), reference.mean(), smd))
    return pd.DataFrame(rows, columns=["comparison", "measure", "n_focal", "n_reference", "focal", "reference", "smd"])
