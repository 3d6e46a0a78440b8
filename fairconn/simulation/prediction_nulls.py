"""Error rates of the prediction tests, on targets that share only families, sites and confounds with the edges.

A check simulates one cohort from a seed, and gives a table of draws: one row for each p-value, with its test.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairconn.models.arguments import make_sample
from fairconn.models.inference import ALPHA
from fairconn.models.prediction.api import cross_predict, study_of
from fairconn.models.prediction.applied import score_applied
from fairconn.models.prediction.comparison import describe_maps, resampled_t
from fairconn.models.prediction.estimator import ConnectomeRegressor
from fairconn.models.prediction.regionwise import predict_region_block
from fairconn.settings.group import Phenotypes
from fairconn.simulation.cohort import draw_families

_N_TARGETS = 10
_N_PEOPLE = 150
_N_REGIONS = 12
_N_SITES = 5
_N_PERMUTATIONS = 199
# The shares of families that have one, two and three members.
_FAMILY_SIZE_SHARES = (0.3, 0.5, 0.2)
_MISSING_SHARE = 0.03
# Each kind of check has its own stream of random numbers.
_WHOLE_BRAIN_STREAM = 1
_REGIONS_STREAM = 2
_PIPELINES_STREAM = 3
_MAPS_STREAM = 4
_NEW_COHORT_STREAM = 5


class NullCohort(NamedTuple):
    """A simulated cohort with nothing to predict. `people` has the columns family, site and age."""

    edges: np.ndarray
    targets: pd.DataFrame
    people: pd.DataFrame


def simulate_null(rng: np.random.Generator, n_regions: int = _N_REGIONS) -> NullCohort:
    """Draw edges and targets that each follow family, site and age, and are otherwise unrelated."""
    family = draw_families(rng, _N_PEOPLE, _FAMILY_SIZE_SHARES)
    site = rng.integers(_N_SITES, size=_N_PEOPLE)[family]
    age = rng.standard_normal(_N_PEOPLE)

    def draw_variables(n_variables: int) -> np.ndarray:
        of_family = rng.standard_normal((_N_PEOPLE, n_variables))[family]
        of_site = 0.7 * rng.standard_normal((_N_SITES, n_variables))[site]
        # The sites differ in variance too, which regression on the site does not remove.
        of_person = rng.standard_normal((_N_PEOPLE, n_variables)) * (0.6 + 0.2 * site[:, None])
        of_age = np.outer(age, rng.standard_normal(n_variables))
        return of_family + of_site + of_person + of_age

    missing = rng.random((_N_PEOPLE, _N_TARGETS)) < _MISSING_SHARE
    targets = np.where(missing, np.nan, draw_variables(_N_TARGETS))
    edges = draw_variables(_count_edges(n_regions))
    people = pd.DataFrame({"family": family, "site": site.astype(str), "age": age})
    return NullCohort(edges, pd.DataFrame(targets), people)


def _count_edges(n_regions: int) -> int:
    return n_regions * (n_regions - 1) // 2


def _draws(**p_values: ArrayLike) -> pd.DataFrame:
    """Make a table of draws from the p-values of some tests, given by name."""
    return pd.concat(pd.DataFrame({"test": test, "p": np.ravel(p)}) for test, p in p_values.items())


def _check_whole_brain(
    seed: int,
    *,
    model: str,
    held_out_sites: bool = False,
    n_regions: int = _N_REGIONS,
    folds: int = 5,
    repeats: int = 2,
    permutations: int = _N_PERMUTATIONS,
    **settings: Any,
) -> pd.DataFrame:
    """Test a model's accuracy, with the sites as a confound or held out. `settings` go to `cross_predict`."""
    edges, targets, people = simulate_null(np.random.default_rng([seed, _WHOLE_BRAIN_STREAM]), n_regions)
    result = cross_predict(
        edges,
        targets,
        people[["age"]] if held_out_sites else people[["age", "site"]],
        families=people["family"],
        sites=people["site"] if held_out_sites else None,
        model=model,
        folds=folds,
        repeats=repeats,
        permutations=permutations,
        seed=seed,
        **settings,
    )
    return _draws(r=result.accuracy["p"], inv_nrmsd=result.accuracy["p_inv_nrmsd"])


def _check_regions(seed: int) -> pd.DataFrame:
    """Test each region's accuracy. A map has a family-wise error if any of its regions is called predictive."""
    edges, targets, people = simulate_null(np.random.default_rng([seed, _REGIONS_STREAM]))
    sample = make_sample(edges, targets, people[["age", "site"]], coding=Phenotypes(), families=people["family"])
    study = study_of(sample, "ridge", {"folds": 5, "repeats": 2, "permutations": _N_PERMUTATIONS, "seed": seed})
    regions = range(_N_REGIONS)
    results = predict_region_block(study.solver, study.features, study.problem, study.splits, regions)
    table = results.table([str(region) for region in regions], study.targets)
    return _draws(r=table["p"], inv_nrmsd=table["p_inv_nrmsd"], fwe=table.groupby("target")["p_fwe"].min())


