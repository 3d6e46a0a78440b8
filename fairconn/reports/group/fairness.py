"""The audit: gaps, balance, and predictions by group."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairconn.models.inference import ALPHA
from fairconn.models.intervals import LEAST_DESCRIBED
from fairconn.models.matching.balance import BALANCED
from fairconn.reports import svg
from fairconn.reports.group.gap_findings import METRIC_NAMES
from fairconn.reports.group.groups import FOCAL_COLOUR, REFERENCE_COLOUR, GroupNames, group_names
from fairconn.reports.group.results import MOST_DETAILS, Results
from fairconn.reports.page import Block, Caution, Figure, Picker, Table

_SHOWN_COLUMNS = [
    "target",
    "n_pairs",
    "focal",
    "reference",
    "gap",
    "constant_gap",
    "adjusted_gap",
    "ci_low",
    "ci_high",
    "q",
    "p_swap",
    "detectable_gap",
    "achieved",
]
_METRIC_MEANINGS = {
    "error": (
        "Are the errors larger for one group? This is over everybody in both, in the target's units. A positive gap "
        "means larger errors for the focal group. achieved is what the model takes off the error."
    ),
    "calibration": (
        "Does a prediction mean the same in both groups? This is over everybody in both, in the target's units. A "
        "positive gap means that the focal group scores higher at the same prediction. Each group's value is its mean "
        "of observed less predicted, and achieved is the predictions' standard deviation."
    ),
    "pcod": (
        "Between matched people, a positive gap means that the model predicts the focal group worse. constant_gap is "
        "that of a predictor without connectivity."
    ),
    "r": (
        "Between matched people, a positive gap means that the model predicts the focal group worse. The adjusted gap "
        "puts both groups on one scale."
    ),
    "shift": (
        "A positive gap means that the model predicts higher for the focal group, among people with the same "
        "observed score. That is not miscalibration: where the groups differ in mean, even a perfect model has such "
        "a gap."
    ),
}
_MOST_VARIABLES = 12
_MOST_PREPROCESSING_ROWS = 200
# The balance plot reaches at least this far to either side, so that it shows the limits of good balance.
_LEAST_BALANCE_SPAN = 0.15


def fairness_section(results: Results) -> Iterator[Block]:
    """Show each comparison's gaps, and the matching behind them."""
    if results.audit is None:
        return
    n_hidden = len(results.audit.labels) - len(results.comparisons)
    if n_hidden > 0:
        yield Caution(f"The comparisons with the smallest q are drawn. The other {n_hidden} are in fairness.tsv.")
    options = {}
    for comparison, gaps in results.by_comparison("fairness"):
        options[comparison] = list(_comparison_blocks(results, comparison, gaps))
    yield Picker("Comparison", options)


def preprocessing_section(results: Results) -> Iterator[Block]:
    """Show exclusion, time kept and motion in each compared group."""
    table = results.table("preprocessing" if results.prediction else "qc_groups")
    if table.empty:
        return
    yield (
        "Censoring can remove groups unequally, before any model is fitted. These are means over everybody who "
        "was scanned."
    )
    caption = "`excluded` is a share, and smd is the standardised difference."
    # The other group's mean goes too, since with the cohort's it would give the small one's.
    is_small = table.filter(["n_focal", "n_reference", "fewest_people"]).min(axis=1) < LEAST_DESCRIBED
    table = table.drop(columns="fewest_people", errors="ignore")
    if is_small.any():
        table.loc[is_small, ["focal", "reference", "smd"]] = np.nan
        caption += f" No mean is shown where a group has under {LEAST_DESCRIBED} people."
    yield Table(table.head(_MOST_PREPROCESSING_ROWS), caption)


