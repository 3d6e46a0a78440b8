"""Choosing, among a scan's images, the one that an atlas fits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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

_FORMATS = ("cifti", "nifti", "gifti")
_SPACES = ("fsLR", *MNI_SPACES, "fsaverage6", "fsaverage5", "fsaverage")
_NATIVE = ("", "T1w", "T2w", "anat", "orig", "func", "boldref", "fsnative")


@dataclass(frozen=True)
class Choice:
    """`volume` completes surface data: it gives the subcortex, or the tissue signals."""

    image: Image
    volume: Image | None = None


def layer_image(layer: str, position: int, choice: Choice) -> Image | None:
    """The image that a layer is read from. After the cortex, surface data turn to their volume."""
    on_volume = layer == atlases.OWN_ASEG or (position > 0 and choice.image.format == "gifti")
    return choice.volume if on_volume and choice.image.format != "nifti" else choice.image


def choose(scan: Scan, atlas: str, settings: Images, filters: Filters, wants_tissue: bool) -> Choice:
    name = build_name(scan.entities, "bold", "")
    images = sorted(_of_one_variant(scan, settings), key=_preference)
    allowed = [
        image
        for image in images
        if settings.file_format in (None, image.format)
        and passes(image.entities, filters, ("space", "cohort", "res", "den"))
    ]
    layers = atlases.layer_names(atlas)
    fitting = [image for image in allowed if _fits(layers[0], image, vouched="space" in filters)]
    if not fitting:
        spaces = listed(dict.fromkeys(f"{image.space or 'native'} ({image.format})" for image in images))
        raise InputError(
            f"{name} has no selected image that the atlas {Path(atlas).name} fits; it exists in {spaces}. Give an "
            "atlas in one of those spaces. If this atlas file is in one, say so with --space."
        )
    image = _one_of(fitting, layers[0], name)
    volumes = [other for other in images if other.format == "nifti"]
    for position, layer in enumerate(layers):
        if layer_image(layer, position, Choice(image)) is None:
            volumes = [other for other in volumes if _fits(layer, other, vouched=False)]
            if not volumes:
                raise InputError(
                    f"{name} has no volume from which {layer} could complete its {image.format} data. For the cortex "
                    f"alone, use --atlases {layers[0]}."
                )
            return Choice(image, volumes[0])
    segmented = [other for other in volumes if other.aseg or other.tissue_masks]
    return Choice(image, segmented[0] if wants_tissue and segmented and image.format != "nifti" else None)


def _of_one_variant(scan: Scan, settings: Images) -> list[Image]:
    variants = sorted({image.variant for image in scan.images})
    if variants == [""]:
        return scan.images
    if settings.hcp_variant not in variants and (settings.hcp_variant or len(variants) > 1):
        raise InputError(
            f"{scan.images[0].files[0].parent} holds HCP data cleaned as: {listed(variants)}. Variants are never "
            "mixed, so name one of these with --hcp-variant."
        )
    images = [image for image in scan.images if settings.hcp_variant in (None, image.variant)]
    if settings.hcp_registration and not any(image.registration == settings.hcp_registration for image in images):
        for image in (image for image in images if image.registration):
            raise InputError(
                f"{image.files[0]} is aligned by {image.registration}, not {settings.hcp_registration}. To use it, "
                f"give --hcp-registration {image.registration}."
            )
    return [image for image in images if image.registration in ("", settings.hcp_registration or image.registration)]


def _preference(image: Image) -> tuple[object, ...]:
    space = _SPACES.index(image.space) if image.space in _SPACES else len(_SPACES)
    resolution = image.entities.get("res", "").lstrip("0")
    return _FORMATS.index(image.format), space, resolution != "2", resolution, image.registration


def _fits(layer: str, image: Image, vouched: bool) -> bool:
    """`vouched` is for a space that the user named, which settles what a file's name leaves open."""
    usual_density = image.entities.get("den", "91k") in ("91k", "32k", "164k")
    if layer == atlases.OWN_ASEG:
        return image.aseg is not None
    if not atlases.is_file(layer):
        return usual_density and atlases.remotes(layer, image.space) is not None
    atlas = atlases.load_layer(layer)
    if bool(atlas.surfaces) == (image.format == "nifti"):
        return False
    if atlas.surfaces:
        has_every_part = image.format == "cifti" or atlas.volume is None
        mesh_size = MESH_SIZES.get(image.space) if usual_density else None
        return has_every_part and (vouched or mesh_size == len(next(iter(atlas.surfaces.values()))))
    if vouched or (space := _stated_space(layer)):
        return vouched or image.space.startswith(space)
    return image.space not in _NATIVE or _same_grid(layer, image)


def _stated_space(atlas: str) -> str:
    return "".join(re.findall(r"(?:^|_)(?:space|tpl)-([^_.]+)", Path(atlas).name)[:1])


def _same_grid(layer: str, image: Image) -> bool:
    atlas, data = atlases.load_layer(layer), load_header(image.files[0], 4)
    steps = np.linalg.solve(atlas.affine, data.affine)
    return (
        atlas.volume is not None
        and atlas.volume.size == np.prod(data.shape[:3])
        and np.allclose(steps, steps.round(), atol=1e-3)
    )


def _one_of(fitting: Sequence[Image], layer: str, name: str) -> Image:
    if len({image.space for image in fitting}) > 1 and fitting[0].format == "nifti" and atlases.is_file(layer):
        spaces = listed(dict.fromkeys(image.space or "native" for image in fitting))
        fitting = [image for image in fitting if _same_grid(layer, image)]
        if len({image.space for image in fitting}) != 1:
            raise InputError(f"{name} exists in {spaces}. Say with --space which one {Path(layer).name} is in.")
    if len(best := [image for image in fitting if _preference(image) == _preference(fitting[0])]) > 1:
        raise InputError(
            f"{name} has several images that would do: {listed(image.files[0].name for image in best)}. Choose one "
            "with --bids-filter-file."
        )
    return fitting[0]
