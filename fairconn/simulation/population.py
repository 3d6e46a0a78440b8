"""Connectomes, real or simulated, from which the validation draws its cohorts, and made-up targets for them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from fairconn.io.files import read_arrays, write_arrays
from fairconn.settings.simulation import Simulation
from fairconn.simulation.cohort import simulate_cohort

# Enough for a cohort of 1,000, and twice as many new people.
_SIMULATED = Simulation(people=3000, regions=30, n_sites=8)
# Relatives share this much of the variance of any noise.
_FAMILY_SHARE = 0.4
_SKEW = 0.7


@dataclass(frozen=True)
class Population:
    """Some people's connectomes. Every field is an array, so that one .npz file holds them.

    Attributes
    ----------
    edges : array of shape (n_people, n_edges)
        With the mean in place of a missing edge.
    families, sites : integer arrays of shape (n_people,)
    quantities : array of shape (n_people, n_quantities)
        Their continuous confounds, such as age. There may be none.
    """

    edges: np.ndarray
    families: np.ndarray
    sites: np.ndarray
    quantities: np.ndarray

    def __len__(self) -> int:
        """Count the people."""
        return len(self.edges)

    def save(self, path: Path) -> Path:
        """Write the arrays, for `load_population`."""
        return write_arrays(path, vars(self))

    def select(self, rows: np.ndarray) -> Self:
        """Keep some of the people."""
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def shuffled_rows(self, rng: np.random.Generator) -> np.ndarray:
        """Put the families in a random order, and list their members' rows."""
        return np.argsort(rng.permutation(self.families.max() + 1)[self.families], kind="stable")

    def draw(self, n_people: int, rng: np.random.Generator) -> Self:
        """Draw a cohort of whole families, but for the last."""
        return self.select(self.shuffled_rows(rng)[:n_people])

    def table(self) -> pd.DataFrame:
        """Give the columns `family` and `site`, as a phenotype table would show them."""
        return pd.DataFrame({"family": self.families.astype(str), "site": self.sites.astype(str)})

    def noise(self, rng: np.random.Generator, n_columns: int, *, skewed: bool = False) -> np.ndarray:
        """Draw (n_people, n_columns) noise that runs in families, with the mean 0 and the variance 1."""
        shared = rng.standard_normal((self.families.max() + 1, n_columns))[self.families]
        normal = np.sqrt(_FAMILY_SHARE) * shared + np.sqrt(1 - _FAMILY_SHARE) * rng.standard_normal(shared.shape)
        if not skewed:
            return normal
        # The mean and variance of a log-normal variable.
        mean = np.exp(_SKEW**2 / 2)
        return (np.exp(_SKEW * normal) - mean) / (mean * np.sqrt(np.expm1(_SKEW**2)))

    def site_effects(self, rng: np.random.Generator, n_columns: int) -> np.ndarray:
        """Draw (n_people, n_columns) values that a site's people share, with the variance 1."""
        return rng.standard_normal((self.sites.max() + 1, n_columns))[self.sites]

    def signals(self, rng: np.random.Generator, n_columns: int) -> np.ndarray:
        """Draw (n_people, n_columns) z-scores that are linear in the edges, with random weights."""
        return z_scores(self.edges @ rng.standard_normal((self.edges.shape[1], n_columns), np.float32))


def z_scores(values: np.ndarray) -> np.ndarray:
    """Standardise each column, in double precision."""
    centred = values - values.mean(axis=0, dtype=float)
    return centred / centred.std(axis=0)


@cache
def load_population(path: Path | None) -> Population:
    """Read the population that `Population.save` wrote. Without a file, simulate one."""
    if path is not None:
        return Population(**read_arrays(path))
    cohort = simulate_cohort(_SIMULATED)
    people = cohort.people
    families, _ = pd.factorize(people["family"])
    sites, _ = pd.factorize(people["site"])
    return Population(cohort.edges(), families, sites, people[["age", "motion"]].to_numpy())
