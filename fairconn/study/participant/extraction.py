"""Everything that is taken from a run's images: atlases' parcel means, and the signals that its table lacks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
lazy from scipy.ndimage import binary_erosion

from fairconn import atlases
from fairconn.atlases.base import Layer
from fairconn.connectome.parcels import expected_steps, scaled_dvars, stream_means
from fairconn.errors import InputError
from fairconn.io.images import open_bold
from fairconn.io.images.base import Bold, Surface, Voxels, sample_volume
from fairconn.io.images.nifti import read_volume
from fairconn.io.images.spill import spill_image
from fairconn.io.layouts.base import Image
from fairconn.settings.strategies import TISSUES
from fairconn.study.participant.choice import Choice, layer_image

_DVARS_SIGNALS = {"dvars", "std_dvars"}
_SIGNALS_OF_THE_BRAIN = {"global_signal", "cortical_signal", *_DVARS_SIGNALS}

# FreeSurfer's labels. wmparc numbers the white matter under each gyrus from 3000.
_LATERAL_VENTRICLES = [4, 43]
_CEREBRAL_WHITE_MATTER = [2, 41]
_FIRST_GYRAL_WHITE_MATTER = 3000


@dataclass(frozen=True)
class Parcellation:
    """One atlas's parcel means in one run.

    Attributes
    ----------
    names : list of str
    values : array of shape (n_frames, n_parcels)
        NaN for a parcel that is too little covered.
    coverage : array of shape (n_parcels,)
        The share of each parcel that has signal.
    """

    names: list[str]
    values: np.ndarray
    coverage: np.ndarray


class Extracted(NamedTuple):
    """What one pass over the images gives: a parcellation for each atlas, signals by name, and notes on them."""

    parcellations: list[Parcellation]
    signals: dict[str, np.ndarray]
    notes: list[str]


class PlacedLayer(NamedTuple):
    """A layer of an atlas, and the image that it is laid on."""

    layer: Layer
    image: Image


class _PlacedMask(NamedTuple):
    mask: np.ndarray
    image: Image


def load_layers(atlas: str, choice: Choice) -> list[PlacedLayer]:
    """Load an atlas's layers, each in the space of the image that it is read from."""
    layers = []
    for position, name in enumerate(atlases.layer_names(atlas)):
        image = layer_image(name, position, choice)
        if image is None:
            raise InputError(
                f"{name} needs the volume that goes with {choice.image.files[0]}. Give it, or drop {name}."
            )
        layers.append(PlacedLayer(atlases.load_layer(name, image.space, image.aseg), image))
    return layers


def brain_mask(bold: Bold, mask_file: Path | None) -> np.ndarray:
    """Mark the locations that are brain.

    These are all of a surface, or the mask file's voxels. A volume without a mask gets FSL's intensity rule on its
    first frame: brain is brighter than a tenth of the way from the 2nd to the 98th percentile.

    Returns
    -------
    array of bool, shape (n_locations,)
    """
    grid = bold.pieces[0]
    if isinstance(grid, Surface) or grid.indices is not None:
        return np.ones(bold.size, bool)
    if mask_file:
        return _read_mask(mask_file, grid)
    first_block = next(bold.parts[0].read(np.arange(bold.size)))
    frame = np.nan_to_num(first_block[:, 0])
    low, high = np.percentile(frame, [2, 98])
    is_demeaned = low < -0.5 * high
    if is_demeaned:
        return frame != 0
    return frame > low + 0.1 * (high - low)


