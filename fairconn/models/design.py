"""How a cohort's people are related, and the train-test splits that follow from that."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairconn.errors import InputError
from fairconn.models.cohort import Cohort
from fairconn.models.prediction import splits
from fairconn.models.prediction.metrics import LEAST_TESTED
from fairconn.models.prediction.splits import Split
from fairconn.settings.group import Prediction


@dataclass(frozen=True, eq=False)
class Relations:
    """Who must stay together. Each array has an integer for each person of the cohort.

    Attributes
    ----------
    copies : ndarray
        The first row that has the same scan.
    families : ndarray
        A code that relatives, one person's sessions and the copies of a scan share.
    sites : ndarray, optional
        A code for each held-out site. Sites that a family spans count as one.
    """

    copies: np.ndarray
    families: np.ndarray
    sites: np.ndarray | None


def relate(cohort: Cohort, copies: np.ndarray | None = None) -> Relations:
    """Join the declared families with what the IDs and the scans show. `copies` is from `copy_labels`."""
    if copies is None:
        copies = np.arange(len(cohort))
    families = splits.fuse(cohort.families, cohort.persons, copies)
    if cohort.sites is None:
        return Relations(copies, families, None)
    return Relations(copies, families, splits.fuse(cohort.sites, families))


def draw_splits(cohort: Cohort, relations: Relations, settings: Prediction) -> list[Split]:
    """Divide the people by their own fold labels, by site, or else at random by family."""
    if cohort.folds:
        return splits.labelled_splits(cohort.folds, relations.families)
    if relations.sites is not None:
        return splits.site_splits(relations.sites, settings.folds, settings.held_out, settings.seed)
    return cohort.task.splits(relations.families, cohort.targets, settings.folds, settings.repeats, settings.seed)


def check_training_sets(cohort: Cohort, divisions: list[Split]) -> None:
    """Refuse a target whose people are nearly all held out together, as when one site alone measured it."""
    has_target = ~np.isnan(cohort.targets)
    n_measured = has_target.sum(axis=0)
    for split in divisions:
        n_tested = has_target[split.test].sum(axis=0)
        too_few = np.flatnonzero(n_measured - n_tested <= LEAST_TESTED)
        if len(too_few):
            target = too_few[0]
            raise InputError(
                f"One split holds out {n_tested[target]} of the {n_measured[target]} people who have "
                f"{cohort.target_names[target]!r}, which leaves too few to train on. Predict it in an analysis of its "
                "own, without holding their site or fold out."
            )


def people_table(cohort: Cohort, relations: Relations) -> pd.DataFrame:
    """Tabulate everybody who was scanned, with the family and the copied scan of those who take part."""
    table = cohort.roster()
    rows = table.index[cohort.included]
    is_copy = relations.copies != np.arange(len(cohort))
    originals: Any = cohort.ids["participant_id"].to_numpy(object)[relations.copies]
    table["family"] = pd.Series(relations.families + 1, rows, "Int64")
    table["same_scan_as"] = pd.Series(np.where(is_copy, originals, None), rows, object)
    return table
