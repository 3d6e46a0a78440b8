"""Quality of a cohort's connectomes. Edges are (people, edges), with NaN where missing."""

import numpy as np

OUTLYING_Z = 4
_BLOCK_VALUES = 2**18


def _correlate(columns: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Pearson's r of each column with the vector, over the rows that both have."""
    has = np.isfinite(vector)
    centred = np.where(has, vector - vector[has].sum() / max(has.sum(), 1), 0)
    powers, step, sums = np.array([has, centred, centred**2]), max(16, _BLOCK_VALUES // len(vector)), []
    for start in range(0, columns.shape[1], step):
        block = columns[:, start : start + step].astype(float)
        known = np.isfinite(block)
        block[~known] = 0
        sums.append(np.vstack([powers @ known.astype(float), powers[:2] @ block, powers[0] @ block**2]))
    count, y, yy, x, xy, xx = np.hstack(sums)
    with np.errstate(invalid="ignore", divide="ignore"):
        spread_x, spread_y = xx - x**2 / count, yy - y**2 / count
        varies = (count > 3) & (spread_x > 1e-12 * xx) & (spread_y > 1e-12 * yy)
        return np.where(varies, (xy - x * y / count) / np.sqrt(spread_x * spread_y), np.nan)


def qc_fc(edges: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Each edge's correlation with mean FD, across people."""
    return _correlate(edges, motion)


def distance_dependence(correlations: np.ndarray, distances: np.ndarray) -> float:
    return float(_correlate(correlations[:, None], distances)[0])


def likeness(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each person's correlation with the mean connectome, whether that is outlyingly low, and their missing share."""
    blocks = [edges[at : at + 64] for at in range(0, len(edges), 64)]
    counts = sum(np.isfinite(block).sum(axis=0) for block in blocks)
    mean = sum(np.nansum(block, axis=0, dtype=float) for block in blocks) / np.where(counts, counts, np.nan)
    r = _correlate(edges.T, mean)
    below = np.nanmedian(r) - r
    missing = np.concatenate([np.isnan(block).mean(axis=1) for block in blocks])
    return r, below > OUTLYING_Z * 1.4826 * np.nanmedian(np.abs(below)), missing
