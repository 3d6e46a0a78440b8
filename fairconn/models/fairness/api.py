"""Matching and auditing from Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairconn.errors import InputError, UsageError, listed, suggest
from fairconn.models.fairness.groups import AuditData, Comparison, make_comparisons, match_pairs
from fairconn.models.fairness.retraining import retrain, retrained_tables
from fairconn.models.fairness.tables import matched_mask, run_audit
from fairconn.models.prediction.api import CrossPrediction
from fairconn.models.prediction.splits import fuse
from fairconn.settings.group import Audit


def _columns(people: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    for name in (name for name in names if name not in people):
        raise InputError(f"`people` has no column {name!r}. {suggest(name, map(str, people.columns))}")
    return people[list(dict.fromkeys(names))].reset_index(drop=True)


def _comparisons(people: pd.DataFrame, settings: Audit) -> list[Comparison]:
    found = []
    for column, focal, reference in settings.compare:
        groups = _columns(people, [column] if column in people else column.split(":"))
        found += make_comparisons(groups.convert_dtypes(), focal, reference)
    return found


def match(
    people: pd.DataFrame, target: str, compare: Sequence[Any], sites: str | None = None, **settings: Any
) -> pd.DataFrame:
    """The matched pairs, as labels of `people`'s index. `compare` is (column, focal, reference).

    Other keywords are the command's: `match_on`, `matching`, `max_cost` and `caliper`.
    """
    checked = Audit(compare=(tuple(compare),), **settings)
    variables = _columns(people, [*checked.match_on, *filter(None, [sites])])
    comparison = _comparisons(people, checked)[0]
    pairs = match_pairs(variables, sites, comparison, _columns(people, [target])[target].to_numpy(float), checked)
    return pd.DataFrame(
        {"focal": people.index[pairs.focal], "reference": people.index[pairs.reference], "cost": pairs.cost}
    )


def audit(
    predictions: CrossPrediction | pd.DataFrame,
    people: pd.DataFrame,
    compare: Sequence[Any],
    *,
    families: str | None = None,
    sites: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> dict[str, pd.DataFrame]:
    """Match the groups and test their gaps. Returns the command's tables by name, such as "fairness".

    `predictions` is `cross_predict`'s result, with `people` in the order of its rows; or a table with
    participant_id, target, observed and predicted, with `people` indexed by those IDs. `compare` is
    (column, focal, reference), or a list of such. Other keywords are the command's, such as `match_on`;
    `training_population`, `patterns` and `mitigation` need `cross_predict`'s result.
    """
    checked = Audit(compare=(tuple(compare),) if isinstance(compare[0], str) else tuple(compare), **settings)
    study = predictions.study if isinstance(predictions, CrossPrediction) else None
    table = predictions.predictions if isinstance(predictions, CrossPrediction) else predictions
    check_retraining(
        checked,
        study is not None,
        bool(study and study.solver.has_closed_form and not study.problem.settings.selects_edges),
    )
    if study and len(people) != len(study.problem.targets):
        raise InputError(f"`people` has {len(people)} rows for {len(study.problem.targets)} people. Give one each.")
    table = table.dropna(subset=["observed", "predicted"])
    person = np.asarray(table["participant_id"]) if study else people.index.get_indexer(table["participant_id"])
    if (person < 0).any():
        raise InputError(
            f"`people`'s index lacks {listed(table['participant_id'][person < 0].unique())}. Index it by ID."
        )
    target, names = pd.factorize(table["target"])
    columns = {"person": person, "target": target, "repeat": 1, "fold": 1}
    columns |= {name: table[name].to_numpy() for name in ("repeat", "fold", "observed", "predicted") if name in table}
    related = study.problem.families if study else np.arange(len(people))
    if families:
        codes = pd.factorize(_columns(people, [families])[families])[0]
        related = fuse(related, np.where(codes < 0, -1 - np.arange(len(people)), codes))
    raw = study.problem.targets if study else people.reindex(columns=list(names)).to_numpy(float)
    variables = _columns(people, [*checked.match_on, *filter(None, [sites])])
    cohort, comparisons = (
        AuditData(list(names), pd.DataFrame(columns), variables, sites, related, raw),
        _comparisons(people, checked),
    )
    audited = run_audit(cohort, comparisons, people.index.to_numpy(), checked, seed)
    if not (study and checked.retrains):
        return audited.tables
    results = [
        retrain(study, study.splits, comparison, matched_mask(samples, len(people)), checked)
        for comparison, samples in zip(comparisons, audited.samples, strict=True)
    ]
    return audited.tables | retrained_tables(results, comparisons, audited.samples, cohort.targets, checked)


def check_retraining(settings: Audit, can_train: bool, takes_weights: bool) -> None:
    if settings.retrains and not can_train:
        raise UsageError(
            "--training-population, --patterns and --mitigation train models, so they need the connectomes."
        )
    if settings.mitigation and not takes_weights:
        raise UsageError("--mitigation needs --model krr or ridge, without edge selection.")
