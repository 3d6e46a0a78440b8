"""The groups and matching variables of an audit, from the phenotypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairconn.errors import UsageError
from fairconn.io.connectomes.source import QUALITY_MEASURES
from fairconn.io.files import digest
from fairconn.io.phenotypes import PhenotypeTables, Visit
from fairconn.models.fairness.groups import Comparison, make_comparisons
from fairconn.models.fairness.tables import preprocessing_table
from fairconn.settings.group import Audit
from fairconn.study.group.study import StudyPlan, hash_table, term_columns


@dataclass(frozen=True)
class AuditPlan:
    settings: Audit
    comparisons: list[Comparison]
    variables: pd.DataFrame
    site: str | None
    preprocessing: pd.DataFrame
    prediction_key: str

    @cached_property
    def key(self) -> str:
        groups = [(c.name, np.packbits([c.focal, c.reference]).tobytes().hex()) for c in self.comparisons]
        return digest(
            [
                self.prediction_key,
                self.settings,
                groups,
                hash_table(self.variables),
                hash_table(self.preprocessing),
            ]
        )


def read_comparisons(settings: Audit, tables: PhenotypeTables, visits: Sequence[Visit]) -> list[Comparison]:
    comparisons: dict[str, Comparison] = {}
    for column, focal, reference in settings.compare:
        names = [column] if tables.has(column) else column.split(":")
        groups = pd.concat([tables.categories(name.strip(), visits) for name in names], axis=1)
        levels = {name: list(values.dropna().unique()) for name, values in groups.items()}
        found = make_comparisons(groups, focal, reference, lambda name, text: tables.level(name, text, levels[name]))  # noqa: B023
        comparisons |= {comparison.name: comparison for comparison in found}
    return list(comparisons.values())


def compare_preprocessing(
    quality: pd.DataFrame, visits: Sequence[Visit], comparisons: Sequence[Comparison]
) -> pd.DataFrame:
    if quality.empty:
        return pd.DataFrame()
    rows = quality.reindex(pd.Index(visits, tupleize_cols=False))
    measures = rows[[name for name in QUALITY_MEASURES if name in rows]]
    # Other tools leave no record of whom they excluded.
    return preprocessing_table(
        measures.assign(excluded=1 - rows["included"].astype(float)) if "seconds_kept" in rows else measures,
        comparisons,
    )


def plan_audit(settings: Audit, study: StudyPlan, tables: PhenotypeTables) -> AuditPlan:
    roster, source = study.roster, study.sources.get(study.main.sources)
    everybody = read_comparisons(settings, tables, roster.scanned)
    included = np.array([visit not in roster.reasons for visit in roster.scanned])
    comparisons = [replace(c, focal=c.focal[included], reference=c.reference[included]) for c in everybody]
    names = term_columns(settings.match_on or study.main.confounds, tables)
    for name in {column for comparison in comparisons for column in comparison.columns} & set(study.target_names):
        raise UsageError(
            f"{name!r} is both a target and the groups' column, so no pair could share its value. Drop it from one."
        )
    variables = pd.DataFrame(
        {
            name: study.confounds[name] if name in study.confounds else tables.variable(name, roster.visits)
            for name in names
        },
        range(len(roster.visits)),
    )
    site = study.variables.sites and tables.name(study.variables.sites)
    if site:
        variables[site] = tables.categories(site, roster.visits)
    preprocessing = compare_preprocessing(source.quality if source else pd.DataFrame(), roster.scanned, everybody)
    return AuditPlan(settings, comparisons, variables, site, preprocessing, study.key)
