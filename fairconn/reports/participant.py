"""A participant's report, drawn from their folder in OUTPUT alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fairconn.atlases.networks import network_order
from fairconn.connectome.censoring import dvars_limit
from fairconn.io.provenance import MeanQuality, RunQuality, list_manifests, read_manifest
from fairconn.reports import svg
from fairconn.reports.methods import describe_recipe, references
from fairconn.reports.page import Block, Bullets, Caution, Figure, Picker, Table, write_page

Arrays = Mapping[str, np.ndarray]

_RUN_HEADINGS = {
    "name": "run",
    "included": "kept",
    "reason": "why not",
    "mean_fd": "mean FD (mm)",
    "mean_dvars": "mean DVARS",
    "frames": "frames",
    "frames_kept": "frames kept",
    "degrees_of_freedom": "degrees of freedom",
    "parcels_missing": "parcels missing",
}
_FRAMES_WIDTH = 760
_MATRIX_WIDTH = 440


@dataclass(frozen=True)
class _Participant:
    """What a participant's manifests say. `settings` are listed under each recipe's name."""

    folder: Path
    runs: list[RunQuality]
    means: list[MeanQuality]
    settings: dict[str, dict[str, Any]]
    skipped: list[str]


def report_path(folder: Path) -> Path:
    """Give the path of the page that goes with a participant's folder."""
    return folder.with_name(f"{folder.name}.html")


def figure_files(folder: Path) -> list[Path]:
    """List the figures that were saved with a participant's page."""
    return sorted([*folder.glob("figures/sub-*_frames*.svg"), *folder.glob("figures/sub-*_parcels*.svg")])


def write_participant_report(folder: Path) -> Path:
    """Draw the page and the figures of all the results in a participant's folder.

    Raises
    ------
    ReportError
        If a section could not be drawn. The rest of the page is written first.
    """
    path = report_path(folder)
    sections = {"Verdict": _verdict, "Runs": _runs, "Methods": _methods}
    write_page(path, folder.name, sections, _read_participant(folder), folder / "figures")
    return path


def _read_participant(folder: Path) -> _Participant:
    # Manifests of format 1 may list one run or mean several times.
    runs = {}
    means = {}
    settings: dict[str, dict[str, Any]] = {}
    skipped = []
    for manifest in map(read_manifest, list_manifests(folder)):
        runs.update({run.name: run for run in manifest.runs})
        means.update({mean.name: mean for mean in manifest.means})
        settings.update(manifest.origin.settings)
        skipped += manifest.skipped
    return _Participant(folder, list(runs.values()), list(means.values()), settings, skipped)


def _verdict(participant: _Participant) -> Iterator[Block]:
    yield Bullets([_describe_mean(mean) for mean in participant.means])
    yield Table({heading: [getattr(run, name) for run in participant.runs] for name, heading in _RUN_HEADINGS.items()})
    notes = [note for run in participant.runs for note in run.notes]
    for text in dict.fromkeys([*participant.skipped, *notes]):
        yield Caution(text)


def _describe_mean(mean: MeanQuality) -> str:
    if mean.included:
        return f"{mean.name}: included, with {mean.seconds_kept:.0f} s from {mean.runs_kept} of {mean.runs} runs."
    return f"{mean.name}: excluded, because {mean.reason}."


def _runs(participant: _Participant) -> Iterator[Block]:
    yield Picker("Run", {run.name: list(_run(participant, run)) for run in participant.runs})


def _run(participant: _Participant, run: RunQuality) -> Iterator[Block]:
    if not run.included:
        yield Caution(f"This run is excluded: {run.reason}.")
    path = participant.folder / "figures" / f"{run.name}_plotted.npz"
    if not path.exists():
        yield Caution(f"{path.name} was deleted, so this run has no figures. Process the run again to restore them.")
        return
    with np.load(path) as stored:
        arrays = dict(stored)
    settings = participant.settings[run.strategy]
    yield _frames_figure(run, arrays, settings)
    yield _parcels_figure(run, arrays, settings["min_coverage"])


def _frames_figure(run: RunQuality, arrays: Arrays, settings: Mapping[str, Any]) -> Figure:
    keep = arrays["keep"]
    panels: list[svg.Plot] = []
    limits = {"fd": settings["fd_thresh"], "dvars": dvars_limit(arrays["dvars"], settings["dvars_thresh"])}
    for name, label in (("fd", "FD (mm)"), ("dvars", "DVARS")):
        if not np.isnan(arrays[name]).all():
            legend = "" if panels else "censored"
            panels.append(_trace_panel(arrays[name], keep, label, limits[name], legend))

    carpets = [name for name in ("before", "after") if name in arrays]
    for name in carpets:
        xlabel = "frame" if name == carpets[-1] else ""
        plot = svg.Plot(_frame_limits(keep), [""], xlabel, f"parcels {name}", width=_FRAMES_WIDTH, height=140)
        plot.image(arrays[name].astype(float), (-2.5, 2.5), svg.DIVERGING, "z")
        panels.append(plot)
    caption = "Motion, DVARS and their limits; parcel series before and after denoising. Grey is censored or missing."
    return Figure(f"{run.name}_frames", svg.draw(*panels), caption)


def _frame_limits(keep: np.ndarray) -> tuple[float, float]:
    return (-0.5, len(keep) - 0.5)


def _trace_panel(trace: np.ndarray, keep: np.ndarray, label: str, threshold: float, legend: str) -> svg.Plot:
    """Plot a measure of each frame over the censored stretches, with its threshold."""
    frames = np.arange(len(keep))
    censored = frames[~keep]
    _, top = svg.span(trace, threshold)
    frame_width = _FRAMES_WIDTH / len(frames) + 0.1  # neighbours overlap, so that no seam shows

    plot = svg.Plot(_frame_limits(keep), (0, top), ylabel=label, width=_FRAMES_WIDTH, height=90)
    plot.segments(censored, 0, censored, top, svg.ORANGE, legend, frame_width)
    plot.line(frames, trace)
    if threshold:
        plot.rule(y=threshold)
    return plot


def _parcels_figure(run: RunQuality, arrays: Arrays, min_coverage: float) -> Figure:
    order, labels = network_order(arrays["names"].tolist())
    coverage = svg.Plot([""] * len(order), (0, 1.05), ylabel="coverage", width=_MATRIX_WIDTH, height=70)
    coverage.points(np.arange(len(order)), arrays["coverage"][order], size=4)
    coverage.rule(y=min_coverage)
    panels = [coverage]
    if "matrix" in arrays:
        matrix = svg.Plot(labels, labels, width=_MATRIX_WIDTH, height=_MATRIX_WIDTH)
        matrix.image(arrays["matrix"][np.ix_(order, order)].astype(float), (-0.8, 0.8), label="r")
        panels.append(matrix)
    caption = (
        f"Coverage and connectivity of the {len(order)} parcels of {arrays['atlas']}, by network. "
        f"{run.parcels_missing} are under the dashed limit, and n/a."
    )
    return Figure(f"{run.name}_parcels", svg.draw(*panels), caption)


def _methods(participant: _Participant) -> Iterator[Block]:
    paragraphs = [describe_recipe(settings) for settings in participant.settings.values()]
    yield from paragraphs
    yield Bullets(references(paragraphs))
