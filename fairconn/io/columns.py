"""What the group level's tables and columns mean, for their sidecars."""

from collections.abc import Iterable
from typing import Any

TABLES = {
    "people": "Everybody who was scanned, and whether the analysis includes them.",
    "predictions": "Each person's held-out predictions, deconfounded.",
    "accuracy": "Whole-brain accuracy of each target, as means over the test folds.",
    "regions": "Accuracy from each region's edges alone, in atlas order.",
    "region_patterns": "Mean weights and Haufe patterns of each region's edges.",
    "network_patterns": "Mean weights and Haufe patterns within and between networks.",
    "grid": "Accuracy of each pipeline of the grid, on the same people and folds.",
    "grid_tests": "Corrected resampled t-tests between pipelines, on the mean over targets.",
    "grid_regions": "Region-wise accuracy under each strategy of the grid.",
    "map_summaries": "Variance, left-right symmetry and distances of the accuracy maps. Descriptive.",
    "matches": "The matched pairs.",
    "unmatched": "The people of either group who found no partner.",
    "balance": "Differences between the groups before and after matching.",
    "fairness": "Gaps between the matched groups. Positive means that the focal group is predicted worse, or higher.",
    "diagnostics": "Calibration gap, Levene's test, and whether COD and r disagree.",
    "errors": "Each group's squared error: shift_squared + both variances - 2 covariance.",
    "binned_predictions": "Mean observed and predicted values in bins of matched people.",
    "preprocessing": "Exclusion, time kept and motion in each group, over everybody who was scanned. Descriptive.",
    "training_population": "Gaps of models trained on equal-sized samples with a given share of the focal group.",
    "mitigation": "Gaps and overall accuracy under weights that balance the groups.",
    "pattern_similarity": "Correlation of the learned pattern with each group's own association. Descriptive.",
    "population_patterns": "The Haufe pattern that each training population learned, by network.",
    "qc_people": "Each person's motion, time kept and likeness to the mean connectome.",
    "qc_strategies": "Each denoising strategy's exclusions, degrees of freedom and QC-FC.",
    "qc_fc": "The distribution of edges' correlation with motion.",
    "qc_distance": "That correlation, by the distance between regions.",
    "qc_groups": "Exclusion, time kept and motion in each compared group. Descriptive.",
}
_COLUMNS = {
    "n": "People.",
    "r": "Pearson's r between observed and predicted.",
    "pcod": "Predictive COD: 1 - squared error / squared deviation from the training mean.",
    "inv_nrmsd": "1 / mean nRMSD. Above 1 beats the test fold's own mean.",
    "mae": "Mean absolute error, in the target's units.",
    "p": "Uncorrected p-value: one-sided by permutation for accuracy, and two-sided otherwise.",
    "q": "Benjamini-Hochberg q-value.",
    "p_fwe": "Permutation p against the largest r over the regions.",
    "predictable": "q <= 0.05 and r > 0.15.",
    "null_r_95": "The 95th percentile of r under permutation.",
    "partial_r": "r after the confounds are fitted again in this cohort. The permutations test this.",
    "penalty_at_grid_edge": "The share of folds that chose the strongest or weakest penalty.",
    "constant_folds": "Folds with a constant prediction, which count as r = 0.",
    "family": "A number shared by relatives, one person's sessions, and copies of a scan.",
    "gap": "The plain difference between the groups.",
    "adjusted_gap": "The group's coefficient for the loss, beside the matching variables, the target and its square.",
    "ci_low": "Lower end of the 95% interval.",
    "ci_high": "Upper end of the 95% interval.",
    "p_swap": "p of the plain gap under label swaps within pairs, held across the splits.",
    "null_low": "Lower end of the central 95% of the plain gap under those swaps.",
    "null_high": "Upper end of the central 95% of the plain gap under those swaps.",
    "detectable_gap": "The smallest adjusted gap that this sample finds 80% of the time.",
    "constant_gap": "The plain gap of a predictor that gives everybody the mean.",
    "largest_smd": "The largest standardised difference after matching.",
    "imbalanced": "largest_smd > 0.1.",
    "calibration_gap": (
        "The group's coefficient when observed is regressed on predicted, group and confounds, on everybody."
    ),
    "change": "adjusted_gap less that of the first strength or share.",
    "reason": "Why the row has no estimate, or the person is left out.",
}


def describe_table(name: str, columns: Iterable[str]) -> dict[str, Any]:
    """Compose the JSON sidecar of one of `TABLES`. Columns whose names explain them have no entry."""
    sidecar: dict[str, Any] = {"Description": TABLES[name]}
    for column in columns:
        if column in _COLUMNS:
            sidecar[column] = {"Description": _COLUMNS[column]}
    return sidecar
