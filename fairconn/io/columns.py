"""What the group level's tables and columns mean, for their sidecars."""

from collections.abc import Iterable
from typing import Any

TABLES = {
    "people": "Everybody who was scanned, and whether the analysis includes them.",
    "predictions": "Each person's held-out predictions: beyond the confounds, and in the target's own units.",
    "accuracy": "Whole-brain accuracy of each target, pooled over a repeat's folds and averaged over the repeats.",
    "site_accuracy": "Each site's accuracy, with 95% intervals. A site of under five families has none.",
    "group_accuracy": "Each compared group's and each site's accuracy, with 95% intervals, without any matching.",
    "regions": "Accuracy from each region's edges alone, in atlas order.",
    "region_patterns": "Mean weights and Haufe patterns of each region's edges.",
    "network_patterns": "Mean weights and Haufe patterns within and between networks.",
    "grid": "Accuracy of each pipeline of the grid, on the same people and folds.",
    "grid_tests": "Corrected resampled t-tests between pipelines, on each split's mean over targets.",
    "grid_regions": "Region-wise accuracy under each strategy of the grid.",
    "map_summaries": "Variance, left-right symmetry and distances of the accuracy maps. Descriptive.",
    "matches": "The matched pairs.",
    "unmatched": "The people of either group who found no partner.",
    "balance": "Differences between the groups before and after matching.",
    "fairness": (
        "Gaps between the groups. pcod, r and shift are between matched people, and positive where the focal group is "
        "predicted worse, or higher. error and calibration are over everybody, in the target's units, and positive "
        "where the focal group has larger errors, or scores higher at the same prediction."
    ),
    "diagnostics": "The groups' mean difference, the calibration gap, Levene's test, and whether COD and r disagree.",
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
    "inv_nrmsd": "1 / nRMSD. Above 1 beats the tested people's own mean.",
    "r_ci_low": "Lower end of the 95% interval for r on new people.",
    "r_ci_high": "Upper end of the 95% interval for r on new people.",
    "mae_ci_low": "Lower end of the 95% interval for the mean absolute error on new people.",
    "mae_ci_high": "Upper end of the 95% interval for the mean absolute error on new people.",
    "baseline_r2": "R squared in the target's units, of the confounds alone.",
    "total_r2": "R squared in the target's units, of the confounds and connectivity together.",
    "within_fold_r": "The mean of the folds' r, each weighted by its people less one. The permutations test this.",
    "fold_mean_r": "The plain mean of the folds' r, as in the papers.",
    "fold_mean_pcod": "The plain mean of the folds' predictive COD, as in the papers.",
    "fold_mean_inv_nrmsd": "1 / the plain mean of the folds' nRMSD, as in the papers.",
    "fold_mean_mae": "The plain mean of the folds' mean absolute errors.",
    "observed_raw": "The target as it was measured.",
    "predicted_raw": "predicted, plus what the confounds predict.",
    "r_as_saved": "r with the saved model's own confound fit, which can leave the confounds in both sides.",
    "slope": "The slope of observed_raw on predicted_raw. A calibrated model has 1.",
    "bias": "The mean of predicted_raw less observed_raw.",
    "mae": "Mean absolute error, in the target's units.",
    "p": "Uncorrected p-value: one-sided by permutation for accuracy, and two-sided otherwise.",
    "q": "Benjamini-Hochberg q-value.",
    "p_fwe": "Permutation p against the largest within_fold_r over the regions.",
    "predictable": "q <= 0.05, and r or within_fold_r > 0.15. It is missing where too few permutations ran.",
    "null_r_95": "The 95th percentile of the tested r under permutation.",
    "partial_r": "r after the confounds are fitted again in this cohort, which is also the column r.",
    "penalty_at_grid_edge": "The share of folds that chose the strongest or weakest penalty.",
    "constant_folds": "Folds with a constant prediction, which count as r = 0.",
    "family": "A number shared by relatives, one person's sessions, copies of a scan, and lookalikes.",
    "looks_like": "Somebody whose scan is so like this one that they may be one person.",
    "gap": "The plain difference between the groups.",
    "adjusted_gap": (
        "The group's coefficient beside the confounds. For matched people, it is also beside the matching variables "
        "and the target; for calibration, beside the prediction."
    ),
    "achieved": (
        "What the model achieves over everybody, in the gap's units: its COD or r; for error, how much it lowers the "
        "mean absolute error; for shift and calibration, the SD of its predictions."
    ),
    "target_predicted": "Whether the model beats chance. If not, a gap has no q and is no finding.",
    "finding": "q <= 0.05.",
    "mean_difference": "The focal group's observed mean less the reference group's, beyond the confounds.",
    "ci_low": "Lower end of the 95% interval.",
    "ci_high": "Upper end of the 95% interval.",
    "p_swap": "p of the plain gap under label swaps within pairs, held across the splits.",
    "null_low": "Lower end of the central 95% of the plain gap under those swaps.",
    "null_high": "Upper end of the central 95% of the plain gap under those swaps.",
    "detectable_gap": "The smallest adjusted gap that becomes a finding 80% of the time, if it is the only real one.",
    "standard_error": "The adjusted gap's standard error, with each family as a cluster.",
    "undecided": "No permutation reached the gap, but they were too few for a q of 0.05.",
    "constant_gap": "The plain gap of a predictor that gives everybody the mean.",
    "largest_smd": "The largest standardised difference after matching.",
    "imbalanced": "largest_smd > 0.1.",
    "calibration_gap": "The adjusted gap of the metric calibration in fairness.tsv.",
    "fewest_people": "The people in the smaller group, each counted once however many sessions they have.",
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
