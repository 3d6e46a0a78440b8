"""Atlases that are files: a volume, a dlabel, or a pair of annot or label.gii files."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np

from fairconn.atlases.base import Layer, renumber
from fairconn.errors import InputError, MissingInputError, listed
from fairconn.io.files import read_text, restore_cell
from fairconn.io.images import cifti
from fairconn.io.images.base import Surface, reading
from fairconn.io.images.nifti import read_volume
from fairconn.io.series import MOST_REGIONS

_BACKGROUND = re.compile(r"\?\?\?|unknown|background.*|.*medial_?wall|corpuscallosum", re.IGNORECASE)
_LEFT = re.compile(r"(?<![A-Za-z])(lh|LH|L|left)(?![A-Za-z])")
_RIGHT = {"lh": "rh", "LH": "RH", "L": "R", "left": "right"}


def companions(path: Path) -> list[Path]:
    """The file, with its table or its right hemisphere."""
    if path.name.endswith((".annot", ".label.gii")):
        right = path.with_name(_LEFT.sub(lambda found: _RIGHT[found[0]], path.name, count=1))
        if right == path or not right.exists():
            raise MissingInputError(
                f"{path}: give the left hemisphere's file (lh or hemi-L), with the right one beside it."
            )
        return [path, right]
    if path.name.endswith(".dlabel.nii"):
        return [path]
    stem = path.name.removesuffix(".gz").removesuffix(".nii")
    if path.with_name(f"{stem}.tsv").exists():
        return [path, path.with_name(f"{stem}.tsv")]
    tables = sorted(path.parent.glob("*_dseg.tsv")) if stem.endswith("dseg") else []
    if len(tables) > 1:
        raise InputError(
            f"{path} has several tables beside it ({listed(t.name for t in tables)}). Name its own {stem}.tsv."
        )
    return [path, *tables]


def read_atlas_file(path: Path) -> Layer:
    files = companions(path)
    if path.name.endswith((".annot", ".label.gii")):
        layer = _read_hemispheres(files)
    else:
        layer = _read_dlabel(path) if path.name.endswith(".dlabel.nii") else _read_volume(*files)
    if not 2 <= len(layer.names) <= MOST_REGIONS:
        raise InputError(f"{path} has {len(layer.names):,} regions; an atlas needs 2 to {MOST_REGIONS:,}.")
    if repeated := [name for name, count in Counter(layer.names).items() if count > 1]:
        raise InputError(f"{files[-1]} gives several regions one name: {listed(repeated)}. Make the names unique.")
    return layer


def read_label_table(path: Path) -> list[tuple[int, str]]:
    header, *rows = ([cell.strip() for cell in line.split("\t")] for line in read_text(path).strip().split("\n"))
    header = [name.lower() for name in header]
    try:
        index, name = header.index("index"), header.index("name" if "name" in header else "label")
        return [(int(row[index]), restore_cell(row[name].strip('"'))) for row in rows if any(row)]
    except (ValueError, IndexError):
        raise InputError(
            f"{path} must be tab-separated, with whole numbers under `index` and text under `name` or `label`; its "
            f"columns are {listed(header)}."
        ) from None


def _read_volume(path: Path, table: Path | None = None) -> Layer:
    values, affine = read_volume(path)
    present = np.unique(values[values != 0])
    if not present.size or np.abs(present - np.rint(present)).max() > 1e-3:
        raise InputError(f"{path} does not hold whole-number labels. Give a discrete segmentation.")
    codes = np.unique(np.rint(present)).astype(int).tolist()
    rows = read_label_table(table) if table else [(code, str(code)) for code in codes]
    names = {code: name for code, name in rows if code != 0}
    if len(dict(rows)) < len(rows):
        raise InputError(f"{table} lists an index twice. Give each label one row.")
    if unnamed := sorted(set(codes) - set(names)):
        raise InputError(f"{path} has labels that {table} lacks: {listed(unnamed)}. Give the atlas's own table.")
    return Layer(str(path), list(names.values()), volume=renumber(values, list(names)), affine=affine)


def _regions(table: Mapping[int, str]) -> dict[int, str]:
    return {code: name for code, name in sorted(table.items()) if not _BACKGROUND.fullmatch(name)}


def _read_dlabel(path: Path) -> Layer:
    header, (rows, columns) = cifti.read_header(path)
    table = {
        int(label.attrib["Key"]): (label.text or "").strip() for label in rows.findall("NamedMap[1]/LabelTable/Label")
    }
    names = _regions({code: name for code, name in table.items() if code})
    labels = renumber(cifti.read_columns(path, header)[:, 0], list(names))
    surfaces, volume, affine = {}, None, np.eye(4)
    for piece in cifti.list_pieces(path, columns):
        here, labels = labels[: len(piece)], labels[len(piece) :]
        if isinstance(piece, Surface):
            surfaces[piece.hemisphere] = np.zeros(piece.mesh_size, np.int32)
            surfaces[piece.hemisphere][piece.vertices] = here
        elif here.any() and piece.indices is not None:
            volume, affine = np.zeros(piece.shape, np.int32) if volume is None else volume, piece.affine
            volume[tuple(piece.indices.T)] = here
    return Layer(str(path), list(names.values()), surfaces, volume, affine)


def _read_hemispheres(files: list[Path]) -> Layer:
    (left, left_table), (right, right_table) = map(_read_hemisphere, files)
    left_names, right_names = _regions(left_table), _regions(right_table)
    if left_names == right_names:  # one table for both: it lists either every region, or each name once
        on_left, on_right = set(np.unique(left).tolist()), set(np.unique(right).tolist())
        if on_left & on_right & set(left_names):
            left_names = {code: f"L_{name}" for code, name in left_names.items()}
            right_names = {code: f"R_{name}" for code, name in right_names.items()}
        else:
            surfaces = {"L": renumber(left, list(left_names)), "R": renumber(right, list(left_names))}
            return Layer(str(files[0]), list(left_names.values()), surfaces)
    right = renumber(right, list(right_names))
    surfaces = {"L": renumber(left, list(left_names)), "R": np.where(right, right + len(left_names), 0)}
    return Layer(str(files[0]), [*left_names.values(), *right_names.values()], surfaces)


def _read_hemisphere(path: Path) -> tuple[np.ndarray, dict[int, str]]:
    with reading(path):
        if path.suffix == ".annot":
            labels, _, names = nb.freesurfer.read_annot(path)
            return labels, {code: bytes(name).decode() for code, name in enumerate(names)}
        image: Any = nb.load(path)
        return image.darrays[0].data, {
            code: name for code, name in image.labeltable.get_labels_as_dict().items() if code
        }
