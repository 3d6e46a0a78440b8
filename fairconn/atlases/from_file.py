"""Atlases that are files: a volume, a dlabel, or a pair of annot or label.gii files.

A *code* is the number that a file gives a region. A `Layer` has *labels* in their place, which count from 1.
"""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, cast

import nibabel as nb
import numpy as np

from fairconn.atlases.base import Layer, renumber, shift_labels
from fairconn.atlases.label_tables import LabelRow, find_label_table, read_cifti_names, read_label_table
from fairconn.atlases.sides import check_sides
from fairconn.errors import InputError, MissingInputError, listed
from fairconn.io.images import cifti
from fairconn.io.images.base import Surface, reading
from fairconn.io.images.nifti import read_volume
from fairconn.io.series import MOST_REGIONS
from fairconn.io.unreadable import is_listed

_HEMISPHERE_ENDINGS = (".annot", ".label.gii")
_VOLUME_ENDINGS = (".nii", ".nii.gz")
_DLABEL_ENDING = ".dlabel.nii"
# The names that surface atlases give to what is not a region.
_BACKGROUND = re.compile(r"\?\?\?|unknown|background.*|.*medial_?wall|corpuscallosum", re.IGNORECASE)
_WORD_FOR_LEFT = re.compile(r"(?<![A-Za-z])(lh|LH|L|left)(?![A-Za-z])")
_WORD_FOR_RIGHT = {"lh": "rh", "LH": "RH", "L": "R", "left": "right"}
# Codes that are stored as scaled numbers may miss a whole number by this much.
_LARGEST_ROUNDING = 1e-3


class _Hemisphere(NamedTuple):
    """One hemisphere's file: the code at each vertex, and the name of each code that is a region."""

    codes: np.ndarray
    regions: dict[int, str]


def companions(path: Path) -> list[Path]:
    """List an atlas file, followed by its right hemisphere or by its table if it has one."""
    if path.name.endswith(_HEMISPHERE_ENDINGS):
        return [path, _find_right_hemisphere(path)]
    table = find_label_table(path)
    return [path, table] if table else [path]


def _find_right_hemisphere(left: Path) -> Path:
    right = left.with_name(_WORD_FOR_LEFT.sub(lambda word: _WORD_FOR_RIGHT[word[0]], left.name, count=1))
    if right == left or not is_listed(right):
        raise MissingInputError(
            f"{left}: give the left hemisphere's file (lh or hemi-L), with the right one beside it."
        )
    return right


def read_atlas_file(path: Path) -> Layer:
    """Read an atlas from a NIfTI volume, a dlabel, or the left hemisphere's annot or label.gii file."""
    files = companions(path)
    if path.name.endswith(_HEMISPHERE_ENDINGS):
        layer = _read_hemispheres(*files)
    elif path.name.endswith(_DLABEL_ENDING):
        layer = _read_dlabel(*files)
    elif path.name.endswith(_VOLUME_ENDINGS):
        layer = _read_volume_atlas(*files)
    else:
        raise InputError(
            f"{path} is not named as an atlas's image is: .nii, .nii.gz, .dlabel.nii, .annot or .label.gii. Give the "
            "image, with any table of names beside it."
        )

    if not 2 <= len(layer.names) <= MOST_REGIONS:
        raise InputError(f"{path} has {len(layer.names):,} regions; an atlas needs 2 to {MOST_REGIONS:,}.")
    repeated = [name for name, count in Counter(layer.names).items() if count > 1]
    if repeated:
        raise InputError(f"{files[-1]} gives several regions one name: {listed(repeated)}. Make the names unique.")
    check_sides(layer)
    return layer


def read_labelled_volume(path: Path, regions: Mapping[int, str]) -> Layer:
    """Read a volume whose regions are known, as names by code. Any other code is background."""
    values, affine = read_volume(path)
    return Layer(str(path), list(regions.values()), volume=renumber(values, list(regions)), affine=affine)


