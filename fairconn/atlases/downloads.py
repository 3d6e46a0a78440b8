"""Which outside files a choice of atlases and spaces needs."""

from collections.abc import Sequence

from fairconn.atlases.cache import Remote
from fairconn.atlases.catalogue import OWN_ASEG, is_file, layer_names, remotes
from fairconn.atlases.meshes import MESH_SIZES, mesh_files
from fairconn.errors import UsageError


def list_downloads(atlases: Sequence[str], spaces: Sequence[str]) -> list[Remote]:
    """List the files of the built-in atlases in each space that has them, and then the spaces' meshes, each once."""
    if any(is_file(atlas) for atlas in atlases):
        raise UsageError("An atlas file needs no download. Give the names of built-in atlases.")
    layers = {name for atlas in atlases for name in layer_names(atlas)}
    layers.discard(OWN_ASEG)

    downloads: list[Remote] = []
    for name in sorted(layers):
        for space in spaces:
            downloads.extend(remotes(name, space) or [])
    for space in spaces:
        if space not in MESH_SIZES:
            continue
        for hemisphere in ("L", "R"):
            downloads.extend(mesh_files(MESH_SIZES[space], hemisphere))
            downloads.extend(mesh_files(MESH_SIZES[space], hemisphere, inflated=True))
    return list(dict.fromkeys(downloads))
