"""Derivatives named as fMRIPrep 1.2 to 25 and Nibabies name them."""

import re
from collections import defaultdict
from pathlib import Path

from fairconn.io.entities import BidsName, parse_name
from fairconn.io.layouts.base import Image, Layout, Scan, bids_participants, func_folders

_GEOMETRY = ("space", "cohort", "res", "den")
_NOT_THE_SCAN = (*_GEOMETRY, "hemi", "desc", "echo")
Named = list[tuple[Path, BidsName]]


def _scans(root: Path, participant: str) -> list[Scan]:
    folder = root / f"sub-{participant}"
    files = [path for func in func_folders(folder) for path in sorted(func.iterdir())]
    by_scan: dict[frozenset[tuple[str, str]], Named] = defaultdict(list)
    for path in files:
        # Before 20.2, GIFTI names had no suffix.
        name = parse_name(re.sub(r"(_hemi-[LR])\.func\.gii$", r"\1_bold.func.gii", path.name))
        if name and "task" in name.entities and not {"from", "label"} & set(name.entities):
            entities = {key: label for key, label in name.entities.items() if key not in _NOT_THE_SCAN}
            by_scan[frozenset(entities.items())].append((path, name))
    scans = [scan for entities, named in by_scan.items() if (scan := _scan(dict(entities), named, folder))]
    old = next((path for path in files if path.name.endswith("_bold_confounds.tsv")), None)
    if old and not scans:
        problem = f"{old.name} is named as by fMRIPrep 1.1 or earlier, which is not supported. Use 1.2 or later."
        return [Scan({"sub": participant}, [], [], problem)]
    return scans


def _scan(entities: dict[str, str], named: Named, folder: Path) -> Scan | None:
    if entities.get("part") == "phase":
        return None
    tables = [path for path, name in named if name.entities.get("desc") == "confounds" and name.extension == ".tsv"]
    series = [(path, name) for path, name in named if _is_series(name)]
    # A single echo stays in native space. On a resampled series, `echo-` is a stray of the combined one.
    combined = [(path, name) for path, name in series if "echo" not in name.entities or "space" in name.entities]
    images = [_image(path, name, named, folder) for path, name in combined if name.entities.get("hemi") != "R"]
    if images:
        return Scan(entities, images, tables[-1:])
    if series:
        problem = "has only single echoes. Run fMRIPrep with a standard output space, which combines them."
    elif tables or any(name.suffix == "boldref" for _, name in named):
        problem = "has no preprocessed BOLD series beside it. Run fMRIPrep with --level full."
    else:
        return None
    return Scan(entities, [], [], f"{(series or named)[0][0].name} {problem}")


def _is_series(name: BidsName) -> bool:
    description = name.entities.get("desc")
    if name.extension in (".nii", ".nii.gz"):
        return name.suffix == "bold" and description == "preproc"
    return (
        name.suffix == "bold" and name.extension in (".dtseries.nii", ".func.gii") and description in (None, "preproc")
    )


def _image(path: Path, name: BidsName, named: Named, folder: Path) -> Image:
    geometry = {key: name.entities[key] for key in _GEOMETRY if key in name.entities}
    if name.extension == ".func.gii":
        return Image((path, path.with_name(path.name.replace("hemi-L", "hemi-R"))), geometry)
    volumes = {
        (other.entities.get("desc"), other.suffix): found
        for found, other in named
        if other.extension in (".nii", ".nii.gz") and all(other.entities.get(k) == geometry.get(k) for k in _GEOMETRY)
    }
    aseg = volumes.get(("aseg", "dseg"))
    if aseg is None and geometry.get("space") == "T1w":
        anatomy = [
            *(path.parents[1] / "anat").glob("*_desc-aseg_dseg.nii.gz"),
            *folder.glob("anat/*_desc-aseg_dseg.nii.gz"),
        ]
        aseg = next((found for found in anatomy if "space-" not in found.name.replace("space-T1w", "")), None)
    return Image((path,), geometry, volumes.get(("brain", "mask")), aseg)


FMRIPREP = Layout(bids_participants, _scans)