def _read_volume_atlas(path: Path, table: Path | None = None) -> Layer:
    """Read a user's volume, in which every code but 0 is a region. Without a table, the codes are the names."""
    values, affine = read_volume(path)
    distinct = np.unique(values[values != 0])
    if not distinct.size or np.abs(distinct - np.rint(distinct)).max() > _LARGEST_ROUNDING:
        raise InputError(f"{path} does not hold whole-number labels. Give a discrete segmentation.")
    codes = np.unique(np.rint(distinct)).astype(int).tolist()

    rows = read_label_table(table) if table else [LabelRow(code, str(code)) for code in codes]
    if len({row.code for row in rows}) < len(rows):
        raise InputError(f"{table} lists an index twice. Give each label one row.")
    regions = {row.code: row.name for row in rows if row.code != 0}
    unnamed = sorted(set(codes) - set(regions))
    if unnamed:
        raise InputError(f"{path} has labels that {table} lacks: {listed(unnamed)}. Give the atlas's own table.")
    return Layer(str(path), list(regions.values()), volume=renumber(values, list(regions)), affine=affine)


def _without_background(names: Mapping[int, str]) -> dict[int, str]:
    """Keep the names that are regions', in the order of their codes."""
    return {code: name for code, name in sorted(names.items()) if not _BACKGROUND.fullmatch(name)}


def _read_dlabel(path: Path, table: Path | None = None) -> Layer:
    """Read the first map of a dlabel file. A table can give its regions the names that XCP-D's connectomes have."""
    header = cifti.read_header(path)
    names = {}
    for entry in header.row_map.findall("NamedMap[1]/LabelTable/Label"):
        names[int(entry.attrib["Key"])] = (entry.text or "").strip()
    names.pop(0, None)
    new_names = read_cifti_names(table) if table else {}
    regions = {code: new_names.get(name, name) for code, name in _without_background(names).items()}
    first_map = cifti.read_columns(path, header)[:, 0]
    labels = renumber(first_map, list(regions))

    surfaces = {}
    volume = None
    affine = np.eye(4)
    start = 0
    for piece in cifti.list_pieces(path, header):
        piece_labels = labels[start : start + len(piece)]
        start += len(piece)
        if isinstance(piece, Surface):
            surfaces[piece.hemisphere] = np.zeros(piece.mesh_size, np.int32)
            surfaces[piece.hemisphere][piece.vertices] = piece_labels
        elif piece_labels.any() and piece.indices is not None:
            if volume is None:
                volume = np.zeros(piece.shape, np.int32)
                affine = piece.affine
            volume[tuple(piece.indices.T)] = piece_labels
    return Layer(str(path), list(regions.values()), surfaces, volume, affine)


def _read_hemispheres(left_path: Path, right_path: Path) -> Layer:
    """Read a pair of files. Unless they share one numbering, the left's regions come first."""
    left = _read_hemisphere(left_path)
    right = _read_hemisphere(right_path)
    left_names = list(left.regions.values())
    right_names = list(right.regions.values())
    left_labels = renumber(left.codes, list(left.regions))
    right_labels = renumber(right.codes, list(right.regions))

    if left.regions == right.regions:
        # One table serves both. Either it lists every region of the brain, or each name stands for one on each side.
        labels_on_both_sides = np.intersect1d(left_labels, right_labels)
        if not labels_on_both_sides.any():
            return Layer(str(left_path), left_names, {"L": left_labels, "R": right_labels})
        left_names = [f"L_{name}" for name in left_names]
        right_names = [f"R_{name}" for name in right_names]
    surfaces = {"L": left_labels, "R": shift_labels(right_labels, len(left_names))}
    return Layer(str(left_path), left_names + right_names, surfaces)


def _read_hemisphere(path: Path) -> _Hemisphere:
    with reading(path):
        if path.suffix == ".annot":
            # An annot file's codes are positions in its list of names, so 0 may be a region.
            codes, _, encoded_names = nb.freesurfer.read_annot(path)
            names = {code: bytes(name).decode() for code, name in enumerate(encoded_names)}
        else:
            image = cast(nb.GiftiImage, nb.load(path))
            codes = image.darrays[0].data
            names = image.labeltable.get_labels_as_dict()
            names.pop(0, None)
    return _Hemisphere(codes, _without_background(names))
