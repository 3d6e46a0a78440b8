"""Where each outside file is downloaded from, and what it must hold."""

import os
from pathlib import Path

import nibabel as nb
import pooch

from fairconn.atlases.cache import Remote
from fairconn.atlases.from_file import read_atlas_file
from fairconn.atlases.label_tables import read_label_table
from fairconn.errors import InputError
from fairconn.io.files import read_text
from fairconn.io.images.base import reading
from fairconn.io.images.nifti import read_volume

_TEMPLATEFLOW = "https://templateflow.s3.amazonaws.com"
_CBIG = (
    "https://raw.githubusercontent.com/ThomasYeoLab/CBIG/634f676630929a71297852d01dd92a287103e861"
    "/stable_projects/brain_parcellation/Schaefer2018_LocalGlobal/Parcellations"
)
_TIAN = "https://raw.githubusercontent.com/yetianmed/subcortex/{commit}/Group-Parcellation/3T/Subcortex-Only"
# A commit that holds the files with each ending.
_TIAN_COMMITS = {
    "1mm.nii.gz": "4edf6fc0ecbd96178273bd4af4e43394b78eab6f",
    "2009cAsym.nii.gz": "3a4f701e4dd96094ddf27eba65aedb1db4faf7c4",
    "label.txt": "660ba570fef99e69507fc8c9beac24fbd8aa54d0",
}
# To add one, take it from a download of the pinned commit.
_SHA256 = {
    "HCP/fslr32k/cifti/Schaefer2018_400Parcels_7Networks_order.dlabel.nii": (
        "a567348a2ac3fb344eead6ae1768f889ebb98327985db67b9493476cd3d390d0"
    ),
    "HCP/fslr32k/cifti/Schaefer2018_400Parcels_17Networks_order.dlabel.nii": (
        "0a5c9eb5e408f1570eae3a846c9e5bb664378b0fa5b96b889b8200d15497f78c"
    ),
    "FreeSurfer5.3/fsaverage5/label/lh.Schaefer2018_400Parcels_7Networks_order.annot": (
        "48dcdc0c63df9feddb34eb631ef3571dfbd73360709a3aa799e05e1bc7d9e2b5"
    ),
    "FreeSurfer5.3/fsaverage5/label/rh.Schaefer2018_400Parcels_7Networks_order.annot": (
        "1c24e9c5e2e35df05ddb8b82c60ea4ebbbbe48986bc11aa24a58ede47742f5aa"
    ),
}


def server_url(server: str, name: str = "") -> str:
    """Give the address of the folder that a file's name starts at.

    FAIRCONN_MIRROR names a server that holds a copy of a filled cache.
    """
    mirror = os.environ.get("FAIRCONN_MIRROR")
    if mirror:
        return f"{mirror.rstrip('/')}/{server}"
    if server == "tian":
        return _TIAN.format(commit=_TIAN_COMMITS[name.rpartition("_")[2]])
    return _CBIG if server == "cbig" else _TEMPLATEFLOW


def check_content(remote: Remote, path: Path) -> None:
    """Refuse a copy that has another checksum than the known one, or that cannot be read as what its name says.

    So neither a proxy's page nor half a file is taken for an atlas.
    """
    if remote.name in _SHA256:
        if pooch.file_hash(path) != _SHA256[remote.name]:
            raise InputError(f"{path} does not have the checksum of the pinned file.")
    elif path.name.endswith(".dlabel.nii"):
        read_atlas_file(path)
    elif path.name.endswith(".nii.gz"):
        read_volume(path)
    elif path.suffix == ".annot":
        with reading(path):
            nb.freesurfer.read_annot(path)
    elif path.suffix == ".gii":
        with reading(path):
            if not isinstance(nb.load(path), nb.GiftiImage):
                raise InputError(f"{path} is XML, but not GIFTI.")
    elif path.suffix == ".tsv":
        read_label_table(path)
    elif "<" in read_text(path):
        raise InputError(f"{path} is a web page, and no list of names.")
