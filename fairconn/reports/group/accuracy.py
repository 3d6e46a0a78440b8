"""Whole-brain accuracy, and the grid of pipelines."""

from collections.abc import Iterator

import numpy as np

from fairconn.reports import svg
from fairconn.reports.group.results import Results
from fairconn.reports.page import Block, Caution, Figure, Picker, Table

_SHOWN = ["target", "n", "r", "pcod", "inv_nrmsd", "mae", "p", "q", "predictable"]


def section(results: Results) -> Iterator[Block]:
    if not results.prediction:
        return
    accuracy = results.table("accuracy")
    rows, at = accuracy.set_index("target").loc[results.targets], np.arange(len(results.targets))
    plot = svg.Plot(svg.span(rows["r"], rows["null_r_95"], 0), results.targets, "r between observed and predicted")
    plot.rule(x=0)
    if rows["p"].notna().any():
        plot.segments(0, at, rows["null_r_95"], at, "#dddddd", "95% of chance", 12)
        for verdict, colour, label in (
            (True, svg.BLUE, "predictable"),
            (False, svg.ORANGE, "not predictable"),
        ):
            plot.points(rows["r"].where(rows["predictable"] == verdict), at, colour, label)
    else:
        plot.points(rows["r"], at)
    yield Figure(
        "accuracy",
        svg.draw(plot),
        "Accuracy on held-out people, as the mean over test folds.",
        accuracy[["target", "r", "null_r_95"]],
    )
    yield Table(
        accuracy[_SHOWN],
        "pcod is the predictive COD. An inverted nRMSD above 1 beats the test fold's own mean.",
    )
    if (
        "penalty_at_grid_edge" in accuracy
        and (stuck := accuracy[(accuracy["penalty_at_grid_edge"] > 0.5) & (accuracy["r"] > 0.15)]).size
    ):
        yield Caution(f"Most folds chose a penalty at the end of its range for: {', '.join(stuck['target'])}.")


def grid(results: Results) -> Iterator[Block]:
    if (table := results.table("grid")).empty:
        return
    axes = list(table.columns[1 : table.columns.get_loc("target")])
    across = max(axes, key=lambda axis: (axis == "model", table[axis].nunique()))
    rest = table[[axis for axis in axes if axis != across]].astype(str).agg(", ".join, axis=1) if len(axes) > 1 else ""
    table = table.assign(row=rest)
    options = {
        "mean over targets": table,
        **{target: table[table["target"] == target] for target in results.targets},
    }
    figures = {}
    for name, rows in options.items():
        means = rows.pivot_table("r", "row", across, sort=False, dropna=False)
        plot = svg.Plot(list(map(str, means.columns)), list(means.index), across, width=max(70 * means.shape[1], 140))
        limit = float(np.nanmax(np.abs(means))) or 1.0
        plot.image(means.to_numpy(), (-limit, limit), svg.PALE, "r")
        for (row, column), value in np.ndenumerate(means.to_numpy()):
            plot.note(column, row, f"{value:.2f}")
        figures[name] = [
            Figure(
                f"grid_{name}",
                svg.draw(plot),
                "Each pipeline's r, on the same people and folds.",
                means.reset_index(),
            )
        ]
    yield Picker("Target", figures)
    tests = results.table("grid_tests").query("metric == 'r'").sort_values("p", kind="stable")
    yield Table(
        tests.drop(columns="metric")[:50],
        f"{(tests['q'] <= 0.05).sum()} of {len(tests)} pairs differ in mean r at q <= 0.05; grid_tests.tsv has them "
        "all. The best of many pipelines looks better than it will prove on new people.",
    )
