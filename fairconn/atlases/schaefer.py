"""The cortical parcels of Schaefer et al. 2018."""

from collections.abc import Sequence
from pathlib import Path

from fairconn.atlases.base import Layer, renumber
from fairconn.atlases.cache import Remote, templateflow
from fairconn.atlases.family import MNI_SPACES, Family
from fairconn.atlases.from_file import read_atlas_file, read_label_table
from fairconn.io.images.nifti import read_volume

# TemplateFlow's volumes predate a renaming of 2019, which kept the order only up to this size.
_LARGEST_VOLUME = 400


def _files(name: str, space: str) -> list[Remote] | None:
    parcels, networks = map(int, name.removeprefix("Schaefer").split("x"))
    stem = f"Schaefer2018_{parcels}Parcels_{networks}Networks_order"
    if space == "fsLR":
        return [Remote("cbig", f"HCP/fslr32k/cifti/{stem}.dlabel.nii")]
    if space in ("fsaverage5", "fsaverage6", "fsaverage"):
        return [Remote("cbig", f"FreeSurfer5.3/{space}/label/{side}.{stem}.annot") for side in ("lh", "rh")]
    if space in MNI_SPACES and parcels <= _LARGEST_VOLUME:
        return [
            templateflow(space, f"res-02_atlas-Schaefer2018_desc-{parcels}Parcels{networks}Networks_dseg.nii.gz"),
            # This table has the corrected names; those beside the volumes do not.
            templateflow("fsaverage", f"atlas-Schaefer2018_seg-{networks}n_scale-{parcels}_dseg.tsv"),
        ]
    return None


def _load(paths: Sequence[Path]) -> Layer:
    if paths[-1].suffix != ".tsv":
        return read_atlas_file(paths[0])
    names = [name for _, name in read_label_table(paths[1]) if "Networks_" in name]
    values, affine = read_volume(paths[0])
    return Layer(str(paths[0]), names, volume=renumber(values, range(1, len(names) + 1)), affine=affine)


SCHAEFER = Family(
    [f"Schaefer{size}x{networks}" for size in range(100, 1001, 100) for networks in (7, 17)], _files, _load
)
