"""Error rates of the prediction tests, on targets that share only families, sites and confounds with the edges."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fairconn.models.arguments import make_sample
from fairconn.models.prediction.api import cross_predict, study_of
from fairconn.models.prediction.applied import score_applied
from fairconn.models.prediction.comparison import describe_maps, resampled_t
from fairconn.models.prediction.estimator import ConnectomeRegressor
from fairconn.models.prediction.regionwise import predict_region_block
from fairconn.models.study import Study
from fairconn.settings.group import Phenotypes

TARGETS = 10
_PEOPLE, _REGIONS = 150, 12


def simulate(rng: np.random.Generator, n_regions: int = _REGIONS) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
    family = np.repeat(np.arange(_PEOPLE), rng.choice([1, 2, 3], _PEOPLE, p=[0.3, 0.5, 0.2]))[:_PEOPLE]
    site, age = rng.integers(5, size=_PEOPLE)[family], rng.standard_normal(_PEOPLE)

    def related(count: int) -> np.ndarray:
        shared = rng.standard_normal((_PEOPLE, count))[family] + 0.7 * rng.standard_normal((5, count))[site]
        own = rng.standard_normal((_PEOPLE, count)) * (0.6 + 0.2 * site[:, None])
        return shared + own + np.outer(age, rng.standard_normal(count))

    targets = np.where(rng.random((_PEOPLE, TARGETS)) < 0.03, np.nan, related(TARGETS))
    people = pd.DataFrame({"family": family, "site": site.astype(str), "age": age})
    return related(n_regions * (n_regions - 1) // 2), pd.DataFrame(targets), people


def _study(
    edges: np.ndarray, targets: pd.DataFrame, confounds: Any = None, *, families: pd.Series, **settings: Any
) -> Study:
    blocks = settings.pop("blocks", None)
    sample = make_sample(edges, targets, confounds, coding=Phenotypes(), families=families, blocks=blocks)
    return study_of(sample, settings.pop("model", "krr"), settings)


def _rows(**p: np.ndarray | pd.Series | list[float]) -> pd.DataFrame:
    return pd.concat(pd.DataFrame({"test": test, "p": np.ravel(values)}) for test, values in p.items())


def _whole_brain(
    model: str, held_out_sites: bool = False, n_regions: int = _REGIONS, **settings: Any
) -> Callable[[int], pd.DataFrame]:
    def draw(seed: int) -> pd.DataFrame:
        edges, targets, people = simulate(np.random.default_rng([seed, 1]), n_regions)
        design: dict[str, Any] = (
            {"confounds": people[["age"]], "sites": people["site"]}
            if held_out_sites
            else {"confounds": people[["age", "site"]]}
        )
        options: dict[str, Any] = {"folds": 5, "permutations": 199, "seed": seed}
        options |= {"repeats": 1 if held_out_sites else 2} | settings
        accuracy = cross_predict(edges, targets, families=people["family"], model=model, **design, **options).accuracy
        return _rows(r=accuracy["p"], inv_nrmsd=accuracy["p_inv_nrmsd"])

    return draw


def _regions(seed: int) -> pd.DataFrame:
    edges, targets, people = simulate(np.random.default_rng([seed, 2]))
    options: dict[str, Any] = {"model": "ridge", "folds": 5, "repeats": 2, "permutations": 199, "seed": seed}
    study = _study(edges, targets, people[["age", "site"]], families=people["family"], **options)
    outcome = predict_region_block(study.solver, study.features, study.problem, study.splits, range(_REGIONS))
    table = outcome.table(list(map(str, range(_REGIONS))), study.targets)
    return _rows(r=table["p"], inv_nrmsd=table["p_inv_nrmsd"], fwe=table.groupby("target")["p_fwe"].min())


def _pipelines(seed: int) -> pd.DataFrame:
    """Two sets of edges that are equally useless."""
    rng = np.random.default_rng([seed, 3])
    _, targets, people = simulate(rng)
    options: dict[str, Any] = {"families": people["family"], "repeats": 5, "permutations": 0, "seed": seed}
    first, second = (cross_predict(rng.standard_normal((_PEOPLE, 40)), targets, **options).results.scores for _ in "12")
    return _rows(
        r=[resampled_t(differences, 1 / 9)[1] for differences in (first.r - second.r).T],
        nrmsd=[resampled_t(differences, 1 / 9)[1] for differences in (first.nrmsd - second.nrmsd).T],
    )


def _maps(seed: int) -> pd.DataFrame:
    """Two equally useless maps differ in nothing. An interval that misses 0 counts as p = 0."""
    rng, shares = np.random.default_rng([seed, 4]), {}
    _, targets, people = simulate(rng)
    for name in "ab":
        options: dict[str, Any] = {"model": "ridge", "folds": 5, "repeats": 1, "permutations": 0, "seed": seed}
        study = _study(rng.standard_normal((_PEOPLE, 190)), targets, families=people["family"], **options)
        shares[name] = predict_region_block(study.solver, study.features, study.problem, study.splits, range(20)).shares
    table = describe_maps(shares, study.targets, study.problem.families, np.arange(20).reshape(2, -1).T, seed)
    table = table[table["strategy"] == "b - a"]
    return pd.DataFrame({"test": table["statistic"], "p": (table["ci_low"] * table["ci_high"] <= 0).astype(float)})


def _new_cohort(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, 5])
    (edges, targets, people), (new_edges, new_targets, new_people) = simulate(rng), simulate(rng)
    fitted = ConnectomeRegressor().fit(edges, targets, people[["age"]], people["family"]).model_
    # The old cohort's confound fit does not suit the new one, whose slopes were drawn anew.
    observed = new_targets.to_numpy() - fitted.confound_part(new_people)
    study = _study(
        new_edges,
        new_targets,
        new_people[["age"]],
        families=new_people["family"],
        blocks=new_people["site"],
        permutations=199,
        seed=seed,
    )
    accuracy = score_applied(study.targets, observed, fitted.predict(new_edges, new_people), study.problem)
    return _rows(r=accuracy["p"])


_REFITTED: dict[str, Any] = {"repeats": 1, "folds": 3, "inner_folds": 3, "permutations": 19}
CHECKS: dict[str, Callable[[int], pd.DataFrame]] = {
    "krr, site as a confound": _whole_brain("krr", n_regions=25),
    "krr, held-out sites": _whole_brain("krr", held_out_sites=True, n_regions=25),
    "ridge": _whole_brain("ridge"),
    "ridge, top 10 edges": _whole_brain("ridge", select_top=10, **_REFITTED),
    "svr": _whole_brain("svr", **_REFITTED),
    "elastic-net": _whole_brain("elastic-net", l1_ratios=[0.5], **_REFITTED),
    "mlr": _whole_brain("mlr", select_top=10, **_REFITTED),
    "cpm": _whole_brain("cpm", select_p=0.1, **_REFITTED),
    "region-wise ridge": _regions,
    "saved model on a new cohort": _new_cohort,
    "two pipelines": _pipelines,
    "two maps": _maps,
}


def prediction_draws(check: str, seed: int) -> pd.DataFrame:
    return CHECKS[check](seed).assign(check=check)


def summarise(draws: pd.DataFrame) -> pd.DataFrame:
    draws = draws.dropna(subset="p").assign(rejected=lambda table: table["p"] <= 0.05)
    return (
        draws.groupby(["check", "test"], sort=False)
        .agg(draws=("p", "size"), false_alarms=("rejected", "mean"))
        .reset_index()
    )
