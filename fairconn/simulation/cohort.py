"""People and their connectomes, with a planted signal and, if asked, a planted gap.

A seed gives the same cohort only while the random numbers are drawn in the same order.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairconn.settings.simulation import Simulation

NETWORKS = ("NetA", "NetB", "NetC", "NetD")

_DEFAULTS = Simulation()
# The shares of families that have one, two and three members.
_FAMILY_SIZE_SHARES = (0.55, 0.35, 0.1)
# Traits that shape connectivity and that no column reports.
_N_HIDDEN_TRAITS = 8
# A region's loadings: on its own network's factor, on every factor, and for each SD of a trait.
_NETWORK_LOADING = 0.7
_COMMON_LOADING = 0.1
_TRAIT_LOADING = 0.07
_LOCAL_LOADING = 0.2
# The SD of what a region shares with no other.
_UNIQUE_SD = 0.6
# Keeps the series apart from the other random numbers that come from the same seed.
_SERIES_STREAM = 1


@dataclass(frozen=True)
class SimulatedCohort:
    """A simulated cohort, whose truth is known.

    Attributes
    ----------
    people : DataFrame
        Has participant_id, family, site, group, age, sex, motion and brain_size, and these targets:

        - signal follows connectivity in everybody.
        - gap follows connectivity in group A alone.
        - shifted follows one connectivity pattern in group A, and another in group B.
        - local follows the first region's connectivity.
        - confounded follows sex and brain size, which connectivity follows too.
        - noise follows nothing, but runs in families and sites.
    regions : list of str
        The regions' names.
    loadings : array of shape (n_people, n_regions, n_factors)
        With L a person's loadings, the covariance of their regions is L L' plus a diagonal.
    """

    people: pd.DataFrame
    regions: list[str]
    loadings: np.ndarray

    def series(self, person: int, n_frames: int, rng: np.random.Generator) -> np.ndarray:
        """Draw (n_frames, n_regions) white series with the covariance of the person in this row."""
        loadings = self.loadings[person]
        factors = rng.standard_normal((n_frames, loadings.shape[1]))
        shared = factors @ loadings.T
        return shared + _UNIQUE_SD * rng.standard_normal(shared.shape)

    def matrices(self, n_frames: int = 300, seed: int = 0) -> np.ndarray:
        """Draw (n_people, n_regions, n_regions) correlations, each estimated from `n_frames` frames."""
        rng = np.random.default_rng([seed, _SERIES_STREAM])
        n_people = len(self.people)
        n_regions = len(self.regions)
        matrices = np.empty((n_people, n_regions, n_regions), np.float32)
        for person in range(n_people):
            matrices[person] = np.corrcoef(self.series(person, n_frames, rng).T)
        return matrices

    def edges(self, n_frames: int = 300, seed: int = 0) -> np.ndarray:
        """Give the same matrices as (n_people, n_edges) Fisher z: the upper triangle, row by row."""
        rows, columns = np.triu_indices(len(self.regions), 1)
        return np.arctanh(self.matrices(n_frames, seed)[:, rows, columns])


def regions_per_hemisphere(n_regions: int) -> int:
    """Count the left hemisphere's regions. Of an odd number, the right has one fewer."""
    return math.ceil(n_regions / 2)


