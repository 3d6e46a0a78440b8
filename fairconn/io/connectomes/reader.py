"""A source's files as edges in Fisher z, all in one order of regions."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fairconn.connectome.correlation import connectivity
from fairconn.connectome.plausibility import judge_mean_correlation
from fairconn.errors import InputError, UsageError, listed
from fairconn.io.connectomes.arrays import close_archives, read_array
from fairconn.io.connectomes.base import Array
from fairconn.io.connectomes.derivative_files import read_hashed_columns, without_hash
from fairconn.io.connectomes.matrices import as_symmetric_matrix, check_correlations, upper_triangle
from fairconn.io.connectomes.series_layout import find_time_axis, without_index
from fairconn.io.connectomes.source import File, Source
from fairconn.io.series import MOST_REGIONS
from fairconn.models.fisher import fisher_z
from fairconn.models.triangles import Triangle, find_triangle, spread_sample

_FEWEST_REGIONS = 3
_FEWEST_FRAMES = 10


class Reader:
    """Reads any of a source's files as edges in the first file's order of regions.

    Making a reader reads and checks the first file, which all the others must then agree with.

    Parameters
    ----------
    source : Source
        The files, and the settings that say how to read them.

    Attributes
    ----------
    first : File
        The file that sets the regions and their order.
    names : tuple of str, or None
        The regions' names, if the files have them.
    regions : list of str
        Those names, or else the regions' numbers from 1.
    transposed : bool
        True where time series without a header have a row for each region.
    triangle : Triangle or None
        How the files hold their edges, if they are vectors.
    """

    def __init__(self, source: Source) -> None:
        files = [file for runs in source.files.values() for file in runs]
        if not files:
            raise InputError("Every participant was excluded at the participant level. See their reports for why.")
        self.settings = source.settings
        self.first = files[0]
        array = _read(self.first)

        self.transposed = False
        if self.first.is_series and not array.by_column:
            self.transposed = self._has_regions_in_rows(files)

        if array.is_fisher_z and self.settings.matrix_values == "r":
            raise InputError(f"{self.first} is CONN's, and so holds Fisher z. Add --matrix-values z.")

        self.triangle = None
        if not self.first.is_series and array.values.ndim == 1:
            self.triangle = self._find_triangle(len(array.values), files)
        elif self.settings.triangle:
            raise UsageError(f"--triangle has no effect, since {self.first} is no vector of edges. Leave it out.")

        n_regions = self._count_regions(self.first, array)
        self.names = array.names
        self.regions = list(array.names) if array.names else [str(number) for number in range(1, n_regions + 1)]
        self._check_regions(n_regions, source.n_regions)
        close_archives()

    def edges(self, file: File) -> np.ndarray:
        """Read one run's connectivity.

        Returns
        -------
        array of shape (n_edges,)
            Fisher z, for the upper triangle of `regions`, row by row. NaN is missing.
        """
        array = _read(file)
        order = self._region_order(file, array)
        if file.is_series:
            matrix = connectivity(self._usable_series(file, array), self.settings.kind)
        else:
            values = self.triangle.as_matrix(array.values) if self.triangle and array.values.ndim == 1 else array.values
            matrix = as_symmetric_matrix(file, values, are_correlations=self.settings.matrix_values == "r")
        if order is not None:
            matrix = matrix[np.ix_(order, order)]

        edges = matrix.ravel().take(upper_triangle(len(matrix)))
        known = edges[np.isfinite(edges)]
        if not len(known):
            raise InputError(f"{file} has no usable edge: every region is missing or flat. Remove the file.")
        if not file.is_series and self.settings.matrix_values == "z":
            return edges
        fault = judge_mean_correlation(float(known.mean()), len(matrix))
        if fault:
            raise InputError(f"{file} cannot be a brain's: {fault}. Denoise that run again, or remove the file.")
        return fisher_z(edges)

    def _find_triangle(self, n_values: int, files: Sequence[File]) -> Triangle:
        sampled = [_read(files[position]).values for position in spread_sample(len(files))]
        # A file of another size is refused by name when it is read.
        vectors = np.array([values for values in sampled if values.shape == (n_values,)])
        are_correlations = self.settings.matrix_values == "r"
        if are_correlations:
            check_correlations(self.first, vectors[0])
        origin = f"{self.first} and the others"
        return find_triangle(vectors, self.settings.triangle, origin, are_correlations=are_correlations)

    def _has_regions_in_rows(self, files: Sequence[File]) -> bool:
        """Tell which way the series lie, as the user says or as the scans' different lengths show."""
        if self.settings.timeseries_layout:
            return self.settings.timeseries_layout == "regions-by-frames"
        shapes = [_read(files[position]).values.shape for position in spread_sample(len(files))]
        time_axis = find_time_axis(shapes)
        if time_axis is None:
            raise InputError(
                f"{self.first} and the others have no header, and their shapes ({listed(dict.fromkeys(shapes), 3)}) "
                "differ too little to show which axis is time. Give --timeseries-layout frames-by-regions or "
                "regions-by-frames."
            )
        return time_axis == 1

    def _frames_by_regions(self, array: Array) -> np.ndarray:
        if self.transposed and not array.by_column:
            return array.values.T
        return array.values

    def _count_regions(self, file: File, array: Array) -> int:
        shape = array.values.shape
        if file.is_series:
            if len(shape) != 2:
                raise InputError(f"{file} has the shape {shape}; give a frames-by-regions table.")
            return self._frames_by_regions(array).shape[1]
        if len(shape) == 1:
            if self.triangle is None or shape[0] != self.triangle.n_values:
                raise InputError(
                    f"{file} is a vector of {shape[0]} values, and {self.first} is not. Use one atlas and one form for "
                    "everybody."
                )
            return self.triangle.n_regions
        if shape[0] != shape[1]:
            raise InputError(f"{file} has the shape {shape}; give a square matrix. For time series, use --timeseries.")
        return shape[0]

    def _check_regions(self, n_regions: int, n_in_atlas: int | None) -> None:
        """Check the number and the names of the first file's regions."""
        if n_in_atlas and n_regions != n_in_atlas:
            raise InputError(
                f"{self.first} has {n_regions:,} regions; its atlas has {n_in_atlas}, and the file cannot say which "
                "are lost. Check the file."
            )
        if not _FEWEST_REGIONS <= n_regions <= MOST_REGIONS:
            raise InputError(
                f"{self.first} has {n_regions:,} regions; {_FEWEST_REGIONS} to {MOST_REGIONS:,} are needed. Check "
                "the file."
            )
        repeated = [name for name, count in Counter(self.regions).items() if count > 1]
        if repeated:
            raise InputError(f"{self.first} names several regions {listed(repeated)}. Make the names unique.")

    def _region_order(self, file: File, array: Array) -> list[int] | None:
        """Give the position in this file of each of `regions`, or None where the order is already right."""
        n_regions = self._count_regions(file, array)
        if n_regions != len(self.regions) or (array.names is None) != (self.names is None):
            raise InputError(
                f"{file} has {_describe_regions(n_regions, array.names)} and {self.first} has "
                f"{_describe_regions(len(self.regions), self.names)}. Use one atlas for everybody."
            )
        if array.names is None or array.names == self.names:
            return None

        positions = {name: position for position, name in enumerate(array.names)}
        absent = [name for name in self.regions if name not in positions]
        if absent:
            raise InputError(
                f"{file} lacks the regions {listed(absent, 3)} of {self.first}. Use one atlas for everybody."
            )
        return [positions[name] for name in self.regions]

    def _usable_series(self, file: File, array: Array) -> np.ndarray:
        """Give the (n_frames, n_regions) series, without the frames that are censored or empty."""
        series = self._frames_by_regions(array)
        if file.outliers:
            series = _drop_outliers(series, file, file.outliers)
        series = series[~np.isnan(series).all(axis=1)]

        n_frames, n_regions = series.shape
        if n_frames < _FEWEST_FRAMES:
            raise InputError(f"{file} has {n_frames} usable frames; {_FEWEST_FRAMES} are needed. Remove the file.")
        if n_frames == n_regions and np.allclose(series, series.T, equal_nan=True):
            raise InputError(f"{file} is a symmetric matrix, not a time series. Give it with --connectomes.")
        return series


def _read(file: File) -> Array:
    array = read_array(file.path, file.member)
    if array.names:
        array = array._replace(names=tuple(map(without_hash, array.names)))
    return without_index(array) if file.is_series else array


def _describe_regions(n_regions: int, names: Sequence[str] | None) -> str:
    return f"{n_regions} named regions" if names else f"{n_regions} unnamed regions"


def _drop_outliers(series: np.ndarray, file: File, outliers: Path) -> np.ndarray:
    """Apply XCP-D's frame mask. It writes series either censored or interpolated, and only the length tells which."""
    columns = read_hashed_columns(outliers)
    flags = columns.get("denoising", columns.get("framewise_displacement"))
    if flags is None:
        raise InputError(f"{outliers} has no column framewise_displacement or denoising. Restore the file.")

    keep = flags == 0
    if len(series) == len(keep):
        return series[keep]
    if len(series) == keep.sum():
        return series
    raise InputError(
        f"{file} has {len(series)} frames, but {outliers.name} keeps {keep.sum()} of {len(keep)}. Restore them."
    )
