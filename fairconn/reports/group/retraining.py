"""What other training data would do to the gap."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from fairconn.reports import svg
from fairconn.reports.group.maps import network_matrix
from fairconn.reports.group.results import MOST_DETAILS, Results
from fairconn.reports.page import Block, Figure, Picker, Table


def _by_target(results: Results, table: str, draw: Callable[[str, pd.DataFrame, Sequence[str]], list[Block]]) -> Picker:
    options = {}
    for comparison, rows in results.by_comparison(table):
        rows, labels = (
            rows[rows["metric"] == "pcod"].dropna(subset="adjusted_gap"),
            results.audit.labels[comparison],
        )
        gaps = (
            rows.groupby("target", sort=False)["adjusted_gap"]
            .first()
            .abs()
            .nlargest(MOST_DETAILS // len(results.comparisons))
        )
        figures = {
            target: draw(f"{table}_{comparison}_{target}", rows[rows["target"] == target], labels)
            for target in gaps.index
        }
        options[comparison] = [Picker("Target", figures) if figures else "No gap could be estimated."]
    return Picker("Comparison", options)


def _gap_curve(x: pd.Series, rows: pd.DataFrame, xlabel: str) -> svg.Plot:
    plot = svg.Plot(
        svg.span(x),
        svg.span(rows[["ci_low", "ci_high", "adjusted_gap"]], 0),
        xlabel,
        "gap in predictive COD",
        width=320,
    )
    plot.rule(y=0)
    plot.line(x, rows["adjusted_gap"], svg.INK)
    plot.segments(x, rows["ci_low"], x, rows["ci_high"], svg.INK)
    plot.points(x, rows["adjusted_gap"], svg.INK)
    return plot


def _accuracies(x: pd.Series, rows: pd.DataFrame, xlabel: str, labels: Sequence[str]) -> svg.Plot:
    plot = svg.Plot(
        svg.span(x),
        svg.span(rows[["focal", "reference", "overall_pcod"]], 0),
        xlabel,
        "predictive COD",
        width=320,
    )
    for column, colour, label in zip(
        ("focal", "reference", "overall_pcod"),
        (svg.ORANGE, svg.BLUE, svg.GREY),
        (*labels, "everybody"),
        strict=True,
    ):
        plot.line(x, rows[column], colour)
        plot.points(x, rows[column], colour, label)
    return plot


def _curves(along: str, xlabel: str, caption: str) -> Callable[[str, pd.DataFrame, Sequence[str]], list[Block]]:
    def draw(name: str, rows: pd.DataFrame, labels: Sequence[str]) -> list[Block]:
        plots = _accuracies(rows[along], rows, xlabel, labels), _gap_curve(rows[along], rows, xlabel)
        return [
            Figure(
                name,
                svg.draw(*plots, columns=2),
                f"{caption} Each model trains on {rows['n_train'].iloc[0]} people.",
                rows,
            )
        ]

    return draw


def population(results: Results) -> Iterator[Block]:
    if len(results.table("training_population")):
        caption = "Models trained on equal-sized samples, tested on the same matched pairs. Bars are 95% intervals."
        yield _by_target(
            results, "training_population", _curves("focal_share", "focal share of the training set", caption)
        )


def mitigation(results: Results) -> Iterator[Block]:
    if len(table := results.table("mitigation")):
        caption = "Accuracy and the gap on held-out people, from no weights (0) to equal weight for both groups (1)."
        yield _by_target(results, "mitigation", _curves("strength", "strength of the balancing weights", caption))
        rows = table[table["metric"] == "pcod"].assign(absolute_gap=lambda rows: rows["adjusted_gap"].abs())
        means = rows.groupby(["comparison", "strength"], sort=False)[
            ["overall_r", "overall_pcod", "adjusted_gap", "absolute_gap"]
        ].mean()
        yield Table(means.reset_index()[:100], "The trade-off, as means over the targets.")


def similarity(results: Results) -> Iterator[Block]:
    options, networks = {}, dict(results.by_comparison("population_patterns"))
    for comparison, table in results.by_comparison("pattern_similarity"):
        rows = table[table["trained_on"] == "everybody"].dropna(subset=["similarity_gap", "accuracy_gap"])
        plot = svg.Plot(
            svg.span(rows["similarity_gap"], 0),
            svg.span(rows["accuracy_gap"], 0),
            "similarity: reference minus focal",
            "gap in predictive COD",
            width=360,
        )
        plot.rule(x=0)
        plot.rule(y=0)
        plot.points(rows["similarity_gap"], rows["accuracy_gap"])
        relation = (
            f" Across targets, r = {np.corrcoef(rows['similarity_gap'], rows['accuracy_gap'])[0, 1]:.2f}."
            if len(rows) > 3
            else ""
        )
        caption = (
            "One point per target: how much more the learned pattern resembles the reference group's own "
            f"association.{relation} The link is partly built in, so it is not tested."
        )
        options[comparison] = [
            Figure(f"similarity_{comparison}", svg.draw(plot), caption, rows),
            *_learned(results, comparison, networks.get(comparison)),
        ]
    if options:
        yield Picker("Comparison", options)


def _learned(results: Results, comparison: str, table: pd.DataFrame | None) -> Iterator[Block]:
    if table is None:
        return
    figures, table = {}, table[table["trained_on"].isin(["everybody", "focal", "reference"])]
    for target in results.targets[: MOST_DETAILS // 3 // len(results.comparisons)]:
        rows = table[table["target"] == target]
        plots = [
            network_matrix(own, f"trained on {name}", rows["haufe"].abs().max(), 220)
            for name, own in rows.groupby("trained_on")
        ]
        figures[target] = [
            Figure(
                f"learned_{comparison}_{target}",
                svg.draw(*plots, columns=3),
                "Haufe patterns by network.",
                rows,
            )
        ]
    yield Picker("Target", figures)
