"""People and their connectomes, with a planted signal and, if asked, a planted gap."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairconn.settings.simulation import Simulation

NETWORKS = ("NetA", "NetB", "NetC", "NetD")


@dataclass(frozen=True)
class SimulatedCohort:
    """`loadings` is (people, regions, factors): a person's covariance is L L' plus a diagonal.

    Targets in `people`:
      signal      follows connectivity in everybody
      gap         follows connectivity in group A alone
      shifted     follows one connectivity pattern in group A, and another in group B
      local       follows the first region's connectivity
      confounded  follows sex and brain size, which connectivity follows too
      noise       follows nothing, but runs in families and sites
    """

    people: pd.DataFrame
    regions: list[str]
    loadings: np.ndarray

    def series(self, person: int, n_frames: int, rng: np.random.Generator) -> np.ndarray:
        """(frames, regions) white series with this person's covariance."""
        loadings = self.loadings[person]
        shared = rng.standard_normal((n_frames, loadings.shape[1])) @ loadings.T
        return shared + 0.6 * rng.standard_normal(shared.shape)

    def matrices(self, n_frames: int = 300, seed: int = 0) -> np.ndarray:
        """(people, regions, regions) correlations, each estimated from `n_frames` frames."""
        rng = np.random.default_rng([seed, 1])
        shape = len(self.people), len(self.regions), len(self.regions)
        matrices = np.empty(shape, np.float32)
        for person in range(len(matrices)):
            matrices[person] = np.corrcoef(self.series(person, n_frames, rng).T)
        return matrices

    def edges(self, n_frames: int = 300, seed: int = 0) -> np.ndarray:
        """(people, edges) Fisher z, the upper triangle row by row."""
        return np.arctanh(self.matrices(n_frames, seed)[:, *np.triu_indices(len(self.regions), 1)])


def region_names(n_regions: int) -> list[str]:
    """Half in each hemisphere, with the networks in turn."""
    half = -(-n_regions // 2)
    return [f"{'LR'[i // half]}H_{NETWORKS[i % half * len(NETWORKS) // half]}_{i % half + 1}" for i in range(n_regions)]


def simulate_cohort(settings: Simulation = Simulation()) -> SimulatedCohort:  # noqa: B008  (frozen)
    rng, n = np.random.default_rng(settings.seed), settings.people
    sizes = rng.choice([1, 2, 3], n, p=[0.55, 0.35, 0.1])
    family = np.repeat(np.arange(n), sizes)[:n]
    site = rng.integers(settings.n_sites, size=n)[family]
    in_b = (rng.permutation(family[-1] + 1) < settings.focal_share * (family[-1] + 1))[family]

    def familial(count: int = 1) -> np.ndarray:
        """Unit-variance traits, a third of which relatives share."""
        return np.sqrt(1 / 3) * rng.standard_normal((count, n))[:, family] + np.sqrt(2 / 3) * rng.standard_normal(
            (count, n)
        )

    def measured(trait: np.ndarray) -> np.ndarray:
        return np.sqrt(settings.explainable) * trait + np.sqrt(1 - settings.explainable) * familial()[0]

    age, male, motion = rng.standard_normal(n), rng.integers(2, size=n), rng.standard_normal(n)
    size = 0.7 * (2 * male - 1) + 0.7 * familial()[0]
    signal, gap, first, second, local, unseen = map(np.asarray, familial(6))
    extra = familial(settings.extra_targets)
    site_effect = rng.standard_normal(settings.n_sites)[site]
    planted: np.ndarray = in_b & settings.planted_gap
    targets = {
        "signal": measured(signal) + 0.3 * age,
        "gap": measured(np.where(planted, unseen, gap)),
        "shifted": measured(np.where(planted, second, first)),
        "local": measured(local),
        "confounded": 0.5 * (2 * male - 1) + 0.5 * size + 0.6 * rng.standard_normal(n),
        "noise": familial()[0] + 0.3 * rng.standard_normal(settings.n_sites)[site],
    } | {f"score{i + 1:02}": measured((signal + trait) / np.sqrt(2)) for i, trait in enumerate(extra)}
    people = pd.DataFrame({
        "participant_id": [f"sub-{i + 1:0{max(3, len(str(n)))}}" for i in range(n)],
        "family": [f"family{i + 1}" for i in family],
        "site": [f"site{i + 1:02}" for i in site],
        "group": np.where(in_b, "B", "A"),
        "age": (30 + 4 * age).round(1),
        "sex": np.where(male, "M", "F"),
        "motion": (0.1 * np.exp(0.3 * motion)).round(4),
        "brain_size": (1200 + 100 * size).round(),
    } | {name: (100 + 15 * values).round(2) for name, values in targets.items()})  # fmt: skip

    regions = region_names(settings.regions)
    networks = np.array([[f"_{network}_" in name for network in NETWORKS] for name in regions], float)
    traits = np.column_stack([signal, gap, first, second, age, 2 * male - 1, size, motion, site_effect, *familial(8)])
    patterns = rng.standard_normal((traits.shape[1], *networks.shape))
    patterns[:, 0] = 0
    loadings = 0.7 * networks + 0.1 + 0.07 * np.tensordot(traits, patterns, 1)
    loadings[:, 0] += 0.2 * local[:, None] * (1 - networks[0])
    return SimulatedCohort(people, regions, loadings)