def _check_pipelines(seed: int) -> pd.DataFrame:
    """Test the difference in accuracy between two sets of edges that are equally useless."""
    rng = np.random.default_rng([seed, _PIPELINES_STREAM])
    _, targets, people = simulate_null(rng)
    n_edges = 40
    n_folds = 10
    predict = partial(cross_predict, families=people["family"], folds=n_folds, repeats=5, permutations=0, seed=seed)
    first = predict(rng.standard_normal((_N_PEOPLE, n_edges)), targets).results.scores
    second = predict(rng.standard_normal((_N_PEOPLE, n_edges)), targets).results.scores
    test_to_train = 1 / (n_folds - 1)
    return _draws(
        r=[resampled_t(differences, test_to_train).p for differences in (first.r - second.r).T],
        nrmsd=[resampled_t(differences, test_to_train).p for differences in (first.nrmsd - second.nrmsd).T],
    )


def _check_maps(seed: int) -> pd.DataFrame:
    """Test the differences between two equally useless maps. An interval that misses 0 counts as p = 0."""
    rng = np.random.default_rng([seed, _MAPS_STREAM])
    _, targets, people = simulate_null(rng)
    n_regions = 20
    shares = {}
    for name in ("a", "b"):
        edges = rng.standard_normal((_N_PEOPLE, _count_edges(n_regions)))
        sample = make_sample(edges, targets, coding=Phenotypes(), families=people["family"])
        study = study_of(sample, "ridge", {"folds": 5, "repeats": 1, "permutations": 0, "seed": seed})
        results = predict_region_block(study.solver, study.features, study.problem, study.splits, range(n_regions))
        shares[name] = results.shares
    left, right = np.split(np.arange(n_regions), 2)
    table = describe_maps(shares, study.targets, study.problem.families, np.column_stack([left, right]), seed)
    differences = table[table["strategy"] == "b - a"]
    covers_zero = (differences["ci_low"] <= 0) & (differences["ci_high"] >= 0)
    return pd.DataFrame({"test": differences["statistic"], "p": covers_zero.astype(float)})


def _check_new_cohort(seed: int) -> pd.DataFrame:
    """Test the accuracy of a model that was fitted to one cohort, and is applied to another."""
    rng = np.random.default_rng([seed, _NEW_COHORT_STREAM])
    old = simulate_null(rng)
    new = simulate_null(rng)
    model = ConnectomeRegressor().fit(old.edges, old.targets, old.people[["age"]], old.people["family"]).model_
    # The old cohort's confound fit does not suit the new one, whose slopes were drawn anew.
    observed = new.targets.to_numpy() - model.confound_part(new.people)
    predicted = model.predict(new.edges, new.people)
    sample = make_sample(
        new.edges,
        new.targets,
        new.people[["age"]],
        coding=Phenotypes(),
        families=new.people["family"],
        blocks=new.people["site"],
    )
    study = study_of(sample, "krr", {"permutations": _N_PERMUTATIONS, "seed": seed})
    accuracy = score_applied(study, observed, predicted)
    return _draws(r=accuracy["p"])


# A model without a closed form is refitted for every permutation, so its check is kept small.
_check_refitted = partial(_check_whole_brain, repeats=1, folds=3, inner_folds=3, permutations=19)

CHECKS: dict[str, Callable[[int], pd.DataFrame]] = {
    "krr, site as a confound": partial(_check_whole_brain, model="krr", n_regions=25),
    "krr, held-out sites": partial(_check_whole_brain, model="krr", n_regions=25, held_out_sites=True, repeats=1),
    "ridge": partial(_check_whole_brain, model="ridge"),
    "ridge, top 10 edges": partial(_check_refitted, model="ridge", select_top=10),
    "svr": partial(_check_refitted, model="svr"),
    "elastic-net": partial(_check_refitted, model="elastic-net", l1_ratios=[0.5]),
    "mlr": partial(_check_refitted, model="mlr", select_top=10),
    "cpm": partial(_check_refitted, model="cpm", select_p=0.1),
    "region-wise ridge": _check_regions,
    "saved model on a new cohort": _check_new_cohort,
    "two pipelines": _check_pipelines,
    "two maps": _check_maps,
}


def prediction_draws(check: str, seed: int) -> pd.DataFrame:
    """Run one of the `CHECKS` on one simulated cohort."""
    return CHECKS[check](seed).assign(check=check)


def summarise(draws: pd.DataFrame) -> pd.DataFrame:
    """Count the draws, and the share of false alarms at 5%, for each check and test."""
    draws = draws.dropna(subset="p")
    draws = draws.assign(rejected=draws["p"] <= ALPHA)
    cells = draws.groupby(["check", "test"], sort=False)
    return cells.agg(draws=("p", "size"), false_alarms=("rejected", "mean")).reset_index()
