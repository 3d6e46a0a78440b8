"""Derivatives named as fMRIPrep 1.2 to 25 and Nibabies name them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fairconn.io.entities import parse_name
from fairconn.io.layouts.base import Image, Layout, Scan, bids_participants, func_folders

# The entities that say on which grid or mesh an image lies.
_GEOMETRY = ("space", "cohort", "res", "den")
# The entities in which the files of one scan differ.
_WITHIN_SCAN = (*_GEOMETRY, "hemi", "desc", "echo")
_VOLUME_EXTENSIONS = (".nii", ".nii.gz")
_SURFACE_EXTENSIONS = (".dtseries.nii", ".func.gii")


class _File(NamedTuple):
    """A file in a `func` folder, with the parts of its name."""

    path: Path
    entities: dict[str, str]
    suffix: str
    extension: str

    @property
    def description(self) -> str | None:
        return self.entities.get("desc")

    @property
    def scan_entities(self) -> dict[str, str]:
        return {key: label for key, label in self.entities.items() if key not in _WITHIN_SCAN}

    @property
    def geometry(self) -> dict[str, str]:
        return {key: self.entities[key] for key in _GEOMETRY if key in self.entities}


def _find_scans(root: Path, participant: str) -> list[Scan]:
    folder = root / f"sub-{participant}"
    paths = [path for func in func_folders(folder) for path in sorted(func.iterdir())]

    files_by_scan: dict[frozenset[tuple[str, str]], list[_File]] = defaultdict(list)
    for path in paths:
        file = _parse_file(path)
        if file is not None:
            # fMRIPrep leaves `part-mag` off the surface files of a scan whose volumes have it.
            scan_entities = frozenset(file.scan_entities.items()) - {("part", "mag")}
            files_by_scan[scan_entities].append(file)

    scans = []
    for files in files_by_scan.values():
        entities = max((file.scan_entities for file in files), key=len)
        scan = _assemble_scan(entities, files, folder)
        if scan is not None:
            scans.append(scan)

    too_old = [path for path in paths if path.name.endswith("_bold_confounds.tsv")]
    if too_old and not scans:
        problem = f"{too_old[0].name} is named as by fMRIPrep 1.1 or earlier, which is not supported. Use 1.2 or later."
        return [Scan({"sub": participant}, images=[], confounds=[], problem=problem)]
    return scans


def _parse_file(path: Path) -> _File | None:
    """Parse the name of a file that belongs to a scan. Transforms (`from-`) and tissue maps (`label-`) give None."""
    # Before 20.2, GIFTI names had no suffix.
    name = parse_name(re.sub(r"(_hemi-[LR])\.func\.gii$", r"\1_bold.func.gii", path.name))
    if name is None or "task" not in name.entities:
        return None
    if "from" in name.entities or "label" in name.entities:
        return None
    return _File(path, name.entities, name.suffix, name.extension)


def _assemble_scan(entities: Mapping[str, str], files: Sequence[_File], participant_folder: Path) -> Scan | None:
    """Make a scan of the files that share its entities, or None where they are not of a magnitude BOLD series."""
    if entities.get("part", "mag") != "mag":
        return None
    tables = [file.path for file in files if file.description == "confounds" and file.extension == ".tsv"]
    series = [file for file in files if _is_preprocessed_series(file)]

    images = []
    for file in series:
        # A single echo stays in native space. On a resampled series, `echo-` is a stray of the combined one.
        is_single_echo = "echo" in file.entities and "space" not in file.entities
        # The left hemisphere's file stands for the pair.
        if not is_single_echo and file.entities.get("hemi") != "R":
            images.append(_assemble_image(file, files, participant_folder))
    if images:
        # Where an old `_regressors.tsv` lies beside a `_timeseries.tsv`, the newer name sorts last.
        return Scan(entities, images, confounds=tables[-1:])

    if series:
        problem = (
            f"{series[0].path.name} has only single echoes. Run fMRIPrep with a standard output space, which combines "
            "them."
        )
    elif tables or any(file.suffix == "boldref" for file in files):
        problem = f"{files[0].path.name} has no preprocessed BOLD series beside it. Run fMRIPrep with `--level full`."
    else:
        return None
    return Scan(entities, images=[], confounds=[], problem=problem)


def _is_preprocessed_series(file: _File) -> bool:
    if file.suffix != "bold":
        return False
    if file.extension in _VOLUME_EXTENSIONS:
        return file.description == "preproc"
    return file.extension in _SURFACE_EXTENSIONS and file.description in (None, "preproc")


def _assemble_image(series: _File, files: Sequence[_File], participant_folder: Path) -> Image:
    """Give a series its other hemisphere, or the mask and the segmentation that lie on its grid."""
    geometry = series.geometry
    if series.extension == ".func.gii":
        right = series.path.with_name(series.path.name.replace("hemi-L", "hemi-R"))
        return Image((series.path, right), geometry)

    mask = None
    aseg = None
    for file in files:
        if file.extension not in _VOLUME_EXTENSIONS or file.geometry != geometry:
            continue
        if file.description == "brain" and file.suffix == "mask":
            mask = file.path
        elif file.description == "aseg" and file.suffix == "dseg":
            aseg = file.path
    if aseg is None and geometry.get("space") == "T1w":
        session_folder = series.path.parent.parent
        aseg = _anatomical_aseg(session_folder) or _anatomical_aseg(participant_folder)
    return Image((series.path,), geometry, mask=mask, aseg=aseg)


def _anatomical_aseg(folder: Path) -> Path | None:
    """Find the segmentation in the T1w image's space, which its name either states or leaves out."""
    for path in folder.glob("anat/*_desc-aseg_dseg.nii.gz"):
        if "space-" not in path.name.replace("space-T1w", ""):
            return path
    return None


FMRIPREP = Layout(participants=bids_participants, scans=_find_scans)
