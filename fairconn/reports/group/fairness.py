"""The audit: gaps, balance, and predictions by group."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fairconn.models.matching.balance import BALANCED
from fairconn.reports import svg
from fairconn.reports.group.findings import ALPHA, METRIC_NAMES
from fairconn.reports.group.results import MOST_DETAILS, Results
from fairconn.reports.page import Block, Caution, Figure, Picker, Table

_SHOWN = [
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
]
_CALIBRATION = ["calibration_gap", "calibration_ci_low", "calibration_ci_high", "calibration_q"]
_MEANING = {
    "pcod": (
        "A positive gap means that the model predicts the focal group worse. constant_gap is that of a predictor "
        "without connectivity."
    ),
    "r": (
        "A positive gap means that the model predicts the focal group worse. The adjusted gap puts both groups on "
        "one scale."
    ),
    "shift": "A positive gap means that the model predicts higher for the focal group, among people with the same "
    "observed score. That is not miscalibration: where the groups differ in mean, even a perfect model has such a "
    "gap. The calibration gap is observed minus expected for the focal group, among people with the same prediction.",
}
_MOST_VARIABLES = 12


def section(results: Results) -> Iterator[Block]:
    if not results.audit:
        return
    if (hidden := len(results.audit.labels) - len(results.comparisons)) > 0:
        yield Caution(f"The comparisons with the smallest q are drawn. The other {hidden} are in fairness.tsv.")
    yield Picker(
        "Comparison",
        {name: list(_comparison(results, name, rows)) for name, rows in results.by_comparison("fairness")},
    )


def _comparison(results: Results, name: str, rows: pd.DataFrame) -> Iterator[Block]:
    def own(table: str) -> pd.DataFrame:
        return results.table(table)[results.table(table)["comparison"] == name]

    labels, diagnostics, metrics = results.audit.labels[name], own("diagnostics"), dict[str, list[Block]]()
    for metric, title in METRIC_NAMES.items():
        shown = rows[rows["metric"] == metric].set_index("target").loc[results.targets].reset_index()
        table = shown[_SHOWN].dropna(axis=1, how="all")
        if metric == "shift" and len(diagnostics):
            table = table.drop(columns=["constant_gap"], errors="ignore").merge(
                diagnostics[["target", *_CALIBRATION]], how="left"
            )
        caption = (
            "Each matched group's value, and the adjusted gap with its 95% interval. Grey is where 95% of label "
            "swaps fall."
        )
        metrics[title] = [
            Figure(f"gaps_{name}_{metric}", _gap_plots(shown, title, labels), caption, shown),
            Table(table, _MEANING[metric]),
        ]
    yield Picker("Metric", metrics)
    first = rows[rows["metric"] == "pcod"]
    for reason, lost in first.dropna(subset="reason").groupby("reason"):
        yield Caution(f"Not estimable for {', '.join(lost['target'])}: {reason}.")
    if len(uneven := first[first["imbalanced"] & first["reason"].isna()]):
        yield Caution(
            f"A standardised difference over {BALANCED} remains after matching for: {', '.join(uneven['target'])}."
        )
    if len(split := diagnostics[diagnostics["metrics_disagree"].astype(bool)]):
        yield (
            f"Predictive COD and r point to different groups for: {', '.join(split['target'])}. COD also counts "
            "shifts and spread."
        )
    parts = {
        table: dict(list(own(table).groupby("target", sort=False)))
        for table in ("balance", "binned_predictions", "errors")
    }
    estimable = first.dropna(subset="gap").sort_values("q", kind="stable")["target"][
        : MOST_DETAILS // len(results.comparisons)
    ]
    if len(estimable):
        yield Picker(
            "Target",
            {
                target: _details(f"{name}_{target}", *(part[target] for part in parts.values()), labels=labels)
                for target in estimable
            },
        )


def _gap_plots(rows: pd.DataFrame, title: str, labels: Sequence[str]) -> str:
    at, significant = np.arange(len(rows)), rows["q"] <= ALPHA
    values = svg.Plot(svg.span(rows["focal"], rows["reference"], 0), list(rows["target"]), title, width=290)
    values.rule(x=0)
    values.segments(rows["focal"], at, rows["reference"], at, svg.GREY, width=1)
    values.points(rows["reference"], at, svg.BLUE, f"{labels[1]} (reference)")
    values.points(rows["focal"], at, svg.ORANGE, f"{labels[0]} (focal)")
    limits = svg.span(rows[["ci_low", "ci_high", "null_low", "null_high", "adjusted_gap"]], 0)
    gaps = svg.Plot(limits, [""] * len(rows), f"gap in {title}", width=330)
    gaps.segments(rows["null_low"], at, rows["null_high"], at, "#dddddd", width=12)
    gaps.rule(x=0)
    for chosen, colour, label in (
        (significant, svg.RED, f"q <= {ALPHA}"),
        (~significant, svg.INK, "no gap found"),
    ):
        gaps.segments(rows["ci_low"].where(chosen), at, rows["ci_high"], at, colour)
        gaps.points(rows["adjusted_gap"].where(chosen), at, colour, label)
    return svg.draw(values, gaps, columns=2)


def _details(
    name: str, balance: pd.DataFrame, bins: pd.DataFrame, errors: pd.DataFrame, *, labels: Sequence[str]
) -> list[Block]:
    shown = balance.loc[balance["smd_before"].abs().nlargest(_MOST_VARIABLES).index.union(balance.index[:1])]
    at = np.arange(len(shown))
    matching = svg.Plot(
        svg.span(shown[["smd_before", "smd_after"]], -0.15, 0.15),
        list(shown["variable"]),
        "standardised difference",
        width=290,
        height=240,
    )
    for limit in (-BALANCED, BALANCED):
        matching.rule(x=limit)
    matching.points(shown["smd_before"], at, svg.GREY, "before")
    matching.points(shown["smd_after"], at, svg.GREEN, "after matching")
    limits = svg.span(bins[["observed", "predicted"]])
    scatter = svg.Plot(limits, limits, "observed", "predicted", width=280, height=240)
    scatter.line(limits, limits, svg.GREY)
    for group, colour, label in zip(("focal", "reference"), (svg.ORANGE, svg.BLUE), labels, strict=True):
        points = bins[bins["group"] == group]
        scatter.line(points["observed"], points["predicted"], colour)
        scatter.points(points["observed"], points["predicted"], colour, label, 7)
    caption = (
        "Balance of the variables that differed most. Predicted against observed, as means over bins of matched people."
    )
    figure = Figure(f"matching_{name}", svg.draw(matching, scatter, columns=2), caption, pd.concat([shown, bins]))
    return [
        figure,
        Table(
            errors.drop(columns=["comparison", "target"]),
            "mse = shift squared + both variances - 2 covariance.",
        ),
    ]


def preprocessing(results: Results) -> Iterator[Block]:
    table = results.table("preprocessing" if results.prediction else "qc_groups")
    if len(table):
        yield (
            "Censoring can remove groups unequally, before any model is fitted. These are means over everybody who "
            "was scanned."
        )
        yield Table(table[:200], "`excluded` is a share, and smd is the standardised difference.")
