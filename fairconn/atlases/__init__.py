"""Atlases by name or by file. A name joins built-in layers with `+`, as in Schaefer400x17+Sub19."""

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
from fairconn.io.files import fingerprint
from fairconn.settings.recipe import as_label

FAMILIES = (SCHAEFER, SUB19, TIAN)
OWN_ASEG = "aseg"
_BY_NAME = {name: family for family in FAMILIES for name in family.names}
_FILE_ENDING = re.compile(r"\.(dlabel\.nii|nii|nii\.gz|annot|label\.gii)$")


def is_file(atlas: str) -> bool:
    return bool(_FILE_ENDING.search(atlas))


def layer_names(atlas: str) -> list[str]:
    """The layers of an atlas, the cortex first. A file is one layer."""
    if is_file(atlas):
        if not Path(atlas).is_file():
            raise MissingInputError(f"The atlas {atlas} does not exist. Check the path.")
        return [atlas]
    known = {name.lower(): name for name in (*_BY_NAME, OWN_ASEG)}
    for name in atlas.split("+"):
        if name.lower() not in known:
            raise UsageError(f"{name!r} is neither an atlas file nor a built-in atlas. {suggest(name, known.values())}")
    return [known[name.lower()] for name in atlas.split("+")]


def atlas_label(atlas: str) -> str:
    """The `atlas-` label in file names."""
    if not is_file(atlas):
        return as_label("".join(layer_names(atlas)))
    stem = _FILE_ENDING.sub("", Path(atlas).name)
    if entities := re.findall(r"(?:^|_)(?:atlas|seg|scale|desc)-([^_]+)", stem):
        return as_label("".join(entities))
    return as_label(re.sub(r"^lh\.|hemi-L|_?dseg$", "", stem)) or "custom"


def remotes(name: str, space: str) -> Sequence[Remote] | None:
    """What a built-in layer needs in a space; None if it does not exist there."""
    return _BY_NAME[name].files(name, space)


def layer_files(name: str, space: str, aseg: Path | None = None) -> list[Path]:
    """The files behind a layer, checked to be there."""
    if is_file(name):
        return companions(Path(name))
    if name == OWN_ASEG:
        if aseg is None:
            raise MissingInputError("+aseg needs the participant's FreeSurfer segmentation. Use +Sub19 instead.")
        return [aseg]
    if (needed := remotes(name, space)) is None:
        raise InputError(f"The atlas {name} does not exist in the space {space!r}. Give an atlas file in that space.")
    remedy = f"Where the network is open, run `fairconn-fetch --atlases {name} --spaces {space}`."
    return [remote.require(remedy) for remote in needed]


def load_layer(name: str, space: str = "", aseg: Path | None = None) -> Layer:
    paths = tuple(layer_files(name, space, aseg))
    return _load(name, paths, fingerprint(paths))


@lru_cache(maxsize=16)
def _load(name: str, paths: tuple[Path, ...], version: str) -> Layer:
    if is_file(name):
        return read_atlas_file(paths[0])
    return load_structures(paths) if name == OWN_ASEG else _BY_NAME[name].load(paths)
