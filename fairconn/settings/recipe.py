"""The participant level's settings as one object, and its recipes.

A recipe is everything that decides one strategy's numbers. A command runs one recipe or several.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from fairconn.errors import UsageError, suggest
from fairconn.settings.common import Execution, Selection
from fairconn.settings.declare import Settings, declarations
from fairconn.settings.participant import (
    GROUPS,
    Averaging,
    Censoring,
    Connectivity,
    Denoising,
    Dense,
    Images,
    Parcels,
    Recipes,
)
from fairconn.settings.presets import PRESETS
from fairconn.settings.strategies import STRATEGIES


@dataclass(frozen=True)
class Recipe:
    """One way from images to connectomes.

    Attributes
    ----------
    name : str
        The preset, the strategy, or both joined by ``+``.
    label : str
        What joins ``desc`` in file names. It is empty where the recipe runs alone.
    strategy : str
        The name of the nuisance regressors.
    """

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
        """Give the settings that change a file's content without changing its name."""
        return {
            "nuisance_regressors": self.strategy,
            **self.censoring.record(),
            **self.denoising.record(),
            **self.averaging.record(),
            "repetition_time": self.images.repetition_time,
            "min_coverage": self.parcels.min_coverage,
            "partial_ridge": self.connectivity.partial_ridge,
        }


@dataclass(frozen=True)
class ParticipantSettings:
    """Every setting of the participant level, converted and checked.

    Attributes
    ----------
    given : frozenset of str
        The names of the settings that the user gave, as opposed to those from a preset or a default.
    """

    selection: Selection
    recipes: tuple[Recipe, ...]
    dense: Dense
    execution: Execution
    given: frozenset[str]

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Build the settings from flags, study-file keys or keywords, by name."""
        known = setting_names(Selection, *GROUPS, Execution)
        unknown = [name for name in values if name not in known]
        if unknown:
            raise UsageError(f"There is no setting {unknown[0]!r}. {suggest(unknown[0], known)}")
        recipes = make_recipes(values)
        _refuse_unused(values, recipes)
        return cls(
            selection=Selection.from_values(values),
            recipes=tuple(recipes),
            dense=Dense.from_values(values),
            execution=Execution.from_values(values),
            given=frozenset(values),
        )


def refuse_given(given: Collection[str], names: Iterable[str], circumstance: str) -> None:
    """Raise a UsageError if the user gave one of the named settings, which have no effect in some circumstance."""
    unusable = [name for name in names if name in given]
    if unusable:
        raise _no_effect(unusable[0], circumstance)


def setting_names(*groups: type[Settings]) -> list[str]:
    """List the names of the settings in some groups."""
    return [declared.name for group in groups for declared in declarations(group)]


def as_label(name: str) -> str:
    """Keep a name's letters and digits, which are all that a BIDS label may hold."""
    return re.sub(r"[^A-Za-z0-9]", "", name)


def make_recipes(values: Mapping[str, Any]) -> list[Recipe]:
    """Make one recipe for each preset and strategy. What the user set wins over a preset."""
    values_by_name: dict[str, dict[str, Any]] = {}
    for preset in Recipes.from_values(values).preset or ("",):
        merged = PRESETS.get(preset, {}) | dict(values)
        for strategy in Recipes.from_values(merged).nuisance_regressors:
            if not preset:
                name = strategy
            elif "nuisance_regressors" in values:
                name = f"{preset}+{strategy}"
            else:
                name = preset
            values_by_name[name] = merged | {"nuisance_regressors": strategy}

    needs_labels = len(values_by_name) > 1
    return [
        Recipe(
            name=name,
            label=as_label(name) if needs_labels else "",
            strategy=merged["nuisance_regressors"],
            images=Images.from_values(merged),
            censoring=Censoring.from_values(merged),
            denoising=Denoising.from_values(merged),
            parcels=Parcels.from_values(merged),
            connectivity=Connectivity.from_values(merged),
            averaging=Averaging.from_values(merged),
        )
        for name, merged in values_by_name.items()
    ]


def _refuse_unused(given: Collection[str], recipes: Sequence[Recipe]) -> None:
    """Refuse a setting that the user gave, and that other settings switch off in every recipe."""
    unused_by_recipe = [_unused_settings(recipe) for recipe in recipes]
    for name, circumstance in unused_by_recipe[0].items():
        is_off = not recipes[0].record()[name]
        if name in given and not is_off and all(name in unused for unused in unused_by_recipe):
            raise _no_effect(name, circumstance)


def _unused_settings(recipe: Recipe) -> dict[str, str]:
    """Name the settings that a recipe never reads, each with the reason."""
    unused = {}
    if "partial" not in recipe.connectivity.kinds:
        unused["partial_ridge"] = "unless --kinds includes partial"
    if recipe.denoising.denoise_order == "sequential":
        unused["bpf_order"] = "when --denoise-order is sequential"
    if recipe.denoising.disable_bandpass_filter:
        for name in ("lower_bpf", "upper_bpf", "bpf_order"):
            unused[name] = "with --disable-bandpass-filter, which some presets set"
    if not recipe.censoring.fd_thresh and not recipe.censoring.censors_on_dvars:
        for name in ("censor_before", "censor_after"):
            unused[name] = "when --fd-thresh and --dvars-thresh are both 0"
    return unused


def _no_effect(name: str, circumstance: str) -> UsageError:
    return UsageError(f"--{name.replace('_', '-')} has no effect {circumstance}. Leave it out.")
