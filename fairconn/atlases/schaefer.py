"""The cortical parcels of Schaefer et al. 2018. Schaefer400x17 has 400 parcels, named after 17 networks."""

from collections.abc import Sequence
from pathlib import Path

from fairconn.atlases.base import Layer
from fairconn.atlases.cache import Remote, templateflow
from fairconn.atlases.family import MNI_SPACES, Family
from fairconn.atlases.from_file import read_atlas_file, read_labelled_volume
from fairconn.atlases.label_tables import read_label_table

_PARCEL_COUNTS = range(100, 1001, 100)
_NETWORK_COUNTS = (7, 17)
# TemplateFlow's volumes predate a renaming of 2019, which kept the order only up to this size.
_LARGEST_VOLUME = 400


def _files(name: str, space: str) -> list[Remote] | None:
    n_parcels, n_networks = name.removeprefix("Schaefer").split("x")
    stem = f"Schaefer2018_{n_parcels}Parcels_{n_networks}Networks_order"
    if space == "fsLR":
        return [Remote("cbig", f"HCP/fslr32k/cifti/{stem}.dlabel.nii")]
    if space in ("fsaverage5", "fsaverage6", "fsaverage"):
        return [Remote("cbig", f"FreeSurfer5.3/{space}/label/{side}.{stem}.annot") for side in ("lh", "rh")]
    if space in MNI_SPACES and int(n_parcels) <= _LARGEST_VOLUME:
        return [
            templateflow(space, f"res-02_atlas-Schaefer2018_desc-{n_parcels}Parcels{n_networks}Networks_dseg.nii.gz"),
            # This table has the corrected names; those beside the volumes do not.
            templateflow("fsaverage", f"atlas-Schaefer2018_seg-{n_networks}n_scale-{n_parcels}_dseg.tsv"),
        ]
    return None


def _load(paths: Sequence[Path]) -> Layer:
    is_volume = paths[-1].suffix == ".tsv"
    if not is_volume:
        return read_atlas_file(paths[0])
    image, table = paths
    # The table is a surface's, so its indices are not the volume's. Its parcels are in the same order.
    names = [row.name for row in read_label_table(table) if "Networks_" in row.name]
    return read_labelled_volume(image, dict(enumerate(names, start=1)))


SCHAEFER = Family(
    names=[f"Schaefer{n_parcels}x{n_networks}" for n_parcels in _PARCEL_COUNTS for n_networks in _NETWORK_COUNTS],
    files=_files,
    load=_load,
)
