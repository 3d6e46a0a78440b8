"""Choosing, among a scan's images, the one that an atlas fits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairconn import atlases
from fairconn.atlases.family import MNI_SPACES
from fairconn.atlases.meshes import MESH_SIZES
from fairconn.errors import InputError, listed
from fairconn.io.entities import build_name
from fairconn.io.images.nifti import load_header
from fairconn.io.layouts import Filters, passes
from fairconn.io.layouts.base import Image, Scan
from fairconn.settings.participant import Images

_PREFERRED_FORMATS = ("cifti", "nifti", "gifti")
_PREFERRED_SPACES = ("fsLR", *MNI_SPACES, "fsaverage6", "fsaverage5", "fsaverage")
_USUAL_DENSITIES = ("91k", "32k", "164k")
_GEOMETRY_ENTITIES = ("space", "cohort", "res", "den")


@dataclass(frozen=True)
class Choice:
    """The images that are read for one run.

    Attributes
    ----------
    image : Image
        The image that the cortex comes from.
    volume : Image or None
        The volume that completes surface data: it gives the subcortex, or the tissue signals.
    """

    image: Image
    volume: Image | None = None


class _Preference(NamedTuple):
    """An image's place among a scan's images. The smallest is used."""

    format_rank: int
    space_rank: int
    is_not_2mm: bool
    resolution: str
    registration: str


def layer_image(layer: str, position: int, choice: Choice) -> Image | None:
    """Give the image that an atlas's layer is read from, or None if that is a volume which the choice lacks."""
    if choice.image.format == "nifti":
        return choice.image
    is_beyond_gifti = position > 0 and choice.image.format == "gifti"  # GIFTI holds the cortex alone
    if layer == atlases.OWN_ASEG or is_beyond_gifti:
        return choice.volume
    return choice.image


def choose(scan: Scan, atlas: str, settings: Images, filters: Filters, wants_tissue: bool) -> Choice:
    """Choose the images of a scan from which an atlas's parcels will be taken.

    Parameters
    ----------
    wants_tissue : bool
        Whether the white-matter and CSF signals must come from the images, for which surface data need a volume.
    """
    scan_name = build_name(scan.entities, "bold", "")
    images = sorted(_of_one_variant(scan, settings), key=_preference)
    layers = atlases.layer_names(atlas)
    fitting = []
    for image in images:
        is_selected = settings.file_format in (None, image.format) and passes(
            image.entities, filters, _GEOMETRY_ENTITIES
        )
        if is_selected and _fits(layers[0], image, user_named_space="space" in filters):
            fitting.append(image)
    if not fitting:
        spaces = listed(dict.fromkeys(f"{image.space or 'native'} ({image.format})" for image in images))
        raise InputError(
            f"{scan_name} has no selected image that the atlas {Path(atlas).name} fits; it exists in {spaces}. Give "
            "an atlas in one of those spaces. If this atlas file is in one, say so with --space."
        )

    chosen = _best_image(fitting, layers[0], scan_name)
    volumes = [image for image in images if image.format == "nifti"]
    for position, layer in enumerate(layers):
        if layer_image(layer, position, Choice(chosen)) is not None:
            continue
        completing = [volume for volume in volumes if _fits(layer, volume, user_named_space=False)]
        if not completing:
            remedy = f"For the cortex alone, use --atlases {layers[0]}."
            if layer == atlases.OWN_ASEG:
                remedy = f"fMRIPrep 23.2 and later write no aseg in a standard space; use --atlases {layers[0]}+Sub19."
            raise InputError(
                f"{scan_name} has no volume from which {layer} could complete its {chosen.format} data. {remedy}"
            )
        return Choice(chosen, completing[0])

    segmented = [volume for volume in volumes if volume.aseg or volume.tissue_masks]
    if wants_tissue and segmented and chosen.format != "nifti":
        return Choice(chosen, segmented[0])
    return Choice(chosen)


