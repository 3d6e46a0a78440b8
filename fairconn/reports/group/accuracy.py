"""Whole-brain accuracy, overall and by group, and the grid of pipelines."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairconn.models.inference import ALPHA
from fairconn.models.intervals import LEAST_DESCRIBED
from fairconn.models.prediction.accuracy import LEAST_PREDICTABLE_R
from fairconn.reports import svg
from fairconn.reports.group.results import Results
from fairconn.reports.page import Block, Caution, Figure, Picker, Table

_SHOWN_COLUMNS = [
    "target",
    "n",
    "r",
    "r_ci_low",
    "r_ci_high",
    "pcod",
    "inv_nrmsd",
    "mae",
    "baseline_r2",
    "total_r2",
    "slope",
    "bias",
    "p",
    "q",
    "predictable",
]
_MOST_GROUPS = 60
_MOST_GRID_TESTS = 50
_GRID_CELL_WIDTH = 70


def accuracy_section(results: Results) -> Iterator[Block]:
    """Show each target's accuracy beside what chance reaches."""
    if results.prediction is None:
        return
    accuracy = results.table("accuracy")
    plot = _accuracy_plot(accuracy, results.targets)
    caption = "Accuracy on held-out people. A line is the 95% interval for new people."
    yield Figure("accuracy", svg.draw(plot), caption, accuracy[["target", "r", "r_ci_low", "r_ci_high", "null_r_95"]])
    caption = (
        "pcod is the predictive coefficient of determination (COD). An inverted nRMSD above 1 beats the tested "
        "people's own mean. baseline_r2 is the share of the target's variance that the confounds alone explain, and "
        "total_r2 is that with connectivity added."
    )
    yield Table(accuracy.reindex(columns=_SHOWN_COLUMNS).dropna(axis=1, how="all"), caption)

    if "penalty_at_grid_edge" in accuracy:
        # For a target without signal, the strongest penalty is the right one.
        at_edge = accuracy[(accuracy["penalty_at_grid_edge"] > 0.5) & (accuracy["r"] > LEAST_PREDICTABLE_R)]
        if not at_edge.empty:
            yield Caution(f"Most folds chose a penalty at the end of its range for: {', '.join(at_edge['target'])}.")


def groups_section(results: Results) -> Iterator[Block]:
    """Show the accuracy of each compared group and each site, over everybody in it."""
    table = results.table("group_accuracy")
    if table.empty:
        table = results.table("site_accuracy")
    if table.empty:
        return
    caption = (
        "r and the mean absolute error (mae, in the target's units), with 95% intervals. Nothing is matched or tested "
        f"here. No accuracy is shown for under {LEAST_DESCRIBED} people or families."
    )
    tables = {}
    for target in results.targets:
        rows = table[table["target"] == target].drop(columns="target")
        tables[target] = [Table(rows.head(_MOST_GROUPS), caption)]
    yield Picker("Target", tables)


def _accuracy_plot(accuracy: pd.DataFrame, targets: list[str]) -> svg.Plot:
    rows = accuracy.set_index("target").loc[targets]
    positions = np.arange(len(targets))
    limits = svg.span(rows[["r", "r_ci_low", "r_ci_high", "null_r_95"]], 0)
    plot = svg.Plot(limits, targets, "r between observed and predicted")
    plot.rule(x=0)
    is_tested = rows["p"].notna().any()
    if is_tested:
        plot.segments(0, positions, rows["null_r_95"], positions, svg.LIGHT_GREY, "95% of chance", width=12)
    plot.segments(rows["r_ci_low"], positions, rows["r_ci_high"], positions, svg.INK, width=1)
    if not is_tested:
        plot.points(rows["r"], positions)
        return plot
    is_predictable = rows["predictable"].eq(True)
    plot.points(rows["r"].where(is_predictable), positions, svg.BLUE, "predictable")
    plot.points(rows["r"].where(~is_predictable), positions, svg.ORANGE, "not shown to be")
    return plot


def grid_section(results: Results) -> Iterator[Block]:
    """Show the accuracy of each pipeline of a grid, and the clearest differences between them."""
    grid = results.table("grid")
    if grid.empty:
        return
    # The table has the pipeline's name, then its place on each axis, and then the target.
    axes = list(grid.columns[1 : grid.columns.get_loc("target")])
    column_axis = "model" if "model" in axes else max(axes, key=lambda axis: grid[axis].nunique())
    row_axes = [axis for axis in axes if axis != column_axis]
    row_labels = grid[row_axes].astype(str).agg(", ".join, axis=1) if row_axes else ""
    grid = grid.assign(row=row_labels)

    figures = {"mean over targets": [_grid_figure("mean over targets", grid, column_axis)]}
    for target in results.targets:
        figures[target] = [_grid_figure(target, grid[grid["target"] == target], column_axis)]
    yield Picker("Target", figures)

    tests = results.table("grid_tests").query("metric == 'r'").sort_values("p", kind="stable")
    caption = (
        f"{(tests['q'] <= ALPHA).sum()} of {len(tests)} pairs differ in mean r at q <= {ALPHA}; grid_tests.tsv has "
        "them all. The best of many pipelines looks better than it will prove on new people."
    )
    yield Table(tests.drop(columns="metric").head(_MOST_GRID_TESTS), caption)


def _grid_figure(name: str, rows: pd.DataFrame, column_axis: str) -> Figure:
    """Draw the pipelines' mean r as a matrix, with one axis of the grid across and the others down."""
    means = rows.pivot_table(values="r", index="row", columns=column_axis, sort=False, dropna=False)
    column_names = [str(column) for column in means.columns]
    width = _GRID_CELL_WIDTH * max(len(column_names), 2)
    plot = svg.Plot(column_names, list(means.index), column_axis, width=width)
    limit = float(np.nanmax(np.abs(means))) or 1.0
    plot.image(means.to_numpy(), (-limit, limit), svg.PALE, "r")
    for (row, column), r in np.ndenumerate(means.to_numpy()):
        plot.note(column, row, f"{r:.2f}")
    caption = "Each pipeline's r, on the same people and folds."
    return Figure(f"grid_{name}", svg.draw(plot), caption, means.reset_index())
