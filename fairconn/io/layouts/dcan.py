"""ABCD-BIDS: the DCAN pipeline's own tree, and the flat released collection."""

import re
from dataclasses import replace
from pathlib import Path

from fairconn.io.entities import parse_name
from fairconn.io.layouts.base import Image, Layout, Scan, bids_participants, existing, func_folders
from fairconn.io.layouts.hcp import GRAYORDINATES, VOLUME, results_scan

_RUN_FOLDER = re.compile(r"(?:ses-[^_]+_)?task-(?P<task>[A-Za-z]+)(?:_run-)?(?P<run>\d+)")
# The pipeline's word for the tissue that each signal comes from.
_TISSUES = {"white_matter": "wm", "csf": "vent"}
_RUN_ENDING = "_bold_timeseries.dtseries.nii"
_DENOISED_ENDING = "_bold_desc-filtered_timeseries.dtseries.nii"
# In order of preference. The filtered tables have had breathing notched out.
_MOTION_ENDINGS = (
    "_motion.tsv",
    "_desc-includingFD_motion.tsv",
    "_desc-filtered_motion.tsv",
    "_desc-filteredincludingFD_motion.tsv",
)


def _find_scans(root: Path, participant: str) -> list[Scan]:
    folder = root / f"sub-{participant}"
    return _pipeline_scans(folder, participant) or _released_scans(folder, participant)


def _pipeline_scans(folder: Path, participant: str) -> list[Scan]:
    """Find the scans in the pipeline's own tree, which has HCP's layout inside each session."""
    scans = []
    for session in sorted(folder.glob("ses-*/")):
        mni_folder = session / "files" / "MNINonLinear"
        for run_folder in sorted(mni_folder.glob("Results/*/")):
            match = _RUN_FOLDER.fullmatch(run_folder.name)
            if not match:
                continue
            entities = {
                "sub": participant,
                "ses": session.name.removeprefix("ses-"),
                "task": match["task"],
                "run": match["run"],
            }
            scan = results_scan(run_folder, entities, _tissue_masks(mni_folder))
            # The pipeline has one variant, so a preset's choice among HCP's does not apply.
            images = [replace(image, variant="", registration="") for image in scan.images]
            scans.append(replace(scan, images=images))
    return scans


def _tissue_masks(mni_folder: Path) -> dict[str, Path]:
    masks = {}
    for signal, tissue in _TISSUES.items():
        for path in mni_folder.glob(f"{tissue}_2mm_*_mask_eroded.nii.gz"):
            masks[signal] = path
    return masks


def _released_scans(folder: Path, participant: str) -> list[Scan]:
    """Find the scans in the released collection, where a run has a CIFTI file, motion and perhaps a volume."""
    scans = []
    denoised: list[Path] = []
    for func in func_folders(folder):
        denoised.extend(func.glob(f"*{_DENOISED_ENDING}"))
        for path in sorted(func.glob(f"*{_RUN_ENDING}")):
            stem = path.name.removesuffix(_RUN_ENDING)
            name = parse_name(f"{stem}_bold.nii")  # the file's own name has two suffixes, which is not BIDS
            if name is None:
                continue
            images = [Image((path,), GRAYORDINATES)]
            for volume in existing(func / f"{stem}_space-MNI_bold.nii.gz"):
                wmparc = min(func.parent.glob("anat/*_space-MNI_desc-wmparc_dseg.nii.gz"), default=None)
                images.append(Image((volume,), VOLUME, aseg=wmparc))
            motion_tables = existing(*(func / f"{stem}{ending}" for ending in _MOTION_ENDINGS))
            scans.append(Scan(name.entities, images, motion_tables[:1]))

    if denoised and not scans:
        problem = f"{denoised[0].name} is already denoised and concatenated. Download the per-run *{_RUN_ENDING} files."
        return [Scan({"sub": participant}, images=[], confounds=[], problem=problem)]
    return scans


DCAN = Layout(participants=bids_participants, scans=_find_scans)
