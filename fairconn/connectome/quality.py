"""Quality of a cohort's connectomes. Edges are (people, edges), with NaN where missing."""

import numpy as np

OUTLYING_Z = 4
_BLOCK = 4096


def _correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r down the columns, over the rows that both have."""
    known = np.isfinite(first) & np.isfinite(second)
    count = known.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        a, b = (
            np.where(known, values - np.where(known, values, 0).sum(axis=0) / count, 0) for values in (first, second)
        )
        return np.where(count > 3, (a * b).sum(axis=0) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0)), np.nan)


def qc_fc(edges: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Each edge's correlation with mean FD, across people."""
    return np.concatenate(
        [_correlate(edges[:, at : at + _BLOCK], motion[:, None]) for at in range(0, edges.shape[1], _BLOCK)]
    )


def distance_dependence(correlations: np.ndarray, distances: np.ndarray) -> float:
    return float(_correlate(correlations[:, None], distances[:, None])[0])


def likeness(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each person's correlation with the mean connectome, whether that is outlyingly low, and their missing share."""
    blocks = [edges[at : at + 64] for at in range(0, len(edges), 64)]
    counts = sum(np.isfinite(block).sum(axis=0) for block in blocks)
    mean = sum(np.nansum(block, axis=0, dtype=float) for block in blocks) / np.where(counts, counts, np.nan)
    r = np.concatenate([_correlate(block.T, mean[:, None]) for block in blocks])
    below = np.nanmedian(r) - r
    missing = np.concatenate([np.isnan(block).mean(axis=1) for block in blocks])
    return r, below > OUTLYING_Z * 1.4826 * np.nanmedian(np.abs(below)), missing
