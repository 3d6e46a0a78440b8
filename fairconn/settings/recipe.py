"""A recipe is everything that decides one strategy's numbers. A command runs one or several."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fairconn.errors import UsageError, suggest
from fairconn.settings.declare import declarations
from fairconn.settings.participant import (
    GROUPS,
    Averaging,
    Censoring,
    Connectivity,
    Denoising,
    Images,
    Parcels,
    Recipes,
)
from fairconn.settings.presets import PRESETS
from fairconn.settings.strategies import STRATEGIES


@dataclass(frozen=True)
class Recipe:
    """`label` joins `desc` in file names. It is empty where the recipe runs alone."""

    name: str
    label: str
    strategy: str
    images: Images
    censoring: Censoring
    denoising: Denoising
    parcels: Parcels
    connectivity: Connectivity
    averaging: Averaging

    @property
    def signals(self) -> tuple[str, ...]:
        """The columns that must come from the confounds table or from the image."""
        return (*STRATEGIES[self.strategy].signals, self.censoring.dvars_column)

    def record(self) -> dict[str, Any]:
        """The settings that change a file's content without changing its name."""
        return {
            "nuisance_regressors": self.strategy,
            **self.censoring.record(),
            **self.denoising.record(),
            **self.averaging.record(),
            "repetition_time": self.images.repetition_time,
            "min_coverage": self.parcels.min_coverage,
            "partial_ridge": self.connectivity.partial_ridge,
        }


def as_label(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", name)


def make_recipes(values: Mapping[str, Any]) -> list[Recipe]:
    """One recipe for each preset and strategy. What the user set wins over a preset."""
    variants = {}
    for preset in Recipes.from_values(values).preset or ("",):
        merged = PRESETS.get(preset, {}) | dict(values)
        for strategy in Recipes.from_values(merged).nuisance_regressors:
            named = not preset or "nuisance_regressors" in values
            variants["+".join(filter(None, [preset, strategy * named]))] = strategy, merged
    return [
        Recipe(
            name,
            as_label(name) if len(variants) > 1 else "",
            strategy,
            Images.from_values(merged),
            Censoring.from_values(merged),
            Denoising.from_values(merged),
            Parcels.from_values(merged),
            Connectivity.from_values(merged),
            Averaging.from_values(merged),
        )
        for name, (strategy, merged) in variants.items()
    ]


def one_recipe(values: Mapping[str, Any]) -> Recipe:
    known = [declared.name for group in GROUPS for declared in declarations(group)]
    for name in set(values) - set(known):
        raise UsageError(f"There is no setting {name!r}. {suggest(name, known)}")
    recipe, *others = make_recipes(values)
    if others:
        raise UsageError("This workflow runs one preset and one strategy. Build one workflow for each.")
    return recipe
