"""Everything that is taken from a run's images: atlases' parcel means, and the signals that its table lacks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from fairconn import atlases
from fairconn.atlases.base import Layer
from fairconn.connectome.parcels import expected_steps, scaled_dvars, stream_means
from fairconn.errors import InputError
from fairconn.io.images import open_bold
from fairconn.io.images.base import Bold, Surface, Voxels, sample_volume
from fairconn.io.images.nifti import read_volume
from fairconn.io.images.spill import spill_image
from fairconn.io.layouts.base import Image
from fairconn.study.participant.choice import Choice, layer_image

TISSUES = ("white_matter", "csf")
_NEEDS_BRAIN = {"global_signal", "cortical_signal", "dvars", "std_dvars"}


@dataclass(frozen=True)
class Parcellation:
    names: list[str]
    values: np.ndarray
    coverage: np.ndarray


def load_layers(atlas: str, choice: Choice) -> list[tuple[Layer, Image]]:
    layers = []
    for position, name in enumerate(atlases.layer_names(atlas)):
        if (image := layer_image(name, position, choice)) is None:
            raise InputError(
                f"{name} needs the volume that goes with {choice.image.files[0]}. Give it, or drop {name}."
            )
        layers.append((atlases.load_layer(name, image.space, image.aseg), image))
    return layers


def brain_mask(bold: Bold, mask: Path | None) -> np.ndarray:
    """The mask file's locations. Without one, all of a surface, or FSL's intensity rule on a volume's first frame."""
    grid = bold.pieces[0]
    if isinstance(grid, Surface) or grid.indices is not None:
        return np.ones(bold.size, bool)
    if mask:
        return sample_volume(*read_volume(mask), grid) > 0.5
    frame = np.nan_to_num(next(bold.parts[0].read(np.arange(bold.size)))[:, 0])
    low, high = np.percentile(frame, [2, 98])
    demeaned = low < -0.5 * high
    return frame != 0 if demeaned else frame > low + 0.1 * (high - low)


def extract(
    choice: Choice, bold: Bold, atlas_names: Sequence[str], signals: Collection[str], min_coverage: float
) -> tuple[list[Parcellation], dict[str, np.ndarray], list[str]]:
    """One pass gives each atlas's parcels, those of `signals` that the images can give, and notes on them."""
    regions = _Regions(choice, bold)
    layered = [load_layers(atlas, choice) for atlas in atlas_names]
    rows = [np.concatenate([regions.add_layer(*pair) for pair in layers]) for layers in layered]
    brain = brain_mask(bold, choice.image.mask) if _NEEDS_BRAIN & set(signals) else None
    masks, notes = _signal_masks(choice, regions, brain, signals)
    signal_rows = {name: regions.add(mask.astype(np.int32), image, 1)[0] for name, (mask, image) in masks.items()}
    dvars_mask = None
    if brain is not None and {"dvars", "std_dvars"} & set(signals):
        dvars_mask = np.pad(brain, (0, regions.n_locations - len(brain)))
    parts = [part for opened in regions.opened.values() for part in opened.parts]
    streamed = stream_means(parts, regions.membership(), bold.n_frames, dvars_mask)

    coverage = streamed.covered / np.concatenate(regions.sizes)
    parcellations = []
    for atlas, layers, here in zip(atlas_names, layered, rows, strict=True):
        values = np.where(coverage[here] >= min_coverage, streamed.means[:, here], np.nan)
        if np.isnan(values).all():
            raise InputError(
                f"No parcel of {atlas} is covered by {choice.image.files[0]}. Check that they are in one space."
            )
        parcellations.append(
            Parcellation([name for layer, _ in layers for name in layer.names], values, coverage[here])
        )
    frames, has_data = np.arange(bold.n_frames), ~streamed.missing_frames
    found = {
        name: np.interp(frames, frames[has_data], streamed.means[has_data, row])
        for name, row in signal_rows.items()
        if streamed.covered[row]
    }
    found["missing_data"] = streamed.missing_frames.astype(float)
    if "dvars" in signals and (dvars := scaled_dvars(streamed)) is not None:
        found["dvars"] = dvars
    if "std_dvars" in signals and brain is not None:
        expected = [expected_steps(chunk) for _, chunk in spill_image(bold, brain, Path.cwd()).series()]
        found["std_dvars"] = streamed.dvars / np.concatenate(expected).mean()
    return parcellations, found, notes


