"""How a cohort's people are related, and the train-test splits that follow from that."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairconn.errors import InputError
from fairconn.models.cohort import Cohort
from fairconn.models.lookalikes import lookalike_labels
from fairconn.models.prediction import splits
from fairconn.models.prediction.features import Features, copy_labels
from fairconn.models.prediction.metrics import LEAST_TESTED
from fairconn.models.prediction.splits import Split
from fairconn.settings.group import Prediction


class Likeness(NamedTuple):
    """What the scans show of who is who. Each array has an integer for each person of the cohort.

    Attributes
    ----------
    copies : ndarray
        The first row that has the same scan.
    lookalikes : ndarray
        A code that scans share if they look like one person's, but are not known to belong together.
    """

    copies: np.ndarray
    lookalikes: np.ndarray


@dataclass(frozen=True, eq=False)
class Relations:
    """Who must stay together. Each array has an integer for each person of the cohort.

    Attributes
    ----------
    copies, lookalikes : ndarray
        As in `Likeness`.
    known_families : ndarray
        A code that relatives, one person's sessions and the copies of a scan share.
    families : ndarray
        The same, with the lookalikes joined too.
    sites : ndarray, optional
        A code for each held-out site.
    """

    copies: np.ndarray
    lookalikes: np.ndarray
    known_families: np.ndarray
    families: np.ndarray
    sites: np.ndarray | None

    @property
    def n_copies(self) -> int:
        """The number of scans that stand under an earlier ID too."""
        return int((self.copies != np.arange(len(self.copies))).sum())

    @property
    def n_lookalikes(self) -> int:
        """The number of scans that look like another's."""
        return int((np.bincount(self.lookalikes)[self.lookalikes] > 1).sum())

    @property
    def n_spanning_families(self) -> int:
        """The number of families with members at several held-out sites."""
        if self.sites is None:
            return 0
        return int((pd.Series(self.sites).groupby(self.families).nunique() > 1).sum())


def compare_scans(cohort: Cohort, features: Features, settings: Prediction) -> Likeness:
    """Find the copies of a scan and, unless the settings decline, the scans that look like one person's."""
    copies = copy_labels(features)
    if settings.lookalikes == "unrelated":
        return Likeness(copies, np.arange(len(cohort)))
    known_families = splits.fuse(cohort.families, cohort.persons, copies)
    return Likeness(copies, lookalike_labels(features.gram, features.n_edges, known_families))


def relate(cohort: Cohort, likeness: Likeness | None = None) -> Relations:
    """Join the declared families with what the IDs and the scans show."""
    if likeness is None:
        likeness = Likeness(np.arange(len(cohort)), np.arange(len(cohort)))
    known_families = splits.fuse(cohort.families, cohort.persons, likeness.copies)
    families = splits.fuse(known_families, likeness.lookalikes)
    return Relations(likeness.copies, likeness.lookalikes, known_families, families, cohort.sites)


def notes_on_relations(relations: Relations) -> list[str]:
    """Tell the user of copied scans, and of families that span the held-out sites."""
    notes = []
    if relations.n_copies:
        notes.append(
            f"Scans that also stand under another ID: {relations.n_copies}. Each is kept in one fold with its copy; "
            "see people.tsv."
        )
    if relations.n_spanning_families:
        notes.append(
            f"Families with members at several sites: {relations.n_spanning_families}. While one member's site is "
            "held out, the others are left out of training."
        )
    return notes


def draw_splits(cohort: Cohort, relations: Relations, settings: Prediction) -> list[Split]:
    """Divide the people by their own fold labels, by site, or else at random by family."""
    if cohort.folds:
        return splits.labelled_splits(cohort.folds, relations.known_families)
    if relations.sites is not None:
        return splits.site_splits(relations.sites, settings.folds, settings.held_out, settings.seed)
    return cohort.task.splits(relations.families, cohort.targets, settings.folds, settings.repeats, settings.seed)


def check_training_sets(cohort: Cohort, relations: Relations, divisions: list[Split]) -> None:
    """Refuse a target whose people are nearly all held out together, as when one site alone measured it."""
    has_target = ~np.isnan(cohort.targets)
    n_measured = has_target.sum(axis=0)
    for split in divisions:
        n_tested = n_measured - has_target[splits.rows_to_train_on(split, relations.families)].sum(axis=0)
        too_few = np.flatnonzero(n_measured - n_tested <= LEAST_TESTED)
        if len(too_few):
            target = too_few[0]
            raise InputError(
                f"One split holds out {n_tested[target]} of the {n_measured[target]} people who have "
                f"{cohort.target_names[target]!r}, which leaves too few to train on. Predict it in an analysis of its "
                "own, without holding their site or fold out."
            )


def people_table(cohort: Cohort, relations: Relations) -> pd.DataFrame:
    """Tabulate everybody who was scanned, with the family, copied scan and lookalike of those who take part."""
    table = cohort.roster()
    rows = table.index[cohort.included]
    is_copy = relations.copies != np.arange(len(cohort))
    originals: Any = cohort.ids["participant_id"].to_numpy(object)[relations.copies]
    table["family"] = pd.Series(relations.families + 1, rows, "Int64")
    table["same_scan_as"] = pd.Series(np.where(is_copy, originals, None), rows, object)
    # The first of some lookalikes names the second, and the others name the first.
    by_likeness = pd.Series(cohort.ids["participant_id"].to_numpy(object), rows).groupby(relations.lookalikes)
    table["looks_like"] = by_likeness.transform("first").where(by_likeness.cumcount() > 0, by_likeness.shift(-1))
    return table
