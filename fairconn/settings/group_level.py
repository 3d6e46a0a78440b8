"""All the settings of one group-level job, built and checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from fairconn.errors import UsageError, suggest
from fairconn.settings.common import Execution, Selection
from fairconn.settings.effects import given
from fairconn.settings.grid import Pipeline, make_pipelines, read_axes, with_first_choices
from fairconn.settings.group import Analysis, Audit, Extras, Phenotypes, Prediction, Sources, Variables
from fairconn.settings.levels import names_at


@dataclass(frozen=True)
class GroupSettings:
    """The settings of the group level. Build them with `from_values`.

    `sources`, `prediction` and `variables` are those of the main pipeline, which is the first of `pipelines`. `grid`
    is the study file's table as it was written.
    """

    selection: Selection
    analysis: Analysis
    sources: Sources
    phenotypes: Phenotypes
    variables: Variables
    prediction: Prediction
    extras: Extras
    audit: Audit
    execution: Execution
    pipelines: tuple[Pipeline, ...] = field(repr=False)
    grid: Mapping[str, Any]

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Build the settings from the study file's keys, such as ``{"targets": ["age"], "repeats": 2}``."""
        known = names_at("group") | {"grid"}
        unknown = sorted(set(values) - known)
        if unknown:
            raise UsageError(f"There is no setting {unknown[0]!r}. {suggest(unknown[0], sorted(known))}")

        grid = values.get("grid", {})
        axes = read_axes(grid)
        values = with_first_choices(values, axes)
        settings = cls(
            selection=Selection.from_values(values),
            analysis=Analysis.from_values(values),
            sources=Sources.from_values(values),
            phenotypes=Phenotypes.from_values(values),
            variables=Variables.from_values(values),
            prediction=Prediction.from_values(values),
            extras=Extras.from_values(values),
            audit=Audit.from_values(values),
            execution=Execution.from_values(values),
            pipelines=tuple(make_pipelines(values, axes)),
            grid=grid,
        )
        if not settings.fits_models and (len(settings.pipelines) > 1 or settings.extras.save_model):
            raise UsageError(
                "Ready-made predictions and saved models are not refitted. Leave out [grid], --regionwise and "
                "--save-model."
            )
        if settings.sources.predictions and settings.extras.apply_model:
            raise UsageError("Give only one of --predictions and --apply-model.")
        return settings

    def to_values(self) -> dict[str, Any]:
        """Give the settings as JSON holds them, so that `from_values` builds them again. `execution` is left out."""
        groups = [self.selection, self.analysis, self.sources, self.phenotypes, self.variables]
        groups += [self.prediction, self.extras, self.audit]
        values: dict[str, Any] = {}
        for group in groups:
            record = group.record()
            for name in record:
                # Without its value, an axis of the grid would take its first choice in place of the default.
                if name in given(group) or name in self.grid:
                    values[name] = record[name]
        if self.grid:
            values["grid"] = dict(self.grid)
        return values

    @property
    def predicts(self) -> bool:
        """Whether the job is about predictions. Otherwise it reports the cohort's QC."""
        return bool(self.variables.targets or self.sources.predictions or self.extras.apply_model)

    @property
    def fits_models(self) -> bool:
        """Whether any predictions come from models that are fitted here."""
        return not (self.sources.predictions or self.extras.apply_model)

    @property
    def sources_in_use(self) -> list[Sources]:
        """The different connectomes that the pipelines need, the main ones first."""
        if self.sources.predictions:
            return []
        return list(dict.fromkeys(pipeline.sources for pipeline in self.pipelines))
