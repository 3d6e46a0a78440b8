"""Confounds tables: fMRIPrep's, HCP's motion files, and ABCD-BIDS's. All come out in fMRIPrep's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from fairconn.connectome.confounds import Confounds
from fairconn.errors import InputError
from fairconn.io.files import checksum, read_json, read_text
from fairconn.io.series import read_numeric_columns
from fairconn.io.unreadable import is_listed, naming_unreadable
from fairconn.settings.strategies import MOTION

_HCP_MOTION = "Movement_Regressors.txt"
_HCP_DISPLACEMENT = "Movement_RelativeRMS.txt"
# ABCD-BIDS's two sets of names. Each starts with the columns of MOTION, in the same order.
_ABCD_MOTION = (
    ("X", "Y", "Z", "RotX", "RotY", "RotZ", "RotZDt"),  # other tools have the first six, in radians
    ("trans_x_mm", "trans_y_mm", "trans_z_mm", "rot_x_degrees", "rot_y_degrees", "rot_z_degrees"),
)
_ABCD_TISSUE_REMEDY = (
    "Download the run's *_space-MNI_bold.nii.gz and the session's anat/*_space-MNI_desc-wmparc_dseg.nii.gz too"
)
_HCP_TISSUE_REMEDY = (
    "HCP's own _WM.txt and _CSF.txt precede ICA-FIX, and would bring its noise back. Download the run's volume, and "
    "MNINonLinear/ROIs/wmparc.2.nii.gz from the Structural Preprocessed package"
)
_COMPCOR = "_comp_cor_"


def read_confounds(paths: Sequence[Path], n_frames: int = 0, computed: Sequence[Path] = ()) -> Confounds:
    """Join the columns of one run's tables.

    Parameters
    ----------
    paths : sequence of Path
        The preprocessing's own tables. Of two columns with one name, the first file's is used.
    n_frames : int, optional
        The run's length, which every table must have. By default, it is that of the first table.
    computed : sequence of Path, optional
        Tables of the signals that we took from the image. They come after `paths`.

    Returns
    -------
    Confounds
        The columns under fMRIPrep's names, with translations in mm and rotations in radians.
    """
    columns: dict[str, np.ndarray] = {}
    compcor: dict[str, list[str]] = {}
    for path in (*paths, *computed):
        with naming_unreadable(path):
            table = _read_table(path, checksum(path))
        if not n_frames:
            n_frames = max((len(values) for values in table.values()), default=0)
        if path.name == _HCP_DISPLACEMENT and len(table["rmsd"]) == n_frames - 1:
            # The first frame has no frame before it, and some releases leave its row out.
            table = {"rmsd": np.concatenate([[0.0], table["rmsd"]])}
        _check_length(path, table, n_frames)

        # The right side of `|` wins, and that is the earlier file.
        columns = table | columns
        sidecar = path.with_suffix(".json")
        if is_listed(sidecar) and any(_COMPCOR in name for name in table):
            compcor = _compcor_columns(sidecar, table) | compcor

    if not paths:
        return Confounds(columns, n_frames, "this run, which has no confounds table", compcor)
    confounds = Confounds(columns, n_frames, str(paths[0]), compcor)
    if paths[0].name == _HCP_MOTION:
        return replace(confounds, tissue_remedy=_HCP_TISSUE_REMEDY)
    if paths[0].name.endswith("_motion.tsv"):
        return replace(confounds, tissue_remedy=_ABCD_TISSUE_REMEDY, is_notched="_desc-filtered" in paths[0].name)
    return confounds


def _check_length(path: Path, table: Mapping[str, np.ndarray], n_frames: int) -> None:
    for values in table.values():
        if len(values) != n_frames:
            raise InputError(
                f"{path} has {len(values)} rows, but the run has {n_frames} frames. Give the run's own table."
            )


@lru_cache(maxsize=4)
def _read_table(path: Path, content_checksum: str) -> dict[str, np.ndarray]:
    """Parse a table once for all of a run's stages. The checksum is the cache's key, so that an edit is seen."""
    lines = read_text(path).splitlines()
    if path.name == _HCP_DISPLACEMENT:
        return {"rmsd": _parse_numbers(path, lines, columns=[0]).ravel()}
    if path.name == _HCP_MOTION:
        return _motion_in_radians(_parse_numbers(path, lines, columns=range(len(MOTION))))

    header = lines[0] if lines else ""
    names = header.split()  # in ABCD-BIDS, spaces may separate the columns
    for abcd_names in _ABCD_MOTION:
        if set(abcd_names) <= set(names):
            positions = [names.index(name) for name in abcd_names[: len(MOTION)]]
            return _motion_in_radians(_parse_numbers(path, lines[1:], columns=positions))
    if "FramewiseDisplacement" in header:
        raise InputError(
            f"{path} has the columns of fMRIPrep 1.1 or earlier, which is not supported. Use 1.2 or later."
        )
    return read_numeric_columns(path)


def _parse_numbers(path: Path, lines: list[str], columns: Sequence[int]) -> np.ndarray:
    try:
        return np.loadtxt(lines, usecols=columns, ndmin=2)
    except ValueError as error:
        raise InputError(f"{path} is not a table of numbers: {error} Give it as its pipeline wrote it.") from None


def _motion_in_radians(motion: np.ndarray) -> dict[str, np.ndarray]:
    """Name the columns of (n_frames, 6) motion, which are three translations and then three rotations in degrees."""
    translations = motion.T[:3]
    rotations = np.radians(motion.T[3:])
    return dict(zip(MOTION, [*translations, *rotations], strict=True))


def _compcor_columns(sidecar: Path, table: Mapping[str, np.ndarray]) -> dict[str, list[str]]:
    """List the CompCor components of white matter and of CSF, strongest first.

    Before fMRIPrep 21.0 all masks share one prefix, so only the sidecar tells them apart.
    """
    descriptions = read_json(sidecar)
    usable = [name for name, values in table.items() if _COMPCOR in name and np.isfinite(values).any()]
    components: dict[str, list[str]] = {"WM": [], "CSF": []}
    for name in sorted(usable, key=_component_number):
        mask = descriptions.get(name, {}).get("Mask")
        if mask in components:
            components[mask].append(name)
    return components


def _component_number(name: str) -> int:
    """Give the number that ends a name such as a_comp_cor_100, which as text would sort before a_comp_cor_11."""
    return int(name.rpartition("_")[2])
