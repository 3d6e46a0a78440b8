"""HCP Young Adult and Lifespan: `<id>/MNINonLinear/Results/rfMRI_REST1_LR/` and its like."""

import glob
import re
from collections.abc import Mapping
from pathlib import Path

from fairconn.io.layouts.base import Image, Layout, Scan, existing, first_existing

# The entities of a CIFTI file with HCP's standard grayordinates.
GRAYORDINATES = {"space": "fsLR", "den": "91k"}
VOLUME = {"space": "MNI152NLin6Asym"}
# Folders of concatenated runs have no phase direction, so they do not match.
_RUN_FOLDER = re.compile(r"[rt]fMRI_(?P<task>[A-Za-z]+)(?P<run>\d*)(?:_(?P<acq>7T))?_(?P<dir>LR|RL|AP|PA)")
# The Lifespan studies have a folder for each visit, such as HCA6002236_V1_MR.
_VISIT_FOLDER = re.compile(r"(?P<sub>[A-Za-z0-9]+)(?:_(?P<ses>[A-Za-z0-9]+))?_MR")
# The cleaning that each ending of a name stands for. ICA-FIX on several runs at once has `hp0`.
_VARIANTS = {
    "": "minimal",
    "_hp2000_clean": "fix",
    "_hp0_clean": "fix",
    "_hp2000_clean_rclean_tclean": "2025",
    "_hp0_clean_rclean_tclean": "2025",
}
# What each registration of the surfaces adds to a name.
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
    for variant_ending, variant in _VARIANTS.items():
        for registration, registration_ending in _REGISTRATIONS.items():
            cifti = folder / f"{folder.name}_Atlas{registration_ending}{variant_ending}.dtseries.nii"
            if cifti.exists():
                images.append(Image((cifti,), GRAYORDINATES, variant=variant, registration=registration))
        volume = folder / f"{folder.name}{variant_ending}.nii.gz"
        if volume.exists():
            images.append(Image((volume,), VOLUME, mask=mask, aseg=aseg, tissue_masks=tissue_masks, variant=variant))

    motion = existing(folder / "Movement_Regressors.txt", folder / "Movement_RelativeRMS.txt")
    problem = "" if images else f"{folder} holds no BOLD series under one of HCP's names. Add it."
    return Scan(entities, images, motion, problem)


def _visit_entities(folder_name: str) -> dict[str, str]:
    match = _VISIT_FOLDER.fullmatch(folder_name)
    return _entities_in(match) if match else {"sub": folder_name}


def _entities_in(match: re.Match[str]) -> dict[str, str]:
    return {key: label for key, label in match.groupdict().items() if label}


def _list_participants(root: Path) -> list[str]:
    return [_visit_entities(folder.parent.name)["sub"] for folder in root.glob("*/MNINonLinear/")]


def _find_scans(root: Path, participant: str) -> list[Scan]:
    if "_" in participant and (root / participant / "MNINonLinear").is_dir():
        problem = (
            f"{participant} cannot be a BIDS label, which has no underscore. For a folder such as HCA6002236_V1_MR, "
            "give --participant-label HCA6002236 --session-label V1. Otherwise rename the folder."
        )
        return [Scan({"sub": participant}, images=[], confounds=[], problem=problem)]

    visits = [root / participant]
    # Looking for a visit's folder lists everybody's, so it is done only where there is no other.
    if not existing(root / participant, root / f"sub-{participant}"):
        visits = sorted(root.glob(f"{glob.escape(participant)}_*MR/"))
    scans = []
    for visit in visits:
        visit_entities = _visit_entities(visit.name)
        for folder in sorted(visit.glob("MNINonLinear/Results/*/")):
            match = _RUN_FOLDER.fullmatch(folder.name)
            if match and visit_entities["sub"] == participant:
                entities = visit_entities | _entities_in(match)
                entities["task"] = entities["task"].replace("REST", "rest")
                scans.append(results_scan(folder, entities, tissue_masks={}))
    return scans


HCP = Layout(participants=_list_participants, scans=_find_scans)
