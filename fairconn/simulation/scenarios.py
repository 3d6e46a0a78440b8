"""Simulated cohorts of two groups, in which the fairness tests are measured.

Edges are made from the target and the confounds by one rule for everybody. So people with equal targets and
confounds are predicted alike, however much their groups differ in these: there is no gap to find, unless one is
planted. A seed gives the same cohort only while the random numbers are drawn in the same order.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.simulation.cohort import draw_families

N_TARGETS = 10
_N_EDGES = 60
# The shares of families that have one, two and three members.
_WITH_RELATIVES = (0.4, 0.45, 0.15)
_WITHOUT_RELATIVES = (1, 0, 0)
# How strongly each confound moves the targets and the edges.
_CONFOUND_EFFECT = 0.2
# With a planted gap, the focal group's edges look as if its targets were this far above its mean, in SDs.
_PLANTED_OFFSET = 0.5
# A skewed trait is exp(0.6 z), which has about this mean and SD.
_SKEW = 0.6
_SKEWED_MEAN = 1.2
_SKEWED_SD = 0.79


@dataclass(frozen=True)
class Scenario:
    """How the focal group B differs from the reference group A, and what the cohort is like.

    Attributes
    ----------
    name : str
    n_focal, n_reference : int
    mean, spread : float
        The mean and SD of group B's traits. Group A's are 0 and 1.
    confounds : float
        How far group B's confounds are shifted, in SDs.
    skewed : bool
        Whether the traits are log-normal.
    families : bool
        Whether some people are related.
    sites : int
        The number of sites, which are held out in turn. With 0, there are ordinary folds.
    signal : float
        How strongly a trait moves its edges.
    retrains : bool
        Whether the retrained models' gaps are tested too.
    """

    name: str
    n_focal: int
    n_reference: int
    mean: float = 0.0
    spread: float = 1.0
    confounds: float = 0.0
    skewed: bool = False
    families: bool = False
    sites: int = 0
    signal: float = 0.13
    retrains: bool = False

    @property
    def groups_alike(self) -> bool:
        """Whether the groups come from one population."""
        return self.mean == 0 and self.spread == 1 and self.confounds == 0


SCENARIOS = (
    Scenario("alike", 130, 300, families=True),
    Scenario("small", 55, 160, mean=0.4, spread=1.2, confounds=0.4),
    Scenario("mean", 130, 300, mean=0.6),
    Scenario("variance", 130, 300, spread=1.5),
    Scenario("confounds", 130, 300, confounds=0.8),
    Scenario("skewed, strong model", 130, 300, mean=0.4, spread=1.2, skewed=True, signal=0.3),
    Scenario("families", 130, 300, mean=0.4, spread=1.2, confounds=0.4, families=True, retrains=True),
    Scenario("no signal", 130, 300, mean=0.4, spread=1.2, confounds=0.4, families=True, signal=0),
    Scenario("held-out sites", 200, 400, mean=0.4, spread=1.2, confounds=0.4, families=True, sites=5),
    Scenario("large", 580, 1000, mean=0.4, spread=1.2, confounds=0.4, skewed=True, families=True),
)


class TwoGroups(NamedTuple):
    """A simulated cohort.

    Attributes
    ----------
    edges : array of shape (n_targets, n_people, n_edges)
        Each target has edges of its own. Otherwise the other targets would give the group away.
    targets : DataFrame of shape (n_people, n_targets)
    people : DataFrame
        Has the columns group, family, site, age, motion and sex.
    """

    edges: np.ndarray
    targets: pd.DataFrame
    people: pd.DataFrame


def simulate_groups(
    scenario: Scenario, people_rng: np.random.Generator, scan_rng: np.random.Generator, *, planted: bool
) -> TwoGroups:
    """Draw one cohort of a scenario.

    Parameters
    ----------
    scenario : Scenario
    people_rng, scan_rng : Generator
        The first draws the people, and the second the noise in their edges.
    planted : bool
        Whether to plant a gap: group B's edges then say nothing of its targets, and are offset.
    """
    n_people = scenario.n_focal + scenario.n_reference
    n_sites = max(scenario.sites, 1)
    focal = np.arange(n_people) < scenario.n_focal
    size_shares = _WITH_RELATIVES if scenario.families else _WITHOUT_RELATIVES
    # Group B's families get odd numbers, so that no family spans both groups.
    family = 2 * draw_families(people_rng, n_people, size_shares) + focal
    site = people_rng.integers(n_sites, size=_most_families(n_people))[family]

    confound_shift = np.where(focal, scenario.confounds, 0)
    age, motion = _familial_traits(people_rng, family, n_traits=2).T + confound_shift
    sex = people_rng.random(n_people) < 0.5 + 0.15 * confound_shift
    traits = _familial_traits(people_rng, family, N_TARGETS)
    if scenario.skewed:
        traits = (np.exp(_SKEW * traits) - _SKEWED_MEAN) / _SKEWED_SD
    traits[focal] = scenario.mean + scenario.spread * traits[focal]
    site_effect = 0.5 * people_rng.standard_normal(n_sites)[site]
    confounds = np.column_stack([age, motion, sex, site_effect])
    targets = traits + _CONFOUND_EFFECT * confounds.sum(axis=1, keepdims=True)

    expressed_traits = traits.copy()
    if planted:
        expressed_traits[focal] = scenario.mean + _PLANTED_OFFSET
    edges = np.empty((N_TARGETS, n_people, _N_EDGES))
    for target, trait in enumerate(expressed_traits.T):
        causes = np.column_stack([scenario.signal * trait, _CONFOUND_EFFECT * confounds])
        # Planted cohorts come from one population, so that they share one true gap for the intervals to cover.
        loading_rng = np.random.default_rng(0) if planted else people_rng
        loadings = loading_rng.standard_normal((causes.shape[1], _N_EDGES))
        edges[target] = causes @ loadings + _familial_traits(scan_rng, family, _N_EDGES)

    group = np.where(focal, "B", "A")
    people = pd.DataFrame({"group": group, "family": family, "site": site, "age": age, "motion": motion, "sex": sex})
    return TwoGroups(edges, pd.DataFrame(targets).add_prefix("y"), people)


def scan_same_people(scenario: Scenario, scan_rng: np.random.Generator) -> TwoGroups:
    """Draw new noise in the edges of a scenario's one fixed set of people, who have a planted gap."""
    people_rng = np.random.default_rng(list(scenario.name.encode()))
    return simulate_groups(scenario, people_rng, scan_rng, planted=True)


def _most_families(n_people: int) -> int:
    """Give a bound on the families' numbers."""
    return 2 * n_people + 1


def _familial_traits(rng: np.random.Generator, family: np.ndarray, n_traits: int) -> np.ndarray:
    """Draw (n_people, n_traits) traits of unit variance, half of which relatives share."""
    shared = rng.standard_normal((_most_families(len(family)), n_traits))[family]
    individual = rng.standard_normal((len(family), n_traits))
    return (shared + individual) / np.sqrt(2)
