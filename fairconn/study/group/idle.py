"""The group level's settings that have no effect on a job."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairconn.io.analysis_record import Stages
from fairconn.models.prediction.fitting import count_draws, get_solver
from fairconn.settings.effects import (
    Idle,
    idle_among,
    idle_except,
    idle_for_audit,
    idle_for_design,
    idle_for_models,
)
from fairconn.settings.group_level import GroupSettings


def idle_whatever_the_data(settings: GroupSettings) -> Iterator[Idle]:
    """Yield the settings that have no effect, wherever the connectomes or the predictions come from."""
    yield from idle_for_models(settings.prediction, [pipeline.prediction.model for pipeline in settings.pipelines])
    yield from idle_for_audit(settings.audit)


def idle_settings(settings: GroupSettings) -> Iterator[Idle]:
    """Yield every setting that was given and has no effect."""
    if not settings.predicts:
        yield from _idle_in_quality_control(settings)
    elif settings.sources.predictions:
        yield from _idle_with_ready_made(settings)
    elif settings.extras.apply_model:
        yield from _idle_with_saved_model(settings)
    else:
        yield from _idle_in_fitting(settings)
    if settings.predicts:
        yield from idle_among(settings.analysis, ["motion_column"], "beyond the cohort's QC, which has no targets")
    if settings.sources.timeseries:
        yield from idle_among(settings.sources, ["matrix_values", "triangle"], "with --timeseries")
    if settings.sources.connectomes:
        yield from idle_among(settings.sources, ["timeseries_layout"], "with --connectomes")
    yield from idle_whatever_the_data(settings)


def idle_in_redrawing(request: Mapping[str, Any], stages: Stages) -> Iterator[Idle]:
    """Yield the settings that ask for other results than those which are redrawn, where these record theirs."""
    recorded = [record.request for record in stages.records if record.request is not None]
    for name, value in request.items():
        if recorded and all(earlier.get(name) != value for earlier in recorded):
            yield Idle(name, "with --reports-only, which draws results that were made without it")


def _idle_in_quality_control(settings: GroupSettings) -> Iterator[Idle]:
    condition = "without --targets"
    for group in (settings.variables, settings.prediction, settings.extras):
        yield from idle_except(group, [], condition)
    yield from idle_except(settings.audit, ["compare"], condition)
    if settings.grid:
        yield Idle("grid", condition)


def _idle_with_ready_made(settings: GroupSettings) -> Iterator[Idle]:
    condition = "with --predictions"
    yield from idle_among(settings.selection, ["task_id", "space"], condition)
    yield from idle_except(settings.sources, ["predictions"], condition)
    yield from idle_among(settings.variables, ["fold_columns", "permutation_blocks"], condition)
    yield from idle_except(settings.prediction, ["seed"], condition)


def _idle_with_saved_model(settings: GroupSettings) -> Iterator[Idle]:
    condition = "with --apply-model"
    yield from idle_among(settings.sources, ["atlas_file"], condition)
    yield from idle_among(settings.variables, ["fold_columns"], condition)
    yield from idle_except(
        settings.prediction, ["permutations", "seed", "deconfound", "confound_shape", "lookalikes"], condition
    )
    if settings.prediction.permutations == 0:
        yield from idle_among(settings.variables, ["permutation_blocks"], "without --permutations")


def _idle_in_fitting(settings: GroupSettings) -> Iterator[Idle]:
    predictions = [pipeline.prediction for pipeline in settings.pipelines]
    yield from idle_for_design(
        settings.prediction,
        settings.variables,
        has_confounds=any(pipeline.confounds for pipeline in settings.pipelines),
        has_own_folds=bool(settings.variables.fold_columns),
        permutes=any(count_draws(get_solver(prediction.model), prediction) for prediction in predictions),
    )
