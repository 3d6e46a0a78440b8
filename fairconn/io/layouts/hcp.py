"""HCP Young Adult: `<id>/MNINonLinear/Results/rfMRI_REST1_LR/` and its like."""

import re
from collections.abc import Mapping
from pathlib import Path

from fairconn.io.layouts.base import Image, Layout, Scan, existing, first_existing

# Folders of concatenated runs have no phase direction, so they do not match.
_RUN = re.compile(r"[rt]fMRI_(?P<task>[A-Za-z]+)(?P<run>\d*)(?:_(?P<acq>7T))?_(?P<dir>LR|RL|AP|PA)")
_CLEANING = {"minimal": "", "fix": "_hp2000_clean", "2025": "_hp2000_clean_rclean_tclean"}
_REGISTRATION = {"MSMAll": "_MSMAll", "MSMSulc": ""}


def results_scan(folder: Path, entities: Mapping[str, str], tissue_masks: Mapping[str, Path]) -> Scan:
    """The scan in one folder that the HCP pipelines wrote."""
    mask = first_existing(folder / "brainmask_fs.2.nii.gz", folder / "brainmask_fs.2.0.nii.gz")
    aseg = first_existing(folder.parents[1] / "ROIs" / "wmparc.2.nii.gz")
    images = []
    for variant, cleaning in _CLEANING.items():
        for registration, aligned in _REGISTRATION.items():
            for path in existing(folder / f"{folder.name}_Atlas{aligned}{cleaning}.dtseries.nii"):
                images.append(
                    Image((path,), {"space": "fsLR", "den": "91k"}, variant=variant, registration=registration)
                )
        for path in existing(folder / f"{folder.name}{cleaning}.nii.gz"):
            images.append(Image((path,), {"space": "MNI152NLin6Asym"}, mask, aseg, tissue_masks, variant))
    motion = existing(folder / "Movement_Regressors.txt", folder / "Movement_RelativeRMS.txt")
    return Scan(entities, images, motion, "" if images else f"{folder} holds no BOLD series. Download it again.")


def _participants(root: Path) -> list[str]:
    return [folder.parent.name for folder in root.glob("*/MNINonLinear/")]


def _scans(root: Path, participant: str) -> list[Scan]:
    scans = []
    for folder in sorted((root / participant / "MNINonLinear" / "Results").glob("*/")):
        if match := _RUN.fullmatch(folder.name):
            entities = {key: label for key, label in match.groupdict().items() if label}
            task = entities["task"].replace("REST", "rest")
            scans.append(results_scan(folder, entities | {"sub": participant, "task": task}, {}))
    return scans


HCP = Layout(_participants, _scans)
