"""Every scenario that runs on a population's connectomes, by name."""

from pathlib import Path

import numpy as np
import pandas as pd

from fairconn.simulation import audit_nulls, complications, coverage
from fairconn.simulation.population import load_population

SCENARIOS = complications.SCENARIOS | coverage.SCENARIOS | audit_nulls.SCENARIOS


def scenario_draws(connectomes: str, population_file: Path | None, scenario: str, seed: int) -> pd.DataFrame:
    """Run one of the `SCENARIOS` once, on a saved population or else on the simulated one."""
    rng = np.random.default_rng([seed, *scenario.encode()])
    return SCENARIOS[scenario](load_population(population_file), rng).assign(connectomes=connectomes, scenario=scenario)
