"""Whole-brain accuracy, and the grid of pipelines."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairconn.models.prediction.metrics import LEAST_PREDICTABLE_R
from fairconn.reports import svg
from fairconn.reports.group.findings import ALPHA
from fairconn.reports.group.results import Results
from fairconn.reports.page import Block, Caution, Figure, Picker, Table

_SHOWN_COLUMNS = ["target", "n", "r", "pcod", "inv_nrmsd", "mae", "p", "q", "predictable"]
_MOST_GRID_TESTS = 50
_GRID_CELL_WIDTH = 70


def accuracy_section(results: Results) -> Iterator[Block]:
    """Show each target's accuracy beside what chance reaches."""
    if results.prediction is None:
        return
    accuracy = results.table("accuracy")
    plot = _accuracy_plot(accuracy, results.targets)
    caption = "Accuracy on held-out people, as the mean over test folds."
    yield Figure("accuracy", svg.draw(plot), caption, accuracy[["target", "r", "null_r_95"]])
    caption = "pcod is the predictive COD. An inverted nRMSD above 1 beats the test fold's own mean."
    yield Table(accuracy[_SHOWN_COLUMNS], caption)

    if "penalty_at_grid_edge" in accuracy:
        # For a target without signal, the strongest penalty is the right one.
        at_edge = accuracy[(accuracy["penalty_at_grid_edge"] > 0.5) & (accuracy["r"] > LEAST_PREDICTABLE_R)]
        if not at_edge.empty:
            yield Caution(f"Most folds chose a penalty at the end of its range for: {', '.join(at_edge['target'])}.")


def _accuracy_plot(accuracy: pd.DataFrame, targets: list[str]) -> svg.Plot:
    rows = accuracy.set_index("target").loc[targets]
    positions = np.arange(len(targets))
    plot = svg.Plot(svg.span(rows["r"], rows["null_r_95"], 0), targets, "r between observed and predicted")
    plot.rule(x=0)
    if rows["p"].isna().all():
        plot.points(rows["r"], positions)
        return plot
    plot.segments(0, positions, rows["null_r_95"], positions, svg.LIGHT_GREY, "95% of chance", width=12)
    # A target that was not tested is neither True nor False.
    plot.points(rows["r"].where(rows["predictable"].eq(True)), positions, svg.BLUE, "predictable")
    plot.points(rows["r"].where(rows["predictable"].eq(False)), positions, svg.ORANGE, "not predictable")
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
