"""The one array of a MATLAB file, or the connectivity in one of CONN's."""

from pathlib import Path

import numpy as np
lazy from scipy import io

from fairconn.errors import listed
from fairconn.io.connectomes.base import LARGEST_BYTES, Array

# CONN's resultsROI files hold Fisher z from each source region, in `names`, to each target region, in `names2`.
_CONN_VARIABLES = {"Z", "names", "names2"}


def read_matlab(path: Path) -> Array:
    """Read the file's only matrix or stack, or else its only vector. A repetition time beside it is passed over."""
    try:
        variables = io.whosmat(path)
    except NotImplementedError:
        raise ValueError("MATLAB's version 7.3 is not supported; use save(..., '-v7')") from None
    except io.matlab.MatReadError as error:
        raise ValueError(error) from None

    is_conn = {name for name, _, _ in variables} >= _CONN_VARIABLES
    numbers = [(name, shape) for name, shape, kind in variables if kind in ("double", "single") and max(shape) > 1]
    candidates = [(name, shape) for name, shape in numbers if min(shape) > 1] or numbers
    if is_conn:
        candidates = [(name, shape) for name, shape in numbers if name == "Z"]
    # The file may be compressed, so its own size says little.
    if len(candidates) != 1 or np.prod(candidates[0][1], dtype=float) * np.dtype(float).itemsize > LARGEST_BYTES:
        raise ValueError(f"it must hold exactly one matrix under 1 GB, and holds {listed(candidates) or 'none'}")
    name, _ = candidates[0]
    if not is_conn:
        return Array(io.loadmat(path, variable_names=[name])[name])

    stored = io.loadmat(path, variable_names=_CONN_VARIABLES, simplify_cells=True)
    sources = tuple(str(name).strip() for name in stored["names"])
    targets = [str(name).strip() for name in stored["names2"]]
    if not set(sources) <= set(targets):
        raise ValueError("CONN's sources, in `names`, are not all among its targets, in `names2`")
    return Array(stored["Z"][:, [targets.index(name) for name in sources]], sources, is_fisher_z=True)
