"""What in a file of time series is signal, and which of its axes is time."""

from collections.abc import Sequence

import numpy as np

from fairconn.io.connectomes.base import Array

# No signal rises by equal steps for this many values, or by any steps for that many.
_LEAST_EVEN_STEPS = 8
_LEAST_UNEVEN_STEPS = 50
_STEP_TOLERANCE = 0.02
# Scans differ in length, but so does the number of regions where a masker drops a few empty ones. So an axis is time
# only if this share of the files, and two at least, differ from the usual size by over this share of it.
_LEAST_DIFFERING_SHARE = 0.25
_LEAST_DIFFERENCE = 0.1


def without_index(array: Array) -> Array:
    """Drop a first or last column, or a first row, that counts upwards: the frames' times, or the regions' labels."""
    values = array.values
    names = array.names
    if values.ndim != 2:
        return array
    if not array.by_column and _counts_upwards(values[0, 1:]):  # the corner may belong to either
        values = values[1:]
    if _counts_upwards(values[:, 0]):
        values = values[:, 1:]
        names = names and names[1:]
    elif _counts_upwards(values[:, -1]):
        values = values[:, :-1]
        names = names and names[:-1]
    return array._replace(values=values, names=names)


def _counts_upwards(values: np.ndarray) -> bool:
    steps = np.diff(values.astype(float))
    if len(steps) < _LEAST_EVEN_STEPS or not (steps > 0).all():
        return False
    return len(steps) >= _LEAST_UNEVEN_STEPS or bool(np.ptp(steps) <= _STEP_TOLERANCE * steps.mean())


def find_time_axis(shapes: Sequence[tuple[int, ...]]) -> int | None:
    """Find the axis along which some files' sizes clearly vary while the other's do not; None if there is none."""
    sizes = np.array([shape for shape in shapes if len(shape) == 2]).reshape(-1, 2)
    varies = [_clearly_varies(sizes[:, axis]) for axis in (0, 1)]
    return varies.index(True) if sum(varies) == 1 else None


def _clearly_varies(sizes: np.ndarray) -> bool:
    if not len(sizes):
        return False
    usual = np.bincount(sizes).argmax()
    n_differing = (np.abs(sizes - usual) > _LEAST_DIFFERENCE * usual).sum()
    return bool(n_differing >= max(2, _LEAST_DIFFERING_SHARE * len(sizes)))
