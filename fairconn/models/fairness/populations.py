"""The populations on which a model is trained again, and who of a training set makes up each."""

from typing import NamedTuple

import numpy as np

from fairconn.models.fairness.groups import Comparison
from fairconn.settings.group import Audit

STRENGTHS = (0.0, 0.5, 1.0)


class Population(NamedTuple):
    """Everybody, with or without balancing weights, or a sample of the two groups.

    Attributes
    ----------
    share : float or None
        The focal group's share of the sample. None stands for everybody.
    strength : float
        Of the balancing weights, from 0 for no weights to 1.
    """

    share: float | None = None
    strength: float = 0.0

    @property
    def name(self) -> str:
        """What tables and files call this population."""
        if self.share is None and self.strength == 0:
            return "everybody"
        if self.share is None:
            return f"everybody, weights {self.strength:g}"
        if self.share == 0:
            return "reference"
        if self.share == 1:
            return "focal"
        return f"{self.share:.0%} focal"


def list_populations(settings: Audit) -> list[Population]:
    """List the populations that the settings ask for, in the order in which the results hold them."""
    populations = []
    if settings.mitigation:
        populations += [Population(strength=strength) for strength in STRENGTHS]
    elif settings.patterns:
        populations.append(Population())
    if settings.training_population:
        populations += [Population(share=share) for share in sorted(set(settings.focal_shares))]
    return populations


def balancing_weights(comparison: Comparison, train: np.ndarray, strength: float) -> np.ndarray:
    """Weight each member of a group by ``group size ^ -strength``, scaled to a mean of 1 over both groups.

    At strength 1 the two groups carry equal total weight. People in neither group keep a weight of 1.

    Returns
    -------
    array of shape (n_train,)
        For the people whose row numbers `train` gives.
    """
    focal = comparison.focal[train]
    reference = comparison.reference[train]
    weights = np.ones(len(train))
    for group in (focal, reference):
        weights[group] = max(group.sum(), 1) ** -strength
    in_either = focal | reference
    weights[in_either] /= weights[in_either].mean()
    return weights


def equal_sample(
    comparison: Comparison, train: np.ndarray, share: float, sites: np.ndarray, lots: np.ndarray
) -> np.ndarray:
    """Draw as many people from each site as its smaller group has, so that the size does not depend on the share.

    Parameters
    ----------
    comparison : Comparison
    train : array of shape (n_train,)
        The row numbers to draw from.
    share : float
        The focal group's share of the sample.
    sites : array of shape (n_people,)
    lots : array of shape (n_people,)
        Random numbers. The people with the lowest are drawn first.

    Returns
    -------
    array
        The row numbers of the people drawn, in order.
    """
    train = train[np.argsort(lots[train])]
    drawn = []
    # What rounding leaves over at one site is carried to the next, so that many small sites still give the share.
    remainder = 0.0
    for site in np.unique(sites[train]):
        at_site = train[sites[train] == site]
        focal = at_site[comparison.focal[at_site]]
        reference = at_site[comparison.reference[at_site]]
        size = min(len(focal), len(reference))
        n_focal = int(np.clip(round(share * size + remainder), 0, size))
        remainder += share * size - n_focal
        drawn.append(focal[:n_focal])
        drawn.append(reference[: size - n_focal])
    return np.sort(np.concatenate(drawn))