def _of_one_variant(scan: Scan, settings: Images) -> list[Image]:
    """Narrow HCP's images to one cleaning and, if the user named it, one registration."""
    variants = sorted({image.variant for image in scan.images})
    if variants == [""]:
        return scan.images
    if settings.hcp_variant not in variants and (settings.hcp_variant or len(variants) > 1):
        raise InputError(
            f"{scan.images[0].files[0].parent} holds HCP data cleaned as: {listed(variants)}. Variants are never "
            "mixed, so name one of these with --hcp-variant."
        )
    images = [image for image in scan.images if settings.hcp_variant in (None, image.variant)]
    if not settings.hcp_registration:
        return images

    surfaces = [image for image in images if image.registration]
    if surfaces and all(surface.registration != settings.hcp_registration for surface in surfaces):
        raise InputError(
            f"{surfaces[0].files[0]} is aligned by {surfaces[0].registration}, not {settings.hcp_registration}. To "
            f"use it, give --hcp-registration {surfaces[0].registration}."
        )
    return [image for image in images if image.registration in ("", settings.hcp_registration)]


def _preference(image: Image) -> _Preference:
    space_rank = len(_PREFERRED_SPACES)
    if image.space in _PREFERRED_SPACES:
        space_rank = _PREFERRED_SPACES.index(image.space)
    resolution = image.entities.get("res", "").lstrip("0")
    return _Preference(
        format_rank=_PREFERRED_FORMATS.index(image.format),
        space_rank=space_rank,
        is_not_2mm=resolution != "2",
        resolution=resolution,
        registration=image.registration,
    )


def _fits(layer: str, image: Image, user_named_space: bool) -> bool:
    """Whether a layer can be laid on an image. A space that the user named settles what a file's name leaves open."""
    has_usual_density = image.entities.get("den", "91k") in _USUAL_DENSITIES
    if layer == atlases.OWN_ASEG:
        return image.aseg is not None
    if not atlases.is_file(layer):
        return has_usual_density and atlases.remotes(layer, image.space) is not None

    atlas = atlases.load_layer(layer)
    if not atlas.surfaces:
        return image.format == "nifti" and (user_named_space or _is_in_space_of(layer, image))
    if image.format == "nifti":
        return False
    if image.format == "gifti" and atlas.volume is not None:
        return False
    if user_named_space:
        return True
    n_vertices = len(next(iter(atlas.surfaces.values())))
    return has_usual_density and MESH_SIZES.get(image.space) == n_vertices


def _is_in_space_of(volume_atlas: str, image: Image) -> bool:
    stated_space = re.search(r"(?:^|_)(?:space|tpl)-([^_.]+)", Path(volume_atlas).name)
    if stated_space and stated_space[1] != "MNI":
        return image.space.startswith(stated_space[1])
    # An atlas that names no space, or only "MNI", is taken for an adult's. MNIInfant is a far smaller brain.
    return image.space.startswith("MNI152") or _is_on_grid_of(volume_atlas, image)


def _is_on_grid_of(volume_atlas: str, image: Image) -> bool:
    """Whether atlas and image have the same voxels, in any order of the axes."""
    atlas = atlases.load_layer(volume_atlas)
    header = load_header(image.files[0], 4)
    if atlas.volume is None or atlas.volume.size != np.prod(header.shape[:3]):
        return False
    voxel_steps = np.linalg.solve(atlas.affine, header.affine)
    return np.allclose(voxel_steps, voxel_steps.round(), atol=1e-3)


def _best_image(fitting: Sequence[Image], layer: str, scan_name: str) -> Image:
    """Take the first of the fitting images, unless that would be a guess."""
    spaces = dict.fromkeys(image.space or "native" for image in fitting)
    if len(spaces) > 1 and fitting[0].format == "nifti" and atlases.is_file(layer):
        fitting = [image for image in fitting if _is_on_grid_of(layer, image)]
        if len({image.space for image in fitting}) != 1:
            raise InputError(
                f"{scan_name} exists in {listed(spaces)}. Say with --space which one {Path(layer).name} is in."
            )
    tied = [image for image in fitting if _preference(image) == _preference(fitting[0])]
    if len(tied) > 1:
        raise InputError(
            f"{scan_name} has several images that would do: {listed(image.files[0].name for image in tied)}. Choose "
            "one with --bids-filter-file."
        )
    return fitting[0]
