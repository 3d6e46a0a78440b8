"""Who is in a study and how they are related, and the splits and shuffles that follow from that."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fairconn.errors import InputError
from fairconn.models.confounds import ConfoundCoding, codes_of, is_categorical
from fairconn.models.prediction import splits
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.metrics import LEAST_TESTED
from fairconn.models.prediction.permutation import Shuffler, shuffle_targets
from fairconn.settings.group import Prediction

MOST_PEOPLE = 20_000


@dataclass(frozen=True)
class Relations:
    """Integer codes for each row. `kinds` is what a shuffle must keep; `folds` are the user's own."""

    persons: np.ndarray
    families: np.ndarray
    kinds: np.ndarray
    sites: np.ndarray | None = None
    folds: Sequence[np.ndarray] = field(default_factory=list)

    def joined(self, copies: np.ndarray) -> "Relations":
        """With one person's rows and the copies of a scan in one family, and the sites that a family spans fused."""
        families = splits.fuse(self.families, self.persons, copies)
        return replace(self, families=families, sites=None if self.sites is None else splits.fuse(self.sites, families))

    def splits(self, settings: Prediction) -> list[splits.Split]:
        if self.folds:
            return splits.labelled_splits(self.folds, self.families)
        if self.sites is not None:
            return splits.site_splits(self.sites, settings.folds, settings.held_out, settings.seed)
        return splits.family_splits(self.families, settings.folds, settings.repeats, settings.seed)


def site_confound(confounds: pd.DataFrame) -> list[str]:
    """The categorical confound with the most levels, if over two. It counts as the site where none is held out."""
    levels = {name: column.nunique() for name, column in confounds.items() if is_categorical(column)}
    return [name for name in sorted(levels, key=levels.__getitem__)[-1:] if levels[name] > 2]


def exchangeable_kinds(blocks: pd.DataFrame, confounds: pd.DataFrame, has_sites: bool) -> np.ndarray:
    """Shuffles stay inside `blocks` and the site."""
    return codes_of(pd.concat([blocks, confounds[[] if has_sites else site_confound(confounds)]], axis=1))


def check_targets(targets: pd.DataFrame, confounds: np.ndarray, n_folds: int) -> None:
    """Refuse a target that too few people have, or that leaves nothing to predict."""
    for name, column in targets.items():
        values, rows = column.dropna().to_numpy(float), confounds[column.notna().to_numpy()]
        terms = np.linalg.matrix_rank(rows) if len(rows) else 1
        if len(values) < (needed := max(LEAST_TESTED * n_folds, 2 * terms + 10)):
            raise InputError(
                f"{len(values)} people have {name!r} and all else that is needed, but {n_folds} folds and {terms - 1} "
                f"confound terms need {needed}. Lower --folds, drop confounds, or check the column."
            )
        if not np.isfinite(values).all():
            raise InputError(f"The target {name!r} holds an infinite value. Make it missing.")
        left = (values - rows @ np.linalg.lstsq(rows, values, 1e-9)[0]).std()
        if left <= 1e-7 * values.std() or not np.ptp(values):
            raise InputError(f"The target {name!r} is constant, or the confounds determine it. Leave it or them out.")


def check_training_sets(targets: pd.DataFrame, divisions: Sequence[splits.Split]) -> None:
    """Refuse a target whose people are nearly all held out together, as when one site alone measured it."""
    present = targets.notna().to_numpy()
    for split in divisions:
        tested = present[split.test].sum(axis=0)
        for name, left, held in zip(targets, present.sum(axis=0) - tested, tested, strict=True):
            if left <= LEAST_TESTED:
                raise InputError(
                    f"One split holds out {held} of the {held + left} people who have {name!r}, which leaves too few "
                    "to train on. Predict it in an analysis of its own, without holding their site or fold out."
                )


def build_problem(
    targets: np.ndarray, confounds: np.ndarray, relations: Relations, settings: Prediction, draws: int
) -> Problem:
    shuffled = np.empty((targets.shape[1], len(targets), draws), np.float32)
    problem = Problem(targets, confounds, relations.families, relations.sites, shuffled, settings)
    fill_shuffles(problem, relations)
    return problem


def fill_shuffles(problem: Problem, relations: Relations) -> None:
    """Shuffle the targets, deconfounded on everybody, into `problem.shuffled`. Each fold deconfounds them again."""
    residuals = Fold(problem, np.arange(len(problem.targets)), np.empty(0, int)).y_train
    shuffler = Shuffler(
        relations.families,
        relations.kinds,
        relations.persons,
        problem.shuffled.shape[2],
        problem.settings.seed,
    )
    shuffle_targets(residuals, shuffler, problem.shuffled)


def confound_matrix(table: pd.DataFrame, terms: Sequence[str]) -> np.ndarray:
    return ConfoundCoding.learn(table, terms).matrix(table)


def memory_needed(n_people: int, n_edges: int, n_targets: int, draws: int) -> tuple[float, float]:
    """GB for the edges, Gram matrix and shuffles that all workers share, and GB for each worker."""
    shared = 4 * n_people * (n_edges + n_targets * draws) + 8 * n_people**2
    return shared / 2**30, 0.25 + 28 * n_people**2 / 2**30


def check_size(n_people: int, n_edges: int, n_targets: int, draws: int, available_gb: float = np.inf) -> None:
    needed = sum(memory_needed(n_people, n_edges, n_targets, draws))
    study = (
        f"{n_people:,} people, {n_edges:,} edges, {n_targets} targets and {draws:,} permutations need {needed:.1f} GB"
    )
    if n_people > MOST_PEOPLE:
        raise InputError(f"{study}, and the limit is {MOST_PEOPLE:,} people. Analyse a subset.")
    if needed > available_gb:
        raise InputError(f"{study}, and the job has {available_gb:.1f} GB. Raise --mem, or use fewer of them.")
