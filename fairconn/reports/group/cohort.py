"""The cohort's QC."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd

from fairconn.connectome.quality import OUTLYING_Z
from fairconn.reports import svg
from fairconn.reports.group.results import Results
from fairconn.reports.page import Block, Caution, Figure, Table

_MEASURE_NAMES = {
    "mean_fd": "mean FD (mm)",
    "seconds_kept": "seconds kept",
    "degrees_of_freedom": "degrees of freedom",
    "likeness": "r with the mean connectome",
}
_N_BINS = 24
# The QC-FC distribution is drawn this far past its outermost edge, in r.
_QC_FC_MARGIN = 0.05


def quality_section(results: Results) -> Iterator[Block]:
    """Show each denoising strategy's exclusions, the cohort's distributions, and QC-FC."""
    if results.quality is None:
        return
    caption = "The denoising strategies side by side. QC-FC is an edge's correlation with mean FD."
    yield Table(results.table("qc_strategies").dropna(axis=1, how="all"), caption)

    exclusions = []
    for strategy, counts in results.quality.exclusions.items():
        for reason, count in counts.items():
            exclusions.append({"strategy": strategy, "excluded because": reason, "people": count})
    if exclusions:
        yield Table(pd.DataFrame(exclusions), "qc_people.tsv names them.")

    histograms = list(_histograms(results.table("qc_people")))
    if histograms:
        yield _distributions_figure(pd.concat(histograms))

    if results.table("qc_fc").empty:
        yield Caution("There is no QC-FC, because head motion is unknown. Name its column with --motion-column.")
    else:
        yield _qc_fc_figure(results.table("qc_fc"), results.table("qc_distance"))


def _histograms(people: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the outline of a histogram for each known measure and each strategy. The strategies share their bins."""
    for measure in _MEASURE_NAMES:
        if measure not in people or people[measure].isna().all():
            continue
        bin_edges = np.histogram_bin_edges(people[measure].dropna(), _N_BINS)
        # An outline has two corners for each bin, one at either edge.
        corners = bin_edges.repeat(2)[1:-1]
        for strategy, values in people.groupby("strategy", sort=False)[measure]:
            counts, _ = np.histogram(values.dropna(), bin_edges)
            yield pd.DataFrame({"measure": measure, "strategy": strategy, "value": corners, "people": counts.repeat(2)})


def _distributions_figure(histograms: pd.DataFrame) -> Figure:
    plots = []
    for measure, rows in histograms.groupby("measure", sort=False):
        plots.append(_lines_by_strategy(rows, "value", "people", _MEASURE_NAMES[measure], "people"))
    caption = (
        f"The cohort's distributions. A connectome is outlying when its likeness is {OUTLYING_Z} robust SDs under "
        "the median; qc_people.tsv marks it."
    )
    return Figure("qc_distributions", svg.draw(*plots, columns=2), caption, histograms)


def _qc_fc_figure(distribution: pd.DataFrame, by_distance: pd.DataFrame) -> Figure:
    largest_r = distribution["r"][distribution["share"] > 0].abs().max()
    shown = distribution[distribution["r"].abs() <= largest_r + _QC_FC_MARGIN]
    distribution_plot = _lines_by_strategy(shown, "r", "share", "QC-FC (r)", "share of edges")
    distribution_plot.rule(x=0)
    plots = [distribution_plot]

    caption = "Edges that are free of motion centre on 0."
    if by_distance.empty:
        caption += " Its dependence on distance needs the regions' positions: give --atlas-file."
    else:
        distance_plot = _lines_by_strategy(by_distance, "distance", "r", "distance between regions (mm)", "mean QC-FC")
        distance_plot.rule(y=0)
        plots.append(distance_plot)
        caption += " Motion tends to raise short edges more than long ones."
    return Figure("qc_fc", svg.draw(*plots, columns=2), caption, pd.concat([distribution, by_distance]))


def _lines_by_strategy(table: pd.DataFrame, x: str, y: str, xlabel: str, ylabel: str) -> svg.Plot:
    """Plot the column `y` against the column `x`. A single strategy needs no legend."""
    plot = svg.Plot(svg.span(table[x]), svg.span(table[y], 0), xlabel, ylabel, width=340, height=170)
    has_legend = table["strategy"].nunique() > 1
    colours = cycle(svg.COLOURS)
    for strategy, rows in table.groupby("strategy", sort=False):
        plot.line(rows[x], rows[y], next(colours), strategy if has_legend else "")
    return plot
