"""What the validation counts in cohorts with complications, and a study under the default settings."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairconn.models.arguments import make_sample
from fairconn.models.prediction.api import CrossPrediction, study_of
from fairconn.models.roles import suggestive_columns, with_shown_roles
from fairconn.models.size import Block
from fairconn.settings.group import Phenotypes, Variables

N_TARGETS = 10
# Among thousands of skewed draws, some have a lone far value.
ANY_VALUES = Phenotypes(valid_values=("all",))
# Fewer fits and permutations than a real study has, which changes no error rate.
_QUICK = {"folds": 5, "repeats": 2, "permutations": 199}


class Measure(StrEnum):
    """What the share of the true outcomes is."""

    FALSE_ALARMS = "false alarms"
    COVERAGE = "coverage"
    POWER = "power"


def outcomes(measure: Measure, test: str, happened: ArrayLike) -> pd.DataFrame:
    """Make a table with a row for each draw: whether its test rejected, or its interval covered."""
    return pd.DataFrame({"test": test, "measure": measure.value, "happened": np.ravel(happened).astype(bool)})


def summarise(draws: pd.DataFrame) -> pd.DataFrame:
    """Count the draws and the share of true outcomes, for each set of connectomes, scenario and test."""
    cells = draws.groupby(["connectomes", "scenario", "test", "measure"], sort=False)["happened"]
    return cells.agg(draws="size", rate="mean").reset_index()


def predict_by_default(
    edges: np.ndarray,
    targets: np.ndarray,
    people: pd.DataFrame,
    confounds: Sequence[str] = (),
    sites: str | None = None,
    **settings: Any,
) -> CrossPrediction:
    """Run a study as the command does: of the columns of `people`, only `confounds` and `sites` are named."""
    held_out = people[sites] if sites else None
    sample = make_sample(edges, targets, people[list(confounds)], coding=ANY_VALUES, sites=held_out)
    named = Variables(confounds=tuple(confounds), sites=sites)
    shown = suggestive_columns(people.columns, named)
    sample = replace(sample, cohort=with_shown_roles(sample.cohort, people[shown], ANY_VALUES))
    study = study_of(sample, "krr", _QUICK | settings)
    return CrossPrediction(study, study.predict_block(Block(0, 1), explain=False), sample.ids, ANY_VALUES)
