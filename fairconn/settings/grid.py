"""A study file's `[grid]`: pipelines that run on the same people and folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from fairconn.errors import UsageError, suggest
from fairconn.settings.declare import declarations
from fairconn.settings.group import Extras, Prediction, Sources, Variables

AXES = ("strategy", "atlas", "kind", "model", "confounds")
MOST_PIPELINES = 500


@dataclass(frozen=True)
class Pipeline:
    """`cell` gives its place on each axis of the grid. A `regional` one predicts from each region alone."""

    sources: Sources
    prediction: Prediction
    confounds: tuple[str, ...]
    cell: tuple[tuple[str, str], ...] = ()
    regional: bool = False

    @property
    def name(self) -> str:
        return ", ".join(label for _, label in self.cell) or "main"


def _axes(grid: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    declared = {d.name: d for group in (Sources, Prediction, Variables) for d in declarations(group)}
    axes = {}
    for axis, choices in grid.items():
        if axis not in AXES:
            raise UsageError(f"[grid] has no axis {axis!r}. {suggest(axis, AXES)}")
        if not choices or not isinstance(choices, dict if axis == "confounds" else list):
            example = 'confounds = {none = [], basic = ["age"]}' if axis == "confounds" else f'{axis} = ["a", "b"]'
            raise UsageError(f"In [grid], write {example}; found {choices!r}.")
        named = choices.items() if isinstance(choices, dict) else ((None, choice) for choice in choices)
        axes[axis] = {name or declared[axis].convert(choice): declared[axis].convert(choice) for name, choice in named}
    return axes


def make_pipelines(values: Mapping[str, Any]) -> list[Pipeline]:
    """The main pipeline, then the region-wise ones, then the grid. An unset axis takes its first choice.

    Only the main pipeline and its own map are tested by permutation. Each other strategy gets a map too.
    """
    axes = _axes(values.get("grid", {}))
    values = {axis: next(iter(choices.values())) for axis, choices in axes.items()} | dict(values)

    def build(changes: Mapping[str, Any], **fields: Any) -> Pipeline:
        merged = {**values, **changes}
        confounds = Variables.from_values(merged).confounds
        return Pipeline(Sources.from_values(merged), Prediction.from_values(merged), confounds, **fields)

    pipelines, extras = [main := build({})], Extras.from_values(values)
    if extras.regionwise:
        model = extras.regionwise_model or main.prediction.model.replace("krr", "ridge")
        regional = {"model": model, "select_top": None, "select_share": None, "select_p": None}
        pipelines.append(build(regional, regional=True, cell=(("strategy", main.sources.strategy or "main"),)))
        for strategy in (name for name in axes.get("strategy", ()) if name != main.sources.strategy):
            changes = regional | {"strategy": strategy, "permutations": 0}
            pipelines.append(build(changes, regional=True, cell=(("strategy", strategy),)))
    cells = list(product(*axes.values())) if axes else []
    if len(cells) > MOST_PIPELINES:
        raise UsageError(f"[grid] has {len(cells)} pipelines; the limit is {MOST_PIPELINES}. Shorten an axis.")
    for labels in cells:
        cell = tuple(zip(axes, labels, strict=True))
        pipelines.append(
            replace(build({axis: axes[axis][label] for axis, label in cell} | {"permutations": 0}), cell=cell)
        )
    used = {pipeline.prediction.model for pipeline in pipelines}
    for name, model in (("svr_c", "svr"), ("l1_ratios", "elastic-net")):
        if name in values and model not in used:
            raise UsageError(f"--{name.replace('_', '-')} has no effect without --model {model}. Add it.")
    return pipelines
