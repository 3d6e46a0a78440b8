"""The 19 subcortical structures, and the subcortical parcels of Tian et al. 2020."""

from collections.abc import Sequence
from pathlib import Path

from fairconn.atlases.base import Layer, renumber
from fairconn.atlases.cache import Remote, templateflow
from fairconn.atlases.family import Family
from fairconn.io.files import read_text
from fairconn.io.images.nifti import read_volume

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


def _structure_files(name: str, space: str) -> list[Remote] | None:
    return {
        "fsLR": [],
        "MNI152NLin6Asym": [templateflow(space, "res-02_atlas-HCP_dseg.nii.gz")],
        "MNI152NLin2009cAsym": [templateflow(space, "res-02_seg-aseg_dseg.nii.gz")],
    }.get(space)


def load_structures(paths: Sequence[Path]) -> Layer:
    """From a FreeSurfer segmentation or, given none, from the CIFTI data's own structures."""
    names = list(STRUCTURES.values())
    if not paths:
        return Layer("the CIFTI structures", names, by_structure=True)
    values, affine = read_volume(paths[0])
    return Layer(str(paths[0]), names, volume=renumber(values, list(STRUCTURES)), affine=affine)


def _tian_files(name: str, space: str) -> list[Remote] | None:
    stem = f"Tian_Subcortex_{name.removeprefix('Tian')}_3T"
    grid = {"fsLR": "1mm", "MNI152NLin6Asym": "1mm", "MNI152NLin2009cAsym": "2009cAsym"}.get(space)
    return [Remote("tian", f"{stem}_{grid}.nii.gz"), Remote("tian", f"{stem}_label.txt")] if grid else None


def _load_tian(paths: Sequence[Path]) -> Layer:
    names = read_text(paths[1]).split()
    values, affine = read_volume(paths[0])
    return Layer(str(paths[0]), names, volume=renumber(values, range(1, len(names) + 1)), affine=affine)


SUB19 = Family(["Sub19"], _structure_files, load_structures)
TIAN = Family([f"TianS{scale}" for scale in (1, 2, 3, 4)], _tian_files, _load_tian)
