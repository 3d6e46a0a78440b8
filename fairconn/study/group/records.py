"""The record of a prediction stage, whichever way its predictions were made."""

import numpy as np
import pandas as pd

from fairconn.io.analysis_record import PredictionRecord
from fairconn.io.edge_files import EdgeInfo
from fairconn.io.files import digest
from fairconn.models.cohort import Cohort
from fairconn.models.confounds import ConfoundCoding
from fairconn.models.design import Relations, notes_on_relations
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group import keys


def record_prediction(
    cohort: Cohort,
    relations: Relations,
    edges: list[EdgeInfo],
    settings: GroupSettings,
    *,
    coding: ConfoundCoding | None = None,
    ready_made: pd.DataFrame | None = None,
) -> PredictionRecord:
    """Record what some predictions were made from, and what was done without being asked for.

    Ready-made predictions have no `edges` and no `coding`.
    """
    made_from = keys.prediction_record(cohort, edges, settings, ready_made)
    main = edges[0] if edges else None
    return PredictionRecord(
        key=digest(made_from),
        settings=made_from,
        steps=[*cohort.steps, ("are in the analysis", len(cohort))],
        notes=[*cohort.notes, *notes_on_relations(relations)],
        constant_confounds=cohort.constant_confounds,
        table_notes=list(cohort.notes),
        source=main.description if main else None,
        recipe=main.recipe if main else None,
        atlas=main.atlas if main else None,
        regions=main.regions if main else [],
        blocks=cohort.shuffle_columns,
        families=len(np.unique(relations.families)),
        persons=len(np.unique(cohort.persons)),
        unasked=list(cohort.unasked),
        splines={name: len(knots) for name, knots in coding.knots.items()} if coding else {},
        lookalikes=relations.n_lookalikes,
    )
