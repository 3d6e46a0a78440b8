"""The 19 subcortical structures, and the subcortical parcels of Tian et al. 2020."""

from collections.abc import Sequence
from pathlib import Path

from fairconn.atlases.base import Layer
from fairconn.atlases.cache import Remote, templateflow
from fairconn.atlases.family import Family
from fairconn.atlases.from_file import read_labelled_volume
from fairconn.io.files import read_text

# FreeSurfer's labels, with CIFTI's names.
STRUCTURES = {
    8: "CEREBELLUM_LEFT",
    10: "THALAMUS_LEFT",
    11: "CAUDATE_LEFT",
    12: "PUTAMEN_LEFT",
    13: "PALLIDUM_LEFT",
    16: "BRAIN_STEM",
    17: "HIPPOCAMPUS_LEFT",
    18: "AMYGDALA_LEFT",
    26: "ACCUMBENS_LEFT",
    28: "DIENCEPHALON_VENTRAL_LEFT",
    47: "CEREBELLUM_RIGHT",
    49: "THALAMUS_RIGHT",
    50: "CAUDATE_RIGHT",
    51: "PUTAMEN_RIGHT",
    52: "PALLIDUM_RIGHT",
    53: "HIPPOCAMPUS_RIGHT",
    54: "AMYGDALA_RIGHT",
    58: "ACCUMBENS_RIGHT",
    60: "DIENCEPHALON_VENTRAL_RIGHT",
}
# How Tian's file for each space ends. The subcortical voxels of fsLR data lie in MNI152NLin6Asym.
_TIAN_GRIDS = {"fsLR": "1mm", "MNI152NLin6Asym": "1mm", "MNI152NLin2009cAsym": "2009cAsym"}


def _structure_files(name: str, space: str) -> list[Remote] | None:
    if space == "fsLR":
        return []  # a CIFTI file locates the structures itself
    if space == "MNI152NLin6Asym":
        return [templateflow(space, "res-02_atlas-HCP_dseg.nii.gz")]
    if space == "MNI152NLin2009cAsym":
        return [templateflow(space, "res-02_seg-aseg_dseg.nii.gz")]
    return None


def load_structures(paths: Sequence[Path]) -> Layer:
    """Take the 19 structures from a FreeSurfer segmentation or, given no path, from the CIFTI data's own structures."""
    if not paths:
        return Layer("the CIFTI structures", list(STRUCTURES.values()), by_structure=True)
    return read_labelled_volume(paths[0], STRUCTURES)


def _tian_files(name: str, space: str) -> list[Remote] | None:
    if space not in _TIAN_GRIDS:
        return None
    stem = f"Tian_Subcortex_{name.removeprefix('Tian')}_3T"
    return [Remote("tian", f"{stem}_{_TIAN_GRIDS[space]}.nii.gz"), Remote("tian", f"{stem}_label.txt")]


def _load_tian(paths: Sequence[Path]) -> Layer:
    image, list_of_names = paths
    names = read_text(list_of_names).split()
    return read_labelled_volume(image, dict(enumerate(names, start=1)))


SUB19 = Family(names=["Sub19"], files=_structure_files, load=load_structures)
TIAN = Family(names=["TianS1", "TianS2", "TianS3", "TianS4"], files=_tian_files, load=_load_tian)
