"""Whether a new cohort's regions are those of a saved model, judged by the two mean connectomes.

The mean connectome is much the same in any cohort. So where names cannot show that regions correspond, it can.
"""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from fairconn.errors import InputError, listed
from fairconn.models.prediction.features import Features, edge_numbers
from fairconn.models.prediction.metrics import standard_scores

# The means of ABIDE's sites correlate at over 0.8, with or without the global signal, and shuffled ones at about 0.
_LEAST_CORRELATION = 0.4
# A region is misplaced if its connections correlate this much better with those of another. Among those sites the
# most was 0.09, and two swapped regions gave over 1.
_MISPLACED_GAIN = 0.4
# A mean connectome shows nothing if more of its variance than this is sampling noise, or if it has fewer regions.
_MOST_NOISE_SHARE = 0.2
_LEAST_REGIONS = 6
_REMEDY = "Give connectomes of the model's atlas, with the regions in its order or under its names."


def check_correspondence(model_means: np.ndarray, features: Features, regions: Sequence[str]) -> None:
    """Refuse a cohort whose mean connectome is not the model's, as a whole or in some regions.

    Parameters
    ----------
    model_means : ndarray of shape (n_edges,)
        The mean edges of the model's training cohort.
    features : Features
        The new cohort's edges, in what should be the same order.
    regions : sequence of str
        The model's regions.
    """
    numbers = edge_numbers(len(regions))
    # An edge that nobody of a cohort has is given the mean 0.
    is_measured = (model_means != 0) & (features.edge_means != 0)
    present = is_measured[numbers] & (numbers >= 0)
    if present.any(axis=0).sum() < _LEAST_REGIONS:
        return
    noise = features.gram.diagonal().mean() / features.n_edges / len(features.edges)
    if noise > _MOST_NOISE_SHARE * features.edge_means[is_measured].var():
        return

    r = np.corrcoef(model_means[is_measured], features.edge_means[is_measured])[0, 1]
    if not r >= _LEAST_CORRELATION:
        raise InputError(
            "The regions of these connectomes do not correspond to the saved model's: the two cohorts' mean "
            f"connectomes correlate at r = {r:.2f}, where one atlas gives over {_LEAST_CORRELATION}. {_REMEDY}"
        )

    model_profiles = standard_scores(model_means[numbers], present)
    new_profiles = standard_scores(features.edge_means[numbers], present)
    correlations = model_profiles.T @ new_profiles
    rows, best = optimize.linear_sum_assignment(correlations, maximize=True)
    misplaced = np.flatnonzero(correlations[rows, best] - correlations.diagonal() > _MISPLACED_GAIN)
    if len(misplaced):
        swaps = listed([f"its {regions[row]} looks like their {regions[best[row]]}" for row in misplaced.tolist()], 3)
        raise InputError(
            f"{len(misplaced)} regions of these connectomes do not correspond to the saved model's, going by the mean "
            f"connectomes: {swaps}. {_REMEDY}"
        )
