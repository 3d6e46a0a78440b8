"""How well the pattern that a model learned agrees with each group's own association of edges and target.

Each pattern has one value for each edge, and is ``X' a``: the (n_people, n_edges) edges X times some loadings a,
one for each person. Two patterns can therefore be correlated through the Gram matrix X X', without forming either.
"""

from typing import NamedTuple

import numpy as np

from fairconn.models.prediction.features import Features
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.metrics import standard_scores

# A group's own association needs this many matched people in the test fold.
_LEAST_TESTED = 3
# Keeps a flat pattern from being divided by zero.
_TINY = 1e-300


class Similarity(NamedTuple):
    """The learned pattern's correlation with each group's own. Every field has shape (n_targets,).

    Attributes
    ----------
    focal, reference
        Pearson's r across the edges, or 0 where it is not defined.
    defined
        Whether both groups have enough test people, and no pattern is flat.
    """

    focal: np.ndarray
    reference: np.ndarray
    defined: np.ndarray


def pattern_similarity(
    features: Features, fold: Fold, learned: np.ndarray, focal: np.ndarray, reference: np.ndarray
) -> Similarity:
    """Correlate, across the edges, the learned pattern with the association among each group's test people.

    With C the Gram matrix after each person's edges are centred on their own mean::

        r(X' a, X' b) = a' C b / sqrt(a' C a  b' C b)

    Parameters
    ----------
    features : Features
    fold : Fold
    learned : array of shape (n_people, n_targets)
        The loadings of the model's Haufe pattern, for the fold's targets.
    focal, reference : boolean arrays of shape (n_test, n_targets)
        Which of the fold's test people are matched members of each group.
    """
    focal_loadings = _association_loadings(fold, focal)
    reference_loadings = _association_loadings(fold, reference)
    learned_product = _centred_gram_times(features, learned)
    focal_product = _centred_gram_times(features, focal_loadings)
    reference_product = _centred_gram_times(features, reference_loadings)
    learned_norm = _pattern_norm(learned, learned_product)
    focal_norm = _pattern_norm(focal_loadings, focal_product)
    reference_norm = _pattern_norm(reference_loadings, reference_product)

    focal_r = (learned * focal_product).sum(axis=0) / (learned_norm * focal_norm).clip(_TINY)
    reference_r = (learned * reference_product).sum(axis=0) / (learned_norm * reference_norm).clip(_TINY)
    enough_people = (focal.sum(axis=0) >= _LEAST_TESTED) & (reference.sum(axis=0) >= _LEAST_TESTED)
    defined = enough_people & (learned_norm > 0) & (focal_norm > 0) & (reference_norm > 0)
    return Similarity(np.where(defined, focal_r, 0), np.where(defined, reference_r, 0), defined)


def _association_loadings(fold: Fold, members: np.ndarray) -> np.ndarray:
    """Find the (n_people, n_targets) loadings of each edge's covariance with the target among some test people.

    With z their standardised targets and B the basis of the confounds, the deconfounded test edges give::

        (X_test - B_test B_train' X_train)' z = X_test' z + X_train' (-B_train B_test' z)
    """
    train_basis = fold.edge_basis[: fold.n_train]
    test_basis = fold.edge_basis[fold.n_train :]
    loadings = np.zeros((len(fold.problem.targets), len(fold.columns)))
    loadings[fold.test] = standard_scores(fold.y_test, members)
    loadings[fold.train] = -train_basis @ (test_basis.T @ loadings[fold.test])
    return loadings


def _centred_gram_times(features: Features, loadings: np.ndarray) -> np.ndarray:
    """Compute C a, where ``C = X X' - n_edges m m'`` and m is each person's mean edge."""
    scaled_means = features.person_means * np.sqrt(features.edges.shape[1])
    return features.gram @ loadings - np.outer(scaled_means, scaled_means @ loadings)


def _pattern_norm(loadings: np.ndarray, product: np.ndarray) -> np.ndarray:
    """Compute ``sqrt(a' C a)`` for each target, from a and C a."""
    return np.sqrt((loadings * product).sum(axis=0).clip(0))
