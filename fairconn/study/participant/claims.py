"""Reserving OUTPUT for one set of settings and atlases, so that no name in it has two meanings."""

from pathlib import Path

from fairconn import atlases
from fairconn.atlases.export import write_atlas
from fairconn.errors import InputError, OutputError
from fairconn.io import provenance
from fairconn.io.dataset import atlas_folder, describe_dataset
from fairconn.io.files import checksum, sweep_partials, write_json
from fairconn.io.images import open_bold
from fairconn.study.currency import describe_changes
from fairconn.study.locks import hold_lock
from fairconn.study.participant.cohort import CohortPlan
from fairconn.study.participant.extraction import load_layers
from fairconn.study.participant.plan import Claims, Run


def check_claims(output_dir: Path, claims: Claims, overwrite: bool) -> None:
    """Refuse settings or atlases that OUTPUT knows otherwise under the same names, unless told to overwrite."""
    if overwrite:
        return
    existing = provenance.read_claims(output_dir)
    for name, record in claims.items():
        changes = describe_changes(existing.get(name, record), record)
        if changes:
            raise OutputError(
                f"{output_dir} holds results of other settings ({name}: {changes}). Give another OUTPUT, or replace "
                "them with --overwrite."
            )


def claim_output(cohort: CohortPlan) -> None:
    """Make OUTPUT a dataset of ours, note the settings and atlases that it will hold, and export the atlases.

    No result is changed. Those that a new claim outdates go when their participant is next published.
    """
    output_dir = cohort.output_dir
    describe_dataset(cohort.input_dir, output_dir)
    with hold_lock(output_dir, "settings", f"the settings of {output_dir}"):
        check_claims(output_dir, cohort.claims, cohort.settings.execution.overwrite)
        for folder in (".", "logs", "sourcedata/atlases/*"):
            sweep_partials(output_dir.glob(f"{folder}/.*.partial"))
        for name, record in cohort.claims.items():
            provenance.write_claim(output_dir, name, record)
        for atlas in cohort.settings.recipes[0].parcels.atlases:
            _export_atlas(cohort, atlas)


def _export_atlas(cohort: CohortPlan, atlas: str) -> None:
    """Save an atlas in OUTPUT, for the group level's maps, unless the same one is there and unchanged."""
    label = atlases.atlas_label(atlas)
    folder = atlas_folder(cohort.output_dir, label)
    record_path = cohort.output_dir / "logs" / f"exported-atlas-{label}.json"

    def list_files() -> list[Path]:
        return sorted(folder.glob(f"atlas-{label}_dseg.*"))

    def describe_export() -> dict[str, object]:
        return cohort.claims[f"atlas-{label}"] | {"files": {path.name: checksum(path) for path in list_files()}}

    if provenance.has_content(record_path, describe_export()):
        return
    for path in list_files():  # the new atlas may have another format
        path.unlink()
    runs = [run for plan in cohort.plans for run in plan.runs if atlas in run.atlases]
    for run in runs:
        if _export_from(run, atlas, cohort.output_dir):
            write_json(record_path, describe_export())
            return


def _export_from(run: Run, atlas: str, output_dir: Path) -> bool:
    try:
        pieces = open_bold(run.choice.image.files).pieces
        layers = [placed.layer for placed in load_layers(atlas, run.choice)]
    except InputError, OSError:
        return False  # this run's own participant will report it, and another run can give the atlas
    write_atlas(output_dir, atlases.atlas_label(atlas), layers, pieces)
    return True
