"""One value per region, saved as an image: the atlas itself in OUTPUT, and maps of results."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import nibabel as nb
import numpy as np

from fairconn.atlases.base import Layer
from fairconn.io.dataset import atlas_folder
from fairconn.io.files import atomic, write_table
from fairconn.io.images.base import Piece, Surface, Voxels, sample_volume
from fairconn.io.images.cifti import write_cifti
from fairconn.io.images.nifti import write_frames


def merge_layers(layers: Sequence[Layer], data: Sequence[Piece]) -> Layer:
    """One layer, in which the earlier wins an overlap. `data` locates CIFTI structures."""
    names: list[str] = []
    surfaces: dict[str, np.ndarray] = {}
    volume, affine = None, np.eye(4)
    for layer in layers:
        surfaces |= {side: np.where(labels, labels + len(names), 0) for side, labels in layer.surfaces.items()}
        own, own_affine = layer.volume, layer.affine
        for piece in data if layer.by_structure else ():
            if isinstance(piece, Voxels) and piece.indices is not None:
                own, own_affine = np.zeros(piece.shape, np.int32) if own is None else own, piece.affine
                own[tuple(piece.indices.T)] = layer.labels_at(piece)
        if own is not None:
            if volume is None:
                volume, affine = np.zeros_like(own), own_affine
            own = sample_volume(own, own_affine, Voxels(volume.shape, affine)).reshape(volume.shape, order="F")
            volume = np.where((volume == 0) & (own > 0), own + len(names), volume)
        names += layer.names
    return Layer(layers[0].source, names, surfaces, volume, affine)


def write_atlas(output_dir: Path, label: str, layers: Sequence[Layer], data: Sequence[Piece]) -> None:
    atlas = merge_layers(layers, data)
    stem, codes = atlas_folder(output_dir, label) / f"atlas-{label}_dseg", np.arange(len(atlas.names) + 1)
    colours = np.random.default_rng(0).random((len(codes), 3))
    table = {code: (name, (*colours[code], float(code > 0))) for code, name in enumerate(["???", *atlas.names])}
    if len(layers) == 1 and atlas.source.endswith(".dlabel.nii"):
        with atomic(stem.with_suffix(".dlabel.nii")) as partial:
            shutil.copyfile(atlas.source, partial)
    else:
        _write(stem, ".dlabel.nii", atlas, codes[None].astype(np.int32), nb.cifti2.LabelAxis([label], table))
    write_table(stem.with_suffix(".tsv"), {"index": codes[1:], "name": list(atlas.names)})


def write_maps(stem: Path, atlas: Layer, names: Sequence[str], values: np.ndarray) -> Path:
    """Save (maps, regions) values as a 4D NIfTI, or as a dscalar for a surface atlas. Outside is NaN."""
    padded = np.column_stack([np.full(len(values), np.nan), values]).astype(np.float32)
    return _write(stem, ".dscalar.nii", atlas, padded, nb.cifti2.ScalarAxis(names))


def _write(stem: Path, cifti_ending: str, atlas: Layer, by_label: np.ndarray, rows: nb.cifti2.Axis) -> Path:
    if atlas.volume is not None and not atlas.surfaces:
        path = stem.with_name(stem.name + ".nii.gz")
        labels = atlas.volume.ravel("F")
        shape = atlas.volume.shape + ((len(by_label),) if cifti_ending == ".dscalar.nii" else ())
        write_frames(path, (row[labels] for row in by_label), shape, by_label.dtype, atlas.affine)
        return path
    pieces: list[Piece] = [
        Surface(side, np.arange(len(labels)), len(labels)) for side, labels in atlas.surfaces.items()
    ]
    if atlas.volume is not None:
        pieces.append(Voxels(atlas.volume.shape, atlas.affine, np.argwhere(atlas.volume), "OTHER"))
    labels = np.concatenate([atlas.labels_at(piece) for piece in pieces])
    path = stem.with_name(stem.name + cifti_ending)
    write_cifti(
        path,
        [by_label[:, labels]],
        rows,
        pieces,
        "ConnDenseLabel" if "label" in cifti_ending else "ConnDenseScalar",
    )
    return path
