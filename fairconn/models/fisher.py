"""Fisher's transform, which turns correlations into the edges that every model takes."""

import numpy as np

# One perfect correlation would otherwise be an infinite edge.
LARGEST_R = 1 - 1e-6


def fisher_z(r: np.ndarray) -> np.ndarray:
    """Apply Fisher's transform, arctanh(r), keeping a perfect correlation finite."""
    return np.arctanh(np.clip(r, -LARGEST_R, LARGEST_R))
