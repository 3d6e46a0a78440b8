"""A participant's report, drawn from their folder in OUTPUT alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fairconn.atlases.networks import network_order
from fairconn.io.provenance import read_manifests
from fairconn.reports import svg
from fairconn.reports.methods import describe_recipe, references
from fairconn.reports.page import Block, Bullets, Caution, Figure, Picker, Table, write_page

_RUN_COLUMNS = {
    **{
        "name": "run",
        "included": "kept",
        "reason": "why not",
        "mean_fd": "mean FD (mm)",
        "mean_dvars": "mean DVARS",
    },
    **{"frames": "frames", "frames_kept": "frames kept", "degrees_of_freedom": "degrees of freedom"},
    "parcels_missing": "parcels missing",
}


@dataclass(frozen=True)
class _Participant:
    folder: Path
    runs: list[dict[str, Any]]
    means: list[dict[str, Any]]
    settings: dict[str, dict[str, Any]]
    skipped: list[str]


def write_participant_report(folder: Path) -> Path:
    manifests = read_manifests(folder)
    participant = _Participant(
        folder,
        list({run["name"]: run for manifest in manifests for run in manifest["runs"]}.values()),
        list({mean["name"]: mean for manifest in manifests for mean in manifest["means"]}.values()),
        {name: settings for manifest in manifests for name, settings in manifest["settings"].items()},
        manifests[-1]["skipped"],
    )
    path = folder.with_name(f"{folder.name}.html")
    write_page(
        path,
        folder.name,
        {"Verdict": _verdict, "Runs": _runs, "Methods": _methods},
        participant,
        folder / "figures",
    )
    return path


def _verdict(participant: _Participant) -> Iterator[Block]:
    yield Bullets([
        f"{mean['name']}: "
        + (
            f"included, with {mean['seconds_kept']:.0f} s from {mean['runs_kept']} of {mean['runs']} runs."
            if mean["included"]
            else f"excluded, because {mean['reason']}."
        )
        for mean in participant.means
    ])  # fmt: skip
    yield Table({title: [run[name] for run in participant.runs] for name, title in _RUN_COLUMNS.items()})
    yield from map(
        Caution,
        dict.fromkeys([*participant.skipped, *(note for run in participant.runs for note in run["notes"])]),
    )


def _runs(participant: _Participant) -> Iterator[Block]:
    yield Picker("Run", {run["name"]: list(_run(participant, run)) for run in participant.runs})


def _run(participant: _Participant, run: dict[str, Any]) -> Iterator[Block]:
    data = dict(np.load(participant.folder / "figures" / f"{run['name']}_plotted.npz"))
    settings = participant.settings[run["strategy"]]
    if not run["included"]:
        yield Caution(f"This run is excluded: {run['reason']}.")
    frames = np.arange(len(data["keep"]))
    limits, censored = (-0.5, len(frames) - 0.5), frames[~data["keep"]]
    panels = []
    for trace, label, limit in (
        ("fd", "FD (mm)", settings["fd_thresh"]),
        ("dvars", "DVARS", settings["dvars_thresh"]),
    ):
        if np.isnan(data[trace]).all():
            continue
        top = svg.span(data[trace], limit)[1]
        panels.append(plot := svg.Plot(limits, (0, top), ylabel=label, width=760, height=90))
        plot.segments(censored, 0, censored, top, svg.ORANGE, "censored" * (len(panels) == 1), 760 / len(frames) + 0.1)
        plot.line(frames, data[trace])
        if limit:
            plot.rule(y=limit)
    for carpet in (name for name in ("before", "after") if name in data):
        last = carpet == "after" or "after" not in data
        panels.append(plot := svg.Plot(limits, [""], "frame" * last, f"parcels {carpet}", width=760, height=140))
        plot.image(data[carpet].astype(float), (-2.5, 2.5), svg.DIVERGING, "z")
    caption = "Motion, DVARS and their limits; parcel series before and after denoising. Grey is censored or missing."
    yield Figure(f"{run['name']}_frames", svg.draw(*panels), caption)

    order, labels = network_order(data["names"].tolist())
    panels = [plot := svg.Plot([""] * len(order), (0, 1.05), ylabel="coverage", width=440, height=70)]
    plot.points(np.arange(len(order)), data["coverage"][order], size=4)
    plot.rule(y=settings["min_coverage"])
    if "matrix" in data:
        panels.append(plot := svg.Plot(labels, labels, width=440, height=440))
        plot.image(data["matrix"][np.ix_(order, order)].astype(float), (-0.8, 0.8), label="r")
    caption = (
        f"Coverage and connectivity of the {len(order)} parcels of {data['atlas']}, by network. "
        f"{run['parcels_missing']} are under the dashed limit, and n/a."
    )
    yield Figure(f"{run['name']}_parcels", svg.draw(*panels), caption)


def _methods(participant: _Participant) -> Iterator[Block]:
    paragraphs = [describe_recipe(settings) for settings in participant.settings.values()]
    yield from paragraphs
    yield Bullets(references(paragraphs))
