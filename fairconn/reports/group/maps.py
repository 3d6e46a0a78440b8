"""Region-wise accuracy and Haufe patterns, on the brain where the atlas has a geometry."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairconn.atlases.geometry import OUTSIDE
from fairconn.atlases.networks import network_order
from fairconn.models.inference import ALPHA
from fairconn.reports import svg
from fairconn.reports.group.results import Results
from fairconn.reports.page import Block, Figure, Picker, Table

# Past these, a page would be too heavy to open. The tables hold everything.
_MOST_PROFILE_MARKS = 30_000
_MOST_SUMMARY_ROWS = 400

# In pixels.
_MAP_WIDTH = 760
_MAP_HEIGHT = 420
_WIDTH_OF_ALL_BARS = 600
_THINNEST_BAR = 0.6

_BEST_REGION_COLUMNS = ["region", "r", "p", "q", "p_fwe", "inv_nrmsd"]
_VIEWS = "Left lateral, left medial, right medial and right lateral views, and axial slices with left on the left."


def regions_section(results: Results) -> Iterator[Block]:
    """Show how well each region predicts on its own: as a map for each target, and a profile for each region."""
    table = results.table("regions")
    if results.prediction is None or table.empty:
        return
    yield (
        "Each region's edges predict on their own. Regions share edges and global signal, so accuracy is not a "
        "region's unique part."
    )
    regions = results.prediction.regions
    whole_brain_r = results.table("accuracy").set_index("target")["r"]
    maps: dict[str, list[Block]] = {}
    for target in results.targets:
        rows = table[table["target"] == target]
        plot = _region_map(rows["r"].to_numpy(), "r", regions, results.brain)
        caption = (
            f"Accuracy of {target} from each region; the whole brain reaches r = {whole_brain_r[target]:.2f}. "
            f"{_describe_views(results.brain)}"
        )
        maps[target] = [
            Figure(f"map_{target}", svg.draw(plot), caption, rows),
            Table(rows.nlargest(5, "r")[_BEST_REGION_COLUMNS], "The five best regions."),
        ]
    yield Picker("Target", maps)
    yield _profiles(table, regions, results.targets, whole_brain_r[results.targets].to_numpy())

    summaries = results.table("map_summaries")
    if not summaries.empty:
        caption = "Descriptions of the maps. Symmetry is the correlation between mirrored parcels."
        yield Table(summaries.head(_MOST_SUMMARY_ROWS), caption)


def patterns_section(results: Results) -> Iterator[Block]:
    """Show each target's Haufe pattern by region and, where the regions' names give networks, by network."""
    by_region = results.table("region_patterns")
    if results.prediction is None or by_region.empty:
        return
    yield (
        "A Haufe pattern is how much an edge changes with each unit of the predicted score. Unlike the weights, it "
        "can be read as association. It means little for a target that is not predictable."
    )
    by_network = results.table("network_patterns")
    figures = {}
    for target in results.targets:
        rows = by_region[by_region["target"] == target]
        plot = _region_map(rows["haufe"].to_numpy(), "Haufe", results.prediction.regions, results.brain)
        caption = f"Mean pattern of each region's edges. {_describe_views(results.brain)}"
        figures[target] = [Figure(f"pattern_{target}", svg.draw(plot), caption, rows)]
        if not by_network.empty:
            rows = by_network[by_network["target"] == target]
            caption = "Mean pattern within and between networks."
            figures[target].append(Figure(f"networks_{target}", svg.draw(network_matrix(rows)), caption, rows))
    yield Picker("Target", figures)


def network_matrix(rows: pd.DataFrame, title: str = "", limit: float | None = None, size: int = 300) -> svg.Plot:
    """Draw a Haufe pattern as a symmetric matrix of networks.

    Parameters
    ----------
    rows : DataFrame
        One row for each pair of networks, with the columns ``network_1``, ``network_2`` and ``haufe``.
    title : str
        The text above the matrix.
    limit : float, optional
        The absolute value that gets the darkest colours. By default, the largest in `rows`.
    size : int
        The matrix's side, in pixels.
    """
    networks = list(dict.fromkeys([*rows["network_1"], *rows["network_2"]]))
    first = pd.Index(networks).get_indexer(rows["network_1"])
    second = pd.Index(networks).get_indexer(rows["network_2"])
    matrix = np.full((len(networks), len(networks)), np.nan)
    matrix[first, second] = rows["haufe"]
    matrix[second, first] = rows["haufe"]
    limit = limit or float(rows["haufe"].abs().max()) or 1.0
    plot = svg.Plot(networks, networks, title=title, width=size, height=size)
    plot.image(matrix, (-limit, limit), label="Haufe")
    return plot


def _describe_views(brain: np.ndarray | None) -> str:
    return "" if brain is None else _VIEWS


def _region_map(values: np.ndarray, label: str, regions: list[str], brain: np.ndarray | None) -> svg.Plot:
    """Draw a value for each region: painted on the brain, or as bars where there is no picture of the atlas."""
    if brain is None:
        return _region_bars(values, label, regions)
    n_rows, n_columns = brain.shape
    scale = min(_MAP_WIDTH / n_columns, _MAP_HEIGHT / n_rows)
    plot = svg.Plot([""], [""], width=round(n_columns * scale), height=round(n_rows * scale))
    # The picture numbers the regions from 1, so the pixels of no region take the NaN in front.
    pixels = np.append(np.nan, values)[brain.clip(0)]
    limit = float(np.nanmax(np.abs(values), initial=0)) or 1.0
    plot.image(pixels, (-limit, limit), label=label, blank=brain == OUTSIDE)
    return plot


def _region_bars(values: np.ndarray, label: str, regions: list[str]) -> svg.Plot:
    order, tick_labels = network_order(regions)
    xlabel = "" if any(tick_labels) else "regions"
    plot = svg.Plot(tick_labels, svg.span(values, 0), xlabel, label, width=_MAP_WIDTH, height=160)
    positions = np.arange(len(order))
    bar_width = max(_WIDTH_OF_ALL_BARS / len(order), _THINNEST_BAR)
    plot.segments(positions, 0, positions, values[order], width=bar_width)
    return plot


def _profiles(table: pd.DataFrame, regions: list[str], targets: list[str], whole_brain_r: np.ndarray) -> Picker:
    """Draw each region's accuracy for all targets. Where that would be too many marks, the best regions are drawn."""
    r = table.pivot(index="region", columns="target", values="r").loc[regions, targets].to_numpy()
    q = table.pivot(index="region", columns="target", values="q").loc[regions, targets].to_numpy()
    significant_r = np.where(q <= ALPHA, r, np.nan)
    other_r = np.where(q <= ALPHA, np.nan, r)

    best_first = np.argsort(-np.nan_to_num(r).max(axis=1), kind="stable")
    shown = np.sort(best_first[: _MOST_PROFILE_MARKS // len(targets)])

    limits = svg.span(r, whole_brain_r, 0)
    positions = np.arange(len(targets))
    caption = "This region's psychometric profile beside the whole brain's. The numbers are in regions.tsv."
    figures = {}
    for region in shown.tolist():
        name = regions[region]
        plot = svg.Plot(limits, targets, "r", title=name, width=420)
        plot.rule(x=0)
        plot.segments(0, positions, significant_r[region], positions, svg.BLUE, f"region, q <= {ALPHA}", width=12)
        plot.segments(0, positions, other_r[region], positions, svg.SKY, "region, other", width=12)
        plot.points(whole_brain_r, positions, svg.INK, "whole brain", size=7)
        figures[name] = [Figure(f"profile_{name}", svg.draw(plot), caption)]
    return Picker("Region", figures)