def _comparison_blocks(results: Results, comparison: str, gaps: pd.DataFrame) -> Iterator[Block]:
    diagnostics = results.rows_of("diagnostics", comparison)
    by_metric: dict[str, list[Block]] = {}
    for metric, metric_name in METRIC_NAMES.items():
        rows = gaps[gaps["metric"] == metric]
        if rows.empty:  # release 0.1.0 had the matched metrics alone
            continue
        shown = rows.set_index("target").loc[results.targets].reset_index()
        figure = _gaps_figure(f"gaps_{comparison}_{metric}", shown, metric_name, group_names(results, comparison))
        by_metric[metric_name] = [
            figure,
            Table(shown[_SHOWN_COLUMNS].dropna(axis=1, how="all"), _METRIC_MEANINGS[metric]),
        ]
    yield Picker("Metric", by_metric)

    # The metrics share a target's pairs, so the rows of one metric tell of the matching for all.
    pcod_gaps = gaps[gaps["metric"] == "pcod"]
    yield from _caveats(pcod_gaps, diagnostics)

    estimable = pcod_gaps.dropna(subset="gap").sort_values("q", kind="stable")
    targets = list(estimable["target"].head(MOST_DETAILS // len(results.comparisons)))
    if targets:
        yield _matching_details(results, comparison, targets)


def _gaps_figure(name: str, gaps: pd.DataFrame, metric_name: str, names: GroupNames) -> Figure:
    """Draw one row for each target: the groups' values on the left, and their gap on the right."""
    positions = np.arange(len(gaps))

    values_plot = svg.Plot(svg.span(gaps["focal"], gaps["reference"], 0), list(gaps["target"]), metric_name, width=290)
    values_plot.rule(x=0)
    values_plot.segments(gaps["focal"], positions, gaps["reference"], positions, svg.GREY, width=1)
    values_plot.points(gaps["reference"], positions, REFERENCE_COLOUR, f"{names.reference} (reference)")
    values_plot.points(gaps["focal"], positions, FOCAL_COLOUR, f"{names.focal} (focal)")

    limits = svg.span(gaps[["ci_low", "ci_high", "null_low", "null_high", "adjusted_gap"]], 0)
    gaps_plot = svg.Plot(limits, [""] * len(gaps), f"gap in {metric_name}", width=330)
    gaps_plot.segments(gaps["null_low"], positions, gaps["null_high"], positions, svg.LIGHT_GREY, width=12)
    gaps_plot.rule(x=0)
    significant = gaps["q"] <= ALPHA
    for chosen, colour, label in [(significant, svg.RED, f"q <= {ALPHA}"), (~significant, svg.INK, "no finding")]:
        gaps_plot.segments(gaps["ci_low"].where(chosen), positions, gaps["ci_high"], positions, colour)
        gaps_plot.points(gaps["adjusted_gap"].where(chosen), positions, colour, label)

    caption = "Each group's value, and the adjusted gap with its 95% interval."
    if gaps["null_low"].notna().any():
        caption += " Grey is where 95% of label swaps fall."
    return Figure(name, svg.draw(values_plot, gaps_plot, columns=2), caption, gaps)


def _caveats(gaps: pd.DataFrame, diagnostics: pd.DataFrame) -> Iterator[Block]:
    """Name the targets whose gaps are missing, or must be read with care."""
    unpredicted = gaps["target"][gaps["target_predicted"].eq(False)]
    if not unpredicted.empty:
        yield Caution(f"The model is not shown to predict these, so their gaps have no q: {', '.join(unpredicted)}.")
    for reason, not_estimable in gaps.dropna(subset="reason").groupby("reason"):
        yield Caution(f"The matched gaps are not estimable for {', '.join(not_estimable['target'])}: {reason}.")
    imbalanced = gaps[gaps["imbalanced"] & gaps["reason"].isna()]
    if not imbalanced.empty:
        targets = ", ".join(imbalanced["target"])
        yield Caution(f"A standardised difference over {BALANCED} remains after matching for: {targets}.")
    disagreeing = diagnostics[diagnostics["metrics_disagree"].astype(bool)]
    if not disagreeing.empty:
        targets = ", ".join(disagreeing["target"])
        yield f"Predictive COD and r point to different groups for: {targets}. COD also counts shifts and spread."


def _matching_details(results: Results, comparison: str, targets: list[str]) -> Picker:
    """For each target, show the balance, each group's predictions, and the parts of each group's error."""
    balance_by_target = results.rows_of("balance", comparison).groupby("target")
    bins_by_target = results.rows_of("binned_predictions", comparison).groupby("target")
    errors_by_target = results.rows_of("errors", comparison).groupby("target")
    names = group_names(results, comparison)
    caption = (
        "Balance of the variables that differed most. Predicted against observed, as means over bins of matched people."
    )
    options: dict[str, list[Block]] = {}
    for target in targets:
        balance = _most_different(balance_by_target.get_group(target))
        # The unmatched may be a single person, and the figure's table is shared with the report.
        balance = balance.drop(columns=["smd_unmatched_focal", "smd_unmatched_reference"])
        bins = bins_by_target.get_group(target)
        errors = errors_by_target.get_group(target).drop(columns=["comparison", "target"])
        drawing = svg.draw(_balance_plot(balance), _predictions_plot(bins, names), columns=2)
        options[target] = [
            Figure(f"matching_{comparison}_{target}", drawing, caption, pd.concat([balance, bins])),
            Table(errors, "mse = shift squared + both variances - 2 covariance."),
        ]
    return Picker("Target", options)


def _most_different(balance: pd.DataFrame) -> pd.DataFrame:
    """Keep the variables that differed most before matching, and the target, which is the first row."""
    largest = balance["smd_before"].abs().nlargest(_MOST_VARIABLES)
    return balance.loc[largest.index.union(balance.index[:1])]


def _balance_plot(balance: pd.DataFrame) -> svg.Plot:
    positions = np.arange(len(balance))
    limits = svg.span(balance[["smd_before", "smd_after"]], -_LEAST_BALANCE_SPAN, _LEAST_BALANCE_SPAN)
    plot = svg.Plot(limits, list(balance["variable"]), "standardised difference", width=290, height=240)
    plot.rule(x=-BALANCED)
    plot.rule(x=BALANCED)
    plot.points(balance["smd_before"], positions, svg.GREY, "before")
    plot.points(balance["smd_after"], positions, svg.GREEN, "after matching")
    return plot


def _predictions_plot(bins: pd.DataFrame, names: GroupNames) -> svg.Plot:
    limits = svg.span(bins[["observed", "predicted"]])
    plot = svg.Plot(limits, limits, "observed", "predicted", width=280, height=240)
    plot.line(limits, limits, svg.GREY)  # where perfect predictions would lie
    for group, colour, label in [
        ("focal", FOCAL_COLOUR, names.focal),
        ("reference", REFERENCE_COLOUR, names.reference),
    ]:
        rows = bins[bins["group"] == group]
        plot.line(rows["observed"], rows["predicted"], colour)
        plot.points(rows["observed"], rows["predicted"], colour, label, size=7)
    return plot
