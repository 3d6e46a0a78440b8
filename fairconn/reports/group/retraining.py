"""What other training data would do to the gap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairconn.reports import svg
from fairconn.reports.group.groups import FOCAL_COLOUR, REFERENCE_COLOUR, GroupNames, group_names
from fairconn.reports.group.maps import network_matrix
from fairconn.reports.group.results import MOST_DETAILS, Results
from fairconn.reports.page import Block, Figure, Picker, Table

_MOST_TRADE_OFF_ROWS = 100
_LEAST_TARGETS_TO_CORRELATE = 4
_DRAWN_POPULATIONS = ["everybody", "focal", "reference"]


@dataclass(frozen=True)
class _Sweep:
    """An analysis that trains again at each value of one quantity, which is a column of its table."""

    table_name: str
    column: str
    xlabel: str
    caption: str


_POPULATION = _Sweep(
    table_name="training_population",
    column="focal_share",
    xlabel="focal share of the training set",
    caption="Models trained on equal-sized samples, tested on the same matched pairs. Bars are 95% intervals.",
)
_MITIGATION = _Sweep(
    table_name="mitigation",
    column="strength",
    xlabel="strength of the balancing weights",
    caption="Accuracy and the gap on held-out people, from no weights (0) to equal weight for both groups (1).",
)


def population_section(results: Results) -> Iterator[Block]:
    """Show accuracy and the gap against the focal group's share of the training set."""
    if not results.table("training_population").empty:
        yield _sweep_picker(results, _POPULATION)


def mitigation_section(results: Results) -> Iterator[Block]:
    """Show accuracy and the gap against the strength of the weights that balance the groups."""
    table = results.table("mitigation")
    if table.empty:
        return
    yield _sweep_picker(results, _MITIGATION)
    gaps = table[table["metric"] == "pcod"]
    gaps = gaps.assign(absolute_gap=gaps["adjusted_gap"].abs())
    columns = ["overall_r", "overall_pcod", "adjusted_gap", "absolute_gap"]
    means = gaps.groupby(["comparison", "strength"], sort=False)[columns].mean().reset_index()
    yield Table(means.head(_MOST_TRADE_OFF_ROWS), "The trade-off, as means over the targets.")


def similarity_section(results: Results) -> Iterator[Block]:
    """Show which group's own association the learned pattern resembles, and what each population learned."""
    patterns = dict(results.by_comparison("population_patterns"))
    options = {}
    for comparison, similarities in results.by_comparison("pattern_similarity"):
        blocks: list[Block] = [_similarity_figure(comparison, similarities)]
        if comparison in patterns:
            blocks.append(_learned_patterns(results, comparison, patterns[comparison]))
        options[comparison] = blocks
    if options:
        yield Picker("Comparison", options)


def _sweep_picker(results: Results, sweep: _Sweep) -> Picker:
    """Offer a figure for each comparison and target. The targets that start with the largest gaps come first."""
    options: dict[str, list[Block]] = {}
    for comparison, table in results.by_comparison(sweep.table_name):
        gaps = table[table["metric"] == "pcod"].dropna(subset="adjusted_gap")
        first_gaps = gaps.groupby("target", sort=False)["adjusted_gap"].first()
        targets = first_gaps.abs().nlargest(MOST_DETAILS // len(results.comparisons)).index
        names = group_names(results, comparison)
        figures = {}
        for target in targets:
            rows = gaps[gaps["target"] == target]
            drawing = svg.draw(_accuracy_curves(rows, sweep, names), _gap_curve(rows, sweep), columns=2)
            caption = f"{sweep.caption} Each model trains on {rows['n_train'].iloc[0]} people."
            figures[target] = [Figure(f"{sweep.table_name}_{comparison}_{target}", drawing, caption, rows)]
        if figures:
            options[comparison] = [Picker("Target", figures)]
        else:
            options[comparison] = ["No gap could be estimated."]
    return Picker("Comparison", options)


def _accuracy_curves(rows: pd.DataFrame, sweep: _Sweep, names: GroupNames) -> svg.Plot:
    x = rows[sweep.column]
    limits = svg.span(rows[["focal", "reference", "overall_pcod"]], 0)
    plot = svg.Plot(svg.span(x), limits, sweep.xlabel, "predictive COD", width=320)
    curves = [
        ("focal", FOCAL_COLOUR, names.focal),
        ("reference", REFERENCE_COLOUR, names.reference),
        ("overall_pcod", svg.GREY, "everybody"),
    ]
    for column, colour, label in curves:
        plot.line(x, rows[column], colour)
        plot.points(x, rows[column], colour, label)
    return plot


def _gap_curve(rows: pd.DataFrame, sweep: _Sweep) -> svg.Plot:
    x = rows[sweep.column]
    limits = svg.span(rows[["ci_low", "ci_high", "adjusted_gap"]], 0)
    plot = svg.Plot(svg.span(x), limits, sweep.xlabel, "gap in predictive COD", width=320)
    plot.rule(y=0)
    plot.line(x, rows["adjusted_gap"], svg.INK)
    plot.segments(x, rows["ci_low"], x, rows["ci_high"], svg.INK)
    plot.points(x, rows["adjusted_gap"], svg.INK)
    return plot


def _similarity_figure(comparison: str, similarities: pd.DataFrame) -> Figure:
    rows = similarities[similarities["trained_on"] == "everybody"].dropna(subset=["similarity_gap", "accuracy_gap"])
    x = rows["similarity_gap"]
    y = rows["accuracy_gap"]
    xlabel = "similarity: reference minus focal"
    plot = svg.Plot(svg.span(x, 0), svg.span(y, 0), xlabel, "gap in predictive COD", width=360)
    plot.rule(x=0)
    plot.rule(y=0)
    plot.points(x, y)

    caption = "One point per target: how much more the learned pattern resembles the reference group's own association."
    if len(rows) >= _LEAST_TARGETS_TO_CORRELATE:
        caption += f" Across targets, r = {np.corrcoef(x, y)[0, 1]:.2f}."
    caption += " The link is partly built in, so it is not tested."
    return Figure(f"similarity_{comparison}", svg.draw(plot), caption, rows)


def _learned_patterns(results: Results, comparison: str, patterns: pd.DataFrame) -> Picker:
    """For each target, draw what the training populations learned, side by side on one colour scale."""
    patterns = patterns[patterns["trained_on"].isin(_DRAWN_POPULATIONS)]
    n_panels = len(_DRAWN_POPULATIONS)
    most_targets = MOST_DETAILS // n_panels // len(results.comparisons)
    figures = {}
    for target in results.targets[:most_targets]:
        rows = patterns[patterns["target"] == target]
        limit = rows["haufe"].abs().max()
        plots = []
        for population, pattern in rows.groupby("trained_on"):
            plots.append(network_matrix(pattern, f"trained on {population}", limit, size=220))
        drawing = svg.draw(*plots, columns=n_panels)
        figures[target] = [Figure(f"learned_{comparison}_{target}", drawing, "Haufe patterns by network.", rows)]
    return Picker("Target", figures)
