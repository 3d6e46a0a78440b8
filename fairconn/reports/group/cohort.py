"""The cohort's QC."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd

from fairconn.connectome.quality import OUTLYING_Z
from fairconn.reports import svg
from fairconn.reports.group.results import Results
from fairconn.reports.page import Block, Caution, Figure, Table

_MEASURES = {
    "mean_fd": "mean FD (mm)",
    "seconds_kept": "seconds kept",
    "degrees_of_freedom": "degrees of freedom",
    "likeness": "r with the mean connectome",
}


def _lines(table: pd.DataFrame, x: str, y: str, xlabel: str, ylabel: str) -> svg.Plot:
    plot = svg.Plot(svg.span(table[x]), svg.span(table[y], 0), xlabel, ylabel, width=340, height=170)
    for (strategy, rows), colour in zip(table.groupby("strategy", sort=False), cycle(svg.COLOURS), strict=False):
        plot.line(rows[x], rows[y], colour, strategy * (table["strategy"].nunique() > 1))
    return plot


def section(results: Results) -> Iterator[Block]:
    if not results.quality:
        return
    yield Table(
        results.table("qc_strategies").dropna(axis=1, how="all"),
        "The denoising strategies side by side. QC-FC is an edge's correlation with mean FD.",
    )
    reasons = [(strategy, *pair) for strategy, counts in results.quality.exclusions.items() for pair in counts.items()]
    if reasons:
        yield Table(
            pd.DataFrame(reasons, columns=["strategy", "excluded because", "people"]),
            "qc_people.tsv names them.",
        )
    people, histograms = results.table("qc_people"), []
    for measure in (name for name in _MEASURES if name in people and people[name].notna().any()):
        edges = np.histogram_bin_edges(people[measure].dropna(), 24)
        for strategy, values in people.groupby("strategy", sort=False)[measure]:
            counts = np.histogram(values.dropna(), edges)[0].repeat(2)
            histograms.append(
                pd.DataFrame(
                    {
                        "measure": measure,
                        "strategy": strategy,
                        "value": edges.repeat(2)[1:-1],
                        "people": counts,
                    }
                )
            )
    if histograms:
        table = pd.concat(histograms)
        plots = [
            _lines(rows, "value", "people", _MEASURES[name], "people")
            for name, rows in table.groupby("measure", sort=False)
        ]
        caption = (
            f"The cohort's distributions. A connectome is outlying when its likeness is {OUTLYING_Z} robust SDs under "
            "the median; qc_people.tsv marks it."
        )
        yield Figure("qc_distributions", svg.draw(*plots, columns=2), caption, table)
    if (spread := results.table("qc_fc")).empty:
        yield Caution("There is no QC-FC, because head motion is unknown. Name its column with --motion-column.")
        return
    plots = [
        _lines(
            spread[spread["r"].abs() <= spread["r"][spread["share"] > 0].abs().max() + 0.05],
            "r",
            "share",
            "QC-FC (r)",
            "share of edges",
        )
    ]
    plots[0].rule(x=0)
    caption = "Edges that are free of motion centre on 0."
    if len(distance := results.table("qc_distance")):
        plots.append(_lines(distance, "distance", "r", "distance between regions (mm)", "mean QC-FC"))
        plots[1].rule(y=0)
        caption += " Motion tends to raise short edges more than long ones."
    else:
        caption += " Its dependence on distance needs the regions' positions: give --atlas-file."
    yield Figure("qc_fc", svg.draw(*plots, columns=2), caption, pd.concat([spread, distance]))
