"""One value per region, saved as an image: the atlas itself in OUTPUT, and maps of results."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import nibabel as nb
import numpy as np

from fairconn.atlases.base import Layer, shift_labels
from fairconn.io.dataset import atlas_folder
from fairconn.io.files import atomic, write_table
from fairconn.io.images.base import Piece, Surface, Voxels, sample_volume
from fairconn.io.images.cifti import write_cifti
from fairconn.io.images.nifti import Volume, write_frames

_BACKGROUND_NAME = "???"  # Connectome Workbench's


def merge_layers(layers: Sequence[Layer], data: Sequence[Piece]) -> Layer:
    """Join layers into one, whose regions are those of each layer in turn.

    Parameters
    ----------
    layers : sequence of Layer
        Their volumes are put on the grid of the first, and the earlier layer wins where they overlap.
    data : sequence of Surface or Voxels
        The pieces of a BOLD image, which locate a layer of CIFTI structures.
    """
    names: list[str] = []
    surfaces: dict[str, np.ndarray] = {}
    volume = None
    affine = np.eye(4)
    for layer in layers:
        for hemisphere, labels in layer.surfaces.items():
            surfaces[hemisphere] = shift_labels(labels, len(names))

        layer_volume = _volume_of(layer, data)
        if layer_volume is not None:
            if volume is None:
                volume = np.zeros_like(layer_volume.values)
                affine = layer_volume.affine
            labels = sample_volume(layer_volume.values, layer_volume.affine, Voxels(volume.shape, affine))
            labels = labels.reshape(volume.shape, order="F")
            volume = np.where(volume == 0, shift_labels(labels, len(names)), volume)
        names.extend(layer.names)
    return Layer(layers[0].source, names, surfaces, volume, affine)


def _volume_of(layer: Layer, data: Sequence[Piece]) -> Volume | None:
    """Give a layer's volume. For CIFTI structures, it is drawn from the data's own voxels."""
    if not layer.by_structure:
        return None if layer.volume is None else Volume(layer.volume, layer.affine)
    volume = None
    for piece in data:
        if isinstance(piece, Voxels) and piece.indices is not None:
            if volume is None:
                volume = Volume(np.zeros(piece.shape, np.int32), piece.affine)
            volume.values[tuple(piece.indices.T)] = layer.labels_at(piece)
    return volume


def write_atlas(output_dir: Path, label: str, layers: Sequence[Layer], data: Sequence[Piece]) -> None:
    """Save an atlas in OUTPUT, as a NIfTI volume or a dlabel, with a table of its regions.

    Parameters
    ----------
    output_dir : Path
        OUTPUT.
    label : str
        The atlas's label in file names.
    layers, data
        As in `merge_layers`.
    """
    atlas = merge_layers(layers, data)
    stem = atlas_folder(output_dir, label) / f"atlas-{label}_dseg"
    codes = np.arange(len(atlas.names) + 1)
    by_label = codes[np.newaxis].astype(np.int32)

    if len(layers) == 1 and atlas.source.endswith(".dlabel.nii"):
        with atomic(stem.with_suffix(".dlabel.nii")) as temporary:
            shutil.copyfile(atlas.source, temporary)
    elif atlas.volume is not None and not atlas.surfaces:
        _write_nifti(stem.with_suffix(".nii.gz"), atlas.volume, atlas.affine, by_label, shape=atlas.volume.shape)
    else:
        rows = _label_axis(label, atlas.names)
        _write_cifti(stem.with_suffix(".dlabel.nii"), atlas, by_label, rows, intent="ConnDenseLabel")
    write_table(stem.with_suffix(".tsv"), {"index": codes[1:], "name": list(atlas.names)})


def _label_axis(label: str, names: Sequence[str]) -> nb.cifti2.LabelAxis:
    """Give each region a colour, which is random but the same every time. The background is transparent."""
    colours = np.random.default_rng(0).random((len(names) + 1, 3))
    table = {}
    for code, name in enumerate([_BACKGROUND_NAME, *names]):
        opacity = 1.0 if code else 0.0
        table[code] = (name, (*colours[code], opacity))
    return nb.cifti2.LabelAxis([label], table)


def write_maps(stem: Path, atlas: Layer, names: Sequence[str], values: np.ndarray) -> Path:
    """Save maps of results as a 4D NIfTI image, or as a dscalar for an atlas with surfaces.

    Parameters
    ----------
    stem : Path
        The path without its extension.
    atlas : Layer
        Where the regions lie. Outside them, the maps are NaN.
    names : sequence of str
        The maps' names, which only a dscalar can hold.
    values : array of shape (n_maps, n_regions)
        Each map's value in each region.

    Returns
    -------
    Path
        The file that was written.
    """
    background = np.full(len(values), np.nan)
    by_label = np.column_stack([background, values]).astype(np.float32)
    if atlas.volume is not None and not atlas.surfaces:
        path = stem.with_name(f"{stem.name}.nii.gz")
        _write_nifti(path, atlas.volume, atlas.affine, by_label, shape=(*atlas.volume.shape, len(values)))
    else:
        path = stem.with_name(f"{stem.name}.dscalar.nii")
        _write_cifti(path, atlas, by_label, nb.cifti2.ScalarAxis(names), intent="ConnDenseScalar")
    return path


def _write_nifti(
    path: Path, volume: np.ndarray, affine: np.ndarray, by_label: np.ndarray, shape: tuple[int, ...]
) -> None:
    """Paint a volume of labels with each row of `by_label`, which has the shape (n_maps, 1 + n_regions)."""
    labels = volume.ravel("F")
    frames = (row[labels] for row in by_label)
    write_frames(path, frames, shape, by_label.dtype, affine)


def _write_cifti(path: Path, atlas: Layer, by_label: np.ndarray, rows: nb.cifti2.Axis, intent: str) -> None:
    """Paint whole meshes and the labelled voxels with each row of `by_label`, as `_write_nifti` paints a volume."""
    pieces: list[Piece] = []
    for hemisphere, labels in atlas.surfaces.items():
        pieces.append(Surface(hemisphere, np.arange(len(labels)), len(labels)))
    if atlas.volume is not None:
        pieces.append(Voxels(atlas.volume.shape, atlas.affine, np.argwhere(atlas.volume), "OTHER"))
    labels = np.concatenate([atlas.labels_at(piece) for piece in pieces])
    write_cifti(path, [by_label[:, labels]], rows, pieces, intent)
