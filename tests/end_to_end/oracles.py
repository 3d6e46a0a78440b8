"""The group level's numbers, worked out from its tables with scikit-learn and plain algebra."""

import numpy as np
import pandas as pd
from scipy import linalg, stats
from sklearn.linear_model import LinearRegression, Ridge

from tests.helpers import read_tsv

PENALTIES = np.geomspace(1e3, 1e-3, 16)


def by_id(cohort):
    """The cohort's phenotypes, indexed by participant."""
    return cohort.people.set_index("participant_id")


def matched_pairs(folder, people):
    """The phenotypes of each pair's focal member, and those of its reference member."""
    matches = read_tsv(folder / "matches.tsv")
    return people.loc[matches["focal_id"]].reset_index(), people.loc[matches["reference_id"]].reset_index()


def splits_of(folder, people, target="signal"):
    """For each split: the rows of `people` that train, those that are tested, and the latter's predictions."""
    predictions = read_tsv(folder / "predictions.tsv")
    for _, tested in predictions[predictions["target"] == target].groupby(["repeat", "fold"]):
        test = people.index.get_indexer(tested["participant_id"])
        train = np.setdiff1d(np.arange(len(people)), test)
        yield train, test, tested


def tuned_ridge(edges, target, train, test, inner_labels):
    """Ridge's predictions of the centred target, with the penalty that best predicts each inner label's people."""
    training_edges = edges[train].astype(float)
    training_target = target[train] - target[train].mean()
    alphas = PENALTIES * training_edges.var(axis=0).sum()
    errors = np.zeros(len(alphas))
    for label in np.unique(inner_labels[train]):
        held_out = inner_labels[train] == label
        # One copy of the target for each penalty lets one fit try them all.
        copies = np.tile(training_target[:, None], len(alphas))
        model = Ridge(alphas, solver="svd").fit(training_edges[~held_out], copies[~held_out])
        errors += ((model.predict(training_edges[held_out]) - copies[held_out]) ** 2).sum(axis=0)
    return Ridge(alphas[errors.argmin()]).fit(training_edges, training_target).predict(edges[test])


def cluster_robust_effect(outcome, focal, covariates, families):
    """The group's coefficient, with its 95% interval and p from Bell and McCaffrey's CR2 standard error."""
    design = np.column_stack([focal, np.ones(len(focal)), covariates]).astype(float)
    projection = np.linalg.pinv(design)
    estimate = projection[0] @ outcome
    residual_maker = np.eye(len(design)) - design @ projection
    residuals = residual_maker @ outcome
    variance = 0
    for family in np.unique(families):
        members = families == family
        correction = np.linalg.inv(linalg.sqrtm(residual_maker[np.ix_(members, members)]))
        variance += (projection[0, members] @ correction @ residuals[members]) ** 2
    degrees_of_freedom = min(len(set(families[focal])), len(set(families[~focal]))) - 1
    null = stats.t(degrees_of_freedom, scale=np.sqrt(variance))
    return pd.Series(
        {
            "adjusted_gap": estimate,
            "ci_low": estimate + null.ppf(0.025),
            "ci_high": estimate + null.ppf(0.975),
            "p": 2 * null.sf(abs(estimate)),
        }
    )


def centred(values, train):
    return values - values[train].mean(axis=0)


def strongest_edges(edges, target, count):
    r = stats.pearsonr(edges, target[:, None], axis=0).statistic
    return np.argsort(-np.abs(r))[:count]


def least_squares(edges, target, train, test):
    return LinearRegression().fit(edges[train].astype(float), centred(target, train)[train]).predict(edges[test])