def extract(
    choice: Choice,
    bold: Bold,
    atlas_names: Sequence[str],
    signals: Collection[str],
    min_coverage: float,
    work_dir: Path | None = None,
) -> Extracted:
    """Read a run once, for each atlas's parcels and for those of `signals` that the images can give.

    Parameters
    ----------
    bold : Bold
        `choice.image`, opened.
    min_coverage : float
        A parcel with a smaller share covered is NaN.
    work_dir : Path, optional
        Holds the image's values while standardized DVARS is computed. By default, the current folder.
    """
    regions = _Regions(choice, bold)
    layers_by_atlas = [load_layers(atlas, choice) for atlas in atlas_names]
    rows_by_atlas = [regions.add_atlas(layers) for layers in layers_by_atlas]

    brain = None
    if _SIGNALS_OF_THE_BRAIN.intersection(signals):
        brain = brain_mask(bold, choice.image.mask)
    masks = _signal_masks(choice, regions, brain, signals)
    signal_rows = {name: regions.add_mask(placed) for name, placed in masks.items()}
    dvars_mask = None
    if brain is not None and _DVARS_SIGNALS.intersection(signals):
        dvars_mask = np.pad(brain, (0, regions.n_locations - len(brain)))

    parts = [part for opened in regions.opened.values() for part in opened.parts]
    streamed = stream_means(parts, regions.membership(), bold.n_frames, dvars_mask)

    coverage = streamed.covered / np.concatenate(regions.sizes)
    parcellations = []
    for layers, rows in zip(layers_by_atlas, rows_by_atlas, strict=True):
        values = np.where(coverage[rows] >= min_coverage, streamed.means[:, rows], np.nan)
        names = [name for placed in layers for name in placed.layer.names]
        parcellations.append(Parcellation(names, values, coverage[rows]))

    computed = {}
    for name, row in signal_rows.items():
        if streamed.covered[row]:
            computed[name] = _fill_missing_frames(streamed.means[:, row], streamed.missing_frames)
    computed["missing_data"] = streamed.missing_frames.astype(float)
    dvars = scaled_dvars(streamed) if "dvars" in signals else None
    if dvars is not None:
        computed["dvars"] = dvars
    if "std_dvars" in signals and brain is not None:
        computed["std_dvars"] = streamed.dvars / _expected_dvars(bold, brain, work_dir or Path.cwd())

    notes = []
    if "cortical_signal" in signals and not _cortex_mask(choice, regions).any():
        notes.append("A volume has no cortical vertices, so the cortical signal is the brain's mean.")
    return Extracted(parcellations, computed, notes)


