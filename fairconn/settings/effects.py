"""Settings that would have no effect. An option either works or is refused."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from fairconn.errors import UsageError
from fairconn.settings.declare import Settings, declarations
from fairconn.settings.group import Audit, Prediction, Variables

_MATCHING_WITH_COST = ("optimal", "iterative", "per-fold")
_MATCHING_WITH_CALIPER = ("optimal", "per-fold", "propensity")


class Idle(NamedTuple):
    """A setting that was given but has no effect. `condition` completes the sentence "It has no effect ..."."""

    name: str
    condition: str

    @property
    def sentence(self) -> str:
        """What is wrong, with the setting as a flag."""
        return f"--{self.name.replace('_', '-')} has no effect {self.condition}."


def refuse_idle(idle: Iterator[Idle] | Sequence[Idle]) -> None:
    """Stop at the first setting that has no effect."""
    first = next(iter(idle), None)
    if first is not None:
        raise UsageError(f"{first.sentence} Leave it out, or change that.")


def given(settings: Settings) -> list[str]:
    """Name the settings of a group that differ from their defaults."""
    declared = declarations(type(settings))
    return [setting.name for setting in declared if getattr(settings, setting.name) != setting.default]


def idle_among(settings: Settings, names: Collection[str], condition: str) -> Iterator[Idle]:
    """Yield those of some settings that were given."""
    for name in given(settings):
        if name in names:
            yield Idle(name, condition)


def idle_except(settings: Settings, names: Collection[str], condition: str) -> Iterator[Idle]:
    """Yield all the settings of a group that were given, but for some."""
    for name in given(settings):
        if name not in names:
            yield Idle(name, condition)


def idle_for_models(settings: Prediction, models: Collection[str]) -> Iterator[Idle]:
    """Yield the settings that belong to a model which is not among `models`."""
    if "svr" not in models:
        yield from idle_among(settings, ["svr_c"], "without --model svr")
    if "elastic-net" not in models:
        yield from idle_among(settings, ["l1_ratios"], "without --model elastic-net")


def idle_for_design(
    settings: Prediction, variables: Variables, *, has_confounds: bool, has_own_folds: bool, permutes: bool
) -> Iterator[Idle]:
    """Yield the settings that this way of splitting, deconfounding and permuting does not use."""
    if not has_confounds:
        yield from idle_among(settings, ["deconfound", "confound_shape"], "without --confounds")
    if not variables.sites:
        yield from idle_among(settings, ["held_out"], "without --sites")
    if has_own_folds:
        yield from idle_among(settings, ["folds"], "with your own folds")
    if settings.repeats != 1 and (has_own_folds or variables.sites):
        yield from idle_among(settings, ["repeats"], "with --sites or with your own folds")
    if not permutes and variables.permutation_blocks:
        yield Idle("permutation_blocks", "without --permutations")


def idle_for_audit(settings: Audit) -> Iterator[Idle]:
    """Yield the settings that this audit does not use."""
    if not settings.compare:
        yield from idle_except(settings, [], "without --compare")
        return
    if not settings.training_population:
        yield from idle_among(settings, ["focal_shares", "training_draws"], "without --training-population")
    with_this_matching = f"with --matching {settings.matching}"
    if settings.matching not in _MATCHING_WITH_COST:
        yield from idle_among(settings, ["max_cost"], with_this_matching)
    if settings.matching not in _MATCHING_WITH_CALIPER:
        yield from idle_among(settings, ["caliper"], with_this_matching)
    if settings.matching != "optimal" and settings.swaps:
        yield from idle_among(settings, ["swaps"], with_this_matching)
