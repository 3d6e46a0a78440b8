"""Drawing the participants' reports again from OUTPUT alone, for ``--reports-only``."""

from collections.abc import Sequence
from pathlib import Path

from fairconn import atlases
from fairconn.errors import Failure, InputError, MissingInputError, UsageError
from fairconn.io import provenance
from fairconn.settings.presets import PRESETS
from fairconn.settings.recipe import ParticipantSettings, Recipe, refuse_given
from fairconn.study import resources
from fairconn.study.currency import describe_changes
from fairconn.study.participant.publish import draw_report
from fairconn.study.workers import spread_over

_USED = {"reports_only", "participant_label", "nprocs", "mem", "work_dir"}


def redraw_reports(output_dir: Path, settings: ParticipantSettings) -> dict[str, Failure | None]:
    """Draw the report of each selected participant who has results.

    ``--reports-only`` may be added to the command that made the results. A setting that differs from theirs, or that
    cannot be compared with them, is refused, since the reports would not follow it.

    Returns
    -------
    dict
        By each participant's label, why their report could not be drawn whole, or None.
    """
    comparable = {"preset", "atlases", *settings.recipes[0].record()}
    refuse_given(settings.given, sorted(settings.given - _USED - comparable), "with --reports-only")

    labels = [label.removeprefix("sub-") for label in settings.selection.participant_label]
    folders = [output_dir / f"sub-{label}" for label in labels] or sorted(output_dir.glob("sub-*/"))
    folders = [folder for folder in folders if provenance.list_manifests(folder)]
    if not folders:
        raise MissingInputError(f"{output_dir} holds no results to draw. Run without --reports-only first.")
    _check_settings_agree(output_dir, settings)

    failures = spread_over(resources.cpus(settings.execution), _try_to_draw, folders)
    return {folder.name.removeprefix("sub-"): failure for folder, failure in zip(folders, failures, strict=True)}


def _try_to_draw(folder: Path) -> Failure | None:
    try:
        draw_report(folder)
    except InputError as error:
        return Failure.from_error(error)
    return None


def _check_settings_agree(output_dir: Path, settings: ParticipantSettings) -> None:
    claims = provenance.read_claims(output_dir)
    remedy = "--reports-only computes nothing, so leave out the one or the other."
    if "atlases" in settings.given:
        for atlas in settings.recipes[0].parcels.atlases:
            if f"atlas-{atlases.atlas_label(atlas)}" not in claims:
                raise UsageError(f"{output_dir} holds no results for {atlas} of --atlases. {remedy}")

    strategies = [record for name, record in claims.items() if name.startswith("strategy")]
    for recipe in settings.recipes:
        differences = _differences(recipe, settings.given, strategies)
        if differences and all(differences):
            raise UsageError(f"{output_dir} holds results of other settings ({min(differences, key=len)}). {remedy}")


def _differences(recipe: Recipe, given: frozenset[str], strategies: Sequence[dict[str, object]]) -> list[str]:
    """Say how the settings that the user gave, or chose by a preset, differ from those of each strategy in OUTPUT."""
    preset = PRESETS.get(recipe.name.partition("+")[0], {})
    asked = {name: value for name, value in recipe.record().items() if name in given or name in preset}
    return [describe_changes({name: strategy.get(name) for name in asked}, asked) for strategy in strategies]