def _fill_missing_frames(signal: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    frames = np.arange(len(signal))
    return np.interp(frames, frames[~is_missing], signal[~is_missing])


def _expected_dvars(bold: Bold, brain: np.ndarray, work_dir: Path) -> float:
    """Compute the DVARS of a run without artefacts. This needs each location's whole series, so a second pass."""
    expected = [expected_steps(chunk) for _, chunk in spill_image(bold, brain, work_dir).series()]
    return np.concatenate(expected).mean()


class _Regions:
    """Sets of locations, over the run's image followed by the volume that completes it.

    Each region is a row of the `membership` matrix. The dicts are keyed by an image's files.
    """

    def __init__(self, choice: Choice, bold: Bold) -> None:
        self.opened = {choice.image.files: bold}
        self.first_columns = {choice.image.files: 0}
        if choice.volume:
            volume = open_bold(choice.volume.files)
            if volume.n_frames != bold.n_frames:
                raise InputError(
                    f"{choice.volume.files[0]} has {volume.n_frames} frames and {choice.image.files[0].name} has "
                    f"{bold.n_frames}. Give images of one run."
                )
            self.opened[choice.volume.files] = volume
            self.first_columns[choice.volume.files] = bold.size
        self.n_locations = sum(opened.size for opened in self.opened.values())

        self.brain_masks = {}
        for image in (choice.image, choice.volume):
            if image and image.mask:
                self.brain_masks[image.files] = brain_mask(self.opened[image.files], image.mask)

        # Each list has an array for each layer or mask that was added.
        self.rows: list[np.ndarray] = []
        self.columns: list[np.ndarray] = []
        self.sizes: list[np.ndarray] = []

    @property
    def n_regions(self) -> int:
        return sum(map(len, self.sizes))

    def add_atlas(self, layers: Sequence[PlacedLayer]) -> np.ndarray:
        """Register an atlas's parcels, and return their rows."""
        rows = []
        for layer, image in layers:
            pieces = self.opened[image.files].pieces
            labels = np.concatenate([layer.labels_at(piece) for piece in pieces])
            rows.append(self._add(labels, image, len(layer.names)))
            # A parcel's size includes what lies outside the field of view.
            self.sizes[-1] /= layer.share_in_view(pieces[0]).clip(1e-9)
        return np.concatenate(rows)

    def add_mask(self, placed: _PlacedMask) -> int:
        """Register one region, and return its row."""
        return int(self._add(placed.mask.astype(np.int32), placed.image, 1)[0])

    def _add(self, labels: np.ndarray, image: Image, count: int) -> np.ndarray:
        """Register `count` regions from labels that count from 1, and return their rows."""
        first_row = self.n_regions
        locations = np.flatnonzero(labels)
        self.sizes.append(np.bincount(labels[locations] - 1, minlength=count).clip(1).astype(float))
        if image.files in self.brain_masks:
            is_brain = self.brain_masks[image.files]
            locations = locations[is_brain[locations]]
        self.rows.append((labels[locations] - 1 + first_row).astype(np.int32))
        self.columns.append((locations + self.first_columns[image.files]).astype(np.int32))
        return first_row + np.arange(count)

    def membership(self) -> sparse.csc_array:
        """Give the (regions, locations) matrix that has a 1 where a location is in a region."""
        rows = np.concatenate(self.rows)
        columns = np.concatenate(self.columns)
        return sparse.csc_array((np.ones(len(rows)), (rows, columns)), (self.n_regions, self.n_locations))


def _signal_masks(
    choice: Choice, regions: _Regions, brain: np.ndarray | None, signals: Collection[str]
) -> dict[str, _PlacedMask]:
    """Find the locations that each wanted signal is the mean of, where the images show them."""
    masks = {}
    if brain is not None and "global_signal" in signals:
        masks["global_signal"] = _PlacedMask(brain, choice.image)
    if brain is not None and "cortical_signal" in signals:
        cortex = _cortex_mask(choice, regions)
        masks["cortical_signal"] = _PlacedMask(cortex if cortex.any() else brain, choice.image)

    volume = choice.volume or choice.image
    grid = regions.opened[volume.files].pieces[0]
    for tissue in TISSUES:
        if tissue in signals and isinstance(grid, Voxels):
            mask = _tissue_mask(tissue, volume, grid)
            if mask is not None:
                masks[tissue] = _PlacedMask(mask, volume)
    return masks


def _cortex_mask(choice: Choice, regions: _Regions) -> np.ndarray:
    """Mark every vertex, so that the signal does not depend on which atlases are asked for."""
    pieces = regions.opened[choice.image.files].pieces
    return np.concatenate([np.full(len(piece), isinstance(piece, Surface)) for piece in pieces])


def _tissue_mask(tissue: str, image: Image, grid: Voxels) -> np.ndarray | None:
    """Take the pipeline's own mask, or FreeSurfer's labels eroded by a voxel to keep grey matter out."""
    if tissue in image.tissue_masks:
        return _read_mask(image.tissue_masks[tissue], grid)
    if image.aseg is None:
        return None
    labels = sample_volume(*read_volume(image.aseg), grid)
    if tissue == "csf":
        mask = np.isin(labels, _LATERAL_VENTRICLES)
    else:
        mask = np.isin(labels, _CEREBRAL_WHITE_MATTER) | (labels >= _FIRST_GYRAL_WHITE_MATTER)
    eroded = binary_erosion(mask.reshape(grid.shape[::-1])).ravel()
    return eroded if eroded.any() else mask


def _read_mask(path: Path, grid: Voxels) -> np.ndarray:
    return sample_volume(*read_volume(path), grid) > 0.5