class _Regions:
    """Sets of locations, over the run's image followed by the volume that completes it."""

    def __init__(self, choice: Choice, bold: Bold) -> None:
        self.opened = {choice.image.files: bold}
        if choice.volume:
            volume = self.opened[choice.volume.files] = open_bold(choice.volume.files)
            if volume.n_frames != bold.n_frames:
                raise InputError(
                    f"{choice.volume.files[0]} has {volume.n_frames} frames and {choice.image.files[0].name} has "
                    f"{bold.n_frames}. Give images of one run."
                )
        self.starts = dict(zip(self.opened, [0, bold.size], strict=False))
        self.n_locations = sum(opened.size for opened in self.opened.values())
        self.masks = {
            image.files: brain_mask(self.opened[image.files], image.mask)
            for image in (choice.image, choice.volume)
            if image and image.mask
        }
        self.entries: list[np.ndarray] = []
        self.sizes: list[np.ndarray] = []

    def add(self, labels: np.ndarray, image: Image, count: int) -> np.ndarray:
        """Register `count` regions from their labels, and return their rows."""
        first, locations = sum(map(len, self.sizes)), np.flatnonzero(labels)
        self.sizes.append(np.bincount(labels[locations] - 1, minlength=count).clip(1).astype(float))
        if image.files in self.masks:
            locations = locations[self.masks[image.files][locations]]
        self.entries.append(np.array([labels[locations] - 1 + first, locations + self.starts[image.files]], np.int32))
        return first + np.arange(count)

    def add_layer(self, layer: Layer, image: Image) -> np.ndarray:
        pieces = self.opened[image.files].pieces
        rows = self.add(np.concatenate([layer.labels_at(piece) for piece in pieces]), image, len(layer.names))
        self.sizes[-1] /= layer.share_in_view(pieces[0]).clip(1e-9)
        return rows

    def membership(self) -> sparse.csc_array:
        rows, columns = np.hstack(self.entries)
        return sparse.csc_array((np.ones(len(rows)), (rows, columns)), (sum(map(len, self.sizes)), self.n_locations))


def _signal_masks(
    choice: Choice, regions: _Regions, brain: np.ndarray | None, signals: Collection[str]
) -> tuple[dict[str, tuple[np.ndarray, Image]], list[str]]:
    masks, notes = {}, []
    if brain is not None:
        pieces = regions.opened[choice.image.files].pieces
        cortex = np.concatenate([np.full(len(piece), isinstance(piece, Surface)) for piece in pieces])
        if choice.image.format == "gifti":  # the medial wall is in the data, and in no parcel
            cortex &= np.isin(np.arange(len(cortex)), regions.entries[0][1])
        if "cortical_signal" in signals and not cortex.any():
            notes.append("A volume has no cortical vertices, so the cortical signal is the brain's mean.")
        masks["global_signal"] = brain, choice.image
        masks["cortical_signal"] = cortex if cortex.any() else brain, choice.image
    volume = choice.volume or choice.image
    grid = regions.opened[volume.files].pieces[0]
    for tissue in TISSUES:
        if tissue in signals and isinstance(grid, Voxels) and (mask := _tissue_mask(tissue, volume, grid)) is not None:
            masks[tissue] = mask, volume
    return {name: mask for name, mask in masks.items() if name in signals}, notes


def _tissue_mask(tissue: str, image: Image, grid: Voxels) -> np.ndarray | None:
    """The pipeline's own mask, or FreeSurfer's labels eroded by a voxel to keep grey matter out."""
    if tissue in image.tissue_masks:
        return sample_volume(*read_volume(image.tissue_masks[tissue]), grid) > 0.5
    if image.aseg is None:
        return None
    from scipy.ndimage import binary_erosion

    labels = sample_volume(*read_volume(image.aseg), grid)
    # wmparc numbers the white matter under each gyrus from 3000.
    mask = np.isin(labels, [4, 43]) if tissue == "csf" else np.isin(labels, [2, 41]) | (labels >= 3000)
    eroded = binary_erosion(mask.reshape(grid.shape[::-1])).ravel()
    return eroded if eroded.any() else mask
