"""HCP Young Adult: `<id>/MNINonLinear/Results/rfMRI_REST1_LR/` and its like."""

import re
from collections.abc import Mapping
from pathlib import Path

from fairconn.io.layouts.base import Image, Layout, Scan, existing, first_existing

# The entities of a CIFTI file with HCP's standard grayordinates.
GRAYORDINATES = {"space": "fsLR", "den": "91k"}
_VOLUME = {"space": "MNI152NLin6Asym"}
# Folders of concatenated runs have no phase direction, so they do not match.
_RUN_FOLDER = re.compile(r"[rt]fMRI_(?P<task>[A-Za-z]+)(?P<run>\d*)(?:_(?P<acq>7T))?_(?P<dir>LR|RL|AP|PA)")
# What each variant of cleaning, and each registration of the surfaces, adds to a file's name.
_VARIANTS = {"minimal": "", "fix": "_hp2000_clean", "2025": "_hp2000_clean_rclean_tclean"}
_REGISTRATIONS = {"MSMAll": "_MSMAll", "MSMSulc": ""}


def results_scan(folder: Path, entities: Mapping[str, str], tissue_masks: Mapping[str, Path]) -> Scan:
    """Find the images and the motion files of one run that the HCP pipelines wrote.

    Parameters
    ----------
    folder : Path
        The run's folder, under `MNINonLinear/Results`.
    entities : mapping of str to str
        The BIDS entities that name the scan.
    tissue_masks : mapping of str to Path
        The masks for "white_matter" and "csf", where the pipeline made any.
    """
    mni_folder = folder.parent.parent
    mask = first_existing(folder / "brainmask_fs.2.nii.gz", folder / "brainmask_fs.2.0.nii.gz")
    aseg = first_existing(mni_folder / "ROIs" / "wmparc.2.nii.gz")

    images = []
    for variant, variant_ending in _VARIANTS.items():
        for registration, registration_ending in _REGISTRATIONS.items():
            cifti = folder / f"{folder.name}_Atlas{registration_ending}{variant_ending}.dtseries.nii"
            if cifti.exists():
                images.append(Image((cifti,), GRAYORDINATES, variant=variant, registration=registration))
        volume = folder / f"{folder.name}{variant_ending}.nii.gz"
        if volume.exists():
            images.append(Image((volume,), _VOLUME, mask=mask, aseg=aseg, tissue_masks=tissue_masks, variant=variant))

    motion = existing(folder / "Movement_Regressors.txt", folder / "Movement_RelativeRMS.txt")
    problem = "" if images else f"{folder} holds no BOLD series. Download it again."
    return Scan(entities, images, motion, problem)


def _list_participants(root: Path) -> list[str]:
    return [folder.parent.name for folder in root.glob("*/MNINonLinear/")]


def _find_scans(root: Path, participant: str) -> list[Scan]:
    results = root / participant / "MNINonLinear" / "Results"
    scans = []
    for folder in sorted(results.glob("*/")):
        match = _RUN_FOLDER.fullmatch(folder.name)
        if not match:
            continue
        entities = {key: label for key, label in match.groupdict().items() if label}
        entities["sub"] = participant
        entities["task"] = entities["task"].replace("REST", "rest")
        scans.append(results_scan(folder, entities, tissue_masks={}))
    return scans


HCP = Layout(participants=_list_participants, scans=_find_scans)