def region_names(n_regions: int) -> list[str]:
    """Name the regions, as in "LH_NetA_1": half in each hemisphere, with the networks in turn."""
    half = regions_per_hemisphere(n_regions)
    names = []
    for hemisphere in ("LH", "RH"):
        for position in range(half):
            network = NETWORKS[position * len(NETWORKS) // half]
            names.append(f"{hemisphere}_{network}_{position + 1}")
    return names[:n_regions]


def draw_families(rng: np.random.Generator, n_people: int, size_shares: Sequence[float]) -> np.ndarray:
    """Put consecutive people into families of one, two and three members, in these shares. Families count from 0."""
    sizes = rng.choice([1, 2, 3], n_people, p=size_shares)
    return np.repeat(np.arange(n_people), sizes)[:n_people]


@dataclass(frozen=True)
class _Traits:
    """What is true of each person. The quantities have about unit variance, and shape (n_people,).

    `signal`, `gap`, `pattern_a`, `pattern_b` and `local` shape connectivity, and `unseen` does not. `extra` has
    shape (n_extra_targets, n_people). `sex` is 1 for male and -1 for female.
    """

    family: np.ndarray
    site: np.ndarray
    in_group_b: np.ndarray
    age: np.ndarray
    sex: np.ndarray
    motion: np.ndarray
    brain_size: np.ndarray
    signal: np.ndarray
    gap: np.ndarray
    pattern_a: np.ndarray
    pattern_b: np.ndarray
    local: np.ndarray
    unseen: np.ndarray
    extra: np.ndarray
    site_effect: np.ndarray


def simulate_cohort(settings: Simulation = _DEFAULTS) -> SimulatedCohort:
    """Simulate people in families and sites, whose connectivity follows some of their traits.

    Parameters
    ----------
    settings : Simulation, optional
        The cohort's size, what is planted in it, and the seed.
    """
    rng = np.random.default_rng(settings.seed)
    traits = _draw_traits(rng, settings)
    targets = _draw_targets(rng, traits, settings)
    regions = region_names(settings.regions)
    loadings = _draw_loadings(rng, traits, regions)
    return SimulatedCohort(_people_table(traits, targets), regions, loadings)


def _familial_traits(rng: np.random.Generator, family: np.ndarray, n_traits: int) -> np.ndarray:
    """Draw (n_traits, n_people) traits of unit variance, a third of which relatives share."""
    shape = (n_traits, len(family))
    shared = rng.standard_normal(shape)[:, family]
    individual = rng.standard_normal(shape)
    return np.sqrt(1 / 3) * shared + np.sqrt(2 / 3) * individual


def _familial_trait(rng: np.random.Generator, family: np.ndarray) -> np.ndarray:
    return _familial_traits(rng, family, n_traits=1).ravel()


def _draw_traits(rng: np.random.Generator, settings: Simulation) -> _Traits:
    n_people = settings.people
    # Relatives share their site and their group.
    family = draw_families(rng, n_people, _FAMILY_SIZE_SHARES)
    n_families = family.max() + 1
    site = rng.integers(settings.n_sites, size=n_people)[family]
    family_in_b = rng.permutation(n_families) < settings.focal_share * n_families

    age = rng.standard_normal(n_people)
    sex = 2 * rng.integers(2, size=n_people) - 1
    motion = rng.standard_normal(n_people)
    brain_size = 0.7 * sex + 0.7 * _familial_trait(rng, family)
    signal, gap, pattern_a, pattern_b, local, unseen = _familial_traits(rng, family, n_traits=6)
    extra = _familial_traits(rng, family, settings.extra_targets)
    site_effect = rng.standard_normal(settings.n_sites)[site]
    return _Traits(
        family=family,
        site=site,
        in_group_b=family_in_b[family],
        age=age,
        sex=sex,
        motion=motion,
        brain_size=brain_size,
        signal=signal,
        gap=gap,
        pattern_a=pattern_a,
        pattern_b=pattern_b,
        local=local,
        unseen=unseen,
        extra=extra,
        site_effect=site_effect,
    )


def _draw_targets(rng: np.random.Generator, traits: _Traits, settings: Simulation) -> dict[str, np.ndarray]:
    """Draw each target, by name, with about unit variance."""

    def measured(trait: np.ndarray) -> np.ndarray:
        error = _familial_trait(rng, traits.family)
        return np.sqrt(settings.explainable) * trait + np.sqrt(1 - settings.explainable) * error

    planted = traits.in_group_b & settings.planted_gap
    targets = {
        "signal": measured(traits.signal) + 0.3 * traits.age,
        "gap": measured(np.where(planted, traits.unseen, traits.gap)),
        "shifted": measured(np.where(planted, traits.pattern_b, traits.pattern_a)),
        "local": measured(traits.local),
        "confounded": 0.5 * traits.sex + 0.5 * traits.brain_size + 0.6 * rng.standard_normal(settings.people),
        "noise": _familial_trait(rng, traits.family) + 0.3 * rng.standard_normal(settings.n_sites)[traits.site],
    }
    for number, trait in enumerate(traits.extra, start=1):
        targets[f"score{number:02}"] = measured((traits.signal + trait) / np.sqrt(2))
    return targets


def _people_table(traits: _Traits, targets: dict[str, np.ndarray]) -> pd.DataFrame:
    """Put the traits in everyday units: years, mm and ml, and the targets on the scale of an IQ."""
    n_people = len(traits.family)
    n_digits = max(3, len(str(n_people)))
    columns = {
        "participant_id": [f"sub-{row + 1:0{n_digits}}" for row in range(n_people)],
        "family": [f"family{family + 1}" for family in traits.family],
        "site": [f"site{site + 1:02}" for site in traits.site],
        "group": np.where(traits.in_group_b, "B", "A"),
        "age": (30 + 4 * traits.age).round(1),
        "sex": np.where(traits.sex > 0, "M", "F"),
        "motion": (0.1 * np.exp(0.3 * traits.motion)).round(4),
        "brain_size": (1200 + 100 * traits.brain_size).round(),
    }
    for name, values in targets.items():
        columns[name] = (100 + 15 * values).round(2)
    return pd.DataFrame(columns)


def _draw_loadings(rng: np.random.Generator, traits: _Traits, regions: list[str]) -> np.ndarray:
    """Give each network a factor, and let each trait move the (n_people, n_regions, n_factors) loadings."""
    in_network = np.zeros((len(regions), len(NETWORKS)))
    for row, name in enumerate(regions):
        _, network, _ = name.split("_")
        in_network[row, NETWORKS.index(network)] = 1

    behaviour = [traits.signal, traits.gap, traits.pattern_a, traits.pattern_b]
    confounds = [traits.age, traits.sex, traits.brain_size, traits.motion, traits.site_effect]
    hidden = _familial_traits(rng, traits.family, _N_HIDDEN_TRAITS)
    causes = np.column_stack([*behaviour, *confounds, *hidden])
    patterns = rng.standard_normal((causes.shape[1], *in_network.shape))
    # The first region follows `local` alone, which ties it more or less closely to the other networks.
    first_region = 0
    patterns[:, first_region] = 0
    loadings = _NETWORK_LOADING * in_network + _COMMON_LOADING + _TRAIT_LOADING * np.tensordot(causes, patterns, 1)
    loadings[:, first_region] += _LOCAL_LOADING * traits.local[:, None] * (1 - in_network[first_region])
    return loadings
