"""Error rates of the fairness tests on ABIDE's real connectomes and targets, between made-up groups.

The groups are drawn from the target and head motion alone, which the audit matches on, so there is no gap to find.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from fairconn.connectome.correlation import connectivity
from fairconn.models.fairness.api import audit
from fairconn.models.fisher import fisher_z
from fairconn.models.prediction.api import CrossPrediction, cross_predict
from fairconn.simulation.gap_nulls import TESTED_METHODS, Truth, count_swaps, gap_tests

ABIDE_TARGETS = ("AGE_AT_SCAN", "FIQ")

_CONFOUNDS = ["SEX", "func_mean_fd", "SITE_ID"]
_MISSING_CODE = -9999
_N_GROUPINGS = 10
# The folds never depend on the groups, so one fit serves the groupings of this many seeds.
_SEEDS_PER_FIT = 50
# Keeps the groupings apart from the other random numbers that come from the same seed.
_GROUPING_STREAM = 17
_LARGEST_Z = 3


class _Fitted(NamedTuple):
    result: CrossPrediction
    confounds: pd.DataFrame


def abide_settings(folder: Path) -> dict[str, Any]:
    """Give the group level's settings that read ABIDE from a folder, with age and head motion as confounds."""
    return {
        "timeseries": folder / "timeseries_cc200.npz",
        "phenotypes": [folder / "participants.csv"],
        "id_column": "SUB_ID",
        "confounds": ["AGE_AT_SCAN", "func_mean_fd", "SITE_ID"],
    }


def abide_draws(folder: Path, target: str, seed: int) -> pd.DataFrame:
    """Draw ten pairs of groups, and audit each with every matching method.

    Parameters
    ----------
    folder : Path
        Holds ABIDE's participants.csv and timeseries_cc200.npz.
    target : str
        One of `ABIDE_TARGETS`.
    seed : int

    Returns
    -------
    DataFrame
        A table of draws, as `fairconn.simulation.gap_nulls.summarise` takes.
    """
    fitted = _predict(folder, target, seed // _SEEDS_PER_FIT)
    causes = np.column_stack([fitted.result.study.problem.targets, fitted.confounds["func_mean_fd"]])
    groups = _draw_groupings(causes, np.random.default_rng([seed, _GROUPING_STREAM]))
    people = fitted.confounds.join(groups)
    compare = [(column, "B", "A") for column in groups]
    draws = []
    for method in TESTED_METHODS:
        tables = audit(
            fitted.result, people, compare, matching=method, swaps=count_swaps(method), gap_permutations=0, seed=seed
        )
        draws += [test.assign(matching=method) for test in gap_tests(tables["fairness"])]
    return pd.concat(draws).assign(scenario=f"ABIDE {target}", truth=Truth.NO_GAP.value)


@cache
def _predict(folder: Path, target: str, seed: int) -> _Fitted:
    people = pd.read_csv(folder / "participants.csv", na_values=[_MISSING_CODE])
    people = people.dropna(subset=[target, *_CONFOUNDS])
    edges = []
    with np.load(folder / "timeseries_cc200.npz") as series:
        people = people[people["SUB_ID"].astype(str).isin(series.files)].reset_index(drop=True)
        for name in people["SUB_ID"].astype(str):
            matrix = connectivity(series[name].astype(float))
            edges.append(fisher_z(matrix[np.triu_indices(len(matrix), 1)]))
    confounds = people[_CONFOUNDS].astype({"SEX": str})
    result = cross_predict(
        np.array(edges, np.float32), people[[target]], confounds, repeats=2, permutations=0, seed=seed
    )
    return _Fitted(result, confounds)


def _draw_groupings(causes: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Put people into a smaller group B by logistic models of (n_people, n_causes), with a column for each model."""
    z_scores = np.clip(stats.zscore(causes), -_LARGEST_Z, _LARGEST_Z)
    slopes = rng.uniform(-0.5, 0.5, (causes.shape[1], _N_GROUPINGS))
    intercepts = rng.uniform(-2, -0.5, _N_GROUPINGS)
    log_odds = z_scores @ slopes + intercepts
    in_group_b = rng.logistic(size=log_odds.shape) < log_odds
    return pd.DataFrame(np.where(in_group_b, "B", "A")).add_prefix("group")
