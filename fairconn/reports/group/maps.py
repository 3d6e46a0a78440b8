"""Region-wise accuracy and Haufe patterns, on the brain where the atlas has a geometry."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fairconn.atlases.geometry import OUTSIDE
from fairconn.atlases.networks import network_order
from fairconn.reports import svg
from fairconn.reports.group.results import Results
from fairconn.reports.page import Block, Figure, Picker, Table

_MOST_PROFILE_MARKS = 30_000
_VIEWS = "Left lateral, left medial, right medial and right lateral views, and axial slices with left on the left."


def region_map(results: Results, values: np.ndarray, label: str) -> svg.Plot:
    """A value for each region, painted on the brain or else as bars."""
    limit, brain = float(np.nanmax(np.abs(values), initial=0)) or 1.0, results.brain
    if brain is None:
        order, names = network_order(results.prediction.regions)
        plot = svg.Plot(names, svg.span(values, 0), "regions" * (not any(names)), label, width=760, height=160)
        plot.segments(np.arange(len(order)), 0, np.arange(len(order)), values[order], width=max(600 / len(order), 0.6))
        return plot
    scale = min(760 / brain.shape[1], 420 / len(brain))
    plot = svg.Plot([""], [""], width=round(brain.shape[1] * scale), height=round(len(brain) * scale))
    plot.image(np.append(np.nan, values)[brain.clip(0)], (-limit, limit), label=label, blank=brain == OUTSIDE)
    return plot


def network_matrix(rows: pd.DataFrame, title: str = "", limit: float | None = None, size: int = 300) -> svg.Plot:
    names = list(dict.fromkeys([*rows["network_1"], *rows["network_2"]]))
    first, second = (pd.Index(names).get_indexer(rows[side]) for side in ("network_1", "network_2"))
    matrix = np.full((len(names),) * 2, np.nan)
    matrix[first, second] = matrix[second, first] = rows["haufe"]
    limit = limit or float(rows["haufe"].abs().max()) or 1.0
    plot = svg.Plot(names, names, title=title, width=size, height=size)
    plot.image(matrix, (-limit, limit), label="Haufe")
    return plot


def regions(results: Results) -> Iterator[Block]:
    if (table := results.table("regions")).empty:
        return
    yield (
        "Each region's edges predict on their own. Regions share edges and global signal, so accuracy is not a "
        "region's unique part."
    )
    whole, views = results.table("accuracy").set_index("target")["r"], _VIEWS * (results.brain is not None)
    maps: dict[str, Sequence[Block]] = {}
    for target in results.targets:
        rows = table[table["target"] == target]
        caption = f"Accuracy of {target} from each region; the whole brain reaches r = {whole[target]:.2f}. {views}"
        figure = Figure(f"map_{target}", svg.draw(region_map(results, rows["r"].to_numpy(), "r")), caption, rows)
        maps[target] = [
            figure,
            Table(
                rows.nlargest(5, "r")[["region", "r", "p", "q", "p_fwe", "inv_nrmsd"]],
                "The five best regions.",
            ),
        ]
    yield Picker("Target", maps)
    yield Picker("Region", dict(_profiles(results, table, whole[results.targets].to_numpy())))
    if len(summaries := results.table("map_summaries")):
        yield Table(summaries[:400], "Descriptions of the maps. Symmetry is the correlation between mirrored parcels.")


def _profiles(results: Results, table: pd.DataFrame, whole: np.ndarray) -> Iterator[tuple[str, list[Block]]]:
    names, targets = results.prediction.regions, results.targets
    r, q = (
        table.pivot(index="region", columns="target", values=name).loc[names, targets].to_numpy() for name in ("r", "q")
    )
    best = np.sort(np.argsort(-np.nan_to_num(r).max(axis=1), kind="stable")[: _MOST_PROFILE_MARKS // len(targets)])
    limits, at = svg.span(r, whole, 0), np.arange(len(targets))
    for region in best.tolist():
        plot = svg.Plot(limits, targets, "r", title=names[region], width=420)
        plot.rule(x=0)
        plot.segments(0, at, np.where(q[region] <= 0.05, r[region], np.nan), at, svg.BLUE, "region, q <= 0.05", 12)
        plot.segments(0, at, np.where(q[region] <= 0.05, np.nan, r[region]), at, svg.SKY, "region, other", 12)
        plot.points(whole, at, svg.INK, "whole brain", 7)
        caption = "This region's psychometric profile beside the whole brain's. The numbers are in regions.tsv."
        yield names[region], [Figure(f"profile_{names[region]}", svg.draw(plot), caption)]


def patterns(results: Results) -> Iterator[Block]:
    if (by_region := results.table("region_patterns")).empty:
        return
    yield (
        "A Haufe pattern is how much an edge changes with each unit of the predicted score. Unlike the weights, it "
        "can be read as association. It means little for a target that is not predictable."
    )
    by_network, figures = results.table("network_patterns"), {}
    for target in results.targets:
        rows = by_region[by_region["target"] == target]
        caption = f"Mean pattern of each region's edges. {_VIEWS * (results.brain is not None)}"
        figures[target] = [
            Figure(
                f"pattern_{target}",
                svg.draw(region_map(results, rows["haufe"].to_numpy(), "Haufe")),
                caption,
                rows,
            )
        ]
        if len(by_network):
            rows = by_network[by_network["target"] == target]
            figures[target].append(
                Figure(
                    f"networks_{target}",
                    svg.draw(network_matrix(rows)),
                    "Mean pattern within and between networks.",
                    rows,
                )
            )
    yield Picker("Target", figures)
