"""ABCD-BIDS: the DCAN pipeline's own tree, and the flat released collection."""

import re
from dataclasses import replace
from pathlib import Path

from fairconn.io.entities import parse_name
from fairconn.io.layouts.base import Image, Layout, Scan, bids_participants, existing, func_folders
from fairconn.io.layouts.hcp import results_scan

_RUN = re.compile(r"(?:ses-[^_]+_)?task-(?P<task>[A-Za-z]+)(?:_run-)?(?P<run>\d+)")
_SERIES = "_bold_timeseries.dtseries.nii"


def _scans(root: Path, participant: str) -> list[Scan]:
    folder = root / f"sub-{participant}"
    return _pipeline_scans(folder, participant) or _released_scans(folder, participant)


def _pipeline_scans(folder: Path, participant: str) -> list[Scan]:
    scans = []
    for run in sorted(folder.glob("ses-*/files/MNINonLinear/Results/*/")):
        if match := _RUN.fullmatch(run.name):
            entities = {
                "sub": participant,
                "ses": run.parents[3].name.removeprefix("ses-"),
                **match.groupdict(),
            }
            masks = {
                signal: path
                for signal, tissue in (("white_matter", "wm"), ("csf", "vent"))
                for path in run.parents[1].glob(f"{tissue}_2mm_*_mask_eroded.nii.gz")
            }
            scan = results_scan(run, entities, masks)
            # The pipeline has one variant, so a preset's choice among HCP's does not apply.
            scans.append(replace(scan, images=[replace(i, variant="", registration="") for i in scan.images]))
    return scans


def _released_scans(folder: Path, participant: str) -> list[Scan]:
    scans, cleaned = [], list[Path]()
    for func in func_folders(folder):
        cleaned += func.glob("*_bold_desc-filtered_timeseries.dtseries.nii")
        for path in sorted(func.glob(f"*{_SERIES}")):
            stem = path.name.removesuffix(_SERIES)
            motion = existing(func / f"{stem}_motion.tsv", func / f"{stem}_desc-includingFD_motion.tsv")
            if name := parse_name(f"{stem}_bold.nii"):
                scans.append(Scan(name.entities, [Image((path,), {"space": "fsLR", "den": "91k"})], motion[:1]))
    if cleaned and not scans:
        problem = f"{cleaned[0].name} is already denoised and concatenated. Download the per-run *{_SERIES} files."
        return [Scan({"sub": participant}, [], [], problem)]
    return scans


DCAN = Layout(bids_participants, _scans)
