"""Signs that a run's parcel series cannot be those of a brain, whatever the cause.

Each `judge_` function gives the reason to exclude the run, or an empty text.
"""

import numpy as np

from fairconn.errors import FaultyRunError

# No brain's regions agree this closely on average, even before denoising.
_LARGEST_MEAN_R = 0.95
# A few neighbouring regions can.
_FEWEST_REGIONS_TO_JUDGE = 5


def judge_coverage(series: np.ndarray, max_missing: float) -> str:
    """Judge (n_frames, n_parcels) series in which a parcel that is too little covered is NaN."""
    n_parcels = series.shape[1]
    n_missing = int(np.isnan(series).all(axis=0).sum())
    if n_missing == n_parcels:
        raise FaultyRunError("No parcel is covered by the image. Check that it and the atlas are in one space.")
    if max_missing and n_missing > max_missing * n_parcels:
        return (
            f"{n_missing} of {n_parcels} parcels are not covered, so the atlas may not fit the image "
            f"(--max-missing-parcels {max_missing:g})"
        )
    return ""


def judge_edges(series: np.ndarray) -> str:
    """Judge denoised (n_frames, n_parcels) series by their mean correlation.

    With the n series that vary centred and scaled to length 1, that needs no matrix::

        mean r = (|sum of the series|^2 - n) / (n (n - 1))
    """
    centred = series - series.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > 0
    n_regions = int(varies.sum())
    if n_regions < _FEWEST_REGIONS_TO_JUDGE:
        return ""
    total = centred[:, varies] @ (1 / lengths[varies])
    return judge_mean_correlation((total @ total - n_regions) / (n_regions * (n_regions - 1)), n_regions)


def judge_mean_correlation(mean_r: float, n_regions: int) -> str:
    """Judge a connectome by the mean of its edges, as r."""
    if n_regions >= _FEWEST_REGIONS_TO_JUDGE and mean_r > _LARGEST_MEAN_R:
        return f"the mean edge is {mean_r:.2f}, so one artefact dominates every region"
    return ""
