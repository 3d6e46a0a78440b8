"""A source's files as edges in Fisher z, all in one order of regions."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from fairconn.connectome.correlation import connectivity, fisher_z
from fairconn.errors import InputError, listed
from fairconn.io.connectomes.arrays import Array, close_archives, read_array
from fairconn.io.connectomes.source import File, Source
from fairconn.io.series import MOST_REGIONS, read_numeric_columns
from fairconn.models.prediction.features import count_regions

_LEAST_FRAMES = 10


class Reader:
    """Reads any of a source's files as edges in the first file's order of regions."""

    def __init__(self, source: Source) -> None:
        self.settings = source.settings
        files = [file for runs in source.files.values() for file in runs]
        if not files:
            raise InputError("Every participant was excluded at the participant level. See their reports for why.")
        self.first = files[0]
        array = read_array(self.first.path, self.first.member)
        self.transposed = self.first.is_series and not array.by_column and self._lies_transposed(files, array)
        self.names = array.names
        size = self._count_regions(self.first, array)
        self.regions = list(array.names or map(str, range(1, size + 1)))
        if not 3 <= size <= MOST_REGIONS or size != (source.n_regions or size):
            expected = (
                f"its atlas has {source.n_regions}, and the file cannot say which are lost"
                if source.n_regions
                else f"3 to {MOST_REGIONS:,} are needed"
            )
            raise InputError(f"{self.first} has {size:,} regions; {expected}. Check the file.")
        if repeated := [name for name, count in Counter(self.regions).items() if count > 1]:
            raise InputError(f"{self.first} names several regions {listed(repeated)}. Make the names unique.")
        if array.values.ndim == 1 and self.settings.matrix_values == "r":
            _check_triangle(self.first, array.values)
        close_archives()

    def _lies_transposed(self, files: Sequence[File], first: Array) -> bool:
        """Scans differ in length but never in regions, so the first other shape settles it."""
        if self.settings.timeseries_layout:
            return self.settings.timeseries_layout == "regions-by-frames"
        for file in files[1:]:
            if (shape := read_array(file.path, file.member).values.shape) != first.values.shape:
                return shape[0] == first.values.shape[0]
        raise InputError(
            f"{self.first} and all the others have the shape {first.values.shape} and no header, so nothing shows "
            "which axis is time. Give --timeseries-layout frames-by-regions or regions-by-frames."
        )

    def _count_regions(self, file: File, array: Array) -> int:
        shape = array.values.shape
        if file.is_series and len(shape) == 2:
            return shape[0] if self.transposed and not array.by_column else shape[1]
        if not file.is_series and len(shape) == 1:
            return count_regions(shape[0])
        if file.is_series or shape[0] != shape[1]:
            wanted = (
                "a frames-by-regions table" if file.is_series else "a square matrix. For time series, use --timeseries"
            )
            raise InputError(f"{file} has the shape {shape}; give {wanted}.")
        return shape[0]

    def edges(self, file: File) -> np.ndarray:
        array = read_array(file.path, file.member)
        order = self._order(file, array)
        matrix = self._from_series(file, array) if file.is_series else self._checked(file, array.values)
        matrix = matrix if order is None else matrix[np.ix_(order, order)]
        edges = matrix.ravel().take(_upper(len(matrix)))
        edges = edges if self.settings.matrix_values == "z" and not file.is_series else fisher_z(edges)
        if not np.isfinite(edges).any():
            raise InputError(f"{file} has no usable edge: every region is missing or flat. Remove the file.")
        return edges

    def _order(self, file: File, array: Array) -> list[int] | None:
        size = self._count_regions(file, array)
        if size != len(self.regions) or (array.names is None) != (self.names is None):
            own, first = (
                f"{n} {'named' if names else 'unnamed'} regions"
                for n, names in ((size, array.names), (len(self.regions), self.names))
            )
            raise InputError(f"{file} has {own} and {self.first} has {first}. Use one atlas for everybody.")
        if array.names is None or array.names == self.names:
            return None
        position = {name: at for at, name in enumerate(array.names)}
        if absent := [name for name in self.regions if name not in position]:
            raise InputError(
                f"{file} lacks the regions {listed(absent, 3)} of {self.first}. Use one atlas for everybody."
            )
        return [position[name] for name in self.regions]

    def _from_series(self, file: File, array: Array) -> np.ndarray:
        series = array.values.T if self.transposed and not array.by_column else array.values
        if file.outliers:
            series = _censor(series, file, file.outliers)
        series = series[~np.isnan(series).all(axis=1)]
        if len(series) < _LEAST_FRAMES:
            raise InputError(f"{file} has {len(series)} usable frames; {_LEAST_FRAMES} are needed. Remove the file.")
        if series.shape[0] == series.shape[1] and np.allclose(series, series.T, equal_nan=True):
            raise InputError(f"{file} is a symmetric matrix, not a time series. Give it with --connectomes.")
        return connectivity(series, self.settings.kind)

    def _checked(self, file: File, values: np.ndarray) -> np.ndarray:
        matrix = _from_triangle(values) if values.ndim == 1 else values.astype(np.float32)
        matrix[np.isinf(matrix)] = np.nan
        np.fill_diagonal(matrix, 0)
        filled = np.nan_to_num(matrix)
        if np.abs(filled - filled.T).max() > 1e-3:
            if np.triu(filled).any() and np.tril(filled).any():
                raise InputError(
                    f"{file} is not symmetric, so it is no correlation matrix. For time series, use --timeseries."
                )
            matrix = (
                np.triu(matrix) + np.triu(matrix).T if np.triu(filled).any() else np.tril(matrix) + np.tril(matrix).T
            )
            filled = np.nan_to_num(matrix)
        if self.settings.matrix_values == "r" and (largest := np.abs(filled).max()) > 1.001:
            raise InputError(
                f"{file} holds {largest:.3g}, which is no correlation. For Fisher z, add --matrix-values z."
            )
        # Some tools write zeros for a region without signal.
        empty = ~filled.any(axis=0)
        matrix[empty] = matrix[:, empty] = np.nan
        return matrix


@lru_cache(maxsize=2)
def _upper(size: int) -> np.ndarray:
    return np.flatnonzero(np.triu(np.ones((size, size), bool), 1))


def _from_triangle(values: np.ndarray) -> np.ndarray:
    matrix = np.zeros((count_regions(len(values)),) * 2, np.float32)
    matrix.ravel()[_upper(len(matrix))] = values
    return matrix + matrix.T


def _check_triangle(file: File, values: np.ndarray) -> None:
    """Only in the right order do correlations make a matrix without negative eigenvalues."""
    upper = _from_triangle(np.nan_to_num(values))
    lower = np.eye(len(upper))
    lower[np.tril_indices(len(upper), -1)] = np.nan_to_num(values)
    if np.linalg.eigvalsh(upper)[0] + 1 < -0.1 < np.linalg.eigvalsh(lower)[0]:
        raise InputError(
            f"{file} is a lower triangle, row by row. Give square matrices, or the upper triangle row by row."
        )


def _censor(series: np.ndarray, file: File, outliers: Path) -> np.ndarray:
    """XCP-D writes its series either censored or interpolated, and only the length tells which."""
    columns = read_numeric_columns(outliers)
    if (flags := columns.get("denoising", columns.get("framewise_displacement"))) is None:
        raise InputError(f"{outliers} has no column framewise_displacement or denoising. Restore the file.")
    if len(series) not in (len(flags), (flags == 0).sum()):
        raise InputError(
            f"{file} has {len(series)} frames, but {outliers.name} keeps {(flags == 0).sum()} of {len(flags)}. "
            "Restore them."
        )
    return series[flags == 0] if len(series) == len(flags) else series
