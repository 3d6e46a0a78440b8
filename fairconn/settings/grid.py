"""A study file's `[grid]`: pipelines that run on the same people and folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

from fairconn.errors import UsageError, suggest
from fairconn.settings.group import Extras, Prediction, Sources, Variables
from fairconn.settings.levels import DECLARED

AXES = ("strategy", "atlas", "kind", "model", "confounds")
MOST_PIPELINES = 500


@dataclass(frozen=True)
class Pipeline:
    """One way from connectomes to predictions.

    Attributes
    ----------
    sources : Sources
        Its connectomes.
    prediction : Prediction
        Its model and folds.
    confounds : tuple of str
        Its confound terms.
    cell : tuple of (axis, label)
        Its place on each axis of the grid.
    regional : bool
        Whether it predicts from each region's edges alone.
    """

    sources: Sources
    prediction: Prediction
    confounds: tuple[str, ...]
    cell: tuple[tuple[str, str], ...] = ()
    regional: bool = False

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Take a whole-brain pipeline's settings out of all that the user gave."""
        return cls(Sources.from_values(values), Prediction.from_values(values), Variables.from_values(values).confounds)

    @property
    def name(self) -> str:
        """Its labels on the grid's axes, or "main"."""
        return ", ".join(label for _, label in self.cell) or "main"


@dataclass(frozen=True)
class Axis:
    """One setting that a grid varies. `choices` gives each value by its label."""

    name: str
    choices: dict[str, Any]


def read_axes(grid: Mapping[str, Any]) -> list[Axis]:
    """Check a `[grid]` table, and convert its values."""
    axes = []
    for name, given in grid.items():
        if name not in AXES:
            raise UsageError(f"[grid] has no axis {name!r}. {suggest(name, AXES)}")
        convert = DECLARED[name].convert
        if name == "confounds":
            if not given or not isinstance(given, dict):
                raise UsageError(f'In [grid], write confounds = {{none = [], basic = ["age"]}}; found {given!r}.')
            choices = {label: convert(terms) for label, terms in given.items()}
        else:
            if not given or not isinstance(given, list):
                raise UsageError(f'In [grid], write {name} = ["a", "b"]; found {given!r}.')
            choices = {convert(choice): convert(choice) for choice in given}
        axes.append(Axis(name, choices))
    return axes


def with_first_choices(values: Mapping[str, Any], axes: list[Axis]) -> dict[str, Any]:
    """Give each axis that the user left unset its first choice, which the main pipeline then takes."""
    return {axis.name: next(iter(axis.choices.values())) for axis in axes} | dict(values)


def make_pipelines(values: Mapping[str, Any], axes: list[Axis]) -> list[Pipeline]:
    """List the main pipeline, then the region-wise ones, then the grid's.

    Only the main pipeline and its own map are tested by permutation.
    """
    return [Pipeline.from_values(values), *_regional_pipelines(values, axes), *_grid_pipelines(values, axes)]


def _regional_pipelines(values: Mapping[str, Any], axes: list[Axis]) -> list[Pipeline]:
    """List the main pipeline's map, and one for each other strategy of the grid."""
    extras = Extras.from_values(values)
    if not extras.regionwise:
        return []
    main = Pipeline.from_values(values)
    model = extras.regionwise_model or main.prediction.model.replace("krr", "ridge")
    prediction = replace(main.prediction, model=model, select_top=None, select_share=None, select_p=None)
    first = replace(main, prediction=prediction, regional=True, cell=(("strategy", main.sources.strategy or "main"),))

    pipelines = [first]
    strategies = next((axis.choices for axis in axes if axis.name == "strategy"), {})
    for strategy in strategies:
        if strategy != main.sources.strategy:
            sources = replace(main.sources, strategy=strategy)
            untested = replace(prediction, permutations=0)
            pipelines.append(replace(first, sources=sources, prediction=untested, cell=(("strategy", strategy),)))
    return pipelines


def _grid_pipelines(values: Mapping[str, Any], axes: list[Axis]) -> list[Pipeline]:
    if not axes:
        return []
    cells = list(product(*(axis.choices for axis in axes)))
    if len(cells) > MOST_PIPELINES:
        raise UsageError(f"[grid] has {len(cells)} pipelines; the limit is {MOST_PIPELINES}. Shorten an axis.")

    pipelines = []
    for labels in cells:
        chosen = {axis.name: axis.choices[label] for axis, label in zip(axes, labels, strict=True)}
        pipeline = Pipeline.from_values({**values, **chosen, "permutations": 0})
        pipelines.append(replace(pipeline, cell=tuple(zip(chosen, labels, strict=True))))
    return pipelines
