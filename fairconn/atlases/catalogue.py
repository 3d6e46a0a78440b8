"""Atlases by name or by file. A name joins built-in layers with `+`, as in Schaefer400x17+Sub19.

To add a built-in atlas, write a module with a `Family`, as `schaefer.py` does, and add it to `FAMILIES`.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from fairconn.atlases.base import Layer
from fairconn.atlases.cache import Remote
from fairconn.atlases.from_file import companions, read_atlas_file
from fairconn.atlases.schaefer import SCHAEFER
from fairconn.atlases.subcortex import SUB19, TIAN, load_structures
from fairconn.errors import InputError, MissingInputError, UsageError, suggest
from fairconn.io.files import checksum
from fairconn.io.unreadable import is_listed, naming_unreadable, require_readable
from fairconn.settings.recipe import as_label

FAMILIES = (SCHAEFER, SUB19, TIAN)
# The layer that is taken from each participant's own FreeSurfer segmentation.
OWN_ASEG = "aseg"
_FAMILY_OF = {name: family for family in FAMILIES for name in family.names}
_FILE_ENDING = re.compile(r"\.(dlabel\.nii|nii|nii\.gz|annot|label\.gii)$")


def is_file(atlas: str) -> bool:
    """Tell by its ending whether an atlas is given as a path, and not by name."""
    return bool(_FILE_ENDING.search(atlas))


def layer_names(atlas: str) -> list[str]:
    """List an atlas's layers in the order given, and in their proper spelling. A file is one layer."""
    if is_file(atlas):
        if not is_listed(Path(atlas)):
            raise MissingInputError(f"The atlas {atlas} does not exist. Check the path.")
        if not Path(atlas).is_file():
            require_readable(Path(atlas))
        return [atlas]

    spellings = {name.lower(): name for name in (*_FAMILY_OF, OWN_ASEG)}
    names = []
    for name in atlas.split("+"):
        if name.lower() not in spellings:
            raise UsageError(
                f"{name!r} is neither an atlas file nor a built-in atlas. {suggest(name, spellings.values())}"
            )
        names.append(spellings[name.lower()])
    return names


def atlas_label(atlas: str) -> str:
    """Give the `atlas-` label in our file names: the layers' names, a file's BIDS labels, or else its whole name."""
    if not is_file(atlas):
        return as_label("".join(layer_names(atlas)))
    stem = _FILE_ENDING.sub("", Path(atlas).name)
    bids_labels = re.findall(r"(?:^|_)(?:atlas|seg|scale|desc)-([^_]+)", stem)
    if bids_labels:
        return as_label("".join(bids_labels))
    without_hemisphere_or_suffix = re.sub(r"^lh\.|hemi-L|_?dseg$", "", stem)
    return as_label(without_hemisphere_or_suffix) or "custom"


def remotes(name: str, space: str) -> Sequence[Remote] | None:
    """List the downloads that a built-in layer needs in a space; None if it does not exist there."""
    return _FAMILY_OF[name].files(name, space)


def layer_files(name: str, space: str, aseg: Path | None = None) -> list[Path]:
    """List the files behind a layer, and check that they are there. The parameters are those of `load_layer`."""
    if is_file(name):
        return companions(Path(name))
    if name == OWN_ASEG:
        if aseg is None:
            raise MissingInputError("+aseg needs the participant's FreeSurfer segmentation. Use +Sub19 instead.")
        return [aseg]
    downloads = remotes(name, space)
    if downloads is None:
        raise InputError(f"The atlas {name} does not exist in the space {space!r}. Give an atlas file in that space.")
    remedy = f"Where the network is open, run `fairconn-fetch --atlases {name} --spaces {space}`."
    return [remote.require(remedy) for remote in downloads]


def load_layer(name: str, space: str = "", aseg: Path | None = None) -> Layer:
    """Load one layer of an atlas.

    Parameters
    ----------
    name : str
        One of the names that `layer_names` gives: a built-in layer, or a file's path.
    space : str, optional
        The space of the data, such as "fsLR". Only a built-in layer needs it.
    aseg : Path, optional
        The participant's FreeSurfer segmentation. Only the layer "aseg" needs it.

    Returns
    -------
    Layer
        It is shared with later calls on the same files, so do not change its arrays.
    """
    paths = layer_files(name, space, aseg)
    checksums = []
    for path in paths:
        with naming_unreadable(path):
            checksums.append(checksum(path))
    return _read_layer(name, tuple(paths), tuple(checksums))


@lru_cache(maxsize=16)
def _read_layer(name: str, paths: tuple[Path, ...], checksums: tuple[str, ...]) -> Layer:
    """Read a layer once for all the runs. The checksums are the cache's key, so that an edit is seen."""
    if is_file(name):
        return read_atlas_file(paths[0])
    if name == OWN_ASEG:
        return load_structures(paths)
    return _FAMILY_OF[name].load(paths)
